//! Library upgrades. Each project in `fixtures/upgrades` runs, before and after its repair, on the old and on the new
//! release of the real library.

use std::collections::BTreeSet;
use std::fs;

use crate::project::{Project, Ran, assert_has, assert_lacks, checkout, environment};

const OLD: &str = "before_upgrade";
const NEW: &str = "after_upgrade";

/// The tests that pass, and those that do not.
fn outcomes(project: &Project, releases: &str) -> [BTreeSet<String>; 2] {
    let mut pytest = project.command(environment(releases).join("bin/python"));
    let ran = Ran::from(pytest.args(["-m", "pytest", "-p", "no:cacheprovider", "--tb=no", "-rpfE"]).output().unwrap());
    [&["PASSED"][..], &["FAILED", "ERROR"]].map(|words| {
        let lines = ran.stdout.lines().filter_map(|line| line.split_once(' ')).filter(|(word, _)| words.contains(word));
        lines.map(|(_, rest)| rest.split(' ').next().unwrap().to_owned()).collect()
    })
}

#[track_caller]
fn check(library: &str) {
    let project = Project::fixture(&format!("upgrades/{library}")).with("VIRTUAL_ENV", environment(NEW));
    let (all, nothing) = (outcomes(&project, OLD), BTreeSet::new());
    assert!(!all[0].is_empty() && all[1] == nothing, "{all:?}");
    assert_eq!(outcomes(&project, NEW)[0], nothing);
    let document = project.run(&["fix", "--apply", "--yes", "--json", "--budget", "10m"]).exits(0).json();
    assert_eq!(outcomes(&project, NEW), all);
    let accepted = document["fix"]["attempts"].as_array().unwrap().iter().filter(|it| it["outcome"] == "accepted");
    let line = |attempt: &serde_json::Value| {
        format!(
            "{}: {}\n",
            if attempt["plausible"] == true { "plausible" } else { "fixed" },
            attempt["explanation"].as_str().unwrap()
        )
    };
    let repairs: String = BTreeSet::from_iter(accepted.map(line)).into_iter().collect();
    let [_, broken] = outcomes(&project, OLD);
    let (broken, diff) = (Vec::from_iter(broken).join("\n"), document["diff"].as_str().unwrap());
    insta::assert_snapshot!(library, format!("{repairs}\nThese now fail with the old release:\n{broken}\n\n{diff}"));
}

macro_rules! libraries {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(&stringify!($name).replace('_', "-"));
        }
    )*};
}

libraries!(click, django, flask, httpx, numpy, pandas, pydantic, pytest_asyncio, sqlalchemy, starlette);

fn texts_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(checkout().join(folder)).unwrap();
    entries.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect()
}

