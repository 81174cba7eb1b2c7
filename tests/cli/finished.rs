//! Trees whose work is over do not wait for days, and no other tree passes for one.

use std::time::{SystemTime, UNIX_EPOCH};

use gleaner_testkit::Folder;

use crate::support::{HOUR, Home, MB};

/// Dates the whole home so far back, but for the ordinary tree, which must go in each test.
fn after(home: &Home, minutes: u64) {
    home.folder("..").idle_for(minutes);
    home.ordinary.idle_for(5 * 24 * HOUR);
}

fn with_outputs<'t>(trees: &[&'t Folder]) -> Vec<&'t str> {
    let kept = trees.iter().filter(|tree| tree.has("target"));
    kept.map(|tree| tree.file_name().unwrap().to_str().unwrap()).collect()
}

#[test]
fn landed_work_loses_its_outputs_in_an_hour_and_its_tree_and_branch_in_a_day() {
    let home = Home::new();
    let work = |name: &str| home.claudes_tree(name).write(name, name).commit(name);
    let [merged, picked, unlanded] = ["merged", "picked", "unlanded"].map(work);
    let detached = home.repository.worktree(".codex/worktrees/d/detached", None).with_outputs();
    let commit = detached.write("detached", "work").commit("Work").git(["rev-parse", "HEAD"]);
    let squashed = home.landed_tree("squashed");
    home.repository.shell(&format!(
        "git merge -q --no-ff -m Merge worktree-merged; git cherry-pick worktree-picked
         git merge -q --squash {commit}; git commit -qm Squash"
    ));
    let trees = [&merged, &picked, &squashed, &detached, &unlanded];

    after(&home, 50);
    home.apply(&[]);
    assert_eq!(with_outputs(&trees).len(), 5);
    after(&home, 70);
    home.apply(&[]).assert_outcome(squashed.join("target"), "removed", "work has landed");
    assert_eq!(with_outputs(&trees), ["unlanded"]);
    after(&home, 23 * HOUR);
    home.apply(&[]);
    assert!(trees.iter().all(|tree| tree.exists()));

    after(&home, 25 * HOUR);
    home.run(&["watch", "--once"]).exits(0);
    assert_eq!(trees.map(|tree| tree.exists()), [false, false, false, false, true]);
    let branches = home.repository.git(["branch", "--format=%(refname:short)"]);
    assert_eq!(branches, "main\nworktree-unlanded");
    home.run(&["undo", "--yes"]).exits(0);
    assert!(squashed.has("squashed.js") && detached.has("detached"));
}

#[test]
fn a_tree_that_had_no_work_or_has_begun_more_is_not_finished() {
    let home = Home::new();
    let [empty, pulled, rebased, reset] =
        ["empty", "pulled", "rebased", "reset"].map(|name| home.claudes_tree(name));
    let [done, edited, drafted, committed, switched, staged] =
        ["done", "edited", "drafted", "committed", "switched", "staged"]
            .map(|it| home.landed_tree(it));
    pulled.git(["merge", "-q", "main"]);
    rebased.git(["rebase", "-q", "main"]);
    reset.git(["reset", "-q", "--hard", "main"]);
    committed.write("more.js", "more").commit("More");
    switched.git(["switch", "-qc", "worktree-next", "main"]);
    staged.write("next.js", "next").git(["add", "next.js"]);
    edited.write("edited.js", "again");
    after(&home, 30 * HOUR);
    drafted.write("next.js", "next").idle_for(29 * HOUR);

    let others =
        [&empty, &pulled, &rebased, &reset, &edited, &drafted, &committed, &switched, &staged];
    for tree in others {
        let why = home.run_on(&["why"], tree).exits(0).stdout;
        assert!(!why.contains("is finished") && !why.contains("has landed:"), "{why}");
    }
    home.apply(&[]);
    assert_eq!(with_outputs(&others).len(), others.len(), "{:?}", with_outputs(&others));
    assert!(!done.exists());
}

