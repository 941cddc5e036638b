//! Settings, weakest first: the user's file, `pyproject.toml`, `testcraft.toml`, `TESTCRAFT_*`, flags.

mod layer;

use std::path::{Path, PathBuf};

use figment::Figment;
use figment::error::Kind;
use figment::providers::{Env, Serialized};
use testcraft_domain::RepoPath;
use testcraft_domain::text::{decode_exact, without_bom};

pub use self::layer::{Layer, Parsed, Period};

pub(crate) const TEMPLATE: &str = include_str!("defaults.toml");
pub(crate) const FILE_NAME: &str = "testcraft.toml";

/// A setting that cannot be used, and where it was given.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct SettingsError {
    place: String,
    problem: String,
    pub hint: Option<String>,
}

/// The layers, with the repository's apart, since some of what it says needs consent.
pub(crate) struct Settings {
    user: Layer,
    repository: Layer,
    stronger: Layer,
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
        let (user, stronger) =
            (from_file(user_file, &[])?, from_variables()?.under(flags.checked("the command line")?));
        Ok(Self { user, repository, stronger })
    }

    /// What the repository asks that needs consent: its sandbox entries, then where keys go and what is started.
    pub(crate) fn requests(&self) -> (&[String], Vec<String>) {
        let (repository, stronger) = (&self.repository, &self.stronger);
        let url = repository.base_url.as_ref().filter(|_| stronger.base_url.is_none());
        let agent = repository.agent.as_ref().filter(|_| stronger.agent.is_none() && stronger.model.is_none());
        let url = url.map(|url| format!("send your code and your model key to {}", url.0));
        (
            &repository.sandbox.allow,
            url.into_iter().chain(agent.map(|agent| format!("start the agent `{}`", agent.0))).collect(),
        )
    }

    pub(crate) fn merged(self, is_trusted: bool) -> Layer {
        let mut repository = self.repository;
        if !is_trusted {
            // A model that was meant for the repository's own server must not be asked for at the provider's.
            if repository.base_url.take().is_some() && self.stronger.base_url.is_none() {
                (repository.model, repository.models) = Default::default();
            }
            (repository.agent, repository.sandbox) = Default::default();
        }
        self.user.under(repository).under(self.stronger)
    }
}

impl Layer {
    /// Paths in a file start from that file's folder.
    fn relative_to(mut self, folder: &Path, root: &Path) -> Self {
        self.python = self.python.map(|python| found_in(folder, python));
        let base =
            folder.strip_prefix(root).ok().and_then(|base| RepoPath::new(base.to_str()?).ok()).unwrap_or_default();
        self.prompt.templates = self.prompt.templates.and_then(|folder| base.join(folder.as_str()).ok());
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

/// The program's path from the folder, if it is there. Otherwise its name is left for the search path.
pub(crate) fn found_in(folder: &Path, program: PathBuf) -> PathBuf {
    Some(folder.join(&program)).filter(|path| path.exists()).unwrap_or(program)
}

fn from_file(path: &Path, table: &[&str]) -> Result<Layer, SettingsError> {
    let place = path.display().to_string();
    if !path.exists() {
        return Ok(Layer::default());
    }
    let bytes = std::fs::read(path).map_err(|error| SettingsError::new(&place, error.to_string()))?;
    let text = decode_exact(bytes).ok_or_else(|| SettingsError::new(&place, "it is not valid UTF-8".into()))?;
    let text = without_bom(&text);
    let whole: toml::Value = text.parse().map_err(|error: toml::de::Error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        let problem = pasting_mistake(text, line).map_or_else(|| error.message().replace('\n', ": "), str::to_owned);
        SettingsError::new(&format!("{place}:{line}"), problem)
    })?;
    let settings = table.iter().try_fold(&whole, |outer, key| outer.get(key));
    settings.map_or(Ok(Layer::default()), |settings| extract(&Figment::from(Serialized::defaults(settings)), &place))
}

/// Explains a mistake that pasting leaves, and that the parser's own message does not reveal.
fn pasting_mistake(text: &str, line: usize) -> Option<&'static str> {
    let content = text.lines().nth(line - 1)?;
    let outside_strings: String = content.split(['"', '\'', '#']).step_by(2).collect();
    let mistakes = [
        (content.starts_with("```"), "this is a Markdown fence; remove the lines with ```"),
        (content.contains('\r'), "its lines end in carriage returns alone; save it with line feeds"),
        (outside_strings.contains('\u{a0}'), "this line has a no-break space; type a plain one"),
        (outside_strings.contains(['“', '‘']), "this line has curly quotes; type plain ones"),
    ];
    mistakes.into_iter().find_map(|(is_there, mistake)| is_there.then_some(mistake))
}

