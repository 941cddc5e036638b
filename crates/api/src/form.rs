//! Reads the forms of an HTML page as request bodies.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use serde_json::{Map, Value, json};
use testcraft_domain::text::decode_verbatim;

use crate::operation::BodySpec;
use crate::request::FORM;
use crate::spec::Documents;

/// Parts of the names of hidden fields that hold a CSRF token.
const TOKEN_NAMES: [&str; 4] = ["csrf", "xsrf", "_token", "verificationtoken"];

/// A form whose method is POST.
#[derive(Default)]
pub(crate) struct Form {
    /// The path that it is sent to, which is empty for its own page.
    pub(crate) action: String,
    /// The schema of each field that a person or the page fills in.
    pub(crate) fields: Map<String, Value>,
    required: Vec<String>,
    /// The name of the field that holds its CSRF token.
    pub(crate) token: Option<String>,
    needs_a_file: bool,
}

pub(crate) fn forms(page: &str) -> Vec<Form> {
    let mut emitter = DefaultEmitter::default();
    // Otherwise the text of a script would be read as tags.
    emitter.naively_switch_states(true);
    let (mut forms, mut open, mut select) = (Vec::new(), None::<Form>, String::new());
    for token in Tokenizer::new_with_emitter(page, emitter).flatten() {
        match (token, &mut open) {
            (Token::StartTag(tag), _) if *tag.name == b"form" => {
                let action = attribute(&tag, "action").unwrap_or_default();
                let action = action.split(['?', '#']).next().filter(|path| *path != ".").unwrap_or_default().to_owned();
                let is_posted = attribute(&tag, "method").is_some_and(|method| method.eq_ignore_ascii_case("post"));
                forms.extend(std::mem::replace(&mut open, is_posted.then(|| Form { action, ..Form::default() })));
            }
            (Token::EndTag(tag), _) if *tag.name == b"form" => forms.extend(open.take()),
            (Token::StartTag(tag), Some(form)) if *tag.name == b"option" => form.add_choice(&select, &tag),
            (Token::StartTag(tag), Some(form)) if [&b"input"[..], b"textarea", b"select"].contains(&&tag.name[..]) => {
                select = attribute(&tag, "name").unwrap_or_default();
                form.add(&select, &tag);
            }
            _ => {}
        }
    }
    forms.into_iter().chain(open).collect()
}

impl Form {
    /// Whether it goes to `target`, if it stands on the page at `page`.
    pub(crate) fn posts_to(&self, target: &str, page: &str) -> bool {
        let path = |address: &'_ str| address.split('?').next().unwrap_or_default().to_owned();
        let action = self.action.split_once("://").and_then(|(_, rest)| rest.find('/').map(|at| &rest[at..]));
        let action = action.unwrap_or(&self.action);
        path(if action.is_empty() { page } else { action }) == path(target)
    }

    /// The form as a body. The example has every field, since a server may require more than its page says.
    pub(crate) fn payload(&self, documents: &Documents) -> BodySpec {
        let example = self.fields.iter().map(|(name, schema)| (name, documents.example(schema, name)));
        let all = Vec::from_iter(self.fields.keys().cloned());
        let required = if self.required.is_empty() { &all } else { &self.required };
        BodySpec {
            media_type: if self.needs_a_file { "multipart/form-data" } else { FORM }.to_owned(),
            is_required: true,
            schema: json!({ "type": "object", "properties": self.fields, "required": required }),
            example: Some(Value::from_iter(example)),
        }
    }

    fn add(&mut self, name: &str, tag: &StartTag<()>) {
        let (kind, is_required) =
            (attribute(tag, "type").unwrap_or_default().to_lowercase(), attribute(tag, "required").is_some());
        let is_token = kind == "hidden" && TOKEN_NAMES.iter().any(|sign| name.to_lowercase().contains(sign));
        if is_token {
            self.token = Some(name.to_owned());
        }
        self.needs_a_file |= kind == "file" && is_required;
        let is_button = ["submit", "button", "reset", "image"].contains(&&*kind);
        if name.is_empty() || is_token || is_button || kind == "file" || attribute(tag, "disabled").is_some() {
            return;
        }
        self.fields.entry(name).or_insert_with(|| schema_of(&kind, tag));
        if is_required && !self.required.iter().any(|known| known == name) {
            self.required.push(name.to_owned());
        }
        if kind == "radio" {
            self.add_choice(name, tag);
        }
    }

    /// Adds an option's value to its field. An empty value means that nothing is chosen, and is skipped.
    fn add_choice(&mut self, name: &str, tag: &StartTag<()>) {
        let value = attribute(tag, "value").filter(|value| !value.is_empty());
        if let Some((schema, value)) = self.fields.get_mut(name).zip(value) {
            schema["enum"] = crate::spec::items(&schema["enum"]).cloned().chain([value.into()]).collect();
        }
    }
}

fn schema_of(kind: &str, tag: &StartTag<()>) -> Value {
    let number = |name: &str| attribute(tag, name)?.parse::<f64>().ok().filter(|number| number.is_finite());
    let mut schema = match kind {
        "number" | "range" => json!({ "type": "number", "minimum": number("min"), "maximum": number("max") }),
        "checkbox" => json!({ "type": "string", "example": attribute(tag, "value").unwrap_or("on".into()) }),
        "hidden" => json!({ "type": "string", "example": attribute(tag, "value").unwrap_or_default() }),
        "datetime-local" => json!({ "type": "string", "example": "2024-03-15T10:30" }),
        "time" => json!({ "type": "string", "example": "10:30" }),
        _ => json!({
            "type": "string",
            "format": kind,
            "minLength": number("minlength"),
            "maxLength": number("maxlength"),
            "pattern": attribute(tag, "pattern").map(|pattern| format!("^(?:{pattern})$")),
        }),
    };
    schema.as_object_mut().into_iter().for_each(|keywords| keywords.retain(|_, value| !value.is_null()));
    schema
}

fn attribute(tag: &StartTag<()>, name: &str) -> Option<String> {
    tag.attributes.get(name.as_bytes()).map(|value| decode_verbatim(value))
}
