//! Writes fakes: structs that implement a package's interfaces, and need no library.

use testcraft_domain::upper_first;
use tree_sitter::Node;

use super::types::Types;
use super::{result_types, types_in};
use crate::model::{Type, lower_first};
use crate::syntax::{Parsed, parts};
use crate::value::Value;

const MAX_METHODS: usize = 16;

/// A fake's name and source, and the type of the results that a test can give it.
#[derive(Clone)]
pub(super) struct Fake {
    pub(super) name: String,
    pub(super) source: String,
    interface: String,
    kind: Type,
}

impl Types<'_> {
    /// The name of the fake for an interface, and the type of what it is told to return.
    pub(super) fn fake_of(&mut self, interface: &str) -> Option<(String, Type)> {
        if self.fakes.iter().all(|fake| fake.interface != interface) {
            let fake = self.new_fake(interface)?;
            self.taken.insert(fake.name.clone());
            self.fakes.push(fake);
        }
        self.fakes.iter().find(|fake| fake.interface == interface).map(|fake| (fake.name.clone(), fake.kind.clone()))
    }

    fn new_fake(&self, interface: &str) -> Option<Fake> {
        let methods = self.methods_of(interface, 0).filter(|all| (1..=MAX_METHODS).contains(&all.len()))?;
        // Choose a name that the package's own fakes do not have.
        let usual = ["fake", "stub", "spy"].map(|word| format!("{word}{}", upper_first(interface)));
        let numbered = (2..).map(|number| format!("fake{}{number}", upper_first(interface)));
        let name = usual.into_iter().chain(numbered).find(|name| !self.taken.contains(name))?;
        let (mut results_to_give, mut declared, mut bodies) = (Vec::new(), String::new(), String::new());
        for (file, method) in methods {
            let (method_name, results) = (file.field(method, "name"), result_types(method));
            let mut returned = Vec::new();
            for result in &results {
                let is_error = file.of(*result) == "error";
                let kind = if is_error { self.failure() } else { self.plain(file, *result, 0) };
                let mut field = format!("{}{}", lower_first(method_name), if is_error { "Err" } else { "Result" });
                if returned.contains(&format!("f.{field}")) {
                    field += &(returned.len() + 1).to_string();
                }
                declared += &format!("\t{field} {}\n", file.of(*result));
                returned.push(format!("f.{field}"));
                results_to_give.push((field, kind));
            }
            let (params, record) = self.recording(file, method)?;
            let types = Vec::from_iter(results.iter().map(|result| file.of(*result))).join(", ");
            let ending = format!("\treturn {}\n", returned.join(", "));
            let (types, ending) = match results.len() {
                0 => (String::new(), String::new()),
                1 => (format!("{types} "), ending),
                _ => (format!("({types}) "), ending),
            };
            bodies += &format!(
                "\nfunc (f *{name}) {method_name}({params}) {types}{{\n\tf.calls = append(f.calls, {record})\n{ending}}}\n"
            );
        }
        let comment = format!("// {name} stands for {interface}: it returns what it is given, and records its calls.");
        let source = format!("{comment}\ntype {name} struct {{\n{declared}\tcalls []string\n}}\n{bodies}");
        Some(Fake { name, source, interface: interface.to_owned(), kind: Type::Record(results_to_give) })
    }

    /// The methods of an interface, with those of the package's interfaces that it embeds.
    fn methods_of(&self, interface: &str, depth: usize) -> Option<Vec<(&Parsed, Node<'_>)>> {
        let (file, definition) =
            self.definition(interface).filter(|(_, definition)| definition.kind() == "interface_type" && depth < 4)?;
        let each = |part| match Node::kind(&part) {
            "method_elem" => Some(vec![(file, part)]),
            _ => self.methods_of(file.of(part), depth + 1),
        };
        Some(parts(definition).into_iter().map(each).collect::<Option<Vec<_>>>()?.concat())
    }

    /// The errors that a fake may return. Most of the time it returns none.
    fn failure(&self) -> Type {
        let is_looked_for = |name: &&str| {
            let signs = [format!("err, {name})"), format!("== {name}"), format!("!= {name}")];
            self.package.files.iter().any(|(_, file)| signs.iter().any(|sign| file.text.contains(sign)))
        };
        let sentinels = self.package.sentinel_errors().into_iter().filter(is_looked_for).map(Type::spelled);
        let errors = Type::Either(sentinels.chain([Type::Exactly(Value::Text("unavailable".into()))]).collect());
        Type::Either(vec![Type::Exactly(Value::Null), Type::Exactly(Value::Null), errors])
    }

    /// A method's parameters, and the expression that puts its call into words.
    fn recording(&self, file: &Parsed, method: Node) -> Option<(String, String)> {
        let list = method.child_by_field_name("parameters").filter(|list| !file.of(*list).contains("..."))?;
        let names = Vec::from_iter(parts(list).into_iter().flat_map(|parameter| file.names_given_by(parameter)));
        let (mut params, mut verbs, mut shown) = (Vec::new(), Vec::new(), Vec::new());
        for (index, kind) in types_in(list).into_iter().enumerate() {
            let given = names.get(index).filter(|name| !["f", "_", "fmt"].contains(name));
            let name = given.map_or_else(|| format!("arg{}", index + 1), |name| (*name).to_owned());
            let plain = self.plain(file, kind, 0);
            if plain.is_plain() {
                verbs.push(match plain {
                    Type::Text => "%q",
                    Type::Record(_) | Type::List(_) => "%+v",
                    _ => "%v",
                });
                shown.push(name.clone());
            }
            params.push(format!("{} {}", if plain.is_plain() { &name } else { "_" }, file.of(kind)));
        }
        let call = format!("\"{}({})\"", file.field(method, "name"), verbs.join(", "));
        let record = if shown.is_empty() { call } else { format!("fmt.Sprintf({call}, {})", shown.join(", ")) };
        Some((params.join(", "), record))
    }
}
