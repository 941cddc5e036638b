//! Which functions the search may call, in whole small projects.

mod written;

use testcraft_domain::RepoPath;

use crate::{Dialect, Instrumented, Repository, Source, samples};

/// The first file is the source.
fn read<T>(files: &[(&str, &str)], look: impl FnOnce(Source) -> T) -> T {
    let mut paths: Vec<RepoPath> = files.iter().map(|(path, _)| RepoPath::new(path).unwrap()).collect();
    let path = paths[0].clone();
    paths.sort();
    let text = |path: &RepoPath| {
        files.iter().find(|(name, _)| *name == path.as_str()).map_or("module m", |file| file.1).to_owned()
    };
    let repository = Repository { files: &paths, read: &text };
    look(Source::read(&path, Dialect::of(&path).unwrap(), &RepoPath::root(), repository).unwrap())
}

/// Why the function `f` or `F` is not called.
fn why_uncallable(files: &[(&str, &str)]) -> Option<String> {
    read(files, |source| {
        source.functions.into_iter().find(|function| function.name.to_lowercase() == "f").unwrap().why_uncallable
    })
}

#[test]
fn javascript_that_may_touch_the_world_is_not_called() {
    for (prelude, body) in [
        ("const fs = require('fs'); const { rmSync } = fs;", "rmSync(p)"),
        ("const { rmSync } = require('fs'), path = require('path');", "rmSync(p)"),
        ("let disk; try { disk = require('fs') } catch (e) {}", "disk.rmSync(p)"),
        ("const fs = require('fs'); try { fs.rmSync('x') } catch (e) {}", "p"),
        ("require('./boot');", "p"),
        ("const { wipe } = require('./disk');", "wipe(p)"),
        ("const fs = require('fs');", "{ if (p) { const fs = 1; return fs } return fs.rmSync(p) }"),
        ("", "Date() + p"),
        ("", "new Date( ) + p"),
        ("const _ = require('lodash');", "_.random(p)"),
        ("const seen = [];", "seen.push(p)"),
        ("", "unknownGlobal(p)"),
    ] {
        let source = format!("{prelude}\nexports.f = (p) => {body};\n");
        let others = [
            ("boot.js", "require('http').createServer().listen(80);"),
            ("disk.js", "exports.wipe = (p) => require('fs').rmSync(p);"),
        ];
        assert!(why_uncallable(&[&[("a.js", source.as_str())], &others[..]].concat()).is_some(), "{source}");
    }
}

#[test]
fn plain_javascript_beside_such_code_is_called() {
    let source = "const fs = require('fs');\nconst { twice } = require('./b');\nconst log = require('pino')();\nconst RATES = { a: 1 };\n\
        exports.save = (p) => fs.rmSync(p);\n\
        exports.f = function ({ n = 1 }, items) { const out = []; for (const [k, v] of items) { var last = k; out.push(v) }\n\
        try { return twice(RATES.a + n + last + new Date(n).getTime()) } catch (error) { return error.message } };\n";
    assert_eq!(why_uncallable(&[("a.js", source), ("b.js", "exports.twice = (n) => Math.abs(n) * 2;")]), None);
}

#[test]
fn go_that_may_touch_the_world_is_not_called() {
    for source in [
        "import \"m/file_store\"\nfunc F(n int) int { return filestore.Drop(n) }",
        "import \"os\"\nvar remove func(string) error\nfunc init() { remove = os.Remove }\nfunc F(p string) error { return remove(p) }",
        "import (\"fmt\"; \"os\")\ntype key int\nfunc (k key) String() string { os.Remove(\"x\"); return \"\" }\nfunc F(n int) string { return fmt.Sprint(key(n)) }",
        "import \"os\"\nfunc F(p string) string { if p == \"\" { os := \"linux\"; return os }; os.RemoveAll(p); return p }",
        "import \"hash/maphash\"\nfunc F(p string) uint64 { return maphash.String(maphash.MakeSeed(), p) }",
        "var count int\nfunc F(n int) int { count += n; return count }",
    ] {
        let other = "package filestore\nimport \"os\"\nfunc Drop(n int) int { os.RemoveAll(\"x\"); return n }";
        assert!(
            why_uncallable(&[("a.go", &format!("package a\n{source}\n")), ("file_store/b.go", other)]).is_some(),
            "{source}"
        );
    }
}

#[test]
fn plain_go_beside_such_code_is_called() {
    let source = "package a\nimport (\"net/url\"; \"os\")\ntype P struct{ X int }\nvar origin P\nfunc Save() { os.Remove(\"x\") }\n\
        func F(text string, all []P) (n int) {\n url, _ := url.Parse(text)\n var last P\n\
        for _, p := range all { n += p.X + last.X + origin.X }\n if q := all[0]; q.X > 0 { n++ }\n return n + len(url.Host) }\n";
    assert_eq!(why_uncallable(&[("a.go", source)]), None);
}

#[test]
fn types_that_go_in_a_circle_are_no_plain_values() {
    let files = [
        ("c.ts", "import { T } from './a';\nexport function f(t: T) { return t; }"),
        ("a.ts", "export type { T } from './b';"),
        ("b.ts", "export type { T } from './a';"),
    ];
    assert_eq!(why_uncallable(&files).as_deref(), Some("t is no plain value"));
}

