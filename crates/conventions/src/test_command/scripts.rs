//! Reads the commands in a project's task files, shell scripts and CI settings. It goes by words and not by grammars,
//! since a command may be a line of shell or a list in JavaScript, TOML or YAML.

use testcraft_domain::{ClassRunner, RepoPath, TestCommand};

use super::ProjectFiles;

/// The files through which people start tests on their own machines.
const TASK_FILES: [&str; 12] = [
    "Makefile",
    "justfile",
    "Justfile",
    "Taskfile.yml",
    "tox.ini",
    "noxfile.py",
    "tasks.py",
    "pyproject.toml",
    "Pipfile",
    "package.json",
    "gulpfile.js",
    "gulpfile.mjs",
];
const CI_FILES: [&str; 4] = [".gitlab-ci.yml", ".travis.yml", "azure-pipelines.yml", "bitbucket-pipelines.yml"];
const CI_FOLDERS: [&str; 2] = [".github/workflows/", ".circleci/"];
/// Other files that may name the settings, in the order of preference.
const VARIABLE_FILES: [&str; 6] =
    [".env", ".envrc", ".env.example", ".env.sample", ".devcontainer.json", ".devcontainer/devcontainer.json"];
const SETTINGS_VARIABLE: &str = "DJANGO_SETTINGS_MODULE";

/// One file's commands, each as its words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Script {
    commands: Vec<Vec<String>>,
}

/// Returns the scripts in and above the project, the task files first, since CI may have settings that only work there.
pub(super) fn read(project: ProjectFiles) -> Vec<Script> {
    let rank = |file: &RepoPath| {
        let (name, folder) = (file.name(), file.parent());
        let is_near = |folder: &RepoPath| project.member.is_within(folder) || folder.parent() == *project.member;
        let is_in_package = || project.has(&folder.child("__init__.py"));
        if TASK_FILES.contains(&name) && is_near(&folder) && !is_in_package() {
            Some(0)
        } else if name.ends_with(".sh") && (is_near(&folder) || is_near(&folder.parent())) {
            Some(1)
        } else {
            (CI_FILES.contains(&name) || CI_FOLDERS.iter().any(|ci| file.as_str().starts_with(ci))).then_some(2)
        }
    };
    let mut files = Vec::from_iter(project.all.iter().filter_map(|file| Some((rank(file)?, file))));
    files.sort();
    files.into_iter().map(|(_, file)| Script::new(&(project.read)(file))).collect()
}

/// The first `manage.py test` of the scripts. It starts wherever any of them does.
pub(super) fn django_command(project: ProjectFiles, scripts: &[Script], folder: &RepoPath) -> Option<TestCommand> {
    let runs =
        Vec::from_iter(scripts.iter().flat_map(|script| script.runs(starts_django).map(move |run| (script, run))));
    let (script, first) = runs.first()?;
    let mut command = TestCommand::new(ClassRunner::Django, folder.clone());
    let named = values(first, &["--settings"]).chain(script.settings());
    command.settings = named.into_iter().find(|name| is_module(project, folder, name)).map(str::to_owned);
    command.excluded_tags = values(first, &["--exclude-tag"]).map(str::to_owned).collect();
    command.pattern = pattern(first).unwrap_or(command.pattern);
    let labels = Vec::from_iter(runs.iter().map(|(_, run)| folders(project, folder, run)));
    if labels.iter().all(|folders| !folders.is_empty()) {
        command.starts = labels.concat();
        command.starts.sort();
        command.starts.dedup();
    }
    Some(command)
}

/// The first `python -m unittest` of the scripts.
pub(super) fn unittest_command(project: ProjectFiles, scripts: &[Script]) -> Option<TestCommand> {
    let run = scripts.iter().find_map(|script| script.runs(starts_unittest).next())?;
    let mut command = TestCommand::new(ClassRunner::Unittest, project.member.clone());
    let folder = |name: &str| project.member.join(name).ok().filter(|folder| project.has_folder(folder));
    let start = values(run, &["-s", "--start-directory"]).find_map(folder);
    command.top_level = values(run, &["-t", "--top-level-directory"]).find_map(folder);
    command.starts = start.or(folders(project, project.member, run).pop()).map_or(command.starts, |start| vec![start]);
    command.pattern = pattern(run).unwrap_or(command.pattern);
    Some(command)
}

