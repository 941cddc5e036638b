//! Says how a test of an application gets a database, a client and a user: by the project's fixtures, else by the
//! framework's own helpers.

use std::collections::BTreeSet;

use testcraft_conventions::absolute_import;
use testcraft_domain::{ApplicationSetUp, Module};
use testcraft_parser::project::{PYTEST_SETTINGS, imports_of};
use testcraft_parser::python::{head, tail};

use crate::source_cache::{Found, SourceCache};

/// What one library offers a test.
struct Advice {
    /// The code must import one of these, itself or through the project's other modules.
    libraries: &'static [&'static str],
    database: Option<&'static str>,
    client: Option<&'static str>,
    user: Option<&'static str>,
}

const NO_ADVICE: Advice = Advice { libraries: &[], database: None, client: None, user: None };
const PYTEST_DJANGO: Advice = Advice {
    libraries: &["django", "rest_framework"],
    database: Some(
        "Mark the test with `@pytest.mark.django_db`. pytest-django then gives it a migrated test database, and rolls \
         it back afterwards. Create rows through the models.",
    ),
    client: Some("Ask for pytest-django's `client` fixture, and get paths from `django.urls.reverse`."),
    user: Some("Create one with `django_user_model.objects.create_user(...)`, and call `client.force_login(user)`."),
};
/// Of several that apply, the first counts.
const ADVICE: [Advice; 6] = [
    Advice {
        libraries: &["django", "rest_framework"],
        database: Some(
            "Derive the test's class from `django.test.TestCase`, which gives it a migrated test database and rolls \
             it back afterwards. Create rows through the models.",
        ),
        client: Some("Use `self.client`, and get paths from `django.urls.reverse`."),
        user: Some(
            "Create one with `get_user_model().objects.create_user(...)`, and call `self.client.force_login(user)`.",
        ),
    },
    Advice {
        libraries: &["flask_sqlalchemy"],
        database: Some(
            "In a fixture, create the application with `SQLALCHEMY_DATABASE_URI` set to `sqlite://`, and call \
             `db.create_all()` inside `app.app_context()`. Never use the database that the settings name.",
        ),
        ..NO_ADVICE
    },
    Advice {
        libraries: &["sqlalchemy", "sqlmodel"],
        database: Some(
            "In a fixture, make an engine on SQLite in memory with `poolclass=StaticPool` and `check_same_thread` off, \
             create the tables from the models' metadata, and yield a session. Never use the project's own engine.",
        ),
        ..NO_ADVICE
    },
    Advice {
        libraries: &["flask_login"],
        user: Some(
            "Store a user, and set `session[\"_user_id\"] = user.get_id()` inside `client.session_transaction()`.",
        ),
        ..NO_ADVICE
    },
    Advice {
        libraries: &["flask"],
        client: Some("Use `app.test_client()`, on an application whose configuration has `TESTING` on."),
        ..NO_ADVICE
    },
    Advice {
        libraries: &["fastapi"],
        client: Some(
            "Use `fastapi.testclient.TestClient(app)`. Replace a dependency, such as the one that gives the session, \
             with `monkeypatch.setitem(app.dependency_overrides, ...)`.",
        ),
        user: Some(
            "Store a user, and override the dependency that gives the current user so that it returns that one.",
        ),
        ..NO_ADVICE
    },
];
/// The words by which a fixture's name says what it gives.
const DATABASE_WORDS: [&str; 5] = ["db", "database", "session", "engine", "connection"];
const CLIENT_WORDS: [&str; 1] = ["client"];
const USER_WORDS: [&str; 9] =
    ["user", "superuser", "admin", "auth", "authenticated", "login", "logged", "signed", "token"];
const REQUIREMENTS: [&str; 3] = ["requirements", "Pipfile", "setup.py"];

/// `None` for code that uses no web framework and no database.
pub(super) fn set_up(cache: &SourceCache, module: &Module, fixtures: &[Found]) -> Option<ApplicationSetUp> {
    let libraries = libraries_behind(cache, module);
    let applies = |advice: &&Advice| advice.libraries.iter().any(|library| libraries.contains(*library));
    let plugin = Some(&PYTEST_DJANGO).filter(|advice| applies(advice) && has_pytest_django(cache, module));
    let advice = Vec::from_iter(plugin.into_iter().chain(ADVICE.iter().filter(applies)));
    let how = |words: &[&str], general: fn(&Advice) -> Option<&'static str>| {
        let names = fixtures.iter().map(|fixture| tail(&fixture.symbol.name));
        let own = names.filter(|name| name.split('_').any(|word| words.contains(&word)) && *name != "django_db_setup");
        let own = Vec::from_iter(own.map(|name| format!("`{name}`"))).join(", ");
        match (own.as_str(), advice.iter().find_map(|advice| general(advice))) {
            ("", general) => general.map(str::to_owned),
            (own, None) => Some(format!("Ask for the project's own fixture: {own}.")),
            (own, Some(general)) => Some(format!("Ask for the project's own fixture: {own}. If none fits: {general}")),
        }
    };
    (!advice.is_empty()).then(|| ApplicationSetUp {
        database: how(&DATABASE_WORDS, |advice| advice.database),
        client: how(&CLIENT_WORDS, |advice| advice.client),
        user: how(&USER_WORDS, |advice| advice.user),
    })
}

/// The top-level names that the module imports, itself or through the project's other modules.
fn libraries_behind(cache: &SourceCache, module: &Module) -> BTreeSet<String> {
    let (mut libraries, mut seen, mut waiting) = (BTreeSet::new(), BTreeSet::from([&module.path]), vec![module]);
    while let Some(importer) = waiting.pop() {
        for import in imports_of(&cache.ports, cache.index, &importer.path) {
            let import = absolute_import(importer, import);
            let parent = import.rsplit_once('.').map_or("", |(parent, _)| parent);
            match [&import, parent].into_iter().find_map(|name| cache.module(name, importer)) {
                Some(own) => waiting.extend(seen.insert(&own.path).then_some(own)),
                None => _ = libraries.insert(head(&import).to_owned()),
            }
        }
    }
    libraries
}

/// Whether pytest's settings name Django's, or the project depends on the plugin.
fn has_pytest_django(cache: &SourceCache, module: &Module) -> bool {
    let mut files = cache.index.files.iter().filter(|path| {
        let is_settings = PYTEST_SETTINGS.contains(&path.name()) && module.path.is_within(&path.parent());
        is_settings || path.is_within(&module.member) && REQUIREMENTS.iter().any(|name| path.as_str().contains(name))
    });
    files.any(|path| {
        let text = cache.ports.text(path).unwrap_or_default();
        text.contains("pytest-django") || text.contains("pytest") && text.contains("DJANGO_SETTINGS_MODULE")
    })
}
