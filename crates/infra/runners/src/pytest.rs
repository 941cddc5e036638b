//! Runs a pytest suite for `qa`, with a plugin that reports results and coverage.

use std::collections::BTreeMap;
use std::env;

use serde::Deserialize;
use serde_json::json;
use testcraft_application::Error;
use testcraft_domain::{Omission, Outcome, QaTest, RepoPath, SuiteRun};
use testcraft_process::Exit;

use crate::{FindPython, Launch, failing, lacking, plain, read_json};

const PLUGIN: [(&str, &str); 2] = [
    ("testcraft_qa.py", include_str!("../python/testcraft_qa.py")),
    ("testcraft_qa_coverage.py", include_str!("../python/testcraft_qa_coverage.py")),
];
const START_UP: &str = include_str!("../python/sitecustomize.py");
const NO_TESTS: Exit = Exit::Status(5);

#[derive(Deserialize)]
struct Results {
    tests: Vec<Test>,
    problems: Vec<String>,
    /// The files that are not to be measured, each with the reason's name.
    omitted: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Test {
    file: String,
    name: String,
    outcome: Outcome,
    seconds: f64,
    message: String,
    failed_tries: usize,
}

pub(crate) fn run(launch: &Launch, find_python: FindPython, log: &mut dyn FnMut(&str)) -> Result<SuiteRun, Error> {
    let (order, root) = (launch.order, launch.root);
    let (python, tools, args) = match find_python(&order.project.folder) {
        Ok(found) => found,
        Err(Error::Interrupted) => return Err(Error::Interrupted),
        Err(error) => return Ok(lacking(error.to_string())),
    };
    let mut command = match launch.command(&[&python.to_string_lossy(), "-m", "pytest"]) {
        Ok(command) => command,
        Err(what) => return Ok(lacking(what)),
    };
    let (results, report) = (launch.out.join("results.json"), launch.out.join("coverage.json"));
    PLUGIN.iter().try_for_each(|(name, text)| fs_err::write(launch.out.join(name), text))?;
    if tools.iter().any(|folder| folder.join("coverage").is_dir()) {
        fs_err::write(launch.out.join("sitecustomize.py"), START_UP)?;
    }
    let inherited = env::var_os("PYTHONPATH").map(|paths| env::split_paths(&paths).collect::<Vec<_>>());
    let paths = inherited.unwrap_or_default().into_iter().chain([launch.out.to_owned()]).chain(tools);
    command.set("PYTHONPATH", env::join_paths(paths).map_err(std::io::Error::other)?);
    let modules = order.modules.iter().map(|module| (module.path.under(root).display().to_string(), &module.import));
    let described = json!({
        "measures": order.units.is_empty(),
        "modules": BTreeMap::from_iter(modules),
        "shard": order.shard.map(|shard| [shard.index, shard.count]),
    });
    // The plugin reads this beside itself, and writes its results there.
    fs_err::write(launch.out.join("order.json"), described.to_string())?;
    command.args.extend(["-p", "testcraft_qa", "--continue-on-collection-errors"].map(Into::into));
    // A custom command says for itself how the project starts.
    command.args.extend(args.into_iter().filter(|_| launch.custom_command().is_none()));
    command.args.extend(order.nested.iter().map(|folder| format!("--ignore={}", folder.under(root).display()).into()));
    command.args.extend(launch.files());
    let mut last_error = None;
    let exit = launch.execute(&command, &mut |line| {
        last_error = Some(plain(line)).filter(|line| is_error(line)).or(last_error.take());
        log(line);
    })?;
    let cause = last_error.map_or("; see its log".to_owned(), |error| format!(": {}", error.trim()));
    let run = match read_json::<Results>(&results) {
        Some(results) => results.into_run(launch),
        None => failing(format!("pytest did not finish{cause}")),
    };
    let exit = if exit == NO_TESTS && run.tests.is_empty() { Exit::Status(0) } else { exit };
    Ok(launch.finish(run, exit, &report, log))
}

/// The last line of a traceback, or a complaint about the command line.
fn is_error(line: &str) -> bool {
    let name = line.split_once(": ").map_or("", |(name, _)| name.trim_start_matches("E "));
    line.contains(": error: ") || ["Error", "Warning", "ERROR"].iter().any(|ending| name.ends_with(ending))
}

impl Results {
    fn into_run(self, launch: &Launch) -> SuiteRun {
        let mut run = SuiteRun { problem: self.problems.into_iter().next(), ..SuiteRun::default() };
        for Test { file, name, outcome, seconds, message, failed_tries } in self.tests {
            let unit = launch.relative(&file);
            let id = format!("{unit}::{name}");
            run.retried.extend((outcome == Outcome::Passed && failed_tries > 0).then(|| (id.clone(), failed_tries)));
            run.tests.push(QaTest { id, unit, outcome, seconds, message });
        }
        let omission = |(file, reason): (&String, &String)| {
            RepoPath::new(&launch.relative(file)).ok().zip(Omission::of_runner(reason))
        };
        run.omitted = self.omitted.iter().filter_map(omission).collect();
        run
    }
}
