//! Go's and JS/TS's part of `generate`: reads each source file, and makes a job for each that needs one.

mod rounds;
mod search;
mod skeleton;
mod subject;

use std::collections::BTreeMap;

use testcraft_application::Error;
use testcraft_application::generate::{GenerateRun, Generated, Job, SelectedFile};
use testcraft_application::pipeline::marker::MarkedFile;
use testcraft_application::pipeline::placement::{Placement, Placer};
use testcraft_conventions::is_test_path;
use testcraft_domain::{Marker, MarkerKind, ModuleOutcome, ModuleReport, QaProject, RepoPath, SkipReason, digest};
use testcraft_parser::project::packages::Packages;
use testcraft_polyglot::{Dialect, Function, Source};
use testcraft_runners::Confined;

pub(crate) use self::search::run_rounds;
pub(crate) use self::subject::settled;
use self::subject::{GoJsSubject, SourceFile};
use crate::layout::Layout;
use crate::{GoJsRunner, dialect_of, package_of, with_repository};

pub(crate) fn generate(tools: &Confined, run: &GenerateRun, files: &[SelectedFile]) -> Result<Generated, Error> {
    let (project, request) = (run.project, run.request);
    // A function may well return a constant of another file.
    let is_near =
        |path: &&RepoPath| Dialect::of(path).is_some() && files.iter().any(|file| path.is_within(&file.module.member));
    for path in project.index.files.iter().filter(is_near).filter(|path| !is_test_path(path)) {
        project.secrets.learn(&project.ports.text(path).unwrap_or_default());
    }
    let (mut placer, mut packages) = (Placer::new(project)?, Packages::default());
    let (mut generated, mut by_package) = (Generated::default(), BTreeMap::<QaProject, Vec<SourceFile>>::new());
    for file in files {
        let package = package_of(project.ports, &mut packages, &file.module.path)?;
        match read(run, &mut placer, file, &package)? {
            Ok(source) => by_package.entry(package).or_default().push(source),
            Err(outcome) => generated.modules.push(ModuleReport::new(&file.module, outcome).into()),
        }
    }
    for (package, sources) in &by_package {
        if let Some(llm) = run.llm.filter(|_| !request.runs_tests) {
            generated.modules.extend(rounds::without_trial(run, llm, &mut placer, sources)?);
            continue;
        }
        let wanted = sources.iter().map(|file| (file.source.path.clone(), file.wanted_lines())).collect();
        let runner = &GoJsRunner::new(tools, project, package).selecting(&request.selection).with_mutants_in(wanted);
        let environment = &runner.environment(&Vec::from_iter(sources.iter().map(|file| file.source.path.clone())))?;
        let mut jobs = Vec::new();
        for file in sources {
            let [placement, skeleton] =
                [MarkerKind::Tests, MarkerKind::Skeleton].map(|kind| place(&mut placer, file, kind));
            let is_edited_skeleton =
                |marked: &MarkedFile| marked.marker.kind == MarkerKind::Skeleton && marked.is_edited;
            let has_edited_skeleton =
                placer.marked().iter().any(|marked| is_edited_skeleton(marked) && file.owns(marked));
            let subject =
                Box::new(GoJsSubject { runner, file, path: placement.path.clone(), skeleton, has_edited_skeleton });
            let SelectedFile { module, group, .. } = file.selected.clone();
            jobs.push(Job { module, environment, placement, group, subject });
        }
        generated.append(run.run_jobs(&[environment], &jobs)?);
    }
    Ok(generated)
}

/// The file ready to be worked on, or why it needs or gets no work.
fn read<'a>(
    run: &GenerateRun,
    placer: &mut Placer,
    selected: &'a SelectedFile,
    package: &QaProject,
) -> Result<Result<SourceFile<'a>, ModuleOutcome>, Error> {
    let path = &selected.module.path;
    let (source, layout) = with_repository(run.project, &[], |repository| {
        (Source::read(path, dialect_of(path), &package.folder, repository), Layout::of(path, package, repository))
    });
    let source = match source {
        Ok(source) => source,
        Err(error) => return Ok(Err(ModuleOutcome::Failed(error))),
    };
    let wanted = wanted(selected, &source)?;
    let file =
        SourceFile { selected, runner: package.runner, origin: origin(run, &source, &wanted), source, layout, wanted };
    let is_unchanged = placer.marked().iter().any(|marked| marked.marker.origin == file.origin && file.owns(marked));
    Ok(match is_unchanged && run.request.target_percent.is_none() {
        _ if file.wanted.is_empty() => Err(ModuleOutcome::NothingToAdd(SkipReason::NoLogic)),
        true => Err(ModuleOutcome::NothingToAdd(SkipReason::Unchanged)),
        false => Ok(file),
    })
}

fn place(placer: &mut Placer, file: &SourceFile, kind: MarkerKind) -> Placement {
    placer.place(
        |marked| marked.marker.kind == kind && file.owns(marked),
        file.layout.paths(kind),
        |path| Marker { kind, module: file.name_from(path), origin: file.origin.clone(), syntax: String::new() },
    )
}

/// The functions that were named or have changed, or else all.
fn wanted(subject: &SelectedFile, source: &Source) -> Result<Vec<Function>, Error> {
    let is_named = |function: &Function, symbol: &str| {
        function.name.strip_prefix(symbol).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let is_unknown = |symbol: &&String| !source.functions.iter().any(|function| is_named(function, symbol));
    if let Some(symbol) = subject.symbols.iter().find(is_unknown) {
        let known = source.functions.iter().take(12).map(|function| function.name.clone()).collect();
        return Err(Error::NoSuchSymbol { path: subject.module.path.to_string(), symbol: symbol.clone(), known });
    }
    let is_wanted = |function: &&Function| {
        (subject.symbols.is_empty() || subject.symbols.iter().any(|symbol| is_named(function, symbol)))
            && subject.changed.as_ref().is_none_or(|change| change.reaches(&function.lines))
    };
    Ok(source.functions.iter().filter(is_wanted).cloned().collect())
}

/// A digest of the source and of how it is searched. The same digest would give nothing new.
fn origin(run: &GenerateRun, source: &Source, wanted: &[Function]) -> String {
    let (request, llm) = (run.request, run.project.ports.llm.map(|llm| llm.name()));
    let names = Vec::from_iter(wanted.iter().map(|function| function.name.as_str())).join(" ");
    let search = format!("{} {:?} {names} {llm:?} {}", request.guidance.seed, request.budget, request.uses_engine);
    let search = search + &run.proposer.map(|proposer| format!(" {}", proposer.name())).unwrap_or_default();
    digest(&[source.text().as_bytes(), search.as_bytes()])
}
