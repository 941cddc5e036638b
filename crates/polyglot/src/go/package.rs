//! The declarations and imports of a Go package.

use testcraft_domain::RepoPath;
use tree_sitter::Node;

use crate::model::Repository;
use crate::syntax::{Dialect, Parsed, descendants, fields, parts, unquoted};

const UNITS: [&str; 4] = ["time.Millisecond", "time.Second", "time.Minute", "time.Hour"];

/// The parsed files of a Go package, without its tests.
pub(super) struct Package {
    pub(super) files: Vec<(RepoPath, Parsed)>,
}

/// One name that a file declares at the top level.
pub(super) struct Declaration<'a> {
    pub(super) name: &'a str,
    /// For a method, the name of its type.
    pub(super) receiver: Option<&'a str>,
    pub(super) node: Node<'a>,
}

/// One imported package.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Import {
    pub(crate) path: String,
    pub(crate) alias: Option<String>,
}

impl Package {
    pub(super) fn in_folder(folder: &RepoPath, repository: Repository) -> Self {
        let is_source = |file: &&RepoPath| {
            file.name().ends_with(".go") && !file.name().ends_with("_test.go") && file.parent() == *folder
        };
        let parse = |file: &RepoPath| (file.clone(), Parsed::new(Dialect::Go, &(repository.read)(file)));
        Self { files: repository.files.iter().filter(is_source).map(parse).collect() }
    }

    pub(super) fn declarations(&self) -> impl Iterator<Item = (&Parsed, Declaration<'_>)> {
        self.files
            .iter()
            .flat_map(|(_, file)| declarations(file).into_iter().map(move |declaration| (file, declaration)))
    }

    /// The declaration of a name, other than a method.
    pub(super) fn find(&self, name: &str) -> Option<(&Parsed, Node<'_>)> {
        let found =
            self.declarations().find(|(_, declaration)| declaration.name == name && declaration.receiver.is_none());
        found.map(|(file, declaration)| (file, declaration.node))
    }

    /// The constants of the package's own types, each with the name of its type. In a group, a constant without a value
    /// has the type of the one before it.
    pub(super) fn typed_constants(&self) -> Vec<(&str, &str)> {
        let (mut found, mut kind) = (Vec::new(), "");
        for (file, declaration) in
            self.declarations().filter(|(_, declaration)| declaration.node.kind() == "const_spec")
        {
            if declaration.node.child_by_field_name("value").is_some() {
                kind = file.field(declaration.node, "type");
            }
            let is_portable = !file.text.contains("//go:build");
            found.extend(
                (!kind.is_empty() && declaration.name != "_" && is_portable).then_some((declaration.name, kind)),
            );
        }
        let types: Vec<&str> = self
            .declarations()
            .filter(|(_, declaration)| declaration.node.kind() == "type_spec")
            .map(|(_, declaration)| declaration.name)
            .collect();
        found.retain(|(_, kind)| types.contains(kind));
        found
    }

    pub(super) fn sentinel_errors(&self) -> Vec<&str> {
        let is_error = |(file, declaration): &(&Parsed, Declaration)| {
            declaration.node.kind() == "var_spec"
                && file.field(declaration.node, "value").starts_with("errors.New(")
                && !file.text.contains("//go:build")
        };
        self.declarations().filter(is_error).map(|(_, declaration)| declaration.name).collect()
    }

    /// Durations to try: the common units, those that the package spells out, and a second more than each of those.
    pub(super) fn durations(&self) -> Vec<String> {
        let is_duration = |text: &&str| {
            let factors = || text.split('*').map(str::trim);
            factors()
                .filter(|factor| factor.parse::<u32>().is_err())
                .eq(factors().find(|factor| UNITS.contains(factor)))
                && text.contains("time.")
        };
        let nodes = self
            .files
            .iter()
            .filter(|(_, file)| file.text.contains("time.Duration"))
            .flat_map(|(_, file)| file.nodes().into_iter().map(move |node| (node, file)));
        let spelled = nodes
            .filter(|(node, _)| node.kind() == "binary_expression")
            .map(|(node, file)| file.of(node))
            .filter(is_duration);
        let spelled = spelled.flat_map(|text| [text.to_owned(), format!("{text} + time.Second")]);
        let is_used = self.files.iter().any(|(_, file)| file.text.contains("time.Duration"));
        UNITS.into_iter().filter(|_| is_used).map(Into::into).chain(spelled).collect()
    }

    pub(super) fn named_values(&self) -> Vec<String> {
        let names = self.typed_constants().into_iter().map(|(name, _)| name).chain(self.sentinel_errors());
        names.map(Into::into).chain(self.durations()).collect()
    }
}

impl Import {
    pub(crate) fn of(path: &str) -> Self {
        Self { path: path.to_owned(), alias: None }
    }

    /// The name that code uses for the package, as far as its path shows.
    pub(crate) fn name(&self) -> &str {
        let is_version = |part: &&str| part.strip_prefix('v').is_some_and(|number| number.parse::<u8>().is_ok());
        let last = self.path.rsplit('/').find(|part| !is_version(part)).unwrap_or_default();
        self.alias.as_deref().unwrap_or(last.trim_start_matches("go-").split(['.', '-']).next().unwrap_or_default())
    }

    pub(crate) fn is_standard(&self) -> bool {
        !self.path.split('/').next().unwrap_or_default().contains('.')
    }
}

pub(crate) fn imports(file: &Parsed) -> Vec<Import> {
    let statements = file.top_level().into_iter().filter(|node| node.kind() == "import_declaration");
    let import = |spec: Node| Import {
        path: unquoted(file.field(spec, "path")),
        alias: spec.child_by_field_name("name").map(|name| file.of(name).to_owned()),
    };
    statements.flat_map(descendants).filter(|node| node.kind() == "import_spec").map(import).collect()
}

pub(super) fn declarations(file: &Parsed) -> Vec<Declaration<'_>> {
    file.top_level().into_iter().flat_map(|statement| declared_by(file, statement)).collect()
}

pub(super) fn declared_by<'a>(file: &'a Parsed, statement: Node<'a>) -> Vec<Declaration<'a>> {
    let nodes = match statement.kind() {
        "function_declaration" | "method_declaration" => vec![statement],
        "type_declaration" | "const_declaration" | "var_declaration" => {
            let spread = |part: Node<'a>| if part.kind() == "var_spec_list" { parts(part) } else { vec![part] };
            parts(statement).into_iter().flat_map(spread).collect()
        }
        _ => Vec::new(),
    };
    let declared = |node: Node<'a>| {
        let kind = node
            .child_by_field_name("receiver")
            .and_then(|receiver| descendants(receiver).find(|part| part.kind() == "type_identifier"));
        fields(node, "name").into_iter().map(move |name| Declaration {
            name: file.of(name),
            receiver: kind.map(|kind| file.of(kind)),
            node,
        })
    };
    nodes.into_iter().flat_map(declared).collect()
}
