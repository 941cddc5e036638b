//! What a model is told about the code, and about how its tests fared. These names are a published format.

use schemars::JsonSchema;
use serde::Serialize;

/// What it takes to write tests for one module, class or function.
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

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PackTarget {
    /// From the repository's root.
    pub module_file: String,
    /// Such as `Cart.total`; for a whole module, its dotted name.
    pub object: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PackImports {
    /// The canonical import statement.
    pub target_import: String,
    /// From the repository's root.
    pub sys_path_roots: Vec<String>,
    /// pytest's own settings do not put those roots on `sys.path`.
    pub needs_bootstrap: bool,
    /// The text of a `conftest.py` in the test folder that does; empty if none is needed.
    pub bootstrap_conftest: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Focal {
    pub source: String,
    pub signature: String,
    pub docstring: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResolvedDef {
    /// The dotted name where it is defined; for a fixture, the name that a test asks for.
    pub name: String,
    pub kind: DefinitionKind,
    pub signature: String,
    pub doc: Option<String>,
    pub body: String,
}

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

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PropertyContext {
    pub ranked_methods: Vec<RankedMethod>,
    pub gwt_snippets: GwtSnippets,
    pub test_bundles: Vec<TestBundle>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RankedMethod {
    pub qualname: String,
    pub level: Level,
    pub relation: Relation,
}

/// `intra` is the same class or, for a function, the same module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Intra,
    Repo,
}

/// `complete` is tested in the same way, `G` sets the scene, `W` calls the focal code, `T` shows its effect.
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

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conventions {
    /// `pytest` or `unittest`.
    pub test_style: String,
    /// Beside the standard library and the project itself.
    pub allowed_libs: Vec<String>,
    pub determinism: Determinism,
    pub io_policy: IoPolicy,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Determinism {
    pub seed: u64,
    pub tz: String,
    /// The focal code reads the clock.
    pub freeze_time: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IoPolicy {
    /// `forbidden` or `allowed`.
    pub network: String,
    /// `tmp_path_only`.
    pub fs: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenBudget {
    pub max_input_tokens: usize,
}

/// How the last tests fared, and what is still left to do.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ExecutionFeedback {
    pub result: RunResult,
    pub trace_excerpt: String,
    pub notes: String,
    pub coverage: CoverageGaps,
    pub mutants_survived: Vec<Survivor>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RunResult {
    #[default]
    Pass,
    Fail,
    Error,
    Flake,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CoverageGaps {
    pub file: String,
    pub uncovered_lines: Vec<u32>,
    pub missing_branches: Vec<crate::Branch>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Survivor {
    pub op: String,
    pub location: String,
    pub hint: String,
}

impl ContextPack {
    /// Its JSON Schema, in which every field is required, since each is always present.
    pub fn schema() -> schemars::Schema {
        schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator().root_schema_for::<Self>()
    }
}

/// A cautious guess that needs no tokeniser: code runs to more than three bytes a token.
pub fn tokens_in(text: &str) -> usize {
    text.len().div_ceil(3)
}

/// At most `limit` characters, ending at a line's end where there is one, and saying so if any were cut.
pub fn clipped(text: &str, limit: usize) -> String {
    const MARK: &str = "\n# ... cut";
    if text.chars().count() <= limit {
        return text.to_owned();
    }
    let kept: String = text.chars().take(limit.saturating_sub(MARK.len())).collect();
    format!("{}{MARK}", kept.rsplit_once('\n').map_or(kept.as_str(), |(whole_lines, _)| whole_lines))
}
