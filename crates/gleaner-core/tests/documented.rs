//! Each use of the library that the manual or the crate's front page shows, made as a harness would.
//!
//! This file is the library's promise. A change that makes it fail needs a step in `CHANGELOG.md`.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use gleaner_core::text::quote;
use gleaner_core::{
    BootOptions, Consent, Environment, ErrorKind, Gleaner, Hold, HoldKind, Hook, Leases,
    NewSession, Observer, Proof, Report, Request, SessionState, Stage, Verdict, claim_pass,
};
use gleaner_testkit::{Folder, Sandbox};

/// A git that one test starts shares, for a moment, the folders that another has open, and so holds them.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[expect(clippy::disallowed_methods, reason = "the fixtures are dated by the real clock")]
fn environment(sandbox: &Sandbox) -> Environment {
    Environment::new(sandbox.variables(), sandbox.home().into(), SystemTime::now).unwrap()
}

/// A home with an agent's worktree, whose outputs may go.
fn home() -> (Sandbox, Folder, Gleaner) {
    let sandbox = Sandbox::new();
    let tree = sandbox.repository("code/shop").finished_worktree(".codex/worktrees/a1b2/shop");
    let gleaner = Gleaner::open(environment(&sandbox), None).unwrap();
    (sandbox, tree, gleaner)
}

fn session_in(tree: &Path) -> NewSession {
    let mut new = NewSession::default();
    (new.tree, new.pid) = (Some(tree.into()), Some(std::process::id()));
    new
}

fn verdict<'a>(report: &'a Report, path: &Path) -> &'a Verdict {
    &report.items.iter().find(|item| item.path == path).unwrap().verdict
}

fn holds_on(gleaner: &Gleaner, path: &Path) -> Vec<HoldKind> {
    let report = gleaner.why(path, &Request::default(), &()).unwrap();
    verdict(&report, path).holds().iter().map(|hold: &Hold| hold.kind).collect()
}

#[derive(Default)]
struct Stages(Mutex<Vec<Stage>>);

impl Observer for Stages {
    fn stage(&self, stage: Stage) {
        self.0.lock().unwrap().push(stage);
    }
}

#[test]
fn a_plan_is_shown_and_a_part_of_it_is_carried_out() {
    let _alone = alone();
    let (_sandbox, tree, gleaner) = home();
    let (request, stages) = (Request::default(), Stages::default());
    let plan = gleaner.scan(&request, &stages).unwrap();
    assert!(matches!(verdict(&plan, &tree.join("target")), Verdict::Reclaim(Proof::Regenerable)));
    assert!(stages.0.lock().unwrap().contains(&Stage::Measuring));

    let review = gleaner.review(&request, &()).unwrap();
    let items = &review.report().items;
    let target = items.iter().position(|item| item.goes() && item.path.ends_with("target"));
    let consent = Consent::to(&review.only(&[target.unwrap()]));
    let receipt = gleaner.apply(&request, Some(&consent), &()).unwrap();
    assert!(!tree.has("target") && tree.has("node_modules"));
    assert_eq!(gleaner.runs().unwrap()[0].run, receipt.run);
    assert!(gleaner.run(&receipt.run.unwrap()).unwrap().has_work());
    assert!(gleaner.plan_compaction(&request, &()).unwrap().plan().errors.is_empty());
}

#[test]
fn a_session_keeps_its_tree_from_a_pass() {
    let _alone = alone();
    let (sandbox, tree, gleaner) = home();
    let finished = sandbox.repository("code/blog").finished_worktree(".codex/worktrees/c3d4/blog");
    let id = gleaner.start_session(&session_in(&tree)).unwrap().id;
    assert!(claim_pass(gleaner.environment()) && !claim_pass(gleaner.environment()));
    gleaner.collect_unattended(&[], &()).unwrap();
    assert!(tree.has("target") && !finished.has("target"));

    assert_eq!(gleaner.add_to_session(&id, &[], &["fix".into()]).unwrap().branches, ["fix"]);
    assert_eq!(gleaner.heartbeat_session(&id).unwrap().state, SessionState::Running);
    assert!(gleaner.pause_session(&id).unwrap().paused);
    assert!(gleaner.resume_session(&id, Some(std::process::id()), &mut ()).unwrap().succeeded());
    gleaner.end_session(&id).unwrap();
    assert_eq!(gleaner.sessions().unwrap()[0].state, SessionState::Ended);
}

