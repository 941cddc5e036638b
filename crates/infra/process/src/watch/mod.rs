//! Watches a sandboxed process at its system calls, so that Python, native code, Go and Node.js are seen alike.
//!
//! A seccomp filter stops the calls that name a file, an address or a process, and a thread of testcraft's answers each.
//! That needs no privileges. It guards against accidents and not against malice: a process could change a path after
//! the watcher has read it, which is why Landlock still does the blocking where it can.

mod calls;
mod fake_machine;
mod fallback;
mod files;
mod filter;
mod monitor;
mod sockets;
mod thread;

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::thread::JoinHandle;

use self::calls::Call;
use self::fallback::Fallback;
pub(crate) use self::filter::Filter;
use self::monitor::TestMonitor;
use self::sockets::Sockets;
use self::thread::Thread;
use crate::Policy;

/// The requests `SECCOMP_IOCTL_NOTIF_*`.
const RECEIVE: u32 = 0xc050_2100;
const SEND: u32 = 0xc018_2101;
const SET_FLAGS: u32 = 0x4008_2104;
/// Runs the watcher on the core of the stopped thread, which makes a call several times cheaper.
const SYNC_WAKE_UP: u64 = 1;

/// What Landlock and the network namespace cannot do on this machine.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KernelGaps {
    pub(crate) writes: bool,
    /// Landlock is there, but cannot allow a move between two folders.
    pub(crate) moves: bool,
    pub(crate) network: bool,
    pub(crate) sockets: bool,
}

/// What the watcher tells the kernel to do with a stopped call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reply {
    Proceed,
    Fail(i32),
    /// The watcher has done the call's work.
    Return(i64),
}

/// The thread that answers one process and its descendants. Once it is dropped, all that it saw has been reported.
#[derive(Default)]
pub(crate) struct Watcher(Option<(UnixStream, JoinHandle<()>)>);

impl Watcher {
    /// Starts the thread, and returns the filter that the process must install, if watching is possible.
    pub(crate) fn start(policy: &Policy, gaps: KernelGaps) -> io::Result<(Option<Filter>, Self)> {
        if !is_possible() {
            return Ok((None, Self(None)));
        }
        let (fallback, mut monitor, mut sockets) =
            (Fallback::new(policy, gaps), TestMonitor::new(policy), Sockets::new(policy));
        let ((ours, theirs), (stopper, stop)) = (UnixStream::pair()?, UnixStream::pair()?);
        let thread = std::thread::Builder::new().name("watcher".into()).spawn(move || {
            serve(&ours, &stop, &mut |thread, call| {
                match call {
                    Call::Bind(socket, address) => sockets.note(thread, *socket, Some(address)),
                    Call::Listen(socket) => sockets.note(thread, *socket, None),
                    _ => {}
                }
                let checked = monitor.as_mut().and_then(|monitor| monitor.answer(thread, call, &sockets));
                checked.unwrap_or_else(|| fallback.answer(thread, call, &sockets))
            });
            monitor.iter_mut().for_each(TestMonitor::finish);
        })?;
        Ok((Some(Filter::new(policy, gaps, theirs)), Self(Some((stopper, thread)))))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if let Some((socket, thread)) = self.0.take() {
            // Either can only fail if the thread has ended already.
            let _ = socket.shutdown(Shutdown::Both);
            let _ = thread.join();
        }
    }
}

/// Whether calls can be watched, found by trying: a container may forbid the filter, have a watcher of its own, or
/// keep memory from being read.
pub(crate) fn is_possible() -> bool {
    const PROBE_ERROR: i32 = libc::ENOTUNIQ;
    static FOUND: OnceLock<bool> = OnceLock::new();
    let attempt = || {
        let ((ours, theirs), (stopper, stop)) = (UnixStream::pair().ok()?, UnixStream::pair().ok()?);
        let filter = Filter::new(&Policy::default(), KernelGaps { writes: true, ..KernelGaps::default() }, theirs);
        // SAFETY: the forked child makes only system calls, and then exits.
        let child = unsafe {
            let child = libc::fork();
            if child == 0 {
                let is_installed = libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && filter.install().is_ok();
                // The first call must be let through, and the second be understood.
                let is_seen = is_installed
                    && libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY) >= 0
                    && libc::rmdir(c".".as_ptr()) < 0
                    && io::Error::last_os_error().raw_os_error() == Some(PROBE_ERROR);
                libc::_exit(i32::from(!is_seen));
            }
            child
        };
        drop(filter);
        std::thread::scope(|scope| {
            let answer = |_, call: &Call| match call {
                Call::File(calls::Access::Replace, _) => Reply::Fail(PROBE_ERROR),
                _ => Reply::Proceed,
            };
            scope.spawn(move || serve(&ours, &stop, &mut { answer }));
            let mut status = 1;
            // SAFETY: a plain system call, with a pointer to a local.
            let has_ended = child > 0 && unsafe { libc::waitpid(child, &mut status, 0) } == child;
            stopper.shutdown(Shutdown::Both).ok().filter(|()| has_ended && status == 0)
        })
    };
    *FOUND.get_or_init(|| filter::ARCHITECTURE.is_some() && attempt().is_some())
}

/// Answers each stopped call, until the processes are gone or `stop` is shut down.
fn serve(socket: &UnixStream, stop: &UnixStream, answer: &mut dyn FnMut(Thread, &Call) -> Reply) {
    let Some(listener) = wait_for(socket.as_raw_fd(), stop).and_then(|()| filter::receive_listener(socket)) else {
        return;
    };
    // SAFETY: a plain system call. An older kernel refuses it, and is only slower.
    unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS as _, SYNC_WAKE_UP) };
    while wait_for(listener.as_raw_fd(), stop).is_some() {
        // SAFETY: all zeroes is what the kernel asks for, and it fills in no more than the structure.
        let mut stopped: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        if unsafe { libc::ioctl(listener.as_raw_fd(), RECEIVE as _, &mut stopped) } < 0 {
            continue; // The thread was killed meanwhile.
        }
        let thread = Thread(stopped.pid as i32);
        let call = calls::decode(thread, stopped.data.nr.into(), stopped.data.args);
        let (val, error, flags) = match call.map_or(Reply::Proceed, |call| answer(thread, &call)) {
            Reply::Proceed => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Fail(error) => (0, -error, 0),
            Reply::Return(value) => (value, 0, 0),
        };
        let mut reply = libc::seccomp_notif_resp { id: stopped.id, val, error, flags };
        // SAFETY: a plain system call, with a pointer to a local.
        let is_refused = unsafe { libc::ioctl(listener.as_raw_fd(), SEND as _, &mut reply) } < 0;
        // A thread that was killed needs no answer. After any other error, it must not wait for one.
        if is_refused && io::Error::last_os_error().raw_os_error() != Some(libc::ENOENT) {
            return;
        }
    }
}

/// Waits until the descriptor can be read. Returns `None` if nothing more will come.
fn wait_for(descriptor: RawFd, stop: &UnixStream) -> Option<()> {
    let mut watched = [descriptor, stop.as_raw_fd()].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    // SAFETY: the array is as long as the call is told.
    while unsafe { libc::poll(watched.as_mut_ptr(), 2, -1) } < 0 {
        (io::Error::last_os_error().kind() == io::ErrorKind::Interrupted).then_some(())?;
    }
    (watched[0].revents & libc::POLLIN != 0 && watched[1].revents == 0).then_some(())
}
