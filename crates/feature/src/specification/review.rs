//! What can be wrong with a specification, whatever the project is like. A name that becomes an identifier, a path or
//! a word of a command is held to plain letters here; all other text is quoted where it is used.

use std::collections::BTreeSet;
use std::fmt;

use testcraft_domain::{read_document, snake_case};

use super::{Endpoint, Field, Fields, Function, Kind, Method, Named, OnDelete, Payload, Scalar, Specification};

const MAX_PARTS: usize = 100;
/// PostgreSQL shortens longer names.
const LONGEST_NAME: usize = 63;
const LONGEST_STRING: u32 = 65_535;

/// All the reasons to refuse a specification. Each starts with its address.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct SpecificationProblems(pub Vec<String>);

#[derive(Default)]
struct Review(Vec<String>);

impl Specification {
    /// Reads a specification from JSON or YAML.
    pub fn read(text: &str) -> Result<Self, SpecificationProblems> {
        let mut read: Self = read_document(text).map_err(|misread| SpecificationProblems(vec![misread.to_string()]))?;
        read.settle();
        read.review().map(|()| read)
    }

    pub fn review(&self) -> Result<(), SpecificationProblems> {
        let mut review = Review::default();
        review.holds(self.version.is_none_or(|version| version == 1), "version", "this testcraft reads version 1");
        review.holds(!snake_case(&self.name).is_empty(), "name", "it needs a letter or a digit");
        let is_small = self.part_count() <= MAX_PARTS;
        review.holds(is_small, "name", format!("it has more than the limit of {MAX_PARTS} parts"));
        for package in self.packages.server.iter().chain(&self.packages.client) {
            let is_plain =
                package.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '@') && is_of(package, "@/._-[],<>=~^");
            review.holds(is_plain, "packages", format!("{package:?} is no package's name"));
        }
        for name in self.environment.names() {
            review.holds(is_identifier(name), "environment", format!("{name:?} is no variable's name"));
        }
        for (at, resource) in review.each("resources", &self.resources) {
            review.columns(&format!("{at}.fields"), &resource.fields, resource.timestamps);
            review.holds(resource.table.as_deref().is_none_or(is_identifier), &at, "its table needs a plain name");
            let is_fixed = |path: &str| is_path(path) && path_parameters(path).is_empty() && !path.ends_with('/');
            review.holds(resource.path.as_deref().is_none_or(is_fixed), &at, "its path must be like /api/notes");
        }
        for (at, table) in review.each("tables", &self.tables) {
            review.columns(&format!("{at}.columns"), &table.columns, table.timestamps);
            for set in table.unique.iter().chain(&table.indexes) {
                let are_known = !set.is_empty() && set.iter().all(|name| table.columns.named(name).is_some());
                review.holds(are_known, &at, format!("{set:?} are not all among its columns"));
            }
        }
        for name in self.tables.names() {
            review.holds(is_identifier(name), "tables", format!("{name:?} needs `_` between its words"));
        }
        for (at, service) in review.each("services", &self.services) {
            review.holds(!service.functions.is_empty(), &at, "it has no functions");
            review.functions(&format!("{at}.functions"), &service.functions);
            review.tests(&at, &service.tests);
        }
        for (at, middleware) in review.each("middleware", &self.middleware) {
            review.fields(&format!("{at}.provides"), &middleware.provides);
            let are_paths = middleware.applies_to.iter().all(|path| is_path(path));
            review.holds(are_paths, &at, "`applies_to` takes paths like /api/notes");
        }
        for (at, module) in review.each("api", &self.api) {
            review.holds(!module.endpoints.is_empty(), &at, "it has no endpoints");
            for (name, fields) in module.schemas.iter() {
                let is_sound = matches!(Kind::try_from(name.clone()), Ok(Kind::Named(_))) && !fields.is_empty();
                review.holds(is_sound, &at, format!("schema {name:?} needs fields, and a name like UserRead"));
                review.fields(&format!("{at}.schemas.{name}"), fields);
            }
            for (at, endpoint) in review.each(&format!("{at}.endpoints"), &module.endpoints) {
                review.endpoint(&at, endpoint);
            }
            review.tests(&at, &module.tests);
        }
        for (at, context) in review.each("contexts", &self.contexts) {
            review.fields(&format!("{at}.state"), &context.state);
            let can_start = context.state.values().all(|field| !field.is_required() || field.list);
            review.holds(can_start, &at, "each field of its state must be optional, a list, or have a default");
            review.functions(&format!("{at}.actions"), &context.actions);
        }
        for (at, component) in review.each("components", &self.components) {
            review.fields(&format!("{at}.props"), &component.props);
            review.holds(component.route.as_deref().is_none_or(is_path), &at, "its route must be like /notes/{id}");
            let is_self_contained = component.route.is_none() || !component.props.values().any(Field::is_required);
            review.holds(is_self_contained, &at, "a page is given no props, so it cannot require any");
            if let Some(form) = &component.form {
                review.fields(&format!("{at}.form.fields"), &form.fields);
                review.holds(form.fields.values().all(is_simple), &at, "a form has no input for a list or a schema");
                let is_known = form.initial.as_deref().is_none_or(|name| component.props.named(name).is_some());
                review.holds(is_known, &at, "its form's `initial` names none of its props");
            }
            review.tests(&at, &component.tests);
        }
        let is_clean = |code: &String| !code.contains(|c: char| c.is_control() && !c.is_ascii_whitespace());
        for (at, code) in self.clone().code() {
            review.holds(code.iter().all(is_clean), &at, "it has a control character");
        }
        if review.0.is_empty() { Ok(()) } else { Err(SpecificationProblems(review.0)) }
    }
}

