//! Reads how a Fastify project is put together.

use serde_json::{Value, json};
use testcraft_domain::RepoPath;
use testcraft_feature::specification::Specification;
use testcraft_map::model::{Export, ExportKind, Framework, Router};

use super::Refusal;
use super::dialect::shell_word;
use super::imports::{Form, Symbol, split_imports};
use super::layout::Layout;
use super::migrations::{Knex, Migrations};
use super::package::Package;
use super::project::{Project, is_test, most_common};
use super::render::Renderer;
use super::server::{Server, database_address, examples};
use super::side::{Side, TestHome, TestPlace};
use super::text::{found, pattern};
use super::words::{is_among, pascal, singular};

/// How code gets at the Knex instance.
enum Access {
    Imported(Symbol),
    Decorated(String),
}

/// Reads the server's conventions. `entry` makes the application, or is the plugin that a command line starts.
pub(super) fn server(
    project: &Project,
    specification: &Specification,
    entry: &RepoPath,
    app: Option<&Router>,
) -> Result<Server, Refusal> {
    let package = Package::around(project, entry);
    let (dialect, access, autoload) =
        (package.dialect(project, entry), access(project, &package), autoload(project, &package));
    let mut examples = examples(project, Framework::Fastify, (&package.folder, entry), &package.sources);
    if let Some((folder, _)) = &autoload {
        (examples.home, examples.autoloaded) = (folder.parent(), Some(folder));
    }
    let mut symbols = split_imports(include_str!("../templates/fastify/names.txt"), false).1;
    symbols.extend(
        project.symbols(&package.sources, |export| matches!(export.kind, ExportKind::Class | ExportKind::Type)),
    );
    let mut test_symbols = package.test_symbols();
    let start = start(project, entry, app, &package, &mut test_symbols);
    let resources = specification.resources.names().map(singular);
    let classes: Vec<String> =
        specification.services.names().map(str::to_owned).chain(resources).map(|name| service_class(&name)).collect();
    let globals = json!({
        "decorated": match &access { Some(Access::Decorated(name)) => name.as_str(), _ => "" },
        "closes_database": matches!(access, Some(Access::Imported(_))),
        "service_classes": classes,
        "runner": package.runner(),
        "app": start.clone().unwrap_or(json!({ "plugins": [] })),
    });
    let knexfile = package.sources.iter().copied().find(|path| path.stem() == "knexfile");
    let settings = knexfile.map(|path| project.text(path)).unwrap_or_default();
    let migrations = match (&access, knexfile) {
        _ if pattern(r#"client\W+(mysql|mssql|oracle)"#).is_match(&settings) => {
            Err("its database is not PostgreSQL or SQLite".into())
        }
        (Some(_), Some(knexfile)) => Ok(Migrations::Knex(knex(project, &package, knexfile))),
        (None, _) => Err("no file exports a Knex instance or decorates Fastify with one".into()),
        (_, None) => Err(format!("there is no knexfile in {}", package.folder)),
    };
    if let Some(Access::Imported(db)) = access {
        symbols.insert(0, db);
    }
    let mut tests = TestHome::of_scripts(&package.sources, TestPlace::Folder(package.folder.child("test")));
    if autoload.is_some() && tests.place == TestPlace::Below {
        tests.place = TestPlace::Folder(package.folder.child("test"));
    }
    Ok(Server {
        framework: Framework::Fastify,
        app: app.cloned(),
        layout: Layout::learn(&examples, &dialect.extension),
        migrations,
        database: knexfile.and_then(|path| database(&settings, &path.parent())),
        can_test_requests: start.is_some(),
        can_test_rows: start.is_some(),
        loader: None,
        side: Side {
            folder: package.folder.clone(),
            tools: package.tools(&dialect),
            renderer: Renderer::new(dialect, &globals)?,
            symbols,
            test_symbols,
            own_packages: Vec::new(),
            tests,
        },
        autoload,
    })
}

