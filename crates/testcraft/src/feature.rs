//! Wires the flows that make, check, apply, resume and undo a feature plan.

use std::path::Path;

use testcraft_application::feature::{
    self, Applied, ApplyRequest, Checked, FeatureInput, FeaturePlanRequest, Outcome, PlanPorts, PlannedFeature,
};
use testcraft_application::{Error, Session};
use testcraft_feature::specification::Specification;
use testcraft_feature::{Plan, Task};
use testcraft_probes::LocalExecutor;

use crate::flows::DEFAULT_BUDGET;
use crate::project::Project;

const LARGEST_SPECIFICATION: u64 = 1 << 20;
const LARGEST_PLAN: u64 = 16 << 20;

impl Project<'_> {
    /// The file holds JSON, YAML or prose; `-` is the standard input.
    pub fn plan_feature(&self, file: &Path, is_dry_run: bool) -> Result<PlannedFeature, Error> {
        let (text, author) = (self.text_of(file, LARGEST_SPECIFICATION)?, self.author()?);
        let extension = file.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        let is_structured = match extension.as_deref() {
            _ if text.trim().is_empty() => true,
            Some("json" | "yaml" | "yml") => true,
            Some("md" | "txt" | "rst") => false,
            _ => text.trim_start().starts_with('{') || text.lines().any(|line| line.starts_with("name:")),
        };
        let read = || Specification::read(&text).map_err(|problems| Error::BadSpecification(problems.to_string()));
        let request = FeaturePlanRequest {
            input: if is_structured { FeatureInput::Specification(read()?.into()) } else { FeatureInput::Prose(text) },
            interpreter: self.settings.python.as_deref().map(|named| self.interpreter(named)),
            guidance: self.guidance(),
            budget: self.budget(DEFAULT_BUDGET * 3, author.as_ref()),
            is_dry_run,
        };
        feature::plan(&self.ports(author.as_ref()), request)
    }

    /// The file holds JSON or YAML; `-` is the standard input.
    pub fn feature_plan_in(&self, file: &Path) -> Result<Plan, Error> {
        Ok(Plan::read(&self.text_of(file, LARGEST_PLAN)?)?)
    }

    pub fn check_feature<'p>(&self, plan: &'p Plan) -> Result<Checked<'p>, Error> {
        feature::check(&self.ports(None), plan)
    }

    pub fn apply_feature<'p>(&self, plan: &'p Plan, request: ApplyRequest) -> Result<Applied<'p>, Error> {
        self.with_plan_ports(Some(plan), |plan_ports| feature::apply(&self.ports(None), plan_ports, plan, request))
    }

    /// A pending plan is checked again, and a plan that was cut short is not.
    pub fn resume_feature<'p>(
        &self,
        session: &'p Session,
        request: ApplyRequest,
    ) -> Result<(Option<Checked<'p>>, Outcome), Error> {
        self.with_plan_ports(session.plan(), |plan_ports| {
            feature::resume(&self.ports(None), plan_ports, session, request)
        })
    }

    pub(crate) fn undo_feature(&self, session: &Session, is_dry_run: bool) -> Result<Session, Error> {
        self.with_plan_ports(session.plan(), |plan_ports| {
            feature::undo(&self.ports(None), plan_ports, session.id, is_dry_run)
        })
    }

    fn with_plan_ports<T>(&self, plan: Option<&Plan>, work: impl FnOnce(PlanPorts) -> T) -> T {
        let mut tasks: Vec<&Task> = plan.iter().flat_map(|plan| &plan.tasks).collect();
        tasks.sort_by_key(|task| !task.checks().any(|check| check.probe.reads_the_database()));
        let mut folders = vec![self.root().to_owned()];
        for command in tasks.into_iter().flat_map(Task::all_commands) {
            let folder = command.working_directory.under(self.root());
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        let executor = LocalExecutor { root: self.root(), folders, cancel: &self.cancel };
        work(PlanPorts { executor: &executor, undo_logs: &self.git, approver: self.host })
    }

    /// The interpreter's path in a form that works from any folder.
    fn interpreter(&self, named: &Path) -> String {
        let found = Some(self.start.join(named)).filter(|path| path.exists());
        let found = found.map(|path| if path.is_dir() { path.join("bin/python") } else { path });
        found.as_deref().unwrap_or(named).display().to_string()
    }
}
