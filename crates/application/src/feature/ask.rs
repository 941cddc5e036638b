//! Asks a model for the specification and the missing bodies, and has it correct what the check finds in them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde_json::{Value, json};
use testcraft_domain::{LlmError, Step};
use testcraft_feature::specification::Specification;
use testcraft_feature::{Finding, Severity};
use testcraft_planner::{Project, overview};

use super::plan::{FeatureInput, PlannedFeature, plan_and_check};
use crate::llm::{LlmRequest, LlmSession};
use crate::{AskError, Error, Ports, Reply, Stop};

const MASK: &str = "[REDACTED]";

/// The requests to a model that one run of `feature plan` makes.
pub(super) struct ModelPlanning<'a> {
    pub(super) ports: &'a Ports<'a>,
    pub(super) project: &'a Project<'a>,
    pub(super) llm: &'a LlmSession<'a>,
    pub(super) deadline: Instant,
}

/// A fenced block, with the heading above it.
struct Block {
    heading: String,
    language: String,
    text: String,
}

impl ModelPlanning<'_> {
    pub(super) fn complete(&self, input: FeatureInput) -> Result<(Specification, PlannedFeature), Error> {
        let ((mut specification, mut planned), prose) = match input {
            FeatureInput::Prose(prose) => (self.specify(&prose)?, Some(prose)),
            FeatureInput::Specification(given) => (self.plan(*given)?, None),
        };
        // The model may not change the user's bodies, and is not asked to correct what was wrong before it wrote any.
        let user_bodies = if prose.is_none() { addresses(&mut specification, true) } else { BTreeSet::new() };
        let mut known = planned.findings.clone();
        known.retain(|finding| prose.is_none() || finding.severity == Severity::Warning);
        let mut problem = String::new();
        for round in 0..=self.llm.guidance.max_refinements {
            let is_known = |new: &&Finding| known.iter().any(|old| old.task == new.task && old.message == new.message);
            let findings: Vec<Value> =
                planned.findings.iter().filter(|finding| !is_known(finding)).map(described).collect();
            let missing: Vec<String> =
                specification.bodies().into_iter().filter(|(_, body)| body.is_none()).map(|(at, _)| at).collect();
            if missing.is_empty() && findings.is_empty() {
                break;
            }
            let open: Vec<String> = addresses(&mut specification, false).difference(&user_bodies).cloned().collect();
            let variables = json!({
                "project": overview(self.project, &specification)?,
                "prose": prose,
                "specification": specification.to_yaml().map_err(Error::BadSpecification)?,
                "missing": missing,
                "open": open,
                "findings": findings,
                "problem": problem,
            });
            let step = if round == 0 { Step::Generate } else { Step::Refine };
            let reply = match self.ask_for_bodies(step, variables, &planned) {
                Err(AskError::LlmError(error)) => {
                    let is_unreported = self.llm.assistance().error.is_none();
                    planned.notes.extend(is_unreported.then(|| format!("No more was asked: {error}.")));
                    break;
                }
                Err(AskError::Fatal(error)) => return Err(error),
                Ok(reply) => reply,
            };
            match amended(&specification, &reply, &user_bodies, prose.is_some()).and_then(|next| self.plan(next)) {
                Ok((next, _)) if next == specification => break,
                Ok(next) => ((specification, planned), problem) = (next, String::new()),
                Err(Error::BadSpecification(why)) => problem = why,
                Err(error) => return Err(error),
            }
        }
        planned.notes.extend((!problem.is_empty()).then(|| format!("The last answer could not be used: {problem}.")));
        Ok((specification, planned))
    }

    fn specify(&self, prose: &str) -> Result<(Specification, PlannedFeature), Error> {
        let (mut problem, mut previous, project) =
            (String::new(), String::new(), overview(self.project, &Specification::default())?);
        for _ in 0..=self.llm.guidance.max_replans {
            let variables = json!({ "project": project, "prose": prose, "problem": problem, "previous": previous });
            let reply = self.ask(Step::Plan, &variables).map_err(|error| match error {
                AskError::LlmError(error) => Error::Unanswered(error),
                AskError::Fatal(error) => error,
            })?;
            let blocks = blocks(&reply);
            let document = blocks.iter().find(|block| block.is_a_document());
            previous = document.map_or(reply.answer(), |block| &block.text).to_owned();
            let read = match blocks.is_empty() && !previous.contains("name") || reply.stop != Stop::Finished {
                true => Err(Error::BadSpecification(reply.problem("```yaml block"))),
                false => specification_in(&previous),
            };
            match read.and_then(|written| self.plan(written)) {
                Err(Error::BadSpecification(why)) => problem = why,
                other => return other,
            }
        }
        Err(Error::NotSpecified(problem))
    }

    fn plan(&self, specification: Specification) -> Result<(Specification, PlannedFeature), Error> {
        plan_and_check(self.ports, self.project, &specification).map(|planned| (specification, planned))
    }

    /// Shows the model all the new code if that fits, and otherwise only the files that need work.
    fn ask_for_bodies(&self, step: Step, mut variables: Value, planned: &PlannedFeature) -> Result<Reply, AskError> {
        let with_findings = planned.findings.iter().filter_map(|finding| finding.path.as_ref());
        let unfinished: Vec<_> =
            planned.plan.work_left().filter_map(|(_, left)| left.path.as_ref()).chain(with_findings).collect();
        let mut ask = |wants_all: bool| {
            let files = planned.plan.tasks.iter().flat_map(|task| &task.files.create);
            let files = files.filter(|file| {
                unfinished.contains(&&file.path)
                    || wants_all && !file.content.is_empty() && !file.path.name().ends_with(".md")
            });
            variables["files"] = files.map(|file| json!({ "path": file.path, "text": file.content })).collect();
            self.ask(step, &variables)
        };
        match ask(true) {
            Err(AskError::LlmError(LlmError::TooLarge(_))) => ask(false),
            other => other,
        }
    }

    fn ask(&self, step: Step, variables: &Value) -> Result<Reply, AskError> {
        self.llm.inquire(LlmRequest { step, template: "feature", deadline: self.deadline }, variables, None)
    }
}

