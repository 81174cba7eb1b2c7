//! Where gleaner looks.

use gleaner_testkit::{Folder, Sandbox};

use crate::support::{Home, Json, Ran};

fn goes(plan: &Json, tree: &Folder) -> bool {
    plan.find(tree.join("node_modules")).is_some_and(|item| item["verdict"] == "reclaim")
}

fn copy(sandbox: &Sandbox, path: &str) -> Folder {
    sandbox.folder(path).with_projects().with_outputs()
}

#[test]
fn every_agents_place_is_known_for_worktrees_clones_and_copies() {
    let places = [
        ("code/shop/.claude/worktrees/*", "Claude Code"),
        (".claude-worktrees/shop/*", "Claude Code"),
        (".codex/worktrees/a1b2/*", "Codex"),
        (".cursor/worktrees/shop/*", "Cursor"),
        ("code/shop/.gemini/worktrees/*", "Gemini CLI"),
        (".local/share/opencode/worktree/9f3c/*", "opencode"),
        ("conductor/workspaces/shop/*", "Conductor"),
        ("../tmp/vibe-kanban/worktrees/*", "vibe-kanban"),
        (".claude-squad/worktrees/*", "claude-squad"),
        (".codeaf/trees/*", "CodeAF"),
    ];
    let home = Home::new();
    // Outside the home, so that only the place can lead to its worktrees.
    let far = home.repository("../far");
    let mut trees = Vec::new();
    for (place, agent) in places {
        trees.push((far.worktree(place.replace('*', "linked"), None).with_outputs(), agent));
        trees.push((home.repository(place.replace('*', "clone")).with_outputs(), agent));
        trees.push((copy(&home, &place.replace('*', "copy")), agent));
    }
    trees.push((
        far.worktree(".claude-squad/worktrees/me/fix/login_18a", None).with_outputs(),
        "claude-squad",
    ));
    trees.push((
        far.worktree("../tmp/vibe-kanban/worktrees/ab12-task/far", None).with_outputs(),
        "vibe-kanban",
    ));
    trees.push((
        home.repository.worktree("../var/vibe-kanban/worktrees/cd34", None).with_outputs(),
        "vibe-kanban",
    ));
    home.age(5);
    let plan = home.scan(&[]);
    for (tree, agent) in trees {
        assert!(goes(&plan, &tree), "{}", tree.display());
        let summary = plan["trees"]
            .as_array()
            .unwrap()
            .iter()
            .find(|summary| summary["path"] == tree.to_str().unwrap());
        assert_eq!(summary.unwrap()["agent"], agent, "{}", tree.display());
    }
}

#[test]
fn an_agents_variable_moves_its_place_unless_it_is_empty_or_relative() {
    for (variable, default, below) in [
        ("CODEX_HOME", ".codex", "worktrees/a/b"),
        ("CODEAF_HOME", ".codeaf", "trees/a"),
        ("XDG_DATA_HOME", ".local/share", "opencode/worktree/a/b"),
    ] {
        let home = Home::new();
        let (usual, moved) =
            (copy(&home, &format!("{default}/{below}")), copy(&home, &format!("../moved/{below}")));
        let here = copy(&home, &format!("../{below}"));
        home.age(5);
        let scan = |value: &str| {
            Ran::of(home.gleaner().env(variable, value).arg("--json")).exits(0).json()
        };
        let plan = scan(home.root().join("moved").to_str().unwrap());
        assert!(goes(&plan, &moved) && !goes(&plan, &usual), "{variable}");
        for value in ["", "."] {
            let plan = scan(value);
            assert!(goes(&plan, &usual) && !goes(&plan, &here), "{variable}={value}");
        }
    }
}

#[test]
fn an_agents_home_may_be_a_link_and_is_counted_once() {
    let home = Home::new();
    let tree = home.repository.finished_worktree("../big-disk/cursor/worktrees/shop/a");
    home.folder("").symlink(".cursor", "../big-disk/cursor");
    assert_eq!(home.scan(&[]).going_under(&tree), ["node_modules", "target"]);
}

