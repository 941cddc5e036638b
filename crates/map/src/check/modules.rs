//! Imports, exports, cycles and the calls between files.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::model::Integration::{Export, File, Import};
use crate::model::{Loading, Location, ProjectMap, Weight};
use testcraft_domain::{Language, RepoPath};

use super::problem::{Problem, weight};
use crate::http::MOUNTS;
use crate::imports::{Located, imported_names, knots, loading, split_package, way_round};
use crate::program::Program;
use crate::react::is_intrinsic;
use crate::syntax::{Kind, Mark, Node};
use crate::values::{Lookup, Value};

pub(super) fn problems(program: &Program, map: &ProjectMap) -> Vec<Problem> {
    let mut problems = cycles(program, map);
    let targets =
        program.sources.iter().flat_map(|file| file.all(Kind::Assign)).filter_map(|own| own.first()?.of(Kind::Member));
    // Any of these may be given to a module from outside it.
    let set: HashSet<&str> = targets
        .filter(|own| own.first().is_some_and(|own| !matches!(own.text(), "self" | "this")))
        .map(Node::text)
        .collect();
    for file in &program.sources {
        if let Some((line, reason)) = &file.tree.syntax_error {
            let at = Location { file: file.path.clone(), line: *line };
            // Only Python's parser is exact.
            problems.push(Problem::new(
                File,
                "syntax_error",
                weight(file.is_python()),
                at,
                "",
                format!("it cannot be parsed: {reason}"),
            ));
        }
        problems.extend(file.imports().flat_map(|import| of_import(program, map, import)));
        if file.is_python() && !program.hides_exports(file) {
            problems.extend(super::names::unbound(program, file));
        }
        if !file.is_go() {
            problems.extend(
                file.all(Kind::Member)
                    .filter(|own| !set.contains(own.text()))
                    .filter_map(|own| of_member(program, map, own)),
            );
            problems.extend(file.calls().filter_map(|call| of_arguments(program, call)));
            let mounted = file.calls().filter(|call| {
                MOUNTS.contains(&call.word())
                    && map.routers.iter().any(|own| call.receiver().is_some_and(|to| to.word() == own.name))
            });
            let tags = file.all(Kind::Element).filter_map(Node::first).filter(|tag| !is_intrinsic(*tag));
            problems.extend(
                mounted
                    .flat_map(Node::arguments)
                    .filter(|own| !own.is(Kind::Call))
                    .chain(tags)
                    .filter_map(|own| undefined(program, own)),
            );
        }
    }
    problems
}

/// Whether the code is not ready for it to fail, and runs it whatever happens.
fn is_certain(node: Node) -> bool {
    node.inside(Kind::Try).is_none() && node.around().all(|outer| !outer.is(Kind::Branch) || outer.has(Mark::Type))
}

fn of_import<'a>(program: &Program<'a>, map: &ProjectMap, import: Node<'a>) -> Vec<Problem> {
    let (specifier, located) = (import.text(), program.target(import));
    let lacking = |name: &str, wanted: &[String]| {
        let message = format!("it imports {name}, which does not exist");
        let problem =
            Problem::new(Import, "missing_module", weight(is_certain(import)), import.location(), name, message);
        let (folder, own) = wanted
            .iter()
            .filter_map(|path| path.rsplit_once('/'))
            .find(|(_, own)| !own.starts_with("__init__"))
            .unwrap_or_default();
        let stem = |name: &'_ str| name.rsplit_once('.').map_or(name.len(), |(stem, _)| stem.len());
        let beside =
            program.locator.paths.files_in(folder).iter().map(|file| &file.path.name()[..stem(file.path.name())]);
        Problem { wanted: wanted.to_vec(), ..problem }.near(&own[..stem(own)], beside)
    };
    let of_name = |(name, node): (&str, Node<'a>)| match (located, program.locator.paths.submodule(located, name)) {
        _ if matches!(name, "" | "*") || import.file.is_go() => None,
        (Located::Folder(_), Some(Located::Missing(wanted))) => {
            Some(lacking(&format!("{}.{name}", specifier.trim_end_matches('.')), &wanted))
        }
        (Located::File(file), inner) if file.dialect.is_some() => {
            // In a package's own `__init__.py`, the import itself is what binds the name.
            let is_absent = match &inner {
                Some(Located::Missing(_)) if file.path == import.file.path => {
                    file.root()?.bindings(name).count() == 1 && !program.hides_exports(file)
                }
                _ => matches!(program.export(file, name), Lookup::Absent),
            };
            // CommonJS has no default export to lack, and hands out `undefined` for a name.
            let is_lenient =
                file.is_script() && (node.is(Kind::Pair) || file.exports().any(|own| own.has(Mark::Whole)));
            let problem = absent(
                map,
                &file.path,
                name,
                node.location(),
                is_certain(import) && !(is_lenient && name == "default"),
            );
            is_absent.then(|| Problem {
                wanted: if let Some(Located::Missing(wanted)) = inner { wanted } else { Vec::new() },
                ..problem
            })
        }
        _ => None,
    };
    match located {
        Located::Missing(wanted) => vec![lacking(specifier, wanted)],
        Located::Undeclared if is_certain(import) => {
            let package = if import.file.is_python() {
                specifier.split('.').next().unwrap_or_default()
            } else {
                split_package(specifier).0
            };
            let message = format!("it imports {package}, which is neither in the project nor among its dependencies");
            vec![Problem::new(Import, "undeclared_package", Weight::Warning, import.location(), package, message)]
        }
        _ => imported_names(import).into_iter().filter_map(of_name).collect(),
    }
}

