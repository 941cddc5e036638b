//! Remembers which of a repository's sensitive settings the user has agreed to.

use std::io;
use std::path::{Path, PathBuf};

use testcraft_domain::digest;

pub(crate) struct Consent {
    record: PathBuf,
    text: String,
}

impl Consent {
    /// Identifies the consent to exactly these entries, in exactly this repository.
    pub(crate) fn new(data_folder: &Path, root: &Path, entries: &[String]) -> Self {
        let text = format!("{}\n{entries:?}\n", root.display());
        Self { record: data_folder.join("trusted").join(digest(&[text.as_bytes()])), text }
    }

    pub(crate) fn is_given(&self) -> bool {
        fs_err::read_to_string(&self.record).is_ok_and(|recorded| recorded == self.text)
    }

    pub(crate) fn remember(&self) -> io::Result<()> {
        self.record.parent().into_iter().try_for_each(fs_err::create_dir_all)?;
        fs_err::write(&self.record, &self.text)
    }
}