impl Review {
    fn holds(&mut self, is_true: bool, at: &str, otherwise: impl fmt::Display) {
        if !is_true {
            self.0.push(format!("{at}: {otherwise}"));
        }
    }

    /// Looks at the names, and gives each entry with its address.
    fn each<'a, T>(&mut self, at: &str, entries: &'a Named<T>) -> Vec<(String, &'a T)> {
        let mut seen = BTreeSet::new();
        for name in entries.names() {
            let is_plain =
                name.starts_with(|c: char| c.is_ascii_alphabetic()) && is_of(name, " _-") && name.len() <= LONGEST_NAME;
            let rule =
                format!("start with a letter and have up to {LONGEST_NAME} ASCII letters, digits, spaces, `_` and `-`");
            self.holds(is_plain, at, format!("{name:.80?} becomes a name in code, so it must {rule}"));
            let is_distinct = seen.insert(snake_case(name));
            self.holds(is_distinct, at, format!("{name:.80?} is spelled in code as another name here is"));
        }
        entries.iter().map(|(name, entry)| (format!("{at}.{name:.80}"), entry)).collect()
    }

    fn tests<T>(&mut self, at: &str, tests: &Named<T>) {
        let mut seen = BTreeSet::new();
        for name in tests.names() {
            let is_distinct = !snake_case(name).is_empty() && seen.insert(snake_case(name));
            self.holds(is_distinct, at, format!("the test {name:.80?} needs words of its own"));
        }
    }

    fn functions(&mut self, at: &str, functions: &Named<Function>) {
        for (at, function) in self.each(at, functions) {
            self.fields(&format!("{at}.parameters"), &function.parameters);
            let mut later = function.parameters.values().skip_while(|field| field.default.is_none());
            self.holds(later.all(|field| field.default.is_some()), &at, "its parameters with a default must come last");
        }
    }

    fn endpoint(&mut self, at: &str, endpoint: &Endpoint) {
        self.holds(is_path(&endpoint.path), at, "its path must be like /api/notes/{id}");
        let in_path = path_parameters(&endpoint.path);
        for (name, field) in endpoint.parameters.iter() {
            let fits = in_path.contains(&name.as_str()) && field.is_required() && is_simple(field);
            self.holds(fits, at, format!("the parameter {name:.80?} must be in its path, simple, and required"));
        }
        let is_flat = endpoint.query.values().all(|field| !matches!(field.kind, Kind::Named(_)));
        self.holds(is_flat, at, "a query cannot hold a schema");
        self.fields(&format!("{at}.parameters"), &endpoint.parameters);
        self.fields(&format!("{at}.query"), &endpoint.query);
        for (part, payload) in [("request", &endpoint.request), ("response", &endpoint.response)] {
            let is_an_object = match payload {
                Some(Payload::Fields(fields)) => {
                    self.fields(&format!("{at}.{part}"), fields);
                    !fields.is_empty()
                }
                Some(Payload::Typed(field)) => matches!(field.kind, Kind::Named(_)) && !field.optional,
                None => true,
            };
            self.holds(is_an_object, at, format!("its {part} must have fields, or name a schema"));
        }
        let fits_method = endpoint.method != Method::Get || endpoint.request.is_none();
        self.holds(fits_method, at, "a GET takes a `query`, and no `request`");
        let is_success = endpoint.status.is_none_or(|status| (200..400).contains(&status));
        self.holds(is_success, at, "its status must be from 200 to 399");
        self.holds(endpoint.status != Some(204) || endpoint.response.is_none(), at, "status 204 has no response");
        let is_error =
            |status: &str| status.len() == 3 && status.parse().is_ok_and(|status: u16| (400..600).contains(&status));
        self.holds(endpoint.errors.names().all(is_error), at, "its errors must be statuses from 400 to 599");
    }

    fn columns(&mut self, at: &str, columns: &Fields, timestamps: Option<bool>) {
        self.holds(!columns.is_empty(), at, "there are none");
        self.fields(at, columns);
        for (name, field) in columns.iter() {
            let (at, name) = (format!("{at}.{name:.80}"), snake_case(name));
            self.holds(name != "id", &at, "every table gets it, so leave it out");
            let is_a_stamp = timestamps != Some(false) && matches!(name.as_str(), "created_at" | "updated_at");
            self.holds(!is_a_stamp, &at, "the table gets it, so leave it out or set `timestamps: false`");
            self.holds(is_simple(field), &at, "a column cannot be a list, a schema or a callback");
            self.holds(field.references.as_deref().is_none_or(is_identifier), &at, "`references` takes a table's name");
            self.holds(field.on_delete.is_none() || field.references.is_some(), &at, "`on_delete` needs `references`");
            let sets_null = field.on_delete == Some(OnDelete::SetNull);
            self.holds(!sets_null || field.optional, &at, "`set_null` needs `optional`");
        }
    }

    fn fields(&mut self, at: &str, fields: &Fields) {
        for name in fields.names().filter(|name| is_of(name, " _-")) {
            let is_joined = !name.contains([' ', '-']);
            self.holds(is_joined, at, format!("{name:.80?} is used as it is written, so join its words with `_`"));
        }
        for (at, field) in self.each(at, fields) {
            let has_length = field.min_length.or(field.max_length).is_some();
            self.holds(field.kind.is_text() || !has_length, &at, "only text has a length");
            let longest = field.max_length.unwrap_or(LONGEST_STRING);
            let is_possible = (field.min_length.unwrap_or(0).max(1)..=LONGEST_STRING).contains(&longest);
            self.holds(is_possible, &at, format!("its lengths must rise, and be from 1 to {LONGEST_STRING}"));
            let has_bounds = field.minimum.or(field.maximum).is_some();
            self.holds(field.kind.is_numeric() || !has_bounds, &at, "only an integer or a number has bounds");
            let bounds = [field.minimum, field.maximum];
            let are_sound = bounds.iter().flatten().all(|bound| is_number_for(&field.kind, *bound))
                && bounds.iter().flatten().is_sorted();
            self.holds(are_sound, &at, "its bounds must rise, and be of its type");
            self.holds(field.kind == Kind::String || field.values.is_empty(), &at, "only a string has `values`");
            let is_an_input = field.input.as_deref().is_none_or(|input| is_of(input, "-"));
            self.holds(is_an_input, &at, "`input` takes the type of an HTML input");
            let fits = field.default.as_ref().is_none_or(|default| !field.list && is_value_for(field, default));
            self.holds(fits, &at, format!("its default is no {} that it may be", field.kind));
        }
    }
}

