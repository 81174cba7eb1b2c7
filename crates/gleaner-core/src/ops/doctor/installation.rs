//! The checks of the user's own installation: that the ledger, the attic and the shelf are whole, that
//! each place can be read, and that each forge answers. They only read, and go on whatever they find.

use super::Finding;
use crate::backup::catalogue::Catalogue;
use crate::backup::shelf::{self, NOTE};
use crate::config::Context;
use crate::forge::Forges;
use crate::git::Git;
use crate::git::refs::Refs;
use crate::holds::live_state::LiveState;
use crate::kinds::bases::Bases;
use crate::kinds::trees::discover::memory::Search;
use crate::kinds::trees::inventory::Inventory;
use crate::kinds::trees::unseen::{Barrier, Unseen};
use crate::model::text::{count, quote};
use crate::model::{Environment, ItemError, Scope, cannot};
use crate::state::ledger::Ledger;
use crate::state::ledger::forges::StoredAnswers;

pub(super) fn ledger(env: &Environment) -> Finding {
    const REMEDY: &str = "make that file readable and writable for you";
    let pins = |ledger: Ledger| ledger.verify().and_then(|()| ledger.pins());
    match Ledger::open_existing(env).and_then(|ledger| ledger.map(pins).transpose()) {
        Ok(Some(pins)) => {
            Finding::passed("ledger", format!("it is whole, with {}", count(pins.len(), "pin")))
        }
        Ok(None) => Finding::passed("ledger", "nothing has been recorded yet"),
        Err(error) => Finding::of_error("ledger", &error.into(), REMEDY),
    }
}

pub(super) fn attic(env: &Environment) -> Vec<Finding> {
    let catalogue = Catalogue::of(env);
    if let Err(error) = catalogue.check_attic() {
        return vec![Finding::failed("attic", error, "make that folder readable for you")];
    }
    let damaged = catalogue.attic().iter().filter_map(|(record, contents)| {
        let error =
            contents.as_ref().map_err(Clone::clone).and_then(|its| record.verify(its)).err()?;
        let remedy = format!(
            "run {} cannot be undone in full: restore {} from a backup, or delete it",
            record.run,
            quote(&record.folder)
        );
        Some(Finding::failed("attic", error, remedy))
    });
    let detail = format!("it is whole, with {}", count(catalogue.attic().len(), "record"));
    or_passed(damaged.collect(), "attic", detail)
}

pub(super) fn shelf(env: &Environment) -> Vec<Finding> {
    let catalogue = Catalogue::of(env);
    let records = match catalogue.shelf() {
        Ok(records) => records,
        Err(error) => {
            return vec![Finding::failed("shelf", error, "make that folder readable for you")];
        }
    };
    let damaged = records.iter().filter_map(|(record, contents)| {
        let error =
            contents.as_ref().map_err(Clone::clone).and_then(|its| record.verify(its)).err()?;
        let remedy = match error {
            ItemError::LaterShelf { .. } => "upgrade gleaner".to_owned(),
            _ => format!(
                "restore that entry from a backup, or save what is left of it as {} says",
                quote(record.folder.join(NOTE))
            ),
        };
        Some(Finding::failed("shelf", error, remedy))
    });
    let detail = format!("it is whole, with {}", count(records.len(), "entry"));
    let place = shelf::warning(env)
        .map(|warning| Finding::failed("shelf", warning, "keep it outside the temp folders"));
    or_passed(damaged.chain(place).collect(), "shelf", detail)
}

pub(super) fn places_and_forges(context: &Context, offline: bool) -> Vec<Finding> {
    let Context { env, config } = context;
    let inventory = Inventory::take(
        env,
        config,
        (&Scope::default(), Search::Whole),
        &LiveState::read(env, config),
        &(),
    );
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
    let answers = StoredAnswers(env);
    let forges = Forges::new(context, &answers, false);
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

/// `findings`, or if there are none, one that says that all is well.
fn or_passed(findings: Vec<Finding>, check: &'static str, detail: String) -> Vec<Finding> {
    if findings.is_empty() { vec![Finding::passed(check, detail)] } else { findings }
}
