//! Applications and routers, and how they hang together across files.

use std::collections::{BTreeMap, HashSet};

use testcraft_domain::map::{Framework, Integration, Mount, Router};

use super::contract::guard;
use super::{SOME_ROUTES_UNSEEN, VERBS, Way, paths};
use crate::codebase::is_test;
use crate::imports::{below, joined};
use crate::program::Program;
use crate::syntax::{Kind, Mark, Node};
use crate::values::Value;

/// The methods that add one router to another.
pub(crate) const MOUNTS: [&str; 6] = ["include_router", "register_blueprint", "register", "use", "mount", "route"];
/// Those that return the router that they are called on.
const CHAINED: [&str; 10] =
    ["use", "register", "routes", "all", "route", "addHook", "withTypeProvider", "decorate", "Subrouter", "on"];
const MOST_WAYS: usize = 64;
/// A package; its framework; what makes an application or is the type of one; the same for a mere router.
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

/// Each is known by the call that makes it, or the binding that is handed it.
pub(super) struct Routers<'p, 'a> {
    program: &'p Program<'a>,
    all: BTreeMap<Node<'a>, Own>,
    links: Vec<Link<'a>>,
    /// A router, the call that guards what is added after it, the path that it is for, and the guard.
    guards: Vec<(Node<'a>, Node<'a>, String, String)>,
}

#[derive(Clone)]
struct Own {
    framework: Framework,
    is_application: bool,
    prefix: String,
    guard: Option<String>,
}

struct Link<'a> {
    at: Node<'a>,
    parent: Node<'a>,
    child: Node<'a>,
    prefix: String,
    guard: Option<String>,
}

