//! The one way from text to the screen: nothing in it acts on the terminal, and nothing is cut off at the edge.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use testcraft_domain::printable;

use super::theme::Role;

pub(super) fn span(text: &str, style: Style) -> Span<'static> {
    Span::styled(printable(text).replace('\t', "    ").replace('\n', " "), style)
}

pub(super) fn styled(text: &str, style: Role) -> Line<'static> {
    span(text, style.resolve()).into()
}

/// One line of differently styled parts.
pub(super) fn mixed<const N: usize>(parts: [(&str, Role); N]) -> Line<'static> {
    parts.into_iter().map(|(text, style)| span(text, style.resolve())).collect()
}

/// Styles and wraps a command's output, which may hold a diff.
pub(super) fn paragraphs<'a>(lines: impl Iterator<Item = &'a str>, width: usize) -> Vec<Line<'static>> {
    let style = |line: &str| match line {
        _ if line.starts_with("+++ ") || line.starts_with("--- ") => Role::Title,
        _ if line.starts_with('+') => Role::Good,
        _ if line.starts_with('-') || line.starts_with("error:") => Role::Bad,
        _ if line.starts_with("@@") || line.starts_with("hint:") => Role::Faint,
        _ => Role::Plain,
    };
    lines.flat_map(|line| wrapped(styled(line, style(line)), width)).collect()
}

/// Wraps a line, after a space if there is one in its second half.
pub(super) fn wrapped(line: Line<'static>, width: usize) -> Vec<Line<'static>> {
    if line.width() <= width {
        return vec![line];
    }
    let (mut lines, mut open, mut used) = (Vec::new(), Vec::<Span>::new(), 0);
    for grapheme in line.styled_graphemes(Style::new()) {
        let cell = Span::styled(grapheme.symbol.to_owned(), grapheme.style);
        if used + cell.width() > width && !open.is_empty() {
            let space = open.iter().rposition(|cell| cell.content == " ").filter(|at| *at >= open.len() / 2);
            let rest = open.split_off(space.map_or(open.len(), |at| at + 1));
            used = rest.iter().map(Span::width).sum();
            lines.push(Line::from(std::mem::replace(&mut open, rest)));
        }
        used += cell.width();
        open.push(cell);
    }
    lines.push(Line::from(open));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str, width: usize) -> Vec<String> {
        wrapped(styled(text, Role::Plain), width).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_long_line_loses_nothing_and_fits() {
        assert_eq!(texts("assert total(a) == 1", 16), ["assert total(a) ", "== 1"]);
        assert_eq!(texts("日本語のテスト", 6), ["日本語", "のテス", "ト"]);
    }

    #[test]
    fn an_escape_is_spelled_out() {
        assert_eq!(texts("\u{1b}[2J", 80), ["\\u{1b}[2J"]);
    }
}
