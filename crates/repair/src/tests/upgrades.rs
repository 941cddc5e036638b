//! How rewrites choose their places and keep the code's layout. `tests/e2e/fix/upgrades.rs` runs each on its library.

use super::{TEST, after, check_repair, error, project};
use crate::deprecations::TABLE;
use crate::{Codebase, compatibility_repair, known_repairs, needed_package, untested_repairs};

const SELECT: &str = "ArgumentError: Column expression expected, got [1]. Did you mean to say select(1)?";
const ROW: &str = "TypeError: tuple indices must be integers or slices, not str";

fn with(release: &str, files: &[(&str, &str)]) -> Codebase {
    let (package, version) = release.split_once(' ').unwrap();
    Codebase { packages: [(package.to_owned(), version.to_owned())].into(), ..project(files) }
}

#[test]
fn every_pattern_is_python_and_captures_no_reserved_name() {
    let patterns = TABLE.rewrites.iter().flat_map(|rule| rule.rewrite.changes.iter().map(|(old, _)| (&rule.says, old)));
    let broken = Vec::from_iter(patterns.filter(|(_, pattern)| !pattern.is_valid()).map(|(says, _)| says));
    assert!(broken.is_empty(), "{broken:?}");
}

#[test]
fn a_rule_applies_from_its_release_on() {
    let source = "from sqlalchemy import select\nselect([1])\n";
    let applies = |release| !known_repairs(&[&error(SELECT, TEST, 2)], &with(release, &[(TEST, source)])).is_empty();
    assert_eq!(
        ["sqlalchemy 1.4.54", "sqlalchemy 2.0.0rc1", "sqlalchemy 10.1", "django 2.0"].map(applies),
        [false, true, true, false]
    );
}

#[test]
fn a_name_is_matched_by_its_import_and_keeps_its_layout() {
    let before = "import select as io\nimport sqlalchemy.sql as sql\nio.select([a])\nsql.select([\n    a,  # é\n    sql.select([b]),\n])\n";
    let expected = "import select as io\nimport sqlalchemy.sql as sql\nio.select([a])\nsql.select(\n    a,  # é\n    sql.select(b),\n)\n";
    check_repair(&with("sqlalchemy 2", &[(TEST, before)]), SELECT, 4, expected);
}

#[test]
fn imports_come_and_go_with_their_uses() {
    let said = "TypeError: args or kwargs must be provided.";
    let before = "from django.utils.html import escape, format_html\nformat_html('<br>')\n";
    let expected =
        "from django.utils.html import escape\nfrom django.utils.safestring import mark_safe\nmark_safe('<br>')\n";
    check_repair(&with("django 6.0", &[(TEST, before)]), said, 2, expected);
    let said = "ObjectNotExecutableError: Not an executable object: 'vacuum'";
    let expected = "from sqlalchemy import text\n\n\ndb.execute(text('vacuum'))\n";
    check_repair(&with("sqlalchemy 2", &[(TEST, "db.execute('vacuum')\n")]), said, 1, expected);
}

#[test]
fn a_rule_that_depends_on_a_type_takes_only_the_object_that_failed() {
    let source = "def f(row, names):\n    print(names['a'], row['a'])\n    return row['b'], row[0]\ndef g(row):\n    return row['c']\n";
    let mut error = error(ROW, TEST, 2);
    error.details.expression = Some("row['a']".into());
    let repairs = known_repairs(&[&error], &with("sqlalchemy 2", &[(TEST, source)]));
    assert_eq!(after(&repairs[0], TEST), source.replacen("row['", "row._mapping['", 2));
}

#[test]
fn a_library_is_followed_through_the_projects_own_module() {
    let code = project(&[
        ("shop/__init__.py", ""),
        ("shop/lib.py", "from PIL import Image\n"),
        (TEST, "from shop.lib import Image\nImage.ANTIALIAS\n"),
    ]);
    let repairs =
        known_repairs(&[&error("AttributeError: module 'PIL.Image' has no attribute 'ANTIALIAS'", TEST, 2)], &code);
    assert_eq!(after(&repairs[0], TEST), "from shop.lib import Image\nImage.LANCZOS\n");
}

