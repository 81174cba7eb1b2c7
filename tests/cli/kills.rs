//! Killed at every step. A fail point is a system call that changes something, or waits for a child:
//! strace kills the program as it enters the n-th of them, so no point can be forgotten.
//!
//! A seeded sample of the points runs by default, and all of them with `GLEANER_TEST_LONG=1`.

use std::process::Stdio;
use std::time::Instant;

use gleaner_testkit::{Background, Folder, Snapshot, is_long_run, succeed};

use crate::support::{Home, PROGRAM, eventually};

const APPLY: [&str; 3] = ["apply", "--yes", "--history"];

/// A home with one item of each kind that goes, and some that stay.
struct Scene {
    home: Home,
    tree: Folder,
    /// Each item's paths, with what was there.
    items: Vec<Vec<(std::path::PathBuf, Snapshot)>>,
    /// All that is not regenerable or derived.
    lasting: Snapshot,
    git: String,
}

impl Scene {
    fn new() -> Self {
        let home = Home::new();
        home.write_config(
            "[store.app]\nroot = '~/app'\n[store.app.bucket]\nlogs = { entries = 'logs/*.log', companions = '{stem}.d', ttl = '1d' }\n\
             talks = { entries = 'talks/*.json', companions = '{stem}', ttl = '1d', class = 'history' }",
        );
        let tree = home
            .repository
            .write(".env", "KEY=1")
            .worktree(".codex/worktrees/done/shop", Some("codex/done"));
        tree.with_outputs().write(".env", "KEY=1").write("work.rs", "").commit("Work");
        home.repository.shell("git merge -q --squash codex/done; git commit -qm Squash; git config branch.codex/done.description Mine");
        home.ordinary.write("notes.txt", "unsaved");
        let app = home.folder("app").write("logs/a.log", "log").write("logs/a.d/more", "log");
        app.write("talks/a.json", "talk")
            .write("talks/a/tool.txt", "result")
            .write("memory.md", "mine");
        home.age(20);

        let units: [&[_]; 6] = [
            &[home.ordinary.join("node_modules")],
            &[home.ordinary.join("target")],
            &[tree.join("target")],
            &[tree.to_path_buf()],
            &[app.join("logs/a.log"), app.join("logs/a.d")],
            &[app.join("talks/a.json"), app.join("talks/a")],
        ];
        let items = units
            .map(|unit| unit.iter().map(|path| (path.clone(), Self::content(path))).collect())
            .into();
        let (lasting, git) = (Self::lasting(&home), Self::git(&home));
        Self { home, tree, items, lasting, git }
    }

    fn content(path: &std::path::Path) -> Snapshot {
        Snapshot::of(path).timeless().without(&["node_modules", "target"])
    }

    fn lasting(home: &Home) -> Snapshot {
        let outputs = ["0000", "done"].into_iter().flat_map(|tree| {
            ["node_modules", "target"].map(|name| format!(".codex/worktrees/{tree}/shop/{name}"))
        });
        let left_out: Vec<_> =
            outputs.chain([".local", "code/shop/.git", "app/logs"].map(Into::into)).collect();
        home.folder("").snapshot().timeless().without(&left_out)
    }

    fn git(home: &Home) -> String {
        home.repository.shell("git for-each-ref; git worktree list --porcelain | sort; git config --local --list; git status --short")
    }

    fn assert_each_path_is_whole_or_gone(&self) {
        for (path, content) in self.items.iter().flatten().filter(|(path, _)| path.exists()) {
            content.assert_same(&Self::content(path));
        }
        assert_eq!(self.home.repository.git(["status", "--short"]), "");
        assert_eq!(self.home.ordinary.git(["status", "--short"]), "?? notes.txt");
    }

    /// A git that was writing when gleaner was killed goes on to its end.
    fn wait_for_git(&self) {
        let is_at_work = || {
            self.home.folder("").shell(&format!(
                "ls -l /proc/*/cwd 2>/dev/null | grep -F {} || :",
                self.home.repository.display()
            ))
        };
        eventually("git ends", || is_at_work().is_empty());
    }

