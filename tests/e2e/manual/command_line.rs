//! The commands and flags that the manual names, and those that the argument parser knows.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use super::markdown::Page;
use crate::project::{Project, Ran};

/// Flags of other programs, which a page names by themselves.
const FOREIGN_FLAGS: [&str; 3] = ["--tb", "--by", "--mutants"];

/// By each command's words, such as `feature apply`; no words are testcraft itself.
struct Flags(BTreeMap<Vec<String>, BTreeSet<String>>);

/// What testcraft or cargo has against a command line, found without letting it do its work.
pub(super) fn refusal(command: &str) -> Option<String> {
    let words = shlex::split(command).unwrap();
    let words = words.iter().map(String::as_str).take_while(|word| !word.starts_with(['>', '|', '&']));
    // The settings are read after the arguments, and before anything is done.
    let project = Project::new(&[]).with("TESTCRAFT_SEED", "unusable");
    let ran = match words.collect::<Vec<_>>().as_slice() {
        ["testcraft", args @ ..] => project.run(args),
        ["cargo", args @ ..] => Ran::from(project.command(env!("CARGO")).args(args).arg("--help").output().unwrap()),
        _ => return Some("only the arguments of testcraft and cargo can be checked".to_owned()),
    };
    (ran.status != 0 && !ran.stderr.contains("a TESTCRAFT_ variable")).then_some(ran.stderr)
}

impl Flags {
    fn from_help() -> Self {
        let (project, mut flags, mut waiting) = (Project::new(&[]), BTreeMap::new(), vec![Vec::<String>::new()]);
        let (flag, name) = (Regex::new(r"(?m)^ +(?:-\w, )?(--[\w-]+)").unwrap(), Regex::new(r"(?m)^  (\S+)").unwrap());
        while let Some(words) = waiting.pop() {
            let args: Vec<&str> = words.iter().map(String::as_str).chain(["--help"]).collect();
            let help = project.run(&args).exits(0).stdout;
            let listed = help.split("\n\n").find(|part| part.starts_with("Commands:")).unwrap_or_default();
            let inner = name.captures_iter(listed).map(|found| found[1].to_owned()).filter(|name| name != "help");
            waiting.extend(inner.map(|name| [words.clone(), vec![name]].concat()));
            flags.insert(words, flag.captures_iter(&help).map(|found| found[1].to_owned()).collect());
        }
        Self(flags)
    }

    /// The command that a mention such as `testcraft fix --apply` or `feature check PLAN` starts with, and the rest.
    fn split(&self, mention: &str) -> Option<(Vec<String>, Vec<String>)> {
        let arguments = mention.strip_prefix("testcraft ");
        let words: Vec<String> = arguments.unwrap_or(mention).split_whitespace().map(str::to_owned).collect();
        let length = (0..=words.len()).rfind(|length| self.0.contains_key(&words[..*length]))?;
        let is_ours = arguments.is_some() || length > 0 || mention.starts_with("--");
        is_ours.then(|| (words[..length].to_vec(), words[length..].to_vec()))
    }

    /// The first word of a mention that the parser would not know.
    fn unknown_in(&self, mention: &str) -> Option<String> {
        let (command, rest) = self.split(mention)?;
        let within = || self.0.iter().filter(|(words, _)| words.starts_with(&command));
        let is_a_name = |word: &&String| word.starts_with(|c: char| c.is_ascii_lowercase());
        let subcommand = rest.first().filter(is_a_name).filter(|_| within().count() > 1);
        let is_known = |flag: &&str| within().any(|(_, flags)| flags.contains(*flag)) || FOREIGN_FLAGS.contains(flag);
        subcommand.cloned().or(flags_in(mention).find(|flag| !is_known(flag)).map(str::to_owned))
    }
}

fn flags_in(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '[', ']', '=', '|']).filter(|word| word.len() > 2 && word.starts_with("--"))
}

/// Inline code, the examples, and the commands of CI jobs and hooks.
fn mentions(page: &Page) -> Vec<String> {
    let in_yaml = page.blocks_of("yaml").into_iter().flat_map(str::lines).filter_map(|line| line.split_once(": "));
    let in_yaml = in_yaml.map(|(_, value)| value.to_owned()).filter(|value| value.starts_with("testcraft "));
    page.spans
        .iter()
        .cloned()
        .chain(page.examples().into_iter().map(|example| example.command))
        .chain(in_yaml)
        .collect()
}

#[test]
fn the_manual_and_the_parser_know_the_same_commands_and_flags() {
    let (flags, pages) = (Flags::from_help(), Page::all());
    let (mut problems, mut named_commands, mut named_flags) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for page in &pages {
        for mention in mentions(page) {
            problems.extend(flags.unknown_in(&mention).map(|word| format!("{}: no {word} for `{mention}`", page.path)));
            if let Some((command, _)) = flags.split(&mention) {
                named_commands.insert(command);
                named_flags.extend(flags_in(&mention).map(str::to_owned));
            }
        }
    }
    let commands = flags.0.keys().filter(|words| !named_commands.contains(*words)).map(|words| words.join(" "));
    let all_flags: BTreeSet<String> = flags.0.values().flatten().cloned().collect();
    let unnamed = commands.chain(all_flags.difference(&named_flags).cloned());
    problems.extend(unnamed.map(|name| format!("no page names `{name}`")));
    assert!(problems.is_empty(), "{problems:#?}");
}

#[test]
fn a_slip_in_a_command_is_noticed() {
    let flags = Flags::from_help();
    for (mention, word) in [
        ("testcraft generat", "generat"),
        ("feature aply PLAN", "aply"),
        ("testcraft qa [--apply]", "--apply"),
        ("--aply", "--aply"),
    ] {
        assert_eq!(flags.unknown_in(mention).as_deref(), Some(word));
    }
    for command in ["testcraft fix --apply --branch", "testcraft generate --shard 5/4", "cargo install --lokced"] {
        assert!(refusal(command).is_some(), "{command}");
    }
}
