//! Runs a plan's commands as the user would, and looks at its servers and databases.

mod address;
mod http;
mod postgres;
mod sqlite;
mod variables;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use testcraft_application::feature::{Answer, Ended, Machine, Ran, Unmeasured};
use testcraft_domain::{Cancel, Secrets};
use testcraft_feature::{Catalog, Command, HttpCheck};
use testcraft_process::{Exit, Output};

use self::address::Address;
use self::variables::Variables;

const TICK: Duration = Duration::from_millis(20);

pub struct LocalMachine<'a> {
    pub root: &'a Path,
    /// Where a `.env` or a SQLite file may be, the likeliest first.
    pub folders: Vec<PathBuf>,
    pub cancel: &'a Cancel,
}

impl Machine for LocalMachine<'_> {
    fn run(&self, command: &Command, pulse: &Path) -> Result<Ran, Unmeasured> {
        let (process, started) = (self.process(command, pulse)?, Instant::now());
        let output = testcraft_process::run(&process, command.timeout(), self.cancel).map_err(out_of_reach)?;
        let ended = match output.exit {
            Exit::Status(status) => Ended::Status(status),
            Exit::TimedOut => Ended::TimedOut,
            Exit::Cancelled => return Err(Unmeasured::Interrupted),
        };
        Ok(Ran { ended, elapsed: started.elapsed(), output: printed(output) })
    }

    fn request(&self, check: &HttpCheck, pulse: &Path) -> Result<Answer, Unmeasured> {
        http::request(self, check, pulse)
    }

    fn catalog(&self, database: &str) -> Result<Catalog, Unmeasured> {
        match Address::of(database, &self.variables()).map_err(Unmeasured::OutOfReach)? {
            Address::Sqlite(path) => {
                let file = self.folders.iter().map(|folder| folder.join(&path)).find(|file| file.exists());
                file.map_or_else(|| Ok(Catalog::default()), |file| sqlite::catalog(&file))
            }
            Address::Postgres(config) => self.block_on(postgres::catalog(*config)),
        }
    }

    fn fault_in(&self, database: &str) -> Option<String> {
        Address::of(database, &self.variables()).err()
    }

    fn secrets(&self) -> Secrets {
        self.variables().secrets()
    }
}

impl LocalMachine<'_> {
    /// Read anew each time, since a task may write `.env`.
    fn variables(&self) -> Variables {
        Variables::read(&self.folders)
    }

    fn process(&self, command: &Command, pulse: &Path) -> Result<testcraft_process::Command, Unmeasured> {
        let folder = command.working_directory.under(self.root);
        if self.cancel.is_requested() {
            return Err(Unmeasured::Interrupted);
        } else if !folder.is_dir() {
            return Err(Unmeasured::Broken(format!("there is no folder {}", command.working_directory)));
        }
        let mut process = testcraft_process::Command::new("/bin/sh", ["-c", &command.command]);
        (process.folder, process.pulse) = (Some(folder), Some(pulse.to_owned()));
        command.environment.iter().for_each(|(name, value)| process.set(name, value));
        Ok(process)
    }

    fn block_on<T>(&self, work: impl Future<Output = Result<T, Unmeasured>>) -> Result<T, Unmeasured> {
        // It fails only if it was done before.
        #[allow(deprecated, reason = "the alternative, aws-lc, would more than double the time of a clean build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(out_of_reach)?;
        let interruption = async {
            while !self.cancel.is_requested() {
                tokio::time::sleep(TICK).await;
            }
        };
        let result = runtime.block_on(async {
            tokio::select! {
                result = work => result,
                () = interruption => Err(Unmeasured::Interrupted),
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

/// The innermost cause says the most.
fn cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

fn out_of_reach(error: impl ToString) -> Unmeasured {
    Unmeasured::OutOfReach(error.to_string())
}

/// A name in SQL, whatever it holds.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
