//! Failures that no change to the project should cure.

use testcraft_domain::{Confinement, ErrorDetails, TestError};
use testcraft_repair::{Codebase, environment_fault};

/// What is lacking, and what to do about it.
pub(super) fn lack(error: &TestError, code: &Codebase, sandbox: Confinement) -> Option<(String, String)> {
    let mut chain = std::iter::successors(Some(&error.details), |details| details.cause.as_deref());
    if let Some(found) = chain.find_map(|details| confined(details, sandbox)) {
        return Some(found);
    }
    let reason = environment_fault(error, code)?;
    let hint = match reason.contains("installed") {
        true => "install it, or name the environment that has it with --python",
        false if sandbox.network => "start it, and add \"network\" to `sandbox.allow` so that the tests can reach it",
        false => "start it, or mend its address",
    };
    Some((reason, hint.to_owned()))
}

fn confined(details: &ErrorDetails, sandbox: Confinement) -> Option<(String, String)> {
    if details.message.to_lowercase().contains("not a git repository") || details.name == "InvalidGitRepositoryError" {
        let hint = "the scratch copy has no .git; name the other tests, to leave these out";
        return Some(("it needs the git repository".to_owned(), hint.to_owned()));
    }
    // A path within the copy has been made relative.
    let path = details.message.strip_prefix("[Errno 13] Permission denied: '/")?.split('\'').next()?;
    let folder = format!("/{}", path.rsplit_once('/').map_or(path, |(folder, _)| folder));
    let hint = format!("if that is harmless, add {folder:?} to `sandbox.allow`");
    sandbox.writes.then(|| (format!("the sandbox keeps it from writing /{path}"), hint))
}
