//! The mutants of the gated statements, tried here or gathered from the shards.

use std::collections::BTreeMap;

use testcraft_domain::{GatedMutants, Lines, QaReport, RepoPath, digest};

use super::gates::missing_shard;
use super::{QaRequest, ShardResult};
use crate::gaps::{GapsRequest, Scope, gaps};
use crate::{Blame, Error, LanguageAdapter, Ports};

pub(super) fn gated(
    ports: &Ports,
    languages: &[&dyn LanguageAdapter],
    report: &QaReport,
    request: &QaRequest,
    trying: &GapsRequest,
) -> Result<GatedMutants, Error> {
    let lines = gated_lines(ports, report)?;
    if !request.runs_tests {
        return merged(ports, &lines, &request.shards);
    }
    let sources = lines.iter().map(|(path, lines)| Ok((path.clone(), digest_of(&ports.text(path)?, lines))));
    let sources = sources.collect::<Result<BTreeMap<_, _>, Error>>()?;
    if report.suites.iter().any(|suite| suite.counts().failed > 0 || suite.run.problem.is_some()) {
        return unmeasured("the suite fails without any mutant".into());
    }
    let found = match gaps(ports, languages, &GapsRequest { scope: Scope::Lines(lines), ..trying.clone() }) {
        Err(error) if error.blame() != Blame::Interruption => {
            return unmeasured(request.secrets.redact(&error.to_string()));
        }
        found => found?,
    };
    let problem =
        found.modules.iter().find_map(|module| Some(format!("{}: {}", module.path, module.problem.as_ref()?)));
    let of_modules = found.modules.into_iter().map(|module| (module.path, module.mutants));
    let mutants = of_modules.flat_map(|(path, mutants)| mutants.into_iter().map(move |mutant| (path.clone(), mutant)));
    Ok(GatedMutants { mutants: mutants.collect(), sources, problem })
}

/// The shards' mutants on these lines, if every shard has tried its part of them.
fn merged(ports: &Ports, lines: &BTreeMap<RepoPath, Lines>, shards: &[ShardResult]) -> Result<GatedMutants, Error> {
    let mut accepted = Vec::new();
    for (path, lines) in lines {
        let text = ports.text(path)?;
        accepted.push((path, [digest_of(&text, lines), digest_of(&text, &Lines::all())]));
    }
    if shards.is_empty() {
        return unmeasured("--no-tests tries none".into());
    } else if let Some(shard) = missing_shard(shards) {
        return unmeasured(format!("shard {shard} has left no result"));
    }
    let is_gated = |path: &RepoPath, line| lines.get(path).is_some_and(|lines| lines.contains(line));
    let mut all = GatedMutants::default();
    for ShardResult { shard, mutants, .. } in shards {
        let Some(GatedMutants { mutants, sources, problem }) = mutants else {
            return unmeasured(format!("shard {shard} ran without --mutants"));
        };
        let untried =
            accepted.iter().find(|(path, digests)| sources.get(path).is_none_or(|tried| !digests.contains(tried)));
        if let Some((path, _)) = untried.filter(|_| problem.is_none()) {
            return unmeasured(format!("shard {shard} tried other lines or another version of {path}"));
        }
        all.mutants.extend(mutants.iter().filter(|(path, mutant)| is_gated(path, mutant.line)).cloned());
        all.problem = all.problem.or(problem.clone());
    }
    all.mutants.sort_by(|(a, one), (b, other)| (a, one.line, &one.id).cmp(&(b, other.line, &other.id)));
    all.mutants.dedup_by(|(a, one), (b, other)| (a, &one.id) == (b, &other.id));
    Ok(all)
}

fn unmeasured(problem: String) -> Result<GatedMutants, Error> {
    Ok(GatedMutants { problem: Some(problem), ..GatedMutants::default() })
}

fn digest_of(text: &str, lines: &Lines) -> String {
    digest(&[text.as_bytes(), format!("{:?}", lines.0).as_bytes()])
}

/// Every line of each gated statement. A report names only the first of some.
fn gated_lines(ports: &Ports, report: &QaReport) -> Result<BTreeMap<RepoPath, Lines>, Error> {
    let Some(changed) = &report.changed_lines else {
        return Ok(report.gated().keys().map(|path| (path.clone(), Lines::all())).collect());
    };
    let mut all = BTreeMap::new();
    for (path, written) in changed {
        let statements = ports.parser.statement_lines(path, &ports.text(path)?).into_iter();
        let touched = Vec::from_iter(statements.filter(|lines| written.overlaps(lines)));
        all.insert(path.clone(), Lines([touched, written.0.clone()].concat()));
    }
    Ok(all)
}
