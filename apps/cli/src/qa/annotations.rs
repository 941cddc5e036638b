//! The workflow commands by which GitHub shows survivors and uncovered code beside a pull request's diff.

use std::ops::RangeInclusive;

use testcraft_domain::{GatedMutants, QaReport, RepoPath};

use super::text::{open_branches, taken};

/// GitHub shows only the first few of a step, so the survivors come first.
const MAX_ANNOTATIONS: usize = 50;

/// There are none without `--mutants`, or in a shard.
pub(super) fn of(report: &QaReport) -> Vec<String> {
    if report.mutants.is_none() || report.shard.is_some() {
        return Vec::new();
    }
    let survivors = report.mutants.iter().flat_map(GatedMutants::survivors).map(|(path, mutant)| {
        let message = format!("No test fails with this change:\n- {}\n+ {}", mutant.before, mutant.after);
        warning(path, mutant.line..=mutant.line, &format!("Surviving mutant {}", mutant.id), &message)
    });
    let branches = open_branches(report)
        .map(|(path, fork)| warning(path, fork.line..=fork.line, "Uncovered branch", &taken(fork)));
    let stretches =
        report.gated().iter().flat_map(|(path, tally)| tally.uncovered().into_iter().map(move |lines| (path, lines)));
    let lines = stretches.map(|(path, lines)| warning(path, lines, "Uncovered code", "No test runs this."));
    survivors.chain(branches).chain(lines).take(MAX_ANNOTATIONS).collect()
}

fn warning(path: &RepoPath, lines: RangeInclusive<u32>, title: &str, message: &str) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let (first, last) = lines.into_inner();
    format!(
        "::warning file={},line={first},endLine={last},title={}::{}",
        property(path.as_str()),
        property(title),
        data(message)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_path_nor_a_line_of_code_can_end_the_command() {
        assert_eq!(
            warning(&RepoPath::new("a,b::c.py").unwrap(), 2..=3, "Title", "x % 2\n::error::y"),
            "::warning file=a%2Cb%3A%3Ac.py,line=2,endLine=3,title=Title::x %25 2%0A::error::y"
        );
    }
}
