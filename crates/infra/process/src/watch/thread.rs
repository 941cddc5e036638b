//! A thread that is stopped in a system call: its memory, its descriptors and its process.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use testcraft_domain::text::decode;

/// Most paths are shorter, and no read of this size crosses into a page that may be missing.
const CHUNK: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Thread(pub(super) i32);

impl Thread {
    pub(super) fn read(self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: the local buffer is as long as the call is told.
        (unsafe { libc::process_vm_readv(self.0, &local, 1, &remote, 1, 0) } == bytes.len() as isize).then_some(())
    }

    pub(super) fn write(self, address: u64, bytes: &[u8]) -> Option<()> {
        let local = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: the local buffer is only read, and is as long as the call is told.
        (unsafe { libc::process_vm_writev(self.0, &local, 1, &remote, 1, 0) } == bytes.len() as isize).then_some(())
    }

    pub(super) fn word(self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| u64::from_ne_bytes(bytes))
    }

    /// The absolute path that a call means by a folder's descriptor and a name. No name means the descriptor itself.
    pub(super) fn path(self, folder: i32, name: u64) -> Option<PathBuf> {
        let name = if name == 0 { Vec::new() } else { self.text(name)? };
        let name = Path::new(OsStr::from_bytes(&name));
        // These mean something else in testcraft's own process.
        for (alias, entry) in [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")] {
            if let Ok(rest) = name.strip_prefix(alias) {
                return Some(self.entry(entry).join(rest));
            }
        }
        match folder {
            _ if name.is_absolute() => Some(name.to_owned()),
            libc::AT_FDCWD => Some(self.entry("cwd").read_link().ok()?.join(name)),
            _ => Some(self.descriptor(folder).filter(|path| path.is_absolute())?.join(name)),
        }
    }

    /// A path, or a name such as `socket:[1234]`.
    pub(super) fn descriptor(self, number: i32) -> Option<PathBuf> {
        self.entry(&format!("fd/{number}")).read_link().ok()
    }

    /// The ids of its process and of that one's parent.
    pub(super) fn lineage(self) -> Option<(i32, i32)> {
        let status = decode(&std::fs::read(self.entry("status")).ok()?);
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
        field("Tgid:").zip(field("PPid:"))
    }

    pub(super) fn entry(self, name: &str) -> PathBuf {
        Path::new("/proc").join(self.0.to_string()).join(name)
    }

    fn text(self, address: u64) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let (at, start) = (address + text.len() as u64, text.len());
            text.resize(start + (CHUNK - at % CHUNK) as usize, 0);
            self.read(at, &mut text[start..])?;
            if let Some(end) = text[start..].iter().position(|byte| *byte == 0) {
                text.truncate(start + end);
                return Some(text);
            }
        }
        None
    }
}
