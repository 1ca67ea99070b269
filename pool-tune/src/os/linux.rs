//! What `/proc` adds: orphans, CPU time in mid-run, and listening sockets.

use std::collections::HashSet;

use nix::sys::prctl;
use nix::sys::signal::{self, Signal};
use nix::unistd::{self, Pid};
use procfs::net::{self, TcpState};
use procfs::process::{self, FDTarget, Process, Stat};

use super::{Tree, Usage, unix};

/// Makes the tuner the parent of every descendant that loses its own, daemons included.
pub struct Orphans {
    /// The children of a shell that replaced itself with the tuner are not the tuner's to kill.
    inherited: HashSet<i32>,
}

impl Orphans {
    pub fn adopt() -> Self {
        let _ = prctl::set_child_subreaper(true);
        Self {
            inherited: children().map(|child| child.pid).collect(),
        }
    }

    /// Kills the orphans and returns what they used. No tree may be running.
    pub fn kill(&self) -> Usage {
        let own_group = unistd::getpgrp().as_raw();
        let mut usage = Usage::default();
        // The death of an orphan hands its own children to the tuner.
        loop {
            let killed: Vec<_> = children()
                .filter(|child| child.pgrp != own_group && !self.inherited.contains(&child.pid))
                .map(|child| Pid::from_raw(child.pid))
                .filter(|&pid| signal::kill(pid, Signal::SIGKILL).is_ok())
                .filter_map(|pid| unix::reap(pid).ok())
                .collect();
            if killed.is_empty() {
                return usage;
            }
            usage = killed.iter().fold(usage, |sum, exit| sum + exit.usage);
        }
    }
}

pub fn cpu_seconds_so_far(tree: &Tree) -> Option<f64> {
    let ticks = members(tree)
        .map(|stat| (stat.utime + stat.stime) as f64 + (stat.cutime + stat.cstime) as f64)
        .reduce(|a, b| a + b)?;
    Some(ticks / procfs::ticks_per_second() as f64)
}

/// Whether a process of the tree accepts TCP connections.
pub fn is_listening(tree: &Tree) -> bool {
    let sockets: HashSet<_> = members(tree)
        .filter_map(|stat| Process::new(stat.pid).ok()?.fd().ok())
        .flatten()
        .filter_map(|file| match file.ok()?.target {
            FDTarget::Socket(inode) => Some(inode),
            _ => None,
        })
        .collect();
    !sockets.is_empty()
        && [net::tcp(), net::tcp6()]
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| entry.state == TcpState::Listen && sockets.contains(&entry.inode))
}

fn members(tree: &Tree) -> impl Iterator<Item = Stat> {
    processes().filter(|stat| stat.pgrp == tree.leader.as_raw())
}

fn children() -> impl Iterator<Item = Stat> {
    let tuner = unistd::getpid().as_raw();
    processes().filter(move |stat| stat.ppid == tuner)
}

fn processes() -> impl Iterator<Item = Stat> {
    let all = process::all_processes().into_iter().flatten();
    all.filter_map(|process| process.ok()?.stat().ok())
}
