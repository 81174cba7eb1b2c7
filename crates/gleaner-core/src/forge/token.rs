//! The tokens that belong to one forge, in the order in which they are tried.
//!
//! The variables of `gh`, `glab` and `tea` do not say whose token they hold. Each goes only to the
//! host that its own tool is set to, so that a company's token never reaches a public forge.

use std::collections::VecDeque;
use std::time::Duration;

use gleaner_fs::Program;

use super::remote::{api_address, host_of, tenant_of};
use crate::config::forges::{Forge, ForgeKind};
use crate::model::Environment;
use crate::model::text::inert;

const GITHUB: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const ENTERPRISE: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
const GITLAB: [&str; 3] = ["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"];
/// Each of `tea`'s tokens, and the variable that names its host.
const GITEA: [(&str, &str); 2] =
    [("GITEA_SERVER_TOKEN", "GITEA_SERVER_URL"), ("GITEA_TOKEN", "GITEA_INSTANCE_URL")];

const TOOL_TIMEOUT: Duration = Duration::from_secs(10);

enum TokenSource {
    Variable(String),
    /// A command that prints the token of a stored login, when the host is put after it.
    Tool(&'static [&'static str]),
}

struct Token {
    source: TokenSource,
    secret: String,
}

pub(super) struct Tokens<'a> {
    env: &'a Environment,
    host: String,
    untried: VecDeque<TokenSource>,
    current: Option<Token>,
    refused: Vec<Token>,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(env: &'a Environment, forge: &Forge, host: &str) -> Self {
        let api_host = host_of(&api_address(forge, host));
        let is_own = |named: &str| named == host || Some(named) == api_host.as_deref();
        let (general, tool): (_, Option<&[&str]>) = match forge.kind {
            ForgeKind::Github => {
                (github_variables(env, host, &is_own), Some(&["gh", "auth", "token", "--hostname"]))
            }
            ForgeKind::Gitlab => (
                gitlab_variables(env, &is_own),
                Some(&["glab", "config", "get", "token", "--host"]),
            ),
            ForgeKind::Gitea => {
                let own =
                    GITEA.iter().filter(|it| host_in(env, it.1).is_some_and(|it| is_own(&it)));
                (own.map(|(token, _)| *token).collect(), None)
            }
        };
        let variables = forge.token_env.iter().cloned().chain(general.into_iter().map(Into::into));
        let untried =
            variables.map(TokenSource::Variable).chain(tool.map(TokenSource::Tool)).collect();
        let mut tokens = Self { env, host: host.into(), untried, current: None, refused: vec![] };
        tokens.current = tokens.find_next();
        tokens
    }

    pub(super) fn current(&self) -> Option<&str> {
        self.current.as_ref().map(|token| &*token.secret)
    }

    /// Goes on to the next token, or to none: a public project can be read without one.
    pub(super) fn pass_over_refused(&mut self) {
        self.refused.extend(self.current.take());
        self.current = self.find_next();
    }

    fn find_next(&mut self) -> Option<Token> {
        while let Some(source) = self.untried.pop_front() {
            let secret = match &source {
                TokenSource::Variable(name) => text_of(self.env, name),
                TokenSource::Tool(words) => ask_tool(self.env, &[*words, &[&self.host]].concat()),
            };
            let is_usable = |secret: &String| {
                secret.bytes().all(|byte| byte.is_ascii_graphic())
                    && self.refused.iter().all(|token| token.secret != *secret)
            };
            if let Some(secret) = secret.filter(is_usable) {
                return Some(Token { source, secret });
            }
        }
        None
    }

    /// What to tell a user whose project the forge would not show.
    pub(super) fn advice(&self) -> String {
        match (refusal(self.refused.iter()), &self.current) {
            (Some(refusal), _) => format!("it {refusal}"),
            (None, Some(token)) => format!("check {}", token.describe()),
            (None, None) => "it may need a token".to_owned(),
        }
    }

    /// The refusal of tokens that the user has to replace. A tool renews its stored login itself.
    pub(super) fn refused_variables(&self) -> Option<String> {
        refusal(self.refused.iter().filter(|it| matches!(it.source, TokenSource::Variable(_))))
    }
}

