//! Escapes text from the project, so that it cannot control the terminal.

/// Replaces each control character with its escape sequence.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_terminal_control(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

/// Whether a terminal would obey the character. Bidirectional controls count, since they reorder a line.
pub fn is_terminal_control(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || character.is_control() && !matches!(character, '\n' | '\t')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\u{1b}[2Jé\r\n\tb\r"), "a\\u{1b}[2Jé\n\tb\\r");
        assert_eq!(printable("\u{9b}\u{7f}\u{202e}\u{2066}שלום"), "\\u{9b}\\u{7f}\\u{202e}\\u{2066}שלום");
    }
}
