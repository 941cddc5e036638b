//! Fixes simple mistakes in a model's tests, such as wrong imports, so that no refinement round is spent on them.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_conventions::is_standard_module;

use crate::blocks::{Block, Key, blocks};
use crate::digest::syntax_digest;
use crate::python::{AdoptionContext, Binding, head};
use crate::{children, definition, imports, names, parse, replaced, text, walk};

const OFTEN_FORGOTTEN: [(&str, &[&str]); 5] = [
    ("unittest.mock", &["ANY", "AsyncMock", "MagicMock", "Mock", "call", "create_autospec", "mock_open", "patch"]),
    ("unittest", &["mock"]),
    ("decimal", &["Decimal"]),
    ("pathlib", &["Path"]),
    ("datetime", &["date", "timedelta", "timezone"]),
];
const REAL_MARKS: [&str; 10] = [
    "parametrize",
    "usefixtures",
    "filterwarnings",
    "skip",
    "skipif",
    "xfail",
    "asyncio",
    "anyio",
    "trio",
    "django_db",
];

pub(super) fn fix(source: &str, around: &AdoptionContext) -> String {
    let all = blocks(&without_invented_marks(source));
    let mut bindings: Vec<Binding> =
        all.iter().flat_map(|block| &block.bindings).flat_map(|binding| canonical(binding, around)).collect();
    // Drop copies of the code under test, which would be tested instead of it, and statements that would run on import.
    let is_kept = |block: &&Block| block.name().is_some_and(|name| !around.defines(name));
    let body: String = all.iter().filter(is_kept).map(|b| format!("\n\n{}{}\n", b.comments(), b.source)).collect();
    bindings.extend(forgotten(&body, &bindings, around));
    let body = with_autouse_spelled_out(&with_distinct_names(&body, &mut bindings, around.file), around.file);
    bindings.extend(forgotten(&body, &bindings, around).into_iter().filter(|binding| binding.module == "pytest"));
    imports::written(&bindings, around.packages, None) + "\n" + &body
}

fn without_invented_marks(source: &str) -> String {
    let (Some(tree), mut cuts) = (parse(source), Vec::new()) else { return source.to_owned() };
    walk(tree.root_node(), |node, _| {
        let mark = text(node, source).strip_prefix("@pytest.mark.").filter(|_| node.kind() == "decorator");
        let is_invented = mark.and_then(|mark| mark.split(['(', ' ']).next()).is_some_and(|m| !REAL_MARKS.contains(&m));
        if let Some(next) = node.next_named_sibling().filter(|_| is_invented) {
            cuts.push((node.start_byte()..next.start_byte(), String::new()));
        }
        true
    });
    replaced(source, cuts)
}

/// Returns the import in its canonical form, or nothing if the module has no such name.
fn canonical(binding: &Binding, around: &AdoptionContext) -> Vec<Binding> {
    let (target, is_the_projects) =
        (around.target, |package: &str| around.packages.iter().any(|known| known == package));
    let parts: Vec<&str> = binding.module.split('.').collect();
    let is_above_root =
        |part: &&str| !is_the_projects(part) && (part.is_empty() || target.root.parts().any(|folder| folder == *part));
    let stripped = parts.iter().copied().skip_while(is_above_root).collect::<Vec<_>>().join(".");
    let package = head(&stripped);
    let (parent, last) = target.import.rsplit_once('.').unwrap_or_default();
    let is_importable = around.importable.iter().any(|known| head(&known.module) == package);
    let is_unknown = !is_the_projects(package) && !is_standard_module(package) && !is_importable;
    let is_above_target = target.import.starts_with(&format!("{stripped}."));
    let module = match binding.name.as_deref() {
        None if is_unknown && stripped == last => {
            return vec![Binding { alias: binding.alias.clone(), ..Binding::of_name(parent, last) }];
        }
        Some(name) if is_unknown && (stripped == last || around.defines(name)) => target.import.clone(),
        Some(name) if is_above_target && around.defines(name) && name != last => target.import.clone(),
        _ if is_the_projects(package) => stripped,
        _ if binding.module.starts_with('.') => return Vec::new(),
        _ => binding.module.clone(),
    };
    let has_no_such_name = |name: &str| {
        !around.target_source.contains(name)
            && !around.target_source.contains("import *")
            && target.path.name() != "__init__.py"
    };
    match binding.name.as_deref().filter(|_| module == target.import) {
        // Drop the import. The names that are really used are added later, like any forgotten import.
        Some(name) if name == "*" || has_no_such_name(name) => Vec::new(),
        _ => vec![Binding { module, line: 0, ..binding.clone() }],
    }
}