impl Block {
    fn is_a_document(&self) -> bool {
        matches!(self.language.as_str(), "yaml" | "yml" | "json")
            || self.language.is_empty() && self.text.starts_with("name:")
    }
}

/// The addresses of all bodies and helpers, or only of those that are written.
fn addresses(specification: &mut Specification, only_written: bool) -> BTreeSet<String> {
    specification.code().into_iter().filter(|(_, body)| body.is_some() || !only_written).map(|(at, _)| at).collect()
}

fn specification_in(text: &str) -> Result<Specification, Error> {
    match Specification::read(text) {
        Ok(_) if text.contains(MASK) => Err(Error::BadSpecification(format!("it holds {MASK}"))),
        Ok(specification) if specification.is_only_words() => {
            Err(Error::BadSpecification("it names no part to build".into()))
        }
        other => other.map_err(|problems| Error::BadSpecification(problems.to_string())),
    }
}

/// Puts the reply's bodies into the specification. With `may_respecify`, the reply may also replace the specification.
fn amended(
    before: &Specification,
    reply: &Reply,
    user_bodies: &BTreeSet<String>,
    may_respecify: bool,
) -> Result<Specification, Error> {
    let (documents, bodies): (Vec<Block>, Vec<Block>) = blocks(reply).into_iter().partition(Block::is_a_document);
    let mut after = before.clone();
    if let Some(document) = documents.first().filter(|_| may_respecify) {
        let mut earlier = std::mem::replace(&mut after, specification_in(&document.text)?);
        let mut kept: BTreeMap<_, _> = earlier.code().into_iter().collect();
        for (at, body) in after.code() {
            *body = body.take().or_else(|| kept.remove(&at)?.take());
        }
    }
    let mut taken = 0;
    for (at, body) in after.code().into_iter().filter(|(at, _)| !user_bodies.contains(at)) {
        if let Some(block) = bodies.iter().rfind(|block| block.heading == at && !block.text.contains(MASK)) {
            (*body, taken) = (Some(block.text.clone()), taken + 1);
        }
    }
    if taken == 0 && after == *before {
        return Err(Error::BadSpecification(reply.problem("block under the address of a body that is open to you")));
    }
    after.settle();
    after.review().map_err(|problems| Error::BadSpecification(problems.to_string()))?;
    Ok(after)
}

/// The reply's fenced blocks, without one that was cut off.
fn blocks(reply: &Reply) -> Vec<Block> {
    let (mut found, mut heading, mut open) = (Vec::new(), String::new(), None::<(&str, Block)>);
    for line in reply.answer().lines() {
        let fence = &line[..line.len() - line.trim_start_matches('`').len()];
        match &mut open {
            Some((opening, _)) if fence.len() >= opening.len() && line.trim_end() == fence => {
                found.extend(open.take().map(|(_, block)| block))
            }
            Some((_, block)) => block.text.extend([line, "\n"]),
            None if fence.len() >= 3 => {
                let language = line[fence.len()..].trim().to_lowercase();
                open = Some((fence, Block { heading: std::mem::take(&mut heading), language, text: String::new() }));
            }
            None if line.starts_with(['#', '*', '`']) => {
                line.trim_matches(['#', '*', '`', ':', ' ']).clone_into(&mut heading)
            }
            None => {}
        }
    }
    found
}

fn described(finding: &Finding) -> Value {
    let place = finding.path.as_ref().map(|path| format!("{path}:{}", finding.line.unwrap_or(1)));
    json!({ "severity": finding.severity.to_string(), "place": place, "message": finding.message, "evidence": finding.evidence, "hint": finding.hint })
}
