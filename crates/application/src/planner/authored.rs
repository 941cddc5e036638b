//! A model writes the specification and the bodies that are missing, and corrects what the check finds in them.

use std::collections::BTreeSet;
use std::time::Instant;

use serde_json::{Value, json};
use testcraft_domain::{LlmError, Step};
use testcraft_feature::specification::Specification;
use testcraft_feature::{Finding, Severity};

use super::client::Client;
use super::project::Project;
use super::server::Server;
use super::side::Side;
use super::{PlannedFeature, Wish, checked};
use crate::counsel::{LlmRequest, LlmSession};
use crate::{AskError, Error, Reply, Stop};

const MAX_LISTED: usize = 60;
const MASK: &str = "[REDACTED]";

pub(super) struct Authoring<'a> {
    pub(super) project: &'a Project<'a>,
    pub(super) counsel: &'a LlmSession<'a>,
    pub(super) deadline: Instant,
}

/// A fenced block, with the heading above it.
struct Block {
    heading: String,
    language: String,
    text: String,
}

impl Authoring<'_> {
    pub(super) fn complete(&self, wish: Wish) -> Result<(Specification, PlannedFeature), Error> {
        let (mut specification, mut planned, prose) = match wish {
            Wish::Prose(prose) => {
                self.specify(&prose).map(|(specification, planned)| (specification, planned, Some(prose)))?
            }
            Wish::Specified(own) => ((*own).clone(), checked(self.project, &own)?, None),
        };
        // What the user wrote is not the model's to change, and it is not blamed for what was found before any body of its own.
        let users = if prose.is_none() { addresses(&mut specification, true) } else { BTreeSet::new() };
        let mut known = planned.findings.clone();
        known.retain(|finding| prose.is_none() || finding.severity == Severity::Warning);
        let mut problem = String::new();
        for round in 0..=self.counsel.guidance.max_refinements {
            let is_known = |own: &&Finding| known.iter().any(|old| old.task == own.task && old.message == own.message);
            let findings: Vec<Value> = planned.findings.iter().filter(|own| !is_known(own)).map(described).collect();
            let missing: Vec<String> =
                specification.bodies().into_iter().filter(|(_, body)| body.is_none()).map(|(at, _)| at).collect();
            if missing.is_empty() && findings.is_empty() {
                break;
            }
            let open: Vec<String> = addresses(&mut specification, false).difference(&users).cloned().collect();
            let variables = json!({
                "project": self.overview(&specification)?,
                "prose": prose,
                "specification": specification.to_yaml().map_err(Error::BadSpecification)?,
                "missing": missing,
                "open": open,
                "findings": findings,
                "problem": problem,
            });
            let reply = match self.ask_for_bodies(
                if round == 0 { Step::Generate } else { Step::Refine },
                variables,
                &planned,
            ) {
                Err(AskError::LlmError(trouble)) => {
                    planned.notes.extend(
                        self.counsel.assistance().trouble.is_none().then(|| format!("No more was asked: {trouble}.")),
                    );
                    break;
                }
                Err(AskError::Fatal(error)) => return Err(error),
                Ok(reply) => reply,
            };
            match amended(&specification, &reply, &users, prose.is_some())
                .and_then(|next| Ok((checked(self.project, &next)?, next)))
            {
                Ok((_, next)) if next == specification => break,
                Ok(next) => (planned, specification, problem) = (next.0, next.1, String::new()),
                Err(Error::BadSpecification(why)) => problem = why,
                Err(error) => return Err(error),
            }
        }
        planned.notes.extend((!problem.is_empty()).then(|| format!("The last answer could not be used: {problem}.")));
        Ok((specification, planned))
    }

    fn specify(&self, prose: &str) -> Result<(Specification, PlannedFeature), Error> {
        let (mut problem, mut previous, project) =
            (String::new(), String::new(), self.overview(&Specification::default())?);
        for _ in 0..=self.counsel.guidance.max_replans {
            let variables = json!({ "project": project, "prose": prose, "problem": problem, "previous": previous });
            let reply = self.ask(Step::Plan, &variables).map_err(|error| match error {
                AskError::LlmError(trouble) => Error::Unanswered(trouble),
                AskError::Fatal(error) => error,
            })?;
            let blocks = blocks(&reply);
            previous = blocks
                .iter()
                .find(|block| block.is_a_document())
                .map_or(reply.answer(), |block| &block.text)
                .to_owned();
            let read = match blocks.is_empty() && !previous.contains("name") || reply.stop != Stop::Finished {
                true => Err(Error::BadSpecification(reply.problem("```yaml block"))),
                false => specification_in(&previous),
            };
            match read.and_then(|own| Ok((checked(self.project, &own)?, own))) {
                Ok((planned, specification)) => return Ok((specification, planned)),
                Err(Error::BadSpecification(why)) => problem = why,
                Err(error) => return Err(error),
            }
        }
        Err(Error::NotSpecified(problem))
    }

    /// With all the new code if that fits, and else with the files that need work.
    fn ask_for_bodies(&self, step: Step, mut variables: Value, planned: &PlannedFeature) -> Result<Reply, AskError> {
        let troubled = planned.findings.iter().filter_map(|own| own.path.as_ref());
        let needy: Vec<_> =
            planned.plan.work_left().filter_map(|(_, left)| left.path.as_ref()).chain(troubled).collect();
        let mut ask = |wants_all: bool| {
            let files = planned.plan.tasks.iter().flat_map(|task| &task.files.create);
            let files = files.filter(|file| {
                needy.contains(&&file.path)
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
        self.counsel.inquire(LlmRequest { step, template: "feature", deadline: self.deadline }, variables, None)
    }

    fn overview(&self, specification: &Specification) -> Result<Value, Error> {
        let (project, map) = (self.project, &self.project.map);
        let (server, client) = match (Server::find(project, specification), Client::find(project, specification)) {
            (Err(refusal), Err(_)) => return Err(Error::BadSpecification(refusal.0)),
            (server, client) => (server.ok(), client.ok()),
        };
        let side = |side: &Side| json!({ "is_typed": side.dialect().is_typed, "packages": side.tools.declared.iter().take(MAX_LISTED).collect::<Vec<_>>() });
        let endpoints = server.iter().flat_map(|server| server.endpoints(project)).take(MAX_LISTED).map(|own| {
            let guard = own.authentication.as_ref().map(|name| format!(", behind {name}")).unwrap_or_default();
            format!("{} {} in {}{guard}", own.method, own.path, own.at.file)
        });
        let tables = map.tables.iter().take(MAX_LISTED).map(|table| {
            let columns: Vec<String> =
                table.columns.iter().map(|own| format!("{} {}", own.name, own.kind.name())).collect();
            format!("{}({})", table.name, columns.join(", "))
        });
        Ok(json!({
            "stack": server.as_ref().map(|server| server.framework.name()),
            "server": server.as_ref().map(|server| side(&server.side)),
            "client": client.as_ref().map(|client| side(&client.side)),
            "endpoints": endpoints.collect::<Vec<_>>(),
            "tables": tables.collect::<Vec<_>>(),
        }))
    }
}

impl Block {
    fn is_a_document(&self) -> bool {
        matches!(self.language.as_str(), "yaml" | "yml" | "json")
            || self.language.is_empty() && self.text.starts_with("name:")
    }
}

/// Of the bodies and helpers: all, or those that are written.
fn addresses(specification: &mut Specification, only_written: bool) -> BTreeSet<String> {
    let wanted = |(at, body): (String, &mut Option<String>)| (body.is_some() || !only_written).then_some(at);
    let bodies: Vec<String> = specification.bodies().into_iter().filter_map(wanted).collect();
    specification.helpers().into_iter().filter_map(wanted).chain(bodies).collect()
}

fn specification_in(text: &str) -> Result<Specification, Error> {
    match Specification::read(text) {
        Ok(_) if text.contains(MASK) => Err(Error::BadSpecification(format!("it holds {MASK}"))),
        Ok(own) if own.is_only_words() => Err(Error::BadSpecification("it names no part to build".into())),
        other => other.map_err(|problems| Error::BadSpecification(problems.to_string())),
    }
}

/// With the reply's bodies, and in its new form if it may give one and does.
fn amended(
    before: &Specification,
    reply: &Reply,
    users: &BTreeSet<String>,
    may_respecify: bool,
) -> Result<Specification, Error> {
    let (documents, bodies): (Vec<Block>, Vec<Block>) = blocks(reply).into_iter().partition(Block::is_a_document);
    let mut after = before.clone();
    if let Some(document) = documents.first().filter(|_| may_respecify) {
        let mut earlier = std::mem::replace(&mut after, specification_in(&document.text)?);
        let mut kept: Vec<_> = earlier.bodies().into_iter().map(|(at, body)| (at, body.take())).collect();
        kept.extend(earlier.helpers().into_iter().map(|(at, body)| (at, body.take())));
        let keep = |(at, body): (String, &mut Option<String>)| {
            *body = body.take().or_else(|| kept.iter().find(|(own, _)| *own == at)?.1.clone())
        };
        after.bodies().into_iter().for_each(keep);
        after.helpers().into_iter().for_each(keep);
    }
    let mut taken = 0;
    let mut take = |(at, body): (String, &mut Option<String>)| {
        if let Some(block) =
            bodies.iter().rfind(|block| block.heading == at && !users.contains(&at) && !block.text.contains(MASK))
        {
            (*body, taken) = (Some(block.text.clone()), taken + 1);
        }
    };
    after.bodies().into_iter().for_each(&mut take);
    after.helpers().into_iter().for_each(&mut take);
    if taken == 0 && after == *before {
        return Err(Error::BadSpecification(reply.problem("block under the address of a body that is open to you")));
    }
    after.settle();
    after.review().map_err(|problems| Error::BadSpecification(problems.to_string()))?;
    Ok(after)
}

/// A block that was cut off is left out.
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
