//! The text of `doctor`.

use std::collections::{BTreeMap, BTreeSet};

use testcraft::internal::{Diagnosis, ProjectDiagnosis};
use testcraft_domain::{ModuleError, RepoPath, count};

use crate::layout::table;
use crate::summary::{already_failing, interpreter};

pub(crate) fn diagnosis(diagnosis: &Diagnosis) -> String {
    let confinement = diagnosis.confinement;
    let blocked = |is_enforced: bool| match is_enforced {
        true => "blocked",
        false => "not blocked by the system; only Python's audit hooks apply",
    };
    let watching = match confinement.watching {
        true => "watched in every new test",
        false => "cannot be watched here, so native code, and Go or JS/TS that may have effects, get no tests",
    };
    let sandbox = [
        ["writes", blocked(confinement.writes)],
        ["network", blocked(confinement.network)],
        ["local sockets", blocked(confinement.sockets)],
        ["system calls", watching],
    ]
    .map(|row| row.map(str::to_owned));
    let refused = diagnosis.refused.iter().map(|(module, error)| problem(module.path.as_str(), error));
    let parts =
        diagnosis.projects.iter().map(project).chain(refused).chain([format!("sandbox\n{}", table("  ", sandbox))]);
    parts.collect::<Vec<_>>().join("\n")
}

fn project(project: &ProjectDiagnosis) -> String {
    let environment = &project.environment;
    let mut packages: BTreeMap<&RepoPath, BTreeSet<&str>> = BTreeMap::new();
    project.modules.iter().for_each(|module| _ = packages.entry(&module.root).or_default().insert(module.package()));
    let roots = packages.into_iter().map(|(root, names)| format!("{} from {root}", Vec::from_iter(names).join(", ")));
    let tests = format!("{} passing, {} failing", project.passing, project.failing.len());
    let cause =
        if environment.command.is_some() { "only packages are searched" } else { "pytest cannot import the project" };
    let bootstrap = |file| ("bootstrap", format!("{file} would be added, since {cause}"));
    let folders = Vec::from_iter(project.test_folders.iter().map(|folder| format!("{folder}/")));
    let rows = [
        Some(("interpreter", format!("{} at {}", interpreter(environment), environment.executable.display()))),
        (!environment.borrowed.is_empty()).then(|| ("private copy", environment.borrowed.join(", "))),
        environment.command.as_ref().map(|command| ("test command", command.to_string())),
        Some(("modules", project.modules.len().to_string())),
        Some(("imports", Vec::from_iter(roots).join("; "))),
        project.error.is_none().then_some(("existing tests", tests)),
        Some(("new tests go to", folders.join(", "))),
        project.bootstrap.as_ref().map(bootstrap),
    ];
    let rows = table("  ", rows.into_iter().flatten().map(|(name, value)| [name.to_owned(), value]));
    let errors =
        project.error.iter().map(|error| problem(&count(project.modules.len(), "module"), error)).collect::<String>();
    format!("project {}\n{rows}{}{errors}", project.folder, already_failing(&project.failing))
}

fn problem(subject: &str, error: &ModuleError) -> String {
    format!("{subject}: {error}\nhint: {}\n", error.hint())
}
