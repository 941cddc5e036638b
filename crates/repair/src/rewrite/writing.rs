//! Writes a replacement in the place of a match. Only the parts in which it differs from the pattern are touched, so
//! that the code keeps its layout and its comments.

use regex::Captures;

use super::matching::{LISTS, Match, is_positional, is_rest};
use super::{Pattern, with_signs};
use crate::pattern;
use crate::relocate::{Imports, argument_text, fitted};
use crate::splice::{Splice, indented};
use crate::syntax::Node;

/// Writes for one match.
pub(super) struct Writer<'w, 'a> {
    pub found: &'w Match<'a>,
    pub imports: &'w mut Imports<'a>,
    /// The splices that the captured nodes already have.
    pub made: &'w [Splice],
}

impl<'a> Writer<'_, 'a> {
    pub(super) fn replacement(&mut self) -> Vec<Splice> {
        let Match { node, pattern, replacement, .. } = *self.found;
        let line = node.parent_of_kind("decorator").unwrap_or(node.statement());
        match replacement.node() {
            _ if replacement.0.text.is_empty() => vec![line.delete()],
            Some(new) if !new.is_statement() || new.kind() == pattern.kind() => self.aligned(pattern, new),
            _ => vec![node.replace(indented(&self.render(replacement.0.root()), line.indent(), node.tree()))],
        }
    }

    /// Puts the statement in a block. The lines within a string stay as they are.
    pub(super) fn around(&mut self, header: &Pattern) -> Vec<Splice> {
        let statement = self.found.node.statement();
        let (step, header) = (statement.tree().step(), self.render(header.0.root()));
        let is_in_string = |at: &usize| statement.all("string").any(|string| string.range().contains(at));
        let breaks = statement.text().match_indices('\n').map(|(at, _)| statement.start() + at);
        let starts = breaks.filter(|at| !is_in_string(at) && !statement.tree().text[at + 1..].starts_with('\n'));
        let opening = Splice::insert(statement.start(), format!("{header}\n{}{step}", statement.indent()));
        starts.map(|at| Splice::insert(at + 1, step)).chain([opening]).collect()
    }

    pub(super) fn after(&mut self, new: &Pattern) -> Splice {
        let (statement, mut code) = (self.found.node.statement(), self.render(new.0.root()));
        let mut gap = "";
        if let Some(function) = statement.field("definition") {
            code = code.replace("$decorated", function.name());
            gap = if statement.indent().is_empty() { "\n\n" } else { "\n" };
        }
        Splice::insert(statement.line_end(), format!("\n{gap}{}{code}", statement.indent()))
    }

    fn aligned(&mut self, old: Node<'a>, new: Node<'a>) -> Vec<Splice> {
        let Some(&node) = self.found.taken_by(old).first().filter(|_| old.text() != new.text()) else {
            return Vec::new();
        };
        let is_alike = old.kind() == new.kind() && !old.is_scalar() && old.parts().next().is_some();
        let splices = match is_alike {
            true if old.is_any(&LISTS) => self.aligned_items(old, new, node),
            true if old.parts().count() == new.parts().count() => {
                Some(old.parts().zip(new.parts()).flat_map(|(old, new)| self.aligned(old, new)).collect())
            }
            _ => None,
        };
        splices.unwrap_or_else(|| vec![node.replace(fitted(self.render(new), node))])
    }

    /// Changes, drops and appends single items. It gives up where an item would have to move.
    fn aligned_items(&mut self, old: Node<'a>, new: Node<'a>, list: Node<'a>) -> Option<Vec<Splice>> {
        let [old_rest, new_rest] = [old, new].map(|list| list.children().find(|item| is_rest(*item)));
        let [old_positional, new_positional] =
            [old, new].map(|list| Vec::from_iter(list.children().filter(is_positional)));
        let keywords = |list: Node<'a>| list.children().filter(|item| item.is("keyword_argument"));
        let is_spread = old.children().any(|item| item.is("dictionary_splat"));
        if is_spread
            || old_rest.map(Node::text) != new_rest.map(Node::text)
            || new_positional.len() > old_positional.len()
        {
            return None;
        }
        let mut pairs = Vec::from_iter(old_positional.iter().copied().zip(new_positional.iter().copied()));
        let (mut dropped, mut added) = (old_positional[new_positional.len()..].to_vec(), Vec::from_iter(keywords(new)));
        let rest = old_rest.map_or(&[][..], |rest| self.found.taken_by(rest));
        if !dropped.is_empty() && !added.is_empty() && rest.iter().any(is_positional) {
            return None;
        }
        for keyword in keywords(old) {
            match added.iter().position(|other| other.name() == keyword.name()) {
                Some(index) => pairs.push((keyword, added.remove(index))),
                None => dropped.push(keyword),
            }
        }
        let exchanged = dropped.len().min(added.len());
        pairs.extend(dropped.drain(dropped.len() - exchanged..).zip(added.drain(..exchanged)));
        let mut splices = Vec::from_iter(pairs.into_iter().flat_map(|(old, new)| self.aligned(old, new)));
        splices.extend(
            list.delete_items(&Vec::from_iter(dropped.iter().flat_map(|item| self.found.taken_by(*item)).copied())),
        );
        let added = Vec::from_iter(added.into_iter().map(|keyword| self.render(keyword)));
        splices.extend((!added.is_empty()).then(|| list.append_items(&added)));
        Some(splices)
    }

    /// A part of a replacement, with its captures filled in and its names imported.
    fn render(&mut self, part: Node) -> String {
        let whole = &part.tree().text;
        let (before, after) = (with_signs(&whole[..part.start()]), with_signs(&whole[part.end()..]));
        let (code, found) = (with_signs(part.text()), self.found);
        let signs = pattern!(r#"@(?<name>[\w.*]+:\w+)|(?<comma>, )?\$\$(?<rest>\w+)|\$(?<one>\w+)"#);
        let filled = signs.replace_all(&code, |sign: &Captures| {
            let (left, right) = (&code[..sign.get_match().start()], &code[sign.get_match().end()..]);
            if let Some(name) = sign.name("name") {
                // What the pattern has matched keeps its spelling.
                let matched = found.pattern.walk().find(|part| with_signs(part.text()) == sign[0]);
                return match matched.map_or(&[][..], |part| found.taken_by(part)) {
                    [node, ..] => node.text().to_owned(),
                    [] => self.imports.spell_at(found.node, name.as_str()),
                };
            }
            let name = sign.name("rest").or(sign.name("one")).map_or("", |name| name.as_str());
            match found.capture(name) {
                None => sign[0].to_owned(),
                Some((_, [])) => String::new(),
                Some((part, items)) if is_rest(part) => {
                    let is_alone = left.ends_with('(') && right.starts_with(')');
                    format!("{}{}", sign.name("comma").map_or("", |_| ", "), self.items(items, is_alone))
                }
                Some((part, [string, ..])) if part.is("string") => string.content().unwrap_or_default().to_owned(),
                Some((_, [node, ..])) => {
                    argument_text(*node, self.made, &format!("{before}{left}"), &format!("{right}{after}"))
                }
            }
        });
        filled.replace("(, ", "(")
    }

    /// The items of a rest. If they fill their new brackets as they did their old ones, they keep their lines.
    fn items(&self, items: &[Node], is_alone: bool) -> String {
        let edited = |node: Node| node.edited(self.made.iter().filter(|splice| splice.is_within(node)).cloned());
        let list = items.first().and_then(|item| item.parent());
        match list.filter(|list| is_alone && list.children().count() == items.len()) {
            Some(list) if list.all("string").all(|string| string.line() == string.last_line()) => {
                let outer = list.parent_of_kind("argument_list").unwrap_or(list).indent();
                let text = edited(list).replace(&format!("\n{}", list.indent()), &format!("\n{outer}"));
                text.get(1..text.len() - 1).unwrap_or_default().to_owned()
            }
            _ => Vec::from_iter(items.iter().map(|item| edited(*item))).join(", "),
        }
    }
}
