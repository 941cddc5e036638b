//! Tells whether the environment has a library from a given release on.

use serde::Deserialize;

use crate::Codebase;

/// A distribution and a version, written as `django 5.1`.
#[derive(Deserialize)]
#[serde(from = "String")]
pub(crate) struct Release {
    pub package: String,
    version: Vec<u32>,
}

impl<T: AsRef<str>> From<T> for Release {
    fn from(text: T) -> Self {
        let (package, version) = text.as_ref().split_once(' ').unwrap_or((text.as_ref(), ""));
        Self { package: package.to_owned(), version: numbers(version) }
    }
}

/// The leading numbers of a version, so that `2.0rc1` counts as 2.0.
fn numbers(version: &str) -> Vec<u32> {
    let release = version.split(|each: char| !each.is_ascii_digit() && each != '.').next().unwrap_or_default();
    release.split('.').map_while(|number| number.parse().ok()).collect()
}

impl Codebase {
    /// Whether that release or a later one is installed.
    pub(crate) fn has(&self, Release { package, version }: &Release) -> bool {
        self.packages.get(package).is_some_and(|installed| numbers(installed) >= *version)
    }

    /// Like `has`, for a release that is written as `django 5.1`.
    pub fn has_release(&self, release: &str) -> bool {
        self.has(&release.into())
    }
}