/// Settings that the project names anywhere, for a `manage.py` that leaves them to the environment.
pub(super) fn any_settings(project: ProjectFiles, scripts: &[Script], folder: &RepoPath) -> Option<String> {
    let files = folder.ancestors().flat_map(|above| VARIABLE_FILES.map(|name| above.join(name))).flatten();
    let others = Vec::from_iter(files.map(|file| Script::new(&(project.read)(&file))));
    let mut named = others.iter().chain(scripts).flat_map(Script::settings);
    named.find(|name| is_module(project, folder, name)).map(str::to_owned)
}

impl Script {
    pub(super) fn new(text: &str) -> Self {
        let mut joined = String::new();
        for line in text.lines().map(str::trim).filter(|line| !line.starts_with('#') && !line.starts_with("//")) {
            joined.extend([line, if line.ends_with([',', '\\', '[', '(']) { " " } else { "\n" }]);
        }
        let is_separator = |c: char| c.is_whitespace() || "\"'`,=:\\[()".contains(c);
        let words = |command: &str| command.split(is_separator).filter(|w| !w.is_empty()).map(str::to_owned).collect();
        Self { commands: joined.split(['\n', ';', '&', '|', ']']).map(words).collect() }
    }

    pub(super) fn runs_pytest(&self) -> bool {
        let has = |words: &[String], wanted: &str| words.iter().any(|word| word.rsplit('/').next() == Some(wanted));
        self.commands.iter().any(|words| (has(words, "pytest") || has(words, "py.test")) && !has(words, "install"))
    }

    pub(super) fn runs_django(&self) -> bool {
        self.runs(starts_django).next().is_some()
    }

    pub(super) fn runs_unittest(&self) -> bool {
        self.runs(starts_unittest).next().is_some()
    }

    /// The arguments of each command that has two words in a row for which `is_start` holds.
    fn runs(&self, is_start: impl Fn(&[String]) -> bool) -> impl Iterator<Item = &[String]> {
        self.commands.iter().filter_map(move |words| Some(&words[words.windows(2).position(&is_start)? + 2..]))
    }

    fn settings(&self) -> impl Iterator<Item = &str> {
        self.commands.iter().flat_map(|words| values(words, &[SETTINGS_VARIABLE]))
    }
}

fn starts_django(pair: &[String]) -> bool {
    (pair[0].ends_with("manage.py") || ["django-admin", "django"].contains(&pair[0].as_str())) && pair[1] == "test"
}

fn starts_unittest(pair: &[String]) -> bool {
    pair == ["-m", "unittest"]
}

/// The words that follow any of `names`.
fn values<'a>(words: &'a [String], names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    words.windows(2).filter(|pair| names.contains(&pair[0].as_str())).map(|pair| pair[1].as_str())
}

fn pattern(words: &[String]) -> Option<String> {
    values(words, &["-p", "--pattern"]).find(|pattern| pattern.contains('*')).map(str::to_owned)
}

/// The arguments that name a folder below `base`, as a path or as a package, and are no option's value.
fn folders(project: ProjectFiles, base: &RepoPath, words: &[String]) -> Vec<RepoPath> {
    const WITH_A_NAME: [&str; 6] = ["--settings", "--tag", "--exclude-tag", "-k", "-t", "--top-level-directory"];
    let is_free = |index: &usize| *index == 0 || !WITH_A_NAME.contains(&words[index - 1].as_str());
    let as_path = |word: &String| if word.contains('/') || word == "." { word.clone() } else { word.replace('.', "/") };
    let named = (0..words.len()).filter(is_free).filter_map(|index| base.join(&as_path(&words[index])).ok());
    named.filter(|folder| project.has_folder(folder)).collect()
}

/// Whether the repository has that module below `folder`. A name that is made from variables has none.
fn is_module(project: ProjectFiles, folder: &RepoPath, name: &str) -> bool {
    let path = name.replace('.', "/");
    let endings = [format!("/{path}.py"), format!("/{path}/__init__.py")];
    let mut inside = project.all.iter().filter(|file| file.is_within(folder));
    inside.any(|file| endings.iter().any(|ending| format!("/{file}").ends_with(ending)))
}
