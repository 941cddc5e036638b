//! Breaks generated source into lines, for every language.
//!
//! A statement is a [`Doc`]: text and bracketed lists, one after another. The algorithm is Wadler's, from the
//! `pretty` crate. It goes from left to right, and keeps a list on its line if everything up to the next place where
//! a line can break still fits. So the last list of a long statement breaks first, and an outer list before an inner
//! one. One rule is added: a short list never breaks after a long one, so `f(…).to_be(3)` breaks inside `f`.

use std::rc::Rc;

use pretty::RcDoc;
use testcraft_conventions::LINE_WIDTH;

/// A list of at most this many characters, brackets included, counts as short.
const SHORT_LIST: usize = 12;
const TAB_WIDTH: usize = 4;

/// How wide a line may be, and what one level of indentation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style<'a> {
    pub width: usize,
    pub indent: &'a str,
}

impl Style<'_> {
    pub const BLACK: Self = Self { width: LINE_WIDTH, indent: "    " };
    /// gofmt has no limit of its own, and keeps the breaks that it finds.
    pub const GOFMT: Self = Self { width: 100, indent: "\t" };
    pub const PRETTIER: Self = Self { width: 80, indent: "  " };

    /// The lines of `doc`, `depth` levels in. Each ends in a newline.
    pub fn lines(self, doc: &Doc, depth: usize) -> String {
        self.lines_after(doc, &self.indent.repeat(depth))
    }

    /// The lines of `doc`, each with `margin` before it and a newline after it.
    pub fn lines_after(self, doc: &Doc, margin: &str) -> String {
        let page = Page { width: self.width.saturating_sub(columns(margin)), step: columns(self.indent).max(1) };
        let text = page.doc(doc).pretty(page.width).to_string();
        let indented = |line: &str| {
            let levels = (line.len() - line.trim_start_matches(' ').len()) / page.step;
            format!("{margin}{}{}\n", self.indent.repeat(levels), &line[levels * page.step..])
        };
        text.split('\n').map(indented).collect()
    }
}

/// Source that can be broken into lines. Its text holds no newline.
#[derive(Clone, derive_more::From)]
pub enum Doc {
    #[from(&str, String)]
    Text(String),
    Concat(Vec<Doc>),
    #[from]
    List(List),
    /// Text that, where it does not fit, is replaced by the lines that the function makes for the available width.
    Splittable(String, Rc<dyn Fn(usize) -> Vec<String>>),
}

impl Doc {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn concat(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::Concat(parts.into_iter().collect())
    }

    /// This document and then `next`.
    pub fn then(self, next: impl Into<Self>) -> Self {
        Self::Concat(vec![self, next.into()])
    }

    /// The document on one line, however long.
    pub fn flat(&self) -> String {
        match self {
            Self::Text(text) | Self::Splittable(text, _) => text.clone(),
            Self::Concat(parts) => parts.iter().map(Self::flat).collect(),
            Self::List(list) => list.flat(),
        }
    }

    fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Concat(parts) => parts.iter().flat_map(Self::parts).collect(),
            other => vec![other],
        }
    }

    /// The text up to and including the first opening bracket where a line can break.
    fn opening(&self) -> Option<String> {
        let mut opening = String::new();
        for part in self.parts() {
            match part {
                Self::List(list) if !list.items.is_empty() => return Some(opening + &list.open),
                other => opening.push_str(&other.flat()),
            }
        }
        None
    }
}

/// Where a list has commas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Commas {
    /// Between the items, and after the last when each has a line of its own.
    #[default]
    Trailing,
    /// Between the items only, as in a subscript.
    Between,
    /// After every item, as in a Python tuple of one.
    Always,
    /// Nowhere, as between statements.
    Never,
}

/// Items between brackets: all on the line of the brackets if they fit, else one a line.
#[derive(Clone, Default)]
pub struct List {
    open: String,
    items: Vec<Doc>,
    close: String,
    commas: Commas,
    is_padded: bool,
    is_packed: bool,
    hugs_last: bool,
    has_optional_brackets: bool,
}

