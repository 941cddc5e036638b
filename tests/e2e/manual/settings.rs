//! The settings that the manual lists and shows.

use std::collections::BTreeMap;
use std::fs;

use super::markdown::Page;
use crate::project::{Project, checkout};

/// Each key of the commented template, with its default or example.
fn template() -> BTreeMap<String, String> {
    let text = fs::read_to_string(checkout().join("crates/testcraft/src/settings/defaults.toml")).unwrap();
    let (mut table, mut values) = (String::new(), BTreeMap::new());
    for line in text.lines().filter_map(|line| line.strip_prefix("# ")) {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            table = format!("{name}.");
        } else if let Some((key, value)) = line.split_once(" = ") {
            values.insert(format!("`{table}{key}`"), format!("`{value}`"));
        }
    }
    values
}

#[test]
fn the_page_lists_every_key_with_its_default() {
    let (template, rows) = (template(), Page::read("docs/settings.md").rows);
    let mut listed: Vec<&String> = rows.iter().map(|row| &row[0]).collect();
    listed.sort();
    assert_eq!(listed, Vec::from_iter(template.keys()));
    for row in &rows {
        let [key, default, meaning] = row.as_slice() else { panic!("{row:?}") };
        let value = &template[key];
        let agrees = match template.get(default) {
            Some(inherited) => inherited == value,
            None if default.starts_with('`') => default == value,
            // With no fixed default, the template has an example.
            None => meaning.contains(&format!("such as {value}")),
        };
        assert!(agrees, "the template has {key} = {value}, and the page {row:?}");
    }
}

#[test]
fn every_block_of_settings_loads() {
    let pages = Page::all();
    let blocks = pages.iter().flat_map(|page| page.blocks_of("toml"));
    let blocks: Vec<&str> = blocks.filter(|text| !text.contains("[dependencies]")).collect();
    assert!(!blocks.is_empty());
    for text in blocks {
        let file = if text.contains("[tool.") { "pyproject.toml" } else { "testcraft.toml" };
        let ran = Project::new(&[(file, text)]).run(&["sessions", "--trust-settings"]);
        assert_eq!(ran.status, 0, "{text}{}", ran.stderr);
    }
}
