//! The files and folders that the user asked a flow to work on.

use testcraft_domain::RepoPath;

/// A file or folder that the user named.
#[derive(Clone, Debug)]
pub struct Target {
    pub path: RepoPath,
    pub symbol: Option<String>,
}

/// Which modules a flow is to work on, and where their tests go.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub targets: Vec<Target>,
    /// Files and folders that are no default targets, submodules among them.
    pub exclude: Vec<RepoPath>,
    /// Relative to each member.
    pub tests_dir: Option<RepoPath>,
    pub imports: ImportPolicy,
    /// Every existing test runs, and not only those that the targets and the changes can reach.
    pub is_full_suite: bool,
}

/// What the canonical import gate asks beyond its fixed rules.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImportPolicy {
    /// The module under test is imported before anything else.
    pub target_first: bool,
    /// Other project code may be imported through a folder that is no package, as in `src.shop`.
    pub allows_src_prefix: bool,
}

impl Selection {
    pub fn paths(&self) -> Vec<RepoPath> {
        self.targets.iter().map(|target| target.path.clone()).collect()
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.path)?;
        self.symbol.iter().try_for_each(|symbol| write!(f, "::{symbol}"))
    }
}
