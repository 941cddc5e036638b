//! Turns changes at given lines into edits whose anchors occur exactly once, even after the earlier edits.

use std::collections::BTreeMap;
use std::ops::Range;

use testcraft_domain::RepoPath;
use testcraft_feature::{FileEdit, Operation};

use super::dialect::Dialect;
use super::imports::{self, Form, Symbol};
use super::project::Project;
use super::syntax::{Syntax, wrapped};
use super::text::pattern;

/// A change to an existing file. Lines count from 1, in the file as it is before the plan.
#[derive(Clone, Debug)]
pub(super) enum Change {
    After(u32, String),
    Before(u32, String),
    /// Replaces the last `old` in the line.
    Replace {
        line: u32,
        old: String,
        new: String,
    },
    Append(String),
    Import(Symbol),
    /// Adds the name to Python's `__all__`, if there is one.
    Publish(String),
}

/// Makes the edits of a plan, and tracks how they move each file's lines.
pub(super) struct Editor<'a> {
    project: &'a Project<'a>,
    files: BTreeMap<RepoPath, Edited>,
}

struct Edited {
    lines: Vec<String>,
    /// The current position of each of the original lines.
    places: Vec<usize>,
}

impl<'a> Editor<'a> {
    pub(super) fn new(project: &'a Project<'a>) -> Self {
        Self { project, files: BTreeMap::new() }
    }

    pub(super) fn edit(&mut self, path: &RepoPath, change: &Change, dialect: &Dialect) -> Option<FileEdit> {
        let file = self.files.entry(path.clone()).or_insert_with(|| {
            let lines: Vec<String> = self.project.text(path).lines().map(str::to_owned).collect();
            Edited { places: (0..lines.len()).collect(), lines }
        });
        let place = |line: u32| file.places.get((line as usize).checked_sub(1)?).copied();
        let (span, text) = match change {
            Change::After(line, text) => (place(*line)? + 1..place(*line)? + 1, wrapped(text, dialect)),
            Change::Before(line, text) => (place(*line)?..place(*line)?, text.clone()),
            Change::Replace { line, old, new } => {
                let (before, after) = file.lines.get(place(*line)?)?.rsplit_once(old.as_str())?;
                let text = [before, new, after].concat();
                (place(*line)?..place(*line)? + 1, if dialect.is_python { wrapped(&text, dialect) } else { text })
            }
            Change::Append(text) => return Some(FileEdit::new(path.clone(), Operation::Append, None, text)),
            Change::Import(symbol) => file.importing(symbol, path, dialect)?,
            Change::Publish(name) => file.publishing(name, dialect)?,
        };
        let edit = file.splice(path, span, &text);
        // The next insertion after the same line goes below this one.
        if let Change::After(line, _) = change {
            file.places[*line as usize - 1] += text.lines().count();
        }
        Some(edit)
    }
}

impl Edited {
    fn splice(&mut self, path: &RepoPath, span: Range<usize>, text: &str) -> FileEdit {
        let whole = self.lines.join("\n");
        let is_unique =
            |anchor: &String| !anchor.trim().is_empty() && whole.find(anchor.as_str()) == whole.rfind(anchor.as_str());
        let from = |start: usize| self.lines[start..span.end].join("\n");
        let start = (0..span.end.min(span.start + 1)).rev().find(|start| is_unique(&from(*start))).unwrap_or(0);
        let (operation, anchor, content) = match (span.is_empty(), span.start) {
            (true, 0) => (Operation::Prepend, None, format!("{text}\n")),
            (true, _) => (Operation::InsertAfter, Some(from(start)), format!("{text}\n")),
            (false, _) => {
                let kept = self.lines[start..span.start].iter().map(String::as_str);
                (Operation::Replace, Some(from(start)), kept.chain([text]).collect::<Vec<_>>().join("\n"))
            }
        };
        let added: Vec<String> = text.split('\n').map(str::to_owned).collect();
        for place in self.places.iter_mut().filter(|place| **place + 1 >= span.end + usize::from(span.is_empty())) {
            *place = (*place + added.len()).saturating_sub(span.len());
        }
        self.lines.splice(span, added);
        FileEdit::new(path.clone(), operation, anchor, content)
    }

