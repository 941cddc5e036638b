//! Reads how a FastAPI project is put together.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;
use testcraft_domain::RepoPath;
use testcraft_feature::specification::Specification;
use testcraft_map::model::{ExportKind, Framework, Router};

use super::Refusal;
use super::dialect::{Dialect, shell_word};
use super::imports::{Symbol, split_imports};
use super::layout::Layout;
use super::migrations::{Alembic, Migrations};
use super::project::{Project, is_test, most_common};
use super::render::Renderer;
use super::server::{Server, database_address, examples};
use super::side::{Side, TestHome, TestPlace, Tools};
use super::syntax::{Definition, Syntax};
use super::text::{found, pattern};
use super::words::is_among;

const MANIFESTS: [&str; 5] = ["pyproject.toml", "requirements.txt", "setup.py", "setup.cfg", "Pipfile"];
const BASE: &str = r"^class (\w+)\([^)]*\bDeclarativeBase\b|^(\w+)(?:: \w+)? = (?:\w+\.)*declarative_base\(|^@as_declarative.*\nclass (\w+)";

/// The dependency that hands out sessions.
#[derive(Serialize)]
struct Sessions {
    function: String,
    class: &'static str,
    /// The project's own name for the annotation.
    alias: String,
}

#[derive(Serialize)]
struct Fixtures {
    all: Vec<String>,
    client: String,
    session: String,
    lacks_client: bool,
    lacks_session: bool,
    /// `await `, for a client that needs it.
    wait: &'static str,
    mark: &'static str,
    async_decorator: &'static str,
}

