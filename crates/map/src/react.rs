//! Finds React's components with their uses, and its contexts with their providers and consumers.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Component, ComponentUse, Context, Named, ProjectMap, Shape};
use crate::program::Program;
use crate::syntax::{Kind, Node};
use crate::values::{Value, named_fields, reads};

pub(crate) fn add(program: &Program, map: &mut ProjectMap) {
    let elements: Vec<Node> = program.scripts().flat_map(|file| file.all(Kind::Element)).collect();
    let mut components: BTreeMap<Node, Vec<ComponentUse>> = BTreeMap::new();
    for element in &elements {
        if let Some(holder) = element.around().filter(|outer| is_component(*outer)).last() {
            components.entry(holder).or_default();
        }
        if let Some(used) = element.first().filter(|tag| !is_intrinsic(*tag)).and_then(|tag| component(program, tag)) {
            let usage = ComponentUse { at: element.location(), props: program.entries(*element) };
            components.entry(used).or_default().push(usage);
        }
    }
    let described = |(component, uses)| Component {
        name: name(component),
        at: Node::location(component),
        props: props(program, component),
        uses,
    };
    map.components = components.into_iter().map(described).collect();
    map.contexts = contexts(program, &elements);
}

/// Whether the tag is HTML's, such as `div`, and not a component such as `Card` or `ui.card`.
pub(crate) fn is_intrinsic(tag: Node) -> bool {
    !tag.is(Kind::Member) && (!tag.text().starts_with(char::is_uppercase) || !tag.is(Kind::Name))
}

fn is_component(node: Node) -> bool {
    let is_default = || {
        node.around()
            .find(|outer| !outer.is(Kind::Call))
            .is_some_and(|outer| outer.is(Kind::Export) && outer.text() == "default")
    };
    // A callback inside the value of a constant is not a component.
    let is_whole = || node.under(Kind::Call).and_then(Node::receiver).is_none_or(|receiver| receiver.word() == "React");
    matches!(node.kind(), Kind::Function | Kind::Class)
        && node.name().map_or_else(is_default, |name| name.starts_with(char::is_uppercase))
        && is_whole()
}

fn name(component: Node) -> String {
    component.name().or(component.file.path.name().split('.').next()).unwrap_or_default().to_owned()
}

fn component<'a>(program: &Program<'a>, tag: Node<'a>) -> Option<Node<'a>> {
    let value = program.value(tag).node()?;
    if matches!(value.word(), "lazy" | "dynamic") && value.is(Kind::Call) {
        let Value::Module(file) = program.value(value.within(Kind::Import).next()?) else { return None };
        let renamed = value.within(Kind::Pair).find(|pair| pair.text() == "default");
        let name = renamed.and_then(Node::first).map_or("default", Node::word);
        return program.function(program.member(&Value::Module(file), name).node()?);
    }
    // Other wrappers may add props of their own, or make something else altogether.
    let is_itself = value.of(Kind::Call).is_none_or(|call| matches!(call.word(), "memo" | "forwardRef" | "observer"));
    value.of(Kind::Class).or_else(|| {
        program.function(value).filter(|found| is_itself && found.owner().is_none_or(|_| found.name().is_some()))
    })
}

fn props<'a>(program: &Program<'a>, component: Node<'a>) -> Shape {
    let argument = |applied: Node<'a>| applied.of(Kind::Index)?.children().nth(1);
    let parameter = component.parameter(0);
    let declared = parameter.and_then(Node::annotation).or_else(|| {
        let annotation = component.under(Kind::Assign)?.annotation()?;
        argument(annotation).filter(|_| matches!(annotation.word(), "FC" | "FunctionComponent"))
    });
    let target = parameter.and_then(Node::first);
    let mut shape = match declared.or_else(|| argument(component.bases().next()?)) {
        Some(declared) => program.declared(declared),
        None => named_fields(target.map(reads).unwrap_or_default()),
    };
    let mut names = component.file.all(Kind::Member).chain(component.file.all(Kind::Binding));
    let has_defaults = names.any(|node| node.text() == "defaultProps");
    for field in &mut shape.fields {
        field.is_required &= !has_defaults && !target.is_some_and(|pattern| pattern.has_default_for(&field.name));
    }
    shape
}

fn contexts<'a>(program: &Program<'a>, elements: &[Node<'a>]) -> Vec<Context> {
    let calls = || program.scripts().flat_map(|file| file.calls());
    let is_react = |call: &Node<'a>| program.callee(*call).is_some_and(|name| name.to_lowercase().contains("react"));
    let made = calls().filter(|call| call.word() == "createContext").filter(is_react);
    let mut all: BTreeMap<Node, [BTreeSet<Node>; 2]> = made.map(|call| (call, Default::default())).collect();
    if all.is_empty() {
        return Vec::new();
    }
    let tags =
        elements.iter().filter_map(|element| Some((*element, element.first().filter(|tag| !is_intrinsic(*tag))?)));
    let tagged = tags.filter_map(|(element, tag)| {
        let assigned = tag.of(Kind::Name).and_then(|name| name.binding()?.under(Kind::Assign)?.assigned());
        let tag = assigned.and_then(|value| value.of(Kind::Member)).unwrap_or(tag);
        let context = if matches!(tag.text(), "Provider" | "Consumer") { tag.first()? } else { tag };
        Some((element, context, tag.text() == "Consumer"))
    });
    let hooks = calls()
        .filter(|call| matches!(call.word(), "useContext" | "use"))
        .filter_map(|call| Some((call, call.argument(0)?, true)));
    let fields = program
        .scripts()
        .flat_map(|file| file.all(Kind::Assign))
        .filter(|assign| assign.first_text() == "contextType")
        .filter_map(|assign| Some((assign, assign.assigned()?, true)));
    for (site, context, consumes) in tagged.chain(hooks).chain(fields) {
        let Some(sites) = program.value(context).node().and_then(|value| all.get_mut(&value)) else { continue };
        let mut waiting = vec![site];
        while let Some(site) = waiting.pop() {
            let hook =
                site.owner().filter(|function| consumes && function.name().is_some_and(|name| name.starts_with("use")));
            if sites[usize::from(consumes)].insert(site) {
                waiting.extend(hook.into_iter().flat_map(|hook| program.callers(hook)));
            }
        }
    }
    let named = |site: Node| {
        let component = site.around().find(|outer| is_component(*outer));
        let owner = component.map(name).or_else(|| Some(site.owner()?.name()?.to_owned()));
        Named { at: site.location(), name: owner.unwrap_or_default() }
    };
    let described = |(context, sites): (Node, [BTreeSet<Node>; 2])| {
        let [providers, consumers] = sites.map(|sites| sites.into_iter().map(named).collect());
        Context { name: name(context), at: context.location(), providers, consumers }
    };
    all.into_iter().map(described).collect()
}
