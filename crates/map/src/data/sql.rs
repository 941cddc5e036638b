//! Splits SQL into tokens. The statements come in any dialect and with holes, so a strict parser would refuse too many.

use super::{Change, sql_queries, sql_schema};
use crate::model::{Location, Query, UNKNOWN_PART};

const FIRST_WORDS: [&str; 10] =
    ["select", "insert", "update", "delete", "with", "create", "alter", "drop", "replace", "begin"];
const DOWNWARD: [&str; 3] = ["-- +goose Down", "-- migrate:down", "-- +migrate Down"];

/// The kind of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Word,
    /// A name in quotes, which is no keyword.
    Quoted,
    /// A text, a number or a placeholder.
    Literal,
    Sign,
}

/// A word, a literal or a sign in SQL.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'t> {
    pub(super) class: Class,
    pub(super) text: &'t str,
    pub(super) line: u32,
    /// How many brackets are around it. A bracket does not count itself.
    pub(super) depth: u32,
}

pub(super) fn upward_part(text: &str) -> &str {
    DOWNWARD.iter().fold(text, |text, mark| text.split(mark).next().unwrap_or_default())
}

/// Adds the schema changes and the queries in `text`, which begins at `start`.
pub(super) fn read(
    text: &str,
    start: &Location,
    counts_lines: bool,
    changes: &mut Vec<Change>,
    queries: &mut Vec<Query>,
) {
    let at = |token: &Token| Location { line: if counts_lines { token.line } else { start.line }, ..start.clone() };
    for statement in
        tokens(text, start.line).split(|token| token.is(";")).filter(|tokens| starts_with(tokens, &FIRST_WORDS))
    {
        changes.extend(sql_schema::changes(statement, &at).into_iter().flatten());
        queries.extend(sql_queries::queries(statement, &at));
    }
}

impl Token<'_> {
    pub(super) fn is(&self, word: &str) -> bool {
        matches!(self.class, Class::Word | Class::Sign) && self.text.eq_ignore_ascii_case(word)
    }

    pub(super) fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub(super) fn is_name(&self) -> bool {
        matches!(self.class, Class::Word | Class::Quoted)
    }
}

/// The last part of a dotted name, and what follows it.
pub(super) fn name<'s, 't>(tokens: &'s [Token<'t>]) -> Option<(&'t str, &'s [Token<'t>])> {
    let mut rest = tokens;
    while let [_, dot, after @ ..] = rest
        && dot.is(".")
    {
        rest = after;
    }
    rest.split_first().filter(|(last, _)| last.is_name()).map(|(last, rest)| (last.text, rest))
}

/// Whether the first token is one of these words.
pub(super) fn starts_with(tokens: &[Token], words: &[&str]) -> bool {
    tokens.first().is_some_and(|first| first.is_any(words))
}

/// Skips any of these words at the start.
pub(super) fn skip<'s, 't>(tokens: &'s [Token<'t>], words: &[&str]) -> &'s [Token<'t>] {
    &tokens[tokens.iter().take_while(|token| token.is_any(words)).count()..]
}

/// The parts between the commas of the outermost level.
pub(super) fn items<'s, 't>(tokens: &'s [Token<'t>]) -> impl Iterator<Item = &'s [Token<'t>]> {
    let depth = tokens.first().map_or(0, |first| first.depth);
    tokens.split(move |token| token.depth == depth && token.is(",")).filter(|item| !item.is_empty())
}

/// What is within the brackets that the tokens start with.
pub(super) fn bracketed<'s, 't>(tokens: &'s [Token<'t>]) -> Option<&'s [Token<'t>]> {
    let (opening, rest) = tokens.split_first().filter(|(first, _)| first.is("("))?;
    Some(&rest[..rest.iter().take_while(|token| token.depth > opening.depth).count()])
}

/// The length of the word that the text starts with. A hole counts as part of a word.
fn word_length(text: &str) -> usize {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut rest = text;
    while let Some(after) = rest.strip_prefix(is_in_word).or(rest.strip_prefix(UNKNOWN_PART)) {
        rest = after;
    }
    text.len() - rest.len()
}

fn tokens(text: &str, mut line: u32) -> Vec<Token<'_>> {
    let (mut tokens, mut rest, mut depth) = (Vec::new(), text, 0u32);
    while let Some(first) = rest.chars().next() {
        let through = |start: usize, end: &str| rest[start..].find(end).map_or(rest.len(), |at| start + at + end.len());
        let word = |start: usize| start + word_length(&rest[start..]);
        let (class, length) = match first {
            _ if first.is_whitespace() => (None, first.len_utf8()),
            _ if rest.starts_with("--") => (None, through(2, "\n")),
            _ if rest.starts_with("/*") => (None, through(2, "*/")),
            _ if rest.starts_with("::") => (Some(Class::Sign), 2),
            '$' if rest[word(1)..].starts_with('$') => (Some(Class::Literal), through(word(1) + 1, &rest[..=word(1)])),
            '\'' => (Some(Class::Literal), through(1, "'")),
            '"' | '`' => (Some(Class::Quoted), through(1, &rest[..1])),
            '%' if rest.starts_with("%(") => (Some(Class::Literal), word(through(2, ")"))),
            ':' | '$' | '@' | '%' | '?' => (Some(Class::Literal), word(1)),
            _ if word(0) > 0 => (Some(if first.is_ascii_digit() { Class::Literal } else { Class::Word }), word(0)),
            _ => (Some(Class::Sign), first.len_utf8()),
        };
        let (lexeme, after) = rest.split_at(length);
        depth = depth.saturating_sub((lexeme == ")").into());
        let text = if class == Some(Class::Quoted) { lexeme.trim_matches(['"', '`']) } else { lexeme };
        tokens.extend(class.map(|class| Token { class, text, line, depth }));
        depth += u32::from(lexeme == "(");
        line += lexeme.matches('\n').count() as u32;
        rest = after;
    }
    tokens
}
