//! Sends requests to the application in the scratch copy, and records its responses.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::{Value, json};
use testcraft_api::{Api, Case, Harness, Plan, Purpose, Recording, SelectedCases, Test, select_cases};
use testcraft_application::llm::{LlmRequest, LlmSession};
use testcraft_application::pipeline::gates;
use testcraft_application::{AskError, ProposeError};
use testcraft_domain::{Contribution, ModuleError, RepoPath, Stage, Step, TestResult, Verdict, tokens_in};

use super::client::{GoJsClient, Results};
use super::discovery::Service;
use super::{Run, unrendered};

const REPLY_KEYS: [&str; 2] = ["requests", "credentials"];
const HOW_TO_START: &str = "install what its test client needs, and set the variables that it reads";

pub(super) struct Prober<'a> {
    pub(super) run: Run<'a>,
    pub(super) client: &'a GoJsClient<'a>,
    pub(super) service: &'a Service,
    /// The path of the probe file, which is where the tests will go.
    pub(super) file: &'a RepoPath,
    pub(super) harness: &'a Harness,
}

pub(super) struct Recorded {
    pub(super) api: Api,
    pub(super) selected: SelectedCases,
    /// The number of requests that a model proposed, and its contribution for the report.
    pub(super) advice: Option<(usize, Contribution)>,
}

impl Prober<'_> {
    pub(super) fn record(&self) -> Result<Recorded, ProposeError> {
        let written = self.service.specification.as_ref().map(|(_, api)| api.clone());
        let mut plan = Plan::new(written.map_or_else(|| self.without_a_file(), Ok)?);
        self.scout(&mut plan)?;
        // The prefix may be a proxy's, which the application itself never sees.
        if plan.is_lost() && !plan.api.base.is_empty() {
            plan.api.base.clear();
            self.scout(&mut plan)?;
        }
        if plan.read_forms() {
            self.scout(&mut plan)?;
        }
        let advice = self.run.llm.map(|llm| self.ask(llm, &mut plan)).transpose()?;
        let (cases, mut unreached) = plan.cases(self.run.request.uses_engine);
        let (mut recording, mut tests) = (Recording::default(), Test::unanswered(&cases));
        for rerun in (0..2).filter(|_| !cases.is_empty()) {
            self.probe(&plan.api, &tests, Some(rerun), &mut recording)?;
            tests.reverse();
        }
        let mut selected = select_cases(&plan.api, &cases, &recording, &self.service.secrets);
        unreached.iter_mut().for_each(|gap| gap.reason = self.service.secrets.redact(&gap.reason));
        selected.findings.unreached.append(&mut unreached);
        selected.findings.unreached.sort_by(|a, b| a.place.cmp(&b.place));
        Ok(Recorded { api: plan.api, selected, advice })
    }

    fn without_a_file(&self) -> Result<Api, ProposeError> {
        let api = Api::of_routes(&self.service.endpoints, &self.service.sources);
        let reason = "it has no OpenAPI file, and none of its routes can be read off the source".into();
        let hint = "add an openapi.yaml or name one; `testcraft map` shows the routes that are seen";
        if api.operation_count() == 0 { Err(ModuleError::Api { reason, hint }.into()) } else { Ok(api) }
    }

    fn scout(&self, plan: &mut Plan) -> Result<(), ProposeError> {
        let (first_requests, mut recording): (Vec<Case>, _) = (plan.first_requests(), Recording::default());
        if !first_requests.is_empty() {
            self.probe(&plan.api, &Test::unanswered(&first_requests), None, &mut recording)?;
        }
        // A write during the first request may come from the application's start-up, and would then block every test.
        let first = recording.first(0).and_then(|answer| answer.violation.clone());
        if let Some(write) = first.filter(|tried| tried.what.starts_with("writes") && first_requests[0].only_reads()) {
            return Err(blocked(write).into());
        }
        plan.learn(&first_requests, &recording);
        Ok(())
    }

    fn probe(
        &self,
        api: &Api,
        tests: &[Test],
        rerun: Option<usize>,
        recording: &mut Recording,
    ) -> Result<(), ProposeError> {
        let names: Vec<String> = tests.iter().map(|test| self.harness.name_of(api, test)).collect();
        let source = self.harness.file(api, tests, Purpose::Probe).map_err(unrendered)?;
        let results = self.send(&source, &names, rerun, recording)?;
        for (test, name) in tests.iter().zip(&names) {
            if let Some(violation) = results.get(name).and_then(|result| result.violation.clone()) {
                recording.block(test.number, violation);
            }
        }
        Ok(())
    }

    /// Runs a probe, and returns each test's result by its name. It fails if the application could not start.
    fn send(
        &self,
        source: &str,
        names: &[String],
        rerun: Option<usize>,
        recording: &mut Recording,
    ) -> Result<BTreeMap<String, TestResult>, ProposeError> {
        let Results { error, tests, answers, violations } = self.client.probe(self.file, source, names, rerun)?;
        recording.read(&answers);
        violations.into_iter().for_each(|(number, violation)| recording.block(number, violation));
        let failure_to_start = |name: &String| match (&tests.get(name)?.violation, gates::clean_pass(&tests[name])) {
            (Some(violation), _) => Some(blocked(violation.clone())),
            (_, Verdict::Passed) => None,
            (_, verdict) => Some(ModuleError::Api {
                reason: format!("a test cannot start it: {}", self.service.secrets.redact(verdict.reason())),
                hint: HOW_TO_START,
            }),
        };
        let unstarted = names.iter().filter(|_| answers.is_empty()).find_map(failure_to_start);
        error.or(unstarted).map_or(Ok(tests), |error| Err(error.into()))
    }

    fn ask(&self, llm: &LlmSession, plan: &mut Plan) -> Result<(usize, Contribution), ProposeError> {
        self.run.announce(self.service, Stage::Asking);
        let (mut secrets, mut room) = (self.service.secrets.clone(), self.run.request.guidance.total_tokens * 3 / 4);
        plan.api.texts().for_each(|text| secrets.learn(text));
        let described = plan.described().into_iter().map(|operation| secrets.redact(&operation.to_string()));
        let fits = |line: &String| room.checked_sub(tokens_in(line)).inspect(|left| room = *left).is_some();
        let (operations, deadline): (Vec<String>, _) =
            (described.filter(fits).collect(), Instant::now() + self.run.request.budget);
        let given_up = |ending: String| Ok((0, Contribution { ending: Some(ending), ..Default::default() }));
        let mut problem = String::new();
        for _ in 0..2 {
            let request = LlmRequest { step: Step::Generate, template: "api", deadline };
            let reply = match llm.inquire(request, &json!({ "operations": operations, "problem": problem }), None) {
                Ok(reply) => reply,
                Err(AskError::Fatal(error)) => return Err(error.into()),
                Err(AskError::LlmError(error)) => return given_up(error.to_string()),
            };
            let Some(object) = reply.object_with(&REPLY_KEYS) else {
                problem = reply.problem("JSON object with requests");
                continue;
            };
            let advice = plan.adopt(&Value::Object(object));
            if advice.has_credentials {
                self.scout(plan)?;
            }
            return Ok((advice.requests, Contribution::default()));
        }
        given_up(format!("its answer could not be used: {problem}"))
    }
}

pub(super) fn blocked(violation: testcraft_domain::Violation) -> ModuleError {
    match violation.allow {
        Some(_) => ModuleError::Blocked(violation),
        None => ModuleError::Api {
            reason: format!("as it starts, it {}", violation.what),
            hint: "a test would do the same; give it memory or a temporary folder for its data",
        },
    }
}
