//! Landlock confines writes, signals and other programs' sockets; a network namespace cuts the network. The watcher
//! stops what those two cannot on this machine. A process that has to mount gets read-only mounts instead.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};
use testcraft_domain::Confinement;

use crate::mounts::Mounts;
use crate::supervisor::check;
pub(crate) use crate::watch::Watcher;
use crate::watch::{self, Filter, KernelGaps};
use crate::{Policy, Service};

/// `/dev/shm` holds the semaphores of `multiprocessing`.
pub(crate) const ALWAYS_WRITABLE: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/shm", "/dev/ptmx", "/dev/pts"];
const MAX_FILE_BYTES: libc::rlim_t = 2 << 30;
/// The user and group `nobody`, which have a name on every system.
const NOBODY: u32 = 65534;

/// What this kernel enforces, found by trying it.
pub fn confinement() -> Confinement {
    let (gaps, watching) = (gaps(), watch::is_possible());
    Confinement {
        writes: watching || !gaps.writes,
        network: watching || !gaps.network,
        sockets: watching || !gaps.sockets,
        watching,
    }
}

/// Whether a process with these allowances gets a network namespace. No service could be reached from one, so the
/// watcher takes its place.
pub fn has_own_network(allows_network: bool, services: &[Service]) -> bool {
    !allows_network && !gaps().network && (services.is_empty() || !watch::is_possible())
}

fn gaps() -> KernelGaps {
    static FOUND: OnceLock<KernelGaps> = OnceLock::new();
    let lacks = |access: AccessFs| {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(access).and_then(Ruleset::create).is_err()
    };
    *FOUND.get_or_init(|| KernelGaps {
        writes: lacks(AccessFs::WriteFile),
        moves: !lacks(AccessFs::WriteFile) && lacks(AccessFs::Refer),
        network: !succeeds_in_fork(&Identity::current(), Identity::leave_network),
        sockets: lacks(AccessFs::ResolveUnix),
    })
}

fn can_change_user() -> bool {
    static FOUND: OnceLock<bool> = OnceLock::new();
    *FOUND.get_or_init(|| {
        succeeds_in_fork(&Identity::nobody(), |nobody| nobody.assume().and_then(|()| nobody.leave_network()))
    })
}

fn can_mount() -> bool {
    static FOUND: OnceLock<bool> = OnceLock::new();
    *FOUND.get_or_init(|| Mounts::new(std::iter::empty()).is_ok_and(|mounts| succeeds_in_fork(&mounts, Mounts::enter)))
}

/// Under another user's name, root could no longer reach what other users keep to themselves.
fn needs_no_privilege(program: &Path) -> bool {
    // SAFETY: this call cannot fail.
    let user = unsafe { libc::geteuid() };
    let is_open =
        |path: &Path| path.metadata().is_ok_and(|metadata| metadata.uid() == user || metadata.mode() & 0o001 != 0);
    program.canonicalize().is_ok_and(|real| real.ancestors().chain(program.ancestors()).all(is_open))
}

/// A policy made ready to be entered between fork and exec, where nothing may allocate.
pub(crate) struct Prepared {
    ruleset: Option<OwnedFd>,
    mounts: Option<Mounts>,
    without_network: Option<Identity>,
    other_user: Option<Identity>,
    umask: Option<libc::mode_t>,
    filter: Option<Filter>,
}

impl Prepared {
    pub(crate) fn new(policy: &Policy, program: &Path) -> io::Result<(Self, Watcher)> {
        let mounts = (policy.may_mount && policy.network && policy.bounds.is_none() && can_mount())
            .then(|| Mounts::new(policy.writable.iter().map(PathBuf::as_path)))
            .transpose()?;
        let gaps = KernelGaps { network: !has_own_network(policy.network, &policy.services), ..gaps() };
        // The watcher would mistake the paths inside the process's own mounts, and a read-only mount leaves it no gap.
        let (filter, watcher) =
            if mounts.is_some() { (None, Watcher::default()) } else { Watcher::start(policy, gaps)? };
        let ruleset = if mounts.is_some() { signals_only() } else { ruleset(policy) };
        let changes_user =
            policy.machine.is_some() && !policy.network && can_change_user() && needs_no_privilege(program);
        let prepared = Self {
            ruleset: ruleset.map_err(io::Error::other)?,
            mounts,
            without_network: (!gaps.network).then(Identity::current),
            other_user: changes_user.then(Identity::nobody),
            umask: policy.machine.map(|machine| machine.umask.into()),
            filter,
        };
        Ok((prepared, watcher))
    }

    pub(crate) fn enter(&self) -> io::Result<()> {
        self.mounts.iter().try_for_each(Mounts::enter)?;
        self.other_user.iter().try_for_each(Identity::assume)?;
        self.without_network.iter().try_for_each(Identity::leave_network)?;
        // SAFETY: plain system calls, with pointers to locals.
        unsafe {
            // Failing means that the limit is lower already.
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: MAX_FILE_BYTES, rlim_max: MAX_FILE_BYTES });
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            self.umask.into_iter().for_each(|mask| _ = libc::umask(mask));
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
            if let Some(ruleset) = &self.ruleset {
                check(libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0))?;
            }
        }
        self.filter.iter().try_for_each(Filter::install)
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

