//! Rewrites statements without pytest, and lays them out anew at their depth in the class.

use std::collections::BTreeMap;

use super::super::expr::{Bracket, Expr, keyword, text};
use super::super::lines;
use super::assertions;
use super::support::{Needs, STREAMS};
use super::syntax::Syntax;

/// Rewrites the code of one function.
pub(super) struct Rewriter<'a> {
    pub(super) needs: &'a mut Needs,
    /// What stands in place of some variables.
    pub(super) values: BTreeMap<String, Expr>,
    /// Whether `settings` is pytest-django's fixture.
    pub(super) overrides_settings: bool,
}

impl Rewriter<'_> {
    /// The lines of these statements, with the blank lines between them.
    pub(super) fn statements(&mut self, statements: &[Syntax], depth: usize) -> String {
        let (mut out, mut is_apart) = (String::new(), false);
        for (index, statement) in statements.iter().enumerate() {
            is_apart |= index > 0 && statement.gap_after(statements[index - 1]).matches('\n').count() > 1;
            if statement.text() != "captured = capsys.readouterr()" {
                out.extend(std::mem::take(&mut is_apart).then_some('\n'));
                out += &self.statement(*statement, depth);
            }
        }
        out
    }

    fn statement(&mut self, statement: Syntax, depth: usize) -> String {
        let tokens = statement.tokens();
        if let Some(colon) = tokens.iter().position(|token| token.kind() == ":") {
            let outer = self.values.clone();
            self.hide_parameters_of(statement);
            let mut out = lines::of(&self.joined(&tokens[..=colon]), depth);
            for part in &tokens[colon + 1..] {
                out += &match part.kind() {
                    "block" => self.statements(&part.parts(), depth + 1),
                    "comment" => self.statement(*part, depth + 1),
                    _ => self.statement(*part, depth),
                };
            }
            self.values = outer;
            return out;
        }
        match statement.kind() {
            "decorated_definition" => self.statements(&statement.parts(), depth),
            "comment" => lines::of(&text(statement.text()), depth),
            "assert_statement" => lines::of(&assertions::method_call(self, statement), depth),
            // Black breaks a long choice inside parentheses, and not at its last call.
            "return_statement"
                if let [value] = statement.items()[..]
                    && value.kind() == "conditional_expression" =>
            {
                let value = self.expression(value);
                let line = |value| lines::of(&Expr::Join(vec![text("return "), value]), depth);
                let bare = line(value.clone());
                if bare.lines().count() == 1 { bare } else { line(Expr::Group(Bracket::Parentheses, vec![value])) }
            }
            _ => lines::of(&self.expression(statement), depth),
        }
    }

    pub(super) fn expression(&mut self, node: Syntax) -> Expr {
        if let Some(translated) = self.translated(node) {
            return translated;
        }
        let bracket = match node.kind() {
            "identifier" => {
                let value = self.values.get(node.text()).filter(|_| node.is_variable());
                return value.cloned().unwrap_or_else(|| text(node.text()));
            }
            "string" | "concatenated_string" if let Some(content) = node.string() => return Expr::Str(content),
            "string" if node.items().iter().all(|part| part.kind() != "interpolation") => return text(node.text()),
            "string" => return text(self.joined(&node.tokens()).flat()),
            "string_content" | "format_specifier" => return text(node.text()),
            // The layout brings the parentheses back where the literal still needs them.
            "parenthesized_expression" if node.without_parentheses().kind().ends_with("string") => {
                let inner = node.without_parentheses();
                if inner.kind() == "string" || inner.string().is_some() {
                    return self.expression(inner);
                }
                Bracket::Parentheses
            }
            "parenthesized_expression" => Bracket::Parentheses,
            "argument_list" => Bracket::Arguments,
            "tuple" => Bracket::Tuple,
            "list" => Bracket::List,
            "dictionary" | "set" => Bracket::Braces,
            "list_comprehension" => return self.comprehension(Bracket::List, node),
            "dictionary_comprehension" | "set_comprehension" => return self.comprehension(Bracket::Braces, node),
            _ if node.tokens().is_empty() => return text(node.text()),
            _ => {
                let outer = (node.kind() == "lambda").then(|| self.values.clone());
                self.hide_parameters_of(node);
                let joined = self.joined(&node.tokens());
                outer.into_iter().for_each(|outer| self.values = outer);
                return joined;
            }
        };
        Expr::Group(bracket, self.all(&node.items()))
    }

    pub(super) fn all(&mut self, nodes: &[Syntax]) -> Vec<Expr> {
        nodes.iter().map(|node| self.expression(*node)).collect()
    }

    fn comprehension(&mut self, bracket: Bracket, node: Syntax) -> Expr {
        Expr::Group(bracket, vec![self.joined(&node.items())])
    }

    /// The tokens on one line.
    fn joined(&mut self, tokens: &[Syntax]) -> Expr {
        let tokens =
            Vec::from_iter(tokens.iter().filter(|token| !matches!(token.kind(), "comment" | "line_continuation")));
        let mut parts = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            let is_apart = index > 0 && !token.gap_after(*tokens[index - 1]).is_empty();
            if is_apart
                && !matches!(tokens[index - 1].kind(), "(" | "[" | "{")
                && !matches!(token.kind(), ")" | "]" | "}")
            {
                parts.push(text(" "));
            }
            parts.push(self.expression(**token));
        }
        Expr::Join(parts)
    }

    fn hide_parameters_of(&mut self, function: Syntax) {
        for parameter in function.field("parameters").into_iter().flat_map(Syntax::items) {
            self.values.remove(parameter.field("name").unwrap_or(parameter).text());
        }
    }

    /// The standard library's way to say it, if it is something of pytest's.
    fn translated(&mut self, node: Syntax) -> Option<Expr> {
        match node.kind() {
            "call" => match node.callee().split_once('.')? {
                ("monkeypatch", method) => self.patch(method, node),
                ("pytest", "raises") => Some(self.expecting("self.assertRaises", node)),
                ("pytest", "warns") => Some(self.expecting("self.assertWarns", node)),
                ("pytest", "fail") => Some(text("self.fail").call(self.all(&node.arguments()))),
                _ => None,
            },
            "attribute" => match (node.field("object")?.text(), node.field("attribute")?.text()) {
                ("excinfo" | "exc_info", "value") => {
                    Some(self.expression(node.field("object")?).attribute("exception"))
                }
                ("captured" | "capsys.readouterr()", stream) => {
                    let (_, variable) = STREAMS.iter().find(|(name, _)| *name == stream)?;
                    Some(self.values.get(*variable).cloned().unwrap_or(text(*variable)).attribute("getvalue()"))
                }
                ("settings", _) if self.overrides_settings => Some(self.needs.name(node.text())),
                _ => None,
            },
            "assignment" if self.overrides_settings => {
                let setting =
                    node.field("left")?.text().strip_prefix("settings.").filter(|rest| !rest.contains(['.', '[']))?;
                let value = keyword(setting, self.expression(node.field("right")?));
                let context = self.needs.name("override_settings").call(vec![value]);
                Some(self.needs.entered(context))
            }
            _ => None,
        }
    }

    fn expecting(&mut self, method: &str, call: Syntax) -> Expr {
        let pattern = call.keyword("match").map(|pattern| self.expression(pattern));
        let method = format!("{method}{}", if pattern.is_some() { "Regex" } else { "" });
        text(method).call(self.all(&call.arguments()).into_iter().chain(pattern).collect())
    }

    fn patch(&mut self, method: &str, call: Syntax) -> Option<Expr> {
        let mut args = self.all(&call.arguments());
        if matches!(method, "setenv" | "delenv") {
            args.insert(0, self.needs.name("os.environ"));
        }
        let context = match (method, &args[..]) {
            ("setattr", [_, _] | [_, _, _]) => {
                let patch = self.needs.name(if args.len() == 2 { "mock.patch" } else { "mock.patch.object" });
                let may_be_missing = call.keyword("raising").is_some_and(|raising| raising.text() == "False");
                args.extend(may_be_missing.then(|| keyword("create", text("True"))));
                patch.call(args)
            }
            ("setitem" | "setenv", [mapping, key, value]) => {
                let entry = Expr::Join(vec![key.clone(), text(": "), value.clone()]);
                self.needs
                    .name("mock.patch.dict")
                    .call(vec![mapping.clone(), Expr::Group(Bracket::Braces, vec![entry])])
            }
            ("delitem" | "delenv", _) => return Some(self.needs.name("self.remove_item").call(args)),
            ("chdir", _) => return Some(self.needs.name("self.change_folder").call(args)),
            _ => return None,
        };
        Some(self.needs.entered(context))
    }
}
