//! The judges, from tables. Each row changes one fact about something that would go, and names the
//! verdicts that follow. No row touches the disk.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{Footprint, Identity, Manner, Use};

use super::bases::Bases;
use super::branches::landing::Landing;
use super::branches::purpose::Purpose;
use super::branches::survey::{BranchFacts, RepositoryFacts};
use super::entries::eviction::Limits;
use super::entries::facts::EntryFacts;
use super::entries::judge::StoreJudge;
use super::entries::projects::Whereabouts;
use super::entries::survey::{BucketFacts, StoreFacts};
use super::judge::Judge;
use super::outputs::Candidate;
use super::outputs::survey::OutputFacts;
use super::policy::{FinishedWaits, Policy, Wait};
use super::trees::contents::Contents;
use super::trees::survey::TreeFacts;
use super::trees::{Form, Origin, Tree};
use crate::disk::findings::Findings;
use crate::git::refs::{CheckedOut, Refs};
use crate::holds::claims::{Effect, SessionClaim, Target};
use crate::holds::live_state::LiveState;
use crate::model::reason::{Doing, Owner, Protection};
use crate::model::{ItemError, Proof, Reason};

fn days(count: u64) -> Duration {
    Duration::from_hours(24 * count)
}

fn ago(count: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + days(1000 - count)
}

/// A finished tree with one output, a merged branch, and a store with one expired entry.
struct World {
    policy: Policy,
    live: LiveState,
    tree: TreeFacts,
    repository: RepositoryFacts,
    store: StoreFacts,
}

impl World {
    fn new() -> Self {
        let wait = |count| Wait::For(days(count));
        let mut tree = TreeFacts::new(Tree {
            path: "/t".into(),
            form: Form::Copy,
            origin: Origin::Place,
            agent: None,
        });
        let candidate = Candidate {
            path: "/t/target".into(),
            rules: Vec::new(),
            owner: None,
            identity: Identity::default(),
            signed: true,
            marks: Vec::new(),
            stamps: Vec::new(),
        };
        tree.outputs.push(OutputFacts::new(candidate, Findings::default(), Ok(None)));
        (tree.touched, tree.contents) = (Some(ago(40)), Some(Contents::default()));
        let branch = BranchFacts {
            name: "b".into(),
            tip: String::new(),
            moved: ago(40),
            former: Vec::new(),
            agents: Vec::new(),
            is_protected: false,
            only_with_tree: false,
            has_own_work: true,
            is_of_a_finished_tree: false,
            landing: Some(Landing::Landed(Proof::Merged, String::new(), None)),
        };
        let repository = RepositoryFacts {
            common_dir: "/r/.git".into(),
            path: "/r".into(),
            purpose: Purpose::Workplace,
            bases: Bases::default(),
            settings: Vec::new(),
            case: crate::git::settings::NameCase::Matters,
            checked_out: Ok(Vec::new()),
            branches: vec![branch],
            refs: Refs::default(),
        };
        let mut entry = EntryFacts::default();
        entry.add_member("/s/log".into(), Identity::default());
        (entry.usage, entry.modified) =
            (Footprint { bytes: 10, ..Footprint::default() }.into(), Some(ago(40)));
        let store = StoreFacts {
            name: "s".into(),
            agent: "s".into(),
            root: "/s".into(),
            buckets: vec![BucketFacts {
                limits: Limits { ttl: Some(days(14)), ..Limits::default() },
                ..BucketFacts::default()
            }],
            entries: vec![entry],
            ..StoreFacts::default()
        };
        let policy = Policy {
            outputs: wait(3),
            checkouts: wait(60),
            trees: wait(14),
            branches: wait(7),
            shelving: wait(30),
            dead_files: wait(30),
            copies: wait(30),
            shelve: false,
            all_trees: false,
            is_by_name: false,
            is_for_an_offer: false,
            finished: FinishedWaits {
                outputs: wait(1),
                hand_made_outputs: wait(2),
                trees: wait(5),
                branches: wait(5),
                leftovers: Some(wait(5)),
            },
        };
        Self { policy, live: LiveState::quiet(ago(0)), tree, repository, store }
    }

