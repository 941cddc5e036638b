//! The mutants of the gated statements, tried here or gathered from the shards.

use std::collections::BTreeMap;

use testcraft_domain::{GatedMutants, Lines, QaReport, RepoPath, digest};

use super::QaRequest;
use super::gates::missing_shard;
use crate::gaps::{GapsRequest, Scope, gaps};
use crate::{Blame, Error, LanguageAdapter, Ports};

pub(super) fn gated(
    ports: &Ports,
    languages: &[&dyn LanguageAdapter],
    report: &QaReport,
    request: &QaRequest,
    trying: &GapsRequest,
) -> Result<GatedMutants, Error> {
    let unmeasured = |problem: String| Ok(GatedMutants { problem: Some(problem), ..GatedMutants::default() });
    let lines = gated_lines(ports, report)?;
    let digest_of = |path, lines: &Lines| {
        ports.text(path).map(|text| digest(&[text.as_bytes(), format!("{:?}", lines.0).as_bytes()]))
    };
    let sources = lines.iter().map(|(path, lines)| Ok((path.clone(), digest_of(path, lines)?)));
    let sources = sources.collect::<Result<BTreeMap<_, _>, Error>>()?;
    if !request.runs_tests {
        if let Some(shard) = missing_shard(&request.shards) {
            return unmeasured(format!("shard {shard} has left no result"));
        }
        let mut all = GatedMutants::default();
        for result in &request.shards {
            let Some(of_shard) = &result.mutants else {
                return unmeasured(format!("shard {} ran without --mutants", result.shard));
            };
            for (path, wanted) in &sources {
                let tried = of_shard.sources.get(path);
                if of_shard.problem.is_none()
                    && tried != Some(wanted)
                    && tried != Some(&digest_of(path, &Lines::all())?)
                {
                    return unmeasured(format!(
                        "shard {} tried other lines or another version of {path}",
                        result.shard
                    ));
                }
            }
            let is_gated = |path: &RepoPath, line| lines.get(path).is_some_and(|lines| lines.contains(line));
            all.mutants.extend(of_shard.mutants.iter().filter(|(path, mutant)| is_gated(path, mutant.line)).cloned());
            all.problem = all.problem.or(of_shard.problem.clone());
        }
        all.mutants.sort_by(|(a, one), (b, other)| (a, one.line, &one.id).cmp(&(b, other.line, &other.id)));
        all.mutants.dedup_by(|(a, one), (b, other)| (a, &one.id) == (b, &other.id));
        return if request.shards.is_empty() { unmeasured("--no-tests tries none".into()) } else { Ok(all) };
    }
    if report.suites.iter().any(|suite| suite.counts().failed > 0 || suite.run.problem.is_some()) {
        return unmeasured("the suite fails without any mutant".into());
    }
    let found = match gaps(ports, languages, &GapsRequest { scope: Scope::Lines(lines.clone()), ..trying.clone() }) {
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
