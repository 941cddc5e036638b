//! What each key does, and the list of them that the screen shows.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use testcraft::internal::{ChangeKind, Choice, Decision, Editable, Pending, Stale, editable};

use crate::state::{Destination, DialogKind, Effect, Prompt, Scroll, State};
use crate::task::Task;

type Keys = Vec<(&'static str, &'static str)>;

/// The commands that a key starts: the key, the name, the fixed arguments, and a hint on what may follow.
const COMMANDS: [(&str, &str, &[&str], &str); 4] = [
    (
        "g",
        "generate",
        &["generate", "--pending"],
        "Files, folders or FILE::SYMBOL, and any flags; nothing means everything.",
    ),
    ("p", "plan", &["plan", "--pending"], "One FILE or FILE::SYMBOL, and any flags."),
    ("f", "fix", &["fix"], "Tests as pytest names them, and any flags; nothing means the whole suite."),
    (
        "m",
        "manual-fix",
        &["manual-fix", "--pending", "--from-failure"],
        "A failing test, or FILE[:LINE] of the source.",
    ),
];
const PLAN_HINT: &str = "Add --model or --agent, unless your settings name one.";
const HELP: &str = "\
a r s      accept, reject or skip the change; with a test in focus, mark it
tab        go to the next test or file; shift-tab goes back, esc to the whole
enter      write the tests marked as accepted, and drop the rejected ones
e          open the file in $VISUAL or $EDITOR, and judge it again
v          judge it again as it is
↑ ↓ j k    scroll; so do space, page up, page down, home and end
← →        go to another change
g p f m    start generate, plan, fix or manual-fix
q          leave; what you have skipped stays pending

Nothing is written until you accept it, and `testcraft undo` takes it back.";

/// The keys to list at the bottom. The cases are in the same order as in `press`.
pub(crate) fn shown(state: &State) -> Keys {
    let scroll = ("↑↓", "scroll");
    match (state.dialogs.front().map(|dialog| &dialog.kind), &state.run, &state.prompt) {
        (Some(DialogKind::Message), ..) => vec![("enter", "go on"), scroll],
        (Some(DialogKind::FailedEdit(.., kept)), ..) => {
            let keep = kept.as_ref().map(|_| ("u", "keep it, unverified"));
            [("e", "edit again")].into_iter().chain(keep).chain([("d", "discard the edit"), scroll]).collect()
        }
        (Some(_), ..) => vec![("y", "yes"), ("n", "no"), scroll],
        (_, Some(run), _) if run.took.is_some() => vec![("enter", "go on to the review"), scroll],
        (_, Some(_), _) => vec![("esc", "stop"), scroll],
        (.., Some(_)) => vec![("enter", "run"), ("esc", "cancel"), ("ctrl-u", "clear")],
        _ => {
            let commands = COMMANDS.map(|(key, name, ..)| (key, name));
            for_change(state).into_iter().chain(commands).chain([("?", "help"), ("q", "quit")]).collect()
        }
    }
}

fn for_change(state: &State) -> Keys {
    let Some(change) = state.change() else { return Vec::from_iter((state.at > 0).then_some(("←", "back"))) };
    let mut keys = match state.focus {
        Some(_) if !state.marks.is_empty() => vec![("a", "accept test"), ("r", "reject test"), ("s", "skip test")],
        _ if state.has_marks() => vec![("a", "accept the rest"), ("r", "reject the rest")],
        _ => vec![("a", "accept"), ("r", "reject"), ("s", "skip")],
    };
    keys.extend(state.has_marks().then_some(("enter", "do it")));
    keys.extend((state.parts() > 0).then_some(("tab", if state.marks.is_empty() { "next file" } else { "next test" })));
    keys.push(("e", "edit"));
    keys.extend(can_be_run(change).then_some(("v", "verify")));
    keys.extend([("↑↓", "scroll"), ("←→", "change")]);
    keys
}

