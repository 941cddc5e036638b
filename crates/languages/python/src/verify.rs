//! Prepares Python test files for `verify`, and reads what their tests refer to.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_application::verify::{FileToVerify, JudgeFiles, References};
use testcraft_application::{Error, Ports, Project, Selection};
use testcraft_conventions::absolute_import;
use testcraft_domain::{Module, RepoPath, TestId, TestRun};
use testcraft_parser::python;
use testcraft_parser::python::head;
use testcraft_repair::words;

use crate::project::Existing;
use crate::{PythonPorts, PythonProject, imports, subjects};

pub(crate) fn with_environments(
    ports: &PythonPorts,
    whole: Project,
    selection: &Selection,
    files: &[RepoPath],
    judge: &mut JudgeFiles,
) -> Result<(), Error> {
    let index = whole.index;
    let mut by_member: BTreeMap<&RepoPath, Vec<&Module>> = BTreeMap::new();
    for file in files.iter().filter_map(|path| index.map.module(path)) {
        by_member.entry(&file.member).or_default().push(file);
    }
    for (member, files) in by_member {
        let mut sources = subjects::sources_of(index, member);
        sources.retain(|module| !files.contains(module));
        let baseline =
            Existing::Beside { project: whole, judged: files.iter().map(|file| file.path.clone()).collect() };
        let project = &PythonProject::prepare(ports, index, member, &sources, selection, baseline)?;
        let to_verify = |file| {
            Ok(FileToVerify {
                import_problem: imports::problem_in_any_test(ports, file, &sources, &index.map, selection.imports)?,
                path: file.path.clone(),
                sources: sources.iter().map(|source| source.path.clone()).collect(),
                references: Box::new(move |run| references(ports, file, &project.packages, run)),
            })
        };
        judge(project, files.into_iter().map(to_verify).collect::<Result<_, Error>>()?)?;
    }
    Ok(())
}

fn references(ports: &Ports, file: &Module, packages: &[String], run: &TestRun) -> Result<References, Error> {
    let text = ports.text(&file.path)?;
    let (facts, names) = (python::facts(&text), BTreeSet::from_iter(words(&text)));
    let is_named = |path: &&RepoPath| {
        let text = ports.text(path).unwrap_or_default();
        // Parsing every loaded module would take longer than the tests.
        let may_define = |line: &str| {
            let (first, mut words) = (!line.starts_with([' ', '\t']), words(line).take(3).peekable());
            let is_a_definition = words.peek().is_some_and(|word| ["def", "class", "async"].contains(word));
            let count = if is_a_definition { 3 } else { usize::from(first || line.contains(" = ")) };
            words.take(count).any(|word| {
                names.contains(word) && !["def", "class", "async", "import", "from", "self"].contains(&word)
            })
        };
        text.lines().any(may_define)
            && python::facts(&text).top_level().any(|symbol| names.contains(symbol.name.as_str()))
    };
    let is_the_projects = |name: &String| {
        let imported = facts.imported_name(name).map(|imported| absolute_import(file, &imported));
        imported.is_some_and(|imported| packages.iter().any(|package| package == head(&imported)))
    };
    let checks_the_project = |id: &&TestId| {
        facts.symbol(&id.function().replace("::", ".")).is_some_and(|test| {
            test.statements.iter().any(|step| step.is_assertion) && test.uses.iter().any(is_the_projects)
        })
    };
    Ok(References {
        modules: run.loaded.iter().filter(is_named).cloned().collect(),
        checking_tests: run.tests.iter().map(|test| &test.id).filter(checks_the_project).cloned().collect(),
    })
}
