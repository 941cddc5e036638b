//! Turns a stopped system call into what it is about: a file, an address or a process.

use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use libc::c_long;
use testcraft_domain::Mark;

use super::filter::WRITE_FLAGS;
use super::thread::Thread;

/// Linux 6.6 and 6.13 brought these, under one number on all architectures.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;

/// Which arguments name a file.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Path(usize),
    /// A folder's descriptor, and after it a path from there.
    At(usize),
    Descriptor,
}

/// How a call's arguments are read.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Look(Place),
    List,
    /// With the index of its flags.
    Stat(usize),
    Open(Place, usize),
    OpenHow,
    /// Makes or removes a name, and does not follow it.
    Write(Place),
    Attributes(Place),
    MakeFolder(Place),
    Move {
        from: Place,
        to: Place,
        is_link: bool,
    },
    Connect,
    SendTo,
    SendMessage,
    Bind,
    Listen,
    Start,
    Signal,
    Administer,
    Uname,
    Sysinfo,
    Affinity,
}

pub(super) static CALLS: LazyLock<Vec<(c_long, Shape)>> = LazyLock::new(|| {
    use libc::*;

    use self::Place::{At, Descriptor, Path};
    use self::Shape::*;
    let mut calls = Vec::new();
    let mut add = |shape, numbers: &[c_long]| calls.extend(numbers.iter().map(|number| (*number, shape)));
    add(Stat(3), &[SYS_newfstatat]);
    add(Stat(2), &[SYS_statx]);
    add(Open(At(0), 2), &[SYS_openat]);
    add(List, &[SYS_getdents64]);
    add(OpenHow, &[SYS_openat2]);
    add(Look(At(0)), &[SYS_faccessat, SYS_faccessat2, SYS_readlinkat]);
    add(Look(Path(0)), &[SYS_chdir, SYS_statfs]);
    add(Look(Path(1)), &[SYS_inotify_add_watch]);
    add(Write(At(0)), &[SYS_unlinkat, SYS_mknodat]);
    add(Write(At(1)), &[SYS_symlinkat]);
    add(MakeFolder(At(0)), &[SYS_mkdirat]);
    add(Attributes(At(0)), &[SYS_fchmodat, FCHMODAT2, SYS_fchownat, SYS_utimensat, SETXATTRAT, REMOVEXATTRAT]);
    add(Attributes(Path(0)), &[SYS_truncate, SYS_setxattr, SYS_lsetxattr, SYS_removexattr, SYS_lremovexattr]);
    add(Attributes(Descriptor), &[SYS_fchmod, SYS_fchown, SYS_fsetxattr, SYS_fremovexattr]);
    add(Move { from: At(0), to: At(2), is_link: false }, &[SYS_renameat, SYS_renameat2]);
    add(Move { from: At(0), to: At(2), is_link: true }, &[SYS_linkat]);
    add(Connect, &[SYS_connect]);
    add(SendTo, &[SYS_sendto]);
    add(SendMessage, &[SYS_sendmsg, SYS_sendmmsg]);
    add(Bind, &[SYS_bind]);
    add(Listen, &[SYS_listen]);
    add(Start, &[SYS_execve, SYS_execveat]);
    add(Signal, &[SYS_kill, SYS_tgkill, SYS_pidfd_open]);
    add(Administer, &[SYS_mount, SYS_umount2, SYS_reboot, SYS_sethostname, SYS_settimeofday, SYS_clock_settime]);
    add(
        Administer,
        &[SYS_ptrace, SYS_msgget, SYS_semget, SYS_shmget, SYS_mq_open, SYS_mq_unlink, SYS_add_key, SYS_keyctl],
    );
    add(Uname, &[SYS_uname]);
    add(Sysinfo, &[SYS_sysinfo]);
    add(Affinity, &[SYS_sched_getaffinity]);
    #[cfg(target_arch = "x86_64")]
    {
        add(Look(Path(0)), &[SYS_stat, SYS_lstat, SYS_access, SYS_readlink]);
        add(List, &[SYS_getdents]);
        add(Open(Path(0), 1), &[SYS_open]);
        add(Write(Path(0)), &[SYS_unlink, SYS_rmdir, SYS_mknod]);
        add(Write(Path(1)), &[SYS_symlink]);
        add(MakeFolder(Path(0)), &[SYS_mkdir]);
        add(Attributes(Path(0)), &[SYS_creat, SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes]);
        add(Attributes(At(0)), &[SYS_futimesat]);
        add(Move { from: Path(0), to: Path(1), is_link: false }, &[SYS_rename]);
        add(Move { from: Path(0), to: Path(1), is_link: true }, &[SYS_link]);
    }
    calls
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Call {
    /// The path is absolute, and may still lead through links.
    File(Access, PathBuf),
    Move {
        from: PathBuf,
        to: PathBuf,
        is_link: bool,
        flags: u32,
    },
    Connect(Address),
    /// With the socket's descriptor.
    Bind(i32, Address),
    Listen(i32),
    Start,
    Signal(i32),
    Mark(Mark),
    Administer,
    /// With where the answer goes.
    Uname(u64),
    Sysinfo(u64),
    Affinity {
        length: usize,
        answer: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    /// Asks whether it is there, or what it is.
    Stat,
    Read,
    List,
    /// Changes what the path leads to.
    Write,
    /// Makes or removes the name itself, even if it is a link.
    Replace,
    MakeFolder,
    /// Makes a name that must be new, for the owner alone, as `mkdtemp` and `mkstemp` do.
    Claim,
    /// Makes a file without a name in this folder.
    Unnamed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Address {
    Internet(SocketAddr),
    File(PathBuf),
    Abstract(Vec<u8>),
    /// Netlink, or an address that ends a connection.
    Kernel,
    Other,
}

/// None if the call names nothing, as with a bad pointer, which the kernel will refuse by itself.
pub(super) fn decode(thread: Thread, number: c_long, args: [u64; 6]) -> Option<Call> {
    let (_, shape) = CALLS.iter().find(|(known, _)| *known == number)?;
    let path = |place: Place| match place {
        Place::Path(index) => thread.path(libc::AT_FDCWD, args[index]),
        Place::At(index) => thread.path(args[index] as i32, args[index + 1]),
        Place::Descriptor => thread.path(args[0] as i32, 0),
    };
    let after = |place: Place| if let Place::At(index) = place { args[index + 2] } else { args[1] };
    let file = |access, place| Some(Call::File(access, path(place)?));
    match *shape {
        Shape::Look(place) => file(Access::Stat, place),
        Shape::List => file(Access::List, Place::Descriptor),
        Shape::Stat(_) => file(Access::Stat, Place::At(0)),
        Shape::Open(place, flags) => file(opening(args[flags], args[flags + 1]), place),
        Shape::OpenHow => file(opening(thread.word(args[2])?, thread.word(args[2] + 8)?), Place::At(0)),
        Shape::Write(place) => file(Access::Replace, place),
        Shape::Attributes(place) => file(Access::Write, place),
        Shape::MakeFolder(place) => {
            file(if after(place) & 0o777 == 0o700 { Access::Claim } else { Access::MakeFolder }, place)
        }
        Shape::Move { from, to, is_link } => {
            let flags = if number == libc::SYS_renameat2 { args[4] as u32 } else { 0 };
            Some(Call::Move { from: path(from)?, to: path(to)?, is_link, flags })
        }
        Shape::Connect => address(thread, args[1], args[2]).map(Call::Connect),
        Shape::SendTo => address(thread, args[4], args[5]).map(Call::Connect),
        Shape::SendMessage => address(thread, thread.word(args[1])?, thread.word(args[1] + 8)?).map(Call::Connect),
        Shape::Bind => Some(Call::Bind(args[0] as i32, address(thread, args[1], args[2])?)),
        Shape::Listen => Some(Call::Listen(args[0] as i32)),
        Shape::Start => Some(Call::Start),
        Shape::Signal => Some(Mark::from_process_id(args[0] as i32).map_or(Call::Signal(args[0] as i32), Call::Mark)),
        Shape::Administer => Some(Call::Administer),
        Shape::Sysinfo => Some(Call::Sysinfo(args[0])),
        Shape::Uname => Some(Call::Uname(args[0])),
        Shape::Affinity => Some(Call::Affinity { length: args[1] as u32 as usize, answer: args[2] }),
    }
}

fn opening(flags: u64, mode: u64) -> Access {
    let has = |wanted: i32| flags as i32 & wanted == wanted;
    match flags as i32 & WRITE_FLAGS {
        _ if has(libc::O_PATH) => Access::Stat,
        _ if has(libc::O_TMPFILE) => Access::Unnamed,
        _ if has(libc::O_CREAT | libc::O_EXCL) && mode & 0o777 == 0o600 => Access::Claim,
        0 => Access::Read,
        _ => Access::Write,
    }
}

fn address(thread: Thread, pointer: u64, length: u64) -> Option<Address> {
    let mut bytes = vec![0; (length as u32 as usize).min(size_of::<libc::sockaddr_storage>())];
    thread.read(pointer, &mut bytes)?;
    let (family, rest) = bytes.split_first_chunk::<2>()?;
    let internet = |ip: IpAddr| {
        Some(Address::Internet(SocketAddr::new(ip.to_canonical(), u16::from_be_bytes(*rest.first_chunk()?))))
    };
    match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => internet(IpAddr::from(*rest.get(2..)?.first_chunk::<4>()?)),
        libc::AF_INET6 => internet(IpAddr::from(*rest.get(6..)?.first_chunk::<16>()?)),
        libc::AF_UNIX if rest.first().is_none_or(|first| *first == 0) => Some(Address::Abstract(rest.to_vec())),
        libc::AF_UNIX => {
            let name = Path::new(OsStr::from_bytes(rest.split(|byte| *byte == 0).next()?));
            Some(Address::File(thread.path(libc::AT_FDCWD, 0)?.join(name)))
        }
        libc::AF_NETLINK | libc::AF_UNSPEC => Some(Address::Kernel),
        _ => Some(Address::Other),
    }
}

impl Access {
    pub(super) fn changes(self) -> bool {
        !matches!(self, Self::Stat | Self::Read | Self::List)
    }

    /// The file that the call would reach, with links followed as far as they exist.
    pub(super) fn resolve(self, path: &Path) -> PathBuf {
        let follows_last = !matches!(self, Self::Replace | Self::MakeFolder | Self::Claim);
        let mut parts = path.ancestors().skip(usize::from(!follows_last && path.file_name().is_some()));
        let existing = parts.find_map(|part| Some((part.canonicalize().ok()?, path.strip_prefix(part).ok()?)));
        let (mut real, rest) = existing.unwrap_or((PathBuf::new(), path));
        for part in rest.components() {
            if part == Component::ParentDir { _ = real.pop() } else { real.push(part) }
        }
        real
    }
}
