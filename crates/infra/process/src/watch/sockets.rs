//! Tells a service that the watched processes have started from anybody else's.

use std::collections::HashSet;
use std::path::Path;

use super::calls::Address;
use super::thread::Thread;

/// Through these the C library asks for the names of users and hosts. It does without them if it must.
const NAME_SERVICES: [&str; 5] = ["/run/nscd", "/var/run/nscd", "/run/systemd", "/var/lib/sss", "/run/samba"];

#[derive(Default)]
pub(super) struct Sockets {
    inodes: HashSet<String>,
    abstract_names: HashSet<Vec<u8>>,
}

impl Sockets {
    pub(super) fn note(&mut self, thread: Thread, descriptor: i32, address: Option<&Address>) {
        let name = thread.descriptor(descriptor).unwrap_or_default();
        self.inodes
            .extend(name.to_str().and_then(|name| name.strip_prefix("socket:[")?.strip_suffix(']')).map(str::to_owned));
        if let Some(Address::Abstract(name)) = address {
            self.abstract_names.insert(name.clone());
        }
    }

    /// A socket in the file system is judged by where it lies, which `is_own_file` says.
    pub(super) fn is_own(&self, thread: Thread, address: &Address, is_own_file: &dyn Fn(&Path) -> bool) -> bool {
        match address {
            Address::Kernel => true,
            // Resolvers connect to port 0 to learn which of several addresses is the nearest.
            Address::Internet(to) if to.ip().is_loopback() || to.ip().is_unspecified() => {
                to.port() == 0 || self.has_port(thread, to.port())
            }
            Address::File(path) => is_own_file(path),
            Address::Abstract(name) => self.abstract_names.contains(name),
            Address::Internet(_) | Address::Other => false,
        }
    }

    /// The kernel picks a free port only after the call was seen, so its tables must say who has one.
    fn has_port(&self, thread: Thread, port: u16) -> bool {
        let ending = format!(":{port:04X}");
        let is_ours = |line: &str| {
            let fields = Vec::from_iter(line.split_whitespace());
            fields.len() > 9 && fields[1].ends_with(&ending) && self.inodes.contains(fields[9])
        };
        let mut tables = ["tcp", "tcp6", "udp", "udp6"]
            .into_iter()
            .map(|name| std::fs::read_to_string(thread.entry("net").join(name)));
        !self.inodes.is_empty() && tables.any(|table| table.is_ok_and(|text| text.lines().any(is_ours)))
    }
}

pub(super) fn is_name_service(address: &Address) -> bool {
    matches!(address, Address::File(path) if NAME_SERVICES.iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/run/systemd/journal"))
}
