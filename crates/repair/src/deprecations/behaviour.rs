//! Rules for functions of the standard library that became stricter, or that behave differently.

use super::{Failures, Rule};
use crate::codebase::File;
use crate::splice::{Splice, indented};
use crate::syntax::Node;
use crate::{Repair, pattern};

const NOT_AN_INTEGER: &str = "'([\\w.]*float\\d*|decimal.Decimal|[A-MO-Z]\\w+)' object cannot be interpreted as an integer|integer argument expected|non-integer arg|only accepts integral";
const AS_INTEGERS: &str = "floats are no longer taken for integers";
const TAKE_INTEGERS: [&str; 5] = ["randrange", "randint", "factorial", "range", "getrandbits"];

const RULES: [Rule; 6] = [
    ("Passing coroutines is forbidden", "wait", "asyncio.wait no longer takes coroutines", waited_coroutines),
    (NOT_AN_INTEGER, "", AS_INTEGERS, floats_as_integers),
    (
        "Population must be a sequence|Sampling from a set",
        "sample",
        "random.sample no longer takes a set",
        sampled_sets,
    ),
    ("The only supported seed types", "", "random no longer hashes its seed", hashed_seeds),
    (r"invalid mode: '\w*U|'U' mode is deprecated", "U", "open no longer has the mode U", universal_newlines),
    ("is not a valid assertion", "_", "mock now refuses assertions without `assert_`", mock_assertions),
];

pub(super) fn repairs(failures: &Failures) -> Vec<Repair> {
    let mut repairs = failures.apply(&RULES);
    if failures.says(NOT_AN_INTEGER).is_some() {
        // Which argument was the float is unknown, so each is tried, and then all.
        repairs.extend([(0, 1), (1, 1), (2, 1), (0, usize::MAX)].into_iter().filter_map(|(first, count)| {
            failures.fix("", AS_INTEGERS, |file| {
                let calls = failures.failing_calls(file).filter(|call| call.callee() != "int");
                let arguments = calls.flat_map(Node::arguments).map(Node::argument_value);
                let chosen: Vec<Node> =
                    arguments.filter(|argument| may_be_float(*argument)).skip(first).take(count).collect();
                // The same call elsewhere in the file has the same problem, whether or not a test gets there.
                let call_of = |node: Node<'_>| node.inside("call").map(|call| call.text().to_owned());
                let is_alike = |node: &Node| {
                    node.parent().is_some_and(|above| above.is("argument_list") || node.role() == "value")
                        && chosen
                            .iter()
                            .any(|argument| argument.text() == node.text() && call_of(*argument) == call_of(*node))
                };
                file.nodes().filter(is_alike).map(as_integer).collect()
            })
        }));
    }
    repairs
}

pub(super) fn repairs_without_errors(failures: &Failures) -> Vec<Repair> {
    let enums = failures
        .fix("Enum", "Python 3.11 changed how enums with a mixed-in type print", |file| enum_text(failures, file));
    let properties =
        failures.fix("@classmethod", "classmethod no longer wraps a property", |file| class_properties(failures, file));
    [enums, properties].into_iter().flatten().collect()
}

fn may_be_float(argument: Node) -> bool {
    argument.is_any(&["float", "identifier", "attribute", "subscript", "binary_operator", "parenthesized_expression"])
        || argument.is("unary_operator") && argument.all("integer").next().is_none()
        || argument.is("call") && !matches!(argument.callee(), "int" | "len")
}

fn as_integer(argument: Node) -> Splice {
    argument
        .replace(format!("int({})", argument.unwrapped().text()))
        .with_caveat("int() drops a fraction that was refused or used before")
}

fn floats_as_integers(failures: &Failures, file: &File) -> Vec<Splice> {
    let is_float =
        |argument: &Node| argument.walk().any(|node| node.is("float") || node.kind() == "/") && !argument.is("call");
    let fix = |call: Node| {
        let (arguments, fails) = (call.positional(), failures.fails_at(file, call));
        let is_plain = arguments.iter().any(is_float);
        let is_suspect = |argument: &Node| if is_plain { is_float(argument) } else { fails && may_be_float(*argument) };
        arguments.iter().copied().filter(is_suspect).map(as_integer).collect::<Vec<_>>()
    };
    file.all("call").filter(|call| TAKE_INTEGERS.contains(&call.callee())).flat_map(fix).collect()
}

fn sampled_sets(failures: &Failures, file: &File) -> Vec<Splice> {
    let fix = |call: Node| {
        let population = call.first_argument()?;
        let is_unordered =
            population.is_any(&["set", "set_comprehension"]) || matches!(population.callee(), "set" | "keys" | "items");
        (is_unordered || failures.fails_at(file, call))
            .then(|| population.replace(format!("list({})", population.text())))
    };
    file.all("call").filter(|call| call.callee() == "sample").filter_map(fix).collect()
}

