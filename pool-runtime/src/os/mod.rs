//! Everything that differs between operating systems.
#![allow(unsafe_code)]

#[cfg(target_vendor = "apple")]
mod apple;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod linux;
#[allow(dead_code, reason = "each system replaces a different part")]
mod portable;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

// A name imported below takes the place of its namesake in `portable`.
#[allow(unused_imports, reason = "Linux replaces all of it")]
pub(crate) use portable::*;

#[cfg(target_vendor = "apple")]
pub(crate) use apple::ThreadClock;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) use linux::{
    CGROUP_ROOT, ThreadClock, adopt_process_cpus, cpu_count, idle_time, own_switches,
};
#[cfg(unix)]
pub(crate) use unix::{at_exit, fork_count, process_cpu_time, watch_forks};
#[cfg(windows)]
pub(crate) use windows::{ThreadClock, at_exit, process_cpu_time};

/// Whether the target can start a thread at all. Where it cannot, it may have no clock either.
pub(crate) const HAS_THREADS: bool =
    !cfg!(all(target_family = "wasm", not(target_feature = "atomics")));

/// Where this is false, listing the environment panics.
pub(crate) const HAS_ENVIRONMENT: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// The scheduler's account of one thread since its start.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scheduling {
    /// Seconds spent ready to run but without a core, or throttled by a quota.
    pub(crate) run_queue: f64,
    /// Times that it was put on a core.
    pub(crate) switches: u64,
}

/// Times that the calling thread left its core.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Switches {
    pub(crate) blocked: u64,
    pub(crate) preempted: u64,
}

/// The address of the top of the stack. The register is read where possible, because a sanitizer
/// may keep local variables on the heap.
#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let address: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: copies one register to another.
    unsafe {
        std::arch::asm!("mov {}, rsp", out(reg) address, options(nomem, nostack, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: copies one register to another.
    unsafe {
        std::arch::asm!("mov {}, sp", out(reg) address, options(nomem, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    {
        let local = 0_u8;
        address = std::hint::black_box(&raw const local).addr();
    }
    address
}
