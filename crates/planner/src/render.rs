//! Renders templates into files.
//!
//! Templates hold no imports, since those follow from the names that a file uses. Script templates are TypeScript with
//! single quotes, semicolons and two spaces, and with what only TypeScript may have between `«` and `»`. They are put
//! into the project's style before anybody's text goes into them.

use include_dir::{Dir, include_dir};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::{Value, json};
use testcraft_domain::RepoPath;

use super::dialect::{Dialect, markdown, postgres_string};
use super::imports::{Form, Symbol, split_imports};
use super::syntax::{Definition, Syntax, wrapped, wrapped_where};
use super::text::{indentation, pattern};
use super::{Refusal, words};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// A body passes through a template as one line, so that nothing done to the template's lines touches it.
const LINE_BREAK: &str = "\u{1}";
/// Stands for the line breaks of a body within a body.
const INNER_BREAK: &str = "\u{4}";
const BODY: char = '\u{2}';
/// Starts a body that a template wrote, whose lines may be broken.
const FROM_TEMPLATE: char = '\u{3}';

/// The templates, in one side's style.
pub(super) struct Renderer {
    environment: Environment<'static>,
    pub(super) dialect: Dialect,
}

/// A file that lacks only its imports.
pub(super) struct Rendered {
    pub(super) text: String,
    /// The imports that its bodies asked for.
    pub(super) imports: Vec<Symbol>,
    pub(super) dialect: Dialect,
}

/// A file that is being put together.
#[derive(Default)]
struct Lines {
    /// Each line, and whether a template wrote it.
    lines: Vec<(String, bool)>,
    imports: Vec<Symbol>,
}

impl Renderer {
    pub(super) fn new(dialect: Dialect, globals: &Value) -> Result<Self, Refusal> {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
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
        let template = self.environment.get_template(&format!("{template}.j2")).map_err(bug)?;
        template.render(Serde(variables)).map_err(bug)
    }

    /// Renders a body, to be put into another template.
    pub(super) fn body(&self, template: &str, variables: &Value) -> Result<String, Refusal> {
        Ok(format!("{FROM_TEMPLATE}{}", self.text(template, variables)?.trim()))
    }

    /// The bodies of a template that starts each with `=== NAME`.
    pub(super) fn bodies(&self, template: &str, variables: &Value) -> Result<Vec<(String, String)>, Refusal> {
        let text = self.text(template, variables)?;
        let heading = pattern("^=== ");
        let sections = heading.split(&text).skip(1).filter_map(|section| section.split_once('\n'));
        Ok(sections.map(|(name, code)| (name.to_owned(), format!("{FROM_TEMPLATE}{}", code.trim()))).collect())
    }

    pub(super) fn file(&self, template: &str, variables: &Value) -> Result<Rendered, Refusal> {
        let spare_lines = pattern(if self.dialect.is_python { r"(\n\n\n)\n+" } else { r"(\n\n)\n+" });
        // An empty body or description leaves no line, so a template need not test for one.
        let text = pattern(&format!("^[ \t]*{BODY}\n")).replace_all(&self.text(template, variables)?, "").into_owned();
        let mut file = Lines::default();
        spare_lines.replace_all(text.trim(), "$1").lines().for_each(|line| self.add_line(line, &mut file));
        let text: String = file.lines.iter().flat_map(|(line, _)| [line.as_str(), "\n"]).collect();
        let is_from_template = |number: usize| file.lines.get(number).is_some_and(|(_, is_ours)| *is_ours);
        let text = wrapped_where(&text, &self.dialect, is_from_template).trim_start().to_owned();
        Ok(Rendered { text, imports: file.imports, dialect: self.dialect.clone() })
    }

    /// Adds a line of a template's output, or all the lines of the body that it stands for.
    fn add_line(&self, line: &str, file: &mut Lines) {
        let Some((margin, body)) = line.split_once(BODY) else {
            return file.lines.push((line.trim_end().to_owned(), true));
        };
        let indented = |line: &str| if line.trim().is_empty() { String::new() } else { format!("{margin}{line}") };
        if let Some(code) = body.strip_prefix(FROM_TEMPLATE) {
            let code = code.replace(LINE_BREAK, "\n").replace(INNER_BREAK, LINE_BREAK);
            code.lines().for_each(|line| self.add_line(&indented(line), file));
        } else {
            let (code, imports) = split_imports(&body.replace(LINE_BREAK, "\n"), self.dialect.is_python);
            file.imports.extend(imports);
            file.lines.extend(code.lines().map(|line| (indented(line), false)));
        }
    }
}