    fn judge(&self) -> Judge<'_> {
        Judge { policy: &self.policy, live: &self.live, trees: &[] }
    }

    fn of_tree_and_output(&self) -> String {
        let (judge, tree) = (self.judge(), &self.tree);
        let holds = judge.tree_holds(tree);
        let output = judge.output(tree, &holds, &tree.outputs[0]);
        format!("{} {}", judge.whole_tree(tree, &holds).reason(), output.reason())
    }

    /// The worktree `/going` is removed first.
    fn of_branch(&self) -> String {
        let goes = |root: &Path| root == Path::new("/going");
        self.judge().branch(&self.repository, &self.repository.branches[0], &goes).reason()
    }

    fn of_entry(&self) -> String {
        let judge = StoreJudge::new(&self.store, &self.live);
        let (verdict, active) = judge.judge(&|_| true, &|_| false, &[]).verdicts[0].unwrap();
        judge.verdict(&self.store.entries[0], verdict, active).reason()
    }

    fn output(&mut self) -> &mut OutputFacts {
        &mut self.tree.outputs[0]
    }

    fn branch(&mut self) -> &mut BranchFacts {
        &mut self.repository.branches[0]
    }

    fn entry(&mut self) -> &mut EntryFacts {
        &mut self.store.entries[0]
    }

    fn process_in(&mut self, path: &str) {
        let used = Use { pid: 1, program: "sh".into(), manner: Manner::WorkingFolder };
        self.live.processes = Ok([(PathBuf::from(path), used)].into_iter().collect());
    }

    fn claim(&mut self, target: Target, effect: Effect) {
        self.live.claims.push(SessionClaim { target, effect, session: None });
    }

    fn session(&mut self, target: Target, doing: Doing) {
        self.claim(target, Effect::Keeps(Reason::Session(Owner::Gleaner("id".into()), doing)));
    }

    fn check_out_in(&mut self, root: &str) {
        let used = CheckedOut { branch: "b".into(), root: root.into(), how: "is checked out in" };
        self.repository.checked_out = Ok(vec![used]);
    }
}

