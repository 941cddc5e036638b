//! Rules for changes to the language: new keywords, stricter syntax, generators and coroutines.

use super::members::spell;
use super::{Failures, Rule};
use crate::codebase::File;
use crate::names::{resolve, resolve_call};
use crate::pattern;
use crate::splice::{Splice, indented};
use crate::syntax::Node;

pub(super) const RULES: [Rule; 10] = [
    ("^SyntaxError", "async", "async became a keyword", |_, file| keyword(file, "async")),
    ("^SyntaxError", "await", "await became a keyword", |_, file| keyword(file, "await")),
    (
        "Generator expression must be parenthesized",
        "for",
        "a generator beside a comma needs parentheses",
        bare_generators,
    ),
    ("invalid escape sequence", "\\", "unknown escapes in strings are no longer allowed", unknown_escapes),
    (r#""is( not)?" with .*literal"#, " is ", "`is` no longer compares with a literal", identity_with_literals),
    ("generator raised StopIteration", "yield", "StopIteration no longer ends a generator", stop_iteration),
    (
        "'asyncio'.* 'coroutine'|'coroutine' from 'asyncio'|\"@coroutine\" decorator",
        "coroutine",
        "asyncio.coroutine gave way to async def",
        coroutines,
    ),
    (
        "mutable default .* for field",
        "dataclass",
        "a dataclass no longer takes an unhashable default",
        mutable_defaults,
    ),
    (
        "'ast'.* '(Num|Str|Bytes|NameConstant|Ellipsis)'|ast.\\w+ is deprecated",
        "ast",
        "ast's literal nodes gave way to Constant",
        literal_nodes,
    ),
    (
        "No module named|cannot import name|no attribute 'find_spec'",
        "def find_module",
        "importers now need find_spec",
        importers,
    ),
];

fn keyword(file: &File, word: &str) -> Vec<Splice> {
    let text = &file.tree.text;
    let is_a_name = |token: &Node| {
        let (before, after) =
            (text[..token.start()].trim_end_matches(' '), text[token.end()..].trim_start_matches(' '));
        let is_operand = pattern!(r"^(?:[=,.:)\]}\n]|(?:and|or|else|is|in|as)\b)").is_match(after);
        let opens_a_statement = pattern!(r"^(?:def|for|with)\b").is_match(after);
        before.ends_with('.') || before.ends_with("def") || is_operand || word == "async" && !opens_a_statement
    };
    let tokens = file.nodes().filter(|node| node.text() == word && node.parts().next().is_none());
    let rename = |token: Node| match text[..token.start()].ends_with("asyncio.") {
        true => token.replace("ensure_future"),
        false => token
            .replace(format!("{word}_"))
            .with_caveat_if(!file.is_test_side, "callers elsewhere, and code that has the name as text, must follow"),
    };
    let mut splices: Vec<Splice> =
        tokens.filter(|token| !token.is("string_content")).filter(is_a_name).map(rename).collect();
    // A keyword argument is also read as text, from `**kwargs`.
    let reads_keywords =
        |string: &Node| string.content() == Some(word) && pattern!(r"\bkw\w*").is_match(string.statement().text());
    let keys = file.all("string").filter(reads_keywords).filter_map(Node::content_range);
    splices.extend(keys.map(|key| Splice::insert(key.end, "_")));
    splices
}

fn bare_generators(_: &Failures, file: &File) -> Vec<Splice> {
    let generators = file.all("generator_expression").filter(|node| node.role() == "arguments");
    let last_comma = |generator: Node<'_>| {
        let trailing = generator.all("for_in_clause").last()?.parts().last().filter(|part| part.kind() == ",");
        let stray = generator.children().find(|part| part.is("ERROR") && part.text() == ",");
        Some(trailing.or(stray)?.replace(""))
    };
    generators.filter_map(last_comma).collect()
}

fn unknown_escapes(_: &Failures, file: &File) -> Vec<Splice> {
    let mut splices = Vec::new();
    for string in file.all("string").filter(|string| !string.prefix().contains('r')) {
        let known =
            if string.prefix().contains('b') { "\n\\'\"abfnrtv01234567x" } else { "\n\\'\"abfnrtv01234567xNuU" };
        let start = string.content_range().map_or(0, |content| content.start);
        let escapes: Vec<_> = pattern!(r"(?s)\\.").find_iter(string.content().unwrap_or_default()).collect();
        let unknown: Vec<_> = escapes.iter().filter(|escape| !known.contains(&escape.as_str()[1..])).collect();
        if !unknown.is_empty() && unknown.len() == escapes.len() && string.prefix().is_empty() {
            splices.push(Splice::insert(string.start(), "r"));
        } else {
            splices.extend(unknown.iter().map(|escape| Splice::insert(start + escape.start(), "\\")));
        }
    }
    splices
}

