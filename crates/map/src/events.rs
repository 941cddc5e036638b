//! Finds who emits each event, who listens, and with what payload.

use std::collections::BTreeMap;

use crate::model::{EventChannel, EventSite, Field, Integration, ProjectMap, Shape};
use crate::program::Program;
use crate::syntax::{Kind, Mark, Node};
use crate::values::{accesses, flows, has_word, named_fields, reads};

const EMITS: [&str; 3] = ["emit", "emitAsync", "publish"];
const LISTENS: [&str; 8] =
    ["on", "once", "addListener", "prependListener", "add_listener", "subscribe", "addEventListener", "listens_to"];
const BUS_WORDS: [&str; 6] = ["emitter", "bus", "events", "mitt", "pubsub", "emittery"];

struct Site {
    name: String,
    is_emitter: bool,
    /// The receiver is an event bus, so this is not a built-in event of a stream or an element.
    is_on_a_bus: bool,
    site: EventSite,
}

pub(crate) fn add(program: &Program, map: &mut ProjectMap) {
    let sites =
        program.calls().flat_map(|call| named(program, call).map(|site| vec![site]).or_else(|| signal(program, call)));
    let mut channels: BTreeMap<String, (bool, EventChannel)> = BTreeMap::new();
    for Site { name, is_emitter, is_on_a_bus, site } in sites.flatten() {
        let (is_ours, channel) =
            channels.entry(name.clone()).or_insert((false, EventChannel { name, ..EventChannel::default() }));
        *is_ours |= is_emitter || is_on_a_bus;
        if is_emitter { &mut channel.emitters } else { &mut channel.listeners }.push(site);
    }
    map.events = channels.into_values().filter_map(|(is_ours, channel)| is_ours.then_some(channel)).collect();
}

/// `bus.emit("name", payload)` and `bus.on("name", listener)`, in their many spellings.
fn named<'a>(program: &Program<'a>, call: Node<'a>) -> Option<Site> {
    let word = call.word();
    let custom =
        call.argument(0).filter(|_| word == "dispatchEvent").and_then(|argument| program.made(argument, Kind::Call));
    let is_emitter = EMITS.contains(&word) || custom.is_some();
    let stands_alone = word == "OnEvent" || custom.is_some();
    if (!is_emitter && !LISTENS.contains(&word) && !stands_alone) || (call.receiver().is_none() && !stands_alone) {
        return None;
    }
    let made = call
        .receiver()
        .and_then(|receiver| program.value(receiver).node())
        .filter(|value| matches!(value.kind(), Kind::Call | Kind::Class));
    let is_on_a_bus =
        word == "OnEvent" || call.receiver().into_iter().chain(made).any(|node| has_word(node.word(), &BUS_WORDS));
    let first = custom.unwrap_or(call).argument(0)?;
    let Some(name) =
        program.constant(first).filter(|name| !name.is_empty() && program.made(first, Kind::Number).is_none())
    else {
        let is_event = is_on_a_bus || (word == "emit" && call.file.is_script());
        is_event.then(|| program.unknown(call.location(), Integration::Event, "the event's name is computed"));
        return None;
    };
    let payload = match (is_emitter, custom) {
        (_, Some(custom)) => program.setting(custom, "detail").map(|detail| program.given(detail)).unwrap_or_default(),
        (true, _) => call.argument(1).map_or_else(|| program.entries(call), |payload| program.given(payload)),
        (false, _) => {
            let listener = program.function(call.argument(1).or(call.under(Kind::Decorator).and_then(Node::parent))?);
            listener.map(|function| taken(program, function, word == "addEventListener")).unwrap_or_default()
        }
    };
    let bus = made.filter(|maker| maker.is(Kind::Call)).map(Node::location);
    Some(Site { name, is_emitter, is_on_a_bus, site: EventSite { at: call.location(), bus, payload } })
}

/// What a listener reads of its first argument; a field with a default is not required.
fn taken<'a>(program: &Program<'a>, listener: Node<'a>, in_detail: bool) -> Shape {
    let parameter = listener
        .each(Kind::Parameter)
        .find(|parameter| parameter.first().is_some_and(|target| target.text() != "self"));
    let Some(target) = parameter.and_then(Node::first) else { return Shape::default() };
    let details = accesses(target).into_iter().filter(|(name, _)| *name == "detail").map(|(_, detail)| detail);
    let mut shape = named_fields(if in_detail { details.flat_map(reads).collect() } else { reads(target) });
    let declared =
        parameter.and_then(Node::annotation).map(|annotation| program.declared(annotation)).unwrap_or_default();
    for field in &mut shape.fields {
        let has_default = target.has_default_for(&field.name);
        let holders = accesses(target).into_iter().filter(|(name, _)| *name == field.name);
        let is_guarded = listener.file.is_script() && holders.flat_map(|(_, holder)| flows(holder)).any(is_tested);
        field.is_required =
            !has_default && !is_guarded && declared.field(&field.name).is_none_or(|typed| typed.is_required);
    }
    shape
}

/// As in `if (note)`, `note ?? ""` and `note === undefined`.
fn is_tested(value: Node) -> bool {
    value.parent().filter(|holder| holder.first() == Some(value)).is_some_and(|holder| {
        holder.is(Kind::Branch) || holder.is(Kind::Binary) && holder.text().starts_with(['|', '&', '=', '!'])
    })
}

/// Django's and blinker's signals, which go by their variables' names.
fn signal<'a>(program: &Program<'a>, call: Node<'a>) -> Option<Vec<Site>> {
    let is_emitter = matches!(call.word(), "send" | "send_robust" | "asend");
    let (signals, listener) = match call.word() {
        _ if !call.file.is_python() => return None,
        "receiver" => (call.argument(0)?, call.parent()?.parent()),
        "connect" => (call.receiver()?, call.given(0, "receiver")),
        _ => (call.receiver().filter(|_| is_emitter)?, None),
    };
    let payload = match listener.and_then(|listener| program.function(listener)) {
        Some(listener) => {
            let is_needed = |parameter: &Node| !parameter.has(Mark::Rest) && parameter.assigned().is_none();
            let names = listener.each(Kind::Parameter).filter(is_needed).filter_map(Node::first).map(Node::text);
            let keywords =
                names.filter(|name| *name != "self").skip(1).filter(|name| !matches!(*name, "signal" | "sender"));
            let required = |name: &str| Field { name: name.to_owned(), is_required: true, ..Field::default() };
            Shape { fields: keywords.map(required).collect(), is_complete: false }
        }
        None if is_emitter => program.entries(call),
        None => Shape::default(),
    };
    let site = |signal: Node<'a>| {
        let made = program.made(signal, Kind::Call).filter(|maker| maker.word().to_lowercase().ends_with("signal"))?;
        let site = EventSite { at: call.location(), bus: Some(made.location()), payload: payload.clone() };
        Some(Site { name: made.name()?.to_owned(), is_emitter, is_on_a_bus: true, site })
    };
    let signals = signals.of(Kind::List).map_or(vec![signals], |list| list.children().collect());
    Some(signals.into_iter().filter_map(site).collect())
}
