//! Puts a decision into words. This is the only place that makes the items of a plan or a receipt, and it
//! reads nothing.

use std::collections::BTreeMap;

use gleaner_fs::Footprint;

use crate::kinds::branches::landing::Landing;
use crate::kinds::entries::judge::StoreJudge;
use crate::kinds::judge::{Finish, Judge};
use crate::kinds::scraps::Sort;
use crate::kinds::{BranchId, CacheId, EntryId, ItemId, OutputId, StoreId, Survey, TreeId};

use crate::model::report::timestamp;
use crate::model::text::{count, inert, quote};
use crate::model::units::{format_age, format_size};
use crate::model::{Item, ItemError, Proof, Reason, Verdict, trace};
use crate::run::plan::Plan;
use crate::run::plan::decision::{Decision, End, Need, Spared, Status};

pub(crate) struct Describer<'a> {
    plan: &'a Plan,
    survey: &'a Survey,
    /// These have the live state by which the decisions were made.
    judge: Judge<'a>,
    store_judges: BTreeMap<StoreId, StoreJudge<'a>>,
}

impl Plan {
    pub(crate) fn describer<'a>(&'a self, survey: &'a Survey) -> Describer<'a> {
        let stores = self.stores.iter().filter(|&(&store, _)| !survey[store].entries.is_empty());
        Describer {
            plan: self,
            survey,
            judge: Judge { live: &self.live, ..survey.judge() },
            store_judges: stores
                .map(|(&id, store)| (id, StoreJudge::new(&survey[id], &store.live)))
                .collect(),
        }
    }

    /// Tells `-v` of the decisions that are `news`.
    pub(crate) fn trace(&self, survey: &Survey, is_news: impl Fn(&Decision) -> bool) {
        if trace::is_followed() {
            let describer = self.describer(survey);
            let news = self.decisions.iter().filter(|decision| is_news(decision));
            news.for_each(|decision| {
                trace::decision(&describer.item(decision, Footprint::default()));
            });
        }
    }
}

