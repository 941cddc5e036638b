//! Lays a test's statements out as paragraphs and `with` blocks.

use super::body::Body;
use super::expr::{Bracket, Expr, is_comparison, text};
use super::lines;
use super::lower::{Purpose, Statement};

/// Arrange, act and assert, each left out if it is empty.
pub(super) fn paragraphs(body: &Body) -> String {
    let mut page = Page { out: String::new(), depth: 1, is_block_empty: false };
    let last = body.statements.len().saturating_sub(1);
    for (index, statement) in body.statements.iter().enumerate() {
        let expected = body.statements[..index].last().filter(|previous| previous.purpose == Purpose::Expects);
        let expected = expected.map_or(&[][..], |previous| std::slice::from_ref(&previous.expr));
        let contexts = if index == last { &body.contexts } else { expected };
        match statement.purpose {
            Purpose::Expects => {}
            Purpose::Closes => page.close(Some(&statement.expr).filter(|error| error.flat() != "None")),
            Purpose::Opens => {
                page.gap(index == last);
                let target = statement.target.iter().map(|name| text(format!(" as {name}")));
                let entered = Expr::Join([statement.expr.clone()].into_iter().chain(target).collect());
                page.open(&[contexts, &expected_on_leaving(body, index), &[entered]].concat());
                if !contexts.is_empty() {
                    page.close(None);
                }
            }
            _ if statement.expr.flat() == "pass" => {}
            _ => {
                page.gap(index == last);
                page.open(contexts);
                page.line(&as_statement(&statement.to_expr()));
                page.depth -= usize::from(!contexts.is_empty());
            }
        }
    }
    page.gap(!body.conditions.is_empty());
    if body.uses("captured") {
        page.line(&text("captured = capsys.readouterr()"));
    }
    for (condition, asserts_itself) in body.conditions.iter().zip(&body.asserts_itself) {
        let asserted = || Expr::Join(vec![text("assert "), idiomatic(condition)]);
        page.line(&if *asserts_itself { condition.clone() } else { asserted() });
    }
    page.out
}

struct Page {
    out: String,
    depth: usize,
    is_block_empty: bool,
}

impl Page {
    fn line(&mut self, expr: &Expr) {
        self.out += &lines::of(expr, self.depth);
        self.is_block_empty = false;
    }

    fn gap(&mut self, is_wanted: bool) {
        if is_wanted && !self.out.is_empty() && !self.is_block_empty {
            self.out.push('\n');
        }
    }

    fn open(&mut self, contexts: &[Expr]) {
        let listed = contexts.iter().cloned().reduce(|first, second| Expr::Join(vec![first, text(", "), second]));
        if let Some(listed) = listed {
            self.line(&Expr::Join(vec![text("with "), listed, text(":")]));
            (self.depth, self.is_block_empty) = (self.depth + 1, true);
        }
    }

    fn close(&mut self, error: Option<&Expr>) {
        match error {
            Some(error) => self.line(&Expr::Join(vec![text("raise "), error.clone()])),
            None if self.is_block_empty => self.line(&text("pass")),
            None => {}
        }
        self.depth = (self.depth - 1).max(1);
    }
}

/// The `pytest.raises` that must stand around the block which the statement at `opening` starts.
fn expected_on_leaving(body: &Body, opening: usize) -> Vec<Expr> {
    let mut depth = 0;
    let closing = (opening..body.statements.len()).find(|index| {
        let purpose = body.statements[*index].purpose;
        depth += i32::from(purpose == Purpose::Opens) - i32::from(purpose == Purpose::Closes);
        depth == 0
    });
    let Some(closing) = closing else { return Vec::new() };
    if closing + 1 == body.statements.len() {
        return body.contexts.clone();
    }
    let is_closing = |statement: &&Statement| statement.purpose == Purpose::Closes;
    let escapes = body.selected.detail.escapes.get(body.statements[..closing].iter().filter(is_closing).count());
    let class = match &body.statements[closing].expr {
        Expr::Join(parts) => parts.first(),
        class => Some(class),
    };
    let escaping = class.filter(|_| escapes == Some(&true));
    Vec::from_iter(escaping.map(|class| text("pytest.raises").call(vec![class.clone()])))
}

/// `(a in b) is False` becomes `a not in b`, and `(a < b) is True` becomes `a < b`.
fn idiomatic(condition: &Expr) -> Expr {
    let Expr::Join(parts) = condition else { return condition.clone() };
    let [Expr::Group(Bracket::Parentheses, inner), _, Expr::Text(truth)] = &parts[..] else { return condition.clone() };
    match (&inner[0], inner[0].operator(), truth.as_str()) {
        (comparison, Some(sign), "True") if is_comparison(sign) => comparison.clone(),
        (Expr::Join(sides), Some("in"), "False") => sides[0].clone().binary("not in", sides[2].clone()),
        _ => condition.clone(),
    }
}

/// A bare look-up or comparison is there for its effect, which `_ =` tells readers and linters.
fn as_statement(expr: &Expr) -> Expr {
    let source = expr.flat();
    let is_call = expr.operator().is_none() && source.ends_with(')');
    if expr.is_assignment() || is_call || source.starts_with("del ") || source == "pass" {
        expr.clone()
    } else {
        text("_").binary("=", expr.clone())
    }
}
