//! A git that hangs, fails, or outlives the run that started it.

use std::process::{Command, Stdio};

use gleaner_testkit::{Background, Folder, is_long_run, succeed};

use crate::store_profiles::uuid;
use crate::support::{Home, Ran, eventually};

/// Gleaner, with a git that runs `script` first.
pub fn with_git(home: &Home, script: &str) -> Command {
    let real = home.folder("").shell("command -v git");
    let bin = home.folder("../bin").script("git", &format!("{script}\nexec {real} \"$@\""));
    let mut command = home.gleaner();
    command.env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
    command
}

/// A plain copy, whose outputs go without git.
fn copy(home: &Home) -> Folder {
    home.folder(".codex/worktrees/copy/shop").with_projects().with_outputs().age(5)
}

#[test]
fn a_git_that_hangs_keeps_what_needs_it_and_the_rest_goes() {
    let home = Home::new();
    let copy = copy(&home);
    let mut gleaner = with_git(&home, "exec sleep 1000");
    let receipt =
        Ran::of(gleaner.args(["apply", "--yes", "--json"]).env("GLEANER_GIT_TIMEOUT", "1s"))
            .exits(0)
            .json();
    receipt.assert_reason(home.ordinary.join("target"), "unknown");
    assert!(
        receipt.item(home.ordinary.join("target"))["detail"].to_string().contains("did not answer")
    );
    assert!(home.ordinary.has("target") && !copy.has("target"));
}

#[test]
fn ctrl_c_does_not_wait_for_a_git_that_hangs() {
    let home = Home::new();
    let mut gleaner = with_git(&home, "touch ~/hanging; exec sleep 1000");
    let mut running = Background::spawn(
        gleaner.args(["apply", "--yes"]).env("GLEANER_GIT_TIMEOUT", "1h").stderr(Stdio::null()),
    );
    eventually("git hangs", || home.folder("").has("hanging"));
    succeed(home.command("kill").args(["-INT", &running.pid().to_string()]));
    eventually("gleaner stops", || running.child().try_wait().unwrap().is_some());
    assert!(home.ordinary.has("target"));
}

#[test]
fn a_tree_that_comes_of_age_during_the_survey_waits_for_the_next() {
    let home = Home::new();
    home.repository
        .symlink("node_modules", home.ordinary.join("node_modules"))
        .git(["branch", "codex/a"]);
    let almost =
        std::time::SystemTime::now() - gleaner_testkit::DAY * 3 + std::time::Duration::from_secs(1);
    home.ordinary.date("src/main.rs", almost);
    Ran::of(
        with_git(&home, "case $* in *for-each-ref*) sleep 1.5;; esac").args(["apply", "--yes"]),
    )
    .exits(0);
    assert!(home.ordinary.has("node_modules"));
}

#[test]
fn whichever_call_of_git_fails_nothing_unsaved_goes_and_undo_returns_the_rest() {
    // Outright; after saying half; and after doing its work.
    let failures = ["exit 128", "$real \"$@\" | head -c 30; kill -9 $$", "$real \"$@\"; exit 128"];
    let verbs = [
        "ls-files",
        "cat-file",
        "for-each-ref",
        "rev-list",
        "log",
        "config",
        "diff-tree",
        "check-ignore",
        "pack-objects",
        "update-ref",
    ];
    let cases = verbs.iter().enumerate().flat_map(|(index, verb)| {
        failures
            .iter()
            .enumerate()
            .filter(move |(its, _)| is_long_run() || *its == (index + 2) % 3)
            .map(move |(_, failure)| (verb, failure))
    });
    for (verb, failure) in cases {
        println!("{verb}: {failure}");
        let home = Home::new();
        let [landed, unlanded] = ["landed", "unlanded"].map(|name| {
            home.repository
                .worktree(format!(".codex/worktrees/{name}/shop"), Some(&format!("codex/{name}")))
                .write(name, "")
                .commit(name)
        });
        home.repository.shell("git merge -q --squash codex/landed; git commit -qm Squash");
        home.ordinary
            .write(".env", "mine")
            .write("node_modules/patched.js", "")
            .shell("git add -f node_modules/patched.js");
        let copy = copy(&home);
        home.age(20);
        let refs = home.repository.git(["for-each-ref"]);

        let script = format!(
            "real=$(PATH='{}' command -v git); case \" $* \" in *' {verb} '*) {failure};; esac",
            std::env::var("PATH").unwrap()
        );
        let ran = Ran::of(with_git(&home, &script).args(["apply", "--yes"]));
        assert!(matches!(ran.code, Some(0 | 1)), "{}", ran.stderr);
        assert!(
            !copy.has("target")
                && home.ordinary.has(".env")
                && home.ordinary.has("node_modules/patched.js")
        );
        assert!(home.repository.git(["branch"]).contains("codex/unlanded"));
        home.run(&["undo", "--yes", "1"]).exits(0);
        assert_eq!(home.repository.git(["for-each-ref"]), refs);
        assert!(landed.has("landed") && unlanded.has("unlanded"));
    }
}

