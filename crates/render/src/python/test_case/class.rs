//! Writes the class. Each fixture becomes a method, which the tests call in the order in which pytest would set it up.
//! The calls that all tests start with go to `setUp`, and those of a wider scope to `setUpClass`.

use std::collections::{BTreeMap, BTreeSet};

use super::super::expr::{Expr, text};
use super::super::lines;
use super::TestClass;
use super::functions::Function;
use super::inheritance::Inheritance;
use super::rewrite::Rewriter;
use super::support::{Needs, STREAMS};
use super::syntax::Syntax;

/// Attributes of `TestCase`, or of this class, that a fixture's value must not replace.
const ATTRIBUTES: [&str; 9] = ["databases", "debug", "enter", "fail", "fixtures", "id", "run", "settings", "tags"];
/// pytest-django's fixtures that bring the database with them.
const WITH_DATABASE: [&str; 2] = ["db", "django_user_model"];

/// One test: a function, or one row of its table.
pub(super) struct Method<'a> {
    pub(super) name: String,
    pub(super) function: &'a Function<'a>,
    pub(super) cells: Vec<(String, Syntax<'a>)>,
}

/// Where a fixture is set up.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Class,
    SetUp,
    Test,
}

struct Writer<'a> {
    class: &'a TestClass,
    inheritance: Option<&'a Inheritance<'a>>,
    fixtures: &'a [&'a Function<'a>],
    needs: Needs,
    /// The fixtures that are set up before the tests, whose values are attributes.
    ahead: Vec<String>,
    /// The fixtures whose methods are called.
    called: BTreeSet<&'a str>,
}

/// Returns the class, and what it needs. `file_marks` are the nodes of `pytestmark`.
pub(super) fn write(
    class: &TestClass,
    inheritance: Option<&Inheritance>,
    methods: &[Method],
    fixtures: &[&Function],
    file_marks: &[Syntax],
) -> (String, Needs) {
    let (needs, ahead, called) = Default::default();
    let is_inherited = |fixture: &&Function| inheritance.is_some_and(|inheritance| inheritance.replaces(fixture));
    let fixtures = &Vec::from_iter(fixtures.iter().copied().filter(|fixture| !is_inherited(fixture)));
    let mut writer = Writer { class, inheritance, fixtures, needs, ahead, called };
    let orders = Vec::from_iter(methods.iter().map(|method| writer.order_for(method, file_marks)));
    let mut shared = Vec::new();
    for name in orders.iter().flatten().filter(|name| writer.is_shared(name)) {
        writer.add_with_needs(name, &mut shared, 0);
    }
    let is_own = |name: &&String| !shared.contains(name) && writer.has_set_up(name);
    let own = Vec::from_iter(orders.iter().map(|order| Vec::from_iter(order.iter().filter(is_own).cloned())));
    let first = own.first().map_or(&[][..], Vec::as_slice);
    let common = (0..first.len()).take_while(|at| own.iter().all(|order| order.get(*at) == first.get(*at))).count();
    writer.ahead = [&shared[..], &first[..common]].concat();
    let mut members = Vec::from_iter(writer.set_up_class(&shared).into_iter().chain(writer.set_up(&first[..common])));
    let tests = Vec::from_iter(methods.iter().zip(&own).map(|(method, own)| writer.test(method, &own[common..])));
    for fixture in fixtures {
        members.extend(writer.called.contains(fixture.name).then(|| writer.fixture_method(fixture)));
    }
    let head = match inheritance {
        Some(inheritance) => writer.inherited_head(inheritance),
        None => format!("class {}({}):\n", class.name, writer.base(methods, &orders.concat(), file_marks)),
    };
    members.extend(writer.needs.methods().chain(tests));
    (head + &members.join("\n"), writer.needs)
}

impl<'a> Writer<'a> {
    fn fixture(&self, name: &str) -> Option<&'a Function<'a>> {
        self.fixtures.iter().copied().find(|fixture| fixture.name == name)
    }

    fn is_shared(&self, name: &str) -> bool {
        self.fixture(name).is_some_and(Function::is_shared)
    }

    fn has_set_up(&self, name: &str) -> bool {
        self.fixture(name).is_some() || Needs::default().fixture(name).is_some()
    }

    fn has_value(&self, name: &str) -> bool {
        self.fixture(name).map_or(self.has_set_up(name), Function::has_value)
    }

    /// All fixtures of the test, each after those that it needs.
    fn order_for(&self, Method { function, cells, .. }: &Method, file_marks: &[Syntax]) -> Vec<String> {
        let mut autouse = Vec::from_iter(self.fixtures.iter().filter(|one| one.is_autouse()).map(|one| one.name));
        autouse.sort_unstable();
        let (used, mut order) = (function.used_fixtures(file_marks), Vec::new());
        let asked = function.parameters().into_iter().filter(|name| cells.iter().all(|(column, _)| column != name));
        for name in autouse.into_iter().chain(used.iter().map(String::as_str)).chain(asked) {
            let reads = |stream: &str| {
                ["captured", "readouterr()"]
                    .iter()
                    .any(|source| function.body.text().contains(&format!("{source}.{stream}")))
            };
            let streams = STREAMS.iter().filter(|(stream, _)| name == "capsys" && reads(stream));
            order.extend(streams.map(|(_, variable)| (*variable).to_owned()));
            self.add_with_needs(name, &mut order, 0);
        }
        order
    }

