//! From a template to a finished file.
//!
//! Templates hold no imports, since those follow from the names that a file uses. Script templates are TypeScript with
//! single quotes, semicolons and two spaces, and with what only TypeScript may have between `«` and `»`. They are put
//! into the project's style before anybody's text goes into them.

use include_dir::{Dir, include_dir};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::{Value, json};
use testcraft_domain::RepoPath;

use super::dialect::{Dialect, markdown, postgres_string};
use super::folding::folded;
use super::imports::{Form, Symbol, hoisted};
use super::source::{indentation, pattern, used_names};
use super::{Refusal, words};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// A body passes through a template as one line, so that nothing done to the template's lines touches it.
const LINE_BREAK: &str = "\u{1}";
/// Stands for the line breaks of a body within a body.
const INNER_BREAK: &str = "\u{4}";
const BODY: char = '\u{2}';
/// Starts a body that a template wrote, whose lines may be folded.
const OURS: char = '\u{3}';

pub(super) struct Renderer {
    environment: Environment<'static>,
    pub(super) dialect: Dialect,
}

/// A file that lacks only its imports.
pub(super) struct Rendered {
    pub(super) text: String,
    /// Those that its bodies asked for.
    pub(super) imports: Vec<Symbol>,
}

impl Renderer {
    pub(super) fn new(dialect: Dialect, globals: &Value) -> Result<Self, Refusal> {
        let mut environment = Environment::new();
        let syntax = minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build();
        environment.set_syntax(syntax.map_err(bug)?);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        for file in TEMPLATES.dirs().flat_map(Dir::files) {
            let (name, text) = (file.path().to_string_lossy().into_owned(), file.contents_utf8().unwrap_or_default());
            let is_script = ["fastify", "react", "script"].iter().any(|folder| name.starts_with(folder));
            if name.starts_with("docs") || name.ends_with(".j2") && is_script != dialect.is_python {
                let text = if is_script { restyled(text, &dialect) } else { text.to_owned() };
                environment.add_template_owned(name, text).map_err(bug)?;
            }
        }
        let style = json!({ "typed": dialect.is_typed, "width": dialect.width, "unit": dialect.unit });
        for (name, value) in [globals, &style].into_iter().filter_map(Value::as_object).flatten() {
            environment.add_global(name.clone(), Serde(value));
        }
        add_filters(&mut environment, &dialect);
        Ok(Self { environment, dialect })
    }

    pub(super) fn text(&self, template: &str, variables: &Value) -> Result<String, Refusal> {
        self.environment
            .get_template(&format!("{template}.j2"))
            .and_then(|own| own.render(Serde(variables)))
            .map_err(bug)
    }

    /// A body for another template.
    pub(super) fn body(&self, template: &str, variables: &Value) -> Result<String, Refusal> {
        Ok(format!("{OURS}{}", self.text(template, variables)?.trim()))
    }

    /// The bodies of a template that starts each with `=== NAME`.
    pub(super) fn bodies(&self, template: &str, variables: &Value) -> Result<Vec<(String, String)>, Refusal> {
        let text = self.text(template, variables)?;
        let heading = pattern("^=== ");
        let sections = heading.split(&text).skip(1).filter_map(|section| section.split_once('\n'));
        Ok(sections.map(|(name, code)| (name.to_owned(), format!("{OURS}{}", code.trim()))).collect())
    }

    pub(super) fn file(&self, template: &str, variables: &Value) -> Result<Rendered, Refusal> {
        let spare_lines = pattern(if self.dialect.is_python { r"(\n\n\n)\n+" } else { r"(\n\n)\n+" });
        let text = self.text(template, variables)?;
        let mut rendered = Rendered { text: String::new(), imports: Vec::new() };
        spare_lines.replace_all(text.trim(), "$1").lines().for_each(|line| self.add_line(line, &mut rendered));
        rendered.text = rendered.text.trim_start().to_owned();
        Ok(rendered)
    }

    fn add_line(&self, line: &str, to: &mut Rendered) {
        let Some((margin, body)) = line.split_once(BODY) else {
            return to.text.extend([folded(line.trim_end(), &self.dialect).as_str(), "\n"]);
        };
        let (code, is_ours) = body.strip_prefix(OURS).map_or((body, false), |code| (code, true));
        let (code, imports) = hoisted(&decoded(code, is_ours), self.dialect.is_python);
        to.imports.extend(imports);
        for own in code.lines() {
            match (own.trim().is_empty(), is_ours) {
                (true, _) => to.text.push('\n'),
                (_, true) => self.add_line(&format!("{margin}{own}"), to),
                (_, false) => to.text.extend([margin, own, "\n"]),
            }
        }
    }
}

