//! Reads the calls that add one router to another, derive one from another, or guard one.

use std::collections::HashSet;

use super::{Link, Routers};
use crate::codebase::is_test;
use crate::http::contract::guard;
use crate::http::makers::RouterTraits;
use crate::http::paths;
use crate::imports::{below, joined};
use crate::model::Framework;
use crate::syntax::{Kind, Node};
use crate::values::Value;

/// The methods that add one router to another.
pub(crate) const MOUNTS: [&str; 6] = ["include_router", "register_blueprint", "register", "use", "mount", "route"];
const GO_MOUNTS: [&str; 2] = ["Mount", "Handle"];
const DERIVES: [&str; 6] = ["Group", "Route", "PathPrefix", "With", "basePath", "route"];
const GUARDS: [&str; 4] = ["use", "Use", "addHook", "add_middleware"];

impl<'a> Routers<'_, 'a> {
    /// Says whether the call was one that mounts, derives or guards.
    pub(super) fn link(&mut self, call: Node<'a>) -> Option<()> {
        let (program, word) = (self.program, call.word());
        if ![&MOUNTS[..], &GO_MOUNTS, &DERIVES, &GUARDS, &["prefix"]].iter().any(|words| words.contains(&word)) {
            return None;
        }
        let parent = self.of(call.receiver()?)?;
        let path = self.path_of(call);
        let prefix = path.map(|path| program.text(path)).unwrap_or_default();
        let named = ["router", "blueprint", "app"].into_iter().filter_map(|key| call.entry(key));
        let others: Vec<Node> = call.arguments().chain(named).filter(|argument| Some(*argument) != path).collect();
        let children: Vec<Node> =
            others.iter().flat_map(|argument| self.each_of(*argument)).filter_map(|child| self.of(child)).collect();
        let middleware = others.iter().copied().filter(|argument| self.of(*argument).is_none());
        let guard = middleware.chain(call.entry("dependencies")).find_map(|candidate| guard(program, candidate));
        match word {
            "register" => self.plugin(call, parent, prefix)?,
            "prefix" => self.all.get_mut(&parent)?.prefix = prefix,
            "Handle" => {
                let stripped = others.first()?.argument(0).filter(|_| others[0].word() == "StripPrefix");
                let prefix = stripped.map(|path| program.text(path)).unwrap_or_default();
                self.add(call, parent, *children.first()?, prefix, None)?;
            }
            _ if !children.is_empty() => children
                .into_iter()
                .try_for_each(|child| self.add(call, parent, child, prefix.clone(), guard.clone()))?,
            // It adds one endpoint.
            "route" if call.file.is_python() || path.is_none() || !others.is_empty() => return None,
            _ if DERIVES.contains(&word) => {
                let is_callback = self.framework(parent) == Some(Framework::Chi) && word != "With";
                match others.last().and_then(|last| program.made(*last, Kind::Function)).filter(|_| is_callback) {
                    Some(function) => self.add(call, parent, function.parameter(0)?.first()?, prefix, None)?,
                    None => self.add(call, parent, call, prefix, guard)?,
                }
            }
            _ => {
                let may_mount = !GUARDS.contains(&word)
                    || (word == "use" && !others.iter().all(|argument| self.is_middleware(*argument, path.is_some())));
                if may_mount && !others.iter().any(|argument| matches!(argument.word(), "static" | "StaticFiles")) {
                    self.note_unseen(call, &prefix);
                }
                self.guards.extend(guard.map(|guard| (parent, call, prefix, guard)));
            }
        }
        Some(())
    }

    fn path_of(&self, call: Node<'a>) -> Option<Node<'a>> {
        let is_text = |value: Node| matches!(value.kind(), Kind::Text | Kind::Join | Kind::Binary);
        // What stands before a router is its path, however it is made.
        let stands_before = |argument: Node<'a>| {
            let takes_path = !matches!(call.word(), "use" | "register") && call.argument(1).is_some();
            argument.is(Kind::Member) && takes_path && self.of(argument).is_none()
        };
        let is_path =
            |argument: &Node<'a>| self.program.value(*argument).node().is_some_and(is_text) || stands_before(*argument);
        let first = call.argument(0).filter(|_| call.word() != "addHook").filter(is_path);
        self.program.any_setting(call, &["prefix", "url_prefix"]).or(first)
    }

    /// What a loop's variable goes through, or what `StripPrefix` is given; else the expression itself.
    fn each_of(&self, node: Node<'a>) -> Vec<Node<'a>> {
        let around = self.program.made(node, Kind::Binding).and_then(|binding| binding.under(Kind::Branch));
        match around.and_then(|branch| branch.children().take(2).find_map(|child| self.program.made(child, Kind::List)))
        {
            Some(list) => list.children().collect(),
            None => vec![node.argument(1).filter(|_| node.word() == "StripPrefix").unwrap_or(node)],
        }
    }

    /// A third-party value is taken for middleware unless it has a path of its own.
    fn is_middleware(&self, node: Node<'a>, has_path: bool) -> bool {
        let value = self.program.value(node);
        let is_foreign = value.node().map_or(value.external(), |maker| self.program.callee(maker)).is_some();
        (is_foreign && !has_path) || self.program.function(node).is_some()
    }

    /// Fastify's plugins are functions, which are handed a router of their own.
    fn plugin(&mut self, call: Node<'a>, parent: Node<'a>, prefix: String) -> Option<()> {
        let (program, plugin) = (self.program, call.argument(0)?);
        let default =
            |value: Value<'a>| if let Value::Module(_) = value { program.member(&value, "default") } else { value };
        let handed = |plugin_function: Node<'a>| program.function(plugin_function)?.parameter(0)?.first();
        match default(program.value(plugin)) {
            Value::External(name) if name.contains("autoload") => {
                let named = program.setting(call, "dir").and_then(|folder| program.value(folder).node());
                let parts: Vec<&str> =
                    named.into_iter().flat_map(|value| value.within(Kind::Text)).map(Node::text).collect();
                let folder = joined(call.file.folder(), &parts.join("/"))?;
                let base = program.setting(call, "options").and_then(|options| program.option(options, "prefix"));
                let base = base.map(|prefix| program.text(prefix)).unwrap_or_default();
                for file in program.scripts().filter(|file| !is_test(&file.path)) {
                    let Some(rest) = below(file.folder(), &folder) else { continue };
                    if let Some(child) = program.member(&Value::Module(file), "default").node().and_then(handed) {
                        let rest = format!("/{rest}").replace("/_", "/:");
                        self.add(call, parent, child, paths::joined(&base, &rest, false), None)?;
                    }
                }
            }
            Value::External(_)
                if prefix.is_empty() && plugin.of(Kind::Name).is_none_or(|name| name.binding().is_some()) => {}
            value => match value.node().and_then(handed) {
                Some(child) => {
                    let maker = value.node().and_then(|maker| program.callee(maker));
                    let is_shared = maker.is_some_and(|name| name.starts_with("fastify-plugin"));
                    self.add(call, parent, child, if is_shared { String::new() } else { prefix }, None)?;
                }
                None => self.note_unseen(call, &prefix),
            },
        }
        Some(())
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
            self.all.entry(child).or_insert(RouterTraits::plain(framework, false));
            self.links.push(Link { at, parent, child, prefix, guard });
        }
        Some(())
    }

    /// Follows a router into a function of the project that is called with it.
    pub(super) fn hand_over(&mut self, call: Node<'a>, names: &HashSet<&str>) -> Option<()> {
        let mut likely = call
            .arguments()
            .enumerate()
            .filter(|(_, argument)| names.contains(argument.word()) || argument.word() == "Group");
        let (position, parent) = likely.find_map(|(position, argument)| Some((position, self.of(argument)?)))?;
        let function = self.program.made(call.first()?, Kind::Function)?;
        let is_method = function.parameter(0)?.first()?.text() == "self";
        self.add(call, parent, function.parameter(position + usize::from(is_method))?.first()?, String::new(), None)
    }

    fn note_unseen(&self, call: Node<'a>, prefix: &str) {
        self.program.unseen_routes(call.location(), prefix, "what is mounted here cannot be followed");
    }
}
