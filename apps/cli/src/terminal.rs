//! The terminal: results on stdout; progress, logs and questions on stderr.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use testcraft_domain::text::decode_verbatim;
use testcraft_domain::{Activity, Cancel, Event, Stage, is_terminal_control, printable};
use tracing::Level;

use crate::arguments::Common;
use crate::console::Frontend;

const TICK: Duration = Duration::from_millis(120);

pub(crate) struct Terminal {
    bar: ProgressBar,
    activity: Mutex<Activity>,
    /// Progress goes to a log, a line at a time.
    is_plain: bool,
    log: Log,
    cancel: Cancel,
    /// Why some of the result did not reach stdout.
    output_error: OnceLock<io::Error>,
}

/// Writes log lines above the progress bar, or to whatever has taken the terminal over.
#[derive(Clone)]
struct Log {
    bar: ProgressBar,
    diverted: Arc<Mutex<Option<Box<dyn Frontend + Send>>>>,
}

/// Escapes the characters that JSON allows raw in a string, but that a terminal would obey.
struct SafeJson<W>(W);

/// Ignores a failure, since nothing that goes to stderr is worth stopping for.
fn write_stderr(text: &str) {
    let _ = io::stderr().write_all(printable(text).as_bytes());
}

impl Terminal {
    pub(crate) fn new(options: &Common, cancel: Cancel) -> Self {
        let is_animated = io::stderr().is_terminal() && !options.quiet;
        let bar = if is_animated { ProgressBar::no_length() } else { ProgressBar::hidden() };
        let level = [Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE][usize::from(options.verbose.min(3))];
        let log = Log { bar: bar.clone(), diverted: Arc::default() };
        let (logger, writer) = (tracing_subscriber::fmt().without_time().with_target(false), log.clone());
        logger
            .with_level(false)
            .with_max_level(if options.quiet { Level::ERROR } else { level })
            .with_writer(move || writer.clone())
            .init();
        let is_plain = !is_animated && !options.quiet;
        Self { bar, activity: Mutex::default(), is_plain, log, cancel, output_error: OnceLock::new() }
    }

    pub(crate) fn output_error(&self) -> Option<&io::Error> {
        self.output_error.get()
    }

    fn print(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        self.bar.finish_and_clear();
        let mut stdout = io::BufWriter::new(io::stdout());
        // A closed pipe is the reader's way of saying that it has had enough.
        match write(&mut stdout).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => _ = self.output_error.set(error),
            _ => {}
        }
    }

    pub(crate) fn divert_log(&self, frontend: Box<dyn Frontend + Send>) {
        *self.log.diverted.lock().unwrap_or_else(PoisonError::into_inner) = Some(frontend);
    }

    /// Reads an answer. Ctrl-C, like anything but yes, means no.
    fn answer(&self) -> bool {
        let (sender, answers) = mpsc::channel();
        std::thread::spawn(move || sender.send(io::stdin().lines().next()));
        while !self.cancel.is_requested() {
            if let Ok(answer) = answers.recv_timeout(TICK) {
                let line = answer.and_then(Result::ok).unwrap_or_default();
                return matches!(line.trim().to_lowercase().as_str(), "y" | "yes");
            }
        }
        false
    }
}

impl Frontend for Terminal {
    fn result(&self, text: &str) {
        // A diff of a file with CRLF applies only with them.
        let lines: Vec<String> = text.split("\r\n").map(printable).collect();
        self.print(|stdout| stdout.write_all(lines.join("\r\n").as_bytes()));
    }

    fn document(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) {
        self.print(|stdout| write(&mut SafeJson(stdout)));
    }

    fn note(&self, line: &str) {
        self.bar.suspend(|| write_stderr(&format!("{line}\n")));
    }

    fn progress(&self, event: Event) {
        let mut activity = self.activity.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(milestone) = activity.follow(&event).filter(|_| self.is_plain) {
            self.note(&milestone);
        }
        let template = match event {
            Event::Planned { .. } => return self.bar.set_length(activity.planned as u64),
            Event::Module { stage, .. } => {
                self.bar.inc(u64::from(stage == Stage::Done));
                "{spinner} {bar:20} {pos}/{len} {elapsed} {wide_msg}"
            }
            _ => "{spinner} {elapsed} {wide_msg}",
        };
        self.bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()));
        self.bar.set_message(printable(&activity.doing));
        self.bar.enable_steady_tick(TICK);
    }

    fn ask(&self, question: &str) -> Option<bool> {
        // Modules that are worked on at once ask in turn.
        let _turn = self.activity.lock().unwrap_or_else(PoisonError::into_inner);
        (io::stdin().is_terminal() && io::stderr().is_terminal()).then(|| {
            self.bar.suspend(|| {
                write_stderr(&format!("{question} [y/N] "));
                self.answer()
            })
        })
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = decode_verbatim(bytes);
        match &*self.diverted.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(frontend) => frontend.note(text.trim_end()),
            None => self.bar.suspend(|| write_stderr(&text)),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<W: Write> Write for SafeJson<W> {
    /// The serializer hands over whole characters.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|byte| *byte < 0x7f) {
            return self.0.write(bytes);
        }
        for character in decode_verbatim(bytes).chars() {
            match is_terminal_control(character) {
                true => write!(self.0, "\\u{:04x}", u32::from(character))?,
                false => write!(self.0, "{character}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
