use crate::project::{Project, Ran, SIGN, assert_has};

#[test]
fn a_module_that_cannot_be_imported_costs_only_itself() {
    let with = |start: &str| format!("{start}\n{SIGN}");
    let project = Project::new(&[
        ("good.py", SIGN),
        ("syntax.py", "def broken(:\n    pass\n"),
        ("raises.py", &with("raise RuntimeError('no \\x1b[31mconfig')")),
        ("exits.py", &with("import sys; sys.exit(0)")),
        ("dies.py", &with("import os; os._exit(0)")),
        ("needs.py", &with("import no_such_package")),
        ("my-script.py", SIGN),
        ("large.py", &with(&"# padding\n".repeat(220_000))),
        ("deep.py", &with(&format!("x = {}{}", "(".repeat(9000), ")".repeat(9000)))),
        ("json.py", SIGN),
    ]);
    let ran = project.generate(&[]).exits(0);
    for line in [
        "syntax.py: cannot be imported: SyntaxError: invalid syntax (syntax.py:1)",
        "raises.py: cannot be imported: RuntimeError: no \\u{1b}[31mconfig (raises.py:1)",
        "exits.py: cannot be imported: it ends the process (exits.py:1)",
        "dies.py: cannot be imported: it ends the process",
        "needs.py: cannot be imported: ModuleNotFoundError: No module named 'no_such_package' (needs.py:1)\n    hint: install",
        "my-script.py: its path is not a name that Python can import",
        "large.py: the file is larger than the limit of 2 MB",
        "deep.py: the code nests deeper than the limit of 400 levels",
        "json.py: its name imports something else",
    ] {
        assert_has(&ran.stdout, line);
    }
    assert_has(&project.read("tests/test_good.py"), "sign(");
    project.pytest().exits(0);
}

#[test]
fn a_cause_that_stops_every_module_is_not_repeated_for_each() {
    let project = Project::new(&[("pytest.ini", "[pytest]\naddopts = --no-such-flag\n")]);
    (1..=8).for_each(|number| project.write(&format!("part{number}.py"), SIGN));
    let ran = project.generate(&[]).exits(1).prints("part3.py and 5 more: pytest cannot start");
    assert_eq!(ran.stdout.matches("--no-such-flag").count(), 1, "{}", ran.stdout);
}

#[test]
fn a_broken_conftest_stops_only_its_own_project() {
    let project = Project::new(&[
        ("one/pyproject.toml", ""),
        ("one/first.py", SIGN),
        ("one/tests/conftest.py", "import no_such_plugin\n"),
        ("two/pyproject.toml", ""),
        ("two/second.py", SIGN),
    ]);
    let before = project.tree();
    project
        .generate(&["one"])
        .exits(1)
        .prints("pytest cannot start: ModuleNotFoundError: No module named 'no_such_plugin' (one/tests/conftest.py:1)");
    assert_eq!(project.tree(), before);
    project.generate(&[]).exits(0).prints("Wrote 2 files under two/tests/");
}

#[test]
fn a_file_gives_the_same_tests_however_it_is_saved() {
    let clean =
        "def greet(name: str) -> str:\n    if name == \"Zoé\":\n        return \"ça va\"\n    return name.upper()\n";
    let latin: Vec<u8> = format!("# -*- coding: latin-1 -*-\n{clean}").chars().map(|c| c as u8).collect();
    let windows = format!("\u{feff}{}", clean.replace("    ", "\t").replace('\n', "\r\n"));
    let (project, names) = (Project::new(&[]), ["café", "thé", "pâté"]);
    for (name, saved) in names.iter().zip([clean.as_bytes(), windows.as_bytes(), &latin]) {
        project.write(&format!("{name}.py"), saved);
    }
    project.generate(&[]).exits(0);
    project.pytest().exits(0);
    let tests = names
        .map(|name| project.read(&format!("tests/test_{name}.py")).split_once('\n').unwrap().1.replace(name, "module"));
    assert_has(&tests[0], "\"ça va\"");
    assert_eq!([&tests[1], &tests[2]], [&tests[0]; 2]);
}

#[test]
fn bad_paths_and_settings_are_status_2() {
    let project = Project::new(&[("maths.py", SIGN), ("notes.txt", ""), ("docs/conf.py", SIGN), ("empty/.keep", "")]);
    project.run(&["generate", "nope.py"]).exits(2).warns("error: nope.py does not exist");
    project.run(&["generate", "notes.txt"]).exits(2).warns("is not a source file");
    project.run(&["generate", ".."]).exits(2).warns("is outside the project");
    project.run(&["generate", "empty"]).exits(2).warns("found no Python, Go or JS/TS source");
    project.run(&["generate", "--budget", "soon"]).exits(2);
    project.run(&["-C", "nowhere", "generate"]).exits(2);
    Ran::from(project.testcraft(&["generate"]).env("TESTCRAFT_BUGDET", "3").output().unwrap())
        .exits(2)
        .warns("did you mean TESTCRAFT_BUDGET?");
    project.write("pyproject.toml", "[tool.testcraft]\nexlude = []\n");
    let ran = project.run(&["generate", "--json"]).exits(2).warns("pyproject.toml: there is no setting `exlude`");
    assert_eq!(ran.json()["error"]["hint"], "did you mean `exclude`?");
}

#[test]
fn stronger_settings_win() {
    let project = Project::new(&[("maths.py", SIGN)]);
    let tests_dir =
        |project: &Project| project.run(&["doctor", "--json"]).exits(0).json()["projects"][0]["tests_dir"].clone();
    std::fs::write(project.outside("config/testcraft").join("testcraft.toml"), "tests_dir = \"user\"").unwrap();
    assert_eq!(tests_dir(&project), "user");
    project.write("pyproject.toml", "[tool.testcraft]\ntests_dir = \"pyproject\"");
    assert_eq!(tests_dir(&project), "pyproject");
    project.write("testcraft.toml", "tests_dir = \"own\"");
    assert_eq!(tests_dir(&project), "own");
    assert_eq!(tests_dir(&project.with("TESTCRAFT_TESTS_DIR", "variable")), "variable");
}

#[test]
fn no_interpreter_is_status_3() {
    let project = Project::new(&[("maths.py", SIGN)]);
    project
        .run(&["generate", "--python", "/no/such/python"])
        .exits(3)
        .warns("no Python interpreter was found at /no/such/python");
    let mut bare = project.testcraft(&["generate"]);
    bare.env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX").env("PATH", project.outside("bin"));
    Ran::from(bare.output().unwrap()).exits(3).warns("hint: name CPython 3.9 or later with --python");
}

#[test]
fn the_flows_for_python_say_so_in_another_languages_project() {
    let project =
        Project::new(&[("package.json", "{}"), ("a.ts", "export const a = 1;\n")]).with("VIRTUAL_ENV", "/nowhere");
    project.run(&["fix"]).exits(1).warns("`fix` works only on Python, and this project has none");
    for command in [&["doctor"][..], &["scaffold"], &["plan", "a.ts"], &["manual-fix", "--from-failure", "a.ts"]] {
        project.run(command).exits(2).warns("works only on Python");
    }
}
