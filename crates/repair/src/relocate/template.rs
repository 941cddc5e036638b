//! Code that takes the place of a name with no successor to import.
//!
//! In a template, `$x` is the argument for the parameter `x`, `$NAME` is the name being defined, and `@module:name`
//! is imported as the file's other imports allow.

use regex::Captures;
use serde::Deserialize;

use crate::oldest_python::Version;
use crate::pattern;
use crate::splice::Splice;
use crate::syntax::{Node, Tree};

/// Python code that replaces a removed function or value.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Template {
    /// The function's parameters, such as `a, b, msg=None`. A value has none.
    pub parameters: Option<String>,
    /// An expression or an `assert`, which takes a `msg` argument as its message.
    pub inline: Option<String>,
    /// A function that will do in its place where the result is read only in the ways of `alike_in`, such as `.args`.
    pub near: Option<String>,
    #[serde(default)]
    pub alike_in: Vec<String>,
    /// Defines `$NAME`, for uses that cannot be inlined.
    pub helper: Option<String>,
    /// The first Python that runs this code, with the name that older ones go on importing.
    #[serde(skip)]
    pub fallback: Option<(Version, String)>,
}

type Spell<'s> = &'s mut dyn FnMut(&str) -> String;

impl Template {
    pub(crate) fn fits(&self, used: Node) -> bool {
        self.inline(used, &[], &mut str::to_owned).is_some()
    }

    /// Replaces a use, or the call that it makes. `made` are the splices that its arguments already have.
    pub(crate) fn inline(&self, used: Node, made: &[Splice], spell: Spell) -> Option<Splice> {
        let mut code = self.inline.clone().filter(|_| !used.is_target() && self.fallback.is_none())?;
        let Some(parameters) = &self.parameters else {
            return Some(used.replace(fitted(expand(&code, spell), used)));
        };
        let Some(call) = used.called() else {
            // A function that only passes its arguments on can itself be passed around in the old one's place.
            let passed_on = format!("(${})", parameters.replace(", ", ", $"));
            let function = code.strip_suffix(&passed_on).filter(|name| pattern!(r"^@[\w.]+:\w+$").is_match(name))?;
            return Some(used.replace(expand(function, spell)));
        };
        let mut arguments = bind(parameters, call)?;
        arguments.push(("self", used.field("object"), ""));
        if code.starts_with("assert ") {
            call.parent_of_kind("expression_statement")?.only_child()?;
            if arguments.iter().any(|(name, given, _)| *name == "msg" && given.is_some()) {
                code.push_str(", $msg");
            }
        }
        let code = expand(&code, spell);
        let filled = pattern!(r"\$(\w+)").replace_all(&code, |found: &Captures| {
            let place = found.get_match();
            match arguments.iter().find(|(name, ..)| *name == &found[1]) {
                Some((_, Some(argument), _)) => {
                    argument_text(*argument, made, &code[..place.start()], &code[place.end()..])
                }
                Some((_, None, default)) => (*default).to_owned(),
                None => place.as_str().to_owned(),
            }
        });
        Some(call.replace(fitted(filled.into_owned(), call)))
    }

    /// Whether the definition has a parameter for each of the call's arguments.
    pub(crate) fn takes(&self, call: Node) -> bool {
        let definition = Tree::parse(&self.definition("successor", &mut |target| target.replace(':', ".")));
        let Some(function) = definition.root().body().into_iter().find(|node| node.is("function_definition")) else {
            return true;
        };
        let names = function.parameters();
        let has = |kind: &str| names.iter().any(|name| name.parent_of_kind(kind).is_some());
        let is_named =
            |keyword: &Node| has("dictionary_splat_pattern") || names.iter().any(|name| name.text() == keyword.name());
        let arguments = call.arguments();
        has("list_splat_pattern")
            || call.positional().len() <= names.len()
                && !arguments.iter().any(|argument| argument.kind().ends_with("_splat"))
                && arguments.iter().filter(|argument| argument.is("keyword_argument")).all(is_named)
    }

