//! Real `npm ci` and `cargo build`, with packages made here so that no registry is needed.
#![cfg(target_os = "linux")]

use gleaner_testkit::{Folder, succeed};

use crate::filesystems::home_on;
use crate::support::{Home, assert_within};

/// Makes the home's repository a project whose tests need an installed package and a build.
pub fn make_real(home: &Home) {
    let package = home
        .folder("../padding")
        .write("package.json", r#"{"name": "padding", "version": "1.0.0"}"#);
    package.write("index.js", "module.exports = text => ' ' + text");
    for file in 0..200 {
        package.fill(format!("data/{}/{file}.bin", file % 20), 300 * file);
    }
    let project = &home.repository;
    project.remove("package-lock.json").write(
        "package.json",
        r#"{"name": "shop", "scripts": {"test": "node test.js"}, "dependencies": {"padding": "file:padding-1.0.0.tgz"}}"#,
    );
    project.write("test.js", "require('assert').equal(require('padding')('a'), ' a')");
    project.write(".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n");
    project.write(
        "src/main.rs",
        "fn main() { println!(\"open\"); }\n#[test] fn adds() { assert_eq!(1 + 1, 2); }\n",
    );
    run(
        home,
        project,
        "npm pack --silent ../../../padding; npm install --silent --package-lock-only; cargo generate-lockfile --offline",
    );
    project.commit("Make it real");
}

pub fn run(home: &Home, tree: &Folder, script: &str) {
    succeed(tree.command("sh").envs(home.rust_variables()).args(["-ec", script]));
}

#[test]
#[ignore = "needs root and npm"]
fn nine_finished_trees_give_back_the_forecast_beside_four_that_are_held() {
    let (mounted, home) = home_on("ext4", 1_000);
    make_real(&home);
    let build = |name: &str| {
        let tree = home.repository.worktree(
            format!("code/shop/.claude/worktrees/{name}"),
            Some(&format!("worktree-{name}")),
        );
        run(&home, &tree, "npm ci --silent; cargo build --quiet --offline");
        tree.write("REPORT.md", name).commit("Report").write("notes.txt", name)
    };
    let finished: Vec<_> = (1..=9).map(|number| build(&number.to_string())).collect();
    let held = ["in-use", "pinned", "linked", "image-backed"].map(|hold| (build(hold), hold));
    let _process = held[0].0.occupy("");
    home.run_on(&["pin"], &held[1].0).exits(0);
    home.repository.symlink("node_modules", held[2].0.join("node_modules"));
    held[3].0.write("vm.qcow2", "QFI");
    home.age(5);
    mounted.sync();

    // A dry run notes what it saw in gleaner's own folder, for the passes that cannot see it.
    let the_users = || home.folder("").snapshot().without(&[".local/state/gleaner"]);
    let everything = the_users();
    let (plan, screen) = (home.scan(&[]), home.run(&[]).stdout);
    everything.assert_same(&the_users());
    for (tree, hold) in &held {
        plan.assert_reason(tree, hold);
        assert!(screen.contains(&format!(".claude/worktrees/{hold}\n")), "{screen}");
    }

    let snapshots = || held.each_ref().map(|(tree, _)| tree.snapshot());
    let (before, git_folder) = (snapshots(), home.repository.folder(".git").snapshot());
    let receipt = home.apply(&[]);
    println!(
        "forecast {}, freed {}",
        plan.total("reclaimable_bytes"),
        receipt.total("freed_bytes")
    );
    assert_within(receipt.total("freed_bytes"), plan.total("reclaimable_bytes"), 1);
    before.iter().zip(&snapshots()).for_each(|(before, after)| before.assert_same(after));
    git_folder.assert_same(&home.repository.folder(".git").snapshot());
    for (number, tree) in (1..).zip(finished) {
        assert!(!tree.has("node_modules") && !tree.has("target"));
        assert_eq!(
            tree.git(["show", &format!("worktree-{number}:REPORT.md")]),
            tree.read("notes.txt")
        );
    }
}

#[test]
#[ignore = "needs npm"]
fn real_projects_pass_their_tests_after_start_end_apply_and_resume() {
    let home = Home::new();
    make_real(&home);
    let tree = home.repository.worktree("../jobs/1", Some("job"));
    let id =
        home.start(&tree, &["--check", "npm test && cargo test --offline && target/debug/shop"]);
    run(&home, &tree, "npm ci --silent; cargo build --quiet --offline");
    home.session("end", &id).exits(0);
    home.apply(&["--older-than", "0", "--only", "output"]);
    assert!(!tree.has("node_modules") && !tree.has("target"));

    let resumed =
        succeed(home.gleaner().envs(home.rust_variables()).args(["session", "resume", &id]));
    assert!(
        resumed.contains("$ npm ci") && resumed.contains("1 passed") && resumed.contains("open"),
        "{resumed}"
    );
    assert_eq!(tree.git(["status", "--porcelain"]), "");
}
