//! Requests to one forge, and what is done when one fails: try again, wait, use another token, or
//! give the forge up for this run.
//!
//! A token goes to the API's own origin and nowhere else, whatever a redirect or a paging link says.

use std::time::Duration;

use super::answers::AnswerStore;
use super::connection::{Connection, Reply};
use super::error::{ForgeError, ForgeResult};
use super::limit::{AskedWait, RateLimit};
use super::remote::api_address;
use super::token::Tokens;
use crate::config::forges::Forge;
use crate::model::{Environment, trace};

/// The pauses before the second, third and fourth attempt at a request.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_millis(500), Duration::from_secs(1)];
/// A rate limit that lasts longer than this is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// How long a run may wait for one forge, all pauses together.
const WAITING_BUDGET: Duration = Duration::from_mins(1);
const MOST_REDIRECTS: usize = 5;
/// One broken project must not keep the others from being asked, but so many mean that the forge is down.
const MOST_FAILURES_IN_A_ROW: usize = 3;

pub(super) struct Client<'a> {
    env: &'a Environment,
    store: &'a dyn AnswerStore,
    origin: String,
    connection: Connection,
    tokens: Tokens<'a>,
    limit: RateLimit<'a>,
    waiting_left: Duration,
    failures_in_a_row: usize,
    /// Why nothing more is sent in this run.
    given_up: Option<ForgeError>,
}

impl<'a> Client<'a> {
    pub(super) fn new(
        env: &'a Environment,
        store: &'a dyn AnswerStore,
        forge: &Forge,
        host: &str,
    ) -> ForgeResult<Self> {
        let origin = api_address(forge, host).split('/').take(3).collect::<Vec<_>>().join("/");
        let connection = Connection::new(env, &origin)?;
        let tokens = Tokens::new(env, forge, host);
        Ok(Self {
            env,
            store,
            limit: RateLimit::recall(env, store, &origin, tokens.current().is_some()),
            origin,
            connection,
            tokens,
            waiting_left: WAITING_BUDGET,
            failures_in_a_row: 0,
            given_up: None,
        })
    }

    pub(super) fn tokens(&self) -> &Tokens<'a> {
        &self.tokens
    }

    /// `address` in full, if it is at the API's own origin.
    pub(super) fn own(&self, address: &str) -> Option<String> {
        let path = address.strip_prefix(&self.origin).unwrap_or(address);
        (path.starts_with('/') && !path.starts_with("//")).then(|| format!("{}{path}", self.origin))
    }

    /// The forge's successful reply.
    pub(super) fn get(&mut self, address: &str) -> ForgeResult<Reply> {
        if let Some(failure) = &self.given_up {
            return Err(failure.clone());
        }
        let outcome = self.follow_redirects(address);
        let is_transient = outcome.as_ref().is_err_and(ForgeError::is_transient);
        self.failures_in_a_row = if is_transient { self.failures_in_a_row + 1 } else { 0 };
        outcome.inspect_err(|failure| {
            if failure.concerns_the_host() || self.failures_in_a_row == MOST_FAILURES_IN_A_ROW {
                self.given_up = Some(failure.clone());
            }
        })
    }

    fn follow_redirects(&mut self, address: &str) -> ForgeResult<Reply> {
        let mut address = address.to_owned();
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.send_with_retries(&address)?;
            let target = match reply.status {
                200 => return Ok(reply),
                301..=303 | 307 | 308 => reply.header("location"),
                401 => return Err(ForgeError::Unauthorized),
                403 => return Err(ForgeError::Forbidden),
                404 | 422 => return Err(ForgeError::NotFound),
                status => return Err(ForgeError::Status(status)),
            };
            address =
                target.and_then(|target| self.own(target)).ok_or(ForgeError::ForeignRedirect)?;
        }
        Err(ForgeError::EndlessRedirects)
    }

    /// Sends a request until its reply is one that another attempt would not change.
    fn send_with_retries(&mut self, address: &str) -> ForgeResult<Reply> {
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            if let Some((left, until)) = self.limit.pause()
                && !self.wait(left)
            {
                return Err(ForgeError::Limited(until));
            }
            let began = std::time::Instant::now();
            let outcome = self.connection.get(address, self.tokens.current());
            trace::forge(address, outcome.as_ref().ok().map(|reply| reply.status), began);
            let is_limited = outcome.as_ref().is_ok_and(|reply| self.limit.record(reply));
            let failure = match outcome {
                Ok(_) if is_limited => {
                    if let Some((_, until)) = self.limit.pause().filter(|it| it.0 > LONGEST_WAIT) {
                        return Err(ForgeError::Limited(until));
                    }
                    if !pauses.next().is_some_and(|pause| self.wait(pause)) {
                        // The short waits that it asks for do not help.
                        return Err(ForgeError::Limited(self.limit.begin_pause(AskedWait::Unsaid)));
                    }
                    continue;
                }
                Ok(reply) if reply.status == 401 && self.tokens.current().is_some() => {
                    self.tokens.pass_over_refused();
                    let has_token = self.tokens.current().is_some();
                    self.limit = RateLimit::recall(self.env, self.store, &self.origin, has_token);
                    continue;
                }
                Ok(reply) if !ForgeError::Status(reply.status).is_transient() => return Ok(reply),
                Ok(reply) => ForgeError::Status(reply.status),
                Err(failure) => failure,
            };
            if !(failure.is_transient() && pauses.next().is_some_and(|pause| self.wait(pause))) {
                return Err(failure);
            }
        }
    }

    /// Sleeps, unless that would hold up the run for too long. Returns whether it did.
    fn wait(&mut self, pause: Duration) -> bool {
        let is_affordable = pause <= LONGEST_WAIT.min(self.waiting_left);
        if is_affordable {
            self.waiting_left -= pause;
            std::thread::sleep(pause);
        }
        is_affordable
    }
}
