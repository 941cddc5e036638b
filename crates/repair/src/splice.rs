//! Edits to a syntax tree's text, and how they are applied to the file as it is saved.

use std::ops::Range;

use testcraft_domain::text::without_bom;

use crate::python::IMPORTS;
use crate::syntax::{Node, Tree};

/// Text to put in place of a range of bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Splice {
    pub range: Range<usize>,
    pub text: String,
    /// How the new code may behave otherwise than the old did.
    pub caveat: Option<String>,
}

impl Splice {
    pub(crate) fn new(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into(), caveat: None }
    }

    pub(crate) fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::new(at..at, text)
    }

    pub(crate) fn with_caveat(self, caveat: &'static str) -> Self {
        self.with_caveat_if(true, caveat)
    }

    pub(crate) fn with_caveat_if(self, applies: bool, caveat: &'static str) -> Self {
        Self { caveat: applies.then(|| caveat.to_owned()).or(self.caveat), ..self }
    }

    pub(crate) fn is_within(&self, node: Node) -> bool {
        node.start() <= self.range.start && self.range.end <= node.end()
    }

    /// The same edit for a file with a byte order mark or `\r\n`.
    pub(crate) fn as_saved(&self, saved: &str) -> Self {
        let bom = saved.len() - without_bom(saved).len();
        if !saved.contains('\r') && bom == 0 {
            return Self::new(self.range.clone(), &self.text);
        }
        // Each `\r\n` before a place moves it one byte further.
        let offset =
            |clean: usize| saved.match_indices("\r\n").fold(clean + bom, |at, (end, _)| at + usize::from(end < at));
        let is_crlf = saved.matches("\r\n").count() * 2 > saved.matches('\n').count();
        let text = if is_crlf { self.text.replace('\n', "\r\n") } else { self.text.clone() };
        Self::new(offset(self.range.start)..offset(self.range.end), text)
    }
}

/// Applies splices to a file's text. Where two overlap, only the outer or earlier one is applied.
pub(crate) fn apply(saved: &str, splices: &[Splice]) -> String {
    let mut ordered: Vec<Splice> = splices.iter().map(|splice| splice.as_saved(saved)).collect();
    ordered.sort_by_key(|splice| (splice.range.start, !splice.range.is_empty(), usize::MAX - splice.range.end));
    ordered.dedup();
    let (mut result, mut done) = (String::new(), 0);
    for splice in ordered {
        if let Some(kept) = saved.get(done..splice.range.start).filter(|_| saved.is_char_boundary(splice.range.end)) {
            result.push_str(kept);
            result.push_str(&splice.text);
            done = splice.range.end;
        }
    }
    result + &saved[done..]
}

