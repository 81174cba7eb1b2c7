//! CodeAF: `sweep.go` and `task_store.go` in `internal/session/`.

use std::fs::File;

use gleaner_testkit::Folder;
use serde_json::{Value, json};

use crate::shelf::QUICK_REBUILDS;
use crate::support::Home;

const ID: &str = "aaaa1111aaaa1111";

fn session(home: &Home, id: &str, nodes: &Value, runs: &Value) -> Folder {
    let tasks = json!({"type": "tasks", "version": 1, "seq": 9, "nodes": nodes, "runs": runs});
    home.folder(format!(".codeaf/v3/projects/-home-me-shop/{id}"))
        .write("meta.json", json!({"id": id, "lastUserAt": "2020-01-01T00:00:00Z"}).to_string())
        .write("transcript.jsonl", "{}\n")
        .write("tasks.json", tasks.to_string())
}

fn finished(home: &Home, id: &str) -> Folder {
    session(home, id, &json!([{"id": 1, "state": "done"}]), &Value::Null)
}

fn tree(home: &Home, folder: &Folder, name: &str) -> Folder {
    home.repository.worktree(folder.join("trees").join(name), None).with_outputs()
}

#[test]
fn a_row_of_runs_holds_nothing_once_the_lock_is_free_but_a_node_does() {
    let home = Home::new();
    let moving = json!([{"id": 2, "state": "running"}, {"id": 3, "state": "queued"}]);
    let stale = session(&home, ID, &json!([{"id": 1, "state": "done"}]), &moving);
    let only_rows = session(&home, "b", &Value::Null, &moving);
    let resumable = session(&home, "c", &moving, &Value::Null);
    let [of_stale, of_rows, of_resumable] =
        [&stale, &only_rows, &resumable].map(|it| tree(&home, it, "1"));
    home.age(5);
    let transcript = File::open(stale.join("transcript.jsonl")).unwrap();
    transcript.lock().unwrap();
    home.assert_tree_held(&of_stale, "running", &[]);
    transcript.unlock().unwrap();
    drop(transcript);
    home.assert_tree_held(&of_resumable, "resumable", &[]);
    assert!(!of_stale.has("target") && !of_rows.has("target"));
}

#[test]
fn however_old_a_session_is_only_the_outputs_in_its_trees_go() {
    let home = Home::new();
    let old = finished(&home, ID).write("work/notes.md", "mine").write("logs/job-1.log", "");
    old.folder("work/app").with_projects().with_outputs();
    let nameless =
        home.folder(".codeaf/v3/projects/-tmp-scratch/cccc").write("transcript.jsonl", "{}\n");
    let worktree = tree(&home, &old, "1");
    home.age(400);
    let before = old.snapshot().timeless().without(&["trees"]);
    home.apply(&["--history", "--all-trees"]);
    before.assert_same(&old.snapshot().timeless().without(&["trees"]));
    assert!(
        nameless.has("transcript.jsonl") && worktree.has("Cargo.toml") && !worktree.has("target")
    );
}

#[test]
fn resume_with_its_own_id_rebuilds_and_holds_all_of_that_sessions_trees_and_no_others() {
    let home = Home::new();
    home.write_config(QUICK_REBUILDS);
    let shared = tree(&home, &home.folder(".codeaf"), "shared");
    let nodes = json!([
        {"id": 1, "state": "done", "worktree": *shared},
        {"id": 2, "state": "done", "worktree": home.home().join(".codeaf/trees/landed")},
    ]);
    let own = session(&home, ID, &nodes, &Value::Null);
    let work = own.folder("work").with_projects().with_outputs();
    let trees = [tree(&home, &own, "1"), tree(&home, &own, "2"), shared];
    let others = tree(&home, &finished(&home, "b"), "1");
    home.age(5);
    home.apply(&[]);
    assert!(trees.iter().all(|tree| !tree.has("target")));

    let resumed = home.run(&["session", "resume", ID, "--json"]).exits(0).json();
    assert_eq!((&resumed["session"]["id"], home.state(ID)), (&json!(ID), json!("running")));
    assert!(trees.iter().all(|tree| tree.has("target") && tree.has("node_modules")));
    assert!(!others.has("target"));

    let later = tree(&home, &own, "3");
    home.age(5);
    let receipt = home.apply(&[]);
    for tree in trees.iter().chain([&later]) {
        receipt.assert_reason(tree.join("target"), "running");
    }
    home.session("end", ID).exits(0);
    home.apply(&[]).assert_reason(later.join("target"), "recent");
    home.let_days_pass(5);
    home.apply(&[]);
    assert!(!later.has("target") && work.has("target"));
    home.session("resume", ID).exits(0);
    assert!(later.has("target"));
}

#[test]
fn resume_runs_a_leases_check_in_each_tree_after_the_rebuild() {
    let home = Home::new();
    home.write_config(QUICK_REBUILDS);
    let own = finished(&home, ID);
    let untidy = tree(&home, &own, "1").write("draft.md", "mine");
    home.age(60);
    home.apply(&[]);
    assert!(!untidy.has("target"));
    let tidy = tree(&home, &own, "2");
    home.run(&["session", "start", "--id", ID, "--check", "test -f draft.md -a -d target"])
        .exits(0);
    home.session("resume", ID).complains(1, "check did not pass");
    assert!(untidy.has("draft.md") && untidy.has("target"));
    tidy.write("draft.md", "");
    assert_eq!(
        home.run(&["session", "resume", ID, "--json"]).exits(0).json()["check"]["passed"],
        true
    );
}

#[test]
fn an_id_that_is_no_sessions_name_takes_no_lease() {
    let home = Home::new();
    finished(&home, ID);
    for id in ["bbbb2222bbbb2222", "..", ".", &format!("{ID}/"), &format!("../-home-me-shop/{ID}")]
    {
        home.session("resume", id).complains(2, "there is no session");
    }
    assert!(home.sessions().is_empty());
}
