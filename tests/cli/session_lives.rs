//! Leases as harnesses really take them: early, bit by bit, through shells, and with a broken config.

use crate::support::{Home, PROGRAM, Ran};

const NO_WAIT: &[&str] = &["--older-than", "0"];

#[test]
fn a_lease_holds_a_tree_that_is_made_after_it_and_lets_it_go_at_the_end() {
    let home = Home::new();
    let start = ["session", "start", "--id", "a", "--tree", "~/jobs/new/shop", "--branch", "fix"];
    home.run(&start).exits(0);
    let tree = home.repository.worktree("jobs/new/shop", Some("fix")).with_outputs().age(40);
    home.assert_tree_held(&tree, "running", NO_WAIT);
    home.session("end", "a").exits(0);
    let receipt = home.apply(NO_WAIT);
    assert!(!tree.has(".git"), "{:#}", receipt.item(&tree));
    assert_eq!(receipt.branch("fix")["outcome"], "removed");
}

#[test]
fn a_session_that_never_made_its_tree_does_not_hand_over_a_later_folder_of_that_name() {
    let home = Home::new();
    home.run(&["session", "start", "--id", "a", "--tree", "~/mine"]).exits(0);
    home.session("end", "a").exits(0);
    let mine = home.folder("mine").with_projects().with_outputs().age(40);
    home.session("end", "a").exits(0);
    home.apply(NO_WAIT);
    assert!(mine.has("target"));
}

#[test]
fn a_session_gains_trees_and_branches() {
    let home = Home::new();
    home.run(&["session", "start", "--id", "a"]).exits(0);
    let add = |more: &[&str]| home.run(&[&["session", "add", "a"], more].concat());
    let first = home.tree("first");
    home.repository.git(["branch", "codex/held"]);
    for name in ["first", "second", "first"] {
        add(&["--tree", &format!("~/.codex/worktrees/{name}/shop")]).exits(0);
    }
    add(&["--branch", "refs/heads/codex/held", "--branch", "codex/held"]).exits(0);
    add(&[]).complains(2, "--tree");
    let second = home.tree("second");
    let session = &home.sessions()[0];
    assert_eq!(session["trees"], serde_json::json!([first.to_str(), second.to_str()]));
    assert_eq!(session["branches"], serde_json::json!(["codex/held"]));
    home.assert_tree_held(&first, "running", NO_WAIT);
    home.assert_tree_held(&second, "running", NO_WAIT).assert_branch("codex/held", "running");

    home.session("end", "a").exits(0);
    add(&["--branch", "late"]).complains(1, "has ended");
    home.apply(NO_WAIT);
    assert!(!first.has(".git") && !second.has(".git"));
}

#[test]
fn trees_that_cannot_be_read_hold_everything_until_the_session_ends() {
    let home = Home::new();
    let id = home.start(&home.tree("first"), &[]);
    home.ledger().execute("UPDATE sessions SET more_trees = '[{'", []).unwrap();
    home.run(&["apply", "--yes"]).complains(0, "cannot read the trees of session");
    assert!(home.ordinary.has("target"));
    home.session("end", &id).exits(0);
    home.apply(NO_WAIT);
}

#[test]
fn a_mistake_in_the_config_costs_no_lease() {
    let home = Home::new();
    let tree = home.tree("a");
    home.write_config("kep = []");
    for line in [
        "start --id a",
        "add a --tree ~/.codex/worktrees/a/shop",
        "heartbeat a",
        "pause a",
        "list",
        "start --id b",
        "end b",
        "run -- true",
    ] {
        Ran::of(home.gleaner().arg("session").args(line.split(' ')))
            .complains(0, "config.toml, line 1");
    }
    home.session("resume", "a").complains(2, "config.toml, line 1");
    home.write_config("");
    home.assert_tree_held(&tree, "resumable", NO_WAIT);
}

#[test]
fn a_lease_outlives_the_shell_that_it_was_taken_through() {
    let home = Home::new();
    let start = format!("{PROGRAM} session start");
    // macOS has no `timeout`.
    let wrapper = if cfg!(target_os = "linux") { "timeout 600" } else { "" };
    for (shell, line) in [
        ("sh", format!("{start}; true")),
        ("bash", format!("id=$({start} | cat); echo $id")),
        ("sh", format!("{wrapper} sh -c '{start} && true'; true")),
    ] {
        let ran = Ran::of(home.command(shell).args(["-c", &line])).exits(0);
        assert_eq!((home.state(ran.stdout.trim()), &*ran.stderr), ("running".into(), ""), "{line}");
        assert_eq!(home.sessions().last().unwrap()["pid"], std::process::id());
    }
}

#[test]
fn a_script_holds_its_own_lease_and_is_told_so() {
    let home = Home::new();
    let script = format!("id=$({PROGRAM} session start --id a | cat)\necho $$\n");
    home.folder("..").write("harness.sh", script);
    let ran = Ran::of(home.command("bash").arg("harness.sh")).complains(0, "--pid $$");
    assert_eq!(home.sessions()[0]["pid"].to_string(), ran.stdout.trim());
    assert_eq!(home.state("a"), "resumable");
    home.session("heartbeat", "a").complains(0, "counts as crashed");
}
