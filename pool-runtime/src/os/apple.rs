use std::mem::MaybeUninit;

use super::Scheduling;

pub(crate) struct ThreadClock(libc::mach_port_t);

impl ThreadClock {
    pub(crate) fn current() -> Self {
        // SAFETY: the calling thread is alive. The port is borrowed, so nothing has to release it.
        Self(unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) })
    }

    pub(crate) fn cpu_time(&self) -> Option<f64> {
        let mut info = MaybeUninit::<libc::thread_basic_info>::uninit();
        let mut words = libc::THREAD_BASIC_INFO_COUNT;
        let flavor = libc::THREAD_BASIC_INFO as libc::thread_flavor_t;
        // SAFETY: success fills `info`, whose size is `words`, and a dead port is only an error.
        let info = unsafe {
            let status = libc::thread_info(self.0, flavor, info.as_mut_ptr().cast(), &mut words);
            (status == libc::KERN_SUCCESS).then(|| info.assume_init())
        }?;
        let seconds = |time: libc::time_value_t| {
            f64::from(time.seconds) + f64::from(time.microseconds) * 1e-6
        };
        Some(seconds(info.user_time) + seconds(info.system_time))
    }

    pub(crate) fn scheduling(&self) -> Option<Scheduling> {
        None
    }
}
