//! Keeps keys and passwords out of prompts, logs, records and tests.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, LazyLock, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use regex::Regex;

use crate::Setting;

const MASK: &str = "[REDACTED]";
const MIN_SECRET_LENGTH: usize = 6;
/// A random-looking part of a secret is masked from this length on.
const MIN_PIECE_LENGTH: usize = 8;
const NAME: &str = concat!(
    "(?i-u:secret|passw|passphrase|_pass\\b|pwd|token|credential|dsn|salt\\b",
    "|(?:api|private|access|signing|encryption|license|master|auth|app|jwt|hmac)_?key)"
);
/// Formats that give a secret away wherever it stands.
const SHAPES: &str = concat!(
    r"(?-u:\b)((?:sk|pk|rk|ghp|gho|ghs|github_pat|glpat|hf|xox[abp])[-_][A-Za-z0-9_-]{12,}|A[KS]IA[0-9A-Z]{16}",
    r"|AIza[A-Za-z0-9_-]{30,}|eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]+)",
    r"|://[^/ \n:@]*:([^/ \n@{}$%]{4,})@|PRIVATE KEY-----((?s:.)+?)-----END|Bearer ([A-Za-z0-9._~+/-]{16,})",
);

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    // The name may be a variable, a keyword, a key, a field, the first argument of `getenv`, or have a default.
    let word = "[A-Za-z0-9_-]*";
    let assigned = format!(
        r#"({word}{NAME}{word})(?:["']\]? *[=:,]| *(?:: *[^=\n"',]+|string *)?(?::=|[=!]==?|=)|:|["'\])]* *(?:\|\||\?\?))[ \n(]*(?:\[\]byte\(|[bru])?(?:"([^"\n]+)"|'([^'\n]+)'|`([^`$\n]+)`)"#
    );
    [SHAPES, &assigned, NAME].map(pattern)
});

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern("%[[:xdigit:]]{2}|&#?[[:alnum:]]+;"));
/// What pytest, unittest and our own reports put in place of part of a long value.
static ELLIPSIS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.\.\.|…|\[\d+ chars\]"));

/// The secret values that have been seen so far.
#[derive(Clone, Default)]
pub struct Secrets {
    values: BTreeSet<String>,
    /// Made when first needed, and again after a value is added.
    index: Arc<OnceLock<Index>>,
}

/// The other forms in which the values may turn up.
struct Index {
    /// The values as they appear inside a longer text in base64, and in hex.
    encoded: BTreeSet<String>,
    pieces: HashSet<Vec<u8>>,
}

#[allow(clippy::unwrap_used, reason = "the patterns are constants, and the tests compile them")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).unwrap()
}

pub(crate) fn is_secret_name(name: &str) -> bool {
    PATTERNS[2].is_match(name) && !is_about_a_secret(name)
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(MASK)
    }
}

