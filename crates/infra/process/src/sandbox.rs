//! Landlock confines writes, signals and other programs' sockets; a network namespace cuts the network.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::OnceLock;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};
use testcraft_domain::Confinement;

use crate::Policy;
use crate::supervisor::check;

/// `/dev/shm` holds the semaphores of `multiprocessing`.
const ALWAYS_WRITABLE: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/shm", "/dev/ptmx", "/dev/pts"];
const LARGEST_FILE: libc::rlim_t = 2 << 30;

/// What this kernel enforces, found by trying it.
pub fn confinement() -> Confinement {
    static FOUND: OnceLock<Confinement> = OnceLock::new();
    let handles = |access: AccessFs| {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(access).and_then(Ruleset::create).is_ok()
    };
    *FOUND.get_or_init(|| Confinement {
        writes: handles(AccessFs::WriteFile),
        network: Identity::current().can_leave_network(),
        sockets: handles(AccessFs::ResolveUnix),
    })
}

/// A policy made ready to be entered between fork and exec, where nothing may allocate.
pub(crate) struct Prepared {
    ruleset: Option<OwnedFd>,
    without_network: Option<Identity>,
}

impl Prepared {
    pub(crate) fn new(policy: &Policy) -> io::Result<Self> {
        Ok(Self {
            ruleset: ruleset(policy).map_err(io::Error::other)?,
            without_network: (!policy.network && confinement().network).then(Identity::current),
        })
    }

    pub(crate) fn enter(&self) -> io::Result<()> {
        self.without_network.iter().try_for_each(Identity::leave_network)?;
        // SAFETY: plain system calls, with pointers to locals.
        unsafe {
            // Failing means that the limit is lower already.
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: LARGEST_FILE, rlim_max: LARGEST_FILE });
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            if let Some(ruleset) = &self.ruleset {
                check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
                check(libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0))?;
            }
        }
        Ok(())
    }
}

fn ruleset(policy: &Policy) -> Result<Option<OwnedFd>, RulesetError> {
    let mut handled = AccessFs::from_write(ABI::V3);
    if !policy.network {
        handled |= AccessFs::ResolveUnix;
    }
    let created = Ruleset::default().handle_access(handled)?.scope(Scope::Signal)?.create()?;
    let with_devices = created.add_rules(path_beneath_rules(ALWAYS_WRITABLE, handled))?;
    Ok(with_devices.add_rules(path_beneath_rules(&policy.writable, handled))?.into())
}

/// The lines that keep our user and group in a new user namespace.
struct Identity {
    user: String,
    group: String,
}

impl Identity {
    fn current() -> Self {
        // SAFETY: these calls cannot fail.
        let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
        Self { user: format!("{user} {user} 1"), group: format!("{group} {group} 1") }
    }

    fn can_leave_network(&self) -> bool {
        // SAFETY: the forked child makes only system calls, and then exits.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::_exit(i32::from(self.leave_network().is_err()));
            }
            let mut status = 1;
            child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0
        }
    }

    /// Moves to a network of our own, in which only a private loopback exists.
    fn leave_network(&self) -> io::Result<()> {
        // SAFETY: plain system calls, with pointers to locals.
        unsafe {
            if libc::unshare(libc::CLONE_NEWNET) != 0 {
                check(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET))?;
                write_to(c"/proc/self/setgroups", "deny")?;
                write_to(c"/proc/self/uid_map", &self.user)?;
                write_to(c"/proc/self/gid_map", &self.group)?;
            }
            let socket = libc::socket(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0);
            let mut loopback: libc::ifreq = std::mem::zeroed();
            loopback.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
            loopback.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as libc::c_short;
            check(libc::ioctl(socket, libc::SIOCSIFFLAGS as _, &loopback))
        }
    }
}

fn write_to(path: &CStr, text: &str) -> io::Result<()> {
    // SAFETY: the pointers are valid for the lengths given. The descriptor closes on exec.
    unsafe {
        let file = libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC);
        check(libc::write(file, text.as_ptr().cast(), text.len()) as i64)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::os::unix::net::UnixListener;
    use std::time::Duration;

    use testcraft_domain::Cancel;

    use super::*;
    use crate::{Command, run};

    fn python_succeeds(script: &str, policy: Option<Policy>) -> bool {
        let command = Command { sandbox: policy, ..Command::new("python3", ["-c", script]) };
        run(&command, Duration::from_secs(60), &Cancel::default()).unwrap().succeeded()
    }

    #[test]
    fn writes_are_confined_exactly_where_that_is_claimed() {
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let policy = Policy { writable: vec![inside.path().into()], network: false };
        let writes = |folder: &std::path::Path| {
            python_succeeds(&format!("open({:?}, 'w')", folder.join("new")), Some(policy.clone()))
        };
        assert!(writes(inside.path()));
        assert_eq!(writes(outside.path()), !confinement().writes);
    }

    #[test]
    fn the_hosts_listeners_are_out_of_reach_exactly_where_that_is_claimed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("service.sock");
        let (tcp, _unix) = (TcpListener::bind("127.0.0.1:0").unwrap(), UnixListener::bind(&path).unwrap());
        let by_port =
            format!("import socket; socket.create_connection(('127.0.0.1', {}))", tcp.local_addr().unwrap().port());
        let by_path = format!("import socket; socket.socket(socket.AF_UNIX).connect({path:?})");
        for (script, is_cut) in [(by_port, confinement().network), (by_path, confinement().sockets)] {
            assert_eq!(python_succeeds(&script, Some(Policy::default())), !is_cut, "{script}");
            assert!(python_succeeds(&script, Some(Policy { network: true, ..Policy::default() })), "{script}");
        }
    }

    #[test]
    fn a_private_loopback_and_socket_pairs_keep_working() {
        let script = "import socket; socket.socketpair(); server = socket.create_server(('127.0.0.1', 0)); \
                      socket.create_connection(server.getsockname())";
        assert!(python_succeeds(script, Some(Policy::default())));
    }
}
