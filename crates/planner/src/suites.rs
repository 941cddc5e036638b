//! Drafts the test files.

use serde_json::json;
use testcraft_domain::RepoPath;
use testcraft_feature::specification::{Body, Named};
use testcraft_feature::{Category, Command};

use super::Refusal;
use super::draft::{Draft, Drafts, Tier, Visibility};
use super::fastapi::fixtures_in;
use super::words::snake;

/// One file of tests.
pub(super) struct Suite {
    tier: Tier,
    /// The specification's address of the part that it tests.
    at: String,
    title: String,
    pub(super) path: RepoPath,
    pub(super) cases: Named<Body>,
    pub(super) helpers: Option<String>,
}

impl Suite {
    pub(super) fn new(tier: Tier, at: &str, title: &str, path: RepoPath, cases: &Named<Body>) -> Self {
        Self { tier, at: at.into(), title: title.into(), path, cases: cases.clone(), helpers: None }
    }

    /// Adds a test, unless there is one of that name.
    pub(super) fn add(&mut self, name: String, code: String) {
        if self.cases.names().all(|existing| snake(existing) != snake(&name)) {
            self.cases.push((name, Some(code)));
        }
    }
}

/// Drafts one task for each side.
pub(super) fn draft(drafts: &mut Drafts, suites: &[Suite]) -> Result<(), Refusal> {
    let before = drafts.all.len();
    for (tier, name) in [(Tier::Server, "server"), (Tier::Client, "client")] {
        let mut draft = Draft::new(format!("test-{name}"), format!("Test the {name}'s part"), Category::Testing);
        let mut paths = Vec::new();
        for suite in suites.iter().filter(|suite| suite.tier == tier && !suite.cases.is_empty()) {
            let template = if tier == Tier::Server { drafts.server()?.template("tests") } else { "react/tests".into() };
            let cases: Vec<_> = suite.cases.iter().map(|(name, code)| json!({ "name": name, "code": code })).collect();
            let helpers = suite.helpers.as_deref().unwrap_or_default().trim_start_matches(char::is_control);
            let fixtures: Vec<String> = fixtures_in(helpers).into_iter().map(|(name, _)| name).collect();
            let view = json!({ "title": suite.title, "helpers": suite.helpers, "fixtures": fixtures, "cases": cases });
            let rendered = drafts.side(tier)?.renderer.file(&template, &json!({ "suite": view }))?;
            draft.add(tier, &suite.path, rendered, Visibility::Test);
            for (name, _) in suite.cases.iter().filter(|(_, code)| code.is_none()) {
                draft.leave(Some(&suite.path), format!("the body of {}.tests.{name}", suite.at));
            }
            paths.push(suite.path.clone());
        }
        if !paths.is_empty() {
            let side = drafts.side(tier)?;
            draft.task.commands.push(unattended(side.command_on(&side.tools.test_files, &paths)));
            drafts.push(draft, &[Category::Integration]);
        }
    }
    if drafts.all.len() == before {
        let mut draft = Draft::new("test", "Test the feature", Category::Testing);
        draft.leave(None, "tests of the feature, since it has no service, endpoint or component to hold any".into());
        drafts.push(draft, &[Category::Integration]);
    }
    Ok(())
}

/// Keeps a test runner from watching for changes.
pub(super) fn unattended(command: Command) -> Command {
    let is_pytest = command.command.contains("pytest");
    Command { environment: (!is_pytest).then(|| ("CI".into(), "true".into())).into_iter().collect(), ..command }
}
