//! One test's statements: set-up, act and assertions, with nothing in them that is not needed.

use std::collections::BTreeMap;

use testcraft_conventions::python_string;
use testcraft_engine::catalog::{Catalog, Form, OpId};
use testcraft_engine::model::{SelectedCase, TestCase};
use testcraft_engine::observation::{Check, Consumption, Raised, Test};

use super::expr::{Expr, builtin, keyword, symbol, text, var};
use super::imports::Imports;
use super::lower::{Hint, Purpose, Statement, lower};
use super::{assertions, variables};

const RUN_ASYNC: &str = "run_async";
const ITEMS_TO_TAKE: &str = "5";

#[derive(Clone)]
pub(super) struct Body<'a> {
    pub(super) op: OpId,
    pub(super) selected: &'a SelectedCase,
    /// The last is the act.
    pub(super) statements: Vec<Statement>,
    /// What the act runs under, such as `pytest.raises(...)`.
    pub(super) contexts: Vec<Expr>,
    pub(super) conditions: Vec<Expr>,
    /// For each condition, whether it is a statement that needs no `assert`.
    pub(super) asserts_itself: Vec<bool>,
    /// The fixtures that it asks for, besides pytest's own and the clock.
    pub(super) fixtures: Vec<String>,
    /// The fixtures that it needs for their effect even if it does not mention them.
    pub(super) patches: Vec<String>,
    hints: BTreeMap<String, Hint>,
}

impl<'a> Body<'a> {
    pub(super) fn new(catalog: &Catalog, case: &TestCase<'a>) -> Self {
        let (selected, program) = (case.selected, lower(catalog, &case.selected.case));
        let mut fixtures: Vec<String> = Vec::new();
        for name in program.fixtures.iter().chain(&catalog.standing_fixtures).chain(&selected.detail.redirects) {
            fixtures.extend((!fixtures.contains(name)).then(|| name.clone()));
        }
        let mut body = Self {
            op: case.op,
            selected,
            statements: program.statements,
            contexts: Vec::new(),
            conditions: Vec::new(),
            asserts_itself: Vec::new(),
            fixtures,
            patches: Vec::new(),
            hints: program.hints,
        };
        body.state_expectations(catalog, &case.checks);
        body.consume_lazy_results(catalog);
        body.merge_aliases();
        drop_unused_targets(&mut body.statements, &body.conditions);
        body
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.statements.iter().map(|statement| &statement.expr).chain(&self.contexts).chain(&self.conditions)
    }

    pub(super) fn change_expressions(&mut self, mut change: impl FnMut(&Expr) -> Expr) {
        let statements = self.statements.iter_mut().map(|statement| &mut statement.expr);
        statements.chain(&mut self.contexts).chain(&mut self.conditions).for_each(|expr| *expr = change(expr));
    }

    pub(super) fn uses(&self, variable: &str) -> bool {
        self.expressions().any(|expr| expr.uses(variable) > 0)
    }

    pub(super) fn name_variables(&mut self, catalog: &Catalog, imports: &Imports) {
        for (name, local) in &self.selected.detail.locals {
            self.hints.entry(name.clone()).or_default().class.clone_from(&local.class);
        }
        let is_construction = matches!(catalog.operations[self.op].form, Form::Construct(_));
        let act = self.statements.last().filter(|act| !is_construction && act.purpose != Purpose::Opens);
        if let Some(result) = act.and_then(|act| act.target.clone()) {
            let class = self.hints.remove(&result).and_then(|hint| hint.class);
            let is_response = class.is_some_and(|class| class.to_lowercase().ends_with("response"));
            self.hints.extend(is_response.then(|| (result, Hint { made: Some("response".into()), ..Hint::default() })));
        }
        let is_reserved = |name: &str| imports.binds(name) || self.fixtures.iter().any(|fixture| fixture == name);
        self.rename(&variables::names(&self.statements, &self.hints, &is_reserved));
    }

    pub(super) fn rename(&mut self, names: &BTreeMap<String, String>) {
        self.change_expressions(|expr| expr.renamed(names));
        for target in self.statements.iter_mut().filter_map(|statement| statement.target.as_mut()) {
            *target = names.get(target).unwrap_or(target).clone();
        }
    }

