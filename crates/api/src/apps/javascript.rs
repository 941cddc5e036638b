//! Finds the application that a JavaScript or TypeScript file exports, or the function that makes it.

use std::sync::LazyLock;

use regex::Regex;
use testcraft_domain::{Place, RepoPath, pattern};

use super::{App, Entry, JsEntry, JsKind};
use crate::spec::line_at;

/// For each framework, the package that a file must name, and a pattern for the call that makes an application.
const FRAMEWORKS: [(&str, &str, JsKind); 5] = [
    ("fastify", r#"\b[Ff]astify(<[^(]*>)?\(|require\(["']fastify["']\)\("#, JsKind::Fastify),
    ("hono", r"\bnew \w*Hono\b", JsKind::Hono),
    ("koa", r"\bnew Koa\b", JsKind::Koa),
    ("express", r#"\bexpress\(\)|require\(["']express["']\)\(\)"#, JsKind::Listener),
    ("http", r"(=|return|=>) *(http\.)?createServer\(", JsKind::Server),
];

/// A statement at the top of a file that gives something a name, or exports it.
struct Declaration<'a> {
    start: usize,
    text: &'a str,
    /// The `export`, `module.exports =` or `exports.` before it.
    exported: &'a str,
    name: &'a str,
    /// The parameter list, or `None` if it is not a function.
    parameters: Option<&'a str>,
    is_async: bool,
}

/// The application that the file makes with a known framework.
pub fn js_app(path: &RepoPath, text: &str) -> Option<App> {
    static CALLS: LazyLock<[Regex; 5]> = LazyLock::new(|| FRAMEWORKS.map(|(_, call, _)| pattern(call)));
    let is_named = |package: &str| ['"', '\''].iter().any(|quote| text.contains(&format!("{package}{quote}")));
    let (call, kind) = (FRAMEWORKS.iter().zip(&*CALLS))
        .find(|((package, ..), call)| is_named(package) && call.is_match(text))
        .map(|((.., kind), call)| (call, *kind))?;
    let all = declarations(text);
    let builders: Vec<&Declaration> = all.iter().filter(|declaration| call.is_match(declaration.text)).collect();
    let is_usable = |declaration: &&Declaration| {
        declaration.parameters.is_none_or(|list| are_optional(list) && declaration.text.contains("return"))
    };
    // As in `export const app = build(settings)`.
    let is_made = |declaration: &&Declaration| {
        declaration.parameters.is_none()
            && builders.iter().any(|builder| declaration.text.contains(&format!("= {}(", builder.name)))
    };
    let mut candidates = builders.iter().copied().rev().filter(is_usable).chain(all.iter().filter(is_made));
    candidates.find_map(|declaration| app(path, text, declaration, kind, declaration.parameters.is_some()))
}

/// An application without a framework: a function of a request and a response, or a function that returns one.
pub fn plain_js_app(path: &RepoPath, text: &str) -> Option<App> {
    static TAKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*req(uest)?\b[^,]*,\s*res(ponse)?\b[^,]*$"));
    static RETURNED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"return (async )?(function ?\w*)?\(req(uest)?\b[^,]*, *res(ponse)?\b[^,)]*\)"));
    let all = declarations(text);
    all.iter().filter(|declaration| declaration.text.contains(".url")).find_map(|declaration| {
        match declaration.parameters? {
            list if TAKEN.is_match(list) => app(path, text, declaration, JsKind::Listener, false),
            list if are_optional(list) && RETURNED.is_match(declaration.text) => {
                app(path, text, declaration, JsKind::Listener, true)
            }
            _ => None,
        }
    })
}

fn app(path: &RepoPath, text: &str, declaration: &Declaration, kind: JsKind, is_factory: bool) -> Option<App> {
    static MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(import|export)\b"));
    static LISTENS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^((export )?(const|let|var) \w+ = )?(await )?(\w+\s*\.listen|serve)\("));
    let entry = JsEntry {
        kind,
        export: export_of(declaration, text)?,
        is_factory,
        is_async: is_factory && declaration.is_async,
        is_module: MODULE.is_match(text),
        listens: LISTENS.is_match(text),
    };
    let place = Place { path: path.clone(), line: line_at(text, declaration.start) };
    Some(App { place, entry: Entry::JavaScript(entry) })
}

fn declarations(text: &str) -> Vec<Declaration<'_>> {
    static STATEMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[\w$]"));
    static HEAD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?<exported>export default |export |module\.exports *= *|(?:module\.)?exports\.)?(?:(?:const|let|var) )?",
            r"(?:(?<variable>[\w$]+)(?: *:[^=\n]+)? *=\s*)?",
            r"(?:(?<async>async +)?(?:function *(?<function>[\w$]*) *\((?<list>[^)]*)\)|\((?<arrow>[^)]*)\)[^=\n]*=>))?",
        ))
    });
    let starts: Vec<usize> = STATEMENT.find_iter(text).map(|found| found.start()).chain([text.len()]).collect();
    let declaration = |span: &[usize]| {
        let (start, text) = (span[0], &text[span[0]..span[1]]);
        let head = HEAD.captures(text)?;
        let part = |name| head.name(name).map(|found| found.as_str());
        let (exported, name) =
            (part("exported").unwrap_or_default(), part("variable").or(part("function")).unwrap_or_default());
        let (parameters, is_async) = (part("list").or(part("arrow")), part("async").is_some());
        (exported.len() + name.len() > 0).then_some(Declaration { start, text, exported, name, parameters, is_async })
    };
    starts.windows(2).filter_map(declaration).collect()
}

fn are_optional(parameters: &str) -> bool {
    let (mut depth, mut outside) = (0, String::new());
    for character in parameters.replace("=>", "").chars() {
        depth += i32::from("{[<".contains(character)) - i32::from("}]>".contains(character));
        outside.extend((depth == 0).then_some(character));
    }
    // By custom, options may be left out.
    let is_optional = |parameter: &str| {
        parameter.contains(['=', '?']) || ["", "opts", "options"].contains(&parameter) || parameter.starts_with("...")
    };
    outside.split(',').map(str::trim).all(is_optional)
}

/// `None` if the declaration is not exported. Otherwise its exported name, which is `None` for the default export.
fn export_of(declaration: &Declaration, text: &str) -> Option<Option<String>> {
    let name = regex::escape(declaration.name);
    let says = |statement: String| pattern(&format!("(?m)^{statement}")).is_match(text);
    match declaration.exported.trim_end() {
        "export" | "exports." | "module.exports." => Some(Some(declaration.name.to_owned())),
        "" if says(format!(r"(export default |module\.exports *= *){name} *;? *\r?$")) => Some(None),
        "" if says(format!(r"(export|module\.exports *=) *\{{([^}}]*,)?\s*{name}\s*(: *{name}\s*)?[,}}]"))
            || says(format!(r"(module\.)?exports\.{name} *= *{name}\b")) =>
        {
            Some(Some(declaration.name.to_owned()))
        }
        "" => None,
        _ => Some(None),
    }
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
        ] {
            assert_eq!(found(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn what_a_test_cannot_get_at_is_no_application() {
        assert_eq!(found("const express = require('express')\nconst app = express()\n"), None);
        assert_eq!(found("import express from 'express'\nexport function make(db) {\n  return express()\n}"), None);
    }
}
