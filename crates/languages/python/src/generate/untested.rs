//! Lists the functions that no test runs once every generator has had its turn.

use testcraft_application::generate::Work;
use testcraft_domain::{DefinitionKind, Place, Untested};
use testcraft_parser::python::{Definition, Symbol};

use crate::source_cache::File;

/// `wanted` are the definitions that the user has named, if any. The engine's reason is kept where it has given one.
pub(super) fn functions(work: &Work, file: &File, wanted: &[Definition]) -> Vec<Untested> {
    let coverage = &work.candidate.coverage_so_far().covered.coverage;
    let is_wanted = |symbol: &&Symbol| {
        symbol.kind == DefinitionKind::Func
            && (wanted.is_empty() || wanted.iter().any(|named| named.lines.contains(symbol.lines.end())))
    };
    let never_runs = |symbol: &&Symbol| {
        let mut body = symbol.statements.iter().filter(|statement| !matches!(&*statement.source, "pass" | "..."));
        body.clone().any(|statement| coverage.missing_lines.range(statement.lines.clone()).next().is_some())
            && body.all(|statement| coverage.covered_lines.range(statement.lines.clone()).next().is_none())
    };
    let otherwise = match work.candidate.rejections().next() {
        Some(_) => "the gates rejected the tests that reach it; -v shows why",
        None => "no test that was proposed reaches it",
    };
    let explained = file.facts.symbols.iter().filter(is_wanted).filter(never_runs).map(|symbol| {
        let known = work.report.findings.untested.iter().find(|known| symbol.lines.contains(&known.place.line));
        Untested {
            function: symbol.name.clone(),
            place: Place { path: file.module.path.clone(), line: *symbol.lines.start() },
            reason: known.map_or(otherwise, |known| &known.reason).to_owned(),
            allow: known.and_then(|known| known.allow.clone()),
        }
    });
    explained.collect()
}
