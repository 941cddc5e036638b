//! Passes a new file through Ruff or Black, where the project uses one and it is installed.

use std::time::Duration;

use testcraft_application::{Error, ProjectCopy};
use testcraft_domain::RepoPath;
use testcraft_process::{Command, Policy};

use crate::Setup;
use crate::interpreter::Interpreter;

const LIMIT: Duration = Duration::from_secs(30);
const SETTINGS: [&str; 4] = ["pyproject.toml", ".pre-commit-config.yaml", "ruff.toml", ".ruff.toml"];

pub(crate) fn format(
    setup: &Setup,
    interpreter: &Interpreter,
    project: &ProjectCopy,
    file: &RepoPath,
    source: &str,
) -> Result<String, Error> {
    let files =
        setup.folders_above(&project.member).into_iter().flat_map(|folder| SETTINGS.map(|name| folder.join(name)));
    let settings: String = files
        .filter_map(|file| Some(format!("{:?}{}", file.file_name()?, fs_err::read_to_string(&file).ok()?)))
        .collect();
    let uses = |signs: &[&str]| signs.iter().any(|sign| settings.contains(sign));
    let installed = |name: &str| {
        let beside = interpreter.environment.executable.with_file_name(name);
        if beside.exists() { Some(beside) } else { which::which(name).ok() }
    };
    let black = installed("black").filter(|_| uses(&["[tool.black", "id: black"]));
    let ruff = installed("ruff").filter(|_| uses(&["[tool.ruff", "ruff.toml\"", "id: ruff"]));
    let sorting =
        ruff.iter().map(|ruff| Command::new(ruff, ["check", "--select", "I", "--fix-only", "--quiet", "--no-cache"]));
    let formatting = (black.map(|black| Command::new(black, ["--quiet"])))
        .or_else(|| Some(Command::new(ruff.as_ref()?, ["format", "--no-cache"])));
    let mut formatted = source.to_owned();
    for mut command in sorting.chain(formatting) {
        command.args.extend(["--stdin-filename".into(), file.under(&project.copy).into(), "-".into()]);
        command.input = formatted.clone().into_bytes();
        (command.folder, command.sandbox) = (Some(project.member.under(&project.copy)), Some(Policy::default()));
        let output = setup.run(&command, LIMIT)?;
        if output.succeeded() && !output.stdout.is_empty() {
            formatted = output.stdout;
        } else {
            tracing::info!("{} left {file} as it was: {}", command.program.display(), crate::last_words(&output));
        }
    }
    Ok(formatted)
}
