//! Rules for attributes, methods and parameters that were removed or renamed.

use super::table::{Members, Parameter};
use super::{Failures, TABLE};
use crate::Repair;
use crate::codebase::File;
use crate::names::{origins, resolve_call};
use crate::python::{first_part, last_part};
use crate::splice::{Splice, import};
use crate::symptom::Missing;
use crate::syntax::Node;

pub(crate) const OTHER_OBJECTS: &str = "it also changes uses that did not fail, whose objects may be of other classes";

const LONGEST_EVERYDAY_WORD: usize = 5;

pub(super) fn repairs(failures: &Failures) -> Vec<Repair> {
    let hits = TABLE.members.iter().filter_map(|group| Some((group, missed_member(failures, group)?)));
    let members = hits.flat_map(|(group, hit)| member_repairs(failures, group, hit));
    let parameters = TABLE.parameters.iter().filter(|rule| misses_parameter(failures, rule));
    members.chain(parameters.filter_map(|rule| parameter_repair(failures, rule))).collect()
}

fn missed_member<'a>(failures: &Failures, group: &'a Members) -> Option<&'a String> {
    let is_hit = |old: &&String| {
        let is_owner = |owner: &String| group.owners.is_empty() || group.owners.contains(owner);
        let is_it =
            |missing: &Missing| matches!(missing, Missing::Member { owner, name } if name == *old && is_owner(owner));
        failures.missing.iter().any(is_it)
            || group.renamed.get(*old).is_some_and(|new| {
                failures.warns_of(old) || failures.says(&format!("Warning: Please use {new} ")).is_some()
            })
    };
    group.olds().find(is_hit)
}

/// Types are unknown, so the first repair takes every use of the name, and the second only those that failed.
pub(super) fn member_repairs(failures: &Failures, group: &Members, hit: &str) -> Vec<Repair> {
    let olds: Vec<&str> = if group.says.is_some() { group.olds().map(String::as_str).collect() } else { vec![hit] };
    let change = group.renamed.get(hit).map_or("was removed".into(), |new| format!("is now {new}"));
    let explanation = group.says.clone().unwrap_or_else(|| format!("{hit} {change}"));
    let fix = |everywhere: bool| {
        // A name that is also an everyday word, or that the project defines, may belong to anything.
        let is_distinctive = |old: &&str| {
            !["filename", "keywords", "iteritems", "getsize"].contains(old)
                && old.len() > LONGEST_EVERYDAY_WORD
                && failures.project.definitions("function_definition", old).is_empty()
        };
        let distinctive: Vec<&str> = olds.iter().copied().filter(is_distinctive).filter(|_| everywhere).collect();
        failures.fix(if olds.len() == 1 { hit } else { "." }, &explanation, |file| {
            let (bindings, mut splices) = (file.bindings(), Vec::new());
            let uses = failures.for_this_version(file, "attribute").filter(|node| olds.contains(&node.last_name()));
            for used in Vec::from_iter(uses).into_iter().rev() {
                let old = used.last_name();
                // A module's function of that name is another one, unless it was renamed along with the method.
                let is_of_a_module = used.head().is_some_and(|head| !origins(head, &bindings).is_empty())
                    && (!group.owners.is_empty() || group.written.contains_key(old));
                let has_failed = failures.fails_at(file, used) && old == hit;
                if has_failed || !is_of_a_module && distinctive.contains(&old) {
                    let unsure = (!has_failed && !group.is_unambiguous).then_some(OTHER_OBJECTS);
                    let caveat = group.differs.get(old).map(String::as_str).or(unsure);
                    let fixed = fix_member(failures, group, file, used, &splices).into_iter().flatten();
                    splices.extend(fixed.map(|splice| Splice { caveat: caveat.map(str::to_owned), ..splice }));
                }
            }
            splices
        })
    };
    [true, false].into_iter().filter_map(fix).collect()
}

