//! Routers, endpoints and the requests that reach them.

use derive_more::Display;
use testcraft_domain::RepoPath;

use super::{Field, Location, Named, Shape};

/// Stands in a path for what could not be worked out.
pub const UNKNOWN_PART: &str = "{?}";
/// The method of a route that takes them all.
pub const ANY_METHOD: &str = "ANY";

/// A web framework whose routes are recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display(rename_all = "lowercase")]
pub enum Framework {
    FastApi,
    Flask,
    Django,
    Express,
    Fastify,
    Koa,
    Hono,
    Nest,
    Next,
    #[display("net/http")]
    NetHttp,
    Gin,
    Chi,
    Echo,
    Gorilla,
    Fiber,
}

/// An application, a router, a blueprint or a plugin: whatever routes are added to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Router {
    pub at: Location,
    /// Its variable or parameter.
    pub name: String,
    /// The function that makes it or is handed it; none at the top of a file.
    pub function: Option<String>,
    pub framework: Framework,
    /// It serves by itself, and need not be mounted.
    pub is_application: bool,
}

/// A statement that adds one router to another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mount {
    pub at: Location,
    pub last_line: u32,
    /// The variable that it is added to.
    pub parent: String,
    pub prefix: String,
    /// Where the added router is defined.
    pub child: RepoPath,
}

/// A method and a path that the project serves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub at: Location,
    pub framework: Framework,
    /// In capitals, or `ANY_METHOD`.
    pub method: String,
    /// With every prefix, and each parameter as `{name}`. It may hold `UNKNOWN_PART`.
    pub path: String,
    /// None for a function without a name.
    pub handler: Option<Named>,
    /// The outermost router that it is reached through. Unless that is an application, nothing was seen to serve it.
    pub root: Option<Router>,
    pub path_parameters: Vec<Field>,
    pub query: Vec<Field>,
    pub body: Shape,
    pub response: Shape,
    /// The status of success, where the code states one.
    pub status: Option<u16>,
    /// The middleware, dependency or decorator that guards it.
    pub authentication: Option<String>,
}

/// A request that the project's code makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiCall {
    pub at: Location,
    /// In capitals; none if it is computed.
    pub method: Option<String>,
    /// Without host or query. It may hold `UNKNOWN_PART`.
    pub path: String,
    pub body: Shape,
    /// The fields that it reads of the answer.
    pub reads: Vec<String>,
    /// None if that cannot be seen.
    pub sends_credentials: Option<bool>,
    pub handles_errors: bool,
    pub reach: Reach,
}

/// Where a request goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Positions in the map's endpoints.
    Endpoints(Vec<usize>),
    /// These have its path, and none has its method.
    OtherMethods(Vec<usize>),
    Nothing,
    /// Another host.
    External,
    Unknown,
}

impl Endpoint {
    pub fn is_path_known(&self) -> bool {
        !self.path.contains(UNKNOWN_PART)
    }

    pub fn is_served(&self) -> bool {
        self.root.as_ref().is_none_or(|root| root.is_application)
    }
}
