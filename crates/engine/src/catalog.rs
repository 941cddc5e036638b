//! What the worker found out about a module.

use serde::Deserialize;

use crate::case::{Case, Symbol, Value};
use crate::inputs::Pattern;
use crate::recipe::{Fake, Helper, Template};

pub(crate) type OpId = usize;
pub(crate) type GoalId = usize;
pub(crate) type MutantId = usize;

#[derive(Debug, Default, Deserialize)]
pub struct Catalog {
    pub(crate) operations: Vec<Operation>,
    pub(crate) classes: Vec<Class>,
    pub(crate) functions: Vec<Function>,
    pub(crate) goals: Vec<Goal>,
    pub(crate) sites: Vec<Site>,
    pub(crate) mutants: Vec<Mutant>,
    pub(crate) constants: Vec<Value>,
    pub(crate) patterns: Vec<Pattern>,
    /// Files that the module could read, each with its name and text.
    pub(crate) documents: Vec<(String, String)>,
    /// Errors of the kinds that the module kills.
    pub(crate) errors: Vec<Value>,
    /// Its moments have a time zone.
    pub(crate) uses_zones: bool,
    /// It asks whether a value is a date, which real ones must still be while the clock is frozen.
    pub(crate) checks_for_dates: bool,
    pub(crate) helpers: Vec<Helper>,
    /// Those that a test may ask for, the project's and the recipes'. No variable may take their names.
    pub(crate) fixtures: Vec<String>,
    /// Of those, the ones that every test gets: each gives a variable of a module its first value.
    pub(crate) standing_fixtures: Vec<String>,
    pub(crate) seeds: Vec<Case>,
    /// Top-level import names of third parties, and of the project.
    pub(crate) libraries: Vec<String>,
    pub(crate) packages: Vec<String>,
}

/// Something that a test can do in one expression or statement.
#[derive(Debug, Deserialize)]
pub(crate) struct Operation {
    /// Such as `total` or `Cart.__len__`.
    pub(crate) name: String,
    pub(crate) form: Form,
    pub(crate) receiver: Option<usize>,
    pub(crate) params: Vec<Param>,
    pub(crate) returns: Type,
    /// Its code, where that is in the module under test.
    pub(crate) function: Option<usize>,
    /// Otherwise it only serves to build arguments.
    pub(crate) is_target: bool,
    pub(crate) is_void: bool,
    pub(crate) changes_state: bool,
    /// It reads or changes a variable of a module.
    pub(crate) uses_globals: bool,
    /// A constructor that only stores its arguments.
    pub(crate) is_inert: bool,
    pub(crate) manner: Manner,
}

/// How a test comes by an operation's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Manner {
    Direct,
    Awaited,
    /// By a `with` statement.
    Entered,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    Function(Symbol),
    Construct(Symbol),
    Method(String),
    Getter(String),
    Setter(String),
    Binary(String),
    Reflected(String),
    InPlace(String),
    Unary(String),
    Builtin(String),
    Copy(String),
    GetItem,
    SetItem,
    DelItem,
    Invoke,
    Hash,
    /// The receiver itself, as a context manager.
    Enter,
    Fixture(String),
    Fake(Fake),
    Template(Template),
}

