//! Describes the project to a model that is to write a specification or its bodies.

use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};
use testcraft_feature::specification::Specification;

use crate::client::Client;
use crate::render::bug;
use crate::server::Server;
use crate::side::Side;
use crate::{Project, Refusal};

const MAX_LISTED: usize = 60;
const PARAGRAPHS: [(&str, &str); 2] = [
    ("description", include_str!("../templates/overview/description.md")),
    ("conventions", include_str!("../templates/overview/conventions.md")),
];

/// The value of `project` in the prompt templates: the stack, how bodies are written for it, and what exists already.
pub fn overview(project: &Project, specification: &Specification) -> Result<Value, Refusal> {
    let (server, client) = match (Server::find(project, specification), Client::find(project, specification)) {
        (Err(refusal), Err(_)) => return Err(refusal),
        (server, client) => (server.ok(), client.ok()),
    };
    let side = |side: &Side| {
        let packages: Vec<_> = side.tools.declared.iter().take(MAX_LISTED).collect();
        json!({ "is_typed": side.dialect().is_typed, "packages": packages })
    };
    let endpoints = server.iter().flat_map(|server| server.endpoints(project)).take(MAX_LISTED).map(|endpoint| {
        let guard = endpoint.authentication.as_ref().map(|name| format!(", behind {name}")).unwrap_or_default();
        format!("{} {} in {}{guard}", endpoint.method, endpoint.path, endpoint.at.file)
    });
    let tables = project.map.tables.iter().take(MAX_LISTED).map(|table| {
        let columns: Vec<String> =
            table.columns.iter().map(|column| format!("{} {}", column.name, column.kind)).collect();
        format!("{}({})", table.name, columns.join(", "))
    });
    let mut overview = json!({
        "stack": server.as_ref().map(|server| server.framework.to_string()),
        "server": server.as_ref().map(|server| side(&server.side)),
        "client": client.as_ref().map(|client| side(&client.side)),
        "endpoints": endpoints.collect::<Vec<_>>(),
        "tables": tables.collect::<Vec<_>>(),
    });
    let mut environment = Environment::new();
    environment.set_syntax(minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).build().map_err(bug)?);
    for (name, template) in PARAGRAPHS {
        overview[name] = environment.render_str(template, Serde(&overview)).map_err(bug)?.trim_end().into();
    }
    Ok(overview)
}
