//! From a remote's URL to a project on a forge, and the token for that forge.

use std::process::Stdio;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use ureq::http::Uri;

use crate::Environment;
use crate::config::strings::deserialize_checked;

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
pub(crate) struct Api(String);

impl TryFrom<String> for Api {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_plain =
            |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        if !text.parse().is_ok_and(is_plain) || text.contains('@') {
            return Err("an API's address looks like https://git.example.org/api/v1, with no password in it".to_owned());
        }
        Ok(Self(text.trim_end_matches('/').to_owned()))
    }
}

deserialize_checked!(Api);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Forge {
    pub(super) kind: ForgeKind,
    #[schemars(with = "Option<String>")]
    api: Option<Api>,
    token_env: Option<String>,
}

/// The host, without user or port, and the path of `https://…`, `ssh://…` or `user@host:path`.
pub(super) fn split(url: &str) -> Option<(String, &str)> {
    let (authority, path) = match url.split_once("://") {
        Some(("http" | "https" | "ssh" | "git" | "git+ssh" | "ssh+git", rest)) => {
            rest.split_once('/')?
        }
        Some(_) => return None,
        None => url.split_once(':').filter(|(host, _)| !host.contains('/'))?,
    };
    let host = authority.rsplit('@').next()?;
    let host = host
        .rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'))
        .map_or(host, |(host, _)| host);
    let path = path.trim_matches('/');
    Some((host.to_lowercase(), path.strip_suffix(".git").unwrap_or(path)))
}

impl Forge {
    pub(super) fn api(&self, host: &str) -> String {
        let version = match self.kind {
            ForgeKind::Github => 3,
            ForgeKind::Gitlab => 4,
            ForgeKind::Gitea => 1,
        };
        self.api
            .as_ref()
            .map_or_else(|| format!("https://{host}/api/v{version}"), |api| api.0.clone())
    }

    /// The project's own address in the API. `None` for a path that no forge would have, so that
    /// a remote's URL cannot steer a request.
    pub(super) fn project(&self, host: &str, path: &str) -> Option<String> {
        let api = self.api(host);
        // A forge that is served below a path has that in its web addresses too.
        let prefix = split(&api)
            .and_then(|(_, path)| path.rsplit_once("/api/"))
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

    /// A general variable is used only for the host that its own tool would use it for.
    pub(super) fn token(&self, env: &Environment, host: &str) -> Option<String> {
        const GITLAB: &[&str] = &["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"];
        const GITHUB: &[&str] = &["GH_TOKEN", "GITHUB_TOKEN"];
        const ENTERPRISE: &[&str] = &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
        let text = |name: &str| Some(env.variable(name)?.to_str()?.trim().to_owned());
        let is_for = |variable, default: &str| {
            let named = text(variable).unwrap_or(default.to_owned());
            split(&format!("https://{}/", named.rsplit("://").next().unwrap_or_default()))
                .is_some_and(|(its, _)| its == host)
        };
        let (variables, helper): (&[&str], &[&str]) = match self.kind {
            ForgeKind::Github => {
                let is_cloud = host == "github.com" || host.ends_with(".ghe.com");
                let variables = if is_cloud {
                    GITHUB
                } else if is_for("GH_HOST", host) {
                    ENTERPRISE
                } else {
                    &[]
                };
                (variables, &["gh", "auth", "token", "--hostname"])
            }
            ForgeKind::Gitlab => (
                if is_for("GITLAB_HOST", "gitlab.com") { GITLAB } else { &[] },
                &["glab", "config", "get", "token", "--host"],
            ),
            ForgeKind::Gitea => {
                (if is_for("GITEA_SERVER_URL", "") { &["GITEA_SERVER_TOKEN"] } else { &[] }, &[])
            }
        };
        let stored = || {
            let mut command = env.command(helper.first()?.as_ref(), env.home()).ok()?;
            // They would hand these back for any host.
            for name in [GITLAB, GITHUB, ENTERPRISE].concat() {
                command.env_remove(name);
            }
            command
                .args(&helper[1..])
                .arg(host)
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            let is_spent = |silence| silence > Duration::from_secs(10);
            let output = gleaner_fs::converse(command.spawn().ok()?, &[], &is_spent).ok()??;
            Some(
                String::from_utf8(output.stdout)
                    .ok()
                    .filter(|_| output.status.success())?
                    .trim()
                    .to_owned(),
            )
        };
        let token = self
            .token_env
            .as_deref()
            .into_iter()
            .chain(variables.iter().copied())
            .find_map(text)
            .or_else(stored);
        token.filter(|token| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_remote_names_the_same_project() {
        for url in [
            "https://git.example.org/team/shop.git",
            "http://me:secret@Git.Example.org:3000/team/shop/",
            "ssh://git@git.example.org:2222/team/shop.git",
            "git@git.example.org:team/shop.git",
        ] {
            assert_eq!(split(url), Some(("git.example.org".to_owned(), "team/shop")), "{url}");
        }
        assert_eq!([split("/srv/a:b/shop.git"), split("file:///srv/shop.git")], [None, None]);
    }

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
