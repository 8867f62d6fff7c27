//! Standard output and standard error: styled text, tables, JSON and YAML, and progress.

mod output;
mod progress;
mod table;
mod text;
mod writer;

pub use output::{OutputArgs, Terminal, write_all};
pub use progress::Progress;
pub use table::{Column, Table};
pub use text::{Style, StyledText};
pub use writer::TerminalWriter;
