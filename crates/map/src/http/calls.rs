//! The requests that the code makes, followed out through the project's own wrappers.

use crate::model::{ApiCall, Reach, Shape, UNKNOWN_PART};

use super::routers::Routers;
use super::{VERBS, paths};
use crate::program::Program;
use crate::syntax::{Kind, Node};
use crate::values::{Value, accesses, humps, is_known, reads};

const LIBRARIES: [&str; 8] = ["axios", "ky", "got", "superagent", "supertest", "requests", "httpx", "aiohttp"];
const FETCHES: [&str; 6] = ["fetch", "window.fetch", "globalThis.fetch", "node-fetch", "cross-fetch", "undici.fetch"];
const CLIENT_WORDS: [&str; 5] = ["client", "api", "http", "axios", "agent"];
const CREDENTIALS: [&str; 7] =
    ["authorization", "credentials", "withcredentials", "auth", "cookie", "cookies", "x-api-key"];
const DEEPEST_WRAPPER: usize = 3;

/// A call of a library's.
#[derive(Clone, Copy)]
struct Request<'a> {
    call: Node<'a>,
    url: Node<'a>,
    /// Where the name of the call does not say it.
    verb: Option<&'a str>,
    /// The call that made the client, with the settings for all its requests.
    client: Option<Node<'a>>,
    /// Nothing else can add to it.
    is_bare: bool,
}

/// Each with its whole URL for a path, and not yet resolved.
pub(super) fn all<'a>(program: &Program<'a>, routers: &Routers<'_, 'a>) -> Vec<ApiCall> {
    let mut calls = Vec::new();
    for request in program.calls().filter_map(|call| request(program, routers, call)) {
        follow(program, request, &mut vec![request.call], &mut calls);
    }
    calls.sort_by(|a, b| a.at.cmp(&b.at));
    calls.dedup();
    calls
}

fn request<'a>(program: &Program<'a>, routers: &Routers<'_, 'a>, call: Node<'a>) -> Option<Request<'a>> {
    let (word, url) = (call.word(), call.given(0, "url")?);
    let plain = Request { call, url, verb: None, client: None, is_bare: false };
    let in_options = || Some(Request { url: program.option(url, "url").unwrap_or(url), ..plain });
    if call.file.is_script() && word == "fetch" {
        return program
            .callee(call)
            .filter(|name| FETCHES.contains(&name.as_str()))
            .map(|_| Request { is_bare: true, ..plain });
    }
    if word == "inject" && call.file.is_script() {
        return in_options()
            .filter(|own| own.url != url || (call.receiver().is_some() && program.text(url).starts_with('/')));
    }
    let is_verb = VERBS.contains(&word);
    let sender = if is_verb || word == "request" {
        call.receiver()?
    } else {
        call.first().filter(|own| call.file.is_script() && own.is(Kind::Name))?
    };
    if call.parent().is_some_and(|own| own.is(Kind::Decorator)) {
        return None;
    }
    let value = program.value(sender);
    let client = value.node().and_then(|own| own.of(Kind::Call));
    let library = client.map_or_else(|| value.clone().external(), |own| program.callee(own)).unwrap_or_default();
    let is_library = LIBRARIES.contains(&library.split('.').next()?)
        && (is_verb || matches!(library.as_str(), "axios" | "axios.create" | "requests" | "httpx"));
    let is_result = client.is_some_and(|own| VERBS.contains(&own.word())) || library.split('.').count() > 2;
    // The project's own client is followed from the library's call within it.
    let is_likely = || {
        let is_named = humps(sender.word()).iter().any(|word| CLIENT_WORDS.contains(&word.as_str()))
            || library.ends_with("Client");
        let is_own =
            matches!(call.first().map(|own| program.value(own)), Some(Value::Node(_))) && call.file.is_script();
        is_verb && is_named && !is_own && program.text(url).starts_with('/') && routers.of(sender).is_none()
    };
    if !((is_library && !is_result) || is_likely()) {
        return None;
    }
    let is_bare = matches!(library.as_str(), "requests" | "httpx");
    match word {
        "request" if call.file.is_python() => Some(Request { url: call.given(1, "url")?, client, is_bare, ..plain }),
        _ if is_verb => Some(Request { verb: Some(word), client, is_bare, ..plain }),
        _ => in_options().map(|own| Request { client, ..own }),
    }
}

