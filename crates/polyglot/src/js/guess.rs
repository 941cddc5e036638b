//! Guesses the type of a parameter that has none, from how the code uses it.

use tree_sitter::Node;

use super::{nothing, optional};
use crate::model::Type;
use crate::syntax::{Parsed, ancestors, descendants, field_or_self, first_argument, has, parts};

const OF_TEXT: &str = "trim trimStart trimEnd toLowerCase toUpperCase split startsWith endsWith replace replaceAll charAt \
    charCodeAt codePointAt padStart padEnd substring substr match matchAll repeat localeCompare normalize search";
const OF_LISTS: &str = "map filter reduce forEach some every find findIndex findLast push pop shift unshift sort reverse \
    join flat flatMap splice";
const OF_EITHER: &str = "length slice includes indexOf lastIndexOf concat at";
const OF_NUMBERS: &str = "toFixed toPrecision";
const NAMES_OF_TEXT: &str = "name text str string s word title email url path id sku key code message input line label";
const MAX_DEPTH: usize = 4;

/// What the uses of one value show about its type.
#[derive(Default)]
struct Usage<'a> {
    stated: Vec<Type>,
    is_text: bool,
    is_number: bool,
    is_list: bool,
    has_length: bool,
    is_tested: bool,
    /// Where its items, its fields, and the results of calling it are used.
    items: Vec<Node<'a>>,
    fields: Vec<(&'a str, Vec<Node<'a>>)>,
    calls: Vec<Node<'a>>,
}

pub(super) fn type_from_pattern(parsed: &Parsed, pattern: Node, default: Option<Node>, scope: Node) -> Type {
    let uses = |name: Node| uses_of(parsed, parsed.of(name), scope);
    match (pattern.kind(), default.map(|default| default.kind())) {
        ("object_pattern", _) => {
            let field = |entry: Node| {
                let name = entry.child_by_field_name("left").or(entry.child_by_field_name("key")).unwrap_or(entry);
                let default = entry.child_by_field_name("right");
                let kind =
                    type_from_pattern(parsed, entry.child_by_field_name("value").unwrap_or(name), default, scope);
                (parsed.of(name).to_owned(), if default.is_some() { optional(kind) } else { kind })
            };
            Type::Record(parts(pattern).into_iter().filter(|entry| entry.kind() != "rest_pattern").map(field).collect())
        }
        ("array_pattern", _) => {
            Type::Tuple(parts(pattern).into_iter().map(|item| type_from_pattern(parsed, item, None, scope)).collect())
        }
        (_, Some("number")) => Type::Number,
        (_, Some("string")) => Type::Text,
        (_, Some("true" | "false")) => Type::Bool,
        ("rest_pattern", _) => match pattern.named_child(0).map(|name| type_from_uses(parsed, "", uses(name), 0)) {
            Some(list @ Type::List(_)) => list,
            _ => Type::List(Box::new(Type::Number)),
        },
        _ => type_from_uses(parsed, parsed.of(pattern), uses(pattern), 0),
    }
}

fn uses_of<'a>(parsed: &Parsed, name: &str, scope: Node<'a>) -> Vec<Node<'a>> {
    let is_value = |node: &Node| matches!(node.kind(), "identifier" | "member_expression");
    descendants(scope).filter(|node| is_value(node) && parsed.of(*node) == name).collect()
}

fn type_from_uses<'a>(parsed: &'a Parsed, name: &str, mut uses: Vec<Node<'a>>, depth: usize) -> Type {
    let (mut usage, mut done) = (Usage::default(), 0);
    while let Some(node) = uses.get(done).copied().filter(|_| done < 400) {
        done += 1;
        let aliases = usage.note(parsed, node);
        uses.extend(aliases.into_iter().filter(|alias| !uses.contains(alias)).collect::<Vec<_>>());
    }
    let inner = |name: &str, uses: Vec<Node<'a>>| {
        if depth < MAX_DEPTH { type_from_uses(parsed, name, uses, depth + 1) } else { Type::Number }
    };
    let words = testcraft_domain::snake_case(name);
    let sounds_like_text = has(NAMES_OF_TEXT, words.rsplit('_').next().unwrap_or_default());
    let kind = if !usage.calls.is_empty() {
        let is_awaited = |call: &Node| call.parent().is_some_and(|outer| outer.kind() == "await_expression");
        let is_ignored = |call: &Node| {
            let user = ancestors(*call).find(|outer| outer.kind() != "await_expression");
            user.is_some_and(|outer| outer.kind() == "expression_statement")
        };
        let answer = if usage.calls.iter().all(is_ignored) { nothing() } else { inner(name, usage.calls.clone()) };
        Type::Mock { answer: Box::new(answer), is_async: usage.calls.iter().any(is_awaited) }
    } else if usage.is_text {
        Type::Text
    } else if !usage.fields.is_empty() {
        Type::Record(usage.fields.into_iter().map(|(name, uses)| (name.to_owned(), inner(name, uses))).collect())
    } else if usage.is_list || usage.has_length && !sounds_like_text && name.ends_with('s') {
        Type::List(Box::new(inner(name.trim_end_matches('s'), usage.items)))
    } else if usage.has_length || sounds_like_text && !usage.is_number {
        Type::Text
    } else if usage.is_tested && !usage.is_number {
        return Type::Bool;
    } else {
        Type::Number
    };
    let absent = usage.is_tested.then(nothing);
    match [usage.stated, Vec::from_iter(absent)].concat() {
        none if none.is_empty() => kind,
        others => Type::either([vec![kind.clone(), kind], others].concat()),
    }
}

