//! Prints the map as tables.

use std::collections::BTreeMap;

use testcraft_domain::{Language, RepoPath, count};
use testcraft_map::model::{ApiCall, Endpoint, ImportTarget, ProjectMap, Reach, Table};

use crate::summary::table;

const MAX_ROWS: usize = 20;
const MAX_OF_A_CYCLE: usize = 5;

pub(crate) fn summary(map: &ProjectMap, shows_all: bool) -> String {
    if map.files.is_empty() && map.tables.is_empty() {
        return "There is no Python, JavaScript, TypeScript or Go here.\n".into();
    }
    let most = if shows_all { usize::MAX } else { MAX_ROWS };
    let (callers, mut queries) = (map.callers(), map.queries_by_table());
    let strays = queries.pop().unwrap_or_default();
    let cycle = |files: &Vec<RepoPath>| {
        let shown: Vec<&str> =
            files.iter().take(if shows_all { usize::MAX } else { MAX_OF_A_CYCLE }).map(RepoPath::as_str).collect();
        [shown.join(", ")
            + &if shown.len() < files.len() {
                format!(" and {} more", files.len() - shown.len())
            } else {
                String::new()
            }]
    };
    let endpoint = |(endpoint, calls): (&Endpoint, &Vec<&ApiCall>)| {
        let guard = endpoint.authentication.as_ref().map(|guard| format!("guarded by {guard}"));
        let notes: Vec<String> =
            guard.into_iter().chain((!endpoint.is_served()).then(|| "not mounted".into())).collect();
        [
            endpoint.method.clone(),
            endpoint.path.clone(),
            endpoint.at.to_string(),
            count(calls.len(), "caller"),
            notes.join(", "),
        ]
    };
    let stored = |(table, queries): (&Table, &Vec<_>)| {
        let asked = if queries.len() == 1 { "1 query".into() } else { format!("{} queries", queries.len()) };
        [table.name.clone(), table.at.to_string(), count(table.columns.len(), "column"), asked]
    };
    let events = map.events.iter().map(|channel| {
        let first = channel
            .emitters
            .iter()
            .chain(&channel.listeners)
            .next()
            .map(|site| site.at.to_string())
            .unwrap_or_default();
        [
            channel.name.clone(),
            first,
            count(channel.emitters.len(), "emitter"),
            count(channel.listeners.len(), "listener"),
        ]
    });
    let components = map
        .components
        .iter()
        .map(|component| [component.name.clone(), component.at.to_string(), count(component.uses.len(), "use")]);
    let contexts = map.contexts.iter().map(|context| {
        [
            context.name.clone(),
            context.at.to_string(),
            count(context.providers.len(), "provider"),
            count(context.consumers.len(), "consumer"),
        ]
    });
    let imports = map.files.iter().flat_map(|(path, file)| file.imports.iter().map(move |import| (path, import)));
    let lost = imports.filter(|(_, import)| import.target == ImportTarget::Missing);
    let unserved = map.calls.iter().filter(|call| matches!(call.reach, Reach::Nothing | Reach::OtherMethods(_)));
    let unmatched = (lost
        .map(|(path, import)| [format!("{path}:{}", import.line), format!("no module {}", import.specifier)]))
    .chain(unserved.map(|call| {
        [call.at.to_string(), format!("no endpoint {} {}", call.method.as_deref().unwrap_or("for"), call.path)]
    }))
    .chain(strays.iter().map(|query| [query.at.to_string(), format!("no table {}", query.table)]));
    let sections = [
        section("Cycles", most, map.cycles.iter().map(cycle)),
        section("Endpoints", most, map.endpoints.iter().zip(&callers).map(endpoint)),
        section("Tables", most, map.tables.iter().zip(&queries).map(stored)),
        section("Events", most, events),
        section("Components", most, components),
        section("Contexts", most, contexts),
        section("Leading nowhere", most, unmatched),
        section("Unknown", most, map.unknowns.iter().map(|unknown| [unknown.at.to_string(), unknown.reason.clone()])),
    ];
    heading(map) + &sections.concat()
}

fn heading(map: &ProjectMap) -> String {
    let mut languages: BTreeMap<&str, usize> = BTreeMap::new();
    for file in map.files.values() {
        let name = match file.language {
            Language::Python => "Python",
            Language::Go => "Go",
            Language::JavaScript | Language::Other => "JS/TS",
        };
        *languages.entry(name).or_default() += 1;
    }
    let languages: Vec<String> = languages.iter().map(|(name, files)| count(*files, &format!("{name} file"))).collect();
    let imports = count(map.files.values().map(|file| file.imported().len()).sum(), "import");
    let totals = [
        format!("{imports} between them"),
        count(map.files.values().map(|file| file.exports.len()).sum(), "export"),
        count(map.cycles.len(), "cycle"),
    ];
    [languages, totals.to_vec()].concat().join(" · ") + "\n"
}

fn section<const N: usize>(title: &str, most: usize, rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.collect();
    let rest = rows
        .len()
        .checked_sub(most)
        .filter(|rest| *rest > 0)
        .map(|rest| format!("  and {rest} more, which --all lists\n"));
    match rows.len() {
        0 => String::new(),
        all => format!("\n{title} ({all})\n{}{}", table("  ", rows.into_iter().take(most)), rest.unwrap_or_default()),
    }
}
