//! Rules for text that the standard library now words differently. A repaired test expects each version's own wording.

use regex::Captures;
use testcraft_conventions::python_string;

use super::table::Wording;
use super::{Failures, TABLE};
use crate::codebase::File;
use crate::oldest_python::Version;
use crate::splice::{Splice, with_import};
use crate::syntax::{Node, Tree};
use crate::{Repair, pattern};

type Reword = fn(&Failures, &str) -> Option<String>;

/// The first version with the new form, the explanation, and a text in its new form.
const FORMS: [(Version, &str, Reword); 4] = [
    ((3, 7), "an exception's repr lost its last comma", exception_repr),
    ((3, 7), "timedelta's repr now names its arguments", timedelta_repr),
    ((3, 10), "errors in calls now name the function's class", qualified_name),
    ((3, 12), "OrderedDict's repr now shows a dict", ordered_dict_repr),
];

pub(super) fn repairs(failures: &Failures) -> Vec<Repair> {
    let python = failures.project.code.python;
    if failures.says("^(AssertionError|ValueError|Failed)").is_none() {
        return Vec::new();
    }
    let is_near = |file: &File| failures.frames.iter().any(|frame| frame.path == file.path);
    let phrase = TABLE.wordings.iter().filter(|wording| python >= wording.since).find_map(|wording| {
        let Wording { since: (major, minor), old, new } = wording;
        let is_meant =
            failures.says(&regex::escape(old)).is_some() || failures.project.mentioning(old).into_iter().any(is_near);
        let explanation = format!("Python {major}.{minor} says \"{new}\" for \"{old}\"");
        is_meant.then(|| failures.fix(old, &explanation, |file| both_wordings(file, wording)))?
    });
    let forms = FORMS.iter().filter(|(since, ..)| python >= *since).filter_map(|(since, explanation, reword)| {
        let fix = |file| if is_near(file) { both_forms(failures, file, *since, *reword) } else { Vec::new() };
        failures.fix("", explanation, fix)
    });
    phrase.into_iter().chain(forms).collect()
}

fn both_forms(failures: &Failures, file: &File, (major, minor): Version, reword: Reword) -> Vec<Splice> {
    let fix = |string: Node| {
        let old = string.content()?;
        let new =
            reword(failures, old).filter(|new| new != old && !string.statement().text().contains("version_info"))?;
        let (new, old) = (string.edited([Splice::new(string.content_range()?, new)]), string.text());
        Some(string.replace(format!("({new} if sys.version_info >= ({major}, {minor}) else {old})")))
    };
    let whole = file.all("string").filter(|string| string.parent_of_kind("concatenated_string").is_none());
    let expected = whole.filter(|string| file.is_test_side && failures.fails_at(file, *string));
    with_import(&file.tree, "sys", expected.filter_map(fix))
}

fn both_wordings(file: &File, wording: &Wording) -> Vec<Splice> {
    let (old, new, (major, minor)) = (python_string(&wording.old), python_string(&wording.new), wording.since);
    let choice = format!("{new} if sys.version_info >= ({major}, {minor}) else {old}");
    let fix = |string: Node| {
        let whole = string.parent_of_kind("concatenated_string").unwrap_or(string);
        let is_handled =
            string.statement().is_docstring() || string.statement().header().any(|node| node.text() == "version_info");
        match string
            .content()
            .filter(|text| text.contains(&wording.old) && !is_handled && !string.prefix().contains('b'))?
        {
            text if text == wording.old && whole == string => Some(string.replace(format!("({choice})"))),
            _ => Some(whole.replace(format!("{}.replace({old}, {choice})", whole.operand()))),
        }
    };
    let caveat = "a text of the project's own that has the same words changes too";
    let splices = file.all("string").filter_map(fix);
    with_import(&file.tree, "sys", splices.map(|splice| splice.with_caveat_if(!file.is_test_side, caveat)))
}

fn exception_repr(_: &Failures, text: &str) -> Option<String> {
    Some(pattern!(r"(\w*(?:Error|Exception|Warning)\(.*?),\)").replace_all(text, "$1)").into_owned())
}

fn timedelta_repr(_: &Failures, text: &str) -> Option<String> {
    let named = |found: &Captures| {
        let parts =
            ["days", "seconds", "microseconds"].iter().zip(found[1].split(", ")).filter(|(_, count)| *count != "0");
        let parts: Vec<String> = parts.map(|(unit, count)| format!("{unit}={count}")).collect();
        if parts.is_empty() { found[0].to_owned() } else { format!("datetime.timedelta({})", parts.join(", ")) }
    };
    Some(pattern!(r"datetime\.timedelta\(([-\d, ]+)\)").replace_all(text, named).into_owned())
}

/// Only the failure knows the class.
fn qualified_name(failures: &Failures, text: &str) -> Option<String> {
    let function = pattern!(r"^(\w+)\(\) (?:missing|takes|got) ").captures(text)?;
    Some(failures.says(&format!(r"((?:[\w<>]+\.)+){}\(\) (?:missing|takes|got) ", &function[1]))? + text)
}

fn ordered_dict_repr(_: &Failures, text: &str) -> Option<String> {
    fn rewritten(node: Node) -> String {
        let Some(list) = node.first_argument().filter(|list| node.callee() == "OrderedDict" && list.is("list")) else {
            return node.edited(node.children().map(|child| child.replace(rewritten(child))));
        };
        let item = |pair: Node| Vec::from_iter(pair.children().map(rewritten)).join(": ");
        format!("OrderedDict({{{}}})", Vec::from_iter(list.children().map(item)).join(", "))
    }
    Tree::parse(text).expression().filter(|_| text.contains("OrderedDict([")).map(rewritten)
}
