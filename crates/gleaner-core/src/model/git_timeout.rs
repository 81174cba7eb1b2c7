//! How long git may stay silent before it is ended, as when it waits for a network drive.
//!
//! The time is short during a survey, where giving up only keeps things. It is long elsewhere, where
//! giving up fails a removal or an undo.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use super::environment::Environment;
use super::observer::Observer;
use super::units::parse_duration;

const IN_A_SURVEY: Duration = Duration::from_secs(30);
const ELSEWHERE: Duration = Duration::from_mins(10);
const LEAST: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct GitTimeout {
    silence: Duration,
    /// Each hang cuts the time to a quarter, so that a thousand trees do not each take the whole of it.
    hangs: Option<AtomicU32>,
    is_stopped: AtomicBool,
}

impl GitTimeout {
    pub(crate) fn new(env: &Environment, for_survey: bool) -> Self {
        let named = env
            .variable("GLEANER_GIT_TIMEOUT")
            .and_then(|text| parse_duration(text.to_str()?).ok());
        let usual = if for_survey { IN_A_SURVEY } else { ELSEWHERE };
        Self {
            silence: named.filter(|time| !time.is_zero()).unwrap_or(usual),
            hangs: for_survey.then(AtomicU32::default),
            is_stopped: AtomicBool::new(false),
        }
    }

    /// Whether to give up on a git that only reads, and has said nothing for so long.
    pub(crate) fn give_up_after(&self, silence: Duration) -> bool {
        self.has_hung(silence) || self.is_stopped()
    }

    /// The same for a git that writes. A stop does not end that, so only the time counts.
    pub(crate) fn has_hung(&self, silence: Duration) -> bool {
        let hangs = self.hangs.as_ref().map_or(0, |hangs| hangs.load(Ordering::Relaxed));
        let has_hung = silence > (self.silence / 4_u32.saturating_pow(hangs)).max(LEAST);
        if let Some(hangs) = self.hangs.as_ref().filter(|_| has_hung) {
            hangs.fetch_add(1, Ordering::Relaxed);
        }
        has_hung
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    /// Runs `work`, and gives up on every git that only reads as soon as `observer` wants to stop.
    pub(crate) fn following<T>(&self, observer: &dyn Observer, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let (_working, done) = std::sync::mpsc::channel::<()>();
            let follow = move || {
                while done.recv_timeout(Duration::from_millis(50))
                    == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
                {
                    self.is_stopped.fetch_or(observer.should_stop(), Ordering::Relaxed);
                }
            };
            let _ = std::thread::Builder::new().spawn_scoped(scope, follow);
            work()
        })
    }
}

impl Default for GitTimeout {
    fn default() -> Self {
        Self { silence: ELSEWHERE, hangs: None, is_stopped: AtomicBool::new(false) }
    }
}