pub(crate) fn press(state: &mut State, key: KeyEvent) -> Option<Effect> {
    let is_busy = state.prompt.is_some() || state.run.as_ref().is_some_and(|run| run.took.is_none());
    let code = match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
        (KeyCode::Char('c'), true) if !is_busy => return Some(Effect::Quit),
        (KeyCode::Char('c'), true) => KeyCode::Esc,
        (KeyCode::Char('u'), true) => KeyCode::Delete,
        (KeyCode::Char('h'), true) => KeyCode::Backspace,
        (KeyCode::Char(_), true) => return None,
        (code, _) => code,
    };
    if !state.dialogs.is_empty() {
        in_dialog(state, code)
    } else if state.run.is_some() {
        in_run(state, code)
    } else if state.prompt.is_some() {
        in_prompt(state, code)
    } else {
        state.notice.clear();
        in_review(state, code)
    }
}

fn in_dialog(state: &mut State, code: KeyCode) -> Option<Effect> {
    let dialog = state.dialogs.front_mut()?;
    let letter = match (&dialog.kind, code) {
        (DialogKind::Message, KeyCode::Enter | KeyCode::Esc | KeyCode::Char('q')) => 'n',
        (DialogKind::FailedEdit(..), KeyCode::Char(letter @ ('e' | 'd'))) => letter,
        (DialogKind::FailedEdit(.., Some(_)), KeyCode::Char('u')) => 'u',
        (DialogKind::Message | DialogKind::FailedEdit(..), _) => return scroll(&mut dialog.scroll, code),
        (_, KeyCode::Char(letter @ ('y' | 'n'))) => letter,
        (_, KeyCode::Esc) => 'n',
        _ => return scroll(&mut dialog.scroll, code),
    };
    match (state.dialogs.pop_front()?.kind, letter) {
        (DialogKind::Task(answer), _) => answer.send(letter == 'y').ok().and(None),
        (DialogKind::ConfirmWrite(change, decision), 'y') => start(Task::CarryOut(*change, *decision)),
        (DialogKind::ConfirmLeave(destination), 'y') => go(state, destination),
        (DialogKind::FailedEdit(change, edit, _), 'e') => Some(Effect::Edit(change, edit)),
        (DialogKind::FailedEdit(change, _, Some(edited)), 'u') => {
            start(Task::CarryOut(*change, Decision::keep(*edited)))
        }
        _ => None,
    }
}

fn in_run(state: &mut State, code: KeyCode) -> Option<Effect> {
    let run = state.run.as_mut()?;
    match code {
        KeyCode::Enter | KeyCode::Esc | KeyCode::Char('q') if run.took.is_some() => state.run.take().and(None),
        KeyCode::Esc => {
            run.is_stopping = true;
            Some(Effect::Stop)
        }
        _ => scroll(&mut run.scroll, code),
    }
}

fn in_prompt(state: &mut State, code: KeyCode) -> Option<Effect> {
    let prompt = state.prompt.as_mut()?;
    match code {
        KeyCode::Char(letter) => prompt.typed.push(letter),
        KeyCode::Backspace => _ = prompt.typed.pop(),
        KeyCode::Delete => prompt.typed.clear(),
        KeyCode::Esc => state.prompt = None,
        KeyCode::Enter => match shlex::split(&prompt.typed) {
            Some(typed) => {
                let Prompt { command, plan, .. } = state.prompt.take()?;
                return start(Task::Launch(command.iter().map(ToString::to_string).chain(typed).collect(), plan));
            }
            None => prompt.hint = "A quote is not closed.",
        },
        _ => {}
    }
    None
}

fn in_review(state: &mut State, code: KeyCode) -> Option<Effect> {
    let typed = if let KeyCode::Char(letter) = code { letter.to_string() } else { String::new() };
    if let Some((_, _, command, hint)) = COMMANDS.into_iter().find(|(key, ..)| *key == typed) {
        state.prompt = Some(Prompt { command, hint, typed: String::new(), plan: None });
        return None;
    }
    let (parts, is_on_a_test) = (state.parts(), state.focus.is_some() && !state.marks.is_empty());
    match code {
        KeyCode::Char('q') => leave(state, Destination::Exit),
        KeyCode::Left => leave(state, Destination::Change(state.at.checked_sub(1)?)),
        KeyCode::Char('a') if is_on_a_test => mark(state, Choice::Accept),
        KeyCode::Char('r') if is_on_a_test => mark(state, Choice::Reject),
        KeyCode::Char('s') if is_on_a_test => mark(state, Choice::Skip),
        KeyCode::Char('s') | KeyCode::Right => leave(state, Destination::Change(state.at + 1)),
        KeyCode::Char('a') => decide(state, Choice::Accept),
        KeyCode::Char('r') => decide(state, Choice::Reject),
        KeyCode::Enter if state.has_marks() => decide(state, Choice::Skip),
        KeyCode::Tab => focus_on(state, Some(state.focus.map_or(0, |at| at + 1)).filter(|at| *at < parts)),
        KeyCode::BackTab => focus_on(state, state.focus.unwrap_or(parts).checked_sub(1)),
        KeyCode::Esc => focus_on(state, None),
        KeyCode::Char('e') => edit(state),
        KeyCode::Char('?') => {
            state.ask("Keys", HELP.to_owned(), DialogKind::Message);
            None
        }
        KeyCode::Char('v') => start(Task::Verify(state.change().filter(|change| can_be_run(change))?.clone())),
        _ => scroll(&mut state.scroll, code),
    }
}

