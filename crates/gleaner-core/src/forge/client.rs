//! Requests to one forge, and what is done when one fails: try again, wait, use another token, or
//! give the forge up for this run.
//!
//! A token goes to the API's own origin and nowhere else, whatever a redirect or a paging link says.

use std::time::Duration;

use super::connection::{Connection, Reply};
use super::failure::Failure;
use super::limit::{Limit, Wait};
use super::memory::Notebook;
use super::token::Tokens;
use crate::config::forges::Forge;
use crate::model::{Environment, trace};

/// The pauses before the second, third and fourth attempt at a request.
const BACK_OFF: [Duration; 3] =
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
    notebook: &'a dyn Notebook,
    origin: String,
    connection: Connection,
    tokens: Tokens<'a>,
    limit: Limit<'a>,
    waiting_left: Duration,
    failures_in_a_row: usize,
    /// Why nothing more is sent in this run.
    given_up: Option<Failure>,
}

impl<'a> Client<'a> {
    pub(super) fn new(
        env: &'a Environment,
        notebook: &'a dyn Notebook,
        forge: &Forge,
        host: &str,
    ) -> Result<Self, Failure> {
        let origin = forge.api(host).split('/').take(3).collect::<Vec<_>>().join("/");
        let connection = Connection::new(env, &origin)?;
        let tokens = Tokens::new(env, forge, host);
        Ok(Self {
            env,
            notebook,
            limit: Limit::recall(env, notebook, &origin, tokens.current().is_some()),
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
    pub(super) fn get(&mut self, address: &str) -> Result<Reply, Failure> {
        if let Some(failure) = &self.given_up {
            return Err(failure.clone());
        }
        let outcome = self.follow_redirects(address);
        let is_ailing = outcome.as_ref().is_err_and(Failure::is_passing);
        self.failures_in_a_row = if is_ailing { self.failures_in_a_row + 1 } else { 0 };
        outcome.inspect_err(|failure| {
            if failure.concerns_the_host() || self.failures_in_a_row == MOST_FAILURES_IN_A_ROW {
                self.given_up = Some(failure.clone());
            }
        })
    }

    fn follow_redirects(&mut self, address: &str) -> Result<Reply, Failure> {
        let mut address = address.to_owned();
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.send_patiently(&address)?;
            let target = match reply.status {
                200 => return Ok(reply),
                301..=303 | 307 | 308 => reply.header("location"),
                401 => return Err(Failure::Unauthorized),
                403 => return Err(Failure::Forbidden),
                404 | 422 => return Err(Failure::NotFound),
                status => return Err(Failure::Status(status)),
            };
            address = target.and_then(|target| self.own(target)).ok_or(Failure::ForeignRedirect)?;
        }
        Err(Failure::EndlessRedirects)
    }

    /// Sends a request until its reply is one that another attempt would not change.
    fn send_patiently(&mut self, address: &str) -> Result<Reply, Failure> {
        let mut back_off = BACK_OFF.into_iter();
        loop {
            if let Some((left, until)) = self.limit.pause()
                && !self.wait(left)
            {
                return Err(Failure::Limited(until));
            }
            let began = std::time::Instant::now();
            let outcome = self.connection.get(address, self.tokens.current());
            trace::forge(address, outcome.as_ref().ok().map(|reply| reply.status), began);
            let is_limited = outcome.as_ref().is_ok_and(|reply| self.limit.take_in(reply));
            let failure = match outcome {
                Ok(_) if is_limited => {
                    if let Some((_, until)) = self.limit.pause().filter(|it| it.0 > LONGEST_WAIT) {
                        return Err(Failure::Limited(until));
                    }
                    if !back_off.next().is_some_and(|pause| self.wait(pause)) {
                        // The short waits that it asks for do not help.
                        return Err(Failure::Limited(self.limit.begin_pause(Wait::Unsaid)));
                    }
                    continue;
                }
                Ok(reply) if reply.status == 401 && self.tokens.current().is_some() => {
                    self.tokens.pass_over_refused();
                    let has_token = self.tokens.current().is_some();
                    self.limit = Limit::recall(self.env, self.notebook, &self.origin, has_token);
                    continue;
                }
                Ok(reply) if !Failure::Status(reply.status).is_passing() => return Ok(reply),
                Ok(reply) => Failure::Status(reply.status),
                Err(failure) => failure,
            };
            if !(failure.is_passing() && back_off.next().is_some_and(|pause| self.wait(pause))) {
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
