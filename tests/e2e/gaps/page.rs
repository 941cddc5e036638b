//! The page in a real browser, and the report for Stryker's viewers.

use std::os::unix::fs::MetadataExt;

use regex::Regex;
use serde_json::Value;

use super::{FEES, weakly_tested};
use crate::project::{Project, Ran, assert_has, assert_lacks};

/// The document that the browser has made of the file.
fn rendered(project: &Project, file: &str) -> String {
    let is_installed = |name: &&str| project.command(name).arg("--version").output().is_ok();
    let name = ["chromium", "chromium-browser", "google-chrome"].into_iter().find(is_installed);
    let (mut browser, profile) = (project.command(name.unwrap()), project.outside("profile"));
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    // As root it does not start with its sandbox.
    browser.args((profile.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", profile.display())).env("HOME", &profile);
    Ran::from(browser.arg(project.root.join(file)).output().unwrap()).exits(0).stdout
}

#[test]
fn the_page_shows_each_gap_at_its_line_and_source_stays_text() {
    let (project, markup) = (weakly_tested(), "</code><script>document.title='run'</script><img src=x> é &amp;");
    project.write("fees.py", FEES.replace(">= 50:", &format!(">= 50:  # {markup}")));
    project.run(&["gaps", "--html", "out/gaps.html"]).exits(0);
    let page = rendered(&project, "out/gaps.html");
    assert_has(&page, "<title>What the tests miss</title>");
    assert_has(&page, "# &lt;/code&gt;&lt;script&gt;document.title='run'&lt;/script&gt;&lt;img src=x&gt; é &amp;amp;");
    ["<script", "<img", "<link", "url("].iter().for_each(|tag| assert_lacks(&page, tag));
    let lines = Regex::new(r#"<div class="line (\w*)" id="f1-\d+""#).unwrap();
    let states = Vec::from_iter(lines.captures_iter(&page).map(|line| line[1].to_owned()));
    assert_eq!(states, ["covered", "weak", "covered", "weak", "uncovered", "covered"]);
    assert_has(page.split(r#"id="f1-4""#).nth(1).unwrap(), "<ins>+ if total &lt;= 0:</ins>");
}

#[test]
fn each_replacement_in_the_stryker_report_fits_its_location() {
    let project = weakly_tested();
    project.run(&["gaps", "--stryker", "mutation.json"]).exits(0);
    let report: Value = serde_json::from_str(&project.read("mutation.json")).unwrap();
    assert_eq!((&report["schemaVersion"], &report["files"]["fees.py"]["source"]), (&"2".into(), &FEES.into()));
    let applied = report["files"]["fees.py"]["mutants"].as_array().unwrap().iter().map(|mutant| {
        let place = |end: &str, unit: &str| mutant["location"][end][unit].as_u64().unwrap() as usize - 1;
        let mut line = FEES.lines().nth(place("start", "line")).unwrap().to_owned();
        line.replace_range(place("start", "column")..place("end", "column"), mutant["replacement"].as_str().unwrap());
        assert_eq!(line.trim(), mutant["description"]);
        format!("{} {}", mutant["status"].as_str().unwrap(), line.trim())
    });
    let applied = Vec::from_iter(applied).join("\n");
    ["Survived if total > 50:", "Killed return 6", "NoCoverage "].iter().for_each(|each| assert_has(&applied, each));
    assert_eq!(report["testFiles"]["tests/test_fees.py"]["tests"][0]["id"], "tests/test_fees.py::test_fee");
}
