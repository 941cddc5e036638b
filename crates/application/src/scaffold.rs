//! `scaffold`: a skeleton for each module that no test reaches. It only ever adds files.

use std::collections::BTreeSet;
use std::time::Instant;

use testcraft_domain::{
    Change, Idle, Marker, MarkerKind, ModuleOutcome, ModuleReport, Patch, Report, Standing, Written, snake_case,
};

use crate::bench::{self, TestEnvironment};
use crate::deliver::Applier;
use crate::placement::Placer;
use crate::survey::{ProjectIndex, Subject};
use crate::{Definition, Error, Ports, Scratch, Selection};

pub fn scaffold(ports: &Ports, selection: &Selection, is_dry_run: bool) -> Result<Report, Error> {
    let started = Instant::now();
    let survey = ProjectIndex::take(ports)?;
    survey.expect_python("scaffold", &selection.paths())?;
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
    let delivery = Applier::new(ports).deliver("scaffold", &Change::unverified(patch), is_dry_run)?;
    let report = Report { elapsed: started.elapsed(), ..Report::new(modules, Standing::Unverified, delivery) };
    Ok(bench::described(report, ports, &benches))
}

fn scaffold_module<'a>(
    ports: &Ports,
    bench: &TestEnvironment,
    scratch: &dyn Scratch,
    placer: &mut Placer<'a>,
    subject: &'a Subject,
    patch: &mut Patch,
) -> Result<ModuleOutcome, Error> {
    let module = &subject.module;
    let (source, tests) = skeleton(subject);
    if let Some(obstacle) = &bench.obstacle {
        return Ok(ModuleOutcome::Failed(obstacle.clone()));
    }
    if bench.has_tests_of(module) || placer.files_for(module).next().is_some() {
        return Ok(ModuleOutcome::NothingToAdd(Idle::HasTests));
    }
    if tests == 0 {
        return Ok(ModuleOutcome::NothingToAdd(Idle::NoLogic));
    }
    let placement = placer.place(module, bench);
    let source =
        ports.runner.format(&bench.site(scratch), &placement.path, &bench.test_names().source_for_project(&source))?;
    let marker =
        Marker { kind: MarkerKind::Skeleton, module: module.import.clone(), origin: "-".into(), syntax: String::new() };
    let change = placement.change(ports.parser, &marker, &source);
    // A skeleton imports its module, and must not turn a green suite red or do harm by that.
    if let Some(obstacle) = bench.import_obstacle(ports, scratch, module)? {
        return Ok(ModuleOutcome::Failed(obstacle));
    }
    patch.changes.push(change);
    Ok(ModuleOutcome::Written(Written { file: placement.path, tests, notes: Vec::new() }))
}

/// The file's text, and how many tests it holds.
pub(crate) fn skeleton(subject: &Subject) -> (String, usize) {
    let (import, all) = (&subject.module.import, subject.outline.iter().flat_map(|outline| &outline.definitions));
    let definitions: Vec<&Definition> = all.filter(|d| d.name.split('.').all(|part| !part.starts_with('_'))).collect();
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
    let import_line =
        if imported.is_empty() { format!("import {import}") } else { testcraft_domain::import_from(import, imported) };
    let header = format!("\"\"\"Tests for {import}, still to be written.\"\"\"\n\nimport pytest\n\n{import_line}\n");
    (format!("{header}\n\n{}", tests.join("\n\n")), tests.len())
}
