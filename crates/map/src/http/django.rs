//! Follows Django's `urlpatterns` through their `include`s.

use std::collections::HashMap;

use super::contract::guard;
use super::{MAX_MOUNT_CHAINS, MountChain, Route, VERBS, paths};
use crate::codebase::File;
use crate::imports::Located;
use crate::model::{ANY_METHOD, Endpoint, Framework, Router};
use crate::program::Program;
use crate::syntax::{Kind, Node};

struct Patterns<'p, 'a> {
    program: &'p Program<'a>,
    /// For a module or a list, the patterns that include it.
    includers: HashMap<Node<'a>, Vec<Node<'a>>>,
    /// The modules that settings name as `ROOT_URLCONF`.
    roots: Vec<Node<'a>>,
}

pub(super) fn endpoints(program: &Program) -> Vec<Endpoint> {
    let has_urls =
        |file: &&&File| file.imports().any(|import| matches!(import.text(), "django.urls" | "django.conf.urls"));
    let all = program.sources.iter().filter(has_urls).flat_map(|file| file.calls()).filter(|call| is_pattern(*call));
    let (includes, routes): (Vec<Node>, Vec<Node>) =
        all.partition(|call| call.argument(1).is_some_and(|view| matches!(view.word(), "include" | "urls")));
    let settings = program.sources.iter().filter_map(|file| file.root()?.value_of("ROOT_URLCONF"));
    let roots = settings.filter_map(|setting| included(program, setting)).collect();
    let mut patterns = Patterns { program, includers: HashMap::new(), roots };
    for call in includes {
        match call.argument(1).and_then(|include| included(program, include.argument(0)?)) {
            Some(inner) => patterns.includers.entry(inner).or_default().push(call),
            None => {
                let prefix = call.argument(0).map(|path| program.text(path)).unwrap_or_default();
                let reason = "what is included here cannot be followed";
                program.unseen_routes(call.location(), prefix.trim_start_matches('^'), reason);
            }
        }
    }
    routes.into_iter().flat_map(|call| patterns.endpoints(call)).collect()
}

fn is_pattern(call: Node) -> bool {
    matches!(call.word(), "path" | "re_path" | "url") && call.receiver().is_none() && call.argument(1).is_some()
}

/// A module's root, or a list.
fn included<'a>(program: &Program<'a>, node: Node<'a>) -> Option<Node<'a>> {
    let has_name = node.is(Kind::List) && node.child(Kind::Text).is_some();
    let node = if has_name { node.first()? } else { node };
    match (program.constant(node), program.value(node)) {
        (Some(name), _) => match program.locator.python.locate(&program.locator.paths, node.file, &name) {
            Located::File(file) => file.root(),
            _ => None,
        },
        (_, crate::values::Value::Module(file)) => file.root(),
        (_, value) => value.node()?.of(Kind::List),
    }
}

impl<'a> Patterns<'_, 'a> {
    fn endpoints(&self, call: Node<'a>) -> Vec<Endpoint> {
        let program = self.program;
        let wrapped: Vec<Node> = std::iter::successors(call.argument(1), |wrapper| {
            wrapper.argument(0).filter(|_| wrapper.word() != "as_view")
        })
        .collect();
        let Some(&innermost) = wrapped.last() else { return Vec::new() };
        let view = innermost.receiver().filter(|_| innermost.word() == "as_view").unwrap_or(innermost);
        let definition = program.value(view).node();
        let decorators: Vec<Node> = definition.into_iter().flat_map(Node::decorators).collect();
        let wrappers = wrapped
            .iter()
            .filter(|wrapper| wrapper.is(Kind::Call) && wrapper.word() != "as_view")
            .filter_map(|wrapper| wrapper.first());
        let mixins = definition.into_iter().flat_map(Node::bases);
        let permissions = definition.and_then(|class| class.value_of("permission_classes"));
        let mut candidates = decorators.iter().copied().chain(wrappers).chain(mixins).chain(permissions);
        let guard = candidates.find_map(|candidate| guard(program, candidate));
        let listed = decorators.iter().find_map(|decorator| match decorator.word() {
            "api_view" | "require_http_methods" => Some(program.texts(decorator.argument(0)?)),
            word => {
                Some(vec![word.strip_prefix("require_").filter(|verb| matches!(*verb, "GET" | "POST"))?.to_owned()])
            }
        });
        let methods =
            listed.or_else(|| self.methods_of(definition?.of(Kind::Class)?)).unwrap_or(vec![ANY_METHOD.into()]);
        let route = Route { at: call, framework: Framework::Django, methods, handler: Some(view), guard };
        self.mount_chains(call).iter().flat_map(|chain| route.endpoints(program, chain, "")).collect()
    }

    /// The methods that a class-based view serves, or `None` if a base class may add more.
    fn methods_of(&self, class: Node<'a>) -> Option<Vec<String>> {
        let adds_none = |base: &String| ["Mixin", ".View", ".APIView"].iter().any(|ending| base.ends_with(ending));
        let is_plain = self.program.foreign_bases(class).iter().all(adds_none);
        let lineage = self.program.lineage(class);
        let defined =
            VERBS.iter().filter(|verb| lineage.iter().any(|ancestor| ancestor.bindings(verb).next().is_some()));
        Some(defined.map(|verb| verb.to_string()).collect::<Vec<_>>()).filter(|methods| is_plain && !methods.is_empty())
    }

    /// Each chain of `include`s that leads to the pattern, with the whole path as its prefix.
    fn mount_chains(&self, pattern: Node<'a>) -> Vec<MountChain> {
        self.program.step_or_default(|| {
            let text = self.program.text(pattern.argument(0)?);
            let text = if pattern.word() == "path" { text } else { from_regex(&text) };
            let includers = pattern.around().find_map(|outer| self.includers.get(&outer)).into_iter().flatten();
            let mut mount_chains: Vec<MountChain> =
                includers.flat_map(|outer| self.mount_chains(*outer)).take(MAX_MOUNT_CHAINS).collect();
            if mount_chains.is_empty() {
                let is_application = self.roots.is_empty() || self.roots.contains(&pattern.file.root()?);
                let (at, name) = (pattern.inside(Kind::Assign).unwrap_or(pattern).location(), "urlpatterns".to_owned());
                let root = Router { at, name, function: None, framework: Framework::Django, is_application };
                mount_chains.push(MountChain { prefix: "/".into(), guard: None, root: Some(root) });
            }
            mount_chains.iter_mut().for_each(|chain| chain.prefix.push_str(&text));
            Some(mount_chains)
        })
    }
}

fn from_regex(pattern: &str) -> String {
    let (mut path, mut rest) =
        (String::new(), pattern.trim_start_matches('^').trim_end_matches('$').trim_end_matches('?'));
    while let Some(first) = rest.chars().next() {
        if let Some((group, after)) = paths::enclosed(rest, '(', ')') {
            let (name, inner) =
                group.strip_prefix("?P<").and_then(|named| named.split_once('>')).unwrap_or(("value", group));
            path.extend(["<", if matches!(inner, ".*" | ".+") { "path:" } else { "" }, name, ">"]);
            rest = after;
        } else {
            path.extend(Some(first).filter(|letter| *letter != '\\'));
            rest = &rest[first.len_utf8()..];
        }
    }
    path.replace(".*", "*")
}
