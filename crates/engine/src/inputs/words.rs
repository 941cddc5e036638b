//! Strings that a person would pass, by the name of the parameter.
//!
//! A row belongs here if its names are in common use and its samples are the ordinary forms of a public format. What
//! only one library would accept does not: the search must find that in the code's constants, patterns and examples.

use std::collections::HashSet;
use std::sync::LazyLock;

const PLAIN: &[&str] = &["apple", "banana", "cherry", "Hello World", "42"];
const PROSE: &[&str] =
    &["hello world", "Hello, World!", "first line\nsecond line", " padded ", "name,size\napple,3", "café"];
const KEYS: &[&str] = &["name", "size", "color", "city"];

/// The first row with a matching word wins, so the specific come before the general.
const BY_NAME: &[(&[&str], &[&str])] = &[
    (&["email", "mail", "recipient", "sender"], &["ada@example.com", "bob@example.org", "ada@localhost", "ada"]),
    (
        &["url", "uri", "link", "href", "endpoint", "origin", "proxy"],
        &[
            "https://example.com/docs",
            "http://example.org:8080/a?q=1#top",
            "ftp://example.com",
            "/docs",
            "https://ada:pw@example.com",
        ],
    ),
    (&["host", "hostname", "domain"], &["example.com", "localhost", "api.example.org"]),
    (&["ip", "addr", "address"], &["192.0.2.1", "2001:db8::1", "192.0.2.0/24"]),
    (&["path", "file", "filename", "folder", "dir", "directory"], &["notes.txt", "docs/guide.md", "data.json"]),
    (&["version", "ver"], &["1.2.3", "2.0.0", "1.2"]),
    (&["secret", "password", "salt"], &["not-a-secret", "another-phrase"]),
    (&["authorization"], &["Bearer not-a-secret", "Basic YWRhOmFwcGxl", "not-a-secret"]),
    (&["typed"], &["y", "n", "1", "apple", ""]),
    (&["phone", "mobile"], &["+1 202 555 0100", "020 7946 0000"]),
    (&["role"], &["admin", "guest"]),
    (&["encoding", "charset"], &["utf-8", "ascii", "latin-1"]),
    (&["sep", "separator", "delim", "delimiter"], &[",", "-", " ", ";", "."]),
    (&["prefix", "suffix", "indent"], &["pre", "> ", "  ", "_"]),
    (&["char", "character", "letter"], &["a", "Z", "7", "-"]),
    (&["pattern", "regex", "regexp"], &["[a-z]+", "\\d+", "app"]),
    (&["format", "fmt", "template"], &["%s", "{}", "%Y-%m-%d", "{name}"]),
    (&["date", "day"], &["2024-01-15", "2023-12-31", "2024-02-29"]),
    (&["time", "timestamp", "datetime"], &["10:30", "10:30:45", "2024-01-15T10:30:00"]),
    (&["tz", "zone", "timezone"], &["UTC", "Europe/Paris"]),
    (&["country"], &["DE", "US", "FR"]),
    (&["currency"], &["EUR", "USD"]),
    (&["lang", "language", "locale"], &["en", "de_DE"]),
    (&["color", "colour"], &["red", "#336699"]),
    (&["uuid", "guid"], &["12345678-1234-5678-1234-567812345678"]),
    (&["id", "sku", "code", "ref"], &["A-100", "B-200", "7"]),
    (&["method"], &["GET", "POST"]),
    (&["header"], &["Accept", "Content-Type", "Host"]),
    (&["mimetype", "accept", "content-type", "content_type", "media_type"], &["text/plain", "application/json"]),
    (&["content-length", "retry-after"], &["42", "5"]),
    (&["target", "route"], &["/docs", "/"]),
    (&["scheme", "protocol"], &["https", "http"]),
    (&["tag"], &["div", "p", "alpha"]),
    (&["html", "xml", "markup"], &["<p>Hello &amp; <b>welcome</b></p>", "<a href=\"/docs\">docs</a>"]),
    (&["json", "payload"], &["{\"name\": \"Ada\"}", "[1, 2]"]),
    (&["opt", "option", "flag", "args", "argv"], &["--name", "-n", "apple", "--name=apple", "-v"]),
    (&["cmd", "command"], &["build --fast", "echo 'two words'"]),
    (&["user", "username", "author", "owner"], &["ada", "bob"]),
    (&["key", "field", "attr", "attribute", "column"], KEYS),
    (&["name", "title", "label"], &["alpha", "beta", "first_name", "FirstName"]),
    (&["message", "msg", "error", "reason", "description"], &["something happened", "try again"]),
    (&["text", "doc", "content", "body", "source", "line", "string", "s", "sentence", "data", "block"], PROSE),
];

const NUMBERS: &[(&[&str], &[i64])] = &[
    (&["status", "status_code"], &[200, 404, 500, 302, 429, 503]),
    (&["port"], &[8080, 80, 443]),
    (&["year"], &[2024, 2023, 2000]),
    (&["percent", "percentage"], &[50, 25, 100]),
    (&["red", "green", "blue"], &[51, 102, 153, 255]),
    (&["width"], &[20, 80, 10, 4]),
];

pub(crate) fn for_name(name: &str) -> &'static [&'static str] {
    let known = |word: &str| {
        let singular = word.strip_suffix('s').unwrap_or(word);
        BY_NAME.iter().find(|(names, _)| names.contains(&word) || names.contains(&singular))
    };
    let is_secret = name.contains("secret");
    let is_camel_case = name.starts_with(char::is_lowercase) && name.contains(char::is_uppercase);
    let name = if is_camel_case { testcraft_domain::snake_case(name) } else { name.to_ascii_lowercase() };
    let parts = [&*name].into_iter().chain(name.rsplit(['_', '-']));
    let mut parts = parts.filter(|part| !is_secret || *part == "secret");
    parts.find_map(known).map_or(PLAIN, |(_, samples)| samples)
}

/// Whether the name leaves open what the text looks like.
pub(crate) fn is_free_text(name: &str) -> bool {
    [PLAIN[0], PROSE[0]].contains(&for_name(name)[0])
}

/// The numbers that belong under this name, if not just any does.
pub(crate) fn numbers_for(name: &str) -> &'static [i64] {
    let last = name.rsplit('_').next().unwrap_or_default();
    NUMBERS.iter().find(|(names, _)| names.contains(&name) || names.contains(&last)).map_or(&[], |(_, usual)| usual)
}

/// What to call the keys of a table that goes by this name.
pub(crate) fn name_of_keys(table: &str) -> &'static str {
    if table.ends_with("headers") { "header" } else { "key" }
}

/// For a string whose name says nothing: shapes that code often tells apart.
pub(crate) fn any(rng: &mut fastrand::Rng) -> &'static str {
    let (_, samples) = BY_NAME[rng.usize(..BY_NAME.len())];
    samples[rng.usize(..samples.len())]
}

pub(crate) fn is_known(word: &str) -> bool {
    static KNOWN: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let samples = BY_NAME.iter().flat_map(|(_, samples)| *samples).chain(PLAIN);
        samples.flat_map(|sample| super::text::tokens(sample)).map(str::to_lowercase).collect()
    });
    word.starts_with(char::is_alphanumeric) && KNOWN.contains(&word.to_lowercase())
}
