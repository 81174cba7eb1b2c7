//! One branch, or one folder, under two names that differ in case.

use crate::support::Home;

/// Landed branches, of which all but `claude/plain` are needed under another spelling.
fn name_branches_in_another_case(home: &Home) {
    home.write_config("branches.protect = ['Claude/Keep-*']");
    home.play(
        "for name in out pinned leased keep-1 aliased plain; do git branch claude/$name; done
         git symbolic-ref refs/heads/latest refs/heads/claude/Aliased",
    );
    let start =
        ["session", "start", "--id", "a", "--branch", "claude/Leased", "--tree", "~/code/shop"];
    home.run(&start).exits(0);
    home.play("git symbolic-ref HEAD refs/heads/Claude/Out");
}

#[test]
fn with_ignore_case_a_branch_is_held_under_any_spelling() {
    let home = Home::new();
    name_branches_in_another_case(&home);
    home.play("git branch claude/Pinned main 2>/dev/null || true");
    home.run(&["pin", "~/code/shop", "--branch", "claude/Pinned"]).exits(0);
    if !home.repository.has(".git/head") {
        let plan = home.scan(&["--older-than", "0"]);
        for name in ["claude/out", "claude/pinned", "claude/leased", "claude/keep-1"] {
            plan.assert_branch(name, "merged");
        }
    }
    home.repository.git(["config", "core.ignoreCase", "true"]);
    let receipt = home.apply(&["--older-than", "0"]);
    receipt.assert_branch("claude/out", "checked-out");
    receipt.assert_branch("claude/pinned", "pinned");
    receipt.assert_branch("claude/leased", "running");
    receipt.assert_branch("claude/keep-1", "protected");
    assert_eq!(receipt.branch("claude/plain")["outcome"], "removed");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root and exfat-fuse"]
fn on_a_filesystem_that_ignores_case_every_spelling_holds() {
    let sandbox = gleaner_testkit::Sandbox::new();
    let _mounted = gleaner_testkit::Mounted::case_blind(
        &sandbox.root().join("image"),
        &sandbox.folder("code"),
    );
    let home = Home::within(sandbox);
    name_branches_in_another_case(&home);
    // As in a repository that was made elsewhere, and copied here.
    home.repository.git(["config", "core.ignoreCase", "false"]);
    let [kept, pinned, entered, idle] = ["Kept", "Pinned", "Entered", "Idle"].map(|name| {
        let tree = home.folder("code").folder(name);
        home.repository.git(["worktree", "add", "-q", "--detach", tree.to_str().unwrap(), "main"]);
        tree.with_outputs().age(5)
    });
    home.write_config("keep = ['~/code/kEPT']");
    home.run(&["pin", "~/code/pINNED"]).exits(0);
    let _process = home.folder("").occupy("cd code/eNTERED");

    let plan = home.scan(&["--older-than", "0"]);
    plan.assert_branch("claude/out", "checked-out");
    plan.assert_branch("claude/aliased", "protected");
    plan.assert_branch("claude/plain", "merged");
    for (tree, reason) in
        [(kept, "pinned"), (pinned, "pinned"), (entered, "in-use"), (idle, "regenerable")]
    {
        plan.assert_reason(tree.join("target"), reason);
    }
}
