//! Runs a plan's commands as the user would, and looks at its servers and databases.

mod address;
mod http;
mod postgres;
mod sqlite;
mod variables;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use testcraft_application::feature::{CommandExit, CommandOutput, ExecutorError, HttpResponse, PlanExecutor};
use testcraft_domain::{Cancel, Secrets};
use testcraft_feature::{Catalog, Command, HttpCheck};
use testcraft_process::{Exit, Output};

use self::address::Address;
use self::variables::Variables;

const TICK: Duration = Duration::from_millis(20);

/// The `PlanExecutor` that uses the user's shell, network and databases.
pub struct LocalExecutor<'a> {
    pub root: &'a Path,
    /// Where a `.env` or a SQLite file may be, the likeliest first.
    pub folders: Vec<PathBuf>,
    pub cancel: &'a Cancel,
}

impl PlanExecutor for LocalExecutor<'_> {
    fn run(&self, command: &Command, heartbeat: &Path) -> Result<CommandOutput, ExecutorError> {
        let (process, started) = (self.process(command, heartbeat)?, Instant::now());
        let output = testcraft_process::run(&process, command.timeout(), self.cancel).map_err(unavailable)?;
        let exit = match output.exit {
            Exit::Status(status) => CommandExit::Status(status),
            Exit::TimedOut => CommandExit::TimedOut,
            Exit::Cancelled => return Err(ExecutorError::Interrupted),
        };
        Ok(CommandOutput { exit, elapsed: started.elapsed(), output: printed(output) })
    }

    fn request(&self, check: &HttpCheck, heartbeat: &Path) -> Result<HttpResponse, ExecutorError> {
        http::request(self, check, heartbeat)
    }

    fn catalog(&self, database: &str) -> Result<Catalog, ExecutorError> {
        match Address::of(database, &self.variables()).map_err(ExecutorError::Unavailable)? {
            Address::Sqlite(path) => {
                let file = self.folders.iter().map(|folder| folder.join(&path)).find(|file| file.exists());
                file.map_or_else(|| Ok(Catalog::default()), |file| sqlite::catalog(&file))
            }
            Address::Postgres(config) => self.block_on(postgres::catalog(*config)),
        }
    }

    fn address_problem(&self, database: &str) -> Option<String> {
        Address::of(database, &self.variables()).err()
    }

    fn secrets(&self) -> Secrets {
        self.variables().secrets()
    }
}

impl LocalExecutor<'_> {
    /// Read anew each time, since a task may write `.env`.
    fn variables(&self) -> Variables {
        Variables::read(&self.folders)
    }

    fn process(&self, command: &Command, heartbeat: &Path) -> Result<testcraft_process::Command, ExecutorError> {
        let folder = command.working_directory.under(self.root);
        if self.cancel.is_requested() {
            return Err(ExecutorError::Interrupted);
        } else if !folder.is_dir() {
            return Err(ExecutorError::Broken(format!("there is no folder {}", command.working_directory)));
        }
        let mut process = testcraft_process::Command::new("/bin/sh", ["-c", &command.command]);
        (process.folder, process.heartbeat) = (Some(folder), Some(heartbeat.to_owned()));
        command.environment.iter().for_each(|(name, value)| process.set(name, value));
        Ok(process)
    }

    fn block_on<T>(&self, work: impl Future<Output = Result<T, ExecutorError>>) -> Result<T, ExecutorError> {
        // This fails only if a provider is installed already.
        #[allow(deprecated, reason = "the alternative, aws-lc, would more than double the time of a clean build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(unavailable)?;
        let interruption = async {
            while !self.cancel.is_requested() {
                tokio::time::sleep(TICK).await;
            }
        };
        let result = runtime.block_on(async {
            tokio::select! {
                result = work => result,
                () = interruption => Err(ExecutorError::Interrupted),
            }
        });
        // A name look-up that hangs must not hold up Ctrl-C.
        runtime.shutdown_background();
        result
    }
}

/// Both streams, without the colours that some tools print even to a file.
fn printed(Output { stdout, stderr, .. }: Output) -> String {
    let joint = if stdout.is_empty() || stdout.ends_with('\n') { "" } else { "\n" };
    let text = [&stdout, joint, &stderr].concat();
    regex::Regex::new(r"\x1b\[[0-9;]*m").map_or(text.clone(), |colours| colours.replace_all(&text, "").into_owned())
}

/// The innermost cause, which is the most specific.
fn cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

fn unavailable(error: impl ToString) -> ExecutorError {
    ExecutorError::Unavailable(error.to_string())
}

/// The name quoted as an SQL identifier.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
