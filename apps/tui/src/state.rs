//! All that the screen shows, and how it changes when a task reports or ends.

use std::collections::VecDeque;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use testcraft::internal::{Choice, Decision, Editable, Error, Pending, editable};
use testcraft_domain::Activity;

use crate::reporter::Message;
use crate::task::{Finished, Outcome, Task};
use crate::view::ChangeView;
use crate::wording;

/// A task that is over by then never shows its own screen.
const QUICK_TASK: Duration = Duration::from_millis(300);
const MAX_LOG_LINES: usize = 5000;

/// Everything that the screen shows.
#[derive(Default)]
pub(crate) struct State {
    pub(crate) changes: Vec<Pending>,
    /// One past the last change is the page that ends the review.
    pub(crate) at: usize,
    /// The index of the test or file in focus. Without one, keys act on the whole change.
    pub(crate) focus: Option<usize>,
    /// One for each of the change's tests.
    pub(crate) marks: Vec<Option<Choice>>,
    /// The change as it is drawn, made when it is first needed.
    pub(crate) view: Option<ChangeView>,
    pub(crate) scroll: Scroll,
    pub(crate) prompt: Option<Prompt>,
    pub(crate) run: Option<Run>,
    /// The first is on the screen.
    pub(crate) dialogs: VecDeque<Dialog>,
    /// The result of the last key.
    pub(crate) notice: String,
    /// What was done, which is printed after the screen closes.
    pub(crate) summary: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Scroll {
    /// The line that is wanted at the top, and the one that is there.
    pub(crate) top: usize,
    pub(crate) shown: usize,
    pub(crate) page: usize,
    pub(crate) seeks_focus: bool,
}

/// A command whose arguments are being typed.
pub(crate) struct Prompt {
    pub(crate) command: &'static [&'static str],
    pub(crate) hint: &'static str,
    pub(crate) typed: String,
    /// The test plan that it writes the tests of.
    pub(crate) plan: Option<Pending>,
}

/// A task that is running, or has just ended, with its output.
pub(crate) struct Run {
    pub(crate) title: String,
    pub(crate) started: Instant,
    pub(crate) activity: Activity,
    pub(crate) log: Vec<String>,
    pub(crate) scroll: Scroll,
    pub(crate) is_stopping: bool,
    pub(crate) took: Option<Duration>,
}

/// A message or a question that covers the screen.
pub(crate) struct Dialog {
    pub(crate) title: String,
    pub(crate) text: String,
    pub(crate) scroll: Scroll,
    pub(crate) kind: DialogKind,
}

/// What a dialog waits for.
pub(crate) enum DialogKind {
    /// A running task waits for yes or no.
    Task(Sender<bool>),
    ConfirmWrite(Box<Pending>, Box<Decision>),
    /// About an edit that did not pass, and the change that it would make, if any.
    FailedEdit(Box<Pending>, Editable, Option<Box<Pending>>),
    ConfirmLeave(Destination),
    Message,
}

#[derive(Clone, Copy)]
pub(crate) enum Destination {
    Change(usize),
    Exit,
}

/// What only the main loop can do.
pub(crate) enum Effect {
    Start(Box<Task>),
    Stop,
    Edit(Box<Pending>, Editable),
    Quit,
}

impl State {
    pub(crate) fn new(changes: Vec<Pending>) -> Self {
        let mut state = Self { changes, ..Self::default() };
        state.go_to(0);
        state
    }

    pub(crate) fn change(&self) -> Option<&Pending> {
        self.changes.get(self.at)
    }

    /// How many parts can take the focus: the change's tests, or else its files.
    pub(crate) fn parts(&self) -> usize {
        match self.change() {
            Some(change) if change.tests().is_empty() && change.patch.changes.len() > 1 => change.patch.changes.len(),
            _ => self.marks.len(),
        }
    }

    pub(crate) fn has_marks(&self) -> bool {
        self.marks.iter().any(|mark| matches!(mark, Some(Choice::Accept | Choice::Reject)))
    }

    pub(crate) fn go_to(&mut self, at: usize) {
        (self.at, self.focus, self.view, self.scroll) = (at.min(self.changes.len()), None, None, Scroll::default());
        self.marks = vec![None; self.change().map_or(0, |change| change.tests().len())];
    }

    pub(crate) fn is_waiting_briefly(&self) -> bool {
        self.dialogs.is_empty()
            && self.run.as_ref().is_some_and(|run| run.took.is_none() && run.started.elapsed() < QUICK_TASK)
    }

    pub(crate) fn ask(&mut self, title: &str, text: String, kind: DialogKind) {
        self.dialogs.push_back(Dialog { title: title.to_owned(), text, scroll: Scroll::default(), kind });
    }

