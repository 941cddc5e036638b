//! What a feature is made of. These comments are the schema's descriptions.

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Body, Field, Fields, Named, Payload, is_default};

// A kind of record, with everything to create, read, update and delete it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Resource {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    pub fields: Fields,
    /// Default: the name in the plural.
    #[serde(skip_serializing_if = "is_default")]
    pub table: Option<String>,
    /// Default: the name in the plural, under the prefix that the project's endpoints have.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// Default: as the project's tables have it.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<Key>,
    /// Whether it has `created_at` and `updated_at`. Default: true.
    #[serde(skip_serializing_if = "is_default")]
    pub timestamps: Option<bool>,
    /// Run before each endpoint: names from `middleware`, or functions that the project exports.
    #[serde(skip_serializing_if = "is_default")]
    pub middleware: Vec<String>,
    /// With middleware: a body that returns the headers with which the tests get past it.
    #[serde(skip_serializing_if = "is_default")]
    pub test_headers: Body,
    /// Default: true if the project has React and the resource has no middleware.
    #[serde(skip_serializing_if = "is_default")]
    pub page: Option<bool>,
}

// The type of a table's `id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    Integer,
    Uuid,
}

// A new database table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Without `id`, which every table gets.
    pub columns: Fields,
    /// Default: as the project's tables have it.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<Key>,
    /// Whether it has `created_at` and `updated_at`. Default: true.
    #[serde(skip_serializing_if = "is_default")]
    pub timestamps: Option<bool>,
    /// Sets of columns that are unique together.
    #[serde(skip_serializing_if = "is_default")]
    pub unique: Vec<Vec<String>>,
    /// Indexes over several columns.
    #[serde(skip_serializing_if = "is_default")]
    pub indexes: Vec<Vec<String>>,
}

// A group of functions that hold the feature's logic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Code for the top of the file.
    #[serde(skip_serializing_if = "is_default")]
    pub helpers: Option<String>,
    pub functions: Named<Function>,
    /// Bodies, by what each shows.
    #[serde(skip_serializing_if = "is_default")]
    pub tests: Named<Body>,
}

// A function of a service, or an action of a context.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Function {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: Fields,
    #[serde(skip_serializing_if = "is_default")]
    pub returns: Option<Field>,
    #[serde(skip_serializing_if = "is_default")]
    pub code: Body,
}

// Code that runs before endpoints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Middleware {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// What it puts on the request.
    #[serde(skip_serializing_if = "is_default")]
    pub provides: Fields,
    /// Paths of the project's, before whose endpoints it is to run.
    #[serde(skip_serializing_if = "is_default")]
    pub applies_to: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub code: Body,
}

// A group of endpoints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Module {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Shapes that fields, requests and responses can name as their type.
    #[serde(skip_serializing_if = "is_default")]
    pub schemas: Named<Fields>,
    /// Code for the top of the handlers' file.
    #[serde(skip_serializing_if = "is_default")]
    pub helpers: Option<String>,
    pub endpoints: Named<Endpoint>,
    /// Code for the top of the tests' file.
    #[serde(skip_serializing_if = "is_default")]
    pub test_helpers: Option<String>,
    /// Bodies, by what each shows.
    #[serde(skip_serializing_if = "is_default")]
    pub tests: Named<Body>,
}

// One HTTP endpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    pub method: Method,
    /// In full, with each parameter as `{name}`.
    pub path: String,
    /// The types of the path's parameters. Default: string.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: Fields,
    #[serde(skip_serializing_if = "is_default")]
    pub query: Fields,
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<Payload>,
    #[serde(skip_serializing_if = "is_default")]
    pub response: Option<Payload>,
    /// Of success. Default: 200.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// What each other status means.
    #[serde(skip_serializing_if = "is_default")]
    pub errors: Named<String>,
    /// Names from `middleware`, or functions that the project exports.
    #[serde(skip_serializing_if = "is_default")]
    pub middleware: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub code: Body,
}

// An HTTP method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "UPPERCASE")]
#[display(rename_all = "UPPERCASE")]
pub enum Method {
    #[default]
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

// A React context, with its state and its actions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Context {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Each is optional, a list, or has a default.
    #[serde(skip_serializing_if = "is_default")]
    pub state: Fields,
    #[serde(skip_serializing_if = "is_default")]
    pub actions: Named<Function>,
}

// A React component.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Component {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Makes it a page, at this path of the router.
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub props: Fields,
    #[serde(skip_serializing_if = "is_default")]
    pub form: Option<Form>,
    /// The component's body or, for a form, what is done with its `values`.
    #[serde(skip_serializing_if = "is_default")]
    pub code: Body,
    /// Bodies, by what each shows.
    #[serde(skip_serializing_if = "is_default")]
    pub tests: Named<Body>,
}

// The form that a component shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Form {
    pub fields: Fields,
    /// The button's label. Default: Save.
    #[serde(skip_serializing_if = "is_default")]
    pub submit: Option<String>,
    /// The prop that holds the values to start with.
    #[serde(skip_serializing_if = "is_default")]
    pub initial: Option<String>,
}
