//! Checks requests against endpoints, queries against tables, events against listeners, and components against uses.

use testcraft_feature::Severity::Warning;

use super::problem::{Problem, blocker_if};
use crate::codebase::{File, is_test};
use crate::data::is_migration;
use crate::model::{ApiCall, Endpoint, EventChannel, Field, FieldKind, Named, ProjectMap, Query, Reach, Shape, Table};
use crate::program::Program;
use crate::syntax::Node;

/// The fields that a response has when the request fails.
const ERROR_FIELDS: [&str; 6] = ["error", "errors", "message", "detail", "code", "statusCode"];

pub(super) fn problems(program: &Program, map: &ProjectMap) -> Vec<Problem> {
    // Where no table is defined, the schema is kept somewhere else.
    let has_schema = map.tables.iter().any(|table| !is_test(&table.at.file))
        || program.drops_tables.get()
        || program.codebase.deleted.iter().any(is_migration);
    let sees_tables = has_schema && program.sees_all_tables.get();
    // Knex can be told to change the case of every name.
    let mut nodes = program.scripts().filter_map(File::root).flat_map(Node::all);
    let is_literal = !nodes.any(|node| matches!(node.text(), "wrapIdentifier" | "knexSnakeCaseMappers"));
    let mut problems = served(map, program.sees_all_routes());
    problems.extend(map.calls.iter().flat_map(|call| of_call(map, call)));
    let of_queries = map.queries.iter().flat_map(|query| of_query(map, query, sees_tables, is_literal));
    let of_tables = map.tables.iter().flat_map(|table| of_table(map, table, sees_tables));
    problems.extend(of_queries.chain(of_tables).map(Problem::of_the_schema));
    problems.extend(map.events.iter().flat_map(of_event));
    problems.extend(of_react(map));
    problems
}

fn title(endpoint: &Endpoint) -> String {
    format!("{} {}", endpoint.method, endpoint.path)
}

fn served(map: &ProjectMap, sees_routes: bool) -> Vec<Problem> {
    let real: Vec<&Endpoint> = map.endpoints.iter().filter(|endpoint| !is_test(&endpoint.at.file)).collect();
    let has_application =
        map.routers.iter().any(|router| router.is_application) || real.iter().any(|endpoint| endpoint.is_served());
    let mut problems = Vec::new();
    for (position, endpoint) in real.iter().enumerate() {
        let is_twin = |other: &&&Endpoint| {
            (&other.path, &other.method, &other.root) == (&endpoint.path, &endpoint.method, &endpoint.root)
        };
        match (&endpoint.root, real[..position].iter().find(is_twin)) {
            (Some(root), _) if !root.is_application && has_application && sees_routes => {
                let message = format!("the routes of {} are never served: no application mounts it", root.name);
                problems.push(Problem::new(Warning, "not_mounted", &root.at, &root.name, message));
            }
            (_, Some(twin)) if endpoint.is_path_known() => {
                let message = format!("{} is defined twice", title(endpoint));
                let problem = Problem::new(Warning, "duplicate_endpoint", &endpoint.at, &title(endpoint), message);
                problems.push(problem.beside(&twin.at));
            }
            _ => {}
        }
    }
    problems
}