#[test]
fn leases_are_taken_while_the_config_has_a_mistake() {
    let _alone = alone();
    let (sandbox, tree, gleaner) = home();
    sandbox.write_config("no such = setting");
    let error = Gleaner::open(environment(&sandbox), None).err().unwrap();
    assert!(error.kind() == ErrorKind::Config && error.kind().is_bad_input());

    let leases = Leases::new(environment(&sandbox), None);
    assert!(leases.config_error().is_some());
    leases.start_session(&session_in(&tree)).unwrap();
    assert!(holds_on(&gleaner, &tree).contains(&HoldKind::Running));
}

#[test]
fn a_pin_and_a_hook_keep_a_tree() {
    let _alone = alone();
    let (_sandbox, tree, gleaner) = home();
    gleaner.pin(&tree).unwrap();
    assert!(holds_on(&gleaner, &tree).contains(&HoldKind::Pinned));
    gleaner.unpin(&tree).unwrap();
    assert!(gleaner.pins().unwrap().is_empty());

    gleaner.apply(&Request::default(), None, &()).unwrap();
    let input = serde_json::json!({"session_id": "a1", "cwd": *tree}).to_string();
    let (hook, env) = (Hook::read(input.as_bytes()).unwrap(), gleaner.environment());
    hook.start(env, Some(std::process::id())).unwrap();
    assert!(holds_on(&gleaner, &tree).contains(&HoldKind::Running));
    let notice = hook.notice(env, "gleaner").unwrap().unwrap().to_string();
    assert!(notice.contains(&format!("gleaner restore {}", quote(&*tree))));
    hook.end(env, Some(std::process::id())).unwrap();
    assert!(!holds_on(&gleaner, &tree).contains(&HoldKind::Running));
}

#[test]
fn what_went_comes_back() {
    let _alone = alone();
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("code/shop");
    let clean = shop.worktree(".codex/worktrees/a1b2/shop", None);
    let unsaved = shop.worktree(".codex/worktrees/c3d4/shop", None).write("notes.txt", "mine");
    let gleaner = Gleaner::open(environment(&sandbox), None).unwrap();
    let mut request = Request::default();
    (request.older_than, request.shelve) = (Some(Duration::ZERO), true);
    gleaner.apply(&request, None, &()).unwrap();
    assert!(!clean.exists() && !unsaved.exists());
    assert_eq!(gleaner.shelf().unwrap().entries.len(), 1);

    assert!(gleaner.restore(Some(&unsaved), &mut (), &()).unwrap().succeeded());
    assert_eq!(unsaved.read("notes.txt"), "mine");
    gleaner.undo(None, &()).unwrap();
    assert!(clean.has("package.json"));
}

#[test]
fn a_tool_adds_its_store_and_bounds_it() {
    let _alone = alone();
    let sandbox = Sandbox::new();
    let store = sandbox.folder("app").write("old.json", "{}").age(100).write("new.json", "{}");
    let config =
        "[store.app]\nroot = '~/app'\n[store.app.bucket.all]\nentries = '*.json'\nttl = '90d'";
    let added = sandbox.folder("harness").write("app.toml", config).join("app.toml");
    let gleaner =
        Gleaner::open(environment(&sandbox).adding_config(&added).unwrap(), None).unwrap();

    let mut options = BootOptions::default();
    options.dry_run = true;
    assert_eq!(gleaner.boot_store("app", options, &()).unwrap().survivors.len(), 1);
    assert!(store.has("old.json"));
    let boot = gleaner.boot_store("app", Some(50), &()).unwrap();
    assert!(boot.survivors[0].path.ends_with("new.json") && !store.has("old.json"));
    assert_eq!(gleaner.boot_store("other", None, &()).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn an_indexer_is_told_what_changed() {
    let _alone = alone();
    let (_sandbox, tree, gleaner) = home();
    let cache = gleaner.open_cache("cortex", Some(&tree), &()).unwrap();
    assert!(cache.changed_files().is_none() && cache.folder().is_dir());
    cache.finish(true).unwrap();
    tree.write("new.rs", "");
    let cache = gleaner.open_cache("cortex", Some(&tree), &()).unwrap();
    assert_eq!(std::fs::read_to_string(cache.changed_files().unwrap()).unwrap(), "new.rs\n");
}

#[test]
fn the_doctor_names_a_broken_config() {
    let _alone = alone();
    let sandbox = Sandbox::new();
    sandbox.write_config("no such = setting");
    let diagnosis = Gleaner::doctor(environment(&sandbox), None, true);
    assert!(diagnosis.failures().any(|finding| finding.check == "config"));
}
