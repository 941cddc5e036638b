//! Draws the state. Every screen is one column: a title, what scrolls, a few fixed lines, and the keys.

mod change;
mod diff;
mod evidence;
mod text;
mod theme;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use testcraft_domain::{Activity, count};

pub(crate) use self::change::ChangeView;
use self::text::{mixed, styled, wrapped};
use self::theme::Role;
use crate::state::{Dialog, Prompt, Run, Scroll, State};
use crate::{keys, wording};

const MIN_SIZE: (u16, u16) = (40, 12);
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧"];
const BAR: usize = 20;

/// The parts of a screen that do not scroll.
struct FixedParts {
    title: Line<'static>,
    /// On the right of the title.
    corner: String,
    footer: Vec<Line<'static>>,
    keys: Vec<Line<'static>>,
}

pub(crate) fn draw(frame: &mut Frame, state: &mut State) {
    let area = frame.area();
    if area.width < MIN_SIZE.0 || area.height < MIN_SIZE.1 {
        let message = format!("testcraft needs a window of {} by {}.", MIN_SIZE.0, MIN_SIZE.1);
        return frame.render_widget(Paragraph::new(wrapped(styled(&message, Role::Plain), area.width.into())), area);
    }
    let is_brief = state.is_waiting_briefly();
    let keys = if is_brief { Vec::new() } else { key_lines(&keys::shown(state), area.width.into()) };
    match (state.dialogs.front_mut(), &mut state.run) {
        (Some(dialog), _) => draw_dialog(frame, dialog, keys),
        (_, Some(run)) if !is_brief => draw_run(frame, run, keys),
        _ => draw_review(frame, state, keys),
    }
}

fn draw_review(frame: &mut Frame, state: &mut State, keys: Vec<Line<'static>>) {
    let width = usize::from(frame.area().width);
    let mut footer = match &state.prompt {
        Some(prompt) => prompt_lines(prompt),
        None => state.change().map(|change| evidence::brief(change, state.focus, &state.marks)).unwrap_or_default(),
    };
    footer.extend(state.notice.lines().map(|line| styled(line, Role::Notice)));
    let Some(change) = state.changes.get(state.at) else {
        let fixed = FixedParts { title: styled("testcraft review", Role::Title), corner: String::new(), footer, keys };
        let lines = closing_lines(state).into_iter().flat_map(|line| wrapped(line, width)).collect();
        return draw_text(frame, fixed, lines, &mut state.scroll);
    };
    let description = wording::describe(change);
    let position = format!("{} of {} · {}: ", state.at + 1, state.changes.len(), description.kind);
    let title = mixed([(&position, Role::Plain), (&description.title, Role::Title)]);
    let corner = change.session.map(|id| format!("session {id}")).unwrap_or_default();
    let view = state.view.take().filter(|view| view.width == width).unwrap_or_else(|| ChangeView::new(change, width));
    if std::mem::take(&mut state.scroll.seeks_focus) {
        state.scroll.top = view.start_of(state.focus);
    }
    let body = draw_fixed_parts(frame, FixedParts { title, corner, footer, keys });
    let shown = state.scroll.fit(view.len(), body.height.into());
    frame.render_widget(Paragraph::new(view.lines(shown, state.focus, &state.marks)), body);
    draw_position(frame, body, state.scroll, view.len());
    state.view = Some(view);
}

fn closing_lines(state: &State) -> Vec<Line<'static>> {
    let lead = match state.changes.len() {
        0 => "Nothing is pending.".to_owned(),
        skipped => format!("That was the last. {} still pending.", count(skipped, "change")),
    };
    let advice = [
        "",
        "g   writes the tests that the project lacks",
        "p   lists the tests that one file needs, for you to edit",
        "f   repairs the failing tests",
        "m   writes a failing test and a note for a bug",
        "",
        "What they find waits here until you accept it.",
    ];
    [styled("", Role::Plain), styled(&lead, Role::Title)]
        .into_iter()
        .chain(advice.map(|line| styled(line, Role::Plain)))
        .collect()
}

fn prompt_lines(prompt: &Prompt) -> Vec<Line<'static>> {
    let command = format!("testcraft {} ", prompt.command.join(" "));
    let line = mixed([(&command, Role::Plain), (&prompt.typed, Role::Title), (" ", Role::Key)]);
    vec![styled(prompt.hint, Role::Faint), line]
}

