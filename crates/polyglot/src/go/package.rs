//! The declarations and imports of a Go package.

use testcraft_domain::RepoPath;
use tree_sitter::Node;

use crate::model::Repository;
use crate::syntax::{Dialect, Parsed, descendants, fields, parts, unquoted};

const UNITS: [&str; 4] = ["time.Millisecond", "time.Second", "time.Minute", "time.Hour"];

/// Without its tests.
pub(super) struct Package {
    pub(super) files: Vec<(RepoPath, Parsed)>,
}

pub(super) struct Declaration<'a> {
    pub(super) name: &'a str,
    /// For a method, the name of its type.
    pub(super) receiver: Option<&'a str>,
    pub(super) node: Node<'a>,
}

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
        self.files.iter().flat_map(|(_, file)| declarations(file).into_iter().map(move |own| (file, own)))
    }

    /// Not a method.
    pub(super) fn find(&self, name: &str) -> Option<(&Parsed, Node<'_>)> {
        let found = self.declarations().find(|(_, own)| own.name == name && own.receiver.is_none());
        found.map(|(file, own)| (file, own.node))
    }

    /// Each with the name of its type. In a group, one without a type or a value repeats the one before it.
    pub(super) fn typed_constants(&self) -> Vec<(&str, &str)> {
        let (mut found, mut kind) = (Vec::new(), "");
        for (file, own) in self.declarations().filter(|(_, own)| own.node.kind() == "const_spec") {
            if own.node.child_by_field_name("value").is_some() {
                kind = file.field(own.node, "type");
            }
            let is_portable = !file.text.contains("//go:build");
            found.extend((!kind.is_empty() && own.name != "_" && is_portable).then_some((own.name, kind)));
        }
        let types: Vec<&str> =
            self.declarations().filter(|(_, own)| own.node.kind() == "type_spec").map(|(_, own)| own.name).collect();
        found.retain(|(_, kind)| types.contains(kind));
        found
    }

    pub(super) fn sentinel_errors(&self) -> Vec<&str> {
        let is_error = |(file, own): &(&Parsed, Declaration)| {
            own.node.kind() == "var_spec"
                && file.field(own.node, "value").starts_with("errors.New(")
                && !file.text.contains("//go:build")
        };
        self.declarations().filter(is_error).map(|(_, own)| own.name).collect()
    }

    /// Everyday ones, those that the package spells out, and one beyond each of those.
    pub(super) fn durations(&self) -> Vec<String> {
        let is_duration = |text: &&str| {
            let factors = || text.split('*').map(str::trim);
            factors().filter(|own| own.parse::<u32>().is_err()).eq(factors().find(|own| UNITS.contains(own)))
                && text.contains("time.")
        };
        let nodes = self
            .files
            .iter()
            .filter(|(_, file)| file.text.contains("time.Duration"))
            .flat_map(|(_, file)| file.nodes().into_iter().map(move |node| (node, file)));
        let own = nodes
            .filter(|(node, _)| node.kind() == "binary_expression")
            .map(|(node, file)| file.of(node))
            .filter(is_duration);
        let own = own.flat_map(|text| [text.to_owned(), format!("{text} + time.Second")]);
        let is_used = self.files.iter().any(|(_, file)| file.text.contains("time.Duration"));
        UNITS.into_iter().filter(|_| is_used).map(Into::into).chain(own).collect()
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

    /// What the code calls it, as far as its path can tell.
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
            let spread = |own: Node<'a>| if own.kind() == "var_spec_list" { parts(own) } else { vec![own] };
            parts(statement).into_iter().flat_map(spread).collect()
        }
        _ => Vec::new(),
    };
    let declared = |node: Node<'a>| {
        let kind = node
            .child_by_field_name("receiver")
            .and_then(|own| descendants(own).find(|part| part.kind() == "type_identifier"));
        fields(node, "name").into_iter().map(move |name| Declaration {
            name: file.of(name),
            receiver: kind.map(|own| file.of(own)),
            node,
        })
    };
    nodes.into_iter().flat_map(declared).collect()
}
