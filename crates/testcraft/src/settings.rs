//! Settings, weakest first: the user's file, `pyproject.toml`, `testcraft.toml`, `TESTCRAFT_*`, flags.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use figment::Figment;
use figment::error::Kind;
use figment::providers::{Env, Serialized};
use serde::Deserialize;
use testcraft_domain::RepoPath;

pub(crate) const TEMPLATE: &str = include_str!("defaults.toml");
pub(crate) const FILE_NAME: &str = "testcraft.toml";
const VARIABLES: [&str; 10] =
    ["python", "budget", "max_time", "executions", "seed", "jobs", "target", "tests_dir", "exclude", "sandbox_allow"];
const LONGEST_PERIOD: Duration = Duration::from_secs(30 * 24 * 3600);

/// What one source of settings says.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    pub python: Option<PathBuf>,
    pub budget: Option<Period>,
    pub max_time: Option<Period>,
    pub executions: Option<NonZeroU64>,
    pub seed: Option<u64>,
    pub jobs: Option<NonZeroUsize>,
    pub target: Option<f64>,
    pub tests_dir: Option<RepoPath>,
    pub exclude: Option<Vec<RepoPath>>,
    #[serde(default)]
    pub sandbox: Sandbox,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sandbox {
    #[serde(default)]
    pub allow: Vec<String>,
}

/// Such as `20s` or `5m`; a bare number is seconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "WrittenPeriod")]
pub struct Period(pub Duration);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a time such as \"20s\" or \"5m\"")]
enum WrittenPeriod {
    Seconds(f64),
    Text(String),
}

#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct SettingsError {
    place: String,
    problem: String,
    pub hint: Option<String>,
}

pub(crate) struct Settings {
    pub(crate) merged: Layer,
    /// What the repository's own files would let through the sandbox. It is not in `merged`.
    pub(crate) requested_by_repository: Vec<String>,
}

impl Settings {
    /// `folders` are the repository's root and, if that is another, the project's.
    pub(crate) fn load(user_file: &Path, folders: &[&Path], root: &Path, flags: Layer) -> Result<Self, SettingsError> {
        let mut repository = Layer::default();
        for folder in folders {
            for (name, table) in [("pyproject.toml", &["tool", "testcraft"][..]), (FILE_NAME, &[])] {
                repository = repository.under(from_file(&folder.join(name), table)?.relative_to(folder, root));
            }
        }
        let requested_by_repository = std::mem::take(&mut repository.sandbox.allow);
        let merged = from_file(user_file, &[])?
            .under(repository)
            .under(from_variables()?)
            .under(flags.checked("the command line")?);
        Ok(Self { merged, requested_by_repository })
    }
}

impl Layer {
    fn under(self, stronger: Self) -> Self {
        Self {
            // A stronger limit of either kind replaces a weaker one of the other.
            executions: stronger.executions.or(self.executions.filter(|_| stronger.budget.is_none())),
            python: stronger.python.or(self.python),
            budget: stronger.budget.or(self.budget),
            max_time: stronger.max_time.or(self.max_time),
            seed: stronger.seed.or(self.seed),
            jobs: stronger.jobs.or(self.jobs),
            target: stronger.target.or(self.target),
            tests_dir: stronger.tests_dir.or(self.tests_dir),
            exclude: stronger.exclude.or(self.exclude),
            sandbox: Sandbox { allow: [self.sandbox.allow, stronger.sandbox.allow].concat() },
        }
    }

    /// Paths in a file start from that file's folder.
    fn relative_to(mut self, folder: &Path, root: &Path) -> Self {
        self.python =
            self.python.map(|python| Some(folder.join(&python)).filter(|path| path.exists()).unwrap_or(python));
        let base =
            folder.strip_prefix(root).ok().and_then(|base| RepoPath::new(base.to_str()?).ok()).unwrap_or_default();
        self.exclude =
            self.exclude.map(|paths| paths.iter().filter_map(|path| base.join(path.as_str()).ok()).collect());
        self
    }

    fn checked(self, place: &str) -> Result<Self, SettingsError> {
        match self.target {
            Some(target) if !(0.0..=100.0).contains(&target) => {
                Err(SettingsError::new(place, format!("`target` is {target}, not a percentage")))
            }
            _ => Ok(self),
        }
    }
}

