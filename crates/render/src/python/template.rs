//! Lowers the calls whose spelling a recipe gives.

use testcraft_engine::case::{Call, Value};
use testcraft_engine::recipe::{Fake, Template};

use super::expr::{Bracket, Expr, builtin, keyword, string, text};
use super::lower::{Lowering, Purpose, patch};

impl Lowering<'_> {
    /// Makes the fake and gives it its answers. The result is its variable.
    pub(super) fn fake(&mut self, fake: &Fake, call: &Call) -> Expr {
        let params = &self.catalog.operations[call.op].params;
        let maker = Expr::Join(self.fill(&fake.maker, call, &text("")));
        let variable = self.bind(maker, Some(&fake.name), false, Purpose::MakesFake);
        if let Some(target) = &fake.patch {
            self.prepare(patch("setattr", target, variable.clone()), Purpose::Patches);
        }
        for (index, answer) in &call.args {
            let expr = self.inner(answer, &params[*index].name);
            // An object gets a name, so that a test can say what became of it.
            let answer = match (answer, &expr) {
                (Value::Call(_), Expr::Join(_)) => self.bind(expr, None, true, Purpose::Plain),
                _ => expr,
            };
            self.prepare(variable.clone().attribute(&fake.stubs[*index]).binary("=", answer), Purpose::Plain);
        }
        variable
    }

    pub(super) fn fill(&mut self, template: &Template, call: &Call, receiver: &Expr) -> Vec<Expr> {
        let params = self.catalog.operations.get(call.op).map_or(&[][..], |operation| &operation.params);
        let name = |index: usize| params.get(index).map_or("value", |param| &param.name);
        let mut all =
            |parts: &[Template]| parts.iter().flat_map(|part| self.fill(part, call, receiver)).collect::<Vec<_>>();
        let mut one = |part: &Template| all(std::slice::from_ref(part)).pop();
        let filled = match template {
            Template::Value(value) => Some(self.value(value)),
            Template::Receiver => Some(receiver.clone()),
            Template::Argument(index) => call.get(*index).map(|value| self.inner(value, name(*index))),
            Template::Attribute(owner, name) => one(owner).map(|owner| owner.attribute(name)),
            Template::Item(owner, key) => {
                one(owner).map(|owner| Expr::Join(vec![owner, Expr::Group(Bracket::Index, vec![string(key)])]))
            }
            Template::Call(callee, args) => one(callee).map(|callee| called(callee, all(args))),
            Template::Keyword(name, value) => one(value).map(|value| keyword(name, value)),
            Template::List(items) => Some(Expr::Group(Bracket::List, all(items))),
            Template::Dict(entries) => {
                let entry = |(key, value): &(String, Template)| {
                    Some(Expr::Join(vec![Expr::Str(key.clone()), text(": "), one(value)?]))
                };
                let entries: Vec<Expr> = entries.iter().filter_map(entry).collect();
                (!entries.is_empty()).then_some(Expr::Group(Bracket::Braces, entries))
            }
            Template::Text(column, parts) => {
                let value = |part| match part {
                    &Template::Argument(index) => Some((call.get(index)?, name(index))),
                    Template::Value(value) => Some((value, "")),
                    _ => None,
                };
                Some(self.joined(column, &Vec::from_iter(parts.iter().filter_map(value))))
            }
            Template::Words(option, index) => {
                let value = call.get(*index).unwrap_or(&Value::None);
                return self.words(option.as_deref(), value, name(*index));
            }
            Template::After(first, then) => {
                one(first).into_iter().for_each(|first| self.prepare(first, Purpose::Plain));
                return self.fill(then, call, receiver);
            }
        };
        filled.into_iter().collect()
    }

    /// A string, or an f-string if some part is known only as the test runs.
    fn joined(&mut self, column: &str, parts: &[(&Value, &str)]) -> Expr {
        if !parts.iter().any(|(part, _)| matches!(part, Value::Derived(..))) {
            return Expr::Str(parts.iter().filter_map(|(part, _)| as_word(part)).collect()).cell(column);
        }
        let mut pieces = vec![text("f\"")];
        for (part, param) in parts {
            if let Value::Derived(..) = part {
                let field = self.value(part);
                // Before Python 3.12, an f-string cannot hold its own quotes.
                let is_simple = !field.flat().contains(['"', '\'', '(']);
                let name = if column == "path" && param.ends_with("id") { param } else { "token" };
                let field = if is_simple { field } else { self.bind(field, Some(name), true, Purpose::Named) };
                pieces.extend([text("{"), field, text("}")]);
            } else if let Some(last) = pieces.pop() {
                pieces.push(text(last.flat() + &in_f_string(&as_word(part).unwrap_or_default())));
            }
        }
        Expr::Join([pieces, vec![text("\"")]].concat())
    }

    fn words(&mut self, option: Option<&str>, value: &Value, column: &str) -> Vec<Expr> {
        let word = match (value, as_word(value)) {
            (Value::List(items), _) => return items.iter().flat_map(|item| self.words(option, item, column)).collect(),
            (Value::Tuple(items), _) => {
                let words = Vec::from_iter(items.iter().flat_map(|item| self.words(None, item, column)));
                return option.map(string).into_iter().chain(words).collect();
            }
            (Value::Bool(false) | Value::None, _) => return Vec::new(),
            (Value::Bool(true), _) => None,
            (_, Some(word)) => Some(Expr::Str(word).cell(column)),
            (_, None) => Some(builtin("str", self.inner(value, column))),
        };
        option.map(string).into_iter().chain(word).collect()
    }
}

/// A row needs no `updated(...)` around it if the case changes none of its columns.
fn called(callee: Expr, args: Vec<Expr>) -> Expr {
    match (&callee, &args[..]) {
        (Expr::Symbol(helper), [row]) if helper.is_helper() && helper.path == "updated" => row.clone(),
        _ => callee.call(args),
    }
}

fn in_f_string(content: &str) -> String {
    let escaped = |character: char| match character {
        '{' | '}' => format!("{character}{character}"),
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_control() || !character.is_ascii() && !character.is_alphanumeric() => {
            format!("\\U{:08x}", u32::from(character))
        }
        _ => character.to_string(),
    };
    content.chars().map(escaped).collect()
}

fn as_word(value: &Value) -> Option<String> {
    match value {
        Value::Int(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.0.to_string()),
        Value::Make(make) if make.callee.path == "UUID" => make.args.first()?.as_text(),
        _ => value.as_text(),
    }
}
