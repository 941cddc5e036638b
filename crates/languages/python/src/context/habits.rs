//! Infers the code's side effects and the project's test conventions from its files, without running anything.

use std::collections::BTreeSet;
use std::sync::Arc;

use testcraft_application::{Guidance, Selection};
use testcraft_conventions::{is_standard_module, is_test_file};
use testcraft_domain::{ApplicationSetUp, Conventions, Determinism, IoPolicy, Module, RepoPath};
use testcraft_parser::project::PYTEST_SETTINGS;
use testcraft_parser::python::{head, tail};

use crate::source_cache::{File, Found, SourceCache};

const READS_THE_CLOCK: &str = "reads the clock";
/// Each side effect, with the prefixes of the dotted names that cause it.
const EFFECTS: [(&str, &[&str]); 9] = [
    (
        READS_THE_CLOCK,
        &[
            "time.time",
            "time.monotonic",
            "time.perf_counter",
            "datetime.datetime.now",
            "datetime.datetime.utcnow",
            "datetime.datetime.today",
            "datetime.date.today",
            "django.utils.timezone.now",
        ],
    ),
    ("sleeps", &["time.sleep", "asyncio.sleep"]),
    ("is random", &["random.", "secrets.", "uuid.uuid1", "uuid.uuid4", "os.urandom", "numpy.random"]),
    ("reads the environment", &["os.environ", "os.getenv", "sys.argv"]),
    (
        "uses files",
        &[
            "open",
            "shutil.",
            "tempfile.",
            "os.remove",
            "os.makedirs",
            "os.listdir",
            ".read_text",
            ".write_text",
            ".read_bytes",
            ".write_bytes",
        ],
    ),
    (
        "uses the network",
        &["socket.", "requests.", "httpx.", "aiohttp.", "urllib.request", "http.client", "smtplib.", "boto3."],
    ),
    ("starts programs", &["subprocess.", "os.system", "multiprocessing."]),
    ("uses a database", &["sqlite3.", "psycopg", "pymysql.", "pymongo.", "redis.", "sqlalchemy."]),
    ("uses the terminal", &["print", "input", "sys.stdout", "sys.stderr", "sys.stdin"]),
];

/// Describes the side effects of the focal code, such as "reads the clock (datetime.now)".
pub(super) fn side_effects(focal: &[Found]) -> Vec<String> {
    let has = |found: &Found, used: &String, sign: &&str| match found.file.facts.imported_name(used) {
        Some(imported) => imported.starts_with(sign),
        None => used == sign || (sign.starts_with('.') && tail(used) == &sign[1..]),
    };
    let described = EFFECTS.iter().filter_map(|(effect, signs)| {
        let uses = focal.iter().flat_map(|found| {
            found.symbol.uses.iter().filter(move |used| signs.iter().any(|sign| has(found, used, sign)))
        });
        let names: BTreeSet<&str> = uses.map(String::as_str).collect();
        (!names.is_empty()).then(|| format!("{effect} ({})", Vec::from_iter(names).join(", ")))
    });
    described.collect()
}

/// Infers the test conventions from `files`: the module, and some tests and conftests of its project.
pub(super) fn conventions(
    cache: &SourceCache,
    files: &[Arc<File>],
    effects: &[String],
    application: Option<ApplicationSetUp>,
    guidance: &Guidance,
) -> Conventions {
    let tests = files.iter().filter(|file| is_test_file(&file.module.path));
    let uses_classes =
        |file: &&Arc<File>| file.facts.top_level().any(|class| class.takes.iter().any(|b| b.ends_with("TestCase")));
    let has_own_command =
        files.first().is_some_and(|file| cache.ports.runner.test_command(&file.module.member).is_some());
    let is_unittest = has_own_command || tests.clone().filter(uses_classes).count() * 2 > tests.count();
    let bindings = files.iter().flat_map(|file| file.facts.bindings.iter().map(move |binding| (file, binding)));
    let imported =
        bindings.filter(|(_, binding)| !binding.is_optional).map(|(file, binding)| (file, head(&binding.module)));
    let packages = cache.packages();
    let is_foreign = |(file, name): &(&Arc<File>, &str)| {
        let is_the_projects =
            packages.iter().any(|package| package == name) || cache.module(name, &file.module).is_some();
        !name.is_empty() && !name.starts_with('_') && !is_the_projects && !is_standard_module(name)
    };
    let libraries: BTreeSet<&str> =
        imported.filter(is_foreign).map(|(_, name)| name).chain((!has_own_command).then_some("pytest")).collect();
    Conventions {
        test_style: if is_unittest { "unittest" } else { "pytest" }.to_owned(),
        allowed_libs: libraries.into_iter().map(str::to_owned).collect(),
        determinism: Determinism {
            seed: guidance.seed,
            tz: "UTC".to_owned(),
            freeze_time: effects.iter().any(|effect| effect.starts_with(READS_THE_CLOCK)),
        },
        io_policy: IoPolicy {
            network: if guidance.allows_network { "allowed" } else { "forbidden" }.to_owned(),
            fs: "tmp_path_only".to_owned(),
        },
        application,
    }
}

/// Guesses the folder for new tests, without running pytest.
pub(crate) fn likely_test_folder(cache: &SourceCache, module: &Module, selection: &Selection) -> RepoPath {
    let chosen = selection.tests_dir.as_ref().and_then(|folder| module.member.join(folder.as_str()).ok());
    let mut usual = ["tests", "test", "testing"].into_iter().map(|name| module.member.child(name));
    chosen.or_else(|| usual.find(|folder| cache.ports.workspace.exists(folder))).unwrap_or(module.member.child("tests"))
}

/// Whether nothing in pytest's settings or a conftest puts the module's root on the path.
pub(super) fn seems_to_need_bootstrap(
    cache: &SourceCache,
    module: &Module,
    folder: &RepoPath,
    conftests: &[Arc<File>],
) -> bool {
    let root = module.root.below(&module.member).filter(|root| !root.is_empty()).unwrap_or(".");
    let names_root = |text: String| {
        let value = text.split_once("pythonpath").map_or("", |(_, rest)| rest);
        let mut lines =
            value.lines().enumerate().take_while(|(index, line)| *index == 0 || line.starts_with([' ', '\t']));
        lines.any(|(_, line)| {
            line.split(['=', ' ', '\t', ',', '"', '\'', '[', ']'])
                .any(|word| word.trim_start_matches("./").trim_end_matches('/') == root)
        })
    };
    let is_set = PYTEST_SETTINGS.iter().any(|name| cache.ports.text(&module.member.child(name)).is_ok_and(names_root));
    // pytest adds to the path the first folder above a test or a conftest that is not a package.
    let added =
        |folder: &RepoPath| folder.ancestors().find(|above| !cache.ports.workspace.exists(&above.child("__init__.py")));
    let sees_to_it = |file: &Arc<File>| {
        file.source.contains("sys.path") || added(&file.module.path.parent()).as_ref() == Some(&module.root)
    };
    !is_set && added(folder).as_ref() != Some(&module.root) && !conftests.iter().any(sees_to_it)
}
