//! The roots of the stores that a run has to read.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::config::Context;
use crate::config::stores::Store;
use crate::config::tool_settings::{Force, Raises};
use crate::git::Git;
use crate::holds::tool_settings::Retention;
use crate::kinds::Survey;
use crate::model::text::quote;
use crate::model::{Environment, Reason};

#[derive(Clone)]
pub(super) struct Root<'a> {
    pub(super) name: &'a str,
    pub(super) store: &'a Store,
    pub(super) path: PathBuf,
    /// The run is about it. Otherwise it only shares folders with such a root, and so has a say in
    /// what may go there.
    pub(super) is_asked: bool,
}

impl Root<'_> {
    pub(super) fn skip_key(&self) -> String {
        format!("store {} {}", self.name, quote(&self.path))
    }
}

pub(super) fn to_read<'a>(context: &'a Context, survey: &Survey) -> Vec<Root<'a>> {
    let Context { env, config } = context;
    let Survey { request, scope, inventory, .. } = survey;
    let mut roots = Vec::new();
    for (name, store) in &config.store {
        let repositories = inventory.repositories.keys().filter(|_| store.in_repositories).cloned();
        for path in store.roots(env).into_iter().chain(repositories).filter(|root| root.is_dir()) {
            let is_asked = request.store.as_ref().is_none_or(|only| only == name)
                && (scope.covers(&path) || scope.reaches_into(&path));
            let mut root = Root { name, store, path, is_asked };
            root.is_asked &= !survey.skip_cache.has(context, &root.skip_key());
            roots.push(root);
        }
    }
    let overlap = |a: &Path, b: &Path| a.starts_with(b) || b.starts_with(a);
    let bears = |own: &&Root| {
        own.is_asked || roots.iter().any(|other| other.is_asked && overlap(&own.path, &other.path))
    };
    roots.iter().filter(bears).cloned().collect()
}

/// What a repository's `gc.pruneExpire` asks, which is how long git itself leaves what it has leaked.
pub(super) fn prune_setting(env: &Environment, git_dir: &Path) -> Option<Retention> {
    let name = "gc.pruneExpire".to_owned();
    let ask = |form: &str| {
        let call = Git::in_git_dir(env, git_dir).call(["config", form, "--get", &name]);
        call.output_or_none().map(|text| String::from_utf8_lossy(&text).trim().to_owned())
    };
    let (amount, reason) = match ask("--no-type")
        .and_then(|value| Ok((value, ask("--type=expiry-date")?)))
    {
        Ok((value, _)) if value.is_empty() => return None,
        Ok((value, moment)) => {
            let now =
                env.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
            let moment = moment.parse::<u64>().ok().filter(|&moment| moment > 0);
            (moment.map(|moment| now.saturating_sub(moment)), Reason::ToolSetting { name, value })
        }
        Err(error) => (None, Reason::UnreadSetting { name, why: error.to_string() }),
    };
    Some(Retention { raises: Raises::Grace, force: Force::OnlyRaises, amount, reason })
}