impl Secrets {
    /// The values of those variables whose names mark them as secret.
    pub fn of_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let is_secret = |(name, value): &(String, String)| {
            !name.ends_with("PWD") && PATTERNS[2].is_match(name) && is_worth_hiding(name, value)
        };
        let mut secrets = Self::default();
        for (_, value) in variables.into_iter().filter(is_secret) {
            // A log is redacted a line at a time.
            secrets.values.extend(long_lines(&value).chain([value.as_str()]).map(str::to_owned));
        }
        secrets
    }

    /// Remembers the values of a git-ignored file that no tracked file has. There, any name may hold a secret.
    pub fn learn_settings<'a>(&mut self, settings: impl IntoIterator<Item = Setting<'a>>) {
        for setting in settings.into_iter().filter(Setting::is_private) {
            self.learn(setting.value);
            let is_word = setting.value.chars().all(char::is_alphabetic) || setting.value.parse::<f64>().is_ok();
            // A short word would be masked in all sorts of code and messages.
            let is_hidden = |line: &&str| !is_word || line.len() > MIN_PIECE_LENGTH || setting.looks_secret();
            self.values.extend(long_lines(setting.value).filter(is_hidden).map(str::to_owned));
        }
        self.index = Arc::default();
    }

    /// Remembers the secrets that a source spells out, so that they are known when they turn up without their name.
    pub fn learn(&mut self, source: &str) {
        let ([shapes, assigned, _], known) = (&*PATTERNS, self.values.len());
        let shaped = shapes.captures_iter(source).filter_map(|found| found.iter().skip(1).flatten().next());
        // `sk_learn_pipeline_name` is only a name.
        let is_random = |text: &&str| !text.contains('_') || text.contains(|c: char| c.is_ascii_digit());
        // An excerpt may hold only some lines of a private key.
        let parts = shaped.flat_map(|found| long_lines(found.as_str()).chain([found.as_str()]));
        self.values.extend(parts.filter(is_random).map(str::to_owned));
        for found in assigned.captures_iter(source) {
            let value = found.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
            // A parser compares its tokens with all sorts of text.
            let is_parsing = found[1].to_lowercase().contains("token")
                && ["==", "!="].iter().any(|sign| found[0].replace(value, "").contains(sign));
            self.values.extend((is_worth_hiding(&found[1], value) && !is_parsing).then(|| value.to_owned()));
        }
        if self.values.len() > known {
            self.index = Arc::default();
        }
    }

    /// Whether the text holds a secret, also encoded or with its punctuation escaped as in a URL or a page.
    pub fn is_in(&self, text: &str) -> bool {
        let letters = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let bare = if ESCAPE.is_match(text) { letters(&ESCAPE.replace_all(text, "")) } else { String::new() };
        let is_in_bare = |letters: String| letters.len() >= MIN_SECRET_LENGTH && bare.contains(&letters);
        let is_escaped = |secret: &str| !bare.is_empty() && is_in_bare(letters(secret));
        text.contains(MASK)
            || self.values.iter().any(|secret| text.contains(secret) || is_escaped(secret))
            || self.index().encoded.iter().any(|form| text.contains(form))
    }

    /// Counts the secrets in the text, and the masks that stand for one.
    pub fn count_in(&self, text: &str) -> usize {
        self.values.iter().map(String::as_str).chain([MASK]).map(|secret| text.matches(secret).count()).sum()
    }

    /// Masks each value, its encodings, and the pieces that are left when a tool shortens it or shows a difference.
    pub fn redact(&self, text: &str) -> String {
        if self.values.is_empty() {
            return text.to_owned();
        }
        let forms = self.values.iter().chain(&self.index().encoded);
        let mut spans =
            Vec::from_iter(forms.flat_map(|form| text.match_indices(form).map(|(at, found)| (at, at + found.len()))));
        let windows = text.as_bytes().windows(MIN_PIECE_LENGTH).enumerate();
        let pieces = windows.filter(|(_, piece)| self.index().pieces.contains(*piece));
        spans.extend(pieces.map(|(at, _)| (at, at + MIN_PIECE_LENGTH)));
        for cut in ELLIPSIS.find_iter(text) {
            let (before, after) = (&text[..cut.start()], &text[cut.end()..]);
            for secret in self.values.iter().filter(|_| !before.ends_with('.') || !after.starts_with('.')) {
                let cuts = || secret.char_indices().map(|(at, _)| secret.split_at(at));
                let start =
                    cuts().rev().map(|(start, _)| start).find(|start| start.len() > 3 && before.ends_with(start));
                let end = cuts().map(|(_, end)| end).find(|end| end.len() > 3 && after.starts_with(end));
                spans.extend(start.map(|start| (cut.start() - start.len(), cut.start())));
                spans.extend(end.map(|end| (cut.end(), cut.end() + end.len())));
            }
        }
        spans.sort_unstable();
        let (mut redacted, mut done) = (String::new(), None::<usize>);
        for (start, end) in spans {
            if done.is_none_or(|done| start >= done) {
                redacted.extend([&text[done.unwrap_or(0)..start], MASK]);
            }
            done = done.max(Some(end));
        }
        redacted + &text[done.unwrap_or(0)..]
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            // Where a value starts within a group of three bytes decides how it reads in base64.
            let rests =
                self.values.iter().flat_map(|value| (0..3).filter_map(|skipped| value.as_bytes().get(skipped..)));
            let whole_groups = rests
                .map(|rest| &rest[..rest.len() - rest.len() % 3])
                .filter(|groups| groups.len() >= MIN_SECRET_LENGTH);
            let base64 =
                whole_groups.flat_map(|groups| [STANDARD_NO_PAD.encode(groups), URL_SAFE_NO_PAD.encode(groups)]);
            let hex = self.values.iter().map(|value| value.bytes().map(|byte| format!("{byte:02x}")).collect());
            // Only within a word, so that the scheme and the host of an address stay readable.
            let is_random =
                |word: &&str| word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic);
            let words = self.values.iter().flat_map(|value| value.split(|c: char| !c.is_ascii_alphanumeric()));
            let pieces = words.filter(is_random).flat_map(|word| word.as_bytes().windows(MIN_PIECE_LENGTH));
            let pieces = pieces.filter(|piece| !piece.iter().all(u8::is_ascii_lowercase)).map(<[u8]>::to_vec).collect();
            Index { encoded: base64.chain(hex).collect(), pieces }
        })
    }
}

