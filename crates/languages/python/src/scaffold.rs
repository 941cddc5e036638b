//! `scaffold`: writes a test skeleton for each module that no test reaches. It only ever adds files.

use std::collections::BTreeSet;
use std::time::Instant;

use testcraft_application::pipeline::applier::Applier;
use testcraft_application::pipeline::placement::{Placer, UNFINISHED};
use testcraft_application::{Error, KnownSecrets, Ports, Project, ProjectCopy, ProjectIndex, Selection};
use testcraft_conventions::import_from;
use testcraft_domain::{
    Change, MarkerKind, ModuleOutcome, ModuleReport, Patch, Report, Secrets, SkipReason, Standing, Written, snake_case,
};
use testcraft_parser::python::{Definition, head};

use crate::project::Existing;
use crate::subjects::SourceModule;
use crate::{PythonPorts, PythonProject, placement, project, subjects};

pub fn scaffold(ports: &PythonPorts, selection: &Selection, is_dry_run: bool) -> Result<Report, Error> {
    let started = Instant::now();
    let index = subjects::python_index(ports, "scaffold", &selection.paths())?;
    let subjects = subjects::subjects(&index, ports, selection)?;
    let projects = project::prepare_all(ports, &index, &subjects, selection, Existing::whole_suite())?;
    let secrets = &KnownSecrets::new(&Secrets::default());
    let mut placer = Placer::new(Project { ports, index: &index, secrets })?;
    let (mut patch, mut modules) = (Patch::default(), Vec::new());
    for subject in &subjects {
        if let Err(error) = &subject.outline {
            modules.push(ModuleReport::new(&subject.module, ModuleOutcome::Failed(error.clone())));
        }
    }
    for project in projects.values() {
        let (copy, written_before) = (project.copy(ports)?, patch.changes.len());
        for subject in subjects.iter().filter(|s| s.module.member == project.member && s.outline.is_ok()) {
            let outcome = scaffold_module(ports, &index, project, &copy, &mut placer, subject, &mut patch)?;
            modules.push(ModuleReport::new(&subject.module, outcome));
        }
        patch.changes.extend(project.bootstrap.clone().filter(|_| patch.changes.len() > written_before));
    }
    let delivery = Applier::new(ports).deliver("scaffold", &Change::unverified(patch), is_dry_run)?;
    Ok(Report {
        environments: project::interpreters(&projects),
        confinement: ports.confinement,
        already_failing: projects.values().flat_map(|project| project.already_failing()).collect(),
        elapsed: started.elapsed(),
        ..Report::new(modules, Standing::Unverified, delivery)
    })
}

fn scaffold_module(
    ports: &Ports,
    index: &ProjectIndex,
    project: &PythonProject,
    copy: &ProjectCopy,
    placer: &mut Placer,
    subject: &SourceModule,
    patch: &mut Patch,
) -> Result<ModuleOutcome, Error> {
    let module = &subject.module;
    let (source, tests) = skeleton(subject);
    if let Some(error) = &project.error {
        return Ok(ModuleOutcome::Failed(error.clone()));
    }
    if project.has_tests_of(module) || placer.marked().iter().any(|file| placement::is_for(index, module, file)) {
        return Ok(ModuleOutcome::NothingToAdd(SkipReason::HasTests));
    }
    if tests == 0 {
        return Ok(ModuleOutcome::NothingToAdd(SkipReason::NoLogic));
    }
    let placement = placement::place(placer, index, project, module, MarkerKind::Skeleton, UNFINISHED.into(), None);
    let source = project.style_for(module, "").file(ports, &placement.path, source);
    let source = project.runner.format(copy, &placement.path, &project.test_names().source_for_project(&source))?;
    let change = placement.change(ports.parser, &source, false);
    // A skeleton imports its module, so that import must neither fail nor do anything that the sandbox blocks.
    if let Some(error) = project.import_error(copy, module)? {
        return Ok(ModuleOutcome::Failed(error));
    }
    patch.changes.push(change);
    Ok(ModuleOutcome::Written(Written { file: placement.path, tests, notes: Vec::new() }))
}

/// Returns the skeleton's text, and how many tests it holds.
pub(crate) fn skeleton(subject: &SourceModule) -> (String, usize) {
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
    let imported = BTreeSet::from_iter(definitions.iter().map(|definition| head(&definition.name)));
    let import_line = if imported.is_empty() { format!("import {import}") } else { import_from(import, imported) };
    let header = format!("\"\"\"Tests for {import}, still to be written.\"\"\"\n\nimport pytest\n\n{import_line}\n");
    (format!("{header}\n\n{}", tests.join("\n\n")), tests.len())
}
