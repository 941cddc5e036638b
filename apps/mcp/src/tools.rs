//! The tools. The comments on their arguments are what an agent reads of them.

use std::sync::Arc;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use testcraft::{Fix, Gaps, Generate, Qa, Question, Verify};

use crate::answers;
use crate::calls::{Calls, failure};

#[derive(Clone)]
pub(crate) struct Server(pub(crate) Arc<Calls>);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct GapsArguments {
    /// Source files, folders, or FILE::SYMBOL for one function or class. Default: the whole project.
    paths: Vec<String>,
    /// Only what has changed since this git reference, such as "HEAD" or "main". Uncommitted work counts.
    changed: Option<String>,
    /// Try only the mutants with these ids.
    recheck: Vec<String>,
    /// Also search for an input that tells each survivor from the code. It takes some seconds for each file.
    explain: bool,
    /// How many survivors and uncovered ranges to pass over, to get those after the first answer.
    offset: usize,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct VerifyArguments {
    /// Test files, or folders of them.
    paths: Vec<String>,
    /// Accept a sound test even if other tests already cover and kill all that it does.
    allow_redundant: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct GenerateArguments {
    /// Source files, folders, or FILE::SYMBOL. Default: the whole project, at about 20 s a module.
    paths: Vec<String>,
    /// Only what has changed since this git reference, such as "HEAD" or "main".
    changed: Option<String>,
    /// Write the tests to the project. Otherwise they stay pending, for `testcraft review`.
    write: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct FixArguments {
    /// Test folders, test files, or tests as pytest names them. Default: the whole suite.
    paths: Vec<String>,
    /// Write the repairs that are proven. A guess at the source stays pending in any case, for `testcraft review`.
    write: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct QaArguments {
    /// The source files and folders to gate. Default: all. Every suite runs in either case.
    paths: Vec<String>,
    /// Gate only the statements changed since this git reference, such as "main".
    changed: Option<String>,
    /// Also gate on how many mutants of the gated statements the tests kill.
    mutants: bool,
}

#[tool_router]
impl Server {
    /// Lists what the existing tests would miss in Python, Go or JS/TS code: the lines and branches that no test runs,
    /// and the small changes (mutants) that no test notices. Takes seconds, and writes nothing.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn gaps(
        &self,
        Parameters(asked): Parameters<GapsArguments>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let flow = move |testcraft: testcraft::Testcraft| {
            let gaps = asked.paths.iter().fold(testcraft.gaps(), Gaps::target);
            let gaps = asked.recheck.iter().fold(asked.changed.iter().fold(gaps, Gaps::changed_since), Gaps::recheck);
            Ok(answers::gaps(&if asked.explain { gaps.explain() } else { gaps }.run()?, asked.offset))
        };
        self.0.run(context, flow).await
    }

    /// Judges test files that you or anybody else wrote. It rejects, with the reason, a test that fails, is flaky,
    /// touches real files or the network, asserts nothing real, or only repeats other tests. Writes nothing.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn verify(
        &self,
        Parameters(asked): Parameters<VerifyArguments>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let Some(first) = asked.paths.first().cloned() else { return failure("name the test files in `paths`", None) };
        let flow = move |testcraft: testcraft::Testcraft| {
            let verify = asked.paths[1..].iter().fold(testcraft.verify(first), Verify::file);
            Ok(answers::verify(&if asked.allow_redundant { verify.allow_redundant() } else { verify }.run()?))
        };
        self.0.run(context, flow).await
    }

    /// Searches for tests of what the existing ones leave out, and keeps only those that pass every gate. They record
    /// what the code does now, so read the diff.
    #[tool(annotations(destructive_hint = false))]
    async fn generate(
        &self,
        Parameters(asked): Parameters<GenerateArguments>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let flow = move |testcraft: testcraft::Testcraft| {
            // Asking to write is no consent to spending tokens on a plan.
            let approver = |question: &Question| matches!(question, Question::Change { .. });
            let testcraft = if asked.write { testcraft.approver(approver) } else { testcraft.leave_pending(true) };
            let generate = asked.paths.iter().fold(testcraft.generate(), Generate::target);
            Ok(answers::generate(&asked.changed.iter().fold(generate, Generate::changed_since).run()?))
        };
        self.0.run(context, flow).await
    }

    /// Repairs failing Python tests, and never by weakening them.
    #[tool(annotations(destructive_hint = false))]
    async fn fix(
        &self,
        Parameters(asked): Parameters<FixArguments>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let flow = move |testcraft: testcraft::Testcraft| {
            let fix = asked.paths.iter().fold(testcraft.fix(), Fix::test);
            Ok(answers::fix(&if asked.write { fix.apply_proven() } else { fix }.run()?))
        };
        self.0.run(context, flow).await
    }

    /// Runs every suite of the project in place and without a sandbox, as its CI would, and gives one verdict on the
    /// tests, their flakiness, the coverage and optionally the mutants.
    #[tool]
    async fn qa(
        &self,
        Parameters(asked): Parameters<QaArguments>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let flow = move |testcraft: testcraft::Testcraft| {
            let qa = asked.changed.iter().fold(asked.paths.iter().fold(testcraft.qa(), Qa::path), Qa::changed_since);
            Ok(answers::qa(&if asked.mutants { qa.mutants() } else { qa }.run()?))
        };
        self.0.run(context, flow).await
    }
}

#[tool_handler(
    name = "testcraft",
    instructions = "After you change code, call `gaps` with `changed` set to \"HEAD\". Write a test for each surviving \
        mutant and uncovered range that matters, with expected values that follow from what the code is meant to do. \
        Call `verify` on the test files, and `gaps` again. If a mutant cannot change any result, put \
        `testcraft: equivalent ID` in a comment on its line. Paths start from the project's folder."
)]
impl ServerHandler for Server {}