fn is_value_for(field: &Field, value: &Scalar) -> bool {
    match (value, &field.kind) {
        (Scalar::Boolean(_), kind) => *kind == Kind::Boolean,
        (Scalar::Number(number), kind) if kind.is_numeric() => {
            is_number_for(kind, *number) && [field.minimum, Some(*number), field.maximum].iter().flatten().is_sorted()
        }
        (Scalar::Text(text), Kind::Decimal) => is_of(text, ".-") && text.parse().is_ok_and(f64::is_finite),
        (Scalar::Text(text), kind) if kind.is_text() => {
            let length = u32::try_from(text.chars().count()).ok();
            (field.values.is_empty() || field.values.contains(text))
                && [field.min_length, length, field.max_length].iter().flatten().is_sorted()
        }
        _ => false,
    }
}

fn is_number_for(kind: &Kind, number: f64) -> bool {
    number.is_finite() && (*kind == Kind::Number || number.fract() == 0.0)
}

fn is_simple(field: &Field) -> bool {
    !field.list && !matches!(field.kind, Kind::Named(_) | Kind::Callback)
}

fn is_of(text: &str, others: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && is_of(name, "_") && name.len() <= LONGEST_NAME
}

fn is_path(path: &str) -> bool {
    let is_part = |part: &str| parameter(part).map_or(is_of(part, "_-.~"), is_identifier);
    path.starts_with('/') && !path.contains("//") && path.split('/').all(is_part)
}