impl Token {
    fn describe(&self) -> String {
        match &self.source {
            TokenSource::Variable(name) => format!("the token in {}", inert(name)),
            TokenSource::Tool(words) => format!("the token that {} has stored", words[0]),
        }
    }
}

fn refusal<'t>(refused: impl Iterator<Item = &'t Token>) -> Option<String> {
    let tokens: Vec<_> = refused.map(Token::describe).collect();
    (!tokens.is_empty()).then(|| format!("refused {} (HTTP 401)", tokens.join(" and ")))
}

/// `gh` has one pair of variables for github.com and ghe.com, and another for Enterprise Server.
fn github_variables(
    env: &Environment,
    host: &str,
    is_own: &dyn Fn(&str) -> bool,
) -> Vec<&'static str> {
    let is_cloud = |host: &str| host == "github.com" || tenant_of(host).is_some();
    let chosen = host_in(env, "GH_HOST");
    if !is_cloud(host) {
        return if chosen.is_none_or(|it| is_own(&it)) { ENTERPRISE.into() } else { Vec::new() };
    }
    // In a workflow, the token at hand is that of the server which runs it.
    let owner = chosen.filter(|it| is_cloud(it)).or_else(|| host_in(env, "GITHUB_SERVER_URL"));
    if owner.is_none_or(|it| is_own(&it)) { GITHUB.into() } else { Vec::new() }
}

/// `glab` has one default host: from a variable, or else from its config, or else gitlab.com.
fn gitlab_variables(env: &Environment, is_own: &dyn Fn(&str) -> bool) -> Vec<&'static str> {
    let is_for_this_host = || {
        let configured = || host_of(&ask_tool(env, &["glab", "config", "get", "host"])?);
        is_own(&gitlab_host(env).or_else(configured).unwrap_or("gitlab.com".into()))
    };
    let is_any_set = GITLAB.iter().any(|name| env.variable(name).is_some());
    if is_any_set && is_for_this_host() { GITLAB.into() } else { Vec::new() }
}

fn gitlab_host(env: &Environment) -> Option<String> {
    let is_on = |name| env.variable(name).is_some_and(|value| value == "true");
    if is_on("GLAB_ENABLE_CI_AUTOLOGIN") && is_on("GITLAB_CI") {
        return host_in(env, "CI_SERVER_FQDN");
    }
    let variables = ["GITLAB_HOST", "GITLAB_URI", "GL_HOST", "GITLAB_API_HOST"];
    variables.into_iter().find_map(|name| host_in(env, name))
}

/// The kind of forge that a tool's variable says is at `host`, as the config spells it.
pub(super) fn kind_named_for(env: &Environment, host: &str) -> Option<&'static str> {
    let gitea = GITEA.map(|(_, address)| (host_in(env, address), "gitea"));
    let named = [(host_in(env, "GH_HOST"), "github"), (gitlab_host(env), "gitlab")];
    named.into_iter().chain(gitea).find(|(its, _)| its.as_deref() == Some(host)).map(|it| it.1)
}

fn text_of(env: &Environment, variable: &str) -> Option<String> {
    Some(env.variable(variable)?.to_string_lossy().trim().to_owned()).filter(|it| !it.is_empty())
}

/// A value that is no host still counts as set, so that its token does not go to the default host.
fn host_in(env: &Environment, variable: &str) -> Option<String> {
    text_of(env, variable).map(|text| host_of(&text).unwrap_or(text))
}

/// What the command prints, if it is installed, succeeds and prints anything.
fn ask_tool(env: &Environment, words: &[&str]) -> Option<String> {
    let mut command = env.command(words[0].as_ref(), env.home()).ok()?;
    // The tools would hand these back for any host.
    for name in GITHUB.iter().chain(&ENTERPRISE).chain(&GITLAB) {
        command.env_remove(name);
    }
    let output = Program::new(command.args(&words[1..])).without_stderr().run(TOOL_TIMEOUT).ok()?;
    let printed = str::from_utf8(&output.stdout).ok()?.trim();
    (output.status.success() && !printed.is_empty()).then(|| printed.to_owned())
}