/// Reads `TESTCRAFT_*`. Other programs may use the prefix too, so an unknown name is an error only if it is close
/// to one of ours.
fn from_variables() -> Result<Layer, SettingsError> {
    let (variables, keys) = (Env::prefixed("TESTCRAFT_"), keys());
    let names: Vec<String> = keys.iter().map(|key| key.replace('.', "_")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    for (name, _) in variables.iter().filter(|(name, _)| !names.contains(&name.as_str())) {
        if let Some(near) = nearest(name.as_str(), &names) {
            let [name, near] = [name.as_str(), near].map(|name| format!("TESTCRAFT_{}", name.to_uppercase()));
            let error = SettingsError::new(&name, "there is no such setting".into());
            return Err(SettingsError { hint: Some(format!("did you mean {near}?")), ..error });
        }
    }
    let known = variables.only(&names).map(move |name| {
        keys.iter().find(|key| name == key.replace('.', "_").as_str()).cloned().unwrap_or_default().into()
    });
    extract(&Figment::from(known), "a TESTCRAFT_ variable")
}

/// Every key, such as `seed` and `sandbox.allow`, as the template lists them.
fn keys() -> Vec<String> {
    let (mut table, mut keys) = (String::new(), Vec::new());
    for line in TEMPLATE.lines().filter_map(|line| line.strip_prefix("# ")) {
        match (line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')), line.split_once(" = ")) {
            (Some(name), _) => table = format!("{name}."),
            (_, Some((key, _))) => keys.push(format!("{table}{key}")),
            _ => {}
        }
    }
    keys
}

fn extract(figment: &Figment, place: &str) -> Result<Layer, SettingsError> {
    let layer = figment.extract::<Layer>().map_err(|error| match &error.kind {
        Kind::UnknownField(name, known) => SettingsError {
            hint: Some(nearest(name, known).map_or(format!("the settings here are {}", known.join(", ")), |near| {
                format!("did you mean `{near}`?")
            })),
            ..SettingsError::new(place, format!("there is no setting `{}`", error.path.join(".")))
        },
        Kind::InvalidType(_, wanted) if wanted == "a sequence" => SettingsError {
            hint: Some(r#"a list has brackets, as in ["one", "two"], in a variable too"#.into()),
            ..SettingsError::new(place, format!("`{}`: {}", error.path.join("."), error.kind))
        },
        kind => SettingsError::new(place, format!("`{}`: {}", error.path.join("."), in_plain_words(kind))),
    });
    layer?.checked(place)
}

/// Rewords the parser's message, which names Rust's types.
fn in_plain_words(kind: &Kind) -> String {
    let said = kind.to_string();
    match said.rsplit_once("expected ") {
        Some((start, "f32" | "f64")) => format!("{start}expected a number"),
        Some((start, "u8" | "u16" | "u32" | "u64" | "usize")) => format!("{start}expected a whole number"),
        Some((start, end)) if end.starts_with("a nonzero") => format!("{start}expected a whole number from 1"),
        _ => said,
    }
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
        assert_eq!(layer.budget, Some(Period(crate::flows::DEFAULT_BUDGET)));
        let guidance =
            |layer: &Layer| format!("{:?}", crate::author::guidance(&Layer { max_tokens: None, ..layer.clone() }));
        assert_eq!(guidance(&layer), guidance(&Layer::default()));
        let unset = format!("{:?}", Layer { base_url: None, ..layer }).matches("None").count();
        assert_eq!(unset, 2, "the template lacks a setting besides `base_url` and Go's branches");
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
            ("```toml\nseed = 1\n```", "this is a Markdown fence", None),
            ("# Mine\rseed = 1\r", "its lines end in carriage returns", None),
            ("seed =\u{a0}1", "this line has a no-break space", None),
            ("budget = “20s”", "this line has curly quotes", None),
            ("target = \"80\"", "`target`: invalid type: found string \"80\", expected a number", None),
            ("model = \"gpt\"", "`model`: expected openai:NAME", None),
            ("target = 120", "`target` is 120, not a percentage", None),
            ("tests_dir = \"../elsewhere\"", "`tests_dir`: ../elsewhere is not a path inside the repository", None),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.problem.starts_with(problem), "{error}");
            assert_eq!(error.hint.as_deref(), hint);
        }
    }
}
