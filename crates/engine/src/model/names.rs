//! Names tests and their rows after the behaviour that they show.
//!
//! A name is the operation, the outcome (`outcomes`), and then what sets the case apart (`conditions`) until it is
//! unique. Every word comes from what a caller sees: parameters, values, results and messages.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::snake_case;

use super::{TestCase, TestModel, conditions, outcomes};
use crate::case::{Action, Step, Value};
use crate::catalog::{Catalog, Form};

const MAX_NAME_LENGTH: usize = 80;
/// A row of values that are no longer than this speaks for itself.
const SHORT_TEXT: usize = 40;

/// Fills in the names of the model's tests and the ids of their rows. `known` are names that were given before, by key.
pub(super) fn assign(model: &mut TestModel, known: &BTreeMap<usize, String>) {
    let TestModel { catalog, taken_names, cases, tests, .. } = model;
    let mut taken: BTreeSet<String> = taken_names.iter().cloned().collect();
    let groups: Vec<Vec<&TestCase>> =
        tests.iter().map(|test| test.rows.iter().map(|row| &cases[row.case]).collect()).collect();
    for (group, test) in groups.iter().zip(tests) {
        let is_other = |case: &&TestCase| case.op == group[0].op && group.iter().all(|member| member.key != case.key);
        let others: Vec<&TestCase> = groups.iter().flatten().copied().filter(is_other).collect();
        let earlier = known.get(&group[0].key).filter(|name| !taken.contains(*name)).cloned();
        test.name = earlier.unwrap_or_else(|| function_name(catalog, group, &others, &taken));
        taken.insert(test.name.clone());
        test.rows.iter_mut().zip(row_ids(catalog, group)).for_each(|(row, id)| row.id = id);
    }
}

fn function_name(catalog: &Catalog, group: &[&TestCase], others: &[&TestCase], taken: &BTreeSet<String>) -> String {
    let first = group[0];
    let subject = format!("test_{}", snake_case(&catalog.operations[first.op].name));
    let of_request = first.kind_of_request(catalog).map(|label| format!("{subject}_{label}"));
    if let Some(name) = of_request.filter(|name| !taken.contains(name)) {
        return name;
    }
    let subject = subject + role(catalog, first);
    let agreed = |phrase: &dyn Fn(&TestCase) -> Option<String>| {
        phrase(first).filter(|words| group.iter().all(|test| phrase(test).as_ref() == Some(words)))
    };
    let fits = |words: &String| subject.len() + words.len() < MAX_NAME_LENGTH;
    let guard = agreed(&|test| conditions::guard(catalog, test)).map(|guard| format!("raises_when_{guard}"));
    let cause = guard
        .into_iter()
        .chain(agreed(&outcomes::of_error))
        .filter(fits)
        .min_by_key(|cause| taken.contains(&format!("{subject}_{cause}")));
    let outcome = |test: &TestCase| match &test.selected.raised {
        Some(raised) => Some(format!("raises_{}", snake_case(raised.class.name()))),
        None => outcomes::of_success(catalog, test, others),
    };
    let stated = agreed(&outcome);
    let peers = Vec::from_iter(others.iter().copied().filter(|other| outcome(other) == stated));
    let is_new = |phrase: &dyn Fn(&TestCase) -> Option<String>| {
        agreed(phrase).filter(|words| {
            others.iter().filter(|other| phrase(other).as_ref() == Some(words)).count() * 2 < others.len()
        })
    };
    let labels = conditions::labels(catalog, group, others);
    let (is_request, has_options) = (first.selected.detail.is_request, conditions::options(catalog, group, others));
    // That an option is passed is better said together with its value.
    let is_of_option = |label: &&String| {
        let option =
            label.strip_suffix("_is_given").or(label.strip_suffix("_is_set")).or(label.strip_prefix("there_is_no_"));
        !is_request && option.zip(has_options.as_ref()).is_some_and(|(option, words)| words.contains(option))
    };
    let when = |rank: usize| labels.get(rank).filter(|label| !is_of_option(label)).map(|label| format!("when_{label}"));
    let qualifiers = [
        agreed(&outcomes::saying).filter(|_| is_request),
        when(0),
        agreed(&|test| outcomes::own_complaint(test, others)).filter(|_| !is_request),
        has_options.clone().filter(|_| !is_request),
        agreed(&|test| conditions::circumstance(catalog, test, &peers)),
        agreed(&|test| conditions::after(catalog, test)),
        is_new(&|test| conditions::input(catalog, test)).filter(|kind| takes_other_kinds(catalog, kind, others)),
        conditions::difference(catalog, group, others),
        has_options.clone().filter(|_| is_request),
        agreed(&|test| conditions::rows(catalog, test, &peers)),
        when(1),
        is_new(&|test| conditions::origin(catalog, test)),
    ];
    // These say little, and serve only to avoid a number.
    let last_resorts = [
        agreed(&outcomes::returning).filter(|_| stated.is_none()),
        is_new(&|test| conditions::arguments(catalog, test)).filter(|_| !is_request),
    ];
    // Where two tests have one cause, a long wording of it must not crowd out what sets them apart.
    let has_room = |cause: &String| {
        let name = format!("{subject}_{cause}");
        let fits = |words: &String| name.len() + words.len() < MAX_NAME_LENGTH;
        !taken.contains(&name) || qualifiers.iter().flatten().any(fits) || qualifiers.iter().all(Option::is_none)
    };
    let cause = cause.filter(has_room);
    let mut name = [subject.clone()].into_iter().chain(cause.clone().or(stated.clone())).collect::<Vec<_>>().join("_");
    // An outcome that is not the ordinary one needs its reason, and so does each test after an operation's first.
    let is_first = !others.iter().any(|other| other.place(catalog) < first.place(catalog));
    let mut needs_one =
        cause.is_none() && (!is_first || first.selected.raised.is_some() || (group.len() == 1 && !peers.is_empty()));
    needs_one |= cause.is_none() && !others.is_empty() && group.iter().all(|test| outcomes::is_empty(test));
    needs_one &= !is_request || !peers.is_empty() || qualifiers[..2].iter().any(Option::is_some);
    let telling = qualifiers.into_iter().flatten().map(|qualifier| (qualifier, true));
    for (qualifier, is_telling) in telling.chain(last_resorts.into_iter().flatten().map(|qualifier| (qualifier, false)))
    {
        let qualifier = joined_to(&name, qualifier);
        let says_more = !qualifier.split('_').skip(1).all(|word| name.contains(word));
        if ((needs_one && is_telling) || taken.contains(&name))
            && says_more
            && name.len() + qualifier.len() < MAX_NAME_LENGTH
        {
            name = format!("{name}_{qualifier}");
            needs_one = false;
        }
    }
    let numbered = [name.clone()].into_iter().chain((2..).map(|count| format!("{name}_case_{count}")));
    numbered.into_iter().find(|name| !taken.contains(name)).unwrap_or_default()
}

