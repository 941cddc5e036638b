//! Turns a case into Python statements.

use std::collections::BTreeMap;

use testcraft_conventions::python_bytes;
use testcraft_engine::case::{Action, Call, Case, Step, StepId, Value, variable};
use testcraft_engine::catalog::{CallStyle, Catalog, Form, Operation, ParamKind};
use testcraft_engine::in_largest_unit;

use super::expr::{Bracket, Expr, builtin, keyword, string, symbol, text, var};
use super::language::LANGUAGE;

const MAX_RUN: usize = 20;

/// The statements of one case.
pub(super) struct Program {
    /// The last is the act.
    pub(super) statements: Vec<Statement>,
    pub(super) fixtures: Vec<String>,
    /// For each variable, what a person might call it.
    pub(super) hints: BTreeMap<String, Hint>,
}

#[derive(Clone, Debug)]
pub(super) struct Statement {
    pub(super) target: Option<String>,
    pub(super) expr: Expr,
    pub(super) step: usize,
    /// It is the step itself. Other statements only prepare one of the step's arguments.
    pub(super) is_step: bool,
    /// It runs the project's code.
    pub(super) is_active: bool,
    pub(super) purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Plain,
    /// Its result may be lazy, and is then taken to its end.
    MaybeLazy,
    /// A constructor that only stores its arguments.
    Assembles,
    /// It keeps its name however it is used, as a stored row does.
    Named,
    MakesFake,
    /// Puts the fake before it in the place of a real function or class.
    Patches,
    /// The `pytest.raises(...)` that the next statement runs under.
    Expects,
    /// Starts a `with` block.
    Opens,
    /// Ends one. Its expression is the error to raise, or `None`.
    Closes,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Hint {
    /// What its maker calls it, as `create_app` does.
    pub(super) made: Option<String>,
    pub(super) class: Option<String>,
    pub(super) param: Option<String>,
}

pub(super) struct Lowering<'a> {
    pub(super) catalog: &'a Catalog,
    statements: Vec<Statement>,
    hints: BTreeMap<String, Hint>,
    fixtures: Vec<String>,
    /// For a step that needs no statement, such as one that names a fixture, what stands for its result.
    aliases: BTreeMap<StepId, Expr>,
    step: usize,
    is_act: bool,
    depth: usize,
}

/// A long run of one letter as a product, since nobody can count it.
fn repetition(value: &Value) -> Option<Expr> {
    let Value::Str(content) = value else { return None };
    let first =
        content.chars().next().filter(|first| content.len() > MAX_RUN && content.chars().all(|c| c == *first))?;
    Some(string(first).binary("*", text(content.chars().count().to_string())))
}

pub(super) fn lower(catalog: &Catalog, case: &Case) -> Program {
    let mut lowering = Lowering::new(catalog);
    let mut act = lowering.statement(None, text("pass"), Purpose::Plain);
    for (index, step) in case.steps.iter().enumerate() {
        (lowering.step, lowering.is_act) = (index, index + 1 == case.steps.len());
        match lowering.step(step) {
            Some(statement) if lowering.is_act => act = statement,
            statement => {
                let expected = step.raises.iter().map(|class| Expr::Symbol(class.clone()));
                expected.for_each(|class| lowering.prepare(text("pytest.raises").call(vec![class]), Purpose::Expects));
                lowering.statements.extend(statement);
            }
        }
    }
    lowering.statements.push(act);
    Program { statements: lowering.statements, fixtures: lowering.fixtures, hints: lowering.hints }
}

/// A value that refers to no step and runs no project code, such as an expected one.
pub(super) fn literal(value: &Value) -> Expr {
    Lowering::new(&Catalog::default()).value(value)
}

impl Statement {
    pub(super) fn to_expr(&self) -> Expr {
        self.target.iter().fold(self.expr.clone(), |value, name| Expr::Var(name.clone()).binary("=", value))
    }
}

impl<'a> Lowering<'a> {
    fn new(catalog: &'a Catalog) -> Self {
        let (statements, hints, fixtures, aliases) = Default::default();
        Self { catalog, statements, hints, fixtures, aliases, step: 0, is_act: false, depth: 0 }
    }

