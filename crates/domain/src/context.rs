//! What a model is told about the code, and about the results of its tests. The field names are a published format.

use schemars::JsonSchema;
use serde::Serialize;

/// Everything needed to write tests for one module, class or function.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContextPack {
    pub target: PackTarget,
    pub import_map: PackImports,
    pub focal: Focal,
    /// What the focal code refers to, and the fixtures that a test may use. The most useful come first.
    pub resolved_defs: Vec<ResolvedDef>,
    pub property_context: PropertyContext,
    pub conventions: Conventions,
    pub budget: TokenBudget,
}

/// The module, class or function that a context pack is about.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PackTarget {
    /// The path from the repository's root.
    pub module_file: String,
    /// The symbol, such as `Cart.total`, or the dotted name of a whole module.
    pub object: String,
}

/// How a test imports the target.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PackImports {
    /// The canonical import statement.
    pub target_import: String,
    /// The folders that must be on `sys.path`, from the repository's root.
    pub sys_path_roots: Vec<String>,
    /// Whether pytest's settings fail to put those roots on `sys.path`.
    pub needs_bootstrap: bool,
    /// The text of a `conftest.py` for the test folder that adds those roots. It is empty if none is needed.
    pub bootstrap_conftest: String,
}

/// The code under test.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Focal {
    pub source: String,
    pub signature: String,
    pub docstring: Option<String>,
}

/// A definition that the focal code refers to, or a fixture that a test may use.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResolvedDef {
    /// The dotted name of the definition or, for a fixture, the name that a test requests.
    pub name: String,
    pub kind: DefinitionKind,
    pub signature: String,
    pub doc: Option<String>,
    pub body: String,
}

/// The kind of a Python definition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DefinitionKind {
    Class,
    #[default]
    Func,
    Const,
    Enum,
    Fixture,
}

/// Related methods, and examples from the existing tests.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PropertyContext {
    pub ranked_methods: Vec<RankedMethod>,
    pub gwt_snippets: GwtSnippets,
    pub test_bundles: Vec<TestBundle>,
}

/// A method that is related to the focal code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RankedMethod {
    pub qualname: String,
    pub level: Level,
    pub relation: Relation,
}

/// How near a related method is. `intra` means the same class or, for a function, the same module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Intra,
    Repo,
}

/// How a method relates to the focal code: `complete` is tested in the same way, `G` (given) sets up its input, `W`
/// (when) calls it, and `T` (then) shows its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub enum Relation {
    #[serde(rename = "complete")]
    Complete,
    #[serde(rename = "G")]
    Given,
    #[serde(rename = "W")]
    When,
    #[serde(rename = "T")]
    Then,
}

/// Statements of existing tests: their set-up, their calls and their checks.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GwtSnippets {
    pub given: Vec<String>,
    pub when: Vec<String>,
    pub then: Vec<String>,
}

/// One existing test, with only what it relies on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestBundle {
    pub test_name: String,
    pub imports: Vec<String>,
    pub fixtures: Vec<String>,
    pub mocks: Vec<String>,
    pub assertions: Vec<String>,
}

/// The conventions that new tests should follow.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conventions {
    /// `pytest` or `unittest`.
    pub test_style: String,
    /// The libraries that a test may import, besides the standard library and the project itself.
    pub allowed_libs: Vec<String>,
    pub determinism: Determinism,
    pub io_policy: IoPolicy,
    /// Only for code that uses a web framework or a database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<ApplicationSetUp>,
}

/// How a test gets what an application's code needs. A field is null if the application has no such thing.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplicationSetUp {
    pub database: Option<String>,
    /// For making requests.
    pub client: Option<String>,
    /// One who is signed in.
    pub user: Option<String>,
}

/// What a test needs in order to be repeatable.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Determinism {
    pub seed: u64,
    pub tz: String,
    /// Whether the focal code reads the clock.
    pub freeze_time: bool,
}

/// The network and file access that a test is allowed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IoPolicy {
    /// `forbidden` or `allowed`.
    pub network: String,
    /// `tmp_path_only`.
    pub fs: String,
}

/// The size limit of a prompt.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenBudget {
    pub max_input_tokens: usize,
}

/// The results of the last round's tests, and what they leave uncovered.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ExecutionFeedback {
    pub result: RunResult,
    pub trace_excerpt: String,
    pub notes: String,
    pub coverage: CoverageGaps,
    pub mutants_survived: Vec<Survivor>,
}

/// The overall result of one round's tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RunResult {
    #[default]
    Pass,
    Fail,
    Error,
    Flake,
}

/// The lines and branches of one file that no test covers.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CoverageGaps {
    pub file: String,
    pub uncovered_lines: Vec<u32>,
    pub missing_branches: Vec<crate::Branch>,
}

/// A mutant that no test kills.
#[derive(Clone, Debug, Serialize)]
pub struct Survivor {
    pub op: String,
    pub location: String,
    pub hint: String,
}

impl ContextPack {
    /// Returns the pack's JSON Schema. Every field is required, since each is always present.
    pub fn schema() -> schemars::Schema {
        schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator().root_schema_for::<Self>()
    }
}

/// Overestimates the number of tokens without a tokeniser: code averages more than three bytes a token.
pub fn tokens_in(text: &str) -> usize {
    text.len().div_ceil(3)
}

/// Cuts the text to at most `limit` characters, at a line end if possible, and marks the cut.
pub fn clipped(text: &str, limit: usize) -> String {
    const MARK: &str = "\n# ... cut";
    if text.chars().count() <= limit {
        return text.to_owned();
    }
    let kept: String = text.chars().take(limit.saturating_sub(MARK.len())).collect();
    format!("{}{MARK}", kept.rsplit_once('\n').map_or(kept.as_str(), |(whole_lines, _)| whole_lines))
}
