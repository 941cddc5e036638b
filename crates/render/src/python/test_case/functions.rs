//! Reads a test function or a fixture: its parameters, its marks and its table.

use super::syntax::Syntax;

pub(super) struct Function<'a> {
    pub(super) name: &'a str,
    /// With its decorators.
    pub(super) whole: Syntax<'a>,
    pub(super) definition: Syntax<'a>,
    pub(super) body: Syntax<'a>,
    /// What follows each `@`.
    pub(super) decorators: Vec<Syntax<'a>>,
}

/// One row of a `parametrize` table.
pub(super) struct Row<'a> {
    pub(super) index: usize,
    pub(super) id: Option<String>,
    pub(super) cells: Vec<(String, Syntax<'a>)>,
}

impl<'a> Function<'a> {
    pub(super) fn read(whole: Syntax<'a>) -> Option<Self> {
        let definition = Some(whole.field("definition").unwrap_or(whole));
        let definition = definition.filter(|definition| definition.kind() == "function_definition")?;
        let (name, body) = (definition.field("name")?.text(), definition.field("body")?);
        Some(Self { name, whole, definition, body, decorators: whole.decorators() })
    }

    /// The parameters without a default, which pytest would fill.
    pub(super) fn parameters(&self) -> Vec<&'a str> {
        let name = |parameter: Syntax<'a>| match parameter.kind() {
            "identifier" => Some(parameter.text()),
            "typed_parameter" => parameter.items().first().map(|name| name.text()),
            _ => None,
        };
        self.definition.field("parameters").into_iter().flat_map(Syntax::items).filter_map(name).collect()
    }

    /// The decorator `pytest.<name>`, called or not.
    pub(super) fn decorator(&self, name: &str) -> Option<Syntax<'a>> {
        let is_named = |spelled: &str| spelled.strip_prefix("pytest.") == Some(name);
        self.decorators.iter().copied().find(|decorator| is_named(decorator.text()) || is_named(decorator.callee()))
    }

    pub(super) fn is_fixture(&self) -> bool {
        self.decorator("fixture").is_some()
    }

    pub(super) fn is_autouse(&self) -> bool {
        self.decorator("fixture").and_then(|fixture| fixture.keyword("autouse")).is_some_and(|on| on.text() == "True")
    }

    /// Whether it is a fixture that serves more than one test.
    pub(super) fn is_shared(&self) -> bool {
        let scope = self.decorator("fixture").and_then(|fixture| fixture.keyword("scope")?.string());
        scope.is_some_and(|scope| scope != "function")
    }

    pub(super) fn yields(&self) -> bool {
        self.own_nodes().iter().any(|node| node.kind() == "yield")
    }

    pub(super) fn has_value(&self) -> bool {
        self.own_nodes()
            .iter()
            .any(|node| matches!(node.kind(), "yield" | "return_statement") && !node.items().is_empty())
    }

    fn own_nodes(&self) -> Vec<Syntax<'a>> {
        self.body.descendants(&|node| matches!(node.kind(), "function_definition" | "lambda"))
    }

    /// The names in `usefixtures`, among the marks of the file and its own.
    pub(super) fn used_fixtures(&self, file_marks: &[Syntax<'a>]) -> Vec<String> {
        let marks = file_marks.iter().chain(&self.decorators).filter(|mark| mark.callee() == "pytest.mark.usefixtures");
        marks.flat_map(|mark| mark.arguments()).filter_map(Syntax::string).collect()
    }

    pub(super) fn row(&self, index: usize) -> Option<Row<'a>> {
        let [header, table] = self.decorator("mark.parametrize")?.arguments()[..] else { return None };
        let names: Vec<String> = match header.string() {
            Some(names) => names.split(',').map(|name| name.trim().to_owned()).collect(),
            None => header.items().into_iter().map(Syntax::string).collect::<Option<_>>()?,
        };
        let row = *table.items().get(index)?;
        let (values, id) = match row.callee() {
            "pytest.param" => (row.arguments(), row.keyword("id").and_then(Syntax::string)),
            _ if names.len() == 1 => (vec![row], None),
            _ => (row.items(), None),
        };
        Some(Row { index, id, cells: names.into_iter().zip(values).collect() })
    }
}
