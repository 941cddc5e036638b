//! Applications, and how a test gets hold of one.

mod go;
mod javascript;

use testcraft_domain::Place;

pub use self::go::go_apps;
pub use self::javascript::{js_app, plain_js_app};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct App {
    pub place: Place,
    pub entry: Entry,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Python(PythonEntry),
    Go(GoEntry),
    JavaScript(JsEntry),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PythonEntry {
    pub kind: PythonKind,
    /// Its canonical dotted name.
    pub module: String,
    pub name: String,
    pub is_factory: bool,
    /// A fixture of the project's own that gives a client, or else one that gives the application.
    pub client_fixture: Option<String>,
    pub app_fixture: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PythonKind {
    FastApi,
    Starlette,
    Flask,
    Django,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct GoEntry {
    pub(crate) package: String,
    /// An expression that makes the handler.
    pub(crate) call: String,
    pub(crate) can_fail: bool,
    /// The paths that the expression needs.
    pub(crate) imports: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct JsEntry {
    pub(crate) kind: JsKind,
    /// None for a default export, and for `module.exports` itself.
    pub(crate) export: Option<String>,
    pub(crate) is_factory: bool,
    pub(crate) is_async: bool,
    pub(crate) is_module: bool,
    /// Importing the file starts a server, which no test may do.
    pub listens: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum JsKind {
    Fastify,
    Hono,
    Koa,
    /// Express, or any function of a request and a response.
    Listener,
    Server,
}
