//! `-o` and `--color`: prints a result as text, JSON or YAML.

use std::io::{self, Write};

use anstream::AutoStream;
use anyhow::Result;
use clap::{Args, ColorChoice, ValueEnum};
use serde::Serialize;

use super::{Progress, Style, TerminalWriter, text::needs_escape};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Output format; `wide` is text with every row of every table
    #[arg(short = 'o', long = "output", global = true, value_name = "FORMAT")]
    format: Option<OutputFormat>,

    /// When to use color; NO_COLOR is also respected
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum OutputFormat {
    Json,
    Yaml,
    Wide,
}

/// Printing a result or an error ends the progress line.
pub struct Terminal {
    pub progress: Progress,
    format: Option<OutputFormat>,
    color: anstream::ColorChoice,
}

impl Terminal {
    pub fn new(OutputArgs { format, color }: OutputArgs, progress: Progress) -> Self {
        let color = match color {
            ColorChoice::Auto => anstream::ColorChoice::Auto,
            ColorChoice::Always => anstream::ColorChoice::Always,
            ColorChoice::Never => anstream::ColorChoice::Never,
        };
        Self { progress, format, color }
    }

    /// Serializes `result` for `-o json` and `-o yaml`, and otherwise calls `write_text`.
    pub fn print(
        &self,
        result: &impl Serialize,
        write_text: impl FnOnce(&mut TerminalWriter),
    ) -> Result<()> {
        self.progress.finish();
        let serialized = match self.format {
            Some(OutputFormat::Json) => serde_json::to_string_pretty(result)? + "\n",
            Some(OutputFormat::Yaml) => serde_saphyr::to_string(result)?,
            None | Some(OutputFormat::Wide) => {
                let mut writer = TerminalWriter::new(get_width(), self.format.is_some());
                write_text(&mut writer);
                let stdout = AutoStream::new(io::stdout(), self.color);
                return Ok(write_all(stdout, writer.buffer.as_bytes())?);
            }
        };
        Ok(write_all(io::stdout(), escape_serialized(serialized).as_bytes())?)
    }

    pub fn print_error(&self, error: &anyhow::Error) {
        self.progress.finish();
        let mut writer = TerminalWriter::new(usize::MAX, true);
        for (index, line) in format!("{error:#}").lines().enumerate() {
            let prefix = if index == 0 { "error: " } else { "  " };
            writer.write_line(Style::Error.apply(prefix).append(line));
        }
        // A failure to write to standard error cannot be reported anywhere.
        drop(write_all(AutoStream::new(io::stderr(), self.color), writer.buffer.as_bytes()));
    }
}

/// `$COLUMNS`, or the terminal's width. With neither, lines are not wrapped, which suits `grep`.
fn get_width() -> usize {
    let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let terminal_width = terminal_size::terminal_size_of(io::stdout()).map(|size| size.0.0.into());
    columns.filter(|&columns| columns > 0).or(terminal_width).unwrap_or(usize::MAX)
}

/// Serializers leave C1 controls and bidirectional overrides raw. Both formats accept `\uXXXX`.
fn escape_serialized(serialized: String) -> String {
    let is_unsafe = |c: char| c != '\n' && needs_escape(c);
    if !serialized.contains(is_unsafe) {
        return serialized;
    }
    let mut escaped = String::with_capacity(serialized.len());
    for c in serialized.chars() {
        if is_unsafe(c) { escaped += &format!("\\u{:04x}", c as u32) } else { escaped.push(c) }
    }
    escaped
}

/// Ignores a closed pipe, as in `berth plan | head`.
pub fn write_all(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
