use super::*;

const MAX: usize = 1024;
const KNEES: [usize; 12] = [2, 3, 5, 8, 13, 20, 33, 50, 75, 110, 150, 200];

/// The true throughput at a size, given the knee.
type Shape = fn(f64, f64) -> f64;

const FLAT: Shape = |_, _| 1.0;
const KNEE: Shape = |size, knee| (size / knee).min(1.0);
const SOFT_KNEE: Shape = |size, knee| size / (size.powi(3) + knee.powi(3)).cbrt();
const PEAK: Shape = |size, knee| (size / knee).min((knee / size).sqrt());
const ROUND_PEAK: Shape = |size, knee| 2.0 * size * knee / (size * size + knee * knee);
/// A batch of four tasks for each thread at the knee, which runs in whole waves.
const STAIRS: Shape = |size, knee| 4.0 / (4.0 * knee / size).ceil().max(4.0);
const RISING: Shape = |size, _| size / MAX as f64;

pub fn run(threads: usize, throughput: f64, cpu_utilization: f64) -> Run {
    Run {
        size: Size::Threads(threads),
        seconds: 1.0 / throughput,
        throughput,
        cpu_utilization,
        load_cpu_utilization: 0.0,
        queued_calls: None,
        context_switches: None,
        peak_memory_bytes: None,
    }
}

#[derive(Clone, Copy, Debug)]
struct Case {
    shape: Shape,
    knee: usize,
    search: Search,
    /// The relative standard deviation of a run.
    noise: f64,
    /// The change in the machine's speed over a whole search.
    drift: f64,
    /// The share of runs that something else on the machine slows by a third.
    stalls: f64,
    seed: u64,
}

impl Case {
    fn truth(&self, threads: usize) -> f64 {
        (self.shape)(threads as f64, self.knee as f64)
    }

    fn runs(&self) -> Vec<Run> {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut runs = Vec::new();
        loop {
            let round = self.search.next_round(&runs, MAX_RUNS);
            if round.is_empty() {
                return runs;
            }
            for threads in round.iter().filter_map(|size| size.threads()) {
                let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
                let speed = 1.0 + self.drift * runs.len() as f64 / MAX_RUNS as f64;
                let stall = if random.f64() < self.stalls {
                    2.0 / 3.0
                } else {
                    1.0
                };
                let rate = self.truth(threads) * speed * stall * (1.0 + self.noise * normal);
                runs.push(run(threads, rate, rate));
            }
        }
    }

    fn outcome(&self) -> Outcome {
        let runs = self.runs();
        let curve = Curve::new(&runs, self.search.utilization).unwrap();
        let answer = curve.answer().threads;
        let cap = self.search.utilization.unwrap_or(f64::INFINITY);
        let scan = (1..=MAX).map(|threads| self.truth(threads));
        let best = scan.filter(|&rate| rate <= cap).fold(0.0, f64::max);
        Outcome {
            answer,
            runs: runs.len() + 1,
            shortfall: 1.0 - self.truth(answer) / best,
        }
    }
}

struct Outcome {
    answer: usize,
    /// With the discovery run.
    runs: usize,
    /// How far the answer's true throughput is below the best of a full scan.
    shortfall: f64,
}

/// Every knee, from a formula that is right, far too low and far too high.
fn cases(shape: Shape, noise: f64) -> Vec<Case> {
    let mut cases = Vec::new();
    for knee in KNEES {
        for start in [2, knee * 3 / 4, knee, knee * 3, 256] {
            for today in [2, 4, 20] {
                let today = Some(Size::Threads(today));
                let search = Search {
                    start,
                    min: 1,
                    max: MAX,
                    utilization: None,
                    today,
                };
                let seed = cases.len() as u64;
                cases.push(Case {
                    shape,
                    knee,
                    search,
                    noise,
                    drift: 0.0,
                    stalls: 0.0,
                    seed,
                });
            }
        }
    }
    cases
}

fn every_shape(noise: f64) -> Vec<Case> {
    let shapes = [FLAT, KNEE, SOFT_KNEE, STAIRS, PEAK, ROUND_PEAK, RISING];
    shapes
        .into_iter()
        .flat_map(|shape| cases(shape, noise))
        .collect()
}