impl List {
    pub fn new(open: impl Into<String>, items: impl IntoIterator<Item = Doc>, close: impl Into<String>) -> Self {
        Self { open: open.into(), items: items.into_iter().collect(), close: close.into(), ..Self::default() }
    }

    pub fn commas(self, commas: Commas) -> Self {
        Self { commas, ..self }
    }

    /// Puts a space inside each bracket while the list is on one line, as Prettier does in `{ a: 1 }`.
    pub fn padded(self) -> Self {
        Self { is_padded: true, ..self }
    }

    /// Tries all items on one indented line before one a line, as Black does with arguments. A lone item gets no
    /// trailing comma. This does not suit Go, which needs the comma.
    pub fn packed(self) -> Self {
        Self { is_packed: true, ..self }
    }

    /// Breaks inside the last item if the others fit before it, as Prettier and Go's authors do in `f(a, {…})`.
    pub fn hug_last(self) -> Self {
        Self { hugs_last: true, ..self }
    }

    /// Writes the brackets only if the list breaks, as Black does with parentheses around a long value.
    pub fn optional_brackets(self) -> Self {
        Self { has_optional_brackets: true, ..self }
    }

    fn separator(&self) -> &'static str {
        if self.commas == Commas::Never { "" } else { "," }
    }

    /// What stands before the first item and after the last while the list is on one line.
    fn flat_ends(&self) -> (String, String) {
        let (open, close) = if self.has_optional_brackets { ("", "") } else { (&*self.open, &*self.close) };
        let only_if = |is_wanted: bool, text| if is_wanted && !self.items.is_empty() { text } else { "" };
        let (padding, comma) = (only_if(self.is_padded, " "), only_if(self.commas == Commas::Always, ","));
        (format!("{open}{padding}"), format!("{comma}{padding}{close}"))
    }

    fn flat(&self) -> String {
        let (start, end) = self.flat_ends();
        let items: Vec<String> = self.items.iter().map(Doc::flat).collect();
        format!("{start}{}{end}", items.join(&format!("{} ", self.separator())))
    }
}

fn columns(text: &str) -> usize {
    text.chars().map(|letter| if letter == '\t' { TAB_WIDTH } else { 1 }).sum()
}

/// Translates a [`Doc`] for `pretty`, which counts in columns and indents with spaces.
#[derive(Clone, Copy)]
struct Page {
    width: usize,
    step: usize,
}

