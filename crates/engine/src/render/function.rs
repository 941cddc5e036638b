//! Writes test functions. Cases that differ only in their values share one, as the rows of a table.

use std::collections::BTreeSet;

use testcraft_domain::LINE_WIDTH;

use super::blocks::{opposite, paragraphs};
use super::body::{Body, inline};
use super::expr::{Bracket, Expr, keyword, text};
use super::fixtures::UUIDS;
use super::imports::Imports;
use super::lower::Purpose;
use super::names::TestName;
use super::variables;
use super::wrap;

const MAX_COLUMNS: usize = 5;
const FIXTURES: [&str; 4] = ["tmp_path", "monkeypatch", "capsys", "clock"];
/// What is left of a line for the act, after `    result = `.
const ACT_WIDTH: usize = 64;

pub(super) type Group<'a, 'b> = Vec<&'b Body<'a>>;

pub(super) fn group<'a, 'b>(bodies: &'b [Body<'a>]) -> Vec<Group<'a, 'b>> {
    let mut groups: Vec<(String, Group)> = Vec::new();
    for body in bodies {
        let shape = shape(body);
        let has_room = |group: &Group| varying(&[&group[..], &[body]].concat()).len() <= MAX_COLUMNS;
        match groups.iter_mut().find(|(other, group)| *other == shape && has_room(group)) {
            Some((_, group)) if varying(&[group[0], body]).is_empty() => {}
            Some((_, group)) => group.push(body),
            None => groups.push((shape, vec![body])),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

/// The test with its values left blank.
pub(super) fn shape(body: &Body) -> String {
    let blank = |expr: &Expr| expr.map(&mut |part| matches!(part, Expr::Cell(..)).then(|| text("?"))).for_worker(None);
    let targets: Vec<_> = body.statements.iter().map(|statement| &statement.target).collect();
    let lines: Vec<String> = body.expressions().map(blank).collect();
    format!(
        "{} {targets:?} {lines:?} {:?}",
        body.op,
        (unnamed_fixtures(body), &body.fixtures, &body.keeper.detail.marks, &body.keeper.detail.escapes)
    )
}

fn cells<'a>(body: &'a Body) -> Vec<(&'a str, &'a Expr)> {
    let mut found = Vec::new();
    for expr in body.expressions() {
        expr.walk(&mut |part| {
            found.extend(if let Expr::Cell(name, value) = part { Some((name.as_str(), &**value)) } else { None })
        });
    }
    found
}

/// The cells that differ between rows. Those that always hold the same value make one column.
fn varying(group: &[&Body]) -> Vec<Vec<usize>> {
    let rows: Vec<_> = group.iter().map(|body| cells(body)).collect();
    let column = |cell: usize| rows.iter().map(|row| row[cell].1).collect::<Vec<_>>();
    let mut columns: Vec<Vec<usize>> = Vec::new();
    for cell in (0..rows[0].len()).filter(|cell| column(*cell).iter().any(|value| *value != rows[0][*cell].1)) {
        let is_twin =
            |twins: &&mut Vec<usize>| column(twins[0]) == column(cell) && rows[0][twins[0]].0 == rows[0][cell].0;
        match columns.iter_mut().find(is_twin) {
            Some(twins) => twins.push(cell),
            None => columns.push(vec![cell]),
        }
    }
    columns
}

pub(super) fn needs_clock(body: &Body) -> bool {
    body.keeper.detail.patches.iter().any(|(_, kind)| kind != UUIDS) || body.uses("clock")
}

/// Those that the test needs only for their effect.
fn unnamed_fixtures<'a>(body: &'a Body) -> Vec<&'a str> {
    let detail = &body.keeper.detail;
    let needs = [
        ("clock", needs_clock(body) && !body.uses("clock")),
        ("numbered_uuids", detail.patches.iter().any(|(_, kind)| kind == UUIDS)),
        ("seeded_random", detail.uses_random),
    ];
    let patches = body.patches.iter().map(|name| (name.as_str(), !body.uses(name)));
    let redirects = detail.redirects.iter().map(|name| (name.as_str(), true));
    needs
        .into_iter()
        .chain(patches)
        .chain(redirects)
        .filter(|(_, is_needed)| *is_needed)
        .map(|(name, _)| name)
        .collect()
}

