//! A column, a parameter or a property, written out or as its type alone.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Fields, is_default};

const SHORTHAND: &str = "A type: string, text, email, integer, bigint, number, decimal, boolean, date, datetime, uuid, \
    callback, or the name of a schema or a class. `[]` after it makes a list, and `?` makes it optional.";
const KINDS: [(&str, Kind); 12] = [
    ("string", Kind::String),
    ("text", Kind::Text),
    ("email", Kind::Email),
    ("integer", Kind::Integer),
    ("bigint", Kind::Bigint),
    ("number", Kind::Number),
    ("decimal", Kind::Decimal),
    ("boolean", Kind::Boolean),
    ("date", Kind::Date),
    ("datetime", Kind::Datetime),
    ("uuid", Kind::Uuid),
    ("callback", Kind::Callback),
];

// A column, a parameter or a property.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(rename = "Field", transform = or_shorthand)]
pub struct Field {
    /// Default: string, or the type of the key that it refers to.
    #[serde(rename = "type")]
    #[schemars(with = "String", default = "String::new", skip_serializing_if = "is_default")]
    pub kind: Kind,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// It may be left out or null.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub list: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub default: Option<Scalar>,
    /// The only strings that it may be.
    #[serde(skip_serializing_if = "is_default")]
    pub values: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub min_length: Option<u32>,
    /// Default for a column of type string or email: 255.
    #[serde(skip_serializing_if = "is_default")]
    pub max_length: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub minimum: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub maximum: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub unique: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub index: bool,
    /// The table to whose `id` this column is a foreign key.
    #[serde(skip_serializing_if = "is_default")]
    pub references: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub on_delete: Option<OnDelete>,
    /// The `type` of its HTML input, in a form.
    #[serde(skip_serializing_if = "is_default")]
    pub input: Option<String>,
}

/// The type of a field.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Kind {
    #[default]
    String,
    Text,
    Email,
    Integer,
    Bigint,
    Number,
    Decimal,
    Boolean,
    Date,
    Datetime,
    Uuid,
    Callback,
    Named(String),
}

// A literal value, such as a field's default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a default is a string, a number, true or false")]
#[schemars(inline)]
pub enum Scalar {
    Boolean(bool),
    Number(f64),
    Text(String),
}

// What happens to a row when the row that it refers to is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnDelete {
    Cascade,
    SetNull,
    Restrict,
}

/// The body of a request or a response.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Payload {
    Typed(Box<Field>),
    Fields(Fields),
}

impl Field {
    pub fn of(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }

    fn from_shorthand(text: &str) -> Result<Self, String> {
        let (rest, optional) = text.strip_suffix('?').map_or((text, false), |rest| (rest, true));
        let (rest, list) = rest.strip_suffix("[]").map_or((rest, false), |rest| (rest, true));
        Ok(Self { optional, list, ..Self::of(rest.to_owned().try_into()?) })
    }
}

impl Kind {
    pub fn is_text(&self) -> bool {
        matches!(self, Self::String | Self::Text | Self::Email)
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Integer | Self::Bigint | Self::Number)
    }
}

impl TryFrom<String> for Kind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_a_class =
            name.starts_with(|c: char| c.is_ascii_uppercase()) && name.chars().all(|c| c.is_ascii_alphanumeric());
        match KINDS.into_iter().find(|(known, _)| *known == name) {
            Some((_, kind)) => Ok(kind),
            None if is_a_class => Ok(Self::Named(name)),
            None if name.ends_with(['?', ']']) => Err(format!(
                "{name:.60?} can stand only alone; beside other keys, write `optional: true` or `list: true`"
            )),
            None => Err(format!("{name:.60?} is no type; there are {}", KINDS.map(|(known, _)| known).join(", "))),
        }
    }
}

impl From<Kind> for String {
    fn from(kind: Kind) -> Self {
        kind.to_string()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Named(name) => name,
            _ => KINDS.iter().find(|(_, kind)| kind == self).map_or("", |(name, _)| name),
        })
    }
}

impl Serialize for Field {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let short =
            format!("{}{}{}", self.kind, if self.list { "[]" } else { "" }, if self.optional { "?" } else { "" });
        match Self::from_shorthand(&short).as_ref() == Ok(self) {
            true => serializer.serialize_str(&short),
            false => Self::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FieldVisitor)
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PayloadVisitor)
    }
}

struct FieldVisitor;
struct PayloadVisitor;

impl<'de> Visitor<'de> for FieldVisitor {
    type Value = Field;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a type such as `string`, or a mapping with a `type`")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Field, E> {
        Field::from_shorthand(text).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Field, A::Error> {
        Field::deserialize(MapAccessDeserializer::new(map))
    }
}

impl<'de> Visitor<'de> for PayloadVisitor {
    type Value = Payload;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the name of a schema, or a mapping of fields")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Payload, E> {
        FieldVisitor.visit_str(text).map(|field| Payload::Typed(field.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Payload, A::Error> {
        Fields::deserialize(MapAccessDeserializer::new(map)).map(Payload::Fields)
    }
}

impl JsonSchema for Payload {
    fn schema_name() -> Cow<'static, str> {
        "Payload".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [shorthand(), generator.subschema_for::<Fields>()] })
    }
}

fn shorthand() -> Schema {
    let kinds = KINDS.map(|(name, _)| name).join("|");
    json_schema!({ "description": SHORTHAND, "type": "string", "pattern": format!(r"^({kinds}|[A-Z][A-Za-z0-9]*)(\[\])?\??$") })
}

fn or_shorthand(schema: &mut Schema) {
    *schema = json_schema!({ "anyOf": [shorthand(), schema] });
}
