//! Somebody who follows a page: they type each of its commands, in order, in a copy of a fixture.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use regex::{NoExpand, Regex};
use serde_json::{Value, json};

use super::markdown::{Example, Page};
use super::{command_line, transcript};
use crate::agents::scripted_agent;
use crate::project::{Project, Ran, assert_has};
use crate::server::{Server, Turn};

/// For the commands that name no limit. Where a page's own example names one, its test sets the same.
const EXECUTIONS: &str = "500";

pub(super) struct Reader {
    page: Page,
    project: Project,
    exceptions: BTreeMap<&'static str, Exception>,
    moves: BTreeMap<&'static str, Project>,
    excerpted: Option<(&'static str, Check)>,
    replies: Vec<Turn>,
    agents_turns: Value,
}

type Check = fn(&Project);

enum Exception {
    Exits(i32),
    Skipped,
    /// It is not run, but its program must accept its arguments.
    OnlyParsed,
}

/// A copy under the fixture's own name, which summaries print.
pub(super) fn copy_of(fixture: &str) -> Project {
    let mut project = Project::fixture(fixture);
    let named = project.root.with_file_name(fixture);
    fs::rename(&project.root, &named).unwrap();
    project.root = named;
    project.with("TESTCRAFT_EXECUTIONS", EXECUTIONS)
}

impl Reader {
    /// Each command of testcraft is to run and exit with 0, unless a method below says otherwise. Any other command
    /// needs one of them.
    pub(super) fn of(path: &str, project: Project) -> Self {
        Self {
            page: Page::read(path),
            project,
            exceptions: BTreeMap::new(),
            moves: BTreeMap::new(),
            excerpted: None,
            replies: Vec::new(),
            agents_turns: json!([]),
        }
    }

    /// The command is run, whatever its program. Here and below, `command` is the whole line without its comment, or
    /// its start followed by `*`.
    pub(super) fn exits(mut self, command: &'static str, status: i32) -> Self {
        self.exceptions.insert(command, Exception::Exits(status));
        self
    }

    /// The command is not checked at all. This is for other programs, which install, build or measure.
    pub(super) fn skips(mut self, command: &'static str) -> Self {
        assert!(!command.starts_with("testcraft"), "`{command}` can at least be parsed");
        self.exceptions.insert(command, Exception::Skipped);
        self
    }

    /// For a command of testcraft or cargo.
    pub(super) fn only_parses(mut self, command: &'static str) -> Self {
        self.exceptions.insert(command, Exception::OnlyParsed);
        self
    }

    /// That command and the later ones are typed in another project.
    pub(super) fn moves_at(mut self, command: &'static str, project: Project) -> Self {
        self.moves.insert(command, project);
        self
    }

    /// The page's Python blocks are parts of this file, as the first command writes it. `check` then gets the project.
    pub(super) fn sees_excerpts_of(mut self, file: &'static str, check: Check) -> Self {
        self.excerpted = Some((file, check));
        self
    }

    /// What the server on loopback answers, whichever provider a command names.
    pub(super) fn with_model(mut self, replies: Vec<Turn>) -> Self {
        self.replies = replies;
        self
    }

    /// What `scripted_agent.py` does, whichever agent a command names.
    pub(super) fn with_agent(mut self, turns: Value) -> Self {
        self.agents_turns = turns;
        self
    }

