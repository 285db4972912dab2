//! One `trestle serve`, through all its lives.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use trestle_api::{DEVELOPMENT_ACCOUNT, Ordinal, Persistence, ReplicaStatus};

use super::{Host, KEY_FILE, Lab, PEER_TLS_FOLDER};

/// The least that a replica takes, which makes its log short.
const VOLATILE_MEMORY_BYTES: u64 = 128 << 20;
/// More can then wait for a flush than the log keeps anyway, so only the checkpoint holds a purge back.
const PERSISTED_MEMORY_BYTES: u64 = 1 << 30;

pub struct Replica<'a> {
    lab: &'a Lab,
    pub host: Host,
    arguments: Vec<String>,
    process: Option<Process>,
    pub snapshots_installed: u64,
}

struct Process {
    child: Child,
    is_paused: bool,
    snapshots_installed: u64,
}

impl<'a> Replica<'a> {
    pub fn new(lab: &'a Lab, ordinal: Ordinal, hosts: &[Host], persistence: Persistence) -> Self {
        let host = hosts[usize::from(ordinal)];
        let peers = hosts.iter().map(|host| host.peer_address()).collect::<Vec<_>>().join(",");
        let (listen, peer_listen) = (host.client_address(), host.peer_address());
        let (mode, memory) = match persistence {
            Persistence::Persisted => (format!("--data-dir {host}"), PERSISTED_MEMORY_BYTES),
            Persistence::Volatile => ("--volatile".to_owned(), VOLATILE_MEMORY_BYTES),
        };
        let arguments = format!(
            "serve --ordinal {ordinal} --peers {peers} {mode} --memory-limit {memory}
             --listen {listen} --allow-plain-http
             --peer-listen {peer_listen} --peer-tls-dir {PEER_TLS_FOLDER}
             --account-name {DEVELOPMENT_ACCOUNT} --account-key-file {KEY_FILE}"
        );
        let arguments = arguments.split_whitespace().map(str::to_owned).collect();
        Self { lab, host, arguments, process: None, snapshots_installed: 0 }
    }

    fn log(&self) -> PathBuf {
        self.lab.folder.join(format!("{}.log", self.host))
    }

    pub fn is_running(&self) -> bool {
        self.process.as_ref().is_some_and(|process| !process.is_paused)
    }

    /// Starts it, or ends its pause.
    pub fn run(&mut self) -> Result<()> {
        if self.process.is_some() {
            return self.set_paused(false).map(drop);
        }
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &self.host.to_string(), "env"]);
        command.args(self.lab.clocks.variables(self.host)).arg(&self.lab.program);
        command.args(&self.arguments).current_dir(&self.lab.folder);
        let log = File::options().create(true).append(true).open(self.log())?;
        let child = command.stdout(log.try_clone()?).stderr(log).spawn()?;
        self.process = Some(Process { child, is_paused: false, snapshots_installed: 0 });
        Ok(())
    }

    /// Whether that changed anything.
    pub fn set_paused(&mut self, is_paused: bool) -> Result<bool> {
        self.check_alive()?;
        let Some(process) = self.process.as_mut().filter(|it| it.is_paused != is_paused) else {
            return Ok(false);
        };
        let pid = process.child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        kill_process(
            pid.context("no process")?,
            if is_paused { Signal::STOP } else { Signal::CONT },
        )?;
        process.is_paused = is_paused;
        Ok(true)
    }

    /// Whether there was a process to kill.
    pub async fn kill(&mut self) -> Result<bool> {
        self.check_alive()?;
        let Some(mut process) = self.process.take() else { return Ok(false) };
        process.child.kill().await?;
        Ok(true)
    }

    pub async fn wipe(&mut self) -> Result<()> {
        self.kill().await?;
        let folder = self.lab.folder.join(self.host.to_string());
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        Ok(())
    }

    /// No fault gives a replica a reason to exit.
    pub fn check_alive(&mut self) -> Result<()> {
        let Some(process) = &mut self.process else { return Ok(()) };
        let Some(status) = process.child.try_wait()? else { return Ok(()) };
        self.process = None;
        let log = fs::read_to_string(self.log())?;
        bail!("exit: {} ended with {status}: {}", self.host, log.lines().last().unwrap_or_default())
    }

    /// The panic of one task need not end the process.
    pub fn first_panic(&self) -> Option<String> {
        let log = fs::read_to_string(self.log()).ok()?;
        let mut lines = log.lines().skip_while(|line| !line.contains("panicked at"));
        Some(format!(
            "panic: {}: {} {}",
            self.host,
            lines.next()?,
            lines.next().unwrap_or_default()
        ))
    }

    pub fn note(&mut self, status: &ReplicaStatus) {
        if let Some(process) = &mut self.process {
            self.snapshots_installed += status.snapshots_installed - process.snapshots_installed;
            process.snapshots_installed = status.snapshots_installed;
        }
    }
}
