//! Twenty trees a day, on a clock of the test's own: a quarter are hand-made, 80% are squash-merged, and
//! 40% have a draft or an `.env` of their own. One is begun every half hour, and a pass follows each.
//!
//! `GLEANER_TEST_LONG=1` runs a month instead of a few days.

#![expect(clippy::disallowed_methods, reason = "a test may look at the clock")]

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use gleaner_core::{Environment, Gleaner};
use gleaner_testkit::{DAY, Folder, Sandbox, is_long_run, succeed};

const HALF_AN_HOUR: Duration = Duration::from_mins(30);

struct Team {
    sandbox: Sandbox,
    repository: Folder,
    env: Environment,
    clock: Arc<Mutex<SystemTime>>,
    trees: Vec<Folder>,
}

impl Team {
    fn new(config: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write_config(config);
        let repository = sandbox.repository("code/shop").write(".git/info/exclude", ".claude/\n");
        sandbox.age(41);
        let clock = Arc::new(Mutex::new(SystemTime::now() - DAY * 40));
        let read = Arc::clone(&clock);
        let now = move || *read.lock().unwrap();
        let env = Environment::new(sandbox.variables(), sandbox.home().into(), now).unwrap();
        Self { sandbox, repository, env, clock, trees: Vec::new() }
    }

    /// Each day has every mix in the same share, and no two days in the same order.
    fn work(&mut self) {
        let number = self.trees.len();
        let turn = number + number / 20;
        let (place, branch) = match number % 4 {
            0 => (format!("code/shop-{number}"), format!("fix-{number}")),
            _ => (format!("code/shop/.claude/worktrees/{number}"), format!("worktree-{number}")),
        };
        let tree = self.sandbox.folder(&place);
        let own = ["echo mine > NOTES.md", ":", "echo KEY=mine > .env", ":", ":"]
            [(turn + number / 5) % 5];
        let land = format!("cd ~/code/shop; git merge -q --squash {branch}; git commit -qm Squash");
        let script = format!(
            "git() {{ command git -c gc.auto=0 -c maintenance.auto=false \"$@\"; }}
             git worktree add -qb {branch} ~/{place}; cd ~/{place}
             echo {number} > {number}.js; git add .; git commit -qm Work; {own}; {}",
            if turn.is_multiple_of(5) { ":" } else { &land }
        );
        let now = self.env.now();
        let seconds = now.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
        let mut shell = self.repository.command("sh");
        succeed(
            shell.args(["-ec", &script]).env("GIT_COMMITTER_DATE", format!("@{seconds} +0000")),
        );
        tree.with_outputs()
            .date_all(now)
            .folder(tree.git(["rev-parse", "--absolute-git-dir"]))
            .date_all(now);
        for name in ["main", &branch] {
            self.repository.date(format!(".git/logs/refs/heads/{name}"), now);
            self.repository.date(format!(".git/refs/heads/{name}"), now);
        }
        self.trees.push(tree);
    }

    fn pass_after(&self, time: Duration) {
        *self.clock.lock().unwrap() += time;
        let receipt =
            Gleaner::open(self.env.clone(), None).unwrap().collect_unattended(&[], &()).unwrap();
        assert!(receipt.as_ref().is_none_or(|it| !it.has_failures()), "{receipt:#?}");
    }

    fn with_outputs(&self) -> usize {
        self.trees.iter().filter(|tree| tree.has("target")).count()
    }

    fn bytes_in_trees(&self) -> u64 {
        let script =
            "du -scB1 code/shop-* code/shop/.claude/worktrees/* 2>/dev/null | tail -1 | cut -f1";
        self.sandbox.folder("").shell(script).parse().unwrap()
    }

    /// Calls `look` after each pass of the working day, and ends in the evening, an hour after the last tree.
    fn day(&mut self, mut look: impl FnMut(&Self)) {
        self.pass_after(HALF_AN_HOUR * 27);
        for _ in 0..20 {
            self.work();
            self.pass_after(HALF_AN_HOUR);
            look(self);
        }
        self.pass_after(HALF_AN_HOUR);
    }
}

#[test]
fn by_default_at_most_eighteen_trees_keep_their_outputs_on_any_evening() {
    let mut team = Team::new("");
    for day in 1..=if is_long_run() { 30 } else { 4 } {
        team.day(|_| ());
        let there = team.trees.iter().filter(|tree| tree.has(".git")).count();
        println!("day {day}: {} of {there} trees have outputs", team.with_outputs());
        assert!(team.with_outputs() <= 18);
    }
    team.repository.git(["fsck", "--no-dangling"]);
}

#[test]
fn a_budget_is_never_exceeded_by_more_than_one_tree() {
    // The sources of hand-made and untidy trees stay, and here they are a fifth of a tree.
    let (days, budget) = if is_long_run() { (30, 12_000_000) } else { (1, 1_500_000) };
    let (mut team, mut most) = (Team::new(&format!("trees.budget = '{budget} B'")), 0);
    for _ in 0..days {
        team.day(|team| most = most.max(team.bytes_in_trees()));
    }
    println!("at most {most} bytes after a pass, with a budget of {budget}");
    let one_tree = 190_000;
    assert!(most.abs_diff(budget) < one_tree, "{most}");
}