/// `sites` are the library's call, then the calls of each wrapper around it.
fn follow<'a>(program: &Program<'a>, request: Request<'a>, sites: &mut Vec<Node<'a>>, calls: &mut Vec<ApiCall>) {
    let url = program.text(request.url);
    let takes_path = |own: &Node| {
        own.each(Kind::Parameter).filter_map(Node::first).any(|own| {
            humps(own.text())
                .iter()
                .any(|word| matches!(word.as_str(), "path" | "url" | "endpoint" | "route" | "resource"))
        })
    };
    let is_open = url.split('?').count() == url.matches(UNKNOWN_PART).count() + 1
        && url.strip_suffix(UNKNOWN_PART).is_some_and(|rest| !rest.ends_with('/'));
    let wrapper = sites
        .last()
        .and_then(|site| site.owner())
        .filter(|own| !is_known(&url) && sites.len() <= DEEPEST_WRAPPER && (is_open || takes_path(own)));
    let mut is_followed = false;
    for (wrapper, caller) in
        wrapper.into_iter().flat_map(|own| program.callers(own).into_iter().map(move |caller| (own, caller)))
    {
        sites.push(caller);
        program.with_arguments(wrapper, caller, || {
            if program.text(request.url) != url || caller.owner().is_some_and(|own| takes_path(&own)) {
                is_followed = true;
                follow(program, request, sites, calls);
            }
        });
        sites.pop();
    }
    if !is_followed {
        calls.extend(described(program, request, sites, url));
    }
}

fn described<'a>(program: &Program<'a>, request: Request<'a>, sites: &[Node<'a>], url: String) -> Option<ApiCall> {
    let (Request { call, verb, client, .. }, site) = (request, *sites.last()?);
    let is_python = call.file.is_python();
    let has_body = matches!(verb, Some("post" | "put" | "patch")) && !is_python;
    let options =
        call.arguments().skip(usize::from(has_body) * 2).find(|own| *own != request.url).filter(|_| !is_python);
    let option = |key: &str| call.entry(key).or_else(|| program.option(options?, key));
    let settings =
        if is_python { program.entries(call) } else { options.map_or(Shape::empty(), |own| program.given(own)) };
    let named = option("method").or(call.argument(0).filter(|_| is_python));
    let method = verb
        .map(str::to_owned)
        .or_else(|| named.map_or(settings.is_complete.then(|| "GET".into()), |own| program.constant(own)));
    let chained = call.onwards().find(|own| own.word() == "send").and_then(|own| own.argument(0));
    let given = call.argument(1).filter(|_| has_body).map(|own| program.option(own, "json").unwrap_or(own));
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
    let headers = option("headers").map_or(Shape::empty(), |own| program.given(own));
    let is_credential =
        |own: &Shape| own.fields.iter().any(|field| CREDENTIALS.contains(&field.name.to_lowercase().as_str()));
    let sends = is_credential(&settings) || is_credential(&headers);
    let base =
        client.and_then(|own| ["baseURL", "base_url", "prefixUrl"].iter().find_map(|key| program.setting(own, key)));
    let taken: Vec<(&str, Node)> = sites.iter().flat_map(|site| accesses(*site)).collect();
    let is_caught = |site: &Node| {
        site.inside(Kind::Try).is_some()
            || site.onwards().any(|own| own.word() == "catch" || (own.word() == "then" && own.argument(1).is_some()))
    };
    let is_passed_on =
        site.onwards().last().and_then(Node::parent).is_some_and(|own| matches!(own.kind(), Kind::Return | Kind::Call));
    let checks = taken
        .iter()
        .any(|(name, _)| matches!(*name, "ok" | "status" | "status_code" | "statusCode" | "raise_for_status"));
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

/// Where the decoded body of the answer is. What a wrapper hands back cannot be told.
fn answer(site: Node<'_>, is_wrapped: bool) -> Vec<Node<'_>> {
    let decoded = accesses(site).into_iter().filter_map(|(name, holder)| match name {
        "json" => holder.called(),
        "data" if !is_wrapped && site.file.is_script() => Some(holder),
        _ => None,
    });
    decoded.collect()
}