type Row = (&'static str, fn(&mut World));

fn check(verdict: fn(&World) -> String, rows: &[Row]) {
    for (number, (expected, change)) in rows.iter().enumerate() {
        let mut world = World::new();
        change(&mut world);
        assert_eq!(verdict(&world), *expected, "row {number}");
    }
}

#[test]
#[rustfmt::skip]
fn a_tree_and_its_output() {
    check(World::of_tree_and_output, &[
        ("reproducible regenerable", |_| {}),
        ("recent regenerable", |it| it.tree.touched = Some(ago(5))),
        ("recent recent", |it| it.tree.touched = Some(ago(2))),
        ("recent recent", |it| it.tree.touched = Some(ago(0) + days(1))),
        ("recent recent", |it| it.claim(Target::At("/t".into()), Effect::Ended(ago(1)))),
        ("reproducible regenerable", |it| it.claim(Target::At("/t".into()), Effect::Ended(ago(90)))),
        ("recent recent", |it| it.tree.tree.origin = Origin::Checkout),
        ("within-limits regenerable", |it| it.policy.trees = Wait::Off("trees.after")),
        ("within-limits within-limits", |it| it.policy.outputs = Wait::Off("outputs.after")),
        ("running running", |it| it.session(Target::At("/t/src".into()), Doing::Running)),
        ("resumable resumable", |it| it.session(Target::Below("/".into()), Doing::Paused)),
        ("reproducible regenerable", |it| it.session(Target::At("/".into()), Doing::Running)),
        ("in-use in-use", |it| it.process_in("/t/src")),
        ("reproducible regenerable", |it| it.process_in("/t2")),
        ("in-use in-use", |it| it.output().findings.busy.note("/t/target/lock".into())),
        ("locked locked", |it| it.tree.lock = Some(String::new())),
        ("pinned pinned", |it| it.live.pin("/", None)),
        ("pinned pinned", |it| it.live.pin("/t/target/doc", None)),
        ("pinned regenerable", |it| it.live.pin("/t/src", None)),
        ("reproducible regenerable", |it| it.live.pin("/t", Some("b"))),
        ("linked linked", |it| it.tree.tree.form = Form::Symlink("/elsewhere".into())),
        ("linked linked", |it| it.tree.dependants.push("/unread".into())),
        ("image-backed image-backed", |it| it.tree.image.note("/t/vm.qcow2".into())),
        ("tracked tracked", |it| it.output().tracked = Ok(Some("/t/target/a".into()))),
        ("precious precious", |it| it.output().findings.precious.note("/t/target/a.key".into())),
        ("nested-repo nested-repo", |it| it.output().findings.repositories.push("/t/target/dep".into())),
        ("reproducible regenerable", |it| {
            it.output().findings.repositories.push("/t/target/dep".into());
            it.output().spare_clones.insert("/t/target/dep".into());
        }),
        ("mount mount", |it| it.output().findings.mount.note("/t/target/m".into())),
        ("mount regenerable", |it| it.tree.body.mount.note("/t/m".into())),
        ("unlanded regenerable", |it| it.tree.contents.as_mut().unwrap().reasons.push(Reason::LooseCommits(1))),
        ("unknown regenerable", |it| it.tree.contents = None),
        ("unknown unknown", |it| it.tree.body.unreadable.note(ItemError::TooDeep)),
        ("unknown unknown", |it| it.output().tracked = Err(ItemError::NoCommit)),
        ("unknown unknown", |it| it.live.processes = Err(ItemError::UnknownVolumes)),
        ("unknown unknown", |it| it.live.mounts = Err(ItemError::UnknownVolumes)),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_branch() {
    fn named(repository: &str, name: &str) -> Target {
        Target::Branch { repository: Some(repository.into()), name: name.into() }
    }
    check(World::of_branch, &[
        ("merged", |_| {}),
        ("recent", |it| it.branch().moved = ago(6)),
        ("recent", |it| it.claim(named("/r/.git", "b"), Effect::Ended(ago(6)))),
        ("running", |it| it.session(named("/r/.git", "b"), Doing::Running)),
        ("merged", |it| it.session(named("/r/.git", "c"), Doing::Running)),
        ("merged", |it| it.session(named("/other/.git", "b"), Doing::Running)),
        ("pinned", |it| it.live.pin("/r", Some("b"))),
        ("pinned", |it| it.live.pin("/r", None)),
        ("merged", |it| it.live.pin("/r", Some("c"))),
        ("protected", |it| it.branch().is_protected = true),
        ("protected", |it| it.repository.purpose = Purpose::Mirror),
        ("checked-out", |it| it.check_out_in("/staying")),
        ("merged", |it| it.check_out_in("/going")),
        ("unlanded", |it| it.branch().landing = Some(Landing::Unlanded { detail: String::new(), doubt: None })),
        ("unknown", |it| it.branch().landing = Some(Landing::Unknown(ItemError::NoDefaultBranch))),
        ("unknown", |it| it.branch().landing = None),
        ("unknown", |it| it.repository.checked_out = Err(ItemError::NoCommit)),
        ("unknown", |it| it.live.processes = Err(ItemError::UnknownVolumes)),
    ]);
}

#[test]
#[rustfmt::skip]
fn an_entry() {
    fn young(world: &mut World, cap: Option<u64>, keep_newest: usize) {
        world.entry().modified = Some(ago(2));
        world.store.buckets[0].limits = Limits { ttl: Some(days(14)), cap, keep_newest };
    }
    check(World::of_entry, &[
        ("expired", |_| {}),
        ("within-limits", |it| young(it, Some(10), 0)),
        ("over-cap", |it| young(it, Some(9), 0)),
        ("newest", |it| young(it, Some(9), 1)),
        ("over-budget", |it| { young(it, None, 0); it.store.budget = Some(9); }),
        ("orphaned", |it| { young(it, None, 0); it.entry().set_project("/p".into(), Whereabouts::Gone); }),
        ("unmounted", |it| it.entry().set_project("/p".into(), Whereabouts::Away)),
        ("unowned", |it| it.entry().add_reasons([Reason::NoProjectMarker])),
        ("protected", |it| it.entry().protect(Protection::SavedByHand)),
        ("history", |it| it.store.buckets[0].is_history = true),
        ("expired", |it| (it.store.buckets[0].is_history, it.store.history_may_go) = (true, true)),
        ("recent", |it| it.store.grace = Some(days(41))),
        ("recent", |it| it.entry().modified = Some(ago(0) + days(1))),
        ("within-limits", |it| it.claim(Target::Agent("s".into()), Effect::Ended(ago(1)))),
        ("running", |it| it.session(Target::Agent("s".into()), Doing::Running)),
        ("expired", |it| it.session(Target::Agent("other".into()), Doing::Running)),
        ("in-use", |it| it.process_in("/s/log")),
        ("pinned", |it| it.live.pin("/s", None)),
        ("unknown", |it| it.live.processes = Err(ItemError::UnknownVolumes)),
    ]);
}
