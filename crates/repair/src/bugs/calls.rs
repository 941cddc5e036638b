//! Edits of calls: another function of the family, other arguments, a conversion added or dropped.

use super::EditKind;
use super::site::{EditSite, favoured, relatives};
use crate::python::words;
use crate::syntax::Node;

/// Groups of functions that are easily mistaken for one another.
const FAMILIES: [&str; 34] = [
    "min max",
    "any all",
    "sum len max",
    "int float round",
    "floor ceil round",
    "str repr",
    "list tuple set sorted",
    "sorted reversed",
    "sort reverse",
    "strip lstrip rstrip",
    "lstrip removeprefix",
    "rstrip removesuffix",
    "lower upper casefold",
    "title capitalize",
    "startswith endswith",
    "find rfind index",
    "index rindex",
    "split rsplit",
    "partition rpartition",
    "ljust rjust center",
    "isdigit isalnum isalpha isdecimal",
    "islower isupper",
    "append extend",
    "append appendleft",
    "pop popleft",
    "add update",
    "remove discard",
    "get pop setdefault",
    "keys values items",
    "match search fullmatch",
    "union intersection difference",
    "copy deepcopy",
    "bisect_left bisect_right",
    "weekday isoweekday",
];
/// Functions, and an optional argument that is often forgotten in a call of them.
const OPTIONS: [(&str, &str); 10] = [
    ("sorted sort", "reverse=True"),
    ("split rsplit replace enumerate", "1"),
    ("get pop getattr next", "None"),
    ("get pop", "0"),
    ("min max", "default=None"),
    ("min max", "default=0"),
    ("round", "2"),
    ("compile match search fullmatch findall sub", "flags=re.IGNORECASE"),
    ("compile match search fullmatch findall sub", "flags=re.DOTALL"),
    ("compile match search findall sub", "flags=re.MULTILINE"),
];

pub(super) fn offer<'a>(site: &mut EditSite<'a>, node: Node<'a>) {
    if node.is("call") {
        callee(site, node);
        arguments(site, node);
    }
    let is_a_value = node.parent().is_some_and(|parent| match parent.kind() {
        "assignment" | "augmented_assignment" | "for_statement" | "for_in_clause" => node.role() == "right",
        "keyword_argument" | "pair" => node.role() == "value",
        "attribute" => parent.called().is_some() && node.role() == "object" && site.variables.contains(&node.text()),
        "subscript" => node.role() == "subscript",
        "interpolation" => node.role() == "expression",
        kind => {
            matches!(kind, "return_statement" | "argument_list" | "comparison_operator" | "binary_operator" | "yield")
        }
    });
    if is_a_value
        && node.is_any(&["identifier", "attribute", "call", "subscript", "binary_operator", "list_comprehension"])
    {
        convert(site, node);
    }
}

fn callee<'a>(site: &mut EditSite<'a>, call: Node<'a>) {
    let Some(function) = call.field("function") else { return };
    let name = function.field("attribute").unwrap_or(function);
    // `pop` and `setdefault` change what `get` only reads.
    let kind =
        if matches!(name.text(), "get" | "pop" | "setdefault") { EditKind::Substitution } else { EditKind::Usual };
    site.of_kind(kind, |site| site.replace_with_each(0.7, name, relatives(&FAMILIES, name.text())));
    let called = site.file.all("function_definition").find(|definition| definition.name() == name.text());
    if let Some(called) = called {
        let is_sibling = |other: Node| {
            other.is("function_definition")
                && other.scope() == called.scope()
                && other.parameters().len() == called.parameters().len()
        };
        let siblings =
            site.nearby(called.scope(), 8, |other| (is_sibling(other) && other != site.scope).then(|| other.name()));
        site.substituting(|site| {
            site.replace_with_each(0.3, name, siblings.into_iter().filter(|sibling| !sibling.starts_with("__")))
        });
    }
    if let Some(object) = function.field("object").filter(|object| object.text() != "self") {
        site.removing(|site| site.replace(0.35, call, object.text()));
    }
    if let Some(first) = call.first_argument().filter(|first| !first.is("list_splat") && call.arguments().len() <= 2) {
        site.removing(|site| site.replace(0.35, call, first.operand()));
        if matches!(name.text(), "dirname" | "basename") {
            site.replace(0.5, first, format!("{}.rstrip(\"/\")", first.operand()));
        }
    }
}

