//! Where work counts as landed: the default branch, local and remote-tracking, and the remotes' protected branches.

use std::collections::BTreeSet;

use crate::config::Config;
use crate::forge::Remote;
use crate::git::layout::USUAL_BRANCHES;
use crate::git::refs::{HEADS, Refs};
use crate::git::settings::Setting;

#[derive(Clone, Debug)]
pub(crate) struct BaseBranch {
    /// As a person would say it: `main`, `origin/main`.
    pub(crate) name: String,
    pub(crate) full_name: String,
    pub(crate) tip: String,
}

#[derive(Debug, Default)]
pub(crate) struct Bases {
    local: Option<BaseBranch>,
    tracking: Vec<BaseBranch>,
    /// The remotes' branches that the config protects, such as `origin/develop`.
    others: Vec<BaseBranch>,
    /// Those that work lands in: `origin` and `upstream`, or else the default branch's, or the only one.
    pub(crate) remotes: Vec<Remote>,
    has_remote: bool,
    /// The branches that are never deleted, by short name.
    pub(crate) protected: BTreeSet<String>,
}

impl Bases {
    pub(crate) fn find(config: &Config, refs: &Refs, settings: &[Setting]) -> Self {
        let value = |key: String| {
            settings.iter().find(|(its, _)| *its == key).and_then(|(_, value)| value.clone())
        };
        // A symbolic ref could stand for the very branch that is to be judged.
        let direct = |name: String| refs.get(&name).filter(|found| found.target.is_none());
        let usual = |prefix: &str| {
            USUAL_BRANCHES.into_iter().find(|name| direct(format!("{prefix}{name}")).is_some())
        };

        let all: BTreeSet<_> = settings
            .iter()
            .filter_map(|(key, _)| key.strip_prefix("remote.")?.strip_suffix(".url"))
            .collect();
        let followed = usual(HEADS).and_then(|name| value(format!("branch.{name}.remote")));
        let mut names: Vec<_> =
            ["origin", "upstream"].into_iter().filter(|name| all.contains(name)).collect();
        if names.is_empty() {
            names.extend(
                all.iter().filter(|&&name| all.len() == 1 || followed.as_deref() == Some(name)),
            );
        }

        let mut bases = Self { has_remote: !all.is_empty(), ..Self::default() };
        for name in names {
            let prefix = format!("refs/remotes/{name}/");
            let stated = refs
                .get(&format!("{prefix}HEAD"))
                .and_then(|head| head.target.as_ref()?.strip_prefix(&prefix));
            // A clone takes for the default whatever its source had out, even a session's branch.
            let default =
                stated.filter(|branch| !config.is_never_a_base(branch)).or(usual(&prefix));
            bases.tracking.extend(default.and_then(|branch| {
                Some(BaseBranch {
                    name: format!("{name}/{branch}"),
                    full_name: format!("{prefix}{branch}"),
                    tip: direct(format!("{prefix}{branch}"))?.id.clone(),
                })
            }));
            for (full, found) in refs.iter().filter(|(_, found)| found.target.is_none()) {
                let branch = full.strip_prefix(&prefix).filter(|branch| Some(*branch) != default);
                // A pattern that keeps an agent's branches must not make each the base of the others.
                if let Some(branch) = branch.filter(|its| {
                    config.branches.bases.matches(its) && !config.is_never_a_base(its)
                }) {
                    bases.others.push(BaseBranch {
                        name: format!("{name}/{branch}"),
                        full_name: format!("{prefix}{branch}"),
                        tip: found.id.clone(),
                    });
                }
            }
            let url = value(format!("remote.{name}.url")).unwrap_or_default();
            bases.remotes.push(Remote {
                name: name.to_owned(),
                url,
                default_branch: default.map(Into::into),
            });
        }
        let defaults: Vec<_> =
            bases.remotes.iter().filter_map(|remote| remote.default_branch.clone()).collect();
        let local = defaults.first().map(String::as_str).or(usual(HEADS));
        bases.local = local.and_then(|name| {
            Some(BaseBranch {
                name: name.into(),
                full_name: format!("{HEADS}{name}"),
                tip: direct(format!("{HEADS}{name}"))?.id.clone(),
            })
        });
        for remote in bases.remotes.iter_mut().filter(|remote| remote.default_branch.is_none()) {
            remote.default_branch = local.map(Into::into);
        }
        let aliased = refs.values().filter_map(|found| found.target.as_ref()?.strip_prefix(HEADS));
        bases.protected = aliased.chain(USUAL_BRANCHES).map(Into::into).chain(defaults).collect();
        bases
    }

    pub(crate) fn local(&self) -> Option<&BaseBranch> {
        self.local.as_ref()
    }

    pub(crate) fn has_others(&self) -> bool {
        !self.others.is_empty()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &BaseBranch> {
        self.tracking.iter().chain(&self.local).chain(&self.others)
    }

    /// Those that are trusted to stay. Where a remote exists, the local branch may yet be reset.
    pub(crate) fn lasting(&self) -> impl Iterator<Item = &BaseBranch> {
        self.tracking
            .iter()
            .chain(self.local.iter().filter(|_| !self.has_remote))
            .chain(&self.others)
    }
}
