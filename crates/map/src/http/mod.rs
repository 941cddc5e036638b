//! Finds the endpoints, and the calls that reach them.

mod calls;
mod contract;
mod conventions;
mod django;
mod makers;
mod paths;
mod reach;
mod routers;
mod routes;
mod unseen;

pub(crate) use self::paths::{matches, normalised};
pub(crate) use self::routers::MOUNTS;
use crate::model::{Endpoint, Framework, ProjectMap, Router};
use crate::program::Program;
use crate::syntax::Node;

/// How many chains of mounts are followed to one route, where routers are mounted more than once.
const MAX_MOUNT_CHAINS: usize = 64;
const VERBS: [&str; 7] = ["get", "post", "put", "patch", "delete", "head", "options"];

/// An endpoint as it is written.
struct Route<'a> {
    /// The call or decorator that adds it and holds its options, or else the export that serves it.
    at: Node<'a>,
    framework: Framework,
    methods: Vec<String>,
    handler: Option<Node<'a>>,
    guard: Option<String>,
}

/// One chain of mounts above a route, and what it adds to the route.
#[derive(Clone, Default)]
struct MountChain {
    prefix: String,
    guard: Option<String>,
    root: Option<Router>,
}

pub(crate) fn add(program: &Program, map: &mut ProjectMap) {
    let routers = routers::Routers::find(program);
    let mut endpoints = routes::endpoints(program, &routers);
    endpoints.extend(django::endpoints(program));
    endpoints.extend(conventions::endpoints(program));
    endpoints.sort_by(|a, b| (&a.at, &a.path, &a.method).cmp(&(&b.at, &b.path, &b.method)));
    endpoints.dedup_by(|a, b| (&a.at, &a.path, &a.method) == (&b.at, &b.path, &b.method));
    for endpoint in endpoints.iter().filter(|endpoint| !endpoint.is_path_known()) {
        program.unseen_routes(endpoint.at.clone(), &endpoint.path, "the path of this route is computed");
    }
    (map.routers, map.mounts, map.endpoints) = (routers.listed(), routers.mounts(), endpoints);
    let reach = reach::Index::new(program, map);
    map.calls = calls::all(program, &routers).into_iter().map(|call| reach.resolved(call)).collect();
}

impl<'a> Route<'a> {
    fn endpoints(&self, program: &Program<'a>, chain: &MountChain, path: &str) -> Vec<Endpoint> {
        let keeps_slash = self.at.file.is_python();
        let (path, parameters) = normalised(&paths::joined(&chain.prefix, path, keeps_slash));
        let function = self.handler.and_then(|handler| program.function(handler));
        let named = function
            .filter(|function| !self.at.holds(*function) || self.at == *function)
            .or_else(|| program.class_of(program.value(self.handler?).node()?));
        let mut endpoint = Endpoint {
            at: self.at.location(),
            framework: self.framework,
            method: String::new(),
            path,
            handler: named.and_then(Node::named),
            root: chain.root.clone(),
            path_parameters: parameters,
            query: Vec::new(),
            body: Default::default(),
            response: Default::default(),
            status: None,
            authentication: self.guard.clone().or(chain.guard.clone()),
        };
        contract::add(program, self, function, &mut endpoint);
        self.methods.iter().map(|method| Endpoint { method: method.to_uppercase(), ..endpoint.clone() }).collect()
    }
}
