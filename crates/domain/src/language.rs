//! The languages that testcraft knows, and the facts about them that the flows ask for.

use crate::RepoPath;

/// The language of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Python,
    Go,
    /// JavaScript or TypeScript.
    JavaScript,
    Other,
}

impl Language {
    /// The languages that testcraft reads, for messages.
    pub const SUPPORTED: &str = "Python, Go or JS/TS";

    /// Its name in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::Go => "Go",
            Self::JavaScript => "JS/TS",
            Self::Other => "another language",
        }
    }

    /// Whether its runner rejects two test files with the same name, even in different folders.
    pub fn needs_unique_file_names(self) -> bool {
        self == Self::Python
    }

    /// Whether a second test with the same name in one file hides the first.
    pub fn needs_unique_test_names(self) -> bool {
        self == Self::Python
    }

    /// Whether the files of a folder share a namespace, so that one test file may depend on another.
    pub fn shares_names_in_a_folder(self) -> bool {
        self == Self::Go
    }

    /// Whether its coverage tool counts only statements, and not lines or branches.
    pub fn measures_only_statements(self) -> bool {
        self == Self::Go
    }

    pub fn of(path: &RepoPath) -> Self {
        match path.name().rsplit_once('.').map_or("", |(_, ending)| ending) {
            "py" => Self::Python,
            "go" => Self::Go,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "vue" | "svelte" => Self::JavaScript,
            _ => Self::Other,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Go => "go",
            Self::JavaScript => "javascript",
            Self::Other => "other",
        }
    }
}
