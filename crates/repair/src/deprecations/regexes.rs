//! Rules for regular expressions that `re` no longer accepts.

use super::{Failures, Rule};
use crate::codebase::File;
use crate::names::{resolve, resolve_call};
use crate::pattern;
use crate::splice::Splice;
use crate::syntax::Node;

pub(super) const RULES: [Rule; 5] = [
    ("(?i)flags not at the start", "(?", "a pattern's global flags must now come first", late_flags),
    (r"bad escape \\", "\\", "re no longer accepts unknown escapes of letters", bad_escapes),
    ("cannot use LOCALE flag with a str", "re", "re no longer takes LOCALE for text", locale_flag),
    ("(?i)flags not at the start", "(?", "flags inside a joined pattern now need a scope", scoped_flags),
    (r"bad escape \\", "sub", "re no longer accepts unknown escapes in a replacement", literal_replacement),
];

/// Each global flag group in a string that is not a docstring, with where it lies in the file.
fn flag_groups(file: &File) -> Vec<(Node<'_>, std::ops::Range<usize>)> {
    let mut found = Vec::new();
    for string in file.all("string").filter(|string| !string.statement().is_docstring()) {
        let (start, content) =
            (string.content_range().map_or(0, |range| range.start), string.content().unwrap_or_default());
        let groups =
            pattern!(r"\(\?[aiLmsux]+\)").find_iter(content).filter(|group| !content[..group.start()].ends_with('\\'));
        found.extend(groups.map(|group| (string, start + group.start()..start + group.end())));
    }
    found
}

fn late_flags(_: &Failures, file: &File) -> Vec<Splice> {
    let (bindings, mut splices) = (file.bindings(), Vec::new());
    for (string, group) in flag_groups(file) {
        let joins = |node: &Node| {
            node.is_any(&["concatenated_string", "parenthesized_expression"]) || node.field_text("operator") == "+"
        };
        let whole = string.ancestors().take_while(joins).last().unwrap_or(string);
        let flags = &file.tree.text[group.clone()];
        let opens =
            |first: &Node| file.tree.text[whole.start()..first.start()].trim_matches(['(', ' ', '\n']).is_empty();
        let opening = whole.all("string").next().filter(opens);
        let inside_brackets = whole.start() + usize::from(whole.is("parenthesized_expression"));
        let moved = match opening.and_then(Node::content_range) {
            Some(content) if content.start == group.start => continue,
            Some(content) => Splice::insert(content.start, flags),
            None => Splice::insert(inside_brackets, format!("\"{flags}\" + ")),
        };
        let call = whole.parent().and_then(Node::parent);
        let is_for_re = call.is_some_and(|call| {
            resolve_call(call, &bindings).starts_with("re.") && call.first_argument() == Some(whole)
        });
        let caveat = "a text that is no whole pattern for re may have changed too";
        splices.extend([moved.with_caveat_if(!is_for_re, caveat), Splice::new(group, "")]);
    }
    splices
}

/// For patterns that start with their flags and are then put inside others.
fn scoped_flags(failures: &Failures, file: &File) -> Vec<Splice> {
    let fix = |(string, group): (Node, std::ops::Range<usize>)| {
        let content =
            string.content_range().filter(|content| content.start == group.start && failures.oldest >= (3, 6))?;
        let is_compiled_alone =
            string.parent().and_then(Node::parent).is_some_and(|call| call.field_text("function").starts_with("re."));
        let may_end_in_comment = file.tree.text[group.clone()].contains('x') && string.line() != string.last_line();
        let end = if may_end_in_comment { "\n)" } else { ")" };
        let opening = Splice::new(group.end - 1..group.end, ":")
            .with_caveat("the flags now hold for their own part, where they held for the whole joined pattern");
        (!is_compiled_alone).then(|| [opening, Splice::insert(content.end, end)])
    };
    flag_groups(file).into_iter().filter_map(fix).flatten().collect()
}

/// In a pattern the backslash was ignored, and in a replacement it was kept.
fn bad_escapes(failures: &Failures, file: &File) -> Vec<Splice> {
    let (bindings, mut splices) = (file.bindings(), Vec::new());
    let letter = failures.says(r"bad escape \\(\w)").unwrap_or_default();
    for call in file.all("call") {
        let is_function = resolve_call(call, &bindings).starts_with("re.") && call.callee() != "escape";
        let replacement = matches!(call.callee(), "sub" | "subn").then_some(usize::from(is_function));
        for (index, argument) in call.positional().into_iter().enumerate() {
            let is_replacement = replacement == Some(index);
            if !(is_replacement || is_function && index == 0) {
                continue;
            }
            let is_named =
                |assignment: &Node| argument.is("identifier") && assignment.field_text("left") == argument.text();
            let sources = file.all("assignment").filter(is_named).chain([argument]);
            for string in sources.flat_map(|source| source.all("string")) {
                let (start, is_raw) =
                    (string.content_range().map_or(0, |range| range.start), string.prefix().contains('r'));
                let escapes = if is_raw { pattern!(r"(\\)(.)") } else { pattern!(r"(\\\\\\\\|\\\\|\\)(.)") };
                let all = escapes.captures_iter(string.content().unwrap_or_default());
                for found in all.filter(|found| found[2] == letter && found[1].len() < 4) {
                    let at = start + found.get_match().start();
                    let is_valid = !is_replacement && "AbBdDsSwWZafnrtvxuU".contains(&letter)
                        || !is_raw && found[1].len() == 1 && "uUxN".contains(&letter);
                    let backslash = if is_raw { r"\\" } else { r"\\\\" };
                    let kept = if is_replacement { backslash } else { "" };
                    splices.extend((!is_valid).then(|| Splice::new(at..at + found[1].len(), kept)));
                }
            }
        }
    }
    splices
}

/// A replacement that is computed is meant as plain text.
fn literal_replacement(failures: &Failures, file: &File) -> Vec<Splice> {
    let bindings = file.bindings();
    let fix = |call: Node| {
        let replacement = *call.positional().get(usize::from(resolve_call(call, &bindings).starts_with("re.")))?;
        let caveat = "references to groups and escapes in the replacement are no longer expanded";
        (!replacement.is_scalar())
            .then(|| replacement.replace(format!("lambda _: {}", replacement.text())).with_caveat(caveat))
    };
    failures.failing_calls(file).filter(|call| matches!(call.callee(), "sub" | "subn")).filter_map(fix).collect()
}

fn locale_flag(_: &Failures, file: &File) -> Vec<Splice> {
    let bindings = file.bindings();
    let is_for_text = |flag: &Node| !flag.statement().all("string").any(|string| string.prefix().contains('b'));
    let fix = |flag: Node| match flag
        .parent_of_kind("binary_operator")
        .and_then(|both| both.field("left").zip(both.field("right")))
    {
        Some((left, right)) if left == flag => Splice::new(left.start()..right.start(), ""),
        Some((left, right)) => Splice::new(left.end()..right.end(), ""),
        None => flag.replace("0"),
    };
    let flags = file.all("attribute").filter(|flag| matches!(resolve(*flag, &bindings).as_str(), "re.L" | "re.LOCALE"));
    let caveat = "words and case now follow Unicode, or ASCII in bytes, and not the locale";
    flags.filter(is_for_text).map(|flag| fix(flag).with_caveat(caveat)).collect()
}
