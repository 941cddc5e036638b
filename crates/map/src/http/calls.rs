//! Finds the requests that the code makes, and follows them out through the project's wrappers.

use super::routers::Routers;
use super::{VERBS, paths};
use crate::model::{ApiCall, Reach, Shape, UNKNOWN_PART};
use crate::program::Program;
use crate::syntax::{Kind, Node};
use crate::values::{Value, accesses, has_word, is_known, reads};

const LIBRARIES: [&str; 8] = ["axios", "ky", "got", "superagent", "supertest", "requests", "httpx", "aiohttp"];
const FETCHES: [&str; 6] = ["fetch", "window.fetch", "globalThis.fetch", "node-fetch", "cross-fetch", "undici.fetch"];
const CLIENT_WORDS: [&str; 5] = ["client", "api", "http", "axios", "agent"];
const PATH_WORDS: [&str; 5] = ["path", "url", "endpoint", "route", "resource"];
const CREDENTIALS: [&str; 7] =
    ["authorization", "credentials", "withcredentials", "auth", "cookie", "cookies", "x-api-key"];
const MAX_WRAPPER_DEPTH: usize = 3;

/// A call of an HTTP client library.
#[derive(Clone, Copy)]
struct ClientCall<'a> {
    call: Node<'a>,
    url: Node<'a>,
    /// The method, where the call's name implies one that it does not spell.
    verb: Option<&'a str>,
    /// The call that made the client, with the settings for all its requests.
    client: Option<Node<'a>>,
    /// No client settings can add to the request.
    is_bare: bool,
}

/// All the requests, each with its whole URL as its path, and not yet matched to endpoints.
pub(super) fn all<'a>(program: &Program<'a>, routers: &Routers<'_, 'a>) -> Vec<ApiCall> {
    let mut calls = Vec::new();
    for request in program.calls().filter_map(|call| request(program, routers, call)) {
        follow(program, request, &mut vec![request.call], &mut calls);
    }
    calls.sort_by(|a, b| a.at.cmp(&b.at));
    calls.dedup();
    calls
}

fn request<'a>(program: &Program<'a>, routers: &Routers<'_, 'a>, call: Node<'a>) -> Option<ClientCall<'a>> {
    let (word, url) = (call.word(), call.given(0, "url")?);
    let plain = ClientCall { call, url, verb: None, client: None, is_bare: false };
    let in_options = || Some(ClientCall { url: program.option(url, "url").unwrap_or(url), ..plain });
    if call.file.is_script() && word == "fetch" {
        return FETCHES.contains(&program.callee(call)?.as_str()).then_some(ClientCall { is_bare: true, ..plain });
    }
    if word == "inject" && call.file.is_script() {
        return in_options()
            .filter(|request| request.url != url || (call.receiver().is_some() && program.text(url).starts_with('/')));
    }
    let is_verb = VERBS.contains(&word);
    let sender = if is_verb || word == "request" {
        call.receiver()?
    } else {
        call.first().filter(|callee| call.file.is_script() && callee.is(Kind::Name))?
    };
    if call.under(Kind::Decorator).is_some() {
        return None;
    }
    let value = program.value(sender);
    let client = value.node().and_then(|node| node.of(Kind::Call));
    let library = client.map_or_else(|| value.clone().external(), |maker| program.callee(maker)).unwrap_or_default();
    let is_library = LIBRARIES.contains(&library.split('.').next()?)
        && (is_verb || matches!(library.as_str(), "axios" | "axios.create" | "requests" | "httpx"));
    let is_result = client.is_some_and(|maker| VERBS.contains(&maker.word())) || library.split('.').count() > 2;
    // The project's own client is followed from the library's call within it.
    let is_likely = || {
        let is_named = has_word(sender.word(), &CLIENT_WORDS) || library.ends_with("Client");
        let is_own =
            matches!(call.first().map(|callee| program.value(callee)), Some(Value::Node(_))) && call.file.is_script();
        is_verb && is_named && !is_own && program.text(url).starts_with('/') && routers.of(sender).is_none()
    };
    if !((is_library && !is_result) || is_likely()) {
        return None;
    }
    let is_bare = matches!(library.as_str(), "requests" | "httpx");
    match word {
        "request" if call.file.is_python() => Some(ClientCall { url: call.given(1, "url")?, client, is_bare, ..plain }),
        _ if is_verb => Some(ClientCall { verb: Some(word), client, is_bare, ..plain }),
        _ => in_options().map(|request| ClientCall { client, ..request }),
    }
}

