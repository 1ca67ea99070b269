use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use pool_runtime::{Policy, Pool, sized_pool};

use crate::support::{isolated, wait_until};

#[sized_pool(threads = 2, name = "a \"b\"\u{2028}c")]
static ODD: Pool;

#[test]
fn figures_and_resizes_arrive_with_the_pools_name_as_one_line_of_text() {
    isolated(|| {
        let recorder = DebuggingRecorder::new();
        let snapshots = recorder.snapshotter();
        recorder.install().unwrap();
        pool_runtime::measure();
        (0..3).for_each(|_| ODD.run(|| {}));
        ODD.set_policy(Policy::threads(5));

        let pool = r#"pool=a "b"\u{2028}c"#;
        let mut missing = vec![
            format!("sized_pool.calls count {pool} 3"),
            format!("sized_pool.thread.count count {pool} 5"),
            format!("sized_pool.call.queued count {pool} 0"),
            format!("sized_pool.run.time seconds {pool} 0."),
            format!("sized_pool.resizes count {pool} reason=policy 1"),
        ];
        wait_until("the figures arrive", || {
            for (key, unit, _, value) in snapshots.snapshot().into_vec() {
                let value = match value {
                    DebugValue::Counter(count) => count.to_string(),
                    DebugValue::Gauge(level) => level.to_string(),
                    DebugValue::Histogram(_) => unreachable!(),
                };
                let labels: String = key
                    .key()
                    .labels()
                    .map(|label| format!("{}={} ", label.key(), label.value()))
                    .collect();
                let line = format!(
                    "{} {} {labels}{value}",
                    key.key().name(),
                    unit.map_or("", |unit| unit.as_str())
                );
                missing.retain(|wanted| !line.starts_with(wanted));
            }
            missing.is_empty()
        });
    });
}
