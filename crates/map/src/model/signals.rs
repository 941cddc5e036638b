//! Events, and React's components and contexts.

use super::{Location, Named, Shape};

/// An event, with the places that emit it and listen to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventChannel {
    pub name: String,
    pub emitters: Vec<EventSite>,
    pub listeners: Vec<EventSite>,
}

/// One place that emits an event or listens to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventSite {
    pub at: Location,
    /// Where the emitter object is made, if the project makes it.
    pub bus: Option<Location>,
    /// What an emitter sends, or what a listener reads.
    pub payload: Shape,
}

/// A React component, with its props and its uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    pub name: String,
    pub at: Location,
    pub props: Shape,
    pub uses: Vec<ComponentUse>,
}

/// One JSX element that renders a component.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComponentUse {
    pub at: Location,
    pub props: Shape,
}

/// A React context, with its providers and consumers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Context {
    pub name: String,
    pub at: Location,
    /// Each is named after the function that it stands in.
    pub providers: Vec<Named>,
    /// Directly, or through a hook of the project's.
    pub consumers: Vec<Named>,
}
