//! Runs an interactive program of the user's, such as an editor.

use std::io;
use std::path::Path;

/// Hands the terminal to a program of the user's own, such as an editor, and says whether it ended well.
/// It is theirs to stop, so it has no supervisor and no limit.
pub fn in_foreground(program: &str, args: &[String], file: &Path) -> io::Result<bool> {
    Ok(std::process::Command::new(program).args(args).arg(file).status()?.success())
}
