//! What a shard of `qa` leaves beside its coverage, so that the job which merges them knows how each has ended.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use testcraft_application::qa::ShardResult;
use testcraft_domain::text::without_bom;
use testcraft_domain::{GateStatus, GatedMutants, JudgedMutant, MutantStatus, Omission, QaReport, RepoPath};

const VERSION: u32 = 1;
const ENDING: &str = ".shard.json";

#[derive(Serialize, Deserialize)]
struct Document {
    version: u32,
    /// Such as "2/4".
    shard: String,
    failure: Option<String>,
    passed_tests: usize,
    /// The files that only the runner knows to leave out, each with the reason's name.
    omitted: BTreeMap<RepoPath, String>,
    /// With `--mutants`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mutants: Option<Mutants>,
}

#[derive(Serialize, Deserialize)]
struct Mutants {
    problem: Option<String>,
    sources: BTreeMap<RepoPath, String>,
    tried: Vec<Mutant>,
}

#[derive(Serialize, Deserialize)]
struct Mutant {
    id: String,
    path: RepoPath,
    line: u32,
    before: String,
    after: String,
    status: MutantStatus,
}

impl From<&GatedMutants> for Mutants {
    fn from(GatedMutants { mutants, sources, problem }: &GatedMutants) -> Self {
        let stored = |(path, mutant): &(RepoPath, JudgedMutant)| {
            let JudgedMutant { id, line, before, after, status, .. } = mutant.clone();
            Mutant { id, path: path.clone(), line, before, after, status }
        };
        Self { problem: problem.clone(), sources: sources.clone(), tried: mutants.iter().map(stored).collect() }
    }
}

impl From<Mutants> for GatedMutants {
    fn from(Mutants { problem, sources, tried }: Mutants) -> Self {
        let judged = |Mutant { id, path, line, before, after, status }| {
            (path, JudgedMutant { id, line, before, after, status, ..JudgedMutant::default() })
        };
        Self { problem, sources, mutants: tried.into_iter().map(judged).collect() }
    }
}

/// Its name from the JSON report's folder, and its text; none if the report is no shard's.
pub fn shard_result(report: &QaReport) -> Option<(String, String)> {
    let shard = report.shard?;
    let failed = report.gates.iter().find(|gate| matches!(gate.status, GateStatus::Failed | GateStatus::NotMeasured));
    let omitted = report.left_out.iter().filter(|(_, left_out)| Omission::of_runner(left_out.reason.name()).is_some());
    let document = Document {
        version: VERSION,
        shard: shard.to_string(),
        failure: failed.map(|gate| format!("{} of {}: {}", gate.gate, gate.scope, gate.reason)),
        passed_tests: report.suites.iter().map(|suite| suite.counts().passed).sum(),
        omitted: omitted.map(|(path, left_out)| (path.clone(), left_out.reason.name().to_owned())).collect(),
        mutants: report.mutants.as_ref().map(Into::into),
    };
    // Members that are sharded apart must not overwrite each other's.
    let folder = &report.suites.first()?.project.folder;
    Some((format!("coverage/{folder}/{}{ENDING}", shard.index), serde_json::to_string_pretty(&document).ok()? + "\n"))
}

pub(crate) fn is_shard_result(path: &Path) -> bool {
    path.to_string_lossy().ends_with(ENDING)
}

pub(crate) fn read_shard_result(text: &str) -> Result<ShardResult, String> {
    let document: Document = serde_json::from_str(without_bom(text)).map_err(|error| error.to_string())?;
    if document.version != VERSION {
        return Err("it is from another version of testcraft".into());
    }
    let omitted = document.omitted.into_iter().filter_map(|(path, name)| Some((path, Omission::of_runner(&name)?)));
    Ok(ShardResult {
        shard: document.shard.parse()?,
        failure: document.failure,
        passed_tests: document.passed_tests,
        omitted: omitted.collect(),
        mutants: document.mutants.map(Into::into),
    })
}
