//! The command line. The doc comments on its commands and flags are the text of `--help`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use clap::{ArgAction, Args, Parser, Subcommand};
use clap_complete::Shell;
use testcraft::internal::{
    AgentCommand, BaseUrl, Examining, Fixing, Gating, Generation, Layer, ModelName, Parsed, Period,
};
use testcraft_domain::{Handover, SessionId, Shard, Side};

use crate::examples;
use crate::feature::FeatureCommand;

const LLM_HEADING: &str = "Models and agents";

/// Writes the tests that a project lacks and repairs those that fail, keeping only what it has run and judged.
#[derive(Parser)]
#[command(name = "testcraft", version, after_help = examples::ALL)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write verified tests for what the existing ones leave out
    #[command(after_help = examples::GENERATE)]
    Generate(Generate),
    /// List what the tests would miss: uncovered code, and the mutants that survive; nothing is written
    #[command(after_help = examples::GAPS)]
    Gaps(Gaps),
    /// Write a skeleton test file for each module that has no tests
    #[command(after_help = examples::SCAFFOLD)]
    Scaffold {
        /// Files or folders [default: this folder]
        #[arg(value_name = "PATH")]
        paths: Vec<String>,
    },
    /// Print what a model would be told about some code, as JSON; none of the code is run
    #[command(after_help = examples::CONTEXT)]
    Context {
        /// A source file, or one function, class or method of it
        #[arg(value_name = "FILE[::SYMBOL]", required_unless_present = "schema")]
        target: Option<String>,
        /// Print the JSON Schema of that document
        #[arg(long, conflicts_with = "target")]
        schema: bool,
    },
    /// Print a test plan to edit and pass to `generate --plan`
    #[command(after_help = examples::PLAN)]
    Plan {
        /// A source file, or one function, class or method of it
        #[arg(value_name = "FILE[::SYMBOL]")]
        target: String,
        /// Keep the plan for `testcraft review`, and do not print it
        #[arg(long)]
        pending: bool,
        #[command(flatten)]
        llm: LlmArguments,
    },
    /// Put anyone's tests through the gates, with a reason for each rejection
    #[command(after_help = examples::VERIFY)]
    Verify {
        /// Test files, or folders of them
        #[arg(value_name = "TEST_FILE", required = true)]
        files: Vec<String>,
        /// Accept a sound test even if other tests cover and catch all that it does
        #[arg(long)]
        allow_redundant: bool,
        /// Time for one file against one module that it tests [default: 60s]
        #[arg(long, value_name = "TIME")]
        budget: Option<Period>,
        /// Test runs at once [default: one for each core]
        #[arg(long, short, value_name = "N", value_parser = at_least_one::<NonZeroUsize>)]
        jobs: Option<NonZeroUsize>,
        #[command(flatten)]
        suite: SuiteArguments,
    },
    /// Repair the failing tests, and never by weakening them
    #[command(after_help = examples::FIX)]
    Fix(Fix),
    /// Write the smallest failing test and a BUG NOTE for a bug; the source is never changed
    #[command(after_help = examples::MANUAL_FIX)]
    ManualFix {
        /// A failing test as pytest names it; or FILE[:LINE] of the source, for the bugs that the engine suspects there
        #[arg(long, value_name = "TEST")]
        from_failure: String,
        /// Leave the test and its note for `testcraft review`, and write nothing yet
        #[arg(long)]
        pending: bool,
        #[command(flatten)]
        llm: LlmArguments,
    },
    /// Run the Python, Go and JS/TS suites, merge their coverage, and give one verdict
    #[command(after_help = examples::QA)]
    Qa(Qa),
    /// Plan a change across a project's layers, check it, and apply it or roll it back
    #[command(after_help = examples::FEATURE)]
    Feature {
        #[command(subcommand)]
        command: FeatureCommand,
    },
    /// Show where the project's parts meet: imports, endpoints, tables, events and components; none of it is run
    #[command(after_help = examples::MAP)]
    Map {
        /// Print a Mermaid diagram
        #[arg(long, conflicts_with = "json")]
        mermaid: bool,
        /// List everything, and not only the first of each kind; in a diagram, files and not folders
        #[arg(long)]
        all: bool,
    },
    /// Go through the pending changes one at a time, with their evidence: accept, reject, skip or edit each
    #[command(after_help = examples::REVIEW)]
    Review {
        #[command(flatten)]
        llm: LlmArguments,
    },
    /// List the changes that testcraft has made or holds
    #[command(after_help = examples::SESSIONS)]
    Sessions {
        #[command(subcommand)]
        command: Option<SessionsCommand>,
    },
    /// Take back a session's change, or drop the pending one that you name
    #[command(after_help = examples::UNDO)]
    Undo {
        /// [default: the last one applied]
        id: Option<SessionId>,
    },
    /// Apply a change that was left pending, or go on with a fix or a plan that was cut short
    #[command(after_help = examples::RESUME)]
    Resume {
        /// [default: the last one pending or unfinished]
        id: Option<SessionId>,
        /// Let a plan's repairs destroy data; --yes does not
        #[arg(long)]
        allow_data_loss: bool,
        #[command(flatten)]
        llm: LlmArguments,
    },
    /// Write a testcraft.toml that lists every setting
    Init {
        /// Write the prompt templates instead, for you to change
        #[arg(long)]
        prompts: bool,
    },
    /// Show the interpreter, the imports, the existing suite and the sandbox as `generate` would find them
    Doctor,
    /// Serve gaps, verify, generate, fix and qa to a coding agent, over the Model Context Protocol on stdio
    #[command(after_help = examples::MCP)]
    Mcp,
    /// Print the script that completes testcraft's commands and flags in a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: Shell },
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
    paths: Vec<String>,
    /// Test the HTTP applications there, from their OpenAPI file or else their routes; PATH may be that file
    #[arg(long, conflicts_with_all = ["target", "plan", "coverage", "no_tests", "changed"])]
    pub(crate) api: bool,
    /// Skip modules with this share of their branches covered; exit with 1 if any stays below it
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    target: Option<f64>,
    /// Have the model or agent write the tests of this plan
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Your own JSON report of coverage.py; what it covers counts as covered
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,
    /// Run nothing; what the model or agent writes is then unverified
    #[arg(long)]
    no_tests: bool,
    /// Leave even new files for `testcraft review`, and write nothing yet
    #[arg(long)]
    pending: bool,
    /// Only the functions and classes changed since the merge base with REF [default: the main branch]
    #[arg(long, value_name = "REF", conflicts_with = "plan")]
    changed: Option<Option<String>>,
    /// Only this part of the modules
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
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
    #[command(flatten)]
    suite: SuiteArguments,
    #[command(flatten)]
    llm: LlmArguments,
}

