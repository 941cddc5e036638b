//! Confines writes with read-only mounts, for a process that must be able to mount, which Landlock forbids.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null;

use crate::sandbox::{ALWAYS_WRITABLE, Identity};
use crate::supervisor::check;

/// `struct mount_attr`, of which only the first two fields are used.
type Attributes = [u64; 4];
const READ_ONLY: u64 = 1;
const MAKE_READ_ONLY: Attributes = [READ_ONLY, 0, 0, 0];
const MAKE_WRITABLE: Attributes = [0, READ_ONLY, 0, 0];

/// A view of the file system in which only some paths can be changed.
pub(crate) struct Mounts {
    identity: Identity,
    writable: Vec<CString>,
}

impl Mounts {
    pub(crate) fn new<'a>(writable: impl Iterator<Item = &'a Path>) -> io::Result<Self> {
        // A device can be written on any mount.
        let shared = ALWAYS_WRITABLE.map(Path::new).into_iter().filter(|path| path.ends_with("shm"));
        let mut paths = Vec::from_iter(writable.chain(shared).filter_map(|path| path.canonicalize().ok()));
        // Each mount is a file system to `rename`, so there are no more than it takes.
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        let writable = paths.iter().map(|path| CString::new(path.as_os_str().as_bytes())).collect::<Result<_, _>>()?;
        Ok(Self { identity: Identity::current(), writable })
    }

    /// Runs between fork and exec.
    pub(crate) fn enter(&self) -> io::Result<()> {
        let mut folder = [0; libc::PATH_MAX as usize];
        self.unshare()?;
        // SAFETY: plain system calls on terminated strings, and on a buffer that is as long as the call is told.
        unsafe {
            check(libc::syscall(libc::SYS_getcwd, folder.as_mut_ptr(), folder.len()))?;
            check(libc::mount(null(), c"/".as_ptr(), null(), libc::MS_REC | libc::MS_PRIVATE, null()))?;
            set_attributes(c"/", libc::AT_RECURSIVE, &MAKE_READ_ONLY)?;
            // A new user namespace is set up by writing there.
            set_attributes(c"/proc", 0, &MAKE_WRITABLE)?;
            for path in &self.writable {
                // A path that has gone since, or that was read-only before, just stays closed.
                if libc::mount(path.as_ptr(), path.as_ptr(), null(), libc::MS_BIND | libc::MS_REC, null()) == 0 {
                    let _ = set_attributes(path, libc::AT_RECURSIVE, &MAKE_WRITABLE)
                        .or_else(|_| set_attributes(path, 0, &MAKE_WRITABLE));
                }
            }
            // The working folder still lies on the mount that is now covered.
            check(libc::chdir(folder.as_ptr()))?;
        }
        // The kernel locks the mounts that a namespace inherits, so that not even root can make them writable again.
        self.unshare()
    }

    fn unshare(&self) -> io::Result<()> {
        self.identity.assume()?;
        // SAFETY: a plain system call.
        check(unsafe { libc::unshare(libc::CLONE_NEWNS) })
    }
}

fn set_attributes(path: &CStr, flags: libc::c_int, attributes: &Attributes) -> io::Result<()> {
    // SAFETY: the string is terminated, and the structure is as long as the call is told.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            attributes.as_ptr(),
            size_of::<Attributes>(),
        )
    })
}