pub(super) fn server(project: &Project, specification: &Specification, app: &Router) -> Result<Server, Refusal> {
    let entry = &app.at.file;
    let module = project.map.files.get(entry).and_then(|file| file.module.as_ref());
    let depth = module.map_or(1, |module| module.split('.').count());
    let import_root = entry.ancestors().nth(depth + usize::from(entry.name() == "__init__.py")).unwrap_or_default();
    let folder = project.home(&import_root, &MANIFESTS).unwrap_or_else(|| import_root.clone());
    let (sources, mut dialect) = (project.sources(&folder, true), Dialect::python(import_root.clone()));
    let code: Vec<(&RepoPath, String)> =
        sources.iter().filter(|path| !is_test(path)).map(|path| (*path, project.text(path))).collect();
    let manifests = project.files.iter().filter(|path| {
        path.parent() == folder && (MANIFESTS.contains(&path.name()) || path.name().starts_with("requirements"))
    });
    let manifest: String =
        manifests.chain([&folder.child("ruff.toml")]).map(|path| project.text(path) + "\n").collect();
    dialect.width = found(r"^line-length *= *([7-9]\d|1\d\d)\b", &manifest)
        .and_then(|width| width.parse().ok())
        .unwrap_or(dialect.width);

    let mut symbols = split_imports(include_str!("../templates/fastapi/names.txt"), true).1;
    let (base, sessions) = (first_symbol(BASE, &code), sessions(&code, &mut symbols));
    let is_async = sessions.as_ref().is_some_and(|sessions| sessions.class == "AsyncSession");
    symbols.extend(base.clone());
    symbols.extend(project.symbols(&sources, |export| export.kind == ExportKind::Class));
    let python = interpreter(project, &folder);
    let engine = first_symbol(r"^(\w+)(?:: \w+)? = (?:\w+\.)?create_engine\(", &code);
    let migrations = match (&base, &sessions, Alembic::find(project, &folder, &python)) {
        (None, ..) if manifest.contains("sqlmodel") => {
            Err("its models are SQLModel's, and the templates write SQLAlchemy's".into())
        }
        (None, ..) => Err("it has no declarative base of SQLAlchemy".into()),
        (_, None, _) => Err("it has no dependency that yields a session".into()),
        (.., Some(alembic)) => alembic.map(Migrations::Alembic),
        _ => engine
            .map(|engine| Migrations::Metadata { python: python.clone(), engine })
            .ok_or("it has neither Alembic nor an engine that a module keeps".into()),
    };

    let (name, is_factory) = application(project, app);
    let tests = test_folder(project, &sources, &folder);
    let fixtures = fixtures(project, &tests);
    let shadows_a_type = pattern(r#""(date|datetime)":"#).is_match(&json!(specification).to_string());
    let globals = json!({
        "base": base.as_ref().map(|base| &base.name),
        "session": sessions,
        "async": if is_async { "async " } else { "" },
        "dates": if shadows_a_type { "dt." } else { "" },
        "has_email_validator": pattern(r"(?i)email[-_]validator|pydantic\[[^\]]*email|fastapi\[[^\]]*(standard|all)").is_match(&manifest),
        "fixtures": fixtures,
        "app": if is_factory { json!({ "factory": name }) } else { json!({ "instance": name }) },
    });
    let load = format!("from {} import {name}", dialect.specifier(entry, entry));
    let load = if name == "app" { load } else { format!("{load}; app = {name}{}", if is_factory { "()" } else { "" }) };
    let top = |path: &&RepoPath| Some(path.below(&import_root)?.split(['/', '.']).next()?.to_owned());
    let mut engines = code.iter().filter(|(_, text)| pattern(r"create_(async_)?engine\(").is_match(text));
    let can_test_requests = !fixtures.lacks_client || !is_async;
    Ok(Server {
        framework: Framework::FastApi,
        app: Some(app.clone()),
        layout: Layout::learn(&examples(project, Framework::FastApi, (&import_root, entry), &sources), "py"),
        migrations,
        database: engines.find_map(|(_, text)| database(text, &folder)),
        autoload: None,
        can_test_requests,
        can_test_rows: can_test_requests
            && (fixtures.lacks_client || !fixtures.lacks_session && is_async != fixtures.wait.is_empty()),
        side: Side {
            tools: tools(project, &folder, &python, &manifest),
            renderer: Renderer::new(dialect, &globals)?,
            symbols,
            test_symbols: vec![Symbol::named(&name, entry)],
            own_packages: sources.iter().filter_map(top).filter(|name| name != "alembic").collect(),
            tests: TestHome { place: TestPlace::Folder(tests), word: "test" },
            folder,
        },
        loader: Some((python, load)),
    })
}

/// The name that the expression captures in the first file that it matches.
fn first_symbol(expression: &str, code: &[(&RepoPath, String)]) -> Option<Symbol> {
    code.iter().find_map(|(path, text)| Some(Symbol::named(&found(expression, text)?, path)))
}

fn sessions(code: &[(&RepoPath, String)], symbols: &mut Vec<Symbol>) -> Option<Sessions> {
    let mut yielding = Vec::new();
    for (path, text) in code.iter().filter(|(_, text)| text.contains("yield")) {
        for Definition { name, text: function, decorators, .. } in Syntax::parse(text, true).definitions() {
            let is_plain_function = decorators.is_empty() && pattern(r"\A(async )?def ").is_match(function);
            if is_plain_function && function.contains("yield") && pattern(r"Session|session\w*\(").is_match(function) {
                let is_async =
                    function.starts_with("async") && pattern("AsyncSession|async_sessionmaker").is_match(text);
                yielding.push((*path, name.to_owned(), is_async));
            }
        }
    }
    let uses =
        |name: &str| code.iter().map(|(_, text)| text.matches(&format!("Depends({name})")).count()).sum::<usize>();
    let (path, function, is_async) = yielding
        .into_iter()
        .rev()
        .max_by_key(|(_, name, _)| (uses(name), name.contains("db") || name.contains("session")))?;
    let alias = format!(r"^(\w+) = Annotated\[\s*\w*Session,\s*Depends\({function}\)");
    let alias = first_symbol(&alias, code);
    symbols.extend([Symbol::named(&function, path)].into_iter().chain(alias.clone()));
    let class = if is_async { "AsyncSession" } else { "Session" };
    Some(Sessions { function, class, alias: alias.map(|alias| alias.name).unwrap_or_default() })
}

/// The name to import for the application, and whether that is a factory to call.
fn application(project: &Project, app: &Router) -> (String, bool) {
    let Some(factory) = &app.function else { return (app.name.clone(), false) };
    let made = found(&format!(r"^(\w+)(?:: \w+)? = {}\(", regex::escape(factory)), &project.text(&app.at.file));
    made.map_or((factory.clone(), true), |name| (name, false))
}

/// The folder of the tests that send requests.
fn test_folder(project: &Project, sources: &[&RepoPath], folder: &RepoPath) -> RepoPath {
    let tests = || sources.iter().filter(|path| path.name().starts_with("test_") || path.name() == "conftest.py");
    let sending = tests().filter(|path| project.text(path).contains("client."));
    most_common(sending.map(|path| path.parent()))
        .or_else(|| most_common(tests().map(|path| path.parent())))
        .unwrap_or_else(|| folder.child("tests"))
}

/// The name of each pytest fixture in the code, and whether it is asynchronous.
pub(super) fn fixtures_in(code: &str) -> Vec<(String, bool)> {
    let fixture = |function: Definition| {
        let decorator =
            function.decorators.iter().find(|decorator| pattern(r"\A@[\w.]*fixture").is_match(decorator))?;
        let name = found(r#"name=["'](\w+)["']"#, decorator).unwrap_or_else(|| function.name.into());
        Some((name, function.text.starts_with("async")))
    };
    Syntax::parse(code, true).definitions().into_iter().filter_map(fixture).collect()
}

fn fixtures(project: &Project, tests: &RepoPath) -> Fixtures {
    let text: String = tests.ancestors().map(|folder| project.text(&folder.child("conftest.py")) + "\n").collect();
    let found = fixtures_in(&text);
    let one_of = |names: &str| found.iter().find(|(name, _)| is_among(name, names));
    let client = one_of("client").or(one_of("test_client api_client async_client http_client ac"));
    let session = one_of("session db db_session dbsession async_session test_session test_db");
    let name = |fixture: Option<&(String, bool)>, usual: &str| fixture.map_or(usual, |fixture| &fixture.0).to_owned();
    let usual = [name(client, "client"), name(session, "session"), "monkeypatch".into(), "tmp_path".into()];
    let others = found.iter().map(|(name, _)| name).filter(|name| !usual.contains(name));
    let is_anyio = text.contains("anyio");
    Fixtures {
        all: usual.iter().chain(others).cloned().collect(),
        client: name(client, "client"),
        session: name(session, "session"),
        lacks_client: client.is_none(),
        lacks_session: session.is_none(),
        wait: if client.is_some_and(|(_, is_async)| *is_async) { "await " } else { "" },
        mark: if is_anyio { "anyio" } else { "asyncio" },
        async_decorator: if is_anyio { "pytest.fixture" } else { "pytest_asyncio.fixture" },
    }
}

fn interpreter(project: &Project, folder: &RepoPath) -> String {
    let has = |path: &str| folder.join(path).is_ok_and(|path| project.has(&path));
    match &project.interpreter {
        Some(named) => shell_word(named),
        None if has(".venv/pyvenv.cfg") => ".venv/bin/python".into(),
        None if has("uv.lock") => "uv run python".into(),
        None if has("poetry.lock") => "poetry run python".into(),
        None => "python3".into(),
    }
}

fn tools(project: &Project, folder: &RepoPath, python: &str, manifest: &str) -> Tools {
    let listed = pattern(r#"(?:^|["'])([A-Za-z][\w.-]*)"#);
    let declared: BTreeSet<String> =
        listed.captures_iter(manifest).map(|found| found[1].to_lowercase().replace('_', "-")).collect();
    let manager = ["uv", "poetry"].into_iter().find(|name| project.has(&folder.child(&format!("{name}.lock"))));
    let lists = ["requirements.txt", "pyproject.toml"].map(|name| folder.child(name));
    let formatter =
        [("black", "black"), ("ruff", "ruff format")].into_iter().find(|(name, _)| declared.contains(*name));
    Tools {
        install: manager.map_or(format!("{python} -m pip install"), |name| format!("{name} add")),
        requirements: lists.into_iter().find(|path| manager.is_none() && project.has(path)),
        test_all: format!("{python} -m pytest -q"),
        test_files: format!("{python} -m pytest -q"),
        format_files: formatter.map(|(_, command)| format!("{python} -m {command}")),
        declared,
        ..Tools::default()
    }
}

/// The database's address, if the file that makes the engine reads it directly.
fn database(text: &str, folder: &RepoPath) -> Option<String> {
    let read = pattern(
        r#"(?:environ(?:\.get\(|\[)|getenv\()\s*["'](\w*(?:DATABASE|DB)_UR[LI])["'](?:,\s*["']([^"']+)["'])?\s*[)\]]"#,
    );
    let read = read.captures(text);
    let fixed = match &read {
        Some(read) => read.get(2).map(|url| url.as_str().to_owned()),
        None => found(r#"(?:= |engine\(\s*)["'](sqlite[+\w]*:///[^"'{]+)["']"#, text),
    };
    let fixed = match fixed.as_deref().map(|url| (url, url.split_once(":///").filter(|_| url.starts_with("sqlite")))) {
        Some((_, Some((_, file)))) if file != ":memory:" => Some(folder.join(file).ok()?.to_string()),
        Some((url, file)) if file.is_some() || url.contains('@') => return None,
        other => other.map(|(url, _)| url.to_owned()),
    };
    database_address(read.as_ref().map(|read| &read[1]), fixed)
}
