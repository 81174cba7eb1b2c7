//! One request and its reply, through the proxy and with the authorities that the environment names.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls_native_certs::load_certs_from_paths;
use ureq::Agent;
use ureq::http::HeaderMap;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::error::{ForgeError, Route};
use super::proxy;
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
    pub(super) fn new(env: &Environment, origin: &str) -> Result<Self, ForgeError> {
        let (variable, proxy) = proxy::for_origin(env, origin)?.unzip();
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

    pub(super) fn get(&self, address: &str, token: Option<&str>) -> Result<Reply, ForgeError> {
        let mut request = self
            .agent
            .get(address)
            .header("Accept", "application/json")
            .header("X-GitHub-Api-Version", "2022-11-28");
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
fn authorities(env: &Environment) -> Result<RootCerts, ForgeError> {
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
