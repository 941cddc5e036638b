use std::env;

use serde::Deserialize;
use serde_json::json;
use testcraft_application::Error;
use testcraft_domain::{Outcome, QaTest, SuiteRun};
use testcraft_process::Exit;

use crate::{FindPython, Launch, lacking, read_json};

const PLUGIN: &str = include_str!("../python/testcraft_qa.py");
const NO_TESTS: Exit = Exit::Status(5);

#[derive(Deserialize)]
struct Results {
    tests: Vec<Test>,
    uncollected: Vec<String>,
}

#[derive(Deserialize)]
struct Test {
    file: String,
    name: String,
    outcome: Outcome,
    seconds: f64,
    message: String,
}

pub(crate) fn run(launch: &Launch, find_python: FindPython, log: &mut dyn FnMut(&str)) -> Result<SuiteRun, Error> {
    let (order, root) = (launch.order, launch.root);
    let (python, tools) = match find_python(&order.project.folder) {
        Ok(found) => found,
        Err(Error::Interrupted) => return Err(Error::Interrupted),
        Err(error) => return Ok(lacking(error.to_string())),
    };
    let mut command = match launch.command(&[&python.to_string_lossy(), "-m", "pytest"]) {
        Ok(command) => command,
        Err(what) => return Ok(lacking(what)),
    };
    let (results, report) = (launch.out.join("results.json"), launch.out.join("coverage.json"));
    fs_err::write(launch.out.join("testcraft_qa.py"), PLUGIN)?;
    let inherited = env::var_os("PYTHONPATH").map(|paths| env::split_paths(&paths).collect::<Vec<_>>());
    let paths = inherited.unwrap_or_default().into_iter().chain([launch.out.to_owned()]).chain(tools);
    command.set("PYTHONPATH", env::join_paths(paths).map_err(std::io::Error::other)?);
    let described = json!({
        "results": results.to_string_lossy(),
        "coverage": order.units.is_empty().then(|| report.to_string_lossy()),
        "roots": Vec::from_iter(order.roots.iter().map(|folder| folder.under(root).display().to_string())),
        "shard": order.shard.map(|shard| [shard.index, shard.count]),
    });
    command.set("TESTCRAFT_QA_ORDER", described.to_string());
    command.args.extend(["-p", "testcraft_qa", "--continue-on-collection-errors"].map(Into::into));
    command.args.extend(order.nested.iter().map(|folder| format!("--ignore={}", folder.under(root).display()).into()));
    command.args.extend(launch.files());
    let exit = launch.execute(&command, log)?;
    let run = match read_json::<Results>(&results) {
        None => SuiteRun { problem: Some("pytest did not get to its end; see its log".into()), ..SuiteRun::default() },
        Some(Results { tests, uncollected }) => {
            let test = |Test { file, name, outcome, seconds, message }| {
                let unit = launch.relative(&file);
                QaTest { id: format!("{unit}::{name}"), unit, outcome, seconds, message }
            };
            SuiteRun {
                tests: tests.into_iter().map(test).collect(),
                problem: uncollected.into_iter().next(),
                ..SuiteRun::default()
            }
        }
    };
    Ok(launch.finish(run, if exit == NO_TESTS { Exit::Status(0) } else { exit }, &report, "json", log))
}
