//! Source text in, the map or the findings out.

mod check;
mod data;
mod http;
mod imports;
mod robustness;
mod signals;

use testcraft_domain::RepoPath;
use testcraft_map::model::{ProjectMap, Shape};
use testcraft_map::{Codebase, File};

use super::Lowerings;

/// Each file starts with a line `--- path`.
fn files(text: &str) -> Vec<(RepoPath, String)> {
    let text = text.lines().map(|line| line.strip_prefix("        ").unwrap_or(line)).collect::<Vec<_>>().join("\n");
    let file = |section: &str| {
        let (path, content) = section.split_once('\n').unwrap_or((section, ""));
        (RepoPath::new(path).unwrap(), format!("{content}\n"))
    };
    format!("\n{text}").split("\n--- ").skip(1).map(file).collect()
}

fn codebase(files: &[(RepoPath, String)]) -> Codebase {
    Codebase::new(files.iter().map(|(path, text)| File::read(path.clone(), text.as_bytes(), &Lowerings)).collect())
}

/// Also holds that a BOM and CRLF change nothing.
#[track_caller]
fn map(text: &str) -> ProjectMap {
    let files = files(text);
    let saved: Vec<_> =
        files.iter().map(|(path, text)| (path.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n")))).collect();
    let map = testcraft_map::map(&codebase(&files));
    assert!(map == testcraft_map::map(&codebase(&saved)), "a BOM or CRLF changes the map");
    map
}

#[track_caller]
fn same(found: impl IntoIterator<Item = String>, expected: &[&str]) {
    let found: Vec<String> =
        found.into_iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(found == expected, "found:\n{}", found.join("\n"));
}

/// Such as `{name:string,note?:string,..}`; nothing if nothing is known.
fn shape(shape: &Shape) -> String {
    let fields = shape
        .fields
        .iter()
        .map(|field| format!("{}{}:{}", field.name, if field.is_required { "" } else { "?" }, field.kind));
    let all: Vec<String> =
        fields.map(|field| field.replace(":unknown", "")).chain((!shape.is_complete).then(|| "..".into())).collect();
    format!("{{{}}}", all.join(",")).replace("{..}", "")
}

fn unknowns(map: &ProjectMap) -> Vec<String> {
    map.unknowns.iter().map(|unknown| format!("{} {}", unknown.at, unknown.reason)).collect()
}
