//! `feature plan`: from a specification to a plan.
//!
//! `server` and `client` read the project's conventions off its map. `templated` then has `resources` expand each
//! resource into ordinary parts, and a task drafted for each part. `draft` gives the files their imports, the tasks their
//! order and the edits their anchors. `authored` has a model write what is missing.

mod authored;
mod backend;
mod client;
mod dialect;
mod draft;
mod editor;
mod endpoints;
mod expansion;
mod fastapi;
mod fastify;
mod fields;
mod folding;
mod imports;
mod layout;
mod migrations;
mod modules;
mod mounting;
mod package;
mod parents;
mod project;
mod render;
mod resources;
mod screens;
mod server;
mod side;
mod source;
mod steps;
mod suites;
mod tables;
mod templated;
mod types;
mod words;

use std::time::{Duration, Instant};

use testcraft_domain::{Assistance, RepoPath};
use testcraft_feature::specification::Specification;
use testcraft_feature::{Finding, Plan, Severity};

use self::authored::Authoring;
use self::project::Project;
use crate::context::SourceCache;
use crate::counsel::LlmSession;
use crate::survey::ProjectIndex;
use crate::{Error, Guidance, Ports};

pub enum Wish {
    Specified(Box<Specification>),
    Prose(String),
}

pub struct FeaturePlanRequest {
    pub wish: Wish,
    /// The interpreter for the plan's commands, if the user named one.
    pub python: Option<String>,
    pub guidance: Guidance,
    pub budget: Duration,
    pub is_dry_run: bool,
}

pub struct PlannedFeature {
    pub plan: Plan,
    /// Those of `feature check`.
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    pub assistance: Option<Assistance>,
    /// Where the specification is kept, if a model wrote some of it.
    pub specification: Option<RepoPath>,
}

/// Why a specification cannot be planned for this project.
#[derive(Clone, Debug)]
struct Refusal(String);

pub fn plan(ports: &Ports, request: FeaturePlanRequest) -> Result<PlannedFeature, Error> {
    let FeaturePlanRequest { wish, python, mut guidance, budget, is_dry_run } = request;
    let wish = match wish {
        Wish::Specified(own) if own.is_only_words() => Wish::Prose(own.to_yaml().map_err(Error::BadSpecification)?),
        other => other,
    };
    if matches!(wish, Wish::Prose(_)) && ports.author.is_none() {
        return Err(Error::OnlyWords);
    }
    let project = Project { ports, map: crate::map::map(ports)?, files: ports.workspace.files()?, python };
    if let (Wish::Specified(specification), None) = (&wish, ports.author) {
        return checked(&project, specification);
    }
    guidance.secrets.learn(&match &wish {
        Wish::Prose(prose) => prose.clone(),
        Wish::Specified(own) => own.to_yaml().unwrap_or_default(),
    });
    let survey = ProjectIndex::take(ports)?;
    let library = SourceCache::new(ports, &survey, &guidance.secrets);
    let counsel = LlmSession::new(&library, &guidance)?.ok_or(Error::OnlyWords)?;
    let (specification, mut planned) =
        Authoring { project: &project, counsel: &counsel, deadline: Instant::now() + budget }.complete(wish)?;
    if counsel.assistance().requests > 0 && !is_dry_run {
        let name = words::file_name(&specification.name);
        let (path, text) =
            (RepoPath::root().child("specifications").child(&format!("{name}.yaml")), specification.to_yaml());
        planned.specification = Some(ports.workspace.keep(&path, &text.map_err(Error::BadSpecification)?, false)?);
    }
    Ok(PlannedFeature { assistance: Some(counsel.assistance()), ..planned })
}

impl PlannedFeature {
    pub fn is_blocked(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Blocker)
    }
}

fn checked(project: &Project, specification: &Specification) -> Result<PlannedFeature, Error> {
    let templated::Templated { plan, notes } =
        templated::plan(project, specification).map_err(|refusal| Error::BadSpecification(refusal.0))?;
    let findings = match crate::feature::check(project.ports, &plan) {
        Err(Error::BadPlan(problems)) => return Err(Error::BadSpecification(problems.to_string())),
        other => other?.report.findings,
    };
    Ok(PlannedFeature { plan, findings, notes, assistance: None, specification: None })
}
