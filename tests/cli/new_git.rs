//! What later releases of git can do: keep refs outside the git folder, and define hooks in the config.

use std::process::Command;

use gleaner_testkit::{Folder, succeed};

use crate::support::{Home, Json, Ran};

/// `command`, with that release of git first on its `PATH`.
fn with<'c>(release: &str, command: &'c mut Command) -> &'c mut Command {
    let all = std::env::var("GLEANER_TEST_GITS").expect("see .ci/run");
    let bin = format!("{all}/{release}/bin");
    assert!(std::path::Path::new(&bin).join("git").exists(), "see .ci/run");
    command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()))
}

fn shell(release: &str, folder: &Folder, script: &str) -> String {
    succeed(with(release, &mut folder.command("sh")).args(["-ec", script]))
}

fn run(release: &str, home: &Home, arguments: &[&str]) -> Json {
    Ran::of(with(release, &mut home.gleaner()).args(arguments).args(["--yes", "--json"]))
        .exits(0)
        .json()
}

#[test]
#[ignore = "needs the releases of git that .ci/run installs"]
fn with_refs_outside_the_git_folder_git_is_asked() {
    for format in ["files", "reftable"] {
        let home = Home::new();
        let (main, refs) = (home.folder("code/other").with_projects(), home.folder("../refs"));
        let script = format!(
            "GIT_REFERENCE_BACKEND={format}://{} git init -q -b main; git add .; git commit -qm Start
             git worktree add -q -b codex/out ~/.codex/worktrees/a/other; git branch codex/merged
             git switch -qc codex/here",
            refs.display()
        );
        shell("2.56", &main, &script);
        assert!(main.read(".git/config").contains("://"));
        let tree = home.folder(".codex/worktrees/a/other").with_outputs().write("notes", "mine");
        home.age(40);
        let receipt = run("2.56", &home, &["apply", "--shelve", "--older-than", "0"]);
        let branches = shell("2.56", &main, "git branch --format='%(refname:short)' | xargs");
        assert_eq!(branches, "codex/here codex/out main", "{format}");
        receipt.assert_reason(&tree, "unknown");
        assert!(receipt.item(&tree)["detail"].to_string().to_lowercase().contains("refstorage"));
        assert!(tree.has("notes") && !tree.has("target") && !home.ordinary.exists());
    }
}

#[test]
#[ignore = "needs the releases of git that .ci/run installs"]
fn no_hook_of_the_config_runs() {
    for release in ["2.54", "2.56"] {
        let home = Home::new();
        home.repository.git(["branch", "codex/merged"]);
        let script = "
            hook() { git config $1 \"hook.$2.command\" 'touch ~/ran #'
              for event in reference-transaction post-index-change post-checkout; do git config $1 --add \"hook.$2.event\" $event; done; }
            hook --global mine; hook --local 'a=b.c'
            git tag v1; rm ~/ran";
        shell(release, &home.repository, script);
        home.age(40);
        run(release, &home, &["apply", "--older-than", "0"]);
        assert!(!home.ordinary.exists() && home.branches() == ["main"]);
        run(release, &home, &["undo"]);
        assert!(home.ordinary.exists() && home.branches().len() == 2);
        assert!(!home.folder("").has("ran"), "{release}");
    }
}

#[test]
#[ignore = "needs the releases of git that .ci/run installs"]
fn worktrees_that_git_made_with_relative_paths_can_still_be_moved_with_the_home() {
    let home = Home::new();
    let add = "git config worktree.useRelativePaths true
        for name in clean untidy; do git worktree add -q -b codex/$name ~/.codex/worktrees/$name/shop; done
        echo mine > ~/.codex/worktrees/untidy/shop/notes";
    shell("2.56", &home.repository, add);
    home.age(40);
    run("2.56", &home, &["apply", "--shelve"]);
    assert!(!home.ordinary.exists() && home.folder("").shell("ls .codex/worktrees").is_empty());
    run("2.56", &home, &["undo"]);
    let moved = home.folder("..").rename("home", "moved").folder("moved");
    let status =
        "for name in clean untidy; do git -C .codex/worktrees/$name/shop status --short; done
        git -C code/shop worktree list | grep -c 'moved/.codex/.*codex/'";
    assert_eq!(shell("2.56", &moved, status), "?? notes\n2");
}