fn forgotten(body: &str, bindings: &[Binding], around: &AdoptionContext) -> Vec<Binding> {
    let Some(tree) = parse(body) else { return Vec::new() };
    let mut has: BTreeSet<String> = bindings.iter().map(|binding| binding.local().to_owned()).collect();
    has.extend(blocks(body).iter().filter_map(Block::name).map(str::to_owned));
    let mut found = Vec::new();
    for node in children(tree.root_node()) {
        let local = names::bound(node, body);
        for name in names::mentioned(node, body).difference(&local).filter(|name| has.insert((*name).clone())) {
            let importable = || around.importable.iter().find(|binding| binding.local() == name).cloned();
            let usual = OFTEN_FORGOTTEN.iter().find(|(_, names)| names.contains(&name.as_str()));
            let is_module = name == "pytest" || (is_standard_module(name) && body.contains(&format!("{name}.")));
            let module = || is_module.then(|| Binding::of_module(name));
            found.extend(importable().or(usual.map(|(module, _)| Binding::of_name(module, name))).or_else(module));
        }
    }
    found
}

/// Turns new autouse fixtures into ones that each new test requests, so that they do not affect the file's other tests.
fn with_autouse_spelled_out(body: &str, file: &str) -> String {
    let (ours, theirs) = (blocks(body), blocks(file));
    let is_new_autouse = |block: &Block| {
        block.source.starts_with('@')
            && block.source.contains("autouse=True")
            && theirs.iter().all(|other| other.key != block.key)
            && super::tests_of(&block.source).is_empty()
    };
    let fixtures: Vec<&str> = ours.iter().filter(|block| is_new_autouse(block)).filter_map(Block::name).collect();
    let spelled_out = |block: &Block| {
        let parameters = block.source.split_once("def test").and_then(|(_, rest)| rest.split_once("):"));
        let parameters = parameters.filter(|_| !block.source.contains("class Test")).map_or("", |(text, _)| text);
        let is_taken = |name: &str| {
            parameters.split(|c: char| !c.is_alphanumeric() && c != '_').any(|parameter| parameter == name)
        };
        let lacking: Vec<String> =
            fixtures.iter().filter(|name| !is_taken(name)).map(|name| format!("\"{name}\"")).collect();
        if is_new_autouse(block) {
            let forms = ["(autouse=True)", "autouse=True, ", ", autouse=True", "autouse=True,", "autouse=True"];
            forms.iter().fold(block.source.clone(), |source, form| source.replace(form, ""))
        } else if lacking.is_empty() || super::tests_of(&block.source).is_empty() {
            block.source.clone()
        } else {
            format!("@pytest.mark.usefixtures({})\n{}", lacking.join(", "), block.source)
        }
    };
    ours.iter().map(|block| format!("\n\n{}{}\n", block.comments(), spelled_out(block))).collect()
}

/// Renames whatever would mean something else in `file`, or is defined twice.
fn with_distinct_names(body: &str, bindings: &mut [Binding], file: &str) -> String {
    let meaning = |binding: &Binding| {
        if binding.name.is_none() && binding.alias.is_none() { "import".into() } else { binding.statement() }
    };
    let (theirs, mut taken) = (blocks(file), BTreeMap::new());
    for block in &theirs {
        taken.extend(block.bindings.iter().map(|binding| (binding.local().to_owned(), meaning(binding))));
        taken.extend(block.name().map(|name| (name.to_owned(), syntax_digest(&block.source))));
    }
    let mut claim = |name: &str, meaning: String| {
        let mut candidates = (1..).map(|n| if n == 1 { name.to_owned() } else { format!("{name}_{n}") });
        let free = candidates.find(|candidate| *taken.entry(candidate.clone()).or_insert(meaning.clone()) == meaning);
        free.filter(|free| free != name)
    };
    let mut renamed = BTreeMap::new();
    for binding in bindings.iter_mut().filter(|binding| binding.local() != "*") {
        if let Some(free) = claim(binding.local(), meaning(binding)) {
            renamed.insert(binding.local().to_owned(), free.clone());
            binding.alias = Some(free);
        }
    }
    let (Some(tree), mut edits) = (parse(body), Vec::new()) else { return body.to_owned() };
    let nodes = children(tree.root_node()).into_iter().filter(|node| node.kind() != "comment");
    let mut pending: Vec<_> = nodes.zip(blocks(body)).collect();
    while !pending.is_empty() {
        // Renaming a name changes the meaning of the blocks that use it, so a block waits for the names that it
        // mentions.
        let waits = |block: &Block| {
            let others = pending.iter().filter_map(|(_, other)| other.name().filter(|_| other.key != block.key));
            others.into_iter().any(|name| block.mentions.contains(name))
        };
        let (node, block) = pending.remove(pending.iter().position(|(_, block)| !waits(block)).unwrap_or(0));
        let Key::Definition(name) = &block.key else { continue };
        let is_test = !super::tests_of(&block.source).is_empty();
        // Even the same test twice needs two names, or pytest would see only one.
        let is_unique = is_test || block.mentions.iter().any(|used| renamed.contains_key(used));
        let meaning = if is_unique { node.start_byte().to_string() } else { syntax_digest(&block.source) };
        match (claim(name, meaning), definition(node).child_by_field_name("name")) {
            (Some(free), Some(identifier)) if is_test => edits.push((identifier.byte_range(), free)),
            (Some(free), _) => _ = renamed.insert(name.clone(), free),
            _ => {}
        }
    }
    let mentions = names::variables(tree.root_node()).into_iter();
    edits.extend(mentions.filter_map(|node| Some((node.byte_range(), renamed.get(text(node, body))?.clone()))));
    replaced(body, edits)
}
