//! The terminal in raw mode. It is given back however the screen ends: by a return, an error or a panic.

use std::io;
use std::mem::ManuallyDrop;

use crossterm::execute;
use crossterm::terminal::{EnterAlternateScreen, enable_raw_mode};
use ratatui::{DefaultTerminal, Frame};

/// ratatui's own clearing up would panic on a terminal that has hung up.
pub(crate) struct Screen(ManuallyDrop<DefaultTerminal>);

impl Screen {
    /// ratatui also sets a panic hook, so that a panic's message is not lost with the alternate screen.
    pub(crate) fn enter() -> io::Result<Self> {
        ratatui::try_init().map(ManuallyDrop::new).map(Self).inspect_err(|_| _ = ratatui::try_restore())
    }

    pub(crate) fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.0.draw(render).map(drop)
    }

    /// For another program, which finds the terminal as the user's shell left it.
    pub(crate) fn lend<T>(&mut self, program: impl FnOnce() -> T) -> io::Result<T> {
        self.leave()?;
        let result = program();
        enable_raw_mode()?;
        execute!(self.0.backend_mut(), EnterAlternateScreen)?;
        // As after a resize, all is drawn anew.
        let size = self.0.size()?;
        self.0.resize(size.into()).map(|()| result)
    }

    fn leave(&mut self) -> io::Result<()> {
        ratatui::try_restore().and(self.0.show_cursor())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // After a hang-up there is no terminal left to restore.
        let _ = self.leave();
    }
}