    fn assert_nothing_is_left_over(&self) {
        let leftovers = "find . -name '.gleaner-*' -not -name '.gleaner-draft-*' -o -path '*/.git/*' \\( -name '*.lock' -o -name '*.gleaner' \\)";
        assert_eq!(self.home.folder("").shell(leftovers), "");
        self.home.repository.git(["fsck", "--no-dangling"]);
    }

    fn assert_next_apply_finishes(&self) {
        self.home.run(&APPLY).exits(0);
        assert!(self.items.iter().flatten().all(|(path, _)| !path.exists()));
        assert!(!Self::git(&self.home).contains("done"), "{}", Self::git(&self.home));
        self.assert_nothing_is_left_over();
    }

    fn assert_undo_gives_all_back(&self) {
        self.home.repository.shell("git reflog expire --expire=now --all; git gc -q --prune=now");
        for run in self.home.run(&["log", "--json"]).exits(0).json()["runs"].as_array().unwrap() {
            self.home.run(&["undo", "--yes", run["run"].as_str().unwrap()]).exits(0);
        }
        assert_eq!(Self::git(&self.home), self.git);
        assert_eq!(self.tree.git(["status", "--short"]), "");
    }

    /// What a killed run has buried is swept up by the next `apply`, whatever that is about.
    fn assert_all_is_as_it_was(&self) {
        self.home.run(&["apply", "--yes", "--older-than", "99d"]).exits(0);
        self.lasting.assert_same(&Self::lasting(&self.home));
        assert_eq!(Self::git(&self.home), self.git);
        self.assert_nothing_is_left_over();
    }

    fn assert_recovers_from_killed_apply(&self, undo_first: bool) {
        self.wait_for_git();
        self.assert_each_path_is_whole_or_gone();
        if !undo_first {
            self.assert_next_apply_finishes();
        }
        self.assert_undo_gives_all_back();
        self.assert_all_is_as_it_was();
    }
}

const CALLS: &str =
    "/^(rename|unlink|mkdir|link|symlink|f(data)?sync|pwrite|ftruncate|wait4|ioctl$|syncfs)";

/// The fail points of one run of `arguments`.
fn fail_points(home: &Home, arguments: &[&str], threads: bool) -> Vec<(String, usize)> {
    let mut strace = home.command("strace");
    succeed(
        strace
            .args(threads.then_some("-f"))
            .args(["-qq", "-e", CALLS, "-e", "signal=none", "-o", "trace", PROGRAM])
            .args(arguments),
    );
    let mut counts = std::collections::HashMap::new();
    let point = |line: &str| {
        let (before, _) = line.split_once('(').filter(|_| !line.contains("resumed>"))?;
        let count = counts.entry(before.to_owned()).or_insert(0);
        *count += 1;
        Some((before.split_whitespace().last()?.to_owned(), *count))
    };
    let mut points: Vec<_> = home.folder("..").read("trace").lines().filter_map(point).collect();
    assert!(points.len() > 5);
    println!("{arguments:?} has {} fail points", points.len());
    if !is_long_run() {
        fastrand::Rng::with_seed(8).shuffle(&mut points);
        points.truncate(12);
    }
    points
}

fn kill_at(home: &Home, arguments: &[&str], (call, count): &(String, usize), threads: bool) {
    println!("killed at {call} number {count}");
    let mut strace = home.command("strace");
    strace.args(threads.then_some("-f")).args([
        "-o",
        "/dev/null",
        "-e",
        call,
        "-e",
        &format!("inject={call}:signal=KILL:when={count}"),
        PROGRAM,
    ]);
    strace.args(arguments).output().unwrap();
}