/// Re-indents code that is written with four spaces a level, for a place at `indent` in a file. The first line stays as
/// it is.
pub(crate) fn indented(code: &str, indent: &str, tree: &Tree) -> String {
    let lines = code.split('\n').enumerate().map(|(index, line)| {
        let bare = line.trim_start_matches(' ');
        let levels = tree.step().repeat((line.len() - bare.len()) / 4);
        if index == 0 || bare.is_empty() { line.to_owned() } else { format!("{indent}{levels}{bare}") }
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Adds `import module` to a file's opening imports, unless it is there.
pub(crate) fn import(tree: &Tree, module: &str) -> Option<Splice> {
    let statements = tree.root().body();
    let imports_it = |node: &Node| node.is("import_statement") && node.children().any(|name| name.text() == module);
    if statements.iter().any(imports_it) {
        return None;
    }
    opening_import(tree, &format!("import {module}"))
}

/// Adds an import to a file's opening ones: `from` after the last of its kind that sorts before it, any other at the top.
pub(crate) fn opening_import(tree: &Tree, line: &str) -> Option<Splice> {
    let statements = tree.root().body();
    let start = statements.iter().position(|node| !node.is_docstring() && !node.is("future_import_statement"))?;
    let (first, opening) = (statements[start], statements[start..].iter().take_while(|node| node.is_any(&IMPORTS)));
    let earlier =
        opening.filter(|node| line.starts_with("from ") && (node.is("import_statement") || node.text() < line));
    if let Some(last) = earlier.filter(|node| !node.text().starts_with("from .")).last() {
        return Some(Splice::insert(last.line_end(), format!("\n{line}")));
    }
    let gap = if first.is_any(&IMPORTS) { "" } else { "\n\n" };
    Some(Splice::insert(first.line_start(), format!("{line}\n{gap}")))
}

/// The splices, and if there are any, the import that they need.
pub(crate) fn with_import(tree: &Tree, module: &str, splices: impl IntoIterator<Item = Splice>) -> Vec<Splice> {
    let mut splices = Vec::from_iter(splices);
    splices.extend(import(tree, module).filter(|_| !splices.is_empty()));
    splices
}

impl Node<'_> {
    pub(crate) fn replace(self, text: impl Into<String>) -> Splice {
        Splice::new(self.range(), text)
    }

    /// The node's text after these splices, which must lie within it.
    pub(crate) fn edited(self, splices: impl IntoIterator<Item = Splice>) -> String {
        let relative =
            |Splice { range, text, .. }| Splice::new(range.start - self.start()..range.end - self.start(), text);
        apply(self.text(), &Vec::from_iter(splices.into_iter().map(relative)))
    }

    /// Puts lines before a statement.
    pub(crate) fn precede(self, code: &str) -> Splice {
        Splice::insert(self.start(), format!("{}\n{}", indented(code, self.indent(), self.tree()), self.indent()))
    }

    /// Removes a statement or a decorator with its lines, leaving `pass` where a block needs it.
    pub(crate) fn delete(self) -> Splice {
        let text = &self.tree().text;
        let rest = text.get(self.end()..self.line_end()).unwrap_or_default().trim_start();
        let is_needed = self.parent_of_kind("block").is_some_and(|block| block.only_child().is_some());
        if is_needed || !self.starts_its_line() || rest.starts_with(';') {
            return self.replace("pass");
        }
        Splice::new(self.line_start()..text.len().min(self.line_end() + 1), "")
    }

    /// Removes one item of a list with commas.
    pub(crate) fn delete_item(self) -> Splice {
        self.parent().and_then(|list| list.delete_items(&[self]).pop()).unwrap_or_else(|| self.replace(""))
    }

    /// Removes these items from a list with commas.
    pub(crate) fn delete_items(self, dropped: &[Self]) -> Vec<Splice> {
        let items: Vec<Self> = self.children().collect();
        let kept = items.iter().rposition(|item| !dropped.contains(item));
        let inner = items[..kept.map_or(0, |last| last + 1)].windows(2).filter(|pair| dropped.contains(&pair[0]));
        let tail = items.last().filter(|last| dropped.contains(last)).map(|last| match kept {
            Some(kept) => items[kept].end()..last.end(),
            None if self.text().starts_with(['(', '[', '{']) => self.start() + 1..self.end() - 1,
            None => self.range(),
        });
        inner.map(|pair| pair[0].start()..pair[1].start()).chain(tail).map(|range| Splice::new(range, "")).collect()
    }

    /// Adds items at the end of a list in brackets, on lines of their own if the last item has one.
    pub(crate) fn append_items(self, items: &[String]) -> Splice {
        let Some(last) = self.children().last() else {
            return Splice::insert(self.end().saturating_sub(1), items.join(", "));
        };
        let separator = if last.starts_its_line() { format!(",\n{}", last.indent()) } else { ", ".to_owned() };
        let (added, rest) = (items.join(&separator), &self.tree().text[last.end()..last.line_end()]);
        let (comma, comment) = rest.strip_prefix(',').map_or(("", rest), |comment| (",", comment));
        // A comment stays with the item that it is about.
        match last.starts_its_line() && comment.trim_start().starts_with('#') {
            true => Splice::new(last.end()..last.line_end(), format!(",{comment}\n{}{added}{comma}", last.indent())),
            false => Splice::insert(last.end(), format!("{separator}{added}")),
        }
    }

    /// Adds a last argument to a call.
    pub(crate) fn append_argument(self, argument: &str) -> Splice {
        match self.field("arguments").unwrap_or(self) {
            list if list.is("argument_list") => list.append_items(&[argument.to_owned()]),
            generator => generator.replace(format!("({}, {argument})", generator.text())),
        }
    }
}
