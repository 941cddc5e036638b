//! A source file as the engine sees it: functions, and the types of what they take.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use testcraft_domain::{ModuleError, RepoPath, TextPattern};

use crate::syntax::{Dialect, Parsed};
use crate::value::Value;
use crate::{go, js, samples};

/// Of types within types, which may go in a circle.
pub(crate) const DEEPEST_TYPE: usize = 8;

/// The repository's files, in the order of their paths. One that cannot be read is empty.
#[derive(Clone, Copy)]
pub struct Repository<'a> {
    pub files: &'a [RepoPath],
    pub read: &'a dyn Fn(&RepoPath) -> String,
}

pub struct Source {
    pub path: RepoPath,
    pub dialect: Dialect,
    pub functions: Vec<Function>,
    pub(crate) parsed: Parsed,
    pub(crate) home: Home,
    pub(crate) patterns: Vec<(Option<u32>, TextPattern)>,
}

/// What a test must know to name the file's definitions.
pub(crate) enum Home {
    Go(go::Home),
    Js(js::Home),
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Such as `total` or `Cart.total`.
    pub name: String,
    pub lines: RangeInclusive<u32>,
    pub is_public: bool,
    /// Why the engine does not call it.
    pub obstacle: Option<String>,
    pub(crate) receiver: Receiver,
    /// Those that make the receiver come first.
    pub(crate) params: Vec<Param>,
    /// As Go spells them.
    pub(crate) results: Vec<String>,
    pub(crate) is_async: bool,
    /// In JavaScript, it returns no value anywhere.
    pub(crate) is_void: bool,
    /// Some type is only a guess, so a crash may be the caller's mutant.
    pub(crate) is_guessed: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Receiver {
    #[default]
    None,
    /// The first parameter.
    Given,
    /// Made of the first `takes` parameters by `maker`, such as `NewCart` or `new Cart`.
    Made { maker: String, takes: usize },
    /// A Go struct whose fields are the first `takes` parameters.
    Literal { of: String, takes: usize },
}

#[derive(Clone, Debug)]
pub(crate) struct Param {
    pub(crate) name: String,
    pub(crate) kind: Type,
    /// As Go spells it in a table's row.
    pub(crate) spelling: String,
    pub(crate) is_variadic: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Type {
    Bool,
    Int {
        low: i64,
        high: i64,
    },
    /// Whole or not.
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
    /// `jest.fn()` or `vi.fn()`, and what it answers.
    Mock {
        answer: Box<Type>,
        is_async: bool,
    },
    /// Written into the call, as `context.Background()` is.
    Fixed(&'static str),
    Opaque,
}

impl Source {
    /// `project` is the folder of its `go.mod` or `package.json`.
    pub fn read(
        path: &RepoPath,
        dialect: Dialect,
        project: &RepoPath,
        repository: Repository,
    ) -> Result<Self, ModuleError> {
        let parsed = Parsed::within_limits(dialect, &(repository.read)(path))?;
        let (functions, home) = match dialect {
            Dialect::Go => go::read(path, &parsed, project, repository),
            _ => js::read(path, &parsed, repository),
        };
        let source = Self { path: path.clone(), dialect, functions, parsed, home, patterns: Vec::new() };
        Ok(Self { patterns: samples::patterns(&source, repository), ..source })
    }

    /// With plain line ends.
    pub fn text(&self) -> &str {
        &self.parsed.text
    }

    /// The project's other files that a reader needs in order to call it.
    pub fn neighbours(&self) -> &[RepoPath] {
        match &self.home {
            Home::Go(home) => &home.siblings,
            Home::Js(home) => &home.imported,
        }
    }
}

impl Function {
    pub(crate) fn new(name: String, node: tree_sitter::Node, is_public: bool) -> Self {
        let lines = crate::syntax::line_of(node)..=node.end_position().row as u32 + 1;
        let (obstacle, receiver, params, results, is_async, is_void, is_guessed) = Default::default();
        Self { name, lines, is_public, obstacle, receiver, params, results, is_async, is_void, is_guessed }
    }

    /// Without its class or type.
    pub(crate) fn own_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// The parameter that is no plain value, as an obstacle.
    pub(crate) fn opaque_param(&self) -> Option<String> {
        let param = self.params.iter().find(|param| !param.kind.is_plain())?;
        Some(format!("{} is no plain value", param.name))
    }

    /// How to make the receiver, if it has to be made, and the call, in which that one is `object`.
    pub(crate) fn call(&self, args: &[String], object: &str) -> (Option<String>, String) {
        let listed = |args: &[String]| {
            let given = args.iter().rposition(|arg| arg != "undefined").map_or(0, |last| last + 1);
            args[..given].join(", ")
        };
        let method = |object: &str, from: usize| format!("{object}.{}({})", self.own_name(), listed(&args[from..]));
        match &self.receiver {
            Receiver::None => (None, format!("{}({})", self.name, listed(args))),
            Receiver::Given => (None, method(&args[0], 1)),
            Receiver::Made { maker, takes } => {
                (Some(format!("{maker}({})", listed(&args[..*takes]))), method(object, *takes))
            }
            Receiver::Literal { of, takes } => {
                let fields =
                    self.params.iter().zip(&args[..*takes]).map(|(field, arg)| format!("{}: {arg}", field.name));
                (Some(format!("&{of}{{{}}}", fields.collect::<Vec<_>>().join(", "))), method(object, *takes))
            }
        }
    }

    /// A name for each parameter that is no other's, and none of `taken`.
    pub(crate) fn variables(&self, taken: &[&str]) -> Vec<String> {
        let mut uses: BTreeMap<String, usize> = BTreeMap::new();
        let name = |param: &Param| {
            let name = if taken.contains(&&*param.name) || param.name.starts_with("want") {
                format!("{}Arg", param.name)
            } else {
                param.name.clone()
            };
            let count = uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count == 1 { name } else { format!("{name}{count}") }
        };
        self.params.iter().map(name).collect()
    }
}

impl Param {
    pub(crate) fn new(name: &str, kind: Type) -> Self {
        Self { name: name.to_owned(), kind, spelling: String::new(), is_variadic: false }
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

    /// The choices that are not plain are left out.
    pub(crate) fn either(mut choices: Vec<Self>) -> Self {
        choices.retain(Self::is_plain);
        if choices.is_empty() { Self::Opaque } else { Self::Either(choices) }
    }

    pub(crate) fn spelled(text: &str) -> Self {
        Self::Exactly(Value::Spelled(text.to_owned()))
    }
}

pub(crate) fn lower_first(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
}
