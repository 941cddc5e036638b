//! What to write, in no language: the tests, their steps and assertions, their tables and their names.

mod assertions;
mod conditions;
mod names;
mod outcomes;
mod tables;

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::Claim;

use crate::case::Case;
use crate::catalog::{Catalog, GoalId, GoalKind, MutantId, OpId, Operation};
use crate::cost::cost;
use crate::language::Renderer;
use crate::observation::{Check, Detail, Raised};

/// The content of one test file.
pub struct TestModel<'a> {
    pub catalog: &'a Catalog,
    /// The name by which the module under test is imported.
    pub import: &'a str,
    /// Names that the file must not define.
    pub taken_names: &'a [String],
    /// In the order of the source, with what simply works before what is refused.
    pub cases: Vec<TestCase<'a>>,
    pub tests: Vec<TestFunction>,
}

/// A selected case, and what is asserted after it.
pub struct TestCase<'a> {
    /// Stays the same when the model is made again without some other cases.
    pub key: usize,
    /// The operation that it tests.
    pub op: OpId,
    pub selected: &'a SelectedCase,
    pub checks: Vec<&'a Check>,
}

/// One test. If it has several rows, it is written as a table.
pub struct TestFunction {
    /// In snake case.
    pub name: String,
    pub rows: Vec<Row>,
    /// For each column, the indices of the [`Outline::cells`] that it fills.
    pub columns: Vec<Vec<usize>>,
}

/// One case of a test.
pub struct Row {
    /// An index into [`TestModel::cases`].
    pub case: usize,
    /// What sets it apart from the other rows, if there is something to say.
    pub id: Option<String>,
}

/// A case as its language writes it, with the values that a table could hold taken out.
pub struct Outline {
    /// Cases with equal shapes differ only in their cells.
    pub shape: String,
    /// The name that each value's column would have, and the value's source.
    pub cells: Vec<(String, String)>,
}

/// A case that the search selected and confirmed, and how it ends.
pub struct SelectedCase {
    pub case: Case,
    pub goals: Vec<GoalId>,
    pub raised: Option<Raised>,
    pub detail: Detail,
    /// The goals that it was selected for, or at which it must kill a mutant.
    pub purpose: Vec<GoalId>,
    /// The mutants that its assertions must kill, since no other test is counted on to.
    pub obligations: Vec<MutantId>,
}

/// The cases that the engine proposes for one module. The gates may reject some, so it can make a model of any subset.
pub struct Suite {
    catalog: Catalog,
    selection: Vec<SelectedCase>,
    renderer: &'static dyn Renderer,
    import: String,
    taken_names: Vec<String>,
    /// The keys of cases that read the same as another. One must not appear unjudged when the other is rejected.
    duplicates: BTreeSet<usize>,
    /// By key, the name of the case's test in the whole suite. Verdicts go by it, so it stays when others are dropped.
    names: BTreeMap<usize, String>,
    /// By key, the indices of the checks that the case asserts in the whole suite. They stay for the same reason.
    checks: BTreeMap<usize, Vec<usize>>,
}

impl TestCase<'_> {
    /// Where it stands in the file.
    fn place(&self, catalog: &Catalog) -> impl Ord + use<> {
        let line_of = |operation: &Operation| Some(catalog.functions[operation.function?].line);
        let (operation, selected) = (&catalog.operations[self.op], self.selected);
        // What a class inherits stands with the first thing that it defines.
        let class = operation.name.split('.').next();
        let siblings = catalog.operations.iter().filter(|other| other.name.split('.').next() == class);
        let line = line_of(operation).or_else(|| siblings.filter_map(line_of).min()).unwrap_or(u32::MAX);
        let is_refusal = outcomes::is_refusal(self);
        let is_empty = outcomes::is_empty(self);
        let raise = selected.raised.as_ref().map(|raised| raised.line);
        (line, self.op, raise, is_refusal, is_empty, cost(catalog, &selected.case).map(|cost| cost.total))
    }

    /// The label of the [`GoalKind::Request`] that it reaches, if that has one.
    fn kind_of_request<'a>(&self, catalog: &'a Catalog) -> Option<&'a str> {
        let goals = self.selected.goals.iter().map(|goal| &catalog.goals[*goal]);
        goals.filter(|goal| goal.kind == GoalKind::Request).find_map(|goal| goal.label.as_deref())
    }
}