    fn step(&mut self, step: &Step) -> Option<Statement> {
        let (mut purpose, mut target) = (Purpose::MaybeLazy, None);
        let expr = match &step.action {
            Action::Call(call) => {
                let operation = &self.catalog.operations[call.op];
                let expr = self.call(call);
                if matches!(operation.form, Form::Fixture(_) | Form::Fake(_)) {
                    self.aliases.insert(step.id, expr);
                    return None;
                }
                let class = operation.returns.classes().next().map(|class| self.catalog.classes[class].name.clone());
                let made = ["create_", "make_", "build_"].iter().find_map(|verb| operation.name.strip_prefix(verb));
                self.hints.insert(variable(step.id), Hint { made: made.map(str::to_owned), class, param: None });
                purpose = purpose_of(operation);
                target = (!operation.is_statement()).then(|| variable(step.id));
                expr
            }
            Action::Leave { error, .. } => {
                purpose = Purpose::Closes;
                error.as_ref().map_or(text("None"), |error| self.value(error))
            }
            Action::Apply { callee, args, decorates } => {
                let called = if *decorates { "decorator" } else { "function" };
                self.hints.entry(variable(*callee)).or_default().param.get_or_insert(called.into());
                self.hints.entry(variable(step.id)).or_default().param = decorates.then(|| "decorated".into());
                target = Some(variable(step.id));
                Expr::Var(variable(*callee)).call(args.iter().map(|arg| self.argument(arg, "value")).collect())
            }
            Action::Advance(Value::Int(seconds)) => {
                let (unit, count) = in_largest_unit(*seconds);
                advance(unit, self.argument(&Value::Int(count), unit))
            }
            Action::Advance(seconds) => advance("seconds", self.argument(seconds, "seconds")),
            Action::Type(line) => {
                let typed = Expr::Str(line.as_text().unwrap_or_default() + "\n").cell("typed");
                patch("setattr", "sys.stdin", symbol("io", "StringIO").call(vec![typed]))
            }
            Action::SetArguments(given) => {
                let words = given.children().into_iter().map(|word| self.value(word));
                let line = Expr::Group(Bracket::List, [string("program")].into_iter().chain(words).collect());
                patch("setattr", "sys.argv", if LANGUAGE.is_plain(given) { line.cell("argv") } else { line })
            }
            Action::SetVariable(name, value) => patch("setenv", name, self.argument(value, "setting")),
        };
        Some(Statement { is_step: true, is_active: true, ..self.statement(target, expr, purpose) })
    }

    fn statement(&self, target: Option<String>, expr: Expr, purpose: Purpose) -> Statement {
        Statement { target, expr, step: self.step, is_step: false, is_active: false, purpose }
    }

    /// A statement that comes before the one being made.
    pub(super) fn prepare(&mut self, expr: Expr, purpose: Purpose) {
        self.statements.push(self.statement(None, expr, purpose));
    }

    fn call(&mut self, call: &Call) -> Expr {
        let operation = &self.catalog.operations[call.op];
        let receiver = call.receiver.as_deref().map_or(text(""), |value| self.argument(value, "subject"));
        let has_own_spelling = matches!(operation.form, Form::Fake(_) | Form::Template(_));
        let mut args = if has_own_spelling { Vec::new() } else { self.arguments(operation, call) };
        let mut operand = || match if args.is_empty() { text("None") } else { args.remove(0) } {
            loose if loose.flat().starts_with("lambda") => loose.parenthesised(),
            tight => tight,
        };
        let expr = match &operation.form {
            Form::Function(callee) | Form::Construct(callee) => Expr::Symbol(callee.clone()).call(args),
            Form::Method(name) => receiver.attribute(name).call(args),
            Form::Getter(name) => receiver.attribute(name),
            Form::Setter(name) => receiver.attribute(name).binary("=", operand()),
            Form::Binary(sign) => receiver.binary(sign, operand()),
            Form::Reflected(sign) if sign == "**" => operand().parenthesised().binary(sign, receiver),
            Form::Reflected(sign) => operand().binary(sign, receiver),
            Form::InPlace(sign) => receiver.binary(&format!("{sign}="), operand()),
            Form::Unary(sign) => Expr::Join(vec![text(sign), receiver]),
            Form::Builtin(name) if name == "iter" => builtin("list", receiver),
            Form::Builtin(name) => builtin(name, receiver),
            Form::Copy(how) => symbol("copy", how).call(vec![receiver]),
            Form::GetItem => receiver.index(operand()),
            Form::SetItem => receiver.index(operand()).binary("=", operand()),
            Form::DelItem => Expr::Join(vec![text("del "), receiver.index(operand())]),
            Form::Invoke => receiver.call(args),
            Form::Hash => builtin("hash", receiver).binary("==", builtin("hash", operand())),
            Form::Enter => receiver,
            Form::Fixture(name) => self.fixture(name),
            Form::Fake(fake) => self.fake(fake, call),
            Form::Template(template) => Expr::Join(self.fill(template, call, &receiver)),
        };
        if operation.call_style == CallStyle::Closed { symbol("contextlib", "closing").call(vec![expr]) } else { expr }
    }

