//! What the tests of kills and power cuts share. A fail point is a system call that changes something,
//! or waits for a child: strace stops the program as it enters the n-th of them, so no point can be forgotten.
//!
//! A seeded sample of the points runs by default, and all of them with `GLEANER_TEST_LONG=1`.

use gleaner_testkit::{Folder, Snapshot, is_long_run, succeed};

use crate::support::{Home, PROGRAM, Ran, eventually};

pub const APPLY: [&str; 3] = ["apply", "--yes", "--history"];

/// A home with one item of each kind that goes, and some that stay.
pub struct Scene {
    pub home: Home,
    tree: Folder,
    /// Each item's paths, with what was there.
    pub items: Vec<Vec<(std::path::PathBuf, Snapshot)>>,
    /// All that is not regenerable or derived.
    lasting: Snapshot,
    git: String,
}

impl Scene {
    pub fn new() -> Self {
        Self::within(Home::new())
    }

    pub fn within(home: Home) -> Self {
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
    pub fn wait_for_git(&self) {
        eventually("git ends", || !is_anyone_in(&self.home.repository));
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
    pub fn assert_all_is_as_it_was(&self) {
        self.home.run(&["apply", "--yes", "--older-than", "99d"]).exits(0);
        self.lasting.assert_same(&Self::lasting(&self.home));
        assert_eq!(Self::git(&self.home), self.git);
        self.assert_nothing_is_left_over();
    }

    pub fn assert_recovers_from_killed_apply(&self, undo_first: bool) {
        self.wait_for_git();
        self.assert_each_path_is_whole_or_gone();
        if !undo_first {
            self.assert_next_apply_finishes();
        }
        self.assert_undo_gives_all_back();
        self.assert_all_is_as_it_was();
    }
}

/// Whether some process has its working folder at or below `folder`.
pub fn is_anyone_in(folder: &std::path::Path) -> bool {
    let mut processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.any(|process| {
        process.path().join("cwd").read_link().is_ok_and(|its| its.starts_with(folder))
    })
}

/// `pipe2` and `ioctl` come just before and after git is started. `wait4` would not do, since it is
/// repeated until git has ended, and so its numbers differ from run to run.
const CALLS: &str =
    "/^(rename|unlink|mkdir|link|symlink|f(data)?sync|pwrite|ftruncate|pipe2|ioctl$|syncfs)";

/// The fail points of one run of `arguments`.
pub fn fail_points(home: &Home, arguments: &[&str], threads: bool) -> Vec<(String, usize)> {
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

/// Sends `signal` at a fail point. `None` means that this run never came to that point.
pub fn signal_at(
    home: &Home,
    arguments: &[&str],
    (call, count): &(String, usize),
    (signal, threads): (&str, bool),
) -> Option<Ran> {
    println!("SIG{signal} at {call} number {count}");
    let inject = format!("inject={call}:signal={signal}:when={count}");
    let mut strace = home.command("strace");
    strace.args(threads.then_some("-f")).args(["-o", "trace", "-e", call, "-e", &inject, PROGRAM]);
    let ran = Ran::of(strace.args(arguments));
    home.folder("..").read("trace").contains(&format!("SIG{signal}")).then_some(ran)
}

pub fn kill_at(home: &Home, arguments: &[&str], point: &(String, usize)) {
    assert_eq!(
        signal_at(home, arguments, point, ("KILL", false)).expect("it was killed").code,
        None
    );
}
