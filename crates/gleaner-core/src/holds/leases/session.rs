//! One session's record, and the state that follows from it.

use std::path::Path;
use std::time::SystemTime;

use gleaner_fs::Liveness;

use crate::holds::claims::{Effect, SessionClaim, Target};
use crate::model::reason::{Doing, Owner};
use crate::model::text::quote;
use crate::model::units::TimeLimit;
use crate::model::{Reason, SessionState};
use crate::state::ledger::sessions::{Lease, LeasedTree, Phase};

impl Lease {
    pub(crate) fn enter(&mut self, phase: Phase, now: SystemTime) {
        self.phase = phase;
        self.phase_since = now;
    }

    /// Looks whether the holder is alive, and says whether it was just found dead. One that cannot
    /// be seen from here is not dead.
    pub(crate) fn check_holder(&mut self, now: SystemTime) -> bool {
        let died = self.phase == Phase::Active
            && self.holder.as_ref().is_some_and(|holder| holder.liveness() == Liveness::Dead);
        if died {
            self.enter(Phase::FoundDead, now);
        }
        died
    }

    /// The state and when it began, after [`Self::check_holder`].
    pub(crate) fn state(
        &self,
        now: SystemTime,
        abandon_after: TimeLimit,
    ) -> (SessionState, SystemTime) {
        let found_dead = match self.phase {
            Phase::Ended => return (SessionState::Ended, self.phase_since),
            Phase::Paused => return (SessionState::Resumable, self.phase_since),
            Phase::Active if self.holder.is_some() => {
                return (SessionState::Running, self.phase_since);
            }
            Phase::Active | Phase::FoundDead => self.phase_since,
        };
        let silent = self.heartbeat.checked_add(self.ttl.unwrap_or_default());
        let Some(silent) = silent.filter(|&silent| self.ttl.is_none() || silent < now) else {
            return (SessionState::Running, self.started);
        };
        let dead = silent.max(found_dead);
        match abandon_after.0.and_then(|wait| dead.checked_add(wait)) {
            Some(abandoned) if abandoned < now => (SessionState::Ended, abandoned),
            _ => (SessionState::Resumable, dead),
        }
    }

    pub(super) fn effect(&self, now: SystemTime, abandon_after: TimeLimit) -> Effect {
        let is = |doing| Effect::Keeps(Reason::Session(Owner::Gleaner(self.id.clone()), doing));
        match self.state(now, abandon_after) {
            (SessionState::Running, _) => is(Doing::Running),
            (SessionState::Resumable, _) if self.phase == Phase::Paused => is(Doing::Paused),
            (SessionState::Resumable, _) => is(Doing::Crashed),
            (SessionState::Ended, moment) => Effect::Ended(moment),
        }
    }

    pub(crate) fn claims(&self, now: SystemTime, abandon_after: TimeLimit) -> Vec<SessionClaim> {
        let effect = self.effect(now, abandon_after);
        let trees = self.trees();
        // If its repository has moved, or is not known, or it may have several, the name is held in every one.
        let repository = self.repository.clone().filter(|path| {
            !trees.is_empty()
                && trees.iter().all(|tree| tree.repository.as_ref() == Some(path))
                && path.is_dir()
        });
        let branches = self
            .branches
            .iter()
            .map(|name| Target::Branch { repository: repository.clone(), name: name.clone() });
        let claim = |target, effect: &Effect| SessionClaim {
            target,
            effect: effect.clone(),
            session: Some(self.id.clone()),
        };
        let places = || trees.iter().map(LeasedTree::target);
        let targets = places().chain(trees.iter().filter_map(LeasedTree::moved)).chain(branches);
        let mut claims: Vec<_> = targets.map(|target| claim(target, &effect)).collect();
        if let Some(image) = self.live_image() {
            let effect = Effect::Keeps(Reason::DeclaredImage {
                session: self.id.clone(),
                image: image.into(),
            });
            claims.extend(
                places().chain([Target::At(image.into())]).map(|target| claim(target, &effect)),
            );
        }
        claims
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let (id, parts) = (quote(&self.id), self.damage.join(" and "));
        (!parts.is_empty()).then(|| {
            format!("cannot read the {parts} of session {id}, so it holds all that it may have held: gleaner session end {id}")
        })
    }

    pub(crate) fn live_image(&self) -> Option<&Path> {
        let image = self.image.as_ref()?;
        (!(image.existed && is_gone(&image.path))).then_some(&image.path)
    }
}

/// Whether `path` was deleted. If its folder is missing too, its volume may only be away.
pub(crate) fn is_gone(path: &Path) -> bool {
    matches!(path.try_exists(), Ok(false)) && path.parent().is_some_and(Path::is_dir)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use gleaner_fs::Process;

    use super::SessionState::{Ended, Resumable, Running};
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    /// A session that started at 0, and is given up after 100 seconds.
    fn state(phase: Phase, since: u64, ttl: Option<u64>, now: u64) -> (SessionState, SystemTime) {
        let holder = Process { pid: 1, started: 0, boot: String::new(), namespace: String::new() };
        let lease = Lease {
            number: None,
            id: "a".into(),
            folder: "/".into(),
            tree_identity: None,
            repository: None,
            more_trees: Vec::new(),
            branches: Vec::new(),
            check: None,
            image: None,
            holder: Some(holder),
            ttl: ttl.map(Duration::from_secs),
            started: at(0),
            heartbeat: at(0),
            phase,
            phase_since: at(since),
            damage: Vec::new(),
        };
        lease.state(at(now), TimeLimit(Some(Duration::from_secs(100))))
    }

    #[test]
    fn a_live_process_or_a_fresh_heartbeat_is_running() {
        assert_eq!(state(Phase::Active, 0, Some(10), 9_999).0, Running);
        assert_eq!(state(Phase::FoundDead, 1, Some(10), 10).0, Running);
        assert_eq!(state(Phase::FoundDead, 1, Some(10), 11), (Resumable, at(10)));
    }

    #[test]
    fn a_crash_is_given_up_only_so_long_after_it_was_found() {
        assert_eq!(state(Phase::FoundDead, 500, None, 600), (Resumable, at(500)));
        assert_eq!(state(Phase::FoundDead, 500, None, 601), (Ended, at(600)));
    }

    #[test]
    fn a_pause_never_expires() {
        assert_eq!(state(Phase::Paused, 5, Some(10), 9_999), (Resumable, at(5)));
    }
}
