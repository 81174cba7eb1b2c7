//! The `[forge]` tables of the config, which say which hosts are GitHub, GitLab or Gitea.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use ureq::http::Uri;

use super::invalid::Invalid;
use crate::pattern::strings::deserialize_from_str;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(extend("enum" = ["github", "gitlab", "gitea", "forgejo"]))]
#[serde(rename_all = "lowercase")]
pub(crate) enum ForgeKind {
    Github,
    Gitlab,
    #[serde(alias = "forgejo")]
    Gitea,
}

/// The address of an API, without a trailing slash.
#[derive(Clone, Debug)]
pub(crate) struct Api(pub(crate) String);

impl FromStr for Api {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_plain =
            |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        if !text.parse().is_ok_and(is_plain) || text.contains('@') {
            return Err(Invalid::ApiAddress);
        }
        Ok(Self(text.trim_end_matches('/').to_owned()))
    }
}

deserialize_from_str!(Api);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Forge {
    /// Which software the host runs.
    pub(crate) kind: ForgeKind,
    /// The address of its API, if that is not the usual one.
    #[schemars(with = "Option<String>")]
    pub(crate) api: Option<Api>,
    /// The variable that holds the token for it.
    pub(crate) token_env: Option<String>,
}

pub(crate) const BUILT_IN: &str = include_str!("forges.toml");
