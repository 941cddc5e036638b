//! The undo log of a feature plan: what each task and its commands did to the files. It survives a kill.

mod restore;
mod rules;
mod scan;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use testcraft_application::Error;
use testcraft_application::feature::{UndoLog, UndoLogs};
use testcraft_application::pipeline::applier::Applier;
use testcraft_domain::{RepoPath, STATE_FOLDER, SessionId};
use testcraft_feature::{Plan, SimulatedTask};

use self::rules::Rules;
use self::scan::{Entry, Name, Scanner};
use crate::{Git, GitError, OWNER_ONLY, journal, try_lock};

const FOLDER: &str = "features";
const LEDGER: &str = "ledger.json";
const HEARTBEAT: &str = "pulse";
const CONTENTS: &str = "contents";
const COPIES: &str = "taken-back";
const VERSION: u32 = 1;
/// How long a command may have gone on after the last beat, if its supervisor died too.
const MISSED_BEATS: Duration = Duration::from_secs(2);

/// For each path, what was there before and after.
type Changes = BTreeMap<Name, (Option<Entry>, Option<Entry>)>;

#[derive(Serialize, Deserialize)]
struct Ledger {
    version: u32,
    /// This is `None` if the plan has no commands.
    rules: Option<Rules>,
    steps: BTreeMap<usize, Changes>,
    watch: Option<Watch>,
}

/// The files as they were when a step began to change them.
#[derive(Serialize, Deserialize)]
struct Watch {
    step: usize,
    sees_everything: bool,
    files: BTreeMap<Name, Entry>,
    /// In a copy of the project the inode differs, which shows that the files' times mean nothing.
    #[serde(rename = "pulse_inode")]
    heartbeat_inode: u64,
}

struct FileUndoLog {
    root: PathBuf,
    folder: PathBuf,
    /// The paths that the plan names, and their folders. They count even if git ignores them.
    named: BTreeSet<Name>,
    ledger: Ledger,
    scanner: Scanner,
}

impl UndoLogs for Git {
    fn lock(&self) -> Result<Box<dyn Send>, Error> {
        Ok(Box::new(try_lock(&logs_folder(&self.root)?, GitError::PlanRunning)?))
    }

    fn open(&self, session: SessionId, plan: &Plan, is_new: bool) -> Result<Box<dyn UndoLog>, Error> {
        let folder = logs_folder(&self.root)?.join(session.to_string());
        let ledger = if is_new {
            // A history that was started afresh uses the old numbers again.
            if folder.exists() {
                fs_err::remove_dir_all(&folder)?;
            }
            let has_commands = plan.tasks.iter().any(|task| task.all_commands().next().is_some());
            let rules = has_commands.then(|| Rules::of(self)).transpose()?;
            Ledger { version: VERSION, rules, steps: BTreeMap::new(), watch: None }
        } else {
            let path = folder.join(LEDGER);
            let ledger = serde_json::from_slice::<Ledger>(&fs_err::read(&path)?).ok();
            let unfit = || GitError::DamagedRecord(path.display().to_string());
            ledger.filter(|ledger| ledger.version == VERSION).ok_or_else(unfit)?
        };
        fs_err::create_dir_all(folder.join(CONTENTS))?;
        let named = plan.tasks.iter().flat_map(|task| task.files.paths()).flat_map(RepoPath::ancestors);
        let named = named.filter(|path| !path.is_root()).map(|path| Name(path.as_str().into())).collect();
        let scanner = Scanner::new(&self.root, folder.join(CONTENTS));
        let mut undo_log = FileUndoLog { root: self.root.clone(), folder, named, ledger, scanner };
        undo_log.record(undo_log.last_heartbeat())?;
        Ok(Box::new(undo_log))
    }
}

impl UndoLog for FileUndoLog {
    fn watch(&mut self, step: usize, sees_everything: bool) -> Result<(), Error> {
        let files = self.scan(sees_everything, true)?;
        self.beat(true)?;
        self.ledger.watch =
            Some(Watch { step, sees_everything, files, heartbeat_inode: self.heartbeat().metadata()?.ino() });
        Ok(self.save()?)
    }

    fn write(&mut self, simulated: &SimulatedTask, applier: Applier) -> Result<(), Error> {
        self.beat(false)?;
        for path in &simulated.deleted_binaries {
            fs_err::remove_file(path.under(&self.root))?;
        }
        applier.write_step(&simulated.patch)?;
        for file in simulated.task.files.create.iter().filter(|file| file.executable) {
            let path = file.path.under(&self.root);
            let mode = fs_err::metadata(&path)?.mode();
            fs_err::set_permissions(path, PermissionsExt::from_mode(mode | (mode & 0o444) >> 2))?;
        }
        Ok(self.beat(true)?)
    }

    fn heartbeat(&self) -> PathBuf {
        self.folder.join(HEARTBEAT)
    }

    fn stop_watching(&mut self) -> Result<(), Error> {
        Ok(self.record(None)?)
    }

    fn changed(&self) -> Vec<String> {
        let is_a_file = |entry: &Option<Entry>| entry.as_ref().is_some_and(|entry| !entry.is_folder());
        let histories = self.histories(0).into_iter().filter(|(_, states)| states.first() != states.last());
        histories.filter(|(_, states)| states.iter().any(is_a_file)).map(|(name, _)| name.to_string()).collect()
    }

