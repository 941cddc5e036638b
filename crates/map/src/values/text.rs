//! Evaluates strings, with `UNKNOWN_PART` for whatever only running the code would tell.

use testcraft_domain::snake_case;

use crate::model::UNKNOWN_PART;
use crate::program::Program;
use crate::syntax::{Kind, Node};

const LONGEST_TEXT: usize = 1 << 16;

impl<'a> Program<'a> {
    pub(crate) fn text(&self, node: Node<'a>) -> String {
        self.step(|| self.spelled(node))
            .filter(|text| text.len() <= LONGEST_TEXT)
            .unwrap_or_else(|| UNKNOWN_PART.into())
    }

    /// The string's value, if all of it is known.
    pub(crate) fn constant(&self, node: Node<'a>) -> Option<String> {
        Some(self.text(node)).filter(|text| is_known(text))
    }

    /// One text, or a list of them.
    pub(crate) fn texts(&self, node: Node<'a>) -> Vec<String> {
        self.items(node).into_iter().map(|item| self.text(item)).collect()
    }

    /// An HTTP status, written as `201` or `status.HTTP_201_CREATED`.
    pub(crate) fn status(&self, node: Node<'a>) -> Option<u16> {
        let written = self.made(node, Kind::Number).map_or(node.word(), Node::text);
        written.split('_').find_map(|part| part.parse().ok())
    }

    fn spelled(&self, node: Node<'a>) -> Option<String> {
        // A function that builds a text is followed with its arguments.
        let builder = node.of(Kind::Call).and_then(|call| self.made(call.first()?, Kind::Function));
        if let Some(function) = builder {
            let [returned] = function.returns().collect::<Vec<_>>()[..] else { return None };
            return Some(self.with_arguments(function, node, || self.text(returned)));
        }
        let value = self.value(node).node()?;
        match (value.kind(), value.text()) {
            (Kind::Text | Kind::Number, text) => Some(text.to_owned()),
            (Kind::Join, _) | (Kind::Binary, "+") => Some(value.children().map(|part| self.text(part)).collect()),
            (Kind::Binary, "%") => Some(with_holes(&self.text(value.first()?), '%', char::is_alphabetic)),
            (Kind::Call, _) => match value.word() {
                "format" => Some(with_holes(&self.text(value.receiver()?), '{', |letter| letter == '}')),
                "strip" | "trim" | "toString" => Some(self.text(value.receiver()?)),
                "dedent" | "text" | "sql" | "SQL" | "URL" | "Request" => Some(self.text(value.argument(0)?)),
                "getenv" => Some(self.text(value.given(1, "default")?)),
                "get" if value.receiver()?.word() == "environ" => Some(self.text(value.argument(1)?)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Evaluates as if this call had entered the function. A parameter that is left out stands for itself.
    pub(crate) fn with_arguments<T>(&self, function: Node<'a>, call: Node<'a>, answer: impl FnOnce() -> T) -> T {
        let is_receiver =
            |parameter: &Node| parameter.file.is_python() && matches!(parameter.first_text(), "self" | "cls");
        let parameters = function.each(Kind::Parameter).skip_while(is_receiver).enumerate();
        let given = parameters.filter_map(|(position, parameter)| {
            let argument = call.given(position, parameter.first()?.text()).or(parameter.assigned());
            Some((parameter, argument.unwrap_or(parameter)))
        });
        let before = self.arguments.borrow().len();
        self.arguments.borrow_mut().extend(given);
        let answer = answer();
        self.arguments.borrow_mut().truncate(before);
        answer
    }
}

pub(crate) fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN_PART)
}

/// Whether the name has one of these words, which are in lower case.
pub(crate) fn has_word(name: &str, words: &[&str]) -> bool {
    snake_case(name).split('_').any(|word| words.contains(&word))
}

fn with_holes(template: &str, opens: char, closes: fn(char) -> bool) -> String {
    let (mut text, mut rest) = (String::new(), template);
    while let Some((before, hole)) = rest.split_once(opens) {
        let hole = if hole.starts_with('(') { hole.split_once(')').map_or(hole, |(_, rest)| rest) } else { hole };
        text.extend([before, UNKNOWN_PART]);
        rest = hole.split_once(closes).map_or("", |(_, rest)| rest);
    }
    text + rest
}
