//! The embedded tables of what was removed or changed.
//!
//! A successor is exact if it does the same for every input on which the old name worked. Any other needs a `differs`,
//! which says how, and makes its repair only plausible.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use testcraft_domain::snake_case;

use crate::oldest_python::Version;
use crate::releases::Release;
use crate::relocate::{Successor, Template};
use crate::rewrite::{Regex, Rewrite};

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let parts = [
        include_str!("tables/python.toml"),
        include_str!("tables/testing.toml"),
        include_str!("tables/libraries.toml"),
        include_str!("tables/click.toml"),
        include_str!("tables/django.toml"),
        include_str!("tables/flask.toml"),
        include_str!("tables/httpx.toml"),
        include_str!("tables/numpy.toml"),
        include_str!("tables/pandas.toml"),
        include_str!("tables/pydantic.toml"),
        include_str!("tables/sqlalchemy.toml"),
        include_str!("tables/starlette.toml"),
    ];
    let mut table: Table = toml::from_str(&parts.concat())
        .map_err(|error| error.to_string())
        .expect("the embedded tables are well formed");
    for group in &mut table.names {
        let same = group.same.iter().map(|name| (format!("{}.{name}", group.from), format!("{}:{name}", group.to)));
        group.moved.extend(same);
    }
    table.add_nose_tools();
    table
});

/// All entries of the files in `tables`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    pub names: Vec<Names>,
    pub members: Vec<Members>,
    pub parameters: Vec<Parameter>,
    pub rewrites: Vec<Upgrade>,
    /// By top-level module, the distribution of a successor that a project may not have.
    pub packages: BTreeMap<String, String>,
    pub presentations: Vec<Presentation>,
    pub wordings: Vec<Wording>,
    pub results: Vec<ChangedResult>,
    pub assertions: BTreeMap<String, Assertion>,
}

/// Dotted names that are gone.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Names {
    /// Makes the entries one cause, with this explanation. Otherwise each is its own.
    pub says: Option<String>,
    /// A module that is gone. All the groups that name it are one cause.
    pub retired: Option<String>,
    /// A regular expression for the error, where it does not name what is gone.
    pub when: Option<String>,
    /// The first Python that has the successors.
    since: Version,
    /// The new place of each old name, as `module` or `module:name`.
    pub moved: BTreeMap<String, String>,
    pub written: BTreeMap<String, Template>,
    /// For an old name, how its successor behaves differently.
    pub differs: BTreeMap<String, String>,
    /// By old name, the ways to read its result, such as `.version`, in which that difference does not show.
    pub alike_in: BTreeMap<String, Vec<String>>,
    /// Short for entries of `moved` whose last name stays.
    same: Vec<String>,
    from: String,
    to: String,
}

/// Attributes and methods that are gone.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Members {
    pub says: Option<String>,
    /// The classes that had them; none where it may be any subclass.
    pub owners: Vec<String>,
    pub since: Version,
    pub renamed: BTreeMap<String, String>,
    /// `$self` is the object.
    pub written: BTreeMap<String, Template>,
    /// By old name.
    pub differs: BTreeMap<String, String>,
    /// No class that still has one of these names means something else by it.
    pub is_unambiguous: bool,
}

/// A parameter that was removed (`old`), renamed (`old` and `new`, where an empty `new` means positional), or
/// became required (`new`, `value` and `position`).
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Parameter {
    /// Dotted names of functions, or `.name` for a method.
    pub of: Vec<String>,
    pub old: Option<String>,
    pub new: Option<String>,
    pub value: String,
    pub position: usize,
    pub when: Option<String>,
    pub differs: Option<String>,
}

/// A change in the shape of the code that a library takes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Upgrade {
    /// The first release that needs it.
    pub library: Release,
    pub says: String,
    /// A regular expression for `Name: message`. A change that raises nothing where it happens has none.
    pub when: Option<Regex>,
    pub differs: Option<String>,
    /// Code of the same shape may be right, so it applies only where it failed.
    pub depends_on: Option<Dependence>,
    /// It raises nothing where it happens, but near it: in a source file that the failure passes through.
    #[serde(default)]
    pub is_for_failing_sources: bool,
    /// Only this library's code has that shape, although no imported name shows it.
    #[serde(default)]
    pub is_unambiguous: bool,
    #[serde(flatten)]
    pub rewrite: Rewrite,
}

