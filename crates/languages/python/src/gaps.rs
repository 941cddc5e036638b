//! Python's part of `gaps`: runs the tests that may reach the files, and asks the engine about survivors.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_application::gaps::{ExamineFiles, ReadSource, Unexplained};
use testcraft_application::{Error, Project, ProjectCopy, ProposeError, Selection};
use testcraft_domain::text::{decode_python, normalized};
use testcraft_domain::{Draft, Module, ModuleError, RepoPath};
use testcraft_parser::python;

use crate::project::{Existing, PythonProject};
use crate::{Assignment, PythonPorts};

const SEED: u64 = 1337;
/// A longer test explains nothing at a glance.
const MAX_STATEMENTS: usize = 10;

pub(crate) fn read_source(project: Project, path: &RepoPath) -> Result<Result<ReadSource, ModuleError>, Error> {
    let bytes = project.ports.workspace.read(path)?.ok_or_else(|| Error::NoSuchPath(path.to_string()))?;
    let text = normalized(&decode_python(&bytes));
    Ok(python::outline(&bytes).map(|outline| ReadSource { text, definitions: outline.definitions }))
}

pub(crate) fn with_sources(
    ports: &PythonPorts,
    project: Project,
    selection: &Selection,
    files: &[RepoPath],
    examine: &mut ExamineFiles,
) -> Result<(), Error> {
    let mut by_member: BTreeMap<&RepoPath, Vec<&Module>> = BTreeMap::new();
    for module in files.iter().filter_map(|path| project.index.map.module(path)) {
        by_member.entry(&module.member).or_default().push(module);
    }
    for (member, modules) in by_member {
        let existing = Existing::Reaching { project, is_measured: false, deadline: None };
        let (python, _) = &PythonProject::with_baseline(ports, project.index, member, &modules, selection, existing)?;
        let explain = |copy: &ProjectCopy, unexplained: &Unexplained| match modules
            .iter()
            .find(|each| each.path == *unexplained.path)
        {
            Some(module) => examples(ports, python, module, copy, unexplained),
            None => Ok(BTreeMap::new()),
        };
        examine(python, &Vec::from_iter(modules.iter().map(|module| module.path.clone())), &explain)?;
    }
    Ok(())
}

fn examples(
    ports: &PythonPorts,
    python: &PythonProject,
    module: &Module,
    copy: &ProjectCopy,
    Unexplained { functions, covered, limit, .. }: &Unexplained,
) -> Result<BTreeMap<usize, String>, ProposeError> {
    let Some(engine) = ports.engine else { return Ok(BTreeMap::new()) };
    let proposal = python.with_placeholder(copy, |placeholder| {
        engine.propose(&Assignment {
            copy,
            module,
            placeholder,
            symbols: functions,
            covered,
            taken_names: &[],
            examples: &[],
            seed: SEED,
            limit: *limit,
            for_application: None,
            lanes: testcraft_application::parallel::cores(),
            api: None,
        })
    })??;
    let (claims, mut examples) = (proposal.claims(), BTreeMap::new());
    for (key, claim) in &claims {
        let others = BTreeSet::from_iter(claims.keys().filter(|other| *other != key).copied());
        let example = body_of(&proposal.draft(&others));
        examples.extend(claim.kills.iter().filter_map(|mutant| Some((*mutant, example.clone()?))));
    }
    Ok(examples)
}

/// The statements of the only test in a draft.
fn body_of(draft: &Draft) -> Option<String> {
    let facts = python::facts(&draft.source);
    let statements = &facts.symbol(&draft.tests.first()?.function.replace("::", "."))?.statements;
    (statements.len() <= MAX_STATEMENTS)
        .then(|| Vec::from_iter(statements.iter().map(|each| each.source.as_str())).join("\n"))
}
