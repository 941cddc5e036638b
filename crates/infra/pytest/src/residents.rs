//! The processes that keep an application up between jobs, so that it is not started for each module and each run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use testcraft_application::ProjectCopy;
use testcraft_domain::{LocalSettings, RepoPath};

use crate::launch::{Job, Task};

/// The idle processes may hold one part in this many of the machine's memory.
const PARTS_OF_MEMORY: u64 = 4;
/// What a start makes may expire, as a token does. The shortest usual lifetime is five minutes.
const MAX_AGE: Duration = Duration::from_secs(240);
/// pytest and pytest-django take the nearest of these above all the test files.
const SETTINGS_FILES: [&str; 9] = [
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "setup.py",
    "manage.py",
];

/// All that decides what a process does before pytest collects. It can only serve a job that would start the same way.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Start {
    folder: PathBuf,
    extra_roots: Vec<RepoPath>,
    packages: Vec<String>,
    settings: LocalSettings,
    job: Job,
    startup_files: BTreeSet<PathBuf>,
}

pub(crate) struct Residents<Process>(Mutex<State<Process>>);

struct State<Process> {
    /// For each member that is an application, how long its first module took to start.
    applications: BTreeMap<RepoPath, Duration>,
    idle: Vec<Waiting<Process>>,
    /// The starts that cannot be forked.
    barred: Vec<Start>,
    max_bytes: u64,
}

struct Waiting<Process> {
    start: Start,
    process: Process,
    bytes: u64,
    launched: Instant,
}

impl<Process> Residents<Process> {
    pub(crate) fn new(max_bytes: u64) -> Self {
        Self(Mutex::new(State { applications: BTreeMap::new(), idle: Vec::new(), barred: Vec::new(), max_bytes }))
    }

    fn state(&self) -> MutexGuard<'_, State<Process>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the member is an application, and gives the time that a fresh start of it takes.
    pub(crate) fn note_start(&self, member: &RepoPath, time: Duration) -> Duration {
        time.max(*self.state().applications.entry(member.clone()).or_insert(time))
    }

    /// How the job starts, if a resident may serve it. The user's own suite always starts as it does for the user.
    pub(crate) fn start_for(&self, copy: &ProjectCopy, job: &Job) -> Option<Start> {
        let is_repeated = matches!(job.task, Task::Serve | Task::Mutants) || !job.judged.is_empty();
        let is_application = self.state().applications.contains_key(&copy.member);
        let may_stay = cfg!(target_os = "linux") && is_application && is_repeated && !job.files.is_empty();
        let start = may_stay.then(|| Start {
            folder: copy.folder.under(&copy.copy),
            extra_roots: copy.extra_roots.clone(),
            packages: copy.packages.clone(),
            settings: copy.settings,
            job: job.as_it_starts(),
            startup_files: startup_files(&copy.copy, &job.files),
        });
        start.filter(|start| !self.state().barred.contains(start))
    }

    pub(crate) fn bar(&self, start: Start) {
        self.state().barred.push(start);
    }

    pub(crate) fn end_all(&self) {
        self.state().idle.clear();
    }

    pub(crate) fn take(&self, start: &Start) -> Option<Process> {
        let idle = &mut self.state().idle;
        idle.retain(|waiting| waiting.launched.elapsed() < MAX_AGE);
        idle.iter().position(|waiting| waiting.start == *start).map(|place| idle.remove(place).process)
    }

    /// Without room it is the newcomer that ends. The kinds of job come round in turn, so the others are needed sooner.
    pub(crate) fn keep(&self, start: Start, process: Process, bytes: u64, launched: Instant) {
        let State { idle, max_bytes, .. } = &mut *self.state();
        if idle.iter().map(|waiting| waiting.bytes).sum::<u64>() + bytes <= *max_bytes {
            idle.push(Waiting { start, process, bytes, launched });
        }
    }
}

/// What the idle processes may hold on this machine, or in its container.
pub(crate) fn memory_to_spare() -> u64 {
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let total = |system: System| system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    System::new_with_specifics(wanted).map_or(0, total) / PARTS_OF_MEMORY
}

/// The files that pytest reads as it starts for these test files. `__init__.py` decides the name of a `conftest.py`.
fn startup_files(copy: &Path, files: &[RepoPath]) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    for folder in BTreeSet::from_iter(files.iter().flat_map(|file| file.parent().ancestors().collect::<Vec<_>>())) {
        let folder = folder.under(copy);
        let is_above_all = files.iter().all(|file| file.under(copy).starts_with(&folder));
        let conftest = ["conftest.py", "__init__.py"].into_iter().filter(|_| folder.join("conftest.py").exists());
        let names = SETTINGS_FILES.into_iter().filter(|_| is_above_all).chain(conftest);
        found.extend(names.map(|name| folder.join(name)).filter(|file| file.exists()));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_serves_only_its_own_kind_of_start_and_stays_only_while_it_is_young_and_there_is_room() {
        let start = |number: usize| Start { folder: number.to_string().into(), ..Start::default() };
        let residents = Residents::new(25);
        (0..3).for_each(|number| residents.keep(start(number), number, 10, Instant::now()));
        assert_eq!(residents.take(&Start { settings: LocalSettings::Nothing, ..start(1) }), None);
        assert_eq!([2, 1, 1].map(|number| residents.take(&start(number))), [None, Some(1), None]);
        residents.keep(start(3), 3, 10, Instant::now().checked_sub(MAX_AGE).unwrap());
        assert_eq!(residents.take(&start(3)), None);
    }

    #[test]
    fn test_files_start_alike_unless_other_conftests_or_settings_lie_above_them() {
        let copy = tempfile::tempdir().unwrap();
        for file in ["conftest.py", "cart/__init__.py", "shop/conftest.py", "mail/pytest.ini"] {
            let file = copy.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).and_then(|()| std::fs::write(file, "")).unwrap();
        }
        let of = |folders: &[&str]| {
            let files = folders.iter().map(|folder| RepoPath::root().child(folder).child("test_it.py"));
            let found = startup_files(copy.path(), &Vec::from_iter(files));
            Vec::from_iter(found.iter().map(|file| file.strip_prefix(&copy).unwrap().display().to_string()))
        };
        assert_eq!([of(&["cart"]), of(&["blog"]), of(&["cart", "mail"])], [["conftest.py"]; 3]);
        assert_eq!(of(&["cart", "shop"]), ["conftest.py", "shop/conftest.py"]);
        assert_eq!(of(&["mail"]), ["conftest.py", "mail/pytest.ini"]);
    }
}