    fn edited_since(&mut self, first_step: usize) -> Result<Vec<String>, Error> {
        let mut edited = Vec::new();
        for (name, states) in self.histories(first_step) {
            let now = self.scanner.look(&name)?;
            let is_only_a_folder = states.iter().chain([&now]).flatten().all(Entry::is_folder);
            if !is_only_a_folder && !states.contains(&now) {
                edited.push(name.to_string());
            }
        }
        Ok(edited)
    }

    fn restore(&mut self, step: usize, spared: &[String]) -> Result<Vec<String>, Error> {
        let Some(changes) = self.ledger.steps.get(&step) else { return Ok(Vec::new()) };
        let befores = changes.iter().map(|(name, (before, _))| (name, before.as_ref()));
        let (left, wanted): (Vec<_>, Vec<_>) = befores.partition(|(name, _)| spared.contains(&name.to_string()));
        restore::keep_deleted(&mut self.scanner, &left, &self.folder.join(COPIES))?;
        let failures = restore::restore(&mut self.scanner, &wanted, &self.folder.join(COPIES))?;
        if failures.is_empty() {
            self.ledger.steps.remove(&step);
            self.save()?;
        }
        Ok(failures)
    }

    fn close(&mut self) -> Result<Option<String>, Error> {
        let before = self.ledger.steps.values().flat_map(Changes::values).filter_map(|(before, _)| before.as_ref());
        let needed: BTreeSet<&str> = before.filter_map(Entry::content).collect();
        for file in fs_err::read_dir(self.folder.join(CONTENTS))? {
            let file = file?;
            if !file.file_name().to_str().is_some_and(|name| needed.contains(name)) {
                fs_err::remove_file(file.path())?;
            }
        }
        let copies = self.folder.join(COPIES);
        Ok(copies.strip_prefix(&self.root).ok().filter(|_| copies.exists()).map(|path| path.display().to_string()))
    }
}

impl FileUndoLog {
    fn scan(&mut self, sees_everything: bool, keeps: bool) -> io::Result<BTreeMap<Name, Entry>> {
        self.scanner.scan(self.ledger.rules.as_ref().filter(|_| sees_everything), &self.named, keeps)
    }

    /// Ends the watch. What changed after `end` is not the step's doing.
    fn record(&mut self, end: Option<SystemTime>) -> io::Result<()> {
        if let Some(Watch { step, sees_everything, .. }) = self.ledger.watch {
            let now = self.scan(sees_everything, false)?;
            let before = self.ledger.watch.take().map(|watch| watch.files).unwrap_or_default();
            let changes = self.ledger.steps.entry(step).or_default();
            for name in before.keys().chain(now.keys()).filter(|name| before.get(name) != now.get(name)) {
                let is_later = |end| match now.get(name) {
                    Some(entry) => !entry.is_folder() && self.scanner.changed_after(name, end),
                    None => !self.named.contains(name) && self.scanner.deleted_after(name, end),
                };
                let after = if end.is_some_and(is_later) { Some(Entry::Unknown) } else { now.get(name).cloned() };
                changes.entry(name.clone()).or_insert_with(|| (before.get(name).cloned(), None)).1 = after;
            }
        }
        self.save()
    }

    /// When the run that left a watch open stopped changing files, if that can be told.
    fn last_heartbeat(&self) -> Option<SystemTime> {
        let inode = self.ledger.watch.as_ref()?.heartbeat_inode;
        let heartbeat = self.heartbeat().metadata().ok().filter(|heartbeat| heartbeat.ino() == inode)?;
        Some(heartbeat.modified().ok()? + if heartbeat.len() > 0 { Duration::ZERO } else { MISSED_BEATS })
    }

    /// Touches the heartbeat file, as a command's supervisor does.
    fn beat(&self, is_at_rest: bool) -> io::Result<()> {
        fs_err::write(self.heartbeat(), if is_at_rest { "." } else { "" })
    }

    /// Each path's states, oldest first.
    fn histories(&self, first_step: usize) -> BTreeMap<Name, Vec<Option<Entry>>> {
        let mut histories = BTreeMap::<Name, Vec<_>>::new();
        for (name, (before, after)) in self.ledger.steps.range(first_step..).flat_map(|(_, changes)| changes) {
            histories.entry(name.clone()).or_default().extend([before.clone(), after.clone()]);
        }
        histories
    }

    fn save(&self) -> io::Result<()> {
        let path = self.folder.join(LEDGER);
        journal::replace(&path, &serde_json::to_vec(&self.ledger)?)
            .map_err(|cause| io::Error::new(cause.kind(), format!("{} cannot be written: {cause}", path.display())))
    }
}

/// Makes the folder of all undo logs. It holds copies of the user's files, so only the user may read it.
fn logs_folder(root: &Path) -> io::Result<PathBuf> {
    let folder = journal::state_folder(root)?.join(FOLDER);
    if folder.is_symlink() {
        return Err(io::Error::other(format!("{STATE_FOLDER}/{FOLDER} is a symbolic link")));
    }
    fs_err::create_dir_all(&folder)?;
    fs_err::set_permissions(&folder, PermissionsExt::from_mode(OWNER_ONLY))?;
    Ok(folder)
}