    /// Required arguments go by position, and optional ones by name, as do all where there are many.
    fn arguments(&mut self, operation: &Operation, call: &Call) -> Vec<Expr> {
        let has_rest = call.args.iter().any(|(index, _)| operation.params[*index].kind == ParamKind::VarPositional);
        let required = operation.params.iter().filter(|param| param.is_required).count();
        let takes_values = || operation.params.iter().any(|param| !param.element.is_object());
        let prefers_names = operation.stores_row
            || required > 4
            || (required > 2 && matches!(operation.form, Form::Construct(_)) && takes_values());
        let (mut args, mut is_unbroken) = (Vec::new(), true);
        for (position, (index, value)) in call.args.iter().enumerate() {
            let param = &operation.params[*index];
            // A decorator takes its function in the place of its first option.
            let is_function =
                matches!(value, Value::Call(call) if self.catalog.operations[call.op].returns.is_function());
            let is_only = operation.params.len() == 1 && !matches!(value, Value::Bool(_));
            let is_first_and_only = *index == 0 && (is_only || is_function);
            let is_setting = *value == Value::Timer || (position > 0 && matches!(value, Value::Returning(Some(0), _)));
            let reads_well = (param.is_required || is_first_and_only) && !prefers_names && !is_setting;
            is_unbroken &= position == *index && (has_rest || reads_well || param.kind == ParamKind::PositionalOnly);
            match (param.kind, value) {
                (ParamKind::VarPositional, Value::List(items)) => {
                    let name = param.name.strip_suffix('s').filter(|name| name.len() > 2).unwrap_or(&param.name);
                    args.extend(items.iter().map(|item| self.argument(item, name)));
                }
                (ParamKind::VarKeyword, Value::Dict(pairs)) => args.extend(pairs.iter().map(|(key, item)| {
                    let name = key.as_text().unwrap_or_default();
                    keyword(&name, self.argument(item, &name))
                })),
                (ParamKind::PositionalOnly | ParamKind::PositionalOrKeyword, _) if is_unbroken => {
                    args.push(self.argument(value, &param.name))
                }
                _ => args.push(keyword(&param.name, self.argument(value, &param.name))),
            }
        }
        args
    }

    /// What the act is given and could change gets a name, so that a test can look at it afterwards.
    pub(super) fn argument(&mut self, value: &Value, param: &str) -> Expr {
        let expr = self.inner(value, param);
        if let Expr::Var(name) = &expr {
            self.hints.entry(name.clone()).or_default().param.get_or_insert_with(|| param.to_owned());
            return expr;
        }
        let is_container = matches!(value, Value::List(_) | Value::Dict(_) | Value::Set(_));
        let can_change =
            is_container || matches!(value, Value::Temp { content: None, .. }) || LANGUAGE.is_stream(value);
        let is_active = value.descendants().iter().any(|part| matches!(part, Value::Call(_)));
        if self.is_act && self.depth == 0 && (can_change || is_active) {
            self.bind(expr, Some(param), is_active, Purpose::Plain)
        } else {
            expr
        }
    }

    /// A value that gets no name of its own.
    pub(super) fn inner(&mut self, value: &Value, column: &str) -> Expr {
        self.depth += 1;
        let expr = self.value(value);
        self.depth -= 1;
        if LANGUAGE.is_plain(value) { expr.cell(column) } else { expr }
    }

    pub(super) fn bind(&mut self, expr: Expr, param: Option<&str>, is_active: bool, purpose: Purpose) -> Expr {
        let name = format!("a{}", self.statements.len());
        self.hints.insert(name.clone(), Hint { param: param.map(str::to_owned), ..Hint::default() });
        self.statements.push(Statement { is_active, ..self.statement(Some(name.clone()), expr, purpose) });
        Expr::Var(name)
    }

    fn fixture(&mut self, name: &String) -> Expr {
        self.fixtures.extend((!self.fixtures.contains(name)).then(|| name.clone()));
        Expr::Var(name.clone())
    }

