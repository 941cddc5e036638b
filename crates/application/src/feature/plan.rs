//! `feature plan`: gives the planner the project, and checks the plan that it makes.

use std::time::{Duration, Instant, SystemTime};

use testcraft_domain::{Assistance, RepoPath};
use testcraft_feature::specification::Specification;
use testcraft_feature::{Finding, Plan, Severity};
use testcraft_planner::{Planned, Project, Refusal};

use super::ask::ModelPlanning;
use crate::llm::LlmSession;
use crate::{Error, Guidance, KnownSecrets, Ports};

/// How the user describes the feature.
pub enum FeatureInput {
    Specification(Box<Specification>),
    Prose(String),
}

/// The arguments of `feature plan`.
pub struct FeaturePlanRequest {
    pub input: FeatureInput,
    /// The interpreter for the plan's commands, if the user named one.
    pub interpreter: Option<String>,
    pub guidance: Guidance,
    pub budget: Duration,
    pub is_dry_run: bool,
}

/// The result of `feature plan`.
pub struct PlannedFeature {
    pub plan: Plan,
    /// What `feature check` finds in the plan.
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    pub assistance: Option<Assistance>,
    /// Where the specification is kept, if a model wrote some of it.
    pub specification: Option<RepoPath>,
}

/// Plans the feature. If there is a model, it writes what the input leaves out.
pub fn plan(ports: &Ports, request: FeaturePlanRequest) -> Result<PlannedFeature, Error> {
    let FeaturePlanRequest { input, interpreter, mut guidance, budget, is_dry_run } = request;
    let input = match input {
        FeatureInput::Specification(specification) if specification.is_only_words() => {
            FeatureInput::Prose(specification.to_yaml().map_err(Error::BadSpecification)?)
        }
        other => other,
    };
    if matches!(input, FeatureInput::Prose(_)) && ports.llm.is_none() {
        return Err(Error::OnlyWords);
    }
    let (map, files) = (crate::map::map(ports)?, ports.workspace.files()?);
    let project = Project { map, files, disk: ports, interpreter, now: SystemTime::now() };
    if let (FeatureInput::Specification(specification), None) = (&input, ports.llm) {
        return plan_and_check(ports, &project, specification);
    }
    guidance.secrets.learn(&match &input {
        FeatureInput::Prose(prose) => prose.clone(),
        FeatureInput::Specification(specification) => specification.to_yaml().unwrap_or_default(),
    });
    let (index, secrets) = (&ports.parser.index(ports)?, &KnownSecrets::new(&guidance.secrets));
    let llm = LlmSession::new(crate::Project { ports, index, secrets }, &guidance)?.ok_or(Error::OnlyWords)?;
    let planning = ModelPlanning { ports, project: &project, llm: &llm, deadline: Instant::now() + budget };
    let (specification, mut planned) = planning.complete(input)?;
    if llm.assistance().requests > 0 && !is_dry_run {
        let name = format!("{}.yaml", testcraft_planner::file_name(&specification.name));
        let path = RepoPath::root().child("specifications").child(&name);
        let text = specification.to_yaml().map_err(Error::BadSpecification)?;
        planned.specification = Some(ports.workspace.keep(&path, &text, false)?);
    }
    Ok(PlannedFeature { assistance: Some(llm.assistance()), ..planned })
}

pub(super) fn plan_and_check(
    ports: &Ports,
    project: &Project,
    specification: &Specification,
) -> Result<PlannedFeature, Error> {
    let Planned { plan, notes } = testcraft_planner::plan(project, specification)?;
    let findings = match super::check(ports, &plan) {
        Err(Error::BadPlan(problems)) => return Err(Error::BadSpecification(problems.to_string())),
        other => other?.report.findings,
    };
    Ok(PlannedFeature { plan, findings, notes, assistance: None, specification: None })
}

impl PlannedFeature {
    pub fn is_blocked(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Blocker)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::BadSpecification(refusal.to_string())
    }
}