fn identity_with_literals(_: &Failures, file: &File) -> Vec<Splice> {
    let fix = |comparison: Node| {
        let (left, operator, right) = comparison.comparison().filter(|(_, operator, _)| operator.starts_with("is"))?;
        let is_value = |side: Node| side.is_literal() && !side.is_any(&["true", "false", "none"]);
        let splice = Splice::new(left.end()..right.start(), if operator == "is" { " == " } else { " != " });
        (is_value(left) || is_value(right))
            .then(|| splice.with_caveat("`==` also holds for equal values of other types, such as 0 and False"))
    };
    file.all("comparison_operator").filter_map(fix).collect()
}

fn stop_iteration(failures: &Failures, file: &File) -> Vec<Splice> {
    let mut splices = Vec::new();
    for function in file.all("function_definition").filter(|function| function.is_generator()) {
        let is_caught = |node: &Node| {
            let attempts = node.ancestors().filter(|above| above.is("try_statement") && function.holds(*above));
            let around = attempts.filter(|attempt| attempt.field("body").is_some_and(|body| body.holds(*node)));
            let mut clauses = around.flat_map(Node::children).filter(|clause| clause.is("except_clause"));
            clauses.any(|clause| {
                clause.caught().iter().all(|name| name.ends_with("Exception"))
                    || clause.caught().contains(&"StopIteration")
            })
        };
        let stops = |raise: &Node| match raise.children().next() {
            Some(raised) => raised.text() == "StopIteration" || raised.callee() == "StopIteration",
            None => raise.inside("except_clause").is_some_and(|clause| clause.caught() == ["StopIteration"]),
        };
        let raises: Vec<Node> =
            function.in_scope("raise_statement").filter(stops).filter(|raise| !is_caught(raise)).collect();
        // Whoever delegates to the generator gets that value.
        let returned = |raise: &Node| match raise.children().next().and_then(Node::first_argument) {
            Some(value) => raise.replace(format!("return {}", value.operand())),
            None => raise.replace("return"),
        };
        splices.extend(raises.iter().map(returned));
        let advances = |call: &Node| {
            matches!((call.callee(), call.arguments().len()), ("next", 0 | 1) | ("__next__", 0))
                || failures.frames.iter().any(|frame| frame.path == file.path && frame.line == call.line())
        };
        let mut statements: Vec<Node> =
            function.in_scope("call").filter(advances).filter(|call| !is_caught(call)).map(Node::statement).collect();
        statements.dedup();
        statements.retain(|node| node.starts_its_line() && !node.kind().ends_with("clause") && !raises.contains(node));
        for statement in statements {
            let (indent, step) = (statement.indent(), file.tree.step());
            let in_a_string = |at: usize| statement.all("string").any(|string| string.range().contains(&at));
            let breaks = statement.text().match_indices('\n').map(|(at, _)| statement.start() + at);
            let lines = breaks.filter(|at| !in_a_string(*at) && !file.tree.text[at + 1..].starts_with('\n'));
            splices.push(Splice::insert(statement.start(), format!("try:\n{indent}{step}")));
            splices.extend(lines.map(|at| Splice::insert(at + 1, step)));
            let handler = indented("\nexcept StopIteration:\n    return", indent, &file.tree);
            splices.push(Splice::insert(statement.line_end(), handler));
        }
    }
    splices
}

