//! A case: the tree of steps and values that is generated, mutated, shrunk, run and finally written as a test.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;

use crate::catalog::{Catalog, OpId};
use crate::recipe::Template;

/// Identifies a step within its case, wherever the step is moved.
pub type StepId = u8;

/// The name by which a [`Check`](crate::observation::Check) refers to the result of a step.
pub fn variable(id: StepId) -> String {
    format!("v{id}")
}

/// Set-up steps, followed by the act: the step whose result is asserted.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize)]
pub struct Case {
    pub steps: Vec<Step>,
    /// The set-up is under test too, so a mutant that makes the set-up fail is killed.
    #[serde(default)]
    pub tests_setup: bool,
}

/// One statement of a case.
#[derive(Clone, Debug, PartialEq, Hash, Deserialize)]
pub struct Step {
    pub id: StepId,
    pub action: Action,
    /// The error of a set-up step that is meant to fail, such as a wrong password before the lock-out.
    #[serde(default)]
    pub raises: Option<Symbol>,
}

/// What a step does.
#[derive(Clone, Debug, PartialEq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Call(Call),
    /// Calls what an earlier step returned, such as a decorator.
    Apply {
        callee: StepId,
        args: Vec<Value>,
        /// The callee takes nothing but a function.
        decorates: bool,
    },
    /// Moves the clock by some seconds.
    Advance(Value),
    /// Types a line on standard input.
    Type(Value),
    SetVariable(String, Value),
    /// Sets the command line, after the program's name.
    SetArguments(Value),
    /// Ends the innermost block, which `op` entered, normally or by raising `error`.
    Leave {
        op: OpId,
        error: Option<Value>,
    },
}

/// A use of one of the catalog's operations.
#[derive(Clone, Debug, PartialEq, Hash, Deserialize)]
pub struct Call {
    pub op: OpId,
    pub receiver: Option<Box<Value>>,
    /// By the position of the parameter, in order.
    pub args: Vec<(usize, Value)>,
}

/// An argument, or an expected result.
#[derive(Clone, Debug, PartialEq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    Float(Float),
    Str(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Set(Vec<Value>),
    Dict(Vec<(Value, Value)>),
    Name(Symbol),
    /// A value that a constructor builds, such as a date. See [`Standard`](crate::language::Standard).
    Make(Box<Make>),
    /// Source that needs no import: an anonymous function, or a very long integer.
    Code(String),
    /// A function with this number of parameters that always returns the value.
    Returning(Option<usize>, Box<Value>),
    /// A path in the test's temporary folder, and the file's text if it exists.
    Temp {
        name: String,
        content: Option<Box<Value>>,
    },
    /// The clock's reading function.
    Timer,
    /// The result of an earlier step.
    Local(StepId),
    /// In an expected value: the object that one of the test's variables holds.
    Variable(String),
    /// What a recipe makes of other values, such as a row's id. The search does not look inside it.
    Derived(Box<Template>, Vec<Value>),
    Call(Call),
}

/// A float that is hashed by its bits.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Float(pub f64);

/// A name that a module defines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Symbol {
    pub module: String,
    /// Such as `Tier.GOLD`.
    pub path: String,
}

/// A call that builds a value and is not under test.
#[derive(Clone, Debug, PartialEq, Hash, Deserialize)]
pub struct Make {
    pub callee: Symbol,
    pub args: Vec<Value>,
    pub keywords: Vec<(String, Value)>,
}

impl Hash for Float {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

impl Symbol {
    pub fn new(module: &str, path: &str) -> Self {
        Self { module: module.to_owned(), path: path.to_owned() }
    }

    /// Whether the test file itself defines it.
    pub fn is_helper(&self) -> bool {
        self.module.is_empty()
    }

    /// The last part of its path.
    pub(crate) fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    /// The name that is imported, and what follows it.
    pub fn split(&self) -> (&str, &str) {
        self.path.split_at(self.path.find('.').unwrap_or(self.path.len()))
    }
}

impl Step {
    pub(crate) fn stores_row(&self, catalog: &Catalog) -> bool {
        self.call().is_some_and(|call| catalog.operations[call.op].stores_row)
    }

    pub fn call(&self) -> Option<&Call> {
        if let Action::Call(call) = &self.action { Some(call) } else { None }
    }
}

impl Case {
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }

    pub(crate) fn step(&self, id: StepId) -> Option<&Step> {
        self.steps.iter().find(|step| step.id == id)
    }

    /// The operation that the case is a test of.
    pub fn op(&self) -> Option<OpId> {
        self.op_of(self.steps.last()?)
    }

