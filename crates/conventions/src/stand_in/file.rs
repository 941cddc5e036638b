//! Finds the values in a settings file. It reads tokens and not grammars, so that a file which does not parse, or has an
//! unknown format, loses too much rather than too little.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use testcraft_domain::{LocalSettings, RepoPath, Setting, pattern};

use crate::is_test_file;

const LINE_FORMATS: &str =
    "env ini cfg conf config toml yaml yml properties txt key pem crt secret secrets token local";
const HASH_FORMATS: &str = "py";
const SLASH_FORMATS: &str = "json jsonc json5 go js cjs mjs ts cts mts";

const STRINGS: &str = r#""(?<double>(?:[^"\\\n]|\\.)*)"|'(?<single>(?:[^'\\\n]|\\.)*)'"#;
const NUMBER: &str = r"\b(?<bare>\d[[:alnum:]]*|[Tt]rue|[Ff]alse)\b";
static HASH_TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r#"(?<comment>#.*)|"""(?<long>(?s:.)*?)"""|'''(?<raw>(?s:.)*?)'''|{STRINGS}|{NUMBER}"#))
});
static SLASH_TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    let kept =
        r#"//go:build.*|\bimport \([^)]*\)|\b(?:import|from|require\() *["'][@\w./:-]+["']|`(?:\w+:"[\w,-]*" ?)+`"#;
    pattern(&format!(r#"{kept}|["']use strict["']|(?<comment>//.*|/\*(?s:.)*?\*/)|`(?<raw>[^`]*)`|{STRINGS}|{NUMBER}"#))
});
/// A name needs a value after it. Otherwise the last line of a key in base64 would pass for one.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"^\s*(?:(?<comment>[#;].*)|\[+(?<section>[^\]=]*)\]+|(?:- +)?(?:export +)?"#,
        r#"(?:(?:["']?(?<name>[A-Za-z_][\w.-]*)["']? *(?:= *|:(?: +|$)))?(?<rest>.*?)))\s*$"#
    ))
});
static IN_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r#"(?<comment>(?:^| +)#.*)|{STRINGS}|(?<bare>[^\s,\[\]{{}}"']+)"#)));
static LAST_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([A-Za-z_][\w-]*)["'\]]*(?: +string|: *\w+)? *(?::=|[=:,(])[\s(\[a-z]*$"#));
const NAME_REACH: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Comment,
    /// In a table of data, a key may be a customer's name.
    Key,
    Value,
}

struct Token<'a> {
    span: Range<usize>,
    role: Role,
    name: &'a str,
}

/// Whether a git-ignored file with this name may hold settings, and so can have a stand-in.
pub fn is_settings_file(path: &RepoPath) -> bool {
    let has = |formats| has_format(path, formats);
    !is_test(path)
        && ([LINE_FORMATS, HASH_FORMATS, SLASH_FORMATS].into_iter().any(has)
            || path.name().contains(".env")
            || path.name().chars().skip(1).all(|c| c != '.'))
}

/// Whether the path names a test file in any supported language.
pub fn is_test(path: &RepoPath) -> bool {
    is_test_file(path) || ["_test.", ".test.", ".spec."].iter().any(|sign| path.name().contains(sign))
}

/// The file's values, each with the nearest name.
pub fn values_in<'a>(path: &RepoPath, text: &'a str) -> Vec<Setting<'a>> {
    let values = tokens(path, text).into_iter().filter(|token| token.role == Role::Value);
    values.map(|Token { span, name, .. }| Setting { name, value: &text[span] }).collect()
}

/// The file's keys and values, which are all that [`rewritten`] may ask about.
pub fn words_in<'a>(path: &RepoPath, text: &'a str) -> Vec<&'a str> {
    tokens(path, text).into_iter().filter(|token| token.role != Role::Comment).map(|token| &text[token.span]).collect()
}

/// The stand-in for the file. `is_public` says whether a tracked file has a word too.
pub fn rewritten(path: &RepoPath, text: &str, settings: LocalSettings, is_public: &dyn Fn(&str) -> bool) -> String {
    let (mut stand_in, mut done) = (String::new(), 0);
    for (place, Token { span, role, name }) in tokens(path, text).into_iter().enumerate() {
        let value = &text[span.clone()];
        stand_in += &text[done..span.start];
        done = span.end;
        match role {
            Role::Comment => {}
            Role::Key if is_public(value) || is_constants_name(value) => stand_in += value,
            // Two keys of one length must not become one.
            Role::Key => {
                stand_in += &Setting { name: &place.to_string(), value }.made_up(LocalSettings::StandIns, false)
            }
            Role::Value => stand_in += &Setting { name, value }.made_up(settings, is_public(value)),
        }
    }
    stand_in + &text[done..]
}

