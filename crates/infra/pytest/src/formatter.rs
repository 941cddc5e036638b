//! Passes a new file through Ruff or Black, where the project uses one and it is installed.
//!
//! Ruff fixes what it can under the project's own rules. The file is exempted by name from the rules that are left, such
//! as one that forbids `assert`.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use testcraft_application::{Error, ProjectCopy};
use testcraft_domain::RepoPath;
use testcraft_process::{Command, Policy};

use crate::Setup;
use crate::interpreter::Interpreter;

const LIMIT: Duration = Duration::from_secs(30);
const EXEMPTION: &str = "# ruff: noqa: ";
const SETTINGS: [&str; 4] = ["pyproject.toml", ".pre-commit-config.yaml", "ruff.toml", ".ruff.toml"];

/// What Ruff may change besides the layout.
#[derive(Clone, Copy)]
pub(crate) enum Fixes {
    ImportOrder,
    /// Also what it calls unsafe, since the gates judge the file afterwards.
    All,
}

pub(crate) fn format(
    setup: &Setup,
    interpreter: &Interpreter,
    project: &ProjectCopy,
    file: &RepoPath,
    source: &str,
    fixes: Fixes,
) -> Result<String, Error> {
    let files =
        setup.folders_above(&project.member).into_iter().flat_map(|folder| SETTINGS.map(|name| folder.join(name)));
    let settings: String = files
        .filter_map(|file| Some(format!("{:?}{}", file.file_name()?, fs_err::read_to_string(&file).ok()?)))
        .collect();
    let uses = |signs: &[&str]| signs.iter().any(|sign| settings.contains(sign));
    let black = interpreter.program("black").filter(|_| uses(&["[tool.black", "id: black"]));
    let ruff = interpreter.program("ruff").filter(|_| uses(&["[tool.ruff", "ruff.toml\"", "id: ruff"]));
    let run = |program: &Path, args: &[&str], source: &str| {
        let mut command = Command::new(program, args);
        command.args.extend(["--stdin-filename".into(), file.under(&project.copy).into(), "-".into()]);
        command.input = source.as_bytes().to_vec();
        (command.folder, command.sandbox) = (Some(project.member.under(&project.copy)), Some(Policy::default()));
        let output = setup.run(&command, LIMIT)?;
        if !output.succeeded() {
            tracing::info!("{} left {file} as it was: {}", program.display(), crate::last_words(&output));
        }
        Ok::<_, Error>((output.succeeded() && !output.stdout.is_empty()).then_some(output.stdout))
    };
    let rules: &[&str] = match fixes {
        Fixes::ImportOrder => &["--select", "I"],
        Fixes::All => &["--extend-select", "I", "--unsafe-fixes"],
    };
    let check = [&["check", "--fix-only", "--quiet", "--no-cache"], rules].concat();
    let fixing = ruff.iter().map(|ruff| (ruff, &check[..]));
    let formatting = black
        .as_ref()
        .map(|black| (black, &["--quiet"][..]))
        .or(ruff.as_ref().map(|ruff| (ruff, &["format", "--no-cache"][..])));
    let mut formatted = source.to_owned();
    for (program, args) in fixing.chain(formatting) {
        formatted = run(program, args, &formatted)?.unwrap_or(formatted);
    }
    if let Some(ruff) = &ruff {
        let args = ["check", "--no-fix", "--exit-zero", "--output-format", "json", "--no-cache"];
        formatted = with_exemptions(&formatted, &run(ruff, &args, &formatted)?.unwrap_or_default());
    }
    Ok(formatted)
}

#[derive(Deserialize)]
struct Finding {
    /// A syntax error has none, or a word.
    code: Option<String>,
}

/// Adds the rules of Ruff's findings to the file's one line of exemptions, which follows its first comments.
fn with_exemptions(source: &str, findings: &str) -> String {
    let findings: Vec<Finding> = serde_json::from_str(findings).unwrap_or_default();
    let is_rule = |code: &&str| code.ends_with(|last: char| last.is_ascii_digit());
    let mut rules = BTreeSet::from_iter(findings.iter().filter_map(|finding| finding.code.as_deref()).filter(is_rule));
    if rules.is_empty() {
        return source.to_owned();
    }
    let mut lines = Vec::from_iter(source.lines());
    let at = lines.iter().position(|line| !line.starts_with('#') || line.starts_with(EXEMPTION)).unwrap_or(0);
    if let Some(known) = lines.get(at).and_then(|line| line.strip_prefix(EXEMPTION)) {
        rules.extend(known.split(", "));
        lines.remove(at);
    }
    let exemption = format!("{EXEMPTION}{}", Vec::from_iter(rules).join(", "));
    lines.insert(at, &exemption);
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rules_that_are_left_stand_on_one_line() {
        let first = with_exemptions("# marker\nassert 1\n", r#"[{"code": "S101"}, {"code": null}, {"code": "S101"}]"#);
        assert_eq!(first, "# marker\n# ruff: noqa: S101\nassert 1\n");
        assert_eq!(with_exemptions(&first, r#"[{"code": "D100"}]"#), first.replace("S101", "D100, S101"));
        assert_eq!(with_exemptions(&first, "[]"), first);
    }
}