    pub(crate) fn definition(&self, name: &str, spell: Spell) -> String {
        let inline = self.inline.as_deref().unwrap_or_default().replace('$', "");
        let code = match (&self.helper, &self.parameters) {
            (Some(helper), _) => helper.trim().to_owned(),
            (None, None) => format!("$NAME = {inline}"),
            (None, Some(list)) if inline.starts_with("assert ") => format!("def $NAME({list}):\n    {inline}, msg"),
            (None, Some(list)) => format!("def $NAME({list}):\n    return {inline}"),
        };
        expand(&code, spell).replace("$NAME", name)
    }
}

/// Whether the call's result is read only in these ways, such as `.args`.
pub(crate) fn is_read_only_as(call: Node, ways: &[String]) -> bool {
    let is_read_so = |value: Node| {
        let access = value.parent().and_then(|whole| whole.text().strip_prefix(value.text()));
        access.is_some_and(|access| ways.iter().any(|allowed| allowed == access))
    };
    let variable = call.parent_of_kind("assignment").and_then(|assignment| assignment.field("left"));
    match variable.filter(|variable| variable.is("identifier") && call.scope().is("function_definition")) {
        Some(variable) => {
            let mut uses = call.scope().all("identifier").filter(|used| used.is_variable() && !used.is_target());
            uses.all(|used| used.text() != variable.text() || is_read_so(used))
        }
        None => is_read_so(call),
    }
}

fn expand(code: &str, spell: Spell) -> String {
    pattern!(r"@([\w.]+:\w+)").replace_all(code, |found: &Captures| spell(&found[1])).into_owned()
}

/// Each parameter with its argument and its default, if the call fits them.
fn bind<'p, 'a>(parameters: &'p str, call: Node<'a>) -> Option<Vec<(&'p str, Option<Node<'a>>, &'p str)>> {
    let positional = call.positional();
    let bound =
        parameters.split(", ").filter(|parameter| !parameter.is_empty()).enumerate().map(|(index, parameter)| {
            let (name, default) = parameter.split_once('=').unwrap_or((parameter, ""));
            let given = positional.get(index).copied().or_else(|| call.keyword(name)?.field("value"));
            (given.is_some() || !default.is_empty()).then_some((name, given, default))
        });
    let bound: Vec<_> = bound.collect::<Option<_>>()?;
    let all_are_used = bound.iter().filter(|(_, given, _)| given.is_some()).count() == call.arguments().len();
    (all_are_used && !positional.iter().any(|argument| argument.is("list_splat"))).then_some(bound)
}

/// A node's text for the place between `before` and `after`, in parentheses where it needs them.
pub(crate) fn argument_text(argument: Node, made: &[Splice], before: &str, after: &str) -> String {
    let text = argument.edited(made.iter().filter(|splice| splice.is_within(argument)).cloned());
    let in_brackets = before.matches('(').count() > before.matches(')').count();
    let stands_alone = [", ", "(", "[", "=", "= ", "assert "].iter().any(|start| before.ends_with(start))
        && (after.is_empty() || after.starts_with([',', ')', ']']));
    let is_arithmetic = argument.is_any(&["binary_operator", "unary_operator", "concatenated_string"])
        && before.starts_with("assert ")
        && !after.starts_with('.');
    let is_safe = (argument.is_atom() || stands_alone || is_arithmetic) && (in_brackets || !argument.breaks_a_line());
    if is_safe { text } else { format!("({text})") }
}

/// An expression, in parentheses if it would bind wrongly in the place of `old`.
pub(crate) fn fitted(code: String, old: Node) -> String {
    let is_operand = old.parent().is_some_and(|parent| {
        parent.kind().ends_with("operator") || matches!(old.role(), "object" | "function") || parent.is("subscript")
    });
    let is_loose = is_operand && Tree::parse(&code).expression().is_some_and(|expression| !expression.is_atom());
    if is_loose { format!("({code})") } else { code }
}