fn has_format(path: &RepoPath, formats: &str) -> bool {
    path.name().rsplit_once('.').is_some_and(|(_, ending)| formats.split(' ').any(|format| format == ending))
}

fn is_constants_name(word: &str) -> bool {
    let is_part =
        |part: &str| part.trim_end_matches(|c: char| c.is_ascii_digit()).bytes().all(|byte| byte.is_ascii_uppercase());
    word.starts_with(char::is_alphabetic) && word.split('_').all(is_part)
}

fn tokens<'a>(path: &RepoPath, text: &'a str) -> Vec<Token<'a>> {
    let is_dotenv = path.name().contains(".env");
    match (has_format(path, HASH_FORMATS), has_format(path, SLASH_FORMATS)) {
        (true, _) => tokens_of_source(&HASH_TOKENS, text),
        (_, true) => tokens_of_source(&SLASH_TOKENS, text),
        _ => tokens_of_lines(text, is_dotenv),
    }
}

fn tokens_of_source<'a>(syntax: &Regex, text: &'a str) -> Vec<Token<'a>> {
    let token = |found: regex::Captures| {
        let (whole, inner) = (found.get_match(), found.iter().skip(1).flatten().next()?);
        let before = &text[text.floor_char_boundary(whole.start().saturating_sub(NAME_REACH))..whole.start()];
        let after = &text[whole.end()..];
        let name = LAST_NAME.captures(before).and_then(|found| found.get(1)).map_or("", |name| name.as_str());
        let is_looked_up = ["environ[", "get(", "getenv(", "Getenv(", "env("].iter().any(|call| before.ends_with(call));
        let is_key = is_looked_up
            || after.trim_start_matches(' ').starts_with(':')
            || after.starts_with("][")
            || after.starts_with("] =");
        let role = match (found.name("comment"), found.name("bare")) {
            (Some(_), _) => Role::Comment,
            (_, None) if is_key => Role::Key,
            _ => Role::Value,
        };
        // A fraction or a number in hex would not parse with other letters.
        let is_plain = found.name("bare").is_none()
            || !inner.as_str().starts_with('0')
                && (inner.as_str().parse::<u128>().is_ok() || inner.as_str().starts_with(char::is_alphabetic));
        is_plain.then_some(Token { span: inner.range(), role, name })
    };
    syntax.captures_iter(text).filter_map(token).collect()
}

fn tokens_of_lines(text: &str, is_dotenv: bool) -> Vec<Token<'_>> {
    let (mut tokens, mut start, mut last_name) = (Vec::new(), 0, "");
    for line in text.split_inclusive(['\n', '\r']) {
        let within = |range: Range<usize>| start + range.start..start + range.end;
        let comment = |range: Range<usize>| Token { span: within(range), role: Role::Comment, name: "" };
        let Some(found) = LINE.captures(line.trim_end()) else {
            tokens.push(comment(0..line.len()));
            start += line.len();
            continue;
        };
        let is_padding =
            |rest: &regex::Match| rest.as_str().trim_matches(['=', '"', '\'']).is_empty() && line.contains('=');
        let has_value = !found.name("rest").iter().any(is_padding);
        let name = found.name("name").filter(|name| is_constants_name(name.as_str()) || has_value);
        last_name = name.map_or(last_name, |name| name.as_str());
        tokens.extend(found.name("comment").map(|found| comment(found.range())));
        // Variables are named by the program, and in any case; other keys may be data.
        let keys = found.name("section").or(found.name("name").filter(|_| name.is_none() || !is_dotenv));
        for key in keys.iter().flat_map(|keys| keys.as_str().split('.')) {
            let at = key.as_ptr() as usize - line.as_ptr() as usize;
            tokens.push(Token { span: within(at..at + key.len()), role: Role::Key, name: "" });
        }
        if let Some(rest) = found.name("rest") {
            // Outside a list, a value without quotes goes on to the comment or the end of the line.
            let plain = rest.as_str().split(" #").next().unwrap_or_default().trim_end();
            let end = if plain.starts_with(['"', '\'', '[', '{']) || plain.is_empty() { 0 } else { plain.len() };
            let at = |range: Range<usize>| within(rest.start() + range.start..rest.start() + range.end);
            tokens.extend((end > 0).then(|| Token { span: at(0..end), role: Role::Value, name: last_name }));
            for piece in IN_LINE.captures_iter(&rest.as_str()[end..]) {
                let Some(inner) = piece.iter().skip(1).flatten().next() else { continue };
                let is_key = rest.as_str()[end + piece.get_match().end()..].trim_start().starts_with([':', '=']);
                let role = match piece.name("comment") {
                    Some(_) => Role::Comment,
                    None if is_key => Role::Key,
                    None => Role::Value,
                };
                tokens.push(Token { span: at(end + inner.start()..end + inner.end()), role, name: last_name });
            }
        }
        start += line.len();
    }
    tokens
}
