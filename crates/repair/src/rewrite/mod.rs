//! Rewrites code that has a given shape, from patterns that are written as Python.
//!
//! In a pattern, `$x` takes one expression or name, and `$_` takes one without keeping it. `$$x` takes the other items
//! of a list, such as a call's other arguments. `"$x"` takes the text of a string. `@module:name` stands for that name,
//! however the file imports it, and `@package.*:name` for it in any module of the package. Keyword arguments match in
//! any order, and a body of `...` matches any body. A replacement uses the same signs.

mod matching;
mod writing;

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

pub(crate) use self::matching::Match;
use crate::codebase::File;
use crate::names::Binding;
use crate::pattern;
use crate::python::last_part;
use crate::relocate::Imports;
use crate::splice::Splice;
use crate::syntax::{Node, Tree};

/// Letters that stand for a pattern's signs while it is parsed, so that each capture or reference is an identifier.
const SIGNS: [(char, char); 5] = [('$', 'Σ'), ('@', 'Δ'), ('.', 'Π'), (':', 'Γ'), ('*', 'Ψ')];

/// Patterns with their replacements, and the conditions under which they apply.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Rewrite {
    /// Each pattern with its replacement. The first that matches a node applies. An empty replacement deletes.
    pub changes: Vec<(Pattern, Pattern)>,
    /// By capture, a regular expression that its text must match. `statement`, `function`, `class` and `file` name the
    /// code around the match, and `parent` the kind of node that holds it.
    require: BTreeMap<String, Regex>,
    /// Like `require`, for what must not match.
    forbid: BTreeMap<String, Regex>,
    /// Patterns that give further captures. One must match in the statement, or else in a scope around it.
    beside: Vec<Pattern>,
    /// Substitutions for the text of captured strings. The first that matches applies, and one must.
    respell: Vec<(Regex, String)>,
    /// The header of a block to put the statement in.
    around: Option<Pattern>,
    /// A statement to add after it. For a decorator, `$decorated` is the name of the function.
    after: Option<Pattern>,
}

/// A parsed pattern or replacement.
pub(crate) struct Pattern(Tree);

/// A regular expression in a table.
pub(crate) struct Regex(pub regex::Regex);

impl<'de> Deserialize<'de> for Regex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        regex::Regex::new(&String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self::new(&text))
    }
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Self {
        let as_letters = |found: &regex::Captures| {
            SIGNS.iter().fold(found[0].to_owned(), |text, (sign, letter)| text.replace(*sign, &letter.to_string()))
        };
        Self(Tree::parse(&pattern!(r"\$|@[\w.*]+:").replace_all(text, as_letters)))
    }

    /// Its only expression or statement, if it has one.
    fn node(&self) -> Option<Node<'_>> {
        self.0.expression().or(self.0.root().only_child().filter(|_| !self.0.is_broken))
    }

    /// Whether a text has all the names that it spells out.
    fn may_be_in(&self, text: &str) -> bool {
        let names =
            self.0.root().all("identifier").map(|name| with_signs(name.text())).filter(|name| !name.starts_with('$'));
        names.into_iter().all(|name| text.contains(last_part(&name)))
    }

    #[cfg(test)]
    pub(crate) fn is_valid(&self) -> bool {
        let reserved = pattern!(r"\$(statement|function|class|file|parent)\b");
        self.node().is_some() && !reserved.is_match(&with_signs(&self.0.text))
    }
}

/// A part of a pattern as it was written.
fn with_signs(text: &str) -> String {
    text.chars().map(|each| SIGNS.iter().find(|(_, letter)| *letter == each).map_or(each, |(sign, _)| *sign)).collect()
}

impl Rewrite {
    /// A quick check, which spares most files their parsing.
    pub(crate) fn may_match(&self, text: &str) -> bool {
        self.require.get("file").is_none_or(|regex| regex.0.is_match(text))
            && self.changes.iter().any(|(pattern, _)| pattern.may_be_in(text))
    }

    /// The places in the file at which it applies, in source order.
    pub(crate) fn matches<'a>(&'a self, file: &'a File, bindings: &[Binding<'a>]) -> Vec<Match<'a>> {
        let at = |node: Node<'a>| {
            let mut found = self.changes.iter().filter_map(|(old, new)| Match::new(old.node()?, new, node, bindings));
            found.find_map(|found| self.completed(found, bindings))
        };
        let mut matches: Vec<Match> = Vec::new();
        for node in file.nodes() {
            if !matches.iter().any(|outer| outer.node.holds(node) && outer.spells(node)) {
                matches.extend(at(node));
            }
        }
        matches
    }

    fn completed<'a>(&'a self, found: Match<'a>, bindings: &[Binding<'a>]) -> Option<Match<'a>> {
        if self.beside.is_empty() {
            return Some(found).filter(|found| self.allows(found));
        }
        let outer = |scope: &Node<'a>| scope.parent().map(|_| scope.scope());
        let scopes = std::iter::successors(Some(found.node.scope()), outer);
        let in_scopes = scopes.flat_map(|scope| scope.walk().filter(move |node| node.scope() == scope));
        let near = self.allows(&found).then(|| found.node.statement().walk().chain(in_scopes))?;
        let mut completed =
            near.flat_map(|node| self.beside.iter().filter_map(move |other| Some((other.node()?, node))));
        completed.find_map(|(other, node)| found.with(other, node, bindings).filter(|found| self.allows(found)))
    }

    fn allows(&self, found: &Match) -> bool {
        let finds = |(name, regex): (&String, &Regex)| found.text_of(name).map(|text| regex.0.is_match(&text));
        self.require.iter().all(|condition| finds(condition) != Some(false))
            && self.forbid.iter().all(|condition| finds(condition) != Some(true))
            && (self.respell.is_empty() || !self.respelled(found).is_empty())
    }

    fn respelled(&self, found: &Match) -> Vec<Splice> {
        let respell = |string: Node| {
            let text = string.content()?;
            let (regex, new) = self.respell.iter().find(|(regex, _)| regex.0.is_match(text))?;
            Some(Splice::new(string.content_range()?, regex.0.replace_all(text, new)))
        };
        found.strings().filter_map(respell).collect()
    }

    /// The splices that rewrite these matches, with the imports that they need and without those that only they used.
    pub(crate) fn splices<'a>(
        &self,
        file: &'a File,
        bindings: &'a [Binding<'a>],
        matches: &[Match<'a>],
    ) -> Vec<Splice> {
        let (mut imports, mut splices) = (Imports::new(file, bindings), Vec::new());
        // Inner matches go first, so that an outer one is written from parts that are already fixed.
        for found in matches.iter().rev() {
            let mut writer = writing::Writer { found, imports: &mut imports, made: &splices };
            let mut own = [writer.replacement(), self.respelled(found)].concat();
            own.extend(self.around.iter().flat_map(|header| writer.around(header)));
            own.extend(self.after.iter().map(|statement| writer.after(statement)));
            splices.extend(own);
        }
        imports.remove_unused(&splices);
        splices.extend(imports.splices());
        splices
    }
}
