//! What else a command would free.
//!
//! Each offer is a plan of its own, made from the same facts with one more option. So it names only what
//! that command really takes.

use std::time::Duration;

use super::Plan;
use super::decision::{Decision, Status};
use super::sizes::footprints;
use crate::config::Config;
use crate::kinds::caches::judge::{self as caches, Asker};
use crate::kinds::entries::survey::StoreFacts;
use crate::kinds::policy::{EARLY_OUTPUTS, EARLY_TREES};
use crate::kinds::{ItemId, OFFERED_TREES, Survey};
use crate::model::request::apply_command;
use crate::model::text::{count, inert, quote};
use crate::model::units::format_age;
use crate::model::{Kind, Offer, Request};

/// A cache is worth emptying if so much in it is linked to by nothing.
const MUCH: u64 = 1_000_000;
const WEEK: Duration = Duration::from_hours(7 * 24);

/// One way to free more.
struct Way {
    widen: fn(&mut Request),
    /// The items whose bytes it promises, and what one is called.
    takes: (Kind, &'static str),
    /// `{}` stands for so many of those.
    cost: &'static str,
    /// It costs too much to offer where there is room.
    is_urgent: bool,
}

fn older(request: &mut Request, wait: Duration) {
    request.older_than = Some(request.older_than.map_or(wait, |own| own.min(wait)));
}

fn outputs_older(request: &mut Request, wait: Duration) {
    request.only = vec![Kind::Output];
    older(request, wait);
}

const OUTPUTS: (Kind, &str) = (Kind::Output, "build folder");
const TREES: (Kind, &str) = (Kind::Tree, "tree");

/// The milder of two comes first. A way is offered only if it takes something that none before it does.
#[rustfmt::skip]
const WAYS: &[Way] = &[
    Way { widen: |it| it.trim = true, takes: (Kind::Scrap, "build folder"), is_urgent: false,
        cost: "nothing; it takes the files in {} that no build would use" },
    Way { widen: |it| outputs_older(it, EARLY_OUTPUTS), takes: OUTPUTS, is_urgent: false,
        cost: "a rebuild of {}" },
    Way { widen: |it| outputs_older(it, Duration::ZERO), takes: OUTPUTS, is_urgent: true,
        cost: "a rebuild of {}" },
    Way { widen: |it| (it.checkouts, it.only) = (true, vec![Kind::Output]), takes: OUTPUTS, is_urgent: true,
        cost: "a rebuild of {} in main checkouts" },
    Way { widen: |it| { it.checkouts = true; outputs_older(it, EARLY_TREES) }, takes: OUTPUTS, is_urgent: true,
        cost: "a rebuild of {}, also in main checkouts" },
    Way { widen: |it| older(it, EARLY_TREES), takes: TREES, is_urgent: true,
        cost: "removing {}, clean and easy to restore" },
    Way { widen: |it| it.all_trees = true, takes: TREES, is_urgent: false,
        cost: "removing {}, hand-made and clean" },
    Way { widen: |it| it.shelve = true, takes: TREES, is_urgent: false,
        cost: "removing {}, with unsaved work going onto the shelf" },
    Way { widen: |it| { it.shelve = true; older(it, OFFERED_TREES) }, takes: TREES, is_urgent: false,
        cost: "removing {}, with unsaved work going onto the shelf" },
    Way { widen: |it| { (it.all_trees, it.shelve) = (true, true); older(it, OFFERED_TREES) }, takes: TREES, is_urgent: false,
        cost: "removing {}, hand-made too, with unsaved work going onto the shelf" },
    Way { widen: |it| { (it.all_trees, it.shelve) = (true, true); older(it, EARLY_TREES) }, takes: TREES, is_urgent: true,
        cost: "removing {}, hand-made too, with unsaved work going onto the shelf" },
    Way { widen: |it| it.logs = true, takes: (Kind::Entry, "closed log"), is_urgent: false,
        cost: "the diagnostics in {}" },
    Way { widen: |it| it.history = true, takes: (Kind::Entry, "old conversation"), is_urgent: false,
        cost: "{}, compressed into the attic and gone after 30 days" },
    Way { widen: |it| it.history_older_than = Some(WEEK), takes: (Kind::Entry, "conversation"), is_urgent: true,
        cost: "{} over a week old, compressed into the attic and gone after 30 days" },
    Way { widen: |it| it.caches = true, takes: (Kind::Cache, "package cache"), is_urgent: false,
        cost: "downloads, after pruning {}" },
];

impl Plan {
    /// The survey is as it was afterwards.
    pub(crate) fn add_offers(&mut self, survey: &mut Survey, config: &Config) {
        if !survey.request.makes_offers() {
            return;
        }
        let (own, is_urgent) = (survey.request.clone(), survey.is_urgent());
        let mut offered = std::collections::HashSet::new();
        for way in WAYS.iter().filter(|way| own.wants(way.takes.0) && (is_urgent || !way.is_urgent))
        {
            let mut request = own.clone();
            (way.widen)(&mut request);
            if request.options() == own.options() {
                continue;
            }
            let command = apply_command(&request, &survey.scope.0);
            let kinds = [Kind::Output, Kind::Tree, way.takes.0]
                .into_iter()
                .filter(|&it| request.wants(it))
                .collect();
            let bears = |store: &StoreFacts| {
                store
                    .buckets
                    .iter()
                    .any(|it| if request.logs == own.logs { it.is_history } else { it.is_log })
            };
            survey.follow(
                config,
                Request { only: kinds, brief: true, summed: false, ..request.clone() },
                true,
            );
            let wider = Self::judge(survey, &bears);
            let is_kept = |id| {
                self.position(id).is_none_or(|at| {
                    matches!(self.decisions[at].status, Status::Held(_) | Status::EntryKept(_))
                })
            };
            let more: Vec<_> = wider
                .decisions
                .iter()
                .filter(|it| {
                    it.goes()
                        && it.id.kind() == way.takes.0
                        && is_kept(it.id)
                        && survey.host(it.id).is_none_or(is_kept)
                })
                .collect();
            if more.iter().filter(|it| offered.insert(it.id)).count() == 0 {
                continue;
            }
            let number = u8::try_from(self.offers.len()).ok();
            for at in more.iter().filter_map(|it| self.position(it.id)).collect::<Vec<_>>() {
                self.decisions[at].offer = self.decisions[at].offer.or(number);
            }
            let (bytes, at_most) = promise(survey, &more);
            // The scraps in those count as the plan's own.
            let is_in_them = |it: &&Decision| {
                survey
                    .host(it.id)
                    .is_some_and(|host| more.binary_search_by_key(&host, |it| it.id).is_ok())
            };
            let scraps = self
                .decisions
                .iter()
                .rev()
                .take_while(|it| it.id.scrap().is_some())
                .filter(is_in_them);
            let bytes = bytes.saturating_sub(
                footprints(survey, scraps).map(gleaner_fs::Footprint::in_the_end).sum(),
            );
            let idle = match request.older_than.filter(|_| [OUTPUTS, TREES].contains(&way.takes)) {
                Some(Duration::ZERO) => "; even if used a moment ago".into(),
                Some(wait) => format!("; idle for {} or more", format_age(wait)),
                None => String::new(),
            };
            let cost = way.cost.replace("{}", &count(more.len(), way.takes.1)) + &idle;
            let added =
                request.options().into_iter().filter(|option| !own.options().contains(option));
            self.offers.push((
                Offer { bytes, at_most, cost, command },
                added.collect::<Vec<_>>().join(" "),
            ));
        }
        survey.follow(config, own, false);
        let free =
            survey.caches.iter().filter(|it| caches::verdict(it, survey, Asker::User).is_reclaim());
        self.offers.extend(free.filter_map(|cache| {
            let (bytes, command) =
                (cache.findings.usage.freed(), cache.emptier.as_ref()?.to_string());
            let cost = format!(
                "downloads, after emptying the cache of {}; no environment links to this much",
                inert(&cache.title)
            );
            (bytes >= MUCH).then(|| (Offer { bytes, at_most: false, cost, command }, String::new()))
        }));
        self.offers.extend(compression(survey).map(|offer| (offer, String::new())));
    }
}

/// Only compressing them would tell how much of Codex's old conversations is left.
fn compression(survey: &Survey) -> Option<Offer> {
    let store = survey.store_ids().find(|&it| survey[it].name == "codex")?;
    let is_cold = |&entry: &crate::kinds::EntryId| {
        let (facts, now) = (&survey[entry], survey.live.now);
        survey.bucket(entry).name == "sessions"
            && facts.path().extension().is_some_and(|its| its == "jsonl")
            && facts.modified.is_some_and(|date| date + WEEK <= now)
            && survey.scope.covers(facts.path())
    };
    let sizes: Vec<_> =
        survey.entry_ids(store).filter(is_cold).map(|it| survey[it].usage.freed()).collect();
    let bytes = sizes.iter().sum();
    (bytes >= MUCH).then(|| Offer {
        bytes,
        at_most: true,
        cost: format!(
            "some processor time, to compress {} that Codex still reads",
            count(sizes.len(), "old conversation")
        ),
        command: format!("gleaner compact {}", quote(&survey[store].root)),
    })
}

/// What these items of one kind free, and whether it may be less.
fn promise(survey: &Survey, items: &[&Decision]) -> (u64, bool) {
    let of_cache = |decision: &&Decision| match decision.id {
        // A tool has a command for emptying where its pruning gives little.
        ItemId::Cache(cache) if survey[cache].emptier.is_none() => {
            survey[cache].findings.usage.freed()
        }
        _ => 0,
    };
    match items[0].id {
        ItemId::Cache(_) => (items.iter().map(of_cache).sum(), true),
        ItemId::Entry(entry) if survey.bucket(entry).is_history => {
            (items.iter().map(|it| it.backup_size(survey).moved).sum(), true)
        }
        _ => (
            footprints(survey, items.iter().copied()).map(gleaner_fs::Footprint::in_the_end).sum(),
            false,
        ),
    }
}