fn of_call(map: &ProjectMap, call: &ApiCall) -> Vec<Problem> {
    let (asked, in_test) =
        (format!("{} {}", call.method.as_deref().unwrap_or("a request to"), call.path), is_test(&call.at.file));
    let problem = |rule, is_certain: bool, subject: &str, message| {
        Problem::new(blocker_if(is_certain && !in_test), rule, &call.at, &format!("{asked} {subject}"), message)
    };
    let at =
        |positions: &[usize]| positions.iter().filter_map(|position| map.endpoints.get(*position)).collect::<Vec<_>>();
    let endpoints = match &call.reach {
        Reach::External => return Vec::new(),
        Reach::Unknown if in_test => return Vec::new(),
        Reach::Unknown => {
            let message = format!("it cannot be told whether anything serves {asked}");
            return vec![problem("unknown_endpoint", false, "", message)];
        }
        Reach::Nothing => {
            let problem = problem("missing_endpoint", true, "", format!("no endpoint serves {asked}"));
            return vec![problem.near(&call.path, map.endpoints.iter().map(|endpoint| endpoint.path.as_str()))];
        }
        Reach::OtherMethods(others) => {
            let methods: Vec<&str> = at(others).iter().map(|endpoint| endpoint.method.as_str()).collect();
            let message = format!("no endpoint serves {asked}: that path takes {}", methods.join(", "));
            let problem = problem("wrong_method", true, "", message);
            return at(others).first().map(|endpoint| problem.beside(&endpoint.at)).into_iter().collect();
        }
        Reach::Endpoints(found) => at(found),
    };
    let ([endpoint], false) = (endpoints.as_slice(), in_test) else { return Vec::new() };
    let (name, mut problems) = (title(endpoint), Vec::new());
    for field in lacking(&endpoint.body, &call.body) {
        let message = format!("{name} requires {}, which the request does not send", field.name);
        problems.push(problem("missing_field", true, &field.name, message));
    }
    for sent in &call.body.fields {
        match endpoint.body.field(&sent.name) {
            None if endpoint.body.is_complete => {
                let message = format!("{name} does not take {}", sent.name);
                problems
                    .push(problem("unknown_field", false, &sent.name, message).near(&sent.name, endpoint.body.names()));
            }
            Some(taken) if clashes(taken.kind, sent.kind) => {
                let message = format!("{name} takes {} as {}, and is sent {}", taken.name, taken.kind, sent.kind);
                problems.push(problem("wrong_type", false, &taken.name, message));
            }
            _ => {}
        }
    }
    for read in call.reads.iter().filter(|read| endpoint.response.lacks(read) && !ERROR_FIELDS.contains(&read.as_str()))
    {
        let message = format!("it reads {read}, which {name} does not answer with");
        problems.push(problem("missing_response_field", false, read, message).near(read, endpoint.response.names()));
    }
    if let (Some(guard), Some(false)) = (&endpoint.authentication, call.sends_credentials) {
        let message = format!("{name} is guarded by {guard}, and the request sends no credentials");
        let hint = "unless a cookie carries them, add an Authorization header";
        problems.push(problem("missing_credentials", false, "", message).hint(hint));
    }
    let mut problems: Vec<Problem> = problems.into_iter().map(|problem| problem.beside(&endpoint.at)).collect();
    if !call.handles_errors {
        problems.push(problem("unhandled_error", false, "", format!("nothing here notices if {asked} fails")));
    }
    problems
}

/// The fields that one side requires, and the other certainly does not give.
fn lacking<'s>(wanted: &'s Shape, given: &'s Shape) -> impl Iterator<Item = &'s Field> {
    wanted.fields.iter().filter(|field| field.is_required && given.lacks(&field.name))
}

fn clashes(wanted: FieldKind, given: FieldKind) -> bool {
    ![wanted, given].contains(&FieldKind::Unknown)
        && wanted != given
        && (wanted, given) != (FieldKind::Number, FieldKind::Integer)
}

fn of_query(map: &ProjectMap, query: &Query, sees_tables: bool, is_literal: bool) -> Vec<Problem> {
    // A migration meets the schema as it was then, and a test may make tables of its own.
    if is_migration(&query.at.file) || testcraft_feature::is_a_ledger(&query.table) {
        return Vec::new();
    }
    let is_certain = is_literal && !is_test(&query.at.file);
    let problem = |rule, holds: bool, subject: &str, message| {
        Problem::new(blocker_if(holds && is_certain), rule, &query.at, subject, message)
    };
    let Some(table) = map.table(&query.table) else {
        let message = format!("it uses the table {}, which no migration or model defines", query.table);
        let known = map.tables.iter().map(|table| table.name.as_str());
        return vec![problem("missing_table", sees_tables, &query.table, message).near(&query.table, known)];
    };
    let mut problems = Vec::new();
    for name in query.columns.iter().filter(|name| table.column(name).is_none()) {
        let (subject, message) =
            (format!("{}.{name}", table.name), format!("the table {} has no column {name}", table.name));
        let problem = problem("missing_column", table.is_complete && sees_tables, &subject, message);
        problems.push(problem.beside(&table.at).near(name, table.columns.iter().map(|column| column.name.as_str())));
    }
    let is_given = |name: &str| query.columns.iter().any(|given| given.eq_ignore_ascii_case(name));
    for column in &table.columns {
        if query.lists_all_columns && column.is_required && !is_given(&column.name) {
            let subject = format!("{}.{}", table.name, column.name);
            let message = format!("the insert leaves out {subject}, which is not null and has no default");
            problems.push(problem("missing_value", false, &subject, message).beside(&column.at));
        }
    }
    problems
}