#[test]
fn a_successor_that_is_not_installed_is_named_and_not_imported() {
    let error =
        error("PydanticImportError: `BaseSettings` has been moved to the `pydantic-settings` package.", TEST, 1);
    let mut code = with("pydantic 2.7", &[(TEST, "from pydantic import BaseSettings\n")]);
    assert_eq!(
        (needed_package(&error, &code).unwrap().1, known_repairs(&[&error], &code).len()),
        ("pydantic-settings", 0)
    );
    code.packages.insert("pydantic-settings".into(), "2.0".into());
    assert_eq!((needed_package(&error, &code), known_repairs(&[&error], &code).len()), (None, 1));
}

#[test]
fn a_known_change_of_presentation_must_explain_the_whole_difference() {
    let source = "def test_it():\n    assert post(json=a) == '{\"a\": 1}'\n";
    let count = |actual: &str| {
        let mut error = error("AssertionError: assert", TEST, 2);
        error.details.compared = Some((actual.into(), "'{\"a\": 1}'".into()));
        known_repairs(&[&error], &with("httpx 0.28", &[(TEST, source)])).len()
    };
    assert_eq!(["'{\"a\":1}'", "'{\"a\":2}'"].map(count), [1, 0]);
}

#[test]
fn a_place_that_only_looks_like_the_librarys_makes_the_repair_plausible() {
    let source = "def f(client, other):\n    client.set_cookie('localhost', 'a', 'b')\n";
    let is_plausible = |source: &str| {
        let error = error("TypeError: Client.set_cookie() takes from 2 to 3 positional arguments", TEST, 2);
        known_repairs(&[&error], &with("werkzeug 3.0", &[(TEST, source)]))[0].is_only_plausible()
    };
    assert!(!is_plausible(source));
    assert!(is_plausible(&format!("{source}    other.set_cookie('a', 'b', 60)\n")));
}

#[test]
fn what_would_hide_a_bug_is_left() {
    let is_left = |release: &str, said: &str, source: &str| {
        let mut error = error(said, TEST, source.lines().count() as u32);
        error.details.compared = Some(("2".into(), "0".into()));
        known_repairs(&[&error], &with(release, &[(TEST, source)])).is_empty()
    };
    let html = "from django.utils.html import format_html\nformat_html(f'<b>{name}</b>')\n";
    assert!(is_left("django 6.0", "TypeError: args or kwargs must be provided.", html));
    let cli = "@click.command()\ndef cli(): ...\nresult = runner.invoke(cli)\nassert result.exit_code == 0\n";
    assert!(is_left("click 8.2", "AssertionError: assert", cli));
    assert!(!is_left("click 8.2", "AssertionError: assert", &cli.replace("command", "group")));
    let route = "import starlette\n@deny\n@app.route('/')\ndef home(): ...\n";
    assert!(is_left("starlette 1.0", "AttributeError: 'Starlette' object has no attribute 'route'", route));
}

#[test]
fn a_half_ported_project_does_not_fall_back_on_pydantic_1() {
    let falls_back = |option: &str| {
        let source = format!("from pydantic import Field\nname = Field({option}='^a$')\n");
        compatibility_repair(&with("pydantic 2", &[("models.py", &source)])).is_some()
    };
    assert_eq!(["regex", "pattern"].map(falls_back), [true, false]);
}

#[test]
fn a_proven_upgrade_brings_its_silent_changes_to_untested_places() {
    let source = "def remove(engine):\n    with engine.connect() as db:\n        db.execute(items.delete())\n";
    let code = with("sqlalchemy 2", &[("store.py", source)]);
    let applied = ["SQLAlchemy makes a URL with URL.create (1 place)".to_owned()];
    assert_eq!(
        after(&untested_repairs(&code, &code, &applied, &|_| false)[0], "store.py"),
        source.replace("connect", "begin")
    );
    assert!(untested_repairs(&code, &code, &applied, &|_| true).is_empty());
    assert!(untested_repairs(&code, &code, &[], &|_| false).is_empty());
}

#[test]
fn a_branch_for_an_older_release_stays() {
    let source = "if django.VERSION[:2] >= (2, 0):\n    pass\nelse:\n    from django.conf.urls import url\n";
    let code = project(&[("urls.py", source), (TEST, "from django.conf.urls import url\n")]);
    let repairs =
        known_repairs(&[&error("ImportError: cannot import name 'url' from 'django.conf.urls'", TEST, 1)], &code);
    assert_eq!(repairs[0].patch.changes.len(), 1);
}
