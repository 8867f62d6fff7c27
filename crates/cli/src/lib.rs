//! The `berth` command: reads files and API servers, runs `berth-simulator`, and prints the result.
//!
//! - Only `berth estimator` writes to a server, and only after every check has passed.
//! - All text from objects and servers is escaped before it reaches the terminal.
//! - The exit status is 0 on success, 1 for a negative result, and 2 on an error.

mod api;
mod commands;
mod install;
mod manifests;
mod terminal;

pub use commands::main;
