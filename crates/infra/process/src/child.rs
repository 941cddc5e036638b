//! Starts a supervised child process, waits for it, and collects its output.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use testcraft_domain::{Cancel, text};

use crate::{Command, sandbox, supervisor};

const POLL: Duration = Duration::from_millis(3);
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_OUTPUT_BYTES: u64 = 8 << 20;
const MIN_FREE_BYTES: usize = 256 << 10;
/// Variables that hold keys to model providers, which sandboxed code has no use for.
const MODEL_KEYS: [&str; 12] = [
    "OPENAI_",
    "AZURE_OPENAI_",
    "ANTHROPIC_",
    "CLAUDE_CODE_",
    "GEMINI_API",
    "GOOGLE_API_KEY",
    "OLLAMA_API",
    "MISTRAL_API",
    "GROQ_API",
    "OPENROUTER_API",
    "DEEPSEEK_API",
    "TESTCRAFT_",
];

/// A running process. Dropping it ends the process and everything that it started.
pub struct Child {
    supervisor: std::process::Child,
    /// Closing this pipe tells the supervisor to kill everything.
    lifeline: Option<PipeWriter>,
    stdout: File,
    stderr: File,
    /// Lasts as long as the process, whose watched calls would fail without it.
    sandbox: Option<sandbox::Watcher>,
}

/// How testcraft talks to a child while it runs.
enum Link<'a> {
    None,
    Channel(&'a UnixStream),
    Pipes(PipeReader, PipeWriter),
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// 128 and up stand for a signal.
    Status(i32),
    TimedOut,
    Cancelled,
}

/// How a process ended, and the last megabytes of what it printed.
#[derive(Debug)]
pub struct Output {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the command until it ends, the limit passes or the run is cancelled.
pub fn run(command: &Command, limit: Duration, cancel: &Cancel) -> io::Result<Output> {
    Child::start(command, Link::None)?.finish(limit, cancel)
}

/// Like [`run`], but calls `meanwhile` every few milliseconds.
pub fn run_polling(
    command: &Command,
    limit: Duration,
    cancel: &Cancel,
    meanwhile: &mut dyn FnMut(),
) -> io::Result<Output> {
    let mut child = Child::start(command, Link::None)?;
    let exit = child.wait(limit, cancel, &mut |_| {
        meanwhile();
        Ok(())
    })?;
    child.output(exit)
}

/// Like [`run`], but hands over each line of either stream as it is printed.
pub fn stream(command: &Command, limit: Duration, cancel: &Cancel, on_line: &mut dyn FnMut(&str)) -> io::Result<Exit> {
    let (mut child, mut offsets) = (Child::start(command, Link::None)?, [0; 2]);
    let mut pass_on = |child: &Child, is_last: bool| {
        let mut streams = [&child.stdout, &child.stderr].into_iter().zip(&mut offsets);
        streams.try_for_each(|(file, offset)| new_lines(file, offset, is_last, on_line))
    };
    let exit = child.wait(limit, cancel, &mut |child| pass_on(child, false))?;
    pass_on(&child, true).map(|()| exit)
}

/// Reads without moving the file's own position, at which the child writes. An unfinished line waits for its end.
fn new_lines(file: &File, offset: &mut u64, is_last: bool, on_line: &mut dyn FnMut(&str)) -> io::Result<()> {
    let end = file.metadata()?.len();
    while *offset < end {
        let mut bytes = vec![0; (end - *offset).min(MAX_LINE_BYTES) as usize];
        file.read_exact_at(&mut bytes, *offset)?;
        let is_cut = is_last || bytes.len() as u64 == MAX_LINE_BYTES;
        let Some(last) = bytes.iter().rposition(|byte| *byte == b'\n').or(is_cut.then(|| bytes.len() - 1)) else {
            break;
        };
        text::decode_verbatim(&bytes[..=last]).lines().for_each(&mut *on_line);
        *offset += last as u64 + 1;
    }
    Ok(())
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Status(0)
    }
}