fn absent(map: &ProjectMap, file: &RepoPath, name: &str, at: Location, is_certain: bool) -> Problem {
    let what = if name == "default" { "has no default export".to_owned() } else { format!("does not export {name}") };
    let problem = Problem::new(
        Export,
        "missing_export",
        weight(is_certain),
        at,
        &format!("{file}::{name}"),
        format!("{file} {what}"),
    );
    problem.near(name, map.files.get(file).into_iter().flat_map(|own| &own.exports).map(|own| own.name.as_str()))
}

/// `module.name`, of a module that was imported whole.
fn of_member<'a>(program: &Program<'a>, map: &ProjectMap, member: Node<'a>) -> Option<Problem> {
    member.backwards().last()?.of(Kind::Name)?.binding()?.inside(Kind::Import)?;
    let Value::Module(file) = program.value(member.first()?) else { return None };
    let is_absent = matches!(program.export(file, member.text()), Lookup::Absent) && file.dialect.is_some();
    is_absent.then(|| {
        // As in `hasattr(module, "name")`.
        let is_asked_about = member.file.all(Kind::Text).any(|own| own.text() == member.text());
        let is_lenient =
            member.around().any(|own| own.is(Kind::Try) || (own.is(Kind::Annotation) && own.file.is_python()));
        let fails = member.file.is_python() || member.file.is_typescript() || member.called().is_some();
        absent(map, &file.path, member.text(), member.location(), fails && !is_lenient && !is_asked_about)
    })
}

/// A call of another file's function, with arguments that it cannot take.
fn of_arguments<'a>(program: &Program<'a>, call: Node<'a>) -> Option<Problem> {
    let callee = call.first().filter(|own| own.backwards().all(|own| !own.is(Kind::Call)))?;
    callee.backwards().last()?.of(Kind::Name)?.binding()?.inside(Kind::Import)?;
    let function = program.made(callee, Kind::Function)?;
    let name = function.name()?;
    let is_plain = function.decorators().next().is_none()
        && function.file.root()?.bindings(name).count() == 1
        && function.inside(Kind::Class).is_none();
    let is_strict = call.file.is_python()
        || (call.file.is_typescript() && function.file.is_typescript() && function.parent()?.annotation().is_none());
    if !is_plain
        || !is_strict
        || name != call.word()
        || call.child(Kind::Spread).is_some()
        || function.inside(Kind::Function).is_some()
    {
        return None;
    }
    let parameters: Vec<Node> = function.each(Kind::Parameter).collect();
    let (label, given) = (|own: Node<'a>| own.first().map_or("", Node::text), call.arguments().count());
    let takes_rest =
        |by_name: bool| parameters.iter().any(|own| own.has(Mark::Rest) && own.has(Mark::Keyword) == by_name);
    let most = parameters.iter().filter(|own| !own.has(Mark::Keyword)).count();
    let is_lacking = |(position, own): &(usize, &Node<'a>)| {
        let is_needed = own.assigned().is_none()
            && !own.has(Mark::Optional)
            && !own.has(Mark::Rest)
            && !own.annotation().is_some_and(|kind| kind.all().any(|part| part.text() == "void"));
        is_needed && (*position >= given || own.has(Mark::Keyword)) && call.entry(label(**own)).is_none()
    };
    let stray = call
        .each(Kind::Pair)
        .find(|pair| !takes_rest(true) && !parameters.iter().any(|own| label(*own) == pair.text()));
    let what = match (stray, parameters.iter().enumerate().find(is_lacking)) {
        (Some(stray), _) => format!("has no parameter {}", stray.text()),
        (_, Some((position, own))) => format!(
            "needs {}",
            Some(label(*own)).filter(|own| !own.is_empty()).map_or(format!("argument {}", position + 1), str::to_owned)
        ),
        _ => (given > most && !takes_rest(false))
            .then(|| format!("takes at most {most} by position, and is given {given}"))?,
    };
    let is_sure = call.inside(Kind::Try).is_none() && !crate::codebase::is_test(&call.file.path);
    Some(
        Problem::new(
            Export,
            "wrong_arguments",
            weight(is_sure),
            call.location(),
            &format!("{name} {what}"),
            format!("{name} {what}"),
        )
        .beside(function.location()),
    )
}