    pub(super) fn follow(mut self) {
        let (examples, server) = (self.page.examples(), Server::new(self.replies.clone()));
        for pattern in self.exceptions.keys().chain(self.moves.keys()) {
            let is_shown = examples.iter().any(|example| names(pattern, &example.command));
            assert!(is_shown, "{} no longer shows `{pattern}`", self.page.path);
        }
        self.save_named_blocks();
        for example in &examples {
            let command = &example.command;
            if let Some(pattern) = self.moves.keys().copied().find(|pattern| names(pattern, command)) {
                self.project = self.moves.remove(pattern).unwrap();
            }
            let is_ours = command.starts_with("testcraft ");
            match self.exceptions.iter().find(|(pattern, _)| names(pattern, command)).map(|(_, exception)| exception) {
                Some(Exception::Exits(status)) => self.run(example, *status, &server),
                None if is_ours => self.run(example, 0, &server),
                None => panic!("{}: say in pages.rs how `{command}` is checked", self.page.path),
                Some(exception @ (Exception::Skipped | Exception::OnlyParsed)) => {
                    assert!(example.output.is_none(), "{}: nothing checks the output of `{command}`", self.page.path);
                    if matches!(exception, Exception::OnlyParsed) {
                        assert_eq!(command_line::refusal(command), None, "{}: `{command}`", self.page.path);
                    }
                }
            }
            if let Some((file, check)) = self.excerpted.take() {
                let (written, excerpts) = (self.project.read(file), self.page.blocks_of("python"));
                assert!(!excerpts.is_empty(), "{} shows no Python", self.page.path);
                excerpts.iter().for_each(|excerpt| assert_has(&written, excerpt));
                check(&self.project);
            }
        }
        assert_eq!(server.requests().len(), self.replies.len(), "{}: requests to the model", self.page.path);
    }

    /// A YAML block that starts with `# NAME.yaml` is that file.
    fn save_named_blocks(&self) {
        for text in self.page.blocks_of("yaml") {
            let name = text.lines().next().and_then(|line| line.strip_prefix("# "));
            name.filter(|name| name.ends_with(".yaml")).into_iter().for_each(|name| self.project.write(name, text));
        }
    }

    fn run(&self, example: &Example, status: i32, server: &Server) {
        let (page, command, asked) = (&self.page.path, &example.command, server.requests().len());
        assert!(!command.contains("--base-url"), "{page}: `{command}` would pass the test's own server by");
        let (agent, agents_log) = scripted_agent(&self.project, &self.agents_turns);
        let line = Regex::new(r#"--agent[ =]("[^"]*"|'[^']*'|\S+)"#).unwrap();
        let line = line.replace(command, NoExpand("--agent \"$SCRIPTED_AGENT\""));

        let mut shell = self.project.command("sh");
        shell.args(["-c", &line]).env("PATH", self.search_path()).env("HOME", self.project.outside("home"));
        shell.env("SCRIPTED_AGENT", agent);
        shell.envs(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"].map(|name| (name, &server.url)));
        shell.envs(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|name| (name, "key-0123456789")));
        let ran = Ran::from(shell.output().unwrap());

        let report = format!("{page}: `{command}` printed:\n{}{}", ran.stdout, ran.stderr);
        assert_eq!(ran.status, status, "{report}");
        assert!(example.output.iter().all(|shown| transcript::agrees(shown, &ran.stdout)), "update {report}");
        assert!(!command.contains("--model") || server.requests().len() > asked, "no model was asked; {report}");
        assert!(!command.contains("--agent") || agents_log.exists(), "no agent was asked; {report}");
    }

    /// With testcraft installed, and the project's environment activated.
    fn search_path(&self) -> std::ffi::OsString {
        let testcraft = self.project.testcraft(&[]);
        let variable = |name: &str| {
            let set = testcraft.get_envs().find(|(key, _)| *key == name).and_then(|(_, value)| value);
            set.map(ToOwned::to_owned).or(std::env::var_os(name)).unwrap()
        };
        let installed = PathBuf::from(testcraft.get_program()).parent().unwrap().to_owned();
        let (activated, inherited) = (PathBuf::from(variable("VIRTUAL_ENV")).join("bin"), variable("PATH"));
        std::env::join_paths([installed, activated].into_iter().chain(std::env::split_paths(&inherited))).unwrap()
    }
}

fn names(pattern: &str, command: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == command, |start| command.starts_with(start))
}
