//! Whose it is: main checkouts in bare layouts, repositories that are no workplace, other users' homes.

use gleaner_testkit::{NOBODY, succeed};

use crate::support::{Home, PROGRAM, Ran};

#[test]
fn a_bare_repositorys_default_worktree_is_its_main_checkout() {
    for (git_folder, name, branch) in
        [(".bare", "main", "main"), (".git", "work", "main"), ("shop.git", "main", "-b feature")]
    {
        let home = Home::new();
        let layout = home.folder("code/bare");
        layout.shell(&format!(
            "git clone -q --bare ../shop {git_folder}; [ -e .git ] || [ {git_folder} != .bare ] || echo 'gitdir: ./.bare' > .git
             git -C {git_folder} worktree add -q ../{name} {branch}
             git -C {git_folder} worktree add -q -b other ../other
             git -C {git_folder} worktree add -q -b codex/done ~/.codex/worktrees/done/shop"
        ));
        let main = layout.folder(name).with_outputs().write(".env", "KEY=1");
        let other = layout.folder("other").with_outputs();
        let agents = home.folder(".codex/worktrees/done/shop").write(".env", "KEY=1");
        home.session("end", &home.start(&main, &[])).exits(0);
        home.let_days_pass(15);
        home.collect(&["--checkouts"]).assert_branch("codex/done", "merged");
        assert!(main.has("node_modules") && !other.has("node_modules"), "{git_folder}");
        assert!(!agents.exists(), "its .env is compared with the main checkout's");

        home.let_days_pass(40);
        home.age(40);
        home.apply(&[]);
        assert!(main.has("node_modules"));
        home.apply(&["--checkouts"]);
        assert!(!main.has("node_modules") && main.has(".env"));
    }
}

#[test]
fn no_branch_is_deleted_where_nobody_works() {
    let home = Home::new();
    home.repository.git(["branch", "claude/merged"]);
    let clone = "git clone -q shop $name; git -C $name branch claude/merged";
    let others = [
        "git clone -q --bare shop $name",
        "git init -q --bare -b main $name; git -C shop push -q ../$name --all",
        "git init -q --bare -b main $name; git -C shop push -q ../$name --all; git -C $name worktree add -q --detach ../deployed",
        "git clone -q --mirror shop $name; git -C $name worktree add -q --detach ../looking",
        &format!("{clone}; git -C $name remote add --mirror=push backup ../backup"),
        &format!("{clone}; git -C $name config receive.denyCurrentBranch updateInstead"),
        &format!("{clone}; mkdir -p $name/.jj/repo"),
    ];
    let code = home.folder("code");
    for (number, script) in others.iter().enumerate() {
        code.shell(&format!("name=other{number}; {script}"));
    }
    home.collect(&["--all-branches"]);
    assert_eq!(home.branches(), ["main"]);
    for (number, script) in others.iter().enumerate() {
        let left = code.shell(&format!("git -C other{number} branch --list claude/merged"));
        assert!(!left.is_empty(), "{script}");
    }
    let plan = home.scan(&[]);
    let branches = plan.items().iter().filter(|item| item["kind"] == "branch");
    let is_protected = |item: &&serde_json::Value| item["holds"].to_string().contains("protected");
    assert_eq!(branches.filter(is_protected).count(), others.len());
}

#[test]
#[ignore = "needs root"]
fn root_leaves_nothing_of_its_own_in_anothers_home() {
    let home = Home::new();
    home.repository.git(["branch", "claude/merged"]);
    home.age(15);
    home.drop_privileges();
    let owned_by_root = || home.folder("").shell("find . -user root");
    for arguments in [&["apply", "--yes"][..], &["pin", "home/code"], &["setup", "--yes"]] {
        Ran::of(home.command(PROGRAM).args(arguments)).complains(2, "without sudo");
    }
    Ran::of(home.command(PROGRAM).args(["hook", "start"])).exits(0);

    // With a home of its own, root may still free the outputs, which takes no write to a repository.
    let own = home.folder("../root");
    let place = "agent.codex.home = '@/.codex'".replace('@', home.home().to_str().unwrap());
    own.write(".config/gleaner/config.toml", place);
    let as_root = |variable, path: &std::path::Path| {
        let mut gleaner = home.command(PROGRAM);
        gleaner.env("HOME", &own).env(variable, path);
        Ran::of(gleaner.args(["apply", "--yes", "--json"]).arg(home.home()))
    };
    as_root("XDG_STATE_HOME", &home.home().join(".local/state")).complains(2, "without sudo");
    let receipt = as_root("HOME", &own).exits(0).json();
    receipt.assert_reason(&home.ordinary, "unknown");
    receipt.assert_branch("claude/merged", "unknown");
    assert!(!home.ordinary.has("target"));
    assert_eq!(owned_by_root(), "");

    succeed(home.command("chown").args(["-R", &NOBODY.to_string(), "root"]));
    home.apply(&[]).assert_reason(&home.ordinary, "reproducible");
}
