//! What the code touches, and how the project's tests are written and found, told from the files alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use testcraft_domain::{Conventions, Determinism, IoPolicy, Module, RepoPath, is_standard_module, is_test_file};

use super::library::{File, Found, SourceCache};
use crate::facts::{head, tail};
use crate::test_files::PYTEST_SETTINGS;
use crate::{Guidance, Selection};

const READS_THE_CLOCK: &str = "reads the clock";
/// Each effect, and the starts of the dotted names that have it.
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

/// Such as "reads the clock (datetime.now)".
pub(super) fn side_effects(focal: &[Found]) -> Vec<String> {
    let has = |found: &Found, used: &String, sign: &&str| match found.file.facts.imported_name(used) {
        Some(imported) => imported.starts_with(sign),
        None => used == sign || (sign.starts_with('.') && tail(used) == &sign[1..]),
    };
    let described = EFFECTS.iter().filter_map(|(effect, signs)| {
        let uses = focal
            .iter()
            .flat_map(|own| own.symbol.uses.iter().filter(move |used| signs.iter().any(|sign| has(own, used, sign))));
        let names: BTreeSet<&str> = uses.map(String::as_str).collect();
        (!names.is_empty()).then(|| format!("{effect} ({})", Vec::from_iter(names).join(", ")))
    });
    described.collect()
}

/// `files` are the module, and tests and conftests of its project.
pub(super) fn conventions(
    library: &SourceCache,
    files: &[Arc<File>],
    effects: &[String],
    guidance: &Guidance,
) -> Conventions {
    let tests = files.iter().filter(|file| is_test_file(&file.module.path));
    let uses_classes =
        |file: &&Arc<File>| file.facts.top_level().any(|own| own.takes.iter().any(|b| b.ends_with("TestCase")));
    let is_unittest = tests.clone().filter(uses_classes).count() * 2 > tests.count();
    let imported =
        files.iter().flat_map(|file| file.facts.bindings.iter().map(move |binding| (file, head(&binding.module))));
    let own = library.packages();
    let is_foreign = |(file, name): &(&Arc<File>, &str)| {
        let is_own = own.iter().any(|package| package == name) || library.module(name, &file.module).is_some();
        !name.is_empty() && !name.starts_with('_') && !is_own && !is_standard_module(name)
    };
    let libraries: BTreeSet<&str> = imported.filter(is_foreign).map(|(_, name)| name).chain(["pytest"]).collect();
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
    }
}

/// Where new tests would go, without asking pytest.
pub(crate) fn likely_test_folder(library: &SourceCache, module: &Module, selection: &Selection) -> RepoPath {
    let chosen = selection.tests_dir.as_ref().and_then(|folder| module.member.join(folder.as_str()).ok());
    let mut usual = ["tests", "test", "testing"].into_iter().map(|name| module.member.child(name));
    chosen
        .or_else(|| usual.find(|folder| library.ports.workspace.exists(folder)))
        .unwrap_or(module.member.child("tests"))
}

/// Whether nothing in pytest's settings or a conftest puts the module's root on the path.
pub(super) fn seems_to_need_bootstrap(
    library: &SourceCache,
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
    let is_set =
        PYTEST_SETTINGS.iter().any(|name| library.ports.text(&module.member.child(name)).is_ok_and(names_root));
    // pytest itself adds the first folder above a test or a conftest that is no package.
    let added = |folder: &RepoPath| {
        folder.ancestors().find(|above| !library.ports.workspace.exists(&above.child("__init__.py")))
    };
    let sees_to_it = |file: &Arc<File>| {
        file.source.contains("sys.path") || added(&file.module.path.parent()).as_ref() == Some(&module.root)
    };
    !is_set && added(folder).as_ref() != Some(&module.root) && !conftests.iter().any(sees_to_it)
}
