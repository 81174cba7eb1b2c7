//! From a remote's URL to a project on a forge, and to its address in that forge's API.

use std::collections::BTreeMap;

use super::ssh_config::RealName;
use super::{ssh_config, token};
use crate::config::forges::{Forge, ForgeKind};
use crate::model::Environment;
use crate::model::text::inert;

/// Other names under which the public forges serve git.
const OTHER_NAMES: [(&str, &str); 4] = [
    ("ssh.github.com", "github.com"),
    ("www.github.com", "github.com"),
    ("altssh.gitlab.com", "gitlab.com"),
    ("www.gitlab.com", "gitlab.com"),
];

/// The parts of `https://…`, `ssh://…` or `user@host:path` that name a project.
#[derive(Debug, PartialEq)]
struct Url<'u> {
    /// In lower case, without user or port.
    host: String,
    path: &'u str,
    is_ssh: bool,
}

impl<'u> Url<'u> {
    fn parse(url: &'u str) -> Option<Self> {
        let ((authority, path), is_ssh) = match url.split_once("://") {
            Some(("http" | "https" | "git", rest)) => (rest.split_once('/')?, false),
            Some(("ssh" | "git+ssh" | "ssh+git", rest)) => (rest.split_once('/')?, true),
            Some(_) => return None,
            None => (url.split_once(':').filter(|(host, _)| !host.contains('/'))?, true),
        };
        let host = authority.rsplit('@').next()?;
        let with_port = host.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
        let host = with_port.map_or(host, |(host, _)| host);
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        Some(Self { host: host.trim_end_matches('.').to_lowercase(), path, is_ssh })
    }
}

/// The host in a setting such as `git.example.org:8443` or `https://git.example.org/lab`.
pub(super) fn host_of(setting: &str) -> Option<String> {
    let address = setting.split_once("://").map_or(setting, |(_, address)| address);
    Url::parse(&format!("https://{address}/")).map(|url| url.host)
}

/// `acme.ghe.com` for that host or one below it. The name becomes part of an API's address, so it
/// must be plain.
pub(super) fn tenant_of(host: &str) -> Option<String> {
    let name = host.strip_suffix(".ghe.com")?.rsplit('.').next()?;
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (is_plain && !name.is_empty()).then(|| format!("{name}.ghe.com"))
}

/// The settings of a tenant of ghe.com that has no table of its own.
static TENANT: Forge = Forge { kind: ForgeKind::Github, api: None, token_env: None };

/// Where the API of the forge at `host` begins.
pub(super) fn api_address(forge: &Forge, host: &str) -> String {
    match (&forge.api, forge.kind) {
        (Some(api), _) => api.0.clone(),
        (None, ForgeKind::Github) if tenant_of(host).is_some() => format!("https://api.{host}"),
        (None, ForgeKind::Github) => format!("https://{host}/api/v3"),
        (None, ForgeKind::Gitlab) => format!("https://{host}/api/v4"),
        (None, ForgeKind::Gitea) => format!("https://{host}/api/v1"),
    }
}

/// The project's own address in the API. `None` for a path that no forge would have, so that
/// a remote's URL cannot steer a request.
fn project_address(forge: &Forge, host: &str, path: &str) -> Option<String> {
    let api = api_address(forge, host);
    // A forge that is served below a path has that in its web addresses too.
    let prefix = Url::parse(&api)
        .and_then(|url| url.path.rsplit_once("/api/"))
        .map(|(prefix, _)| format!("{prefix}/"));
    let names: Vec<_> =
        prefix.and_then(|prefix| path.strip_prefix(&prefix)).unwrap_or(path).split('/').collect();
    let is_plain = |name: &&str| {
        !name.trim_matches('.').is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte))
    };
    match (forge.kind, names.as_slice()) {
        _ if !names.iter().all(is_plain) => None,
        (ForgeKind::Gitlab, [_, _, ..]) => Some(format!("{api}/projects/{}", names.join("%2F"))),
        (_, [.., owner, name]) => Some(format!("{api}/repos/{owner}/{name}")),
        _ => None,
    }
}

/// A project on a forge.
pub(super) struct HostedProject<'a> {
    /// The forge's own name, whichever name the remote has for it.
    pub(super) host: String,
    pub(super) forge: &'a Forge,
    /// The project's address in the API.
    pub(super) address: String,
}

/// The hosts that are known to be forges.
pub(super) struct Hosts<'a> {
    env: &'a Environment,
    tables: BTreeMap<String, &'a Forge>,
}

