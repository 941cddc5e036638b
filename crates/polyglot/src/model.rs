//! A source file as the search sees it: functions, and the types of what they take.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use testcraft_domain::{ModuleError, RepoPath, TextPattern};
use testcraft_render as render;
use testcraft_render::layout::Doc;

use crate::syntax::{Dialect, Parsed};
use crate::value::Value;
use crate::{go, js, samples};

/// How deeply types are followed into other types, which may go in a circle.
pub(crate) const MAX_TYPE_DEPTH: usize = 8;

/// The repository's files, in the order of their paths. One that cannot be read is empty.
#[derive(Clone, Copy)]
pub struct Repository<'a> {
    pub files: &'a [RepoPath],
    pub read: &'a dyn Fn(&RepoPath) -> String,
}

/// A parsed Go, JavaScript or TypeScript file, with its functions.
pub struct Source {
    pub path: RepoPath,
    pub dialect: Dialect,
    pub functions: Vec<Function>,
    pub(crate) parsed: Parsed,
    pub(crate) context: FileContext,
    pub(crate) patterns: Vec<(Option<u32>, TextPattern)>,
}

/// What a test must know to name the file's definitions.
pub(crate) enum FileContext {
    Go(go::PackageInfo),
    Js(js::ModuleInfo),
}

/// A function or method that tests could call.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its name, such as `total` or `Cart.total`.
    pub name: String,
    pub lines: RangeInclusive<u32>,
    pub is_public: bool,
    /// Why the search does not call it, if it does not.
    pub why_uncallable: Option<String>,
    pub(crate) receiver: Receiver,
    /// The parameters. Those that make the receiver come first.
    pub(crate) params: Vec<Param>,
    /// The result types, as Go spells them.
    pub(crate) results: Vec<String>,
    pub(crate) is_async: bool,
    /// Whether it is a JavaScript function that never returns a value.
    pub(crate) is_void: bool,
    /// Whether some type is only a guess, so that a crash may be the caller's mistake.
    pub(crate) is_guessed: bool,
}

/// How a test gets the object that a method is called on.
#[derive(Clone, Debug, Default)]
pub(crate) enum Receiver {
    #[default]
    None,
    /// It is the first parameter.
    Given,
    /// Made of the first `takes` parameters by `maker`, such as `NewCart` or `new Cart`.
    Made { maker: String, takes: usize },
    /// A Go struct whose fields are the first `takes` parameters.
    Literal { of: String, takes: usize },
}

/// One input of a function.
#[derive(Clone, Debug)]
pub(crate) struct Param {
    pub(crate) name: String,
    pub(crate) kind: Type,
    /// Its type as Go spells it in a table's column.
    pub(crate) go_type: String,
    pub(crate) is_variadic: bool,
}

/// The set of values that the search may choose for an input.
#[derive(Clone, Debug)]
pub(crate) enum Type {
    Bool,
    Int {
        low: i64,
        high: i64,
    },
    /// A number, whole or not.
    Number,
    Text,
    Rune,
    List(Box<Type>),
    Tuple(Vec<Type>),
    Map {
        has_number_keys: bool,
        of: Box<Type>,
    },
    Record(Vec<(String, Type)>),
    Exactly(Value),
    Either(Vec<Type>),
    /// A `jest.fn()` or `vi.fn()`, and the type of what it returns.
    Mock {
        answer: Box<Type>,
        is_async: bool,
    },
    /// Code that is written into the call, such as `context.Background()`.
    Fixed(&'static str),
    /// A type for which no value can be made.
    Opaque,
}

impl Repository<'_> {
    /// None for a file of another language, or one that is past the parser's limits.
    pub(crate) fn parse(&self, path: &RepoPath) -> Option<Parsed> {
        Parsed::within_limits(Dialect::of(path)?, &(self.read)(path)).ok()
    }
}

impl Source {
    /// Reads the file at `path`. `project` is the folder of its `go.mod` or `package.json`.
    pub fn read(
        path: &RepoPath,
        dialect: Dialect,
        project: &RepoPath,
        repository: Repository,
    ) -> Result<Self, ModuleError> {
        let parsed = Parsed::within_limits(dialect, &(repository.read)(path))?;
        let (functions, context) = match dialect {
            Dialect::Go => go::read(path, &parsed, project, repository),
            _ => js::read(path, &parsed, repository),
        };
        let source = Self { path: path.clone(), dialect, functions, parsed, context, patterns: Vec::new() };
        Ok(Self { patterns: samples::patterns(&source, repository), ..source })
    }

    /// The file's text, with `\n` for every line end.
    pub fn text(&self) -> &str {
        &self.parsed.text
    }

