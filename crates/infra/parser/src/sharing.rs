//! Moves what several test files of one folder define alike to one place: fixtures to `conftest.py`, and the functions
//! and classes that tests call by name to a module of helpers.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_conventions::python_string;

use crate::authored::{IMPLICIT, holds_tests, without_unused};
use crate::blocks::{Block, blocks};
use crate::python::Binding;
use crate::union::united;
use crate::{imports, merge};

/// A file that shared definitions may go to.
#[derive(Clone, Copy)]
pub enum Home<'a> {
    Free,
    /// It is there, and is not changed. What it defines already need not be repeated.
    Taken(&'a str),
}

pub struct SharingContext<'a> {
    pub conftest: Home<'a>,
    pub helpers: Home<'a>,
    /// The name by which tests import the module of helpers.
    pub helpers_import: &'a str,
    pub packages: &'a [String],
    /// The texts of the other test files that the folder's `conftest.py` would serve.
    pub neighbours: &'a [String],
}

/// The files without what they share, and the text of each home that gains something.
pub struct Shared {
    pub files: Vec<String>,
    pub conftest: Option<String>,
    pub helpers: Option<String>,
}

/// One definition that stands for those of several files.
struct Common {
    source: String,
    /// The indices of the files that give theirs up.
    users: Vec<usize>,
    mentions: BTreeSet<String>,
    bindings: Vec<Binding>,
    is_fixture: bool,
    is_autouse: bool,
}

type Commons = BTreeMap<String, Common>;

/// `None` if the files share nothing.
pub fn share(files: &[&str], around: &SharingContext) -> Option<Shared> {
    let parsed = Vec::from_iter(files.iter().map(|file| blocks(file)));
    let names = BTreeSet::from_iter(parsed.iter().flatten().filter(|block| is_helper(block)).filter_map(Block::name));
    let mut commons: Commons =
        names.into_iter().filter_map(|name| Some((name.to_owned(), common(name, &parsed)?))).collect();
    // A fixture in `conftest.py` would hide the one that such a file gets from a plugin or a folder above.
    let served = Vec::from_iter(parsed.iter().cloned().chain(around.neighbours.iter().map(|file| blocks(file))));
    let is_new_home = matches!(around.conftest, Home::Free);
    commons.retain(|name, each| !(each.is_fixture && is_new_home && served.iter().any(|file| borrows(file, name))));
    let imported = loop {
        let imported = called_by_name(&commons, &parsed);
        let home = |name: &str| if imported.contains(name) { around.helpers } else { around.conftest };
        let stays = commons.iter().find(|(name, each)| !can_move(name, each, home(name), &commons, &parsed));
        match stays.map(|(name, _)| name.clone()) {
            Some(name) => _ = commons.remove(&name),
            None => break imported,
        }
    };
    let import = |name: &String| Binding::of_name(around.helpers_import, name);
    let text_of = |home: Home, is_of_helpers: bool, summary: &str| {
        let in_order = parsed.iter().flatten().filter_map(|block| commons.get_key_value(block.name()?));
        let mut seen = BTreeSet::new();
        let mut held = Vec::from_iter(
            in_order.filter(|(name, _)| imported.contains(*name) == is_of_helpers && seen.insert(*name)),
        );
        held.sort_by_key(|(_, each)| each.is_fixture);
        let lent = held.iter().flat_map(|(_, each)| each.mentions.intersection(&imported)).filter(|_| !is_of_helpers);
        let bindings = Vec::from_iter(held.iter().flat_map(|(_, each)| each.bindings.clone()).chain(lent.map(import)));
        let code = String::from_iter(held.iter().map(|(_, each)| format!("\n\n{}\n", each.source)));
        let text = format!("\"\"\"{summary}\"\"\"\n\n{}\n{code}", imports::written(&bindings, around.packages, None));
        (matches!(home, Home::Free) && !held.is_empty()).then(|| text.replace("\n\n\n\n\n", "\n\n\n"))
    };
    let slimmed = |(index, file): (usize, &&str)| {
        let given_up = |name: &str| commons.get(name).filter(|each| each.users.contains(&index));
        let (gone, kept): (Vec<&Block>, Vec<&Block>) =
            parsed[index].iter().partition(|block| block.name().and_then(given_up).is_some());
        let autouse = gone.iter().filter_map(|block| block.name()).filter(|name| commons[*name].is_autouse);
        let text = without_unused(file, &with_mark(&kept, &Vec::from_iter(autouse.map(python_string))));
        let is_needed =
            |name: &&String| given_up(name).is_some() && kept.iter().any(|block| block.mentions.contains(*name));
        let needed = Vec::from_iter(imported.iter().filter(is_needed).map(import));
        match needed.is_empty() {
            true => text,
            false => {
                imports::arrange(&merge::merge(&text, &imports::written(&needed, &[], None)), around.packages, None)
            }
        }
    };
    (!commons.is_empty()).then(|| Shared {
        files: files.iter().enumerate().map(slimmed).collect(),
        conftest: text_of(around.conftest, false, "Fixtures that several test files share."),
        helpers: text_of(around.helpers, true, "Helpers that several test files share."),
    })
}