fn arguments<'a>(site: &mut EditSite<'a>, call: Node<'a>) {
    let (all, positional) = (call.arguments(), call.positional());
    for (index, first) in positional.iter().enumerate().take(5) {
        positional
            .iter()
            .skip(index + 1)
            .take(3)
            .for_each(|second| site.substituting(|site| site.swap(0.5, *first, *second)));
    }
    let may_be_optional = |given: &&Node| given.is("keyword_argument") || all.last() == Some(given);
    for optional in all.iter().filter(|given| given.role() != "arguments").filter(may_be_optional) {
        site.removing(|site| site.offer(0.3, optional.delete_item()));
    }
    if let [subject, class] = positional[..]
        && call.callee() == "isinstance"
    {
        let known = class.text().trim_matches(['(', ')', ',']);
        let more =
            relatives(&["list tuple set", "int float", "str bytes"], known.rsplit([' ', ',']).next().unwrap_or(known));
        site.replace_with_each(0.4, class, more.iter().map(|other| format!("({known}, {other})")));
        if known.contains("int") {
            site.replace_loosely(0.3, call, format!("{} and not isinstance({}, bool)", call.text(), subject.text()));
        }
    }
    let takes_more = |option: &str| {
        all.iter().all(|given| !given.is("dictionary_splat") && (option.contains('=') || !given.is("keyword_argument")))
    };
    for (_, option) in OPTIONS.iter().filter(|(names, _)| names.split(' ').any(|name| name == call.callee())) {
        let is_possible =
            takes_more(option) && (!option.contains("re.") || call.field_text("function").starts_with("re."));
        if is_possible && call.keyword(option.split('=').next().unwrap_or(option)).is_none() {
            site.offer(0.35, call.append_argument(option));
        }
    }
    // A recursive call should pass on each option of its function.
    let options = site.scope.items("parameters").filter(|item| item.field("value").is_some()).map(Node::name);
    let fetched = site
        .scope
        .in_scope("assignment")
        .filter(|it| it.field_text("right").starts_with("kwargs."))
        .map(|it| it.field_text("left"));
    for name in Vec::from_iter(options.chain(fetched).filter(|_| call.callee() == site.scope.name() && takes_more("=")))
    {
        if !words(call.field_text("arguments")).any(|word| word == name) {
            site.offer(0.7, call.append_argument(&format!("{name}={name}")));
        }
    }
    // Offer each parameter of the called function that the call leaves out.
    for (_, definition) in site.project.definitions("function_definition", call.callee()).into_iter().take(2) {
        let parameters = definition.parameter_names().filter(|name| !matches!(*name, "self" | "cls"));
        for name in parameters.skip(positional.len()).filter(|name| call.keyword(name).is_none() && takes_more("=")) {
            let is_namesake = |variable: &&str| variable.trim_start_matches("self.").trim_start_matches('_') == name;
            let namesake = site.variables.iter().copied().find(is_namesake);
            let passing = |value: &str| call.append_argument(&format!("{name}={value}"));
            match namesake {
                Some(value) => site.offer(0.7, passing(value)),
                None => site.substituting(|site| {
                    ["True", "False"].into_iter().for_each(|value| site.offer(0.12, passing(value)))
                }),
            }
        }
    }
}

fn convert(site: &mut EditSite, node: Node) {
    let hints = site.hints;
    let is_result = node.role() == "right" && node.parent_of_kind("binary_operator").is_none()
        || node.parent().is_some_and(|parent| parent.is_any(&["return_statement", "interpolation"]));
    let (prior, is_mistyped) = (if is_result { 0.16 } else { 0.08 }, hints.saw(&["TypeError", "AttributeError"]));
    let functions = [
        ("list", is_mistyped || hints.saw(&["RuntimeError"])),
        ("str", is_mistyped),
        ("int", is_mistyped),
        ("abs", false),
        ("sorted", hints.differs_in_order),
        ("float", is_mistyped),
        ("dict", false),
        ("tuple", false),
        ("bool", false),
        ("round", false),
        ("reversed", hints.differs_in_order),
        ("set", false),
        ("len", false),
    ];
    for (index, (function, is_hinted)) in functions.into_iter().enumerate() {
        if function != node.callee() {
            let prior = favoured(prior, is_hinted) / (1.0 + index as f64 / 8.0);
            site.replace(prior, node, format!("{function}({})", node.text()));
        }
    }
    let methods = [
        (".strip()", hints.differs_in_space),
        (".lower()", hints.differs_in_case),
        (".upper()", hints.differs_in_case),
        (".copy()", false),
        (".rstrip()", hints.differs_in_space),
        ("[::-1]", hints.differs_in_order),
    ];
    for (method, is_hinted) in methods {
        site.replace(favoured(prior, is_hinted), node, format!("{}{method}", node.operand()));
    }
    site.replace(prior, node, format!("max({}, 0)", node.text()));
    site.replace(prior * 0.6, node, format!("max({}, 1)", node.text()));
    if site.statement.text().contains("re.") {
        site.replace(0.4, node, format!("re.escape({})", node.text()));
    }
    for empty in ["0", "\"\"", "[]", "{}"] {
        site.replace_loosely(favoured(prior * 0.5, hints.mentions_none), node, format!("{} or {empty}", node.text()));
    }
}