    pub(crate) fn op_of(&self, step: &Step) -> Option<OpId> {
        match &step.action {
            Action::Call(Call { op, .. }) | Action::Leave { op, .. } => Some(*op),
            Action::Apply { callee, .. } => {
                self.op_of(self.steps.iter().take_while(|s| s.id != step.id).find(|s| s.id == *callee)?)
            }
            _ => None,
        }
    }

    /// If the step calls what an operation returned, that operation.
    pub(crate) fn applied_by(&self, step: &Step) -> Option<OpId> {
        let Action::Apply { callee, .. } = step.action else { return None };
        Some(self.step(callee)?.call()?.op)
    }

    pub(crate) fn unused_id(&self) -> StepId {
        (0..=StepId::MAX).find(|id| self.step(*id).is_none()).unwrap_or(0)
    }

    pub fn push(&mut self, action: Action) -> StepId {
        self.insert(self.steps.len(), action)
    }

    /// Every step uses only results that come before it, and the last is an act.
    pub(crate) fn is_well_formed(&self) -> bool {
        let is_ordered = |(index, step): (usize, &Step)| {
            step.action.locals().iter().all(|id| self.steps[..index].iter().any(|earlier| earlier.id == *id))
        };
        self.op().is_some()
            && self.steps.last().is_some_and(|act| act.raises.is_none())
            && self.steps.iter().enumerate().all(is_ordered)
    }

    /// Without the step at `index`, nor those that need it.
    pub(crate) fn without_step(&self, index: usize) -> Self {
        let mut gone = vec![self.steps[index].id];
        let mut steps = self.steps.clone();
        steps.retain(|step| {
            let stays = !gone.contains(&step.id) && !step.action.locals().iter().any(|id| gone.contains(id));
            gone.extend((!stays).then_some(step.id));
            stays
        });
        Self { steps, tests_setup: self.tests_setup }
    }

    /// The case that consists of the first `count` steps.
    pub(crate) fn cut_to(&self, count: usize) -> Self {
        Self { steps: self.steps[..count].to_vec(), tests_setup: false }
    }

    /// All of this case as the set-up of another.
    pub(crate) fn followed_by(&self, other: &Self) -> Option<Self> {
        let last_id = |case: &Self| case.steps.iter().map(|step| step.id).max();
        let by =
            last_id(self)?.checked_add(1).filter(|by| last_id(other).and_then(|id| id.checked_add(*by)).is_some())?;
        let mut later = other.clone();
        later.change_values(&|value| {
            if let Value::Local(id) = value {
                *id += by;
            }
        });
        for step in &mut later.steps {
            step.id += by;
            if let Action::Apply { callee, .. } = &mut step.action {
                *callee += by;
            }
        }
        Some(Self { steps: [self.steps.clone(), later.steps].concat(), tests_setup: true })
    }

    /// Every call in the case, step by step.
    pub fn calls(&self) -> Vec<&Call> {
        let mut found = Vec::new();
        for step in &self.steps {
            let inner = step.action.children().into_iter().flat_map(Value::descendants);
            found.extend(inner.filter_map(|value| if let Value::Call(call) = value { Some(call) } else { None }));
            found.extend(step.call());
        }
        found
    }

    /// Puts a step in at `index`.
    pub(crate) fn insert(&mut self, index: usize, action: Action) -> StepId {
        let id = self.unused_id();
        self.steps.insert(index, Step { id, action, raises: None });
        id
    }

    pub(crate) fn insert_before_act(&mut self, action: Action) -> StepId {
        self.insert(self.steps.len() - 1, action)
    }

    /// Applies `change` to every value in the case, containers before their contents.
    pub(crate) fn change_values(&mut self, change: &dyn Fn(&mut Value)) {
        let mut pending = Vec::from_iter(self.steps.iter_mut().flat_map(|step| step.action.children_mut()));
        while let Some(value) = pending.pop() {
            change(value);
            pending.extend(value.children_mut());
        }
    }

    /// Every value in the case, containers before their contents.
    pub(crate) fn values(&self) -> Vec<&Value> {
        self.steps.iter().flat_map(|step| step.action.children()).flat_map(Value::descendants).collect()
    }
}

impl Action {
    pub fn children(&self) -> Vec<&Value> {
        match self {
            Self::Call(call) => call.children(),
            Self::Apply { args, .. } => args.iter().collect(),
            Self::Leave { .. } => Vec::new(),
            Self::Advance(value) | Self::Type(value) | Self::SetVariable(_, value) | Self::SetArguments(value) => {
                vec![value]
            }
        }
    }

