//! Stops, for any sandboxed process, what Landlock and the network namespace do not on this machine.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::calls::{Access, Call};
use super::sockets::Sockets;
use super::thread::Thread;
use super::{KernelGaps, Reply};
use crate::Policy;
use crate::sandbox::ALWAYS_WRITABLE;
use crate::supervisor::check;

/// Enforces a policy's limits on writes and connections where the kernel cannot.
pub(super) struct Fallback {
    writable: Vec<PathBuf>,
    /// The namespace and Landlock leave some connections possible that the policy does not allow.
    guards_network: bool,
    gaps: KernelGaps,
}

impl Fallback {
    pub(super) fn new(policy: &Policy, gaps: KernelGaps) -> Self {
        let folders = policy.writable.iter().map(|folder| Access::Write.resolve(folder));
        let writable = folders.chain(ALWAYS_WRITABLE.map(PathBuf::from)).collect();
        Self { writable, guards_network: !policy.network && (gaps.network || gaps.sockets), gaps }
    }

    pub(super) fn answer(&self, thread: Thread, call: &Call, sockets: &Sockets) -> Reply {
        match call {
            // The kernel's own answer, that it exists, is what lets a program go on.
            Call::File(Access::MakeFolder | Access::Claim, path) if path.exists() => Reply::Proceed,
            Call::File(access, path) if access.changes() && !self.may_change(*access, path) => {
                Reply::Fail(libc::EACCES)
            }
            Call::Move { from, to, .. } if ![from, to].iter().all(|path| self.may_change(Access::Replace, path)) => {
                Reply::Fail(libc::EACCES)
            }
            // Landlock's first version refuses every move between two folders, so it is made from outside.
            Call::Move { from, to, is_link, flags } if self.gaps.moves => match relocate(from, to, *is_link, *flags) {
                Ok(()) => Reply::Return(0),
                Err(error) => Reply::Fail(error.raw_os_error().unwrap_or(libc::EINVAL)),
            },
            Call::Connect(address)
                if self.guards_network
                    && !sockets.is_own(thread, address, &|path| self.may_change(Access::Write, path)) =>
            {
                Reply::Fail(libc::ECONNREFUSED)
            }
            _ => Reply::Proceed,
        }
    }

    fn may_change(&self, access: Access, path: &Path) -> bool {
        let real = access.resolve(path);
        is_open_stream(path) || real.starts_with("/proc") || self.writable.iter().any(|folder| real.starts_with(folder))
    }
}

/// Whether the path is only a name for a stream that the process has open already.
pub(super) fn is_open_stream(path: &Path) -> bool {
    ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().any(|name| path == Path::new(name))
}

fn relocate(from: &Path, to: &Path, is_link: bool, flags: u32) -> io::Result<()> {
    if is_link {
        return std::fs::hard_link(from, to);
    }
    let (from, to) = (CString::new(from.as_os_str().as_bytes())?, CString::new(to.as_os_str().as_bytes())?);
    // SAFETY: a plain system call on terminated strings.
    check(unsafe {
        libc::syscall(libc::SYS_renameat2, libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), flags)
    })
}
