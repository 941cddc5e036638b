//! Texts, with `UNKNOWN_PART` for whatever only running the code would tell.

use crate::model::UNKNOWN_PART;
use testcraft_domain::snake_case;

use crate::program::Program;
use crate::syntax::{Kind, Node};

const LONGEST_TEXT: usize = 1 << 16;

impl<'a> Program<'a> {
    pub(crate) fn text(&self, node: Node<'a>) -> String {
        self.step(|| self.spelled(node))
            .filter(|text| text.len() <= LONGEST_TEXT)
            .unwrap_or_else(|| UNKNOWN_PART.into())
    }

    /// A text of which all is known.
    pub(crate) fn constant(&self, node: Node<'a>) -> Option<String> {
        Some(self.text(node)).filter(|text| is_known(text))
    }

    /// One text, or a list of them.
    pub(crate) fn texts(&self, node: Node<'a>) -> Vec<String> {
        match self.made(node, Kind::List) {
            Some(list) => list.children().map(|own| self.text(own)).collect(),
            None => vec![self.text(node)],
        }
    }

    /// Such as `201` or `status.HTTP_201_CREATED`.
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
        let own = self.value(node).node()?;
        match (own.kind(), own.text()) {
            (Kind::Text | Kind::Number, text) => Some(text.to_owned()),
            (Kind::Join, _) | (Kind::Binary, "+") => Some(own.children().map(|part| self.text(part)).collect()),
            (Kind::Binary, "%") => Some(with_holes(&self.text(own.first()?), '%', char::is_alphabetic)),
            (Kind::Call, _) => match own.word() {
                "format" => Some(with_holes(&self.text(own.receiver()?), '{', |letter| letter == '}')),
                "strip" | "trim" | "toString" => Some(self.text(own.receiver()?)),
                "dedent" | "text" | "sql" | "SQL" | "URL" | "Request" => Some(self.text(own.argument(0)?)),
                "getenv" => Some(self.text(own.given(1, "default")?)),
                "get" if own.receiver()?.word() == "environ" => Some(self.text(own.argument(1)?)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Answers as if the function had been entered by this call. A parameter that is left out stands for itself.
    pub(crate) fn with_arguments<T>(&self, function: Node<'a>, call: Node<'a>, answer: impl FnOnce() -> T) -> T {
        let is_own =
            |own: &Node| own.file.is_python() && own.first().is_some_and(|own| matches!(own.text(), "self" | "cls"));
        let parameters = function.each(Kind::Parameter).skip_while(is_own).enumerate();
        let given = parameters.filter_map(|(position, own)| {
            Some((own, call.given(position, own.first()?.text()).or(own.assigned()).unwrap_or(own)))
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

/// The words of a name, in small letters.
pub(crate) fn humps(name: &str) -> Vec<String> {
    snake_case(name).split('_').map(str::to_owned).collect()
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
