//! Reads a plan, and finds what is wrong with it whatever the project is like.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Deserialize;
use testcraft_domain::{DocumentError, FileChange, RepoPath, read_document};

use super::{Check, Command, FileEdit, Operation, Plan, Probe, Task, pattern};

const MAX_TASKS: usize = 1000;

/// One reason to refuse a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlanProblem {
    pub task: Option<String>,
    pub cause: ProblemCause,
}

/// What is wrong with a plan. Only a cause that callers treat specially has a variant to itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, derive_more::From)]
pub enum ProblemCause {
    #[error("{path} cannot be {action}, since it does not exist")]
    MissingFile { path: RepoPath, action: &'static str },
    #[error("{0}")]
    Other(String),
}

/// All the reasons to refuse a plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct PlanProblems(pub Vec<PlanProblem>);

/// Enough of a plan to say where it is wrong.
#[derive(Deserialize)]
struct PlanOutline {
    version: Option<u32>,
    #[serde(default)]
    tasks: Vec<TaskOutline>,
}

#[derive(Deserialize)]
struct TaskOutline {
    id: Option<String>,
}

impl Plan {
    /// Reads a plan from JSON or YAML.
    pub fn read(text: &str) -> Result<Self, PlanProblems> {
        let plan: Self = read_document(text).map_err(|misread| PlanProblems(vec![explained(text, misread)]))?;
        plan.ordered()?;
        Ok(plan)
    }

    pub fn to_yaml(&self) -> Result<String, String> {
        serde_saphyr::to_string(self).map_err(|error| error.to_string())
    }

