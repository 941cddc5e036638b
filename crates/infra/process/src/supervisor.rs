//! A small process between testcraft and each child. It adopts the child's orphans and kills them all
//! when the child ends or when the lifeline, a pipe from testcraft, closes. Since a pipe closes even when
//! testcraft is killed, nothing is ever left behind.
//!
//! All of this runs between fork and exec, so it allocates nothing and takes no lock.

use std::ffi::CStr;
use std::io;
use std::os::fd::RawFd;

const CHANNEL: RawFd = 3;
const POLL_MILLISECONDS: i32 = 4;

pub(crate) fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Forks. Returns in the child, which goes on to exec; the parent supervises it and never returns.
pub(crate) fn split(lifeline: RawFd, heartbeat: Option<&CStr>) -> io::Result<()> {
    // SAFETY: plain system calls, in a process that has one thread.
    unsafe {
        #[cfg(target_os = "linux")]
        check(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1))?;
        touch_heartbeat(heartbeat, Some(0));
        let child = libc::fork();
        check(child)?;
        if child > 0 {
            supervise(child, lifeline, heartbeat);
        }
        #[cfg(target_os = "linux")]
        check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))?;
        check(libc::setsid())
    }
}

pub(crate) fn pass_channel(socket: RawFd) -> io::Result<()> {
    // SAFETY: plain system calls on an open descriptor.
    unsafe {
        check(libc::dup2(socket, CHANNEL))?;
        check(libc::fcntl(CHANNEL, libc::F_SETFD, 0))
    }
}

fn supervise(child: libc::pid_t, lifeline: RawFd, heartbeat: Option<&CStr>) -> ! {
    // SAFETY: plain system calls, with pointers to locals.
    unsafe {
        libc::dup2(lifeline, 0);
        close_from(1);
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_NAME, c"tc-supervisor".as_ptr());
        let mut status = 0;
        let code = loop {
            touch_heartbeat(heartbeat, None);
            let ended = libc::waitpid(-1, &mut status, libc::WNOHANG);
            if ended == child {
                break if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { 128 + libc::WTERMSIG(status) };
            }
            let mut watched = libc::pollfd { fd: 0, events: libc::POLLIN, revents: 0 };
            if ended <= 0 && libc::poll(&mut watched, 1, POLL_MILLISECONDS) > 0 {
                libc::kill(child, libc::SIGKILL);
                break 128 + libc::SIGKILL;
            }
        };
        libc::kill(-child, libc::SIGKILL);
        // Each death hands us that process's own children, so go on until there are none.
        while kill_children() && libc::waitpid(-1, &mut status, 0) > 0 {}
        touch_heartbeat(heartbeat, Some(1));
        libc::_exit(code)
    }
}

fn touch_heartbeat(heartbeat: Option<&CStr>, length: Option<libc::off_t>) {
    let Some(path) = heartbeat else { return };
    // SAFETY: plain system calls on a terminated string; no times means now.
    unsafe {
        if let Some(length) = length {
            libc::truncate(path.as_ptr(), length);
        }
        libc::utimes(path.as_ptr(), std::ptr::null());
    }
}

/// Says whether there were any.
fn kill_children() -> bool {
    let mut list = [0u8; 4096];
    // SAFETY: the buffer is as long as the read is told.
    let length = unsafe {
        let file = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
        let length = libc::read(file, list.as_mut_ptr().cast(), list.len());
        libc::close(file);
        length
    };
    let list = &list[..usize::try_from(length).unwrap_or(0)];
    // A number without its space was cut short by the buffer, and waits for the next round.
    for word in list.split_inclusive(|byte| *byte == b' ').filter_map(|word| word.strip_suffix(b" ")) {
        if let Some(pid) = str::from_utf8(word).ok().and_then(|digits| digits.parse().ok()) {
            // SAFETY: a child keeps its id until we reap it.
            unsafe { libc::kill(pid, libc::SIGKILL) };
        }
    }
    !list.is_empty()
}

/// The supervisor must not hold open the pipes of testcraft's other children.
fn close_from(first: RawFd) {
    // SAFETY: nothing in this process uses those descriptors again.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, first, libc::c_uint::MAX, 0) == 0 {
            return;
        }
        for descriptor in first..4096 {
            libc::close(descriptor);
        }
    }
}