impl Rendered {
    pub(super) fn exports(&self, path: &RepoPath) -> Vec<Symbol> {
        let symbol = |export: Definition| {
            Symbol::of_file(export.name, path, if export.is_type { Form::Type } else { Form::Named })
        };
        let definitions = Syntax::parse(&self.text, self.dialect.is_python).definitions();
        definitions.into_iter().filter(|definition| definition.is_exported).map(symbol).collect()
    }

    pub(super) fn with_imports(&self, statements: &str, path: &RepoPath) -> String {
        let text = if self.dialect.is_commonjs { self.as_commonjs(path) } else { self.text.clone() };
        let docstring = pattern(r#"\A"""(?s:.*?)"""\n+"#).find(&text).map_or(0, |found| found.end());
        let (above, below) = text.split_at(docstring);
        let starts_a_definition = ["def ", "async ", "class ", "@"].iter().any(|start| below.starts_with(start));
        let gap =
            if statements.is_empty() { 0 } else { 1 + usize::from(self.dialect.is_python && starts_a_definition) };
        [above, statements, &"\n".repeat(gap), below].concat()
    }

    fn as_commonjs(&self, path: &RepoPath) -> String {
        let end = self.dialect.semicolon();
        let text = pattern("^export default ").replace_all(&self.text, "module.exports = ");
        let names: Vec<String> = self.exports(path).into_iter().map(|symbol| symbol.name).collect();
        let exports = wrapped(&format!("module.exports = {{ {} }}{end}", names.join(", ")), &self.dialect);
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
    let spellings: [(&str, Spelling); 8] = [
        ("snake", words::snake),
        ("camel", words::camel),
        ("pascal", words::pascal),
        ("words", words::words),
        ("sentence", words::sentence),
        ("plural", words::plural),
        ("markdown", markdown),
        ("postgres_string", postgres_string),
    ];
    spellings.into_iter().for_each(|(name, spell)| environment.add_filter(name, move |text: String| spell(&text)));
    environment.add_filter("code", |code: Option<String>| encoded(&code.unwrap_or_default()));
    let for_filter = dialect.clone();
    environment.add_filter("literal", move |value: minijinja::Value| for_filter.literal(&json!(value)));
    let for_filter = dialect.clone();
    environment.add_filter("doc", move |text: String| encoded(&for_filter.doc(&text)));
    let for_filter = dialect.clone();
    environment.add_filter("jsx", move |text: String| for_filter.jsx(&text));
    let unit = dialect.unit.clone();
    environment.add_filter("nested", move |text: String, depth: usize| {
        text.trim().replace('\n', &format!("\n{}", unit.repeat(depth)))
    });
    let is_python = dialect.is_python;
    environment.add_test("using", move |code: String, name: String| {
        let code = code.replace(LINE_BREAK, "\n").replace(INNER_BREAK, "\n").replace([BODY, FROM_TEMPLATE], "");
        code.contains(&name) && {
            let syntax = Syntax::parse(&code, is_python);
            syntax.used_names().contains(name.as_str()) && !syntax.assigns(&name)
        }
    });
}

/// Packs code into one line, without the margin that all its lines share.
fn encoded(code: &str) -> String {
    let lines = || code.trim_end().lines().skip_while(|line| line.trim().is_empty());
    let margin = lines().filter(|line| !line.trim().is_empty()).map(|line| indentation(line).len()).min().unwrap_or(0);
    let lines: Vec<String> =
        lines().map(|line| line.get(margin..).unwrap_or_default().replace(LINE_BREAK, INNER_BREAK)).collect();
    format!("{BODY}{}", lines.join(LINE_BREAK))
}

pub(super) fn bug(error: minijinja::Error) -> Refusal {
    // An error in an included template is the source of the one in the template that includes it.
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    Refusal(format!("a template failed, which is a bug in testcraft: {}", cause.unwrap_or(&error)))
}