impl<'a> Usage<'a> {
    /// Notes one use of the value, and gives the other expressions that hold the same value.
    fn note(&mut self, parsed: &'a Parsed, node: Node<'a>) -> Vec<Node<'a>> {
        let Some(outer) = node.parent() else { return Vec::new() };
        let scope = ancestors(node).filter(|outer| outer.kind() != "program").last().unwrap_or(outer);
        let is = |field: &str| outer.child_by_field_name(field) == Some(node);
        let named = |field: &str| uses_of(parsed, parsed.field(outer, field), scope);
        match (outer.kind(), parsed.field(outer, "operator")) {
            ("parenthesized_expression" | "await_expression", _) | ("binary_expression", "??") => return vec![outer],
            ("binary_expression", "&&") if is("right") => {
                self.is_tested = true;
                return vec![outer];
            }
            ("binary_expression", "||") if is("left") => {
                let fallback = parsed.field(outer, "right");
                self.is_text |= fallback.starts_with(['"', '\'']);
                self.is_number |= fallback.parse::<f64>().is_ok();
                self.is_tested = true;
                return vec![outer];
            }
            ("variable_declarator", _) if is("value") => return named("name"),
            ("assignment_expression", _) if is("right") => return named("left"),
            ("member_expression", _) if is("object") => self.member(parsed, outer),
            ("call_expression", _) if is("function") => self.calls.push(outer),
            ("subscript_expression", _) if is("object") => {
                self.has_length = true;
                self.items.push(outer);
            }
            ("for_in_statement", "of") if is("right") => {
                self.is_list = true;
                self.items.extend(uses_of(parsed, parsed.field(outer, "left"), outer));
            }
            ("spread_element", _) => self.is_list |= outer.parent().is_some_and(|parent| parent.kind() != "object"),
            ("unary_expression", "typeof") => self.stated.extend([Type::Number, Type::Text]),
            ("unary_expression", "!")
            | ("binary_expression", "&&" | "||")
            | ("if_statement" | "ternary_expression", _) => self.is_tested = true,
            ("binary_expression" | "augmented_assignment_expression", operator) => {
                let other = parsed.field(outer, if is("left") { "right" } else { "left" });
                match other {
                    "null" => self.stated.push(Type::Exactly(crate::value::Value::Null)),
                    "undefined" => self.stated.push(nothing()),
                    _ if other.starts_with(['"', '\'']) => self.is_text = true,
                    _ => self.is_number |= !operator.starts_with(['=', '!']) || other.parse::<f64>().is_ok(),
                }
            }
            ("switch_statement", _) => {
                self.is_text |= parsed.of(outer).contains("case \"") || parsed.of(outer).contains("case '")
            }
            ("arguments", _) => {
                let callee = outer.parent().map_or("", |call| parsed.field(call, "function"));
                self.is_number |= callee.starts_with("Math.") || callee.starts_with("Number.is");
                self.is_text |= callee.ends_with(".test") || callee.ends_with(".exec") || callee.contains("parse");
                self.is_list |= callee == "Array.isArray";
                return passed_on(parsed, callee, parts(outer).iter().position(|argument| *argument == node))
                    .unwrap_or_default();
            }
            _ => {}
        }
        Vec::new()
    }

    fn member(&mut self, parsed: &'a Parsed, member: Node<'a>) {
        let name = parsed.field(member, "property");
        let call = member.parent().filter(|outer| outer.child_by_field_name("function") == Some(member));
        let may_be_on_a_list = |call: Node| name != "find" || parsed.of(call).contains("=>");
        match name {
            _ if has(OF_EITHER, name) => self.has_length = true,
            _ if call.is_some() && has(OF_TEXT, name) => self.is_text = true,
            _ if has(OF_NUMBERS, name) => self.is_number = true,
            _ if has(OF_LISTS, name) && call.is_some_and(may_be_on_a_list) => {
                self.is_list = true;
                let Some(callback) = call.and_then(first_argument) else { return };
                let item = super::parameters(callback).get(usize::from(name == "reduce")).copied();
                self.items.extend(item.into_iter().flat_map(|item| uses_of(parsed, parsed.of(item), callback)));
            }
            _ => match self.fields.iter_mut().find(|(known, _)| *known == name) {
                Some((_, uses)) => uses.push(member),
                None => self.fields.push((name, vec![member])),
            },
        }
    }
}

/// The uses of a parameter of another function of the file.
fn passed_on<'a>(parsed: &'a Parsed, callee: &str, position: Option<usize>) -> Option<Vec<Node<'a>>> {
    let name = callee.trim_start_matches("this.");
    let named = parsed.nodes().filter(|node| parsed.field(*node, "name") == name);
    let mut values = named.map(|node| field_or_self(node, "value"));
    let function = values.find(|node| node.child_by_field_name("body").is_some())?;
    let param = *super::parameters(function).get(position?)?;
    Some(uses_of(parsed, parsed.of(field_or_self(param, "pattern")), function))
}
