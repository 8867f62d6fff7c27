//! Paths of the project's files and executables.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use anyhow::{Context, ensure};

/// Resolves `path` against the repository root.
pub fn get_project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

#[expect(clippy::expect_used, reason = "a panic fails the calling test")]
pub fn read_project_file(path: &str) -> String {
    fs::read_to_string(get_project_path(path)).expect(path)
}

/// Resolves `name`, such as `berth` or `examples/custom_plugin`, against Cargo's output directory.
/// An absolute path is returned unchanged.
pub fn find_program(name: impl AsRef<Path>) -> anyhow::Result<PathBuf> {
    // Cargo gives a test the paths of its own package's executables only.
    let sibling = env::var("CARGO_BIN_EXE_demo").map(PathBuf::from).or(env::current_exe())?;
    let path = sibling.with_file_name(name.as_ref());
    let profile = if cfg!(debug_assertions) { "" } else { " --release" };
    let command = format!("cargo build --workspace --bins --examples{profile}");
    ensure!(path.is_file(), "{path:?} not found; run `{command}`");
    Ok(path)
}

/// The path of `etcd`, `kube-apiserver` or `kubectl`, which `hack/kube-tools.sh` installs.
pub fn find_kube_tool(name: &str) -> anyhow::Result<PathBuf> {
    static DIRECTORY: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let mut script = Command::new(get_project_path("hack/kube-tools.sh"));
        let output = script.stderr(Stdio::inherit()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().into())
    });
    Ok(DIRECTORY.as_ref().context("hack/kube-tools.sh failed")?.join(name))
}
