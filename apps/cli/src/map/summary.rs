//! Prints the map as tables.

use std::collections::BTreeMap;

use testcraft_domain::{Language, RepoPath, count};
use testcraft_map::model::{ApiCall, Context, Endpoint, EventChannel, ImportTarget, ProjectMap, Query, Reach, Table};

use crate::layout::{listed, table};

const MAX_ROWS: usize = 20;
const MAX_OF_A_CYCLE: usize = 5;

pub(crate) fn summary(map: &ProjectMap, shows_all: bool) -> String {
    if map.files.is_empty() && map.tables.is_empty() {
        return "There is no Python, JavaScript, TypeScript or Go here.\n".into();
    }
    let most = if shows_all { usize::MAX } else { MAX_ROWS };
    let (callers, mut queries) = (map.callers(), map.queries_by_table());
    let strays = queries.pop().unwrap_or_default();
    let cycle = |files: &Vec<RepoPath>| [listed(files, if shows_all { usize::MAX } else { MAX_OF_A_CYCLE })];
    let components =
        map.components.iter().map(|part| [part.name.clone(), part.at.to_string(), count(part.uses.len(), "use")]);
    let sections = [
        section("Cycles", most, map.cycles.iter().map(cycle)),
        section("Endpoints", most, map.endpoints.iter().zip(&callers).map(endpoint_row)),
        section("Tables", most, map.tables.iter().zip(&queries).map(table_row)),
        section("Events", most, map.events.iter().map(event_row)),
        section("Components", most, components),
        section("Contexts", most, map.contexts.iter().map(context_row)),
        section("Leading nowhere", most, leading_nowhere(map, &strays)),
        section("Unknown", most, map.unknowns.iter().map(|unknown| [unknown.at.to_string(), unknown.reason.clone()])),
    ];
    heading(map) + &sections.concat()
}

fn endpoint_row((endpoint, calls): (&Endpoint, &Vec<&ApiCall>)) -> [String; 5] {
    let Endpoint { method, path, at, authentication, .. } = endpoint;
    let mut notes = Vec::from_iter(authentication.iter().map(|guard| format!("guarded by {guard}")));
    notes.extend((!endpoint.is_served()).then(|| "not mounted".into()));
    [method.clone(), path.clone(), at.to_string(), count(calls.len(), "caller"), notes.join(", ")]
}

fn table_row((table, queries): (&Table, &Vec<&Query>)) -> [String; 4] {
    let asked = if queries.len() == 1 { "1 query".into() } else { format!("{} queries", queries.len()) };
    [table.name.clone(), table.at.to_string(), count(table.columns.len(), "column"), asked]
}

fn event_row(EventChannel { name, emitters, listeners, .. }: &EventChannel) -> [String; 4] {
    let first = emitters.first().or(listeners.first()).map(|site| site.at.to_string()).unwrap_or_default();
    [name.clone(), first, count(emitters.len(), "emitter"), count(listeners.len(), "listener")]
}

fn context_row(Context { name, at, providers, consumers, .. }: &Context) -> [String; 4] {
    [name.clone(), at.to_string(), count(providers.len(), "provider"), count(consumers.len(), "consumer")]
}

fn leading_nowhere(map: &ProjectMap, strays: &[&Query]) -> impl Iterator<Item = [String; 2]> {
    let imports = map.files.iter().flat_map(|(path, file)| file.imports.iter().map(move |import| (path, import)));
    let lost = imports.filter(|(_, import)| import.target == ImportTarget::Missing);
    let lost =
        lost.map(|(path, import)| [format!("{path}:{}", import.line), format!("no module {}", import.specifier)]);
    let unserved = map.calls.iter().filter(|call| matches!(call.reach, Reach::Nothing | Reach::OtherMethods(_)));
    let unserved = unserved.map(|call| {
        [call.at.to_string(), format!("no endpoint {} {}", call.method.as_deref().unwrap_or("for"), call.path)]
    });
    lost.chain(unserved).chain(strays.iter().map(|query| [query.at.to_string(), format!("no table {}", query.table)]))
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
    let rest = (rows.len() > most).then(|| format!("  and {} more, which --all lists\n", rows.len() - most));
    match rows.len() {
        0 => String::new(),
        all => format!("\n{title} ({all})\n{}{}", table("  ", rows.into_iter().take(most)), rest.unwrap_or_default()),
    }
}
