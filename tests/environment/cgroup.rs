//! A quota from the kernel itself, rather than from a fixture.

use std::path::Path;
use std::{env, fs, process};

use tempfile::TempDir;

use crate::fetch_all;
use crate::support::in_child;

const V1: &str = "/sys/fs/cgroup/cpu";
const V2: &str = "/sys/fs/cgroup";

/// A new, empty control group. Its files cannot be deleted, so only `rmdir` removes it.
struct Group(TempDir);

impl Group {
    fn under(parent: &Path) -> Self {
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix("sized-pool-test-").disable_cleanup(true);
        Self(
            builder
                .tempdir_in(parent)
                .expect("the right to create a cgroup"),
        )
    }

    fn limit(&self, micros: u32) {
        let write = |file, text: String| fs::write(self.0.path().join(file), text).expect(file);
        if self.0.path().join("cpu.cfs_quota_us").exists() {
            write("cpu.cfs_period_us", 100_000.to_string());
            write("cpu.cfs_quota_us", micros.to_string());
        } else {
            write("cpu.max", format!("{micros} 100000"));
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        fs::remove_dir(self.0.path()).expect("an empty cgroup");
    }
}

#[test]
#[ignore = "needs the right to create cgroups, with the cpu controller enabled"]
fn a_real_quota_on_the_group_or_its_parent_sizes_the_pool() {
    let child = in_child(|| {
        let group = env::var("GROUP").unwrap();
        fs::write(format!("{group}/cgroup.procs"), process::id().to_string()).unwrap();
        let report = pool_runtime::report();
        print!("{} ({}): {}", report.cpus, report.cpus_source, fetch_all());
    });
    let size_in = |group: &Group| child.env("GROUP", group.0.path()).passes().stdout;

    let is_v1 = Path::new(V1).join("cpu.cfs_quota_us").exists();
    let parent = Group::under(Path::new(if is_v1 { V1 } else { V2 }));
    parent.limit(75_000);
    assert_eq!(size_in(&parent), "0.75 (cgroup quota): 2");

    parent.limit(50_000);
    let inner = Group::under(parent.0.path());
    assert_eq!(size_in(&inner), "0.5 (cgroup quota): 1");
}
