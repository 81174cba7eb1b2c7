//! Where gleaner cannot see what it needs to, it keeps things, or says what it has missed.
#![cfg(target_os = "linux")]

use std::process::Command;

use gleaner_testkit::{AllOfSome, NOBODY};

use crate::doctor::Report;
use crate::shim::BLINDNESSES;
use crate::support::{Home, Json, PROGRAM, Ran};

const APPLY: [&str; 5] = ["apply", "--yes", "--json", "--older-than", "0"];

#[track_caller]
fn assert_all_stays(home: &Home, apply: &mut Command, cause: &str) -> Json {
    let before = home.ordinary.snapshot();
    let receipt = Ran::of(apply.args(APPLY)).complains(0, cause).json();
    receipt.assert_reason(home.ordinary.join("target"), "unknown");
    assert!(
        receipt.items().iter().all_of_some(|item| item["verdict"] == "keep"),
        "{:#}",
        receipt.0
    );
    before.assert_same(&home.ordinary.snapshot());
    receipt
}

#[test]
fn nothing_goes_where_the_self_check_fails_even_after_it_has_passed() {
    let home = Home::new();
    let earlier = home.tree("earlier");
    home.run_on(&APPLY, &earlier).exits(0);
    assert!(!earlier.has(""));
    home.write_config("[store.app]\nroot = '~/app'\nbucket.logs = { entries = '*', ttl = '1d' }");
    let logs = home.folder("app").write("old", "log").age(5);
    home.repository.git(["branch", "codex/landed"]);
    for (_, blindness) in BLINDNESSES {
        assert_all_stays(&home, &mut home.gleaner_with_shim(blindness), "self-check has failed");
    }
    assert!(logs.has("old") && home.branches().contains(&"codex/landed".into()));
    assert!(!home.state_folder().shell("ls -A").contains(".gleaner-"));

    Ran::of(home.gleaner_with_shim(&[]).args(APPLY)).exits(0);
    assert!(!home.ordinary.has("") && !logs.has("old"));
}

#[test]
fn a_guarded_folder_that_never_answers_is_named_and_the_rest_goes() {
    let home = Home::new();
    let elsewhere = home.repository("Documents/site").finished_worktree(".codex/worktrees/a/site");
    let silent = || home.gleaner_with_shim(&[("SILENT", "/Documents")]);
    let ran = Ran::of(silent().args(APPLY)).complains(0, "Documents: the folder does not answer");
    assert!(ran.stderr.contains("a new link in there keeps no tree"), "{}", ran.stderr);
    ran.json().assert_reason(&elsewhere, "unknown");
    assert!(elsewhere.has("target") && !home.ordinary.has(""));
    Report::of(&mut silent(), &[]).assert_fails("places", "does not answer", "answer the dialog");
}

/// Gleaner as an ordinary user, in namespaces of its own, once root has run `script` there.
fn after(home: &Home, script: &str) -> Command {
    let mut command = home.command("unshare");
    let user = format!("setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups");
    command.args(["--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-ec"]);
    command.arg(format!("{script}\n{user} \"$0\" \"$@\"")).arg(home.root().join("gleaner"));
    command
}

#[test]
#[ignore = "needs root"]
fn with_hidepid_a_tree_in_roots_container_stays() {
    let home = Home::new();
    let (tree, _point) = (home.tree("mounted"), home.folder("../app"));
    home.drop_privileges();
    let container = format!(
        "rm -f ready; mkfifo ready
         unshare --mount sh -c 'mount --bind {} app; echo >ready; exec sleep 600' >&- 2>&- &
         read _ <ready",
        tree.display()
    );
    let hidden =
        |options: &str| after(&home, &format!("mount -o remount,{options} /proc\n{container}"));
    for options in ["hidepid=1", "hidepid=2"] {
        assert_all_stays(&home, &mut hidden(options), "hidepid");
        Report::of(&mut hidden(options), &[]).assert_fails("processes", "hidepid", "gid=");
    }
    let receipt = Ran::of(hidden(&format!("hidepid=2,gid={NOBODY}")).args(APPLY)).exits(0).json();
    receipt.assert_reason(&tree, "in-use");
    assert!(tree.has("target") && !home.ordinary.has("target"));
}

#[test]
#[ignore = "needs root"]
fn a_sandbox_whose_proc_is_another_namespaces_keeps_everything() {
    let home = Home::new();
    // The inner namespace numbers its processes afresh, and is given no /proc of its own.
    let inside = || {
        let mut command = home.command("unshare");
        command.args(["--pid", "--fork", "--mount-proc", "unshare", "--pid", "--fork", PROGRAM]);
        command
    };
    assert_all_stays(&home, &mut inside(), "self-check has failed");
    Report::of(&mut inside(), &[]).assert_fails("process-folder", "cannot see", "its own /proc");
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_is_freed_after_the_part_of_the_self_check_that_needs_no_room() {
    let (_mounted, home) = crate::filesystems::home_on("ext4", 40);
    home.ordinary.fill("target/debug/big", 4 << 20).age(5);
    home.run(&["pin", "~/code/shop"]).exits(0);
    crate::filesystems::fill_up(&home.folder("full"));
    let mut blind = home.gleaner_with_shim(BLINDNESSES[0].1);
    let warnings = Ran::of(blind.args(["apply", "--yes"])).stderr;
    assert!(warnings.contains("self-check has failed") && home.ordinary.has("target/debug/big"));
    home.run(&["apply", "--yes", "-v"]).complains(0, "self-check abilities=3");
    assert!(!home.ordinary.has("target"));
}