    /// Adds the symbol to an import of the same module, or else adds a statement in sorted order.
    fn importing(&self, symbol: &Symbol, path: &RepoPath, dialect: &Dialect) -> Option<(Range<usize>, String)> {
        let (text, specifier) = (self.lines.join("\n") + "\n", symbol.specifier(path, dialect));
        let written = |symbols: &[Symbol]| imports::statements(symbols, path, dialect, &[]).trim_end().to_owned();
        let mut statements = Vec::new();
        for (bytes, mut symbols) in Syntax::parse(&text, dialect.is_python).imports() {
            let span = lines_of(&text, bytes.clone());
            let Some(from) = symbols.first().map(|first| first.specifier(path, dialect)) else { continue };
            if from == specifier && symbols.iter().any(|imported| imported.name == symbol.name) {
                return None;
            }
            let is_plain =
                symbols.iter().chain([symbol]).all(|imported| imported.form == Form::Named && imported.name != "*");
            if from == specifier && dialect.is_python && is_plain && !text[bytes].contains('#') {
                symbols.push(Symbol { origin: symbols[0].origin.clone(), ..symbol.clone() });
                return Some((span, written(&symbols)));
            }
            statements.push((span, from));
        }
        let kind = |from: &str| from.split('.').next().unwrap_or_default().to_owned();
        let related: Vec<_> = statements.iter().filter(|(_, from)| kind(from) == kind(&specifier)).collect();
        let (at, above, below) =
            match (related.iter().rfind(|(_, from)| *from <= specifier), related.first(), statements.last()) {
                (Some((span, _)), ..) => (span.end, "", ""),
                (None, Some((span, _)), _) => (span.start, "", ""),
                (None, None, Some((span, _))) => (span.end, if dialect.is_python { "\n" } else { "" }, ""),
                (None, None, None) => {
                    let preamble =
                        pattern(r#"\A(?:#!.*\n)?(?:"""(?s:.*?)"""\n|['"]use \w+['"];?\n)?\n*"#).find(&text)?;
                    let end = lines_of(&text, preamble.range()).end.min(self.lines.len());
                    (end, "", if self.lines.is_empty() { "" } else { "\n" })
                }
            };
        Some((at..at, format!("{above}{}{below}", written(std::slice::from_ref(symbol)))))
    }

    fn publishing(&self, name: &str, dialect: &Dialect) -> Option<(Range<usize>, String)> {
        let text = self.lines.join("\n") + "\n";
        let statement = pattern(r#"^(__all__.*?= *[\[(])([\s"',\w]*)([\])])\n"#).captures(&text)?;
        let mut names: Vec<String> =
            statement[2].split(',').map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect();
        let quote = statement[2].chars().find(|c| matches!(c, '"' | '\'')).unwrap_or('"');
        let quoted = format!("{quote}{name}{quote}");
        let position = if names.is_sorted() { names.partition_point(|other| *other < quoted) } else { names.len() };
        names.insert(position, quoted);
        let listed = match statement[2].contains('\n') {
            true => format!("{}\n    {},\n{}", &statement[1], names.join(",\n    "), &statement[3]),
            false => wrapped(&format!("{}{}{}", &statement[1], names.join(", "), &statement[3]), dialect),
        };
        Some((lines_of(&text, statement.get(0)?.range()), listed))
    }
}

/// The lines, from 0, of a range that starts a line and ends with a line break.
fn lines_of(text: &str, bytes: Range<usize>) -> Range<usize> {
    text[..bytes.start].matches('\n').count()..text[..bytes.end].matches('\n').count()
}
