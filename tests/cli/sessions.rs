//! Leases: their states, what they hold, and `session run`.

use std::collections::HashSet;

use gleaner_testkit::{Background, Folder, succeed};
use serde_json::Value;

use crate::support::{Home, PROGRAM, Ran, eventually};

const NO_WAIT: &[&str] = &["--older-than", "0", "--only", "output"];

impl Home {
    /// Starts a session that this test's process holds, unless `options` say otherwise.
    pub fn start(&self, tree: &Folder, options: &[&str]) -> String {
        let arguments = [&["session", "start"], options, &["--tree"]].concat();
        self.run_on(&arguments, tree).exits(0).stdout.trim().to_owned()
    }

    pub fn session(&self, verb: &str, id: &str) -> Ran {
        self.run(&["session", verb, id])
    }

    pub fn sessions(&self) -> Vec<Value> {
        self.run(&["session", "list", "--json"]).exits(0).json()["sessions"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub fn state(&self, id: &str) -> Value {
        self.sessions().into_iter().find(|session| session["id"] == id).unwrap()["state"].clone()
    }

    /// Moves every time in the registry `days` into the past.
    pub fn let_days_pass(&self, days: i64) {
        let update = "UPDATE sessions SET started = started - ?1, heartbeat = heartbeat - ?1, phase_since = phase_since - ?1";
        self.ledger().execute(update, [days * 86_400_000]).unwrap();
    }

    pub fn ledger(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.home().join(".local/state/gleaner/ledger.sqlite")).unwrap()
    }

    fn crashed(&self, tree: &Folder, options: &[&str]) -> String {
        let holder = self.folder("").occupy("");
        self.start(tree, &[options, &["--pid", &holder.pid().to_string()]].concat())
    }
}

#[test]
fn running_and_resumable_sessions_lose_nothing_whatever_the_wait() {
    let home = Home::new();
    let [running, paused, crashed] = ["running", "paused", "crashed"].map(|name| home.tree(name));
    let id = home.start(&running, &[]);
    home.session("pause", &home.start(&paused, &[])).exits(0);
    home.crashed(&crashed, &[]);
    let receipt = home.assert_tree_held(&running, "running", &["--older-than", "0"]);
    assert_eq!(receipt.item(running.join("target"))["session"], id);
    home.assert_tree_held(&paused, "resumable", &["--older-than", "0"]);
    home.assert_tree_held(&crashed, "resumable", &["--older-than", "0"]);
}

#[test]
fn the_window_counts_from_the_end_and_ending_twice_does_not_restart_it() {
    let home = Home::new();
    let tree = home.tree("ended");
    let id = home.start(&tree, &[]);
    home.session("end", &id).exits(0);
    home.assert_tree_held(&tree, "recent", &[]);
    home.let_days_pass(4);
    home.session("end", &id).exits(0);
    assert!(home.run(&[]).stdout.contains(&format!("session {id} ")));
    assert_eq!(home.apply(&[]).item(tree.join("target"))["session"], id);
    assert!(!tree.has("target"));
    assert_eq!(home.sessions()[0]["reclaimed"].as_array().unwrap().len(), 2);
    let why = home.run_on(&["why"], tree.join("target")).exits(0).stdout;
    assert!(
        why.contains("ended for 4 days")
            && why.contains("node_modules, target")
            && why.contains("gleaner restore"),
        "{why}"
    );
}

#[test]
fn a_crash_is_given_up_counting_from_when_it_was_found_and_a_pause_never() {
    let home = Home::new();
    let (crashed, paused) = (home.tree("crashed"), home.tree("paused"));
    let id = home.crashed(&crashed, &[]);
    let paused_id = home.crashed(&paused, &[]);
    home.session("pause", &paused_id).exits(0);
    home.let_days_pass(100);
    assert_eq!(home.state(&id), "resumable");
    home.let_days_pass(31);
    assert_eq!([home.state(&id), home.state(&paused_id)], ["ended", "resumable"]);
    home.scan(&[]).assert_reason(crashed.join("target"), "recent");

    home.let_days_pass(3);
    home.write_config("sessions.abandon_after = 0");
    home.assert_tree_held(&crashed, "resumable", &[]);
    home.write_config("");
    home.assert_tree_held(&paused, "resumable", &[]);
    assert!(!crashed.has("target"));
}

#[test]
fn a_reused_pid_and_an_earlier_boot_are_dead_but_another_namespace_is_not() {
    for (change, state) in [
        ("process_started = process_started - 1", "resumable"),
        (
            "process_boot = 'earlier'",
            if cfg!(target_os = "linux") { "resumable" } else { "running" },
        ),
        // As a Mac, which names no boot, writes it into a home that it shares with a container.
        ("process_boot = '', process_namespace = ''", "running"),
        ("process_namespace = 'elsewhere', pid = 4000000", "running"),
    ] {
        let home = Home::new();
        let id = home.start(&home.ordinary, &[]);
        home.ledger().execute(&format!("UPDATE sessions SET {change}"), []).unwrap();
        assert_eq!(home.state(&id), state, "{change}");
    }
}

#[test]
fn a_process_that_may_not_be_signalled_is_alive() {
    let home = Home::new();
    let tree = home.tree("init");
    home.drop_privileges();
    home.start(&tree, &["--pid", "1"]);
    home.assert_tree_held(&tree, "running", &[]);
}

#[test]
fn a_zombie_is_dead() {
    let home = Home::new();
    let mut holder = home.folder("").occupy("");
    let id = home.start(&home.ordinary, &["--pid", &holder.pid().to_string()]);
    holder.child().kill().unwrap();
    let pid = rustix::process::Pid::from_child(holder.child());
    let unreaped = rustix::process::WaitIdOptions::EXITED | rustix::process::WaitIdOptions::NOWAIT;
    rustix::process::waitid(rustix::process::WaitId::Pid(pid), unreaped).unwrap();
    assert_eq!(home.state(&id), "resumable");
}

#[test]
fn heartbeats_keep_a_session_running_without_its_process() {
    let home = Home::new();
    let id = home.crashed(&home.ordinary, &["--ttl", "2 days"]);
    assert_eq!(home.state(&id), "running");
    home.let_days_pass(3);
    assert_eq!(home.state(&id), "resumable");
    home.session("heartbeat", &id).exits(0);
    assert_eq!(home.state(&id), "running");
    home.session("end", &id).exits(0);
    home.session("heartbeat", &id).complains(1, "has ended");
}

#[test]
fn a_tree_is_held_until_its_last_lease_ends() {
    let home = Home::new();
    let tree = home.tree("shared");
    let (first, second) = (home.start(&tree, &[]), home.start(&tree.folder("src"), &[]));
    home.session("end", &first).exits(0);
    home.assert_tree_held(&tree, "running", &["--older-than", "0"]);
    home.session("end", &second).exits(0);
    home.apply(NO_WAIT);
    assert!(!tree.has("target"));
}

#[test]
fn a_lease_registers_a_plain_folder_but_never_a_main_checkout_or_the_home() {
    let home = Home::new();
    let plain = home.folder("../jobs/1").with_projects().with_outputs();
    let clone = home.repository("../jobs/1/checkout").with_outputs();
    let part = home.repository.with_outputs().folder("web").with_projects().with_outputs();
    let installed = home.folder("tools").with_projects().with_outputs();
    let replaced = home.folder("../jobs/2");
    for tree in [&plain, &home.repository, &part, &home.folder(""), &replaced] {
        home.session("end", &home.start(tree, &[])).exits(0);
    }
    home.folder("../jobs").remove("2").folder("2").with_projects().with_outputs();
    home.apply(NO_WAIT);
    assert_eq!(
        [plain, clone, part, installed, replaced].map(|tree| tree.has("node_modules")),
        [false, true, true, true, true]
    );
    assert!(home.repository.has("node_modules"));
}

#[test]
fn a_lease_on_a_main_checkout_does_not_hold_the_agents_trees_in_it() {
    let home = Home::new();
    let inner =
        home.repository.with_outputs().finished_worktree("code/shop/.claude/worktrees/done");
    home.start(&home.repository, &[]);
    home.apply(&[NO_WAIT, &["--checkouts"]].concat())
        .assert_reason(home.repository.join("target"), "running");
    assert!(!inner.has("target"));
}

#[test]
fn a_declared_image_holds_the_tree_past_the_end_until_it_is_deleted() {
    let home = Home::new();
    let tree = home.tree("vm");
    home.folder("..").write("disk.bin", "");
    home.session("end", &home.start(&tree, &["--image", "disk.bin"])).exits(0);
    home.let_days_pass(200);
    home.assert_tree_held(&tree, "image-backed", &[]);
    home.folder("..").remove("disk.bin");
    home.scan(&[]).assert_reason(tree.join("target"), "regenerable");
}

#[test]
fn an_id_is_adopted_unless_it_is_live() {
    let home = Home::new();
    let id = "job'; DROP TABLE sessions; --";
    let start = || home.run(&["session", "start", "--id", id]);
    assert_eq!(start().exits(0).stdout.trim(), id);
    start().complains(1, "still running");
    home.session("pause", id).exits(0);
    start().complains(1, "still resumable");
    home.session("end", id).exits(0);
    start().exits(0);
    assert_eq!(home.sessions().len(), 1);
}

#[test]
fn bad_arguments_start_nothing() {
    let home = Home::new();
    home.session("end", "nobody").complains(2, "no session nobody");
    for (options, cause) in [
        (["--tree", "home/code/shop/package.json/below"], "Not a directory"),
        (["--tree", "home/code/shop/package.json"], "Not a directory"),
        (["--pid", "4000000"], "no process 4000000"),
        (["--pid", "0"], "process 0"),
        (["--id", "two\nlines"], "cannot be an id"),
        (["--ttl", "5"], "no unit"),
        (["--branch", ""], "empty"),
    ] {
        home.run(&[&["session", "start"], &options[..]].concat()).complains(2, cause);
    }
    assert!(home.sessions().is_empty());
}

#[test]
fn ended_sessions_are_collected_but_the_last_in_a_tree_can_be_resumed() {
    let home = Home::new();
    let gone = home.folder("../jobs/1");
    let [_, _, last] = [&gone, &home.ordinary, &home.ordinary].map(|tree| {
        let id = home.start(tree, &[]);
        home.session("end", &id).exits(0);
        id
    });
    home.session("end", home.run(&["session", "start"]).stdout.trim()).exits(0);
    let paused = home.start(&gone, &[]);
    home.session("pause", &paused).exits(0);
    home.folder("../jobs").remove("1");
    home.let_days_pass(4);
    home.apply(&[]);
    assert_eq!(home.sessions().len(), 5);
    home.let_days_pass(30);
    home.apply(&["--only", "output"]);
    assert_eq!(
        home.sessions().iter().map(|session| session["id"].clone()).collect::<Vec<_>>(),
        [last, paused]
    );
}

#[test]
fn sixty_four_processes_start_a_thousand_sessions() {
    let home = Home::new();
    let script = "for n in $(seq $1); do \"$0\" session start; done";
    let starter = |index: usize| {
        let mut shell = home.command("sh");
        shell.args([
            "-ec",
            script,
            PROGRAM,
            &(1_000 / 64 + usize::from(index < 1_000 % 64)).to_string(),
        ]);
        std::thread::spawn(move || Ran::of(&mut shell).exits(0))
    };
    let runs: Vec<_> = (0..64).map(starter).collect();
    let runs: Vec<_> = runs.into_iter().map(|run| run.join().unwrap()).collect();
    assert!(runs.iter().all(|run| run.stderr.is_empty()));
    assert_eq!(runs.iter().flat_map(|run| run.stdout.lines()).collect::<HashSet<_>>().len(), 1_000);
    assert_eq!(home.sessions().len(), 1_000);
}

#[test]
fn run_holds_a_lease_for_the_commands_life_and_passes_on_its_status() {
    let home = Home::new();
    let script = "echo $GLEANER_SESSION; \"$0\" session list; exit 7";
    let ran =
        home.run(&["session", "run", "--id", "job", "--", "sh", "-c", script, PROGRAM]).exits(7);
    assert!(ran.stdout.starts_with("job\n") && ran.stdout.contains("running"), "{}", ran.stdout);
    assert_eq!(home.state("job"), "ended");

    home.run(&["session", "run", "--id", "job", "--", PROGRAM, "session", "pause", "job"]).exits(0);
    assert_eq!(home.state("job"), "resumable");
    home.run(&["session", "run", "--", "no-such-agent"])
        .complains(1, "no-such-agent is not installed");
    assert_eq!(home.sessions().len(), 1);
}

fn run_in_background(home: &Home, script: &str) -> Background {
    Background::start(
        home.gleaner().args(["session", "run", "--id", "job", "--", "sh", "-c", script]),
    )
}

#[test]
fn run_passes_on_signals() {
    // Under `nohup` every child would ignore a hang-up. One that is caught here, they do not inherit.
    signal_hook::flag::register(signal_hook::consts::SIGHUP, std::sync::Arc::default()).unwrap();
    for (signal, trap, status) in
        [("TERM", "trap 'exit 42' TERM", 42), ("HUP", "", 129), ("USR1", "trap 'exit 3' USR1", 3)]
    {
        let home = Home::new();
        let mut run =
            run_in_background(&home, &format!("{trap}\necho ready; while sleep 0.05; do :; done"));
        succeed(home.command("sh").args(["-c", &format!("kill -{signal} {}", run.pid())]));
        eventually("it ends", || run.child().try_wait().unwrap().is_some());
        assert_eq!(run.child().wait().unwrap().code(), Some(status), "{signal}");
        assert_eq!(home.state("job"), "ended");
    }
}

#[test]
fn the_lease_follows_the_command_if_gleaner_is_killed() {
    let home = Home::new();
    let mut run = run_in_background(&home, "echo ready; read line");
    eventually("the lease is handed over", || home.sessions()[0]["pid"] != run.pid());
    let _input = run.child().stdin.take();
    drop(run);
    assert_eq!(home.state("job"), "running");
}

#[test]
fn a_bad_row_holds_its_own_tree_until_that_session_is_ended() {
    for (damage, reason) in [
        ("branches = '[\"a'", "running"),
        ("phase = 'hibernating'", "resumable"),
        ("pid = -1", "resumable"),
        ("process_boot = NULL", "resumable"),
    ] {
        let home = Home::new();
        let tree = home.tree("work");
        let id = home.start(&tree, &[]);
        let update = format!("PRAGMA ignore_check_constraints = 1; UPDATE sessions SET {damage}");
        home.ledger().execute_batch(&update).unwrap();
        let receipt = home.assert_tree_held(&tree, reason, &[]);
        assert!(receipt["warnings"].to_string().contains(&format!("session end {id}")), "{damage}");

        home.session("end", &id).exits(0);
        assert_eq!(home.apply(NO_WAIT)["warnings"], serde_json::json!([]));
        assert!(!tree.has("target"), "{damage}");
    }
}

#[test]
fn a_session_whose_branches_are_lost_holds_those_of_its_own_repository() {
    let home = Home::new();
    let other = home.repository("code/other");
    for repository in [&home.repository, &other] {
        repository.git(["branch", "codex/landed"]);
    }
    let id = home.start(&home.tree("work"), &["--branch", "codex/landed"]);
    home.ledger().execute("UPDATE sessions SET branches = ''", []).unwrap();
    let has_branch = |repository: &Folder| repository.git(["branch"]).contains("codex/landed");
    for _ in 0..2 {
        home.apply(&["--older-than", "0"]);
        assert_eq!([has_branch(&home.repository), has_branch(&other)], [true, false]);
        // This writes the row again, which must not make it forget what it has lost.
        home.session("heartbeat", &id).exits(0);
    }
    home.session("end", &id).exits(0);
    home.apply(&["--older-than", "0"]);
    assert!(!has_branch(&home.repository));
}
