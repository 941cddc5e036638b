//! Specifications that cannot be planned.

use super::{Files, specification};

#[test]
fn what_cannot_be_planned_is_refused_with_its_place() {
    let files = Files::fixture("fastapi_app");
    for (parts, message) in [
        ("resource: {}", "unknown field `resource`"),
        ("resources: {project: {fields: {a: text}}}", "the table projects exists already"),
        ("resources: {note: {fields: {a: {references: people}}}}", "notes.a refers to people"),
        ("resources: {note: {fields: {class: text}}}", "`class` is reserved"),
        ("tables: {a: {columns: {b: {references: b}}}, b: {columns: {a: {references: a}}}}", "in a circle"),
        (
            "api: {a: {endpoints: {b: {path: /api/projects}}}}",
            "GET /api/projects exists already, at app/routers/projects.py",
        ),
        ("api: {reports: {endpoints: {b: {path: /b}}}}", "app/routers/reports.py cannot be created"),
        ("api: {a: {endpoints: {b: {path: /b, response: Missing}}}}", "the type Missing is not among"),
        ("api: {a: {endpoints: {b: {path: /b, middleware: [guard]}}}}", "the middleware \"guard\" is not"),
        ("middleware: {a: {applies_to: [/api/none]}}", "no endpoint under /api/none"),
        ("components: {A: {}}", "renders a React application"),
        ("edits: [{path: ../x, operation: append, content: x}]", "not a path inside the repository"),
    ] {
        let refusal = files.plan(&format!("name: x\n{parts}")).unwrap_err();
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn a_resource_needs_a_known_server() {
    let refusal = Files::default().with("cart.py", "total = 0\n").plan(&specification("tasks.yaml")).unwrap_err();
    assert!(refusal.contains("no Fastify or FastAPI"), "{refusal}");
}
