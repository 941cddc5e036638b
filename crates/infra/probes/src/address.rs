//! Parses a database's address as libpq, SQLAlchemy, Knex and Prisma write it.

use std::path::PathBuf;

use tokio_postgres::Config;

use crate::cause;
use crate::variables::Variables;

/// The URL parameters that say where to connect. Frameworks add others, which are dropped.
const PARAMETERS: [&str; 7] = ["user", "password", "dbname", "host", "hostaddr", "port", "options"];

/// Where a SQLite or PostgreSQL database is.
#[derive(Debug)]
pub(crate) enum Address {
    Sqlite(PathBuf),
    Postgres(Box<Config>),
}

impl Address {
    /// An error never quotes the address, which may hold a password.
    pub(crate) fn of(written: &str, variables: &Variables) -> Result<Self, String> {
        let address = variables.expand(written)?;
        // libpq's `host=db dbname=shop`.
        let is_keyword = |key: &str| key.trim().chars().all(|c| c.is_ascii_lowercase() || c == '_');
        if address.split_once('=').is_some_and(|(key, _)| is_keyword(key)) {
            return postgres(&address, variables);
        }
        let Some((scheme, rest)) = address.trim().split_once(':') else {
            return Ok(Self::Sqlite(address.trim().into()));
        };
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        match scheme.split('+').next().unwrap_or(scheme) {
            "postgres" | "postgresql" => postgres(&plain_url(place, query), variables),
            "sqlite" | "sqlite3" | "file" | "" => {
                let slashes = if scheme == "file" { "//" } else { "///" };
                match place.strip_prefix(slashes).or(place.strip_prefix("//")).unwrap_or(place) {
                    "" | ":memory:" | "memory:" => {
                        Err("a SQLite database in memory cannot be seen from outside".into())
                    }
                    path => Ok(Self::Sqlite(path.into())),
                }
            }
            other => Err(format!("only PostgreSQL and SQLite can be checked, and this is {other:.12}")),
        }
    }
}

fn plain_url(place: &str, query: &str) -> String {
    let parameters = query.split('&').filter_map(|pair| match pair.split_once('=')? {
        ("sslmode", "disable") => Some(pair.to_owned()),
        ("sslmode", "require" | "verify-ca" | "verify-full") | ("ssl", "true") => Some("sslmode=require".to_owned()),
        ("schema", name) => Some(format!("options=-csearch_path%3D{name}")),
        (name, _) => PARAMETERS.contains(&name).then(|| pair.to_owned()),
    });
    format!("postgresql:{place}?{}", parameters.collect::<Vec<_>>().join("&"))
}

fn postgres(address: &str, variables: &Variables) -> Result<Address, String> {
    let mut config: Config =
        address.parse().map_err(|error| format!("its address cannot be read: {}", cause(&error)))?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        match variables.get("PGHOST") {
            Some(host) => config.host(host),
            None => config.host("/var/run/postgresql").host("/tmp"),
        };
    }
    if let Some(port) =
        variables.get("PGPORT").and_then(|port| port.parse().ok()).filter(|_| config.get_ports().is_empty())
    {
        config.port(port);
    }
    if let Some(user) = variables.get("PGUSER").filter(|_| config.get_user().is_none()) {
        config.user(user);
    }
    if let Some(password) = variables.get("PGPASSWORD").filter(|_| config.get_password().is_none()) {
        config.password(password);
    }
    if let Some(name) = variables.get("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(name);
    }
    Ok(Address::Postgres(Box::new(config)))
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::{Host, SslMode};

    use super::*;

    fn address(written: &str) -> Result<Address, String> {
        Address::of(written, &Variables::default())
    }

    #[test]
    fn a_sqlite_file_has_many_spellings() {
        for (written, expected) in [
            ("data/app.db", "data/app.db"),
            ("sqlite:///./app.db", "./app.db"),
            ("sqlite+aiosqlite:////srv/app.db?timeout=3", "/srv/app.db"),
            ("sqlite:app.db", "app.db"),
            ("file:./dev.db", "./dev.db"),
            ("file:///srv/dev.db", "/srv/dev.db"),
        ] {
            assert!(matches!(address(written), Ok(Address::Sqlite(path)) if path.as_os_str() == expected), "{written}");
        }
    }

    #[test]
    fn a_frameworks_additions_to_a_url_are_understood_or_dropped() {
        let written =
            "postgresql+psycopg://app:p%40ss@/shop?host=/run/pg&sslmode=verify-full&connection_limit=5&schema=a";
        let Ok(Address::Postgres(config)) = address(written) else { panic!("{:?}", address(written)) };
        assert_eq!((config.get_password(), config.get_dbname()), (Some(&b"p@ss"[..]), Some("shop")));
        assert_eq!(
            (config.get_hosts(), config.get_ssl_mode()),
            (&[Host::Unix("/run/pg".into())][..], SslMode::Require)
        );
        assert!(
            matches!(address("host=db dbname=shop"), Ok(Address::Postgres(config)) if config.get_dbname() == Some("shop"))
        );
        assert_eq!(config.get_options(), Some("-csearch_path=a"));
    }

    #[test]
    fn what_cannot_be_checked_is_refused_without_its_password() {
        assert!(address("sqlite:///:memory:").unwrap_err().contains("in memory"));
        assert!(address("mysql://app:tiger123@db/shop").unwrap_err().ends_with("this is mysql"));
        assert!(!address("postgres://app:tiger123@db:port/shop").unwrap_err().contains("tiger123"));
    }
}
