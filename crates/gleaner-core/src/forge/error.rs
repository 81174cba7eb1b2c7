//! Why a forge gave no answer. No message quotes a reply, a token or a proxy's address, since each
//! of those can hold a secret.

use std::sync::Arc;

use jiff::Timestamp;

use super::token::Tokens;
use crate::model::ItemError;

pub(super) type ForgeResult<T> = Result<T, ForgeError>;

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum ForgeError {
    /// Nothing is at that address, or nothing that this token may see.
    #[error("it shows no project")]
    NotFound,
    #[error("it refused (HTTP 401)")]
    Unauthorized,
    #[error("it refused (HTTP 403)")]
    Forbidden,
    #[error("it failed (HTTP {0})")]
    Status(u16),
    #[error("its rate limit is used up until {}", .0.strftime("%F %T UTC"))]
    Limited(Timestamp),
    #[error("its answer is not what its API describes")]
    Malformed,
    #[error("its answer is larger than the limit of {0} bytes")]
    TooLarge(u64),
    #[error("it redirects to another host")]
    ForeignRedirect,
    #[error("it redirects in a circle")]
    EndlessRedirects,
    #[error("its list has no end")]
    EndlessList,
    #[error("it did not answer{route} ({cause})")]
    Dropped { route: Route, cause: Arc<ureq::Error> },
    #[error("it did not answer{route} ({cause})")]
    Unreachable { route: Route, cause: Arc<ureq::Error> },
    #[error("its certificate is not trusted ({0}); SSL_CERT_FILE can name a private authority")]
    Untrusted(rustls::CertificateError),
    #[error("{0} is not a proxy's address, like http://host:3128 or socks5h://host:1080")]
    UnusableProxy(&'static str),
    #[error("{0} leads to no certificate")]
    NoCertificates(&'static str),
    /// Git could not say how the forge's commits relate to the repository's.
    #[error("{0}")]
    Git(ItemError),
}

/// The variable that names the proxy in use, if there is one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Route(pub(super) Option<&'static str>);

impl std::fmt::Display for Route {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.map_or(Ok(()), |variable| write!(formatter, " through the proxy in {variable}"))
    }
}

impl ForgeError {
    /// Whether the same request may well succeed a moment later.
    pub(super) fn is_transient(&self) -> bool {
        matches!(self, Self::Dropped { .. } | Self::Status(408 | 500..))
    }

    /// Whether a request about any other project would fail in the same way.
    pub(super) fn concerns_the_host(&self) -> bool {
        matches!(
            self,
            Self::Unauthorized | Self::Limited(_) | Self::Unreachable { .. } | Self::Untrusted(_)
        )
    }

    /// The message, with advice where a token could be the cause.
    pub(super) fn explain(&self, project: &str, tokens: &Tokens) -> String {
        match self {
            Self::NotFound => format!("{self} at {project}; {}", tokens.advice()),
            Self::Unauthorized | Self::Forbidden => format!("{self}; {}", tokens.advice()),
            Self::Limited(_) if tokens.current().is_none() => {
                format!("{self}; {}", tokens.advice())
            }
            _ => self.to_string(),
        }
    }
}
