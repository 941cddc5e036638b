//! Checks imports, exports, cycles and the calls between files.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use testcraft_domain::{Language, RepoPath};
use testcraft_feature::Severity;

use super::problem::{Problem, Remedy, blocker_if};
use crate::http::MOUNTS;
use crate::imports::{Located, cyclic_groups, imported_names, loading, shortest_cycle, split_package};
use crate::model::{Loading, Location, ProjectMap};
use crate::program::Program;
use crate::react::is_intrinsic;
use crate::syntax::{Kind, Mark, Node};
use crate::values::{Lookup, Value};

pub(super) fn problems(program: &Program, map: &ProjectMap) -> Vec<Problem> {
    let mut problems = cycles(program, map);
    let assignments = program.sources.iter().flat_map(|file| file.all(Kind::Assign));
    let targets = assignments.filter_map(|assign| assign.first()?.of(Kind::Member));
    // Code may set these attributes on a module from outside it.
    let is_from_outside =
        |target: &Node| target.first().is_some_and(|object| !matches!(object.text(), "self" | "this"));
    let set: HashSet<&str> = targets.filter(is_from_outside).map(Node::text).collect();
    for file in &program.sources {
        if let Some((line, reason)) = &file.tree.syntax_error {
            let at = Location { file: file.path.clone(), line: *line };
            let message = format!("it cannot be parsed: {reason}");
            // Only Python's parser is exact.
            problems.push(Problem::new(blocker_if(file.is_python()), "syntax_error", &at, "", message));
        }
        problems.extend(file.imports().flat_map(|import| of_import(program, map, import)));
        if file.is_python() && !program.hides_exports(file) {
            problems.extend(super::names::unbound(program, file));
        }
        if !file.is_go() {
            let members = file.all(Kind::Member).filter(|member| !set.contains(member.text()));
            problems.extend(members.filter_map(|member| of_member(program, map, member)));
            problems.extend(file.calls().filter_map(|call| of_arguments(program, call)));
            let mounted = file.calls().filter(|call| {
                MOUNTS.contains(&call.word())
                    && map.routers.iter().any(|router| call.receiver().is_some_and(|to| to.word() == router.name))
            });
            let tags = file.all(Kind::Element).filter_map(Node::first).filter(|tag| !is_intrinsic(*tag));
            let routers = mounted.flat_map(Node::arguments).filter(|argument| !argument.is(Kind::Call));
            problems.extend(routers.chain(tags).filter_map(|used| undefined(program, used)));
        }
    }
    problems
}

/// Whether the node always runs, with nothing to catch its failure.
fn is_certain(node: Node) -> bool {
    node.inside(Kind::Try).is_none() && node.around().all(|outer| !outer.is(Kind::Branch) || outer.has(Mark::Type))
}

fn of_import<'a>(program: &Program<'a>, map: &ProjectMap, import: Node<'a>) -> Vec<Problem> {
    let (specifier, located) = (import.text(), program.target(import));
    let lacking = |name: &str, wanted: &[String]| {
        let message = format!("it imports {name}, which does not exist");
        let problem = Problem::new(blocker_if(is_certain(import)), "missing_module", &import.location(), name, message);
        let (folder, file_name) = wanted
            .iter()
            .filter_map(|path| path.rsplit_once('/'))
            .find(|(_, file_name)| !file_name.starts_with("__init__"))
            .unwrap_or_default();
        let beside = program.locator.paths.files_in(folder).iter().map(|file| file.path.stem());
        let stem = file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem);
        Problem { remedy: Remedy::MakeFile(wanted.to_vec()), ..problem }.near(stem, beside)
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
                _ => program.lacks(file, name),
            };
            // CommonJS has no default export to lack, and hands out `undefined` for a name.
            let is_lenient =
                file.is_script() && (node.is(Kind::Pair) || file.exports().any(|export| export.has(Mark::Whole)));
            let fails = is_certain(import) && !(is_lenient && name == "default");
            let remedy =
                if let Some(Located::Missing(wanted)) = inner { Remedy::MakeFile(wanted) } else { Remedy::None };
            is_absent.then(|| Problem { remedy, ..absent(map, &file.path, name, node.location(), fails) })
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
            let problem = Problem::new(Severity::Warning, "undeclared_package", &import.location(), package, message);
            vec![Problem { remedy: Remedy::InstallPackage, ..problem }]
        }
        _ => imported_names(import).into_iter().filter_map(of_name).collect(),
    }
}

fn absent(map: &ProjectMap, file: &RepoPath, name: &str, at: Location, is_certain: bool) -> Problem {
    let what = if name == "default" { "has no default export".to_owned() } else { format!("does not export {name}") };
    let (subject, message) = (format!("{file}::{name}"), format!("{file} {what}"));
    let exports = map.files.get(file).into_iter().flat_map(|source| &source.exports);
    Problem::new(blocker_if(is_certain), "missing_export", &at, &subject, message)
        .near(name, exports.map(|export| export.name.as_str()))
}

