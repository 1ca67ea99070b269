//! Which sizes to run next: pure functions of the runs so far.

mod curve;
#[cfg(test)]
pub mod tests;

use std::cmp::Reverse;

use curve::median;
pub use curve::{Curve, Point, Run, Size, TOLERANCE};

/// With the discovery run, 40.
pub const MAX_RUNS: usize = 39;
/// An answer rests on at least this many runs.
const MIN_REPEATS: usize = 3;
/// Sizes that this many runs cannot tell apart are as good as each other.
const MAX_REPEATS: usize = 7;
/// The knee is found once its neighbours are within this ratio of each other.
const KNEE_STEP: f64 = 1.1;
/// The same for a CPU cap, where each thread left out is throughput lost.
const CAP_STEP: f64 = 1.04;

/// An adaptive search for the smallest size that is as good as the best.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    pub start: usize,
    pub min: usize,
    pub max: usize,
    pub utilization: Option<f64>,
    /// The size to compare the answer with.
    pub today: Option<Size>,
}

impl Search {
    /// The next sizes to run, in order, for at most `limit` runs in all. Empty when done.
    pub fn next_round(&self, runs: &[Run], limit: usize) -> Vec<Size> {
        let left = limit.saturating_sub(runs.len());
        let mut round = match Curve::new(runs, self.utilization) {
            None => vec![Size::Threads(self.start.clamp(self.min, self.max))],
            Some(curve) => self.choose(&curve, runs, left, limit),
        };
        round.truncate(left);
        // Each round retraces the last, A B C then C B A, so that a steady drift cancels.
        round.sort_by_key(|&size| Reverse(runs.iter().rposition(|run| run.size == size)));
        round
    }

    /// The most useful sizes first.
    fn choose(&self, curve: &Curve, runs: &[Run], left: usize, limit: usize) -> Vec<Size> {
        let mut fresh = Vec::new();
        // A size first run at the very end could become the answer on one lucky run.
        if left > limit / 8 {
            fresh = self.widen(curve);
        }
        let mut sizes = fresh.clone();
        if fresh.is_empty() {
            if left > limit / 4 {
                sizes = narrow(curve);
            }
            if sizes.is_empty() {
                sizes = doubtful(curve);
            } else {
                // Halving the wrong gap wastes more runs than a second look at its ends.
                let single = |&threads: &usize| count(runs, Size::Threads(threads)) == 1;
                sizes.extend(Some(curve.best().threads).filter(single));
            }
        }
        let mut sizes: Vec<_> = sizes.into_iter().map(Size::Threads).collect();
        if fresh.is_empty() {
            sizes.extend(
                self.baseline(curve, runs)
                    .filter(|today| !sizes.contains(today)),
            );
        }
        sizes
    }

    /// Doubles while that still gains, and halves while that loses nothing.
    fn widen(&self, curve: &Curve) -> Vec<usize> {
        let (smallest, largest) = (curve.smallest(), curve.largest());
        let rising = curve.last_gain().is_none_or(|gain| gain > TOLERANCE / 3.0);
        if rising && curve.allows(largest) && largest.threads < self.max {
            return vec![(largest.threads * 2).min(self.max)];
        }
        let reach = smallest.throughput * (1.0 + curve.margin(smallest, curve.best()));
        if (reach >= curve.threshold() || !curve.allows(smallest)) && smallest.threads > self.min {
            return vec![(smallest.threads / 2).max(self.min)];
        }
        Vec::new()
    }

    /// Today's size gets one run, and repeats only if it comes close to the answer.
    fn baseline(&self, curve: &Curve, runs: &[Run]) -> Option<Size> {
        let today = self.today?;
        let is_close = throughput(runs, today).is_none_or(|rate| rate > 0.8 * curve.threshold());
        (is_close && count(runs, today) < MIN_REPEATS).then_some(today)
    }
}