#[test]
fn every_rewrite_repairs_one_of_these_projects() {
    let (repaired, tables) =
        (texts_in("tests/e2e/fix/snapshots").concat(), texts_in("crates/repair/src/deprecations/tables").concat());
    let rules = regex::Regex::new(r#"(?m)^library = .*\nsays = "(.*)"$"#).unwrap();
    let all = Vec::from_iter(rules.captures_iter(&tables).map(|rule| rule[1].to_owned()));
    assert_eq!(all.len(), tables.matches("\nlibrary = ").count());
    assert_eq!(Vec::from_iter(all.iter().filter(|says| !repaired.contains(*says))), Vec::<&String>::new());
}

#[test]
fn every_successor_exists_in_the_new_release() {
    let (project, tables) = (Project::new(&[]), checkout().join("crates/repair/src/deprecations/tables"));
    let mut python = project.command(environment(NEW).join("bin/python"));
    Ran::from(python.arg(checkout().join("tests/e2e/fix/successors.py")).arg(tables).output().unwrap()).exits(0);
}

fn upgraded(files: &[(&str, &str)]) -> Project {
    Project::new(files).with("VIRTUAL_ENV", environment(NEW))
}

#[test]
fn rules_for_several_causes_share_a_trial_and_reach_untested_places() {
    let store = "from sqlalchemy import literal, select\n\n\ndef one(connection):\n    return connection.scalar(select([literal(1)]))\n\n\n\
                 def two(connection):\n    return connection.execute('select 2').scalar()\n\n\n\
                 def untested(connection, shell):\n    shell.execute('ls')\n    connection.execute('vacuum')\n    return select([literal(3)])\n\n\n\
                 def name(connection):\n    return connection.execute(select(literal(4).label('n'))).one()['n']\n";
    let tests = ["one", "two", "name"]
        .map(|name| format!("def test_{name}():\n    assert store.{name}(create_engine('sqlite://').connect())\n"));
    let tests = format!("import store\nfrom sqlalchemy import create_engine\n{}", tests.concat());
    let project = upgraded(&[("store.py", store), ("test_store.py", &tests)]);
    let ran = project.run(&["fix", "--apply", "--yes"]).exits(0).warns("trying 2 repairs at once");
    ran.prints("untested: no test runs store.py:15")
        .prints("no test: SQLAlchemy runs SQL only as text()")
        .prints("store.py:14");
    assert_has(
        &project.read("store.py"),
        "shell.execute('ls')\n    connection.execute(text('vacuum'))\n    return select(literal(3))",
    );
}

#[test]
fn a_move_to_pydantic_2_that_cannot_be_finished_falls_back_on_its_old_interface() {
    let models = "from typing import Optional\n\nfrom pydantic import BaseModel\n\n\nclass Part(BaseModel):\n    name: Optional[str]\n";
    let tests = "from models import Part\n\n\ndef test_empty():\n    assert Part().name is None\n\n\n\
                 def test_number():\n    assert Part(name=4).name == '4'\n";
    let project = upgraded(&[("models.py", models), ("test_models.py", tests)]);
    project.run(&["fix", "--apply", "--yes"]).exits(0).prints("do not mix with new ones");
    assert_eq!(project.read("models.py"), models.replace("from pydantic", "from pydantic.v1"));
}

#[test]
fn a_successor_in_a_package_that_is_missing_is_named_with_its_command() {
    let source = "from pydantic import BaseSettings\n";
    let project = Project::new(&[("settings.py", source), ("test_a.py", "import settings\n"), ("uv.lock", "")]);
    let project = project.with("VIRTUAL_ENV", environment("fastapi_app"));
    project.run(&["fix", "--apply", "--yes"]).exits(3).prints("run `uv add pydantic-settings`");
    assert_eq!(project.read("settings.py"), source);
}

#[test]
fn an_installed_codemod_proposes_what_no_rule_knows() {
    let source = "from django.core.paginator import QuerySetPaginator\n\n\ndef pages(rows):\n    return QuerySetPaginator(rows, 2).num_pages\n";
    let tests = "from paging import pages\n\n\ndef test_pages():\n    assert pages([1, 2, 3]) == 2\n";
    let project = upgraded(&[("paging.py", source), ("test_paging.py", tests)]);
    project.run(&["fix", "--apply", "--yes"]).exits(0).prints("django-upgrade updates paging.py");
    assert_eq!(project.read("paging.py"), source.replace("QuerySetPaginator", "Paginator"));
}

#[test]
fn a_library_without_rules_is_read() {
    let project = Project::new(&[]);
    let installed = project.outside("installed");
    let library = [
        (
            "__init__.py",
            "import warnings\n\n\ndef dump(value):\n    warnings.warn('dump() is deprecated, use `render` instead', FutureWarning, 2)\n\n\n\
                         def render(value, *, indent=0):\n    '''Renders a value.\n\n    .. versionchanged:: 2.0\n       ``pad`` was renamed to ``indent``.\n    '''\n    return ' ' * indent + value\n",
        ),
        ("shapes.py", "class Box:\n    def is_empty(self):\n        return True\n"),
        ("_old.py", "class Box:\n    pass\n"),
    ];
    fs::create_dir(installed.join("crate")).unwrap();
    library.iter().for_each(|(name, text)| fs::write(installed.join("crate").join(name), text).unwrap());
    let tests = "import crate\n\n\ndef test_moved():\n    from crate import Box\n\n    assert Box().isEmpty()\n\n\n\
                 def test_advice():\n    assert crate.dump('a') == 'a'\n\n\ndef test_keyword():\n    assert crate.render('a', pad=1) == ' a'\n\n\n\
                 def test_gone():\n    assert crate.render('a', colour=1) == 'a'\n";
    project.write("test_crate.py", tests);
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error\n");
    let project = project.with("PYTHONPATH", installed);
    let ran = project.run(&["fix", "--apply", "--yes"]).exits(1).prints("unexpected keyword argument 'colour'");
    assert_lacks(&ran.stdout, "\nfixed");
    let expected = tests.replace("from crate", "from crate.shapes").replace("isEmpty", "is_empty");
    assert_eq!(project.read("test_crate.py"), expected.replace("dump", "render").replace("pad=", "indent="));
}