    pub(super) fn value(&mut self, value: &Value) -> Expr {
        match value {
            Value::None => text("None"),
            Value::Bool(flag) => text(if *flag { "True" } else { "False" }),
            Value::Int(number) => text(integer(*number)),
            Value::Float(number) => text(format!("{:?}", number.0)),
            Value::Str(content) => Expr::Str(content.clone()),
            Value::Bytes(bytes) => text(python_bytes(bytes)),
            Value::List(items) => self.group(Bracket::List, items),
            Value::Tuple(items) => self.group(Bracket::Tuple, items),
            Value::Set(items) if items.is_empty() => symbol("builtins", "set").call(Vec::new()),
            Value::Set(items) => self.group(Bracket::Braces, items),
            Value::Dict(pairs) => {
                let entries = pairs.iter().map(|(key, item)| {
                    Expr::Join(vec![self.value(key), text(": "), repetition(item).unwrap_or_else(|| self.value(item))])
                });
                Expr::Group(Bracket::Braces, entries.collect())
            }
            Value::Name(name) => Expr::Symbol(name.clone()),
            Value::Make(make) => {
                let mut args: Vec<Expr> = make.args.iter().map(|arg| self.value(arg)).collect();
                args.extend(make.keywords.iter().map(|(name, arg)| keyword(name, self.value(arg))));
                Expr::Symbol(make.callee.clone()).call(args)
            }
            Value::Code(code) => text(code),
            Value::Returning(params, result) => {
                let head = match params {
                    Some(0) => "lambda: ",
                    Some(1) => "lambda _: ",
                    _ => "lambda *_: ",
                };
                Expr::Join(vec![text(head), self.value(result)])
            }
            Value::Temp { name, content } => self.file(name, content.as_deref()),
            Value::Timer => var("clock").attribute("time"),
            Value::Local(id) => self.aliases.get(id).cloned().unwrap_or_else(|| Expr::Var(variable(*id))),
            Value::Variable(name) if self.catalog.fixtures.contains(name) => self.fixture(name),
            Value::Variable(name) => Expr::Var(name.clone()),
            Value::Derived(template, parts) => {
                let call = Call { op: usize::MAX, receiver: None, args: parts.iter().cloned().enumerate().collect() };
                Expr::Join(self.fill(template, &call, &text("")))
            }
            Value::Call(call) => {
                let before = self.statements.len();
                let (expr, operation) = (self.call(call), &self.catalog.operations[call.op]);
                // An object that is put together from fakes gets a name, so that it can become a fixture.
                let is_assembly =
                    operation.is_inert && self.statements[before..].iter().any(|s| s.purpose == Purpose::MakesFake);
                if operation.call_style == CallStyle::Direct && !is_assembly {
                    expr
                } else {
                    self.bind(expr, None, true, purpose_of(operation))
                }
            }
        }
    }

    fn group(&mut self, bracket: Bracket, items: &[Value]) -> Expr {
        Expr::Group(bracket, items.iter().map(|item| self.value(item)).collect())
    }

    fn file(&mut self, name: &str, content: Option<&Value>) -> Expr {
        let folder = var("tmp_path");
        let path = if name.is_empty() { folder } else { folder.binary("/", Expr::Str(name.to_owned())) };
        let Some(content) = content.and_then(Value::as_text) else { return path };
        let path = self.bind(path, Some("path"), false, Purpose::Plain);
        let encoding = (!content.is_ascii()).then(|| keyword("encoding", string("utf-8")));
        let args = [Expr::Str(content).cell("content")].into_iter().chain(encoding).collect();
        self.prepare(path.clone().attribute("write_text").call(args), Purpose::Plain);
        path
    }
}

fn purpose_of(operation: &Operation) -> Purpose {
    match operation.call_style {
        CallStyle::Entered | CallStyle::Closed => Purpose::Opens,
        _ if operation.stores_row => Purpose::Named,
        _ if operation.is_inert => Purpose::Assembles,
        _ => Purpose::MaybeLazy,
    }
}

pub(super) fn patch(method: &str, name: &str, value: Expr) -> Expr {
    var("monkeypatch").attribute(method).call(vec![string(name), value])
}

fn advance(unit: &str, count: Expr) -> Expr {
    var("clock").attribute("advance").call(vec![keyword(unit, count)])
}

fn integer(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let groups: Vec<&str> = digits.as_bytes().rchunks(3).rev().filter_map(|group| str::from_utf8(group).ok()).collect();
    format!("{}{}", if number < 0 { "-" } else { "" }, groups.join(if digits.len() > 5 { "_" } else { "" }))
}
