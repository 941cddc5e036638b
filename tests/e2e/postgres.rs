//! A private PostgreSQL server on loopback, which ends with its handle.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::project::{Ran, checkout};

pub(crate) const PASSWORD: &str = "tiger-4711";
const NOBODY: u32 = 65534;

pub(crate) struct Postgres {
    folder: TempDir,
    programs: PathBuf,
    port: u16,
}

/// Where tests/setup-toolchains looks, and then where it installs.
fn programs() -> PathBuf {
    let debians =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|entry| entry.path().join("bin"));
    let path = std::env::var_os("PATH").unwrap();
    let places = std::env::split_paths(&path).chain(debians).chain([checkout().join("target/postgresql/bin")]);
    let initdb = places.filter_map(|folder| folder.join("initdb").canonicalize().ok()).next();
    initdb.expect("PostgreSQL is missing: run the tests with tests/run").parent().unwrap().to_owned()
}

fn is_root() -> bool {
    tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
}

impl Postgres {
    pub(crate) fn start() -> Self {
        // TMPDIR may be closed to the user that the server runs as.
        let mut server = Self { folder: tempfile::tempdir_in("/tmp").unwrap(), programs: programs(), port: 0 };
        let folder = server.folder.path().to_owned();
        if is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
            server.bring_within_reach(&folder);
        }
        fs::write(folder.join("password"), PASSWORD).unwrap();
        if is_root() {
            chown(folder.join("password"), Some(NOBODY), None).unwrap();
        }
        let options =
            "--no-sync --username=postgres --auth=scram-sha-256 --pwfile=password --encoding=UTF8 --no-locale";
        server.run("initdb", &Vec::from_iter(options.split(' '))).exits(0);
        // Another test may take the port between the choice and the start.
        for _ in 0..5 {
            server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let options = format!("-F -h 127.0.0.1 -k '' -p {} -c shared_buffers=16MB", server.port);
            if server.run("pg_ctl", &["start", "--wait", "--log=log", "-o", &options]).status == 0 {
                return server;
            }
        }
        panic!("PostgreSQL did not start:\n{}", fs::read_to_string(folder.join("log")).unwrap_or_default());
    }

    /// Makes an empty database, and gives its URL.
    pub(crate) fn database(&self, name: &str) -> String {
        self.query(&self.url("postgres"), &format!("CREATE DATABASE {name}"));
        self.url(name)
    }

    /// A line for each row, with `|` between its values.
    #[track_caller]
    pub(crate) fn query(&self, url: &str, sql: &str) -> String {
        self.run("psql", &["-XAtq", "--dbname", url, "--command", sql]).exits(0).stdout
    }

    /// As pg_dump gives it, without the lines that differ from run to run.
    pub(crate) fn schema(&self, url: &str) -> String {
        let dump = self.run("pg_dump", &["--schema-only", "--dbname", url]).exits(0).stdout;
        dump.lines().filter(|line| !line.starts_with('\\')).map(|line| format!("{line}\n")).collect()
    }

    /// Such as `psql`.
    pub(crate) fn program(&self, name: &str) -> PathBuf {
        self.programs.join(name)
    }

    fn url(&self, database: &str) -> String {
        format!("postgresql://postgres:{PASSWORD}@127.0.0.1:{}/{database}", self.port)
    }

    /// An installation under root's home folder is closed to everybody else.
    fn bring_within_reach(&mut self, folder: &Path) {
        if self.command("initdb").arg("--version").output().is_err() {
            let (prefix, copy) = (self.programs.parent().unwrap(), folder.join("postgresql"));
            assert!(Command::new("cp").arg("-R").args([prefix, &copy]).status().unwrap().success());
            self.programs = copy.join("bin");
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.program(program));
        command.current_dir(self.folder.path()).env_clear().env("PGDATA", self.folder.path().join("data"));
        // PostgreSQL refuses to run as root.
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, program: &str, args: &[&str]) -> Ran {
        self.command(program).args(args).output().unwrap().into()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.run("pg_ctl", &["stop", "--wait", "--mode=immediate"]);
    }
}
