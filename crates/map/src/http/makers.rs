//! Recognises the code that makes an application or a router, in each framework.

use std::collections::BTreeMap;

use super::contract::guard;
use crate::model::Framework;
use crate::program::Program;
use crate::syntax::{Kind, Mark, Node};

/// Each package, its framework, its names for an application, and its names for a router.
const MAKERS: [(&str, Framework, &[&str], &[&str]); 14] = [
    ("fastapi", Framework::FastApi, &["FastAPI"], &["APIRouter"]),
    ("flask", Framework::Flask, &["Flask"], &["Blueprint"]),
    ("express", Framework::Express, &["", "Express", "Application"], &["Router"]),
    ("fastify", Framework::Fastify, &["", "fastify", "Fastify"], &["FastifyInstance"]),
    ("koa", Framework::Koa, &[""], &[]),
    ("koa-router", Framework::Koa, &[], &[""]),
    ("@koa/router", Framework::Koa, &[], &["", "Router"]),
    ("hono", Framework::Hono, &["Hono"], &[]),
    ("net/http", Framework::NetHttp, &["NewServeMux", "ServeMux"], &[]),
    ("github.com/gin-gonic/gin", Framework::Gin, &["Default", "New", "Engine"], &["RouterGroup", "IRouter", "IRoutes"]),
    ("github.com/go-chi/chi", Framework::Chi, &["NewRouter", "NewMux", "Mux"], &["Router"]),
    ("github.com/labstack/echo", Framework::Echo, &["New", "Echo"], &["Group"]),
    ("github.com/gorilla/mux", Framework::Gorilla, &["NewRouter", "Router"], &[]),
    ("github.com/gofiber/fiber", Framework::Fiber, &["New", "App"], &["Router"]),
];

/// What a router's own definition says about it.
#[derive(Clone)]
pub(super) struct RouterTraits {
    pub(super) framework: Framework,
    pub(super) is_application: bool,
    pub(super) prefix: String,
    pub(super) guard: Option<String>,
}

impl RouterTraits {
    pub(super) fn plain(framework: Framework, is_application: bool) -> Self {
        Self { framework, is_application, prefix: String::new(), guard: None }
    }
}

/// The calls that make a router, and the bindings that have a router's type.
pub(super) fn all<'a>(program: &Program<'a>) -> BTreeMap<Node<'a>, RouterTraits> {
    let is_web = |import: Node| MAKERS.iter().any(|(package, ..)| import.text().starts_with(package));
    let (mut all, mut subclasses) = (BTreeMap::new(), BTreeMap::new());
    for file in &program.sources {
        if file.imports().any(is_web) {
            let maker = |call| Some((call, made(program, call, named(&program.callee(call)?)?)));
            all.extend(file.calls().filter_map(maker));
            all.extend(file.all(Kind::Binding).filter_map(|binding| Some((binding, typed(program, binding)?))));
            let subclass = |class| Some((class, program.foreign_bases(class).iter().find_map(|base| named(base))?));
            subclasses.extend(file.all(Kind::Class).filter_map(subclass));
        }
        if file.is_script() {
            let parameters = file.all(Kind::Function).filter_map(plugin_parameter);
            all.extend(parameters.map(|binding| (binding, RouterTraits::plain(Framework::Fastify, false))));
        }
    }
    for (class, details) in subclasses {
        let calls =
            program.calls().filter(|call| Some(call.word()) == class.name() && program.class_of(*call) == Some(class));
        all.extend(calls.map(|call| (call, made(program, call, details.clone()))));
    }
    all
}

/// The router that a name makes, such as `fastapi.APIRouter` or `github.com/go-chi/chi/v5.NewRouter`.
fn named(name: &str) -> Option<RouterTraits> {
    MAKERS.iter().find_map(|(package, framework, applications, routers)| {
        let rest = name
            .strip_prefix(package)
            .filter(|rest| rest.is_empty() || rest.starts_with('.') || rest.starts_with("/v"))?;
        let last_name = rest.rsplit('.').next()?;
        (applications.contains(&last_name) || routers.contains(&last_name))
            .then(|| RouterTraits::plain(*framework, applications.contains(&last_name)))
    })
}

fn made<'a>(program: &Program<'a>, call: Node<'a>, inherited: RouterTraits) -> RouterTraits {
    let prefix = program.any_setting(call, &["prefix", "url_prefix"]).map(|prefix| program.text(prefix));
    let guard = call.entry("dependencies").and_then(|dependencies| guard(program, dependencies));
    RouterTraits { prefix: prefix.unwrap_or_default(), guard, ..inherited }
}

fn typed<'a>(program: &Program<'a>, binding: Node<'a>) -> Option<RouterTraits> {
    let holder = binding.parent().filter(|holder| !holder.has(Mark::Type))?;
    match holder.kind() {
        // The package itself stands for Go's default mux.
        Kind::Alias => (holder.parent()?.text() == "net/http").then(|| RouterTraits::plain(Framework::NetHttp, true)),
        Kind::Assign if holder.assigned().is_some() => None,
        Kind::Assign | Kind::Parameter => named(&program.value(holder.annotation()?).external()?),
        _ => None,
    }
}

fn plugin_parameter(function: Node) -> Option<Node> {
    let declared = || function.parent().and_then(Node::annotation).map_or("", Node::word);
    let binding = function.parameter(0)?.first()?;
    (binding.text() == "fastify" || declared().starts_with("FastifyPlugin")).then_some(binding)
}
