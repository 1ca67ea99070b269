//! Finds the best size for a thread pool by running the real program.
//!
//! ```text
//! args ─► target ─► tune ─► advice ─► output
//!                   │  ▲
//!        search ◄───┘  └─── measure ◄─ os
//! ```

mod advice;
mod args;
mod halt;
mod measure;
mod os;
mod output;
mod search;
mod target;
mod text;
mod tune;

use std::fs;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use args::Args;
use halt::Halt;
use output::{json, svg, terminal};
use tune::Tuning;

fn main() -> ExitCode {
    let args = Args::parse();
    let mut tunings = Vec::new();
    let tuned = args.check().and_then(|()| tune::tune(&args, &mut tunings));
    let failure = tuned.as_ref().err();
    let signal = match failure.and_then(Halt::cause_of) {
        Some(Halt::Signal(number)) => Some(number),
        _ => None,
    };

    // A failed session leaves an earlier plot alone.
    let plotted = if failure.is_none() || signal.is_some() {
        plot(&args, &tunings)
    } else {
        Ok(())
    };
    let printed = print(&args, &tunings, failure);

    let mut code = 0;
    for error in [tuned, plotted, printed]
        .into_iter()
        .filter_map(Result::err)
    {
        let _ = writeln!(io::stderr(), "pool-tune: {error:#}");
        code = signal.map_or(1, |number| 128 + number);
    }
    ExitCode::from(code)
}

fn plot(args: &Args, tunings: &[Tuning]) -> Result<()> {
    let Some(path) = &args.plot else {
        return Ok(());
    };
    let svg = svg::render(tunings).context("cannot draw the plot")?;
    svg.map_or(Ok(()), |svg| fs::write(path, svg))
        .context("cannot write the plot")
}

fn print(args: &Args, tunings: &[Tuning], failure: Option<&anyhow::Error>) -> Result<()> {
    let results = match args.json {
        true => json::render(tunings, failure),
        false if tunings.iter().all(|tuning| tuning.runs.is_empty()) => return Ok(()),
        false => terminal::render(tunings),
    };
    match io::stdout().write_all(results.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot print the results"),
    }
}
