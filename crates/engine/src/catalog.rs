//! The description of a module: what a test can call, and the goals and mutants in its code.
//!
//! A language's adapter supplies it. Whatever a test can do is an [`Operation`], and a new kind of operation is a
//! new [`Form`]: the search treats them all alike, and only the renderer spells them.

use serde::Deserialize;

use crate::case::{Call, Case, Symbol, Value};
use crate::inputs::Pattern;
use crate::language::Language;
use crate::recipe::{Fake, Helper, Template};

/// An index into [`Catalog::operations`].
pub type OpId = usize;
/// An index into [`Catalog::goals`].
pub type GoalId = usize;
/// An index into [`Catalog::mutants`].
pub type MutantId = usize;

/// All that the engine knows of one module.
#[derive(Debug, Default, Deserialize)]
pub struct Catalog {
    #[serde(skip)]
    pub language: Language,
    pub operations: Vec<Operation>,
    pub classes: Vec<Class>,
    pub functions: Vec<Function>,
    pub goals: Vec<Goal>,
    pub sites: Vec<Site>,
    pub mutants: Vec<Mutant>,
    pub constants: Vec<Value>,
    pub patterns: Vec<Pattern>,
    /// Files that the module could read, each with its name and text.
    pub documents: Vec<(String, String)>,
    /// Real-looking texts in the formats that the module reads, the likeliest first.
    pub samples: Vec<String>,
    /// The library with which the project's own tests stop the clock.
    pub clock_library: Option<String>,
    /// Errors of the kinds that the module catches.
    pub errors: Vec<Value>,
    /// The module's dates and times have a time zone.
    pub uses_zones: bool,
    /// The module tests whether a value is a date, so real dates must pass that test while the clock is frozen.
    pub checks_for_dates: bool,
    /// The module is a program whose commands keep their state in a home folder.
    pub has_home: bool,
    pub helpers: Vec<Helper>,
    /// The project's and the recipes' fixtures. No variable may take their names.
    pub fixtures: Vec<String>,
    /// The fixtures that every test gets. Each resets a global variable to its first value.
    pub standing_fixtures: Vec<String>,
    /// Cases to try first, such as the examples in the documentation.
    pub seeds: Vec<Case>,
    /// Top-level import names of third parties, and of the project.
    pub libraries: Vec<String>,
    pub packages: Vec<String>,
    /// The OpenAPI document that the application makes of its own routes, if one was asked for.
    pub specification: Option<String>,
}

/// Something that a test can do in one expression or statement.
#[derive(Debug, Deserialize)]
pub struct Operation {
    /// Such as `total` or `Cart.add`.
    pub name: String,
    pub form: Form,
    pub receiver: Option<usize>,
    pub params: Vec<Param>,
    pub returns: Type,
    /// Its code, where that is in the module under test.
    pub function: Option<usize>,
    /// It is under test. Other operations only serve to build arguments.
    pub is_target: bool,
    pub is_void: bool,
    pub changes_state: bool,
    /// It reads or changes a variable of a module.
    pub uses_globals: bool,
    /// A constructor that only stores its arguments.
    pub is_inert: bool,
    /// It stores a row in a database. Each row is a step of its own, so that other rows can refer to it.
    pub stores_row: bool,
    /// Words for the name of a test that has it as set-up, such as `when_signed_in`.
    pub circumstance: Option<String>,
    #[serde(rename = "manner")]
    pub call_style: CallStyle,
    /// Set if it makes an HTTP request.
    pub route: Option<Route>,
}

/// The request that an operation makes. Each part is given by the position of its parameter.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Route {
    pub method: String,
    /// With `{name}` for each variable part.
    pub path: String,
    pub segments: Vec<usize>,
    /// The fields of the query that are parameters of their own.
    pub fields: Vec<(String, usize)>,
    /// Each of these three takes a dictionary, unless the body is other JSON.
    pub query: Option<usize>,
    pub headers: Option<usize>,
    pub body: Option<usize>,
    pub is_json: bool,
    /// A name and a password.
    pub auth: Option<usize>,
}

/// How a test obtains an operation's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStyle {
    Direct,
    Awaited,
    /// The result is entered as a block, which cleans up when it is left.
    Entered,
    /// The result holds a resource, and is closed when the test ends.
    Closed,
}

/// The syntax by which an operation is used.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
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
    /// The receiver itself, entered as a block.
    Enter,
    Fixture(String),
    Fake(Fake),
    Template(Template),
}

/// A parameter of an operation.
#[derive(Debug, Deserialize)]
pub struct Param {
    pub name: String,
    pub kind: ParamKind,
    /// For a variadic parameter, the type of each element.
    #[serde(rename = "type")]
    pub element: Type,
    /// The source declares the type. Otherwise the type is a guess.
    pub is_declared: bool,
    pub is_required: bool,
    /// Optional, but most calls that work give it.
    pub is_usual: bool,
    /// The code itself deals with other types.
    pub is_guarded: bool,
    /// The types that the code tests it for.
    pub checked: Vec<Type>,
    pub default: Option<Value>,
    /// Values that the code compares it with, or that examples pass.
    pub hints: Vec<Value>,
}