#[test]
#[ignore = "needs strace"]
fn apply_at_each_fail_point() {
    for (number, point) in fail_points(&Scene::new().home, &APPLY, false).iter().enumerate() {
        for undo_first in
            [false, true].into_iter().filter(|&first| is_long_run() || first == (number % 2 == 0))
        {
            let scene = Scene::new();
            kill_at(&scene.home, &APPLY, point, false);
            scene.assert_recovers_from_killed_apply(undo_first);
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn undo_at_each_fail_point() {
    let applied = || {
        let scene = Scene::new();
        scene.home.run(&APPLY).exits(0);
        scene
    };
    for point in fail_points(&applied().home, &["undo", "--yes"], false) {
        let scene = applied();
        kill_at(&scene.home, &["undo", "--yes"], &point, false);
        scene.assert_recovers_from_killed_apply(true);
    }
}

#[test]
fn apply_and_undo_at_random_moments() {
    let timed = |home: &Home, arguments: &[&str]| {
        let began = Instant::now();
        home.run(arguments).exits(0);
        began.elapsed()
    };
    let first = Scene::new();
    let durations = [timed(&first.home, &APPLY), timed(&first.home, &["undo", "--yes"])];
    let mut random = fastrand::Rng::with_seed(8);
    for round in 0..if is_long_run() { 200 } else { 6 } {
        let (scene, is_undo) = (Scene::new(), round % 3 == 2);
        if is_undo {
            scene.home.run(&APPLY).exits(0);
        }
        let arguments: &[_] = if is_undo { &["undo", "--yes"] } else { &APPLY };
        let running = Background::spawn(scene.home.gleaner().args(arguments).stdout(Stdio::null()));
        std::thread::sleep(durations[usize::from(is_undo)].mul_f64(random.f64()));
        drop(running);
        scene.assert_recovers_from_killed_apply(round % 3 > 0);
    }
}

#[test]
#[ignore = "needs strace"]
fn restore_at_each_fail_point() {
    let reclaimed = || {
        let home = Home::new();
        home.write_config(
            "[outputs.rule.node_modules]\nrebuild = ['sh', '-c', 'mkdir -p node_modules; echo > node_modules/first']\n\
             then = ['sh', '-c', 'echo > node_modules/last']\n[outputs.rule.cargo]\nrebuild = ['sh', '-c', 'mkdir -p target; echo > target/last']",
        );
        home.apply(&[]);
        home
    };
    let restore = ["restore", "~/.codex/worktrees/0000/shop"];
    for point in fail_points(&reclaimed(), &restore, false) {
        let home = reclaimed();
        kill_at(&home, &restore, &point, false);
        home.run(&restore).exits(0);
        assert!(home.ordinary.has("node_modules/last") && home.ordinary.has("target/last"));
        assert!(home.run(&restore).exits(0).stdout.starts_with("Nothing to restore"));
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root and strace"]
fn compact_at_each_fail_point() {
    let (_mounted, home) = crate::filesystems::home_on("btrfs", 500);
    let other = home.tree("other");
    let unshare = || other.with_outputs().fill("target/large", 17 << 20).age(5);
    home.ordinary.fill("target/large", 17 << 20).age(5);
    unshare();
    for point in fail_points(&home, &["compact", "--yes"], true) {
        let before = unshare().folder("../..").snapshot();
        kill_at(&home, &["compact", "--yes"], &point, true);
        home.run(&["compact", "--yes"]).exits(0);
        before.assert_same(&home.folder(".codex/worktrees").snapshot());
        assert_eq!(
            home.run(&["compact", "--dry-run", "--json"]).json().total("reclaimable_bytes"),
            0
        );
    }
}

#[test]
#[ignore = "needs strace"]
fn ctrl_c_at_each_fail_point_gives_a_true_receipt() {
    for (call, count) in fail_points(&Scene::new().home, &APPLY, false) {
        println!("interrupted at {call} number {count}");
        let scene = Scene::new();
        let mut strace = scene.home.command("strace");
        strace.args([
            "-o",
            "/dev/null",
            "-e",
            &call,
            "-e",
            &format!("inject={call}:signal=INT:when={count}"),
            PROGRAM,
            "--json",
        ]);
        let ran = crate::support::Ran::of(strace.args(APPLY));
        let receipt = if ran.stdout.is_empty() {
            ran.complains(1, "nothing was changed");
            Vec::new()
        } else {
            ran.json().items().to_vec()
        };
        for unit in &scene.items {
            let item = receipt.iter().find(|item| item["path"].as_str() == unit[0].0.to_str());
            let stays = item.is_none_or(|item| item["outcome"] == "skipped");
            assert!(unit.iter().all(|(path, _)| path.exists() == stays), "{item:#?}");
            assert!(
                stays
                    || item.is_some_and(|item| item["outcome"] == "removed"
                        || item["detail"].to_string().contains("the next deletes the rest"))
            );
        }
        scene.assert_recovers_from_killed_apply(false);
    }
}
