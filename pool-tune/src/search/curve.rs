//! What the runs so far say about each size.

use std::collections::BTreeMap;

use serde::Serialize;

/// Sizes whose throughput is within this share of the best count as equally good.
pub const TOLERANCE: f64 = 0.03;
/// The relative deviation of one run, until repeats show the real one.
const ASSUMED_NOISE: f64 = 0.02;

/// The size of one run. In JSON it is a number or `null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Size {
    /// Whatever the program picks when the tuner sets nothing.
    AsIs,
    Threads(usize),
}

impl Size {
    pub fn threads(self) -> Option<usize> {
        match self {
            Self::AsIs => None,
            Self::Threads(count) => Some(count),
        }
    }
}

/// One run of the program.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Run {
    #[serde(rename = "threads")]
    pub size: Size,
    pub seconds: f64,
    /// Work per second, above zero.
    pub throughput: f64,
    /// The program's share of all the CPUs.
    pub cpu_utilization: f64,
    /// The load command's share of all the CPUs.
    pub load_cpu_utilization: f64,
    /// Under load, the mean number of calls that waited for a thread.
    pub queued_calls: Option<f64>,
    pub context_switches: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
}

/// The medians of the runs at one size.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Point {
    pub threads: usize,
    pub runs: usize,
    pub throughput: f64,
    pub throughput_min: f64,
    pub throughput_max: f64,
    pub cpu_utilization: f64,
    pub load_cpu_utilization: f64,
    pub queued_calls: Option<f64>,
    pub context_switches: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
}

impl Point {
    fn new(threads: usize, runs: &[&Run]) -> Option<Self> {
        let rates = || runs.iter().map(|run| run.throughput);
        let count = |field: fn(&Run) -> Option<u64>| {
            median(runs.iter().filter_map(|run| Some(field(run)? as f64))).map(|n| n as u64)
        };
        Some(Self {
            threads,
            runs: runs.len(),
            throughput: median(rates())?,
            throughput_min: rates().reduce(f64::min)?,
            throughput_max: rates().reduce(f64::max)?,
            cpu_utilization: median(runs.iter().map(|run| run.cpu_utilization))?,
            load_cpu_utilization: median(runs.iter().map(|run| run.load_cpu_utilization))?,
            queued_calls: median(runs.iter().filter_map(|run| run.queued_calls)),
            context_switches: count(|run| run.context_switches),
            peak_memory_bytes: count(|run| run.peak_memory_bytes),
        })
    }
}

/// Throughput against size.
#[derive(Debug)]
pub struct Curve {
    /// In order of size, and never empty.
    pub points: Vec<Point>,
    /// The relative standard deviation of one run, once a size has been repeated.
    pub noise: Option<f64>,
    /// The most CPU use that the answer may have.
    cap: f64,
}

impl Curve {
    /// `None` until a run has had a known size.
    pub fn new(runs: &[Run], utilization: Option<f64>) -> Option<Self> {
        let mut by_size = BTreeMap::<usize, Vec<&Run>>::new();
        for run in runs {
            if let Size::Threads(threads) = run.size {
                by_size.entry(threads).or_default().push(run);
            }
        }
        let points: Vec<_> = by_size
            .iter()
            .filter_map(|(&threads, runs)| Point::new(threads, runs))
            .collect();
        (!points.is_empty()).then(|| Self {
            points,
            noise: noise(by_size.values()),
            // Clock error can put a full machine just over 100%.
            cap: utilization
                .filter(|&cap| cap < 1.0)
                .unwrap_or(f64::INFINITY),
        })
    }

    pub fn smallest(&self) -> &Point {
        &self.points[0]
    }

    pub fn largest(&self) -> &Point {
        &self.points[self.points.len() - 1]
    }

    /// Whether the point keeps CPU use within the cap.
    pub fn allows(&self, point: &Point) -> bool {
        point.cpu_utilization <= self.cap
    }

    /// Whether more runs could put the point on the other side of the cap.
    pub fn is_near_cap(&self, point: &Point) -> bool {
        (point.cpu_utilization / self.cap - 1.0).abs() < 2.0 * self.error(point)
    }

    /// The fastest size within the cap, or the smallest size if none is within it.
    pub fn best(&self) -> &Point {
        let allowed = self.points.iter().filter(|point| self.allows(point));
        allowed
            .rev()
            .max_by(|a, b| a.throughput.total_cmp(&b.throughput))
            .unwrap_or(self.smallest())
    }

    /// Whether the cap rules out a faster size, or every size.
    pub fn is_capped(&self) -> bool {
        let best = self.best();
        self.points
            .iter()
            .any(|point| !self.allows(point) && point.throughput >= best.throughput)
    }

    /// The least throughput that the answer may have.
    pub fn threshold(&self) -> f64 {
        let tolerance = if self.is_capped() { 0.0 } else { TOLERANCE };
        self.best().throughput * (1.0 - tolerance)
    }

    /// The smallest size that is as good as the best.
    pub fn answer(&self) -> &Point {
        let threshold = self.threshold();
        self.points
            .iter()
            .find(|point| self.allows(point) && point.throughput >= threshold)
            .unwrap_or(self.smallest())
    }

    /// How much the largest size gains on the best of those well below it.
    pub fn last_gain(&self) -> Option<f64> {
        let largest = self.largest();
        let below = self
            .points
            .iter()
            .filter(|point| 3 * point.threads <= 2 * largest.threads);
        let before = below.map(|point| point.throughput).reduce(f64::max)?;
        Some(largest.throughput / before - 1.0)
    }

    /// The relative standard error of the point's throughput.
    pub fn error(&self, point: &Point) -> f64 {
        self.noise.unwrap_or(ASSUMED_NOISE) / (point.runs as f64).sqrt()
    }

    /// The relative difference between two points that noise alone could explain.
    pub fn margin(&self, a: &Point, b: &Point) -> f64 {
        2.0 * self.error(a).hypot(self.error(b))
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(values[(values.len() - 1) / 2].midpoint(*upper))
}

/// Taken from the mean gap between runs of one size, which one stray run sways less than a variance.
fn noise<'a>(sizes: impl Iterator<Item = &'a Vec<&'a Run>>) -> Option<f64> {
    /// The mean gap between two draws of a normal variable, in standard deviations.
    const MEAN_GAP: f64 = std::f64::consts::FRAC_2_SQRT_PI;
    let gaps: Vec<_> = sizes
        .flat_map(|runs| runs.windows(2))
        .map(|pair| (pair[0].throughput / pair[1].throughput).ln().abs())
        .collect();
    (!gaps.is_empty()).then(|| gaps.iter().sum::<f64>() / gaps.len() as f64 / MEAN_GAP)
}
