//! Child processes that are killed when this process exits, even by SIGKILL.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::Mutex,
    time::Duration,
};

use anyhow::{Context, ensure};

use crate::wait::poll_until_some;

/// A shell that runs `command` when its stdin closes, which happens when this process exits.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    pub fn spawn(command: &str, argument: impl AsRef<OsStr>) -> anyhow::Result<Self> {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("read -r _; {command} \"$0\"")).arg(argument);
        // A separate process group does not receive the SIGINT of Ctrl-C.
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok(Self(shell.spawn()?))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A child process with stdout and stderr redirected to a log file. It is killed on drop.
pub struct Process {
    child: Child,
    pub log_path: PathBuf,
    watchdog: Option<Watchdog>,
}

impl Process {
    pub(crate) fn spawn(program: &Path, args: &[String], log_dir: &Path) -> anyhow::Result<Self> {
        let prefix = format!("{}-", program.file_name().unwrap_or_default().display());
        let (output, log_path) =
            tempfile::Builder::new().prefix(&prefix).suffix(".log").tempfile_in(log_dir)?.keep()?;
        let mut command = Command::new(program);
        command.args(args).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let child = command.spawn().with_context(|| format!("cannot start {program:?}"))?;
        let mut process = Self { child, log_path, watchdog: None };
        process.watchdog = Some(Watchdog::spawn("kill -KILL", process.id().to_string())?);
        Ok(process)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn read_log(&self) -> String {
        fs::read_to_string(&self.log_path).unwrap_or_default()
    }

    /// Sends a signal such as `TERM`.
    pub fn send_signal(&self, name: &str) -> anyhow::Result<()> {
        ensure!(self.watchdog.is_some(), "the process has exited");
        let kill = format!("kill -{name} {}", self.id());
        ensure!(Command::new("sh").args(["-c", &kill]).status()?.success(), "{kill} failed");
        Ok(())
    }

    /// The exit status, or `None` if the process is still running after `timeout`.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let status = poll_until_some(timeout, || self.child.try_wait().ok()?);
        // The PID may now be reused, so the watchdog must not kill it.
        self.watchdog.take_if(|_| status.is_some());
        status
    }

    pub fn kill(&mut self) {
        self.watchdog = None;
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Returns a free loopback port, and never the same one twice.
#[expect(clippy::unwrap_used, reason = "a panic fails the calling test")]
pub fn allocate_port() -> u16 {
    static ALLOCATED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    loop {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        if ALLOCATED.lock().unwrap().insert(port) {
            return port;
        }
    }
}
