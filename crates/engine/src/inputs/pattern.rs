//! Makes strings that match a regular expression.

use fastrand::Rng;
use serde::Deserialize;

use super::RngExt;

const WORDS: [&str; 7] = ["apple", "name", "12", "2024", "ABC", "some text", "Apple"];

/// A regular expression, as far as it says which characters to write.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// One of these characters, the most readable first.
    OneOf(String),
    Sequence(Vec<Pattern>),
    Choice(Vec<Pattern>),
    Repeat {
        least: usize,
        most: usize,
        item: Box<Pattern>,
    },
}

impl Pattern {
    /// A string that matches, unless the expression also looks around or refers back.
    pub(crate) fn sample(&self, rng: &mut Rng) -> String {
        let mut out = String::new();
        self.write(rng, &mut out);
        out
    }

    fn write(&self, rng: &mut Rng, out: &mut String) {
        match self {
            _ if out.len() > 300 => {}
            Self::OneOf(options) => {
                let options: Vec<char> = options.chars().collect();
                out.extend(if rng.percent(70) { rng.pick_early(&options) } else { rng.pick(&options) });
            }
            Self::Sequence(items) => items.iter().for_each(|item| item.write(rng, out)),
            Self::Choice(options) => rng.pick(options).into_iter().for_each(|option| option.write(rng, out)),
            Self::Repeat { least, most, item } => {
                let fits =
                    |word: &&str| (*least..=*most).contains(&word.len()) && word.chars().all(|c| item.accepts(c));
                let words: Vec<&str> = WORDS.into_iter().filter(fits).collect();
                match rng.pick_early(&words).filter(|_| rng.percent(70)) {
                    Some(word) => out.push_str(word),
                    None => {
                        let extra = rng.pick_early(&[1, 0, 2, 3]).unwrap_or(&0);
                        let count = least + extra - usize::from(*least > 0 && rng.bool());
                        (0..count.clamp(*least, (*most).max(*least))).for_each(|_| item.write(rng, out));
                    }
                }
            }
        }
    }

    fn accepts(&self, character: char) -> bool {
        match self {
            // A catalog lists only a few letters of each range.
            Self::OneOf(options) if character.is_ascii_lowercase() => options.contains("abc") && options.contains('z'),
            Self::OneOf(options) => options.contains(character),
            Self::Sequence(items) => matches!(&items[..], [only] if only.accepts(character)),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_keep_to_the_counts_and_characters() {
        let digits = Pattern::Repeat { least: 1, most: 2, item: Box::new(Pattern::OneOf("1234567890".into())) };
        let pattern = Pattern::Sequence(vec![Pattern::OneOf("S".into()), digits]);
        let mut rng = Rng::with_seed(1);
        let lengths: std::collections::BTreeSet<usize> = (0..200)
            .map(|_| pattern.sample(&mut rng))
            .inspect(|sample| assert!(sample.strip_prefix('S').unwrap().parse::<u8>().is_ok(), "{sample}"))
            .map(|sample| sample.len())
            .collect();
        assert_eq!(lengths, [2, 3].into());
    }
}
