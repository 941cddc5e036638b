//! Gives each mutant its id and its one-line diff, and finds the marks that call it equivalent.

use std::collections::BTreeMap;

use testcraft_domain::{
    FileCoverage, JudgedMutant, Mutant, MutantStatus, RepoPath, Secrets, Span, TestId, digest, one_line,
};

use super::{GapsRequest, Wanted};

/// An id starts with this many digits of its file's digest, so that the file can be found from the id alone.
const PREFIX_LENGTH: usize = 3;
const ID_LENGTH: usize = 10;
/// The second is mutmut's.
const MARKS: [&str; 2] = ["testcraft: equivalent", "pragma: no mutate"];
const LONGEST_LINE: usize = 110;
/// How much of a long line is kept in front of the change.
const LEAD: usize = 40;

/// A mutant that counts, and its number among all of its file.
pub(super) struct Listed {
    pub(super) number: usize,
    pub(super) mutant: JudgedMutant,
}

pub(super) fn id_prefix(path: &RepoPath) -> String {
    digest(&[path.as_str().as_bytes()])[..PREFIX_LENGTH].to_owned()
}

/// The mutants that the request is about, in the order of the source. All but the equivalent ones are not measured yet.
pub(super) fn listed(wanted: &Wanted, all: &[Mutant], coverage: &FileCoverage, request: &GapsRequest) -> Vec<Listed> {
    let (lines, prefix) = (Vec::from_iter(wanted.source.text.lines()), id_prefix(&wanted.path));
    let mut counted = Vec::from_iter(all.iter().enumerate().filter(|(_, mutant)| mutant.is_counted));
    counted.sort_by_key(|(_, mutant)| (mutant.line, mutant.span.column));
    let (mut seen, mut listed) = (BTreeMap::<String, usize>::new(), Vec::new());
    for (number, Mutant { line, span, before, after, .. }) in counted {
        let around = wanted.source.definitions.iter().rfind(|definition| definition.lines.contains(line));
        let function = around.map(|definition| definition.name.clone());
        let (start, end) = surroundings(&lines, *line, *span);
        // What follows is left out, so that a comment can name the id.
        let key = [function.as_deref().unwrap_or_default(), &one_line(start), &one_line(before), after].join("\n");
        let repeats = seen.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        let id =
            prefix.clone() + &digest(&[key.as_bytes(), repeats.to_string().as_bytes()])[..ID_LENGTH - PREFIX_LENGTH];
        let place = usize::from_str_radix(&id[PREFIX_LENGTH..], 16).unwrap_or_default();
        if !wanted.lines.contains(*line)
            || coverage.excluded_lines.contains(line)
            || !request.rechecked.is_empty() && !request.rechecked.contains(&id)
            || request.shard.is_some_and(|shard| !shard.takes(place))
        {
            continue;
        }
        let is_equivalent =
            request.rechecked.is_empty() && (request.equivalent.contains(&id) || is_marked(&lines, *line, &id));
        let mutant = JudgedMutant {
            before: one_line(&format!("{start}{before}{end}")),
            after: one_line(&format!("{start}{after}{end}")),
            status: if is_equivalent { MutantStatus::Equivalent } else { MutantStatus::NotMeasured },
            line: *line,
            span: *span,
            replacement: after.clone(),
            id,
            function,
            ..JudgedMutant::default()
        };
        listed.push(Listed { number, mutant });
    }
    listed
}

impl Listed {
    /// The mutant as a report may show it.
    pub(super) fn shown(self, secrets: &Secrets) -> JudgedMutant {
        let JudgedMutant { before, after, replacement, example, reached_by, killed_by, .. } = &self.mutant;
        let redacted = |id: &TestId| TestId(if id.0.ends_with(']') { secrets.redact(&id.0) } else { id.0.clone() });
        // A mutant of a secret is not known as one, and is nearly the same.
        let (before, after, replacement) = match secrets.is_in(before) {
            true => (secrets.redact(before), "(a change to a line with a secret)".to_owned(), String::new()),
            false => {
                let [before, after] = around_the_change(before, after);
                (before, after, replacement.clone())
            }
        };
        JudgedMutant {
            before,
            after,
            replacement,
            example: example.clone().filter(|example| !secrets.is_in(example)),
            reached_by: reached_by.iter().map(redacted).collect(),
            killed_by: killed_by.as_ref().map(redacted),
            ..self.mutant
        }
    }
}

/// The text of the span's first line before it, and that of its last line after it.
fn surroundings<'a>(lines: &[&'a str], line: u32, span: Span) -> (&'a str, &'a str) {
    let split = |number: u32, column: usize| {
        let text = lines.get((number as usize).wrapping_sub(1)).copied().unwrap_or_default();
        text.split_at(text.char_indices().nth(column).map_or(text.len(), |(at, _)| at))
    };
    (split(line, span.column).0, split(span.end_line, span.end_column).1)
}

