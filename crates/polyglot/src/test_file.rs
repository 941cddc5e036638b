//! A test file that gains proposals and loses rejected tests. Its imports always follow from what it uses.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use testcraft_domain::RepoPath;
use tree_sitter::Node;

use crate::js::JsConventions;
use crate::model::{FileContext, Repository, Source};
use crate::scope::is_local_in_go;
use crate::syntax::{Dialect, Parsed, Splice, field_or_self, parts, syntax_digest};
use crate::units::{Unit, is_go_test, is_group, units};
use crate::{go, js};

const GO_COMMON_IMPORTS: &str = "bytes context errors fmt io math os path/filepath reflect sort strings testing time";

/// A Go, JavaScript or TypeScript test file, taken apart into its header and its units.
pub struct TestFile {
    pub dialect: Dialect,
    pub units: Vec<Unit>,
    /// How many of the first units are already verified, or were there before.
    pub settled: usize,
    pub(crate) body: Parsed,
    pub(crate) header: Header,
    /// The length of the part of the body that holds the settled units.
    settled_bytes: usize,
}

/// All that goes above the body: the package clause, and the imports that the body may use.
#[derive(Clone)]
pub(crate) enum Header {
    Go { head: String, package: String, imports: Vec<go::Import>, taken: BTreeSet<String> },
    Js { imports: Vec<js::Import>, has_single_quotes: bool },
}

impl TestFile {
    /// A file at `path` for tests of `source`. `existing` is what the file holds already.
    pub fn new(
        source: &Source,
        path: &RepoPath,
        existing: &str,
        habits: &JsConventions,
        repository: Repository,
    ) -> Self {
        let header = match &source.context {
            FileContext::Go(context) => {
                let others: Vec<RepoPath> = repository.files.iter().filter(|file| *file != path).cloned().collect();
                let taken = go::package_names(&path.parent(), Repository { files: &others, ..repository });
                let usual = GO_COMMON_IMPORTS.split(' ').map(go::Import::of);
                let used = context.imports.iter().filter(|import| !matches!(import.alias.as_deref(), Some("_" | ".")));
                let head = context.constraint.iter().map(|line| format!("{line}\n\n")).collect();
                let imports = used.cloned().chain(usual).collect();
                Header::Go { head, package: context.package.clone(), imports, taken }
            }
            FileContext::Js(context) => Header::Js {
                imports: context.imports(source, &path.parent(), habits),
                has_single_quotes: js::has_single_quotes(&source.parsed),
            },
        };
        let dialect = Dialect::of(path).unwrap_or(source.dialect);
        let (body, header) = header.take_imports(dialect, existing);
        Self::of(dialect, &body, header, body.len())
    }

    /// A file that somebody else wrote, kept as it is, for finding out what its tests do.
    pub fn foreign(dialect: Dialect, text: &str) -> Self {
        Self::of(dialect, text, Header::Js { imports: Vec::new(), has_single_quotes: false }, 0)
    }

    /// A file to take tests out of, with no imports but its own.
    pub fn standing_alone(dialect: Dialect, text: &str) -> Self {
        let parsed = Parsed::new(dialect, text);
        let header = match go::package_clause(&parsed) {
            Some(clause) => Header::Go {
                head: text[..clause.start_byte()].trim_start().to_owned(),
                package: go::package_name(&parsed).unwrap_or_default().to_owned(),
                imports: Vec::new(),
                taken: BTreeSet::new(),
            },
            None => Header::Js { imports: Vec::new(), has_single_quotes: js::has_single_quotes(&parsed) },
        };
        let (body, header) = header.take_imports(dialect, text);
        Self::of(dialect, &body, header, 0)
    }

