//! Arbitrary and damaged input never causes a panic.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testcraft_domain::{FileChange, Patch, Place};

use super::{TEST, as_on_windows, error, path, project};
use crate::{
    Spectrum, cause_of, environment_problem, known_repairs, new_expectations, rank_lines, read_log, small_edits,
    weakenings,
};

const SOURCE: &str = "shop/core.py";
const PIECES: [&str; 41] = [
    "\n",
    "\n    ",
    "\t",
    "é",
    "日本",
    "(",
    ")",
    "[",
    "'",
    "\"\"\"",
    "\\",
    ", ",
    ":",
    " = ",
    "async",
    "# c\n",
    "\u{feff}",
    "\r",
    "from collections import Mapping\n",
    "import imp, cgi\n",
    "from nose.tools import *\n",
    "from .old import x\n",
    "eq_(é, 1)\n",
    "cgi.escape(a)",
    "def test_it(a=[]):\n    ",
    "class TestA:\n    ",
    "def setup(self): pass\n",
    "yield next(a)",
    "assert a[1:] == 'é'\n",
    "re.sub(r'é(?i)\\é[é-]{2}', b, c)",
    "if a < 1 or b:\n    ",
    "self.assertEquals(a, 1)",
    "sys.version < '3.3'",
    "try:\n    ",
    "except E:",
    "a.b.c(d=1)",
    "import sqlalchemy as sa, pydantic\n",
    "sa.select([é], b)",
    "engine.execute(a['é'])",
    "m.assert_called_with(é, a=1)\n",
    ">>> é\n",
];
const ERRORS: [&str; 14] = [
    "ModuleNotFoundError: No module named 'nose'",
    "ModuleNotFoundError: No module named 'cgi'",
    "ModuleNotFoundError: No module named 'shop.old'",
    "ImportError: cannot import name 'Mapping' from 'collections'",
    "SyntaxError: invalid escape sequence",
    "RuntimeError: generator raised StopIteration",
    "error: global flags not at the start, bad escape \\é",
    "AttributeError: 'TestA' object has no attribute 'assertEquals'",
    "TypeError: c() got an unexpected keyword argument 'd'",
    "NameError: name 'é' is not defined",
    "ArgumentError: Did you mean to say select(é)? Field required",
    "AttributeError: 'Engine' object has no attribute 'execute'",
    "TypeError: tuple indices must be integers",
    "DocTestFailure: é",
];

/// Calls everything, and gives the repaired texts.
fn exercise(text: &str, changed: &str, said: &str, line: u32) -> Vec<String> {
    let mut code = project(&[("shop/__init__.py", ""), (SOURCE, text), (TEST, text)]);
    code.packages.extend(["sqlalchemy", "pydantic"].map(|name| (name.to_owned(), "2".to_owned())));
    let mut error = error(said, TEST, line);
    error.details.compared = Some((changed.into(), "1".into()));
    let errors = [&error];
    let _ = (cause_of(&error), environment_problem(&error, &code), read_log(text, &[path(TEST)]));
    let change = |file| FileChange { path: path(file), before: Some(text.into()), after: Some(changed.into()) };
    weakenings(&Patch { changes: vec![change(SOURCE), change(TEST)] }, &errors, &code);
    let spectrum = Spectrum {
        failing: 1,
        passing: 0,
        lines: (0..6).map(|line| (Place { path: path(SOURCE), line }, (1, 0))).collect(),
    };
    let edits = small_edits(&rank_lines(&spectrum, &errors, &code), &errors, &code, 200);
    let repairs = known_repairs(&errors, &code).into_iter().chain(new_expectations(&errors, &code));
    let all = repairs.chain(edits.iter().map(|edit| edit.repair(&code).unwrap()));
    all.flat_map(|repair| repair.patch.changes).filter_map(|change| change.after).collect()
}

fn python() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&PIECES[..]), 0..14).prop_map(|pieces| pieces.concat())
}

#[test]
fn deep_nesting_overflows_no_stack() {
    for (open, close) in [("(", ")"), ("[", "]"), ("not ", ""), ("", ".b"), ("", " + 1")] {
        let text =
            format!("from collections import Mapping\nassert {}a{} == 1\n", open.repeat(3000), close.repeat(3000));
        assert!(exercise(&text, &text.replace('1', "2"), ERRORS[3], 2)[0].starts_with("from collections.abc"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_the_same_repairs_with_a_bom_and_crlf(text in python(), changed in python(), said in prop::sample::select(&ERRORS[..]), line in 0..5_u32) {
        let text = format!("{text}\n");
        let repaired = exercise(&text, &changed, said, line);
        if !text.contains(['\r', '\u{feff}']) {
            let expected: Vec<String> = repaired.iter().map(|text| as_on_windows(text)).collect();
            prop_assert_eq!(exercise(&as_on_windows(&text), &changed, said, line), expected);
        }
    }

    #[test]
    fn a_damaged_log_names_no_file_outside_the_project(cut in 0..4000_usize, length in 0..200_usize, noise in python(), is_xml: bool) {
        let log = if is_xml { include_str!("logs/junit.xml") } else { include_str!("logs/auto.txt") };
        let damaged: String = log.chars().take(cut).chain(noise.chars()).chain(log.chars().skip(cut + length)).collect();
        let errors = read_log(&damaged, &[path("shop/cart.py")]).unwrap_or_default();
        prop_assert!(errors.iter().flat_map(|error| &error.details.frames).all(|frame| frame.path == path("shop/cart.py")));
    }
}
