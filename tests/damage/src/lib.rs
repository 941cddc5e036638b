//! Real samples, damaged at random. They get much further into a parser than random bytes do.

use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner, contextualize_config};

const LONGEST: usize = 1 << 16;
/// What parsers trip over, apart by spaces.
const SNAGS: &str = "0 -1 255 65536 4294967295 18446744073709551615 1e999 0.5 NaN null true [] {} \"\" é İ ß 𝒳 \u{a0} \
                     \u{3000} \u{2028} \u{feff} \0 \u{1b}[ \r \r\n \n \t \" ' \"\"\" ``` \\ ( ) [ ] { } < > & &#x0; * # : :: \
                     , . .. / - = @ % $";

#[derive(Clone, Copy, Debug)]
enum Unit {
    Character,
    Word,
    Line,
}

#[derive(Clone, Debug)]
enum Harm {
    Delete,
    CutOff,
    Repeat(usize),
    Insert(&'static str),
    Replace(&'static str),
    /// With another unit of the same text.
    Swap(Index),
}

/// Calls `test` with so many damaged samples, or with as many as `PROPTEST_CASES` says. They are the same each time.
///
/// # Panics
/// If `test` does, with the least damage that makes it.
pub fn check(samples: &[&str], cases: u32, test: impl Fn(&str)) {
    let config = ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let snag = || select(Vec::from_iter(SNAGS.split(' ').chain([" "])));
    let harm = prop_oneof![
        4 => Just(Harm::Delete),
        1 => Just(Harm::CutOff),
        2 => select(vec![2, 3, 70, 3000]).prop_map(Harm::Repeat),
        4 => snag().prop_map(Harm::Insert),
        6 => snag().prop_map(Harm::Replace),
        6 => any::<Index>().prop_map(Harm::Swap),
    ];
    let unit = select(vec![Unit::Character, Unit::Word, Unit::Word, Unit::Line]);
    let texts = (0..samples.len(), prop::collection::vec((unit, any::<Index>(), harm), 1..5))
        .prop_map(|(sample, harms)| harms.into_iter().fold(samples[sample].to_owned(), harmed));
    let outcome = TestRunner::new(contextualize_config(config)).run(&texts, |text| {
        test(&text);
        Ok(())
    });
    assert_eq!(outcome.err().map(|failure| failure.to_string()), None);
}

fn harmed(mut text: String, (unit, place, harm): (Unit, Index, Harm)) -> String {
    let units = units(&text, unit);
    if units.is_empty() {
        return text;
    }
    let range = place.get(&units).clone();
    let own = &text[range.clone()];
    let (range, new) = match harm {
        Harm::Delete => (range, String::new()),
        Harm::CutOff => (range.start..text.len(), String::new()),
        Harm::Repeat(times) => (range, own.repeat(times.min(1 + LONGEST / own.len()))),
        Harm::Insert(snag) => (range, format!("{snag}{own}")),
        Harm::Replace(snag) => (range, snag.to_owned()),
        Harm::Swap(other) => (range, text[other.get(&units).clone()].to_owned()),
    };
    text.replace_range(range, &new);
    text
}

fn units(text: &str, unit: Unit) -> Vec<Range<usize>> {
    let pieces: Vec<&str> = match unit {
        Unit::Character => text.split_inclusive(|_| true).collect(),
        Unit::Word => text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect(),
        Unit::Line => text.split_inclusive('\n').collect(),
    };
    let start = |piece: &str| piece.as_ptr().addr() - text.as_ptr().addr();
    pieces.into_iter().map(|piece| start(piece)..start(piece) + piece.len()).collect()
}
