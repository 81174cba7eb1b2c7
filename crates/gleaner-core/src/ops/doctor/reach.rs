//! Which places cannot be read, and which forges answer.

use super::{Finding, or_passed};
use crate::config::Context;
use crate::forge::Forges;
use crate::git::Git;
use crate::git::refs::Refs;
use crate::holds::live_state::LiveState;
use crate::kinds::branches::bases::Bases;
use crate::kinds::trees::inventory::Inventory;
use crate::kinds::trees::unseen::{Barrier, Unseen};
use crate::model::text::count;
use crate::model::{Scope, cannot};

pub(super) fn examine(context: &Context, offline: bool) -> Vec<Finding> {
    let Context { env, config } = context;
    let inventory =
        Inventory::take(env, config, &Scope::default(), &LiveState::read(env, config), &());
    let mut findings = places(context, &inventory);
    if offline {
        findings.push(Finding::skipped("forge", "none is asked with --offline"));
    } else {
        findings.extend(forges(context, &inventory));
    }
    findings
}

fn places(Context { env, config }: &Context, inventory: &Inventory) -> Vec<Finding> {
    const REMEDY: &str = "make that folder readable for you, or take it out of the config";
    let of_the_search = |unseen: &Unseen| match unseen.barrier {
        Barrier::Ordinary | Barrier::Cloud => {
            Finding::note("places", unseen.consequence(), unseen.remedy())
        }
        Barrier::Privacy | Barrier::Silence => {
            Finding::failed("places", unseen.consequence(), unseen.remedy())
        }
    };
    let roots = config.store.values().flat_map(|store| store.roots(env));
    let of_stores = roots.filter_map(|root| {
        let error =
            gleaner_fs::Dir::open(&root).err().filter(|it| !gleaner_fs::leads_nowhere(it))?;
        Some(String::from(cannot("read", &root, &error)))
    });
    let named = inventory.warnings.iter().cloned().chain(of_stores);
    let findings = named.map(|detail| Finding::failed("places", detail, REMEDY));
    let findings = findings.chain(inventory.unseen.iter().map(of_the_search)).collect();
    let detail =
        format!("all can be read, with {}", count(inventory.repositories.len(), "repository"));
    or_passed(findings, "places", detail)
}

fn forges(context: &Context, inventory: &Inventory) -> Vec<Finding> {
    let Context { env, config } = context;
    let forges = Forges::new(context, env, false);
    let remotes =
        inventory.repositories.iter().filter(|(_, its)| its.in_reach).flat_map(|(folder, _)| {
            let git = Git::in_git_dir(env, folder);
            let bases = Bases::find(config, &Refs::new(), &git.settings().unwrap_or_default());
            bases.remotes.into_iter().map(move |remote| (git, remote))
        });
    let describe = |(host, answer)| match answer {
        Ok(()) => Finding::passed("forge", format!("{host} answers")),
        Err(error) => Finding::of_error(
            "forge",
            &error,
            "see to the network, the proxy and the token; until then, branches that only it could prove merged are kept",
        ),
    };
    let findings = forges.roll_call(remotes).into_iter().map(describe).collect();
    or_passed(findings, "forge", "no repository has a remote on a known forge".into())
}
