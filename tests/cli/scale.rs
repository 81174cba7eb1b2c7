//! The scale of cost, as `--free` and `trees.budget` climb it. `keep_free.rs` has it on a short disk.

use gleaner_testkit::Folder;

use crate::store_profiles::uuid;
use crate::support::{HOUR, Home, MB};

/// An agent's tree whose `target` has 4 MB.
pub fn built(home: &Home, hours: u64) -> Folder {
    let tree = home.repository.worktree(format!(".codex/worktrees/{hours}/shop"), None);
    tree.with_outputs().fill("target/debug/app", 4 * MB).idle_for(hours * HOUR)
}

/// A debug log of Claude Code's.
pub fn log(home: &Home, number: u32, size: usize, minutes: u64) -> std::path::PathBuf {
    let (logs, name) = (home.folder(".claude/debug"), format!("{}.txt", uuid(number)));
    let then = std::time::SystemTime::now() - std::time::Duration::from_mins(minutes);
    logs.write(&name, vec![b'.'; size]).date(&name, then).join(name)
}

#[test]
fn free_takes_logs_then_outputs_then_trees_each_the_longest_idle_first() {
    let home = Home::new();
    home.repository.fill("data.bin", 2 * MB).commit("Add data");
    let [fresh, today, yesterday] = [0, 2, 30].map(|hours| built(&home, hours));
    let [new_log, old_log] =
        [(1, 5), (2, 30)].map(|(it, hours)| log(&home, it, 3 * MB, hours * HOUR));
    let left = |size| {
        home.apply(&["--free", size]);
        [old_log.exists(), yesterday.has("target"), today.has("target"), yesterday.exists()]
    };
    assert_eq!(left("3MB"), [false, true, true, true]);
    assert_eq!(left("3MB"), [false, false, true, true]);
    assert_eq!(left("3MB"), [false, false, false, true]);
    assert_eq!(left("1MB"), [false; 4]);

    let short = home.run(&["apply", "--yes", "--free", "1GB"]).stdout;
    assert!(short.contains("gleaner apply --logs") && short.contains("--older-than 0"), "{short}");
    assert!(fresh.has("target") && today.exists() && new_log.exists());
}

#[test]
fn a_large_log_goes_ten_minutes_after_its_writer() {
    let home = Home::new();
    let [written, lately, closed] =
        [(1, 30), (2, 5), (3, 15)].map(|(it, idle)| log(&home, it, 101 * MB, idle));
    let _writer = home.folder("..").occupy(&format!("exec 3>>{}", written.display()));
    home.apply(&["--free", "1GB"]);
    assert_eq!([written, lately, closed].map(|log| log.exists()), [true, true, false]);
}

#[test]
fn no_hold_is_lifted_but_a_built_in_wait() {
    let home = Home::new();
    let [pinned, used, unsaved, free] = [30, 31, 32, 33].map(|hours| built(&home, hours));
    unsaved.write("notes.txt", "mine").idle_for(32 * HOUR);
    let mine =
        home.repository.worktree("code/mine", Some("mine")).with_outputs().idle_for(30 * HOUR);
    let checkout = home.repository.with_outputs().idle_for(900 * HOUR);
    let talk = home.folder(".claude/projects/shop").fill(format!("{}.jsonl", uuid(1)), MB).age(200);
    home.run_on(&["pin"], &pinned).exits(0);
    let _user = used.occupy("");
    home.apply(&["--free", "1TB"]);
    assert!([&pinned, &used, &checkout].iter().all(|tree| tree.has("target")));
    assert!([&unsaved, &mine].iter().all(|tree| tree.has("package.json") && !tree.has("target")));
    assert!(!free.exists() && talk.read_dir().unwrap().count() == 1);
}

#[test]
fn what_the_user_has_configured_stands() {
    for (config, codex, expected) in [
        ("", "", [false, false, false]),
        ("outputs.after = '3d'", "", [true, true, false]),
        ("trees.after = '14d'", "", [false, true, false]),
        ("trees.after = 0", "", [false, true, false]),
        ("store.claude-code.bucket.debug.ttl = '9d'", "", [false, false, true]),
        ("", "desktop.worktree-auto-cleanup-enabled = false", [false, true, false]),
    ] {
        let home = Home::new();
        let (tree, log) = (built(&home, 30), log(&home, 1, MB, 30 * HOUR));
        home.write_config(config);
        home.folder(".codex").write("config.toml", codex);
        home.apply(&["--free", "1TB"]);
        assert_eq!([tree.has("target"), tree.exists(), log.exists()], expected, "{config}{codex}");
    }
}

#[test]
fn with_a_path_nothing_outside_it_goes() {
    let home = Home::new();
    let ([named, other], log) =
        ([2, 30].map(|hours| built(&home, hours)), log(&home, 1, MB, 30 * HOUR));
    home.run_on(&["apply", "--yes", "--free", "1TB"], &named).exits(0);
    assert!(
        !named.has("target") && other.has("target") && home.ordinary.has("target") && log.exists()
    );
}

#[test]
fn a_budget_takes_what_is_over_it_and_no_more() {
    let home = Home::new();
    let trees = [0, 2, 5, 9].map(|hours| built(&home, hours));
    let log = log(&home, 1, MB, 30 * HOUR);
    let left = |budget: &str| {
        home.write_config(&format!("trees.budget = '{budget}'"));
        home.run(&["watch", "--once"]).exits(0);
        trees.iter().filter(|tree| tree.has("target")).count()
    };
    assert_eq!(["18MB", "13MB", "13MB", "9MB", "1MB"].map(left), [4, 3, 3, 2, 1]);
    assert!(trees[0].has("target") && log.exists());
    assert!(home.run(&[]).exits(0).stdout.contains("over trees.budget"));
}
