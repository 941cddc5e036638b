//! Events, and React's components and contexts.

use super::{Location, Named, Shape};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventChannel {
    pub name: String,
    pub emitters: Vec<EventSite>,
    pub listeners: Vec<EventSite>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventSite {
    pub at: Location,
    /// Where the emitter object is made, if the project makes it.
    pub bus: Option<Location>,
    /// What an emitter sends, or what a listener reads.
    pub payload: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    pub name: String,
    pub at: Location,
    pub props: Shape,
    pub uses: Vec<ComponentUse>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComponentUse {
    pub at: Location,
    pub props: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Context {
    pub name: String,
    pub at: Location,
    /// Each is named after the function that it stands in.
    pub providers: Vec<Named>,
    /// Directly, or through a hook of the project's.
    pub consumers: Vec<Named>,
}
