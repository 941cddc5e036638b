//! The JSON of `gaps`, and the same in the schema of Stryker's mutation testing report.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use testcraft_domain::{GapsReport, JudgedMutant, Language, ModuleGaps, MutantCounts, MutantStatus, TestId, Uncovered};

use super::{VERSION, coverage, seconds};
use crate::status::Status;

pub fn gaps(report: &GapsReport, status: Status) -> Value {
    json!({
        "version": VERSION,
        "command": "gaps",
        "status": status as u8,
        "seconds": seconds(report.elapsed),
        "base": report.base,
        "mutants": report.counts(),
        "modules": report.modules.iter().map(module).collect::<Value>(),
        "failing": report.failing.iter().map(|test| json!({ "id": test.id, "reason": test.reason })).collect::<Value>(),
        "unknown_ids": report.unknown_ids,
    })
}

fn module(module: &ModuleGaps) -> Value {
    let uncovered = module.uncovered.iter().map(|gap| {
        let branch = if let Uncovered::Branch { words, .. } = gap { Some(words) } else { None };
        json!({ "line": gap.lines().start(), "end_line": gap.lines().end(), "branch": branch })
    });
    let with_status = |status| module.with_status(status).map(mutant).collect::<Value>();
    json!({
        "path": module.path,
        "problem": module.problem,
        "coverage": coverage(&module.coverage),
        "mutants": MutantCounts::of(&module.mutants),
        "uncovered": uncovered.collect::<Value>(),
        "survivors": with_status(MutantStatus::Survived),
        "not_measured": with_status(MutantStatus::NotMeasured),
    })
}

fn mutant(JudgedMutant { id, function, line, before, after, reached_by, example, .. }: &JudgedMutant) -> Value {
    json!({
        "id": id,
        "function": function,
        "line": line,
        "before": before,
        "after": after,
        "reached_by": reached_by,
        "example": example,
    })
}

/// Version 2 of the schema of mutation-testing-elements, whose lines and columns count from 1.
pub fn stryker(report: &GapsReport) -> Value {
    let (mut files, mut tests) = (Map::new(), BTreeMap::<&str, BTreeSet<&TestId>>::new());
    for module in report.modules.iter().filter(|module| !module.source.is_empty()) {
        let language = match Language::of(&module.path) {
            Language::JavaScript if module.path.name().contains(".ts") => "typescript",
            other => other.name(),
        };
        let mutants: Value = module.mutants.iter().map(for_stryker).collect();
        files.insert(
            module.path.to_string(),
            json!({ "language": language, "source": module.source, "mutants": mutants }),
        );
        for id in module.mutants.iter().flat_map(|mutant| mutant.reached_by.iter().chain(&mutant.killed_by)) {
            tests.entry(id.path()).or_default().insert(id);
        }
    }
    let of_file = |(path, ids): (&str, BTreeSet<&TestId>)| {
        (
            path.to_owned(),
            json!({ "tests": ids.iter().map(|id| json!({ "id": id, "name": id.name() })).collect::<Value>() }),
        )
    };
    json!({
        "schemaVersion": "2",
        "thresholds": { "high": 80, "low": 60 },
        "framework": { "name": "testcraft", "version": env!("CARGO_PKG_VERSION") },
        "files": files,
        "testFiles": tests.into_iter().map(of_file).collect::<Map<_, _>>(),
    })
}

fn for_stryker(mutant: &JudgedMutant) -> Value {
    let status = match mutant.status {
        MutantStatus::Killed => "Killed",
        MutantStatus::Survived if !mutant.reached_by.is_empty() => "Survived",
        MutantStatus::Survived | MutantStatus::Uncovered => "NoCoverage",
        MutantStatus::Equivalent => "Ignored",
        MutantStatus::NotMeasured => "Pending",
    };
    json!({
        "id": mutant.id,
        "mutatorName": "testcraft",
        "replacement": mutant.replacement,
        "description": mutant.after,
        "location": {
            "start": { "line": mutant.line, "column": mutant.span.column + 1 },
            "end": { "line": mutant.span.end_line, "column": mutant.span.end_column + 1 },
        },
        "status": status,
        "coveredBy": Vec::from_iter(mutant.reached_by.iter().chain(&mutant.killed_by)),
        "killedBy": Vec::from_iter(&mutant.killed_by),
    })
}
