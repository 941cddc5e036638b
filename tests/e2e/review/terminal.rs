//! A person at a real pseudo-terminal: they press keys, and read the screen.

use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::project::Project;

/// Only against a hang.
const HANG_TIMEOUT: Duration = Duration::from_secs(120);
/// A frame may arrive in pieces.
const QUIET: Duration = Duration::from_millis(60);

pub(crate) struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
    child: Box<dyn Child + Send + Sync>,
    modes: String,
    pub(crate) has_shown_colour: bool,
}

impl Terminal {
    /// 80 by 24, with `testcraft review` in it.
    pub(crate) fn open(project: &Project, args: &[&str]) -> Self {
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let (usual, modes) = (project.testcraft(&["review"]), format!("{:?}", pair.master.get_termios()));
        let mut command = CommandBuilder::new(usual.get_program());
        command.args(usual.get_args().chain(args.iter().map(AsRef::as_ref)));
        command.cwd(&project.root);
        command.env("TERM", "xterm-256color");
        ["NO_COLOR", "VISUAL"].into_iter().for_each(|name| command.env_remove(name));
        for (name, value) in usual.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            }
        }
        let (child, mut reader) = (pair.slave.spawn_command(command).unwrap(), pair.master.try_clone_reader().unwrap());
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut bytes = [0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut bytes) {
                let _ = sender.send(bytes[..length].to_vec());
            }
        });
        let (keyboard, emulator) = (pair.master.take_writer().unwrap(), vt100::Parser::default());
        Self { master: pair.master, keyboard, output, emulator, child, modes, has_shown_colour: false }
    }

    pub(crate) fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits until the screen shows it, on one line or wrapped.
    #[track_caller]
    pub(crate) fn sees(&mut self, text: &str) -> &mut Self {
        let end = Instant::now() + HANG_TIMEOUT;
        while !self.words().contains(text) {
            let has_more = Instant::now() < end && self.receive(HANG_TIMEOUT);
            assert!(
                has_more,
                "no {text:?} on the screen:
{}",
                self.emulator.screen().contents()
            );
        }
        self
    }

    #[track_caller]
    pub(crate) fn does_not_see(&mut self, text: &str) -> &mut Self {
        while self.receive(QUIET) {}
        assert!(!self.words().contains(text), "{text:?} on the screen:\n{}", self.emulator.screen().contents());
        self
    }

    pub(crate) fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.emulator.screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    pub(crate) fn id(&self) -> String {
        self.child.process_id().unwrap().to_string()
    }

    /// The terminal is then as it was found.
    #[track_caller]
    pub(crate) fn ends_with(&mut self, status: u32) -> &mut Self {
        while self.receive(HANG_TIMEOUT) {}
        assert_eq!(
            self.child.try_wait().unwrap().or_else(|| self.child.wait().ok()).unwrap().exit_code(),
            status,
            "{}",
            self.words()
        );
        assert!(!self.emulator.screen().alternate_screen() && !self.emulator.screen().hide_cursor());
        assert_eq!(format!("{:?}", self.master.get_termios()), self.modes);
        self
    }

    fn words(&self) -> String {
        let rows = Vec::from_iter(self.emulator.screen().rows(0, self.emulator.screen().size().1.get()));
        Vec::from_iter(rows.join(" ").split_whitespace()).join(" ")
    }

    fn receive(&mut self, timeout: Duration) -> bool {
        let Ok(bytes) = self.output.recv_timeout(timeout) else { return false };
        self.emulator.process(&bytes);
        let (screen, (rows, cols)) = (self.emulator.screen(), self.emulator.screen().size());
        let mut cells = (0..rows.get()).flat_map(|row| (0..cols.get()).filter_map(move |col| screen.cell(row, col)));
        self.has_shown_colour |= cells.any(|cell| [cell.fgcolor(), cell.bgcolor()] != [vt100::Color::Default; 2]);
        true
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}
