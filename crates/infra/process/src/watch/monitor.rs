//! Checks each system call of a new test against its bounds, and reports those that lie outside.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use testcraft_domain::{Machine, Mark, Violation};

use super::calls::{Access, Address, Call};
use super::files::{Decision, FileRules, Stage};
use super::sockets::{Sockets, is_name_service};
use super::thread::Thread;
use super::{Reply, fake_machine};
use crate::{Bounds, Policy};

/// Tracks which test each process is running, and applies the rules to its calls.
pub(super) struct TestMonitor {
    bounds: Arc<Bounds>,
    files: FileRules,
    /// As they were before the job that a resident process is running.
    files_of_start: Option<FileRules>,
    allows_network: bool,
    machine: Option<&'static Machine>,
    /// The process of each thread that has been seen.
    threads: HashMap<Thread, i32>,
    processes: HashMap<i32, Process>,
    /// Names in the shared temporary folder that a process was told are taken, each with what was running.
    refused_names: HashMap<i32, (PathBuf, Mark)>,
    has_started: bool,
}

#[derive(Clone, Copy)]
struct Process {
    mark: Mark,
    next_program_is_harmless: bool,
}

impl TestMonitor {
    pub(super) fn new(policy: &Policy) -> Option<Self> {
        let bounds = Arc::clone(policy.bounds.as_ref()?);
        let (threads, processes, refused_names) = Default::default();
        let files = FileRules::new(Arc::clone(&bounds), policy.machine.is_some());
        Some(Self {
            bounds,
            files,
            files_of_start: None,
            allows_network: policy.network,
            machine: policy.machine,
            threads,
            processes,
            refused_names,
            has_started: false,
        })
    }

    /// Returns `None` to leave the call to the fallback.
    pub(super) fn answer(&mut self, thread: Thread, call: &Call, sockets: &Sockets) -> Option<Reply> {
        let id = self.process_of(thread)?;
        let process = self.processes.get_mut(&id)?;
        match call {
            Call::Mark(Mark::HarmlessProgram) => process.next_program_is_harmless = true,
            Call::Mark(Mark::JobStart) => self.files_of_start = Some(self.files.clone()),
            Call::Mark(Mark::JobEnd) => {
                self.end_job(id);
                return None;
            }
            Call::Mark(mark) => process.mark = *mark,
            _ => {}
        }
        let mark = process.mark;
        if let Some(reply) = self.refuse_first_name(id, mark, call) {
            return Some(reply);
        }
        // The command itself is no test's doing.
        let is_first = *call == Call::Start && !std::mem::replace(&mut self.has_started, true);
        let (stage, _) = stage_of(mark).filter(|_| !is_first)?;
        let (violation, error) = match call {
            Call::File(access, path) => return self.check_file(mark, *access, path),
            Call::Move { from, to, .. } => {
                return [from, to].into_iter().find_map(|path| self.check_file(mark, Access::Replace, path));
            }
            Call::Bind(_, Address::File(path)) => return self.check_file(mark, Access::Replace, path),
            Call::Uname(_) | Call::Sysinfo(_) | Call::Affinity { .. } => {
                return fake_machine::answer(self.machine?, thread, call);
            }
            _ if stage == Stage::SetUp => return None,
            Call::Connect(address) if !self.allows_network && !is_name_service(address) => {
                let is_own = sockets.is_own(thread, address, &|path| self.files.is_own(&Access::Write.resolve(path)))
                    && !sockets.is_stand_in(thread, address);
                ((!is_own).then(|| violation("uses the network", Some("network")))?, libc::ECONNREFUSED)
            }
            Call::Bind(_, Address::Internet(address)) if address.port() != 0 && !self.allows_network => {
                (violation("listens on a fixed port", Some("network")), libc::EACCES)
            }
            Call::Start if !self.bounds.allows_processes => {
                (violation("starts another program", Some("processes")), libc::EACCES)
            }
            Call::Signal(target) if !self.bounds.allows_processes && *target != id && !self.is_child(*target, id) => {
                (violation("signals a process", Some("processes")), libc::EPERM)
            }
            Call::Administer => (violation("changes what the system shares between programs", None), libc::EPERM),
            _ => return None,
        };
        self.report(mark, violation, true);
        Some(Reply::Fail(error))
    }

    /// Reports each process that never tried a second temporary name, and so wanted a fixed one.
    pub(super) fn finish(&mut self) {
        for (path, mark) in std::mem::take(&mut self.refused_names).into_values() {
            self.check_file(mark, Access::Write, &path);
        }
    }

    /// What one job has claimed or needed excuses nothing in the next. Its processes are gone, and their ids free.
    fn end_job(&mut self, resident: i32) {
        self.finish();
        self.files = self.files_of_start.take().unwrap_or_else(|| self.files.clone());
        self.threads.retain(|_, process| *process == resident);
        self.processes.retain(|process, _| *process == resident);
    }

