//! Tells a service that the watched processes have started from anybody else's.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::Path;

use super::calls::Address;
use super::thread::Thread;
use crate::{Policy, Service};

/// Through these the C library asks for the names of users and hosts. It does without them if it must.
const NAME_SERVICES: [&str; 5] = ["/run/nscd", "/var/run/nscd", "/run/systemd", "/var/lib/sss", "/run/samba"];
/// The working folder of a server that stands in for one of the user's. `postgres/server.py` has the same name.
const STAND_IN_FOLDER: &str = "throwaway-server";

#[derive(Default)]
pub(super) struct Sockets {
    inodes: HashSet<String>,
    /// Those of the inodes that a stand-in listens on.
    stand_ins: HashSet<String>,
    abstract_names: HashSet<Vec<u8>>,
    allowed: Vec<SocketAddr>,
}

impl Sockets {
    pub(super) fn new(policy: &Policy) -> Self {
        Self { allowed: policy.services.iter().flat_map(Service::destinations).collect(), ..Self::default() }
    }

    pub(super) fn note(&mut self, thread: Thread, descriptor: i32, address: Option<&Address>) {
        let name = thread.descriptor(descriptor).unwrap_or_default();
        let inode = name.to_str().and_then(|name| name.strip_prefix("socket:[")?.strip_suffix(']')).map(str::to_owned);
        if thread.entry("cwd").read_link().is_ok_and(|folder| folder.ends_with(STAND_IN_FOLDER)) {
            self.stand_ins.extend(inode.clone());
        }
        self.inodes.extend(inode);
        if let Some(Address::Abstract(name)) = address {
            self.abstract_names.insert(name.clone());
        }
    }

    /// A socket in the file system is judged by where it lies, which `is_own_file` says.
    pub(super) fn is_own(&self, thread: Thread, address: &Address, is_own_file: &dyn Fn(&Path) -> bool) -> bool {
        match address {
            Address::Kernel => true,
            Address::Internet(to) if self.is_allowed(*to) => true,
            // Resolvers connect to port 0 to learn which of several addresses is the nearest.
            Address::Internet(to) if to.ip().is_loopback() || to.ip().is_unspecified() => {
                to.port() == 0 || has_port(&self.inodes, thread, to.port())
            }
            Address::File(path) => is_own_file(path),
            Address::Abstract(name) => self.abstract_names.contains(name),
            Address::Internet(_) | Address::Other => false,
        }
    }

    /// On the user's machine, the real server is at that address.
    pub(super) fn is_stand_in(&self, thread: Thread, address: &Address) -> bool {
        matches!(address, Address::Internet(to) if has_port(&self.stand_ins, thread, to.port()))
    }

    fn is_allowed(&self, to: SocketAddr) -> bool {
        let host = to.ip().to_canonical();
        self.allowed.iter().any(|allowed| {
            let is_same_host = allowed.ip() == host || allowed.ip().is_loopback() && host.is_loopback();
            is_same_host && [allowed.port(), 0].contains(&to.port())
        })
    }
}

/// The kernel picks a free port only after the call was seen, so its tables must say who has one.
fn has_port(inodes: &HashSet<String>, thread: Thread, port: u16) -> bool {
    let ending = format!(":{port:04X}");
    let is_ours = |line: &str| {
        let fields = Vec::from_iter(line.split_whitespace());
        fields.len() > 9 && fields[1].ends_with(&ending) && inodes.contains(fields[9])
    };
    let mut tables =
        ["tcp", "tcp6", "udp", "udp6"].into_iter().map(|name| std::fs::read_to_string(thread.entry("net").join(name)));
    !inodes.is_empty() && tables.any(|table| table.is_ok_and(|text| text.lines().any(is_ours)))
}

pub(super) fn is_name_service(address: &Address) -> bool {
    matches!(address, Address::File(path) if NAME_SERVICES.iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/run/systemd/journal"))
}