fn fix_member(failures: &Failures, group: &Members, file: &File, used: Node, made: &[Splice]) -> Option<Vec<Splice>> {
    let (object, old) = (used.field("object")?, used.last_name());
    let (is_too_new, (major, minor)) = (failures.oldest < group.since, group.since);
    let is_new = format!("sys.version_info >= ({major}, {minor})");
    let mut splices: Vec<Splice> = import(&file.tree, "sys").filter(|_| is_too_new).into_iter().collect();
    let Some(new) = group.renamed.get(old) else {
        let mut modules = Vec::new();
        let mut inlined = group.written.get(old)?.inline(used, made, &mut |target| {
            let module = first_part(target);
            if is_too_new {
                return format!("__import__(\"{module}\").{}", last_part(target));
            }
            let (spelled, needed) = spell(file, target);
            modules.extend(needed);
            spelled
        })?;
        if is_too_new {
            inlined.text = format!("({} if {is_new} else {})", inlined.text, used.called().unwrap_or(used).text());
        }
        return Some([splices, modules, vec![inlined]].concat());
    };
    let class = used.inside("class_definition").filter(|_| object.text() == "self");
    let first_method = class.and_then(|class| class.body().into_iter().find(|member| !member.is_docstring()));
    match first_method {
        _ if !is_too_new => splices.push(used.field("attribute")?.replace(new)),
        Some(first) => {
            let alias =
                format!("if sys.version_info < ({major}, {minor}):\n    {new} = property(lambda self: self.{old})");
            let mut before = first.precede(&alias);
            before.text.insert(before.text.len() - first.indent().len(), '\n');
            splices.extend([before, used.field("attribute")?.replace(new)]);
        }
        None if used.is_target() => return None,
        None => splices.push(used.replace(format!("getattr({}, \"{new}\" if {is_new} else \"{old}\")", object.text()))),
    }
    splices.retain(|splice| !made.contains(splice));
    Some(splices)
}

/// An expression for `module:name`, and the import that it needs if the file lacks it.
pub(super) fn spell(file: &File, target: &str) -> (String, Option<Splice>) {
    let (module, name) = target.split_once(':').unwrap_or((target, ""));
    let bindings = file.bindings();
    let mut at_the_top = bindings.iter().filter(|binding| binding.statement.parent_of_kind("module").is_some());
    match at_the_top.find(|binding| binding.imported == module && binding.is_direct() && binding.local != "*") {
        Some(binding) => (format!("{}.{name}", binding.local), None),
        None => (format!("{module}.{name}"), import(&file.tree, module)),
    }
}

fn misses_parameter(failures: &Failures, rule: &Parameter) -> bool {
    let is_named =
        |missing: &Missing| matches!(missing, Missing::Keyword { name, .. } if Some(name) == rule.old.as_ref());
    failures.missing.iter().any(is_named) || rule.when.as_ref().and_then(|when| failures.says(when)).is_some()
}

pub(super) fn parameter_repair(failures: &Failures, rule: &Parameter) -> Option<Repair> {
    let function = rule.of.first()?.trim_start_matches('.');
    let subject = if rule.of.len() > 3 { first_part(function) } else { function };
    let explanation = match (rule.old.as_deref(), rule.new.as_deref()) {
        (Some(old), None | Some("")) => format!("{subject} no longer takes {old}="),
        (Some(old), Some(new)) => format!("{old}= of {subject} is now {new}="),
        (None, new) => format!("{subject} now needs {}=", new.unwrap_or_default()),
    };
    failures.fix(rule.old.as_deref().unwrap_or(first_part(function)), &explanation, |file| {
        let bindings = file.bindings();
        let is_listed = |call: &Node| {
            rule.of.contains(&resolve_call(*call, &bindings)) || rule.of.contains(&format!(".{}", call.callee()))
        };
        let fix = |call: Node| match (rule.old.as_deref(), rule.new.as_deref()) {
            (Some(old), None) => Some(vec![call.keyword(old)?.delete_item()]),
            (Some(old), Some("")) => {
                // No positional argument may follow a keyword.
                let keyword = call.keyword(old).filter(|keyword| call.arguments().first() == Some(keyword))?;
                Some(vec![keyword.replace(keyword.field_text("value"))])
            }
            (Some(old), Some(new)) => Some(vec![call.keyword(old)?.field("name")?.replace(new)]),
            (None, new) => {
                let (new, (value, import)) = (new?, spell(file, rule.value.trim_start_matches('@')));
                let is_spread = call.arguments().iter().any(|argument| argument.kind().ends_with("_splat"));
                let is_absent = call.keyword(new).is_none() && call.positional().len() <= rule.position;
                if is_spread && !failures.fails_at(file, call) {
                    return None;
                }
                is_absent.then(|| import.into_iter().chain([call.append_argument(&format!("{new}={value}"))]).collect())
            }
        };
        let calls = failures.for_this_version(file, "call").filter(is_listed);
        calls.filter_map(fix).flatten().map(|splice| Splice { caveat: rule.differs.clone(), ..splice }).collect()
    })
}
