//! The fixtures that hold the clock, randomness and the environment still, with only the parts that the tests need.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_conventions::python_string;
use testcraft_engine::case::Symbol;
use testcraft_engine::catalog::Catalog;

use super::body::Body;
use super::clock_library::ClockLibrary;
use super::function::needs_clock;
use super::imports::Imports;
use super::lower::Purpose;

/// The kinds of patch that are not readings of the clock.
pub(super) const UUIDS: &str = "uuid";
pub(super) const ASYNC_SLEEP: &str = "async_sleep";

const STAND_IN: &str = r#"class StandIn(type):
    """Makes real values count as instances of a frozen class."""

    def __instancecheck__(cls, instance):
        return isinstance(instance, cls.__base__)
"#;

const SEEDED_RANDOM: &str = "@pytest.fixture
def seeded_random():
    state = random.getstate()
    random.seed(1337)
    yield
    random.setstate(state)
";

#[derive(Default)]
pub(super) struct Fixtures {
    /// Set if the project's own library can stop the clock for all of the tests.
    pub(super) library: Option<ClockLibrary>,
    has_clock: bool,
    reads_seconds: bool,
    moves: bool,
    has_random: bool,
    has_fakes: bool,
    needs_stand_in: bool,
    unset: BTreeSet<String>,
    uuid_makers: BTreeSet<String>,
    /// For each kind of reading, the names to patch.
    patches: BTreeMap<String, BTreeSet<String>>,
}

impl Fixtures {
    pub(super) fn for_bodies(catalog: &Catalog, bodies: &[Body]) -> Self {
        let mut fixtures = Self::default();
        for body in bodies {
            let mentions =
                |method: &str| body.expressions().any(|expr| expr.uses("clock") > 0 && expr.flat().contains(method));
            fixtures.has_clock |= needs_clock(body);
            fixtures.reads_seconds |= mentions("clock.time");
            fixtures.moves |= mentions("clock.advance");
            fixtures.has_random |= body.selected.detail.uses_random;
            fixtures.has_fakes |= body.statements.iter().any(|statement| statement.purpose == Purpose::MakesFake);
            fixtures.unset.extend(body.selected.detail.unset.iter().cloned());
            for (target, kind) in &body.selected.detail.patches {
                fixtures.patches.entry(kind.clone()).or_default().insert(target.clone());
            }
        }
        fixtures.reads_seconds |= fixtures.patches.contains_key("timer");
        fixtures.moves |= fixtures.patches.contains_key("sleep") || fixtures.patches.contains_key(ASYNC_SLEEP);
        let frozen =
            || fixtures.patches.iter().filter(|(kind, _)| kind.starts_with("date")).flat_map(|(_, names)| names);
        // A class that is frozen in its own module is so for every library too.
        fixtures.needs_stand_in = frozen().any(|name| catalog.checks_for_dates || name.starts_with("datetime."));
        fixtures.uuid_makers = fixtures.patches.remove(UUIDS).unwrap_or_default();
        fixtures.library =
            ClockLibrary::of(catalog).filter(|library| fixtures.has_clock && library.serves(&fixtures.patches));
        fixtures
    }

    pub(super) fn symbols(&self) -> BTreeSet<Symbol> {
        let has_own_clock = self.has_clock && self.library.is_none();
        let needed = [
            ("datetime", "datetime", has_own_clock),
            ("datetime", "timezone", has_own_clock),
            ("datetime", "timedelta", has_own_clock && self.moves),
            ("datetime", "date", has_own_clock && self.patches.contains_key("date_today")),
            ("random", "seed", self.has_random),
            ("asyncio", "sleep", self.patches.contains_key(ASYNC_SLEEP)),
            ("itertools", "count", !self.uuid_makers.is_empty()),
            ("uuid", "UUID", !self.uuid_makers.is_empty()),
        ];
        let needed = needed.into_iter().filter(|(.., is_needed)| *is_needed);
        needed
            .map(|(module, path, _)| Symbol::new(module, path))
            .chain(self.library.iter().flat_map(|library| library.symbols()))
            .collect()
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let notes =
            [("clock frozen", self.has_clock), ("randomness seeded", self.has_random), ("fakes", self.has_fakes)];
        notes.into_iter().filter(|(_, applies)| *applies).map(|(note, _)| note.to_owned()).collect()
    }

