//! Draws the state. Every screen is one column: a title, what scrolls, a few fixed lines, and the keys.

mod diff;
mod evidence;
mod sheet;
mod text;
mod theme;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use testcraft_domain::count;

pub(crate) use self::sheet::Sheet;
use self::text::{styled, wrapped};
use self::theme::Look;
use crate::state::{Dialog, Prompt, Run, Scroll, State};
use crate::{keys, words};

const SMALLEST: (u16, u16) = (40, 12);
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧"];
const BAR: usize = 20;

/// The parts of a screen that do not scroll.
struct Frames {
    title: Line<'static>,
    /// On the right of the title.
    corner: String,
    foot: Vec<Line<'static>>,
    keys: Vec<Line<'static>>,
}

pub(crate) fn draw(frame: &mut Frame, state: &mut State) {
    let area = frame.area();
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let plea = format!("testcraft needs a window of {} by {}.", SMALLEST.0, SMALLEST.1);
        return frame.render_widget(Paragraph::new(wrapped(styled(&plea, Look::Plain), area.width.into())), area);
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
    let mut foot = match &state.prompt {
        Some(prompt) => prompt_lines(prompt),
        None => state.change().map(|change| evidence::brief(change, state.focus, &state.marks)).unwrap_or_default(),
    };
    foot.extend(state.notice.lines().map(|line| styled(line, Look::Notice)));
    let Some(change) = state.changes.get(state.at) else {
        let frames = Frames { title: styled("testcraft review", Look::Title), corner: String::new(), foot, keys };
        let lines = closing_lines(state).into_iter().flat_map(|line| wrapped(line, width)).collect();
        return draw_text(frame, frames, lines, &mut state.scroll);
    };
    let described = words::describe(change);
    let mut title = styled(&format!("{} of {} · {}: ", state.at + 1, state.changes.len(), described.kind), Look::Plain);
    title.extend(styled(&described.title, Look::Title));
    let corner = change.session.map(|id| format!("session {id}")).unwrap_or_default();
    let sheet = match state.sheet.take().filter(|sheet| sheet.width == width) {
        Some(sheet) => sheet,
        None => Sheet::new(change, width),
    };
    if std::mem::take(&mut state.scroll.seeks_focus) {
        state.scroll.top = sheet.start_of(state.focus);
    }
    let body = draw_frames(frame, Frames { title, corner, foot, keys });
    let shown = state.scroll.fit(sheet.len(), body.height.into());
    frame.render_widget(Paragraph::new(sheet.lines(shown, state.focus, &state.marks)), body);
    draw_position(frame, body, state.scroll, sheet.len());
    state.sheet = Some(sheet);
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
    [styled("", Look::Plain), styled(&lead, Look::Title)]
        .into_iter()
        .chain(advice.map(|line| styled(line, Look::Plain)))
        .collect()
}

fn prompt_lines(prompt: &Prompt) -> Vec<Line<'static>> {
    let mut line = styled(&format!("testcraft {} ", prompt.command.join(" ")), Look::Plain);
    line.extend(styled(&prompt.typed, Look::Title).into_iter().chain(styled(" ", Look::Key)));
    vec![styled(prompt.hint, Look::Faint), line]
}

fn draw_run(frame: &mut Frame, run: &mut Run, keys: Vec<Line<'static>>) {
    let (elapsed, activity) = (run.took.unwrap_or(run.started.elapsed()), &run.activity);
    let filled = (activity.done * BAR).checked_div(activity.planned).filter(|_| activity.planned > 1);
    let bar = filled.map(|filled| {
        format!(
            "{}{} {}/{} ",
            "█".repeat(filled),
            "░".repeat(BAR.saturating_sub(filled)),
            activity.done,
            activity.planned
        )
    });
    let doing = if run.is_stopping { "stopping" } else { &activity.doing };
    let spinner = SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()];
    let progress = match run.took {
        Some(_) => format!("It ended after {} s.", elapsed.as_secs()),
        None => format!("{spinner} {} s  {}{doing}", elapsed.as_secs(), bar.unwrap_or_default()),
    };
    let (title, foot) = (styled(&run.title, Look::Title), vec![styled(&progress, Look::Notice)]);
    let frames = Frames { title, corner: String::new(), foot, keys };
    let lines = text::paragraphs(run.log.iter().map(String::as_str), frame.area().width.into());
    draw_text(frame, frames, lines, &mut run.scroll);
}

fn draw_dialog(frame: &mut Frame, dialog: &mut Dialog, keys: Vec<Line<'static>>) {
    let frames = Frames { title: styled(&dialog.title, Look::Warning), corner: String::new(), foot: Vec::new(), keys };
    let lines = text::paragraphs(dialog.text.lines(), frame.area().width.into());
    draw_text(frame, frames, lines, &mut dialog.scroll);
}

fn draw_text(frame: &mut Frame, frames: Frames, lines: Vec<Line<'static>>, scroll: &mut Scroll) {
    let body = draw_frames(frame, frames);
    frame.render_widget(Paragraph::new(lines[scroll.fit(lines.len(), body.height.into())].to_vec()), body);
    draw_position(frame, body, *scroll, lines.len());
}

/// Gives the room that is left between them.
fn draw_frames(frame: &mut Frame, Frames { mut title, corner, foot, keys }: Frames) -> Rect {
    let (area, width) = (frame.area(), usize::from(frame.area().width));
    let mut foot: Vec<Line> = foot.into_iter().flat_map(|line| wrapped(line, width)).collect();
    foot.truncate(usize::from(area.height / 3));
    let room = width.checked_sub(title.width() + corner.len()).filter(|room| *room > 1);
    title.extend(room.into_iter().flat_map(|room| styled(&(" ".repeat(room) + &corner), Look::Faint)));
    let rule = || vec![styled(&"─".repeat(width), Look::Faint)];
    let (above, below) = ([wrapped(title, width), rule()].concat(), [rule(), foot, keys].concat());
    let heights = [Constraint::Length(above.len() as u16), Constraint::Fill(1), Constraint::Length(below.len() as u16)];
    let [top, body, bottom] = Layout::vertical(heights).areas(area);
    frame.render_widget(Paragraph::new(above), top);
    frame.render_widget(Paragraph::new(below), bottom);
    body
}

/// On the rule below the body, so that nobody takes a part for the whole.
fn draw_position(frame: &mut Frame, body: Rect, scroll: Scroll, length: usize) {
    let below = length.saturating_sub(scroll.shown + usize::from(body.height));
    if below > 0 {
        let label = styled(&format!(" ↓ {} ─", count(below, "more line")), Look::Faint).right_aligned();
        frame.render_widget(label, Rect { y: body.bottom(), height: 1, ..body }.intersection(frame.area()));
    }
}

/// A key is never parted from its meaning.
fn key_lines(keys: &[(&'static str, &'static str)], width: usize) -> Vec<Line<'static>> {
    let mut lines: Vec<Line> = Vec::new();
    for (key, meaning) in keys {
        let own = Line::from(vec![Span::styled(*key, Look::Key.style()), Span::raw(format!(" {meaning}"))]);
        match lines.last_mut().filter(|line| line.width() + 2 + own.width() <= width) {
            Some(line) => line.extend([Span::raw("  ")].into_iter().chain(own)),
            None => lines.push(own),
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
