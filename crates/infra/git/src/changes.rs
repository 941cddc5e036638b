//! The lines that differ from a merge base, committed or not.

use std::path::Path;

use testcraft_application::{ChangedLines, Changes, Error, Hunk, parallel};
use testcraft_domain::{Language, RepoPath, text};

use crate::listing::lies_in_foreign;
use crate::{Git, GitError};

const USUAL_BASES: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];
/// Files with these endings are skipped: they are often most of a change, and slow to compare.
const NEVER_CODE: &str =
    "po mo json lock svg md txt png jpg jpeg gif webp ico pdf mp4 ttf woff woff2 zip gz jar so wasm";

impl Git {
    pub(crate) fn changes_since(&self, reference: Option<&str>) -> Result<Changes, Error> {
        let (changes, untracked) = parallel::both(
            || self.tracked_changes(reference),
            || self.ask(&["ls-files", "--others", "--exclude-standard", "-z"]),
        );
        let (mut changes, untracked) = (changes?, untracked?);
        let whole = || ChangedLines { written: vec![1..=u32::MAX], ..ChangedLines::default() };
        let listed = untracked.split('\0').filter_map(|path| RepoPath::new(path).ok()).filter(|path| !path.is_root());
        // An environment or node_modules that nobody has ignored is no change.
        let added = listed.filter(|path| !lies_in_foreign(&self.root, Path::new(path.parent().as_str())));
        changes.files.extend(added.map(|path| (path, whole())));
        Ok(changes)
    }

    fn tracked_changes(&self, reference: Option<&str>) -> Result<Changes, Error> {
        let base = self.merge_base(reference)?;
        let patch = tempfile::NamedTempFile::new_in(&self.temp)?;
        let output = format!("--output={}", patch.path().display());
        // Without --text, a file that `.gitattributes` marks `-diff` or `binary` would show no lines.
        let options =
            "diff-index --patch --text --unified=0 --find-renames --no-ext-diff --no-textconv --ignore-cr-at-eol";
        let skipped = Vec::from_iter(NEVER_CODE.split(' ').map(|ending| format!(":!*.{ending}")));
        let args = options.split(' ').chain(["--dst-prefix=b/", &output, &base, "--"]);
        self.ask(&Vec::from_iter(args.chain(skipped.iter().map(String::as_str))))?;
        Ok(Changes { base, files: changed_lines(&text::decode(&fs_err::read(patch.path())?)).collect() })
    }

    fn merge_base(&self, reference: Option<&str>) -> Result<String, Error> {
        if !self.has_repository() {
            return Err(GitError::NoBase("this folder is no git repository".into()).into());
        }
        let is_shallow = self.ask(&["rev-parse", "--is-shallow-repository"])? == "true";
        let pull_request_base =
            std::env::var("GITHUB_BASE_REF").ok().filter(|name| !name.is_empty()).map(|name| format!("origin/{name}"));
        let named = reference.map(str::to_owned).or(pull_request_base);
        // The usual names may all be the head itself in a shallow clone, and then nothing would seem to have changed.
        let usual = USUAL_BASES.into_iter().filter(|_| named.is_none() && !is_shallow);
        let commit =
            |name: &str| self.ask(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]).ok();
        let found = named.as_deref().into_iter().chain(usual).find_map(commit);
        let base = found.as_ref().and_then(|commit| self.ask(&["merge-base", "HEAD", commit]).ok());
        Ok(base.ok_or_else(|| match named {
            _ if is_shallow => GitError::Shallow,
            Some(name) if found.is_none() => GitError::NoBase(format!("git knows no {name}")),
            Some(name) => GitError::NoBase(format!("{name} and HEAD share no history")),
            None => GitError::NoBase("there is no main or master branch".into()),
        })?)
    }
}

fn changed_lines(patch: &str) -> impl Iterator<Item = (RepoPath, ChangedLines)> {
    patch.split("\ndiff --git ").filter_map(|file| {
        let mut parts = file.split("\n@@ ");
        let name = parts.next()?.lines().find_map(|line| line.strip_prefix("+++ "))?.trim_end_matches('\t');
        // git quotes a name that holds a quote or a backslash, much as JSON does.
        let name = serde_json::from_str::<String>(name).unwrap_or_else(|_| name.to_owned());
        let (path, mut lines) = (RepoPath::new(name.strip_prefix("b/")?).ok()?, ChangedLines::default());
        for hunk in parts {
            let range = hunk.split(' ').nth(1)?.strip_prefix('+')?;
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            let (start, added) = (start.parse::<u32>().ok()?, count.parse::<u32>().ok()?);
            match added {
                0 => lines.cuts.push(start),
                _ => lines.written.push(start..=start + added - 1),
            }
            if Language::of(&path) != Language::Other {
                let removed = hunk.lines().skip(1).filter_map(|line| line.strip_prefix('-')).map(str::to_owned);
                let after = start.saturating_sub(added.min(1));
                lines.hunks.push(Hunk { after, added, removed: removed.collect() });
            }
        }
        Some((path, lines))
    })
}
