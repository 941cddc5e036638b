//! Finds what an endpoint takes, what it returns, and what guards it.

use super::Route;
use crate::model::{Endpoint, FieldKind, Framework, Shape};
use crate::program::Program;
use crate::syntax::{Kind, Node};
use crate::values::{accesses, has_word, lacks_default, merged, named_fields, reads};

const GUARD_WORDS: [&str; 14] = [
    "auth",
    "authenticate",
    "authenticated",
    "authentication",
    "authorize",
    "authorized",
    "authorization",
    "jwt",
    "bearer",
    "protect",
    "protected",
    "oauth2",
    "permission",
    "superuser",
];
const GUARD_PAIRS: [(&str, &str); 9] = [
    ("login", "required"),
    ("token", "required"),
    ("current", "user"),
    ("require", "user"),
    ("require", "login"),
    ("require", "admin"),
    ("verify", "token"),
    ("api", "key"),
    ("logged", "in"),
];
const NO_GUARD_WORDS: [&str; 10] =
    ["csrf", "not", "optional", "initialize", "limiter", "limit", "router", "routes", "service", "repository"];

/// The name of a middleware, dependency or decorator, if its name or its code shows that it authenticates.
pub(super) fn guard<'a>(program: &Program<'a>, node: Node<'a>) -> Option<String> {
    program.step(|| {
        if let Some(list) = program.made(node, Kind::List) {
            return list.children().find_map(|item| guard(program, item));
        }
        if node.is(Kind::Call) && matches!(node.word(), "Depends" | "Security" | "UseGuards" | "permission_classes") {
            return node.arguments().find_map(|argument| guard(program, argument));
        }
        let (name, function) = (node.dotted(), program.function(node).filter(|_| !node.is(Kind::Object)));
        let has = |words: &[&str]| has_word(&name, words);
        let refuses =
            |inner: Node| matches!(inner.text(), "jwtVerify" | "401" | "HTTP_401_UNAUTHORIZED" | "StatusUnauthorized");
        let needs = |dependent: Node<'a>| {
            let mut needed = dependent.each(Kind::Parameter).filter_map(|parameter| dependency(program, parameter));
            needed.any(|needed| guard(program, needed).is_some())
        };
        let guards = has(&GUARD_WORDS)
            || GUARD_PAIRS.iter().any(|(first, second)| has(&[first]) && has(&[second]))
            || function.is_some_and(|function| function.all().any(refuses) || needs(function));
        let shown = || if name.is_empty() { format!("a function at line {}", node.line()) } else { name.clone() };
        (guards && !has(&NO_GUARD_WORDS)).then(shown)
    })
}

pub(super) fn add<'a>(program: &Program<'a>, route: &Route<'a>, function: Option<Node<'a>>, endpoint: &mut Endpoint) {
    match (route.framework, function) {
        (Framework::FastApi, Some(function)) => fastapi(program, route, function, endpoint),
        (Framework::Nest, Some(function)) => {
            let is_body = |parameter: &Node| {
                parameter.decorators().any(|decorator| decorator.word() == "Body" && decorator.argument(0).is_none())
            };
            let declared = function.each(Kind::Parameter).find(is_body).and_then(Node::annotation);
            endpoint.body = declared.map(|annotation| program.declared(annotation)).unwrap_or_default();
        }
        (Framework::Flask, Some(function)) => endpoint.response = answered(program, function.returns()),
        (Framework::Express | Framework::Fastify, _) => {
            function.into_iter().for_each(|function| script_handler(program, function, endpoint));
            let schema = program.setting(route.at, "schema");
            schema.into_iter().for_each(|schema| fastify_schema(program, schema, endpoint));
        }
        _ => {}
    }
}

/// The `Depends(…)` of a parameter: its default, or within its type.
fn dependency<'a>(program: &Program<'a>, parameter: Node<'a>) -> Option<Node<'a>> {
    let alias = parameter.annotation().and_then(|annotation| program.made(annotation, Kind::Index));
    let mut calls = [parameter].into_iter().chain(alias).flat_map(|node| node.within(Kind::Call));
    calls.find(|call| matches!(call.word(), "Depends" | "Security"))
}