    pub(super) fn blocks(&self, imports: &Imports) -> Vec<String> {
        let name = |path: &str| imports.spelling(&Symbol::new("datetime", path));
        let mut blocks = Vec::new();
        if let Some(library) = self.library {
            let sleeps = self.patches.get("sleep").into_iter().flatten();
            blocks.push(library.fixture(
                imports,
                &String::from_iter(sleeps.map(|target| patch_line(target, &library.mover().flat()))),
            ));
        } else if self.has_clock {
            blocks.push(self.clock_class(&name));
            blocks.extend(self.needs_stand_in.then(|| STAND_IN.to_owned()));
            blocks.push(self.clock_fixture(&name));
        }
        blocks.extend(self.has_random.then(|| SEEDED_RANDOM.to_owned()));
        if !self.uuid_makers.is_empty() {
            let class = imports.spelling(&Symbol::new("uuid", "UUID"));
            let next = format!("lambda: {class}(int=next(numbers))");
            let patches: String = self.uuid_makers.iter().map(|target| patch_line(target, &next)).collect();
            blocks.push(format!(
                "@pytest.fixture\ndef numbered_uuids(monkeypatch):\n    numbers = itertools.count(1)\n{patches}"
            ));
        }
        if !self.unset.is_empty() {
            let remove = |name: &String| format!("    monkeypatch.delenv({}, raising=False)\n", python_string(name));
            let removals: String = self.unset.iter().map(remove).collect();
            blocks.push(format!("@pytest.fixture(autouse=True)\ndef clean_environment(monkeypatch):\n{removals}"));
        }
        blocks
    }

    fn clock_class(&self, name: &dyn Fn(&str) -> String) -> String {
        let start = format!("{}(2024, 1, 15, 12, 0, tzinfo={})", name("datetime"), name("timezone.utc"));
        let mut class = format!("class Clock:\n    \"\"\"Stands still until it is moved.\"\"\"\n\n    now = {start}\n");
        if self.reads_seconds {
            class += "\n    def time(self):\n        return self.now.timestamp()\n";
        }
        if self.moves {
            class += &format!(
                "\n    def advance(self, seconds=0, **units):\n        self.now += {}(seconds=seconds, **units)\n",
                name("timedelta")
            );
        }
        if self.patches.contains_key(ASYNC_SLEEP) {
            class += "\n    async def sleep(self, delay, result=None, pause=asyncio.sleep):\n        self.advance(delay)\n        return await pause(0, result)\n";
        }
        class
    }

    fn clock_fixture(&self, name: &dyn Fn(&str) -> String) -> String {
        if self.patches.is_empty() {
            return "@pytest.fixture\ndef clock():\n    return Clock()\n".to_owned();
        }
        let naive = "clock.now.replace(tzinfo=None)";
        let in_zone = format!("clock.now.astimezone(tz) if tz else {naive}");
        let mut classes: BTreeMap<(&str, &str), Vec<String>> = BTreeMap::new();
        let mut patches = BTreeSet::new();
        for (kind, targets) in &self.patches {
            let mut define = |class, base, method: &str, result: &str| {
                let source = format!("        @classmethod\n        def {method}:\n            return {result}\n");
                classes.entry((class, base)).or_default().push(source);
                class
            };
            let stand_in = match kind.as_str() {
                "timer" => "clock.time",
                "sleep" => "clock.advance",
                ASYNC_SLEEP => "clock.sleep",
                "date_today" => define("FrozenDate", "date", "today(cls)", "clock.now.date()"),
                "datetime_now" => define("FrozenDatetime", "datetime", "now(cls, tz=None)", &in_zone),
                other => {
                    let method = format!("{}(cls)", other.trim_start_matches("datetime_"));
                    define("FrozenDatetime", "datetime", &method, naive)
                }
            };
            patches.extend(targets.iter().map(|target| patch_line(target, stand_in)));
        }
        let metaclass = if self.needs_stand_in { ", metaclass=StandIn" } else { "" };
        let classes = String::from_iter(classes.iter().map(|((class, base), methods)| {
            format!("\n    class {class}({}{metaclass}):\n{}", name(base), methods.join("\n"))
        }));
        let gap = if classes.is_empty() { "" } else { "\n" };
        let body = format!("    clock = Clock()\n{classes}{gap}{}    return clock\n", String::from_iter(patches));
        format!("@pytest.fixture\ndef clock(monkeypatch):\n{body}")
    }
}

fn patch_line(target: &str, stand_in: &str) -> String {
    format!("    monkeypatch.setattr({}, {stand_in})\n", python_string(target))
}
