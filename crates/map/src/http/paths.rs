//! Gives the paths of every framework one spelling, and matches a request's path against them.

use crate::model::{Endpoint, Field, FieldKind, UNKNOWN_PART};
use crate::values::kind_named;

const REST: &str = "path";

pub(super) fn joined(prefix: &str, path: &str, keeps_slash: bool) -> String {
    let path = path.strip_prefix('/').map_or((path, false), |rest| (rest, true));
    match path {
        ("", has_slash) if !(has_slash && keeps_slash) => prefix.to_owned(),
        (rest, _) if prefix.is_empty() && rest.starts_with(UNKNOWN_PART) && !path.1 => rest.to_owned(),
        (rest, _) => format!("{}/{rest}", prefix.trim_end_matches('/')),
    }
}

/// The path with each parameter as `{name}`, and those parameters.
pub(crate) fn normalised(path: &str) -> (String, Vec<Field>) {
    let (mut text, mut fields, mut rest) = (String::new(), Vec::new(), path);
    if !path.starts_with('/') && !path.starts_with(UNKNOWN_PART) {
        text.push('/');
    }
    while let Some(first) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("{$}") {
            rest = after;
        } else if let Some((field, after)) = parameter(rest, text.ends_with(['/', '-', '.'])) {
            text.extend(["{", &field.name, "}"]);
            fields.extend(Some(field).filter(|field| field.name != "?"));
            rest = after;
        } else {
            text.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    (text, fields)
}

/// The parameter that the text starts with, and what follows it.
fn parameter(text: &str, starts_part: bool) -> Option<(Field, &str)> {
    let word_end =
        |text: &str| text.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(text.len());
    let (name, converter, rest) = match text.split_at_checked(1)? {
        ("{", _) => {
            let (inner, rest) = enclosed(text, '{', '}')?;
            let (name, converter) = inner.split_once(':').unwrap_or((inner, ""));
            let takes_rest = name.ends_with("...") || name.starts_with('*') || matches!(converter, ".*" | ".+");
            (name.trim_matches(['.', '*']), if takes_rest { REST } else { converter }, rest)
        }
        ("<", _) => {
            let (inner, rest) = enclosed(text, '<', '>')?;
            inner.rsplit_once(':').map_or((inner, "", rest), |(converter, name)| (name, converter, rest))
        }
        (":", after) if starts_part && word_end(after) > 0 => {
            let (name, rest) = after.split_at(word_end(after));
            let rest = enclosed(rest, '(', ')')
                .or(enclosed(rest, '{', '}').filter(|_| !rest.starts_with(UNKNOWN_PART)))
                .map_or(rest, |(_, rest)| rest);
            rest.strip_prefix(['*', '+']).map_or((name, "", rest), |rest| (name, REST, rest))
        }
        ("*", after) => {
            let (name, rest) = after.split_at(word_end(after));
            (if name.is_empty() { "*" } else { name }, REST, rest)
        }
        _ => return None,
    };
    let (kind, format) =
        kind_named(converter).unwrap_or((FieldKind::Text, (converter == REST).then(|| REST.to_owned())));
    let field = Field { name: name.to_owned(), kind, is_required: !rest.starts_with('?'), format };
    Some((field, rest.strip_prefix('?').unwrap_or(rest)))
}

/// What is within the brackets that the text starts with, and what follows them.
pub(super) fn enclosed(text: &str, opens: char, closes: char) -> Option<(&str, &str)> {
    let (inner, mut depth) = (text.strip_prefix(opens)?, 1);
    let end = inner.find(|letter| {
        depth += i32::from(letter == opens) - i32::from(letter == closes);
        depth == 0
    })?;
    Some((&inner[..end], &inner[end + 1..]))
}

pub(super) fn parts(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !part.is_empty()).collect()
}

pub(crate) fn matches(endpoint: &Endpoint, path: &str) -> bool {
    fits(endpoint, &parts(&endpoint.path), &parts(path))
}

/// Whether the endpoint serves the path. A trailing slash makes no difference, since most servers redirect.
pub(super) fn fits(endpoint: &Endpoint, served: &[&str], asked: &[&str]) -> bool {
    let last = endpoint
        .path_parameters
        .last()
        .filter(|last| served.last().is_some_and(|part| part.ends_with(&format!("{{{}}}", last.name))));
    let takes_rest = last.is_some_and(|last| last.format.as_deref() == Some(REST));
    let may_lack = takes_rest || last.is_some_and(|last| !last.is_required);
    let has_length = asked.len() == served.len()
        || (takes_rest && asked.len() > served.len())
        || (may_lack && asked.len() + 1 == served.len());
    has_length && served.iter().zip(asked).all(|(served_part, asked)| part_fits(served_part, asked))
}

fn part_fits(served_part: &str, asked: &str) -> bool {
    let ends = |part: &'_ str| part.find('{').zip(part.rfind('}')).filter(|(start, end)| start < end);
    match (ends(served_part), ends(asked)) {
        (None, None) => served_part == asked,
        (Some((start, end)), None) => {
            asked.starts_with(&served_part[..start]) && asked.ends_with(&served_part[end + 1..])
        }
        (None, Some((start, end))) => {
            served_part.starts_with(&asked[..start]) && served_part.ends_with(&asked[end + 1..])
        }
        (Some(_), Some(_)) => true,
    }
}
