//! Finds the application that a JavaScript or TypeScript file exports, or the function that makes it.

use testcraft_domain::{Place, RepoPath};
use testcraft_polyglot::Repository;
use testcraft_polyglot::js::{Module, has_module_syntax, is_function_or_method, parameters};
use testcraft_polyglot::syntax::{
    Dialect, Parsed, ancestors, descendants, field_or_self, first_argument, has_token, line_of, parts, parts_of,
    unquoted, unwrapped,
};
use tree_sitter::Node;

use super::{App, Entry, JsEntry, JsKind};

/// Each framework, with the package that a file must import to use it.
const FRAMEWORKS: [(&str, JsKind); 5] = [
    ("fastify", JsKind::Fastify),
    ("hono", JsKind::Hono),
    ("koa", JsKind::Koa),
    ("express", JsKind::Listener),
    ("http", JsKind::Server),
];

/// Only the file itself is read, and none that it imports.
const NO_FILES: Repository = Repository { files: &[], read: &|_| String::new() };

/// A function or a value at the top of a file, with its name. What is exported in place may have none.
type Named<'a> = (&'a str, Node<'a>);

/// The application that the file makes with a known framework.
pub fn js_app(path: &RepoPath, text: &str) -> Option<App> {
    let parsed = &Parsed::new(Dialect::of(path)?, text);
    let imported = Vec::from_iter(parsed.nodes().filter_map(|node| specifier(parsed, node)));
    let (_, kind) = FRAMEWORKS.into_iter().find(|(package, kind)| {
        imported.iter().any(|from| from.ends_with(package)) && parsed.nodes().any(|node| makes(parsed, node, *kind))
    })?;
    let module = &Module::new(path, parsed, NO_FILES);
    let values = values(module);
    let is_builder = |(_, value): &&Named| descendants(*value).any(|node| makes(parsed, node, kind));
    let builders: Vec<&Named> = values.iter().filter(is_builder).collect();
    let is_usable = |(_, value): &&Named| {
        !is_function_or_method(*value) || needs_no_arguments(parsed, *value) && returned(*value).next().is_some()
    };
    // As in `export const app = build(settings)`.
    let is_made = |(_, value): &&Named| {
        leading_callees(*value).any(|callee| builders.iter().any(|(name, _)| *name == parsed.of(callee)))
    };
    let mut candidates = builders.iter().copied().rev().filter(is_usable).chain(values.iter().filter(is_made));
    candidates.find_map(|&(name, value)| app(module, (name, value), kind, is_function_or_method(value)))
}

/// An application without a framework: a function of a request and a response, or a function that returns one.
pub fn plain_js_app(path: &RepoPath, text: &str) -> Option<App> {
    let parsed = &Parsed::new(Dialect::of(path)?, text);
    let module = &Module::new(path, parsed, NO_FILES);
    let values = values(module);
    let is_handler = |function: Node| {
        let names = parameters(function).into_iter().map(|parameter| parsed.field(parameter, "pattern"));
        matches!(Vec::from_iter(names)[..], ["req" | "request", "res" | "response"])
    };
    let reads_a_url = |(_, value): &&Named| {
        is_function_or_method(*value) && descendants(*value).any(|node| parsed.field(node, "property") == "url")
    };
    values.iter().filter(reads_a_url).find_map(|&(name, function)| {
        let is_factory = needs_no_arguments(parsed, function) && returned(function).any(is_handler);
        app(module, (name, function), JsKind::Listener, is_factory).filter(|_| is_factory || is_handler(function))
    })
}

