//! The only place that starts a process. No child, nor any descendant of one, outlives its handle.

#![allow(unsafe_code, reason = "supervising and confining a child takes calls between fork and exec")]

mod child;
mod foreground;
mod isolation;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(not(target_os = "linux"))]
#[path = "no_sandbox.rs"]
mod sandbox;
mod service;
mod supervisor;
#[cfg(target_os = "linux")]
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

pub use child::{Child, Exit, Output, run, run_polling, stream};
pub use foreground::in_foreground;
pub use isolation::{Allowances, Bounds, Isolation, IsolationSetup, allowance_for};
pub use sandbox::{confinement, has_own_network};
pub use service::Service;
use testcraft_domain::Machine;

/// A program to start, and the conditions under which it runs.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub folder: Option<PathBuf>,
    /// Changes to the inherited environment; `None` removes a variable.
    pub env: Vec<(OsString, Option<OsString>)>,
    pub input: Vec<u8>,
    pub sandbox: Option<Policy>,
    /// An agent needs the keys to model providers, which are otherwise kept from sandboxed processes.
    pub keeps_keys: bool,
    /// A heartbeat file, whose time shows until when the process ran, even after testcraft was killed. It is empty
    /// and touched repeatedly while the process runs, and gets one byte once all its descendants have ended.
    pub heartbeat: Option<PathBuf>,
}

/// What a sandboxed process may still do.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub writable: Vec<PathBuf>,
    pub network: bool,
    /// The servers that it may reach without the rest of the network.
    pub services: Vec<Service>,
    /// It may build a sandbox of its own with bubblewrap, which Landlock would stop.
    pub may_mount: bool,
    /// For a new test, whose every system call is watched.
    pub bounds: Option<Arc<Bounds>>,
    /// The made-up machine that the process sees.
    pub machine: Option<&'static Machine>,
}

impl Command {
    pub fn new(program: impl Into<PathBuf>, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { program: program.into(), args: args.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), Some(value.into())));
    }
}
