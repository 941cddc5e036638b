//! Shifts the date that a Go program sees. Go reads the clock without a system call, so `time.Now` itself is replaced.

use std::ffi::OsString;
use std::io;
use std::path::Path;

pub(crate) const HOURS_LATER: &str = "TESTCRAFT_HOURS_LATER";
const DECLARATION: &str = "\nfunc Now() Time {";
const LATER: &str = include_str!("../go/later.go");

/// Whether any Go source in the folder reads the clock. Only then is the overlay worth recompiling much of Go's
/// library.
pub(crate) fn is_read_in(folder: &Path) -> bool {
    let asks = |text: String| ["time.Now", "time.Since", "time.Until"].iter().any(|call| text.contains(call));
    let is_source =
        |name: &str| !["vendor", "node_modules", "testcraftprobe"].contains(&name) && !name.ends_with("_test.go");
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| is_source(&entry.file_name().to_string_lossy())).any(|entry| {
        let path = entry.path();
        match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            true => is_read_in(&path),
            false => path.extension() == Some("go".as_ref()) && std::fs::read_to_string(path).is_ok_and(asks),
        }
    })
}

/// Writes the overlay into `folder`, and returns the flag that selects it. Returns `None` if this Go declares `Now`
/// differently.
pub(crate) fn overlay(go_root: &Path, folder: &Path) -> io::Result<Option<OsString>> {
    let package = go_root.join("src/time");
    let source = std::fs::read_to_string(package.join("time.go")).unwrap_or_default();
    if !source.contains(DECLARATION) {
        return Ok(None);
    }
    let (mut replaced, file) = (serde_json::Map::new(), folder.join("overlay.json"));
    for (name, text) in [("time.go", &*source.replace(DECLARATION, "\nfunc realNow() Time {")), ("later.go", LATER)] {
        fs_err::write(folder.join(name), text)?;
        replaced.insert(package.join(name).display().to_string(), folder.join(name).display().to_string().into());
    }
    fs_err::write(&file, serde_json::json!({ "Replace": replaced }).to_string())?;
    Ok(Some(format!("-overlay={}", file.display()).into()))
}
