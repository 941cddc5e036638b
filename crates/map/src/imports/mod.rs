//! Finds what each file imports and exports.

mod cycles;
mod locator;
mod python;
mod script;

use std::collections::{BTreeMap, HashSet};

pub(crate) use self::cycles::{cyclic_groups, shortest_cycle};
pub(crate) use self::locator::{Located, Locator, below, joined};
pub(crate) use self::script::split_package;
use crate::codebase::File;
use crate::model::{Export, ExportKind, Import, ImportTarget, Integration, Loading, Location, ProjectMap, SourceFile};
use crate::program::Program;
use crate::syntax::{Kind, Mark, Node};
use crate::values::Lookup;

const MAX_STAR_DEPTH: usize = 50;

pub(crate) fn add(program: &Program, map: &mut ProjectMap) {
    for file in program.codebase.files.values() {
        let at = |line| Location { file: file.path.clone(), line };
        if let Some(reason) = &file.unread {
            program.unknown(at(1), Integration::File, format!("not read: {reason}"));
        } else if let Some((line, reason)) = &file.tree.syntax_error {
            program.unknown(at(*line), Integration::File, format!("read only in part: {reason}"));
        }
        if file.dialect.is_some() {
            let only_types = only_types(file);
            let imports = file.imports().flat_map(|import| imports(program, import, &only_types)).collect();
            let mut exports = BTreeMap::new();
            let is_complete = gather_exports(program, file, (None, 0), &mut HashSet::new(), &mut exports);
            let mut exports: Vec<Export> = exports.into_values().collect();
            exports.sort_by_key(|export| export.line);
            let (language, module) = (file.language(), program.locator.module_name(file));
            let source = SourceFile { language, module, imports, exports, has_unknown_exports: !is_complete };
            map.files.insert(file.path.clone(), source);
        }
    }
    map.cycles = cycles::of_files(&map.files);
}

/// One for each thing that the statement loads: `from package import a, b` may load three.
fn imports<'a>(program: &Program<'a>, import: Node<'a>, only_types: &HashSet<&str>) -> Vec<Import> {
    let is_erased = |alias: Node| {
        alias.has(Mark::Type) || alias.child(Kind::Binding).is_some_and(|binding| only_types.contains(binding.text()))
    };
    let is_only_types = import.first().is_some() && import.children().all(is_erased);
    let located = program.target(import);
    let record = |located: &Located<'a>, names: Vec<String>| Import {
        line: import.line(),
        specifier: import.text().to_owned(),
        names,
        target: match located {
            Located::File(file) => ImportTarget::Files(vec![file.path.clone()]),
            Located::Folder(folder) if import.file.is_go() => {
                ImportTarget::Files(program.locator.paths.go_files(folder).map(|file| file.path.clone()).collect())
            }
            Located::Folder(_) => ImportTarget::Files(Vec::new()),
            Located::External => ImportTarget::External,
            Located::Undeclared => ImportTarget::Undeclared,
            Located::Missing(_) => ImportTarget::Missing,
            Located::Unknown => ImportTarget::Unknown,
        },
        loading: if is_only_types { Loading::Types } else { loading(import) },
        is_reexport: import.children().any(|alias| is_passed_on(alias)),
    };
    if matches!(located, Located::Unknown) {
        let reason = match import.has(Mark::Computed) {
            true => "the module's name is computed".to_owned(),
            false => format!("{} is built, or is found in a way that the settings do not show", import.text()),
        };
        program.unknown(import.location(), Integration::Import, reason);
    }
    let (mut all, mut names) = (Vec::new(), Vec::new());
    for (name, _) in imported_names(import) {
        match program.locator.paths.submodule(located, name).filter(|_| import.file.is_python()) {
            Some(inner @ (Located::File(_) | Located::Folder(_))) => all.push(record(&inner, vec!["*".into()])),
            _ => names.push(if name.is_empty() { "*" } else { name }.to_owned()),
        }
    }
    if !names.is_empty() || all.is_empty() {
        all.push(record(located, names));
    }
    all
}

/// As the other file calls them, with those that are taken out of a `require`.
pub(crate) fn imported_names(import: Node<'_>) -> Vec<(&str, Node<'_>)> {
    let pattern = import.parent().and_then(|parent| parent.of(Kind::Assign)?.first()?.of(Kind::Object));
    let taken = pattern.into_iter().flat_map(|pattern| pattern.each(Kind::Pair));
    import.each(Kind::Alias).chain(taken).map(|name| (name.text(), name)).collect()
}