fn fastapi<'a>(program: &Program<'a>, route: &Route<'a>, function: Node<'a>, endpoint: &mut Endpoint) {
    let mut bodies = Vec::new();
    for parameter in function.each(Kind::Parameter) {
        if let Some(needed) = dependency(program, parameter) {
            endpoint.authentication = endpoint.authentication.take().or_else(|| guard(program, needed));
            continue;
        }
        let (Some(name), Some(annotation)) = (parameter.first().map(Node::text), parameter.annotation()) else {
            continue;
        };
        let field = program.field(name, annotation, lacks_default(parameter));
        let source = parameter
            .within(Kind::Call)
            .map(Node::word)
            .find(|word| ["Body", "Form", "File", "Header", "Cookie", "Query"].contains(word));
        match (endpoint.path_parameters.iter_mut().find(|known| known.name == name), source) {
            (Some(known), _) => (known.kind, known.format) = (field.kind, known.format.take().or(field.format)),
            (_, Some("Header" | "Cookie")) => {}
            (_, Some("Body" | "Form" | "File")) => bodies.push(Shape::default()),
            (_, None) if field.kind == FieldKind::Object => bodies.push(program.declared(annotation)),
            _ if field.kind != FieldKind::Unknown || source.is_some() => endpoint.query.push(field),
            _ => {}
        }
    }
    endpoint.body = bodies.pop().filter(|_| bodies.is_empty()).unwrap_or_default();
    let declared = route.at.entry("response_model").or(function.annotation()).map(|model| program.declared(model));
    endpoint.response =
        declared.filter(|shape| !shape.fields.is_empty()).unwrap_or_else(|| answered(program, function.returns()));
    endpoint.status = route.at.entry("status_code").and_then(|status| program.status(status));
}

fn fastify_schema<'a>(program: &Program<'a>, schema: Node<'a>, endpoint: &mut Endpoint) {
    let part = |key| program.option(schema, key).map(|value| program.declared(value));
    endpoint.body = part("body").unwrap_or(std::mem::take(&mut endpoint.body));
    endpoint.query =
        part("querystring").or(part("query")).map_or(std::mem::take(&mut endpoint.query), |shape| shape.fields);
    let declared = part("params").unwrap_or_default().fields;
    for known in &mut endpoint.path_parameters {
        *known = declared.iter().rfind(|field| field.name == known.name).unwrap_or(known).clone();
    }
    let answers = program.option(schema, "response").and_then(|response| program.made(response, Kind::Object));
    if let Some(success) =
        answers.and_then(|answers| answers.each(Kind::Pair).find(|pair| pair.text().starts_with('2')))
    {
        endpoint.status = success.text().parse().ok().or(endpoint.status);
        endpoint.response = success.first().map(|schema| program.declared(schema)).unwrap_or_default();
    }
}

/// What a handler of `(request, reply)` reads and sends.
fn script_handler<'a>(program: &Program<'a>, function: Node<'a>, endpoint: &mut Endpoint) {
    for (part, holder) in function.parameter(0).and_then(Node::first).map(accesses).unwrap_or_default() {
        let parser = holder.under(Kind::Call).filter(|call| matches!(call.word(), "parse" | "safeParse" | "validate"));
        let shape = parser
            .and_then(Node::receiver)
            .map_or_else(|| named_fields(reads(holder)), |schema| program.declared(schema));
        match part {
            "body" if parser.is_some() => endpoint.body = shape,
            "body" if !endpoint.body.is_complete => endpoint.body = merged(std::mem::take(&mut endpoint.body), shape),
            "query" => {
                endpoint.query =
                    merged(Shape { fields: std::mem::take(&mut endpoint.query), is_complete: false }, shape).fields
            }
            "jwtVerify" => endpoint.authentication = endpoint.authentication.take().or(Some(holder.dotted())),
            _ => {}
        }
    }
    let reply = function.parameter(1).and_then(Node::first);
    let is_reply =
        |node: Node| node.backwards().last().and_then(Node::binding).is_some_and(|binding| Some(binding) == reply);
    let status = |sent: Node<'a>| {
        program.status(sent.backwards().find(|link| matches!(link.word(), "status" | "code"))?.argument(0)?)
    };
    let sent = function.within(Kind::Call).filter(|call| matches!(call.word(), "json" | "send") && is_reply(*call));
    let successes: Vec<Node> = sent.filter(|call| status(*call).is_none_or(|status| status < 300)).collect();
    endpoint.status = successes.iter().find_map(|call| status(*call));
    let returned = function.returns().filter(|value| !is_reply(*value));
    endpoint.response = answered(program, successes.iter().filter_map(|call| call.argument(0)).chain(returned));
}

fn answered<'a>(program: &Program<'a>, answers: impl Iterator<Item = Node<'a>>) -> Shape {
    // Flask's `body, status`.
    let body = |answer: Node<'a>| {
        answer.of(Kind::List).filter(|list| list.child(Kind::Number).is_some()).and_then(Node::first).unwrap_or(answer)
    };
    answers.map(|answer| program.given(body(answer))).reduce(merged).unwrap_or_default()
}