/// A mark stands on the mutant's line, or alone on the line above. With ids after it, it holds only for those.
fn is_marked(lines: &[&str], line: u32, id: &str) -> bool {
    let at = |number: u32| lines.get((number as usize).wrapping_sub(1)).copied().unwrap_or_default();
    let above = Some(at(line.saturating_sub(1)).trim_start()).filter(|text| text.starts_with(['#', '/']));
    let marks = [at(line)].into_iter().chain(above).flat_map(|text| MARKS.map(|mark| text.split_once(mark)));
    marks.flatten().filter(|(start, _)| start.trim_end().ends_with(['#', '/', '*'])).any(|(_, rest)| {
        // An id that is cut short or mistyped must not mark the whole line.
        let is_an_id = |word: &&str| {
            let is_hex = word.chars().all(|c| c.is_ascii_hexdigit());
            let has_digit = word.contains(|c: char| c.is_ascii_digit());
            *word == "ID"
                || word.len() >= ID_LENGTH - 2 && (is_hex || has_digit)
                || word.len() > 3 && is_hex && has_digit
        };
        let ids = Vec::from_iter(rest.split(|c: char| !c.is_ascii_alphanumeric()).filter(is_an_id));
        ids.is_empty() || ids.contains(&id)
    })
}

fn around_the_change(before: &str, after: &str) -> [String; 2] {
    let same = before.chars().zip(after.chars()).take_while(|(a, b)| a == b).count();
    let is_long = before.chars().count().max(after.chars().count()) > LONGEST_LINE;
    let skipped = if is_long { same.saturating_sub(LEAD) } else { 0 };
    [before, after].map(|text| {
        let mut rest = text.chars().skip(skipped);
        let kept = String::from_iter(rest.by_ref().take(LONGEST_LINE));
        format!("{}{kept}{}", if skipped > 0 { "…" } else { "" }, if rest.next().is_some() { "…" } else { "" })
    })
}

#[cfg(test)]
mod tests {
    use testcraft_domain::Lines;

    use super::super::{Definition, ReadSource};
    use super::*;

    /// Each `<` of the text becomes `<=`. Lines up to the first blank one are the function `first`.
    fn list(text: &str) -> Vec<JudgedMutant> {
        let mutants = (1..).zip(text.lines()).flat_map(|(line, text)| {
            text.chars().enumerate().filter(|(_, c)| *c == '<').map(move |(column, _)| Mutant {
                line,
                span: Span { column, end_line: line, end_column: column + 1 },
                before: "<".into(),
                after: "<=".into(),
                is_counted: true,
            })
        });
        let end = text.lines().position(str::is_empty).unwrap_or(0) as u32;
        let source =
            ReadSource { text: text.into(), definitions: vec![Definition { name: "first".into(), lines: 1..=end }] };
        let wanted = Wanted { path: RepoPath::new("a").unwrap(), source, lines: Lines::all() };
        let mut secrets = Secrets::default();
        secrets.learn(text);
        let all = listed(&wanted, &Vec::from_iter(mutants), &FileCoverage::default(), &GapsRequest::default());
        all.into_iter().map(|listed| listed.shown(&secrets)).collect()
    }

    fn ids(text: &str) -> Vec<String> {
        list(text).into_iter().map(|mutant| mutant.id).collect()
    }

    #[test]
    fn an_id_outlasts_moves_and_comments_and_is_never_shared() {
        let alone = ids("if é < b\n");
        assert_eq!(ids("x = 1\n   if é < b  # why\r\n"), alone);
        assert_eq!(ids("if é < b\n\nif é < b\n")[1..], alone);
        let repeated = ids("if é < b < c\nif é < b\n");
        assert_eq!(std::collections::BTreeSet::from_iter(&repeated).len(), 3);
    }

    #[test]
    fn a_comment_marks_its_line_or_the_next_or_only_the_ids_that_it_names() {
        let marked = |text: &str| Vec::from_iter(list(text).iter().map(|each| each.status == MutantStatus::Equivalent));
        assert_eq!(marked("a < b  # testcraft: equivalent\nc < d\n"), [true, false]);
        assert_eq!(marked("// testcraft: equivalent, since b is odd\na < b\n"), [true]);
        for slip in ["b66ad50", "ID", "b66ad5o123"] {
            assert_eq!(marked(&format!("a < b  # testcraft: equivalent {slip}\n")), [false]);
        }
        assert_eq!(marked("a < 'testcraft: equivalent'\n"), [false]);
        assert_eq!(marked(&format!("a < b < c  # testcraft: equivalent {}\n", ids("a < b < c\n")[1])), [false, true]);
    }

    #[test]
    fn a_long_line_shows_its_change_and_a_secret_shows_nothing() {
        let long = &list(&format!("{0} < {0}\n", "é".repeat(200)))[0];
        assert!(long.before.contains("é < é") && long.after.contains("é <= é") && long.after.chars().count() < 120);
        let secret = &list("password = 'hunter2<Xq9v71Lk'\n")[0];
        assert!(!format!("{secret:?}").contains("Xq9v71Lk"), "{secret:?}");
    }
}