fn mark(state: &mut State, choice: Choice) -> Option<Effect> {
    let at = state.focus?;
    state.marks[at] = Some(choice);
    // The focus stays on the last, so that a key which is held down never comes to act on whole changes.
    focus_on(state, Some((at + 1).min(state.marks.len() - 1)))
}

/// `others` is the choice for the tests that have no mark.
fn decide(state: &mut State, others: Choice) -> Option<Effect> {
    let change = state.change()?.clone();
    let choices: Vec<Choice> = state.marks.iter().map(|mark| mark.unwrap_or(others)).collect();
    match (&change.kind, &change.stale) {
        _ if others == Choice::Reject && choices.iter().all(|choice| *choice == others) => {
            start(Task::CarryOut(change, Decision::reject()))
        }
        (_, Some(Stale::Refused(reason))) => {
            state.notice = format!("It can only be rejected: {reason}.");
            None
        }
        (ChangeKind::Feature(_), _) => start(Task::Launch(vec!["resume".into(), change.session?.to_string()], None)),
        (ChangeKind::TestPlan(_), _) => {
            let typed = format!("{} ", shlex::try_quote(change.file()?.path.as_str()).ok()?);
            let command = &["generate", "--pending", "--plan"];
            state.prompt = Some(Prompt { command, hint: PLAN_HINT, typed, plan: Some(change) });
            None
        }
        _ => start(Task::Decide(change, choices)),
    }
}

fn edit(state: &mut State) -> Option<Effect> {
    let change = state.change()?;
    match editable(change, state.focus.filter(|_| state.marks.is_empty()).unwrap_or(0)) {
        Ok(edit) => {
            let line = change.tests().get(state.focus.unwrap_or(0)).map(|test| *test.lines.start());
            Some(Effect::Edit(change.clone().into(), Editable { line, ..edit }))
        }
        Err(error) => {
            state.report(&error);
            None
        }
    }
}

fn can_be_run(change: &Pending) -> bool {
    matches!(change.kind, ChangeKind::Tests { .. } | ChangeKind::Fix(_) | ChangeKind::Bug)
}

fn focus_on(state: &mut State, part: Option<usize>) -> Option<Effect> {
    (state.focus, state.scroll.seeks_focus) = (part, true);
    None
}

fn leave(state: &mut State, destination: Destination) -> Option<Effect> {
    if !state.has_marks() {
        return go(state, destination);
    }
    let text = "The tests that you have marked are not written or dropped until you press enter.";
    state.ask("Leave, and forget the marks?", text.to_owned(), DialogKind::ConfirmLeave(destination));
    None
}

fn go(state: &mut State, destination: Destination) -> Option<Effect> {
    let Destination::Change(at) = destination else { return Some(Effect::Quit) };
    state.go_to(at);
    None
}

fn start(task: Task) -> Option<Effect> {
    Some(Effect::Start(task.into()))
}

fn scroll(scroll: &mut Scroll, code: KeyCode) -> Option<Effect> {
    scroll.top = match code {
        KeyCode::Up | KeyCode::Char('k') => scroll.shown.saturating_sub(1),
        KeyCode::Down | KeyCode::Char('j') => scroll.shown + 1,
        KeyCode::PageUp => scroll.shown.saturating_sub(scroll.page),
        KeyCode::PageDown | KeyCode::Char(' ') => scroll.shown + scroll.page,
        KeyCode::Home => 0,
        KeyCode::End => usize::MAX,
        _ => scroll.top,
    };
    None
}
