//! Spells names as code needs them: in each case, in the singular and in the plural.

pub(super) use testcraft_domain::snake_case as snake;
use testcraft_domain::{camel_case, pascal_case, upper_first};
use unicode_normalization::UnicodeNormalization;

const IRREGULAR: [(&str, &str); 9] = [
    ("person", "people"),
    ("child", "children"),
    ("shelf", "shelves"),
    ("leaf", "leaves"),
    ("quiz", "quizzes"),
    ("movie", "movies"),
    ("cookie", "cookies"),
    ("cache", "caches"),
    ("alias", "aliases"),
];
const UNCOUNTED: [&str; 8] = ["news", "series", "data", "media", "staff", "equipment", "feedback", "information"];

pub(super) const PYTHON_WORDS: &str = "False None True and as assert async await break class continue def del elif \
    else except finally for from global if import in is lambda nonlocal not or pass raise return self try while with \
    yield bool float int list str";
pub(super) const SCRIPT_WORDS: &str = "arguments await break case catch class const continue debugger default delete do \
    else enum eval export extends false finally for function if implements import in instanceof interface let new null \
    package private protected public return static super switch this throw true try typeof var void while with yield";
/// The templates' own variables.
const TAKEN_VARIABLES: &str = "app body changes cleanup client column data date db describe duplicate edited engine \
    error event expect form found func headers id it key limit listed load name navigate offset page problem query ref \
    remove render reply request response router screen select send session stored update url value values wrapper";
/// What the languages and the libraries in the templates call their own classes.
const TAKEN_CLASSES: &str = "Annotated Array Base Boolean Date Decimal Depends Enum Error Exception Field Float FormData \
    Function Index Integer Knex Link Literal Map Mapped Navigate Number Object Partial Path Promise Query Record Request \
    Response Route Session Set String Symbol Text URL";

pub(super) fn is_among(name: &str, words: &str) -> bool {
    words.split_whitespace().any(|word| word == name)
}

pub(super) fn is_taken_class(name: &str) -> bool {
    is_among(name, TAKEN_CLASSES)
}

/// A variable's name for one row, which shadows no keyword and no variable of the templates.
pub(super) fn variable_for(name: &str) -> String {
    let name = snake(name);
    let is_taken = [PYTHON_WORDS, SCRIPT_WORDS, TAKEN_VARIABLES].iter().any(|words| is_among(&name, words));
    if is_taken { name + "_record" } else { name }
}

pub(super) fn words(name: &str) -> String {
    snake(name).replace('_', " ")
}

pub(super) fn kebab(name: &str) -> String {
    snake(name).replace('_', "-")
}

/// A short file name for a title, however the title's accents are encoded.
pub fn file_name(title: &str) -> String {
    kebab(&title.nfc().take(60).collect::<String>())
}

pub(super) fn sentence(name: &str) -> String {
    upper_first(&words(name))
}

pub(super) fn pascal(name: &str) -> String {
    pascal_case(&snake(name))
}

pub(super) fn camel(name: &str) -> String {
    camel_case(&snake(name))
}

/// The name in the plural, in snake case.
pub(super) fn plural(name: &str) -> String {
    with_last_word(name, |word| match IRREGULAR.iter().find(|(one, _)| *one == word) {
        Some((_, many)) => (*many).to_owned(),
        None if UNCOUNTED.contains(&word) => word.to_owned(),
        None if ["s", "x", "z", "ch", "sh"].iter().any(|end| word.ends_with(end)) => format!("{word}es"),
        None => match word.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
            Some(stem) => format!("{stem}ies"),
            None => format!("{word}s"),
        },
    })
}

/// The name in the singular, in snake case.
pub(super) fn singular(name: &str) -> String {
    with_last_word(name, |word| {
        let ends_in = |ends: &[&str]| ends.iter().any(|end| word.ends_with(end));
        match IRREGULAR.iter().find(|(one, many)| *many == word || *one == word) {
            Some((one, _)) => (*one).to_owned(),
            None if UNCOUNTED.contains(&word) || word == "s" || ends_in(&["ss", "us", "is"]) => word.to_owned(),
            None if ends_in(&["sses", "xes", "ches", "shes", "tuses", "buses"]) => word[..word.len() - 2].to_owned(),
            None => match word.strip_suffix("ies") {
                Some(stem) => format!("{stem}y"),
                None => word.strip_suffix('s').unwrap_or(word).to_owned(),
            },
        }
    })
}

fn with_last_word(name: &str, change: impl Fn(&str) -> String) -> String {
    let name = snake(name);
    let (before, last) = name.split_at(name.rfind('_').map_or(0, |at| at + 1));
    before.to_owned() + &change(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_and_many_lead_to_each_other() {
        let pairs = "note:notes category:categories day:days address:addresses status:statuses warehouse:warehouses \
            tax_box:tax_boxes sales_person:sales_people news:news";
        for (one, many) in pairs.split_whitespace().filter_map(|pair| pair.split_once(':')) {
            assert_eq!([plural(one), singular(many), singular(one)], [many, one, one]);
        }
    }
}
