//! Kills and power cuts at every step of shelving and of restoring.
#![cfg(target_os = "linux")]

use gleaner_testkit::{Folder, Mounted, Sandbox};

use super::State;
use crate::fail_points::{fail_points, is_anyone_in, kill_at};
use crate::support::{Home, eventually};

const SHELVE: &[&str] = &["apply", "--yes", "--shelve"];
const RESTORE: &[&str] = &["restore", "~/.codex/worktrees/a/shop"];
const RESTORE_CLONE: &[&str] = &["restore", "~/.codex/worktrees/b/shop"];

struct Scene {
    home: Home,
    trees: Vec<(Folder, State)>,
    was_restoring: bool,
}

impl Scene {
    /// As it is just before `arguments` are run.
    fn new(sandbox: Sandbox, arguments: &[&str]) -> Self {
        const WORK: &str = "echo one > done.rs; git add .; git commit -qm Work
            echo staged > src/main.rs; git add .; echo edited > src/main.rs; echo KEY=1 > .env";
        let home = Home::within(sandbox);
        home.repository.git(["worktree", "remove", "--force", home.ordinary.to_str().unwrap()]);
        let clone = home.folder(".codex/worktrees/b/shop");
        // With a file of its own, or its commit would be the worktree's whenever both are made in one second.
        clone.shell(&format!("git clone -q ~/code/shop .; echo > own; {WORK}"));
        let trees = [home.untidy_tree("a", WORK), clone]
            .map(|tree| (tree.clone(), State::of(&tree)))
            .into();
        home.age(40);
        if arguments != SHELVE {
            home.run(SHELVE).exits(0);
            home.lose_all_but_the_shelf();
        }
        Self { home, trees, was_restoring: arguments != SHELVE }
    }

    fn wait_for_git(&self) {
        eventually("git ends", || !is_anyone_in(self.home.home()));
    }

    /// With `finish`, the run is repeated first.
    fn assert_nothing_is_lost(&self, finish: bool) {
        let Self { home, trees, .. } = self;
        // Git itself asks for this after a power cut in the middle of its work.
        home.repository.shell("find .git -name '*.lock' ! -name config.lock -delete");
        for (tree, before) in trees.iter().filter(|(tree, _)| tree.exists()) {
            before.assert_is_that_of(tree);
        }
        if finish {
            home.run(&[SHELVE, &["--older-than", "0"]].concat()).exits(0);
            assert!(trees.iter().all(|(tree, _)| !tree.exists()));
            home.lose_all_but_the_shelf();
        }
        for (tree, before) in trees {
            // A restore that was killed after its tree arrived is finished by the next.
            if !tree.exists() || self.was_restoring {
                home.bring_back(tree).exits(0);
            }
            before.assert_is_that_of(tree);
            tree.git(["fsck", "--no-dangling"]);
        }
        home.run(&["apply", "--yes"]).exits(0);
        let worktrees = home.repository.git(["worktree", "list"]);
        assert!(worktrees.lines().count() == 2 && !worktrees.contains("locked"), "{worktrees}");
        assert!(!self.was_restoring || home.shelf().is_empty());
        assert_eq!(
            home.folder("").shell("find . -name '.gleaner-*' -not -name '.gleaner-draft-*'"),
            ""
        );
    }
}

#[test]
#[ignore = "needs strace"]
fn killed_at_each_fail_point() {
    for arguments in [SHELVE, RESTORE, RESTORE_CLONE] {
        let scene = || Scene::new(Sandbox::new(), arguments);
        for (number, point) in fail_points(&scene().home, arguments, false).iter().enumerate() {
            let scene = scene();
            kill_at(&scene.home, arguments, point);
            scene.wait_for_git();
            scene.assert_nothing_is_lost(number % 2 == 0);
        }
    }
}

#[test]
#[ignore = "needs root and strace"]
fn the_power_is_cut_at_each_fail_point_and_just_afterwards() {
    for arguments in [SHELVE, RESTORE, RESTORE_CLONE] {
        let prepared = || {
            let sandbox = Sandbox::new();
            let mounted = Mounted::forgetful(&sandbox.root().join("image"), &sandbox.folder(""));
            let scene = Scene::new(sandbox, arguments);
            mounted.sync();
            (mounted, scene)
        };
        let (_mounted, first) = prepared();
        let points = fail_points(&first.home, arguments, false).into_iter().map(Some);
        for (number, point) in points.chain([None, None]).enumerate() {
            let (mounted, scene) = prepared();
            match &point {
                Some(point) => kill_at(&scene.home, arguments, point),
                None => drop(scene.home.run(arguments).exits(0)),
            }
            scene.wait_for_git();
            // Another program's `fsync` may have just written all the names, and none of the content.
            if number % 2 == 0 {
                scene.home.state_folder().shell("echo > other; sync other");
            }
            let _mounted = mounted.cut_power(&scene.home.root().join("image"));
            scene.assert_nothing_is_lost(number % 4 < 2);
        }
    }
}
