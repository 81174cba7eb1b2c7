//! Real agents, each in a network namespace that has only a stand-in for its model on loopback.
#![cfg(target_os = "linux")]

use gleaner_testkit::{AllOfSome, Folder};
use serde_json::Value;

use crate::live::{Agent, converse, converse_at};
use crate::scale::built;
use crate::small_disk::SmallDisk;
use crate::support::{HOUR, Home, MB, PROGRAM};

fn home_of(agent: Agent) -> Home {
    let home = Home::new();
    agent.settle_in(&home);
    home.apply(&[]);
    home.run(&["setup", "--yes", "--no-watch"]).exits(0);
    home.put_off_passes();
    home
}

/// `sign_of_life` is what gleaner sees of the agent without the hook. It leaves files in each of
/// `buckets`, whose patterns must know their names.
fn fires_the_hooks(agent: Agent, options: &str, sign_of_life: &str, buckets: &[&str]) {
    let home = &home_of(agent);
    let (tree, top) = (&home.ordinary, home.folder(".."));
    let look = format!("{PROGRAM} session list --json > during.json; {PROGRAM} --json > plan.json");
    converse(home, tree, &agent.command(options), &look);

    let during: Value = serde_json::from_str(&top.read("during.json")).unwrap();
    let during = &during["sessions"][0];
    assert_eq!((&during["state"], during["tree"].as_str()), (&"running".into(), tree.to_str()));
    let plan = top.read("plan.json");
    assert!(plan.contains(sign_of_life) && !plan.contains("\"unknown\""), "{plan}");
    // From out here its process cannot be seen, so only its hook can have ended the lease.
    let after = home.run(&["session", "list", "--json"]).json();
    assert_eq!(
        (&after["sessions"][0]["state"], &after["sessions"][0]["id"]),
        (&"ended".into(), &during["id"])
    );
    assert!(top.read("requests").contains(&format!("gleaner restore {}", tree.display())));

    let doctor = home.run(&["doctor", "--offline"]).stdout;
    let ran: Vec<_> = doctor.lines().filter(|line| line.contains("and last ran")).collect();
    assert!(matches!(ran[..], [line] if line.contains(&format!("{agent:?}"))), "{doctor}");

    // What it has really left on the disk is understood.
    let plan = home.scan(&["--older-than", "0"]);
    plan.assert_reason(tree, "reproducible");
    for bucket in buckets {
        assert!(plan.items().iter().any(|item| item["bucket"] == *bucket), "nothing in {bucket}");
    }
    assert!(plan.items().iter().all_of_some(|item| {
        item["holds"].as_array().unwrap().iter().all(|hold| hold != "unknown")
    }));
    assert!(
        plan["stores"]
            .as_array()
            .unwrap()
            .iter()
            .any(|store| store["history_bytes"].as_u64() > Some(0)),
        "{}",
        plan["stores"]
    );
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn codex() {
    fires_the_hooks(Agent::Codex, "", "the Codex thread", &["log-database"]);
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn gemini() {
    fires_the_hooks(Agent::Gemini, "", "is working in it", &["chats"]);
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn claude_code() {
    fires_the_hooks(
        Agent::Claude,
        "--debug",
        "has a session in it",
        &["debug", "leftovers", "transcripts"],
    );
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn copilot() {
    fires_the_hooks(Agent::Copilot, "", ".hold open", &["logs", "versions"]);
}

/// The agent works in a worktree of its own making, which gleaner then removes. Returns that tree, and
/// the conversation's id.
fn loses_its_tree(agent: Agent) -> (Home, Folder, String) {
    let home = home_of(agent);
    let tree = agent.work(&home, &home.repository, &agent.in_a_worktree("one"), "true");
    tree.with_outputs();
    let sessions = home.run(&["session", "list", "--json"]).json();
    let id = sessions["sessions"][0]["id"].as_str().unwrap().to_owned();
    home.apply(&["--older-than", "0", "--all-trees"]).assert_outcome(&tree, "removed", "");
    home.put_off_passes();
    (home, tree, id)
}

#[track_caller]
fn assert_model_was_told(home: &Home, words: &[&str]) {
    let requests = home.folder("..").read("requests");
    for word in words {
        assert!(requests.contains(word), "{word}");
    }
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn claude_code_resumes_from_the_main_checkout_into_its_tree() {
    let (home, tree, id) = loses_its_tree(Agent::Claude);
    assert!(!tree.exists());
    let task = format!("test -f src/main.rs; {PROGRAM} session list --json > ~/during.json");
    assert_eq!(
        *Agent::Claude.work(&home, &home.repository, &format!("--resume {id}"), &task),
        *tree
    );
    assert_model_was_told(&home, &["has now brought it back", "to rebuild them"]);
    let during: Value = serde_json::from_str(&home.folder("").read("during.json")).unwrap();
    let is_its_lease =
        |its: &Value| its["state"] == "running" && its["tree"].as_str() == tree.to_str();
    assert!(during["sessions"].as_array().unwrap().iter().any(is_its_lease), "{during}");
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn codex_resumes_into_the_placeholder_and_finds_its_tree() {
    let (home, tree, id) = loses_its_tree(Agent::Codex);
    assert_eq!(tree.shell("ls -A"), "");
    let ran_in = Agent::Codex.work(
        &home,
        &home.repository,
        &format!("resume {id}"),
        "git status; cat src/main.rs",
    );
    assert_eq!(*ran_in, *tree);
    assert_model_was_told(&home, &["has now brought it back", "to rebuild them"]);
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn copilot_is_sent_to_its_tree_and_enters_it_by_itself_the_next_time() {
    let (home, tree, id) = loses_its_tree(Agent::Copilot);
    let resume =
        |task: &str| Agent::Copilot.work(&home, &home.repository, &format!("--resume={id}"), task);
    assert_eq!(*resume(&format!("cat {}/src/main.rs", tree.display())), *home.repository);
    assert_model_was_told(
        &home,
        &["has now brought it back", &format!("belongs in {}", tree.display())],
    );
    assert_eq!(*resume("cat src/main.rs"), *tree);
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn gemini_resumes_after_the_command_in_its_note() {
    let (home, tree, id) = loses_its_tree(Agent::Gemini);
    assert!(!tree.exists());
    let note = home.repository.read(".gemini/worktrees/removed-by-gleaner/one.txt");
    let command = note.lines().find_map(|line| line.trim().strip_prefix("gleaner ")).unwrap();
    home.repository.shell(&format!("{PROGRAM} {command} --no-rebuild"));
    assert_eq!(
        *Agent::Gemini.work(&home, &tree, &format!("--resume {id}"), "cat src/main.rs"),
        *tree
    );
}

/// Lets the models at these desks answer, when it is dropped.
struct LetGo<'a>(&'a [Folder]);

impl Drop for LetGo<'_> {
    fn drop(&mut self) {
        for desk in self.0 {
            desk.write("go", "");
        }
    }
}

/// Each has built something, and has then waited for its model for two days. No hook speaks for any of them.
#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn agents_at_work_lose_nothing_to_passes_on_a_short_disk() {
    const WORKERS: [(Agent, &str); 5] = [
        (Agent::Claude, "claude"),
        (Agent::Claude, "subagent"),
        (Agent::Codex, "codex"),
        (Agent::Gemini, "gemini"),
        (Agent::Copilot, "copilot"),
    ];
    let home = &SmallDisk::of(1_000);
    let think = "[ ! -e tree ] || { touch thinks; timeout 800 sh -c \"until [ -e go ]; do sleep 0.1; done\"; }";
    let desks = WORKERS.map(|(agent, name)| {
        agent.settle_in(home);
        let desk = home.folder(format!("../{name}"));
        desk.write("task", format!("pwd > {}/tree", desk.display()))
    });
    desks[1].write("delegate", "");
    std::thread::scope(|scope| {
        let _even_if_this_fails = LetGo(&desks);
        // One at a time, or their gits would meet in the repository.
        for ((agent, name), desk) in WORKERS.into_iter().zip(&desks) {
            let options =
                if name == "subagent" { "Agent --debug".into() } else { agent.in_a_worktree(name) };
            let command = agent.command(&options);
            let at_work =
                scope.spawn(move || converse_at(desk, home, &home.repository, &command, think));
            while !desk.has("thinks") {
                assert!(!at_work.is_finished(), "{name} has ended too soon");
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
        }
        let trees = desks.each_ref().map(|desk| home.folder(desk.read("tree").trim_end()));
        for tree in &trees {
            assert_ne!(**tree, *home.repository);
            tree.with_outputs().fill("target/debug/app", 4 * MB);
        }
        home.folder("..").idle_for(48 * HOUR);
        home.write_config("keep_free = '100MB'");
        for hours in [2, 3, 30] {
            let abandoned = built(home, hours);
            home.leave_free(80);
            home.state_folder().shell("rm -f last-*");
            let pass = home.run(&["watch", "--once", "--json"]).exits(0).json();
            let gone = pass.items().iter().filter(|item| item["outcome"] == "removed");
            let mut gone: Vec<_> = gone.map(|item| item["path"].as_str().unwrap()).collect();
            // After a while Claude Code logs the events that it could not send, and closes that log.
            gone.retain(|path| !path.contains("/.claude/telemetry/"));
            let is_abandoned = |path: &&str| {
                path.contains("/.codex/worktrees/")
                    && !trees.iter().any(|tree| std::path::Path::new(path).starts_with(tree))
            };
            assert!(gone.iter().all_of_some(is_abandoned), "{gone:?}");
            assert!(!abandoned.has("target"));
        }
        for desk in &desks {
            let look =
                "cat src/main.rs target/debug/app node_modules/left-pad/index.js > /dev/null";
            desk.write("task", format!("{look} && pwd > {}/found", desk.display()));
        }
    });
    for desk in &desks {
        assert_eq!(desk.read("found"), desk.read("tree"));
    }
}
