//! Real agents, each in a network namespace that has only a stand-in for its model on loopback.
#![cfg(target_os = "linux")]

use gleaner_testkit::{AllOfSome, Folder};
use serde_json::Value;

use crate::live::{Agent, converse};
use crate::support::{Home, PROGRAM};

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
