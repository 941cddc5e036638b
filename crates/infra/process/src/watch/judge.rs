//! Holds each call of a new test against its bounds, and reports what lies outside them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use testcraft_domain::{Machine, Mark, Violation};

use super::calls::{Access, Address, Call};
use super::files::{Files, Ruling, Stage};
use super::sockets::{Sockets, is_name_service};
use super::thread::Thread;
use super::{Reply, disguise};
use crate::{Bounds, Policy};

pub(super) struct Judge {
    bounds: Arc<Bounds>,
    files: Files,
    allows_network: bool,
    machine: Option<&'static Machine>,
    /// The process of each thread that has been seen.
    threads: HashMap<Thread, i32>,
    processes: HashMap<i32, Process>,
    /// Names in the shared temporary folder that a process was told are taken, each with what was running.
    challenges: HashMap<i32, (PathBuf, Mark)>,
    has_started: bool,
}

#[derive(Clone, Copy)]
struct Process {
    mark: Mark,
    next_program_is_harmless: bool,
}

impl Judge {
    pub(super) fn new(policy: &Policy) -> Option<Self> {
        let bounds = Arc::clone(policy.bounds.as_ref()?);
        let (threads, processes, challenges) = Default::default();
        let files = Files::new(Arc::clone(&bounds), policy.machine.is_some());
        Some(Self {
            bounds,
            files,
            allows_network: policy.network,
            machine: policy.machine,
            threads,
            processes,
            challenges,
            has_started: false,
        })
    }

    /// None leaves the call to the fence.
    pub(super) fn answer(&mut self, thread: Thread, call: &Call, sockets: &Sockets) -> Option<Reply> {
        let id = self.process_of(thread)?;
        let process = self.processes.get_mut(&id)?;
        match call {
            Call::Mark(Mark::HarmlessProgram) => process.next_program_is_harmless = true,
            Call::Mark(mark) => process.mark = *mark,
            _ => {}
        }
        let mark = process.mark;
        if let Some(reply) = self.challenge(id, mark, call) {
            return Some(reply);
        }
        // The command itself is no test's doing.
        let is_first = *call == Call::Start && !std::mem::replace(&mut self.has_started, true);
        let (stage, _) = stage_of(mark).filter(|_| !is_first)?;
        let (violation, error) = match call {
            Call::File(access, path) => return self.judge_file(mark, *access, path),
            Call::Move { from, to, .. } => {
                return [from, to].into_iter().find_map(|path| self.judge_file(mark, Access::Replace, path));
            }
            Call::Bind(_, Address::File(path)) => return self.judge_file(mark, Access::Replace, path),
            Call::Uname(_) | Call::Sysinfo(_) | Call::Affinity { .. } => {
                return disguise::answer(self.machine?, thread, call);
            }
            _ if stage == Stage::SetUp => return None,
            Call::Connect(address) if !self.allows_network && !is_name_service(address) => {
                let is_own = sockets.is_own(thread, address, &|path| self.files.is_own(&Access::Write.resolve(path)));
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

    /// A process that never tried another name had a fixed one in mind.
    pub(super) fn finish(mut self) {
        for (path, mark) in std::mem::take(&mut self.challenges).into_values() {
            self.judge_file(mark, Access::Write, &path);
        }
    }

    /// Tells `mkdtemp` from code that makes a folder of a fixed name, which on the user's machine may be full already.
    /// The first name is said to be taken. Only the former goes on to try another, and that one is then its own.
    fn challenge(&mut self, process: i32, mark: Mark, call: &Call) -> Option<Reply> {
        let Call::File(access, path) = call else { return None };
        let is_claim = *access == Access::Claim || *access == Access::MakeFolder && mark == Mark::Runner;
        let path = is_claim.then(|| access.resolve(path)).filter(|path| self.files.is_claimable(path))?;
        let is_judged = stage_of(mark).is_some_and(|(stage, _)| stage != Stage::SetUp);
        if is_judged {
            match self.challenges.remove(&process) {
                Some((first, earlier)) if first != path && earlier == mark => {}
                unanswered => {
                    unanswered
                        .into_iter()
                        .for_each(|(first, earlier)| _ = self.judge_file(earlier, Access::Write, &first));
                    self.challenges.insert(process, (path, mark));
                    return Some(Reply::Fail(libc::EEXIST));
                }
            }
        }
        self.files.claim(&path);
        None
    }

    fn judge_file(&mut self, mark: Mark, access: Access, path: &Path) -> Option<Reply> {
        match self.files.judge(stage_of(mark)?.0, access, path) {
            Ruling::Allowed => None,
            Ruling::Hidden => Some(Reply::Fail(libc::ENOENT)),
            Ruling::Refused(violation) => {
                self.report(mark, violation, access.changes());
                Some(Reply::Fail(if access.changes() { libc::EACCES } else { libc::ENOENT }))
            }
        }
    }

    fn report(&self, mark: Mark, violation: Violation, is_deed: bool) {
        if let Some((_, number)) = stage_of(mark) {
            self.bounds.report(number, violation, is_deed);
        }
    }

    /// A new process goes on with what its parent was running.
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
            self.processes.insert(
                id,
                Process { mark: inherited.unwrap_or(self.bounds.first_mark), next_program_is_harmless: false },
            );
        }
        self.threads.insert(thread, id);
        Some(id)
    }

    fn is_child(&self, target: i32, parent: i32) -> bool {
        target > 0 && Thread(target).lineage().is_some_and(|(_, own)| own == parent)
    }
}

fn stage_of(mark: Mark) -> Option<(Stage, u32)> {
    match mark {
        Mark::Runner | Mark::HarmlessProgram => None,
        Mark::SetUp => Some((Stage::SetUp, Mark::FILE)),
        Mark::Import(number) => Some((Stage::Import, number)),
        Mark::Test(number) => Some((Stage::Test, number)),
    }
}

fn violation(what: &str, allow: Option<&str>) -> Violation {
    Violation { what: what.to_owned(), allow: allow.map(str::to_owned), place: None }
}
