//! The operations on a project that the review screen needs.

use testcraft_application::review::{self, Choice, Decision, Editable, Judged, Pending, Reviewer};
use testcraft_application::{Error, Workspace};
use testcraft_domain::text::{BOM, decode_verbatim};
use testcraft_domain::{RepoPath, SessionId, digest};

use crate::flows::DEFAULT_BUDGET;
use crate::project::Project;

const LARGEST_EDIT: u64 = 16 << 20;
/// The editors that accept `+LINE`. Any other might open that argument as a file.
const LINE_EDITORS: [&str; 8] = ["vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak"];

impl Project<'_> {
    pub fn pending(&self) -> Result<Vec<Pending>, Error> {
        review::pending(&self.ports(None))
    }

    pub fn decide(&self, change: &Pending, choices: &[Choice]) -> Result<Decision, Error> {
        self.as_reviewer(|reviewer| review::decide(reviewer, change, choices))
    }

    pub fn carry_out(&self, change: &Pending, decision: &Decision) -> Result<Option<SessionId>, Error> {
        let _turn = self.take_turn(false)?;
        review::carry_out(&self.ports(None), change, decision)
    }

    pub fn judge_edit(&self, change: &Pending, edit: &Editable) -> Result<Judged, Error> {
        self.as_reviewer(|reviewer| review::judge_edit(reviewer, change, edit))
    }

    /// Opens the text in the user's editor. The file stays in testcraft's folder, so that no crash loses an edit.
    pub fn edit(&self, editable: &mut Editable) -> Result<(), Error> {
        let named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
        let command = named.into_iter().find(|command| !command.trim().is_empty()).unwrap_or("vi".to_owned());
        let failure = |problem: String| Error::Editor { command: command.clone(), problem };
        let words = shlex::split(&command).unwrap_or_default();
        let (program, args) = words.split_first().ok_or_else(|| failure("has a quote that is not closed".into()))?;
        let folder = RepoPath::root().child("edits");
        for earlier in self.repository.kept(&folder)?.into_iter().filter(|path| path.name() == editable.name) {
            let bytes = self.repository.read(&earlier)?.unwrap_or_default();
            let name = format!("{}-{}", digest(&[&bytes]), editable.name);
            self.repository.keep(&folder.child("earlier").child(&name), &decode_verbatim(&bytes), false)?;
        }
        let file = self.repository.keep(&folder.child(&editable.name), &editable.text, false)?;
        let takes_a_line = program.rsplit('/').next().is_some_and(|name| LINE_EDITORS.contains(&name));
        let start = editable.line.filter(|_| takes_a_line).map(|line| format!("+{line}"));
        let args = Vec::from_iter(args.iter().cloned().chain(start));
        match testcraft_process::in_foreground(program, &args, &file.under(self.root())) {
            Ok(true) => self.text_of(&file.under(self.root()), LARGEST_EDIT).map(|text| {
                // Reading drops a byte order mark, so it is put back if the file had one.
                let mark = if editable.text.starts_with(BOM) { BOM } else { "" };
                editable.text = format!("{mark}{text}");
            }),
            Ok(false) => Err(failure(format!("ended with an error, so {file} was not read back"))),
            Err(error) => Err(failure(format!("cannot be started: {error}"))),
        }
    }

    fn as_reviewer<T>(&self, work: impl FnOnce(Reviewer) -> Result<T, Error>) -> Result<T, Error> {
        self.with_languages(|languages| {
            work(Reviewer {
                ports: &self.ports(None),
                languages,
                repairs: &self.python(),
                selection: &self.selection(&[])?,
                guidance: &self.guidance(),
                budget: self.budget(DEFAULT_BUDGET * 3, None),
                jobs: self.jobs(),
            })
        })
    }
}
