//! A throw-away project, and the commands that a user would run in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// Enough for the small modules here, and the same on any machine.
const EXECUTIONS: &str = "600";

pub(crate) const SIGN: &str =
    "def sign(number: int) -> str:\n    if number < 0:\n        return 'negative'\n    return 'positive'\n";

pub(crate) struct Project {
    home: TempDir,
    pub(crate) root: PathBuf,
    variables: Vec<(String, PathBuf)>,
}

pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// One of the environments that `tests/setup` makes.
pub(crate) fn environment(name: &str) -> PathBuf {
    let folder = checkout().join("target/python").join(name);
    assert!(folder.exists(), "{} is missing: run the tests with tests/run", folder.display());
    folder
}

/// Compiles a C file of the tests into a library for `LD_PRELOAD`.
pub(crate) fn preloadable(source: &str) -> PathBuf {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(source.replace('/', "-")).with_extension("so");
    let (source, mut cc) = (checkout().join("tests/e2e").join(source), Command::new("cc"));
    // Under nextest each test has a process of its own, and another may be loading the library.
    let unfinished = library.with_extension(std::process::id().to_string());
    Ran::from(cc.args(["-shared", "-fPIC", "-o"]).args([&unfinished, &source]).arg("-ldl").output().unwrap()).exits(0);
    fs::rename(unfinished, &library).unwrap();
    library
}

/// Every file with its content, and every folder.
pub(crate) fn tree(root: &Path) -> BTreeMap<String, Option<Vec<u8>>> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            found.insert(path.strip_prefix(root).unwrap().display().to_string(), fs::read(&path).ok());
            folders.extend(path.is_dir().then_some(path));
        }
    }
    found
}

impl Project {
    /// In a folder with a space and an accent in its name, and without git.
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().canonicalize().unwrap().join("my café");
        fs::create_dir_all(&root).unwrap();
        fs::create_dir(home.path().join("tmp")).unwrap();
        let project = Self { home, root, variables: Vec::new() };
        files.iter().for_each(|(path, text)| project.write(path, text));
        project.with("VIRTUAL_ENV", environment("default"))
    }

    pub(crate) fn fixture(name: &str) -> Self {
        let project = Self::new(&[]);
        for (path, content) in tree(&checkout().join("fixtures").join(name)) {
            content.into_iter().for_each(|content| project.write(&path, content));
        }
        project
    }

    pub(crate) fn with(mut self, variable: &str, value: impl Into<PathBuf>) -> Self {
        self.variables.push((variable.to_owned(), value.into()));
        self
    }

    /// A folder beside the project.
    pub(crate) fn outside(&self, name: &str) -> PathBuf {
        let folder = self.root.with_file_name(name);
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        fs::write(self.root.join(path), content).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path))
            .unwrap_or_else(|error| panic!("{path}: {error}; there are {:?}", self.tree().keys()))
    }

    pub(crate) fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} has no {old:?}:\n{text}");
        self.write(path, text.replacen(old, new, 1));
    }

    pub(crate) fn tree(&self) -> BTreeMap<String, Option<Vec<u8>>> {
        tree(&self.root)
    }

    pub(crate) fn users_files(&self) -> BTreeMap<String, Option<Vec<u8>>> {
        self.tree().into_iter().filter(|(path, _)| !path.starts_with(".testcraft")).collect()
    }

    pub(crate) fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(program.into());
        command.current_dir(&self.root).stdin(Stdio::null()).env("PYTHONDONTWRITEBYTECODE", "1");
        // No test may reach a real provider or database with the developer's own settings.
        let is_ours = |name: &String| {
            ["OPENAI_", "ANTHROPIC_", "OLLAMA_", "TESTCRAFT_", "DATABASE_URL", "PG"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        std::env::vars().map(|(name, _)| name).filter(is_ours).for_each(|name| _ = command.env_remove(name));
        for (variable, folder) in [("TMPDIR", "tmp"), ("XDG_CONFIG_HOME", "config"), ("XDG_DATA_HOME", "data")] {
            command.env(variable, self.home.path().join(folder));
        }
        command.env("XDG_CACHE_HOME", checkout().join("target/python/cache")).envs(self.variables.iter().cloned());
        command
    }

    pub(crate) fn testcraft(&self, args: &[&str]) -> Command {
        let binary = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("testcraft");
        assert!(binary.exists(), "{} is missing: run the tests with tests/run", binary.display());
        let mut command = self.command(binary);
        command.args(args);
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.testcraft(args).output().unwrap().into()
    }

    pub(crate) fn generate(&self, args: &[&str]) -> Ran {
        self.run(&[&["generate", "--executions", EXECUTIONS], args].concat())
    }

    #[track_caller]
    pub(crate) fn git(&self, args: &[&str]) -> String {
        let mut git = self.command("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]).args(args);
        Ran::from(git.output().unwrap()).exits(0).stdout
    }

    pub(crate) fn commit(&self) {
        self.git(&["init", "--quiet", "--initial-branch=main"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message=work"]);
    }

    /// Bare `pytest`, unconfined, in `folder`.
    pub(crate) fn pytest_in(&self, folder: &str) -> Ran {
        let mut pytest = self.command(environment("default").join("bin/pytest"));
        pytest.current_dir(self.root.join(folder)).args(["-q", "-p", "no:cacheprovider"]).output().unwrap().into()
    }

    pub(crate) fn pytest(&self) -> Ran {
        self.pytest_in("")
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert_has(&self.stdout, text);
        self
    }

    #[track_caller]
    pub(crate) fn warns(self, text: &str) -> Self {
        assert_has(&self.stderr, text);
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// One module's part of a JSON report.
    #[track_caller]
    pub(crate) fn module(&self, import: &str) -> Value {
        let modules = self.json()["modules"].as_array().unwrap().clone();
        modules
            .into_iter()
            .find(|module| module["import"] == import)
            .unwrap_or_else(|| panic!("no {import} in {}", self.stdout))
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
pub(crate) fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} in:\n{text}");
}
