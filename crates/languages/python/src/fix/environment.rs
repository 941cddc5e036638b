//! Recognises failures that the environment causes, which no change to the project should fix.

use std::path::Path;

use testcraft_domain::{Confinement, ErrorDetails, Violation};
use testcraft_repair::{environment_problem, needed_package, unset_variable};

use super::session::RepairSession;
use super::triage::Group;
use crate::PythonPorts;

/// Something that the environment lacks or blocks, with a hint on how to resolve it.
pub(super) struct EnvironmentProblem {
    pub(super) reason: String,
    pub(super) hint: String,
    /// Whether the error itself names the problem. If not, it may be unrelated, and the rules are still tried.
    pub(super) is_certain: bool,
}

pub(super) fn problem_of(session: &RepairSession, group: &Group) -> Option<EnvironmentProblem> {
    let (code, ports) = (&session.code, session.job.ports);
    let (error, sandbox) = (group.first(), ports.confinement);
    let mut chain = std::iter::successors(Some(&error.details), |details| details.cause.as_deref());
    let lacking = || {
        if let Some((reason, package)) = needed_package(error, code) {
            return Some((reason, format!("run `{} {package}`, and then `testcraft fix` again", installer(session))));
        }
        let reason = environment_problem(error, code)?;
        let hint = match reason.contains("installed") {
            true => "install it, or name the environment that has it with --python",
            false if sandbox.network => {
                "start it, and add \"network\" to `sandbox.allow` so that the tests can reach it"
            }
            false => "start it, or fix its address",
        };
        Some((reason, hint.to_owned()))
    };
    let unset = || {
        let name = unset_variable(error, code)?;
        Some((format!("the variable {name} is not set"), "set it before running the tests".into()))
    };
    let tried = || {
        let tests = group.tests();
        let results = session.now.tests.iter().filter(|test| tests.contains(&test.id));
        results.filter_map(|test| test.violation.as_ref()).find_map(|violation| stopped(violation, sandbox))
    };
    let certain = chain.find_map(|details| confined(details, ports)).or_else(lacking);
    let is_certain = certain.is_some();
    certain.or_else(unset).or_else(tried).map(|(reason, hint)| EnvironmentProblem { reason, hint, is_certain })
}

/// The command that adds a package to the project's environment.
fn installer(session: &RepairSession) -> String {
    let (ports, member) = (session.job.ports, &session.suite.copy.member);
    let is_used = |lock: &str| member.ancestors().any(|folder| ports.workspace.exists(&folder.child(lock)));
    let managers = [
        ("uv.lock", "uv add"),
        ("poetry.lock", "poetry add"),
        ("pdm.lock", "pdm add"),
        ("Pipfile.lock", "pipenv install"),
    ];
    let manager = managers.into_iter().find(|(lock, _)| is_used(lock));
    manager.map_or("python -m pip install", |(_, command)| command).to_owned()
}

fn confined(details: &ErrorDetails, ports: &PythonPorts) -> Option<(String, String)> {
    if details.message.to_lowercase().contains("not a git repository") || details.name == "InvalidGitRepositoryError" {
        return Some(("it needs a git repository".to_owned(), "name the other tests, to leave these out".to_owned()));
    }
    // Only absolute paths match, since paths inside the copy have been made relative.
    let path = details.message.strip_prefix("[Errno 13] Permission denied: '/")?.split('\'').next()?;
    let allow = ports.runner.allowance_for(&Path::new("/").join(path));
    stopped(&Violation { what: format!("writes /{path}"), allow, place: None }, ports.confinement)
}

fn stopped(Violation { what, allow, .. }: &Violation, sandbox: Confinement) -> Option<(String, String)> {
    let entry = allow.as_ref().filter(|entry| if *entry == "network" { sandbox.network } else { sandbox.writes })?;
    let hint = format!("if that is harmless, add {entry:?} to `sandbox.allow`");
    Some((format!("it {what}, which the sandbox stops"), hint))
}
