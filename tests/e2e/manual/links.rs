//! Every link leads somewhere, and the README leads everywhere.

use std::path::Path;

use super::markdown::Page;
use crate::project::checkout;

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let source = Path::new(&page.path);
            let target = if file.is_empty() { source.to_owned() } else { source.with_file_name(file) };
            let has_anchor = || Page::read(target.to_str().unwrap()).anchors.iter().any(|known| known == anchor);
            if !checkout().join(&target).exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", page.path));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = Page::read("README.md");
    for page in Page::all() {
        assert!(page.path == readme.path || readme.links.contains(&page.path), "the README lacks {}", page.path);
    }
}