    fn add_with_needs(&self, name: &str, order: &mut Vec<String>, depth: usize) {
        // A fixture may ask for itself, to wrap one of the same name.
        for need in
            self.fixture(name).filter(|_| depth < self.fixtures.len()).into_iter().flat_map(Function::parameters)
        {
            self.add_with_needs(need, order, depth + 1);
        }
        if order.iter().all(|known| known != name) {
            order.push(name.to_owned());
        }
    }

    fn base(&mut self, methods: &[Method], fixtures: &[String], file_marks: &[Syntax]) -> String {
        let marks = methods.iter().filter_map(|method| method.function.decorator("mark.django_db"));
        let marks = String::from_iter(marks.chain(file_marks.first().copied()).map(Syntax::text));
        let asks_for = |name: &str| fixtures.iter().any(|fixture| fixture == name);
        let base = match self.class.is_django {
            false => "unittest.TestCase",
            true if marks.contains("transaction=True") || asks_for("transactional_db") => "TransactionTestCase",
            true if marks.contains("django_db") || WITH_DATABASE.into_iter().any(asks_for) => "TestCase",
            true => "SimpleTestCase",
        };
        self.needs.name(base).flat()
    }

    fn inherited_head(&mut self, Inheritance { decorators, bases, .. }: &Inheritance) -> String {
        let mut rewriter = Rewriter { needs: &mut self.needs, values: BTreeMap::new(), overrides_settings: false };
        let decorators = rewriter.all(decorators).into_iter().map(|decorator| Expr::Join(vec![text("@"), decorator]));
        let class = Expr::Join(vec![text(format!("class {}", self.class.name)).call(rewriter.all(bases)), text(":")]);
        decorators.chain([class]).map(|line| lines::of(&line, 0)).collect()
    }

    /// How the code of `stage` mentions the fixture's value.
    fn value(&self, name: &str, stage: Stage) -> Expr {
        if let Some(attribute) = self.inheritance.and_then(|inheritance| inheritance.attributes.get(name)) {
            return text(*attribute);
        }
        let is_djangos_client = name == "client" && self.class.is_django && self.fixture(name).is_none();
        let suffix = if ATTRIBUTES.contains(&name) { "_" } else { "" };
        match is_djangos_client || self.ahead.iter().any(|ahead| ahead == name) {
            true => text(format!("{}.{name}{suffix}", receiver(stage))),
            false => text(name),
        }
    }

