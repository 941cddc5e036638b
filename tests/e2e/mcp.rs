//! `testcraft mcp`, driven by the official SDK, and by a client that goes away.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::gaps::{EDGES, FEES, weakly_tested};
use crate::interruption::{processes, wait_until};
use crate::project::{Project, Ran, assert_has, checkout, environment};

const HANGING: &str = "import subprocess, time\nimport slow\n\ndef test_slow():\n    \
                       subprocess.Popen(['sleep', '600'], start_new_session=True)\n    time.sleep(600)\n";

fn session(project: &Project, calls: &Value) -> Value {
    let mut client = project.command(environment("mcp").join("bin/python"));
    client.arg(checkout().join("tests/e2e/mcp_client.py")).arg(project.testcraft(&[]).get_program());
    Ran::from(client.arg(calls.to_string()).env("TESTCRAFT_EXECUTIONS", "600").output().unwrap()).exits(0).json()
}

#[test]
fn an_agent_finds_gaps_and_has_its_tests_judged() {
    let project = weakly_tested();
    project.write("checks/test_hollow.py", "from fees import fee\n\ndef test_hollow():\n    fee(1)\n");
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\npythonpath = .\n");
    std::fs::write(project.outside("other").join("test_a.py"), EDGES).unwrap();
    std::os::unix::fs::symlink(project.outside("other"), project.root.join("link")).unwrap();
    let tools = ["fix", "gaps", "generate", "qa", "verify"];
    let mut calls = vec![
        json!(["gaps", { "paths": ["fees.py"] }]),
        json!(["verify", { "paths": ["checks/test_hollow.py"] }]),
        json!(["qa", { "paths": ["fees.py"], "mutants": true }]),
    ];
    let outside = [json!("../other/test_a.py"), json!(project.outside("other")), json!("link/test_a.py")];
    calls.extend(tools.iter().flat_map(|tool| outside.iter().map(move |path| json!([tool, { "paths": [path] }]))));
    let heard = session(&project, &calls.clone().into());
    assert_eq!(Vec::from_iter(heard["tools"].as_object().unwrap().keys()), tools);
    assert!(tools.iter().all(|tool| heard["tools"][tool]["properties"]["paths"].is_object()));
    let [gaps, verify, qa, refused @ ..] = &heard["answers"].as_array().unwrap()[..] else { panic!("{heard}") };
    assert_eq!(gaps["answer"]["uncovered"], json!(["fees.py:5 never runs"]));
    assert_has(&gaps["answer"]["survivors"].to_string(), "if total > 50:");
    assert_has(&gaps["progress"].to_string(), "running the existing tests");
    assert_eq!(verify["answer"]["not_accepted"][0]["verdict"], "unsound", "{verify}");
    assert_has(&qa["answer"]["gates"].to_string(), "mutants of python: failed");
    for (answer, call) in refused.iter().zip(&calls[3..]) {
        assert_eq!(answer["is_error"], true, "{call} {answer}");
    }
}

#[test]
fn a_change_is_written_only_if_the_call_asks() {
    let broken = "from collections import Mapping\n\ndef test_a():\n    assert isinstance({}, Mapping)\n";
    let project = Project::new(&[("fees.py", FEES), ("tests/test_a.py", broken)]);
    let (before, calls) =
        (project.users_files(), |write| json!([["fix", { "write": write }], ["generate", { "write": write }]]));
    let states = |heard: Value| [0, 1].map(|call| heard["answers"][call]["answer"]["changes"][0]["state"].clone());
    assert_eq!(states(session(&project, &calls(false))), ["pending", "pending"]);
    assert_eq!(project.users_files(), before);
    assert_eq!(states(session(&project, &calls(true))), ["written", "written"]);
    assert_has(&project.read("tests/test_fees.py"), "from fees import fee");
    project.pytest().exits(0);
}

#[test]
fn a_cancelled_call_ends_and_the_next_one_is_served() {
    let project = weakly_tested();
    project.write("slow.py", FEES);
    project.write("tests/test_slow.py", HANGING);
    let calls = json!([["gaps", { "paths": ["slow.py"] }, "running the existing"], ["gaps", { "paths": ["fees.py"] }]]);
    project.replace("tests/test_slow.py", "subprocess.Popen(['sleep', '600'], start_new_session=True)", "slow.fee(1)");
    project.replace("tests/test_slow.py", "subprocess, ", "");
    let heard = session(&project, &calls);
    assert_eq!(heard["answers"][0], json!({ "is_cancelled": true }));
    assert_eq!(heard["answers"][1]["answer"]["complete"], true, "{heard}");
}

#[test]
fn a_client_that_goes_away_leaves_no_process() {
    let project = Project::new(&[("slow.py", FEES), ("tests/test_slow.py", HANGING)]);
    let mut server = project.testcraft(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let client =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    for message in [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "gaps", "arguments": {} } }),
    ] {
        writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }
    wait_until("the daemon runs", || processes(&project).iter().any(|line| line.starts_with("sleep")));
    drop((server.stdin.take(), server.stdout.take()));
    assert!(server.wait().unwrap().success());
    wait_until("no process is left", || processes(&project).is_empty());
    assert!(crate::project::tree(&project.outside("tmp")).is_empty());
}
