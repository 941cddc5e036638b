//! Writes test functions, with a `parametrize` table where a test has several rows.

use std::collections::BTreeSet;

use testcraft_conventions::LINE_WIDTH;
use testcraft_engine::distinct;
use testcraft_engine::model::{Outline, TestFunction};

use super::blocks::paragraphs;
use super::body::{Body, inline};
use super::expr::{Bracket, Expr, is_comparison, keyword, string, text};
use super::fixtures::UUIDS;
use super::imports::Imports;
use super::lower::Purpose;
use super::{lines, variables};

const FIXTURES: [&str; 4] = ["tmp_path", "monkeypatch", "capsys", "clock"];
/// What is left of a line for the act, after `    result = `.
const ACT_WIDTH: usize = 64;

pub(super) fn outline(body: &Body) -> Outline {
    let cells = cells(body).into_iter().map(|(column, value)| (column.to_owned(), value.for_worker(None)));
    Outline { shape: shape(body), cells: cells.collect() }
}

/// The test with its values left blank.
pub(super) fn shape(body: &Body) -> String {
    let blank = |expr: &Expr| expr.map(&mut |part| matches!(part, Expr::Cell(..)).then(|| text("?"))).for_worker(None);
    let targets: Vec<_> = body.statements.iter().map(|statement| &statement.target).collect();
    let lines: Vec<String> = body.expressions().map(blank).collect();
    let detail = &body.selected.detail;
    format!("{:?}", (body.op, targets, lines, unnamed_fixtures(body), &body.fixtures, &detail.marks, &detail.escapes))
}

fn cells<'a>(body: &'a Body) -> Vec<(&'a str, &'a Expr)> {
    let parts = body.expressions().flat_map(Expr::descendants);
    parts.filter_map(|part| if let Expr::Cell(name, value) = part { Some((&**name, &**value)) } else { None }).collect()
}

pub(super) fn needs_clock(body: &Body) -> bool {
    body.selected.detail.patches.iter().any(|(_, kind)| kind != UUIDS) || body.uses("clock")
}

/// The fixtures that the test needs only for their effect.
fn unnamed_fixtures<'a>(body: &'a Body) -> Vec<&'a str> {
    let detail = &body.selected.detail;
    let needs = [
        ("clock", needs_clock(body) && !body.uses("clock")),
        ("numbered_uuids", detail.patches.iter().any(|(_, kind)| kind == UUIDS)),
        ("seeded_random", detail.uses_random),
    ];
    let stock = needs.into_iter().filter(|(_, is_needed)| *is_needed).map(|(name, _)| name);
    let patches = body.patches.iter().filter(|name| !body.uses(name));
    distinct(stock.chain(patches.chain(&detail.redirects).map(String::as_str)))
}

pub(super) fn write(test: &TestFunction, bodies: &[Body], imports: &Imports) -> String {
    let mut body = bodies[test.rows[0].case].clone();
    let mut params = tabulate(&mut body, &test.columns, imports);
    body.change_expressions(|expr| imports.spelled(expr));
    fold_variables(&mut body);
    let bound: Vec<String> =
        params.iter().cloned().chain(body.statements.iter().filter_map(|s| s.target.clone())).collect();
    let tidier = variables::tidied(&bound, &|name| imports.binds(name) || body.fixtures.contains(&name.into()));
    body.rename(&tidier);
    params.iter_mut().for_each(|param| *param = tidier.get(param).unwrap_or(param).clone());
    let table = (!test.columns.is_empty()).then(|| imports.spelled(&table(test, bodies, &params)));
    let mut out = table.map(|table| lines::of(&table, 0)).unwrap_or_default();
    out.extend(body.selected.detail.marks.iter().map(|mark| format!("@pytest.mark.{mark}\n")));
    let unnamed: Vec<Expr> = unnamed_fixtures(&body).into_iter().map(string).collect();
    if !unnamed.is_empty() {
        out += &lines::of(&text("@pytest.mark.usefixtures").call(unnamed), 0);
    }
    let fixtures =
        FIXTURES.into_iter().filter(|fixture| body.uses(fixture) || (*fixture == "capsys" && body.uses("captured")));
    let others = body.fixtures.iter().filter(|name| body.uses(name));
    let args = params.iter().map(text).chain(fixtures.map(text)).chain(others.map(text)).collect();
    out + &lines::definition(&test.name, args) + &paragraphs(&body)
}