    /// This file with the tests of `code` that it lacks, and the helpers that those need.
    pub fn joined(&self, code: &str) -> Self {
        let (addition, header) = self.header.clone().take_imports(self.dialect, code);
        let addition = Parsed::new(self.dialect, &addition);
        let mut known: BTreeSet<String> =
            self.body.top_level().into_iter().flat_map(|node| self.names_of(&self.body, node)).collect();
        let mut splices: Vec<Splice> = Vec::new();
        for node in addition.top_level() {
            let (names, name) = (self.names_of(&addition, node), node.child_by_field_name("name"));
            let is_taken = |name: &String| {
                known.contains(name) || matches!(&header, Header::Go { taken, .. } if taken.contains(name))
            };
            if let Some(name) = name.filter(|_| is_go_test(&addition, node)) {
                let stated = addition.of(name);
                let numbered = (2..).map(|number| format!("{stated}More{number}"));
                let mut candidates = [stated.to_owned(), format!("{stated}More")].into_iter().chain(numbered);
                let free = candidates.find(|name| !is_taken(name)).unwrap_or_default();
                splices.push((name.byte_range(), free.clone()));
                known.insert(free);
            } else if node.has_error()
                || names.iter().any(|name| known.contains(name) || ["init", "TestMain"].contains(&&**name))
            {
                // A JavaScript group with one broken test in it loses only that one, later.
                splices.extend((!is_group(&addition, node)).then(|| (with_comments(node), String::new())));
            }
        }
        let body = format!("{}\n\n{}\n", self.body.text.trim_end(), addition.spliced(splices).trim());
        let joined = Self::of(self.dialect, body.trim_start(), header, self.body.text.trim_end().len());
        let mut seen = BTreeSet::new();
        let is_repeated = |at: &usize| {
            let function = joined.units[*at].function.split("More").next();
            !seen.insert((function, syntax_digest(self.dialect, joined.text_of(*at)))) && *at >= joined.settled
        };
        joined.without(&(0..joined.units.len()).filter(is_repeated).collect())
    }

    /// This file without these units, the groups that they leave empty, and the new helpers that nothing uses.
    pub fn without(&self, units: &BTreeSet<usize>) -> Self {
        let left: Vec<&Unit> =
            self.units.iter().enumerate().filter(|(at, _)| !units.contains(at)).map(|(_, unit)| unit).collect();
        let is_emptied = |node: &Node| {
            let holds_units = is_group(&self.body, *node) || is_go_test(&self.body, *node);
            holds_units && left.iter().all(|unit| !node.byte_range().contains(&unit.span.start))
        };
        let is_removed = |node: &Node| units.iter().any(|at| self.units[*at].span == node.byte_range());
        let added = self.body.nodes().filter(|node| node.start_byte() >= self.settled_bytes);
        let mut file = self.cut(added.filter(|node| is_emptied(node) || is_removed(node)).map(with_comments).collect());
        while let Some(unused) = Some(file.unused_helpers()).filter(|unused| !unused.is_empty()) {
            file = file.cut(unused);
        }
        file
    }

    pub fn open_units(&self) -> Range<usize> {
        self.settled..self.units.len()
    }

    pub fn text_of(&self, unit: usize) -> &str {
        &self.body.text[self.units[unit].span.clone()]
    }

    /// The unit's lines in the body, which for a foreign file is the whole file.
    pub fn lines_of(&self, unit: usize) -> RangeInclusive<u32> {
        let line = |offset: usize| self.body.text[..offset].matches('\n').count() as u32 + 1;
        line(self.units[unit].span.start)..=line(self.units[unit].span.end)
    }

    /// The names that the file declares at its top level.
    pub fn declared_names(&self) -> Vec<String> {
        let declarations = self.body.top_level().into_iter().map(|node| field_or_self(node, "declaration"));
        declarations.flat_map(|node| self.names_of(&self.body, node)).collect()
    }

    pub fn text(&self) -> String {
        self.around(&self.body.text)
    }

    /// `body` under the imports that it needs.
    pub(crate) fn around(&self, body: &str) -> String {
        let parsed = Parsed::new(self.dialect, body);
        match &self.header {
            Header::Go { head, package, imports, taken } => {
                let is_package = |owner: &Node| {
                    let name = parsed.of(*owner);
                    imports.iter().any(|import| import.name() == name)
                        && !taken.contains(name)
                        && !is_local_in_go(&parsed, name, *owner)
                };
                let owners = parsed.nodes().filter(go::is_qualified).filter_map(|node| node.named_child(0));
                let mut open: BTreeSet<&str> = owners.filter(is_package).map(|owner| parsed.of(owner)).collect();
                let used = imports.iter().filter(|import| import.name() == "_" || open.remove(import.name()));
                format!("{head}package {package}\n\n{}{}\n", go::imports_text(used.collect()), body.trim())
            }
            Header::Js { imports, .. } if imports.is_empty() => body.to_owned(),
            Header::Js { imports, has_single_quotes } => {
                let is_name = |node: &Node| {
                    matches!(node.kind(), "identifier" | "type_identifier" | "shorthand_property_identifier")
                };
                let names: BTreeSet<&str> = parsed.nodes().filter(is_name).map(|node| parsed.of(node)).collect();
                let text = format!("{}\n{}\n", js::imports_text(imports, &|name| names.contains(name)), body.trim());
                if *has_single_quotes { js::with_single_quotes(self.dialect, &text) } else { text }
            }
        }
    }

