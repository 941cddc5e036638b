//! Reads what the class inherits from the project's own base classes and mixins.
//!
//! The fixture `self` stands for the running test. It declares a class, whose bases and decorators become those of the
//! written one. A fixture that only returns an attribute of `self` stands for that attribute.

use std::collections::BTreeMap;

use super::functions::Function;
use super::syntax::Syntax;

const INSTANCE: &str = "self";

pub(super) struct Inheritance<'a> {
    /// What follows each `@`.
    pub(super) decorators: Vec<Syntax<'a>>,
    pub(super) bases: Vec<Syntax<'a>>,
    /// The spelling of each attribute, by the name of its fixture.
    pub(super) attributes: BTreeMap<&'a str, &'a str>,
}

impl<'a> Inheritance<'a> {
    pub(super) fn read(functions: &[Function<'a>]) -> Option<Self> {
        let fixtures = || functions.iter().filter(|function| function.is_fixture());
        let declared = *fixtures().find(|fixture| fixture.name == INSTANCE)?.body.items().first()?;
        let bases = declared.field("definition").unwrap_or(declared).field("superclasses")?.items();
        let attributes = fixtures().filter_map(|fixture| Some((fixture.name, attribute_of(fixture)?))).collect();
        Some(Self { decorators: declared.decorators(), bases, attributes })
    }

    /// Whether inheriting does the fixture's work.
    pub(super) fn replaces(&self, fixture: &Function) -> bool {
        fixture.name == INSTANCE || self.attributes.contains_key(fixture.name)
    }
}

fn attribute_of<'a>(fixture: &Function<'a>) -> Option<&'a str> {
    let [statement] = fixture.body.items()[..] else { return None };
    let value = *statement.items().first().filter(|_| statement.kind() == "return_statement")?;
    (value.kind() == "attribute" && value.field("object")?.text() == INSTANCE).then(|| value.text())
}