fn waited_coroutines(failures: &Failures, file: &File) -> Vec<Splice> {
    let calls = failures.failing_calls(file).filter(|call| call.field_text("function") == "asyncio.wait");
    let awaited = calls.filter_map(Node::first_argument);
    awaited.map(|jobs| jobs.replace(format!("[asyncio.ensure_future(job) for job in {}]", jobs.operand()))).collect()
}

fn hashed_seeds(failures: &Failures, file: &File) -> Vec<Splice> {
    let calls = failures.failing_calls(file).filter(|call| matches!(call.callee(), "seed" | "Random"));
    let caveat = "a seed that is None or text, or has a negative hash, now gives other numbers";
    let hashed = |seed: Node| seed.replace(format!("hash({})", seed.text())).with_caveat(caveat);
    calls.flat_map(Node::positional).map(hashed).collect()
}

fn universal_newlines(_: &Failures, file: &File) -> Vec<Splice> {
    let fix = |string: Node| {
        let mode = string.content().filter(|mode| pattern!("^[rbt]{0,2}U[rbt]{0,2}$").is_match(mode))?;
        let opens = string.inside("call").is_some_and(|call| call.callee().ends_with("open"));
        let new = mode.replace('U', if mode.contains('r') { "" } else { "r" });
        let splice = Splice::new(string.content_range()?, new);
        (opens || mode.contains('r'))
            .then(|| splice.with_caveat_if(!opens, "a text that only looks like a file's mode may have changed too"))
    };
    file.all("string").filter_map(fix).collect()
}

fn mock_assertions(_: &Failures, file: &File) -> Vec<Splice> {
    const NAMES: [&str; 6] = ["called_once", "called_once_with", "called_with", "any_call", "has_calls", "not_called"];
    let fix = |used: Node| {
        let (call, statement) = (used.called(), used.statement());
        let asserted = call.unwrap_or(used);
        let is_whole = statement.children().next().is_some_and(|first| {
            first == asserted || first.callee() == "assertTrue" && first.positional() == [asserted]
        });
        let (object, arguments) = (used.field_text("object"), call.map_or("()", |call| call.field_text("arguments")));
        (is_whole && !statement.is("if_statement"))
            .then(|| statement.replace(format!("{object}.assert_{}{arguments}", used.last_name())))
    };
    let assertions = file.all("attribute").filter(|used| file.is_test_side && NAMES.contains(&used.last_name()));
    assertions.filter_map(fix).collect()
}

fn enum_text(failures: &Failures, file: &File) -> Vec<Splice> {
    let fix = |class: Node| {
        let bases: Vec<&str> = class.base_names().collect();
        let defines = |name: &str| class.method(name).is_some();
        let by_value = "\n\ndef __format__(self, spec):\n    return format(self.value, spec)";
        let by_name = "\n\ndef __str__(self):\n    return \"%s.%s\" % (type(self).__name__, self.name)";
        let methods = match bases[..] {
            ["str" | "int", "Enum"] => by_value.to_owned(),
            ["IntEnum"] => format!("{by_name}{by_value}"),
            _ => return None,
        };
        let is_shown = failures.project.code.python >= (3, 11)
            && failures.says(&format!(r"\b{}\.\w", regex::escape(class.name()))).is_some();
        let last = *class.body().last().filter(|_| is_shown && !defines("__str__") && !defines("__format__"))?;
        Some(Splice::insert(last.line_end(), indented(&methods, last.indent(), &file.tree)))
    };
    file.all("class_definition").filter_map(fix).collect()
}

fn class_properties(failures: &Failures, file: &File) -> Vec<Splice> {
    const DESCRIPTOR: &str =
        "class classproperty(property):\n    def __get__(self, instance, owner):\n        return self.fget(owner)\n\n";
    let fix = |function: Node| match function.decorators().collect::<Vec<_>>()[..] {
        [outer, inner] if (outer.text(), inner.text()) == ("classmethod", "property") => {
            let top = function.ancestors().find(|above| above.parent_of_kind("module").is_some())?;
            Some((top.precede(DESCRIPTOR), Splice::new(outer.start()..inner.end(), "classproperty")))
        }
        _ => None,
    };
    let functions = file.all("function_definition").filter(|_| failures.project.code.python >= (3, 13));
    let (descriptors, decorators): (Vec<_>, Vec<_>) = functions.filter_map(fix).unzip();
    descriptors.into_iter().take(1).chain(decorators).collect()
}
