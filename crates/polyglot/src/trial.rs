//! Prepares a test file for a trial run: its units are shuffled, and each gets a tag that identifies its result.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tree_sitter::Node;

use crate::syntax::{Dialect, Parsed, Splice, spliced};
use crate::test_file::TestFile;

const JS_TRIAL: &str = include_str!("js/trial.js");
const OPENS: &str = "/*@@unit ";
const CLOSES: &str = "/*@@end*/";

/// For each unit on trial, the mutants that a JavaScript test runs under, in turn. 0 is none.
pub type MutantsByUnit = BTreeMap<usize, Vec<usize>>;

impl TestFile {
    /// The file with the units of `turns` tagged. With a seed they are also shuffled.
    pub fn on_trial(&self, turns: &MutantsByUnit, is_vitest: bool, seed: Option<u64>) -> String {
        let (text, mut rng) = (&self.body.text, seed.map(Rng::with_seed));
        let tagged = |at: usize| {
            let unit = &self.units[at];
            let code = if self.dialect == Dialect::Go {
                spliced(text, unit.span.clone(), unit.label.clone().map(|label| (label, format!("\"unit{at}\""))))
            } else {
                let runner = if is_vitest { "__vitest" } else { "globalThis" };
                format!("__testcraftEach({runner}, {at}, {:?}, () => {{ {} }});", turns[&at], self.text_of(at))
            };
            format!("{OPENS}{at}*/{code}{CLOSES}")
        };
        let mut siblings: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        turns.keys().for_each(|at| siblings.entry(self.units[*at].parent_start).or_default().push(*at));
        let mut splices: Vec<Splice> = Vec::new();
        for places in siblings.values() {
            let mut order = places.clone();
            rng.iter_mut().for_each(|rng| rng.shuffle(&mut order));
            splices.extend(places.iter().zip(order).map(|(place, at)| (self.units[*place].span.clone(), tagged(at))));
        }
        let mut body = self.body.spliced(splices);
        if let Some(rng) = &mut rng {
            body = with_groups_shuffled(self.dialect, &body, rng);
        }
        let file = self.around(&body);
        if self.dialect == Dialect::Go {
            return file;
        }
        let unchecked: String = JS_TRIAL.lines().map(|line| format!("// @ts-ignore\n{line}\n")).collect();
        // After any comment at the top, which may choose the environment.
        let import = if is_vitest { "import * as __vitest from \"vitest\";\n" } else { "" };
        format!("{file}\n{import}{unchecked}")
    }

    /// The name of a Go unit's result, and the pattern that runs just that unit.
    pub fn go_result(&self, unit: usize) -> (String, String) {
        let tagged = &self.units[unit];
        match tagged.label {
            Some(_) => (format!("{}/unit{unit}", tagged.function), format!("^{}$/^unit{unit}$", tagged.function)),
            None => (tagged.function.clone(), format!("^{}$", tagged.function)),
        }
    }
}

/// The unit and the mutant in the name of a JavaScript test on trial.
pub fn tag_in(name: &str) -> Option<(usize, usize)> {
    name.split("@@").skip(1).find_map(|tag| {
        let (unit, mutant) = tag.split_once('/')?;
        Some((unit.parse().ok()?, mutant.parse().ok()?))
    })
}

/// The units to blame for a line of a file on trial: the one that holds it, or else those of the statement that does,
/// or else those that use what that declares.
pub fn units_at(dialect: Dialect, file: &str, line: usize) -> BTreeSet<usize> {
    let start: usize = file.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let end = file[start..].find('\n').map_or(file.len(), |length| start + length);
    let tagged = |(at, _): (usize, &str)| {
        let unit: usize = file[at + OPENS.len()..].split('*').next()?.parse().ok()?;
        Some((unit, at..at + file[at..].find(CLOSES)?))
    };
    let spans: Vec<_> = file.match_indices(OPENS).filter_map(tagged).collect();
    let within = |from: usize, to: usize| -> BTreeSet<usize> {
        spans.iter().filter(|(_, span)| span.start <= to && from <= span.end).map(|(unit, _)| *unit).collect()
    };
    let parsed = Parsed::new(dialect, file);
    let holds_the_line = |statement: &Node| statement.start_byte() <= end && start < statement.end_byte();
    let Some(statement) = parsed.top_level().into_iter().find(holds_the_line) else { return within(start, end) };
    let name = parsed.field(statement, "name");
    let users = parsed.top_level().into_iter().filter(|statement| parsed.names_in(*statement).contains(name));
    let users = users.flat_map(|user| within(user.start_byte(), user.end_byte())).collect();
    let suspects = [within(start, end), within(statement.start_byte(), statement.end_byte()), users];
    suspects.into_iter().find(|units| !units.is_empty()).unwrap_or_default()
}

/// Shuffles the statements that hold tagged units. They go last, since they may need any of the others.
fn with_groups_shuffled(dialect: Dialect, body: &str, rng: &mut Rng) -> String {
    let parsed = Parsed::new(dialect, body);
    let mut groups = parsed.top_level();
    groups.retain(|statement| statement.kind() != "comment" && parsed.of(*statement).contains(OPENS));
    let mut texts: Vec<&str> = groups.iter().map(|group| parsed.of(*group)).collect();
    rng.shuffle(&mut texts);
    let rest = spliced(body, 0..body.len(), groups.iter().map(|group| (group.byte_range(), String::new())));
    format!("{rest}\n{}\n", texts.join("\n\n"))
}