impl<'p, 'a> Routers<'p, 'a> {
    pub(super) fn find(program: &'p Program<'a>) -> Self {
        let mut routers = Self { program, all: BTreeMap::new(), links: Vec::new(), guards: Vec::new() };
        let is_web = |import: Node| MAKERS.iter().any(|(package, ..)| import.text().starts_with(package));
        for file in &program.sources {
            let has_framework = file.imports().any(is_web);
            if has_framework || file.is_script() {
                let candidates = file
                    .root()
                    .into_iter()
                    .flat_map(Node::all)
                    .filter(|own| own.is(Kind::Binding) || (has_framework && own.is(Kind::Call)));
                routers.all.extend(candidates.filter_map(|own| Some((own, made_by(program, own, has_framework)?))));
            }
        }
        let mut waiting: Vec<Node> =
            program.sources.iter().filter(|_| !routers.all.is_empty()).flat_map(|file| file.calls()).collect();
        loop {
            let (before, names) = (routers.all.len(), routers.all.keys().filter_map(|own| name_of(*own)).collect());
            waiting.retain(|call| routers.link(*call).or_else(|| routers.hand_over(*call, &names)).is_none());
            if routers.all.len() == before {
                return routers;
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn of(&self, node: Node<'a>) -> Option<Node<'a>> {
        self.program.step(|| {
            let value = self.program.value(node);
            let own = match &value {
                Value::External(name) if name == "net/http" => node.binding()?,
                _ => value.node()?,
            };
            let is_chained = || {
                own.is(Kind::Call)
                    && (CHAINED.contains(&own.word()) || VERBS.contains(&own.word()))
                    && own.file.is_script() != (own.word() == "Subrouter")
            };
            if self.all.contains_key(&own) { Some(own) } else { self.of(own.receiver().filter(|_| is_chained())?) }
        })
    }

    pub(super) fn framework(&self, router: Node<'a>) -> Option<Framework> {
        Some(self.all.get(&router)?.framework)
    }

    /// Every way from an outermost router to what `at` adds to this one.
    pub(super) fn ways(&self, router: Node<'a>, at: Node<'a>, path: &str) -> Vec<Way> {
        let found = self.program.step(|| {
            let own = self.all.get(&router)?;
            let covers = |(guarded, call, prefix, _): &&(Node, Node, String, String)| {
                let is_in_time = own.framework == Framework::Fastify
                    || call.file.path != at.file.path
                    || *call < at
                    || at.holds(*call);
                *guarded == router
                    && is_in_time
                    && (prefix.is_empty() || below(path, prefix.trim_end_matches(['/', '*'])).is_some())
            };
            let guard = own.guard.clone().or_else(|| self.guards.iter().find(covers).map(|(.., guard)| guard.clone()));
            let mut ways = Vec::new();
            for link in self.links.iter().filter(|link| link.child == router) {
                // Flask's prefix at registration replaces the blueprint's own.
                let is_replaced = link.at.entry("url_prefix").is_some();
                let prefix = paths::joined(&link.prefix, if is_replaced { "" } else { &own.prefix }, false);
                ways.extend(self.ways(link.parent, link.at, &paths::joined(&prefix, path, false)).into_iter().map(
                    |way| Way {
                        prefix: paths::joined(&way.prefix, &prefix, false),
                        guard: guard.clone().or(link.guard.clone()).or(way.guard),
                        root: way.root,
                    },
                ));
                ways.truncate(MOST_WAYS);
            }
            if ways.is_empty() {
                ways.push(Way { prefix: own.prefix.clone(), guard, root: self.described(router) });
            }
            Some(ways)
        });
        found.unwrap_or_default()
    }

    pub(super) fn listed(&self) -> Vec<Router> {
        let is_named = |own: &&Node| name_of(**own).is_some() && own.inside(Kind::Import).is_none();
        // A test that is handed the application adds nothing to it.
        let is_real = |own: &&Node| own.is(Kind::Call) || !is_test(&own.file.path);
        self.all.keys().filter(is_named).filter(is_real).filter_map(|own| self.described(*own)).collect()
    }

    pub(super) fn mounts(&self) -> Vec<Mount> {
        let mut links: Vec<&Link> = self.links.iter().filter(|link| link.at != link.child).collect();
        links.sort_by_key(|link| link.at);
        let mount = |link: &Link<'a>| Mount {
            at: link.at.spot(),
            last_line: link.at.last_line(),
            parent: name_of(link.parent).unwrap_or_default().to_owned(),
            prefix: link.prefix.clone(),
            child: link.child.file.path.clone(),
        };
        links.into_iter().map(mount).collect()
    }

    fn described(&self, router: Node<'a>) -> Option<Router> {
        let Own { framework, is_application, .. } = *self.all.get(&router)?;
        let function = router.inside(Kind::Function).map(|own| own.name().unwrap_or("default").to_owned());
        Some(Router {
            at: router.spot(),
            name: name_of(router).unwrap_or_default().to_owned(),
            function,
            framework,
            is_application,
        })
    }

    fn add(
        &mut self,
        at: Node<'a>,
        parent: Node<'a>,
        child: Node<'a>,
        prefix: String,
        guard: Option<String>,
    ) -> Option<()> {
        let framework = self.framework(parent)?;
        // What a test mounts for itself is not served.
        if child != parent && (!is_test(&at.file.path) || is_test(&child.file.path)) {
            self.all.entry(child).or_insert(Own {
                framework,
                is_application: false,
                prefix: String::new(),
                guard: None,
            });
            self.links.push(Link { at, parent, child, prefix, guard });
        }
        Some(())
    }

    /// A function of the project's that is called with a router.
    fn hand_over(&mut self, call: Node<'a>, names: &HashSet<&str>) -> Option<()> {
        let mut likely =
            call.arguments().enumerate().filter(|(_, own)| names.contains(own.word()) || own.word() == "Group");
        let (position, parent) = likely.find_map(|(position, own)| Some((position, self.of(own)?)))?;
        let function = self.program.made(call.first()?, Kind::Function)?;
        let is_method = function.parameter(0)?.first()?.text() == "self";
        self.add(call, parent, function.parameter(position + usize::from(is_method))?.first()?, String::new(), None)
    }

    /// Says whether the call was one that mounts, derives or guards.
    fn link(&mut self, call: Node<'a>) -> Option<()> {
        let (program, word) = (self.program, call.word());
        let derives =
            matches!(word, "Group" | "Route" | "PathPrefix" | "With" | "basePath" | "route") && !call.file.is_python();
        if !(derives
            || MOUNTS.contains(&word)
            || matches!(word, "Use" | "Mount" | "Handle" | "addHook" | "add_middleware" | "prefix"))
        {
            return None;
        }
        let parent = self.of(call.receiver()?)?;
        let first = call.argument(0);
        let is_path = |own: &Node<'a>| {
            word != "addHook"
                && program
                    .value(*own)
                    .node()
                    .is_some_and(|own| matches!(own.kind(), Kind::Text | Kind::Join | Kind::Binary))
        };
        let path = ["prefix", "url_prefix"].iter().find_map(|key| program.setting(call, key)).or(first.filter(is_path));
        let prefix = path.map(|path| program.text(path)).unwrap_or_default();
        let others: Vec<Node> = call.arguments().filter(|own| Some(*own) != path).collect();
        let children: Vec<Node> = others
            .iter()
            .filter_map(|own| {
                self.of(own
                    .of(Kind::Call)
                    .filter(|own| own.word() == "StripPrefix")
                    .and_then(|own| own.argument(1))
                    .unwrap_or(*own))
            })
            .collect();
        let listed = call.entry("dependencies").into_iter().flat_map(Node::children);
        let guard = others
            .iter()
            .copied()
            .filter(|own| self.of(*own).is_none())
            .chain(listed)
            .find_map(|own| guard(program, own));
        match word {
            "register" => return self.plugin(call, parent, prefix),
            "prefix" => self.all.get_mut(&parent)?.prefix = prefix,
            "Handle" => {
                let stripped =
                    call.argument(1).filter(|own| own.word() == "StripPrefix").and_then(|own| own.argument(0));
                self.add(
                    call,
                    parent,
                    *children.first()?,
                    stripped.map(|own| program.text(own)).unwrap_or_default(),
                    None,
                )?;
            }
            _ if !children.is_empty() => children
                .into_iter()
                .try_for_each(|child| self.add(call, parent, child, prefix.clone(), guard.clone()))?,
            "route" if path.is_none() || !others.is_empty() => return None,
            _ if derives => match others
                .last()
                .and_then(|own| program.made(*own, Kind::Function))
                .filter(|_| self.framework(parent) == Some(Framework::Chi) && word != "With")
            {
                Some(function) => self.add(call, parent, function.parameter(0)?.first()?, prefix, None)?,
                None => self.add(call, parent, call, prefix, guard)?,
            },
            _ => {
                let is_middleware = |own: &Node<'a>| {
                    let value = program.value(*own);
                    let is_foreign = value.node().and_then(|own| program.callee(own)).is_some() && path.is_none();
                    is_foreign || program.function(*own).is_some() || (value.external().is_some() && path.is_none())
                };
                let is_mount = !matches!(word, "use" | "Use" | "addHook" | "add_middleware")
                    || (word == "use" && !others.iter().all(is_middleware));
                if is_mount && !others.iter().any(|own| matches!(own.word(), "static" | "StaticFiles")) {
                    self.note_unseen(call);
                }
                self.guards.extend(guard.map(|guard| (parent, call, prefix, guard)));
            }
        }
        Some(())
    }

    /// Fastify's plugins are functions, which are handed a router of their own.
    fn plugin(&mut self, call: Node<'a>, parent: Node<'a>, prefix: String) -> Option<()> {
        let (program, plugin) = (self.program, call.argument(0)?);
        let default =
            |value: Value<'a>| if let Value::Module(_) = value { program.member(&value, "default") } else { value };
        let handed = |own: Node<'a>| program.function(own)?.parameter(0)?.first();
        match default(program.value(plugin)) {
            Value::External(name) if name.contains("autoload") => {
                let named = program
                    .setting(call, "dir")
                    .and_then(|own| program.value(own).node())
                    .into_iter()
                    .flat_map(|own| own.within(Kind::Text));
                let folder = joined(call.file.folder(), &named.map(Node::text).collect::<Vec<_>>().join("/"))?;
                let base = program
                    .setting(call, "options")
                    .and_then(|own| program.option(own, "prefix"))
                    .map(|own| program.text(own));
                for file in program.scripts().filter(|file| !is_test(&file.path)) {
                    let Some(rest) = below(file.folder(), &folder) else { continue };
                    if let Some(child) = program.member(&Value::Module(file), "default").node().and_then(handed) {
                        let rest = format!("/{rest}").replace("/_", "/:");
                        self.add(
                            call,
                            parent,
                            child,
                            paths::joined(base.as_deref().unwrap_or_default(), &rest, false),
                            None,
                        )?;
                    }
                }
            }
            Value::External(_)
                if prefix.is_empty() && plugin.of(Kind::Name).is_none_or(|own| own.binding().is_some()) => {}
            value => match value.node().and_then(handed) {
                Some(child) => {
                    let is_shared = value
                        .node()
                        .and_then(|own| program.callee(own))
                        .is_some_and(|name| name.starts_with("fastify-plugin"));
                    self.add(call, parent, child, if is_shared { String::new() } else { prefix }, None)?;
                }
                None => self.note_unseen(call),
            },
        }
        Some(())
    }

    fn note_unseen(&self, call: Node<'a>) {
        self.program.unknown(
            call.spot(),
            Integration::Api,
            format!("{SOME_ROUTES_UNSEEN}: what is mounted here cannot be followed"),
        );
    }
}

fn name_of(router: Node<'_>) -> Option<&str> {
    router.of(Kind::Binding).map(Node::text).or_else(|| router.name())
}

/// A call of a framework's, or a binding that has the type of its routers.
fn made_by<'a>(program: &Program<'a>, node: Node<'a>, has_framework: bool) -> Option<Own> {
    let plain = |framework, is_application| Some(Own { framework, is_application, prefix: String::new(), guard: None });
    let name = match node.parent().filter(|_| node.is(Kind::Binding)) {
        Some(holder) if holder.is(Kind::Alias) => {
            return plain(Framework::NetHttp, true)
                .filter(|_| holder.parent().is_some_and(|own| own.text() == "net/http"));
        }
        Some(holder) if holder.is(Kind::Parameter) && node.file.is_script() => {
            let function = holder.parent()?;
            let is_typed_plugin = || {
                function.parent().and_then(Node::annotation).is_some_and(|own| own.word().starts_with("FastifyPlugin"))
            };
            if function.parameter(0) == Some(holder) && (node.text() == "fastify" || is_typed_plugin()) {
                return plain(Framework::Fastify, false);
            }
            program.value(holder.annotation().filter(|_| has_framework)?).external()?
        }
        Some(holder)
            if has_framework
                && !holder.has(Mark::Type)
                && !holder.is(Kind::Function)
                && (holder.is(Kind::Parameter) || holder.assigned().is_none()) =>
        {
            program.value(holder.annotation()?).external()?
        }
        Some(_) => return None,
        None => program.callee(node)?,
    };
    let (_, framework, applications, routers, own) =
        MAKERS.iter().find_map(|(package, framework, applications, routers)| {
            let rest = name.strip_prefix(package)?;
            let rest = if rest.starts_with("/v") {
                rest.split_once('.')?.1
            } else if rest.is_empty() {
                rest
            } else {
                rest.strip_prefix('.')?
            };
            Some((package, *framework, applications, routers, rest.rsplit('.').next()?))
        })?;
    let is_application = applications.contains(&own);
    let prefix =
        ["prefix", "url_prefix"].iter().find_map(|key| program.setting(node, key)).map(|own| program.text(own));
    let guard = node.entry("dependencies").into_iter().flat_map(Node::children).find_map(|own| guard(program, own));
    (is_application || routers.contains(&own)).then(|| Own {
        framework,
        is_application,
        prefix: prefix.unwrap_or_default(),
        guard,
    })
}