    /// The tasks in the order of running, if the plan is well formed.
    pub fn ordered(&self) -> Result<Vec<&Task>, PlanProblems> {
        let too_long =
            (self.tasks.len() > MAX_TASKS).then(|| format!("it has more than the limit of {MAX_TASKS} tasks"));
        if let Some(message) = wrong_version(self.version).or(too_long) {
            return Err(PlanProblems(vec![PlanProblem { task: None, cause: message.into() }]));
        }
        let (mut by_id, mut problems) = (BTreeMap::new(), Vec::new());
        for task in &self.tasks {
            if by_id.insert(task.id.as_str(), task).is_some() {
                problems.push(PlanProblem::of(task, "its id is repeated".to_owned()));
            }
        }
        for task in &self.tasks {
            let unknown = task.dependencies.iter().filter(|needed| !by_id.contains_key(needed.task_id.as_str()));
            let unknown = unknown.map(|needed| format!("it depends on {}, which is unknown", needed.task_id));
            problems.extend(unknown.chain(task_problems(task)).map(|message| PlanProblem::of(task, message)));
        }
        PlanProblems(problems).or(())?;
        let (mut order, mut done) = (Vec::new(), BTreeSet::new());
        while let Some(first) = self.tasks.iter().find(|task| !done.contains(task.id.as_str())) {
            let mut waiting = vec![first];
            while let Some(&task) = waiting.last() {
                let mut needed = task.dependencies.iter().filter_map(|needed| by_id.get(needed.task_id.as_str()));
                let Some(&next) = needed.find(|needed| !done.contains(needed.id.as_str())) else {
                    done.insert(task.id.as_str());
                    order.extend(waiting.pop());
                    continue;
                };
                if let Some(start) = waiting.iter().position(|task| task.id == next.id) {
                    let cycle: Vec<&str> =
                        waiting[start..].iter().chain([&next]).map(|task| task.id.as_str()).collect();
                    let message = format!("its dependencies form a cycle: {}", cycle.join(" -> "));
                    return Err(PlanProblems(vec![PlanProblem::of(next, message)]));
                }
                waiting.push(next);
            }
        }
        Ok(order)
    }
}

fn wrong_version(version: u32) -> Option<String> {
    (version != Plan::VERSION).then(|| format!("its version is {version}, and this testcraft reads version 1"))
}

fn explained(text: &str, mut misread: DocumentError) -> PlanProblem {
    let outline = read_document::<PlanOutline>(text).ok();
    if let Some(message) = outline.as_ref().and_then(|outline| wrong_version(outline.version?)) {
        return PlanProblem { task: None, cause: message.into() };
    }
    let index = misread.field.get(1).filter(|_| misread.field[0] == "tasks").and_then(|index| index.parse().ok());
    let task = index.map(|index: usize| {
        misread.field.drain(..2);
        let id = outline.and_then(|outline| outline.tasks.get(index)?.id.clone());
        id.unwrap_or_else(|| format!("number {}", index + 1))
    });
    PlanProblem { task, cause: misread.to_string().into() }
}

fn task_problems(task: &Task) -> impl Iterator<Item = String> {
    let is_protected = |path: &&RepoPath| FileChange::create((*path).clone(), String::new()).is_protected();
    let protected = task.files.paths().filter(is_protected).map(|path| match path.is_root() {
        true => "a file has no path".to_owned(),
        false => format!("{path} belongs to git or to testcraft"),
    });
    let is_sound = task.estimate.is_none_or(|estimate| {
        let is_share = estimate.confidence.is_none_or(|share| (0.0..=1.0).contains(&share));
        is_share
            && [estimate.human_minutes, estimate.automated_minutes].iter().all(|minutes| (0.0..1e9).contains(minutes))
    });
    let has_repair = task.rollback.when.iter().any(|check| check.repair.is_some());
    (task.id.trim().is_empty().then(|| "its id is empty".to_owned()).into_iter())
        .chain((!is_sound).then(|| "its estimate needs minutes from 0 up, and a confidence from 0 to 1".to_owned()))
        .chain(protected)
        .chain(has_repair.then(|| "a condition of its rollback takes no repair".to_owned()))
        .chain(task.files.modify.iter().filter_map(edit_problem))
        .chain(task.all_commands().filter_map(command_problem))
        .chain(task.checks().filter_map(check_problem))
}

fn edit_problem(edit: &FileEdit) -> Option<String> {
    let needs_anchor = !matches!(edit.operation, Operation::Append | Operation::Prepend);
    match edit.anchor.as_deref().filter(|anchor| !anchor.is_empty()) {
        None if needs_anchor => Some(format!("its edit of {} has no anchor", edit.path)),
        Some(_) if !needs_anchor => Some(format!("its edit of {} appends or prepends, and takes no anchor", edit.path)),
        anchor => pattern_problem(anchor.filter(|_| edit.regex)),
    }
}

fn command_problem(command: &Command) -> Option<String> {
    let is_unfit =
        |(name, value): (&String, &String)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
    if command.command.trim().is_empty() {
        Some("it has an empty command".into())
    } else if command.command.contains('\0') || command.environment.iter().any(is_unfit) {
        Some(format!("`{}` has a NUL character, or a variable that no environment can hold", command.command))
    } else {
        pattern_problem(command.expected_output.as_deref())
    }
}

fn check_problem(check: &Check) -> Option<String> {
    match &check.probe {
        _ if check.repair.as_ref().is_some_and(|repair| repair.commands.is_empty()) => {
            Some("it has a repair without commands".into())
        }
        Probe::Http(request) if !["http://", "https://", "$"].iter().any(|start| request.url.starts_with(start)) => {
            Some(format!("{} is not an http or https URL", request.url))
        }
        Probe::Http(request)
            if request.method().is_empty() || !request.method().bytes().all(|c| c.is_ascii_uppercase()) =>
        {
            Some(format!("{:?} is no HTTP method", request.method()))
        }
        Probe::Command(_) | Probe::Http(_) => None,
        _ if check.within_ms.is_some() => Some("only a command or an http check takes within_ms".into()),
        Probe::File(file) => pattern_problem(file.matches.as_deref()),
        _ => None,
    }
}

fn pattern_problem(text: Option<&str>) -> Option<String> {
    let error = pattern(text?).err()?.to_string();
    Some(format!("{:?} is no regular expression: {}", text?, error.rsplit("error: ").next()?))
}

impl PlanProblem {
    pub fn of(task: &Task, cause: impl Into<ProblemCause>) -> Self {
        Self { task: Some(task.id.clone()), cause: cause.into() }
    }
}

impl PlanProblems {
    /// Whether a task modifies or deletes a file that does not exist.
    pub fn has_missing_file(&self) -> bool {
        self.0.iter().any(|problem| matches!(problem.cause, ProblemCause::MissingFile { .. }))
    }

    pub(super) fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl fmt::Display for PlanProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.task.iter().try_for_each(|task| write!(f, "task {task}: "))?;
        self.cause.fmt(f)
    }
}

impl fmt::Display for PlanProblems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_slice() {
            [only] => only.fmt(f),
            several => {
                write!(f, "{} problems", several.len())?;
                several.iter().try_for_each(|problem| write!(f, "\n  {problem}"))
            }
        }
    }
}