    fn state_expectations(&mut self, catalog: &Catalog, checks: &[&Check]) {
        let whole_message =
            checks.iter().find(|check| assertions::is_whole_message(check)).and_then(|check| match &check.test {
                Test::Equals(message) => message.as_text(),
                _ => None,
            });
        let has_one_reading = checks.iter().filter(|check| check.is_of_output()).count() == 1;
        let captured = || if has_one_reading { var("capsys").attribute("readouterr()") } else { var("captured") };
        for check in checks.iter().filter(|check| !assertions::is_whole_message(check)) {
            let root = match check.root.as_str() {
                "error" => var("excinfo").attribute("value"),
                "stdout" => captured().attribute("out"),
                "stderr" => captured().attribute("err"),
                other => assertions::root(other),
            };
            let reload = check.reload.as_ref().map(|(root, path)| assertions::subject(assertions::root(root), path));
            if let Some(reload) = reload.filter(|reload| !self.conditions.contains(reload)) {
                self.conditions.push(reload);
                self.asserts_itself.push(true);
            }
            let (root, rest) = match assertions::deep_mock(check) {
                Some((method, length)) => {
                    let alias = Expr::Var(format!("{method}_mock"));
                    let naming = alias.clone().binary("=", assertions::subject(root, &check.path[..length]));
                    let names_it = |line: &&Expr| line.flat().starts_with(&format!("{method}_mock ="));
                    if self.conditions.iter().rfind(names_it) != Some(&naming) {
                        self.conditions.push(naming);
                        self.asserts_itself.push(true);
                    }
                    (alias, &check.path[length..])
                }
                None => (root, &check.path[..]),
            };
            self.conditions.push(assertions::condition(catalog, check, assertions::subject(root, rest)));
            self.asserts_itself.push(matches!(check.test, Test::ByMethod(..) | Test::ByFunction(..)));
        }
        let warning = self.selected.detail.warning.as_ref();
        self.contexts.extend(warning.map(|warning| expecting("warns", "warning", warning, None)));
        if let Some(raised) = &self.selected.raised {
            let raises = expecting("raises", "message", raised, whole_message);
            let is_named = self.uses("excinfo");
            self.contexts.push(if is_named { Expr::Join(vec![raises, text(" as excinfo")]) } else { raises });
        }
    }

    fn consume_lazy_results(&mut self, catalog: &Catalog) {
        let is_fixture = catalog.fixtures.iter().any(|name| name == RUN_ASYNC);
        for statement in self.statements.iter_mut().filter(|statement| statement.purpose == Purpose::MaybeLazy) {
            let consumption = statement.target.as_ref().and_then(|name| self.selected.detail.consumed.get(name));
            let lazy = statement.expr.clone();
            let helper = |name: &str, argument: Expr| symbol("", name).call(vec![argument]);
            let run = |awaited: Expr| {
                if is_fixture { var(RUN_ASYNC).call(vec![awaited]) } else { helper(RUN_ASYNC, awaited) }
            };
            statement.expr = match consumption {
                None => lazy,
                Some(Consumption::List) => builtin("list", lazy),
                Some(Consumption::Take) => {
                    builtin("list", symbol("itertools", "islice").call(vec![lazy, text(ITEMS_TO_TAKE)]))
                }
                Some(Consumption::Await) => run(lazy),
                Some(Consumption::Collect) => run(helper("collected", lazy)),
                Some(Consumption::CollectFew) => run(helper("first_few", lazy)),
                Some(Consumption::Visit) => run(helper("entered", lazy)),
            };
        }
        if self.uses(RUN_ASYNC) {
            self.fixtures.push(RUN_ASYNC.to_owned());
        }
    }