#[test]
fn an_uncommitted_change_counts_once_a_base_has_received_all_of_it() {
    let home = Home::new();
    let change = |tree: &Folder| {
        tree.write("src/main.rs", "fn main() { run() }\n").write("run.rs", "fn run() {}\n")
    };
    let [whole, part] = ["whole", "part"].map(|name| change(&home.claudes_tree(name)));
    part.write("more.rs", "fn more() {}\n");
    change(&home.repository).commit("Take the change over");

    after(&home, 2 * HOUR);
    home.apply(&[]).assert_outcome(
        whole.join("target"),
        "removed",
        "uncommitted change is in main",
    );
    after(&home, 25 * HOUR);
    home.apply(&[]);
    assert!(!whole.exists() && part.has("target"));
    home.run_on(&["restore", "--no-rebuild"], &whole).exits(0);
    assert_eq!(whole.git(["status", "--short"]), " M src/main.rs\n?? run.rs");
}

#[test]
fn a_harness_can_say_so_but_ending_a_session_does_not() {
    let home = Home::new();
    let [called, ended, taken_up] = ["called", "ended", "taken-up"].map(|it| home.claudes_tree(it));
    for (tree, options) in
        [(&called, &["--finished"][..]), (&ended, &[]), (&taken_up, &["--finished"])]
    {
        let pid = std::process::id().to_string();
        let id = home.run_on(&["session", "start", "--pid", &pid, "--tree"], tree).exits(0).stdout;
        home.run(&[&["session", "end", id.trim()], options].concat()).exits(0);
    }
    std::thread::sleep(std::time::Duration::from_millis(20));
    taken_up.write("src/main.rs", "fn main() { more() }");
    let plan = home.scan(&[]);
    let hours_left = |tree: &Folder| {
        let due = plan.item(tree.join("target"))["due"].as_str().unwrap();
        let left = due.parse::<jiff::Timestamp>().unwrap().duration_since(jiff::Timestamp::now());
        (left.as_mins() + 30) / 60
    };
    assert_eq!([&called, &ended, &taken_up].map(hours_left), [1, 72, 72]);
}

#[test]
fn archiving_counts_if_it_covers_every_thread_and_was_the_last_thing_to_happen() {
    let home = Home::new();
    let [archived, open, mixed, used_since] =
        ["archived", "open", "mixed", "used-since"].map(|name| {
            home.repository.worktree(format!(".codex/worktrees/1/{name}"), None).with_outputs()
        });
    let database =
        rusqlite::Connection::open(home.folder(".codex").join("state_5.sqlite")).unwrap();
    database.execute_batch("CREATE TABLE threads (id, cwd, archived, archived_at)").unwrap();
    let now =
        i64::try_from(SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()).unwrap();
    let threads = [
        (&archived, Some(2)),
        (&open, None),
        (&mixed, Some(2)),
        (&mixed, None),
        (&used_since, Some(4)),
    ];
    for (id, (tree, hours_ago)) in threads.into_iter().enumerate() {
        let row = (
            id.to_string(),
            tree.to_str(),
            hours_ago.is_some(),
            hours_ago.map(|it| now - it * 3600),
        );
        database.execute("INSERT INTO threads VALUES (?, ?, ?, ?)", row).unwrap();
    }
    drop(database);
    after(&home, 3 * HOUR);
    home.apply(&[]);
    assert_eq!(
        with_outputs(&[&archived, &open, &mixed, &used_since]),
        ["open", "mixed", "used-since"]
    );
}

#[test]
fn a_hand_made_tree_keeps_its_outputs_for_a_day_and_stays() {
    let home = Home::new();
    let tree = home.repository.worktree("code/hotfix", Some("hotfix")).with_outputs();
    tree.write("fix.js", "fix").commit("Fix");
    home.repository.git(["merge", "-q", "hotfix"]);
    for (hours, has_outputs) in [(23, true), (25, false)] {
        after(&home, hours * HOUR);
        home.apply(&[]);
        assert!(tree.has("fix.js") && tree.has("target") == has_outputs);
    }
    home.apply(&["--all-trees"]);
    assert!(!tree.exists());
}

#[test]
fn a_few_ignored_files_go_onto_the_shelf_and_anything_else_holds_the_tree() {
    let home = Home::new();
    let [small, large, draft] = ["small", "large", "draft"].map(|name| home.landed_tree(name));
    small.write(".env", "KEY=mine");
    large.fill(".env", 2 * MB);
    draft.write(".env", "KEY=mine").write("NOTES.md", "mine");
    let unfinished = home.claudes_tree("unfinished").write(".env", "KEY=mine");
    after(&home, 20 * 24 * HOUR);
    home.apply(&[]).assert_reason(&small, "shelved");
    assert!(!small.exists() && !home.has_branch("worktree-small"));
    assert!(
        [&large, &draft, &unfinished].iter().all(|tree| tree.has(".env") && !tree.has("target"))
    );
    home.run_on(&["restore", "--no-rebuild"], &small).exits(0);
    assert_eq!(small.read(".env"), "KEY=mine");
}

