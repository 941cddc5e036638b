//! What stands in for pytest's own fixtures: the standard library, Django, and a few short methods.

use std::collections::BTreeSet;

use super::super::expr::{Expr, text};

/// Something that the class's code needs, under the name by which the code mentions it.
struct Support {
    name: &'static str,
    /// An import statement, or a method.
    source: &'static str,
    needs: &'static [&'static str],
}

const fn import(name: &'static str, source: &'static str) -> Support {
    Support { name, source, needs: &[] }
}

const SUPPORT: [Support; 21] = [
    import("contextlib", "import contextlib"),
    import("io", "import io"),
    import("math", "import math"),
    import("os", "import os"),
    import("pathlib", "import pathlib"),
    import("tempfile", "import tempfile"),
    import("unittest", "import unittest"),
    import("mock", "from unittest import mock"),
    import("settings", "from django.conf import settings"),
    import("get_user_model", "from django.contrib.auth import get_user_model"),
    import("mail", "from django.core import mail"),
    import("RequestFactory", "from django.test import RequestFactory"),
    import("SimpleTestCase", "from django.test import SimpleTestCase"),
    import("TestCase", "from django.test import TestCase"),
    import("TransactionTestCase", "from django.test import TransactionTestCase"),
    import("override_settings", "from django.test import override_settings"),
    // `enterContext` came with Python 3.11.
    Support {
        name: "self.enter",
        source: r#"    def enter(self, context):
        """Enters the context until the test ends."""
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        return stack.enter_context(context)
"#,
        needs: &["contextlib"],
    },
    Support {
        name: "self.temporary_folder",
        source: "    def temporary_folder(self):
        return pathlib.Path(self.enter(tempfile.TemporaryDirectory())).resolve()
",
        needs: &["self.enter", "pathlib", "tempfile"],
    },
    Support {
        name: "self.change_folder",
        source: "    def change_folder(self, path):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(path)
",
        needs: &["os"],
    },
    Support {
        name: "self.remove_item",
        source: "    def remove_item(self, mapping, key):
        self.enter(mock.patch.dict(mapping))
        mapping.pop(key, None)
",
        needs: &["self.enter", "mock"],
    },
    Support {
        name: "self.assert_close",
        source: r#"    def assert_close(self, actual, expected):
        """Compares the floats in nested values to six digits."""
        if isinstance(expected, (list, tuple, dict)):
            self.assertEqual(len(actual), len(expected))
            keys = expected if isinstance(expected, dict) else range(len(expected))
            for key in keys:
                self.assert_close(actual[key], expected[key])
        elif isinstance(expected, float) and math.isfinite(expected):
            self.assertAlmostEqual(actual, expected, delta=abs(expected) / 1e6 + 1e-12)
        else:
            self.assertEqual(actual, expected)
"#,
        needs: &["math"],
    },
];

/// The variables that take the place of `capsys`, by the attribute of `readouterr()`.
pub(super) const STREAMS: [(&str, &str); 2] = [("out", "captured_out"), ("err", "captured_err")];

/// The support that a class has asked for so far.
#[derive(Default)]
pub(super) struct Needs(BTreeSet<&'static str>);

impl Needs {
    /// Notes the need for a name, or for the start of a dotted one, and returns it.
    pub(super) fn name(&mut self, dotted: &str) -> Expr {
        let is_start = |support: &&Support| {
            dotted.strip_prefix(support.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        for support in SUPPORT.iter().filter(is_start) {
            self.0.insert(support.name);
            support.needs.iter().for_each(|need| _ = self.name(need));
        }
        text(dotted)
    }

    /// `context`, entered until the test ends.
    pub(super) fn entered(&mut self, context: Expr) -> Expr {
        self.name("self.enter").call(vec![context])
    }

    /// The value of one of pytest's or pytest-django's fixtures.
    pub(super) fn fixture(&mut self, name: &str) -> Option<Expr> {
        let mut redirected = |redirect: &str| {
            let context = self.name(redirect).call(vec![self.name("io.StringIO").call(Vec::new())]);
            Some(self.entered(context))
        };
        match name {
            "captured_out" => redirected("contextlib.redirect_stdout"),
            "captured_err" => redirected("contextlib.redirect_stderr"),
            "tmp_path" => Some(self.name("self.temporary_folder").call(Vec::new())),
            "rf" => Some(self.name("RequestFactory").call(Vec::new())),
            "django_user_model" => Some(self.name("get_user_model").call(Vec::new())),
            "mailoutbox" => Some(self.name("mail.outbox")),
            _ => None,
        }
    }

    pub(super) fn imports(&self) -> Vec<&'static str> {
        self.sources().filter(|source| !source.starts_with(' ')).collect()
    }

    pub(super) fn methods(&self) -> impl Iterator<Item = String> {
        self.sources().filter(|source| source.starts_with(' ')).map(str::to_owned)
    }

    fn sources(&self) -> impl Iterator<Item = &'static str> {
        SUPPORT.iter().filter(|support| self.0.contains(support.name)).map(|support| support.source)
    }
}
