use crate::project::{Project, Ran, SIGN, assert_has, assert_lacks, environment};

/// The README's test generates the example's tests, and calls this.
pub(crate) fn assert_the_example_passes_reads_well_and_kills_mutants(project: &Project) {
    project.pytest().exits(0);

    let tests = project.read("tests/test_pricing.py");
    for part in
        ["from shop.pricing import", "@pytest.mark.parametrize(", "pytest.raises(ValueError, match=\"at most 12"]
    {
        assert_has(&tests, part);
    }
    assert_has(&tests, "def test_instalments_raises_when_count_above_12():");
    let ruff = |args: &[&str]| {
        Ran::from(
            project
                .command(environment("default").join("bin/ruff"))
                .args(args)
                .args(["--no-cache", "tests"])
                .output()
                .unwrap(),
        )
    };
    ruff(&["check", "--select", "E,F,I,B,PT,W"]).exits(0);
    ruff(&["format", "--diff"]).exits(0);

    for (right, wrong) in
        [("count > 12", "count >= 12"), ("subtotal >= FREE", "subtotal > FREE"), ("1 + VAT", "1 - VAT")]
    {
        project.replace("src/shop/pricing.py", right, wrong);
        project.pytest().exits(1);
        project.replace("src/shop/pricing.py", wrong, right);
    }
}

#[test]
fn the_same_seed_and_executions_give_the_same_files_at_any_jobs() {
    let files = |args: &[&str]| {
        let project = Project::fixture("shop");
        project.generate(args).exits(0);
        project.users_files()
    };
    assert_eq!(files(&["--seed", "7", "--jobs", "1"]), files(&["--seed", "7", "--jobs", "4"]));
}

#[test]
fn only_what_the_existing_suite_lacks_is_written() {
    let existing =
        "from maths import half\n\ndef test_half():\n    assert half(9) == 4.5\n\ndef test_old():\n    assert False\n";
    let project = Project::new(&[
        ("maths.py", &format!("{SIGN}\ndef half(number: int) -> float:\n    return number / 2\n")),
        ("tests/test_maths.py", existing),
    ]);
    let ran = project.generate(&["--json"]).exits(0);
    assert_eq!(ran.json()["already_failing"][0], "tests/test_maths.py::test_old");
    let module = ran.module("maths");
    assert_eq!(module["faults"]["caught"], module["faults"]["total"]);
    assert_eq!(
        (&module["before"]["branches"]["covered"], &module["after"]["branches"]["covered"]),
        (&0.into(), &2.into())
    );
    assert_eq!(project.read("tests/test_maths.py"), existing);
    assert_has(&project.read("tests/test_maths_generated.py"), "sign(");
    assert_lacks(&project.read("tests/test_maths_generated.py"), "half");
    project.pytest().exits(1).prints("1 failed");
}

#[test]
fn a_symbol_narrows_the_work() {
    let project = Project::fixture("shop");
    project.generate(&["src/shop/pricing.py::shipping_fee"]).exits(0);
    assert_has(&project.read("tests/test_pricing.py"), "from shop.pricing import shipping_fee\n");
    project.generate(&["src/shop/pricing.py::shiping"]).exits(2).warns("hint: it defines to_cents, discount_rate");
}

#[test]
fn a_missed_target_is_status_1_and_a_met_one_needs_no_work() {
    let project = Project::new(&[(
        "maths.py",
        &format!("{SIGN}\ndef odd(n: int) -> int:\n    if n != n:\n        return 1\n    return n + 2\n"),
    )]);
    project.generate(&["--target", "100"]).exits(1).prints("Not every module reaches the target of 100%");
    project.generate(&["--target", "75"]).exits(0).prints("at the target already");
}

#[test]
fn a_run_that_is_out_of_time_says_so_and_writes_nothing_unverified() {
    let project = Project::new(&[("maths.py", SIGN)]);
    let before = project.tree();
    project.run(&["generate", "--max-time", "1ms"]).exits(1).prints("hint: raise --max-time");
    assert_eq!(project.tree(), before);
}

#[test]
fn the_oldest_and_newest_interpreters_work_without_pytest_of_their_own_and_no_test_depends_on_that() {
    let optional = "from importlib.util import find_spec\n\ndef can_measure() -> bool:\n    return find_spec('coverage') is not None\n\n";
    for name in ["oldest", "newest"] {
        let (project, python) = (Project::new(&[("maths.py", &format!("{optional}{SIGN}"))]), environment(name));
        project
            .write("modern.py", "def first[T](items: list[T]) -> str:\n    return f\"{items[0]!r:>{len(\"ab\")}}\"\n");
        let ran = project.generate(&["--json", "--python", python.to_str().unwrap()]).exits(0);
        let described = &ran.json()["projects"][0]["python"];
        assert_eq!(described["borrowed"], serde_json::json!(["pytest", "coverage"]));
        assert_eq!(ran.module("maths")["after"]["branches"]["covered"], 2);
        assert_has(&project.read("tests/test_maths.py"), "sign(");
        assert_lacks(&project.read("tests/test_maths.py"), "can_measure");
        let minor: u8 = described["version"].as_str().unwrap()[2..].parse().unwrap();
        assert_eq!(ran.module("modern")["outcome"], if minor >= 12 { "written" } else { "failed" });
        Ran::from(project.command(python.join("bin/python")).args(["-c", "import pytest"]).output().unwrap()).exits(1);
    }
}

#[test]
fn doctor_shows_what_generate_would_find_and_writes_nothing() {
    let project = Project::fixture("shop");
    let before = project.tree();
    project
        .run(&["doctor"])
        .exits(0)
        .prints("shop from src")
        .prints("tests/conftest.py would be added")
        .prints("sandbox");
    assert_eq!(project.tree(), before);
}

#[test]
fn a_projects_formatter_runner_and_crashing_test_are_respected_and_no_warning_is_left_over() {
    let old = "import warnings\n\n\ndef old() -> int:\n    warnings.warn('old is going', DeprecationWarning)\n    \
               warnings.warn('so is its module', DeprecationWarning)\n    return 3\n";
    let project = Project::new(&[
        ("legacy.py", &format!("{old}\n\n{SIGN}")),
        ("tox.ini", "[testenv]\ncommands = python -m unittest\n"),
        ("pytest.ini", "[pytest]\n"),
        ("pyproject.toml", "[tool.ruff.format]\nquote-style = \"single\"\n"),
        ("tests/test_old.py", "import os, legacy\n\ndef test_exit():\n    os._exit(0)\n"),
    ]);
    let ran = project.generate(&[]).exits(0).prints("note: tox.ini runs unittest");
    ran.prints("tests/test_old.py::test_exit").prints("Wrote 2 files");
    assert_has(&project.read("tests/test_legacy.py"), "'negative'");
    project.write("tests/test_old.py", "");
    assert_has(&project.read("tests/test_legacy.py"), "pytest.warns(DeprecationWarning)");
    project.with("PYTEST_ADDOPTS", "-W error").pytest().exits(0);
}
