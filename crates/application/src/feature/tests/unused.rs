//! Fills the rest of `Ports` with ports that applying a plan of text files must never call.

use std::ops::RangeInclusive;

use testcraft_domain::{Cancel, FileTally, ModuleError, Patch, RepoPath};
use testcraft_map::{Dialect, Reader, Tree};

use crate::ports::{MockApprover, MockRunner};
use crate::*;

#[derive(Default)]
pub(super) struct Unused {
    runner: MockRunner,
    approver: MockApprover,
}

pub(super) fn ports<'a>(
    workspace: &'a dyn Workspace,
    sessions: &'a dyn Sessions,
    events: &'a dyn Events,
    cancel: &'a Cancel,
    unused: &'a Unused,
) -> Ports<'a> {
    let Unused { runner, approver } = unused;
    let (parser, versions, proposer, code_proposer, author) = (unused, unused, None, None, None);
    Ports { workspace, parser, runner, proposer, code_proposer, author, sessions, versions, approver, events, cancel }
}

macro_rules! never_called {
    ($(fn $name:ident($($argument:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $(_: $argument),*) -> $result {
            panic!("{} was called", stringify!($name))
        })*
    };
}

impl Parser for Unused {
    fn for_map(&self) -> &dyn Reader {
        self
    }

    never_called! {
        fn outline(&[u8]) -> Result<Outline, ModuleError>;
        fn facts(&str) -> Facts;
        fn statement_lines(&str) -> Vec<RangeInclusive<u32>>;
        fn skim_imports(&str) -> Vec<String>;
        fn adopt(&str, &Surroundings) -> Adopted;
        fn excerpt(&str, &str, usize, &[String]) -> Option<String>;
        fn without_tests(&str, &[&str]) -> String;
        fn arrange_imports(&str, &[String], Option<&str>) -> String;
        fn syntax_digest(&str) -> String;
        fn merge(&str, &str) -> String;
        fn import_roots(&str, &[u8]) -> Vec<String>;
        fn declarations(&str, &str) -> Declarations;
        fn code_tokens(&RepoPath, &str) -> Option<Vec<CodeToken>>;
        fn uncovered(&RepoPath, &str) -> FileTally;
    }
}

impl Reader for Unused {
    never_called! {
        fn tree(Dialect, &str) -> Option<Tree>;
        fn import_roots(&str, &[u8]) -> Vec<String>;
    }
}

impl Versions for Unused {
    never_called! {
        fn history() -> Vec<Revision>;
        fn changes(Option<&str>) -> Result<Changes, Error>;
        fn pointer() -> Option<String>;
        fn head() -> Result<Head, Error>;
        fn branch(&str, &[(String, &Patch)]) -> Result<String, Error>;
    }
}