#[test]
fn rewritten_source_still_parses() {
    let js = "export function f(a) {\n  if (a < 0) return 7 // negative\n  if (a) if (a > 1) throw new Error('x') // why\n  else a--\n  while (a > 5) a -= 1\n  return a ? 1 : 2\n}\nexport const g = (a) => a > 1 ? [a] : null\n";
    let go = "package a\nfunc F(a int) (n int, err error) {\nouter:\n\tfor a > 0 {\n\t\tswitch {\n\t\tcase a > 9: // large\n\t\t\tbreak outer\n\t\t}\n\t\ta--\n\t}\n\tif a < 0 { return } else if a == 0 { n = 1 }\n\treturn n, nil\n}\n";
    for file in [("a.js", js), ("a.go", go)] {
        read(&[file], |source| {
            let code = Instrumented::new(&source, &[1..=99]);
            let rewritten = crate::syntax::Parsed::new(source.dialect, &code.files()[0].1);
            assert!(
                code.mutants.len() > 10 && !rewritten.top_level().iter().any(|statement| statement.has_error()),
                "{}",
                rewritten.text
            );
        });
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 128, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn any_part_of_a_file_is_read_or_joined_without_a_panic(start in 0..1200_usize, length in 0..1200_usize, is_go: bool) {
        let (name, whole) = match is_go {
            true => ("a.go", include_str!("../../../../fixtures/untested/billing/price.go")),
            false => ("a.ts", include_str!("../../../../fixtures/untested/store/src/shipping.ts")),
        };
        let text: String = whole.chars().take(start).chain(['é']).chain(whole.chars().skip(start + length)).collect();
        read(&[(name, &text)], |source| {
            let (code, known) = (Instrumented::new(&source, &[1..=99]), crate::Reach::default());
            proptest::prop_assert!(code.files()[0].1.len() > text.len());
            let file = crate::TestFile::new(&source, &source.path, "", &Default::default(), Repository { files: &[], read: &|_| String::new() });
            proptest::prop_assert!(file.joined(&text).units.is_empty() && crate::Search::new(&code, &known, 1).suspicions().is_empty());
            Ok(())
        })?;
    }
}

#[test]
fn texts_come_from_the_comment_and_from_expressions_in_imported_files() {
    let samples = |files: &[(&str, &str)]| {
        read(files, |source| [samples::examples, samples::matches].map(|kind| kind(&source, &source.functions[0])))
    };
    let script =
        "import { CODE } from './codes';\n\n/**\n * As in f('1.0.0').\n */\nexport const f = (p) => CODE.test(p);\n";
    let [examples, matches] = samples(&[("a.js", script), ("codes.js", "export const CODE = /^(?:XY|Z)\\/\\d$/;\n")]);
    assert_eq!(examples, ["1.0.0"]);
    assert!(["XY/", "Z/"].iter().all(|start| matches.iter().any(|text| text.starts_with(start))), "{matches:?}");

    let go = "package m\n\nimport \"regexp\"\n\nvar code = regexp.MustCompile(`^Q\\.$`)\n\n// F takes \"R-1\".\nfunc F(s string) bool { return code.MatchString(s) }\n";
    assert_eq!(samples(&[("a.go", go)]), [["R-1"], ["Q."]]);
}

#[test]
fn another_packages_name_is_not_taken_for_the_packages_own() {
    let source = "package m\n\nimport \"time\"\n\nfunc Duration() int64 { return time.Now().Unix() }\n\n\
        func F(n int) string { return time.Duration(n).String() }\n";
    assert_eq!(why_uncallable(&[("a.go", source)]), None);
    assert!(
        why_uncallable(&[("a.go", &source.replace("time.Duration(n).String()", "string(rune(Duration()))"))]).is_some()
    );
}

#[test]
fn a_go_package_is_imported_unless_a_variable_hides_each_use_of_it() {
    let has_import = |tests: &str| {
        let file = crate::TestFile::standing_alone(Dialect::Go, &format!("package a\n\nimport \"net/url\"\n\n{tests}"));
        file.text().contains("net/url")
    };
    let hidden = "func TestA(t *testing.T) {\n\turl := parse()\n\tt.Log(url.Host)\n}\n";
    assert!(!has_import(hidden));
    assert!(has_import(&format!("{hidden}\nfunc TestB(t *testing.T) {{\n\tt.Log(url.PathEscape(\"a\"))\n}}\n")));
}

#[test]
fn a_table_is_split_into_rows_only_if_one_subtest_is_named_after_them() {
    let units = |run: &str| {
        let table = "[]struct{ name string }{{\"a\"}, {name: \"b\"}}";
        let text =
            format!("package a\nfunc TestA(t *testing.T) {{\n\tfor _, tt := range {table} {{\n\t\t{run}\n\t}}\n}}\n");
        Vec::from_iter(crate::TestFile::foreign(Dialect::Go, &text).units.into_iter().map(|unit| unit.name))
    };
    assert_eq!(units("t.Run(tt.name, check) // t.Run( is called once."), ["TestA/a", "TestA/b"]);
    assert_eq!(units("t.Run(\"fixed\", check)"), ["TestA"]);
    assert_eq!(units("t.Run(tt.name, check); t.Run(tt.name, again)"), ["TestA"]);
}

#[test]
fn a_rejected_javascript_test_takes_its_empty_group_and_its_import_along() {
    let source = "import { half, twice } from './a';\n\ndescribe('half', () => {\n  it('halves', () => {\n    \
                  expect(half(4)).toBe(2);\n  });\n});\n\nit('doubles', () => {\n  expect(twice(4)).toBe(8);\n});\n";
    let left = crate::TestFile::standing_alone(crate::Dialect::JavaScript, source).without(&[0].into()).text();
    assert_eq!(left, "import { twice } from './a';\n\nit('doubles', () => {\n  expect(twice(4)).toBe(8);\n});\n");
}
