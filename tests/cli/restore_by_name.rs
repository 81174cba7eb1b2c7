//! `restore` takes any name that gleaner printed, lists what can come back, and can do less.

use crate::restore::{calls, with_tools};
use crate::support::{Home, Json, Ran};

fn restore(home: &Home, arguments: &[&str]) -> Json {
    Ran::of(with_tools(home, &["restore", "--json"]).args(arguments)).exits(0).json()
}

fn listed(home: &Home) -> Vec<String> {
    let describe = |it: &serde_json::Value| {
        let until = if it["expires"].is_string() { " for a while" } else { "" };
        format!("{} {}{until}", it["kind"].as_str().unwrap(), it["way_back"].as_str().unwrap())
    };
    let all = restore(home, &[])["can_come_back"].as_array().unwrap().clone();
    let mut all: Vec<_> = all.iter().map(describe).collect();
    all.sort();
    all
}

#[test]
fn each_name_brings_back_its_thing_which_then_leaves_the_list() {
    let home = Home::new();
    home.repository.git(["branch", "codex/landed"]);
    let [clean, untidy] = ["clean", "untidy"].map(|name| {
        home.repository
            .worktree(format!(".codex/worktrees/{name}/shop"), Some(&format!("codex/{name}")))
    });
    untidy.write("notes.md", "mine");
    home.age(40);
    home.apply(&["--shelve"]);
    let all = listed(&home);
    assert!(
        ["branch attic for a while", "tree attic for a while", "tree shelf"]
            .iter()
            .all(|it| all.contains(&it.to_string())),
        "{all:?}"
    );
    let screen = home.run(&["restore"]).exits(0).stdout;
    assert!(
        ["codex/landed", "~/.codex/worktrees/untidy/shop"].iter().all(|it| screen.contains(it)),
        "{screen}"
    );

    let shelf = home.run(&["shelf", "--json"]).json();
    let names = ["codex/landed", "codex/clean", shelf["entries"][0]["name"].as_str().unwrap()];
    let are_back = || [home.has_branch("codex/landed"), clean.has("src"), untidy.has("notes.md")];
    for (place, name) in names.into_iter().enumerate() {
        assert_eq!(restore(&home, &[name, "--dry-run"])["brought_back"][0]["outcome"], "planned");
        assert_eq!(are_back(), [0, 1, 2].map(|it| it < place));
        restore(&home, &[name]);
        assert_eq!(are_back(), [0, 1, 2].map(|it| it <= place));
    }
    assert_eq!(listed(&home), ["tree attic for a while"], "that of every home");
    home.run(&["restore", "codex/never"]).complains(2, "no record");
    home.run(&["restore", "77"]).complains(2, "77");
}

#[test]
fn a_branch_that_two_repositories_had_is_that_of_the_one_you_are_in() {
    let home = Home::new();
    let other = gleaner_testkit::Sandbox::repository(&home, "code/other");
    for repository in [&home.repository, &other] {
        repository.git(["branch", "codex/fix"]);
    }
    home.age(40);
    home.apply(&[]);
    home.run(&["restore", "codex/fix"]).complains(2, "2 repositories");
    Ran::of(home.gleaner().args(["restore", "codex/fix"]).current_dir(&other)).exits(0);
    assert!(!home.has_branch("codex/fix") && other.git(["branch"]).contains("codex/fix"));
}

#[test]
fn a_run_s_outputs_can_be_previewed_then_installed_and_then_built() {
    let home = Home::new();
    let tree = home.tree("a").with_outputs().write("notes.md", "mine").age(5);
    let receipt = Ran::of(&mut with_tools(&home, &["apply", "--yes", "--json"])).exits(0).json();
    let run = receipt["run"].as_str().unwrap();
    assert!(listed(&home).contains(&"output rebuild".into()));
    let outcomes = |arguments: &[&str]| {
        let restoration = restore(&home, arguments);
        ["node_modules", "target"].map(|name| {
            let mut rows = restoration["outputs"].as_array().unwrap().iter();
            let row = rows.find(|it| it["path"].as_str() == tree.join(name).to_str());
            row.map_or("", |it| it["outcome"].as_str().unwrap()).to_owned()
        })
    };
    assert_eq!(outcomes(&[run, "--dry-run"]), ["planned", "planned"]);
    assert!(calls(&home).is_empty());
    assert_eq!(outcomes(&[run, "--install-only"]), ["rebuilt", "deferred"]);
    assert!(calls(&home).iter().all(|call| call.contains("npm ci")) && !tree.has("target"));
    assert_eq!(outcomes(&[tree.to_str().unwrap()])[1], "rebuilt");
    assert!(calls(&home).iter().all(|call| !call.starts_with("shop: npm")));
}

#[test]
fn a_tree_s_folder_name_is_enough_if_only_one_had_it() {
    let home = Home::new();
    let trees = ["c3d4", "e5f6"].map(|name| home.tree(name).write("notes.md", "mine"));
    home.run(&["remove", "c3d4"]).complains(2, "by its path");
    let plan = home.run_on(&["remove", "--dry-run"], &trees[0]).exits(0).stdout;
    assert!(plan.contains("onto the shelf first"), "{plan}");
    for tree in &trees {
        home.run_on(&["remove", "--yes"], tree).exits(0);
    }
    home.run(&["restore", "shop"]).complains(2, "2 trees");
    restore(&home, &["c3d4", "--yes", "--no-rebuild"]);
    assert!(trees[0].has("notes.md") && !trees[1].exists());
}

#[test]
fn a_branch_brings_back_its_own_tree_though_another_had_that_path_since_and_a_folder_has_its_name()
{
    let home = Home::new();
    for branch in ["src", "later"] {
        home.repository.worktree(".codex/worktrees/a1/shop", Some(branch));
        home.age(40);
        home.apply(&["--all-branches"]);
    }
    Ran::of(home.gleaner().args(["restore", "src"]).current_dir(&home.repository)).exits(0);
    assert_eq!(home.folder(".codex/worktrees/a1/shop").git(["branch", "--show-current"]), "src");
    assert!(!home.has_branch("later"));
    for _ in 0..2 {
        restore(&home, &["01", "--no-rebuild"]);
    }
}

#[test]
fn a_restore_that_builds_nothing_says_that_strays_wait_on_the_shelf() {
    let home = Home::new();
    let tree = home.tree("a").write("draft.md", "mine").age(6).write("target/notes.md", "mine");
    tree.folder("target").date("notes.md", std::time::SystemTime::now() - gleaner_testkit::DAY * 5);
    home.apply(&["--older-than", "0", "--only", "output"]);
    let shelf = home.run(&["shelf", "--json"]).json();
    for option in ["--dry-run", "--no-rebuild", "--install-only"] {
        let said = restore(&home, &[shelf["entries"][0]["name"].as_str().unwrap(), option]);
        assert!(
            said["outputs"][0]["detail"].as_str().unwrap().contains("from the shelf"),
            "{option}"
        );
    }
    assert!(!tree.has("target"));
}
