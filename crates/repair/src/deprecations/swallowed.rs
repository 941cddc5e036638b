//! Finds changes in Python or a library that show only as a wrong result, and raise no error that a test sees.

use testcraft_domain::{Place, RepoPath, TestError};

use super::caveats::uses_of_imports;
use super::{Failures, TABLE, members, relocations};
use crate::codebase::Project;
use crate::symptom::Missing;
use crate::syntax::Node;
use crate::{Codebase, Repair};

/// The repairs for the removed names that the source's functions use on the lines that the tests `ran`. A handler may
/// have swallowed the error, as a web framework does. Only a run can tell whether the name is gone here.
pub fn swallowed_repairs(errors: &[&TestError], code: &Codebase, ran: &dyn Fn(&Place) -> bool) -> Vec<Repair> {
    let project = Project::new(code);
    let mut missing = Vec::new();
    let was_entered = |(path, text): &(&RepoPath, &String)| {
        !code.is_test_side(path) && (1..).zip(text.lines()).any(|(line, _)| ran(&Place { path: (*path).clone(), line }))
    };
    for file in code.files.iter().filter(was_entered).filter_map(|(path, _)| project.file(path)) {
        let has_run = |node: Node| {
            node.inside("function_definition").is_some() && ran(&Place { path: file.path.clone(), line: node.line() })
        };
        for (_, dotted) in uses_of_imports(file).into_iter().filter(|(node, _)| has_run(*node)) {
            let parts = dotted.rsplit_once('.').filter(|_| TABLE.lists(&dotted));
            missing.extend(parts.map(|(module, name)| Missing::Name { module: module.into(), name: name.into() }));
        }
        for name in file.all("attribute").filter(|node| has_run(*node)).map(Node::last_name) {
            let group = TABLE.members.iter().find(|it| it.renamed.contains_key(name) || it.written.contains_key(name));
            let owner = group.map(|group| group.owners.first().cloned().unwrap_or_default());
            missing.extend(owner.map(|owner| Missing::Member { owner, name: name.into() }));
        }
        for name in file.all("keyword_argument").filter(|node| has_run(*node)).map(Node::name) {
            let is_listed = TABLE.parameters.iter().any(|rule| rule.old.as_deref() == Some(name));
            missing.extend(is_listed.then(|| Missing::Keyword { function: String::new(), name: name.into() }));
        }
    }
    let failures = Failures { missing, ..Failures::new(errors, &project) };
    [relocations(&failures), members::repairs(&failures)].concat()
}

/// Describes the known change in a library whose signs a failed comparison shows.
pub fn changed_result(errors: &[&TestError]) -> Option<&'static str> {
    let sides = || errors.iter().filter_map(|error| error.details.compared.as_ref());
    let is_shown = |shows: &str| {
        let marks = regex::Regex::new(shows);
        marks.is_ok_and(|marks| sides().any(|(left, right)| marks.is_match(left) != marks.is_match(right)))
    };
    let is_mentioned = |text: &String| errors.iter().any(|error| error.details.message.contains(text));
    let mut results = TABLE.results.iter();
    results
        .find(|result| is_shown(&result.shows) || result.mentions.iter().any(is_mentioned))
        .map(|result| &*result.says)
}
