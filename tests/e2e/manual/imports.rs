//! Each message that docs/imports.md explains is provoked.

use super::markdown::Page;
use super::reader::copy_of;
use crate::project::{Project, SIGN, assert_has, environment};

#[test]
fn the_product_gives_each_message() {
    let mut printed = String::new();
    let mut provoke = |project: &Project, args: &[&str]| {
        let ran = project.run(args);
        assert_ne!(ran.status, 0, "{args:?}: {}", ran.stdout);
        printed += &(ran.stdout + &ran.stderr);
    };
    let beside_a_module = |path: &str, text: &str| Project::new(&[("maths.py", SIGN), (path, text)]);

    let project = copy_of("unimportable").with("VIRTUAL_ENV", environment("frameworks"));
    for (path, start) in [
        ("endless.py", "import time\nwhile True: time.sleep(1)"),
        ("logs.py", "open('app.log', 'w')"),
        ("site_name.py", "from django.conf import settings\nNAME = settings.SITE_NAME"),
        ("egg.py", "from hen import sign as other"),
        ("hen.py", "from egg import sign as other"),
    ] {
        project.write(path, format!("{start}\n{SIGN}"));
    }
    provoke(&project, &["generate", "--budget", "6s"]);

    provoke(&beside_a_module("conftest.py", "import acme_billing\n"), &["doctor"]);
    provoke(&beside_a_module("pytest.ini", "[pytest]\naddopts = --of-a-plugin\n"), &["doctor"]);

    let project = Project::new(&[("scripts/maths.py", SIGN), ("test_maths.py", "")]);
    provoke(&project, &["generate"]);
    provoke(&project, &["generate", "test_maths.py"]);
    provoke(&project, &["generate", "scripts", "--python", ".venv"]);
    provoke(&project, &["generate", "scripts", "--python", "true"]);
    let empty = project.outside("empty");
    let offline = project.with("XDG_CACHE_HOME", &empty).with("PATH", empty).with("PIP_NO_INDEX", "1");
    provoke(&offline.with("VIRTUAL_ENV", environment("newest")), &["generate", "scripts"]);

    let test = "def test_sign():\n    assert sign(1) == 'positive'\n";
    let project = Project::new(&[("src/shop/__init__.py", ""), ("src/shop/maths.py", SIGN), ("conftest.py", "")]);
    project.write("tests/test_alias.py", format!("from src.shop.maths import sign\n{test}"));
    project.write(
        "tests/test_path.py",
        format!("import sys\nsys.path.append('src')\nfrom shop.maths import sign\n{test}"),
    );
    provoke(&project, &["verify", "tests"]);

    assert_has(&printed, " s (endless.py:");
    let rows = Page::read("docs/imports.md").rows;
    let messages: Vec<&str> = rows.iter().map(|row| row[0].trim_matches('`')).collect();
    let missing: Vec<_> = messages.iter().filter(|message| !printed.contains(**message)).collect();
    assert!(!messages.is_empty() && missing.is_empty(), "{missing:#?} in:\n{printed}");
}

#[test]
fn the_settings_that_it_shows_correct_the_import_name() {
    let project = Project::new(&[("code/acme/tax.py", SIGN), ("pyproject.toml", "")]);
    let context = || project.run(&["context", "code/acme/tax.py"]).exits(0);
    context().prints("from code.acme.tax import");
    project.write("pyproject.toml", Page::read("docs/imports.md").blocks_of("toml")[0]);
    context().prints("from acme.tax import");
}