#[test]
fn dropping_by_age_clears_out_leftovers_and_no_other_work() {
    let home = Home::new();
    home.landed_tree("leftovers").write(".env", "KEY=mine");
    let draft = home.landed_tree("draft").write("NOTES.md", "mine");
    let reset = home.claudes_tree("reset").write("first.js", "first").commit("First try");
    reset.git(["reset", "-q", "--hard", "main"]);
    reset.write("second.js", "second").commit("Second try").write(".env", "KEY=mine");
    home.repository.git(["merge", "-q", "worktree-reset"]);
    after(&home, 25 * HOUR);
    home.apply(&[]);
    assert!(!reset.exists());
    home.run_on(&["remove", "--yes"], &draft).exits(0);
    let on_the_shelf = |age| {
        home.run(&["shelf", "drop", "--yes", "--older-than", age]).exits(0);
        home.run(&["shelf", "--json"]).exits(0).json()["entries"].as_array().unwrap().len()
    };
    assert_eq!(["1d", "0"].map(on_the_shelf), [3, 2]);
    home.run_on(&["restore", "--no-rebuild"], &draft).exits(0);
    assert_eq!(draft.read("NOTES.md"), "mine");
}

#[test]
fn a_wait_that_the_user_has_configured_wins() {
    for (config, expected) in [
        ("", [false, false]),
        ("outputs.after = '3d'", [true, true]),
        ("trees.after = '14d'", [false, true]),
        ("trees.shelve = false", [false, true]),
        ("trees.shelve_after = '9d'", [false, true]),
        (
            "outputs.after = '4d'\noutputs.finished_after = '2h'\ntrees.finished_after = '3d'",
            [false, true],
        ),
        // These are the changelog's lines for the old waits.
        ("[outputs]\nfinished_after = 'off'\n[trees]\nfinished_after = 'off'", [true, true]),
    ] {
        let home = Home::new();
        let tree = home.landed_tree("done").write(".env", "KEY=mine");
        home.write_config(config);
        after(&home, 48 * HOUR);
        home.apply(&[]);
        assert_eq!([tree.has("target"), tree.exists()], expected, "{config}");
    }
}

#[test]
fn every_other_hold_stands() {
    let home = Home::new();
    let [used, pinned, locked, free] =
        ["used", "pinned", "locked", "free"].map(|it| home.landed_tree(it));
    home.run_on(&["pin"], &pinned).exits(0);
    locked.git(["worktree", "lock", "."]);
    let _user = used.occupy("");
    after(&home, 48 * HOUR);
    home.apply(&[]);
    assert_eq!(with_outputs(&[&used, &pinned, &locked, &free]), ["used", "pinned", "locked"]);
}

#[test]
fn a_pass_that_skips_the_unchanged_still_sees_work_land() {
    let home = Home::new();
    let tree = home.claudes_tree("task").write("task.js", "work").commit("Work");
    after(&home, 2 * HOUR);
    for _ in 0..2 {
        home.run(&["watch", "--once"]).exits(0);
    }
    assert!(tree.has("target"));
    home.repository.shell("git merge -q --squash worktree-task; git commit -qm Squash");
    home.run(&["watch", "--once"]).exits(0);
    assert!(!tree.has("target"));
}

#[test]
fn a_branch_is_a_new_beginning_if_it_was_made_after_the_landing() {
    let home = Home::new();
    let [pushed, next] =
        ["pushed", "next"].map(|name| home.claudes_tree(name).write(name, name).commit(name));
    let switch = |tree: &Folder, hours: i64| {
        let then = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs().cast_signed()
            - hours * 3_600;
        tree.shell(&format!("GIT_COMMITTER_DATE='@{then} +0000' git switch -qc feature-{hours}"));
    };
    switch(&pushed, 5);
    home.repository.shell("git merge -q --no-ff --no-edit worktree-pushed worktree-next");
    switch(&next, 3);
    after(&home, 4 * HOUR);
    home.apply(&[]);
    assert_eq!(with_outputs(&[&pushed, &next]), ["next"]);
}
