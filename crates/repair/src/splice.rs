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
    pub caveat: Option<&'static str>,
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
        Self { caveat: applies.then_some(caveat).or(self.caveat), ..self }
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
    let first = statements.iter().find(|node| !node.is_docstring() && !node.is("future_import_statement"))?;
    let gap = if first.is_any(&IMPORTS) { "" } else { "\n\n" };
    Some(Splice::insert(first.line_start(), format!("import {module}\n{gap}")))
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
        let items: Vec<Self> = self.parent().into_iter().flat_map(Self::children).collect();
        let index = items.iter().position(|item| *item == self).unwrap_or_default();
        let range = match (index.checked_sub(1).map(|before| items[before]), items.get(index + 1)) {
            (_, Some(next)) => self.start()..next.start(),
            (Some(previous), None) => previous.end()..self.end(),
            (None, None) => self.start()..self.parent().map_or(self.end(), |list| self.end().max(list.end() - 1)),
        };
        Splice::new(range, "")
    }

    /// Adds a last argument to a call.
    pub(crate) fn append_argument(self, argument: &str) -> Splice {
        match self.arguments().last() {
            Some(last) if last.role() == "arguments" => last.replace(format!("({}, {argument})", last.text())),
            Some(last) => Splice::insert(last.end(), format!(", {argument}")),
            None => Splice::insert(self.end().saturating_sub(1), argument),
        }
    }
}
