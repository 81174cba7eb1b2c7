//! What keeps a shared cache from being pruned. This reads nothing.

use std::path::PathBuf;

use super::survey::{CacheFacts, Pruner};
use crate::holds::judge::in_use;
use crate::kinds::Survey;
use crate::model::{ItemError, Proof, Reason, Request, Verdict};

/// Who wants a cache pruned.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Asker {
    Nobody,
    ShortDisk,
    User,
}

impl Asker {
    pub(crate) fn of(request: &Request) -> Self {
        if request.caches { Self::User } else { Self::Nobody }
    }
}

pub(crate) fn verdict(
    facts: &CacheFacts,
    Survey { live, scope, .. }: &Survey,
    asker: Asker,
) -> Verdict {
    let CacheFacts { site, findings, .. } = facts;
    let mut holds = live.blind_spots();
    // The command is given the whole folder, so a pin on anything in it counts.
    holds.extend(live.pins_around(&site.folder));
    holds.extend(live.pins_following(&site.folder, site.metadata.identity()));
    holds.extend(live.pins_inside(&site.folder, findings));
    let mut parts = site.parts.iter();
    holds.extend(
        parts
            .clone()
            .map(|part| live.pins_around(part))
            .find(|pins| !pins.is_empty())
            .into_iter()
            .flatten(),
    );
    holds.extend(parts.find_map(|part| in_use(live.processes.as_ref().ok()?, part)));
    holds.extend(findings.unreadable.get().map(ItemError::hold));

    let is_inside = |point: &&PathBuf| **point != site.folder;
    let mount = findings.mount.get().or(live.mount_within(&site.folder)).filter(is_inside);
    let tool = facts.title.clone();
    let reasons = [
        facts.pointer.clone(),
        mount.cloned().map(Reason::HasMount),
        (site.metadata.owner != gleaner_fs::current_user()).then_some(Reason::AnotherUsers),
        (!scope.covers(&site.folder)).then(|| Reason::CacheNamedInPart(site.folder.clone())),
        match &facts.pruner {
            Pruner::None(advice) => Some(Reason::NoPruneCommand { tool, advice: advice.clone() }),
            Pruner::NotInstalled(program) => {
                Some(Reason::PrunerMissing { tool, program: program.clone() })
            }
            Pruner::Ready(_) if let Some(file) = &site.endangered => {
                Some(Reason::BesideCache { tool, file: file.clone() })
            }
            Pruner::Ready(_) if let Some(part) = &site.installed => {
                Some(Reason::InstalledInCache { tool, part: part.clone() })
            }
            // An install that is under way has fetched what it has yet to link to.
            Pruner::Ready(command) if asker == Asker::ShortDisk && facts.may_be_pruned_early => {
                let running =
                    live.processes.iter().find_map(|table| table.running(command.program.as_ref()));
                running.map(|it| Reason::ToolRuns { pid: it.pid, program: command.program.clone() })
            }
            Pruner::Ready(command) => (asker != Asker::User)
                .then(|| Reason::SharedCache { tool, command: command.to_string() }),
        },
    ];
    holds.extend(reasons.iter().flatten().map(Reason::hold));
    Verdict::of(Proof::Prunable, holds)
}