/// Not what a runner finds by its name in the module, such as `teardown_function`.
pub(crate) fn is_helper(block: &Block) -> bool {
    ["def ", "async def ", "class ", "@"].iter().any(|start| block.source.starts_with(start))
        && !holds_tests(&block.source)
        && block
            .name()
            .is_some_and(|name| !IMPLICIT.contains(&name) && !name.starts_with("pytest_") && name != "load_tests")
}

/// Whether the file gets a fixture or a helper of that name from somewhere else.
pub(crate) fn borrows(file: &[Block], name: &str) -> bool {
    let takes_it =
        |block: &Block| block.fixtures.contains(name) || block.bindings.iter().any(|each| each.local() == name);
    defined(file, name).is_none() && file.iter().any(takes_it)
}

pub(crate) fn defined<'a>(file: &'a [Block], name: &str) -> Option<&'a Block> {
    file.iter().find(|block| block.name() == Some(name))
}

/// The form of the definition that most files agree on.
fn common(name: &str, files: &[Vec<Block>]) -> Option<Common> {
    let mut forms: Vec<Common> = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let Some(block) = defined(file, name).filter(|block| is_helper(block)) else { continue };
        let is_used = |binding: &&Binding| block.mentions.contains(binding.local());
        let bindings = file.iter().flat_map(|block| &block.bindings).filter(is_used);
        let bindings = Vec::from_iter(bindings.map(|binding| Binding { line: 0, ..binding.clone() }));
        let (head, _) = block.source.split_once("def ").unwrap_or_default();
        let (is_fixture, is_autouse) =
            (head.starts_with("@pytest.fixture"), head.starts_with('@') && head.contains("autouse=True"));
        // A file has one `pytestmark`, which is where it would ask for the fixture.
        if is_autouse && defined(file, "pytestmark").is_some() {
            continue;
        }
        let source = if is_autouse { block.source.replacen("(autouse=True)", "", 1) } else { block.source.clone() };
        let clashes = |form: &Common| {
            form.bindings.iter().any(|known| bindings.iter().any(|own| own.local() == known.local() && own != known))
        };
        let agreeing = forms.iter_mut().filter(|form| form.is_autouse == is_autouse && !clashes(form));
        match agreeing.into_iter().find_map(|form| Some((joined(&form.source, &source, is_autouse)?, form))) {
            Some((both, form)) => {
                form.source = both;
                form.users.push(index);
                form.mentions.extend(block.mentions.iter().cloned());
                form.bindings.extend(bindings);
            }
            None if source.contains("autouse") => {}
            None => forms.push(Common {
                source,
                users: vec![index],
                mentions: block.mentions.clone(),
                bindings,
                is_fixture,
                is_autouse,
            }),
        }
    }
    forms.into_iter().rev().max_by_key(|form| form.users.len())
}

/// What resets one file's variables is no business of another file's tests.
fn joined(first: &str, second: &str, is_autouse: bool) -> Option<String> {
    united(first, second).filter(|_| !is_autouse || first == second)
}

/// The functions and classes that what stays in the files still mentions, and those that these mention.
fn called_by_name(commons: &Commons, files: &[Vec<Block>]) -> BTreeSet<String> {
    let is_moved = |index: usize, name: &str| commons.get(name).is_some_and(|each| each.users.contains(&index));
    let mut found: Vec<&String> = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let staying = file.iter().filter(|block| !block.name().is_some_and(|name| is_moved(index, name)));
        found.extend(staying.flat_map(|block| &block.mentions).filter(|name| is_moved(index, name)));
    }
    let mut imported = BTreeSet::new();
    while let Some(name) = found.pop() {
        if let Some(each) = commons.get(name).filter(|each| !each.is_fixture && imported.insert(name.clone())) {
            found.extend(&each.mentions);
        }
    }
    imported
}

