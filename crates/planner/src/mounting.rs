//! Finds where new routes join the application, and puts middleware in front of existing routes.

use testcraft_domain::RepoPath;
use testcraft_map::model::{Location, Mount, Router, UNKNOWN_PART};

use super::Refusal;
use super::editor::Change;
use super::imports::{Form, Symbol};
use super::project::{Project, is_test};
use super::server::Server;
use super::text::{found, indentation, last_line_matching, pattern};
use super::words::{camel, snake};

const DEEPEST: usize = 8;

/// How a new file of routes joins the application.
pub(super) struct Mounting {
    /// The prefix that the paths in the new file leave out.
    pub(super) prefix: String,
    /// The part of that prefix which a Python router states itself.
    pub(super) own_prefix: String,
    pub(super) changes: Vec<(RepoPath, Change)>,
}

/// A statement after which routes can be added.
struct Place {
    mount: Mount,
    /// The prefix that the parent's routes get.
    base: String,
}

pub(super) fn mount(
    project: &Project,
    server: &Server,
    name: &str,
    file: &RepoPath,
    paths: &[&str],
) -> Result<Mounting, Refusal> {
    let are_under = |prefix: &str| paths.iter().all(|path| is_under(path, prefix));
    if let Some((folder, prefix)) = &server.autoload {
        return match are_under(prefix) {
            true => Ok(Mounting { prefix: prefix.clone(), own_prefix: String::new(), changes: Vec::new() }),
            false => Err(Refusal(format!(
                "api.{name}: the routes in {folder} are served under {prefix}, so its paths must start so"
            ))),
        };
    }
    let place =
        places(project, server).into_iter().filter(|place| are_under(&place.base)).max_by_key(|place| place.base.len());
    let Place { mount, base } = place
        .or_else(|| root(project, server))
        .ok_or_else(|| Refusal(format!("api.{name}: found no place to register its routes")))?;
    let (shared, dialect) = (shared_prefix(paths), server.side.dialect());
    let (rest, line) = (shared.strip_prefix(&base).unwrap_or_default(), project.line(&mount.at));
    let (margin, parent) = (indentation(&line), &mount.parent);
    let (statement, symbol, own_prefix) = if server.is_python() {
        let outer = Some(mount.prefix.as_str()).filter(|prefix| is_under(rest, prefix)).unwrap_or_default();
        let is_by_module = project.statement(&mount.at).0.contains(".router") && file.stem() == snake(name);
        let (module, alias) = (file.stem(), format!("{}_router", snake(name)));
        let (router, symbol) = match is_by_module {
            true => (format!("{module}.router"), Symbol::named(module, &file.parent().child("__init__.py"))),
            false => (alias.clone(), Symbol::called(&alias, "router", file)),
        };
        let prefix = if outer.is_empty() { String::new() } else { format!(", prefix={}", dialect.string(outer)) };
        (format!("{margin}{parent}.include_router({router}{prefix})"), symbol, rest[outer.len()..].to_owned())
    } else {
        let lead = found(r"^\s*((?:await|void) )[\w$]+\.register", &line).unwrap_or_default();
        let options = if rest.is_empty() { String::new() } else { format!(", {{ prefix: {} }}", dialect.string(rest)) };
        let statement = format!("{margin}{lead}{parent}.register({}{options}){}", plugin(name), dialect.semicolon());
        (statement, Symbol::named(&plugin(name), file), String::new())
    };
    let changes = [Change::Import(symbol), Change::After(mount.last_line, statement)]
        .map(|change| (mount.at.file.clone(), change));
    Ok(Mounting { prefix: format!("{base}{rest}"), own_prefix, changes: changes.into() })
}

pub(super) fn plugin(name: &str) -> String {
    format!("{}Routes", camel(name))
}

/// For each unguarded router that mounts others, the last of its least indented mounting statements.
fn places(project: &Project, server: &Server) -> Vec<Place> {
    let (endpoints, mut places) = (server.endpoints(project), Vec::<Place>::new());
    for mount in &project.map.mounts {
        let file = &mount.at.file;
        if !file.is_within(&server.side.folder) || is_test(file) || file.name().ends_with(".py") != server.is_python() {
            continue;
        }
        let is_routed = |file: &RepoPath| *file == mount.child || is_mounted_in(project, file, &mount.child);
        let routed: Vec<_> = endpoints.iter().filter(|endpoint| is_routed(&endpoint.at.file)).collect();
        let guards = pattern(r"addHook\(|dependencies=").is_match(&project.text(file))
            && routed.iter().all(|endpoint| endpoint.authentication.is_some());
        let Some(base) = base(project, file, &mount.parent, DEEPEST).filter(|_| !routed.is_empty() && !guards) else {
            continue;
        };
        let depth = |at: &Location| indentation(&project.line(at)).len();
        let is_rival = |other: &Place| other.mount.at.file == *file && other.mount.parent == mount.parent;
        if !places.iter().any(|other| is_rival(other) && depth(&other.mount.at) < depth(&mount.at)) {
            places.retain(|other| !is_rival(other));
            places.push(Place { mount: mount.clone(), base });
        }
    }
    places
}

fn is_mounted_in(project: &Project, file: &RepoPath, parent: &RepoPath) -> bool {
    project.map.mounts.iter().any(|mount| mount.child == *file && mount.at.file == *parent)
}

