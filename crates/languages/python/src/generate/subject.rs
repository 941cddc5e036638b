//! One Python module as the pipeline sees it: its generators, and the format of its test file.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use testcraft_api::ApiSearch;
use testcraft_application::generate::{Search, Subject, Work};
use testcraft_application::llm::LlmSession;
use testcraft_application::pipeline::batch::Batch;
use testcraft_application::pipeline::candidate::TestFormat;
use testcraft_application::pipeline::sharing::SharedInFolder;
use testcraft_application::{Error, ImportPolicy, Ports, ProjectCopy, ProposeError, TestEnvironment};
use testcraft_conventions::SHARED_HELPERS;
use testcraft_domain::{Proposal, RepoPath, TestRun, digest};
use testcraft_parser::python;

use super::{rounds, sharing, untested};
use crate::prompt::Prompter;
use crate::source_cache::{File, SourceCache};
use crate::subjects::SourceModule;
use crate::{Assignment, PythonProject, adoption, imports};

/// A Python module that the pipeline generates tests for.
pub(super) struct PythonSubject<'a> {
    pub(super) cache: &'a SourceCache<'a>,
    pub(super) subject: &'a SourceModule,
    pub(super) project: &'a PythonProject<'a>,
    pub(super) target: Arc<File>,
    /// The path of the test file.
    pub(super) path: RepoPath,
    pub(super) policy: ImportPolicy,
    pub(super) api: Option<&'a ApiSearch>,
}

impl PythonSubject<'_> {
    /// The marker is linted with the rest, since its line may be too long.
    fn formatted(&self, copy: &ProjectCopy, body: &str) -> Result<String, Error> {
        let (import, path) = (&self.subject.module.import, &self.path);
        let marker = format!("# testcraft: v1 tests={import} from={0} syntax={0}\n", digest(&[]));
        let formatted = self.project.runner.format(copy, path, &format!("{marker}{body}"))?;
        Ok(formatted.replacen(marker.trim_end(), "", 1).replace("\r\n", "\n").trim_start_matches('\n').to_owned())
    }

    /// The proposal in the style of the project, ready to join the file as it stands.
    pub(super) fn in_style(&self, work: &Work, proposal: Box<dyn Proposal>) -> Box<dyn Proposal> {
        self.project.style_for(&self.subject.module, work.candidate.source()).proposal(proposal)
    }
}

impl TestFormat for PythonSubject<'_> {
    fn assemble(&self, copy: &ProjectCopy, kept: Option<&str>, batches: &[&Batch]) -> Result<String, Error> {
        let import = self.subject.module.import.as_str();
        let header =
            batches.first().filter(|first| first.is_authored).map(|_| format!("\"\"\"Tests for {import}.\"\"\"\n"));
        let homes = ["conftest.py", SHARED_HELPERS].map(|name| self.path.parent().child(name));
        let homes = homes.iter().filter(|_| kept.is_some()).filter_map(|path| self.cache.ports.text(path).ok());
        let shared = Vec::from_iter(homes).join("\n");
        let join = |file: Option<String>, batch: &&Batch| {
            let (file, new) = (file.as_deref(), &batch.draft.source);
            // What is authored got names of its own as it was adopted.
            let apart =
                |file: &str| if batch.is_authored { new.clone() } else { python::set_apart(file, new, &shared) };
            let merged = file.map_or(new.clone(), |file| python::merge(file, &apart(file)));
            Some(if batch.is_authored { python::arrange_imports(&merged, &copy.packages, None) } else { merged })
        };
        let joined = batches.iter().fold(kept.map(str::to_owned).or(header), join).unwrap_or_default();
        let body = self.formatted(copy, &joined)?;
        Ok(if self.policy.target_first { python::arrange_imports(&body, &copy.packages, Some(import)) } else { body })
    }

    fn share(
        &self,
        ports: &Ports,
        environment: &TestEnvironment,
        folder: &RepoPath,
        files: &[(&RepoPath, String)],
    ) -> Result<Option<SharedInFolder>, Error> {
        // The rule puts one import first, and that may be what a shared fixture takes with it.
        if self.policy.target_first {
            return Ok(None);
        }
        sharing::share(ports, environment, folder, files)
    }

    fn import_problem(&self, source: &str) -> Option<String> {
        let imports_pytest = || python::skim_imports(source).iter().any(|name| python::head(name) == "pytest");
        match self.project.interpreter.command.as_ref().filter(|_| imports_pytest()) {
            Some(command) => Some(format!("it imports pytest, and the project's tests are run by `{command}`")),
            None => imports::problem_for(source, &self.subject.module, &self.cache.index.map, self.policy),
        }
    }

    fn tests_that_need(&self, source: &str, line: u32) -> BTreeSet<String> {
        adoption::tests_that_need(&python::facts(source), line, None)
    }

    fn tests_that_break(&self, source: &str, run: &TestRun) -> BTreeSet<String> {
        let frame = run.errors.iter().flat_map(|error| &error.details.frames).find(|frame| frame.path == self.path);
        let Some((error, frame)) = run.uncollected.get(&self.path).zip(frame) else { return BTreeSet::new() };
        let name = error.message.strip_prefix("cannot import name '").and_then(|rest| rest.split('\'').next());
        adoption::tests_that_need(&python::facts(source), frame.line, name)
    }

    fn engine_avoids_secrets(&self) -> bool {
        true
    }
}