    fn of(dialect: Dialect, body: &str, header: Header, settled_bytes: usize) -> Self {
        let body = Parsed::new(dialect, body);
        let units = units(dialect, &body);
        let settled = units.iter().filter(|unit| unit.span.start < settled_bytes).count();
        Self { dialect, units, settled, body, header, settled_bytes }
    }

    /// Removes each span, with the comma after it and the white space on one side.
    fn cut(&self, mut spans: Vec<Range<usize>>) -> Self {
        // A span within another goes with that one.
        spans.dedup_by(|later, earlier| later.start < earlier.end);
        let mut text = self.body.text.clone();
        for span in spans.into_iter().rev() {
            let (before, after) =
                (&text[..span.start], text[span.end..].strip_prefix(',').unwrap_or(&text[span.end..]));
            text = match before.trim_end() {
                opener if opener.is_empty() || opener.ends_with('{') => format!("{before}{}", after.trim_start()),
                before => format!("{before}{after}"),
            };
        }
        Self::of(self.dialect, &text, self.header.clone(), self.settled_bytes)
    }

    /// The spans of the new helpers that nothing uses. A Go type's methods are kept or removed with the type.
    fn unused_helpers(&self) -> Vec<Range<usize>> {
        let statements = self.body.top_level();
        let owner = |name: String| name.split('.').next().unwrap_or_default().to_owned();
        let owners = |node: Node| Vec::from_iter(self.names_of(&self.body, node).into_iter().map(owner));
        let uses =
            |node: Node, name: &String| !owners(node).contains(name) && self.body.names_in(node).contains(&**name);
        let is_used = |name: &String| statements.iter().any(|other| uses(*other, name));
        let is_unused = |node: &&Node| {
            let names = owners(**node);
            node.start_byte() >= self.settled_bytes
                && !is_go_test(&self.body, **node)
                && !names.is_empty()
                && !names.iter().any(is_used)
        };
        statements.iter().filter(is_unused).map(|node| with_comments(*node)).collect()
    }

    fn names_of(&self, parsed: &Parsed, statement: Node) -> Vec<String> {
        match (self.dialect, statement.kind()) {
            (Dialect::Go, _) => go::names_of(parsed, statement),
            (_, "lexical_declaration" | "variable_declaration") => {
                let patterns = parts(statement).into_iter().filter_map(|part| part.child_by_field_name("name"));
                patterns.flat_map(|pattern| parsed.names_in(pattern)).map(Into::into).collect()
            }
            _ => Vec::from_iter(statement.child_by_field_name("name").map(|name| parsed.of(name).to_owned())),
        }
    }
}

impl Header {
    /// Adds a file's imports to this header, and gives the rest of the file. Where names clash, the imports of the code
    /// under test win.
    fn take_imports(mut self, dialect: Dialect, code: &str) -> (String, Self) {
        let (parsed, mut splices) = (Parsed::new(dialect, code), Vec::<Splice>::new());
        match &mut self {
            Self::Go { package, imports, .. } => {
                let is_head = |node: &Node| matches!(node.kind(), "package_clause" | "import_declaration");
                let end = parsed.top_level().into_iter().rfind(is_head).map_or(0, |node| node.end_byte());
                splices.push((0..end, String::new()));
                // A test from outside the package becomes one inside it.
                let is_external = parsed.text.contains(&format!("package {package}_test"));
                let (itself, stated): (Vec<_>, Vec<_>) =
                    go::imports(&parsed).into_iter().partition(|import| is_external && import.name() == package);
                let qualifier = format!("{package}.");
                for node in parsed.nodes().filter(|node| !itself.is_empty() && go::is_qualified(node)) {
                    if parsed.of(node).strip_prefix(&qualifier).is_some_and(|rest| !rest.contains('.')) {
                        splices.push((node.start_byte()..node.start_byte() + qualifier.len(), String::new()));
                    }
                }
                imports.splice(0..0, stated);
            }
            Self::Js { imports, .. } => {
                for node in parsed.top_level() {
                    let Some(import) = js::import_of(&parsed, node) else { continue };
                    imports.push(import);
                    splices.push((node.byte_range(), String::new()));
                }
            }
        }
        (parsed.spliced(splices).trim().to_owned(), self)
    }
}

/// The node's span, with the comments on the lines just above it.
fn with_comments<'a>(node: Node<'a>) -> Range<usize> {
    let comment_above = |below: &Node<'a>| {
        let is_adjacent = |above: &Node| above.end_position().row + 1 == below.start_position().row;
        below.prev_named_sibling().filter(|above| above.kind() == "comment" && is_adjacent(above))
    };
    std::iter::successors(Some(node), comment_above).last().unwrap_or(node).start_byte()..node.end_byte()
}