impl Suite {
    pub fn new(
        catalog: Catalog,
        selection: Vec<SelectedCase>,
        renderer: &'static dyn Renderer,
        import: &str,
        taken_names: &[String],
    ) -> Self {
        let (import, taken_names) = (import.to_owned(), taken_names.to_vec());
        let mut suite = Self {
            catalog,
            selection,
            renderer,
            import,
            taken_names,
            duplicates: BTreeSet::new(),
            names: BTreeMap::new(),
            checks: BTreeMap::new(),
        };
        let mut unaligned = suite.cases_of(&BTreeSet::new());
        tables::align_checks(&mut unaligned, renderer);
        let indices = |case: &TestCase| {
            let all = &case.selected.detail.checks;
            Vec::from_iter(case.checks.iter().filter_map(|check| all.iter().position(|own| std::ptr::eq(own, *check))))
        };
        suite.checks = unaligned.cases.iter().map(|case| (case.key, indices(case))).collect();
        loop {
            let model = suite.model(&BTreeSet::new());
            let rows = model.tests.iter().flat_map(|test| &test.rows);
            let written: BTreeSet<usize> = rows.map(|row| model.cases[row.case].key).collect();
            if written.len() + suite.duplicates.len() == suite.selection.len() {
                let named = model
                    .tests
                    .iter()
                    .flat_map(|test| test.rows.iter().map(|row| (model.cases[row.case].key, test.name.clone())));
                suite.names = named.collect();
                return suite;
            }
            suite.duplicates = (0..suite.selection.len()).filter(|key| !written.contains(key)).collect();
        }
    }

    /// A model that has no tests yet.
    fn cases_of(&self, without: &BTreeSet<usize>) -> TestModel<'_> {
        let keys = (0..self.selection.len()).filter(|key| !without.contains(key) && !self.duplicates.contains(key));
        let mut cases: Vec<TestCase> = keys.filter_map(|key| self.test_case(key)).collect();
        let (catalog, import, taken_names) = (&self.catalog, &self.import, &self.taken_names);
        cases.sort_by_cached_key(|case| case.place(catalog));
        TestModel { catalog, import, taken_names, cases, tests: Vec::new() }
    }

    /// The model of the file, without the cases that have these keys.
    pub fn model(&self, without: &BTreeSet<usize>) -> TestModel<'_> {
        let (catalog, mut model) = (&self.catalog, self.cases_of(without));
        let mut outlines = self.renderer.outlines(&model);
        // Each kind of request keeps a test of its own, by whose name a later run knows that it is there.
        for (outline, case) in outlines.iter_mut().zip(&model.cases) {
            outline.shape += case.kind_of_request(catalog).unwrap_or_default();
            // A table holds one behaviour: one complaint, or one kind of answer to a request.
            let complaint = outcomes::complaint(case);
            let raise = case.selected.raised.as_ref().map(|raised| raised.line.filter(|_| complaint.is_empty()));
            outline.shape +=
                &format!("{raise:?} {complaint:?} {:?} {:?}", outcomes::meaning(case), self.names.get(&case.key));
        }
        model.tests = tables::group(&outlines);
        names::assign(&mut model, &self.names);
        model
    }

    /// By their keys, what the cases were selected for.
    pub fn claims(&self) -> BTreeMap<usize, Claim> {
        let claim = |SelectedCase { obligations, detail, .. }: &SelectedCase| Claim {
            kills: obligations.clone(),
            is_answered_by_framework: detail.is_answered_by_framework,
        };
        self.selection.iter().map(claim).enumerate().collect()
    }

    /// `None` if the case has nothing to assert.
    fn test_case(&self, key: usize) -> Option<TestCase<'_>> {
        let selected = &self.selection[key];
        let op = selected.case.op()?;
        let checks = match self.checks.get(&key) {
            Some(settled) => settled.iter().map(|index| &selected.detail.checks[*index]).collect(),
            None => assertions::choose(selected, &self.catalog.operations[op]),
        };
        (selected.raised.is_some() || !checks.is_empty()).then_some(TestCase { key, op, selected, checks })
    }
}
