//! Just enough of Python's syntax to rename, inline, tabulate and wrap.

use std::collections::BTreeMap;

use serde::Serialize;
use testcraft_conventions::python_string;
use testcraft_engine::case::Symbol;

/// A literal that is sent to the worker beside the source.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Constant {
    Int(i64),
    Float(f64),
    Str(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Expr {
    Text(String),
    /// A string literal, which a long line may split.
    Str(String),
    Symbol(Symbol),
    Var(String),
    /// Parts written one after another.
    Join(Vec<Expr>),
    /// Items between brackets, where a line may break.
    Group(Bracket, Vec<Expr>),
    /// A value that may become a column of a `parametrize` table, and the column's name.
    Cell(String, Box<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bracket {
    Arguments,
    /// One item and never a comma: a subscript, or parentheses for precedence.
    Index,
    Parentheses,
    Tuple,
    List,
    Braces,
}

impl Bracket {
    pub(super) fn marks(self) -> (&'static str, &'static str) {
        match self {
            Self::Arguments | Self::Parentheses | Self::Tuple => ("(", ")"),
            Self::Index | Self::List => ("[", "]"),
            Self::Braces => ("{", "}"),
        }
    }
}

pub(super) fn text(text: impl Into<String>) -> Expr {
    Expr::Text(text.into())
}

pub(super) fn string(content: impl Into<String>) -> Expr {
    Expr::Str(content.into())
}

pub(super) fn var(name: impl Into<String>) -> Expr {
    Expr::Var(name.into())
}

pub(super) fn symbol(module: &str, path: &str) -> Expr {
    Expr::Symbol(Symbol::new(module, path))
}

pub(super) fn builtin(name: &str, argument: Expr) -> Expr {
    symbol("builtins", name).call(vec![argument])
}

pub(super) fn keyword(name: &str, value: Expr) -> Expr {
    Expr::Join(vec![text(format!("{name}=")), value])
}

pub(super) fn is_comparison(operator: &str) -> bool {
    matches!(operator, "in" | "==" | "!=" | "<" | "<=" | ">" | ">=")
}

/// Rust would also read `inf` as a float, and an integer that is too large for it.
fn number_in(text: &str) -> Option<Constant> {
    if !text.strip_prefix('-').unwrap_or(text).starts_with(|first: char| first.is_ascii_digit()) {
        None
    } else if text.contains(['.', 'e']) {
        text.parse().ok().map(Constant::Float)
    } else {
        text.replace('_', "").parse().ok().map(Constant::Int)
    }
}

impl Expr {
    pub(super) fn call(self, args: Vec<Self>) -> Self {
        Self::Join(vec![self, Self::Group(Bracket::Arguments, args)])
    }

    pub(super) fn attribute(self, name: &str) -> Self {
        Self::Join(vec![self, text(format!(".{name}"))])
    }

    pub(super) fn index(self, key: Self) -> Self {
        Self::Join(vec![self, Self::Group(Bracket::Index, vec![key])])
    }

    pub(super) fn binary(self, operator: &str, right: Self) -> Self {
        Self::Join(vec![self, text(format!(" {operator} ")), right])
    }

    pub(super) fn parenthesised(self) -> Self {
        Self::Group(Bracket::Parentheses, vec![self])
    }

    pub(super) fn cell(self, column: &str) -> Self {
        Self::Cell(column.to_owned(), Box::new(self))
    }

    /// The operator, if the expression is one that needs parentheses inside another.
    pub(super) fn operator(&self) -> Option<&str> {
        let Self::Join(parts) = self else { return None };
        match &parts[..] {
            [_, Self::Text(middle), _] if middle.starts_with(' ') => Some(middle.trim()),
            [Self::Text(sign), _] if matches!(sign.as_str(), "-" | "+" | "~") => Some(sign),
            _ => None,
        }
    }

    pub(super) fn is_assignment(&self) -> bool {
        self.operator().is_some_and(|sign| sign.ends_with('=') && !is_comparison(sign))
    }

    pub(super) fn flat(&self) -> String {
        let mut out = String::new();
        self.write(&mut out, &mut |_, _| false);
        out
    }

    /// The source for the worker. If `constants` is given, numbers and strings are moved there.
    pub(super) fn for_worker(&self, mut constants: Option<&mut Vec<Constant>>) -> String {
        let mut out = String::new();
        self.write(&mut out, &mut |part, out| {
            let constant = match part {
                Self::Symbol(symbol) => {
                    let (imported, rest) = symbol.split();
                    out.extend(["S[", &python_string(&format!("{}:{imported}", symbol.module)), "]", rest]);
                    return true;
                }
                Self::Str(text) => Some(Constant::Str(text.clone())),
                Self::Text(text) => number_in(text),
                _ => None,
            };
            let Some((constant, constants)) = constant.zip(constants.as_deref_mut()) else { return false };
            out.extend(["K[", &constants.len().to_string(), "]"]);
            constants.push(constant);
            true
        });
        out
    }

    /// `spell` may write a part in its own way, and says whether it did.
    fn write(&self, out: &mut String, spell: &mut dyn FnMut(&Self, &mut String) -> bool) {
        if spell(self, out) {
            return;
        }
        match self {
            Self::Text(text) | Self::Var(text) => out.push_str(text),
            Self::Str(text) => out.push_str(&python_string(text)),
            Self::Symbol(symbol) => out.push_str(&symbol.path),
            Self::Cell(_, value) => value.write(out, spell),
            Self::Join(parts) => parts.iter().for_each(|part| part.write(out, spell)),
            Self::Group(bracket, items) => {
                out.push_str(bracket.marks().0);
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index > 0 { ", " } else { "" });
                    item.write(out, spell);
                }
                out.push_str(if *bracket == Bracket::Tuple && items.len() == 1 { "," } else { "" });
                out.push_str(bracket.marks().1);
            }
        }
    }

    /// Every part, outer before inner, in the order written.
    pub(super) fn descendants(&self) -> Vec<&Self> {
        let children = match self {
            Self::Join(parts) | Self::Group(_, parts) => &parts[..],
            Self::Cell(_, value) => std::slice::from_ref(&**value),
            _ => &[],
        };
        [self].into_iter().chain(children.iter().flat_map(Self::descendants)).collect()
    }

    /// A copy in which each part that `replace` has an answer for is replaced.
    pub(super) fn map(&self, replace: &mut dyn FnMut(&Self) -> Option<Self>) -> Self {
        replace(self).unwrap_or_else(|| match self {
            Self::Join(parts) => Self::Join(parts.iter().map(|part| part.map(replace)).collect()),
            Self::Group(bracket, items) => Self::Group(*bracket, items.iter().map(|item| item.map(replace)).collect()),
            Self::Cell(column, value) => value.map(replace).cell(column),
            other => other.clone(),
        })
    }

    pub(super) fn substituted(&self, variable: &str, value: &Self) -> Self {
        self.map(&mut |part| matches!(part, Self::Var(name) if name == variable).then(|| value.clone()))
    }

    pub(super) fn renamed(&self, names: &BTreeMap<String, String>) -> Self {
        self.map(&mut |part| if let Self::Var(name) = part { names.get(name).cloned().map(Self::Var) } else { None })
    }

    pub(super) fn uses(&self, variable: &str) -> usize {
        self.descendants().into_iter().filter(|part| matches!(part, Self::Var(name) if name == variable)).count()
    }

    pub(super) fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.descendants().into_iter().filter_map(|part| if let Self::Symbol(name) = part { Some(name) } else { None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_that_differ_only_in_numbers_are_one_source_for_the_worker() {
        let sent = |literal: &str| {
            let mut constants = Vec::new();
            let source = text("f").call(vec![text(literal)]).for_worker(Some(&mut constants));
            (source, serde_json::to_string(&constants).unwrap())
        };
        for (literal, constant) in
            [("7", "7"), ("-700_020", "-700020"), ("2.0", "2.0"), ("-0.0", "-0.0"), ("1e-7", "1e-7")]
        {
            assert_eq!(sent(literal), ("f(K[0])".into(), format!("[{constant}]")));
        }
        for literal in ["inf", "-nan", "_1", "99_999_999_999_999_999_999", "True"] {
            assert_eq!(sent(literal), (format!("f({literal})"), "[]".into()));
        }
    }
}
