//! The terminal's own sixteen colours, so that any background suits. No meaning rests on colour alone.

use std::sync::LazyLock;

use ratatui::style::{Color, Modifier, Style};
use testcraft::internal::Token;

static HAS_COLOUR: LazyLock<bool> = LazyLock::new(|| std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));

/// The role of a piece of text, which decides its colour and weight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Plain,
    Title,
    Faint,
    Key,
    Notice,
    Good,
    Warning,
    Bad,
    Code(Token),
}

impl Role {
    pub(super) fn resolve(self) -> Style {
        let (colour, modifier) = match self {
            Self::Plain => (None, Modifier::empty()),
            Self::Title => (None, Modifier::BOLD),
            Self::Faint | Self::Code(Token::Comment) => (None, Modifier::DIM),
            Self::Key => (None, Modifier::REVERSED),
            Self::Notice | Self::Code(Token::Number) => (Some(Color::Cyan), Modifier::empty()),
            Self::Good => (Some(Color::Green), Modifier::empty()),
            Self::Warning => (Some(Color::Yellow), Modifier::BOLD),
            Self::Bad => (Some(Color::Red), Modifier::empty()),
            Self::Code(Token::Keyword) => (Some(Color::Magenta), Modifier::empty()),
            Self::Code(Token::Text) => (Some(Color::Yellow), Modifier::empty()),
        };
        Style { fg: colour.filter(|_| *HAS_COLOUR), ..Style::new().add_modifier(modifier) }
    }
}