/// Checks `module.name`, where the module was imported whole.
fn of_member<'a>(program: &Program<'a>, map: &ProjectMap, member: Node<'a>) -> Option<Problem> {
    member.backwards().last()?.of(Kind::Name)?.binding()?.inside(Kind::Import)?;
    let Value::Module(file) = program.value(member.first()?) else { return None };
    let is_absent = program.lacks(file, member.text()) && file.dialect.is_some();
    is_absent.then(|| {
        // As in `hasattr(module, "name")`.
        let is_asked_about = member.file.all(Kind::Text).any(|text| text.text() == member.text());
        let is_lenient =
            member.around().any(|outer| outer.is(Kind::Try) || (outer.is(Kind::Annotation) && outer.file.is_python()));
        let fails = member.file.is_python() || member.file.is_typescript() || member.called().is_some();
        absent(map, &file.path, member.text(), member.location(), fails && !is_lenient && !is_asked_about)
    })
}

/// Checks that a function from another file can take the call's arguments.
fn of_arguments<'a>(program: &Program<'a>, call: Node<'a>) -> Option<Problem> {
    let callee = call.first().filter(|callee| callee.backwards().all(|part| !part.is(Kind::Call)))?;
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
    let given = call.arguments().count();
    let takes_rest = |by_name: bool| {
        parameters.iter().any(|parameter| parameter.has(Mark::Rest) && parameter.has(Mark::Keyword) == by_name)
    };
    let most = parameters.iter().filter(|parameter| !parameter.has(Mark::Keyword)).count();
    let is_lacking = |(position, parameter): &(usize, &Node<'a>)| {
        let is_needed = parameter.assigned().is_none()
            && !parameter.has(Mark::Optional)
            && !parameter.has(Mark::Rest)
            && !parameter.annotation().is_some_and(|kind| kind.all().any(|part| part.text() == "void"));
        is_needed
            && (*position >= given || parameter.has(Mark::Keyword))
            && call.entry(parameter.first_text()).is_none()
    };
    let is_taken =
        |pair: &Node| takes_rest(true) || parameters.iter().any(|parameter| parameter.first_text() == pair.text());
    let stray = call.each(Kind::Pair).find(|pair| !is_taken(pair));
    let what = match (stray, parameters.iter().enumerate().find(is_lacking)) {
        (Some(stray), _) => format!("has no parameter {}", stray.text()),
        (_, Some((position, parameter))) if parameter.first_text().is_empty() => {
            format!("needs argument {}", position + 1)
        }
        (_, Some((_, parameter))) => format!("needs {}", parameter.first_text()),
        _ => (given > most && !takes_rest(false))
            .then(|| format!("takes at most {most} by position, and is given {given}"))?,
    };
    let is_sure = call.inside(Kind::Try).is_none() && !crate::codebase::is_test(&call.file.path);
    let message = format!("{name} {what}");
    let problem = Problem::new(blocker_if(is_sure), "wrong_arguments", &call.location(), &message, message.clone());
    Some(problem.beside(&function.location()))
}

/// Reports a name that is used without being imported.
pub(super) fn undefined<'a>(program: &Program<'a>, used: Node<'a>) -> Option<Problem> {
    let name = used.backwards().last()?.of(Kind::Name).filter(|first| {
        first.binding().is_none() && !matches!(first.text(), "this" | "process" | "React" | "__name__")
    })?;
    let is_unseen = name.file.is_python() && !matches!(program.through_stars(name.file, name.text()), Lookup::Absent);
    // A script without imports shares its names with the others on its page.
    let is_module =
        name.file.is_python() || name.file.imports().next().is_some() || name.file.exports().next().is_some();
    let message = format!("{} is neither defined nor imported", name.text());
    let is_sure = is_module && name.file.tree.syntax_error.is_none();
    let problem = Problem::new(blocker_if(is_sure), "undefined_name", &name.location(), name.text(), message);
    (!is_unseen).then(|| problem.hint("add its import"))
}

fn cycles(program: &Program, map: &ProjectMap) -> Vec<Problem> {
    let fatal = fatal_imports(program);
    let mut problems = Vec::new();
    for (group, path) in map.cycles.iter().flat_map(|group| group.iter().map(move |path| (group, path))) {
        let Some(file) = map.files.get(path) else { continue };
        for import in file.imports.iter().filter(|import| import.loading == Loading::Eager) {
            let Some(other) = import.files().iter().find(|other| *other != path && group.binary_search(other).is_ok())
            else {
                continue;
            };
            let at = Location { file: path.clone(), line: import.line };
            let is_fatal = file.language == Language::Go || fatal.contains(&at);
            let problem = Problem::new(blocker_if(is_fatal), "import_cycle", &at, other.as_str(), String::new());
            problems.push(problem.hint("move what both need to a module of its own"));
        }
    }
    problems
}

/// Puts the cycle into the message, and returns its files. This is done late, since there may be thousands of cycles.
pub(super) fn describe_cycle(map: &ProjectMap, problem: &mut Problem) -> BTreeSet<RepoPath> {
    let Ok(other) = RepoPath::new(&problem.subject) else { return BTreeSet::new() };
    let way = shortest_cycle(&map.files, &problem.at.file, &other);
    let what = if problem.severity == Severity::Blocker { "cannot be loaded" } else { "may not load" };
    let names = Vec::from_iter(way.iter().map(|path| path.as_str()));
    problem.message = format!("these files import one another, and {what}: {}", names.join(" -> "));
    way.into_iter().cloned().collect()
}

/// The Python imports that fail in a cycle, since the name that they need is defined only after the import back.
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
        let onward = by_file.get(&file.path).into_iter().flatten();
        edges.extend(onward.filter(|next| defined.is_some_and(|line| **next < line)).map(|next| (*import, *next)));
    }
    cyclic_groups(edges).into_iter().flatten().map(Node::location).collect()
}
