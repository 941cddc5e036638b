//! Tracks where the project may serve more than the map shows.

use super::paths::parts;
use crate::codebase::is_test;
use crate::model::{Integration, Location};
use crate::program::Program;

impl Program<'_> {
    /// `prefix` is what is known of the start of their paths.
    pub(super) fn unseen_routes(&self, at: Location, prefix: &str, reason: &str) {
        if !is_test(&at.file) {
            let known = parts(prefix).into_iter().take_while(|part| !part.contains(['{', '<', '(', ':', '*']));
            self.unseen_prefixes.borrow_mut().push(known.map(str::to_owned).collect());
        }
        self.unknown(at, Integration::Api, reason);
    }

    pub(crate) fn sees_all_routes(&self) -> bool {
        self.unseen_prefixes.borrow().is_empty()
    }

    /// A prefix may lie anywhere in the path, since the routers above it have their own.
    pub(crate) fn may_serve_unseen(&self, path: &str) -> bool {
        let asked = parts(path);
        self.unseen_prefixes
            .borrow()
            .iter()
            .any(|prefix| prefix.is_empty() || asked.windows(prefix.len()).any(|window| window == prefix))
    }
}
