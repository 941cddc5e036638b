//! Reads renames and changed lines from the patches that git prints.

use testcraft_domain::{FileChange, RepoPath, Revision};

/// Begins each commit's patch, and is followed by a line that names the commit.
pub(crate) const SEPARATOR: &str = "\u{1}";

pub(crate) fn revisions(patches: &str) -> Vec<Revision> {
    let all = patches.split(SEPARATOR).map(revision);
    all.filter(|revision| !revision.renames.is_empty() || !revision.changes.is_empty()).collect()
}

fn revision(patch: &str) -> Revision {
    let commit = patch.lines().next().filter(|line| !line.is_empty() && !line.starts_with("diff --git "));
    let mut revision = Revision { commit: commit.map(str::to_owned), ..Revision::default() };
    for file in format!("\n{patch}").split("\ndiff --git ").skip(1) {
        let mut parts = file.split("\n@@ ");
        let header = parts.next().unwrap_or_default();
        let named = |start: &str| RepoPath::new(header.lines().find_map(|line| line.strip_prefix(start))?.trim()).ok();
        revision.renames.extend(named("rename from ").zip(named("rename to ")));
        let Some(path) = named("+++ b/") else { continue };
        for hunk in parts {
            let side = |mark: char| hunk.lines().skip(1).filter_map(|line| line.strip_prefix(mark)).collect::<Vec<_>>();
            let (before, after) = (side('-'), side('+'));
            let number =
                hunk.split(['+', '@']).nth(1).and_then(|new| new.split([',', ' ']).next()?.parse::<usize>().ok());
            // A hunk that leaves no line names the one before it.
            let start = number.unwrap_or(0).saturating_sub(usize::from(!after.is_empty()));
            revision.spans.push(start..start + after.len());
            let [before, after] = [before, after].map(|lines| Some(lines.join("\n")));
            revision.changes.push(FileChange { path: path.clone(), before, after });
        }
    }
    revision
}