    /// Tells `mkdtemp` from code that makes a folder of a fixed name, which on the user's machine may be full already.
    /// The first name is said to be taken. Only the former goes on to try another, and that one is then its own.
    fn refuse_first_name(&mut self, process: i32, mark: Mark, call: &Call) -> Option<Reply> {
        let Call::File(access, path) = call else { return None };
        let is_claim = *access == Access::Claim || *access == Access::MakeFolder && mark == Mark::Runner;
        let path = is_claim.then(|| access.resolve(path)).filter(|path| self.files.is_claimable(path))?;
        let is_judged = stage_of(mark).is_some_and(|(stage, _)| stage != Stage::SetUp);
        if is_judged {
            match self.refused_names.remove(&process) {
                Some((first, earlier)) if first != path && earlier == mark => {}
                unanswered => {
                    unanswered
                        .into_iter()
                        .for_each(|(first, earlier)| _ = self.check_file(earlier, Access::Write, &first));
                    self.refused_names.insert(process, (path, mark));
                    return Some(Reply::Fail(libc::EEXIST));
                }
            }
        }
        self.files.claim(&path);
        None
    }

    fn check_file(&mut self, mark: Mark, access: Access, path: &Path) -> Option<Reply> {
        match self.files.decide(stage_of(mark)?.0, access, path) {
            Decision::Allowed => None,
            Decision::Hidden => Some(Reply::Fail(libc::ENOENT)),
            Decision::Refused(violation) => {
                self.report(mark, violation, access.changes());
                Some(Reply::Fail(if access.changes() { libc::EACCES } else { libc::ENOENT }))
            }
        }
    }

    fn report(&self, mark: Mark, violation: Violation, is_action: bool) {
        if let Some((_, number)) = stage_of(mark) {
            self.bounds.report(number, violation, is_action);
        }
    }

    /// Finds the thread's process. A new process inherits its parent's mark.
    fn process_of(&mut self, thread: Thread) -> Option<i32> {
        if let Some(known) = self.threads.get(&thread) {
            return Some(*known);
        }
        let (id, parent) = thread.lineage()?;
        if !self.processes.contains_key(&id) {
            let inherited = self.processes.get_mut(&parent).map(|parent| {
                match std::mem::take(&mut parent.next_program_is_harmless) {
                    true => Mark::SetUp,
                    false => parent.mark,
                }
            });
            let mark = inherited.unwrap_or(self.bounds.first_mark);
            self.processes.insert(id, Process { mark, next_program_is_harmless: false });
        }
        self.threads.insert(thread, id);
        Some(id)
    }

    fn is_child(&self, target: i32, parent: i32) -> bool {
        target > 0 && Thread(target).lineage().is_some_and(|(_, its_parent)| its_parent == parent)
    }
}

fn stage_of(mark: Mark) -> Option<(Stage, u32)> {
    match mark {
        Mark::Runner | Mark::HarmlessProgram | Mark::JobStart | Mark::JobEnd => None,
        Mark::SetUp => Some((Stage::SetUp, Mark::FILE)),
        Mark::Import(number) => Some((Stage::Import, number)),
        Mark::Test(number) => Some((Stage::Test, number)),
    }
}

fn violation(what: &str, allow: Option<&str>) -> Violation {
    Violation { what: what.to_owned(), allow: allow.map(str::to_owned), place: None }
}

#[cfg(test)]
mod tests {
    use testcraft_domain::LocalSettings;

    use super::*;
    use crate::{Command, Isolation, IsolationSetup};

    #[test]
    fn a_job_is_blamed_for_its_fixed_name_and_not_excused_by_an_earlier_jobs() {
        let folder = tempfile::tempdir().unwrap();
        let temp = folder.path().canonicalize().unwrap();
        let setup = IsolationSetup {
            original: &temp.join("original"),
            copy: &temp.join("copy"),
            stand_ins: &[],
            settings: LocalSettings::StandIns,
            machine: None,
            allowances: &Default::default(),
            installed: Vec::new(),
            runners_files: Vec::new(),
            first_mark: Mark::SetUp,
            is_python: true,
        };
        let (isolation, mut command) = (Isolation::new(&temp, setup).unwrap(), Command::new("python", [""; 0]));
        isolation.enclose(&mut command);
        let policy = command.sandbox.unwrap();
        let (mut monitor, sockets) = (TestMonitor::new(&policy).unwrap(), Sockets::new(&policy));
        let file = |access, name| Call::File(access, isolation.bounds().shared_temp.join(name));
        let mut blamed_in = |calls: &[Call]| {
            isolation.forget_violations();
            let (start, end) = ([Call::Mark(Mark::SetUp), Call::Mark(Mark::JobStart)], [Call::Mark(Mark::JobEnd)]);
            for call in start.iter().chain(calls).chain(&end) {
                monitor.answer(Thread(std::process::id() as i32), call, &sockets);
            }
            Vec::from_iter(isolation.violations().into_keys())
        };
        let test = || Call::Mark(Mark::Test(1));
        assert_eq!(blamed_in(&[file(Access::Claim, "uploads"), test(), file(Access::Write, "uploads")]), [0; 0]);
        assert_eq!(blamed_in(&[test(), file(Access::Write, "uploads")]), [1]);
        assert_eq!(blamed_in(&[test(), file(Access::Claim, "cache")]), [1]);
        assert_eq!(blamed_in(&[test()]), [0; 0]);
    }
}
