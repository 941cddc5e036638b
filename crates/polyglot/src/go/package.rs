//! The declarations and imports of a Go package.

use std::collections::BTreeSet;

use testcraft_domain::RepoPath;
use tree_sitter::Node;

use crate::model::Repository;
use crate::syntax::{Dialect, Parsed, descendants, parts, unquoted};

const UNITS: [&str; 4] = ["time.Millisecond", "time.Second", "time.Minute", "time.Hour"];

/// The parsed files of a Go package, without its tests.
pub(super) struct Package {
    pub(super) files: Vec<(RepoPath, Parsed)>,
}

/// One name that a file declares at the top level.
pub(super) struct Declaration<'a> {
    pub(super) file: &'a Parsed,
    pub(super) name: &'a str,
    /// For a method, the name of its type.
    pub(super) receiver: Option<&'a str>,
    pub(super) node: Node<'a>,
}

/// One imported package.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub path: String,
    pub(crate) alias: Option<String>,
}

impl Package {
    pub(super) fn in_folder(folder: &RepoPath, repository: Repository) -> Self {
        Self::of(folder, repository, |name| name.ends_with(".go") && !name.ends_with("_test.go"))
    }

    pub(super) fn of(folder: &RepoPath, repository: Repository, has_file: fn(&str) -> bool) -> Self {
        let is_source = |file: &&RepoPath| has_file(file.name()) && file.parent() == *folder;
        let parse = |file: &RepoPath| (file.clone(), Parsed::new(Dialect::Go, &(repository.read)(file)));
        Self { files: repository.files.iter().filter(is_source).map(parse).collect() }
    }

    pub(super) fn declarations(&self) -> impl Iterator<Item = Declaration<'_>> {
        self.files.iter().flat_map(|(_, file)| declarations(file))
    }

    pub(super) fn declared_as(&self, kind: &str) -> impl Iterator<Item = Declaration<'_>> {
        self.declarations().filter(move |declaration| declaration.node.kind() == kind)
    }

    /// The declaration of a name, other than a method.
    pub(super) fn find(&self, name: &str) -> Option<Declaration<'_>> {
        self.declarations().find(|declaration| declaration.name == name && declaration.receiver.is_none())
    }

    /// The constants of the package's own types, each with the name of its type. In a group, a constant without a value
    /// has the type of the one before it.
    pub(super) fn typed_constants(&self) -> Vec<(&str, &str)> {
        let (mut found, mut kind) = (Vec::new(), "");
        let types = Vec::from_iter(self.declared_as("type_spec").map(|declaration| declaration.name));
        for Declaration { file, name, node, .. } in self.declared_as("const_spec") {
            if node.child_by_field_name("value").is_some() {
                kind = file.field(node, "type");
            }
            if types.contains(&kind) && name != "_" && !file.text.contains("//go:build") {
                found.push((name, kind));
            }
        }
        found
    }

    pub(super) fn sentinel_errors(&self) -> Vec<&str> {
        let is_error = |Declaration { file, node, .. }: &Declaration| {
            file.field(*node, "value").starts_with("errors.New(") && !file.text.contains("//go:build")
        };
        self.declared_as("var_spec").filter(is_error).map(|declaration| declaration.name).collect()
    }

    /// Durations to try: the common units, those that the package spells out, and a second more than each of those.
    pub(super) fn durations(&self) -> Vec<String> {
        let is_duration = |text: &&str| {
            let named_factors = text.split('*').map(str::trim).filter(|factor| factor.parse::<u32>().is_err());
            matches!(Vec::from_iter(named_factors)[..], [unit] if UNITS.contains(&unit))
        };
        let users = || self.files.iter().map(|(_, file)| file).filter(|file| file.text.contains("time.Duration"));
        let expressions = users().flat_map(|file| file.nodes_of_kind("binary_expression").map(|node| file.of(node)));
        let spelled = expressions.filter(is_duration).flat_map(|text| [text.into(), format!("{text} + time.Second")]);
        UNITS.into_iter().filter(|_| users().next().is_some()).map(Into::into).chain(spelled).collect()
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

    fn is_standard(&self) -> bool {
        !self.path.split('/').next().unwrap_or_default().contains('.')
    }

    fn line(&self) -> String {
        let alias = self.alias.as_ref().map(|alias| format!("{alias} ")).unwrap_or_default();
        format!("{alias}{:?}\n", self.path)
    }
}

/// The import declaration, with the standard library in a group of its own, and a blank line after it.
pub(crate) fn imports_text(imports: BTreeSet<&Import>) -> String {
    let group = |is_standard| -> String {
        let members = imports.iter().filter(|import| import.is_standard() == is_standard);
        members.map(|import| format!("\t{}", import.line())).collect()
    };
    match Vec::from_iter(&imports)[..] {
        [] => String::new(),
        [only] => format!("import {}\n", only.line()),
        _ => format!("import (\n{}\n)\n\n", format!("{}\n{}", group(true), group(false)).trim_matches('\n')),
    }
}

pub fn imports(file: &Parsed) -> Vec<Import> {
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
        let mut in_receiver = node.child_by_field_name("receiver").into_iter().flat_map(descendants);
        let receiver = in_receiver.find(|part| part.kind() == "type_identifier").map(|kind| file.of(kind));
        file.names_given_by(node).into_iter().map(move |name| Declaration { file, name, receiver, node })
    };
    nodes.into_iter().flat_map(declared).collect()
}
