//! History and branches, through git's own plumbing. Nothing here touches the user's index or files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use testcraft_application::{Changes, Error, Head, Versions};
use testcraft_domain::{Cancel, FileChange, Patch, Revision};
use testcraft_process::{Command, Exit, Output};

use crate::GitError;
use crate::revisions::{SEPARATOR, revisions};

const TIMEOUT: Duration = Duration::from_secs(30);
const RECENT_COMMITS: &str = "--max-count=200";
const PYTHON_PATCHES: &str = "--patch --unified=0 --find-renames --diff-filter=MR \
    --no-color --no-ext-diff --no-textconv --dst-prefix=b/ -- *.py";
const PLAIN_FILE: &str = "100644";

/// Runs git commands in a repository.
pub struct Git {
    pub(crate) root: PathBuf,
    pub(crate) temp: PathBuf,
    cancel: Cancel,
}

/// Builds commits in an index of its own.
struct CommitBuilder<'a> {
    git: &'a Git,
    folder: &'a Path,
}

impl Git {
    pub fn new(root: &Path, temp: &Path, cancel: Cancel) -> Self {
        Self { root: root.to_owned(), temp: temp.to_owned(), cancel }
    }

    /// Fails if git distrusts the repository. Otherwise its history, and tracked files that match an ignore rule,
    /// would silently be missing.
    pub fn check_ownership(&self) -> Result<(), Error> {
        let probe = || testcraft_process::run(&self.command(&["rev-parse", "--git-dir"]), TIMEOUT, &self.cancel).ok();
        self.has_repository().then(probe).flatten().map_or(Ok(()), |output| self.require_trust(&output))
    }

    pub(crate) fn has_repository(&self) -> bool {
        self.root.join(".git").exists()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command =
            Command::new("git", ["-c", "core.quotePath=false", "-c", "core.hooksPath=/dev/null"].iter().chain(args));
        command.folder = Some(self.root.clone());
        command.set("GIT_OPTIONAL_LOCKS", "0");
        // A folder without git may lie inside somebody else's repository.
        command.set("GIT_CEILING_DIRECTORIES", self.root.parent().unwrap_or(&self.root));
        command
    }

    fn require_trust(&self, output: &Output) -> Result<(), Error> {
        // git has no exit status for this, but the setting's name is the same in every translation.
        match !output.succeeded() && output.stderr.contains("--add safe.directory") {
            true => Err(GitError::DubiousOwnership(self.root.display().to_string()).into()),
            false => Ok(()),
        }
    }

    fn run(&self, command: &Command) -> Result<Output, Error> {
        let output = testcraft_process::run(command, TIMEOUT, &self.cancel).map_err(GitError::NotStarted)?;
        if output.exit == Exit::Cancelled {
            return Err(Error::Interrupted);
        }
        self.require_trust(&output).map(|()| output)
    }

    fn output_of(&self, command: &Command) -> Result<String, Error> {
        let output = self.run(command)?;
        let failure = || GitError::Failed(output.stderr.lines().last().unwrap_or("git failed").to_owned());
        if output.succeeded() { Ok(output.stdout) } else { Err(failure().into()) }
    }

    /// Runs git, and returns its trimmed output.
    pub(crate) fn ask(&self, args: &[&str]) -> Result<String, Error> {
        self.output_of(&self.command(args)).map(|text| text.trim().to_owned())
    }
}

impl Versions for Git {
    fn history(&self) -> Vec<Revision> {
        let format = format!("--format=tformat:{SEPARATOR}%h \"%s\"");
        // Oldest first, since it is the end of a long output that is kept.
        let commands: [&[&str]; 2] =
            [&["log", RECENT_COMMITS, "--reverse", "--no-merges", &format], &["diff-index", "HEAD"]];
        let options = Vec::from_iter(PYTHON_PATCHES.split(' '));
        let patches = commands.map(|args| self.ask(&[args, &options].concat()).unwrap_or_default());
        revisions(&patches.join(SEPARATOR)).into_iter().rev().collect()
    }

    fn pointer(&self) -> Option<String> {
        self.ask(&["rev-parse", "--absolute-git-dir"]).ok().map(|folder| format!("gitdir: {folder}\n"))
    }

    fn changes(&self, reference: Option<&str>) -> Result<Changes, Error> {
        self.changes_since(reference)
    }

    fn head(&self) -> Result<Head, Error> {
        if !self.has_repository() {
            return Err(GitError::CannotBranch("this folder is no git repository".into()).into());
        }
        self.ask(&["rev-parse", "--git-dir"])?;
        let commit = self.ask(&["rev-parse", "--verify", "--short", "HEAD"]);
        Ok(Head {
            commit: commit.map_err(|_| GitError::CannotBranch("the repository has no commit yet".into()))?,
            branch: self.ask(&["symbolic-ref", "--short", "HEAD"]).ok(),
            has_uncommitted_work: !self.ask(&["status", "--porcelain"])?.is_empty(),
        })
    }

