//! The made-up machines on which a test is confirmed, and how a process tells the watcher what it is running.

use serde::Serialize;

/// What a copy of the project has in place of the user's git-ignored settings and environment variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LocalSettings {
    /// The user's own. Only the user's own tests run with them.
    Real,
    /// Made-up values in place of the private ones. The search runs with these.
    #[default]
    StandIns,
    /// Stand-ins with other made-up values.
    OtherStandIns,
    /// Switches, log levels, stages and zones differ too. A project may well refuse to start with them.
    AllChanged,
    /// No ignored file, as in a fresh clone.
    NoFiles,
    /// No ignored file, and no variable that the toolchain does not need.
    Nothing,
}

/// A colleague's machine on another day. A stable test notices none of this.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Machine {
    pub hours_later: u32,
    /// A name from the zone database, since Django and others accept nothing else in `TZ`.
    pub zone: &'static str,
    /// The same zone as a POSIX rule, for a system without that database.
    pub zone_rule: &'static str,
    pub user: &'static str,
    pub host: &'static str,
    pub cores: u16,
    pub umask: u16,
    pub locale: &'static str,
    pub columns: u16,
    pub has_colour: bool,
    /// How many rows the test database's tables have held before.
    pub earlier_rows: u32,
    /// The local settings to try, in order. The first with which the project starts is used.
    pub settings: &'static [LocalSettings],
}

impl Machine {
    /// Two machines that differ from the usual one in year, weekday and hour, and lie on opposite sides of it in
    /// time zone, cores and terminal width.
    pub const OTHERS: [&'static Self; 2] = [
        &Self {
            hours_later: 24 * 1000 + 13,
            zone: "Pacific/Kiritimati",
            zone_rule: "LINT-14",
            user: "margarethe",
            host: "workstation-17",
            cores: 64,
            umask: 0o002,
            locale: "de_DE.UTF-8",
            columns: 211,
            has_colour: true,
            earlier_rows: 40,
            settings: &[LocalSettings::AllChanged, LocalSettings::OtherStandIns, LocalSettings::NoFiles],
        },
        &Self {
            hours_later: 24 * 205 + 5,
            zone: "America/St_Johns",
            zone_rule: "NST3:30NDT,M3.2.0,M11.1.0",
            user: "bo",
            host: "ci",
            cores: 1,
            umask: 0o077,
            locale: "fr_CA.UTF-8",
            columns: 47,
            has_colour: false,
            earlier_rows: 1200,
            settings: &[LocalSettings::Nothing, LocalSettings::NoFiles, LocalSettings::StandIns],
        },
    ];
}

/// What a watched process is about to run. It says so by sending signal 0 to [`Mark::process_id`], which every
/// language can do without an import, and which does nothing where nobody watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The test runner's own work, which is left alone.
    Runner,
    /// The project's fixtures and settings, or the import of a library. No test is to blame, but private files are hidden.
    SetUp,
    /// The project's modules are loaded for the test with this number.
    Import(u32),
    Test(u32),
    /// The next program only asks about the platform. What the process is running stays as it was.
    HarmlessProgram,
    /// A process that serves one job after another is about to fork for one.
    JobStart,
    /// That fork has ended, with all that it started.
    JobEnd,
}

impl Mark {
    /// The number for a whole file, such as when it is imported.
    pub const FILE: u32 = 0;
    /// Above any real process id. `watch.py` has the same numbers.
    const FIRST: u32 = 1 << 30;
    /// How far apart the ids of two tests are.
    pub const STEP: u32 = 8;

    pub fn process_id(self) -> u32 {
        let (kind, number) = match self {
            Self::Runner => (0, 0),
            Self::SetUp => (1, 0),
            Self::Import(number) => (2, number),
            Self::Test(number) => (3, number),
            Self::HarmlessProgram => (4, 0),
            Self::JobStart => (5, 0),
            Self::JobEnd => (6, 0),
        };
        Self::FIRST + number * Self::STEP + kind
    }

    pub fn from_process_id(id: i32) -> Option<Self> {
        let code = u32::try_from(id).ok()?.checked_sub(Self::FIRST)?;
        let number = code / Self::STEP;
        let kinds = [
            Self::Runner,
            Self::SetUp,
            Self::Import(number),
            Self::Test(number),
            Self::HarmlessProgram,
            Self::JobStart,
            Self::JobEnd,
        ];
        kinds.get((code % Self::STEP) as usize).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_survives_its_encoding_and_no_real_process_is_one() {
        for mark in [
            Mark::Runner,
            Mark::SetUp,
            Mark::Import(7),
            Mark::Test(90_000),
            Mark::HarmlessProgram,
            Mark::JobStart,
            Mark::JobEnd,
        ] {
            assert_eq!(Mark::from_process_id(mark.process_id() as i32), Some(mark));
        }
        assert_eq!([-1, 0, 1, 1 << 22].map(Mark::from_process_id), [None; 4]);
    }
}