impl Rendered {
    pub(super) fn exports(&self, path: &RepoPath, is_python: bool) -> Vec<Symbol> {
        let export = pattern(match is_python {
            true => r"^(?:async )?(class|def) ([A-Za-z]\w*)",
            false => r"^export (?:async )?(interface|type|const|function|class) (\w+)",
        });
        let form = |keyword: &str| if matches!(keyword, "interface" | "type") { Form::Type } else { Form::Named };
        export.captures_iter(&self.text).map(|found| Symbol::of_file(&found[2], path, form(&found[1]))).collect()
    }

    pub(super) fn with_imports(&self, statements: &str, path: &RepoPath, dialect: &Dialect) -> String {
        let text = if dialect.is_commonjs { self.as_commonjs(path, dialect) } else { self.text.clone() };
        let docstring = pattern(r#"\A"""(?s:.*?)"""\n+"#).find(&text).map_or(0, |found| found.end());
        let (above, below) = text.split_at(docstring);
        let starts_a_definition = ["def ", "async ", "class ", "@"].iter().any(|start| below.starts_with(start));
        let gap = if statements.is_empty() { 0 } else { 1 + usize::from(dialect.is_python && starts_a_definition) };
        [above, statements, &"\n".repeat(gap), below].concat()
    }

    fn as_commonjs(&self, path: &RepoPath, dialect: &Dialect) -> String {
        let end = dialect.semicolon();
        let text = pattern("^export default ").replace_all(&self.text, "module.exports = ");
        let names: Vec<String> = self.exports(path, false).into_iter().map(|symbol| symbol.name).collect();
        let exports = folded(&format!("module.exports = {{ {} }}{end}", names.join(", ")), dialect);
        let text = pattern("^export ").replace_all(&text, "");
        if names.is_empty() { text.into_owned() } else { format!("{text}\n{exports}\n") }
    }
}

fn restyled(template: &str, dialect: &Dialect) -> String {
    let text =
        template.replace('«', "{%+ if typed %}").replace('»', "{% endif +%}").replace('\'', &dialect.quote.to_string());
    let restyle = |line: &str| {
        let margin = dialect.unit.repeat(indentation(line).len() / 2);
        match line.trim_start().strip_suffix(';').filter(|_| !dialect.has_semicolons) {
            Some(statement) => format!("{margin}{statement}{{{{ \"\" }}}}\n"),
            None => format!("{margin}{}\n", line.trim_start()),
        }
    };
    text.lines().map(restyle).collect()
}

fn add_filters(environment: &mut Environment<'static>, dialect: &Dialect) {
    type Spelling = fn(&str) -> String;
    let spellings: [(&str, Spelling); 9] = [
        ("snake", words::snake),
        ("camel", words::camel),
        ("pascal", words::pascal),
        ("words", words::words),
        ("sentence", words::sentence),
        ("plural", words::plural),
        ("markdown", markdown),
        ("postgres_string", postgres_string),
        ("code", encoded),
    ];
    spellings.into_iter().for_each(|(name, spell)| environment.add_filter(name, move |text: String| spell(&text)));
    let own = dialect.clone();
    environment.add_filter("literal", move |value: minijinja::Value| own.literal(&json!(value)));
    let own = dialect.clone();
    environment.add_filter("doc", move |text: String| encoded(&own.doc(&text)));
    let own = dialect.clone();
    environment.add_filter("jsx", move |text: String| own.jsx(&text));
    let unit = dialect.unit.clone();
    environment.add_filter("nested", move |text: String, depth: usize| {
        text.trim().replace('\n', &format!("\n{}", unit.repeat(depth)))
    });
    let is_python = dialect.is_python;
    environment.add_test("using", move |code: String, name: String| {
        let code = code.replace(LINE_BREAK, "\n").replace(INNER_BREAK, "\n");
        let assignment = if is_python { format!(r"^\s*{name} = ") } else { format!(r"\b(const|let) {name}\b") };
        used_names(&code, is_python).contains(&name) && !pattern(&assignment).is_match(&code)
    });
}

/// Without the margin that all its lines share.
fn encoded(code: &str) -> String {
    let lines = || code.trim_end().lines().skip_while(|line| line.trim().is_empty());
    let margin = lines().filter(|line| !line.trim().is_empty()).map(|line| indentation(line).len()).min().unwrap_or(0);
    let lines: Vec<String> =
        lines().map(|line| line.get(margin..).unwrap_or_default().replace(LINE_BREAK, INNER_BREAK)).collect();
    format!("{BODY}{}", lines.join(LINE_BREAK))
}

fn decoded(code: &str, is_ours: bool) -> String {
    let code = code.replace(LINE_BREAK, "\n");
    if is_ours { code.replace(INNER_BREAK, LINE_BREAK) } else { code }
}

pub(super) fn bug(error: minijinja::Error) -> Refusal {
    // An error in an included template is the source of the one in the template that includes it.
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    Refusal(format!("a template failed, which is a bug in testcraft: {}", cause.unwrap_or(&error)))
}
