//! Who emits each event, who listens, and with what payload.

use std::collections::BTreeMap;

use crate::model::{EventChannel, EventSite, Integration, ProjectMap, Shape};

use crate::program::Program;
use crate::syntax::{Kind, Mark, Node};
use crate::values::{accesses, flows, humps, named_fields, reads};

const EMITS: [&str; 3] = ["emit", "emitAsync", "publish"];
const LISTENS: [&str; 8] =
    ["on", "once", "addListener", "prependListener", "add_listener", "subscribe", "addEventListener", "listens_to"];
const BUS_WORDS: [&str; 6] = ["emitter", "bus", "events", "mitt", "pubsub", "emittery"];

struct Site {
    name: String,
    is_emitter: bool,
    /// It is on something that exists to carry events, and so is not a stream's or an element's own.
    is_on_a_bus: bool,
    site: EventSite,
}

pub(crate) fn add(program: &Program, map: &mut ProjectMap) {
    let sites: Vec<Site> = program
        .calls()
        .flat_map(|call| named(program, call).map(|own| vec![own]).or_else(|| signal(program, call)))
        .flatten()
        .collect();
    let mut channels: BTreeMap<String, (bool, EventChannel)> = BTreeMap::new();
    for Site { name, is_emitter, is_on_a_bus, site } in sites {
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
    let custom = call.argument(0).filter(|_| word == "dispatchEvent").and_then(|own| program.made(own, Kind::Call));
    let is_emitter = EMITS.contains(&word) || custom.is_some();
    let stands_alone = word == "OnEvent" || custom.is_some();
    if (!is_emitter && !LISTENS.contains(&word) && !stands_alone) || (call.receiver().is_none() && !stands_alone) {
        return None;
    }
    let made = call
        .receiver()
        .and_then(|own| program.value(own).node())
        .filter(|own| matches!(own.kind(), Kind::Call | Kind::Class));
    let is_named_so = |own: Node| humps(own.word()).iter().any(|word| BUS_WORDS.contains(&word.as_str()));
    let is_on_a_bus = word == "OnEvent" || call.receiver().into_iter().chain(made).any(is_named_so);
    let first = custom.unwrap_or(call).argument(0)?;
    let Some(name) =
        program.constant(first).filter(|name| !name.is_empty() && program.made(first, Kind::Number).is_none())
    else {
        let is_event = is_on_a_bus || (word == "emit" && call.file.is_script());
        is_event.then(|| program.unknown(call.location(), Integration::Event, "the event's name is computed"));
        return None;
    };
    let payload = match (is_emitter, custom) {
        (_, Some(custom)) => program.setting(custom, "detail").map(|own| program.given(own)).unwrap_or_default(),
        (true, _) => call.argument(1).map_or_else(|| program.entries(call), |own| program.given(own)),
        (false, _) => {
            let listener = call.argument(1).or(call.parent().and_then(|own| own.of(Kind::Decorator)?.parent()))?;
            program.function(listener).map(|own| taken(program, own, word == "addEventListener")).unwrap_or_default()
        }
    };
    Some(Site {
        name,
        is_emitter,
        is_on_a_bus,
        site: EventSite {
            at: call.location(),
            bus: made.filter(|own| own.is(Kind::Call)).map(Node::location),
            payload,
        },
    })
}

/// What a listener reads of its first argument; a field with a default is not required.
fn taken<'a>(program: &Program<'a>, listener: Node<'a>, in_detail: bool) -> Shape {
    let parameter = listener.each(Kind::Parameter).find(|own| own.first().is_some_and(|own| own.text() != "self"));
    let Some(target) = parameter.and_then(Node::first) else { return Shape::default() };
    let details = accesses(target).into_iter().filter(|(name, _)| *name == "detail").map(|(_, own)| own);
    let mut shape = named_fields(if in_detail { details.flat_map(reads).collect() } else { reads(target) });
    let declared = parameter.and_then(Node::annotation).map(|own| program.declared(own)).unwrap_or_default();
    for field in &mut shape.fields {
        let has_default = target.each(Kind::Pair).any(|own| own.text() == field.name && own.has(Mark::Optional));
        let holders = accesses(target).into_iter().filter(|(name, _)| *name == field.name);
        let is_guarded = listener.file.is_script() && holders.flat_map(|(_, own)| flows(own)).any(is_tested);
        field.is_required =
            !has_default && !is_guarded && declared.field(&field.name).is_none_or(|own| own.is_required);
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
    let payload = match listener.and_then(|own| program.function(own)) {
        Some(listener) => {
            let own = |own: &Node| !own.has(Mark::Rest) && own.assigned().is_none();
            let names = listener.each(Kind::Parameter).filter(own).filter_map(Node::first).map(Node::text);
            let mut shape = named_fields(
                names
                    .filter(|name| *name != "self")
                    .skip(1)
                    .filter(|name| !matches!(*name, "signal" | "sender"))
                    .map(str::to_owned)
                    .collect(),
            );
            shape.fields.iter_mut().for_each(|field| field.is_required = true);
            shape
        }
        None if is_emitter => program.entries(call),
        None => Shape::default(),
    };
    let site = |own: Node<'a>| {
        let made = program.made(own, Kind::Call).filter(|own| own.word().to_lowercase().ends_with("signal"))?;
        let site = EventSite { at: call.location(), bus: Some(made.location()), payload: payload.clone() };
        Some(Site { name: made.name()?.to_owned(), is_emitter, is_on_a_bus: true, site })
    };
    Some(
        signals
            .of(Kind::List)
            .map_or(vec![signals], |list| list.children().collect())
            .into_iter()
            .filter_map(site)
            .collect(),
    )
}