pub(super) fn service_class(name: &str) -> String {
    format!("{}Service", pascal(name).trim_end_matches("Service"))
}

fn access(project: &Project, package: &Package) -> Option<Access> {
    let makes_one = pattern(r#"(?i)\bknex(?:\.default)?(?:<[^>]*>)?\(\s*[^'"\s]|require\(.knex.\)\("#);
    let is_tooling =
        |path: &RepoPath| is_test(path) || path.parts().any(|part| is_among(part, "migrations seeds scripts"));
    let mut makers = package.sources.iter().filter(|path| project.imports(path, "knex") && !is_tooling(path));
    let of = |path: &&RepoPath| {
        let text = Some(project.text(path)).filter(|text| makes_one.is_match(text))?;
        let exported = |names: &str| {
            project.exports(path).find(|export| is_among(&export.name, names) && export.kind != ExportKind::Function)
        };
        let imported = |export: &Export| Access::Imported(Symbol::called("db", &export.name, path));
        let decorated = || found(r#"\.decorate\(\s*['"](\w+)"#, &text).map(Access::Decorated);
        exported("db knex database pg client connection")
            .map(imported)
            .or_else(decorated)
            .or_else(|| exported("default").map(imported))
    };
    let by_plugin = || package.declared.contains("fastify-knexjs").then(|| Access::Decorated("knex".into()));
    makers.find_map(of).or_else(by_plugin)
}

fn autoload(project: &Project, package: &Package) -> Option<(RepoPath, String)> {
    let loader = package.sources.iter().find(|path| project.imports(path, "@fastify/autoload") && !is_test(path))?;
    let (text, options) = (project.text(loader), pattern(r#"dir:[^\n]*['"/](routes)['"](?s:(.*?))\}\s*\)"#));
    let found_options = options.captures(&text)?;
    let prefix = found(r#"prefix:\s*['"]/?([\w/-]+?)/?['"]"#, &found_options[2]).map(|prefix| format!("/{prefix}"));
    Some((loader.parent().child(&found_options[1]), prefix.unwrap_or_default()))
}

/// How a test gets the application, without making it listen.
fn start(
    project: &Project,
    entry: &RepoPath,
    app: Option<&Router>,
    package: &Package,
    symbols: &mut Vec<Symbol>,
) -> Option<Value> {
    let text = project.text(entry);
    let export_of = |name: &str| {
        let as_default = format!(r"(export default|module\.exports =) (async )?(function )?{}\b", regex::escape(name));
        match pattern(&as_default).is_match(&text) {
            true => Some("default".to_owned()),
            false => project.exports(entry).any(|export| export.name == name).then(|| name.to_owned()),
        }
    };
    let Some(app) = app else {
        symbols.push(Symbol::called("application", "default", entry));
        symbols.push(Symbol::of_package("fp", "fastify-plugin", Form::Renamed("default".into())));
        return package.declared.contains("fastify-plugin").then(|| json!({ "plugins": ["fp(application)"] }));
    };
    let is_guarded = pattern(r"require\.main|import\.meta\.(main|url) ?[=)]|process\.argv|NODE_ENV").is_match(&text);
    if text.contains(".listen(") && !is_guarded {
        return None;
    }
    match app.function.as_deref().filter(|name| *name != "default") {
        Some(factory) => {
            let parameters =
                found(&format!(r"\b{}\b[^(\n]*\(([^)]*)\)", regex::escape(factory)), &text).unwrap_or_default();
            symbols.push(Symbol::called(factory, &export_of(factory)?, entry));
            (parameters.trim().is_empty() || parameters.contains(['=', '?'])).then(|| json!({ "factory": factory }))
        }
        None if app.function.is_some() => {
            symbols.push(Symbol::called("buildApp", "default", entry));
            Some(json!({ "factory": "buildApp" }))
        }
        None => {
            symbols.push(Symbol::called("application", &export_of(&app.name)?, entry));
            Some(json!({ "instance": "application" }))
        }
    }
}

fn knex(project: &Project, package: &Package, knexfile: &RepoPath) -> Knex {
    let seen = project.map.tables.iter().flat_map(|table| &table.migrations).map(|at| &at.file);
    let named = found(r#"migrations:\s*\{[^}]*?directory:[^'"]*['"]([^'"]+)"#, &project.text(knexfile));
    let folder =
        most_common(seen.filter(|file| package.sources.contains(file) && !is_test(file)).map(RepoPath::parent))
            .or_else(|| knexfile.parent().join(named.as_deref()?.trim_start_matches('/')).ok())
            .unwrap_or_else(|| knexfile.parent().child("migrations"));
    let latest = package.sources.iter().copied().filter(|path| path.parent() == folder).max();
    let migrating =
        package.scripts.iter().filter(|(_, script)| script.contains("migrate:latest") && script.contains("knex"));
    let script = migrating
        .min_by_key(|(name, _)| (name.contains("test") && !name.contains("latest"), name.contains("prod"), name.len()));
    let scripted = script.and_then(|(_, script)| found(r"^(.*migrate:latest[^&;|]*)", script));
    let command = match &scripted {
        Some(script) => script.trim().to_owned(),
        None if package.scripts.contains_key("knex") => format!("{} run knex -- migrate:latest", package.manager),
        None if knexfile.parent() == package.folder => "npx --no-install knex migrate:latest".into(),
        None => {
            let path = shell_word(&knexfile.seen_from(&package.folder));
            format!("npx --no-install knex --knexfile {path} migrate:latest")
        }
    };
    let is_all_it_does = |(_, script): &(&String, &String)| script.trim() == command;
    let script = script.filter(is_all_it_does).map(|(name, _)| format!("{} run {}", package.manager, shell_word(name)));
    let example = latest.unwrap_or(knexfile);
    let mut dialect = package.dialect(project, example);
    dialect.extension = example.name().rsplit('.').next().unwrap_or_default().into();
    let is_for_postgres =
        !found(r#"client:\s*(\S+)"#, &project.text(knexfile)).is_some_and(|client| client.contains("sqlite"));
    let latest = latest.map(|path| path.name().into());
    Knex { is_for_postgres, script, folder, latest, command, is_a_script: scripted.is_some(), dialect }
}

/// The address of the first connection, which is usually the one for development.
fn database(settings: &str, folder: &RepoPath) -> Option<String> {
    let (_, connection) = settings.split_once("connection:")?;
    let value = pattern(
        r#"\A\s*(?:\{\s*(filename|connectionString):\s*)?(?:process\.env\.(\w+)!?)?\s*(?:\?\?|\|\|)?\s*(?:['"]([^'"\n]+)['"])?\s*[,}\n]"#,
    );
    let value = value.captures(connection)?;
    let (is_a_file, fixed) =
        (value.get(1).is_some_and(|key| key.as_str() == "filename"), value.get(3).map(|group| group.as_str()));
    let fixed = match fixed {
        Some(file) if is_a_file && file != ":memory:" => Some(folder.join(file).ok()?.to_string()),
        Some(url) if is_a_file || url.contains('@') => return None,
        other => other.map(str::to_owned),
    };
    match value.get(2).map(|name| name.as_str()) {
        Some(_) if is_a_file && !folder.is_root() => None,
        variable => database_address(variable, fixed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_database_is_named_only_where_the_knexfile_is_plain() {
        let named = |settings: &str| database(settings, &RepoPath::new("api").unwrap());
        assert_eq!(named("connection: process.env.PG_URL ?? 'postgres:///a',").unwrap(), "${PG_URL:-postgres:///a}");
        assert_eq!(named("connection: { filename: './dev.db' }, connection: process.env.URL,").unwrap(), "api/dev.db");
        assert_eq!(named("connection: { host: 'h' }, connection: process.env.URL,"), None);
        assert_eq!(named("connection: 'postgres://me:hidden@localhost/a',"), None);
    }
}