/// What the file defines, assigns to a variable or exports at its top level, in the order of the text.
fn values<'a>(module: &'a Module) -> Vec<Named<'a>> {
    let parsed = module.parsed;
    let assigned = expression_statements(parsed).filter_map(|expression| {
        let target = expression.child_by_field_name("left").filter(|target| target.kind() == "identifier")?;
        Some((parsed.of(target), expression.child_by_field_name("right")?))
    });
    let defined = module.definitions.iter().map(|(name, value)| (name.as_str(), *value));
    let exported = module.exported_nodes.iter().map(|(_, value)| ("", *value));
    let mut values = Vec::from_iter(defined.chain(assigned).chain(exported));
    values.retain(|(_, value)| !value.kind().contains("class"));
    values.sort_by_key(|(_, value)| value.start_byte());
    values.dedup_by_key(|(_, value)| *value);
    values
}

/// The value as an application, if it is exported.
fn app(module: &Module, (name, value): Named, kind: JsKind, is_factory: bool) -> Option<App> {
    let parsed = module.parsed;
    let exports =
        module.exported_nodes.iter().filter(|(_, exported)| *exported == value || parsed.of(*exported) == name);
    let (export, _) = exports.min_by_key(|(export, exported)| (*exported != value, export != "default"))?;
    let evaluated = expression_statements(parsed).chain(module.definitions.iter().map(|(_, value)| *value));
    let listens = |callee: Node| parsed.of(callee) == "serve" || parsed.field(callee, "property") == "listen";
    let entry = JsEntry {
        kind,
        export: (export != "default").then(|| export.clone()),
        is_factory,
        is_async: is_factory && has_token(value, "async"),
        is_module: has_module_syntax(parsed),
        listens: evaluated.map(without_await).flat_map(leading_callees).any(listens),
    };
    let statement = parsed.top_level().into_iter().find(|node| node.byte_range().contains(&value.start_byte()))?;
    Some(App { place: Place { path: module.path.clone(), line: line_of(statement) }, entry: Entry::JavaScript(entry) })
}

fn expression_statements(parsed: &Parsed) -> impl Iterator<Item = Node<'_>> {
    parsed.top_level().into_iter().filter(|node| node.kind() == "expression_statement").flat_map(parts)
}

/// What an import or a call of `require` loads.
fn specifier(parsed: &Parsed, node: Node) -> Option<String> {
    let is_call = matches!(parsed.field(node, "function"), "require" | "import");
    let literal = if is_call { first_argument(node) } else { node.child_by_field_name("source") };
    Some(unquoted(parsed.of(literal?)))
}

/// Whether the node is the call that makes an application of this framework.
fn makes(parsed: &Parsed, node: Node, kind: JsKind) -> bool {
    let callee = node.child_by_field_name("function").map(without_await);
    // `require("express")()` is a call of `express`.
    let name =
        |callee| specifier(parsed, callee).unwrap_or_else(|| parsed.of(field_or_self(callee, "property")).into());
    match kind {
        JsKind::Fastify => callee.map(name).is_some_and(|name| name == "fastify" || name == "Fastify"),
        JsKind::Hono => parsed.field(node, "constructor").ends_with("Hono"),
        JsKind::Koa => parsed.field(node, "constructor") == "Koa",
        JsKind::Listener => {
            callee.map(name).is_some_and(|name| name == "express") && parts_of(node, "arguments").is_empty()
        }
        JsKind::Server => {
            matches!(parsed.field(node, "function"), "createServer" | "http.createServer") && is_kept(node)
        }
    }
}

/// Whether the expression that starts with this call is assigned or returned.
fn is_kept(call: Node) -> bool {
    ancestors(call).find(|outer| outer.start_byte() < call.start_byte()).is_some_and(|outer| {
        matches!(outer.kind(), "variable_declarator" | "assignment_expression" | "return_statement" | "arrow_function")
    })
}

/// What the chain of calls at the start of an expression calls: for `a().b()`, that is `a().b` and `a`.
fn leading_callees(expression: Node) -> impl Iterator<Item = Node> {
    let leading = descendants(expression).take_while(move |node| node.start_byte() == expression.start_byte());
    leading.filter_map(|node| node.child_by_field_name("function"))
}

