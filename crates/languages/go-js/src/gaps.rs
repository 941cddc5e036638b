//! Go's and JS/TS's part of `gaps`: runs the tests that may reach the files, and asks the search about survivors.

use std::collections::BTreeMap;

use testcraft_application::gaps::{Definition, ExamineFiles, ReadSource, Unexplained};
use testcraft_application::{Error, Project, ProjectCopy, ProposeError, Selection};
use testcraft_domain::{MarkerKind, ModuleError, QaProject, RepoPath};
use testcraft_parser::project::packages::Packages;
use testcraft_polyglot::{Function, Search, Source, TestFile};
use testcraft_runners::Confined;

use crate::generate::{run_rounds, settled};
use crate::layout::Layout;
use crate::runner::unusable;
use crate::{GoJsRunner, dialect_of, package_of, with_repository};

const SEED: u64 = 1337;

pub(crate) fn read_source(project: Project, path: &RepoPath) -> Result<Result<ReadSource, ModuleError>, Error> {
    let package = package_of(project.ports, &mut Packages::default(), path)?;
    let source = with_repository(project, &[], |all| Source::read(path, dialect_of(path), &package.folder, all));
    let definition = |function: &Function| Definition { name: function.name.clone(), lines: function.lines.clone() };
    Ok(source.map(|source| ReadSource {
        text: source.text().to_owned(),
        definitions: source.functions.iter().map(definition).collect(),
    }))
}

pub(crate) fn with_sources(
    tools: &Confined,
    project: Project,
    selection: &Selection,
    files: &[RepoPath],
    examine: &mut ExamineFiles,
) -> Result<(), Error> {
    let (mut packages, mut by_package) = (Packages::default(), BTreeMap::<QaProject, Vec<RepoPath>>::new());
    for file in files {
        by_package.entry(package_of(project.ports, &mut packages, file)?).or_default().push(file.clone());
    }
    for (package, files) in by_package {
        let runner = &GoJsRunner::new(tools, project, &package).selecting(selection).exhaustive();
        examine(&runner.environment(&files)?, &files, &|copy, unexplained| examples(runner, copy, unexplained))?;
    }
    Ok(())
}

fn examples(
    runner: &GoJsRunner,
    copy: &ProjectCopy,
    Unexplained { path, covered, limit, .. }: &Unexplained,
) -> Result<BTreeMap<usize, String>, ProposeError> {
    let source = runner.source(path)?;
    let code = runner.mutated(copy, &source)?.map_err(|output| unusable(&output))?;
    let known = settled(&code, covered);
    let mut search = Search::new(&code, &known, SEED);
    let (probe, empty) = with_repository(runner.project, &[], |repository| {
        let layout = Layout::of(path, &runner.package, repository);
        let probe = layout.paths(MarkerKind::Tests).find(|path| !repository.files.contains(path)).unwrap_or_default();
        (probe.clone(), TestFile::new(&source, &probe, "", &layout.habits, repository))
    });
    run_rounds(runner, copy, &code, &mut search, (&probe, &empty), *limit)?;
    // The search counts mutants from 1.
    Ok(search.examples().into_iter().map(|(number, example)| (number - 1, example)).collect())
}
