//! Shared caches as the pipeline sees them. A group is one cache, and so is a round.

use std::path::Path;

use gleaner_fs::{Usage, apportion};

use super::survey::{CacheFacts, Pruner, Site};
use super::{judge, prune};
use crate::config::Context;
use crate::kinds::pointers::Pointers;
use crate::kinds::{ItemKind, Judged, Planned, Progress, Reading, Round, Subject, Survey, Turn};
use crate::model::report::timestamp;
use crate::model::text::inert;
use crate::model::threads::in_own_pool;
use crate::model::units::format_size;
use crate::model::{Found, Item, Kind, Outcome, Result, trace};

pub(crate) struct Caches;

impl ItemKind for Caches {
    fn kind(&self) -> Kind {
        Kind::Cache
    }

    fn find(&self, survey: &mut Survey, Reading { context, observer }: Reading) {
        let Survey { request, scope, live, inventory, caches, .. } = survey;
        if request.unattended || !request.must_find(Kind::Cache) {
            return;
        }
        let is_asked = |site: &&Site| {
            site.parts.iter().any(|part| scope.covers(part) || scope.reaches_into(part))
        };
        for site in inventory.caches.iter().filter(is_asked).cloned() {
            trace::read("cache", &site.folder);
            let facts = CacheFacts::read(context, site, &live.keep, observer);
            observer.found(Found::Store { root: &facts.site.folder, name: &facts.site.name });
            observer.sized(&facts.site.folder, facts.findings.usage.gross());
            caches.push(facts);
        }
    }

    fn claims<'s>(&self, survey: &'s Survey) -> Vec<&'s Path> {
        survey.caches.iter().flat_map(|facts| &facts.site.parts).map(|part| &**part).collect()
    }

    /// What names only the cache itself is a setting for its tool, and depends on nothing in it.
    fn examine(&self, survey: &mut Survey, reading: Reading) {
        if survey.caches.iter().any(|facts| judge::verdict(facts, survey).is_reclaim()) {
            let pointers = Pointers::read(survey, reading);
            for CacheFacts { site, pointer, .. } in &mut survey.caches {
                *pointer = pointers.find(|end, origin| {
                    site.parts.iter().any(|part| end.starts_with(part) && end != part)
                        && !origin.is_some_and(|origin| origin.starts_with(&site.folder))
                });
            }
        }
    }

    fn groups(&self, survey: &Survey) -> usize {
        survey.caches.len()
    }

    fn judge(&self, survey: &Survey, group: usize, _: &Progress) -> Judged {
        let facts = &survey.caches[group];
        let mut item = Item::new(Kind::Cache, &facts.site.folder, judge::verdict(facts, survey));
        item.cache = Some(facts.site.name.clone());
        item.cache_bytes = Some(facts.findings.usage.allocated());
        item.identity = Some(facts.site.metadata.identity().to_string());
        item.last_active = facts.findings.newest.map(timestamp);
        if let Pruner::Ready(command) = &facts.pruner {
            item.command = Some(command.to_string());
        }
        if item.verdict.is_reclaim() {
            let drops = facts.drops.as_deref().unwrap_or("what it sees fit");
            item.detail = format!("{} drops {}", inert(&facts.title), inert(drops));
        }
        std::iter::once(Planned { subject: Subject { group, member: 0 }, item }).collect()
    }

    fn usages<'s>(&self, survey: &'s Survey, subject: Subject, usages: &mut Vec<&'s Usage>) {
        usages.push(&survey.caches[subject.group].findings.usage);
    }

    fn gives_back(&self, survey: &Survey, subject: Subject) -> Option<u64> {
        Some(survey.caches[subject.group].shrank)
    }

    /// Nobody knows what it will give, so a goal asks for it only when all else falls short.
    fn cost(&self, _: &Survey, _: &Planned) -> u8 {
        u8::MAX
    }

    fn turn(&self, _: &Survey, planned: &Planned) -> Turn {
        Turn::Cache(planned.subject.group)
    }

    fn save(&self, _: &mut Round) -> Result<()> {
        Ok(())
    }

    /// The outputs that have just gone may have shared its files, so it is measured again too.
    fn read_again(&self, round: &mut Round) {
        for index in round.pending(Kind::Cache) {
            let Planned { subject, item } = &mut round.plan[index];
            let facts = &mut round.survey.caches[subject.group];
            match as_it_is_now(round.context, &facts.site) {
                Some(site) if site.metadata.identity() == facts.site.metadata.identity() => {
                    facts.findings =
                        in_own_pool(|| site.measure(&round.survey.live.keep, round.observer));
                    facts.site = site;
                }
                _ => item.end(Outcome::Skipped, "it is gone, or the path now names something else"),
            }
        }
    }

    fn judge_again(&self, round: &mut Round) {
        for index in round.pending(Kind::Cache) {
            let Planned { subject, item } = &mut round.plan[index];
            let verdict = judge::verdict(&round.survey.caches[subject.group], round.survey);
            if let Some(hold) = verdict.holds().first() {
                item.skip(hold);
            }
        }
    }

    fn complete(&self, _: &mut Round) {}

    fn hand_over(&self, round: &mut Round) {
        let Context { env, config } = round.context;
        for index in round.pending(Kind::Cache) {
            let Planned { subject, item } = &mut round.plan[index];
            let facts = &mut round.survey.caches[subject.group];
            let Pruner::Ready(command) = &facts.pruner else {
                unreachable!("a cache with no command is held")
            };
            round.observer.running(&command.to_string());
            let before = unshared(&facts.findings.usage);
            match prune::run(env, &config.cache[&facts.site.name], command, round.observer) {
                Ok(()) => {
                    let left = as_it_is_now(round.context, &facts.site)
                        .map(|site| in_own_pool(|| site.measure(&[], &())).usage)
                        .unwrap_or_default();
                    facts.shrank = before.saturating_sub(unshared(&left));
                    item.cache_bytes = Some(left.allocated());
                    let left = format_size(left.allocated());
                    item.end(Outcome::Pruned, format!("{command} has left {left}"));
                }
                Err(failure) => item.end(failure.outcome(), format!("{command} {failure}")),
            }
        }
    }
}

fn as_it_is_now(context: &Context, Site { name, folder, is_chosen, .. }: &Site) -> Option<Site> {
    Site::read(name, &context.config.cache[name], folder.clone(), *is_chosen).ok()?
}

/// What the disk would get back if all of it went.
fn unshared(usage: &Usage) -> u64 {
    apportion([usage].into_iter())[0].bytes
}