/// Where every test passes a text, that this one does sets nothing apart.
fn takes_other_kinds(catalog: &Catalog, kind: &str, others: &[&TestCase]) -> bool {
    let mut theirs = others.iter().filter_map(|other| conditions::input(catalog, other));
    kind.contains("empty_") || theirs.any(|other| other.replace("empty_", "") != kind)
}

fn role(catalog: &Catalog, test: &TestCase) -> &'static str {
    match catalog.operations[test.op].form {
        Form::Setter(_) => "_setter",
        Form::Construct(_) => "_init",
        _ if matches!(test.selected.case.steps.last(), Some(Step { action: Action::Leave { .. }, .. })) => "_exit",
        _ => "",
    }
}

/// A second `when` or `with` becomes `and`.
fn joined_to(name: &str, qualifier: String) -> String {
    match qualifier.split_once('_') {
        Some((word @ ("when" | "with"), rest)) if name.contains(&format!("_{word}_")) => format!("and_{rest}"),
        _ => qualifier,
    }
}

/// Every row gets an id, or none does.
fn row_ids(catalog: &Catalog, group: &[&TestCase]) -> Vec<Option<String>> {
    let is_short = |value: &&Value| match value {
        Value::Dict(_) => false,
        _ => value.as_text().is_none_or(|text| text.len() <= SHORT_TEXT),
    };
    let speaks_for_itself = group.iter().all(|test| test.selected.case.values().iter().all(is_short));
    let mut taken = BTreeSet::new();
    let ids = group.iter().map(|test| {
        let others: Vec<&TestCase> = group.iter().copied().filter(|other| other.key != test.key).collect();
        let options = conditions::options(catalog, &[test], &others);
        conditions::labels(catalog, &[test], &others).into_iter().chain(options).find(|id| taken.insert(id.clone()))
    });
    let ids: Option<Vec<String>> = ids.collect();
    ids.filter(|_| !speaks_for_itself).map_or(vec![None; group.len()], |ids| ids.into_iter().map(Some).collect())
}
