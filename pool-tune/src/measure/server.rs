//! A run under `--load`: start the server, wait until it is ready, load it, stop it.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::address::Address;
use super::process::{Echo, Process};
use super::report::Report;
use super::{Observation, Trial, command};
use crate::args::CommandLine;
use crate::os::{self, Exit};

/// A server that shows no sign of being ready is tried after this long.
const BLIND_WAIT: Duration = Duration::from_secs(2);
/// Until it is this old, a server that only seemed ready is forgiven a failed load.
const START_UP: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Reports come about once a second, so a load this long has two within it.
const STEADY_LOAD: Duration = Duration::from_millis(2500);
const REPORT_WAIT: Duration = Duration::from_secs(3);

/// What the load did.
pub struct Traffic {
    /// The calls between these two reports took `seconds`.
    before: Report,
    after: Report,
    seconds: f64,
    /// The rate that the load command itself printed.
    pub requests_per_second: Option<f64>,
    pub load_cpu_seconds: f64,
}

impl Traffic {
    pub fn calls_per_second(&self, variable: &str) -> f64 {
        let calls = |report: &Report| report.pool(variable).map_or(0, |pool| pool.calls);
        calls(&self.after).saturating_sub(calls(&self.before)) as f64 / self.seconds
    }

    /// The mean number of calls that waited for a thread.
    pub fn queued_calls(&self, variable: &str) -> Option<f64> {
        let waited = |report: &Report| report.pool(variable)?.queue_seconds;
        Some((waited(&self.after)? - waited(&self.before).unwrap_or(0.0)) / self.seconds)
    }
}

/// One run of the load command.
struct Attempt {
    load: Process,
    exit: Exit,
    server_cpu_seconds: Option<f64>,
    /// The report from before the load, then each that was written while it ran.
    reports: Vec<Report>,
}

impl Trial<'_> {
    pub(super) fn serve(&self, program: Command, load: &CommandLine) -> Result<Observation> {
        // An address that answers before the server starts, as a proxy's does, says nothing.
        let address = Address::named_in(&load.0).filter(|address| !address.accepts());
        let mut server = self.start("the server", program)?;
        let is_certain = self.await_ready(&mut server, address)?;
        let mut attempt = self.apply(load, &mut server)?;
        while !attempt.exit.status.success() && !is_certain && server.started.elapsed() < START_UP {
            self.rest(&mut server, RETRY_PAUSE)?;
            attempt = self.apply(load, &mut server)?;
        }
        // A load that fails because the server died is the server's fault.
        self.keep_up(&mut server, "under load")?;
        let Attempt {
            mut load,
            exit,
            server_cpu_seconds,
            mut reports,
        } = attempt;
        load.require_success(exit)?;

        let time = exit.at - load.started;
        let (before, after, seconds) = match steady_span(&reports).filter(|_| time >= STEADY_LOAD) {
            Some((first, last)) => (first, last, last.uptime_seconds - first.uptime_seconds),
            None => {
                self.await_report(&mut server, &mut reports)?;
                (&reports[0], &reports[reports.len() - 1], time.as_secs_f64())
            }
        };
        let usage = server.stop()?.usage;
        Ok(Observation {
            seconds: time.as_secs_f64(),
            cpu_seconds: server_cpu_seconds.unwrap_or(usage.cpu_seconds),
            usage,
            report: Report::read(&self.report_path)?,
            traffic: Some(Traffic {
                before: before.clone(),
                after: after.clone(),
                seconds,
                requests_per_second: printed_rate(&load.stdout.text()),
                load_cpu_seconds: exit.usage.cpu_seconds,
            }),
        })
    }

    /// Returns whether the server is known to be ready, rather than thought to be.
    fn await_ready(&self, server: &mut Process, address: Option<Address>) -> Result<bool> {
        loop {
            let is_ready = match (&self.args.ready, &address) {
                (Some(check), _) => self.passes(check, server)?,
                (None, Some(address)) => address.accepts(),
                (None, None) => {
                    os::is_listening(&server.tree) || server.started.elapsed() > BLIND_WAIT
                }
            };
            if is_ready {
                return Ok(self.args.ready.is_some() || address.is_some());
            }
            self.rest(server, RETRY_PAUSE)?;
        }
    }

    fn passes(&self, check: &CommandLine, server: &mut Process) -> Result<bool> {
        let mut check = Process::start("the --ready command", command(&check.0), Echo::Nowhere)?;
        let alive = || self.keep_up(server, "before it was ready");
        Ok(self
            .wait(&mut check, "did not succeed", alive)?
            .status
            .success())
    }

    fn apply(&self, load: &CommandLine, server: &mut Process) -> Result<Attempt> {
        let mut reports = vec![Report::read(&self.report_path)?.unwrap_or_default()];
        let cpu_before = os::cpu_seconds_so_far(&server.tree);
        let mut load = self.start("the load command", command(&load.0))?;
        let exit = self.wait(&mut load, "did not finish", || {
            self.collect(&mut reports)?;
            self.keep_up(server, "under load")
        })?;
        let cpu = cpu_before.zip(os::cpu_seconds_so_far(&server.tree));
        let server_cpu_seconds = cpu.map(|(before, after)| (after - before).max(0.0));
        Ok(Attempt {
            load,
            exit,
            server_cpu_seconds,
            reports,
        })
    }

    /// Waits for a report that is sure to count all of the load's calls.
    fn await_report(&self, server: &mut Process, reports: &mut Vec<Report>) -> Result<()> {
        self.collect(reports)?;
        let start = Instant::now();
        while self.args.var.is_none() && start.elapsed() < REPORT_WAIT && !self.collect(reports)? {
            self.pause(server, "wrote no report")?;
            self.keep_up(server, "under load")?;
        }
        Ok(())
    }

    /// Adds the current report if it is new.
    fn collect(&self, reports: &mut Vec<Report>) -> Result<bool> {
        let new = Report::read(&self.report_path)?.filter(|report| Some(report) != reports.last());
        Ok(new.map(|report| reports.push(report)).is_some())
    }

    fn rest(&self, server: &mut Process, time: Duration) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < time {
            self.pause(server, "was not ready")?;
            self.keep_up(server, "before it was ready")?;
        }
        Ok(())
    }

    /// Fails if the server has ended.
    fn keep_up(&self, server: &mut Process, when: &str) -> Result<()> {
        match server.exit_within(Duration::ZERO)? {
            Some(exit) => Err(server.fault(&format!("exited {when} ({})", exit.status))),
            None => Ok(()),
        }
    }
}

/// The first and last reports with calls flowing, which leave out the load's own start and end.
fn steady_span(reports: &[Report]) -> Option<(&Report, &Report)> {
    let calls = |report: &Report| report.pools.iter().map(|pool| pool.calls).sum::<u64>();
    let (idle, during) = reports.split_first()?;
    let first = during.iter().find(|report| calls(report) > calls(idle))?;
    let last = during.last()?;
    (last.uptime_seconds > first.uptime_seconds && calls(last) > calls(first))
        .then_some((first, last))
}

/// The rate in the summary of wrk, hey, oha or ab.
fn printed_rate(output: &str) -> Option<f64> {
    let rate = output.lines().rev().find_map(|line| {
        let (label, rest) = line.split_once(':')?;
        matches!(label.trim(), "Requests/sec" | "Requests per second").then_some(rest)
    })?;
    rate.split_whitespace()
        .next()?
        .parse()
        .ok()
        .filter(|rate: &f64| rate.is_finite())
}
