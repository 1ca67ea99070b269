//! The progress bar, drawn only when stderr is a terminal.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::args::Args;
use crate::halt::Watch;
use crate::search::Size;
use crate::text;
use crate::tune::Tuning;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(args: &Args) -> Self {
        if args.show_output {
            return Self(ProgressBar::hidden());
        }
        // A server would otherwise spin here in silence until `--timeout`.
        let hint = match args.load {
            Some(_) => "",
            None => "(a server needs --load)",
        };
        let bar = ProgressBar::new_spinner()
            .with_style(style(
                "{spinner} running the program as it is, {elapsed} {wide_msg}",
            ))
            .with_message(hint)
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(200));
        Self(bar)
    }

    /// Announces a run of `size`, one of at most `most_runs` that began at `started`.
    pub fn show(
        &self,
        tuning: &Tuning,
        size: Size,
        most_runs: usize,
        started: Instant,
        watch: &Watch,
    ) {
        let done = tuning.runs.len();
        let per_run = match done {
            0 => tuning.discovery.map(|run| run.seconds),
            _ => Some(started.elapsed().as_secs_f64() / done as f64),
        };
        let to_do = most_runs.saturating_sub(done) as f64;
        let estimate =
            per_run.and_then(|seconds| Duration::try_from_secs_f64(seconds * to_do).ok());
        let left = estimate.into_iter().chain(watch.time_left()).min();
        let left = left.map(|left| format!("up to {:#} left, ", HumanDuration(left)));
        let size = size.threads().map_or("as it is".to_owned(), text::threads);

        self.0.set_length(most_runs as u64);
        self.0.set_position(done as u64);
        self.0.set_message(format!(
            "{}{size}, {}",
            left.unwrap_or_default(),
            tuning.target.title()
        ));
        self.0
            .set_style(style("{spinner} {bar:20} {pos}/{len} runs, {wide_msg}"));
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid")
}