#[derive(Args)]
pub(crate) struct Gaps {
    /// Files, folders, or FILE::SYMBOL for one function, class or method [default: this folder]
    #[arg(value_name = "PATH[::SYMBOL]")]
    paths: Vec<String>,
    /// Only what has changed since the merge base with REF [default: the main branch]
    #[arg(long, value_name = "REF")]
    changed: Option<Option<String>>,
    /// Try only the mutants with these ids
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    pub(crate) recheck: Vec<String>,
    /// Show an input that tells each survivor from the code, where the engine quickly finds one
    #[arg(long)]
    pub(crate) explain: bool,
    /// Also write the source with its gaps as one page for a browser
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,
    /// Also write the mutation testing report that Stryker's viewers read
    #[arg(long, value_name = "FILE")]
    pub(crate) stryker: Option<PathBuf>,
    /// Time for the mutants of one module [default: 5m]
    #[arg(long, value_name = "TIME")]
    budget: Option<Period>,
    /// Test runs at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = at_least_one::<NonZeroUsize>)]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    suite: SuiteArguments,
}

#[derive(Args)]
pub(crate) struct SuiteArguments {
    /// Run every existing test, and not only those that a change can reach
    #[arg(long)]
    full_suite: bool,
}

#[derive(Args)]
pub(crate) struct Qa {
    /// Gate only these files and folders; every suite still runs [default: all]
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Also gate on how many mutants of the gated statements the tests kill
    #[arg(long)]
    mutants: bool,
    /// Gate only the statements changed since the merge base with REF [default: the main branch]
    #[arg(long, value_name = "REF")]
    changed: Option<Option<String>>,
    /// Merge this report, or this folder of them: coverage.py's JSON, Cobertura, LCOV or a Go profile
    #[arg(long, value_name = "FILE", num_args = 1..)]
    coverage: Vec<PathBuf>,
    /// Run nothing, and gate the --coverage reports alone
    #[arg(long, requires = "coverage")]
    no_tests: bool,
    /// Exit with 0 even if a gate fails
    #[arg(long)]
    pub(crate) soft_fail: bool,
    /// Run only this part of the tests, and keep its coverage for a later merge
    #[arg(long, value_name = "I/N", conflicts_with = "no_tests")]
    shard: Option<Shard>,
    /// Where the JSON report goes; the others go beside it [default: artifacts/qa.json]
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
    /// Print the JSON Schema of that report
    #[arg(long, exclusive = true)]
    pub(crate) schema: bool,
}

