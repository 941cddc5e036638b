//! Records what is at each path now, and keeps the contents of files under their hashes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fmt;
use std::fs::Metadata;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::rules::Rules;

/// A file that changed this recently may change again without getting a new time.
const CLOCK_RESOLUTION: Duration = Duration::from_secs(2);
const CHUNK: usize = 64 << 10;
const PERMISSIONS: u32 = 0o7777;

/// A path from the root, which need not be UTF-8. It is stored as one character for each byte.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(super) struct Name(pub(super) PathBuf);

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    File {
        content: String,
        mode: u32,
    },
    Link {
        target: Name,
    },
    Folder {
        mode: u32,
    },
    /// A socket, a pipe, or a file that cannot be read.
    Other,
    /// Whatever was there has been changed by somebody else.
    Unknown,
}

/// What tells, without reading it, that a file is as it was.
type Stamp = (u64, u64, SystemTime);

/// Scans the project's files, and keeps their contents.
pub(super) struct Scanner {
    pub(super) root: PathBuf,
    pub(super) contents: PathBuf,
    known: HashMap<Name, (Stamp, String)>,
}

impl Scanner {
    pub(super) fn new(root: &Path, contents: PathBuf) -> Self {
        Self { root: root.to_owned(), contents, known: HashMap::new() }
    }

    /// Scans the project, or without rules only the named paths. With `keeps`, each file can be restored afterwards.
    pub(super) fn scan(
        &mut self,
        rules: Option<&Rules>,
        named: &BTreeSet<Name>,
        keeps: bool,
    ) -> io::Result<BTreeMap<Name, Entry>> {
        let mut found: BTreeMap<_, _> = rules.iter().flat_map(|rules| rules.visible(&self.root)).collect();
        let others = named.iter().chain(rules.iter().flat_map(|rules| &rules.tracked));
        found.extend(others.filter_map(|name| Some((name.clone(), self.metadata(name)?))));
        found.iter().map(|(name, metadata)| Ok((name.clone(), self.entry(name, metadata, keeps)?))).collect()
    }

    pub(super) fn look(&mut self, name: &Name) -> io::Result<Option<Entry>> {
        self.metadata(name).map(|metadata| self.entry(name, &metadata, false)).transpose()
    }

    pub(super) fn changed_after(&self, name: &Name, moment: SystemTime) -> bool {
        self.metadata(name).is_some_and(|metadata| changed(&metadata) > moment)
    }

    /// Whether the file was deleted after that moment. Only the folder's time shows this, and a new file changes that
    /// too. In doubt the answer is no, so that the file is restored.
    pub(super) fn deleted_after(&self, name: &Name, moment: SystemTime) -> bool {
        let mut folders = name.0.ancestors().skip(1).map(|folder| Name(folder.to_owned()));
        let Some(folder) = folders.find(|folder| self.metadata(folder).is_some_and(|metadata| metadata.is_dir()))
        else {
            return false;
        };
        let entries = fs_err::read_dir(self.root.join(&folder.0)).into_iter().flatten();
        let mut siblings = entries.filter_map(|entry| entry.ok()?.metadata().ok());
        self.changed_after(&folder, moment)
            && siblings.all(|sibling| sibling.created().unwrap_or(changed(&sibling)) <= moment)
    }

    /// What lies behind a link is not the project's.
    pub(super) fn is_behind_a_link(&self, name: &Name) -> bool {
        let mut folders = name.0.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        folders.any(|folder| self.root.join(folder).is_symlink())
    }

    fn metadata(&self, name: &Name) -> Option<Metadata> {
        self.root.join(&name.0).symlink_metadata().ok().filter(|_| !self.is_behind_a_link(name))
    }

    fn entry(&mut self, name: &Name, metadata: &Metadata, keeps: bool) -> io::Result<Entry> {
        let (path, mode) = (self.root.join(&name.0), metadata.mode() & PERMISSIONS);
        if metadata.is_dir() {
            return Ok(Entry::Folder { mode });
        }
        if !metadata.is_file() {
            return Ok(path.read_link().map_or(Entry::Other, |target| Entry::Link { target: Name(target) }));
        }
        let stamp = (metadata.ino(), metadata.len(), changed(metadata));
        let known =
            self.known.get(name).filter(|(known_stamp, _)| *known_stamp == stamp).map(|(_, content)| content.clone());
        if let Some(content) = known.filter(|content| !keeps || self.contents.join(content).exists()) {
            return Ok(Entry::File { content, mode });
        }
        let is_settled = stamp.2.elapsed().is_ok_and(|age| age > CLOCK_RESOLUTION);
        let Ok(file) = fs_err::File::open(path) else { return Ok(Entry::Other) };
        let content = if keeps {
            let staged = self.contents.join("staged");
            let content = hash(file, &mut fs_err::File::create(&staged)?)?;
            fs_err::rename(staged, self.contents.join(&content)).map(|()| content)?
        } else {
            hash(file, &mut io::sink())?
        };
        self.known.extend(is_settled.then(|| (name.clone(), (stamp, content.clone()))));
        Ok(Entry::File { content, mode })
    }
}

fn hash(file: fs_err::File, copy: &mut dyn Write) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(CHUNK, file), Sha256::new());
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect());
        }
        hasher.update(chunk);
        copy.write_all(chunk)?;
        let length = chunk.len();
        reader.consume(length);
    }
}

/// The time of the last status change. Unlike the time of modification, no program can set it.
fn changed(metadata: &Metadata) -> SystemTime {
    let (seconds, nanoseconds) = (metadata.ctime().try_into(), metadata.ctime_nsec().try_into());
    SystemTime::UNIX_EPOCH + Duration::new(seconds.unwrap_or(0), nanoseconds.unwrap_or(0))
}

impl Entry {
    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub(super) fn content(&self) -> Option<&str> {
        if let Self::File { content, .. } = self { Some(content) } else { None }
    }
}

impl From<String> for Name {
    fn from(stored: String) -> Self {
        Self(OsString::from_vec(stored.chars().map(|c| c as u8).collect()).into())
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.0.into_os_string().into_vec().into_iter().map(char::from).collect()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