/// The place after the application's last plugin, or else after the statement that makes it.
fn root(project: &Project, server: &Server) -> Option<Place> {
    let app = server.app.as_ref()?;
    let (margin, text) = (indentation(&project.line(&app.at)).to_owned(), project.text(&app.at.file));
    let adds = format!(r"^{margin}(await |void )?{}\.(register|include_router)\(", regex::escape(&app.name));
    let line = last_line_matching(&adds, &text).map_or(app.at.line, |(number, _)| number);
    let at = Location { file: app.at.file.clone(), line };
    let mount = Mount { last_line: project.statement(&at).1, at, parent: app.name.clone(), ..Mount::default() };
    Some(Place { mount, base: String::new() })
}

/// The prefix of the router called `name` in `file`, if it is served and that can be told.
fn base(project: &Project, file: &RepoPath, name: &str, depth: usize) -> Option<String> {
    let router = project.map.routers.iter().find(|router| router.at.file == *file && router.name == name)?;
    if router.is_application {
        return Some(String::new());
    }
    let adds_it = |mount: &&Mount| {
        mount.child == *file && !(mount.at.file == *file && mount.parent == name) && !is_test(&mount.at.file)
    };
    let (mount, made) = (project.map.mounts.iter().find(adds_it)?, project.statement(&router.at).0);
    let router_prefix = match file.name().ends_with(".py") && made.contains("prefix=") {
        true => found(r#"prefix=["']([^"']*)["']\s*[,)]"#, &made)?,
        false => String::new(),
    };
    let outer = base(project, &mount.at.file, &mount.parent, depth.checked_sub(1)?)?;
    Some(format!("{outer}{}{router_prefix}", mount.prefix.trim_end_matches('/')))
        .filter(|prefix| !prefix.contains(UNKNOWN_PART))
}

fn shared_prefix(paths: &[&str]) -> String {
    let mut prefix = String::new();
    for part in paths.first().into_iter().flat_map(|path| path.split('/')).filter(|part| !part.is_empty()) {
        let longer = format!("{prefix}/{part}");
        if part.starts_with('{') || !paths.iter().all(|path| is_under(path, &longer)) {
            break;
        }
        prefix = longer;
    }
    prefix
}

fn is_under(path: &str, prefix: &str) -> bool {
    path.strip_prefix(prefix.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The routers that hold exactly the project's endpoints under `path`.
pub(super) fn routers_of<'a>(project: &'a Project, server: &Server, path: &str) -> Result<Vec<&'a Router>, String> {
    let (endpoints, mut routers) = (server.endpoints(project), Vec::new());
    for endpoint in endpoints.iter().filter(|endpoint| is_under(&endpoint.path, path)) {
        let file = &endpoint.at.file;
        if let Some(other) = endpoints.iter().find(|other| other.at.file == *file && !is_under(&other.path, path)) {
            return Err(format!(
                "{file} also serves {}, which would get it too; change that file under `edits`",
                other.path
            ));
        }
        let in_file: Vec<&Router> = project.map.routers.iter().filter(|router| router.at.file == *file).collect();
        match in_file.as_slice() {
            [router] if !router.is_application && !project.imports(file, "fastify-plugin") => routers.push(*router),
            _ => {
                return Err(format!(
                    "the routes in {file} have no router to themselves; change that file under `edits`"
                ));
            }
        }
    }
    routers.dedup();
    if routers.is_empty() { Err(format!("the project has no endpoint under {path}")) } else { Ok(routers) }
}

pub(super) fn guard(project: &Project, server: &Server, router: &Router, middleware: &[Symbol]) -> Vec<Change> {
    let (dialect, text) = (server.side.dialect(), project.text(&router.at.file));
    let mut changes: Vec<Change> = middleware.iter().cloned().map(Change::Import).collect();
    let from = |line: u32| (1..).zip(text.lines()).skip(line.saturating_sub(1) as usize);
    if !server.is_python() {
        let opening = from(router.at.line)
            .find(|(_, line)| line.trim_end().ends_with('{') && line.contains(')'))
            .map_or(router.at.line, |(number, _)| number);
        let margin =
            from(opening + 1).find(|(_, line)| !line.trim().is_empty()).map_or("", |(_, line)| indentation(line));
        let (event, end) = (dialect.string("onRequest"), dialect.semicolon());
        let hook = |symbol: &Symbol| format!("{margin}{}.addHook({event}, {}){end}", router.name, symbol.name);
        changes.extend(middleware.iter().map(|symbol| Change::After(opening, hook(symbol))));
        return changes;
    }
    let list = middleware.iter().map(|symbol| format!("Depends({})", symbol.name)).collect::<Vec<_>>().join(", ");
    let (made, last) = project.statement(&router.at);
    let listed = from(router.at.line).take(made.lines().count()).find(|(_, line)| line.contains("dependencies=["));
    changes.push(Change::Import(Symbol::of_package("Depends", "fastapi", Form::Named)));
    let joint = if pattern(r"[(,]\s*\)\s*$").is_match(&made) { "" } else { ", " };
    changes.push(match listed {
        Some((line, _)) => {
            Change::Replace { line, old: "dependencies=[".into(), new: format!("dependencies=[{list}, ") }
        }
        None if last == router.at.line => {
            Change::Replace { line: last, old: ")".into(), new: format!("{joint}dependencies=[{list}])") }
        }
        None => Change::After(router.at.line, format!("{}    dependencies=[{list}],", indentation(&made))),
    });
    changes
}
