//! Adds the tests of one generated file to another.

use testcraft_conventions::import_from;

use crate::blocks::{Block, Key, blocks};
use crate::python::{Binding, head};
use crate::sharing::{borrows, defined, is_helper};
use crate::union::united;
use crate::{imports, names, parse, text, with_line_ends_of};

/// The definitions of `addition` after all of `start`, whose lines put `packages` on the path.
pub fn appended(start: &str, addition: &str, packages: &[String]) -> String {
    let all = blocks(addition);
    let bindings = all.iter().flat_map(|block| block.bindings.clone());
    let (late, early): (Vec<_>, Vec<_>) =
        bindings.partition(|binding| packages.iter().any(|own| own == head(&binding.module)));
    let start = imports::arrange(&merge(start, &imports::written(&early, packages, None)), packages, None);
    let late = Some(imports::written(&late, packages, None)).filter(|lines| !lines.trim().is_empty());
    let definitions = all.iter().filter(|block| block.name().is_some()).map(|block| format!("\n\n{}\n", block.source));
    start + &late.map(|lines| format!("\n{}\n", lines.trim())).unwrap_or_default() + &String::from_iter(definitions)
}

/// `addition`, with a number on each helper that would take the place of another on which the tests of `existing` rely.
/// `shared` is the source of the helpers that `existing` may get from its folder.
pub fn set_apart(existing: &str, addition: &str, shared: &str) -> String {
    let [there, shared] = [existing, shared].map(|source| blocks(&source.replace("\r\n", "\n")));
    let fits = |name: &str, text: &str| {
        let (own, known) = (blocks(text), defined(&there, name));
        let can_be_one =
            |known: &Block| defined(&own, name).is_some_and(|own| united(&known.source, &own.source).is_some());
        known.map_or(!borrows(&there, name) || is_the_same(name, &own, &shared), can_be_one)
    };
    let helpers = blocks(addition).into_iter().filter(is_helper).filter_map(|block| Some(block.name()?.to_owned()));
    helpers.fold(addition.to_owned(), |text, name| {
        let numbered = (2..).map(|number| format!("{name}_{number}")).map(|free| (renamed(&text, &name, &free), free));
        let mut forms = [(text.clone(), name.clone())].into_iter().chain(numbered);
        forms.find(|(text, name)| fits(name, text)).map(|(text, _)| text).unwrap_or_default()
    })
}

/// Whether both define the name alike, and so every other helper that it mentions.
fn is_the_same(name: &str, own: &[Block], shared: &[Block]) -> bool {
    let is_alike = |block: &Block| {
        let known = block.name().and_then(|name| defined(shared, name));
        known.is_some_and(|known| known.source == block.source.replacen("(autouse=True)", "", 1))
    };
    let mentioned = |block: &Block| block.mentions.iter().filter_map(|other| defined(own, other)).all(is_alike);
    defined(own, name).is_some_and(|block| is_alike(block) && mentioned(block))
}

fn renamed(source: &str, old: &str, new: &str) -> String {
    let Some(tree) = parse(source) else { return source.to_owned() };
    let uses = [names::variables(tree.root_node()), names::fixture_strings(tree.root_node(), source)].concat();
    let uses = uses.into_iter().filter(|name| text(*name, source) == old);
    crate::replaced(source, uses.map(|name| (name.byte_range(), new.to_owned())).collect())
}

/// Merges `addition` into `existing`. A helper that both define gets the methods and patches of both. If they
/// differ in more, it is taken from `addition`, whose tests need that version.
pub fn merge(existing: &str, addition: &str) -> String {
    let mut merged = blocks(&existing.replace("\r\n", "\n"));
    let mut next_import = merged.iter().position(Block::is_import).unwrap_or(merged.len().min(1));
    for mut new in blocks(addition).into_iter().filter(|block| block.key != Key::Other) {
        let existing_at = merged.iter().position(|old| old.key == new.key);
        match (existing_at, &new.key) {
            (Some(at), Key::From(module)) => {
                merged[at].bindings.append(&mut new.bindings);
                let names = Vec::from_iter(merged[at].bindings.iter().map(Binding::imported));
                merged[at].source = import_from(module, names.iter().map(String::as_str));
                next_import = at + 1;
            }
            (Some(at), Key::Import(_)) => next_import = at + 1,
            (Some(at), _) => merged[at].source = united(&merged[at].source, &new.source).unwrap_or(new.source),
            (None, Key::Definition(_)) => {
                let is_apart = new.gap.starts_with("\n\n\n");
                let gap = if is_apart { new.gap.clone() } else { format!("\n\n\n{}", new.comments()) };
                merged.push(Block { gap, ..new });
            }
            (None, _) => {
                if new.gap.is_empty() {
                    new.gap.push_str("\n\n");
                }
                let displaced = merged.get(next_import).filter(|block| block.is_import() && block.gap.len() > 1);
                if let Some(displaced) = displaced.filter(|_| new.gap.len() > 1) {
                    new.gap.clone_from(&displaced.gap);
                }
                merged.insert(next_import, new);
                next_import += 1;
            }
        }
    }
    let text = merged.iter().flat_map(|block| [block.gap.as_str(), &block.source]).collect::<String>() + "\n";
    with_line_ends_of(existing, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "\"\"\"Doc.\"\"\"\n\nfrom shop import b\n\n\ndef test_b():\n    assert b()\n";
    const NEW: &str = "\"\"\"Doc.\"\"\"\n\nimport pytest\n\nfrom shop import A\n\n\n@pytest.mark.slow\ndef test_a():\n    assert A()\n";

    #[test]
    fn a_new_helper_takes_nothing_from_the_tests_that_are_there() {
        let new = |name: &str| {
            format!(
                "@pytest.fixture\ndef {name}():\n    return 1\n\n\n@pytest.mark.usefixtures(\"{name}\")\ndef test_b(a):\n    assert a.clock\n"
            )
        };
        let others =
            ["def test_a(clock): ...\n", "pytestmark = pytest.mark.usefixtures('clock')\n", "def clock(): ...\n"];
        others.iter().for_each(|existing| assert_eq!(set_apart(existing, &new("clock"), ""), new("clock_2")));
        assert_eq!(set_apart(others[0], &new("clock"), &new("clock")), new("clock"));
        let alike = [new("clock"), "def test_a():\n    clock = 1\n".to_owned()];
        alike.iter().for_each(|existing| assert_eq!(set_apart(existing, &new("clock"), ""), new("clock")));
    }

    #[test]
    fn joins_imports_and_appends_tests() {
        let expected = "\"\"\"Doc.\"\"\"\n\nimport pytest\n\nfrom shop import A, b\n\n\ndef test_b():\n    assert b()\n\n\n\
                        @pytest.mark.slow\ndef test_a():\n    assert A()\n";
        assert_eq!(merge(OLD, NEW), expected);
        assert_eq!(merge(expected, NEW), expected);
        assert_eq!(merge(&OLD.replace('\n', "\r\n"), NEW), expected.replace('\n', "\r\n"));
    }
}
