use serde_json::json;

use super::{gate, polyglot};
use crate::project::{Project, SIGN, assert_has, assert_lacks};

const REPORT: &str = "SF:C:\\ci\\api\\fees.py\r\nDA:4,1\r\nDA:5,1\r\nDA:6,0\r\nDA:10,1\r\nDA:11,1\r\nDA:12,1\r\n\
                      BRDA:10,0,0,1\r\nBRDA:10,0,1,1\r\nend_of_record\r\nSF:/elsewhere/gone.py\r\nDA:1,1\r\nend_of_record\r\n";
const CHANGED: [&str; 6] = ["qa", "--no-tests", "--coverage", "lcov.info", "--json", "--changed"];

#[test]
fn only_changed_statements_are_gated_whether_committed_or_not() {
    let project = polyglot();
    project.write("lcov.info", format!("\u{feff}{REPORT}"));
    project.commit();
    let document = project.run(&CHANGED).exits(0).json();
    assert_eq!(gate(&document, "lines", "all"), "not_applicable: no statement has changed");
    assert_eq!(document["unmatched"], json!(["/elsewhere/gone.py"]));

    project.git(&["checkout", "--quiet", "-b", "work"]);
    project.replace("api/fees.py", "total >= 50", "total >= 60");
    project.commit();
    project.git(&["checkout", "--quiet", "main"]);
    project.replace("api/fees.py", "return 4", "return 5");
    project.commit();
    project.git(&["checkout", "--quiet", "work"]);
    assert_has(&gate(&project.run(&CHANGED).exits(0).json(), "lines", "python"), "passed: 1 of 1");

    project.replace("api/fees.py", "            9,", "            8,");
    project.write("api/né w.py", "'Doc.'\n\nX = [\n    1,\n]\n");
    project.write("api/tests/test_new.py", "X = 1\n");
    project.write("billing/types.go", "package billing\n\ntype Price struct {\n\tCents int\n}\n");
    let changed = &project.run(&CHANGED).exits(1).json()["changed"];
    assert_eq!(changed["total"]["lines"], json!({ "covered": 1, "total": 3 }));
    assert_eq!(
        [&changed["files"]["api/fees.py"]["uncovered"], &changed["files"]["api/né w.py"]["uncovered"]],
        ["6", "3"]
    );
    project.run(&[&CHANGED[..], &["nowhere"]].concat()).exits(2).warns("git knows no nowhere");

    let (clone, url) = (project.outside("clone"), format!("file://{}", project.root.display()));
    project.git(&["clone", "--quiet", "--depth=1", &url, clone.to_str().unwrap()]);
    let in_clone = [&["-C", clone.to_str().unwrap()], &CHANGED[..]].concat();
    project.run(&in_clone).exits(3).warns("git fetch --unshallow");
}

#[test]
fn a_bad_report_is_an_error_and_never_a_figure() {
    let project = Project::new(&[("api/fees.py", "")]);
    for (report, problem) in [
        ("", "line 1: it is empty"),
        ("total: 100%", "line 1: this is not coverage.py's JSON"),
        (&REPORT[..REPORT.find("DA:10").unwrap()], "line 4: it is cut short"),
        ("SF:other/fees.py\nDA:1,1\nend_of_record\n", "none of its files, such as other/fees.py"),
        ("<testsuites/>", "begins with <coverage>"),
    ] {
        project.write("lcov.info", report);
        project.run(&CHANGED[..4]).exits(2).warns("lcov.info cannot be used").warns(problem);
    }
    assert!(!project.tree().contains_key("artifacts"));
    project.write("lcov.info", "SF:api/fees.py\nDA:1,1\nend_of_record\n");
    project.run(&CHANGED[..4]).exits(1).prints("no report measures its branches");
}

#[test]
fn generate_targets_the_changed_functions_and_its_shards_share_the_modules() {
    let two = format!("{SIGN}\n\n{}", SIGN.replace("sign", "other"));
    let project = Project::new(&[("maths.py", &two), ("signs.py", SIGN)]).with("GITHUB_BASE_REF", "");
    project.commit();
    project.generate(&["--changed"]).exits(0).prints("Nothing left to add");
    project.replace("maths.py", "< 0", "< 1");
    project.generate(&["--changed", "HEAD"]).exits(0);
    assert_has(&project.read("tests/test_maths.py"), "sign(");
    assert_lacks(&project.read("tests/test_maths.py"), "other");
    assert!(!project.tree().contains_key("tests/test_signs.py"));
    let modules = project.generate(&["--shard", "2/2", "--json", "--target=0"]).exits(0).json()["modules"].clone();
    assert_eq!((modules.as_array().unwrap().len(), &modules[0]["import"]), (1, &json!("signs")));
}