/// Branches whose squashed commits only the attic can bring back.
fn squashed(home: &Home, names: &[&str]) -> String {
    for name in names {
        home.repository.git(["switch", "-qc", &format!("codex/{name}"), "main"]);
        home.repository.write(name, "").commit(name).shell(&format!(
            "git switch -q main; git merge -q --squash codex/{name}; git commit -qm Squash"
        ));
    }
    home.repository.git(["for-each-ref"])
}

fn is_collecting(home: &Home) -> bool {
    std::fs::File::open(home.state_folder().join("collector.lock")).unwrap().try_lock().is_err()
}

const BRANCHES: [&str; 7] = ["apply", "--yes", "--json", "--older-than", "0", "--only", "branch"];

#[test]
fn the_next_run_waits_for_a_git_that_outlived_the_last() {
    let home = Home::new();
    let refs = squashed(&home, &["a"]);
    let orphan = "case $* in *update-ref*) cat >~/input; exec <~/input; kill -9 $PPID
        while [ ! -e ~/go ]; do sleep 0.05; done;; esac";
    with_git(&home, orphan).args(BRANCHES).output().unwrap();
    let was_held = is_collecting(&home);
    home.folder("").write("go", "");
    assert!(was_held);
    home.run(&BRANCHES).exits(0);
    home.repository.shell("git reflog expire --expire=now --all; git gc -q --prune=now");
    home.run(&["undo", "--yes", "1"]).exits(0);
    assert_eq!(home.repository.git(["for-each-ref"]), refs);
}

#[test]
fn a_failure_that_is_no_branchs_fault_is_not_tried_again_for_each() {
    let home = Home::new();
    let refs = squashed(&home, &["a", "b", "c"]);
    home.repository.write(".git/packed-refs.lock", "");
    let counting = "case $* in *update-ref*) echo call >>~/calls;; esac";
    let receipt = Ran::of(with_git(&home, counting).args(BRANCHES)).exits(1).json();
    assert_eq!(receipt.items().iter().filter(|item| item["outcome"] == "failed").count(), 3);
    assert_eq!(home.folder("").read("calls"), "call\n");
    assert_eq!(home.repository.git(["for-each-ref"]), refs);
}

#[test]
fn a_branch_that_git_deleted_before_it_failed_counts_as_removed() {
    let home = Home::new();
    home.apply(&[]);
    let refs = squashed(&home, &["a"]);
    let late = "case $* in *update-ref*) [ $inner ] || { inner=1 \"$0\" \"$@\"; exit 128; };; esac";
    let receipt = Ran::of(with_git(&home, late).args(BRANCHES)).exits(0).json();
    assert_eq!(receipt.items()[0]["outcome"], "removed");
    home.run(&["undo", "--yes"]).exits(0);
    assert_eq!(home.repository.git(["for-each-ref"]), refs);
}

#[test]
fn ctrl_c_while_the_way_back_is_packed_deletes_no_branch() {
    let home = Home::new();
    let refs = squashed(&home, &["a"]);
    // A git that is waited for leaves a sign in the end.
    for then in ["", "for _ in $(seq 600); do sleep 0.1; done; touch ~/waited"] {
        let interrupt = format!("case $* in *pack-objects*) kill -INT $PPID; {then}\n;; esac");
        let receipt = Ran::of(with_git(&home, &interrupt).args(BRANCHES)).json();
        assert_eq!(receipt.items()[0]["detail"], "the run was stopped");
        assert_eq!(home.repository.git(["for-each-ref"]), refs);
        assert!(!home.folder("").has("waited"));
    }
}

#[test]
fn a_stop_while_a_tree_is_shelved_ends_the_git_that_packs_it() {
    let home = Home::new();
    let tree = home.ordinary.clone().write("NOTES.md", "mine").age(40);
    let stop = "case $* in *pack-objects*) kill $PPID
        for _ in $(seq 600); do sleep 0.1; done; touch ~/awaited;; esac";
    let apply = ["apply", "--yes", "--json", "--shelve", "--older-than", "0"];
    let receipt = Ran::of(with_git(&home, stop).args(apply)).json();
    receipt.assert_outcome(&tree, "skipped", "the run was stopped");
    assert!(tree.has("NOTES.md") && !home.folder("").has("awaited"));
}

