//! A `[forge]` table of the config, and the addresses in the API that follow from it.

use super::remote::{Url, tenant_of};
use crate::config::forges::{Forge, ForgeKind};

/// The settings of a tenant of ghe.com that has no table of its own.
pub(super) static TENANT: Forge = Forge { kind: ForgeKind::Github, api: None, token_env: None };

impl Forge {
    pub(super) fn api(&self, host: &str) -> String {
        match (&self.api, self.kind) {
            (Some(api), _) => api.0.clone(),
            (None, ForgeKind::Github) if tenant_of(host).is_some() => format!("https://api.{host}"),
            (None, ForgeKind::Github) => format!("https://{host}/api/v3"),
            (None, ForgeKind::Gitlab) => format!("https://{host}/api/v4"),
            (None, ForgeKind::Gitea) => format!("https://{host}/api/v1"),
        }
    }

    /// The project's own address in the API. `None` for a path that no forge would have, so that
    /// a remote's URL cannot steer a request.
    pub(super) fn project(&self, host: &str, path: &str) -> Option<String> {
        let api = self.api(host);
        // A forge that is served below a path has that in its web addresses too.
        let prefix = Url::parse(&api)
            .and_then(|url| url.path.rsplit_once("/api/"))
            .map(|(prefix, _)| format!("{prefix}/"));
        let names: Vec<_> = prefix
            .and_then(|prefix| path.strip_prefix(&prefix))
            .unwrap_or(path)
            .split('/')
            .collect();
        let is_plain = |name: &&str| {
            !name.trim_matches('.').is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte))
        };
        match (self.kind, names.as_slice()) {
            _ if !names.iter().all(is_plain) => None,
            (ForgeKind::Gitlab, [_, _, ..]) => {
                Some(format!("{api}/projects/{}", names.join("%2F")))
            }
            (_, [.., owner, name]) => Some(format!("{api}/repos/{owner}/{name}")),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::forges::Api;

    #[test]
    fn a_projects_address_follows_its_forge_and_cannot_be_steered() {
        let forge = |kind, api: Option<&str>| Forge {
            kind,
            api: api.map(|api| Api(api.into())),
            token_env: None,
        };
        let gitlab = forge(ForgeKind::Gitlab, Some("https://h/lab/api/v4"));
        assert_eq!(
            gitlab.project("h", "lab/a/b/c").unwrap(),
            "https://h/lab/api/v4/projects/a%2Fb%2Fc"
        );
        let github = forge(ForgeKind::Github, None);
        assert_eq!(github.project("h", "a/b").unwrap(), "https://h/api/v3/repos/a/b");
        assert_eq!([github.project("h", "../user"), github.project("h", "a/b?x")], [None, None]);
    }
}