fn of_table(map: &ProjectMap, table: &Table, sees_tables: bool) -> Vec<Problem> {
    let mut problems = Vec::new();
    for column in &table.columns {
        let subject = format!("{}.{}", table.name, column.name);
        if let Some(other) = column.references.as_ref().filter(|other| map.table(other).is_none()) {
            let message = format!("{subject} refers to the table {other}, which no migration or model defines");
            problems.push(Problem::new(blocker_if(sees_tables), "missing_table", &column.at, other, message));
        }
        if column.is_only_in_model {
            let message = format!("the model has the column {subject}, which no migration gives the table");
            let is_certain = table.is_complete && sees_tables && is_migration(&table.at.file);
            let problem = Problem::new(blocker_if(is_certain), "unmigrated_column", &column.at, &subject, message);
            problems.push(problem.beside(&table.at));
        }
    }
    let is_migrated =
        |other: &Table| !other.models.is_empty() && other.migrations.iter().any(|at| is_migration(&at.file));
    if table.migrations.is_empty() && !is_test(&table.at.file) && map.tables.iter().any(is_migrated) {
        let message = format!("no migration creates the table {}, as one does for other models", table.name);
        problems.push(Problem::new(Warning, "unmigrated_table", &table.at, &table.name, message));
    }
    problems
}

fn of_event(channel: &EventChannel) -> Vec<Problem> {
    let (name, mut problems) = (&channel.name, Vec::new());
    for site in channel.listeners.iter().filter(|_| channel.emitters.is_empty()) {
        problems.push(Problem::new(Warning, "never_emitted", &site.at, name, format!("nothing emits {name}")));
    }
    for site in channel.emitters.iter().filter(|_| channel.listeners.is_empty()) {
        problems.push(Problem::new(Warning, "never_heard", &site.at, name, format!("nothing listens to {name}")));
    }
    for (listener, emitter) in
        channel.listeners.iter().flat_map(|listener| channel.emitters.iter().map(move |other| (listener, other)))
    {
        let is_one_bus = listener.bus.is_some() && listener.bus == emitter.bus;
        let is_apart = listener.bus.is_some() && emitter.bus.is_some() && !is_one_bus;
        for field in lacking(&listener.payload, &emitter.payload).filter(|_| !is_apart && !is_test(&emitter.at.file)) {
            let message = format!("a listener of {name} reads {}, which this payload lacks", field.name);
            // One emitter of several may leave out what the listener can do without.
            let is_certain = is_one_bus && channel.emitters.iter().all(|emitter| emitter.payload.lacks(&field.name));
            let subject = format!("{name} {} {}", field.name, listener.at.file);
            let problem = Problem::new(blocker_if(is_certain), "missing_payload_field", &emitter.at, &subject, message);
            problems.push(problem.beside(&listener.at).near(&field.name, emitter.payload.names()));
        }
    }
    problems
}

fn of_react(map: &ProjectMap) -> Vec<Problem> {
    let mut problems = Vec::new();
    for component in &map.components {
        for used in &component.uses {
            let severity = blocker_if(used.at.file.name().ends_with(".tsx"));
            for prop in lacking(&component.props, &used.props) {
                let message = format!("{} requires the prop {}", component.name, prop.name);
                let problem = Problem::new(severity, "missing_prop", &used.at, &message, message.clone());
                problems.push(problem.beside(&component.at));
            }
        }
    }
    for context in map.contexts.iter().filter(|context| context.providers.is_empty()) {
        let message = format!("{} is read, and nothing provides it", context.name);
        let problem = |consumer: &Named| Problem::new(Warning, "no_provider", &consumer.at, &context.name, message);
        problems.extend(context.consumers.first().map(problem));
    }
    problems
}
