//! Puts probes and mutants into the source files of a copy, for as long as a run takes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use testcraft_application::{Error, ProjectCopy};
use testcraft_domain::{Executed, FileCoverage, ModuleError, RepoPath, TestId, TestRun};
use testcraft_polyglot::{Dialect, Instrumented, Mutant, Source};

use super::{GoJsRunner, lines_named};
use crate::{dialect_of, with_repository};

/// How often mutants that do not compile are taken out before the file itself is suspected.
const MAX_COMPILATIONS: usize = 4;

/// A source file's mutants that compile, or the compiler's complaint about the file itself.
pub(super) type CompilingMutants = Result<Vec<Mutant>, String>;

/// Several source files with probes, numbered one after another.
#[derive(Default)]
pub(super) struct Probes {
    /// The rewritten files, and what they import.
    pub(super) files: Vec<(RepoPath, String)>,
    /// For each probe: its file, its line, and for a branch its number within the file.
    places: Vec<(RepoPath, u32, Option<i32>)>,
    measured: Vec<RepoPath>,
}

impl Probes {
    /// A function's entry counts as a line, and every other probe as a branch.
    pub(super) fn executed(&self, hits: &BTreeSet<usize>) -> BTreeMap<RepoPath, Executed> {
        let mut executed = BTreeMap::<RepoPath, Executed>::new();
        for (path, line, branch) in hits.iter().filter_map(|probe| self.places.get(*probe)) {
            let ran = executed.entry(path.clone()).or_default();
            match branch {
                Some(number) => ran.branches.push((*line as i32, *number)),
                None => ran.lines.push(*line),
            }
        }
        executed
    }

    pub(super) fn coverage(&self, tests: &[(TestId, BTreeSet<usize>)]) -> BTreeMap<RepoPath, FileCoverage> {
        let mut all = BTreeMap::from_iter(self.measured.iter().map(|path| (path.clone(), FileCoverage::default())));
        for (path, Executed { lines, branches }) in self.executed(&(0..self.places.len()).collect()) {
            let (missing_lines, missing_branches) = (lines.into_iter().collect(), branches.into_iter().collect());
            all.insert(path, FileCoverage { missing_lines, missing_branches, ..FileCoverage::default() });
        }
        for (path, ran) in self.executed(&tests.iter().flat_map(|(_, hits)| hits).copied().collect()) {
            all.entry(path).or_default().cover(&ran.lines, &ran.branches);
        }
        all
    }

    /// Adds to the run what each test hit.
    pub(super) fn record(&self, run: &mut TestRun, tests: &[(TestId, BTreeSet<usize>)]) {
        run.coverage = self.coverage(tests);
        let executed = tests.iter().map(|(id, hits)| (id.clone(), self.executed(hits)));
        run.executed = executed.filter(|(_, files)| !files.is_empty()).collect();
    }
}

impl GoJsRunner<'_> {
    pub(crate) fn source(&self, path: &RepoPath) -> Result<Source, ModuleError> {
        with_repository(self.project, &[], |repository| {
            Source::read(path, dialect_of(path), &self.package.folder, repository)
        })
    }

    /// A file that is past the parser's limits gets none.
    pub(super) fn probes(&self, measured: &[RepoPath]) -> Arc<Probes> {
        if let Some(known) = self.memory().probes.get(measured) {
            return Arc::clone(known);
        }
        let mut probes = Probes::default();
        for source in measured.iter().filter_map(|path| self.source(path).ok()) {
            let code = Instrumented::probes_only(&source, probes.places.len());
            for (number, probe) in (0..).zip(&code.probes) {
                probes.places.push((source.path.clone(), probe.line, probe.is_branch.then_some(number)));
            }
            probes.files.extend(code.files().into_iter().filter(|_| !code.probes.is_empty()));
            probes.measured.push(source.path.clone());
        }
        probes.files.sort();
        probes.files.dedup();
        Arc::clone(self.memory().probes.entry(measured.to_vec()).or_insert(probes.into()))
    }

    /// The source with its probes, and with the mutants that compile. The inner error is the compiler's output.
    pub(crate) fn mutated<'s>(
        &self,
        copy: &ProjectCopy,
        source: &'s Source,
    ) -> Result<Result<Instrumented<'s>, String>, Error> {
        let everywhere = [0..=u32::MAX];
        let mut code = Instrumented::new(source, self.wanted.get(&source.path).map_or(&everywhere, Vec::as_slice));
        if source.dialect != Dialect::Go {
            return Ok(Ok(code));
        }
        let known = self.memory().mutants.get(&source.path).cloned();
        let mutants = known.map_or_else(|| self.compiling_mutants(copy, &mut code), Ok)?;
        self.memory().mutants.insert(source.path.clone(), mutants.clone());
        Ok(mutants.map(|mutants| {
            code.mutants = mutants;
            code
        }))
    }

    fn compiling_mutants(&self, copy: &ProjectCopy, code: &mut Instrumented) -> Result<CompilingMutants, Error> {
        let path = code.source.path.clone();
        let compile = || Ok::<_, Error>(self.tools.compile(copy, &path.parent(), None)?.err());
        // Without a test file, nothing would be compiled.
        let clause = code.source.text().lines().find(|line| line.starts_with("package ")).unwrap_or_default();
        let empty_tests = format!("{}\n", clause.split("/*").next().unwrap_or_default());
        copy.with_file(&path.parent().child("testcraft_test.go"), Some(&empty_tests), || {
            let mut failure_output = None;
            for _ in 0..MAX_COMPILATIONS {
                failure_output = with_files(copy, &code.files(), compile)?;
                match &failure_output {
                    None => return Ok(Ok(code.mutants.clone())),
                    Some(output) if code.discard_mutants_at(&lines_named(output, &path)) => {}
                    Some(_) => break,
                }
            }
            // A complaint should be about the user's own lines.
            Ok(Err(compile()?.or(failure_output).unwrap_or_default()))
        })?
    }
}

/// Does `work` while the copy holds these files, and then makes them as the user has them.
pub(crate) fn with_files<R, E: From<Error>>(
    copy: &ProjectCopy,
    files: &[(RepoPath, String)],
    work: impl FnOnce() -> Result<R, E>,
) -> Result<R, E> {
    files.iter().try_for_each(|(path, text)| copy.scratch.put(path, Some(text)))?;
    let result = work();
    files.iter().try_for_each(|(path, _)| copy.scratch.restore(path))?;
    result
}
