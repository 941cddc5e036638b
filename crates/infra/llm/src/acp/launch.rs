//! An agent's command, and what it may write to.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// Each short name, and the command that makes that agent speak the protocol.
const KNOWN: [(&str, &str); 5] = [
    ("claude", "claude-agent-acp"),
    ("codex", "codex-acp"),
    ("copilot", "copilot --acp --stdio"),
    ("gemini", "gemini --acp"),
    ("opencode", "opencode acp"),
];
/// In the home folder: where programs keep their settings, and where launchers keep their downloads.
const SETTINGS_FOLDERS: [&str; 5] = ["", ".config", ".local/share", ".local/state", "Library/Application Support"];
const CACHES: [&str; 2] = [".cache", ".npm"];

/// The command that starts an agent. It is split as a shell would split it, but never given to one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentCommand {
    pub(super) program: String,
    pub(super) args: Vec<String>,
}

impl FromStr for AgentCommand {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let command = KNOWN.iter().find(|(name, _)| *name == text.trim()).map_or(text, |(_, command)| command);
        let mut words = shlex::split(command).unwrap_or_default().into_iter();
        let names = KNOWN.map(|(name, _)| name).join(", ");
        let program =
            words.next().ok_or_else(|| format!("expected a command with its quotes closed, or one of {names}"))?;
        Ok(Self { program, args: words.collect() })
    }
}

impl fmt::Display for AgentCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.program)?;
        self.args.iter().try_for_each(|arg| write!(f, " {arg}"))
    }
}

impl AgentCommand {
    /// The program's name, without its folder or its arguments, which may hold a key.
    pub(super) fn name(&self) -> String {
        self.program.rsplit('/').next().unwrap_or_default().to_owned()
    }

    /// The paths that the agent may write: its own settings, the caches and the temporary folder, but nothing in `closed`.
    pub(super) fn writable(&self, home: Option<&Path>, closed: &[&Path]) -> Vec<PathBuf> {
        let (command, name) = (self.to_string(), self.name());
        let program_word = name.split(['-', '_', '.']).next().filter(|word| word.len() > 2);
        let words: Vec<&str> =
            KNOWN.iter().map(|(name, _)| *name).filter(|name| command.contains(name)).chain(program_word).collect();
        let is_the_agents = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            (path.parent() != home || name.starts_with('.')) && words.iter().any(|word| name.contains(word))
        };
        let settings = home
            .iter()
            .flat_map(|home| SETTINGS_FOLDERS.map(|folder| home.join(folder)))
            .flat_map(|folder| entries(&folder));
        let caches = home.iter().flat_map(|home| CACHES.map(|folder| home.join(folder)));
        let mut open: Vec<PathBuf> =
            settings.filter(is_the_agents).chain(caches).chain([std::env::temp_dir()]).collect();
        let mut writable = Vec::new();
        while let Some(path) = open.pop() {
            let Ok(real) = path.canonicalize() else { continue };
            if closed.iter().any(|folder| real.starts_with(folder)) {
                continue;
            }
            // A rule for a folder covers all below it, so one that holds a closed folder is opened entry by entry.
            match closed.iter().any(|folder| folder.starts_with(&real)) {
                true => open.extend(entries(&real).into_iter().filter(|entry| !entry.is_symlink())),
                false => writable.push(real),
            }
        }
        writable
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_stands_for_its_command_and_nothing_is_expanded() {
        assert_eq!("gemini".parse::<AgentCommand>().unwrap().to_string(), "gemini --acp");
        assert_eq!("'my agent' $HOME;ls".parse::<AgentCommand>().unwrap().args, ["$HOME;ls"]);
        assert!("agent 'open".parse::<AgentCommand>().is_err());
    }

    #[test]
    fn the_repository_is_never_writable() {
        let temp = tempfile::tempdir().unwrap();
        let home = temp.path().canonicalize().unwrap();
        [".gemini/history", ".gemini/repository"]
            .iter()
            .for_each(|folder| std::fs::create_dir_all(home.join(folder)).unwrap());
        let repository = home.join(".gemini/repository");
        let writable = "gemini".parse::<AgentCommand>().unwrap().writable(Some(&home), &[&repository]);
        assert!(writable.contains(&home.join(".gemini/history")));
        assert!(writable.iter().all(|path| !repository.starts_with(path)));
    }
}
