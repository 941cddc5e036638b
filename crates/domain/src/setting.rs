//! Makes up one value in the shape of another.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use sha2::{Digest, Sha256};

use crate::LocalSettings;
use crate::secrets::{is_secret_name, pattern};

/// Words that configure libraries, and tell nothing about their user.
const WELL_KNOWN: &str = "null none nil debug info warn warning error critical trace utf-8 utf8 ascii utc localhost \
    127.0.0.1 0.0.0.0 ::1 :memory: dev development local test testing staging prod production default hs256 rs256 \
    http https postgres postgresql mysql sqlite sqlite3 redis json text console en en-us lax strict";
const SWITCHES: [(&str, &str); 10] = [
    ("true", "false"),
    ("True", "False"),
    ("TRUE", "FALSE"),
    ("yes", "no"),
    ("Yes", "No"),
    ("YES", "NO"),
    ("on", "off"),
    ("On", "Off"),
    ("ON", "OFF"),
    ("1", "0"),
];
/// Well-known words that a colleague may have in place of others, each with its replacement last.
const CHOICES: [&str; 4] = [
    "dev development local test testing staging production",
    "prod production development",
    "debug info trace warning",
    "warn warning error critical debug",
];
const OTHER_ZONES: [&str; 2] = ["Asia/Kathmandu", "America/Lima"];
/// Keys, digests and UUIDs have these lengths, and are refused at any other.
const FIXED_LENGTHS: [usize; 7] = [16, 24, 32, 36, 40, 44, 64];
const HIGHEST_PORT: &str = "65535";
const MIN_TOKEN_LENGTH: usize = 16;

/// Names that a library looks up: time zones, and import paths with a telling part.
static LOOKED_UP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:(?:Africa|America|Asia|Atlantic|Australia|Etc|Europe|Pacific|US)/[A-Za-z_/]+",
        r"|(?:[a-z_]+\.)+(?:[A-Z][a-z]+[A-Za-z]*|(?:backends|contrib|middleware|settings)(?:\.[A-Za-z_]+3?)*)",
        r"|(?:django|rest_framework|debug_toolbar)[a-z_.]*)$"
    ))
});
/// What must stay for a value to parse, or else a run of letters and digits.
static PIECES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<escape>\\[uUx][[:xdigit:]]+|%[[:xdigit:]]{2})",
        r"|(?<kept>\\.|\$\{[A-Z_]+\}|\{[A-Za-z_.]+\}|%\([a-z_]+\)[sd]|\b[a-z][a-z0-9+]{1,20}://|-----[A-Z ]+-----",
        r"|\b(?:localhost|127\.0\.0\.1|0\.0\.0\.0)\b|\.(?:com|org|net|io|db|sqlite3?|json|ya?ml|toml|txt|log|pem)\b)",
        r"|(?<date>\b\d{4}-\d\d-\d\d\b)|(?<address>\b\d{1,3}(?:\.\d{1,3}){3}\b)|(?<port>:\d{2,5}\b)|(?<word>[\w--_]+)"
    ))
});

/// One value of a settings file or of the environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting<'a> {
    /// Empty if it has none.
    pub name: &'a str,
    pub value: &'a str,
}

