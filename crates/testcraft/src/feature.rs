//! Wires the flows that check, apply, resume and undo a feature plan.

use std::path::Path;

use testcraft_application::feature::{self, Applied, ApplyRequest, Checked, Outcome, PlanPorts};
use testcraft_application::{Error, Session};
use testcraft_feature::{Plan, Task};
use testcraft_probes::LocalExecutor;

use crate::project::Project;

const LARGEST_PLAN: u64 = 16 << 20;

impl Project<'_> {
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
        for folder in
            tasks.into_iter().flat_map(Task::all_commands).map(|command| command.working_directory.under(self.root()))
        {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        let executor = LocalExecutor { root: self.root(), folders, cancel: &self.cancel };
        work(PlanPorts { executor: &executor, undo_logs: &self.git, approver: self.host })
    }
}
