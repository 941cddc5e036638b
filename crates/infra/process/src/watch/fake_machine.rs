//! Answers a process's questions about its host, its memory and its cores as another machine would.

use testcraft_domain::{Machine, text};

use super::Reply;
use super::calls::Call;
use super::thread::Thread;

/// The length of each field of `struct utsname`: the system, the host, the release, the version and more.
const FIELD: usize = 65;

pub(super) fn answer(machine: &Machine, thread: Thread, call: &Call) -> Option<Reply> {
    match *call {
        Call::Uname(answer) => {
            let mut names = [[0u8; FIELD]; 6];
            // SAFETY: the array has the layout of the structure.
            unsafe { libc::uname(names.as_mut_ptr().cast()) };
            // Runtimes choose their system calls by the release's numbers, so those stay.
            let release = text::decode(&names[2]).split(['-', '+', '\0']).next().unwrap_or_default().to_owned();
            for (field, value) in [
                (1, machine.host.to_owned()),
                (2, format!("{release}-{}", machine.host)),
                (3, format!("#{}", machine.cores)),
            ] {
                names[field] = [0; FIELD];
                names[field].iter_mut().take(FIELD - 1).zip(value.bytes()).for_each(|(slot, byte)| *slot = byte);
            }
            thread.write(answer, names.as_flattened()).map(|()| Reply::Return(0))
        }
        Call::Sysinfo(answer) => {
            let mut bytes = [0u8; size_of::<libc::sysinfo>()];
            // SAFETY: the kernel fills in that many bytes, and needs no alignment.
            unsafe { libc::syscall(libc::SYS_sysinfo, bytes.as_mut_ptr()) };
            // Never less than there is, since runtimes size their heaps by it.
            let unit = &mut bytes[std::mem::offset_of!(libc::sysinfo, mem_unit)..][..size_of::<u32>()];
            unit.copy_from_slice(&(u32::from(machine.cores) + 1).to_ne_bytes());
            thread.write(answer, &bytes).map(|()| Reply::Return(0))
        }
        Call::Affinity { length, answer } => {
            let mask = (u64::MAX >> (64 - machine.cores.clamp(1, 64))).to_ne_bytes();
            thread.write(answer, mask.get(..mask.len()).filter(|_| length >= mask.len())?).map(|()| Reply::Return(8))
        }
        _ => None,
    }
}
