use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use clap::{ArgAction, Args, Parser, Subcommand};
use testcraft::internal::{Layer, Period};
use testcraft_domain::SessionId;

const EXAMPLES: &str = "Examples:
  testcraft generate                              tests for every module here
  testcraft generate src/shop/cart.py::Cart       for one class
  testcraft generate --dry-run --budget 5s        a quick look, with nothing written
  testcraft undo                                  take the last change back";

/// Writes the tests that a Python project lacks, and keeps only those that it has run and judged.
#[derive(Parser)]
#[command(name = "testcraft", version, after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write verified tests for what the existing ones leave out
    Generate(Generate),
    /// Write a skeleton test file for each module that has no tests
    Scaffold {
        /// Files or folders [default: this folder]
        #[arg(value_name = "PATH")]
        paths: Vec<String>,
    },
    /// List the changes that testcraft has made or holds
    Sessions {
        #[command(subcommand)]
        command: Option<SessionsCommand>,
    },
    /// Take back a session's change, or drop a pending one
    Undo {
        /// [default: the last one applied]
        id: Option<SessionId>,
    },
    /// Apply a change that was left pending
    Resume {
        /// [default: the last one pending]
        id: Option<SessionId>,
    },
    /// Write a testcraft.toml that lists every setting
    Init,
    /// Show the interpreter, the imports, the existing suite and the sandbox as `generate` would find them
    Doctor,
}

#[derive(Subcommand)]
pub(crate) enum SessionsCommand {
    /// Print a session's change as a diff
    Show {
        /// [default: the last one]
        id: Option<SessionId>,
    },
}

#[derive(Args)]
pub(crate) struct Generate {
    /// Files, folders, or FILE::SYMBOL for one function, class or method [default: this folder]
    #[arg(value_name = "PATH[::SYMBOL]")]
    pub(crate) paths: Vec<String>,
    /// Skip modules with this share of their branches covered; exit with 1 if any stays below it
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    target: Option<f64>,
    /// Time for one module, verification included [default: 20s]
    #[arg(long, value_name = "TIME")]
    budget: Option<Period>,
    /// Executions for one module, in place of the clock: the same seed then gives the same files
    #[arg(long, value_name = "N", value_parser = at_least_one::<NonZeroU64>)]
    executions: Option<NonZeroU64>,
    /// Time for the whole run; what is verified by then is kept
    #[arg(long, value_name = "TIME")]
    max_time: Option<Period>,
    /// Modules worked on at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = at_least_one::<NonZeroUsize>)]
    jobs: Option<NonZeroUsize>,
    /// Seed of the search [default: 1337]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// Work as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", default_value = ".", hide_default_value = true)]
    pub(crate) folder: PathBuf,
    /// The project's interpreter, or its environment's folder
    #[arg(long, global = true, value_name = "PATH")]
    python: Option<PathBuf>,
    /// Change existing files without asking
    #[arg(long, short, global = true)]
    pub(crate) yes: bool,
    /// Print the diff, and write nothing
    #[arg(long, global = true)]
    pub(crate) dry_run: bool,
    /// Print the result as one JSON document
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Let the repository's own settings loosen the sandbox
    #[arg(long, global = true, env = "TESTCRAFT_TRUST_SETTINGS", hide_env_values = true, value_parser = FalseyValueParser::new())]
    pub(crate) trust_settings: bool,
    /// Log each rejected test; twice for more
    #[arg(long, short, global = true, action = ArgAction::Count)]
    pub(crate) verbose: u8,
    /// Show no progress
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    pub(crate) quiet: bool,
}

impl Arguments {
    pub(crate) fn settings(&self) -> Layer {
        let common = Layer { python: self.common.python.clone(), ..Layer::default() };
        match self.command {
            Command::Generate(Generate { target, budget, executions, max_time, jobs, seed, .. }) => {
                Layer { target, budget, executions, max_time, jobs, seed, ..common }
            }
            _ => common,
        }
    }
}

fn at_least_one<T: std::str::FromStr>(text: &str) -> Result<T, &'static str> {
    text.parse().map_err(|_| "expected a whole number from 1")
}

fn percentage(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse().ok().filter(|number| (0.0..=100.0).contains(number));
    number.ok_or_else(|| "expected a number from 0 to 100".to_owned())
}