/// At least `share` of the cases land within 5%, and none takes more than 40 runs.
#[track_caller]
fn assert_lands(label: &str, cases: &[Case], share: f64) {
    let outcomes: Vec<_> = cases.iter().map(Case::outcome).collect();
    let mean = |of: fn(&Outcome) -> f64| outcomes.iter().map(of).sum::<f64>() / cases.len() as f64;
    let most = |of: fn(&Outcome) -> f64| outcomes.iter().map(of).fold(0.0, f64::max);
    // In `f64`, 1 − 19/20 is just over 0.05.
    let landed = mean(|outcome| f64::from(outcome.shortfall <= 0.05 + 1e-9));
    let runs = |outcome: &Outcome| outcome.runs as f64;
    let shortfall = |outcome: &Outcome| 100.0 * outcome.shortfall;
    println!(
        "{label}: {:.1}% of {} land; runs: mean {:.0}, most {}; below the best: mean {:.1}%, most {:.1}%",
        100.0 * landed,
        cases.len(),
        mean(runs),
        most(runs),
        mean(shortfall),
        most(shortfall)
    );
    assert!(landed >= share && most(runs) <= 40.0, "{label}");
}

#[test]
fn always_lands_within_5_percent_without_noise() {
    assert_lands("no noise", &every_shape(0.0), 1.0);
}

#[test]
fn nearly_always_lands_within_5_percent_on_a_noisy_machine() {
    assert_lands("1% noise", &every_shape(0.01), 0.995);
    assert_lands("2% noise", &every_shape(0.02), 0.99);
    assert_lands("5% noise", &every_shape(0.05), 0.9);
}

#[test]
fn lands_as_well_for_a_small_knee_as_for_a_large_one() {
    for knee in KNEES {
        let mut cases = every_shape(0.02);
        cases.retain(|case| case.knee == knee);
        assert_lands(&format!("2% noise, knee {knee}"), &cases, 0.95);
    }
}

#[test]
fn a_machine_that_speeds_up_or_slows_down_does_not_mislead() {
    for drift in [-0.05, 0.05] {
        let mut cases = every_shape(0.01);
        cases.iter_mut().for_each(|case| case.drift = drift);
        assert_lands(&format!("1% noise, drift {drift}"), &cases, 0.98);
    }
}

#[test]
fn a_stalled_run_does_not_mislead() {
    let mut cases = every_shape(0.01);
    cases.iter_mut().for_each(|case| case.stalls = 0.05);
    assert_lands("1% noise, 1 run in 20 stalls", &cases, 0.98);
}

#[test]
fn the_answer_is_at_the_knee_and_not_far_along_the_plateau() {
    for case in cases(KNEE, 0.005) {
        assert!(
            case.outcome().answer as f64 <= case.knee as f64 * 1.15,
            "{case:?}"
        );
    }
}

#[test]
fn a_flat_curve_needs_one_thread() {
    assert!(
        cases(FLAT, 0.005)
            .iter()
            .all(|case| case.outcome().answer == 1)
    );
}

#[test]
fn no_run_leaves_the_bounds() {
    for mut case in every_shape(0.02) {
        case.search = Search {
            min: 3,
            max: 24,
            today: None,
            ..case.search
        };
        let bounds = Size::Threads(3)..=Size::Threads(24);
        assert!(
            case.runs().iter().all(|run| bounds.contains(&run.size)),
            "{case:?}"
        );
    }
}

#[test]
fn a_cpu_cap_gives_the_fastest_size_under_it() {
    for mut case in cases(KNEE, 0.0) {
        case.search.utilization = Some(0.7);
        assert!(case.truth(case.outcome().answer) <= 0.7, "{case:?}");
        assert!(case.outcome().shortfall <= 0.05, "{case:?}");
    }
}

#[test]
fn sizes_that_are_clearly_slow_are_not_repeated() {
    for case in cases(KNEE, 0.01)
        .iter()
        .filter(|case| case.search.start > case.knee)
    {
        let runs = case.runs();
        for threads in 1..case.knee / 2 {
            assert!(count(&runs, Size::Threads(threads)) <= 1, "{case:?}");
        }
    }
}

#[test]
fn a_scan_goes_up_and_down_in_turn() {
    let mut runs = Vec::new();
    for _ in 0..5 {
        let round = scan_round(&[1, 2, 4], 3, &runs);
        runs.extend(
            round
                .iter()
                .map(|size| run(size.threads().unwrap(), 1.0, 0.0)),
        );
    }
    let order: Vec<_> = runs.iter().filter_map(|run| run.size.threads()).collect();
    assert_eq!(order, [1, 2, 4, 4, 2, 1, 1, 2, 4]);
}