#[test]
fn worktrees_are_found_through_their_repository_wherever_they_lie() {
    let home = Home::new();
    let outside = home.repository.finished_worktree("../elsewhere/shop");
    let nested = home.repository("code/shop/vendor/lib").finished_worktree("../elsewhere/lib");
    home.folder("code").shell("git clone -q --bare shop bare.git");
    let of_bare = home.folder("code/bare.git").finished_worktree("../elsewhere/bare");
    let hidden = home.repository(".hidden/tool").finished_worktree("../elsewhere/hidden");
    let library = home.repository("Library/tool").finished_worktree("../elsewhere/library");
    home.repository.worktree("../away", None);
    home.folder("..").remove("away");
    let plan = home.scan(&[]);
    assert_eq!(
        [outside, nested, of_bare, hidden, library].map(|tree| goes(&plan, &tree)),
        [true, true, true, false, false]
    );
}

#[test]
fn a_main_checkout_needs_the_flag_and_thirty_days() {
    let home = Home::new();
    home.repository.with_outputs();
    let main = home.repository("conductor/repos/shop").with_outputs();
    home.age(29);
    assert!(home.scan(&["--older-than", "0"]).find(main.join("target")).is_none());
    home.scan(&["--checkouts"]).assert_reason(main.join("target"), "recent");
    home.age(31);
    home.apply(&["--checkouts", "--only", "output"]);
    assert!(!main.has("target") && !home.repository.has("target") && main.has(".git"));
}

#[test]
fn a_checkout_that_took_a_stale_worktrees_path_is_no_tree() {
    let home = Home::new();
    home.repository.worktree("code/reused", None);
    home.folder("code").remove("reused");
    let checkout = home.repository("code/reused").with_outputs();
    home.age(5);
    assert!(home.apply(&[]).find(checkout.join("target")).is_none());
}

#[test]
fn paths_narrow_a_run() {
    let home = Home::new();
    let sibling = home.tree("sibling");
    let other = home.repository("../disk/other").finished_worktree("../elsewhere");
    let going = |path: &std::path::Path| {
        let plan = home.run_on(&["--json"], path).exits(0).json();
        [&home.ordinary, &sibling, &other].map(|tree| plan.going_under(tree).len())
    };
    assert_eq!(going(&home.repository), [2, 2, 0]);
    assert_eq!(going(&home.root().join("disk")), [0, 0, 2]);
    assert_eq!(going(&sibling), [0, 2, 0]);
    assert_eq!(going(&sibling.join("target")), [0, 1, 0]);
    assert_eq!(going(&other.join("target")), [0, 0, 1]);
    assert_eq!(going(&sibling.join("src")), [0, 0, 0]);
    assert_eq!(going(&home.folder("empty")), [0, 0, 0]);
    home.run_on(&["apply", "--yes"], sibling.join("target")).exits(0);
    assert!(!sibling.has("target") && sibling.has("node_modules") && home.ordinary.has("target"));
}

#[test]
fn roots_and_places_come_from_the_config() {
    let home = Home::new();
    let by_root = home.repository("../disk/other").finished_worktree("../elsewhere");
    let by_place = copy(&home, "agents/one").age(5);
    let left_out = home.repository.finished_worktree("../unlisted");
    home.write_config(&format!(
        "roots = [\"{}/disk\"]\n[trees]\nplaces = [\"~/agents/*\"]",
        home.root().display()
    ));
    let plan = home.scan(&[]);
    assert_eq!([by_root, by_place, left_out].map(|tree| goes(&plan, &tree)), [true, true, false]);
}

#[test]
fn a_tree_inside_another_is_counted_once_and_keeps_the_outer_one_recent() {
    let home = Home::new();
    let outer = home.tree("outer");
    let inner = home.repository.finished_worktree(outer.join(".claude/worktrees/inner"));
    outer.age(5);
    let both = [
        ".claude/worktrees/inner/node_modules",
        ".claude/worktrees/inner/target",
        "node_modules",
        "target",
    ];
    assert_eq!(home.scan(&[]).going_under(&outer), both);
    inner.write("src/main.rs", "// today");
    home.assert_tree_held(&outer, "recent", &[]);
}
