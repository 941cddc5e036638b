//! Keeps keys and passwords out of prompts, logs, records and tests.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

const MASK: &str = "[REDACTED]";
const SHORTEST: usize = 6;
const LONGEST_SHORTENED: usize = 300;
const NAME: &str = "(?i-u:secret|passw|pwd|token|api_?key|private_?key|access_?key|signing_?key|credential|dsn)";
/// Formats that give a secret away wherever it stands.
const SHAPES: &str = concat!(
    r"(?-u:\b)((?:sk|pk|rk|ghp|gho|ghs|github_pat|glpat|hf|xox[abp])[-_][A-Za-z0-9_-]{12,}|A[KS]IA[0-9A-Z]{16}",
    r"|AIza[A-Za-z0-9_-]{30,}|eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]+)",
    r"|://[^/ \n:@]*:([^/ \n@{}$%]{4,})@|PRIVATE KEY-----((?s:.)+?)-----END|Bearer ([A-Za-z0-9._~+/-]{16,})",
);

#[allow(clippy::unwrap_used, reason = "the patterns are constants, and the tests compile them")]
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    // The name may be a variable, a keyword, a key, or the first argument of `getenv`.
    let word = "[A-Za-z0-9_-]*";
    let assigned = format!(
        r#"({word}{NAME}{word})(?:["']\]? *[=:,]| *(?:: *[^=\n"',]+)?(?::=|[=!]==?|=))[ \n(]*[bru]?(?:"([^"\n]+)"|'([^'\n]+)')"#
    );
    [SHAPES, &assigned, NAME].map(|pattern| Regex::new(pattern).unwrap())
});

#[allow(clippy::unwrap_used, reason = "the pattern is a constant, and the tests compile it")]
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new("%[[:xdigit:]]{2}|&#?[[:alnum:]]+;").unwrap());

/// The secret values that have been seen so far.
#[derive(Clone, Default)]
pub struct Secrets(BTreeSet<String>);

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
        // A log is redacted a line at a time.
        let with_lines = |(_, value): (String, String)| {
            let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST);
            lines.chain([value.as_str()]).map(str::to_owned).collect::<Vec<_>>()
        };
        Self(variables.into_iter().filter(is_secret).flat_map(with_lines).collect())
    }

    /// Remembers those that the source spells out, so that they are known when they turn up without their name.
    pub fn learn(&mut self, source: &str) {
        let [shapes, assigned, _] = &*PATTERNS;
        let shaped = shapes.captures_iter(source).filter_map(|found| found.iter().skip(1).flatten().next());
        // `sk_learn_pipeline_name` is only a name.
        let is_random = |text: &&str| !text.contains('_') || text.contains(|c: char| c.is_ascii_digit());
        // An excerpt may hold only some lines of a private key.
        let parts = shaped.flat_map(|found| {
            found.as_str().lines().map(str::trim).filter(|line| line.len() >= SHORTEST).chain([found.as_str()])
        });
        self.0.extend(parts.filter(is_random).map(str::to_owned));
        for found in assigned.captures_iter(source) {
            let value = found.get(2).or(found.get(3)).map_or("", |value| value.as_str());
            // A parser compares its tokens with all sorts of text.
            let is_parsing = found[1].to_lowercase().contains("token")
                && ["==", "!="].iter().any(|sign| found[0].replace(value, "").contains(sign));
            self.0.extend((is_worth_hiding(&found[1], value) && !is_parsing).then(|| value.to_owned()));
        }
    }

    /// Also with its punctuation escaped, as a URL or a page has it.
    pub fn is_in(&self, text: &str) -> bool {
        let letters = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let bare = if ESCAPE.is_match(text) { letters(&ESCAPE.replace_all(text, "")) } else { String::new() };
        let is_escaped = |secret: &str| {
            !bare.is_empty() && Some(letters(secret)).is_some_and(|own| own.len() >= SHORTEST && bare.contains(&own))
        };
        text.contains(MASK) || self.0.iter().any(|secret| text.contains(secret) || is_escaped(secret))
    }

    /// How often the text holds one, or the mask that stands for one.
    pub fn count_in(&self, text: &str) -> usize {
        self.0.iter().map(String::as_str).chain([MASK]).map(|secret| text.matches(secret).count()).sum()
    }

    pub fn redact(&self, text: &str) -> String {
        let mut longest_first: Vec<&String> = self.0.iter().filter(|secret| text.contains(*secret)).collect();
        longest_first.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let mut text = longest_first.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
        // pytest shortens a long value to its two ends.
        for secret in
            self.0.iter().filter(|secret| secret.len() <= LONGEST_SHORTENED && text.contains("...")).collect::<Vec<_>>()
        {
            let cuts = || secret.char_indices().map(|(at, _)| secret.split_at(at));
            let starts = cuts().rev().map(|(start, _)| (start, format!("{start}..."), format!("{MASK}...")));
            let ends = cuts().map(|(_, end)| (end, format!("...{end}"), format!("...{MASK}")));
            for (_, shortened, masked) in starts.chain(ends).filter(|(part, ..)| part.len() >= SHORTEST) {
                text = text.replace(&shortened, &masked);
            }
        }
        text
    }
}

/// `TOKEN_COMMA = "comma"` belongs to a grammar, and `PASSWORD_FIELD = "password"` to a form.
fn is_worth_hiding(name: &str, value: &str) -> bool {
    const ABOUT_A_SECRET: [&str; 12] =
        ["url", "file", "path", "dir", "name", "field", "header", "type", "label", "regex", "pattern", "message"];
    let name = name.to_lowercase();
    let is_a_name = value.chars().all(|c| c.is_alphabetic() || matches!(c, '_' | '.' | ' '));
    let names_its_kind = is_a_name && (name.contains("token") || PATTERNS[2].is_match(value));
    let is_plain = value.chars().all(|c| c.is_ascii_digit()) && name.contains("tokens");
    value.len() >= SHORTEST && !names_its_kind && !is_plain && !ABOUT_A_SECRET.iter().any(|end| name.ends_with(end))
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
    fn ordinary_code_is_left_alone() {
        for source in [
            "TOKEN_COMMA = 'comma_sign'",
            "PASSWORD_FIELD = 'user-pw1'",
            "fields = ['password', 'password_again']",
            "if token == 'a+b+c+d':",
            "pk_field_name_of_model = 1",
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
