//! Tables like kubectl's: uppercase headings, no borders, and a last column that wraps.

use super::text::{Style, StyledText};

const COLUMN_GAP: usize = 2;

/// A column's alignment and heading.
#[derive(Clone, Copy, Debug)]
pub enum Column {
    Left(&'static str),
    Right(&'static str),
}

pub struct Table {
    columns: Vec<Column>,
    pub(super) rows: Vec<Vec<StyledText>>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// In a row with fewer cells than there are columns, the last cell spans the rest.
    pub fn add_row(&mut self, cells: impl Into<Vec<StyledText>>) {
        self.rows.push(cells.into());
    }

    /// Returns each row as its padded leading cells and its last cell. Empty columns are omitted.
    pub(super) fn into_lines(self) -> Vec<(StyledText, StyledText)> {
        let Self { columns, mut rows } = self;
        let (mut headings, mut widths) = (Vec::new(), Vec::new());
        for (index, Column::Left(name) | Column::Right(name)) in columns.iter().enumerate() {
            let is_spanning = |row: &[_]| index + 1 == row.len() && row.len() < columns.len();
            let cells = rows.iter().filter(|row| !is_spanning(row));
            let width =
                cells.filter_map(|row| row.get(index)).map(StyledText::width).max().unwrap_or(0);
            let heading = if width > 0 { name } else { "" };
            headings.push(Style::Dim.apply(heading));
            widths.push(width.max(heading.len()));
        }
        rows.insert(0, headings);

        let pad_row = |row: Vec<StyledText>| {
            let (mut prefix, cell_count) = (StyledText::default(), row.len());
            for (index, cell) in row.into_iter().enumerate() {
                let padding = widths[index].saturating_sub(cell.width());
                let is_last = index + 1 == cell_count;
                let left_padding = match columns[index] {
                    Column::Right(_) if !is_last || cell_count == columns.len() => padding,
                    _ => 0,
                };
                prefix = prefix.append(" ".repeat(left_padding));
                if is_last {
                    return (prefix, cell);
                }
                let gap = if widths[index] > 0 { COLUMN_GAP } else { 0 };
                prefix = prefix.append(cell).append(" ".repeat(padding - left_padding + gap));
            }
            (prefix, StyledText::default())
        };
        rows.into_iter().map(pad_row).collect()
    }
}
