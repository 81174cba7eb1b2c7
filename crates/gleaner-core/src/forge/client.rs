//! Requests to one forge. The token goes to the API's own origin and nowhere else, whatever a
//! redirect or a paging link says, and no message ever quotes a reply.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use crate::Environment;

const TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const ATTEMPTS: usize = 4;
const REPLY_LIMIT: u64 = 64 << 20;
const MOST_PAGES: usize = 2_000;

#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// Nothing is at that address, or nothing that this token may see.
    NotFound,
    /// Only this answer was of no use.
    Reply(String),
    /// Asking this forge anything more in this run is of no use.
    Forge(String),
}

pub(super) struct Client<'a> {
    env: &'a Environment,
    agent: Agent,
    origin: String,
    token: Option<String>,
}

impl<'a> Client<'a> {
    pub(super) fn new(env: &'a Environment, api: &str, token: Option<String>) -> Self {
        let origin = api.split('/').take(3).collect::<Vec<_>>().join("/");
        #[allow(deprecated, reason = "ring builds in seconds, with any C compiler")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .timeout_global(Some(TIMEOUT))
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("gleaner/", env!("CARGO_PKG_VERSION")))
            .proxy(proxy(env, &origin))
            .tls_config(tls.build());
        Self { env, agent: config.build().into(), origin, token }
    }

    fn own(&self, address: &str) -> Option<String> {
        let path = address.strip_prefix(&self.origin).unwrap_or(address);
        (path.starts_with('/') && !path.starts_with("//")).then(|| format!("{}{path}", self.origin))
    }

    fn get<T: DeserializeOwned>(&self, address: &str) -> Result<(T, HeaderMap), Failure> {
        let mut address = address.to_owned();
        for _ in 0..ATTEMPTS {
            let mut request = self
                .agent
                .get(&address)
                .header("Accept", "application/json")
                .header("X-GitHub-Api-Version", "2022-11-28");
            if let Some(token) = &self.token {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            let unreachable =
                |error: ureq::Error| Failure::Forge(format!("it did not answer ({error})"));
            let (reply, mut body) = request.call().map_err(unreachable)?.into_parts();
            let advice =
                if self.token.is_some() { "check its token" } else { "it may need a token" };
            match reply.status.as_u16() {
                200 => {
                    // Counted after unpacking, which the client's own limit is not.
                    let mut bytes = Vec::new();
                    body.as_reader()
                        .take(REPLY_LIMIT + 1)
                        .read_to_end(&mut bytes)
                        .map_err(|error| unreachable(error.into()))?;
                    if bytes.len() as u64 > REPLY_LIMIT {
                        return Err(Failure::Reply(format!(
                            "its answer is larger than the limit of {REPLY_LIMIT} bytes"
                        )));
                    }
                    let value = serde_json::from_slice(&bytes).map_err(|_| {
                        Failure::Reply("its answer is not what its API describes".to_owned())
                    })?;
                    return Ok((value, reply.headers));
                }
                301 | 302 | 307 | 308 => {
                    let target =
                        header(&reply.headers, "location").and_then(|target| self.own(target));
                    address = target
                        .ok_or_else(|| Failure::Reply("it redirects to another host".to_owned()))?;
                }
                404 | 422 => return Err(Failure::NotFound),
                status @ (403 | 429) => match self.wait_asked_for(&reply.headers) {
                    Some(wait) if wait <= LONGEST_WAIT => std::thread::sleep(wait),
                    None if status == 403 => {
                        return Err(Failure::Reply(format!("it refused (HTTP 403): {advice}")));
                    }
                    _ => break,
                },
                401 => return Err(Failure::Forge(format!("it refused (HTTP 401): {advice}"))),
                status => return Err(Failure::Forge(format!("it failed (HTTP {status})"))),
            }
        }
        Err(Failure::Forge("its rate limit is used up".to_owned()))
    }

    fn wait_asked_for(&self, headers: &HeaderMap) -> Option<Duration> {
        let seconds = |name| {
            header(headers, name)
                .map(|text| text.parse().map_or(Duration::MAX, Duration::from_secs))
        };
        let until_reset = || {
            let now = self.env.now().duration_since(std::time::UNIX_EPOCH).ok()?;
            Some(seconds("x-ratelimit-reset").unwrap_or(Duration::MAX).saturating_sub(now))
        };
        seconds("retry-after").or_else(|| {
            until_reset().filter(|_| header(headers, "x-ratelimit-remaining") == Some("0"))
        })
    }

    /// Hands each page of a list to `each`, until the last or until that returns false.
    pub(super) fn pages<T: DeserializeOwned>(
        &self,
        first: &str,
        mut each: impl FnMut(Vec<T>) -> bool,
    ) -> Result<(), Failure> {
        let mut address = first.to_owned();
        let mut seen = 0;
        for next_page in (2..).take(MOST_PAGES) {
            // Forgejo leaves a null where it could not describe an entry.
            let (page, headers): (Vec<Option<T>>, _) = self.get(&address)?;
            seen += page.len();
            let link = header(&headers, "link").and_then(|links| {
                links
                    .split('<')
                    .filter(|link| link.contains("rel=\"next\""))
                    .find_map(|link| link.split('>').next())
            });
            let total =
                header(&headers, "x-total-count").and_then(|total| total.parse::<usize>().ok());
            let has_more = link.is_some()
                || header(&headers, "x-next-page").is_some_and(|page| !page.is_empty())
                || (!page.is_empty() && total.is_some_and(|total| seen < total));
            if !each(page.into_iter().flatten().collect()) || !has_more {
                return Ok(());
            }
            // A forge behind a proxy may know itself by another name.
            address = link
                .and_then(|link| self.own(link))
                .unwrap_or_else(|| format!("{first}&page={next_page}"));
        }
        Err(Failure::Reply("its list has no end".to_owned()))
    }

    /// A whole list, which is empty if there is no such thing.
    pub(super) fn list<T: DeserializeOwned>(&self, address: &str) -> Result<Vec<T>, Failure> {
        let mut all = Vec::new();
        let read = self.pages(address, |page| {
            all.extend(page);
            true
        });
        match read {
            Err(Failure::NotFound) if all.is_empty() => Ok(all),
            read => read.map(|()| all),
        }
    }
}

fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// The usual variables, taken from the environment that the library was given.
fn proxy(env: &Environment, origin: &str) -> Option<Proxy> {
    let text = |name: &str| env.variable(name).or(env.variable(&name.to_uppercase()))?.to_str();
    let host = origin.parse::<Uri>().ok()?.host()?.to_owned();
    let is_exempt = |entry: &str| {
        let domain = entry.trim().trim_start_matches(['*', '.']);
        entry.trim() == "*" || host == domain || host.ends_with(&format!(".{domain}"))
    };
    if !origin.starts_with("https:")
        || text("no_proxy").is_some_and(|list| list.split(',').any(is_exempt))
    {
        return None;
    }
    Proxy::new(text("https_proxy").or(text("all_proxy"))?).ok()
}