fn parameter(part: &str) -> Option<&str> {
    part.strip_prefix('{')?.strip_suffix('}')
}

pub fn path_parameters(path: &str) -> Vec<&str> {
    path.split('/').filter_map(parameter).collect()
}

impl fmt::Display for SpecificationProblems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_slice() {
            [only] => f.write_str(only),
            several => several.iter().try_for_each(|problem| write!(f, "\n  {problem}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(parts: &str) -> String {
        Specification::read(&format!("name: x\n{parts}")).unwrap_err().to_string()
    }

    #[test]
    fn a_refusal_says_where_the_problem_lies() {
        for (parts, expected) in [
            ("resources: {note: {feilds: {}}}", "resources.note.feilds: unknown field `feilds`"),
            ("resources: {note: {fields: {a: strng}}}", "resources.note.fields.a: \"strng\" is no type"),
            ("resources: {note: {fields: {a: {uniq: true}}}}", "unknown field `uniq`"),
            ("resources: {note: {fields: {id: uuid}}}", "resources.note.fields.id: every table gets it"),
            ("resources: {'a; rm -r .': {fields: {a: text}}}", "becomes a name in code"),
            ("tables: {a: {columns: {\"b'); drop\": text}}}", "becomes a name in code"),
            ("tables: {a: {columns: {b: {type: integer, default: x}}}}", "its default is no integer"),
            ("api: {a: {endpoints: {b: {path: '/$(id)'}}}}", "api.a.endpoints.b: its path must be like"),
            ("services: {a: {functions: {sendMail: {}, send_mail: {}}}}", "as another name here is"),
            ("packages: {server: [--registry=x]}", "is no package's name"),
            ("version: 2", "reads version 1"),
        ] {
            assert!(refusal(parts).contains(expected), "{parts}: {}", refusal(parts));
        }
    }

    #[test]
    fn what_is_written_out_is_read_back_the_same() {
        let text = "name: x\napi:\n  a:\n    endpoints:\n      b: {method: POST, path: /b, errors: {409: taken}, response: 'B[]', \
            request: {z: 'text?', y: {type: integer, default: 3}, x: }, code: \"if a:\\n    b\\n\"}";
        let read = Specification::read(text).unwrap();
        assert_eq!(Specification::read(&read.to_yaml().unwrap()).unwrap(), read);
        assert_eq!(Specification::read(&serde_json::to_string(&read).unwrap()).unwrap(), read);
        let Some(Payload::Fields(fields)) = &read.api[0].1.endpoints[0].1.request else { panic!() };
        assert_eq!(fields.names().collect::<Vec<_>>(), ["z", "y", "x"]);
    }
}
