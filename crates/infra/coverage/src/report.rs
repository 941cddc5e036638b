//! Recognises the format of a coverage report, and reads it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use testcraft_domain::text::BOM;
use testcraft_domain::{FileTally, Measured};

use crate::{Locator, cobertura, go, istanbul, json, lcov};

const FORMATS: &str = "this is not coverage.py's JSON, Istanbul's, Cobertura XML, LCOV or a Go profile";

/// Where and why a report cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ReportError {
    pub line: usize,
    pub problem: String,
}

/// Gets each file of a report: the names that it may have, the likeliest first, and its coverage.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[String], FileTally);

/// Reads a report in any known format, which may come from another machine.
pub fn read_report(path: &Path, locator: &Locator) -> Result<Measured, ReportError> {
    let file = File::open(path).map_err(|error| ReportError::at(1, error))?;
    read(BufReader::with_capacity(1 << 16, file), locator)
}

fn read(mut input: impl BufRead, locator: &Locator) -> Result<Measured, ReportError> {
    let unreadable = |error: io::Error| ReportError::at(1, error);
    if input.fill_buf().map_err(unreadable)?.starts_with(BOM.as_bytes()) {
        input.consume(BOM.len());
    }
    let mut measured = Measured::default();
    let sink: Sink = &mut |names, tally| match locator.find(names) {
        Some(path) => {
            // Settled once at the end, since a file may have a record for each of thousands of tests.
            let all = measured.files.entry(path).or_default();
            all.blocks.extend(tally.blocks);
            all.forks.extend(tally.forks);
            all.functions.extend(tally.functions);
        }
        None => measured.unmatched.extend(names.last().cloned()),
    };
    let has_branch_data = match input.fill_buf().map_err(unreadable)?.trim_ascii_start() {
        [] => Err(ReportError::at(1, "it is empty")),
        [0xff, 0xfe, ..] => Err(ReportError::at(1, "it is UTF-16, as PowerShell's `>` writes; save it as UTF-8")),
        start @ [b'{', ..]
            if start.windows(istanbul::DISTINCTIVE_KEY.len()).any(|part| part == istanbul::DISTINCTIVE_KEY) =>
        {
            istanbul::read(input, sink)
        }
        [b'{', ..] => json::read(input, sink),
        [b'<', ..] => cobertura::read(input, sink),
        start if start.starts_with(b"mode:") => go::read(input, sink),
        start if ["TN:", "SF:", "#"].iter().any(|mark| start.starts_with(mark.as_bytes())) => lcov::read(input, sink),
        _ => Err(ReportError::at(1, FORMATS)),
    }?;
    for tally in measured.files.values_mut() {
        tally.has_branch_data = has_branch_data;
        tally.settle();
    }
    match measured.unmatched.first() {
        Some(name) if measured.files.is_empty() => {
            Err(ReportError::at(1, format!("none of its files, such as {name}, is in this repository")))
        }
        _ if measured.files.values().all(|tally| tally.blocks.is_empty()) => {
            Err(ReportError::at(1, "it measures no line"))
        }
        _ => Ok(measured),
    }
}

/// Calls `take` with each line that is not blank, and says how many lines there were.
pub(crate) fn each_line(
    mut input: impl BufRead,
    mut take: impl FnMut(&str) -> Result<(), String>,
) -> Result<usize, ReportError> {
    let (mut line, mut number) = (String::new(), 0);
    while input.read_line(&mut line).map_err(|error| ReportError::at(number + 1, error))? > 0 {
        number += 1;
        if number == 1 && line.trim().contains('\r') {
            return Err(ReportError::at(1, "its lines end in carriage returns alone; save it with line feeds"));
        } else if !line.trim().is_empty() {
            take(line.trim()).map_err(|problem| ReportError::at(number, problem))?;
        }
        line.clear();
    }
    Ok(number)
}

/// Tools write large counts as floats.
pub(crate) fn is_hit(count: &str) -> Option<bool> {
    count.trim().parse::<f64>().ok().filter(|count| count.is_finite()).map(|count| count > 0.0)
}

impl ReportError {
    pub(crate) fn of_json(error: &serde_json::Error, format: &str) -> Self {
        let message = error.to_string();
        let problem = message.split(" at line ").next().unwrap_or_default();
        Self::at(error.line(), format!("it is not {format} JSON: {problem}"))
    }

    pub(crate) fn at(line: usize, problem: impl ToString) -> Self {
        Self { line, problem: problem.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use testcraft_domain::{Counts, Ratio, RepoPath};

    use super::*;

    const LCOV: &str = "TN:\nSF:C:\\ci\\src\\a.js\nFN:1,f\nFNDA:2,f\nDA:1,2\nDA:2,0\nBRDA:1,0,jump, to 2,-\nBRDA:1,0,exit,1\n\
                        end_of_record\nSF:src/a.js\nDA:2,0\nDA:3,1.0e3\nend_of_record";
    const COBERTURA: &str = r#"<?xml version="1.0"?><!DOCTYPE coverage [<!ENTITY x "y">]>
<coverage><sources><source>/elsewhere</source><source>/ci/src</source></sources><packages><package><classes>
<class filename="a.js"><methods><method name="&x;f"><lines><line number="1" hits="2"/></lines></method></methods><lines>
<line number="1" hits="2" branch="true" condition-coverage="50% (1/2)"/><line number="2" hits="0"/><line number="3" hits="1"/>
</lines></class></classes></package></packages></coverage>"#;
    const JSON: &str = r#"{"meta": {"branch_coverage": true}, "files": {"/ci/src/a.js": {"executed_lines": [1, 3], "missing_lines": [2],
"executed_branches": [[1, -1]], "missing_branches": [[1, 2]], "functions": {"f": {"executed_lines": [1], "missing_lines": [2]}}}}}"#;
    const ISTANBUL: &str = r#"{"/ci/src/a.js": {"statementMap": {"0": {"start": {"line": 1}}, "1": {"start": {"line": 1}},