    pub(crate) fn children_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Call(call) => call.children_mut(),
            Self::Apply { args, .. } => args.iter_mut().collect(),
            Self::Leave { .. } => Vec::new(),
            Self::Advance(value) | Self::Type(value) | Self::SetVariable(_, value) | Self::SetArguments(value) => {
                vec![value]
            }
        }
    }

    pub(crate) fn locals(&self) -> Vec<StepId> {
        let values = self.children().into_iter().flat_map(Value::descendants);
        let used = values.filter_map(|value| if let Value::Local(id) = value { Some(*id) } else { None });
        used.chain(if let Self::Apply { callee, .. } = self { Some(*callee) } else { None }).collect()
    }
}

impl Call {
    fn children(&self) -> Vec<&Value> {
        self.receiver.as_deref().into_iter().chain(self.args.iter().map(|(_, value)| value)).collect()
    }

    fn children_mut(&mut self) -> Vec<&mut Value> {
        self.receiver.as_deref_mut().into_iter().chain(self.args.iter_mut().map(|(_, value)| value)).collect()
    }

    pub fn get(&self, param: usize) -> Option<&Value> {
        self.args.iter().find(|(position, _)| *position == param).map(|(_, value)| value)
    }

    pub(crate) fn set(&mut self, param: usize, value: Value) {
        self.args.retain(|(position, _)| *position != param);
        self.args.push((param, value));
        self.args.sort_by_key(|(position, _)| *position);
    }
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Str(text.into())
    }

    pub fn float(number: f64) -> Self {
        Self::Float(Float(number))
    }

    pub fn make(module: &str, path: &str, args: Vec<Self>) -> Self {
        Self::Make(Box::new(Make { callee: Symbol::new(module, path), args, keywords: Vec::new() }))
    }

    pub fn with_keyword(mut self, name: &str, value: Self) -> Self {
        if let Self::Make(make) = &mut self {
            make.keywords.retain(|(existing, _)| existing != name);
            make.keywords.push((name.to_owned(), value));
        }
        self
    }

    /// Whether it is a text or a container with nothing in it.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::List(_) | Self::Tuple(_) | Self::Set(_) | Self::Dict(_) => self.children().is_empty(),
            Self::Str(text) => text.is_empty(),
            Self::Bytes(bytes) => bytes.is_empty(),
            _ => false,
        }
    }

    /// A string, or bytes read as Latin-1.
    pub fn as_text(&self) -> Option<String> {
        match self {
            Self::Str(text) => Some(text.clone()),
            Self::Bytes(bytes) => Some(bytes.iter().map(|byte| char::from(*byte)).collect()),
            _ => None,
        }
    }

    /// `text` as the same kind of string as this value.
    pub(crate) fn with_text(&self, text: String) -> Self {
        match self {
            Self::Bytes(_) => Self::Bytes(text.chars().filter_map(|c| u8::try_from(c).ok()).collect()),
            _ => Self::Str(text),
        }
    }

    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Set(items) | Self::Derived(_, items) => {
                items.iter().collect()
            }
            Self::Dict(pairs) => pairs.iter().flat_map(|(key, value)| [key, value]).collect(),
            Self::Make(make) => make.args.iter().chain(make.keywords.iter().map(|(_, value)| value)).collect(),
            Self::Returning(_, value) | Self::Temp { content: Some(value), .. } => vec![value],
            Self::Call(call) => call.children(),
            _ => Vec::new(),
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Set(items) | Self::Derived(_, items) => {
                items.iter_mut().collect()
            }
            Self::Dict(pairs) => pairs.iter_mut().flat_map(|(key, value)| [key, value]).collect(),
            Self::Make(make) => make.args.iter_mut().chain(make.keywords.iter_mut().map(|(_, value)| value)).collect(),
            Self::Returning(_, value) | Self::Temp { content: Some(value), .. } => vec![value],
            Self::Call(call) => call.children_mut(),
            _ => Vec::new(),
        }
    }

    pub fn descendants(&self) -> Vec<&Self> {
        let mut found = vec![self];
        let mut next = 0;
        while let Some(value) = found.get(next).copied() {
            found.extend(value.children());
            next += 1;
        }
        found
    }

    /// Whether it refers to no step, and so can be copied into another case.
    pub(crate) fn is_self_contained(&self) -> bool {
        !self.descendants().iter().any(|value| matches!(value, Self::Local(_)))
    }
}
