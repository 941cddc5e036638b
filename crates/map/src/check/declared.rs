//! Checks the integration points that a task declares.

use testcraft_feature::{Finding, IntegrationKind, IntegrationPoint, Severity, Task};

use super::problem::blocker_if;
use crate::http::{matches, normalised};
use crate::model::{ANY_METHOD, EventChannel, ProjectMap};
use crate::program::Program;

/// The declared points that do not hold once the task is done.
pub(super) fn unmet(program: &Program, map: &ProjectMap, task: &Task) -> Vec<Finding> {
    let finding = |point: &IntegrationPoint| {
        let (is_certain, lack) = lack(program, map, task, point)?;
        let message = format!("its integration point {} is not met: {lack}", point.target);
        let finding = Finding::new(blocker_if(is_certain), &task.id, "unmet_integration_point", message);
        Some(Finding { path: point.target_file.clone(), ..finding })
    };
    task.integration_points.iter().filter_map(finding).collect()
}

/// The declared points that do not hold once the whole plan is done.
pub(super) fn unmet_at_the_end(program: &Program, map: &ProjectMap, task: &Task) -> Vec<Finding> {
    let mut findings = Vec::new();
    for point in &task.integration_points {
        if let Some(test) = point.validation_test.as_ref().filter(|test| !program.codebase.files.contains_key(test)) {
            let message = format!("{test} is to test {}, and does not exist once the plan is done", point.target);
            let finding = Finding::new(Severity::Blocker, &task.id, "missing_file", message);
            findings.push(Finding { path: Some(test.clone()), ..finding });
        }
        let is_imported = map.files.values().flat_map(|file| &file.imports).any(|import| {
            import.names.contains(&point.target) || (import.names == ["*"] && !import.files().is_empty())
        });
        if point.kind == IntegrationKind::Exports && !is_imported {
            let message = format!("it exports {}, which nothing imports", point.target);
            findings.push(Finding::new(Severity::Warning, &task.id, "unused_export", message));
        }
    }
    findings
}

/// What is missing for the point, and whether that is certain.
fn lack(program: &Program, map: &ProjectMap, task: &Task, point: &IntegrationPoint) -> Option<(bool, String)> {
    let (target, files) = (point.target.as_str(), &program.codebase.files);
    if let Some(path) = point.target_file.as_ref().filter(|path| !files.contains_key(path)) {
        return Some((task.commands.is_empty(), format!("{path} does not exist")));
    }
    let has_event =
        |has: fn(&EventChannel) -> bool| map.events.iter().any(|channel| channel.name == target && has(channel));
    match point.kind {
        IntegrationKind::Imports | IntegrationKind::Exports => {
            let is_absent =
                |path| files.get(path).is_none_or(|file| file.dialect.is_none() || program.lacks(file, target));
            // The target may be the module itself.
            let is_a_name = target.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
            match (&point.target_file, point.kind) {
                (Some(path), _) => {
                    let is_the_module = path.name().split('.').next() == Some(target) || !map.files.contains_key(path);
                    (is_a_name && !is_the_module && is_absent(path))
                        .then(|| (true, format!("{path} does not export it")))
                }
                (None, IntegrationKind::Exports) => {
                    task.files.paths().all(is_absent).then(|| (is_a_name, "none of the task's files exports it".into()))
                }
                (None, _) => {
                    let mut imports =
                        task.files.paths().filter_map(|path| map.files.get(path)).flat_map(|file| &file.imports);
                    (!imports.any(|import| import.specifier.contains(target) || import.names.contains(&point.target)))
                        .then(|| (false, "none of the task's files imports it".into()))
                }
            }
        }
        IntegrationKind::ApiCall => {
            let (method, path) =
                target.split_once(' ').map_or((None, target), |(method, path)| (Some(method), path.trim()));
            let takes =
                |served: &str| method.is_none_or(|method| served.eq_ignore_ascii_case(method) || served == ANY_METHOD);
            let is_there =
                map.endpoints.iter().any(|endpoint| takes(&endpoint.method) && matches(endpoint, &normalised(path).0));
            // Until it is mounted, an endpoint lacks its prefix.
            let may_be_there = map.endpoints.iter().any(|endpoint| !endpoint.is_served() && takes(&endpoint.method));
            let is_certain = path.starts_with('/') && !map.endpoints.is_empty() && !program.may_serve_unseen(path);
            (!is_there && !may_be_there).then(|| (is_certain, "no endpoint serves it".into()))
        }
        IntegrationKind::DatabaseQuery => {
            let is_certain = !map.tables.is_empty() && program.sees_all_tables.get() && task.commands.is_empty();
            map.table(target).is_none().then(|| (is_certain, "no migration or model defines that table".into()))
        }
        IntegrationKind::EventEmit => {
            (!has_event(|channel| !channel.emitters.is_empty())).then(|| (false, "nothing is seen to emit it".into()))
        }
        IntegrationKind::EventListen => (!has_event(|channel| !channel.listeners.is_empty()))
            .then(|| (false, "nothing is seen to listen to it".into())),
    }
}
