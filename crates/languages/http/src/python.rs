//! Finds the FastAPI, Starlette, Flask and Django applications of a Python project, and the modules that serve them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use testcraft_api::ApiSearch;
use testcraft_application::ProjectIndex;
use testcraft_application::pipeline::marker::MarkedFile;
use testcraft_conventions::is_importable;
use testcraft_domain::{Module, Place, RepoPath, pattern};
use testcraft_map::model::Endpoint;
use testcraft_parser::python;
use testcraft_parser::python::{Facts, Symbol, tail};
use testcraft_python::ApiModule;

use super::discovery::{Application, Service, Stack};

const CLASSES: [(&str, Stack); 4] = [
    ("FastAPI", Stack::FastApiOrFlask),
    ("Starlette", Stack::Starlette),
    ("Flask", Stack::FastApiOrFlask),
    ("APIFlask", Stack::FastApiOrFlask),
];

pub(super) fn applications(index: &ProjectIndex, texts: &[(RepoPath, String)]) -> Vec<Application> {
    let importable = |file: &RepoPath| index.map.module(file).filter(|module| is_importable(module));
    let modules = || texts.iter().filter_map(|(file, text)| Some((importable(file)?, text)));
    let at = |module: &Module, symbol: &Symbol, stack| Application {
        place: Place { path: module.path.clone(), line: *symbol.lines.start() },
        stack,
    };
    let calls_a_class = |text: &str| CLASSES.iter().any(|(class, _)| text.contains(&format!("{class}(")));
    let made = modules().filter(|(_, text)| calls_a_class(text)).filter_map(|(module, text)| {
        let facts = python::facts(text);
        facts.top_level().find_map(|symbol| Some(at(module, symbol, stack_made_by(symbol, &facts)?)))
    });
    let settings = texts.iter().filter_map(|(_, text)| text.lines().find(|line| line.starts_with("ROOT_URLCONF")));
    let urls = settings.filter_map(|line| line.split(['"', '\'']).nth(1)).next();
    let site = modules().find(|(module, _)| Some(module.import.as_str()) == urls).and_then(|(module, text)| {
        python::facts(text).symbol("urlpatterns").map(|symbol| at(module, symbol, Stack::Django))
    });
    made.chain(site).collect()
}

/// The modules that hold the handlers of the services, each once. `marked` are the files that testcraft has written.
pub(super) fn modules(index: &ProjectIndex, services: &[Service], marked: &[MarkedFile]) -> Vec<ApiModule> {
    let (mut found, mut taken) = (Vec::new(), BTreeSet::new());
    for service in services {
        let is_alone = services.iter().filter(|other| other.project == service.project).count() == 1;
        let files = files_of(service, is_alone);
        let earlier_tests = |module: &Module| {
            let in_project = marked.iter().filter(|file| file.path.is_within(&service.project.folder));
            let own = in_project.filter(|file| file.marker.module == module.import || service.owns(file));
            own.map(|file| file.body.as_str()).collect()
        };
        let modules = files.iter().filter_map(|file| index.map.module(file));
        found.extend(modules.filter(|module| taken.insert(&module.path)).map(|module| ApiModule {
            module: module.clone(),
            search: ApiSearch {
                specification: service.specification.clone(),
                endpoints: service.endpoints.iter().filter(|each| *file_of(each) == module.path).cloned().collect(),
                earlier_tests: earlier_tests(module),
                secrets: service.secrets.clone(),
            },
            origin: service.origin.clone(),
            is_whole_api: is_alone && files.len() == 1,
        }));
    }
    found
}

/// The map does not see every route that leads to a class, so a project's only application gets all such classes.
fn files_of(service: &Service, is_alone: bool) -> BTreeSet<&RepoPath> {
    static SERVES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^class \w+\([^)]*(View|ViewSet|Resource|HTTPEndpoint)\b|\bRoute\("));
    let by_text = service.sources.iter().filter(|(_, text)| is_alone && SERVES.is_match(text)).map(|(file, _)| file);
    // A URLconf only names views, some of which are a library's.
    let has_code = |file: &&RepoPath| service.stack != Stack::Django || file.stem() != "urls";
    let files = BTreeSet::from_iter(service.endpoints.iter().map(file_of).filter(has_code).chain(by_text));
    if files.is_empty() { BTreeSet::from([&service.place.path]) } else { files }
}

fn file_of(endpoint: &Endpoint) -> &RepoPath {
    &endpoint.handler.as_ref().map_or(&endpoint.at, |handler| &handler.at).file
}

fn stack_made_by(symbol: &Symbol, facts: &Facts) -> Option<Stack> {
    let called = symbol.uses.iter().filter(|name| symbol.source.contains(&format!("{name}(")));
    let mut imported = called.filter_map(|name| facts.imported_name(name));
    imported.find_map(|name| CLASSES.into_iter().find(|(class, _)| *class == tail(&name)).map(|(_, stack)| stack))
}