    /// The project's other files that a reader needs in order to call it.
    pub fn neighbours(&self) -> &[RepoPath] {
        match &self.context {
            FileContext::Go(context) => &context.siblings,
            FileContext::Js(context) => &context.imported,
        }
    }
}

impl Function {
    pub(crate) fn new(name: String, node: tree_sitter::Node, is_public: bool) -> Self {
        let lines = crate::syntax::line_of(node)..=node.end_position().row as u32 + 1;
        let (why_uncallable, receiver, params, results, is_async, is_void, is_guessed) = Default::default();
        Self { name, lines, is_public, why_uncallable, receiver, params, results, is_async, is_void, is_guessed }
    }

    /// The class or type of a method, or the name of a plain function.
    pub(crate) fn owner(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    /// The name without its class or type.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// Names the first parameter for which no value can be made, as a reason not to call the function.
    pub(crate) fn opaque_param(&self) -> Option<String> {
        let param = self.params.iter().find(|param| !param.kind.is_plain())?;
        Some(format!("{} is no plain value", param.name))
    }

    /// The expression that makes the receiver, if one has to be made.
    pub(crate) fn make_receiver(&self, dialect: Dialect, args: &[Doc]) -> Option<Doc> {
        match &self.receiver {
            Receiver::None | Receiver::Given => None,
            Receiver::Made { maker, takes } => Some(call(dialect, Doc::text(maker), &args[..*takes])),
            Receiver::Literal { of, takes } => {
                let names = self.params.iter().map(|field| &field.name);
                Some(render::go::keyed_literal(&format!("&{of}"), names.zip(args[..*takes].to_vec())))
            }
        }
    }

    /// The call. Where a receiver has to be made, the variable `object` holds it. Without one it is made in place.
    pub(crate) fn call(&self, dialect: Dialect, args: &[Doc], object: Option<&str>) -> Doc {
        let made = || self.make_receiver(dialect, args).unwrap_or("".into());
        let (receiver, rest) = match (&self.receiver, object) {
            (Receiver::None, _) => return call(dialect, Doc::text(&self.name), args),
            (Receiver::Given, _) => (args[0].clone(), &args[1..]),
            (Receiver::Made { takes, .. } | Receiver::Literal { takes, .. }, Some(object)) => {
                (object.into(), &args[*takes..])
            }
            (Receiver::Made { takes, .. }, None) => (made(), &args[*takes..]),
            (Receiver::Literal { takes, .. }, None) => (Doc::text("(").then(made()).then(")"), &args[*takes..]),
        };
        call(dialect, receiver.then(format!(".{}", self.short_name())), rest)
    }

    /// A name for each parameter that is no other's, and none of `taken`.
    pub(crate) fn variables(&self, taken: &[&str]) -> Vec<String> {
        let mut uses: BTreeMap<String, usize> = BTreeMap::new();
        let name = |param: &Param| {
            let is_taken = taken.contains(&&*param.name) || param.name.starts_with("want");
            let name = if is_taken { format!("{}Arg", param.name) } else { param.name.clone() };
            let count = uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count == 1 { name } else { format!("{name}{count}") }
        };
        self.params.iter().map(name).collect()
    }
}

impl Param {
    pub(crate) fn new(name: &str, kind: Type) -> Self {
        Self { name: name.to_owned(), kind, go_type: String::new(), is_variadic: false }
    }
}

impl Type {
    pub(crate) fn is_plain(&self) -> bool {
        match self {
            Self::Opaque => false,
            Self::List(of) | Self::Map { of, .. } | Self::Mock { answer: of, .. } => of.is_plain(),
            Self::Tuple(parts) => parts.iter().all(Self::is_plain),
            Self::Record(fields) => fields.iter().all(|(_, kind)| kind.is_plain()),
            Self::Either(choices) => !choices.is_empty(),
            _ => true,
        }
    }

    /// A union of those choices for which values can be made.
    pub(crate) fn either(choices: impl IntoIterator<Item = Self>) -> Self {
        let choices = Vec::from_iter(choices.into_iter().filter(Self::is_plain));
        if choices.is_empty() { Self::Opaque } else { Self::Either(choices) }
    }

    pub(crate) fn spelled(text: &str) -> Self {
        Self::Exactly(Value::Code(text.to_owned()))
    }
}

/// A call in either language. Any `undefined` at the end of the arguments is left out.
fn call(dialect: Dialect, function: Doc, args: &[Doc]) -> Doc {
    let given = args.iter().rposition(|arg| arg.flat() != "undefined").map_or(0, |last| last + 1);
    match dialect {
        Dialect::Go => render::go::call(function, args.to_vec()),
        _ => render::js::call(function, args[..given].to_vec()),
    }
}

pub(crate) fn lower_first(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
}