#[derive(Args)]
pub(crate) struct Fix {
    /// Folders, files, or tests as pytest names them [default: the project's whole suite]
    #[arg(value_name = "TEST")]
    tests: Vec<String>,
    /// Write the repairs to your files; a plausible edit to source also needs a yes [default: leave them pending]
    #[arg(long)]
    apply: bool,
    /// Commit each repair to a new branch, and leave your own branch and files alone
    #[arg(long, conflicts_with = "apply")]
    branch: bool,
    /// Change only the source, or only the tests
    #[arg(long = "in", value_name = "SIDE", value_parser = ["source", "tests"])]
    side: Option<String>,
    /// Let expected values change to what the code now gives
    #[arg(long)]
    accept_new_behavior: bool,
    /// Repair what fails in this output of pytest, or JUnit XML; - reads the standard input
    #[arg(long, value_name = "FILE", conflicts_with = "tests")]
    from_log: Option<PathBuf>,
    /// Runs of pytest at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = at_least_one::<NonZeroUsize>)]
    jobs: Option<NonZeroUsize>,
    /// Seed of the inputs that weigh one edit against another [default: 1337]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    suite: SuiteArguments,
    #[command(flatten)]
    llm: LlmArguments,
}

#[derive(Args)]
pub(crate) struct LlmArguments {
    /// Time for one module [default: 20s] or one fix [default: 60s]; ten times that with a model or an agent
    #[arg(long, value_name = "TIME")]
    budget: Option<Period>,
    /// openai:NAME, anthropic:NAME or ollama:NAME
    #[arg(long, value_name = "PROVIDER:NAME", help_heading = LLM_HEADING)]
    model: Option<Parsed<ModelName>>,
    /// The model's server, if not the provider's own
    #[arg(long, value_name = "URL", help_heading = LLM_HEADING)]
    base_url: Option<Parsed<BaseUrl>>,
    /// An agent that speaks ACP: claude, codex, copilot, gemini, opencode, or a command
    #[arg(long, value_name = "COMMAND", conflicts_with = "model", help_heading = LLM_HEADING)]
    agent: Option<Parsed<AgentCommand>>,
    /// Tokens for the whole run, in and out; what is verified by then is kept
    #[arg(long, value_name = "N", value_parser = at_least_one::<NonZeroU64>, help_heading = LLM_HEADING)]
    max_tokens: Option<NonZeroU64>,
    /// Leave everything to the model or agent
    #[arg(long, help_heading = LLM_HEADING)]
    no_engine: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// Work as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", default_value = ".", hide_default_value = true)]
    pub(crate) folder: PathBuf,
    /// The project's interpreter, or its environment's folder
    #[arg(long, global = true, value_name = "PATH")]
    pub(crate) python: Option<PathBuf>,
    /// Change existing files, run a plan's commands, and spend tokens on test plans, without asking
    #[arg(long, short, global = true)]
    pub(crate) yes: bool,
    /// Print the diff, and write nothing
    #[arg(long, global = true)]
    pub(crate) dry_run: bool,
    /// Print the result as one JSON document
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Let the repository's own settings loosen the sandbox, name an agent or a model's server
    #[arg(long, global = true, env = "TESTCRAFT_TRUST_SETTINGS", hide_env_values = true, value_parser = FalseyValueParser::new())]
    pub(crate) trust_settings: bool,
    /// Log each rejected test and each attempt at a repair; twice for more
    #[arg(long, short, global = true, action = ArgAction::Count)]
    pub(crate) verbose: u8,
    /// Show no progress
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    pub(crate) quiet: bool,
}

