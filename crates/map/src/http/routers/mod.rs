//! Finds applications and routers, and how they are mounted in each other across files.

use std::collections::BTreeMap;

use super::makers::{self, RouterTraits};
use super::{MAX_MOUNT_CHAINS, MountChain, VERBS, paths};
use crate::codebase::is_test;
use crate::imports::below;
use crate::model::{Framework, Mount, Router};
use crate::program::Program;
use crate::syntax::{Kind, Node};
use crate::values::Value;

mod mounting;

pub(crate) use self::mounting::MOUNTS;

/// The methods that return the router that they are called on.
const CHAINED: [&str; 10] =
    ["use", "register", "routes", "all", "route", "addHook", "withTypeProvider", "decorate", "Subrouter", "on"];
/// The project's routers. Each is identified by the call that makes it, or by the binding that receives it.
pub(super) struct Routers<'p, 'a> {
    program: &'p Program<'a>,
    all: BTreeMap<Node<'a>, RouterTraits>,
    links: Vec<Link<'a>>,
    /// A router, the call that guards what is added after it, the path that it is for, and the guard.
    guards: Vec<(Node<'a>, Node<'a>, String, String)>,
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
        let mut routers = Self { program, all: makers::all(program), links: Vec::new(), guards: Vec::new() };
        let mut waiting: Vec<Node> =
            program.sources.iter().filter(|_| !routers.all.is_empty()).flat_map(|file| file.calls()).collect();
        loop {
            let (before, names) =
                (routers.all.len(), routers.all.keys().filter_map(|router| name_of(*router)).collect());
            waiting.retain(|call| routers.link(*call).or_else(|| routers.hand_over(*call, &names)).is_none());
            if routers.all.len() == before {
                return routers;
            }
        }
    }

    pub(super) fn of(&self, node: Node<'a>) -> Option<Node<'a>> {
        self.program.step(|| {
            let value = self.program.value(node);
            let router = match &value {
                Value::External(name) if name == "net/http" => node.binding()?,
                _ => value.node()?,
            };
            let is_chained = || {
                router.is(Kind::Call)
                    && (CHAINED.contains(&router.word()) || VERBS.contains(&router.word()))
                    && router.file.is_script() != (router.word() == "Subrouter")
            };
            if self.all.contains_key(&router) {
                Some(router)
            } else {
                self.of(router.receiver().filter(|_| is_chained())?)
            }
        })
    }

    pub(super) fn framework(&self, router: Node<'a>) -> Option<Framework> {
        Some(self.all.get(&router)?.framework)
    }

    /// Every chain of mounts from an outermost router to what `at` adds to this one.
    pub(super) fn mount_chains(&self, router: Node<'a>, at: Node<'a>, path: &str) -> Vec<MountChain> {
        self.program.step_or_default(|| {
            let details = self.all.get(&router)?;
            let covers = |(guarded, call, prefix, _): &&(Node, Node, String, String)| {
                let is_in_time = details.framework == Framework::Fastify
                    || call.file.path != at.file.path
                    || *call < at
                    || at.holds(*call);
                *guarded == router
                    && is_in_time
                    && (prefix.is_empty() || below(path, prefix.trim_end_matches(['/', '*'])).is_some())
            };
            let guard =
                details.guard.clone().or_else(|| self.guards.iter().find(covers).map(|(.., guard)| guard.clone()));
            let mut mount_chains = Vec::new();
            for link in self.links.iter().filter(|link| link.child == router) {
                // Flask's prefix at registration replaces the blueprint's own.
                let is_replaced = link.at.entry("url_prefix").is_some();
                let prefix = paths::joined(&link.prefix, if is_replaced { "" } else { &details.prefix }, false);
                let outer = self.mount_chains(link.parent, link.at, &paths::joined(&prefix, path, false));
                mount_chains.extend(outer.into_iter().map(|chain| MountChain {
                    prefix: paths::joined(&chain.prefix, &prefix, false),
                    guard: guard.clone().or(link.guard.clone()).or(chain.guard),
                    root: chain.root,
                }));
                mount_chains.truncate(MAX_MOUNT_CHAINS);
            }
            if mount_chains.is_empty() {
                mount_chains.push(MountChain { prefix: details.prefix.clone(), guard, root: self.described(router) });
            }
            Some(mount_chains)
        })
    }

    pub(super) fn listed(&self) -> Vec<Router> {
        let is_named = |router: &&Node| name_of(**router).is_some() && router.inside(Kind::Import).is_none();
        // A test that is handed the application adds nothing to it.
        let is_real = |router: &&Node| router.is(Kind::Call) || !is_test(&router.file.path);
        self.all.keys().filter(is_named).filter(is_real).filter_map(|router| self.described(*router)).collect()
    }

    pub(super) fn mounts(&self) -> Vec<Mount> {
        let mut links: Vec<&Link> = self.links.iter().filter(|link| link.at != link.child).collect();
        links.sort_by_key(|link| link.at);
        let mount = |link: &Link<'a>| Mount {
            at: link.at.location(),
            last_line: link.at.last_line(),
            parent: name_of(link.parent).unwrap_or_default().to_owned(),
            prefix: link.prefix.clone(),
            child: link.child.file.path.clone(),
        };
        links.into_iter().map(mount).collect()
    }

    fn described(&self, router: Node<'a>) -> Option<Router> {
        let RouterTraits { framework, is_application, .. } = *self.all.get(&router)?;
        let function = router.inside(Kind::Function).map(|function| function.name().unwrap_or("default").to_owned());
        let name = name_of(router).unwrap_or_default().to_owned();
        Some(Router { at: router.location(), name, function, framework, is_application })
    }
}

fn name_of(router: Node<'_>) -> Option<&str> {
    router.of(Kind::Binding).map(Node::text).or_else(|| router.name())
}