impl Subject for PythonSubject<'_> {
    fn source(&self) -> &str {
        &self.target.source
    }

    fn search(&self, work: &mut Work, search: &Search) -> Result<Option<Box<dyn Proposal>>, ProposeError> {
        let (module, names) = (&self.subject.module, self.project.test_names());
        let Some(engine) = self.cache.ports.engine else {
            // No token is spent on a module that no test could import.
            return self.project.import_error(&work.copy, module)?.map_or(Ok(None), |error| Err(error.into()));
        };
        let (kept, covered) =
            (python::outline(work.candidate.source().as_bytes()).ok(), work.candidate.coverage_so_far().covered);
        let definitions = kept.into_iter().flat_map(|file| file.definitions);
        let taken_names = Vec::from_iter(definitions.map(|definition| names.as_usual(&definition.name)));
        self.project.with_placeholder(&work.copy, |placeholder| {
            let assignment = Assignment {
                copy: &work.copy,
                module,
                placeholder,
                symbols: &self.subject.symbols,
                covered: &covered,
                examples: search.examples,
                taken_names: &taken_names,
                seed: work.run.request.guidance.seed,
                limit: search.limit,
                for_application: Some(search.for_application),
                lanes: search.cores,
                api: self.api,
            };
            engine.propose(&assignment).map(|proposal| Some(self.in_style(work, names.proposal_for_project(proposal))))
        })?
    }

    fn adopt(&self, work: &Work, code: &str) -> Box<dyn Proposal> {
        let file = work.candidate.source();
        let adopted =
            adoption::adopt(self.cache, &self.target, code, file, &[file.to_owned()], &self.project.test_names());
        self.in_style(work, adopted.proposal)
    }

    fn consult(&self, work: &mut Work, llm: &LlmSession, deadline: Instant) -> Result<(), Error> {
        rounds::run(&Prompter { session: llm.clone(), cache: self.cache }, self, work, deadline)
    }

    fn conclude(&self, work: &mut Work) -> Result<(), Error> {
        let PythonProject { narrows_collection, test_folder, .. } = self.project;
        work.notes.extend(narrows_collection.then(|| format!("bare pytest now looks only in {test_folder}")));
        // An API's report lists operations, and not functions.
        work.report.findings.untested = if self.api.is_some() {
            Vec::new()
        } else {
            untested::functions(work, &self.target, &self.subject.symbols)
        };
        Ok(())
    }
}
