//! Lays out human-readable output for the terminal's width.

use super::{Style, StyledText, Table};

/// Text that has fewer columns than this beside its prefix starts on the next line instead.
const MIN_WRAP_WIDTH: usize = 16;
const MAX_LIST_ITEMS: usize = 8;

pub struct TerminalWriter {
    pub(super) buffer: String,
    width: usize,
    /// `-o wide`: no list is truncated.
    is_wide: bool,
}

impl TerminalWriter {
    pub fn new(width: usize, is_wide: bool) -> Self {
        Self { buffer: String::new(), width, is_wide }
    }

    /// Splits `items` into those to show and those that only `-o wide` shows.
    pub fn truncate<'a, T>(&self, limit: usize, items: &'a [T]) -> (&'a [T], &'a [T]) {
        // A line that says "1 more" would be no shorter than that item.
        let shows_all = self.is_wide || items.len() <= limit.saturating_add(1);
        items.split_at(if shows_all { items.len() } else { limit })
    }

    pub fn write_line(&mut self, text: impl Into<StyledText>) {
        self.write_indented("".into(), text.into());
    }

    /// Writes a line after a blank one.
    pub fn write_paragraph(&mut self, text: impl Into<StyledText>) {
        self.write_blank_line();
        self.write_line(text);
    }

    /// Writes `text` with a hanging indent, so that it wraps to the right of `prefix`.
    pub fn write_indented(&mut self, prefix: StyledText, text: StyledText) {
        let (indent, text_width) = (prefix.width(), self.width.saturating_sub(prefix.width()));
        if text.width() <= text_width {
            return self.push_line(prefix.as_str(), text.as_str());
        }
        if text_width < MIN_WRAP_WIDTH && indent > 4 {
            self.push_line(prefix.as_str(), "");
            return self.write_indented("    ".into(), text);
        }
        let options = textwrap::Options::new(text_width)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let margin = " ".repeat(indent);
        for (index, line) in textwrap::wrap(text.as_str(), options).iter().enumerate() {
            self.push_line(if index == 0 { prefix.as_str() } else { &margin }, line);
        }
    }

    /// Does nothing at the start of the output or after another blank line.
    pub fn write_blank_line(&mut self) {
        if !self.buffer.is_empty() && !self.buffer.ends_with("\n\n") {
            self.buffer.push('\n');
        }
    }

    /// Writes nothing for a table without rows.
    pub fn write_table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.write_blank_line();
            for (prefix, last_cell) in table.into_lines() {
                self.write_indented(prefix, last_cell);
            }
        }
    }

    /// Writes a bulleted list under `heading`, unless `items` is empty.
    pub fn write_list(&mut self, heading: &str, bullet_style: Style, items: &[String]) {
        if !items.is_empty() {
            self.write_paragraph(Style::Bold.apply(heading));
            let (shown, omitted) = self.truncate(MAX_LIST_ITEMS, items);
            for item in shown {
                self.write_indented(bullet_style.apply("  • "), item.into());
            }
            self.write_omitted_count(omitted.len());
        }
    }

    pub fn write_omitted_count(&mut self, count: usize) {
        if count > 0 {
            self.write_line(Style::Dim.apply(format!("… and {count} more; -o wide shows all.")));
        }
    }

    fn push_line(&mut self, prefix: &str, text: &str) {
        self.buffer += format!("{prefix}{text}").trim_end_matches(' ');
        self.buffer.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use super::{super::table::Column::*, *};

    #[test]
    fn table_aligns_wraps_spans_and_omits_empty_columns() {
        let mut table = Table::new([Left("NAME"), Right("UNUSED"), Right("PODS"), Left("NOTE")]);
        table.add_row(["東京", "", "12", "it is limited by its estimator"].map(StyledText::from));
        table.add_row(["member-1", "rejected"].map(StyledText::from));
        let mut writer = TerminalWriter::new(36, false);
        writer.write_table(table);
        let expected = "\
NAME      PODS  NOTE
東京        12  it is limited by its
                estimator
member-1  rejected
";
        assert_eq!(anstream::adapter::strip_str(&writer.buffer).to_string(), expected);
    }
}