impl Page {
    fn doc(self, doc: &Doc) -> RcDoc<'static> {
        let mut follows_long_list = false;
        RcDoc::concat(doc.parts().into_iter().map(|part| match part {
            Doc::List(list) if !list.items.is_empty() => {
                let flat = list.flat();
                let is_short = columns(&flat) <= SHORT_LIST;
                follows_long_list |= !is_short;
                if is_short && follows_long_list { RcDoc::text(flat) } else { self.list(list) }
            }
            Doc::Splittable(whole, split) => {
                let split = Rc::clone(split);
                let lines =
                    move |indent| RcDoc::intersperse(split(self.width.saturating_sub(indent)), RcDoc::hardline());
                RcDoc::nesting(lines).flat_alt(whole.clone()).group()
            }
            other => RcDoc::text(other.flat()),
        }))
    }

    fn list(self, list: &List) -> RcDoc<'static> {
        let (start, end) = list.flat_ends();
        let items: Vec<RcDoc<'static>> = list.items.iter().map(|item| self.doc(item)).collect();
        let last_comma = match list.commas {
            Commas::Always => RcDoc::text(",").flat_alt(""),
            Commas::Trailing if !list.is_packed || items.len() > 1 => RcDoc::text(",").flat_alt(""),
            _ => RcDoc::nil(),
        };
        let separator = RcDoc::text(list.separator()).append(RcDoc::line());
        let body = RcDoc::intersperse(items.iter().cloned(), separator).append(last_comma);
        let body = if list.is_packed && list.commas != Commas::Always { body.group() } else { body };
        let open = RcDoc::text(list.open.clone()).append(RcDoc::hardline()).flat_alt(start.clone());
        let close = RcDoc::hardline().append(list.close.clone()).flat_alt(end.clone());
        let broken = open.append(body).nest(self.step as isize).append(close).group();

        let Some((last, others)) = list.items.split_last().filter(|_| list.hugs_last) else { return broken };
        let Some(opening) = last.opening() else { return broken };
        let head = others.iter().fold(start, |head, item| format!("{head}{}{} ", item.flat(), list.separator()));
        let needed = columns(&head) + columns(&opening);
        let hugged = RcDoc::text(head).append(items[others.len()].clone()).append(end);
        RcDoc::column(move |column| if column + needed <= self.width { hugged.clone() } else { broken.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(open: &str, items: &[&str], close: &str) -> List {
        List::new(open, items.iter().copied().map(Doc::text), close)
    }

    #[track_caller]
    fn check(doc: &Doc, width: usize, expected: &str) {
        assert_eq!(Style { width, indent: "  " }.lines(doc, 0), expected);
    }

    #[test]
    fn packed_items_share_a_line_before_each_takes_one() {
        let call = Doc::text("total").then(list("(", &["first", "other"], ")").packed());
        check(&call, 19, "total(first, other)\n");
        check(&call, 14, "total(\n  first, other\n)\n");
        check(&call, 13, "total(\n  first,\n  other,\n)\n");
    }

    #[test]
    fn the_last_list_breaks_unless_it_is_short() {
        let call = Doc::text("f").then(list("(", &["first", "other"], ")"));
        let long = call.clone().then(" == ").then(list("[", &["apples", "pears"], "]"));
        check(&long, 24, "f(first, other) == [\n  apples,\n  pears,\n]\n");
        check(&call.then(".is").then(list("(", &["333"], ")")), 20, "f(\n  first,\n  other,\n).is(333)\n");
    }

    #[test]
    fn the_last_item_is_hugged_while_its_opening_fits() {
        let object = list("{", &["a: 1", "b: 2"], "}").padded();
        let call = Doc::text("post").then(List::new("(", ["url".into(), object.into()], ")").hug_last()).then(";");
        check(&call, 26, "post(url, { a: 1, b: 2 });\n");
        check(&call, 25, "post(url, {\n  a: 1,\n  b: 2,\n});\n");
        check(&call, 10, "post(\n  url,\n  {\n    a: 1,\n    b: 2,\n  },\n);\n");
    }

    #[test]
    fn commas_go_where_the_list_asks() {
        for (commas, flat, broken) in [
            (Commas::Between, "(a, b)\n", "(\n  a,\n  b\n)\n"),
            (Commas::Always, "(a, b,)\n", "(\n  a,\n  b,\n)\n"),
            (Commas::Never, "(a b)\n", "(\n  a\n  b\n)\n"),
        ] {
            let doc = Doc::from(list("(", &["a", "b"], ")").commas(commas));
            check(&doc, 9, flat);
            check(&doc, 3, broken);
            assert_eq!(doc.flat() + "\n", flat);
        }
        check(&list("{", &[], "}").padded().into(), 1, "{}\n");
    }

    #[test]
    fn long_text_is_split_for_the_room_that_is_left() {
        let split = |room: usize| vec!["a".repeat(room), "b".into()];
        let value = List::new("(", [Doc::Splittable("c".repeat(8), Rc::new(split))], ")");
        let statement = Doc::text("x = ").then(value.commas(Commas::Between).optional_brackets());
        check(&statement, 12, "x = cccccccc\n");
        check(&statement, 10, "x = (\n  cccccccc\n)\n");
        check(&statement, 6, "x = (\n  aaaa\n  b\n)\n");
    }

    #[test]
    fn a_tab_is_four_columns_wide() {
        let literal = Doc::text("T").then(list("{", &["1", "2"], "}"));
        assert_eq!(Style { width: 11, ..Style::GOFMT }.lines(&literal, 1), "\tT{1, 2}\n");
        assert_eq!(Style { width: 10, ..Style::GOFMT }.lines(&literal, 1), "\tT{\n\t\t1,\n\t\t2,\n\t}\n");
    }
}
