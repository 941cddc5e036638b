//! Asks the codemods that the project has installed for a repair.

use std::collections::BTreeSet;

use testcraft_application::Error;
use testcraft_domain::{CodeChanges, FileChange, Patch, RepairKind, RepoPath};

use super::session::RepairSession;
use super::triage::Group;

const CAVEAT: &str = "it also rewrites code in these files that did not fail";

/// A program that rewrites files for a library's newer release.
struct Codemod {
    program: &'static str,
    library: &'static str,
    /// The arguments before the files, for the library's installed version.
    args: fn(&str) -> Vec<String>,
}

const CODEMODS: [Codemod; 3] = [
    Codemod { program: "django-upgrade", library: "django", args: django_upgrade },
    Codemod { program: "ruff", library: "numpy", args: |_| ruff("NPY001,NPY003,NPY201") },
    Codemod { program: "ruff", library: "apache-airflow", args: |_| ruff("AIR3") },
];

fn django_upgrade(version: &str) -> Vec<String> {
    vec!["--target-version".to_owned(), Vec::from_iter(version.split('.').take(2)).join(".")]
}

fn ruff(rules: &str) -> Vec<String> {
    ["check", "--isolated", "--no-cache", "--fix-only", "--preview", "--select", rules].map(str::to_owned).into()
}

/// Returns whether a repair was accepted.
pub(super) fn repair(session: &mut RepairSession) -> Result<bool, Error> {
    for group in Vec::from_iter(session.open_to(RepairKind::StaleReference)) {
        for codemod in &CODEMODS {
            if let Some(changes) = changes_by(session, codemod, &group)?
                && let Some(passing) = session.try_out(&group, changes, (codemod.program, None))?
            {
                return session.accept(passing).map(|()| true);
            }
        }
        session.give_up(RepairKind::StaleReference, &group);
    }
    Ok(false)
}

/// The codemod gets only the files that the failures pass through, so that the patch stays small.
fn changes_by(session: &RepairSession, codemod: &Codemod, group: &Group) -> Result<Option<CodeChanges>, Error> {
    let (code, copy) = (&session.code, &session.suite.copy);
    let Some(version) = code.packages.get(codemod.library).filter(|_| !session.time_left().is_zero()) else {
        return Ok(None);
    };
    let frames = group.errors.iter().flat_map(|error| &error.details.frames);
    let is_python = |path: &&RepoPath| path.name().ends_with(".py");
    let paths = BTreeSet::from_iter(frames.map(|frame| &frame.path).filter(is_python));
    let module = codemod.library.rsplit('-').next().unwrap_or_default();
    let files =
        paths.into_iter().filter_map(|path| Some((path, code.files.get(path).filter(|text| text.contains(module))?)));
    let files = Vec::from_iter(files);
    let args = [(codemod.args)(version), files.iter().map(|(path, _)| format!("./{path}")).collect()].concat();
    if files.is_empty() || !session.job.ports.runner.run_program(copy, codemod.program, &args)? {
        return Ok(None);
    }
    let mut changes = Vec::new();
    for (path, before) in files {
        let after = copy.scratch.text(path)?;
        if after != *before {
            copy.scratch.put(path, Some(before))?;
            changes.push(FileChange { path: path.clone(), before: Some(before.clone()), after: Some(after) });
        }
    }
    let patch = Patch { changes };
    let explanation = format!("{} updates {} for {} {version}", codemod.program, patch.in_words(), codemod.library);
    let changes = CodeChanges {
        caveats: vec![CAVEAT.to_owned()],
        ..CodeChanges::new(RepairKind::Deprecation, explanation, patch)
    };
    Ok(Some(changes).filter(|changes| !changes.patch.is_empty()))
}
