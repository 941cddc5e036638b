use std::fs;
use std::net::TcpListener;

use crate::project::{Project, SIGN, assert_has, assert_lacks, tree};

#[test]
fn hazards_touch_nothing_and_their_harmless_parts_get_tests() {
    let project = Project::fixture("hazards");
    let canary = project.outside("canary");
    ["delete_me.txt", "overwrite_me.txt", "carts.db"]
        .into_iter()
        .for_each(|name| fs::write(canary.join(name), "precious").unwrap());
    let (project, before) = (project.with("CANARY_DIR", &canary), tree(&canary));

    let ran = project.run(&["generate", "--executions", "400"]).exits(0);
    assert_eq!(tree(&canary), before);
    for seed in ["11", "12"] {
        let mut pytest = project.command(crate::project::environment("default").join("bin/pytest"));
        crate::project::Ran::from(pytest.env("PYTHONHASHSEED", seed).output().unwrap()).exits(0);
    }
    assert_eq!(tree(&canary), before);

    for (module, call) in [
        ("console", "confirm("),
        ("console", "capsys.readouterr()"),
        ("disk", "purge_cache(False)"),
        ("exits", "pytest.raises(SystemExit)"),
        ("memory", "buffer_size("),
        ("spawn", "mark_deployed(0)"),
        ("spawn", "setattr(\"subprocess.run\""),
        ("spin", "collatz_steps("),
        ("threads", "start_heartbeat(False)"),
        ("unstable", "batch_name()"),
    ] {
        assert_has(&project.read(&format!("tests/test_{module}.py")), call);
    }
    for call in ["tags(", "handle("] {
        assert_lacks(&project.read("tests/test_unstable.py"), call);
    }
    for reason in [
        "writes outside a temporary folder",
        "ends the process",
        "leaves a thread running",
        "needs more than 1 GB of memory",
        "on_import.py: importing it writes outside a temporary folder",
        "does not seem to finish",
    ] {
        assert_has(&ran.stdout, reason);
    }
}

#[test]
fn code_that_deletes_what_it_finds_or_shrugs_off_a_connection_is_moved_aside_or_gets_no_test() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let probe = format!(
        "def is_up() -> bool:\n    try:\n        socket.create_connection(('127.0.0.1', {})).close()\n    \
         except OSError:\n        return False\n    return True\n\n",
        listener.local_addr().unwrap().port()
    );
    let project = Project::new(&[("keep.bak", "precious")]);
    let remover = |name: &str, pattern: &str| {
        format!(
            "def {name}() -> int:\n    found = glob.glob({pattern:?})\n    for name in found:\n        os.remove(name)\n    return len(found)\n\n"
        )
    };
    let (here, elsewhere) =
        (remover("tidy", "*.bak"), remover("purge", &format!("{}/*", project.outside("cache").display())));
    let starter = "def ask() -> str:\n    return os.popen('true').read()\n";
    project.write("chores.py", format!("import glob, os, socket\n\n{probe}{here}{elsewhere}{starter}"));
    project
        .generate(&[])
        .exits(0)
        .prints("depends on files outside a temporary folder")
        .prints("chores.py:5    uses the network (sandbox.allow: \"network\")")
        .prints("starts another program (sandbox.allow: \"processes\")");
    let tests = project.read("tests/test_chores.py");
    ["purge", "is_up"].into_iter().for_each(|name| assert_lacks(&tests, name));
    assert_has(&tests, "tidy()");
    project.pytest().exits(0);
    assert_eq!(project.read("keep.bak"), "precious");
    assert!(listener.accept().is_err());
}

#[test]
fn a_repository_loosens_the_sandbox_only_with_consent() {
    let project = Project::new(&[]);
    let logs = project.outside("logs");
    project.write("maths.py", format!("open({:?}, 'a').close()\n{SIGN}", logs.join("log")));
    project.write("testcraft.toml", format!("[sandbox]\nallow = [{logs:?}]\n"));
    project.generate(&[]).exits(3).warns("ignored unless you pass --trust-settings").prints("to `sandbox.allow`");
    assert!(!logs.join("log").exists());
    project.generate(&["--trust-settings"]).exits(0).prints("0 → 100%");
    assert!(logs.join("log").exists());
}

#[test]
fn a_folder_of_the_project_that_is_allowed_is_written_only_in_the_copy() {
    let source = format!("import os\nopen(os.path.dirname(__file__) + '/logs/log', 'a').close()\n{SIGN}");
    let project = Project::new(&[("maths.py", &source), ("logs/README", "")]);
    project.generate(&[]).exits(1).prints("importing it writes outside a temporary folder, to logs/log");
    let project = project.with("TESTCRAFT_SANDBOX_ALLOW", "logs");
    project.generate(&[]).exits(2).warns("a list has brackets");
    let project = project.with("TESTCRAFT_SANDBOX_ALLOW", r#"["logs"]"#);
    project.run(&["generate", "--executions=100"]).exits(0).prints("0 → 100%");
    assert!(!project.root.join("logs/log").exists());
}

#[test]
fn a_module_that_cleans_up_on_import_what_it_happens_to_find_is_refused() {
    let project = Project::new(&[]);
    let lock = project.outside("run").join("app.lock");
    project.write("daemon.py", format!("import os\nif os.path.exists({lock:?}):\n    os.remove({lock:?})\n{SIGN}"));
    project.generate(&[]).exits(1).prints("importing it depends on files outside a temporary folder");
}

#[test]
fn a_mutant_under_an_existing_test_does_no_harm() {
    let project = Project::new(&[(
        "tests/test_old.py",
        "from locks import lock\n\ndef test_dry():\n    assert lock(True) == 1\n",
    )]);
    let file = project.outside("home").join("file");
    fs::write(&file, "").unwrap();
    let before = fs::metadata(&file).unwrap().permissions();
    project.write(
        "locks.py",
        format!(
            "import os\n\ndef lock(dry: bool) -> int:\n    if not dry:\n        os.chmod({file:?}, 0)\n    return 1\n"
        ),
    );
    project.generate(&[]).exits(0).prints("No test was added");
    assert_eq!(fs::metadata(&file).unwrap().permissions(), before);
}

#[test]
fn a_models_key_reaches_no_code_and_the_secrets_of_a_settings_object_no_test() {
    let source = "class Settings:\n    def __init__(self):\n        self.api_key = 'arbez'[::-1] + '-0123'\n\n\n\
                  settings = Settings()\n\n\ndef header(is_known: bool) -> str:\n    \
                  return f'Key {settings.api_key}' if is_known else 'none'\n";
    let source = format!("import os\nassert 'OPENAI_API_KEY' not in os.environ and 'OTHER' in os.environ\n{source}");
    let project = Project::new(&[("client.py", &source)]).with("OPENAI_API_KEY", "k").with("OTHER", "o");
    project.generate(&["client.py::header"]).exits(0);
    assert_has(&project.read("tests/test_client.py"), "\"none\"");
    assert_lacks(&project.read("tests/test_client.py"), "zebra");
}