fn from_file(path: &Path, table: &[&str]) -> Result<Layer, SettingsError> {
    let place = path.display().to_string();
    if !path.exists() {
        return Ok(Layer::default());
    }
    let text = std::fs::read_to_string(path).map_err(|error| SettingsError::new(&place, error.to_string()))?;
    let text = text.trim_start_matches('\u{feff}');
    let whole: toml::Value = text.parse().map_err(|error: toml::de::Error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        SettingsError::new(&format!("{place}:{line}"), error.message().replace('\n', ": "))
    })?;
    let own = table.iter().try_fold(&whole, |outer, key| outer.get(key));
    own.map_or(Ok(Layer::default()), |own| extract(&Figment::from(Serialized::defaults(own)), &place))
}

/// Other programs may use the prefix too, so only a name that is nearly one of ours is taken for a slip.
fn from_variables() -> Result<Layer, SettingsError> {
    let variables = Env::prefixed("TESTCRAFT_");
    for (name, _) in variables.iter().filter(|(name, _)| !VARIABLES.contains(&name.as_str())) {
        if let Some(near) = nearest(name.as_str(), &VARIABLES) {
            let error = SettingsError::new(
                &format!("TESTCRAFT_{}", name.as_str().to_uppercase()),
                "there is no such setting".into(),
            );
            return Err(SettingsError {
                hint: Some(format!("did you mean TESTCRAFT_{}?", near.to_uppercase())),
                ..error
            });
        }
    }
    let known = variables
        .only(&VARIABLES)
        .map(|name| if name == "sandbox_allow" { "sandbox.allow".into() } else { name.into() });
    extract(&Figment::from(known), "a TESTCRAFT_ variable")
}

fn extract(figment: &Figment, place: &str) -> Result<Layer, SettingsError> {
    let layer = figment.extract::<Layer>().map_err(|error| match &error.kind {
        Kind::UnknownField(name, known) => SettingsError {
            hint: Some(nearest(name, known).map_or(format!("the settings here are {}", known.join(", ")), |near| {
                format!("did you mean `{near}`?")
            })),
            ..SettingsError::new(place, format!("there is no setting `{}`", error.path.join(".")))
        },
        kind => SettingsError::new(place, format!("`{}`: {kind}", error.path.join("."))),
    });
    layer?.checked(place)
}

fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let distance = |candidate: &&str| strsim::damerau_levenshtein(&name.to_lowercase(), candidate);
    known.iter().copied().min_by_key(distance).filter(|best| distance(best) <= (best.len() / 3).min(2))
}

impl SettingsError {
    fn new(place: &str, problem: String) -> Self {
        Self { place: place.to_owned(), problem, hint: None }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Layer, SettingsError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(file.path(), text).unwrap();
        from_file(file.path(), &[])
    }

    #[test]
    fn every_line_of_the_template_is_a_real_setting() {
        assert_eq!(read(TEMPLATE).unwrap(), Layer::default());
        let examples = TEMPLATE
            .lines()
            .filter_map(|line| line.strip_prefix("# "))
            .filter(|line| line.contains(" = ") || line.starts_with('['));
        let layer = read(&examples.collect::<Vec<_>>().join("\n")).unwrap();
        assert_eq!(
            (layer.budget, layer.seed),
            (Some(Period(crate::project::DEFAULT_BUDGET)), Some(crate::project::DEFAULT_SEED))
        );
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        assert_eq!(
            read("\u{feff}budget = 90\r\nseed = 2\r\n").unwrap(),
            read("budget = \"1m 30s\"\nseed = 2\n").unwrap()
        );
    }

    #[test]
    fn mistakes_are_named() {
        for (text, problem, hint) in [
            ("buget = 3", "there is no setting `buget`", Some("did you mean `budget`?")),
            ("[sandbox]\nalow = []", "there is no setting `sandbox.alow`", Some("did you mean `allow`?")),
            ("budget = \"soon\"", "`budget`: \"soon\" is not a time", None),
            ("target = 120", "`target` is 120, not a percentage", None),
            ("tests_dir = \"../elsewhere\"", "`tests_dir`: ../elsewhere is not a path inside the repository", None),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.problem.starts_with(problem), "{error}");
            assert_eq!(error.hint.as_deref(), hint);
        }
    }
}
