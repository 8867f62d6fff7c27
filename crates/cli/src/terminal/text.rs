//! Text that is safe to print. The only escape sequences in it are those of a [`Style`].

use std::fmt::{Display, Write};

use anstyle::AnsiColor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Bold,
    Dim,
    Success,
    Warning,
    Error,
}

impl Style {
    /// Styles `text`, and escapes the characters for which [`needs_escape`] is true.
    pub fn apply(self, text: impl Display) -> StyledText {
        self.apply_to_str(&text.to_string())
    }

    fn apply_to_str(self, text: &str) -> StyledText {
        let ansi = match self {
            Self::Plain => anstyle::Style::new(),
            Self::Bold => anstyle::Style::new().bold(),
            Self::Dim => anstyle::Style::new().dimmed(),
            Self::Success => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Error => AnsiColor::Red.on_default(),
        };
        let mut styled = String::new();
        // Each word is styled separately, so that a wrapped line does not color another column.
        for (index, word) in text.split(' ').enumerate() {
            styled += if index > 0 { " " } else { "" };
            if !word.is_empty() {
                let _ = write!(styled, "{ansi}");
                for c in word.chars() {
                    if needs_escape(c) { styled.extend(c.escape_default()) } else { styled.push(c) }
                }
                let _ = write!(styled, "{ansi:#}");
            }
        }
        StyledText(styled)
    }
}

/// Control characters, bidirectional formatting characters and Unicode line separators.
pub fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escaped text without line breaks. Any `Display` value converts to it.
#[derive(Clone, Debug, Default)]
pub struct StyledText(String);

impl StyledText {
    pub fn append(mut self, suffix: impl Into<Self>) -> Self {
        self.0 += &suffix.into().0;
        self
    }

    /// The width in terminal columns.
    pub fn width(&self) -> usize {
        textwrap::core::display_width(&self.0)
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T: Display> From<T> for StyledText {
    fn from(text: T) -> Self {
        Style::Plain.apply(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        let text = StyledText::from("a\x1b[2J\r\n\u{9b}\u{202e}é");
        assert_eq!(text.as_str(), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é");
    }

    #[test]
    fn width_excludes_color_codes() {
        assert_eq!(Style::Error.apply("東京 1").width(), 6);
    }
}
