//! Two months of sessions with only the hooks installed, on a clock of the test's own. It takes two,
//! since a tree waits 14 days and the attic then keeps it for 30.
//!
//! `GLEANER_TEST_LONG=1` runs 20 sessions a day instead of 2.

#![expect(clippy::disallowed_methods, reason = "a test may look at the clock")]

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use gleaner_core::{Environment, Gleaner, Hook, Item, Kind, claim_pass};
use gleaner_testkit::{DAY, Folder, Sandbox, is_long_run, succeed};

const DAYS: u32 = 60;

#[derive(Clone, Copy, Debug)]
struct Level {
    residue: u64,
    /// The attic and the ledger.
    state: u64,
    refs: u64,
    ledger: u64,
}

struct World {
    sandbox: Sandbox,
    repository: Folder,
    env: Environment,
    clock: Arc<Mutex<SystemTime>>,
}

impl World {
    fn shell(&self, folder: &Folder, script: &str) {
        let seconds = self.env.now().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
        let script = format!(
            "git() {{ command git -c gc.auto=0 -c maintenance.auto=false \"$@\"; }}; {script}"
        );
        succeed(
            folder
                .command("sh")
                .args(["-ec", &script])
                .env("GIT_COMMITTER_DATE", format!("@{seconds} +0000")),
        );
    }

    /// Does the work of one session, and leaves it as `ending` says.
    fn session(&self, name: &str, ending: &str) -> Folder {
        let tree = self.sandbox.folder(format!("code/shop/.claude/worktrees/{name}"));
        self.shell(
            &self.repository,
            &format!("git worktree add -q -b worktree-{name} .claude/worktrees/{name}"),
        );
        let hook = Hook::read(
            format!(r#"{{"session_id": "{name}", "cwd": "{}"}}"#, tree.display()).as_bytes(),
        )
        .unwrap();
        hook.start(&self.env, Some(std::process::id())).unwrap();
        let log_name = format!("00000000-0000-4000-8000-{:012x}.txt", fastrand::u64(..1 << 48));
        let log = self.sandbox.folder(".claude/debug").fill(&log_name, 30_000);
        self.shell(&tree.with_outputs().write("work.txt", name), ending);
        for folder in [&tree, &self.repository.folder(format!(".git/worktrees/{name}"))] {
            folder.date_all(self.env.now());
        }
        log.date(log_name, self.env.now());
        if claim_pass(&self.env) {
            let receipt = Gleaner::open(self.env.clone(), None)
                .unwrap()
                .collect_unattended(&[], &())
                .unwrap()
                .unwrap();
            assert!(!receipt.has_failures(), "{receipt:#?}");
        }
        hook.end(&self.env, Some(std::process::id())).unwrap();
        tree
    }

    fn level(&self) -> Level {
        let number = |script| {
            self.sandbox
                .folder("")
                .shell(script)
                .split_whitespace()
                .next()
                .unwrap()
                .parse()
                .unwrap()
        };
        // The history of the work itself is no residue.
        let history: u64 = number("du -sk code/shop/.git/objects");
        Level {
            residue: (number("du -sk code .claude | awk '{ sum += $1 } END { print sum }'")
                - history)
                * 1024,
            state: number("du -sk .local") * 1024,
            refs: number("git -C code/shop for-each-ref | wc -l"),
            ledger: number("cat .local/state/gleaner/ledger.sqlite 2>/dev/null | wc -c"),
        }
    }
}

#[test]
fn residue_levels_off_and_nothing_is_lost() {
    let sandbox = Sandbox::new();
    let repository = sandbox.repository("code/shop").write(".git/info/exclude", ".claude/\n");
    let clock = Arc::new(Mutex::new(SystemTime::now() - DAY * (DAYS + 2)));
    let read = Arc::clone(&clock);
    let env =
        Environment::new(sandbox.variables(), sandbox.home().into(), move || *read.lock().unwrap())
            .unwrap();
    let world = World { sandbox, repository, env, clock };

    let unsaved = world.session("unsaved", ":");
    world.session("unlanded", "git add work.txt; git commit -qm Unlanded");
    let mut levels = Vec::new();
    for day in 1..=DAYS {
        for session in 0..if is_long_run() { 20 } else { 2 } {
            let name = format!("{day}-{session}");
            let merge = if session % 2 == 0 {
                format!("merge -q worktree-{name}")
            } else {
                format!("merge -q --squash worktree-{name}; git commit -qm Squash")
            };
            world.session(
                &name,
                &format!("git add work.txt; git commit -qm Work; cd ~/code/shop; git {merge}"),
            );
            *world.clock.lock().unwrap() += Duration::from_mins(1);
        }
        levels.push(world.level());
        let start = *world.clock.lock().unwrap();
        *world.clock.lock().unwrap() =
            start + DAY - Duration::from_mins(if is_long_run() { 20 } else { 2 });
    }
    for day in [10, 20, 30, 40, 50, 60] {
        println!("day {day}: {:?}", levels[day - 1]);
    }

    let [day_20, day_30, day_50, day_60] = [20, 30, 50, 60].map(|day| levels[day - 1]);
    assert!(day_20.refs == day_30.refs && day_30.refs == day_60.refs);
    assert!(day_30.residue < day_20.residue * 103 / 100 && day_60.state < day_50.state * 102 / 100);
    assert!(day_60.ledger <= day_50.ledger * 105 / 100);
    assert!(unsaved.read("work.txt") == "unsaved" && !unsaved.has("target"));
    assert_eq!(world.repository.git(["show", "worktree-unlanded:work.txt"]), "unlanded");
    world.repository.git(["fsck", "--no-dangling"]);
    let gleaner = Gleaner::open(world.env.clone(), None).unwrap();
    let is_tree = |item: &&Item| item.kind == Kind::Tree;
    let oldest_first = gleaner.runs().unwrap().into_iter().rev();
    let oldest =
        oldest_first.filter(|run| run.items.iter().any(|item| is_tree(&item))).nth(2).unwrap();
    gleaner.undo(oldest.run.as_deref(), &()).unwrap();
    let tree = oldest.items.iter().find(is_tree).unwrap();
    assert_eq!(
        std::fs::read_to_string(tree.path.join("work.txt")).unwrap(),
        tree.path.file_name().unwrap().to_str().unwrap()
    );
}