/// Follows a request outwards. `sites` are the library's call, then the call of each wrapper around it.
fn follow<'a>(program: &Program<'a>, request: ClientCall<'a>, sites: &mut Vec<Node<'a>>, calls: &mut Vec<ApiCall>) {
    let url = program.text(request.url);
    let takes_path =
        |function: &Node| function.each(Kind::Parameter).any(|parameter| has_word(parameter.first_text(), &PATH_WORDS));
    let is_open = url.split('?').count() == url.matches(UNKNOWN_PART).count() + 1
        && url.strip_suffix(UNKNOWN_PART).is_some_and(|rest| !rest.ends_with('/'));
    let wrapper = sites
        .last()
        .and_then(|site| site.owner())
        .filter(|function| !is_known(&url) && sites.len() <= MAX_WRAPPER_DEPTH && (is_open || takes_path(function)));
    let mut is_followed = false;
    if let Some(wrapper) = wrapper {
        for caller in program.callers(wrapper) {
            sites.push(caller);
            program.with_arguments(wrapper, caller, || {
                if program.text(request.url) != url || caller.owner().is_some_and(|function| takes_path(&function)) {
                    is_followed = true;
                    follow(program, request, sites, calls);
                }
            });
            sites.pop();
        }
    }
    if !is_followed {
        calls.extend(described(program, request, sites, url));
    }
}

fn described<'a>(program: &Program<'a>, request: ClientCall<'a>, sites: &[Node<'a>], url: String) -> Option<ApiCall> {
    let (ClientCall { call, verb, client, .. }, site) = (request, *sites.last()?);
    let is_python = call.file.is_python();
    let has_body = matches!(verb, Some("post" | "put" | "patch")) && !is_python;
    let options =
        call.arguments().skip(usize::from(has_body) * 2).find(|argument| !is_python && *argument != request.url);
    let option = |key: &str| call.entry(key).or_else(|| program.option(options?, key));
    let settings = if is_python {
        program.entries(call)
    } else {
        options.map_or(Shape::empty(), |options| program.given(options))
    };
    let named = option("method").or(call.argument(0).filter(|_| is_python));
    let method = verb
        .map(str::to_owned)
        .or_else(|| named.map_or(settings.is_complete.then(|| "GET".into()), |method| program.constant(method)));
    let chained = call.onwards().find(|link| link.word() == "send").and_then(|send| send.argument(0));
    let given =
        call.argument(1).filter(|_| has_body).map(|argument| program.option(argument, "json").unwrap_or(argument));
    let body = match chained.or(given).or_else(|| ["json", "body", "payload", "data"].into_iter().find_map(option)) {
        Some(body) => program.given(body),
        None if settings.is_complete
            && (request.is_bare || call.onwards().count() == 1)
            && !(is_python && call.argument(1).is_some())
            && option("files").or(option("content")).is_none() =>
        {
            Shape::empty()
        }
        None => Shape::default(),
    };
    let headers = option("headers").map_or(Shape::empty(), |headers| program.given(headers));
    let is_credential = |shape: &Shape| shape.names().any(|name| CREDENTIALS.contains(&name.to_lowercase().as_str()));
    let sends = is_credential(&settings) || is_credential(&headers);
    let base = client.and_then(|client| program.any_setting(client, &["baseURL", "base_url", "prefixUrl"]));
    let catches = |link: Node| link.word() == "catch" || (link.word() == "then" && link.argument(1).is_some());
    let is_caught = |site: &Node| site.inside(Kind::Try).is_some() || site.onwards().any(catches);
    let holder = site.onwards().last().and_then(Node::parent);
    let is_passed_on = holder.is_some_and(|holder| matches!(holder.kind(), Kind::Return | Kind::Call));
    let mut taken = sites.iter().flat_map(|site| accesses(*site));
    let checks =
        taken.any(|(name, _)| matches!(name, "ok" | "status" | "status_code" | "statusCode" | "raise_for_status"));
    Some(ApiCall {
        at: site.location(),
        method: method.map(|method| method.to_uppercase()),
        path: base
            .filter(|_| !url.contains("://"))
            .map_or(url.clone(), |base| paths::joined(&program.text(base), &url, true)),
        body,
        reads: answer(site, sites.len() > 1).into_iter().flat_map(reads).collect(),
        sends_credentials: (sends || (request.is_bare && settings.is_complete && headers.is_complete)).then_some(sends),
        handles_errors: checks || is_passed_on || sites.iter().any(is_caught),
        reach: Reach::Unknown,
    })
}

/// The expression that holds the response's decoded body. It is unknown for what a wrapper returns.
fn answer(site: Node<'_>, is_wrapped: bool) -> Vec<Node<'_>> {
    let decoded = accesses(site).into_iter().filter_map(|(name, holder)| match name {
        "json" => holder.called(),
        "data" if !is_wrapped && site.file.is_script() => Some(holder),
        _ => None,
    });
    decoded.collect()
}
