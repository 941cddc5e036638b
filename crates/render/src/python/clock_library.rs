//! The `clock` fixture in a project whose tests have a library for that.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_engine::case::Symbol;
use testcraft_engine::catalog::Catalog;

use super::expr::{Bracket, Expr, symbol, text, var};
use super::fixtures::ASYNC_SLEEP;
use super::imports::Imports;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ClockLibrary {
    Freezegun,
    TimeMachine,
}

impl ClockLibrary {
    pub(super) fn of(catalog: &Catalog) -> Option<Self> {
        match catalog.clock_library.as_deref()? {
            "freezegun" => Some(Self::Freezegun),
            "time_machine" => Some(Self::TimeMachine),
            _ => None,
        }
    }

    /// Neither can skip an event loop's waits, and time-machine leaves the monotonic clock running.
    pub(super) fn serves(self, patches: &BTreeMap<String, BTreeSet<String>>) -> bool {
        let mut timers = patches.get("timer").into_iter().flatten();
        !patches.contains_key(ASYNC_SLEEP) && (self == Self::Freezegun || timers.all(|timer| timer.ends_with(".time")))
    }

    pub(super) fn symbols(self) -> Vec<Symbol> {
        let names: &[_] = match self {
            Self::Freezegun => &[("freezegun", "freeze_time")],
            Self::TimeMachine => &[("time_machine", "travel"), ("datetime", "datetime"), ("zoneinfo", "ZoneInfo")],
        };
        names.iter().map(|(module, path)| Symbol::new(module, path)).collect()
    }

    /// `patches` are lines for the body of a function.
    pub(super) fn fixture(self, imports: &Imports, patches: &str) -> String {
        let names = Vec::from_iter(self.symbols().iter().map(|symbol| imports.spelling(symbol)));
        let (before, stop) = match &names[..] {
            // With a `ZoneInfo` it also sets the local zone.
            [travel, datetime, zone] => (
                format!("    noon = {datetime}(2024, 1, 15, 12, tzinfo={zone}(\"UTC\"))\n"),
                format!("{travel}(noon, tick=False)"),
            ),
            _ => (String::new(), format!("{}(\"2024-01-15 12:00:00\")", names[0])),
        };
        let (needs, patches) =
            (if patches.is_empty() { "" } else { "monkeypatch" }, patches.replace("    m", "        m"));
        format!(
            "@pytest.fixture\ndef clock({needs}):\n{before}    with {stop} as clock:\n{patches}        yield clock\n"
        )
    }

    /// The method that takes the seconds to move by.
    pub(super) fn mover(self) -> Expr {
        var("clock").attribute(if self == Self::Freezegun { "tick" } else { "shift" })
    }

    /// The expression with each use of the clock as the library has it.
    pub(super) fn spelled(self, expr: &Expr) -> Expr {
        let of_clock = |part: &Expr, name: &str| *part == var("clock").attribute(name);
        expr.map(&mut |part| match part {
            Expr::Join(parts)
                if let [callee, Expr::Group(Bracket::Arguments, by)] = &parts[..]
                    && of_clock(callee, "advance") =>
            {
                Some(self.mover().call(vec![symbol("datetime", "timedelta").call(by.clone())]))
            }
            _ if of_clock(part, "time") => Some(symbol("time", "time")),
            _ if of_clock(part, "now") => Some(
                Expr::Join(vec![symbol("datetime", "datetime"), text(".now")])
                    .call(vec![symbol("datetime", "timezone.utc")]),
            ),
            _ => None,
        })
    }
}
