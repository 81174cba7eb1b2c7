//! Removal: what is left behind, plans, and runs that are cut short.

use std::process::Stdio;

use gleaner_testkit::{AllOfSome, Background, Folder};

use crate::support::{Home, Json, Ran};

fn save_plan(home: &Home, plan: &Json) {
    home.folder("..").write("plan.json", plan.to_string());
}

#[test]
fn a_dry_run_changes_no_byte_and_no_mtime() {
    let home = Home::new();
    home.ordinary
        .write("dist/x.js", "")
        .write("src/main.rs", "// edited, so that git would refresh its index");
    home.run_on(&["pin"], home.tree("pinned")).exits(0);
    home.age(5);
    let before = home.folder("..").snapshot();
    assert!(home.scan(&["--checkouts"]).total("reclaimable_bytes") > 0);
    home.run_on(&["why"], &home.ordinary).exits(0);
    home.run(&["log"]).exits(0);
    home.run(&["config"]).exits(0);
    before.assert_same(&home.folder("..").snapshot());
}

#[test]
fn apply_takes_the_outputs_and_leaves_every_other_byte_and_mtime() {
    let home = Home::new();
    home.ordinary
        .write(".env", "KEY=1")
        .write("notes.md", "mine")
        .write("package.json", r#"{"workspaces": ["web"]}"#)
        .write("web/package.json", "{}")
        .write("web/node_modules/x/package.json", "");
    home.folder(".local/state");
    home.age(5);
    let gone = ["node_modules", "target", "web/node_modules"]
        .map(|name| format!(".codex/worktrees/0000/shop/{name}"));
    let snapshot = || home.folder("").snapshot().without(&gone).without(&[".local/state"]);
    let before = snapshot();
    let receipt = home.apply(&[]);
    before.assert_same(&snapshot());
    assert_eq!(receipt["mode"], "receipt");
    receipt.assert_outcome(home.ordinary.join("web/node_modules"), "removed", "npm ci rebuilds it");
    assert!(home.apply(&[]).items().iter().all_of_some(|item| item["verdict"] == "keep"));
}

#[test]
fn the_log_keeps_each_receipt() {
    let home = Home::new();
    let receipt = home.apply(&[]);
    home.apply(&[]);
    assert_eq!(home.run(&["log", "--json"]).json()["runs"].as_array().unwrap().len(), 2);
    let logged = home.run(&["log", "--json", receipt["run"].as_str().unwrap()]).exits(0).json();
    assert_eq!(
        logged.item(home.ordinary.join("target")),
        receipt.item(home.ordinary.join("target"))
    );
    assert_eq!(logged["totals"], receipt["totals"]);
    home.run(&["log", "7"]).complains(2, "there is no run 7");
}

#[test]
fn with_no_terminal_and_no_yes_nothing_changes() {
    let home = Home::new();
    home.run(&["apply"]).complains(2, "--yes");
    assert!(home.ordinary.has("target") && !home.folder("").has(".local"));
    home.apply(&[]);
    home.run(&["apply"]).complains(2, "--yes");
}

#[test]
fn an_option_before_the_command_is_refused_and_not_ignored() {
    let home = Home::new();
    home.run(&["--older-than", "30d", "apply", "--yes"]).complains(2, "after the command");
    assert!(home.ordinary.has("target"));
}

#[test]
fn what_changed_since_the_plan_is_skipped() {
    let home = Home::new();
    let [edited, pinned, entered, replaced, swapped, gone] =
        ["edited", "pinned", "entered", "replaced", "swapped", "gone"].map(|name| home.tree(name));
    save_plan(&home, &home.scan(&["--older-than", "0"]));

    edited.write("src/main.rs", "// more");
    home.run_on(&["pin"], &pinned).exits(0);
    let _process = entered.occupy("");
    replaced.remove("target").with_outputs().age(5);
    let outside = home.folder("../outside").with_outputs();
    swapped.remove("target").symlink("target", outside.join("target")).age(5);
    gone.remove("target").age(5);
    let unplanned = home.tree("unplanned");

    let receipt = home.apply(&["--plan", "plan.json", "--older-than", "0"]);
    receipt.assert_outcome(edited.join("target"), "skipped", "changed after the plan");
    receipt.assert_outcome(pinned.join("target"), "skipped", "pinned");
    receipt.assert_outcome(entered.join("target"), "skipped", "in-use");
    receipt.assert_outcome(replaced.join("target"), "skipped", "names something else");
    receipt.assert_outcome(swapped.join("target"), "skipped", "is gone");
    receipt.assert_outcome(gone.join("target"), "skipped", "is gone");
    for tree in [edited, pinned, entered, replaced, swapped, unplanned, outside] {
        assert!(tree.has("target/debug/shop"), "{}", tree.display());
    }
}

#[test]
fn a_plan_only_narrows() {
    let home = Home::new();
    let (spared, recent) = (home.tree("spared"), home.tree("recent").write("today", ""));
    let mut plan = home.scan(&["--older-than", "0"]);
    let items = plan.0["items"].as_array_mut().unwrap();
    items.retain(|item| item["tree"] != spared.to_str().unwrap());
    items.push(serde_json::json!({"kind": "output", "path": home.ordinary.join("src"), "verdict": "reclaim"}));
    save_plan(&home, &plan);
    let receipt = home.apply(&["--plan", "plan.json"]);
    receipt.assert_outcome(recent.join("target"), "skipped", "--older-than");
    assert!(spared.has("target") && recent.has("target") && home.ordinary.has("src"));
}

#[test]
fn a_plan_brings_its_paths_and_may_have_been_saved_by_any_editor() {
    let home = Home::new();
    let far = home.repository("../far").finished_worktree("../far-tree");
    let text = home.run(&["--json", "far"]).stdout;
    home.folder("..").write("plan.json", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    home.run(&["apply", "--yes", "--plan", "plan.json"]).exits(0);
    assert!(!far.has("target") && home.ordinary.has("target"));
}

#[test]
fn a_long_plan_is_read_wherever_its_letters_fall() {
    let home = Home::new();
    let text = home.run(&["--json"]).stdout;
    for indent in ["", " "] {
        let note = format!(r#"{indent}{{"note": "{}","#, "é".repeat(100_000));
        home.folder("..").write("plan.json", text.replacen('{', &note, 1));
        let ran = home.run(&["apply", "--dry-run", "--json", "--plan", "plan.json"]).exits(0);
        ran.json().assert_reason(home.ordinary.join("target"), "regenerable");
    }
}

#[test]
fn a_bad_plan_or_path_names_its_cause_and_deletes_nothing() {
    let home = Home::new();
    let good = home.run(&["--json"]).stdout;
    for (text, cause) in [
        ("", "EOF"),
        (&good[..good.len() / 2], "EOF"),
        ("24 MB can be freed", "line 1"),
        (r#"{"schema": 2, "mode": "plan", "items": []}"#, "schema is 2"),
        (r#"{"items": {"of": "another form"}, "schema": 2, "mode": "plan"}"#, "schema is 2"),
        (r#"{"schema": 1, "mode": "receipt", "items": []}"#, "it is a receipt"),
        (r#"{"schema": 1, "mode": "plan"}"#, "items"),
        (
            r#"{"schema": 1, "mode": "plan", "items": [{"kind": "output", "path": "target", "verdict": "reclaim"}]}"#,
            "absolute",
        ),
    ] {
        home.folder("..").write("plan.json", text);
        home.run(&["apply", "--yes", "--plan", "plan.json"]).complains(2, cause);
    }
    let wide =
        format!("\u{feff}{good}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    home.folder("..").write("plan.json", wide);
    home.run(&["apply", "--yes", "--plan", "plan.json"]).complains(2, "not saved as UTF-8");
    home.folder("..").shell("mkfifo pipe");
    home.run(&["apply", "--yes", "--plan", "pipe"]).complains(2, "not a regular file");
    home.run(&["apply", "--yes", "--plan", "absent"]).complains(2, "No such file");
    home.run(&["apply", "--yes", "home", "absent"]).complains(2, "absent: No such file");
    home.run(&["apply", "--yes", "plan.json/below"]).complains(2, "Not a directory");
    home.run(&["apply", "--yes", ""]).exits(2);
    home.run(&["apply", "--yes", "--older-than", "3"]).complains(2, "no unit");
    home.run(&["apply", "--yes", "--only", "everything"]).complains(2, "possible values");
    Ran::of(home.gleaner().env("HOME", "").args(["apply", "--yes"])).complains(2, "HOME");
    assert!(home.ordinary.has("target") && !home.folder("").has(".local"));
}

#[test]
fn free_stops_at_its_goal_and_takes_the_longest_idle_first() {
    let home = Home::new();
    let newer = home.tree("newer");
    home.repository.age(9);
    home.ordinary.age(9);
    home.apply(&["--free", "120 kB"]).assert_reason(newer.join("target"), "within-limits");
    assert!(newer.has("target") && newer.has("node_modules"));
}

#[test]
fn free_says_what_holds_the_rest_when_it_falls_short() {
    let home = Home::new();
    let pinned = home.tree("pinned").fill("target/big", 900_000).age(5);
    home.tree("recent").write("today.txt", "");
    home.run_on(&["pin"], &pinned).exits(0);
    assert!(home.scan(&["--free", "1kB"])["shortfall"].is_null());
    let screen = home.run(&["--free", "20GB"]).exits(0).stdout;
    assert!(
        home.redacted(&screen)
            .contains("short of [size]\nThe rest is held: [size] pinned, [size] recent."),
        "{screen}"
    );
    let receipt = home.apply(&["--free", "20GB"]);
    assert_eq!(receipt["shortfall"]["bytes"], 20_000_000_000 - receipt.total("reclaimable_bytes"));
    assert_eq!(receipt["shortfall"]["held"][0]["hold"], "pinned");
}

#[test]
fn free_does_not_count_on_a_cache_whose_tree_it_spares() {
    let home = Home::new();
    let marker = serde_json::json!({"project_root": home.ordinary.to_str()}).to_string();
    let cache = home
        .folder(".cache/cortex/code-graphs/shop")
        .write("cortex-root.json", marker)
        .fill("graph", 900_000);
    home.age(20);
    home.scan(&[]).assert_reason(&cache, "orphaned");
    assert!(home.apply(&["--free", "110kB"]).total("reclaimable_bytes") >= 110_000);
    assert!(cache.exists());
}

fn graves(folder: &Folder) -> String {
    folder.shell("find . -name '.gleaner-grave-*' -prune")
}

fn crowded_tree(home: &Home, name: &str) -> Folder {
    let tree = home.tree(name);
    for file in 0..1_500 {
        tree.write(format!("node_modules/{}/{file}.js", file % 50), "");
    }
    tree.age(5)
}

#[test]
fn killed_while_deleting_every_item_is_whole_or_absent_and_the_next_run_finishes() {
    let home = Home::new();
    let tree = crowded_tree(&home, "crowded");
    let whole = tree.folder("node_modules").snapshot();
    let run = Background::spawn(home.gleaner().args(["apply", "--yes"]).stdout(Stdio::null()));
    while tree.has("node_modules") && tree.has("target") {
        std::hint::spin_loop();
    }
    drop(run);
    if tree.has("node_modules") {
        whole.assert_same(&tree.folder("node_modules").snapshot());
    }
    assert_eq!(tree.git(["status", "--porcelain"]), "");
    // A kill between a rename and the mtime's repair leaves the tree looking recent.
    home.apply(&["--older-than", "0", "--only", "output"]);
    assert!(!tree.has("node_modules"));
    assert_eq!(graves(&home.folder("")), "");
}

#[test]
fn a_folder_that_only_has_a_graves_name_stays() {
    let home = Home::new();
    let lookalikes = [
        home.repository.folder(".git"),
        home.folder(".local/state/gleaner"),
        home.folder(".codex/worktrees/0000"),
    ];
    for yard in &lookalikes {
        yard.write(".gleaner-grave-1-1/mine.txt", "");
    }
    home.age(5);
    home.apply(&[]);
    assert!(lookalikes.iter().all(|yard| yard.has(".gleaner-grave-1-1/mine.txt")));
}

#[test]
fn two_runs_at_once_remove_each_item_once() {
    let home = Home::new();
    crowded_tree(&home, "crowded");
    let apply = || {
        home.gleaner()
            .args(["apply", "--yes", "--json"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let removed = [apply(), apply()].map(|run| {
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success());
        Json(serde_json::from_slice(&output.stdout).unwrap()).going_under(home.home()).len()
    });
    assert!(removed == [4, 0] || removed == [0, 4], "{removed:?}");
}

#[test]
fn an_output_that_cannot_be_moved_fails_whole_and_the_rest_still_goes() {
    let home = Home::new();
    let tree = home.tree("sealed").chmod("", 0o555);
    home.drop_privileges();
    let receipt = home.run(&["apply", "--yes", "--json"]).exits(1).json();
    receipt.assert_outcome(tree.join("target"), "failed", "Permission denied");
    assert!(tree.has("target/debug/shop") && !home.ordinary.has("target"));
    assert!(receipt.total("reclaimable_bytes") < 200_000);
}