pub(crate) fn loading(import: Node) -> Loading {
    let is_for_types =
        import.has(Mark::Type) || import.around().any(|outer| outer.has(Mark::Type) || outer.is(Kind::Annotation));
    if is_for_types {
        Loading::Types
    } else if import.has(Mark::Deferred) || import.inside(Kind::Function).is_some() {
        Loading::Lazy
    } else {
        Loading::Eager
    }
}

/// The names that a TypeScript file uses as types alone, so that the compiler drops their imports.
fn only_types(file: &File) -> HashSet<&str> {
    let is_a_type = |name: &Node| name.around().any(|outer| outer.is(Kind::Annotation) || outer.has(Mark::Type));
    let names = Some(file).filter(|file| file.is_typescript()).into_iter().flat_map(|file| file.all(Kind::Name));
    let (types, values): (Vec<Node>, Vec<Node>) = names.partition(is_a_type);
    let values: HashSet<&str> = values.into_iter().map(Node::text).collect();
    types.into_iter().map(Node::text).filter(|name| !values.contains(name)).collect()
}

fn is_passed_on(alias: Node) -> bool {
    if alias.file.is_python() {
        alias.file.path.name() == "__init__.py" && alias.inside(Kind::Function).is_none() && !alias.text().is_empty()
    } else {
        alias.is(Kind::Alias) && alias.child(Kind::Binding).is_none()
    }
}

/// Says whether that is all of them. `through` is the line of the star that passes this file's exports on.
fn gather_exports<'a>(
    program: &Program<'a>,
    file: &'a File,
    (through, depth): (Option<u32>, usize),
    seen: &mut HashSet<&'a str>,
    exports: &mut BTreeMap<&'a str, Export>,
) -> bool {
    if !seen.insert(file.path.as_str()) {
        return true;
    }
    for (name, node) in own_exports(program, file) {
        if through.is_none() || (name != "default" && !(file.is_python() && name.starts_with('_'))) {
            let value = match node.kind() {
                Kind::Binding => program.of_binding(node),
                _ => program.export(file, name).found().unwrap_or_default(),
            };
            let kind = match value.node() {
                Some(node) if node.is(Kind::Function) => ExportKind::Function,
                Some(node) if node.is(Kind::Class) => ExportKind::Class,
                Some(node) if node.parent().is_some_and(|parent| parent.has(Mark::Type)) => ExportKind::Type,
                _ => ExportKind::Value,
            };
            let home = program.home(file, name);
            let origin = (through.is_some() || home.path != file.path).then(|| home.path.clone());
            let line = through.unwrap_or(node.line());
            exports.entry(name).or_insert_with(|| Export { name: name.to_owned(), line, kind, origin });
        }
    }
    let mut is_complete = !program.hides_exports(file);
    for star in program.stars(file) {
        is_complete &= match program.target(star) {
            Located::File(other) => {
                let line = through.or(Some(star.line()));
                depth < MAX_STAR_DEPTH && gather_exports(program, other, (line, depth + 1), seen, exports)
            }
            _ => false,
        };
    }
    is_complete
}

/// Python's public names, and what a package's `__init__.py` or an `__all__` passes on.
fn own_exports<'a>(program: &Program<'a>, file: &'a File) -> Vec<(&'a str, Node<'a>)> {
    let bindings = file.root().into_iter().flat_map(Node::all_bindings);
    if file.is_go() {
        let public = bindings.filter(|binding| binding.text().starts_with(char::is_uppercase) && !binding.is_method());
        return public.map(|binding| (binding.text(), binding)).collect();
    }
    if file.is_python() {
        let listed: HashSet<&str> = program.listed_names(file).into_iter().flatten().collect();
        let is_ours = |alias: Node<'a>| {
            alias.parent().is_some_and(|import| matches!(program.target(import), Located::File(_) | Located::Folder(_)))
        };
        let is_public = |binding: &Node<'a>| match binding.under(Kind::Alias) {
            _ if listed.contains(binding.text()) => true,
            _ if binding.text().starts_with('_') => false,
            Some(alias) => is_passed_on(alias) && is_ours(alias),
            None => true,
        };
        return bindings.filter(is_public).map(|binding| (binding.text(), binding)).collect();
    }
    let mut all: Vec<_> =
        file.exports().filter(|export| !export.text().is_empty()).map(|export| (export.text(), export)).collect();
    let whole = file.exports().any(|export| export.has(Mark::Whole)).then(|| program.export(file, "default"));
    if let Some(object) = whole.and_then(Lookup::found).and_then(|value| value.node()?.of(Kind::Object)) {
        all.extend(object.each(Kind::Pair).filter(|pair| pair.file.path == file.path).map(|pair| (pair.text(), pair)));
    }
    all
}
