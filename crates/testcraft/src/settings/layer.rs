//! A `Layer` is what one source of settings says; whatever it does not mention is `None`. A stronger one overrides it.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use testcraft_conventions::NamedCommand;
use testcraft_domain::RepoPath;
use testcraft_llm::{AgentCommand, BaseUrl, ModelName};

const LONGEST_PERIOD: Duration = Duration::from_secs(30 * 24 * 3600);

/// A table of settings, each of which a stronger source replaces by itself. Those after `;` are tables within it.
macro_rules! table {
    ($name:ident { $($field:ident: $kind:ty),* $(,)? $(; $($inner:ident: $table:ty),* $(,)?)? }) => {
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $(pub $field: Option<$kind>,)*
            $($(pub $inner: $table,)*)?
        }

        impl $name {
            fn merge(self, stronger: Self) -> Self {
                Self { $($field: stronger.$field.or(self.$field),)* $($($inner: self.$inner.merge(stronger.$inner),)*)? }
            }
        }
    };
}

table!(Layer {
    python: PathBuf,
    budget: Period,
    max_time: Period,
    executions: NonZeroU64,
    seed: u64,
    jobs: NonZeroUsize,
    target: f64,
    tests_dir: RepoPath,
    test_command: Parsed<NamedCommand>,
    sign_in_fixture: String,
    exclude: Vec<RepoPath>,
    full_suite: bool,
    engine: bool,
    model: Parsed<ModelName>,
    base_url: Parsed<BaseUrl>,
    agent: Parsed<AgentCommand>,
    max_tokens: NonZeroU64;
    sandbox: Sandbox,
    models: Models,
    request: Request,
    rounds: Rounds,
    prompt: Prompt,
    enrich: Enrich,
    imports: Imports,
    mutation: Mutation,
    qa: Qa,
});

/// The `[sandbox]` table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sandbox {
    #[serde(default)]
    pub allow: Vec<String>,
}

table!(Models {
    plan: Parsed<ModelName>,
    generate: Parsed<ModelName>,
    refine: Parsed<ModelName>,
    manual_fix: Parsed<ModelName>,
    fix: Parsed<ModelName>,
});
table!(Request { timeout: Period, retries: u32, max_output_tokens: NonZeroU64, anthropic_version: String });
table!(Rounds { replans: u8, refinements: u8, iterations: NonZeroUsize, repairs: NonZeroUsize });
table!(Prompt {
    total_tokens: NonZeroUsize,
    section_chars: NonZeroUsize,
    item_chars: NonZeroUsize,
    context_as_json: bool,
    templates: RepoPath,
});
table!(Enrich { definitions: bool, related_methods: bool, examples: bool, fixtures: bool, side_effects: bool });
table!(Imports { target_first: bool, forbid_src_prefix: bool });
table!(Mutation { sample: usize, equivalent: Vec<String> });

table!(Qa {
    lines: Percent,
    branches: Percent,
    mutants: Percent,
    reruns: u8,
    backoff: Period,
    quarantine: bool,
    soft_fail: bool,
    timeout: Period,
    report: RepoPath;
    python: Thresholds,
    go: Thresholds,
    javascript: Thresholds,
    commands: Commands,
});
table!(Thresholds { lines: Percent, branches: Percent, mutants: Percent });

/// Test commands, by the name of a runner or a project.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Commands(pub BTreeMap<String, Vec<String>>);

/// A number from 0 to 100.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Percent(pub f64);

/// A value that a file spells as its flag does.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed<T>(pub T);

/// A length of time, such as `20s` or `5m`. A bare number is seconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "WrittenPeriod")]
pub struct Period(pub Duration);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a time such as \"20s\" or \"5m\"")]
enum WrittenPeriod {
    Seconds(f64),
    Text(String),
}

impl Layer {
    pub fn under(mut self, stronger: Self) -> Self {
        // A stronger budget replaces a weaker limit on executions, and a stronger model any weaker agent or models.
        if stronger.budget.is_some() {
            self.executions = None;
        }
        if stronger.model.is_some() {
            (self.agent, self.models) = Default::default();
        }
        self.merge(stronger)
    }
}

impl Sandbox {
    fn merge(self, stronger: Self) -> Self {
        Self { allow: [self.allow, stronger.allow].concat() }
    }
}

impl Commands {
    fn merge(mut self, mut stronger: Self) -> Self {
        self.0.append(&mut stronger.0);
        self
    }
}

impl TryFrom<BTreeMap<String, String>> for Commands {
    type Error = String;

    fn try_from(written: BTreeMap<String, String>) -> Result<Self, String> {
        let split = |(name, text): (String, String)| match shlex::split(&text).filter(|words| !words.is_empty()) {
            Some(words) => Ok((name, words)),
            None => Err(format!("the command for {name} is empty, or has a quote that is not closed")),
        };
        written.into_iter().map(split).collect::<Result<_, _>>().map(Self)
    }
}

impl TryFrom<f64> for Percent {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        (0.0..=100.0).contains(&number).then_some(Self(number)).ok_or_else(|| format!("{number} is not a percentage"))
    }
}

impl<T: FromStr<Err = String>> FromStr for Parsed<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

impl<'de, T: FromStr<Err = String>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl Period {
    pub(crate) fn at_most_longest(time: Duration) -> Self {
        Self(time.min(LONGEST_PERIOD))
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let period = bare
            .or_else(|| humantime::parse_duration(text).ok())
            .filter(|period| !period.is_zero() && *period <= LONGEST_PERIOD);
        period
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a time such as \"20s\" or \"5m\", above 0 and up to 30 days"))
    }
}

impl TryFrom<WrittenPeriod> for Period {
    type Error = String;

    fn try_from(written: WrittenPeriod) -> Result<Self, String> {
        match written {
            WrittenPeriod::Seconds(seconds) => seconds.to_string().parse(),
            WrittenPeriod::Text(text) => text.parse(),
        }
    }
}