impl Child {
    /// Starts a process that runs beside testcraft, such as a server.
    pub fn in_background(command: &Command) -> io::Result<Self> {
        Self::start(command, Link::None)
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.supervisor.try_wait(), Ok(None))
    }

    /// Starts a process that has the other end of the returned socket as descriptor 3.
    pub fn with_channel(command: &Command) -> io::Result<(Self, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((Self::start(command, Link::Channel(&theirs))?, ours))
    }

    /// Starts a process that reads what is written to the one pipe, and prints to the other.
    pub fn with_pipes(command: &Command) -> io::Result<(Self, PipeWriter, PipeReader)> {
        let ((its_input, to_it), (from_it, its_output)) = (io::pipe()?, io::pipe()?);
        Ok((Self::start(command, Link::Pipes(its_input, its_output))?, to_it, from_it))
    }

    fn start(command: &Command, link: Link) -> io::Result<Self> {
        // Files, not pipes: a child that floods its output blocks nobody and fills no memory.
        let (input, stdout, stderr) = (temporary(&command.input)?, temporary(&[])?, temporary(&[])?);
        command.sandbox.iter().try_for_each(|_| require_room())?;
        let mut process = std::process::Command::new(&command.program);
        process.args(&command.args).stdin(input).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut channel = None;
        match link {
            Link::None => {}
            Link::Channel(socket) => channel = Some(socket),
            Link::Pipes(input, output) => _ = process.stdin(input).stdout(output),
        }
        process.process_group(0);
        if let Some(folder) = &command.folder {
            process.current_dir(folder);
        }
        for (name, _) in std::env::vars_os().filter(|_| command.sandbox.is_some() && !command.keeps_keys) {
            if is_model_key(name.as_encoded_bytes()) {
                process.env_remove(name);
            }
        }
        for (name, value) in &command.env {
            match value {
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        let prepared = command.sandbox.as_ref().map(|policy| sandbox::Prepared::new(policy, &command.program));
        let (prepared, sandbox) = prepared.transpose()?.unzip();
        let heartbeat = command.heartbeat.as_ref().map(|path| CString::new(path.as_os_str().as_bytes())).transpose()?;
        let (watched, lifeline) = io::pipe()?;
        let (watched_fd, channel_fd) = (watched.as_raw_fd(), channel.map(AsRawFd::as_raw_fd));
        // SAFETY: the closure makes only system calls, on descriptors that stay open until `spawn` returns.
        unsafe {
            process.pre_exec(move || {
                supervisor::split(watched_fd, heartbeat.as_deref())?;
                prepared.iter().try_for_each(sandbox::Prepared::enter)?;
                channel_fd.map_or(Ok(()), supervisor::pass_channel)
            });
        }
        let supervisor = process.spawn().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot run {}: {error}", command.program.display()))
        })?;
        Ok(Self { supervisor, lifeline: Some(lifeline), stdout, stderr, sandbox })
    }

    /// Waits for the process to end by itself, and ends it at the limit.
    pub fn finish(mut self, limit: Duration, cancel: &Cancel) -> io::Result<Output> {
        let exit = self.wait(limit, cancel, &mut |_| Ok(()))?;
        self.output(exit)
    }

    /// What a running process has printed since the last call. `exit` is how its latest job has ended.
    pub fn take_output(&mut self, exit: Exit) -> io::Result<Output> {
        let output = self.output(exit)?;
        [&self.stdout, &self.stderr]
            .into_iter()
            .try_for_each(|mut file| file.set_len(0).and_then(|()| file.rewind()))?;
        self.sandbox.iter().try_for_each(|_| require_room()).map(|()| output)
    }

    fn output(&mut self, exit: Exit) -> io::Result<Output> {
        Ok(Output { exit, stdout: tail(&mut self.stdout)?, stderr: tail(&mut self.stderr)? })
    }

    fn wait(
        &mut self,
        limit: Duration,
        cancel: &Cancel,
        meanwhile: &mut dyn FnMut(&Self) -> io::Result<()>,
    ) -> io::Result<Exit> {
        let started = Instant::now();
        let exit = loop {
            meanwhile(self)?;
            match self.supervisor.try_wait()? {
                Some(status) => break Exit::Status(status.code().unwrap_or(128)),
                None if cancel.is_requested() => break Exit::Cancelled,
                None if started.elapsed() >= limit => break Exit::TimedOut,
                None => std::thread::sleep(POLL),
            }
        };
        let is_sandboxed = self.sandbox.is_some();
        self.stop();
        if is_sandboxed { require_room().map(|()| exit) } else { Ok(exit) }
    }

    fn stop(&mut self) {
        self.lifeline = None;
        // It can only fail if the supervisor is gone already, which is what we wait for.
        let _ = self.supervisor.wait();
        self.sandbox = None;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.stop();
    }
}

pub(crate) fn is_model_key(name: &[u8]) -> bool {
    MODEL_KEYS.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// Sandboxed code writes only to the temporary folder. If that is full, its failures say nothing about it.
fn require_room() -> io::Result<()> {
    temporary(&vec![0; MIN_FREE_BYTES]).map(drop)
}

fn temporary(content: &[u8]) -> io::Result<File> {
    let file = tempfile::tempfile().and_then(|file| file.write_all_at(content, 0).map(|()| file));
    let folder = std::env::temp_dir();
    file.map_err(|error| io::Error::new(error.kind(), format!("{} cannot be written: {error}", folder.display())))
}

fn tail(file: &mut File) -> io::Result<String> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_OUTPUT_BYTES)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(text::decode_verbatim(&bytes))
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use std::path::Path;

    use super::*;

    fn shell(script: &str, limit: Duration) -> Output {
        run(&Command::new("sh", ["-c", script]), limit, &Cancel::default()).unwrap()
    }

    fn is_alive(pid: &str) -> bool {
        Path::new("/proc").join(pid.trim()).exists()
    }

    #[test]
    fn reports_status_and_output() {
        let output = shell("echo out; echo err >&2; exit 7", Duration::from_secs(30));
        assert_eq!((output.exit, &*output.stdout, &*output.stderr), (Exit::Status(7), "out\n", "err\n"));
    }

    #[test]
    fn a_missing_program_is_named() {
        let command = Command::new("/no/such/program", [""; 0]);
        let error = run(&command, Duration::from_secs(30), &Cancel::default()).unwrap_err();
        assert!(error.to_string().starts_with("cannot run /no/such/program"), "{error}");
    }

    #[test]
    fn a_time_out_ends_even_a_child_that_left_its_group() {
        let output = shell("setsid sleep 600 & echo $!; sleep 600", Duration::from_secs(1));
        assert_eq!(output.exit, Exit::TimedOut);
        assert!(!is_alive(&output.stdout));
    }

    #[test]
    fn a_daemon_does_not_outlive_its_parents_own_end() {
        let output = shell("(setsid sleep 600 & echo $!)", Duration::from_secs(30));
        assert!(output.succeeded());
        assert!(!is_alive(&output.stdout));
    }
}