impl<'a> Hosts<'a> {
    pub(super) fn new(env: &'a Environment, tables: &'a BTreeMap<String, Forge>) -> Self {
        let tables = tables.iter().map(|(host, forge)| (host.to_lowercase(), forge)).collect();
        Self { env, tables }
    }

    pub(super) fn locate(&self, url: &str) -> Option<HostedProject<'a>> {
        let url = Url::parse(url)?;
        let (host, forge) = self.forge_at(&url.host).or_else(|| match self.real_name(&url) {
            RealName::Is(host) => self.forge_at(&host),
            RealName::Same | RealName::Undecided => None,
        })?;
        Some(HostedProject { address: project_address(forge, &host, url.path)?, host, forge })
    }

    fn forge_at(&self, host: &str) -> Option<(String, &'a Forge)> {
        let table = |host: &str| Some((host.to_owned(), *self.tables.get(host)?));
        let public = || table(OTHER_NAMES.iter().find(|(other, _)| *other == host)?.1);
        let tenant = || tenant_of(host).map(|tenant| table(&tenant).unwrap_or((tenant, &TENANT)));
        table(host).or_else(public).or_else(tenant)
    }

    fn real_name(&self, url: &Url) -> RealName {
        if url.is_ssh { ssh_config::real_name(self.env.home(), &url.host) } else { RealName::Same }
    }

    /// What to tell the user about a URL that leads to no known forge, if there is a sign that one
    /// is there. Many hosts are no forge, and their users could not get rid of a hint.
    pub(super) fn hint(&self, url: &str) -> Option<String> {
        let url = Url::parse(url)?;
        let (host, is_undecided) = match self.real_name(&url) {
            RealName::Is(host) => (host, false),
            other => (url.host.clone(), other == RealName::Undecided),
        };
        if self.forge_at(&url.host).or_else(|| self.forge_at(&host)).is_some() {
            return None;
        }
        let by_name = ["github", "gitlab", "gitea", "forgejo"];
        let by_name = by_name.into_iter().find(|kind| host.contains(kind));
        let host = inert(host);
        let settings = match token::kind_named_for(self.env, &host).or(by_name) {
            _ if is_undecided => {
                "the kind and api of the forge that ~/.ssh/config means by it".into()
            }
            kind => format!("kind = \"{}\", and its api if the name is only an alias", kind?),
        };
        Some(format!(
            "{host} is not asked whether branches were merged: add [forge.\"{host}\"] to the config, with {settings}"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_remote_names_the_same_project() {
        for (url, is_ssh) in [
            ("https://git.example.org/team/shop.git", false),
            ("http://me:secret@Git.Example.org.:3000/team/shop/", false),
            ("ssh://git@git.example.org:2222/team/shop.git", true),
            ("git@git.example.org:team/shop.git", true),
        ] {
            let expected = Url { host: "git.example.org".into(), path: "team/shop", is_ssh };
            assert_eq!(Url::parse(url), Some(expected), "{url}");
        }
        assert_eq!(["/srv/a:b/shop.git", "file:///srv/shop.git"].map(Url::parse), [None, None]);
    }

    #[test]
    fn a_tenants_name_cannot_steer_a_request() {
        assert_eq!(tenant_of("other.test.acme.ghe.com").unwrap(), "acme.ghe.com");
        for host in ["other.test#.ghe.com", "other.test?.ghe.com", ".ghe.com", "notghe.com"] {
            assert_eq!(tenant_of(host), None, "{host}");
        }
    }

    #[test]
    fn a_projects_address_follows_its_forge_and_cannot_be_steered() {
        let forge = |kind, api: Option<&str>| Forge {
            kind,
            api: api.map(|api| crate::config::forges::Api(api.into())),
            token_env: None,
        };
        let gitlab = forge(ForgeKind::Gitlab, Some("https://h/lab/api/v4"));
        assert_eq!(
            project_address(&gitlab, "h", "lab/a/b/c").unwrap(),
            "https://h/lab/api/v4/projects/a%2Fb%2Fc"
        );
        let github = forge(ForgeKind::Github, None);
        assert_eq!(project_address(&github, "h", "a/b").unwrap(), "https://h/api/v3/repos/a/b");
        assert_eq!(
            [project_address(&github, "h", "../user"), project_address(&github, "h", "a/b?x")],
            [None, None]
        );
    }
}