/// The lines that are long enough to be a secret by themselves.
fn long_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| line.len() >= MIN_SECRET_LENGTH)
}

/// Whether the name only describes a secret, as in `PASSWORD_FIELD = "password"`.
fn is_about_a_secret(name: &str) -> bool {
    const ENDINGS: [&str; 12] =
        ["url", "file", "path", "dir", "name", "field", "header", "type", "label", "regex", "pattern", "message"];
    ENDINGS.iter().any(|end| name.to_lowercase().ends_with(end))
}

/// Whether the value may be a real secret. That of `TOKEN_COMMA = "comma"` is not.
fn is_worth_hiding(name: &str, value: &str) -> bool {
    let name = name.to_lowercase();
    let is_a_name = value.chars().all(|c| c.is_alphabetic() || matches!(c, '_' | '.' | ' ' | '|' | '[' | ']'));
    let names_its_kind = is_a_name && (name.contains("token") || PATTERNS[2].is_match(value));
    let is_plain = value.chars().all(|c| c.is_ascii_digit()) && name.contains("tokens");
    value.len() >= MIN_SECRET_LENGTH && !names_its_kind && !is_plain && !is_about_a_secret(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(source: &str) -> String {
        let mut secrets = Secrets::default();
        secrets.learn(source);
        secrets.redact(source)
    }

    #[test]
    fn a_secret_is_seen_through_the_escapes_of_urls_and_pages() {
        let secrets = Secrets::of_variables([("SHOP_SECRET".into(), "Zx9/Qm4 &é".into())]);
        let texts = ["/in?key=Zx9%2FQm4+%26%C3%A9", "<p>Zx9&#x2F;Qm4 &amp;é</p>", "/in?key=Zx9%2FQm5"];
        assert_eq!(texts.map(|text| secrets.is_in(text)), [true, true, false]);
    }

    #[test]
    fn a_secret_is_known_by_its_name_or_its_shape() {
        for (source, expected) in [
            ("API_KEY: str = 'zebra-91x'\nuse('zebra-91x')", "API_KEY: str = '[REDACTED]'\nuse('[REDACTED]')"),
            ("connect(password=\"hunter\")", "connect(password=\"[REDACTED]\")"),
            ("{'client_secret': 'a1b2c3d4'}", "{'client_secret': '[REDACTED]'}"),
            ("os.getenv('DB_PASSWORD', 'tiger123')", "os.getenv('DB_PASSWORD', '[REDACTED]')"),
            ("URL = 'postgres://app:tiger123@db/shop'", "URL = 'postgres://app:[REDACTED]@db/shop'"),
            (
                "secret = 'abcdef-123456-uvwxyz'  'abcdef-1...6-uvwxyz'",
                "secret = '[REDACTED]'  '[REDACTED]...[REDACTED]'",
            ),
            ("{ jwtSecret: \"k3y-91x\" }", "{ jwtSecret: \"[REDACTED]\" }"),
            ("Config{APIKey: \"k3y-91x\"}", "Config{APIKey: \"[REDACTED]\"}"),
            ("var jwtKey = []byte(\"k3y-91x\")", "var jwtKey = []byte(\"[REDACTED]\")"),
            ("process.env.JWT_SECRET || 'k3y-91x'", "process.env.JWT_SECRET || '[REDACTED]'"),
            ("process.env['JWT_SECRET'] ?? 'k3y-91x'", "process.env['JWT_SECRET'] ?? '[REDACTED]'"),
            ("# sk-live-0123456789abcdef", "# [REDACTED]"),
            ("PRIVATE KEY-----\nMIIB\n-----END", "PRIVATE KEY-----[REDACTED]-----END"),
        ] {
            assert_eq!(redacted(source), expected);
        }
    }

    #[test]
    fn a_password_that_is_compared_or_declared_in_go_is_one() {
        for sign in ["==", "!==", ":="] {
            assert_eq!(redacted(&format!("password {sign} 's3cr3t-Pa55'")), format!("password {sign} '[REDACTED]'"));
        }
    }

    #[test]
    fn a_secret_is_seen_in_base64_wherever_it_starts() {
        let mut secrets = Secrets::default();
        secrets.learn("const signingSecret string = `q7Hd2LkP9xVb4ZtR`");
        for user in ["a:", "ab:", "abc:"] {
            assert!(secrets.is_in(&STANDARD_NO_PAD.encode(format!("{user}q7Hd2LkP9xVb4ZtR!"))), "{user}");
        }
        assert!(!secrets.is_in(&STANDARD_NO_PAD.encode("a:something else")));
    }

    #[test]
    fn any_value_of_an_ignored_file_is_masked_even_in_pieces() {
        let mut secrets = Secrets::default();
        let settings =
            [("HOOK", "https://example.com/x9Yk2LmN8pQr4StUv6Wz"), ("DB_PASS", "marmalade"), ("MODE", "production")];
        secrets.learn_settings(settings.map(|(name, value)| Setting { name, value }));
        for (text, expected) in [
            ("- LmN8pQr4StUv6Wz at example.com", "- [REDACTED] at example.com"),
            ("'marm...lade' != 'x[12 chars]v6Wz'", "'[REDACTED]...[REDACTED]' != 'x[12 chars][REDACTED]'"),
            ("production ....F..", "production ....F.."),
        ] {
            assert_eq!(secrets.redact(text), expected);
        }
    }

    #[test]
    fn ordinary_code_is_left_alone() {
        for source in [
            "TOKEN_COMMA = 'comma_sign'",
            "PASSWORD_FIELD = 'user-pw1'",
            "fields = ['password', 'password_again']",
            "if token == 'a+b+c+d':",
            "pk_field_name_of_model = 1",
            "def check(token: 'Token', credentials: 'Credentials | None'):",
            "{ password: 'Password is required' }",
        ] {
            assert_eq!(redacted(source), source);
        }
    }

    #[test]
    fn only_secret_variables_count() {
        let variables = [("OPENAI_API_KEY", "abc-123"), ("OLDPWD", "/srv/x1"), ("TESTCRAFT_MAX_TOKENS", "100000")];
        let secrets = Secrets::of_variables(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert_eq!(secrets.redact("abc-123 /srv/x1 100000"), "[REDACTED] /srv/x1 100000");
    }
}