#[test]
fn a_git_that_is_given_up_on_can_remove_its_locks() {
    let home = Home::new();
    squashed(&home, &["a"]);
    let hang = "case $* in *update-ref*) trap 'touch ~/tidied; exit 1' TERM
        exec 2>/dev/null; while :; do sleep 0.05; done;; esac";
    Ran::of(with_git(&home, hang).args(BRANCHES).env("GLEANER_GIT_TIMEOUT", "3s")).exits(1);
    eventually("git tidies up", || home.folder("").has("tidied"));
}

#[test]
fn a_grave_that_someone_begins_to_build_in_during_the_survey_stays() {
    stays_when_taken_during_the_survey(|grave| grave.occupy(""));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn a_grave_that_something_is_mounted_in_during_the_survey_stays() {
    stays_when_taken_during_the_survey(|grave| {
        gleaner_testkit::Mounted::tmpfs(&grave.folder("data"), "1m")
    });
}

fn stays_when_taken_during_the_survey<T>(take: impl FnOnce(Folder) -> T) {
    let home = Home::new();
    squashed(&home, &["a"]);
    let state = home.state_folder();
    let draft = home.folder(".claude/session-env").folder(uuid(1)).write("half", "").age(40);
    let identity = home.scan(&[]).item(&draft)["identity"].as_str().unwrap().to_owned();
    let grave = state.join(format!(".gleaner-grave-{identity}"));
    home.folder("").rename(&draft, &grave);
    let pause = "touch ~/surveying; while [ ! -e ~/go ]; do sleep 0.05; done";
    let mut run = Background::spawn(with_git(&home, pause).args(BRANCHES).stdout(Stdio::null()));
    eventually("the survey", || home.folder("").has("surveying"));
    let _taken = take(state.folder(&grave));
    home.folder("").write("go", "");
    run.child().wait().unwrap();
    assert!(grave.join("half").exists());
}

#[test]
fn a_git_that_deletes_after_it_was_given_up_on_leaves_a_way_back() {
    deletes_late("exec >/dev/null", "3s");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root and strace"]
fn a_git_that_deletes_after_listening_to_it_failed_leaves_a_way_back() {
    deletes_late(
        "strace -p $PPID -e ppoll -e inject=ppoll:error=ENOMEM:when=1 -o ~/trace &",
        "60s",
    );
}

/// Git runs `meddle`, ignores being told to end, and deletes a branch once the run is over.
fn deletes_late(meddle: &str, timeout: &str) {
    let home = Home::new();
    let refs = squashed(&home, &["a"]);
    let late = format!(
        "case $* in *update-ref*) trap '' TERM; cat >~/input; exec <~/input 2>/dev/null; {meddle}
        while [ ! -e ~/go ]; do sleep 0.05; done;; esac"
    );
    let ran = Ran::of(with_git(&home, &late).args(BRANCHES).env("GLEANER_GIT_TIMEOUT", timeout));
    let was_held = is_collecting(&home);
    home.folder("").write("go", "");
    ran.exits(1);
    assert!(was_held);
    eventually("git deletes", || home.repository.git(["for-each-ref"]) != refs);
    home.repository.shell("git reflog expire --expire=now --all; git gc -q --prune=now");
    home.run(&["undo", "--yes"]).exits(0);
    assert_eq!(home.repository.git(["for-each-ref"]), refs);
}

#[test]
fn undo_passes_over_runs_that_removed_nothing_though_the_ledger_was_deleted() {
    let home = Home::new();
    squashed(&home, &["a"]);
    home.run(&BRANCHES).exits(0);
    home.state_folder().remove("ledger.sqlite");
    squashed(&home, &["b"]);
    assert_eq!(home.run(&BRANCHES).exits(0).json()["run"], "2");
    squashed(&home, &["c"]);
    Ran::of(with_git(&home, "case $* in *pack-objects*) exit 128;; esac").args(BRANCHES)).exits(1);
    assert_eq!(home.state_folder().shell("ls attic | wc -l").trim(), "2");
    assert_eq!(home.run(&["undo", "--yes", "--json"]).exits(0).json()["run"], "2");
    assert_eq!(home.repository.git(["branch", "--list", "codex/[ab]"]).trim(), "codex/b");
}
