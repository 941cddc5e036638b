"""pytest, standing in for `manage.py test`, runs the tests that the command runs, in the same surroundings."""

import json
from pathlib import Path

import pytest

from testcraft_runtime.project import RUNTIME

pytest.importorskip("pytest_django")

FILES = {
    "pytest.ini": "[pytest]\npython_files = test*.py\n",
    "manage.py": """
        import os, sys
        from django.core.management import execute_from_command_line
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
        os.environ["REGION"] = "north"
        execute_from_command_line(sys.argv)
    """,
    "shop/__init__.py": "",
    "shop/settings.py": """
        import os, sys
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "precious.db"}}
        ROOT_URLCONF = "shop.urls"
        TEST_RUNNER, REGION, TESTING = "shop.runner.Runner", os.environ["REGION"], "test" in sys.argv
    """,
    "shop/urls.py": "urlpatterns = []",
    "shop/runner.py": """
        from django.conf import settings
        from django.test.runner import DiscoverRunner
        class Runner(DiscoverRunner):
            def setup_test_environment(self):
                super().setup_test_environment()
                settings.EAGER = True
    """,
    "shop/tests_cart.py": """
        import sys, unittest
        from django.conf import settings
        from django.db import connection
        from django.test import TestCase, tag
        def test_image(size): ...
        class Plain(unittest.TestCase):
            def test_database(self): connection.cursor().execute("select 1")
        class Cart(TestCase):
            def test_settings(self): assert (settings.REGION, settings.TESTING, settings.EAGER) == ("north", True, True)
            def test_urls(self): assert "shop.urls" in sys.modules
            @tag("slow")
            def test_excluded(self): assert False
    """,
    "no_package/test_hidden.py": "assert False",
}
COMMAND = {
    "runner": "django", "folder": "", "starts": [""], "top_level": None, "pattern": "test*.py", "settings": None,
    "fallback_settings": None, "excluded_tags": ["slow"],
}  # fmt: skip


def test_the_suite_runs_as_under_manage_py(new_scratch):
    scratch = new_scratch(FILES)
    args = ["-ptestcraft_own_command", f"--testcraft-command={json.dumps(COMMAND)}", f"--testcraft-root={scratch.copy}"]
    records = scratch.records(more_args=args, tools=[Path(RUNTIME).parent / "own_command"])
    assert [(test["id"], test["outcome"]) for test in records["test"]] == [
        ("shop/tests_cart.py::Cart::test_settings", "passed"),
        ("shop/tests_cart.py::Cart::test_urls", "passed"),
        ("shop/tests_cart.py::Plain::test_database", "passed"),
    ]
    assert records["uncollected"] == []
    assert not (scratch.copy / "precious.db").exists()