fn draw_run(frame: &mut Frame, run: &mut Run, keys: Vec<Line<'static>>) {
    let (elapsed, Activity { doing, done, planned, .. }) = (run.took.unwrap_or(run.started.elapsed()), &run.activity);
    let filled = (*planned > 1).then(|| "█".repeat(done * BAR / planned));
    let bar = filled.map(|filled| format!("{filled:░<BAR$} {done}/{planned} "));
    let doing = if run.is_stopping { "stopping" } else { doing };
    let spinner = SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()];
    let progress = match run.took {
        Some(_) => format!("It ended after {} s.", elapsed.as_secs()),
        None => format!("{spinner} {} s  {}{doing}", elapsed.as_secs(), bar.unwrap_or_default()),
    };
    let (title, footer) = (styled(&run.title, Role::Title), vec![styled(&progress, Role::Notice)]);
    let fixed = FixedParts { title, corner: String::new(), footer, keys };
    let lines = text::paragraphs(run.log.iter().map(String::as_str), frame.area().width.into());
    draw_text(frame, fixed, lines, &mut run.scroll);
}

fn draw_dialog(frame: &mut Frame, dialog: &mut Dialog, keys: Vec<Line<'static>>) {
    let fixed =
        FixedParts { title: styled(&dialog.title, Role::Warning), corner: String::new(), footer: Vec::new(), keys };
    let lines = text::paragraphs(dialog.text.lines(), frame.area().width.into());
    draw_text(frame, fixed, lines, &mut dialog.scroll);
}

fn draw_text(frame: &mut Frame, fixed: FixedParts, lines: Vec<Line<'static>>, scroll: &mut Scroll) {
    let body = draw_fixed_parts(frame, fixed);
    frame.render_widget(Paragraph::new(lines[scroll.fit(lines.len(), body.height.into())].to_vec()), body);
    draw_position(frame, body, *scroll, lines.len());
}

/// Draws the title and the footer, and returns the area between them.
fn draw_fixed_parts(frame: &mut Frame, FixedParts { mut title, corner, footer, keys }: FixedParts) -> Rect {
    let (area, width) = (frame.area(), usize::from(frame.area().width));
    let mut footer: Vec<Line> = footer.into_iter().flat_map(|line| wrapped(line, width)).collect();
    footer.truncate(usize::from(area.height / 3));
    let room = width.checked_sub(title.width() + corner.len()).filter(|room| *room > 1);
    title.extend(room.into_iter().flat_map(|room| styled(&(" ".repeat(room) + &corner), Role::Faint)));
    let rule = || vec![styled(&"─".repeat(width), Role::Faint)];
    let (above, below) = ([wrapped(title, width), rule()].concat(), [rule(), footer, keys].concat());
    let heights = [Constraint::Length(above.len() as u16), Constraint::Fill(1), Constraint::Length(below.len() as u16)];
    let [top, body, bottom] = Layout::vertical(heights).areas(area);
    frame.render_widget(Paragraph::new(above), top);
    frame.render_widget(Paragraph::new(below), bottom);
    body
}

/// Says on the lower rule how many lines follow, so that nobody takes a part for the whole.
fn draw_position(frame: &mut Frame, body: Rect, scroll: Scroll, length: usize) {
    let below = length.saturating_sub(scroll.shown + usize::from(body.height));
    if below > 0 {
        let label = styled(&format!(" ↓ {} ─", count(below, "more line")), Role::Faint).right_aligned();
        frame.render_widget(label, Rect { y: body.bottom(), height: 1, ..body }.intersection(frame.area()));
    }
}

/// Wraps the list of keys, never between a key and its meaning.
fn key_lines(keys: &[(&'static str, &'static str)], width: usize) -> Vec<Line<'static>> {
    let mut lines: Vec<Line> = Vec::new();
    for (key, meaning) in keys {
        let entry = Line::from(vec![Span::styled(*key, Role::Key.resolve()), Span::raw(format!(" {meaning}"))]);
        match lines.last_mut().filter(|line| line.width() + 2 + entry.width() <= width) {
            Some(line) => line.extend([Span::raw("  ")].into_iter().chain(entry)),
            None => lines.push(entry),
        }
    }
    lines
}

impl Scroll {
    /// The lines in sight. A text that is scrolled to its end stays there as it grows.
    fn fit(&mut self, length: usize, height: usize) -> std::ops::Range<usize> {
        (self.shown, self.page) = (self.top.min(length.saturating_sub(height)), height.saturating_sub(1));
        self.shown..length.min(self.shown + height)
    }
}
