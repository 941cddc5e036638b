//! `scaffold`: a skeleton for each module that no test reaches. It only ever adds files.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Change, FileChange, Idle, Marker, MarkerKind, ModuleOutcome, ModuleReport, Obstacle, Patch, Report, Standing,
    Written, snake_case,
};

use crate::bench::{self, Bench};
use crate::deliver::Courier;
use crate::placement::Placer;
use crate::survey::{Subject, Survey};
use crate::{Definition, Error, Ports, RunRequest, Scratch, Selection};

const IMPORT_LIMIT: Duration = Duration::from_secs(60);

pub fn scaffold(ports: &Ports, selection: &Selection, is_dry_run: bool) -> Result<Report, Error> {
    let started = Instant::now();
    let survey = Survey::take(ports)?;
    let subjects = survey.subjects(ports, selection)?;
    let benches = bench::prepare_all(ports, &survey, &subjects, selection, None)?;
    let mut placer = Placer::new(ports, &survey)?;
    let (mut patch, mut modules) = (Patch::default(), Vec::new());
    for subject in &subjects {
        if let Err(obstacle) = &subject.outline {
            modules.push(ModuleReport::new(&subject.module, ModuleOutcome::Failed(obstacle.clone())));
        }
    }
    for bench in benches.values() {
        let (scratch, written_before) = (bench.scratch(ports)?, patch.changes.len());
        for subject in subjects.iter().filter(|s| s.module.member == bench.member && s.outline.is_ok()) {
            let outcome = scaffold_module(ports, bench, &*scratch, &mut placer, subject, &mut patch)?;
            modules.push(ModuleReport::new(&subject.module, outcome));
        }
        patch.changes.extend(bench.bootstrap.clone().filter(|_| patch.changes.len() > written_before));
    }
    modules.sort_by(|a, b| a.module.path.cmp(&b.module.path));
    Ok(Report {
        environments: benches.values().map(|bench| (bench.member.clone(), bench.environment.clone())).collect(),
        confinement: ports.runner.confinement(),
        already_failing: benches.values().flat_map(Bench::already_failing).collect(),
        modules,
        standing: Standing::Unverified,
        delivery: Courier::new(ports).deliver("scaffold", &Change::unverified(patch), is_dry_run)?,
        elapsed: started.elapsed(),
    })
}

fn scaffold_module<'a>(
    ports: &Ports,
    bench: &Bench,
    scratch: &dyn Scratch,
    placer: &mut Placer<'a>,
    subject: &'a Subject,
    patch: &mut Patch,
) -> Result<ModuleOutcome, Error> {
    let module = &subject.module;
    let definitions = subject.outline.iter().flat_map(|outline| &outline.definitions);
    let public: Vec<&Definition> =
        definitions.filter(|d| d.name.split('.').all(|part| !part.starts_with('_'))).collect();
    if let Some(obstacle) = &bench.obstacle {
        return Ok(ModuleOutcome::Failed(obstacle.clone()));
    }
    if bench.has_tests_of(module) || placer.files_for(module).next().is_some() {
        return Ok(ModuleOutcome::NothingToAdd(Idle::HasTests));
    }
    if public.is_empty() {
        return Ok(ModuleOutcome::NothingToAdd(Idle::NoLogic));
    }
    let placement = placer.place(module, bench);
    let (source, tests) = skeleton(&module.import, &public);
    let source = ports.runner.format(&bench.site(scratch), &placement.path, &source)?;
    let marker =
        Marker { kind: MarkerKind::Skeleton, module: module.import.clone(), origin: "-".into(), syntax: String::new() };
    let change = placement.change(ports.parser, &marker, &source);
    if let Some(obstacle) = import_obstacle(ports, bench, scratch, &change)? {
        return Ok(ModuleOutcome::Failed(obstacle));
    }
    patch.changes.push(change);
    Ok(ModuleOutcome::Written(Written { file: placement.path, tests, notes: Vec::new() }))
}

/// A skeleton imports its module, and must not turn a green suite red or do harm by that.
fn import_obstacle(
    ports: &Ports,
    bench: &Bench,
    scratch: &dyn Scratch,
    file: &FileChange,
) -> Result<Option<Obstacle>, Error> {
    scratch.put(&file.path, file.after.as_deref())?;
    let request =
        RunRequest { files: vec![file.path.clone()], is_judged: true, limit: IMPORT_LIMIT, ..RunRequest::default() };
    let run = ports.runner.run(&bench.site(scratch), &request)?;
    let blocked = run.import_violation.clone().map(Obstacle::Blocked);
    Ok(blocked.or_else(|| run.failure_to_collect(&file.path).map(Obstacle::ImportFailed)))
}

/// The file's text, and how many tests it holds.
fn skeleton(import: &str, definitions: &[&Definition]) -> (String, usize) {
    let has_members = |class: &Definition| definitions.iter().any(|d| d.name.starts_with(&format!("{}.", class.name)));
    let mut names = BTreeSet::new();
    let tests: Vec<String> = (definitions.iter().filter(|definition| !has_members(definition)))
        .filter(|definition| names.insert(snake_case(&definition.name)))
        .map(|Definition { name, .. }| {
            let call = name
                .rsplit_once('.')
                .map_or(format!("{name}(...)"), |(class, member)| format!("{class}(...).{member}(...)"));
            let skip = "@pytest.mark.skip(reason=\"not written yet\")";
            format!("{skip}\ndef test_{}():\n    assert {call} == ...\n", snake_case(name))
        })
        .collect();
    let imported: BTreeSet<&str> =
        definitions.iter().filter_map(|definition| definition.name.split('.').next()).collect();
    let import_line = testcraft_domain::import_from(import, imported);
    let header = format!("\"\"\"Tests for {import}, still to be written.\"\"\"\n\nimport pytest\n\n{import_line}\n");
    (format!("{header}\n\n{}", tests.join("\n\n")), tests.len())
}
