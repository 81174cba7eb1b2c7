//! The one clock that nobody can set.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The time since the machine started, sleep included.
pub fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    let clock = ClockId::Boottime;
    #[cfg(target_os = "macos")]
    let clock = ClockId::Monotonic;
    clock_gettime(clock).try_into().unwrap_or_default()
}
