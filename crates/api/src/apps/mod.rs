//! Finds web applications in source, and describes how a test gets hold of one.

mod go;
mod javascript;

use testcraft_domain::Place;

pub use self::go::go_apps;
pub use self::javascript::{js_app, plain_js_app};

/// A web application in the project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct App {
    pub place: Place,
    pub entry: Entry,
}

/// How a test creates an application, in each language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Go(GoEntry),
    JavaScript(JsEntry),
}

/// The expression with which a test builds a Go package's `http.Handler`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct GoEntry {
    pub(crate) package: String,
    /// An expression that makes the handler.
    pub(crate) call: String,
    pub(crate) can_fail: bool,
    /// The import paths that the expression needs.
    pub(crate) imports: Vec<String>,
}

/// The export through which a test gets a JavaScript or TypeScript application.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct JsEntry {
    pub(crate) kind: JsKind,
    /// The export's name, or `None` for a default export and for `module.exports` itself.
    pub(crate) export: Option<String>,
    pub(crate) is_factory: bool,
    pub(crate) is_async: bool,
    pub(crate) is_module: bool,
    /// Whether importing the file starts a server, which no test may do.
    pub listens: bool,
}

/// A JavaScript web framework, as far as it matters for sending a request.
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