/// Landlock forbids mounting only once it has a rule about files.
fn signals_only() -> Result<Option<OwnedFd>, RulesetError> {
    Ok(Ruleset::default().scope(Scope::Signal)?.create()?.into())
}

/// The lines that name our user and group in a new user namespace.
pub(crate) struct Identity {
    user: String,
    group: String,
}

impl Identity {
    pub(crate) fn current() -> Self {
        Self::named(None)
    }

    fn nobody() -> Self {
        Self::named(Some(NOBODY))
    }

    fn named(id: Option<u32>) -> Self {
        // SAFETY: these calls cannot fail.
        let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
        let line = |real: u32| format!("{} {real} 1", id.unwrap_or(real));
        Self { user: line(user), group: line(group) }
    }

    pub(crate) fn assume(&self) -> io::Result<()> {
        // SAFETY: a plain system call.
        check(unsafe { libc::unshare(libc::CLONE_NEWUSER) })?;
        write_to(c"/proc/self/setgroups", "deny")?;
        write_to(c"/proc/self/uid_map", &self.user)?;
        write_to(c"/proc/self/gid_map", &self.group)
    }

    /// Moves to a network of our own, in which only a private loopback exists.
    fn leave_network(&self) -> io::Result<()> {
        // SAFETY: plain system calls, with pointers to locals.
        unsafe {
            if libc::unshare(libc::CLONE_NEWNET) != 0 {
                self.assume()?;
                check(libc::unshare(libc::CLONE_NEWNET))?;
            }
            let socket = libc::socket(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0);
            let mut loopback: libc::ifreq = std::mem::zeroed();
            loopback.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
            loopback.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as libc::c_short;
            check(libc::ioctl(socket, libc::SIOCSIFFLAGS as _, &loopback))
        }
    }
}

fn succeeds_in_fork<T>(prepared: &T, attempt: fn(&T) -> io::Result<()>) -> bool {
    // SAFETY: the forked child makes only system calls, and then exits.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::_exit(i32::from(attempt(prepared).is_err()));
        }
        let mut status = 1;
        child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0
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
        let policy = Policy { writable: vec![inside.path().into()], ..Policy::default() };
        let writes = |folder: &std::path::Path| {
            python_succeeds(&format!("open({:?}, 'w')", folder.join("new")), Some(policy.clone()))
        };
        assert!(writes(inside.path()));
        assert_eq!(writes(outside.path()), !confinement().writes);
    }

    #[test]
    fn a_process_that_may_mount_can_start_bubblewrap_and_still_changes_nothing_outside() {
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let file = outside.path().join("file");
        std::fs::write(&file, "mine").unwrap();
        let policy =
            Policy { writable: vec![inside.path().into()], network: true, may_mount: true, ..Policy::default() };
        let succeeds = |script: &str| {
            let mut command = Command { sandbox: Some(policy.clone()), ..Command::new("sh", ["-c", script]) };
            command.folder = Some(inside.path().into());
            command.set("OUT", outside.path());
            let toolchains = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../target/toolchains/bin");
            command.set("PATH", format!("{}:{toolchains}", std::env::var("PATH").unwrap()));
            run(&command, Duration::from_secs(60), &Cancel::default()).unwrap().succeeded()
        };
        assert!(succeeds("echo > plain"));
        let jail = "bwrap --unshare-user --unshare-pid --unshare-net --ro-bind / / --dev /dev";
        assert_eq!(succeeds(&format!("{jail} --bind $PWD $PWD touch jailed")), can_mount());
        let unjailed = format!("{jail} --bind $OUT $OUT touch $OUT/file");
        for script in ["echo > $OUT/file", "chmod 600 $OUT/file", "rm $OUT/file", "ln $OUT/file link", &unjailed] {
            assert!(!succeeds(script) || !confinement().writes, "{script}");
        }
        assert!(std::fs::read_to_string(file).is_ok_and(|text| text == "mine") || !confinement().writes);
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
    fn a_named_service_is_reached_and_its_neighbour_is_not() {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
        let services = Vec::from_iter(Service::parse(&format!("localhost:{}", ports[0])));
        let reaches = |port: u16| {
            let script = format!("import socket; socket.create_connection(('127.0.0.1', {port}))");
            python_succeeds(&script, Some(Policy { services: services.clone(), ..Policy::default() }))
        };
        assert_eq!(ports.map(reaches), [confinement().watching || !confinement().network, !confinement().network]);
    }

    #[test]
    fn a_private_loopback_and_socket_pairs_keep_working() {
        let script = "import socket; socket.socketpair(); server = socket.create_server(('127.0.0.1', 0)); \
                      socket.create_connection(server.getsockname())";
        assert!(python_succeeds(script, Some(Policy::default())));
    }
}
