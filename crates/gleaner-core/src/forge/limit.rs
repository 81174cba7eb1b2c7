//! A forge's rate limit: how long a reply asks for silence, and that pause kept from run to run.
//!
//! The rules are GitHub's, which the other forges' headers fit: wait for `retry-after`; else, if no
//! requests remain, until the reset; else for a minute, and twice as long each time that it recurs.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::answers::AnswerStore;
use super::connection::Reply;
use crate::model::Environment;
use crate::model::report::timestamp;

const FIRST_UNSAID_WAIT: Duration = Duration::from_mins(1);
/// Quotas are by the hour, so a later reset comes from a wrong clock.
const LONGEST_WINDOW: Duration = Duration::from_hours(1);
/// No reply can silence a forge for longer.
const LONGEST_PAUSE: Duration = Duration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AskedWait {
    For(Duration),
    /// The forge has refused, and has not said for how long.
    Unsaid,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Pause {
    since: Timestamp,
    until: Timestamp,
    /// How many waits of unsaid length there have been since the last success.
    strikes: u32,
}

pub(super) struct RateLimit<'a> {
    env: &'a Environment,
    store: &'a dyn AnswerStore,
    key: String,
    last_pause: Option<Pause>,
}

impl<'a> RateLimit<'a> {
    /// Requests with and without a token have separate quotas. A watcher that has used up the small
    /// one must not silence a user who has a token.
    pub(super) fn recall(
        env: &'a Environment,
        store: &'a dyn AnswerStore,
        origin: &str,
        has_token: bool,
    ) -> Self {
        let key =
            format!("limit {} a token at {origin}", if has_token { "with" } else { "without" });
        Self { env, store, last_pause: store.recall(&key), key }
    }

    /// How much is left of the pause, and when it ends. One that has not begun yet was dated by a
    /// wrong clock, and does not count.
    pub(super) fn pause(&self) -> Option<(Duration, Timestamp)> {
        let (Pause { since, until, .. }, now) = (self.last_pause?, timestamp(self.env.now()));
        let left = between(now, until);
        ((since..until).contains(&now) && left <= LONGEST_PAUSE).then_some((left, until))
    }

    /// Begins the pause that `reply` asks for, if any. Returns whether the request itself was turned
    /// away, and was not just the last of its quota.
    pub(super) fn record(&mut self, reply: &Reply) -> bool {
        let wait = wait_asked_for(reply, timestamp(self.env.now()));
        if reply.status == 200 && self.last_pause.take().is_some() {
            self.store.remove(&self.key);
        }
        if let Some(wait) = wait {
            self.begin_pause(wait);
        }
        wait.is_some() && can_be_a_limit(reply)
    }

    /// Returns when it ends.
    pub(super) fn begin_pause(&mut self, wait: AskedWait) -> Timestamp {
        let strikes = self.last_pause.map_or(0, |pause| pause.strikes);
        let (length, strikes) = match wait {
            AskedWait::For(length) => (length.min(LONGEST_PAUSE), strikes),
            AskedWait::Unsaid => {
                let doubled = FIRST_UNSAID_WAIT.saturating_mul(2_u32.saturating_pow(strikes));
                (doubled.min(LONGEST_WINDOW), strikes.saturating_add(1))
            }
        };
        let since = timestamp(self.env.now());
        let pause = Pause { since, until: timestamp(self.env.now() + length), strikes };
        self.store.remember(&self.key, &pause);
        self.last_pause.insert(pause).until
    }
}

fn can_be_a_limit(reply: &Reply) -> bool {
    matches!(reply.status, 403 | 429 | 503)
}

/// No time at all, if `later` is not later.
fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

fn wait_asked_for(reply: &Reply, now: Timestamp) -> Option<AskedWait> {
    let http_date = |text| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    // The moments in a reply are by the forge's clock, which need not agree with this machine's.
    let now = reply.header("date").and_then(http_date).unwrap_or(now);
    let retry_after = reply.header("retry-after").filter(|_| can_be_a_limit(reply));
    let retry_after = retry_after.and_then(|text| {
        text.parse().map(Duration::from_secs).ok().or_else(|| Some(between(now, http_date(text)?)))
    });
    // GitHub spells these headers with an `x-`, and GitLab without.
    let quota = |name| {
        let [github, gitlab] = ["x-", ""].map(|x| reply.header(&format!("{x}ratelimit-{name}")));
        github.or(gitlab)?.parse::<i64>().ok()
    };
    let is_spent = quota("remaining") == Some(0);
    let reset = quota("reset").filter(|_| is_spent).and_then(|it| Timestamp::from_second(it).ok());
    let until_reset = reset.map(|reset| between(now, reset).min(LONGEST_WINDOW));
    let is_refusal = reply.status == 429
        || (reply.status == 403 && (is_spent || is_secondary_limit(&reply.body)));
    retry_after.or(until_reset).map(AskedWait::For).or(is_refusal.then_some(AskedWait::Unsaid))
}

/// GitHub's secondary limit has no status or header of its own. Only the body tells it from a refusal.
fn is_secondary_limit(body: &[u8]) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Complaint {
        message: String,
        documentation_url: Option<String>,
    }
    let complaint: Complaint = serde_json::from_slice(body).unwrap_or_default();
    complaint.message.to_lowercase().contains("rate limit")
        || complaint.documentation_url.is_some_and(|address| address.contains("rate-limits"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_measured_by_the_forges_own_clock() {
        const DATE: (&str, &str) = ("date", "Sun, 09 Sep 2001 01:46:40 GMT");
        const SPENT: (&str, &str) = ("x-ratelimit-remaining", "0");
        const RESET: (&str, &str) = ("x-ratelimit-reset", "1000000300");
        let wait = |status, headers: &[(&str, &str)]| {
            let parsed =
                |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
            let reply =
                Reply { status, headers: headers.iter().map(parsed).collect(), body: vec![] };
            wait_asked_for(&reply, Timestamp::UNIX_EPOCH)
        };
        let minutes = |minutes| Some(AskedWait::For(Duration::from_mins(minutes)));
        assert_eq!(wait(403, &[DATE, SPENT, RESET]), minutes(5));
        assert_eq!(wait(403, &[SPENT, RESET]), minutes(60));
        assert_eq!(wait(403, &[DATE, SPENT, RESET, ("retry-after", "120")]), minutes(2));
        assert_eq!(
            wait(503, &[DATE, ("retry-after", "Sun, 09 Sep 2001 01:49:40 GMT")]),
            minutes(3)
        );
        assert_eq!(wait(429, &[("retry-after", "soon")]), Some(AskedWait::Unsaid));
        assert_eq!(wait(403, &[SPENT]), Some(AskedWait::Unsaid));
        assert_eq!(wait(403, &[DATE, ("x-ratelimit-remaining", "7"), RESET]), None);
    }
}