fn can_move(name: &str, each: &Common, home: Home, commons: &Commons, files: &[Vec<Block>]) -> bool {
    let takes_along = |index: &usize| {
        let own = each.mentions.iter().filter(|other| *other != name && defined(&files[*index], other).is_some());
        own.into_iter().all(|other| commons.get(other).is_some_and(|other| other.users.contains(index)))
    };
    let has_room = match home {
        Home::Free => each.users.len() > 1,
        Home::Taken(text) => defined(&blocks(text), name)
            .is_some_and(|there| united(&there.source, &each.source).as_ref() == Some(&there.source)),
    };
    has_room && each.users.iter().all(takes_along)
}

/// The blocks as a file, which asks for these fixtures in every test.
fn with_mark(kept: &[&Block], fixtures: &[String]) -> String {
    let last_import = kept.iter().rposition(|block| block.is_import()).filter(|_| !fixtures.is_empty());
    let mark = format!("\n\npytestmark = pytest.mark.usefixtures({})", fixtures.join(", "));
    let written = |(index, block): (usize, &&Block)| {
        // A remark on the line of the last import is part of the next gap.
        let (remark, gap) = block.gap.split_at(block.gap.find('\n').unwrap_or(0));
        let mark = if last_import.is_some_and(|last| last + 1 == index) { &mark } else { "" };
        format!("{remark}{mark}{gap}{}", block.source)
    };
    String::from_iter(kept.iter().enumerate().map(written)) + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(module: &str) -> String {
        format!(
            r#""""Tests."""

from datetime import datetime

import pytest

from shop.{module} import run


def twice(value):
    return [value, value]


class Clock:
    now = datetime(2024, 1, 15)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("shop.{module}.now", lambda: clock.now)
    return clock


@pytest.fixture(autouse=True)
def quiet(monkeypatch):
    monkeypatch.setenv("QUIET", "1")


@pytest.fixture
def size():
    return len("{module}")


def test_run(clock, size):
    assert run(size) == twice(clock.now)
"#
        )
    }

    fn shared(files: &[&str], conftest: Home) -> Option<Shared> {
        let packages = ["shop".to_owned(), "tests".to_owned()];
        share(
            files,
            &SharingContext {
                conftest,
                helpers: Home::Free,
                helpers_import: "tests.helpers",
                packages: &packages,
                neighbours: &[],
            },
        )
    }

    #[test]
    fn what_two_files_define_alike_stands_once() {
        let Shared { files, conftest, helpers } = shared(&[&file("cart"), &file("loans")], Home::Free).unwrap();
        insta::assert_snapshot!([&*files[0], &conftest.unwrap(), &helpers.unwrap()].join("-----\n"));
    }

    #[test]
    fn a_conftest_that_is_there_gains_nothing_and_its_fixtures_are_not_repeated() {
        let there = "import pytest\n\n\n@pytest.fixture\ndef size():\n    return len(\"cart\")\n";
        let Shared { files, conftest, .. } = shared(&[&file("cart")], Home::Taken(there)).unwrap();
        assert_eq!(conftest, None);
        assert_eq!(files[0], file("cart").replace("@pytest.fixture\ndef size():\n    return len(\"cart\")\n\n\n", ""));
    }

    #[test]
    fn a_fixture_that_would_hide_a_plugins_from_another_file_stays() {
        let own = "import pytest\n\n\n@pytest.fixture\ndef client():\n    return 1\n\n\ndef test_a(client):\n    assert client\n";
        assert!(shared(&[own, own], Home::Free).is_some());
        assert!(shared(&[own, own, "def test_b(client):\n    assert client\n"], Home::Free).is_none());
        let neighbours = &["class TestB:\n    def test_b(self, client): ...\n".to_owned()];
        let around = SharingContext {
            conftest: Home::Free,
            helpers: Home::Free,
            helpers_import: "h",
            packages: &[],
            neighbours,
        };
        assert!(share(&[own, own], &around).is_none());
    }

    #[test]
    fn what_pytest_finds_by_name_in_the_module_stays() {
        let own = "def teardown_function():\n    print()\n\n\ndef test_a():\n    assert 1\n";
        assert!(shared(&[own, own], Home::Free).is_none());
    }
}