fn coroutines(_: &Failures, file: &File) -> Vec<Splice> {
    let (bindings, mut splices) = (file.bindings(), Vec::new());
    for function in file.all("function_definition") {
        let Some(decorator) = function.decorators().find(|name| resolve(*name, &bindings) == "asyncio.coroutine")
        else {
            continue;
        };
        let caveat = "a plain generator can no longer `yield from` it, and an awaitable that it returns is not awaited";
        splices.extend(decorator.parent().map(|line| line.delete().with_caveat(caveat)));
        splices.extend((!function.is_async()).then(|| Splice::insert(function.start(), "async ")));
        for delegation in function.in_scope("yield").filter(|node| node.parts().any(|part| part.kind() == "from")) {
            let lock = delegation
                .parent_of_kind("parenthesized_expression")
                .filter(|held| held.parent_of_kind("with_item").is_some());
            let Some(awaited) = delegation.only_child() else { continue };
            splices.extend(match lock {
                Some(held) => vec![Splice::insert(held.statement().start(), "async "), held.replace(awaited.text())],
                None => vec![Splice::new(delegation.start()..awaited.start(), "await ")],
            });
        }
    }
    for binding in bindings.iter().filter(|binding| binding.imported == "asyncio.coroutine") {
        let is_alone = binding.statement.children().count() == 2;
        splices.push(if is_alone { binding.statement.delete() } else { binding.item.delete_item() });
    }
    splices
}

fn mutable_defaults(failures: &Failures, file: &File) -> Vec<Splice> {
    let class = failures.says(r"mutable default <class '(?:[\w.<>]+\.)?(\w+)'>").unwrap_or_default();
    let name = failures.says(r"for field (\w+)").unwrap_or_default();
    let is_dataclass = |class: &Node| class.decorators().any(|decorator| decorator.text().contains("dataclass"));
    let fix = |field: Node| {
        let default = field.field("right").filter(|_| field.field("type").is_some())?;
        if field.field_text("left") != name && default.callee() != class {
            return None;
        }
        if default.callee() == "field" {
            let keyword = default.keyword("default")?;
            return Some(vec![keyword.replace(format!("default_factory=lambda: {}", keyword.field_text("value")))]);
        }
        let (function, import) = spell(file, "dataclasses:field");
        let factory = default.replace(format!("{function}(default_factory=lambda: {})", default.text()));
        Some(import.into_iter().chain([factory]).collect())
    };
    let fields = file.all("class_definition").filter(is_dataclass).flat_map(|class| class.in_scope("assignment"));
    let caveat = "each instance now gets a default of its own, where all shared one";
    fields.filter_map(fix).flatten().map(|splice| splice.with_caveat(caveat)).collect()
}

fn literal_nodes(failures: &Failures, file: &File) -> Vec<Splice> {
    let bindings = file.bindings();
    let fix = |used: Node| {
        let types = match resolve(used, &bindings).strip_prefix("ast.")? {
            "Num" => "(int, float, complex)",
            "Str" => "(str,)",
            "Bytes" => "(bytes,)",
            "NameConstant" => "(bool, type(None))",
            "Ellipsis" => "(type(Ellipsis),)",
            _ => return None,
        };
        let constant = format!("{}.Constant", used.field_text("object"));
        if let Some(call) = used.called() {
            let value =
                call.arguments().first().map_or("Ellipsis", |given| given.field("value").unwrap_or(*given).text());
            let splice = call.replace(format!("{constant}({value})"));
            return Some(splice.with_caveat_if(call.arguments().len() > 1, "a new node keeps only its first argument"));
        }
        let test = used.parent()?.parent().filter(|call| resolve_call(*call, &bindings) == "isinstance")?;
        let node = test.first_argument()?.operand();
        let new = format!("isinstance({node}, {constant}) and type({node}.value) in {types}");
        let old = format!(" if hasattr({}, \"unparse\") else {}", used.field_text("object"), test.text());
        Some(test.replace(format!("({new}{})", if failures.oldest < (3, 8) { old.as_str() } else { "" })))
    };
    failures.for_this_version(file, "attribute").filter_map(fix).collect()
}

fn importers(failures: &Failures, file: &File) -> Vec<Splice> {
    const FIND_SPEC: &str = "def find_spec(self, fullname, path=None, target=None):
    from importlib.util import spec_from_loader

    loader = self.find_module(fullname, path)
    return None if loader is None else spec_from_loader(fullname, loader)
";
    let fix = |class: Node| {
        let finder = class
            .method("find_module")
            .filter(|finder| finder.decorated() == *finder && class.method("find_spec").is_none())?;
        let arguments = if finder.parameters().len() == 2 { "fullname)" } else { "fullname, path)" };
        Some(finder.precede(&FIND_SPEC.replace("fullname, path)", arguments)))
    };
    let is_installed = failures.project.code.python >= (3, 12) && !failures.project.mentioning("meta_path").is_empty();
    file.all("class_definition").filter(|_| is_installed).filter_map(fix).collect()
}
