//! What `map` prints.

mod diagram;
mod document;
mod summary;

use testcraft_domain::map::{ApiCall, ProjectMap, Query, Reach};

pub(crate) use self::diagram::diagram;
pub(crate) use self::document::Document;
pub(crate) use self::summary::summary;

/// For each endpoint, the calls that reach it.
fn callers(map: &ProjectMap) -> Vec<Vec<&ApiCall>> {
    let mut callers = vec![Vec::new(); map.endpoints.len()];
    for call in &map.calls {
        if let Reach::Endpoints(positions) = &call.reach {
            positions.iter().for_each(|position| callers[*position].push(call));
        }
    }
    callers
}

/// For each table, its queries; then those on a table that is not defined.
fn queries(map: &ProjectMap) -> Vec<Vec<&Query>> {
    let names: Vec<String> = map.tables.iter().map(|table| table.name.to_lowercase()).collect();
    let mut queries = vec![Vec::new(); names.len() + 1];
    for query in &map.queries {
        queries[names.binary_search(&query.table.to_lowercase()).unwrap_or(names.len())].push(query);
    }
    queries
}