impl Setting<'_> {
    /// Whether its name, a password in an address or a random-looking part marks it as a secret.
    pub fn looks_secret(&self) -> bool {
        let is_random = |word: &str| {
            word.len() >= MIN_TOKEN_LENGTH
                && word.contains(|c: char| c.is_ascii_digit())
                && word.contains(char::is_alphabetic)
        };
        let has_password = self.value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
        let has_token = !self.value.starts_with('/') && self.value.split(|c: char| !c.is_alphanumeric()).any(is_random);
        is_secret_name(self.name) || has_password || has_token
    }

    /// Whether it may say anything about its user.
    pub fn is_private(&self) -> bool {
        let is_switch = SWITCHES.iter().any(|(on, off)| [on, off].contains(&&self.value));
        let is_well_known = WELL_KNOWN.split(' ').any(|word| word.eq_ignore_ascii_case(self.value));
        let is_digit = self.value.len() == 1 && self.is_number();
        !(is_switch || is_digit || (is_well_known || LOOKED_UP.is_match(self.value)) && !is_secret_name(self.name))
    }

    /// Makes up a replacement. `is_public` says that a tracked file has the same text.
    pub fn made_up(&self, settings: LocalSettings, is_public: bool) -> String {
        let changes_all = settings == LocalSettings::AllChanged;
        let flipped = SWITCHES
            .iter()
            .find_map(|&(on, off)| [(on, off), (off, on)].into_iter().find(|(switch, _)| *switch == self.value));
        match flipped {
            Some((_, other)) if changes_all => other.to_owned(),
            _ if let Some(other) = self.other_choice().filter(|_| changes_all) => other,
            _ if !(self.is_private() || changes_all && self.is_number()) => self.value.to_owned(),
            _ if self.is_number() && !is_secret_name(self.name) => self.bound(settings),
            _ if is_public && !changes_all && !self.looks_secret() => self.value.to_owned(),
            _ => self.scrambled(settings),
        }
    }

    fn other_choice(&self) -> Option<String> {
        let is_zone = self.value == "UTC" || self.value.contains('/') && LOOKED_UP.is_match(self.value);
        let zone = OTHER_ZONES.into_iter().find(|other| is_zone && *other != self.value).map(str::to_owned);
        let word = CHOICES.iter().filter_map(|words| words.rsplit_once(' ')).find_map(|(words, other)| {
            words.split(' ').any(|word| word.eq_ignore_ascii_case(self.value)).then_some(other)
        });
        let is_upper = !self.value.contains(char::is_lowercase);
        zone.or(word.map(|word| if is_upper { word.to_uppercase() } else { word.to_owned() }))
            .filter(|_| !is_secret_name(self.name))
    }

    fn is_number(&self) -> bool {
        !self.value.is_empty() && self.value.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// The lowest or the highest number of its length. What holds on both limit of a limit holds for the real one too.
    fn bound(&self, settings: LocalSettings) -> String {
        match (settings, self.value.len()) {
            (LocalSettings::StandIns, length) => format!("1{}", "0".repeat(length - 1)),
            (_, 5) if self.value <= HIGHEST_PORT => HIGHEST_PORT.to_owned(),
            (_, length) => "9".repeat(length),
        }
    }

    fn scrambled(&self, settings: LocalSettings) -> String {
        let mut random = SeededRandom { seed: format!("{settings:?} {}", self.name), draws: 0 };
        let mut made_up = PIECES
            .replace_all(self.value, |found: &Captures| {
                let has = |group: &str| found.name(group).is_some();
                match &found[0] {
                    kept if has("kept") => kept.to_owned(),
                    _ if has("escape") => random.word("aa"),
                    _ if has("date") => format!("202{}-01-15", random.below(10)),
                    _ if has("address") => format!("192.0.2.{}", 1 + random.below(250)),
                    _ if has("port") => format!(":{}", 2000 + random.below(7000)),
                    // A database's number, or a version.
                    digit if digit.len() == 1 && digit.as_bytes()[0].is_ascii_digit() && !is_secret_name(self.name) => {
                        digit.to_owned()
                    }
                    word => random.word(word),
                }
            })
            .into_owned();
        // A test must not depend on the length either.
        let is_free = !FIXED_LENGTHS.contains(&made_up.len()) && !made_up.contains(['.', ':', '\\', '%']);
        if settings != LocalSettings::StandIns && is_free && made_up.ends_with(char::is_alphanumeric) {
            made_up += &random.word(if self.is_number() { "00" } else { "aaaa" });
        }
        made_up
    }
}

/// Random numbers and words that depend only on the seed.
struct SeededRandom {
    seed: String,
    draws: usize,
}

impl SeededRandom {
    fn below(&mut self, limit: usize) -> usize {
        self.draws += 1;
        let hash = Sha256::digest(format!("{} {}", self.seed, self.draws));
        usize::from(u16::from_le_bytes([hash[0], hash[1]])) % limit
    }

    /// Makes a word of the same length and alphabet, so that a number, hex or base64 stays one.
    fn word(&mut self, like: &str) -> String {
        let alphabet: &[u8] = match like {
            _ if like.bytes().all(|byte| byte.is_ascii_digit()) => b"123456789",
            _ if like.bytes().all(|byte| byte.is_ascii_hexdigit()) => b"abcdef",
            _ if like.chars().all(|c| !c.is_lowercase()) => b"BCDFGHJKLMNPQRSTVWXZ",
            _ => b"bcdfghjklmnpqrstvwxz",
        };
        like.chars().map(|_| char::from(alphabet[self.below(alphabet.len())])).collect()
    }
}