/// A name that is used without being imported.
pub(super) fn undefined<'a>(program: &Program<'a>, used: Node<'a>) -> Option<Problem> {
    let name =
        used.backwards().last()?.of(Kind::Name).filter(|own| {
            own.binding().is_none() && !matches!(own.text(), "this" | "process" | "React" | "__name__")
        })?;
    let is_unseen = name.file.is_python() && !matches!(program.through_stars(name.file, name.text()), Lookup::Absent);
    // A script without imports shares its names with the others on its page.
    let is_module =
        name.file.is_python() || name.file.imports().next().is_some() || name.file.exports().next().is_some();
    let message = format!("{} is neither defined nor imported", name.text());
    let is_sure = is_module && name.file.tree.syntax_error.is_none();
    (!is_unseen).then(|| {
        Problem::new(Import, "undefined_name", weight(is_sure), name.location(), name.text(), message)
            .hint("add its import")
    })
}

fn cycles(program: &Program, map: &ProjectMap) -> Vec<Problem> {
    let fatal = fatal_imports(program);
    let mut problems = Vec::new();
    for (knot, path) in map.cycles.iter().flat_map(|knot| knot.iter().map(move |path| (knot, path))) {
        let Some(file) = map.files.get(path) else { continue };
        for import in file.imports.iter().filter(|import| import.loading == Loading::Eager) {
            let Some(other) = import.files().iter().find(|other| *other != path && knot.binary_search(other).is_ok())
            else {
                continue;
            };
            let at = Location { file: path.clone(), line: import.line };
            let is_fatal = file.language == Language::Go || fatal.contains(&at);
            let problem = Problem::new(Import, "import_cycle", weight(is_fatal), at, other.as_str(), String::new());
            problems.push(problem.hint("move what both need to a module of its own"));
        }
    }
    problems
}

/// Spelled out only for those that are reported, since a large knot has thousands. Returns its files.
pub(super) fn describe_cycle(map: &ProjectMap, problem: &mut Problem) -> BTreeSet<RepoPath> {
    let Ok(other) = RepoPath::new(&problem.subject) else { return BTreeSet::new() };
    let way = way_round(&map.files, &problem.at.file, &other);
    let what = if problem.weight == Weight::Blocker { "cannot be loaded" } else { "may not load" };
    let names = Vec::from_iter(way.iter().map(|path| path.as_str()));
    problem.message = format!("these files import one another, and {what}: {}", names.join(" -> "));
    way.into_iter().cloned().collect()
}

/// Python's imports that each need a name which the next file defines only after its own import of the one after.
fn fatal_imports<'a>(program: &Program<'a>) -> Vec<Location> {
    let mut by_file: BTreeMap<&RepoPath, Vec<Node>> = BTreeMap::new();
    for import in program.sources.iter().filter(|file| file.is_python()).flat_map(|file| file.imports()) {
        if is_certain(import) && loading(import) == Loading::Eager {
            by_file.entry(&import.file.path).or_default().push(import);
        }
    }
    let mut edges = Vec::new();
    for import in by_file.values().flatten() {
        let Located::File(file) = program.target(*import) else { continue };
        let is_module = |name: &str| {
            matches!(program.locator.paths.submodule(program.target(*import), name), Some(Located::File(_)))
        };
        let defined = import
            .children()
            .filter(|alias| !is_module(alias.text()))
            .filter_map(|alias| file.root()?.bindings(alias.text()).next())
            .max();
        edges.extend(
            by_file
                .get(&file.path)
                .into_iter()
                .flatten()
                .filter(|next| defined.is_some_and(|own| **next < own))
                .map(|next| (*import, *next)),
        );
    }
    knots(edges).into_iter().flatten().map(Node::location).collect()
}