/// What decides whether code of a rule's shape needs it.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Dependence {
    /// The type of the pattern's first capture, so other uses of that object need it too.
    Type,
    Value,
}

/// A result that a library now shows in another way. A test that differs only in that gets the new value.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Presentation {
    pub library: Release,
    pub says: String,
    /// With `new`, a substitution after which both sides of the comparison are the same.
    pub old: Regex,
    pub new: String,
    /// The class of the error.
    pub only: Option<String>,
    /// What the test must hold up to the end of its failing statement.
    pub test: Option<Regex>,
    /// What the definition of the name in the group `subject` of `test` must hold.
    pub subject: Option<Regex>,
}

/// A result that a library now gives, and that no test should come to expect.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChangedResult {
    /// A regular expression that only one side of the failed comparison matches.
    pub shows: String,
    /// A text in the failure's message that is as good a sign.
    pub mentions: Option<String>,
    pub says: String,
}

/// Text that the standard library words differently from one version on.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Wording {
    pub since: Version,
    pub old: String,
    pub new: String,
}

/// A method of `unittest.TestCase`, with what it asserts where a plain `assert` can say it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Assertion {
    pub parameters: String,
    pub holds: Option<String>,
}

impl Names {
    pub(crate) fn olds(&self) -> impl Iterator<Item = &String> {
        self.moved.keys().chain(self.written.keys())
    }

    /// The successors, for a project that must also run on `oldest`.
    pub(crate) fn successors(&self, oldest: Version) -> impl Iterator<Item = (String, Successor)> {
        let needs_fallback = oldest < self.since;
        let moved =
            self.moved.iter().map(move |(old, to)| (old.clone(), Successor::Moved { to: to.clone(), needs_fallback }));
        moved.chain(self.written.iter().map(move |(old, template)| {
            let fallback = needs_fallback.then(|| (self.since, old.clone()));
            (old.clone(), Successor::Written(Template { fallback, ..template.clone() }))
        }))
    }
}

impl Members {
    pub(crate) fn olds(&self) -> impl Iterator<Item = &String> {
        self.renamed.keys().chain(self.written.keys())
    }
}

impl Table {
    /// Every dotted name that is gone.
    pub(crate) fn olds(&self) -> impl Iterator<Item = &String> {
        self.names.iter().flat_map(Names::olds)
    }

    pub(crate) fn lists(&self, dotted: &str) -> bool {
        self.olds().any(|old| old == dotted)
    }

    /// The current name of a `TestCase` method, given any of its aliases or nose's name for it.
    pub(crate) fn assertion_named(&self, name: &str) -> Option<(&String, &Assertion)> {
        let is_it = |method: &str| method == name || name.starts_with("assert_") && snake_case(method) == name;
        let alias = self.members.iter().flat_map(|group| &group.renamed).find(|(old, _)| is_it(old));
        match (name, alias) {
            ("eq_", _) => self.assertions.get_key_value("assertEqual"),
            ("ok_", _) => self.assertions.get_key_value("assertTrue"),
            (_, Some((_, new))) => self.assertions.get_key_value(new),
            _ => self.assertions.iter().find(|(method, _)| is_it(method)),
        }
    }

    fn add_nose_tools(&mut self) {
        let aliases = self.members.iter().flat_map(|group| &group.renamed).filter(|(old, _)| !old.contains('_'));
        let methods = self.assertions.keys().map(|method| (method, method)).chain(aliases);
        let mut tools = Names { retired: Some("nose".into()), ..Names::default() };
        for (old, method) in methods {
            let Some(assertion) = self.assertions.get(method) else { continue };
            let template = Template {
                parameters: Some(format!("{}, msg=None", assertion.parameters)),
                inline: assertion.holds.as_ref().map(|holds| format!("assert {holds}")),
                // Python 2 wants the name of a method.
                helper: Some(format!("$NAME = @unittest:TestCase(\"run\").{method}")),
                ..Template::default()
            };
            tools.written.insert(format!("nose.tools.{}", snake_case(old)), template);
        }
        let mut groups = self.names.iter().filter(|group| group.retired == tools.retired);
        if let Some(with_setup) = groups.find_map(|group| group.written.get("nose.tools.with_setup")) {
            tools.written.insert("nose.with_setup".into(), with_setup.clone());
        }
        self.names.push(tools);
    }
}
