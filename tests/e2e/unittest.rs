//! Projects whose tests are run by `manage.py test` or `python -m unittest`, judged by that command.
//!
//! How pytest stands in for it is tested in `crates/infra/pytest/tests/recipes/test_own_command.py`.

use crate::project::{Project, Ran, SIGN, assert_has, assert_lacks, environment};

const MANAGE: &str = "import os\nimport sys\n\nfrom django.core.management import execute_from_command_line\n\n\
                      os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'library.settings')\n\
                      execute_from_command_line(sys.argv)\n";

const HELPERS: &str = "from library.models import Book\n\n\nclass BookMixin:\n    def make_book(self, **fields):\n        \
                       return Book.objects.create(**fields)\n";

fn python(project: &Project, name: &str, args: &[&str]) -> Ran {
    project.command(environment(name).join("bin/python")).args(args).output().unwrap().into()
}

#[test]
fn manage_py_runs_the_new_tests_and_they_catch_a_change() {
    let project = Project::fixture("library_site").with("VIRTUAL_ENV", environment("frameworks"));
    std::fs::remove_file(project.root.join("pytest.ini")).unwrap();
    project.write("manage.py", MANAGE);
    project.write("library/tests.py", "from django.test import TestCase\n");
    project.run(&["generate", "library/models.py", "--executions", "200"]).exits(0);
    let tests = project.read("library/test_models.py");
    assert_has(&tests, "class ModelsTests(TestCase):");
    assert_lacks(&tests, "pytest");
    python(&project, "frameworks", &["manage.py", "test"]).exits(0);
    project.replace("library/models.py", "is not None", "is None");
    python(&project, "frameworks", &["manage.py", "test"]).exits(1);
    assert!(!project.root.join("precious.db").exists());
}

#[test]
fn tests_that_inherit_from_a_mixin_are_a_class_under_pytest_too() {
    let project = Project::fixture("library_site").with("VIRTUAL_ENV", environment("frameworks"));
    project.write("tests/__init__.py", "");
    project.write("tests/helpers.py", HELPERS);
    project.run(&["generate", "library/views.py", "--executions", "100"]).exits(0);
    let tests = project.read("tests/test_views.py");
    ["class ViewsTests(BookMixin, TestCase):", "self.make_book("].into_iter().for_each(|part| assert_has(&tests, part));
}

#[test]
fn a_test_that_only_pytest_would_run_is_not_collected_and_qa_finds_the_others() {
    let class = |name: &str, number: i32, expected: &str| {
        format!(
            "import unittest\n\nfrom maths import sign\n\n\nclass {name}(unittest.TestCase):\n    \
             def test_sign(self):\n        self.assertEqual(sign({number}), '{expected}')\n"
        )
    };
    let project = Project::new(&[
        ("maths.py", SIGN),
        ("Makefile", "test:\n\tpython -m unittest\n"),
        ("tests.py", &class("Positive", 1, "positive")),
        ("test_class.py", &class("Negative", -1, "negative")),
        ("test_function.py", "from maths import sign\n\n\ndef test_zero():\n    assert sign(0) == 'positive'\n"),
    ]);
    let ran = project.run(&["verify", "test_class.py", "test_function.py", "--allow-redundant"]).exits(1);
    assert_lacks(&ran.prints("test_zero").prints("does not collect it").stdout, "test_sign");
    std::fs::remove_file(project.root.join("test_function.py")).unwrap();
    project.run(&["qa"]).exits(0).prints("2 passed");
}
