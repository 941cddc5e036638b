//! Reads the schema of a PostgreSQL database.

use std::time::Duration;

use rustls_platform_verifier::ConfigVerifierExt;
use testcraft_application::feature::ExecutorError;
use testcraft_feature::Catalog;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{cause, quoted, unavailable};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const LIMIT: Duration = Duration::from_secs(60);

pub(crate) async fn catalog(mut config: Config) -> Result<Catalog, ExecutorError> {
    config.connect_timeout(CONNECT_LIMIT).application_name("testcraft");
    let read = async {
        let client = connect(&config).await?;
        let described = values(&client, include_str!("postgres.sql")).await?.concat();
        let mut catalog: Catalog = serde_json::from_str(&described).map_err(|error| error.to_string())?;
        for table in catalog.ledgers().cloned().collect::<Vec<_>>() {
            let query =
                format!("SELECT row_to_json(entry.*) FROM {}.{} entry", quoted(&table.schema), quoted(&table.name));
            // A hosting service may keep tables that the user cannot read.
            let rows = values(&client, &query)
                .await
                .or_else(|why| if table.is_visible { Err(why) } else { Ok(Vec::new()) })?;
            catalog.migrations.extend(rows.iter().map(|row| format!("{} {row}", table.name)));
        }
        Ok(catalog)
    };
    let result = tokio::time::timeout(LIMIT, read).await.unwrap_or_else(|_| Err("it does not answer".to_owned()));
    result.map_err(|why: String| unavailable(format!("PostgreSQL cannot be read: {why}")))
}

/// Connects. Unless the URL asks for TLS, a server without TLS or with a self-signed certificate is accepted.
async fn connect(config: &Config) -> Result<Client, String> {
    let is_local =
        |host: &Host| !matches!(host, Host::Tcp(name) if !["localhost", "127.0.0.1", "::1"].contains(&&**name));
    let is_private = config.get_hostaddrs().is_empty() && config.get_hosts().iter().all(is_local);
    match config.get_ssl_mode() {
        SslMode::Require => with_tls(config).await,
        SslMode::Prefer if !is_private => match with_tls(config).await {
            Err(_) => without_tls(config).await,
            client => client,
        },
        _ => without_tls(config).await,
    }
}

async fn with_tls(config: &Config) -> Result<Client, String> {
    let tls = rustls::ClientConfig::with_platform_verifier().map_err(|error| cause(&error))?;
    let (client, connection) = config.connect(MakeRustlsConnect::new(tls)).await.map_err(|error| cause(&error))?;
    tokio::spawn(connection);
    Ok(client)
}

async fn without_tls(config: &Config) -> Result<Client, String> {
    let (client, connection) = config.connect(NoTls).await.map_err(|error| cause(&error))?;
    tokio::spawn(connection);
    Ok(client)
}

/// The first column, as text.
async fn values(client: &Client, query: &str) -> Result<Vec<String>, String> {
    let messages = client.simple_query(query).await.map_err(|error| cause(&error))?;
    let value = |message: &SimpleQueryMessage| match message {
        SimpleQueryMessage::Row(row) => row.try_get(0).ok()?.map(str::to_owned),
        _ => None,
    };
    Ok(messages.iter().filter_map(value).collect())
}