impl Arguments {
    pub(crate) fn leaves_pending(&self) -> bool {
        match self.command {
            Command::Generate(Generate { pending, .. })
            | Command::Plan { pending, .. }
            | Command::ManualFix { pending, .. } => pending,
            _ => false,
        }
    }

    pub(crate) fn settings(&self) -> Layer {
        let of_command = match &self.command {
            &Command::Generate(Generate { target, executions, max_time, jobs, seed, ref llm, .. }) => {
                Layer { target, executions, max_time, jobs, seed, ..llm.settings() }
            }
            Command::Plan { llm, .. }
            | Command::ManualFix { llm, .. }
            | Command::Resume { llm, .. }
            | Command::Review { llm } => llm.settings(),
            Command::Fix(Fix { jobs, seed, llm, .. }) => Layer { jobs: *jobs, seed: *seed, ..llm.settings() },
            Command::Feature { command: FeatureCommand::Plan(asked) } => asked.llm.settings(),
            Command::Verify { budget, jobs, .. } | Command::Gaps(Gaps { budget, jobs, .. }) => {
                Layer { budget: *budget, jobs: *jobs, ..Layer::default() }
            }
            _ => Layer::default(),
        };
        let full_suite = match &self.command {
            Command::Generate(Generate { suite, .. })
            | Command::Gaps(Gaps { suite, .. })
            | Command::Fix(Fix { suite, .. })
            | Command::Verify { suite, .. } => suite.full_suite.then_some(true),
            _ => None,
        };
        Layer { python: self.common.python.clone(), full_suite, ..of_command }
    }
}

impl Gaps {
    pub(crate) fn examining(&self) -> Examining {
        // A path may follow the ids.
        let (paths, rechecked): (Vec<_>, _) = self.recheck.iter().cloned().partition(|word| word.contains(['.', '/']));
        let (targets, changed) = ([self.paths.clone(), paths].concat(), self.changed.clone());
        Examining { targets, changed, rechecked, explains: self.explain }
    }
}

impl Generate {
    pub(crate) fn generation(&self) -> Generation {
        Generation {
            targets: self.paths.clone(),
            api: self.api,
            plan: self.plan.clone(),
            coverage: self.coverage.clone(),
            no_tests: self.no_tests,
            changed: self.changed.clone(),
            shard: self.shard,
        }
    }
}

impl Qa {
    pub(crate) fn gating(&self) -> Gating {
        Gating {
            paths: self.paths.clone(),
            mutants: self.mutants,
            coverage: self.coverage.clone(),
            no_tests: self.no_tests,
            changed: self.changed.clone(),
            shard: self.shard,
        }
    }
}

impl Fix {
    pub(crate) fn fixing(&self) -> Fixing {
        Fixing {
            tests: self.tests.clone(),
            log: self.from_log.clone(),
            side: self.side.as_ref().map(|side| if side == "source" { Side::Source } else { Side::Tests }),
            accepts_new_behavior: self.accept_new_behavior,
            accepts_plausible: false,
            handover: match (self.apply, self.branch) {
                (true, _) => Handover::Apply,
                (_, true) => Handover::Branch,
                _ => Handover::Pending,
            },
        }
    }
}

impl LlmArguments {
    fn settings(&self) -> Layer {
        Layer {
            budget: self.budget,
            model: self.model.clone(),
            base_url: self.base_url.clone(),
            agent: self.agent.clone(),
            max_tokens: self.max_tokens,
            engine: self.no_engine.then_some(false),
            ..Layer::default()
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