    /// A rewriter for the code of `function`, where `variables` are fixtures.
    fn rewriter<'b>(
        &mut self,
        function: &Function,
        variables: impl Iterator<Item = &'b str>,
        stage: Stage,
    ) -> Rewriter<'_> {
        let values = variables.map(|name| (name.to_owned(), self.value(name, stage))).collect();
        let overrides_settings = function.parameters().contains(&"settings") && self.fixture("settings").is_none();
        Rewriter { needs: &mut self.needs, values, overrides_settings }
    }

    fn set_up_class(&mut self, names: &[String]) -> Option<String> {
        let yields = names.iter().filter_map(|name| self.fixture(name)).any(Function::yields);
        let stack = yields.then(|| {
            let stack = self.needs.name("contextlib.ExitStack").flat();
            format!("        stack = {stack}()\n        cls.addClassCleanup(stack.close)\n")
        });
        let calls = String::from_iter(names.iter().map(|name| self.call(name, Stage::Class, true)));
        let head = "    @classmethod\n    def setUpClass(cls):\n        super().setUpClass()\n";
        (!names.is_empty()).then(|| format!("{head}{}{calls}", stack.unwrap_or_default()))
    }

    fn set_up(&mut self, names: &[String]) -> Option<String> {
        let calls = String::from_iter(names.iter().map(|name| self.call(name, Stage::SetUp, true)));
        let inherited = if self.inheritance.is_some() { "        super().setUp()\n" } else { "" };
        (!names.is_empty()).then(|| format!("    def setUp(self):\n{inherited}{calls}"))
    }

    /// The lines that set the fixture up. Before the tests that happens once, so a short fixture needs no method.
    fn call(&mut self, name: &str, stage: Stage, is_wanted: bool) -> String {
        let target = (is_wanted && self.has_value(name)).then(|| self.value(name, stage));
        let line =
            |value: Expr| lines::of(&target.clone().map_or(value.clone(), |target| target.binary("=", value)), 2);
        let Some(fixture) = self.fixture(name) else { return self.needs.fixture(name).map(line).unwrap_or_default() };
        let statements = fixture.body.parts();
        let is_call = |statement: &Syntax| statement.items().first().is_some_and(|value| value.kind() == "call");
        if stage != Stage::Test && !fixture.yields() {
            let mut rewriter = self.rewriter(fixture, fixture.parameters().into_iter(), stage);
            match statements[..] {
                [only] if let ("return_statement", [value]) = (only.kind(), &only.items()[..]) => {
                    return line(rewriter.expression(*value));
                }
                _ if statements.iter().all(|one| one.kind() == "expression_statement" && is_call(one)) => {
                    return rewriter.statements(&statements, 2);
                }
                _ => {}
            }
        }
        self.called.insert(fixture.name);
        let args = self.arguments_of(fixture).into_iter().map(|need| self.value(need, stage)).collect();
        let called = text(format!("{}.{}", receiver(stage), self.method_name(fixture))).call(args);
        line(match stage {
            _ if !fixture.yields() => called,
            Stage::Class => text("stack.enter_context").call(vec![called]),
            Stage::SetUp | Stage::Test => self.needs.entered(called),
        })
    }

    /// A base may have a `make_user` of its own, which this must not override.
    fn method_name(&self, fixture: &Function) -> String {
        let prefix = if self.inheritance.is_some() { "_" } else { "" };
        format!("{prefix}{}_{}", if fixture.has_value() { "make" } else { "use" }, fixture.name)
    }

    /// The parameters of a fixture's method: the fixtures whose values it reads.
    fn arguments_of(&self, fixture: &Function<'a>) -> Vec<&'a str> {
        let is_read = |need: &&str| self.has_value(need) && !fixture.body.uses_of(need).is_empty();
        fixture.parameters().into_iter().filter(is_read).collect()
    }

    fn fixture_method(&mut self, fixture: &Function<'a>) -> String {
        let stage = if fixture.is_shared() { Stage::Class } else { Stage::Test };
        let mut out = String::from(if fixture.is_shared() { "    @classmethod\n" } else { "" });
        if fixture.yields() {
            out += &format!("    @{}\n", self.needs.name("contextlib.contextmanager").flat());
        }
        let arguments = self.arguments_of(fixture);
        let parameters = [receiver(stage)].into_iter().chain(arguments.iter().copied()).map(text).collect();
        out += &lines::of(
            &Expr::Join(vec![text(format!("def {}", self.method_name(fixture))).call(parameters), text(":")]),
            1,
        );
        let others = fixture.parameters().into_iter().filter(|name| !arguments.contains(name));
        out + &self.rewriter(fixture, others, stage).statements(&fixture.body.parts(), 2)
    }

    fn test(&mut self, Method { name, function, cells }: &Method, own: &[String]) -> String {
        let mut out = String::new();
        if let Some(skip) = function.decorator("mark.skip") {
            let reason = skip.keyword("reason").or(skip.arguments().pop()).map_or("\"skipped\"", Syntax::text);
            out += &format!("    @{}({reason})\n", self.needs.name("unittest.skip").flat());
        }
        let keyword = if function.definition.text().starts_with("async") { "async def" } else { "def" };
        out += &format!("    {keyword} {name}(self):\n");
        let streams = STREAMS.map(|(_, variable)| variable);
        let passed =
            Vec::from_iter(own.iter().filter_map(|name| self.fixture(name)).flat_map(|one| self.arguments_of(one)));
        for name in own.iter().map(String::as_str) {
            let is_wanted =
                passed.contains(&name) || streams.contains(&name) || !function.body.uses_of(name).is_empty();
            out += &self.call(name, Stage::Test, is_wanted);
        }
        let fixtures = function.parameters().into_iter().filter(|name| cells.iter().all(|(column, _)| column != name));
        let mut rewriter = self.rewriter(function, fixtures.chain(streams), Stage::Test);
        for (column, cell) in cells {
            let value = rewriter.expression(*cell);
            match function.body.uses_of(column)[..] {
                [] => {}
                [only] if can_stand_in(only, *cell) => _ = rewriter.values.insert(column.clone(), value),
                _ => out += &lines::of(&text(column).binary("=", value), 2),
            }
        }
        // The set-up joins the test's first paragraph, unless that is the act or the assertion.
        let body = rewriter.statements(&function.body.parts(), 2);
        let is_apart = !out.ends_with(":\n") && body.matches("\n\n").count() < 2;
        out + if is_apart { "\n" } else { "" } + &body
    }
}

fn receiver(stage: Stage) -> &'static str {
    if stage == Stage::Class { "cls" } else { "self" }
}

/// Whether a table's cell can be written in place of its parameter without parentheses.
fn can_stand_in(parameter: Syntax, cell: Syntax) -> bool {
    let is_alone = |parent: Syntax| {
        matches!(
            parent.kind(),
            "argument_list" | "keyword_argument" | "list" | "tuple" | "pair" | "comparison_operator"
        )
    };
    parameter.parent().is_some_and(is_alone) && !matches!(cell.kind(), "lambda" | "conditional_expression")
}