    pub(crate) fn begin(&mut self, task: &Task) {
        let (activity, log, is_stopping, took) = Default::default();
        let scroll = Scroll { top: usize::MAX, ..Scroll::default() };
        self.run = Some(Run { title: task.title(), started: Instant::now(), activity, log, scroll, is_stopping, took });
    }

    pub(crate) fn receive(&mut self, message: Message) {
        let Some(run) = self.run.as_mut() else { return };
        match message {
            Message::Question(..) if run.is_stopping => {}
            Message::Question(text, answer) => {
                // Its last line is the question itself, which must stay in sight.
                let (text, question) = text.rsplit_once('\n').unwrap_or((&text, "Do you agree?"));
                self.ask(question, text.to_owned(), DialogKind::Task(answer));
            }
            Message::Progress(event) => run.log.extend(run.activity.follow(&event)),
            Message::Text(text) => {
                run.log.extend(text.lines().map(str::to_owned));
                run.log.drain(..run.log.len().saturating_sub(MAX_LOG_LINES));
            }
        }
    }

    pub(crate) fn finish(&mut self, Finished { outcome, pending }: Finished) {
        let (run, known) = (self.run.take(), self.changes.len());
        let mut is_unchanged = false;
        match outcome {
            Ok(Outcome::Done(line)) => {
                self.notice.clone_from(&line);
                self.summary.push(line);
            }
            Ok(Outcome::Ran) => self.run = run.map(|run| Run { took: Some(run.started.elapsed()), ..run }),
            Ok(Outcome::Failed(objections)) => {
                self.ask("It does not pass the gates", objections.join("\n"), DialogKind::Message)
            }
            Ok(Outcome::NeedsConfirmation(change, decision)) => {
                let text = decision.objections.join("\n");
                let kind = DialogKind::ConfirmWrite(change.into(), decision.into());
                self.ask("This is not verified. Write it anyway?", text, kind);
                is_unchanged = true;
            }
            Ok(Outcome::Refused(change, edit, judged)) => {
                let text = format!("{}\n\n{}", judged.objections.join("\n"), wording::edit(&change, &edit));
                let kind = DialogKind::FailedEdit(change.into(), edit, judged.change.map(Box::new));
                self.ask("It does not pass the gates", text, kind);
            }
            Ok(Outcome::Unjudged(change, edit, error)) => {
                self.ask("It could not be judged", in_full(&error), DialogKind::FailedEdit(change.into(), edit, None));
            }
            Err(Error::Interrupted) => (self.notice, is_unchanged) = ("Stopped; nothing was written.".to_owned(), true),
            Err(error) => self.report(&error),
        }
        match pending {
            Ok(_) if is_unchanged => {}
            Ok(changes) => self.show(changes, known),
            Err(error) => self.report(&error),
        }
    }

    /// Takes the result of the user's editor.
    pub(crate) fn edited(&mut self, change: Pending, ended: Result<Editable, Error>) -> Option<Effect> {
        match ended {
            Ok(edit) if editable(&change, edit.file).is_ok_and(|saved| saved.text == edit.text) => {
                self.notice = "Nothing was changed.".to_owned();
            }
            Ok(edit) => return Some(Effect::Start(Task::Judge(change, edit).into())),
            Err(error) => self.report(&error),
        }
        None
    }

    pub(crate) fn report(&mut self, error: &Error) {
        self.ask("That did not work", in_full(error), DialogKind::Message);
    }

    /// Replaces the list of changes and chooses which to show: the first that a command has added; or else the
    /// same one, with the marks on its remaining tests; or else the one that has taken its place.
    fn show(&mut self, changes: Vec<Pending>, known: usize) {
        let is_new = |change: &Pending| self.changes.iter().all(|old| old.patch != change.patch);
        let brought = changes.iter().position(is_new).filter(|_| self.run.is_some() && changes.len() >= known);
        let earlier = self.change().cloned();
        let path = |change: &Pending| change.file().map(|file| file.path.clone());
        let places =
            (0..changes.len()).filter(|at| earlier.as_ref().is_some_and(|old| path(old) == path(&changes[*at])));
        let same = places.min_by_key(|at| at.abs_diff(self.at)).filter(|_| brought.is_none() && changes.len() >= known);
        let marks = std::mem::take(&mut self.marks);
        self.changes = changes;
        self.go_to(brought.or(same).unwrap_or(self.at));
        let marked = Vec::from_iter(earlier.iter().filter(|_| same.is_some()).flat_map(Pending::tests).zip(marks));
        let mark_of = |name: &str| marked.iter().find(|(test, _)| test.name == name).and_then(|(_, mark)| *mark);
        let tests = self.change().into_iter().flat_map(Pending::tests);
        self.marks = tests.map(|test| mark_of(&test.name).filter(|mark| *mark != Choice::Skip)).collect();
    }
}

fn in_full(error: &Error) -> String {
    format!("{error}{}", error.hint().map(|hint| format!("\nhint: {hint}")).unwrap_or_default())
}