#[derive(Debug, Deserialize)]
pub(crate) struct Param {
    pub(crate) name: String,
    pub(crate) kind: ParamKind,
    /// Of each element, for `*args` and `**kwargs`.
    #[serde(rename = "type")]
    pub(crate) element: Type,
    /// By an annotation; otherwise the type is a guess.
    pub(crate) is_declared: bool,
    pub(crate) is_required: bool,
    /// Optional, but most calls that work give it.
    pub(crate) is_usual: bool,
    /// The code itself deals with other types.
    pub(crate) is_guarded: bool,
    pub(crate) checked: Vec<Type>,
    pub(crate) default: Option<Value>,
    /// Values that the code compares it with, or that examples pass.
    pub(crate) hints: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ParamKind {
    PositionalOnly,
    PositionalOrKeyword,
    VarPositional,
    KeywordOnly,
    VarKeyword,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Type {
    Any,
    None,
    Bool,
    Int,
    Float,
    Str,
    Bytes,
    Decimal,
    Date,
    DateTime,
    Time,
    Timedelta,
    Zone,
    Uuid,
    Path,
    /// A path as a string.
    PathText,
    Pattern,
    TextStream,
    ByteStream,
    Error,
    /// A function that tells the time.
    Timer,
    List(Box<Type>),
    Iterator(Box<Type>),
    Set(Box<Type>),
    /// A tuple of any length.
    Many(Box<Type>),
    Tuple(Vec<Type>),
    Dict(Box<Type>, Box<Type>),
    Record(Vec<Field>),
    /// The likeliest first.
    Union(Vec<Type>),
    OneOf(Vec<Value>),
    Instance(usize),
    Callable {
        params: Option<usize>,
        returns: Box<Type>,
    },
    Unbuildable,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Field {
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) kind: Type,
    pub(crate) is_required: bool,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Class {
    pub(crate) name: String,
    /// Every class that it can stand for, itself included.
    pub(crate) bases: Vec<usize>,
    /// Of an enumeration.
    pub(crate) members: Vec<Value>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) line: u32,
    pub(crate) entry: GoalId,
    pub(crate) constants: Vec<Value>,
    pub(crate) calls: Vec<String>,
    pub(crate) reads_input: bool,
    pub(crate) reads_arguments: bool,
    /// The environment variables that it reads, itself or through the project's other modules.
    pub(crate) variables: Vec<String>,
    /// What should come before it: fakes for its calls to the outside, rows for its queries.
    pub(crate) preparations: Vec<OpId>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Goal {
    pub(crate) kind: GoalKind,
    pub(crate) function: usize,
    pub(crate) parent: Option<GoalId>,
    pub(crate) line: u32,
    /// The line that branches, if this is one of its ways out.
    pub(crate) fork: Option<u32>,
    pub(crate) label: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GoalKind {
    /// A line or branch that coverage.py counts.
    Block,
    Condition,
    Boundary,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Site {
    pub(crate) function: usize,
    pub(crate) goals: Vec<GoalId>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Mutant {
    pub(crate) goal: GoalId,
    pub(crate) line: u32,
    pub(crate) decides_outcome: bool,
}

impl Catalog {
    pub(crate) fn function_of(&self, mutant: MutantId) -> usize {
        self.goals[self.mutants[mutant].goal].function
    }

    /// `start`, and the functions of the module that it calls by name, directly or not.
    pub(crate) fn reachable_from(&self, start: &[usize], only_private: bool) -> Vec<usize> {
        let mut reached = start.to_vec();
        let mut next = 0;
        while let Some(caller) = reached.get(next).map(|index| &self.functions[*index]) {
            for (index, callee) in self.functions.iter().enumerate() {
                let is_eligible = !only_private || callee.name.starts_with('_');
                if is_eligible && caller.calls.contains(&callee.name) && !reached.contains(&index) {
                    reached.push(index);
                }
            }
            next += 1;
        }
        reached
    }
}

impl Operation {
    #[cfg(test)]
    pub(crate) fn bare(form: Form) -> Self {
        Self {
            name: "subject".into(),
            form,
            receiver: None,
            params: Vec::new(),
            returns: Type::None,
            function: None,
            is_target: true,
            is_void: true,
            changes_state: false,
            uses_globals: false,
            is_inert: false,
            manner: Manner::Direct,
        }
    }

    /// Whether it can stand inside another call's arguments.
    pub(crate) fn is_nestable(&self) -> bool {
        match &self.form {
            Form::Function(_) | Form::Construct(_) | Form::Method(_) | Form::Fixture(_) | Form::Template(_) => true,
            Form::Fake(fake) => fake.patch.is_none(),
            _ => false,
        }
    }

    /// Going by its name.
    pub(crate) fn seems_to_store(&self) -> bool {
        const VERBS: [&str; 12] =
            ["add", "append", "create", "insert", "new", "post", "push", "put", "register", "save", "set", "write"];
        self.name.rsplit('.').next().and_then(|name| name.split('_').next()).is_some_and(|verb| VERBS.contains(&verb))
    }

    /// A mock that can be passed wherever a function is wanted.
    pub(crate) fn is_callback(&self) -> bool {
        matches!((&self.form, &self.returns), (Form::Fake(_), Type::Callable { .. }))
    }

    pub(crate) fn is_statement(&self) -> bool {
        matches!(self.form, Form::Setter(_) | Form::SetItem | Form::DelItem | Form::InPlace(_))
    }
}

impl Param {
    /// The type of the whole argument, as a case holds it.
    pub(crate) fn whole_type(&self) -> Type {
        match self.kind {
            ParamKind::VarPositional => Type::List(Box::new(self.element.clone())),
            ParamKind::VarKeyword => Type::Dict(Box::new(Type::Str), Box::new(self.element.clone())),
            _ => self.element.clone(),
        }
    }

    pub(crate) fn is_variadic(&self) -> bool {
        matches!(self.kind, ParamKind::VarPositional | ParamKind::VarKeyword)
    }
}

impl Type {
    pub(crate) fn options(&self) -> &[Self] {
        match self {
            Self::Union(options) => options,
            single => std::slice::from_ref(single),
        }
    }

    pub(crate) fn classes(&self) -> impl Iterator<Item = usize> {
        self.options().iter().filter_map(|option| if let Self::Instance(class) = option { Some(*class) } else { None })
    }

    /// Those of the first record that it could be.
    pub(crate) fn fields(&self) -> &[Field] {
        let mut records =
            self.options().iter().filter_map(|kind| if let Self::Record(f) = kind { Some(f) } else { None });
        records.next().map_or(&[], Vec::as_slice)
    }

    /// A function that takes any arguments.
    pub(crate) fn function() -> Self {
        Self::Callable { params: None, returns: Box::new(Self::Any) }
    }

    /// Nothing in it is left open.
    pub(crate) fn is_precise(&self) -> bool {
        match self {
            Self::Any | Self::Callable { .. } => false,
            Self::List(item) | Self::Iterator(item) | Self::Set(item) | Self::Many(item) => item.is_precise(),
            Self::Dict(key, item) => key.is_precise() && item.is_precise(),
            Self::Tuple(parts) | Self::Union(parts) => parts.iter().all(Self::is_precise),
            _ => true,
        }
    }
}