/// The middle of each gap that may hide the knee, a peak or the CPU cap.
fn narrow(curve: &Curve) -> Vec<usize> {
    let (best, answer) = (curve.best(), curve.answer());
    let is_level = |point: &Point| {
        let reach = point.throughput * (1.0 + curve.margin(point, best) / 2.0);
        curve.allows(point) && reach >= curve.threshold()
    };
    let mut sizes = Vec::new();
    for (index, pair) in curve.points.windows(2).enumerate() {
        let (low, high) = (&pair[0], &pair[1]);
        let touches_best = low.threads == best.threads || high.threads == best.threads;
        // Two level points may lie on either side of a peak. Three in a row are a plateau.
        let mut triples = curve.points[index.saturating_sub(1)..]
            .windows(3)
            .take(index.min(1) + 1);
        let on_plateau = triples.any(|triple| triple.iter().all(is_level));
        let step = if low.threads == best.threads && !curve.allows(high) {
            CAP_STEP
        } else if !on_plateau && (touches_best || high.threads == answer.threads) {
            KNEE_STEP
        } else {
            continue;
        };
        if high.threads > low.threads + 1 && high.threads as f64 > low.threads as f64 * step {
            let middle = ((low.threads * high.threads) as f64).sqrt().round() as usize;
            sizes.push(middle.clamp(low.threads + 1, high.threads - 1));
        }
    }
    sizes
}

/// The sizes where more runs could change the answer.
fn doubtful(curve: &Curve) -> Vec<usize> {
    let (best, answer, threshold) = (curve.best(), curve.answer(), curve.threshold());
    let unsettled = |point: &Point| {
        let margin = curve.margin(point, best);
        let near_threshold = (point.throughput / threshold - 1.0).abs() < margin;
        let may_set_threshold =
            point.throughput * (1.0 + margin) * (1.0 - TOLERANCE) > answer.throughput;
        if curve.is_near_cap(point) {
            true
        } else if point.threads <= answer.threads {
            curve.allows(point) && near_threshold
        } else {
            curve.allows(point) && may_set_threshold && point.runs < MIN_REPEATS
        }
    };
    let mut rivals: Vec<_> = curve
        .points
        .iter()
        .filter(|point| point.runs < MAX_REPEATS && unsettled(point))
        .collect();
    rivals.sort_by(|a, b| {
        let promise = |point: &Point| point.throughput * (1.0 + 2.0 * curve.error(point));
        promise(b).total_cmp(&promise(a))
    });
    rivals.truncate(3);

    // The leaders run beside their rivals, so that all meet the same conditions.
    let repeats = if rivals.is_empty() {
        MIN_REPEATS
    } else {
        MAX_REPEATS
    };
    let leaders = [answer, best]
        .into_iter()
        .filter(|point| point.runs < repeats);
    let mut sizes = Vec::new();
    for point in leaders.chain(rivals) {
        if !sizes.contains(&point.threads) {
            sizes.push(point.threads);
        }
    }
    sizes
}

/// The next round of a plain scan: every size once, up and down in turn.
pub fn scan_round(sizes: &[usize], repeats: usize, runs: &[Run]) -> Vec<Size> {
    let done = runs.len() / sizes.len();
    let round = sizes.iter().copied().map(Size::Threads);
    match done {
        _ if done >= repeats => Vec::new(),
        _ if done % 2 == 0 => round.collect(),
        _ => round.rev().collect(),
    }
}

/// The sizes for a scan that names none: powers of two up to well past `start`, and `start`.
pub fn ladder(start: usize, min: usize, max: usize) -> Vec<usize> {
    let powers = (0..)
        .map(|power| 1 << power)
        .take_while(|&size| size <= (4 * start).max(64));
    let mut sizes: Vec<_> = powers
        .chain([start])
        .map(|size| size.clamp(min, max))
        .collect();
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

/// The median throughput at one size.
pub fn throughput(runs: &[Run], size: Size) -> Option<f64> {
    median(
        runs.iter()
            .filter(|run| run.size == size)
            .map(|run| run.throughput),
    )
}

fn count(runs: &[Run], size: Size) -> usize {
    runs.iter().filter(|run| run.size == size).count()
}