    fn branch(&self, name: &str, commits: &[(String, &Patch)]) -> Result<String, Error> {
        let folder = tempfile::tempdir_in(&self.temp)?;
        let builder = CommitBuilder { git: self, folder: folder.path() };
        let mut tip = self.ask(&["rev-parse", "--verify", "HEAD"])?;
        builder.ask(&["read-tree", &tip], "")?;
        for (message, patch) in commits {
            patch.changes.iter().try_for_each(|change| builder.stage(change))?;
            tip = builder.commit(&tip, message)?;
        }
        let taken = self.ask(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])?;
        let is_in_the_way = |other: &str| name.starts_with(&format!("{other}/"));
        let name = if taken.lines().any(is_in_the_way) { name.replace('/', "-") } else { name.to_owned() };
        let mut names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
        let free = names.find(|name| taken.lines().all(|other| other != name)).unwrap_or_default();
        // Last, and only if it does not exist, so that a failure leaves no branch.
        self.ask(&["update-ref", &format!("refs/heads/{free}"), &tip, ""])?;
        Ok(free)
    }
}

impl CommitBuilder<'_> {
    fn command(&self, args: &[&str], input: &str) -> Command {
        let mut command = Command { input: input.into(), ..self.git.command(args) };
        command.set("GIT_INDEX_FILE", self.folder.join("index"));
        command
    }

    fn ask(&self, args: &[&str], input: &str) -> Result<String, Error> {
        self.git.output_of(&self.command(args, input)).map(|text| text.trim().to_owned())
    }

    /// Stages the change alone, without any uncommitted work that the file holds too.
    fn stage(&self, FileChange { path, before, after }: &FileChange) -> Result<(), Error> {
        let path = path.as_str();
        let listed = self.ask(&["--literal-pathspecs", "ls-files", "--stage", "--", path], "")?;
        let (mode, committed) = match listed.split_whitespace().collect::<Vec<_>>()[..] {
            [mode, blob, ..] => (mode, Some(blob.to_owned())),
            _ => (PLAIN_FILE, None),
        };
        let [before, after] = [before, after].map(|text| text.as_deref().map(|text| self.blob(path, text)).transpose());
        let not_committed =
            || GitError::CannotBranch(format!("the repair of {path} rests on work that is not committed"));
        let blob = match (committed, before?, after?) {
            (committed, before, after) if committed == before => after,
            (Some(committed), Some(before), Some(after)) => {
                let merged = self.merged([committed, before, after])?.ok_or_else(not_committed)?;
                Some(self.ask(&["hash-object", "-w", "--stdin"], &merged)?)
            }
            _ => return Err(not_committed().into()),
        };
        match blob {
            Some(blob) => self.ask(&["update-index", "--add", "--cacheinfo", mode, &blob, path], ""),
            None => self.ask(&["update-index", "--force-remove", "--", path], ""),
        }?;
        Ok(())
    }

    /// Stores a blob, with the line ends and filters that `git add` would apply.
    fn blob(&self, path: &str, text: &str) -> Result<String, Error> {
        self.ask(&["hash-object", "-w", "--stdin", "--path", path], text)
    }

    /// Applies the difference between the last two blobs to the first. Returns `None` if they conflict.
    fn merged(&self, blobs: [String; 3]) -> Result<Option<String>, Error> {
        let mut merge = self.command(&["merge-file", "--stdout"], "");
        for blob in blobs {
            let file = self.folder.join(&blob);
            fs_err::write(&file, self.git.output_of(&self.command(&["cat-file", "blob", &blob], ""))?)?;
            merge.args.push(file.into());
        }
        let merged = self.git.run(&merge)?;
        Ok(merged.succeeded().then_some(merged.stdout))
    }

    fn commit(&self, parent: &str, message: &str) -> Result<String, Error> {
        let tree = self.ask(&["write-tree"], "")?;
        let mut commit = self.command(&["commit-tree", &tree, "-p", parent], message);
        // A CI machine often has no identity.
        for role in ["AUTHOR", "COMMITTER"] {
            if self.git.ask(&["var", &format!("GIT_{role}_IDENT")]).is_err() {
                commit.set(&format!("GIT_{role}_NAME"), "testcraft");
                commit.set(&format!("GIT_{role}_EMAIL"), "testcraft@localhost");
            }
        }
        Ok(self.git.output_of(&commit)?.trim().to_owned())
    }
}