/// How an argument may be passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ParamKind {
    PositionalOnly,
    PositionalOrKeyword,
    VarPositional,
    KeywordOnly,
    VarKeyword,
}

/// The type of a parameter or a result, as far as it says which values to try.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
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
    #[serde(rename = "timedelta")]
    Duration,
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
    /// Only the parameter's hints and the executor's suggestions say what belongs here.
    Suggested,
    Unbuildable,
}

/// An entry of a [`Type::Record`].
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Type,
    pub is_required: bool,
}

/// A type of object that operations take or return.
#[derive(Debug, Deserialize)]
pub struct Class {
    pub name: String,
    /// Every class that it can stand for, itself included.
    pub bases: Vec<usize>,
    /// The members, if it is an enumeration.
    pub members: Vec<Value>,
}

/// A function in the module's code, whether or not a test can call it directly.
#[derive(Debug, Default, Deserialize)]
pub struct Function {
    pub name: String,
    pub line: u32,
    /// Callers outside the module are not meant to use it.
    #[serde(default)]
    pub is_private: bool,
    pub entry: GoalId,
    pub constants: Vec<Value>,
    pub calls: Vec<String>,
    /// Each of its callers in the project tests an argument before it passes it.
    pub is_vetted: bool,
    pub reads_input: bool,
    pub reads_arguments: bool,
    /// The environment variables that it reads, itself or through the project's other modules.
    pub variables: Vec<String>,
    /// What should come before it: fakes for its calls to the outside, rows for its queries.
    pub preparations: Vec<OpId>,
}

/// Something in the code that a case can reach.
#[derive(Debug, Deserialize)]
pub struct Goal {
    pub kind: GoalKind,
    pub function: usize,
    pub parent: Option<GoalId>,
    pub line: u32,
    /// The line that branches, if this is one of its ways out.
    pub fork: Option<u32>,
    /// The condition in words, for the name of a test.
    pub label: Option<String>,
}

/// What reaching a goal means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalKind {
    /// A line or branch that coverage tools count.
    Block,
    Condition,
    Boundary,
    /// A kind of request that an API should have a test of, although it may run none of the module's code.
    Request,
}

/// A comparison whose operands the executor can report.
#[derive(Debug, Deserialize)]
pub struct Site {
    pub function: usize,
    pub goals: Vec<GoalId>,
}

/// A small change to the code, which a good test notices.
#[derive(Debug, Deserialize)]
pub struct Mutant {
    pub goal: GoalId,
    pub line: u32,
    pub decides_outcome: bool,
}

impl Catalog {
    /// Whether its cases make requests, use a database or run whole commands, and so are slow and need guidance.
    pub fn is_application(&self) -> bool {
        self.has_home || self.operations.iter().any(|operation| operation.stores_row || operation.is_steered())
    }

    /// The operation that stores a row of the class, if it is a table's.
    pub(crate) fn row_maker(&self, class: usize) -> Option<OpId> {
        self.operations.iter().position(|operation| operation.stores_row && operation.returns == Type::Instance(class))
    }

    /// Whether some operation is declared to give an object of the class.
    pub(crate) fn can_make(&self, class: usize) -> bool {
        let mut made = self.operations.iter().flat_map(|operation| operation.returns.classes());
        !self.classes[class].members.is_empty() || made.any(|made| self.classes[made].bases.contains(&class))
    }

    pub(crate) fn function_of(&self, mutant: MutantId) -> usize {
        self.goals[self.mutants[mutant].goal].function
    }

    /// The function that the case's act runs, where that is in the module.
    pub(crate) fn acted_function(&self, case: &Case) -> Option<usize> {
        self.operations[case.op()?].function
    }

    /// Whether the mutant is in a public function that the case calls only to get an argument. That function is better
    /// tested by itself.
    pub(crate) fn is_beside_the_point(&self, case: &Case, mutant: MutantId) -> bool {
        let function = self.function_of(mutant);
        let only_computes = |call: &&Call| {
            let operation = &self.operations[call.op];
            let is_pure = matches!(operation.form, Form::Function(_)) && !operation.uses_globals;
            operation.function == Some(function) && is_pure && operation.returns.classes().next().is_none()
        };
        case.calls().iter().any(only_computes)
            && case.steps.last().is_some_and(|act| act.call().is_some())
            && !case.tests_setup
            && !self.is_application()
            && !self.reachable_from(self.acted_function(case).as_slice(), false).contains(&function)
    }

