//! Spreads a language's jobs over the cores, and then judges their files as one suite.

use std::cmp::Reverse;
use std::collections::btree_map::{BTreeMap, Entry};
use std::time::{Duration, Instant};

use testcraft_domain::{Event, RepoPath, Stage};

use super::job::{Job, Work};
use super::{GenerateRequest, Generated};
use crate::llm::LlmSession;
use crate::parallel::{self, Cores};
use crate::pipeline::sharing::SharedHelpers;
use crate::pipeline::suite::{NewFile, WholeSuite};
use crate::{CodeProposer, Error, LlmBackend, Project, ProjectCopy, TestEnvironment};

/// How many modules may wait for a model's reply while the cores work on others.
const MAX_WAITING: usize = 3;

/// What all languages and modules of one `generate` share.
#[derive(Clone, Copy)]
pub struct GenerateRun<'a> {
    pub project: Project<'a>,
    pub request: &'a GenerateRequest,
    pub proposer: Option<&'a dyn CodeProposer>,
    pub llm: Option<&'a LlmSession<'a>>,
    /// When the whole run must end.
    pub deadline: Option<Instant>,
}

impl GenerateRun<'_> {
    /// Names the generators that take part. A marker's origin includes it, since others may find more.
    pub fn generators(&self) -> String {
        let llm = self.project.ports.llm.map(|llm| format!(" {} {}", llm.name(), self.request.uses_engine));
        llm.unwrap_or_default() + &self.proposer.map(|proposer| format!(" {}", proposer.name())).unwrap_or_default()
    }

    /// Takes each job through the pipeline. Every test in the result is verified.
    pub fn run_jobs(&self, environments: &[&TestEnvironment], jobs: &[Job]) -> Result<Generated, Error> {
        let closing_time: Duration = environments.iter().map(|project| project.suite_time + project.start_time).sum();
        let deadline = self.deadline.map(|end| end.checked_sub(closing_time).unwrap_or_else(Instant::now));
        let run = GenerateRun { deadline, ..*self };
        let mut worked = run.work_on(jobs)?;
        for environment in environments {
            let in_project = worked.iter_mut().filter(|work| std::ptr::eq(work.job.environment, *environment));
            self.judge_as_suite(environment, Vec::from_iter(in_project))?;
        }
        let first_runs = worked.iter().flat_map(|work| &work.candidate.batches).map(|batch| &batch.evidence.first);
        let runs = environments.iter().map(|environment| &environment.baseline).chain(first_runs);
        Ok(Generated {
            unmet_needs: runs.flat_map(|run| run.unmet_needs.clone()).collect(),
            modules: worked.into_iter().map(Work::finish).collect::<Result<_, _>>()?,
            already_failing: environments.iter().flat_map(|environment| environment.already_failing()).collect(),
            ..Generated::default()
        })
    }

    fn judge_as_suite(&self, environment: &TestEnvironment, mut worked: Vec<&mut Work>) -> Result<(), Error> {
        let ports = self.project.ports;
        // Each shard would write a file of its own to the same path.
        let candidates = worked.iter().map(|work| &work.candidate).filter(|_| self.request.shard.is_none());
        let shared = SharedHelpers::find(ports, environment, &Vec::from_iter(candidates))?;
        let (mut files, mut skeletons) = (Vec::<&mut dyn NewFile>::new(), Vec::<&mut dyn NewFile>::new());
        for Work { candidate, skeleton, .. } in worked.iter_mut().map(|work| &mut **work) {
            files.push(candidate);
            skeletons.extend(skeleton.as_mut().map(|skeleton| skeleton as &mut dyn NewFile));
        }
        files.append(&mut skeletons);
        files.retain(|file| file.change().is_some());
        let suite = WholeSuite { ports, environment, checks_repository_root: true, deadline: self.deadline };
        let changes = shared.changes(&files);
        if shared.tests.is_empty() || !suite.accepts(&mut files, &changes)? {
            return suite.judge(files);
        }
        for work in worked {
            work.candidate.settle(&shared.tests);
            work.bootstrap.retain(|file| shared.support.iter().all(|other| other.path != file.path));
            work.bootstrap.extend(shared.support.iter().cloned());
        }
        Ok(())
    }

    fn work_on<'a>(&'a self, jobs: &'a [Job<'a>]) -> Result<Vec<Work<'a>>, Error> {
        let (ports, cores) = (self.project.ports, Cores::new(self.request.jobs));
        ports.events.emit(Event::Planned { modules: jobs.len() });
        let mut groups: BTreeMap<&RepoPath, Vec<&Job>> = BTreeMap::new();
        jobs.iter().for_each(|job| groups.entry(&job.group).or_default().push(job));
        // The largest go first, so that no core waits long for the last.
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|group| Reverse(group.iter().map(|job| job.subject.source().len()).sum::<usize>()));
        let cores_each = (self.request.jobs / groups.len().max(1)).max(1);
        // An agent runs tests as it works, so only a model's wait frees a core.
        let waiting = if matches!(ports.llm, Some(LlmBackend::Model(_))) { MAX_WAITING } else { 0 };
        let threads = self.request.jobs + waiting;
        let worked = parallel::map_with(&groups, threads, |copies: &mut BTreeMap<_, ProjectCopy>, group| {
            let (_core, environment) = (cores.take(), group[0].environment);
            ports.stop_if_cancelled()?;
            let key = std::ptr::from_ref(environment).addr();
            if let Entry::Vacant(entry) = copies.entry(key) {
                entry.insert(environment.copy(ports)?);
            }
            self.work_on_group(group, &copies[&key], cores_each)
        })?;
        Ok(worked.into_iter().flatten().collect())
    }

    /// Each job sees the files of those before it. Afterwards the copy is as it was, so no group depends on another.
    fn work_on_group<'a>(
        &'a self,
        group: &[&'a Job<'a>],
        copy: &ProjectCopy,
        cores: usize,
    ) -> Result<Vec<Work<'a>>, Error> {
        let (mut worked, mut written) = (Vec::new(), Vec::new());
        for job in group {
            self.project.ports.stop_if_cancelled()?;
            let work = job.work(self, copy, &written, cores)?;
            work.announce(Stage::Done);
            for file in work.candidate.change().into_iter().chain(work.skeleton.as_ref().map(|skeleton| &skeleton.file))
            {
                copy.scratch.put(&file.path, file.after.as_deref())?;
                written.push(file.clone());
            }
            worked.push(work);
        }
        written.iter().try_for_each(|file| copy.scratch.put(&file.path, file.before.as_deref()))?;
        Ok(worked)
    }
}