    /// A set-up step that returns its own receiver needs no name, and joins the chain that made the receiver.
    fn merge_aliases(&mut self) {
        let mut index = 1;
        while index + 1 < self.statements.len() {
            let statement = self.statements[index].clone();
            let original =
                statement.target.as_ref().and_then(|name| self.selected.detail.locals.get(name)?.same_as.clone());
            let original = original.filter(|_| statement.purpose != Purpose::Opens);
            let (Some(alias), Some(original)) = (&statement.target, original) else {
                index += 1;
                continue;
            };
            self.change_expressions(|expr| expr.substituted(alias, &Expr::Var(original.clone())));
            let (expr, previous) = (self.statements[index].expr.clone(), &mut self.statements[index - 1]);
            let continues_chain = expr.uses(&original) == 1 && expr.flat().starts_with(&format!("{original}."));
            let is_chainable = previous.expr.operator().is_none() && previous.purpose != Purpose::Opens;
            if previous.target.as_ref() == Some(&original) && continues_chain && is_chainable {
                previous.purpose = Purpose::MaybeLazy;
                previous.expr = expr.substituted(&original, &previous.expr);
                self.statements.remove(index);
            } else {
                index += 1;
            }
        }
    }
}

fn expecting(context: &str, column: &str, raised: &Raised, whole_message: Option<String>) -> Expr {
    let is_exact = whole_message.is_some();
    let message = whole_message.as_ref().or(raised.message.as_ref());
    let pattern = message.map(|message| keyword("match", pattern(message, is_exact).cell(column)));
    text(format!("pytest.{context}")).call([Expr::Symbol(raised.class.clone())].into_iter().chain(pattern).collect())
}

/// `match` takes a regular expression.
fn pattern(message: &str, is_exact: bool) -> Expr {
    let mut escaped = String::new();
    for character in message.chars() {
        escaped.extend(".^$*+?{}[]\\|()".contains(character).then_some('\\').into_iter().chain([character]));
    }
    let escaped = if is_exact { format!("^{escaped}$") } else { escaped };
    let without_backslashes = python_string(&escaped.replace('\\', ""));
    if escaped == message || without_backslashes.contains('\\') {
        return Expr::Str(escaped);
    }
    let quote = &without_backslashes[..1];
    text(format!("r{quote}{escaped}{quote}"))
}

pub(super) fn drop_unused_targets(statements: &mut [Statement], later: &[Expr]) {
    for index in 0..statements.len() {
        let target = statements[index].target.take();
        let rest = statements[index + 1..].iter().map(|statement| &statement.expr);
        statements[index].target = target.filter(|name| rest.chain(later).any(|expr| expr.uses(name) > 0));
    }
}

/// Folds each variable that only one statement uses into that statement, while it stays under `width`.
pub(super) fn inline(statements: &mut Vec<Statement>, later: &[Expr], width: usize) {
    for defined in (0..statements.len().saturating_sub(1)).rev() {
        let definition = &statements[defined];
        let keeps_name = matches!(definition.purpose, Purpose::Opens | Purpose::MakesFake | Purpose::Named);
        let Some(name) = definition.target.as_ref().filter(|_| !keeps_name) else { continue };
        // A plain value may move past other statements; a call may not.
        let reach = if definition.is_active { defined + 2 } else { statements.len() };
        let Some(index) = (defined + 1..reach).find(|index| statements[*index].expr.uses(name) > 0) else { continue };
        let user = &statements[index];
        let rest = statements[index + 1..].iter().map(|statement| &statement.expr).chain(later);
        let needs_name = definition.is_step && (user.expr.is_assignment() || user.expr.flat().starts_with("del "));
        if user.expr.uses(name) != 1 || needs_name || rest.into_iter().any(|expr| expr.uses(name) > 0) {
            continue;
        }
        let is_path = definition.expr.operator() == Some("/") && !definition.is_step && user.is_step;
        let is_bare = definition.expr.operator().is_none() || is_path;
        let value = if is_bare { definition.expr.clone() } else { definition.expr.clone().parenthesised() };
        let folded = user.expr.substituted(name, &value);
        if folded.flat().len() <= width || value.flat().len() <= name.len() + 2 {
            statements[index].is_active |= statements[defined].is_active;
            statements[index].expr = folded;
            statements.remove(defined);
        }
    }
}