impl Describer<'_> {
    pub(crate) fn verdict(&self, decision: &Decision) -> Verdict {
        let Survey { request, attic_cap, .. } = self.survey;
        let reason = match &decision.status {
            Status::Held(holds) => return Verdict::Keep((**holds).clone()),
            Status::EntryKept(verdict) => {
                let (entry, active) =
                    decision.id.entry().zip(decision.last_active).expect("it is an entry");
                return self.store_judges[&entry.store].verdict(
                    &self.survey[entry],
                    *verdict,
                    active,
                );
            }
            Status::Pending(proof) | Status::Ended(proof, _) => return Verdict::Reclaim(*proof),
            Status::Spared(_, Spared::GoalReached) => {
                Reason::GoalReached(request.free.unwrap_or(0))
            }

            &Status::Spared(_, Spared::AtticFull { room }) => {
                let need = decision.backup_size(self.survey).in_attic();
                Reason::AtticFull { need, room, cap: attic_cap.unwrap_or(0) }
            }
        };
        Verdict::keep_for(reason.hold(), Vec::new())
    }

    pub(crate) fn item(&self, decision: &Decision, footprint: Footprint) -> Item {
        let (survey, id) = (self.survey, decision.id);
        let mut item = Item::new(id.kind(), survey.path(id), self.verdict(decision));
        item.set_size(footprint);
        item.last_active = decision.last_active.map(timestamp);
        item.identity = survey.identity(id);
        item.companions = survey.companions(id).map(Into::into).collect();
        if let Some(tree) = survey.tree_around(id) {
            item.tree = Some(survey[tree].tree.path.clone());
            item.session = self.judge.standing(&survey[tree]).session;
            let outputs = survey.outputs_in(id).into_iter();
            item.strays = outputs.filter_map(|output| survey[output].shelved.clone()).collect();
        }
        match id {
            ItemId::Tree(tree) => self.add_tree(&mut item, tree, decision),
            ItemId::Output(output) => self.add_output(&mut item, output, decision),
            ItemId::Branch(branch) => self.add_branch(&mut item, branch),
            ItemId::Entry(entry) => self.add_entry(&mut item, entry, decision),
            ItemId::Cache(cache) => self.add_cache(&mut item, cache),
            ItemId::Other(_) | ItemId::Scrap(_) => {}
        }
        item.early = decision.early.is_some() && decision.proof().is_some();
        let offer = decision.offer.filter(|_| item.due.is_none() && !item.is_within_limits);
        item.goes_with = offer.map(|number| self.plan.offers[usize::from(number)].1.clone());
        match &decision.status {
            Status::Pending(proof) => item.detail = self.why_it_goes(decision, *proof),
            Status::Ended(proof, end) => {
                item.outcome = Some(end.outcome(*proof));
                item.detail = match end {
                    End::Done => self.what_was_done(decision, *proof),
                    End::Stopped => ItemError::Stopped.to_string(),
                    End::TimedOut => "the time ran out".into(),
                    End::Skipped(cause) | End::Failed(cause) => cause.to_string(),
                };
            }
            Status::Held(_) | Status::EntryKept(_) | Status::Spared(..) => {}
        }
        item
    }

    fn add_tree(&self, item: &mut Item, tree: TreeId, decision: &Decision) {
        item.shelf_bytes = decision.backup_size(self.survey).shelved;
        if let Status::Held(_) = decision.status {
            item.shelf_bytes =
                self.survey[tree].shelf_forecast.filter(|_| decision.offer.is_some()).unwrap_or(0);
        }
    }

    fn add_output(&self, item: &mut Item, output: OutputId, decision: &Decision) {
        if !matches!(decision.status, Status::Held(_)) && decision.proof() != Some(Proof::Duplicate)
        {
            item.rebuild.clone_from(&self.survey[output].rebuild);
        }
    }

    fn add_branch(&self, item: &mut Item, branch: BranchId) {
        let (repository, branch) = (&self.survey[branch.repository], &self.survey[branch]);
        item.branch = Some(branch.name.clone());
        item.session = self.judge.branch_standing(repository, branch).session;
    }

    fn add_entry(&self, item: &mut Item, id: EntryId, decision: &Decision) {
        let (store, entry) = (&self.survey[id.store], &self.survey[id]);
        (item.store, item.bucket) =
            (Some(store.name.clone()), Some(self.survey.bucket(id).name.clone()));
        item.is_within_limits = decision.is_within_limits();
        match (&decision.status, decision.last_active) {
            (Status::EntryKept(_), Some(active)) => {
                let holds = if item.is_within_limits { &[] } else { item.verdict.holds() };
                (item.due, item.identity) = (store.due(entry, holds, active), None);
            }
            (Status::Spared(_, Spared::AtticFull { .. }), _) => {}
            _ => item.attic_bytes = decision.backup_size(self.survey).moved,
        }
    }

    fn add_cache(&self, item: &mut Item, id: CacheId) {
        let cache = &self.survey[id];
        item.cache = Some(cache.site.name.clone());
        item.cache_bytes =
            Some(cache.pruned.map_or(cache.findings.usage.allocated(), |it| it.left));
        item.command = self.survey.command(ItemId::Cache(id));
    }

    fn why_it_goes(&self, decision: &Decision, proof: Proof) -> String {
        let survey = self.survey;
        let why = match (decision.id, proof) {
            (id, Proof::Duplicate) => {
                return format!(
                    "{} with an identical copy",
                    count(survey.savings[&id].files, "file")
                );
            }
            (_, Proof::Compressible) => {
                return "an old conversation, which Codex also reads compressed".into();
            }
            (ItemId::Cache(cache), _) => {
                let drops = survey[cache].drops.as_deref().unwrap_or("what it sees fit");
                return format!("{} drops {}", inert(&survey[cache].title), inert(drops));
            }
            (ItemId::Tree(tree), Proof::Shelved)
                if let Some(Ok(estimate)) = &survey[tree].estimate =>
            {
                format!("the shelf gets {}", estimate.summary)
            }
            (ItemId::Scrap(scrap), _) => match &survey[scrap].sort {
                Sort::Dead { .. } => format!(
                    "no build would use {} in it",
                    count(survey[scrap].members.len(), "file")
                ),
                Sort::Leaked { original } => {
                    format!("it is a leaked copy of {}, which stays", quote(original))
                }
                Sort::Unreachable { .. } => {
                    "its agent's own rule lets git prune these objects".into()
                }
                Sort::BuildCache | Sort::Duplicates(_) => {
                    "its loss only slows the next build".into()
                }
            },
            (ItemId::Tree(_), _) => "git and the main checkout hold all that is in it".into(),
            (ItemId::Output(output), _) => {
                let how = match &*survey[output].rebuild {
                    [] => "its tool makes it again when it next runs".into(),
                    steps => format!("{} rebuilds it", steps.join(" && ")),
                };
                survey[output]
                    .fallback
                    .iter()
                    .fold(how, |how, fallback| format!("{how}; {fallback}"))
            }
            (ItemId::Branch(branch), Proof::Merged) if !survey[branch].has_own_work => {
                "it has no commits of its own".into()
            }
            (ItemId::Branch(branch), _)
                if let Some(Landing::Landed(_, how, _)) = &survey[branch].landing =>
            {
                how.clone()
            }
            (ItemId::Entry(entry), Proof::Expired)
                if decision.early.is_some()
                    || survey.request.logs && survey.bucket(entry).is_log =>
            {
                "it is a closed log".into()
            }
            (ItemId::Entry(entry), _) => self.why_an_entry_goes(entry, proof),
            (ItemId::Branch(_) | ItemId::Other(_), _) => return String::new(),
        };
        let idle =
            decision.last_active.and_then(|active| self.plan.live.now.duration_since(active).ok());
        let finish = decision.id.tree().and_then(|tree| self.judge.finish(&survey[tree]));
        let finish = match finish {
            Some(Finish::Landed(how)) => format!(", and its tree's work has landed: {how}"),
            Some(Finish::Called) => ", and its session has finished".into(),
            Some(Finish::Archived) => ", and its thread is archived".into(),
            None => String::new(),
        };
        let early = match decision.early {
            Some(Need::KeepFree) => "; it goes early, for keep_free",
            Some(Need::Budget) => "; it goes early, for trees.budget",
            Some(Need::Free) => "; it goes early, for --free",
            None => "",
        };
        format!("idle {}{finish}; {why}{early}", format_age(idle.unwrap_or_default()))
    }

    fn why_an_entry_goes(&self, entry: EntryId, proof: Proof) -> String {
        let limits = &self.survey.bucket(entry).limits;
        match (proof, self.survey[entry].project()) {
            (Proof::Orphaned, Some((project, _))) => {
                format!("its project {} is gone, or goes in this run", quote(project))
            }
            (Proof::Superseded, _) => "its tool no longer uses this version".into(),
            (Proof::Expired, _) => {
                format!("its bucket keeps {}", format_age(limits.ttl.unwrap_or_default()))
            }
            (Proof::OverCap, _) => {
                format!("its bucket is over {}", format_size(limits.cap.unwrap_or(0)))
            }
            _ => format!(
                "its store is over {}",
                format_size(self.survey[entry.store].budget.unwrap_or(0))
            ),
        }
    }

    fn what_was_done(&self, decision: &Decision, proof: Proof) -> String {
        let survey = self.survey;
        match (decision.id, proof) {
            (id, Proof::Duplicate) => {
                format!("{} now stored once", count(survey.savings[&id].files, "file"))
            }
            (_, Proof::Compressible) => "now compressed, as .jsonl.zst".into(),
            (ItemId::Tree(tree), _) if let Some((name, summary)) = &survey[tree].shelved_as => {
                format!("on the shelf as {name}: {summary}")
            }
            (id @ ItemId::Cache(cache), _)
                if let Some((command, pruned)) = survey.command(id).zip(survey[cache].pruned) =>
            {
                format!("{command} has left {}", format_size(pruned.left))
            }
            _ => self.why_it_goes(decision, proof),
        }
    }
}
