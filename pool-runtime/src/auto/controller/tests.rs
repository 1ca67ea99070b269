//! The controller in the simulation.

use super::Sample;
use super::simulation::{Setting, Simulation, Work, work};

fn settings(cpus: &[f64]) -> impl Iterator<Item = Setting> {
    let variants = |&cpus| {
        (0..12).map(move |seed| Setting {
            cpus,
            has_clock: seed & 1 == 0,
            forks: seed & 2 == 0,
            is_random: false,
            seed,
        })
    };
    cpus.iter().flat_map(variants)
}

const MACHINES: [f64; 4] = [1.0, 2.0, 16.0, 128.0];

#[test]
fn it_fills_the_cpus_on_at_most_twice_the_formula_and_then_holds_still() {
    for setting in settings(&MACHINES) {
        for (task, blocking) in [
            (50e-6, 0.5),
            (1e-3, 0.0),
            (2e-3, 0.5),
            (0.01, 0.9),
            (0.05, 0.96),
            (2.0, 0.9),
        ] {
            let (work, mut pool) = (work(task, blocking), Simulation::new(setting, 1.0));
            pool.run(work, 20.0 + 40.0 * task);
            let (size, formula) = (pool.threads.len(), setting.cpus / (1.0 - blocking));
            pool.expect(pool.share_of_best(work) > 0.95, work);
            pool.expect(size as f64 <= 2.0 * formula + 0.01, work);
            let changes = pool.changes_in_100_rounds(work);
            pool.expect(changes <= 3, work);
        }
    }
}

#[test]
fn it_needs_a_fraction_of_a_second_from_cold_and_one_after_a_change() {
    for setting in settings(&[1.0, 2.0, 16.0]) {
        let mut pool = Simulation::new(setting, 1.0);
        for (work, seconds) in [(work(0.01, 0.8), 0.3), (work(0.05, 0.98), 1.0)] {
            pool.run(work, seconds);
            pool.expect(pool.share_of_best(work) > 0.88, work);
            pool.run(work, 3.0);
        }
    }
}

#[test]
fn it_does_not_run_away_behind_a_saturated_service() {
    for setting in settings(&[1.0, 2.0]) {
        for (slots, wait, compute) in [4.0, 8.0, 32.0].into_iter().flat_map(|slots| {
            [
                (slots, 0.02, 200e-6),
                (slots, 0.1, 200e-6),
                (slots, 0.01, 10e-6),
            ]
        }) {
            let (work, mut pool) = (
                Work {
                    compute,
                    wait,
                    slots,
                },
                Simulation::new(setting, 1.0),
            );
            pool.run(work, 15.0);
            pool.expect(pool.share_of_best(work) > 0.95, work);
            pool.expect(pool.peak() as f64 <= 3.0 * slots, work);
            let changes = pool.changes_in_100_rounds(work);
            pool.expect(changes <= 3, work);
        }
    }
}

#[test]
fn it_gives_threads_back_when_a_service_has_fewer_slots_than_the_machine_has_cpus() {
    for setting in settings(&[128.0]).filter(|setting| !setting.forks) {
        let (work, mut pool) = (
            Work {
                compute: 200e-6,
                wait: 0.01,
                slots: 8.0,
            },
            Simulation::new(setting, 1.0),
        );
        pool.run(work, 30.0);
        let size = pool.threads.len();
        pool.expect(pool.share_of_best(work) > 0.95 && size <= 24, work);
    }
}

#[test]
fn it_follows_work_that_stops_blocking_and_a_quota_that_changes() {
    for setting in settings(&[2.0, 16.0]).filter(|setting| !setting.forks) {
        let mut pool = Simulation::new(setting, 1.0);
        for (blocking, cpus) in [(0.95, 1.0), (0.0, 1.0), (0.9, 1.0), (0.9, 4.0), (0.9, 0.5)] {
            let (work, cpus) = (work(0.01, blocking), cpus * setting.cpus);
            (pool.bounds.cpus, pool.bounds.start) = (cpus, cpus as usize + 1);
            pool.run(work, 12.0);
            let size = pool.threads.len();
            let fits =
                pool.share_of_best(work) > 0.95 && size as f64 <= 2.01 * cpus / (1.0 - blocking);
            pool.expect(fits, work);
        }
    }
}

#[test]
fn it_does_not_grow_on_cpus_that_others_fill() {
    for setting in settings(&MACHINES) {
        let mut pool = Simulation::new(setting, 1.0);
        pool.taken = 0.99 * setting.cpus;
        pool.run(work(0.01, 0.9), 10.0);
        assert_eq!(pool.peak(), pool.bounds.start, "{setting:?}");
    }
}

#[test]
fn it_holds_a_utilization_target() {
    for setting in settings(&[2.0, 16.0, 128.0]) {
        for work in [work(2e-3, 0.5), work(0.01, 0.9)] {
            let mut pool = Simulation::new(setting, 0.5);
            pool.run(work, 5.0);
            pool.expect((0.4..=0.6).contains(&pool.share_of_best(work)), work);
        }
    }
}

#[test]
fn it_doubles_each_second_of_a_stall_up_to_the_max_and_halves_with_no_backlog() {
    let mut pool = Simulation::new(
        settings(&[2.0]).find(|setting| !setting.forks).unwrap(),
        1.0,
    );
    pool.bounds.max = 40;
    let mut sizes_while = |backlog| {
        let mut sizes: Vec<_> = (0..200)
            .map(|_| {
                let threads = if backlog { pool.threads.len() } else { 1 };
                pool.apply(&Sample {
                    seconds: 0.1,
                    backlog,
                    forks: !backlog,
                    threads,
                    ..Sample::default()
                });
                pool.threads.len()
            })
            .collect();
        assert_eq!(sizes[8], sizes[0]);
        sizes.dedup();
        sizes
    };
    assert_eq!(sizes_while(true), [3, 6, 12, 24, 40]);
    assert_eq!(sizes_while(false), [40, 20, 10, 5, 3]);
}

#[test]
fn random_waits_seldom_hold_it_back_or_let_it_run_away() {
    let (slow, service) = (
        work(0.05, 0.98),
        Work {
            compute: 200e-6,
            wait: 0.02,
            slots: 8.0,
        },
    );
    for setting in settings(&[2.0]).take(4) {
        let of_100_runs = |work, seconds, is_bad: &dyn Fn(&Simulation) -> bool| {
            let run = |seed| {
                let mut pool = Simulation::new(
                    Setting {
                        is_random: true,
                        seed,
                        ..setting
                    },
                    1.0,
                );
                pool.run(work, seconds);
                pool
            };
            (0..100).map(run).filter(is_bad).count()
        };
        let held_back = of_100_runs(slow, 1.0, &|pool| pool.share_of_best(slow) < 0.9);
        let astray = of_100_runs(service, 5.0, &|pool| {
            pool.peak() > 40 || pool.share_of_best(service) < 0.95
        });
        assert!(
            held_back <= 5 && astray <= 8,
            "{held_back} and {astray} on {setting:?}"
        );
    }
}
