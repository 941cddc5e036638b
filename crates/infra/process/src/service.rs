//! One server that `sandbox.allow` names as `host:port`.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use serde::Serialize;

const NAME_SERVER_PORT: u16 = 53;

/// A host's name or address, and a port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Service(String, u16);

impl Service {
    /// Reads `db:5432`, `10.0.0.7:6379` or `[::1]:9200`. Anything else is a path.
    pub fn parse(entry: &str) -> Option<Self> {
        if let Ok(address) = entry.parse::<SocketAddr>() {
            return Some(Self(address.ip().to_string(), address.port()));
        }
        let (host, port) = entry.rsplit_once(':')?;
        let is_name =
            !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        Some(Self(host.to_owned(), port.parse().ok().filter(|_| is_name)?))
    }

    /// Itself, and the same server under each address that its name has now.
    pub fn with_aliases(&self) -> Vec<Self> {
        let aliases = self.addresses().into_iter().map(|address| Self(address.ip().to_string(), self.1));
        aliases.chain([self.clone()]).collect()
    }

    /// Whether a setting, such as a URL, leads to it.
    pub(crate) fn is_named_in(&self, value: &str) -> bool {
        let names_it = |alias: &Self| {
            let address = format!("{}:{}", alias.0, alias.1);
            value.split(['/', '@', ',', '?']).any(|part| part.replace(['[', ']'], "") == address)
        };
        value.contains(&format!(":{}", self.1)) && self.with_aliases().iter().any(names_it)
    }

    /// What a client must reach: the server, and for a host's name the servers that look it up.
    #[cfg(target_os = "linux")]
    pub(crate) fn destinations(&self) -> Vec<SocketAddr> {
        let needs_lookup = self.0 != "localhost" && self.0.parse::<IpAddr>().is_err();
        let settings = needs_lookup.then(|| std::fs::read_to_string("/etc/resolv.conf").ok()).flatten();
        let lines = settings.iter().flat_map(|text| text.lines());
        let name_servers = lines.filter_map(|line| line.strip_prefix("nameserver")?.trim().parse().ok());
        name_servers.map(|server| SocketAddr::new(server, NAME_SERVER_PORT)).chain(self.addresses()).collect()
    }

    /// A name that cannot be looked up has none, so nothing gets through.
    fn addresses(&self) -> Vec<SocketAddr> {
        (self.0.as_str(), self.1).to_socket_addrs().map(Vec::from_iter).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_a_service_only_if_it_has_a_host_and_a_port() {
        assert_eq!(Service::parse("db.internal:5432"), Some(Service("db.internal".into(), 5432)));
        assert_eq!(Service::parse("[::1]:9200"), Some(Service("::1".into(), 9200)));
        assert_eq!(["data/a:1", ":80", "db:70000", "db:", "db"].map(Service::parse), [const { None }; 5]);
    }

    #[test]
    fn a_setting_names_a_service_by_its_host_and_its_whole_port() {
        let service = Service::parse("localhost:6379").unwrap();
        let urls = ["redis://:secret@127.0.0.1:6379/0", "redis://localhost:63790", "redis://otherlocalhost:6379"];
        assert_eq!(urls.map(|url| service.is_named_in(url)), [true, false, false]);
    }
}
