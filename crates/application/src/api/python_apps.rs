//! Finds the FastAPI, Starlette, Flask and Django applications of one Python project.

use testcraft_api::{App, Entry, PythonEntry, PythonKind};
use testcraft_domain::{DefinitionKind, Module, Place, RepoPath};

use crate::facts::{head, tail};
use crate::survey::ProjectIndex;
use crate::{Error, Facts, Ports, Symbol};

const CLASSES: [(&str, PythonKind); 4] = [
    ("FastAPI", PythonKind::FastApi),
    ("Starlette", PythonKind::Starlette),
    ("Flask", PythonKind::Flask),
    ("APIFlask", PythonKind::Flask),
];
/// A fixture that mentions one of these may give a client that is signed in already.
const SIGNING_IN: [&str; 5] = ["auth", "token", "login", "header", "cookie"];

pub(super) fn find(ports: &Ports, survey: &ProjectIndex, texts: &[(RepoPath, String)]) -> Result<Vec<App>, Error> {
    let modules = || {
        texts.iter().filter_map(|(file, text)| Some((survey.map.module(file).filter(|own| own.is_importable())?, text)))
    };
    let (mut apps, mut demanding) = (Vec::new(), Vec::new());
    for (module, text) in
        modules().filter(|(_, text)| CLASSES.iter().any(|(class, _)| text.contains(&format!("{class}("))))
    {
        let facts = ports.parser.facts(text);
        let makers: Vec<(&Symbol, PythonKind)> =
            facts.top_level().filter_map(|own| Some((own, kind_made_by(own, &facts)?))).collect();
        let object =
            makers.iter().filter(|(own, _)| own.kind == DefinitionKind::Const).max_by_key(|(own, _)| own.name == "app");
        let factories =
            || makers.iter().filter(|(own, _)| own.kind == DefinitionKind::Func && own.source.contains("return "));
        // What is added to the factory's application afterwards would be missing from a new one.
        let extended = factories().find_map(|(factory, kind)| {
            let own = made_by(&facts, &factory.name)?;
            let adds = |line: &str| line.trim_start_matches('@').starts_with(&format!("{}.", own.name));
            text.lines().any(adds).then_some((own, *kind))
        });
        match object.copied().or(extended).or(factories().find(|(own, _)| needs_no_arguments(own)).copied()) {
            Some((symbol, kind)) => apps.push(app(module, symbol, kind)),
            None => demanding.extend(factories().map(|(own, kind)| (own.name.clone(), *kind))),
        }
    }
    // A factory that needs arguments gets them somewhere, as in `app = create_app(settings)`.
    for (factory, kind) in demanding {
        let mut users = modules().filter(|(_, text)| text.contains(&format!("{factory}(")));
        apps.extend(
            users.find_map(|(module, text)| Some(app(module, made_by(&ports.parser.facts(text), &factory)?, kind))),
        );
    }
    let urls = texts
        .iter()
        .find_map(|(_, text)| text.lines().find(|line| line.starts_with("ROOT_URLCONF"))?.split(['"', '\'']).nth(1));
    if let Some((module, text)) = modules().find(|(module, _)| Some(module.import.as_str()) == urls) {
        apps.extend(
            ports.parser.facts(text).symbol("urlpatterns").map(|symbol| app(module, symbol, PythonKind::Django)),
        );
    }
    Ok(apps)
}

/// The project's own fixtures know its test database, so a test goes through them where it can.
pub(super) fn with_fixtures(ports: &Ports, entry: &PythonEntry, file: &RepoPath) -> Result<PythonEntry, Error> {
    let mut fixtures: Vec<Symbol> = Vec::new();
    for folder in file.parent().ancestors() {
        let facts = ports.parser.facts(&ports.text(&folder.child("conftest.py"))?);
        let package = head(&entry.module);
        if facts.bindings.iter().any(|binding| head(&binding.module) == package) {
            fixtures.extend(facts.top_level().filter(|own| own.kind == DefinitionKind::Fixture).cloned());
        }
    }
    let is_plain = |own: &Symbol| {
        !own.source.contains("async def") && !SIGNING_IN.iter().any(|word| own.source.to_lowercase().contains(word))
    };
    let fixture = |names: &[&str], is_fit: &dyn Fn(&Symbol) -> bool| {
        names
            .iter()
            .find_map(|name| fixtures.iter().find(|own| own.name == *name).filter(|own| is_fit(own)))
            .map(|own| own.name.clone())
    };
    let is_a_client =
        |own: &Symbol| is_plain(own) && own.uses.iter().any(|name| ["TestClient", "test_client"].contains(&tail(name)));
    let client_fixture = fixture(&["client", "test_client", "api_client"], &is_a_client);
    let app_fixture = fixture(&["app", "application", "test_app"], &|own| {
        !own.source.contains("async def") && !own.source.contains("Client")
    });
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

/// The variable at the top of the file that holds what the factory gives.
fn made_by<'a>(facts: &'a Facts, factory: &str) -> Option<&'a Symbol> {
    facts.top_level().find(|own| own.kind == DefinitionKind::Const && own.source.contains(&format!("= {factory}(")))
}

fn needs_no_arguments(function: &Symbol) -> bool {
    let (mut depth, mut list) = (0, String::new());
    for character in function.source.split_once("def ").map_or("", |(_, rest)| rest).chars() {
        depth -= i32::from(")]}".contains(character));
        if depth == 0 && character == ')' {
            break;
        }
        list.extend((depth == 1).then_some(character));
        depth += i32::from("([{".contains(character));
    }
    let is_optional = |own: &str| own.is_empty() || own.contains('=') || own.starts_with(['*', '/']);
    !function.signature.starts_with("async") && list.split(',').map(str::trim).all(is_optional)
}
