//! The gate on mutants.

use super::gate;
use crate::gaps::{EDGES, FEES, WEAK_TEST, weakly_tested};
use crate::project::{Project, Ran, assert_has, assert_lacks, checkout, environment};

#[test]
fn survivors_fail_the_gate_and_appear_by_line_in_every_report() {
    let project = weakly_tested().with("GITHUB_ACTIONS", "true");
    let ran = project.run(&["qa", "--mutants"]).exits(1).prints("below 80%").prints("becomes   if total > 50:");
    ran.warns("::warning file=fees.py,line=2,endLine=2,title=Surviving mutant ")
        .warns("::warning file=fees.py,line=4,endLine=4,title=Uncovered branch::");
    assert_has(&project.read("artifacts/qa.md"), "| fees.py:2 ");
    assert_eq!(project.read("fees.py"), FEES);
    let mut check = project.command(environment("default").join("bin/python"));
    check.args(["-m", "jsonschema", "-i", "artifacts/qa.json"]).arg(checkout().join("docs/qa.schema.json"));
    Ran::from(check.output().unwrap()).exits(0);

    project.write("testcraft.toml", "[qa.python]\nmutants = 20\n");
    assert_has(&gate(&project.run(&["qa", "--mutants", "--json"]).exits(0).json(), "mutants", "python"), "least 20%");
    project.replace("tests/test_fees.py", "== 5", "== 6");
    assert_lacks(
        &project.run(&["qa", "--mutants"]).exits(1).prints("the suite fails without any mutant").stdout,
        "killed",
    );
}

#[test]
fn shards_add_up_to_the_whole_and_one_without_mutants_is_noticed() {
    let other = |text: &str| text.replace("fees", "dues");
    let project = Project::new(&[
        ("fees.py", FEES),
        ("dues.py", FEES),
        ("tests/test_fees.py", WEAK_TEST),
        ("tests/test_dues.py", &other(WEAK_TEST)),
        ("tests/test_edges.py", EDGES),
    ]);
    let whole = project.run(&["qa", "--mutants", "--json"]).json();
    std::fs::remove_dir_all(project.root.join("artifacts")).unwrap();
    let merge = || project.run(&["qa", "--mutants", "--json", "--no-tests", "--coverage", "artifacts/coverage"]).json();
    project.run(&["qa", "--mutants", "--shard", "1/2"]).exits(0);
    project.run(&["qa", "--shard", "2/2"]).exits(0);
    assert_has(&merge()["gates"].to_string(), "shard 2/2 ran without --mutants");
    project.run(&["qa", "--mutants", "--shard", "2/2"]).exits(0);
    let merged = merge();
    assert_eq!(gate(&merged, "mutants", "python"), gate(&whole, "mutants", "python"));
    assert_eq!(merged["mutants"]["survivors"], whole["mutants"]["survivors"]);
    assert_has(&merged["mutants"]["survivors"].to_string(), "dues.py");
    project.replace("dues.py", "50", "60");
    assert_has(&merge()["gates"].to_string(), "another version of dues.py");
}