pub(super) fn write(group: &Group, name: &TestName, imports: &Imports) -> String {
    let mut body = group[0].clone();
    let columns = varying(group);
    let mut params = tabulate(&mut body, &columns, imports);
    body.change_expressions(|expr| imports.spelled(expr));
    fold_variables(&mut body);
    let bound: Vec<String> =
        params.iter().cloned().chain(body.statements.iter().filter_map(|s| s.target.clone())).collect();
    let tidier = variables::tidied(&bound, &|name| imports.binds(name) || body.fixtures.iter().any(|own| own == name));
    body.rename(&tidier);
    params.iter_mut().for_each(|param| *param = tidier.get(param).unwrap_or(param).clone());
    let mut out = if columns.is_empty() {
        String::new()
    } else {
        wrap::lines(&imports.spelled(&table(group, &columns, &params, name)), 0)
    };
    out.extend(body.keeper.detail.marks.iter().map(|mark| format!("@pytest.mark.{mark}\n")));
    let unnamed: Vec<Expr> = unnamed_fixtures(&body).into_iter().map(|name| Expr::Str(name.into())).collect();
    if !unnamed.is_empty() {
        out += &wrap::lines(&text("@pytest.mark.usefixtures").call(unnamed), 0);
    }
    let fixtures =
        FIXTURES.into_iter().filter(|fixture| body.uses(fixture) || (*fixture == "capsys" && body.uses("captured")));
    let args = params
        .iter()
        .map(String::as_str)
        .chain(fixtures)
        .chain(body.fixtures.iter().map(String::as_str).filter(|name| body.uses(name)))
        .map(text)
        .collect();
    out += &wrap::lines(&Expr::Join(vec![text(format!("def {}", name.function)).call(args), text(":")]), 0);
    out + &paragraphs(&body)
}

/// Puts a parameter in place of each varying cell, and returns the parameters' names.
fn tabulate(body: &mut Body, columns: &[Vec<usize>], imports: &Imports) -> Vec<String> {
    let hints: Vec<String> = columns.iter().map(|twins| cells(body)[twins[0]].0.to_owned()).collect();
    let mut taken: BTreeSet<String> = body.statements.iter().filter_map(|statement| statement.target.clone()).collect();
    taken.extend(body.fixtures.iter().cloned());
    let is_only_expectation = hints.iter().filter(|hint| hint.starts_with("expected")).count() == 1;
    let mut params = Vec::new();
    let mut own_variables = Vec::new();
    for (hint, twins) in hints.iter().zip(columns) {
        // A variable that is bound straight to the cell gives way to the parameter.
        let value = cells(body)[twins[0]].1;
        let is_binding = |expr: &Expr| matches!(expr, Expr::Cell(_, own) if std::ptr::eq(&**own, value));
        let bound =
            body.statements.iter().find(|s| twins.len() == 1 && is_binding(&s.expr)).and_then(|s| s.target.clone());
        let hint = if is_only_expectation && hint.starts_with("expected") { "expected" } else { hint };
        own_variables.extend(bound.clone());
        params.push(bound.unwrap_or_else(|| variables::unique(hint, &mut taken, &|name| imports.binds(name))));
    }
    let mut position = 0;
    body.change_expressions(|expr| {
        expr.map(&mut |part| {
            let Expr::Cell(_, value) = part else { return None };
            position += 1;
            let column = columns.iter().position(|twins| twins.contains(&(position - 1)));
            Some(column.map_or((**value).clone(), |column| Expr::Var(params[column].clone())))
        })
    });
    body.statements.retain(|statement| !statement.target.as_ref().is_some_and(|target| own_variables.contains(target)));
    params
}

fn table(group: &Group, columns: &[Vec<usize>], params: &[String], name: &TestName) -> Expr {
    let tuple =
        |mut items: Vec<Expr>| if items.len() == 1 { items.remove(0) } else { Expr::Group(Bracket::Tuple, items) };
    let rows = group.iter().zip(&name.rows).map(|(body, id)| {
        let cells = cells(body);
        let mut values: Vec<Expr> = columns.iter().map(|twins| cells[twins[0]].1.clone()).collect();
        values.extend(id.iter().map(|id| keyword("id", Expr::Str(id.clone()))));
        if id.is_some() { text("pytest.param").call(values) } else { tuple(values) }
    });
    let header = tuple(params.iter().cloned().map(Expr::Str).collect());
    text("@pytest.mark.parametrize").call(vec![header, Expr::Group(Bracket::List, rows.collect())])
}

fn fold_variables(body: &mut Body) {
    // Nothing but the act may raise inside `pytest.raises`.
    let is_watched = |body: &Body, index: usize| !body.contexts.is_empty() && body.statements[index].is_active;
    let pinned = (0..body.statements.len())
        .filter(|index| is_watched(body, *index))
        .filter_map(|i| body.statements[i].target.clone());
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
    let binds_tighter = act.expr.operator().is_none_or(|sign| is_compared_whole && opposite(sign).is_none());
    let value = if binds_tighter { act.expr.clone() } else { act.expr.clone().parenthesised() };
    let folded = condition.substituted(&result, &value);
    if "    assert ".len() + folded.flat().chars().count() > LINE_WIDTH {
        return false;
    }
    (*condition, act.expr, act.target) = (folded, text("pass"), None);
    true
}