fn without_await(expression: Node) -> Node {
    expression.named_child(0).filter(|_| expression.kind() == "await_expression").unwrap_or(expression)
}

fn returned(function: Node) -> impl Iterator<Item = Node> {
    descendants(function).filter(|node| node.kind() == "return_statement").flat_map(parts).map(unwrapped)
}

fn needs_no_arguments(parsed: &Parsed, function: Node) -> bool {
    parameters(function).into_iter().all(|parameter| {
        parameter.kind() == "optional_parameter"
            || parameter.child_by_field_name("value").is_some()
            || field_or_self(parameter, "pattern").kind() == "rest_pattern"
            // By custom, options may be left out.
            || matches!(parsed.of(parameter), "opts" | "options")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Such as "Fastify build()", with "default" for an export without a name.
    fn found(text: &str) -> Option<String> {
        let path = RepoPath::new("app.js").unwrap();
        let Entry::JavaScript(entry) = js_app(&path, text).or(plain_js_app(&path, text))?.entry else { unreachable!() };
        let (call, listens) = (if entry.is_factory { "()" } else { "" }, if entry.listens { " listens" } else { "" });
        Some(format!("{:?} {}{call}{listens}", entry.kind, entry.export.unwrap_or("default".into())))
    }

    #[test]
    fn applications_and_factories_are_found_however_they_are_exported() {
        for (text, expected) in [
            (
                "const express = require('express');\r\nconst app = express();\r\nmodule.exports = app;\r\n",
                "Listener default",
            ),
            (
                "import express from 'express'\nconst app = express()\napp.listen(80)\nexport { port, app }",
                "Listener app listens",
            ),
            (
                "import Fastify from \"fastify\";\nexport async function build({ a, b }: Options = {}) {\n  const app = Fastify();\n  return app;\n}",
                "Fastify build()",
            ),
            (
                "import { Hono } from 'hono'\nconst part = new Hono()\nconst app: App = new Hono()\nexport default app",
                "Hono default",
            ),
            ("const Koa = require('koa')\nmodule.exports = () => {\n  return new Koa()\n}", "Koa default()"),
            (
                "import express from 'express'\nfunction make(db) {\n  return express()\n}\nexport const app = make(db)",
                "Listener app",
            ),
            ("function handle(req, res) {\n  res.end(req.url)\n}\nexports.handle = handle", "Listener handle"),
            ("export function make(options) {\n  return async (req, res) => res.end(req.url)\n}", "Listener make()"),
            ("const app = require('fastify')({ logger: true })\nmodule.exports = { port, app }", "Fastify app"),
            ("import http from 'node:http'\nexport const server = http.createServer(handle)", "Server server"),
            ("const express = require('express')\nlet app\napp = express()\nmodule.exports = app", "Listener default"),
        ] {
            assert_eq!(found(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn comments_and_strings_are_not_code() {
        let found_in = |text: &str| found(&format!("import express from 'express'\n{text}"));
        assert_eq!(found_in("export const hint = 'call express()' // or express()"), None);
        assert_eq!(found_in("const app = express()\n/*\nexport default app\n*/"), None);
        assert_eq!(found_in("export function make(db /* = null */) {\n  return express()\n}"), None);
        assert_eq!(found("const name = 'koa'\nexport default new Koa()"), None);
        let quiet = "export function make(mark = ',)') {\n  return express()\n}\nconst usage = `\napp.listen(80)`";
        assert_eq!(found_in(quiet).as_deref(), Some("Listener make()"));
    }

    #[test]
    fn what_a_test_cannot_get_at_is_no_application() {
        assert_eq!(found("const app = require('express')()\nexports.app = serverless(app)"), None);
        assert_eq!(found("const express = require('express')\nconst app = express()\n"), None);
        assert_eq!(found("import express from 'express'\nexport function make(db) {\n  return express()\n}"), None);
    }
}