/// Puts a parameter in place of each varying cell, and returns the parameters' names.
fn tabulate(body: &mut Body, columns: &[Vec<usize>], imports: &Imports) -> Vec<String> {
    let hints: Vec<String> = columns.iter().map(|column| cells(body)[column[0]].0.to_owned()).collect();
    let mut taken: BTreeSet<String> = body.statements.iter().filter_map(|statement| statement.target.clone()).collect();
    taken.extend(body.fixtures.iter().cloned());
    let is_only_expectation = hints.iter().filter(|hint| hint.starts_with("expected")).count() == 1;
    let mut params = Vec::new();
    let mut replaced_variables = Vec::new();
    for (hint, column) in hints.iter().zip(columns) {
        // A variable that is bound straight to the cell gives way to the parameter.
        let value = cells(body)[column[0]].1;
        let is_binding = |expr: &Expr| matches!(expr, Expr::Cell(_, cell) if std::ptr::eq(&**cell, value));
        let bound =
            body.statements.iter().find(|s| column.len() == 1 && is_binding(&s.expr)).and_then(|s| s.target.clone());
        let hint = if is_only_expectation && hint.starts_with("expected") { "expected" } else { hint };
        replaced_variables.extend(bound.clone());
        params.push(bound.unwrap_or_else(|| variables::unique(hint, &mut taken, &|name| imports.binds(name))));
    }
    let mut position = 0;
    body.change_expressions(|expr| {
        expr.map(&mut |part| {
            let Expr::Cell(_, value) = part else { return None };
            position += 1;
            let column = columns.iter().position(|column| column.contains(&(position - 1)));
            Some(column.map_or((**value).clone(), |column| Expr::Var(params[column].clone())))
        })
    });
    body.statements
        .retain(|statement| !statement.target.as_ref().is_some_and(|target| replaced_variables.contains(target)));
    params
}

fn table(test: &TestFunction, bodies: &[Body], params: &[String]) -> Expr {
    let tuple =
        |mut items: Vec<Expr>| if items.len() == 1 { items.remove(0) } else { Expr::Group(Bracket::Tuple, items) };
    let rows = test.rows.iter().map(|row| {
        let (cells, id) = (cells(&bodies[row.case]), &row.id);
        let mut values: Vec<Expr> = test.columns.iter().map(|column| cells[column[0]].1.clone()).collect();
        values.extend(id.iter().map(|id| keyword("id", Expr::Str(id.clone()))));
        if id.is_some() { text("pytest.param").call(values) } else { tuple(values) }
    });
    let header = tuple(params.iter().cloned().map(Expr::Str).collect());
    text("@pytest.mark.parametrize").call(vec![header, Expr::Group(Bracket::List, rows.collect())])
}

fn fold_variables(body: &mut Body) {
    // Nothing but the act may raise inside `pytest.raises`.
    let watched = body.statements.iter().filter(|statement| !body.contexts.is_empty() && statement.is_active);
    let pinned = watched.filter_map(|statement| statement.target.clone());
    let act_uses = |name: &String| body.statements.last().is_some_and(|act| act.expr.uses(name) > 0);
    let later: Vec<Expr> = pinned.filter(act_uses).map(Expr::Var).chain(body.conditions.iter().cloned()).collect();
    let unfolded = body.statements.clone();
    inline(&mut body.statements, &later, ACT_WIDTH);
    if fold_act_into_assertion(body) {
        return;
    }
    // A named receiver and a one-line assertion read better than a folded act and a named result.
    let folded = std::mem::replace(&mut body.statements, unfolded);
    let named =
        body.statements.iter().filter(|statement| statement.is_active).filter_map(|statement| statement.target.clone());
    let later: Vec<Expr> = named.map(Expr::Var).chain(body.conditions.iter().cloned()).collect();
    inline(&mut body.statements, &later, ACT_WIDTH);
    if !fold_act_into_assertion(body) {
        body.statements = folded;
    }
}

fn fold_act_into_assertion(body: &mut Body) -> bool {
    let (Some(act), [condition]) = (body.statements.last_mut(), &mut body.conditions[..]) else { return false };
    let can_fold = body.contexts.is_empty() && act.purpose != Purpose::Opens;
    let Some(result) = act.target.clone().filter(|result| can_fold && condition.uses(result) == 1) else {
        return false;
    };
    let is_compared_whole =
        matches!(&*condition, Expr::Join(parts) if parts[0] == Expr::Var(result.clone()) && parts.len() == 3);
    let binds_tighter = act.expr.operator().is_none_or(|sign| is_compared_whole && !is_comparison(sign));
    let value = if binds_tighter { act.expr.clone() } else { act.expr.clone().parenthesised() };
    let folded = condition.substituted(&result, &value);
    if "    assert ".len() + folded.flat().chars().count() > LINE_WIDTH {
        return false;
    }
    (*condition, act.expr, act.target) = (folded, text("pass"), None);
    true
}
