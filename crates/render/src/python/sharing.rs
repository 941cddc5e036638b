//! Turns set-up that several tests repeat into fixtures.

use std::collections::BTreeSet;

use testcraft_engine::distinct;

use super::body::Body;
use super::expr::{Bracket, Expr, text};
use super::imports::Imports;
use super::lines;
use super::lower::{Purpose, Statement};

const MIN_USERS: usize = 3;
/// Anything shorter reads better where it is used.
const MIN_SHARED_LENGTH: usize = 30;

/// Takes the shared statements out of `bodies`, and returns the fixtures' source.
pub(super) fn extract(bodies: &mut [Body], imports: &Imports, taken_names: &[String]) -> Vec<String> {
    let mut taken: BTreeSet<String> = taken_names.iter().cloned().collect();
    let mut blocks = Vec::new();
    while let Some((name, expr, users)) = most_repeated(bodies, &taken) {
        let patch = patch_of(&bodies[users[0]], &name).cloned();
        blocks.push(fixture(&name, &imports.spelled(&expr), patch.as_ref()));
        for user in users {
            let body = &mut bodies[user];
            body.statements.retain(|statement| statement.target.as_ref() != Some(&name) && !patches(statement, &name));
            body.fixtures.push(name.clone());
            body.patches.extend(patch.iter().map(|_| name.clone()));
        }
        taken.insert(name);
    }
    blocks
}

fn fixture(name: &str, value: &Expr, patch: Option<&Expr>) -> String {
    let returning = |value: &Expr| Expr::Join(vec![text("return "), value.clone()]);
    let (needs, statements) = match patch {
        None => (needs(value), vec![returning(value)]),
        Some(patch) => {
            let made = text(name).binary("=", value.clone());
            (vec![text("monkeypatch")], vec![made, patch.clone(), returning(&text(name))])
        }
    };
    let header = lines::definition(name, needs);
    format!("@pytest.fixture\n{header}{}", statements.iter().map(|line| lines::of(line, 1)).collect::<String>())
}

fn most_repeated(bodies: &[Body], taken: &BTreeSet<String>) -> Option<(String, Expr, Vec<usize>)> {
    let mut repeated: Vec<(&Statement, Vec<usize>)> = Vec::new();
    for (index, body) in bodies.iter().enumerate() {
        for statement in movable(body) {
            let Some(name) = statement.target.as_ref().filter(|name| !taken.contains(*name)) else { continue };
            let is_same = |known: &Statement| known.target == statement.target && known.expr == statement.expr;
            match repeated.iter_mut().find(|(known, _)| is_same(known)) {
                Some((_, users)) if patch_of(&bodies[users[0]], name) == patch_of(body, name) => users.push(index),
                Some(_) => {}
                None => repeated.push((statement, vec![index])),
            }
        }
    }
    let is_worth_it = |(statement, users): &(&Statement, Vec<usize>)| match statement.purpose {
        Purpose::MakesFake => users.len() > 1,
        _ => {
            users.len() >= MIN_USERS
                && (statement.expr.flat().len() >= MIN_SHARED_LENGTH || !needs(&statement.expr).is_empty())
                && !is_one_table(bodies, users)
        }
    };
    let (statement, users) = repeated.into_iter().filter(is_worth_it).rev().max_by_key(|(_, users)| users.len())?;
    Some((statement.target.clone()?, statement.expr.clone(), users))
}

fn patch_of<'a>(body: &'a Body, fake: &str) -> Option<&'a Expr> {
    body.statements.iter().find(|statement| patches(statement, fake)).map(|statement| &statement.expr)
}

fn patches(statement: &Statement, fake: &str) -> bool {
    statement.purpose == Purpose::Patches && statement.expr.uses(fake) > 0
}

/// The variables in it, each once.
fn needs(expr: &Expr) -> Vec<Expr> {
    distinct(expr.descendants().into_iter().filter(|part| matches!(part, Expr::Var(_))).cloned())
}

fn is_one_table(bodies: &[Body], users: &[usize]) -> bool {
    users.iter().all(|user| super::function::shape(&bodies[*user]) == super::function::shape(&bodies[users[0]]))
}

/// The statements that do the same if they run before the test's body.
fn movable<'a>(body: &'a Body) -> impl Iterator<Item = &'a Statement> {
    let setup = &body.statements[..body.statements.len().saturating_sub(1)];
    let rows = setup.iter().take_while(|statement| statement.purpose == Purpose::Named).count();
    let can_move = move |(index, statement): &(usize, &Statement)| {
        let needs_only_fixtures = needs(&statement.expr).iter().all(|name| body.fixtures.contains(&name.flat()));
        let is_call = |part: &&Expr| matches!(part, Expr::Group(Bracket::Arguments, _));
        let calls = statement.expr.descendants().into_iter().filter(is_call).count();
        match statement.purpose {
            _ if !needs_only_fixtures => false,
            Purpose::MakesFake => true,
            Purpose::Named => *index < rows,
            Purpose::Assembles => *index == 0 || calls == 1,
            Purpose::MaybeLazy => *index == 0,
            _ => false,
        }
    };
    setup.iter().enumerate().filter(can_move).map(|(_, statement)| statement)
}
