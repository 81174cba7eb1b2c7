//! One request and its reply, through the proxy and with the authorities that the environment names.

use std::io::{ErrorKind, Read};
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use rustls_native_certs::load_certs_from_paths;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::error::{ForgeError, ForgeResult, Route};
use crate::model::Environment;

const TIMEOUT: Duration = Duration::from_secs(15);
const REPLY_LIMIT: u64 = 64 << 20;

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

impl Reply {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        Some(self.headers.get(name)?.to_str().ok()?.trim())
    }
}

pub(super) struct Connection {
    agent: Agent,
    route: Route,
}

impl Connection {
    /// Checks the settings, and sends nothing yet.
    pub(super) fn new(env: &Environment, origin: &str) -> ForgeResult<Self> {
        let (variable, proxy) = proxy_for(env, origin)?.unzip();
        let needs_tls = origin.starts_with("https:");
        #[allow(deprecated, reason = "ring builds in seconds, with any C compiler")]
        let tls = TlsConfig::builder()
            .root_certs(match authorities(env) {
                Err(_) if !needs_tls => RootCerts::PlatformVerifier,
                authorities => authorities?,
            })
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .timeout_global(Some(TIMEOUT))
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("gleaner/", env!("CARGO_PKG_VERSION")))
            .proxy(proxy)
            .tls_config(tls.build());
        Ok(Self { agent: config.build().into(), route: Route(variable) })
    }

    pub(super) fn get(&self, address: &str, token: Option<&str>) -> ForgeResult<Reply> {
        let mut request = self.agent.get(address).header("Accept", "application/json");
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let (head, mut stream) = request.call().map_err(|error| self.failure(error))?.into_parts();
        // Counted after unpacking, which the client's own limit is not.
        let mut body = Vec::new();
        let read = stream.as_reader().take(REPLY_LIMIT + 1).read_to_end(&mut body);
        if read.map_err(|error| self.failure(error.into()))? as u64 > REPLY_LIMIT {
            return Err(ForgeError::TooLarge(REPLY_LIMIT));
        }
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
    }

    fn failure(&self, error: ureq::Error) -> ForgeError {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let (tls_error, is_dropped) = match &error {
            ureq::Error::Rustls(cause) => (Some(cause), false),
            ureq::Error::Io(cause) => (
                cause.get_ref().and_then(|inner| inner.downcast_ref()),
                [BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof]
                    .contains(&cause.kind()),
            ),
            // This is how a compressed body shows that it was cut off.
            ureq::Error::Decompress(..) => (None, true),
            _ => (None, false),
        };
        if let Some(rustls::Error::InvalidCertificate(why)) = tls_error {
            return ForgeError::Untrusted(why.clone());
        }
        let (route, cause) = (self.route, Arc::new(error));
        if is_dropped {
            ForgeError::Dropped { route, cause }
        } else {
            ForgeError::Unreachable { route, cause }
        }
    }
}

/// As in OpenSSL, `SSL_CERT_FILE` and `SSL_CERT_DIR` take the place of the system's authorities.
fn authorities(env: &Environment) -> ForgeResult<RootCerts> {
    let (file, folders) = (env.variable("SSL_CERT_FILE"), env.variable("SSL_CERT_DIR"));
    let variable = match (file, folders) {
        (None, None) => return Ok(RootCerts::PlatformVerifier),
        (Some(_), _) => "SSL_CERT_FILE",
        (None, Some(_)) => "SSL_CERT_DIR",
    };
    let absolute = |path: &Path| env.absolute(path).ok();
    // Reading anything but a regular file could wait for ever.
    let file = file.and_then(|file| absolute(file.as_ref())).filter(|file| file.is_file());
    let mut found = load_certs_from_paths(file.as_deref(), None).certs;
    for folder in folders.into_iter().flat_map(std::env::split_paths) {
        found.extend(load_certs_from_paths(None, absolute(&folder).as_deref()).certs);
    }
    if found.is_empty() {
        return Err(ForgeError::NoCertificates(variable));
    }
    Ok(found.iter().map(|der| Certificate::from_der(der).to_owned()).into())
}

/// The proxy for `origin` by the variables that curl and git read, and the variable that names it. A setting
/// that cannot be used is a failure, since going around the user's proxy could show what it is meant to hide.
fn proxy_for(env: &Environment, origin: &str) -> ForgeResult<Option<(&'static str, Proxy)>> {
    let origin: Uri = origin.parse().unwrap_or_default();
    let host = origin.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let (variables, usual_port): (&[&'static str], _) = match origin.scheme_str() {
        Some("https") => (&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"], 443),
        // A token for a forge on this machine must not leave it unencrypted.
        _ if is_loopback => return Ok(None),
        _ => (&["http_proxy", "all_proxy", "ALL_PROXY"], 80),
    };
    let port = origin.port_u16().unwrap_or(usual_port);
    let exempt = env.variable("no_proxy").or(env.variable("NO_PROXY")).unwrap_or_default();
    if exempt.to_string_lossy().split([',', ' ']).any(|entry| exempts(entry, &host, port)) {
        return Ok(None);
    }
    let Some((variable, value)) = variables.iter().find_map(|&it| Some((it, env.variable(it)?)))
    else {
        return Ok(None);
    };
    let proxy = value.to_str().and_then(parse_proxy).ok_or(ForgeError::UnusableProxy(variable))?;
    Ok(Some((variable, proxy)))
}

fn parse_proxy(address: &str) -> Option<Proxy> {
    let scheme = if address.contains("://") { "" } else { "http://" };
    let proxy = Proxy::new(&format!("{scheme}{}", address.trim())).ok()?;
    // The client would put the usual port in place of one that it cannot read, and would take a
    // password with a bare slash in it for the end of the host.
    let uri = proxy.uri();
    let has_readable_port =
        uri.port().is_some() || uri.authority()?.as_str().ends_with(proxy.host());
    let has_stray_password = uri.path_and_query().is_some_and(|rest| rest.as_str().contains('@'));
    (!proxy.host().is_empty() && has_readable_port && !has_stray_password).then_some(proxy)
}

/// An entry of `no_proxy` is `*`, a range of addresses, or an address or a domain with an optional port.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    let entry = entry.trim().to_lowercase();
    let address = host.parse::<IpAddr>().ok();
    if let Ok(range) = entry.parse::<IpNet>().or(entry.parse::<IpAddr>().map(IpNet::from)) {
        return address.is_some_and(|address| range.contains(&address));
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(&entry);
    let domain = name.trim_start_matches(['*', '.', '[']).trim_end_matches(['.', ']']);
    entry == "*" || host == domain || (address.is_none() && host.ends_with(&format!(".{domain}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_names_domains_ports_and_ranges() {
        for (entry, host, is_exempt) in [
            ("*", "git.example.org", true),
            ("Example.ORG", "git.example.org", true),
            (".example.org", "example.org", true),
            ("*.example.org:443", "git.example.org", true),
            ("example.org:8443", "git.example.org", false),
            ("ample.org", "git.example.org", false),
            ("", "git.example.org", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/16", "10.1.2.3", false),
            ("2.3", "10.1.2.3", false),
            ("::1", "::1", true),
            ("[::1]:443", "::1", true),
        ] {
            assert_eq!(exempts(entry, host, 443), is_exempt, "{entry} for {host}");
        }
    }
}
