//! Which system calls stop for the watcher, and the seccomp program that says so.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use libc::{c_long, sock_filter};

use super::KernelGaps;
use super::calls::{CALLS, Shape};
use crate::Policy;
use crate::supervisor::check;

#[cfg(target_arch = "x86_64")]
pub(super) const ARCHITECTURE: Option<u32> = Some(0xc000_003e);
#[cfg(target_arch = "aarch64")]
pub(super) const ARCHITECTURE: Option<u32> = Some(0xc000_00b7);
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) const ARCHITECTURE: Option<u32> = None;

pub(super) const WRITE_FLAGS: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
/// Flags that no program combines. They let through the one message that hands the listener to the watcher.
const HANDOVER: i32 = libc::MSG_NOSIGNAL | libc::MSG_DONTROUTE | libc::MSG_CONFIRM;
const ROOM_FOR_A_DESCRIPTOR: usize = 3;

/// A seccomp program, and the socket over which its listener goes to the watcher.
pub(crate) struct Filter {
    program: Vec<sock_filter>,
    socket: OwnedFd,
}

impl Filter {
    pub(super) fn new(policy: &Policy, gaps: KernelGaps, socket: UnixStream) -> Self {
        let sees_all = policy.bounds.is_some();
        let is_wanted = |shape: &Shape| match shape {
            _ if sees_all => true,
            // No version of Landlock covers a file's mode, owner and times, and only newer ones its length.
            Shape::Attributes(_) => true,
            Shape::Move { .. } => gaps.writes || gaps.moves,
            Shape::Open(..) | Shape::OpenHow | Shape::Write(_) | Shape::MakeFolder(_) => gaps.writes,
            Shape::Connect | Shape::SendTo | Shape::SendMessage | Shape::Bind | Shape::Listen => {
                !policy.network && (gaps.network || gaps.sockets)
            }
            _ => false,
        };
        let (allow, notify) = (answer(libc::SECCOMP_RET_ALLOW), answer(libc::SECCOMP_RET_USER_NOTIF));
        let missing = answer(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
        let foreign = if sees_all { missing } else { allow };
        let mut program = vec![load(4), jump(libc::BPF_JEQ, ARCHITECTURE.unwrap_or(0), 1, 0), foreign, load(0)];
        // The operations of a ring are no system calls. Whoever uses one can do without.
        program.extend([jump(libc::BPF_JEQ, libc::SYS_io_uring_setup as u32, 0, 1), missing]);
        for (number, shape) in CALLS.iter().filter(|(_, shape)| is_wanted(shape)) {
            let only_if =
                |index, test, value: i32| vec![argument(index), jump(test, value as u32, 0, 1), notify, allow];
            let unless = |index, test, value: i32| vec![argument(index), jump(test, value as u32, 1, 0), notify, allow];
            let body = match shape {
                Shape::Open(_, flags) if !sees_all => only_if(*flags, libc::BPF_JSET, WRITE_FLAGS),
                // With this flag, it is about a file that is open already.
                Shape::Stat(flags) => unless(*flags, libc::BPF_JSET, libc::AT_EMPTY_PATH),
                Shape::SendTo => unless(5, libc::BPF_JEQ, 0),
                Shape::SendMessage => unless(2, libc::BPF_JEQ, HANDOVER),
                _ => vec![notify],
            };
            program.push(jump(libc::BPF_JEQ, *number as u32, 0, body.len() as u8));
            program.extend(body);
        }
        program.push(allow);
        Self { program, socket: socket.into() }
    }

    /// Runs between fork and exec.
    pub(crate) fn install(&self) -> io::Result<()> {
        let program = libc::sock_fprog { len: self.program.len() as u16, filter: self.program.as_ptr().cast_mut() };
        // SAFETY: plain system calls, with pointers to locals. The listener closes on exec.
        unsafe {
            let attach =
                |flags: libc::c_ulong| libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
            // Without the second flag, which Linux 5.19 brought, a timer's signal can cut a watched call short.
            let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
            let mut listener: c_long = attach(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
            if listener < 0 {
                listener = attach(flags);
            }
            check(listener)?;
            with_message(|message| {
                let header = libc::CMSG_FIRSTHDR(message);
                ((*header).cmsg_level, (*header).cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
                (*header).cmsg_len = libc::CMSG_LEN(size_of::<i32>() as u32) as _;
                libc::CMSG_DATA(header).cast::<i32>().write_unaligned(listener as i32);
                check(libc::sendmsg(self.socket.as_raw_fd(), message, HANDOVER) as i64)
            })
        }
    }
}

/// None if the process ended before it had installed its filter.
pub(super) fn receive_listener(socket: &UnixStream) -> Option<OwnedFd> {
    // SAFETY: the kernel fills in the message's own buffers, and the descriptor in it is new.
    with_message(|message| unsafe {
        while libc::recvmsg(socket.as_raw_fd(), message, libc::MSG_CMSG_CLOEXEC) < 0 {
            (io::Error::last_os_error().kind() == io::ErrorKind::Interrupted).then_some(())?;
        }
        let header = libc::CMSG_FIRSTHDR(message).as_ref()?;
        Some(std::os::fd::FromRawFd::from_raw_fd(libc::CMSG_DATA(header).cast::<i32>().read_unaligned()))
    })
}

/// A message of one byte, with room for one descriptor.
fn with_message<R>(work: impl FnOnce(&mut libc::msghdr) -> R) -> R {
    let (mut byte, mut control) = (0u8, [0u64; ROOM_FOR_A_DESCRIPTOR]);
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // SAFETY: all zeroes is an empty message.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
    (message.msg_control, message.msg_controllen) = (control.as_mut_ptr().cast(), size_of_val(&control) as _);
    work(&mut message)
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

/// Its lower half.
fn argument(index: usize) -> sock_filter {
    load(16 + 8 * index as u32)
}

/// Skips so many instructions if the test holds, and so many if not.
fn jump(test: u32, value: u32, if_so: u8, if_not: u8) -> sock_filter {
    sock_filter { code: (libc::BPF_JMP | test | libc::BPF_K) as u16, jt: if_so, jf: if_not, k: value }
}

fn answer(action: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: action }
}
