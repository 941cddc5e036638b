//! A codebase with its imports resolved, which the code for each framework queries.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use crate::check::Problem;
use crate::codebase::{Codebase, File};
use crate::imports::{Located, Locator};
use crate::model::{Integration, Location, Unknown};
use crate::syntax::Node;

/// How deep one evaluation may go, and how many steps it may take, since code can refer to itself.
const MAX_EVALUATION_DEPTH: u32 = 60;
const STEPS: u32 = 5000;

/// A codebase, with the state of the evaluation that runs over it.
pub(crate) struct Program<'a> {
    pub(crate) codebase: &'a Codebase,
    pub(crate) locator: Locator<'a>,
    /// The files that were parsed.
    pub(crate) sources: Vec<&'a File>,
    targets: HashMap<Node<'a>, Located<'a>>,
    /// Parameters, and the arguments that stand for them while one call is looked at.
    pub(crate) arguments: RefCell<Vec<(Node<'a>, Node<'a>)>>,
    pub(crate) calls_by_word: OnceCell<HashMap<&'a str, Vec<Node<'a>>>>,
    pub(crate) unseen_prefixes: RefCell<Vec<Vec<String>>>,
    /// A migration drops a table, so the project keeps its schema here even if no table is left.
    pub(crate) drops_tables: Cell<bool>,
    /// Every change to the schema could be followed.
    pub(crate) sees_all_tables: Cell<bool>,
    depth: Cell<u32>,
    steps: Cell<u32>,
    pub(crate) unknowns: RefCell<BTreeSet<Unknown>>,
    /// The problems that are noticed while the migrations and the models are read.
    pub(crate) schema_problems: RefCell<Vec<Problem>>,
}

impl<'a> Program<'a> {
    pub(crate) fn new(codebase: &'a Codebase) -> Self {
        let locator = Locator::new(codebase);
        let sources: Vec<&File> = codebase.files.values().filter(|file| file.root().is_some()).collect();
        let imports = sources.iter().flat_map(|file| file.imports());
        Self {
            targets: imports.map(|import| (import, locator.locate(import))).collect(),
            codebase,
            locator,
            sources,
            arguments: RefCell::default(),
            calls_by_word: OnceCell::new(),
            unseen_prefixes: RefCell::default(),
            drops_tables: Cell::new(false),
            sees_all_tables: Cell::new(true),
            depth: Cell::new(0),
            steps: Cell::new(0),
            unknowns: RefCell::default(),
            schema_problems: RefCell::default(),
        }
    }

    pub(crate) fn target(&self, import: Node<'a>) -> &Located<'a> {
        self.targets.get(&import).unwrap_or(&Located::Unknown)
    }

    /// Every call in Python and JS/TS.
    pub(crate) fn calls(&self) -> impl Iterator<Item = Node<'a>> {
        self.sources.iter().filter(|file| !file.is_go()).flat_map(|file| file.calls())
    }

    pub(crate) fn scripts(&self) -> impl Iterator<Item = &'a File> {
        self.sources.iter().copied().filter(|file| file.is_script())
    }

    /// Whether any file imports a package whose name starts so.
    pub(crate) fn uses(&self, package: &str) -> bool {
        self.targets.keys().any(|import| import.text().starts_with(package))
    }

    /// Takes one step of an evaluation, or returns `None` once that has gone too far.
    pub(crate) fn step<T>(&self, answer: impl FnOnce() -> Option<T>) -> Option<T> {
        let depth = self.depth.get();
        self.steps.set(if depth == 0 { 0 } else { self.steps.get().saturating_add(1) });
        if depth >= MAX_EVALUATION_DEPTH || self.steps.get() >= STEPS {
            return None;
        }
        self.depth.set(depth + 1);
        let answer = answer();
        self.depth.set(depth);
        answer
    }

    /// Like `step`, with the default for an answer that cannot be had.
    pub(crate) fn step_or_default<T: Default>(&self, answer: impl FnOnce() -> Option<T>) -> T {
        self.step(answer).unwrap_or_default()
    }

    pub(crate) fn unknown(&self, at: Location, integration: Integration, reason: impl Into<String>) {
        self.unknowns.borrow_mut().insert(Unknown { at, integration, reason: reason.into() });
    }

    pub(crate) fn schema_problem(&self, problem: Problem) {
        self.schema_problems.borrow_mut().push(problem.of_the_schema());
    }
}
