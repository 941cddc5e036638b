//! Plans specifications for projects that are held in memory, and checks the plans as `feature plan` does.

mod fixtures;
mod refusals;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use testcraft_application::Parser;
use testcraft_domain::RepoPath;
use testcraft_feature::specification::Specification;
use testcraft_feature::{Plan, simulate_plan};
use testcraft_map::{Codebase, Disk, File};
use testcraft_parser::TreeSitter;
use testcraft_planner::{Planned, Project};

#[derive(Clone, Default)]
struct Files(BTreeMap<RepoPath, String>);

impl Files {
    fn fixture(name: &str) -> Self {
        let (root, mut files) = (fixtures().join(name), Self::default());
        let mut folders = vec![root.clone()];
        while let Some(folder) = folders.pop() {
            for path in folder.read_dir().expect("a fixture").map(|entry| entry.expect("an entry").path()) {
                if path.is_dir() {
                    folders.extend((!path.ends_with("__pycache__")).then_some(path));
                } else {
                    let name = path.strip_prefix(&root).expect("a path below the root").to_string_lossy();
                    files = files.with(&name, &read(&path));
                }
            }
        }
        files
    }

    fn with(mut self, path: &str, text: &str) -> Self {
        self.0.insert(RepoPath::new(path).expect("a relative path"), text.to_owned());
        self
    }

    fn codebase(&self) -> Codebase {
        let read = |(path, text): (&RepoPath, &String)| File::read(path.clone(), text.as_bytes(), TreeSitter.for_map());
        Codebase::new(self.0.iter().map(read).collect())
    }

    fn project(&self) -> Project<'_> {
        let (map, files) = (testcraft_map::map(&self.codebase()), self.0.keys().cloned().collect());
        Project { map, files, disk: self, interpreter: None, now: UNIX_EPOCH }
    }

    /// The plan, its notes and what the check finds in it, or else why it is refused.
    fn plan(&self, specification: &str) -> Result<String, String> {
        let specification = Specification::read(specification).map_err(|problems| problems.to_string())?;
        let Planned { plan, notes } =
            testcraft_planner::plan(&self.project(), &specification).map_err(|refusal| refusal.to_string())?;
        let read = |path: &RepoPath| Ok(self.0.get(path).map(|text| text.clone().into_bytes()));
        let tasks = simulate_plan(&plan, &read).map_err(|problems| problems.to_string())?;
        let report = testcraft_map::check(self.codebase(), &tasks, TreeSitter.for_map(), self).expect("no cancelling");
        let findings = report.findings.iter().map(|finding| format!("{}: {}\n", finding.severity, finding.message));
        Ok(notes.iter().map(|note| format!("note: {note}\n")).chain(findings).chain([shown(plan)]).collect())
    }
}

impl Disk for Files {
    fn exists(&self, path: &RepoPath) -> bool {
        self.0.keys().any(|file| file.is_within(path))
    }

    fn text(&self, path: &RepoPath) -> Option<String> {
        Some(self.0.get(path)?.trim_start_matches('\u{feff}').to_owned())
    }

    fn is_cancelled(&self) -> bool {
        false
    }
}

/// The plan in YAML, followed by its new files as they will be written.
fn shown(mut plan: Plan) -> String {
    let mut files = String::new();
    for file in plan.tasks.iter_mut().flat_map(|task| &mut task.files.create) {
        write!(files, "\n--- {}\n{}", file.path, std::mem::take(&mut file.content)).expect("room in a string");
    }
    plan.to_yaml().expect("a plan that can be written") + &files
}

fn specification(name: &str) -> String {
    read(&fixtures().join("feature-specs").join(name))
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures")
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).expect("a text file")
}
