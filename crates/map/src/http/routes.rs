//! Finds the routes that are added to routers, by a call or a decorator.

use super::contract::guard;
use super::routers::Routers;
use super::{Route, VERBS};
use crate::model::{ANY_METHOD, Endpoint, Framework};
use crate::program::Program;
use crate::syntax::{Kind, Node};
use crate::values::is_known;

const OTHER_WORDS: [&str; 10] = [
    "all",
    "any",
    "route",
    "api_route",
    "add_api_route",
    "add_url_rule",
    "handle",
    "handlefunc",
    "method",
    "methodfunc",
];
const HOOKS: [&str; 4] = ["onRequest", "preHandler", "preValidation", "dependencies"];

pub(super) fn endpoints<'a>(program: &Program<'a>, routers: &Routers<'_, 'a>) -> Vec<Endpoint> {
    let mut endpoints = Vec::new();
    for call in program.sources.iter().flat_map(|file| file.calls()) {
        let Some((router, route, paths)) = route(program, routers, call) else { continue };
        for path in paths {
            let chains = routers.mount_chains(router, call, &path);
            endpoints.extend(chains.iter().flat_map(|chain| route.endpoints(program, chain, &path)));
        }
    }
    endpoints
}

fn route<'a>(
    program: &Program<'a>,
    routers: &Routers<'_, 'a>,
    call: Node<'a>,
) -> Option<(Node<'a>, Route<'a>, Vec<String>)> {
    let written = call.word();
    let word = *VERBS.iter().chain(&OTHER_WORDS).find(|word| word.eq_ignore_ascii_case(written))?;
    let Some(router) = routers.of(call.receiver()?) else {
        note_stray(program, call);
        return None;
    };
    let (framework, decorated) = (routers.framework(router)?, call.under(Kind::Decorator).and_then(Node::parent));
    let mut arguments: Vec<Node> = call.arguments().collect();
    let mut methods = match word {
        "method" | "methodfunc" | "handle" if arguments.len() > 2 => vec![go_method(program, arguments.remove(0))],
        _ if VERBS.contains(&word) => vec![word.to_owned()],
        _ => match (
            program.any_setting(call, &["methods", "method"]),
            call.onwards().find(|link| link.word() == "Methods"),
        ) {
            (Some(listed), _) => program.texts(listed),
            (None, Some(chained)) => chained.arguments().map(|argument| go_method(program, argument)).collect(),
            (None, None) => vec![if call.file.is_python() { "GET" } else { ANY_METHOD }.into()],
        },
    };
    let named_path = program.any_setting(call, &["path", "rule", "url"]);
    let mut paths = match named_path.filter(|_| call.file.is_python() || word == "route") {
        Some(named) => vec![program.text(named)],
        // Express's `route(path).get(handler)`.
        None if router.is(Kind::Call) && router.word() == "route" => vec![String::new()],
        None if arguments.is_empty() || (word == "route" && !call.file.is_python()) => return None,
        None => program.texts(arguments.remove(0)),
    };
    if let Some((method, path)) =
        paths.first().filter(|_| call.file.is_go()).and_then(|pattern| pattern.split_once(' '))
    {
        (methods, paths) = (vec![method.to_owned()], vec![path.trim().to_owned()]);
    }
    let named = ["handler", "endpoint", "view_func"]
        .iter()
        .filter_map(|key| program.setting(call, key))
        .find(|value| !value.is(Kind::Text));
    let given = if framework == Framework::Echo { arguments.first() } else { arguments.last() };
    let handler = decorated.or(named).or(given.copied()).or_else(|| call.called()?.argument(0))?;
    if routers.of(handler).is_some() || handler.word() == "StripPrefix" {
        return None;
    }
    methods.iter_mut().filter(|method| !is_known(method)).for_each(|method| *method = ANY_METHOD.into());
    // A pattern that ends with a slash takes everything below it.
    if framework == Framework::NetHttp {
        paths.iter_mut().filter(|path| path.ends_with('/')).for_each(|path| path.push('*'));
    }
    let hooks = HOOKS.iter().filter_map(|key| program.setting(call, key));
    let wrappers = std::iter::successors(Some(handler), |wrapper| wrapper.argument(0))
        .filter(|wrapper| wrapper.is(Kind::Call) && wrapper.argument(0).is_some());
    let decorators = decorated
        .into_iter()
        .flat_map(Node::decorators)
        .filter(|decorator| decorator.receiver().is_none_or(|receiver| routers.of(receiver).is_none()));
    let middleware = arguments
        .iter()
        .copied()
        .filter(|argument| *argument != handler && program.made(*argument, Kind::Object).is_none());
    let guard = hooks
        .chain(middleware)
        .chain(decorators)
        .chain(wrappers.filter_map(Node::first))
        .find_map(|candidate| guard(program, candidate));
    Some((router, Route { at: call, framework, methods, handler: Some(handler), guard }, paths))
}

/// `"GET"` or `http.MethodGet`.
fn go_method<'a>(program: &Program<'a>, node: Node<'a>) -> String {
    node.word().strip_prefix("Method").map_or_else(|| program.text(node), str::to_owned)
}

/// Notes a call that looks like a route, on something that is not known to be a router.
fn note_stray<'a>(program: &Program<'a>, call: Node<'a>) {
    let Some(path) = call.argument(0).filter(|argument| argument.is(Kind::Text) && argument.text().starts_with('/'))
    else {
        return;
    };
    let is_decorator = call.under(Kind::Decorator).is_some();
    let has_handler = || {
        !call.file.is_python()
            && call.arguments().last().is_some_and(|argument| program.made(argument, Kind::Function).is_some())
    };
    if is_decorator || has_handler() {
        let reason = "this looks like a route, of a router that cannot be followed";
        program.unseen_routes(call.location(), path.text(), reason);
    }
}
