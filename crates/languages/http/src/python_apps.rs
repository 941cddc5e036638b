//! Finds the FastAPI, Starlette, Flask and Django applications of one Python project.

use testcraft_api::{App, Entry, PythonEntry, PythonKind};
use testcraft_application::{Error, Ports, ProjectIndex};
use testcraft_conventions::is_importable;
use testcraft_domain::{DefinitionKind, Module, Place, RepoPath};
use testcraft_parser::python;
use testcraft_parser::python::{Facts, Symbol, head, tail};
use testcraft_polyglot::syntax::{Parsed, has_token, parts_of};

const CLASSES: [(&str, PythonKind); 4] = [
    ("FastAPI", PythonKind::FastApi),
    ("Starlette", PythonKind::Starlette),
    ("Flask", PythonKind::Flask),
    ("APIFlask", PythonKind::Flask),
];
/// A fixture that mentions one of these may give a client that is signed in already.
const SIGNING_IN: [&str; 5] = ["auth", "token", "login", "header", "cookie"];

pub(super) fn find(index: &ProjectIndex, texts: &[(RepoPath, String)]) -> Result<Vec<App>, Error> {
    let importable = |file: &RepoPath| index.map.module(file).filter(|module| is_importable(module));
    let modules = || texts.iter().filter_map(|(file, text)| Some((importable(file)?, text)));
    let (mut apps, mut demanding) = (Vec::new(), Vec::new());
    let calls_a_class = |text: &str| CLASSES.iter().any(|(class, _)| text.contains(&format!("{class}(")));
    for (module, text) in modules().filter(|(_, text)| calls_a_class(text)) {
        let facts = python::facts(text);
        let makers: Vec<(&Symbol, PythonKind)> =
            facts.top_level().filter_map(|symbol| Some((symbol, kind_made_by(symbol, &facts)?))).collect();
        let made_as = |kind| makers.iter().filter(move |(symbol, _)| symbol.kind == kind);
        let object = made_as(DefinitionKind::Const).max_by_key(|(symbol, _)| symbol.name == "app");
        let factories = || made_as(DefinitionKind::Func).filter(|(symbol, _)| symbol.source.contains("return "));
        // If routes are added to a factory's result afterwards, use that variable, since a new application would lack
        // them.
        let extended = factories().find_map(|(factory, kind)| {
            let variable = made_by(&facts, &factory.name)?;
            let adds = |line: &str| line.trim_start_matches('@').starts_with(&format!("{}.", variable.name));
            text.lines().any(adds).then_some((variable, *kind))
        });
        match object.copied().or(extended).or(factories().find(|(symbol, _)| needs_no_arguments(symbol)).copied()) {
            Some((symbol, kind)) => apps.push(app(module, symbol, kind)),
            None => demanding.extend(factories().map(|(symbol, kind)| (symbol.name.clone(), *kind))),
        }
    }
    // For a factory that needs arguments, look for a call of it, as in `app = create_app(settings)`.
    for (factory, kind) in demanding {
        let mut users = modules().filter(|(_, text)| text.contains(&format!("{factory}(")));
        apps.extend(users.find_map(|(module, text)| Some(app(module, made_by(&python::facts(text), &factory)?, kind))));
    }
    let settings = texts.iter().filter_map(|(_, text)| text.lines().find(|line| line.starts_with("ROOT_URLCONF")));
    let urls = settings.filter_map(|line| line.split(['"', '\'']).nth(1)).next();
    if let Some((module, text)) = modules().find(|(module, _)| Some(module.import.as_str()) == urls) {
        apps.extend(python::facts(text).symbol("urlpatterns").map(|symbol| app(module, symbol, PythonKind::Django)));
    }
    Ok(apps)
}

/// Adds the project's client or app fixture to the entry, if it has one, since those set up its test database.
pub(super) fn with_fixtures(ports: &Ports, entry: &PythonEntry, file: &RepoPath) -> Result<PythonEntry, Error> {
    let mut fixtures: Vec<Symbol> = Vec::new();
    for folder in file.parent().ancestors() {
        let facts = python::facts(&ports.text(&folder.child("conftest.py"))?);
        let package = head(&entry.module);
        if facts.bindings.iter().any(|binding| head(&binding.module) == package) {
            fixtures.extend(facts.top_level().filter(|symbol| symbol.kind == DefinitionKind::Fixture).cloned());
        }
    }
    let fixture = |names: [&str; 3], is_fit: &dyn Fn(&Symbol) -> bool| {
        let mut named = names.iter().filter_map(|name| fixtures.iter().find(|symbol| symbol.name == *name));
        named.find(|symbol| !symbol.source.contains("async def") && is_fit(symbol)).map(|symbol| symbol.name.clone())
    };
    let is_a_plain_client = |symbol: &Symbol| {
        symbol.uses.iter().any(|name| ["TestClient", "test_client"].contains(&tail(name)))
            && !SIGNING_IN.iter().any(|word| symbol.source.to_lowercase().contains(word))
    };
    let client_fixture = fixture(["client", "test_client", "api_client"], &is_a_plain_client);
    let app_fixture = fixture(["app", "application", "test_app"], &|symbol| !symbol.source.contains("Client"));
    let app_fixture = app_fixture.filter(|_| client_fixture.is_none() && entry.kind != PythonKind::Django);
    Ok(PythonEntry { client_fixture, app_fixture, ..entry.clone() })
}

fn app(module: &Module, symbol: &Symbol, kind: PythonKind) -> App {
    let entry = PythonEntry {
        kind,
        module: module.import.clone(),
        name: symbol.name.clone(),
        is_factory: symbol.kind == DefinitionKind::Func,
        client_fixture: None,
        app_fixture: None,
    };
    App { place: Place { path: module.path.clone(), line: *symbol.lines.start() }, entry: Entry::Python(entry) }
}

fn kind_made_by(symbol: &Symbol, facts: &Facts) -> Option<PythonKind> {
    let called = symbol.uses.iter().filter(|name| symbol.source.contains(&format!("{name}(")));
    let mut imported = called.filter_map(|name| facts.imported_name(name));
    imported.find_map(|name| CLASSES.iter().find(|(class, _)| *class == tail(&name)).map(|(_, kind)| *kind))
}

/// Finds the top-level variable that holds the factory's result.
fn made_by<'a>(facts: &'a Facts, factory: &str) -> Option<&'a Symbol> {
    let call = format!("= {factory}(");
    facts.top_level().find(|symbol| symbol.kind == DefinitionKind::Const && symbol.source.contains(&call))
}

fn needs_no_arguments(function: &Symbol) -> bool {
    let parsed = Parsed::with_grammar(&tree_sitter_python::LANGUAGE.into(), &function.source);
    let Some(definition) = parsed.nodes_of_kind("function_definition").next() else { return false };
    let is_optional = |parameter| parsed.of(parameter).starts_with(['*', '/']) || has_token(parameter, "=");
    !has_token(definition, "async") && parts_of(definition, "parameters").into_iter().all(is_optional)
}
