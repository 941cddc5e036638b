//! Why a file of code is left out of a project's source.

use crate::RepoPath;

/// Why a file of code is not counted as source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    Excluded,
    Test,
    /// The file is in a folder that is named like a test folder, but may hold other code.
    TestSupport,
    /// TypeScript's declarations, which hold nothing that runs.
    Types,
    Hidden,
    Vendored,
    Auxiliary,
    Migration,
    Tooling,
    Generated,
    OtherPlatform,
    /// The project's coverage settings exclude the file.
    CoverageSettings,
    /// The project's coverage settings include only other files.
    NotIncluded,
    NoCoverage,
    NoProject,
    NoReport,
}

/// A file or folder that is not counted as source, with the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    /// The file itself, or the folder that the reason is about.
    pub place: RepoPath,
    pub reason: Omission,
}

impl Omission {
    /// Returns the reason's name in `qa.json`.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// Whether such files are left out without being listed, since nobody expects them in the figures.
    pub fn is_obvious(self) -> bool {
        matches!(self, Self::Test | Self::Types)
    }

    /// Parses a reason that a runner gave. Only those that cannot be derived from the files are accepted.
    pub fn of_runner(name: &str) -> Option<Self> {
        [Self::TestSupport, Self::CoverageSettings, Self::NotIncluded].into_iter().find(|reason| reason.name() == name)
    }

    pub fn explanation(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Excluded => ("excluded", "listed in `exclude`"),
            Self::Test => ("test", "tests"),
            Self::TestSupport => ("test_support", "taken for test code"),
            Self::Types => ("types", "declarations of types"),
            Self::Hidden => ("hidden", "hidden from the tools by its name"),
            Self::Vendored => ("vendored", "vendored"),
            Self::Auxiliary => ("auxiliary", "docs, samples or tools that no manifest declares"),
            Self::Migration => ("migration", "database migrations"),
            Self::Tooling => ("tooling", "a tool's settings or script"),
            Self::Generated => ("generated", "generated"),
            Self::OtherPlatform => ("other_platform", "built only for other platforms or tags"),
            Self::CoverageSettings => ("coverage_settings", "omitted by the project's coverage settings"),
            Self::NotIncluded => ("not_included", "outside what the project's coverage settings measure"),
            Self::NoCoverage => ("no_coverage", "its suite gave no coverage"),
            Self::NoProject => ("no_project", "in no project of its language"),
            Self::NoReport => ("no_report", "no report is about its language"),
        }
    }
}
