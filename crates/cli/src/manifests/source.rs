//! Reads the files, directories and standard input that `-f` names.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

pub const MAX_FILE_MIB: u64 = 256;
pub const MAX_FILE_BYTES: u64 = MAX_FILE_MIB << 20;

pub struct SourceFile {
    pub name: String,
    pub text: String,
}

/// The files of one `-f`, sorted by name. As in kubectl, only a directory is filtered by extension.
pub fn list_files(path: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let walk = WalkDir::new(path).max_depth(if recursive { usize::MAX } else { 1 });
    // Skips `.git`, editors' lock files and macOS's `._*` files.
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in walk.sort_by_file_name().into_iter().filter_entry(is_visible) {
        let file = entry.with_context(|| format!("cannot read {}", path.display()))?.into_path();
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        if ["yaml", "yml", "json"].iter().any(|known| extension == *known) && !file.is_dir() {
            files.push(file);
        }
    }
    let hint = if recursive { "" } else { "; use -R to include subdirectories" };
    ensure!(!files.is_empty(), "{} contains no .yaml, .yml or .json file{hint}", path.display());
    Ok(files)
}

impl SourceFile {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
        if name.starts_with("http://") || name.starts_with("https://") {
            bail!("-f does not accept URLs; pipe {name} to `-f -`");
        }
        let size_error = || format!("{name} exceeds the limit of {MAX_FILE_MIB} MiB; split it");
        let is_too_large = !is_stdin && fs::metadata(path).is_ok_and(|f| f.len() > MAX_FILE_BYTES);
        ensure!(!is_too_large, size_error());

        let mut bytes = Vec::new();
        let mut read =
            |input: &mut dyn Read| input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
        let result = match is_stdin {
            true => read(&mut io::stdin()),
            false => File::open(path).and_then(|mut file| read(&mut file)),
        };
        let length = result.with_context(|| format!("cannot read {name}"))?;
        ensure!(length as u64 <= MAX_FILE_BYTES, size_error());
        Ok(Self { name, text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() })
    }
}
