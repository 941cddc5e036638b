//! Broken and extreme source never stops the map.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testcraft_domain::RepoPath;

use super::{codebase, map, same, unknowns};

/// Pieces that the recognisers act on, to be put together in any order.
const PIECES: [&str; 36] = [
    "import express from 'express';",
    "from fastapi import FastAPI\n",
    "app = express();",
    "app = FastAPI()\n",
    "app",
    "a",
    " = ",
    ".get(",
    ".use(",
    "fetch(",
    "db.execute(",
    "knex(",
    ".emit(",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    ",",
    "\n",
    "'",
    "\"",
    "`",
    "'/é/:id/{'",
    "=>",
    "<A ",
    "/>",
    "export ",
    "class A(A):",
    "@",
    "\"select a.",
    "\"create table t (",
    "\"alter table t ",
    "$",
    "%(",
];

#[test]
fn files_past_the_limits_are_named_and_the_rest_is_mapped() {
    let (deep, long) = ("(".repeat(5000) + "1" + &")".repeat(5000), "+ 1 ".repeat(100_000));
    let (large, minified) = ("#".repeat(3 << 20), "a();".repeat(5000));
    let lines = "\n".repeat(100);
    let map = map(&format!(
        "--- a.py\nx = {}{}\n--- b.py\nx = 1 {long}\n--- c.ts\nx = {deep}{lines}\n--- d.py\n{large}\n--- e.js\n{minified}\n--- f.py\nimport a\ndef (",
        "[".repeat(5000),
        "]".repeat(5000)
    ));
    let expected = [
        "a.py:1 not read: it is nested deeper than the limit of 200",
        "b.py:1 not read: it is nested deeper than the limit of 200",
        "c.ts:1 not read: it is nested deeper than the limit of 200",
        "d.py:1 not read: it is larger than the limit of 2 MB",
        "e.js:1 not read: it is minified",
        "f.py:2 read only in part: Expected an identifier",
    ];
    same(unknowns(&map), &expected);
    assert_eq!(map.files[&RepoPath::new("f.py").unwrap()].imported().len(), 1);
}

#[test]
fn code_that_refers_to_itself_ends() {
    let doubled: String = (0..60).map(|step| format!("const s{} = s{step} + s{step};\n", step + 1)).collect();
    let map = map(&format!(
        "--- tsconfig.json\n{{\"extends\": \"./tsconfig.json\"}}\n--- a.ts\nimport express from 'express';\nexport {{ x }} from './a';
const a = b, b = a, s0 = '/s', one = express.Router(), two = express.Router();\n{doubled}
one.use('/1', two); two.use('/2', one); one.get('/', f); fetch(a); fetch(s60);
function f(path) {{ f(path + '/'); return fetch(path); }}"
    ));
    assert!(map.calls.len() >= 3 && map.unknowns.iter().any(|unknown| unknown.reason.contains("address")));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_mapped_within_its_lines(pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..30)) {
        let text = pieces.concat();
        let files = ["a.py", "a.tsx", "a.go", "a.sql", "a.prisma", "tsconfig.json"].map(|path| (RepoPath::new(path).unwrap(), text.clone()));
        let map = testcraft_map::map(&codebase(&files));
        let locations = map.unknowns.iter().map(|unknown| &unknown.at).chain(map.endpoints.iter().map(|endpoint| &endpoint.at)).chain(map.calls.iter().map(|call| &call.at));
        for at in locations {
            prop_assert!((1..=text.matches('\n').count() + 1).contains(&(at.line as usize)), "{at}");
        }
    }
}