    /// `start`, and the functions of the module that it calls by name, directly or not.
    pub(crate) fn reachable_from(&self, start: &[usize], only_private: bool) -> Vec<usize> {
        let mut reached = start.to_vec();
        let mut next = 0;
        while let Some(caller) = reached.get(next).map(|index| &self.functions[*index]) {
            for (index, callee) in self.functions.iter().enumerate() {
                let is_eligible = !only_private || callee.is_private;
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
    /// Whether the executor's suggestions say what it needs, as they do for a request.
    pub(crate) fn is_steered(&self) -> bool {
        self.params.iter().any(|param| param.element == Type::Suggested)
    }

    /// Whether it is under test for the code of the module that it leads to, while its own is elsewhere.
    pub(crate) fn is_indirect(&self) -> bool {
        let is_call = matches!(self.form, Form::Function(_) | Form::Method(_) | Form::Invoke);
        self.is_target && is_call && self.function.is_none()
    }

    /// An operation under test that has no effects and returns a value of any type.
    pub fn new(name: &str, form: Form, params: Vec<Param>) -> Self {
        Self {
            name: name.to_owned(),
            form,
            receiver: None,
            params,
            returns: Type::Any,
            function: None,
            is_target: true,
            is_void: false,
            changes_state: false,
            uses_globals: false,
            is_inert: false,
            stores_row: false,
            circumstance: None,
            call_style: CallStyle::Direct,
            route: None,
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

    /// Whether its name suggests that it stores something.
    pub(crate) fn seems_to_store(&self) -> bool {
        const VERBS: [&str; 12] =
            ["add", "append", "create", "insert", "new", "post", "push", "put", "register", "save", "set", "write"];
        self.name.rsplit('.').next().and_then(|name| name.split('_').next()).is_some_and(|verb| VERBS.contains(&verb))
    }

    /// Whether its name says that it reads what `writer` gives, as `loads` does for `dumps`.
    pub(crate) fn undoes(&self, writer: &Self) -> bool {
        #[rustfmt::skip]
        const OPPOSITES: [(&str, &str); 9] = [
            ("dump", "load"), ("encode", "decode"), ("encrypt", "decrypt"), ("to_", "from_"), ("as_", "from_"),
            ("format", "parse"), ("dump", "parse"), ("serialize", "parse"), ("build", "parse"),
        ];
        let [own, other] = [self, writer].map(|each| each.name.rsplit('.').next().unwrap_or_default());
        let is_reversed = ["un", "de"].iter().any(|prefix| own.strip_prefix(prefix) == Some(other));
        let is_opposite =
            |(writes, reads): &(&str, &str)| other.contains(writes) && other.replacen(writes, reads, 1) == own;
        !self.params.is_empty() && writer.is_nestable() && (is_reversed || OPPOSITES.iter().any(is_opposite))
    }

    /// A mock or a helper that can be passed wherever a function is wanted.
    pub(crate) fn is_callback(&self) -> bool {
        !self.is_target
            && matches!((&self.form, &self.returns), (Form::Fake(_) | Form::Template(_), Type::Callable { .. }))
    }

    pub fn is_statement(&self) -> bool {
        matches!(self.form, Form::Setter(_) | Form::SetItem | Form::DelItem | Form::InPlace(_))
    }
}

impl Param {
    /// A required parameter with a declared type.
    pub fn new(name: &str, element: Type) -> Self {
        Self {
            name: name.to_owned(),
            kind: ParamKind::PositionalOrKeyword,
            element,
            is_declared: true,
            is_required: true,
            is_usual: false,
            is_guarded: false,
            checked: Vec::new(),
            default: None,
            hints: Vec::new(),
        }
    }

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

    pub fn classes(&self) -> impl Iterator<Item = usize> {
        self.options().iter().filter_map(|option| if let Self::Instance(class) = option { Some(*class) } else { None })
    }

    /// Whether it could be an object of one of the catalog's classes.
    pub fn is_object(&self) -> bool {
        self.classes().next().is_some()
    }

    pub fn is_function(&self) -> bool {
        matches!(self, Self::Callable { .. })
    }

    /// The fields of the first record that it could be.
    pub(crate) fn fields(&self) -> &[Field] {
        let record = self.options().iter().find(|kind| matches!(kind, Self::Record(_)));
        if let Some(Self::Record(fields)) = record { fields } else { &[] }
    }

    /// A function that takes any arguments.
    pub(crate) fn function() -> Self {
        Self::Callable { params: None, returns: Box::new(Self::Any) }
    }

    /// Whether no part of it is unknown.
    pub(crate) fn is_precise(&self) -> bool {
        match self {
            Self::Any | Self::Suggested | Self::Callable { .. } => false,
            Self::List(item) | Self::Iterator(item) | Self::Set(item) | Self::Many(item) => item.is_precise(),
            Self::Dict(key, item) => key.is_precise() && item.is_precise(),
            Self::Tuple(parts) | Self::Union(parts) => parts.iter().all(Self::is_precise),
            _ => true,
        }
    }
}