"2": {"start": {"line": 2}}, "3": {"start": {"line": 3}}}, "s": {"0": 0, "1": 2, "2": 0, "3": 1}, "f": {"0": 1}, "b": {"0": [1, 0]},
"fnMap": {"0": {"name": "f", "loc": {"start": {"line": 1}}}}, "branchMap": {"0": {"loc": {"start": {"line": 1}}}}}}"#;
    const GO: &str =
        "mode: set\nexample.org/m/a.go:3.1,5.2 2 0\nexample.org/m/a.go:5.2,6.2 1 0\nexample.org/m/a.go:3.1,5.2 2 1\n";

    fn counts(report: &str) -> Result<Counts, ReportError> {
        let path = |text| RepoPath::new(text).unwrap();
        let files = [path("src/a.js"), path("lib/a.js"), path("api/a.go")];
        let locator = Locator::new(Path::new("/here"), &files, vec![("example.org/m".into(), path("api"))]);
        read(report.as_bytes(), &locator).map(|measured| measured.files.values().map(FileTally::counts).sum())
    }

    #[test]
    fn every_format_gives_the_same_counts_however_it_is_saved() {
        let ratio = |covered, total| Ratio { covered, total };
        let expected = Counts { lines: ratio(2, 3), branches: ratio(1, 2), functions: ratio(1, 1) };
        for report in [LCOV, COBERTURA, JSON, ISTANBUL] {
            assert_eq!(counts(report), Ok(expected), "{report}");
            assert_eq!(counts(&format!("\u{feff}{}", report.replace('\n', "\r\n"))), Ok(expected));
        }
        assert_eq!(counts(GO), Ok(Counts { lines: ratio(2, 3), ..Counts::default() }));
    }

    #[test]
    fn a_report_that_is_cut_short_is_an_error_with_its_line() {
        for report in [&LCOV[..LCOV.find("\nSF:src").unwrap()], COBERTURA, JSON] {
            assert!((0..report.len()).all(|end| counts(&report[..end]).is_err()), "{report}");
        }
        assert_eq!(counts(&GO[..50]).unwrap_err().line, 3);
        assert_eq!(counts(&COBERTURA[..COBERTURA.len() - 20]).unwrap_err().line, 5);
        assert_eq!(counts(&LCOV.replace("DA:2,0", "DA:2")).unwrap_err().line, 6);
    }

    #[test]
    fn a_name_is_not_taken_for_its_namesake_in_the_root() {
        let files = ["util.py", "shop/util.py"].map(|path| RepoPath::new(path).unwrap());
        let locator =
            Locator::new(Path::new("/x/shop"), &files, Vec::new()).for_report(Path::new("/x/shop/coverage.xml"));
        let find = |names: &[&str]| locator.find(&Vec::from_iter(names.iter().map(ToString::to_string)));
        assert_eq!(find(&["/ci/repo/shop/util.py", "util.py"]).as_ref(), Some(&files[1]));
        assert_eq!(find(&["util.py"]).as_ref(), Some(&files[0]));
        assert_eq!([find(&["/x/shop/dist/util.py"]), find(&["/lib/site-packages/other/util.py"])], [None, None]);
    }

    #[test]
    fn a_base_name_alone_matches_nothing() {
        assert!(counts("SF:other/a.js\nDA:1,1\nend_of_record").unwrap_err().problem.contains("such as other/a.js"));
    }

    #[test]
    fn a_file_may_have_a_record_for_each_of_its_tests() {
        let records = (1..=30_000).map(|line| format!("SF:src/a.js\nDA:1,0\nDA:{line},1\nend_of_record\n"));
        assert_eq!(counts(&String::from_iter(records)).unwrap().lines, Ratio { covered: 30_000, total: 30_000 });
    }

    #[test]
    fn a_way_of_saving_that_no_tool_has_is_named() {
        for report in [LCOV, GO] {
            assert!(counts(&report.replace('\n', "\r")).unwrap_err().problem.contains("carriage returns"));
        }
        let locator = Locator::new(Path::new("/here"), &[], Vec::new());
        assert!(read(&b"\xff\xfeT\0N\0:\0"[..], &locator).unwrap_err().problem.contains("UTF-16"));
    }

    #[test]
    fn a_damaged_report_never_covers_more_than_it_has() {
        testcraft_damage::check(&[LCOV, COBERTURA, JSON, ISTANBUL, GO], 500, |report| match counts(report) {
            Ok(Counts { lines, branches, functions }) => {
                assert!([lines, branches, functions].iter().all(|ratio| ratio.covered <= ratio.total))
            }
            Err(error) => assert!(error.line <= report.lines().count() + 1, "{error}"),
        });
    }
}
