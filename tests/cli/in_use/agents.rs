//! What the agents' own records say of a tree that their sessions leave no trace in.

use std::path::Path;
use std::time::{Duration, SystemTime};

use gleaner_testkit::{DAY, Folder};
use serde_json::json;

use crate::store_profiles::uuid;
use crate::support::Home;

fn transcripts_of(home: &Home, folder: &Path) -> Folder {
    let name = folder.to_str().unwrap().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    home.folder(".claude/projects").folder(name)
}

#[test]
fn a_subagents_transcript_dates_its_tree_even_where_room_is_short() {
    let home = Home::new();
    let subagents = transcripts_of(&home, &home.repository).folder(uuid(1)).folder("subagents");
    let subagent = |id: &str| {
        let tree = home.claudes_tree(id.rsplit('/').next().unwrap());
        let record = json!({"agentType": "general-purpose", "worktreePath": *tree});
        subagents.write(format!("{id}.meta.json"), record.to_string());
        subagents.write(format!("{id}.jsonl"), "{}");
        tree
    };
    let [reading, in_a_workflow, starting, done] =
        ["agent-a1", "workflows/run/agent-a2", "agent-a3", "agent-a4"].map(subagent);
    subagents.write("agent-a5.meta.json", r#"{"agentType": "Explore"}"#).remove("agent-a3.jsonl");
    home.age(40);
    let lately = SystemTime::now() - Duration::from_mins(10);
    for file in ["agent-a1.jsonl", "workflows/run/agent-a2.jsonl", "agent-a3.meta.json"] {
        subagents.date(file, lately);
    }
    subagents.write("agent-a5.jsonl", "{}").date("agent-a4.jsonl", SystemTime::now() - DAY * 2);

    home.apply(&[]).assert_reason(done.join("target"), "recent");
    home.write_config("trees.budget = '1kB'");
    home.run(&["watch", "--once"]).exits(0);
    assert!([&reading, &in_a_workflow, &starting].iter().all(|tree| tree.has("target")));
    assert!(!done.exists());
}

#[test]
fn a_damaged_record_of_a_subagent_dates_all_of_claude_codes_trees() {
    let home = Home::new();
    let tree = home.claudes_tree("agent-a1");
    home.age(40);
    let session = transcripts_of(&home, &home.repository).folder(uuid(1));
    session.write("subagents/agent-a1.meta.json", r#"{"worktreePa"#);
    home.assert_tree_held(&tree, "recent", &[]);
    session.age(20);
    home.apply(&[]);
    assert!(!tree.exists());
}

#[test]
fn a_conversation_that_only_read_dates_its_tree() {
    let home = Home::new();
    let [of_claude, namesake] = ["fix", "fix-2"].map(|name| home.claudes_tree(name));
    let [of_codex, idle] = ["read", "idle"].map(|name| home.tree(name));
    let codex = home.folder(".codex").write("sessions/idle.jsonl", "{}");
    let database = rusqlite::Connection::open(codex.join("state_5.sqlite")).unwrap();
    database.execute_batch("CREATE TABLE threads (id, cwd, rollout_path)").unwrap();
    for (id, folder) in [("read", of_codex.join("src")), ("idle", idle.to_path_buf())] {
        let rollout = codex.join(format!("sessions/{id}.jsonl"));
        let values = (id, folder.to_str(), rollout.to_str());
        database.execute("INSERT INTO threads VALUES (?, ?, ?)", values).unwrap();
    }
    home.age(40);
    codex.write("sessions/read.jsonl", "{}");
    transcripts_of(&home, &of_claude).write(uuid(1) + ".jsonl", "{}");
    home.assert_tree_held(&of_claude, "recent", &[]).assert_reason(&of_codex, "recent");
    assert!(of_codex.has("target") && !idle.has("src") && !namesake.exists());
}

#[test]
fn a_transcript_whose_date_cannot_be_read_keeps_its_tree() {
    let home = Home::new();
    let [of_claude, of_subagent, idle] =
        ["fix", "agent-a1", "idle"].map(|name| home.claudes_tree(name));
    let [of_codex, deleted] = ["looped", "deleted"].map(|name| home.tree(name));
    let codex = home.folder(".codex");
    let database = rusqlite::Connection::open(codex.join("state_5.sqlite")).unwrap();
    database.execute_batch("CREATE TABLE threads (id, cwd, rollout_path)").unwrap();
    for (id, folder) in [("looped", &of_codex), ("deleted", &deleted)] {
        let rollout = codex.join(format!("{id}.jsonl"));
        let values = (id, folder.to_str(), rollout.to_str());
        database.execute("INSERT INTO threads VALUES (?, ?, ?)", values).unwrap();
    }
    let subagents = transcripts_of(&home, &home.repository).folder(uuid(1)).folder("subagents");
    subagents.write("agent-a1.meta.json", json!({"worktreePath": *of_subagent}).to_string());
    let own = transcripts_of(&home, &of_claude).join(uuid(2) + ".jsonl");
    home.age(40);
    // A link to itself has no date, even for root.
    for transcript in [own, subagents.join("agent-a1.jsonl"), codex.join("looped.jsonl")] {
        std::os::unix::fs::symlink(&transcript, &transcript).unwrap();
    }
    let receipt = home.apply(&[]);
    for tree in [&of_claude, &of_subagent, &of_codex] {
        receipt.assert_reason(tree, "unknown");
        assert!(tree.has("target"));
    }
    assert!(!idle.exists() && !deleted.has("src"));
}

#[test]
fn a_pinned_codex_thread_holds_the_trees_that_it_owns_wherever_they_lie() {
    let home = Home::new();
    let elsewhere = home.repository("code/other");
    let [pooled, former, attached, unpinned] =
        ["pool/aaaa", "former-pool/bbbb", "pool/cccc", "pool/dddd"]
            .map(|slot| home.repository.finished_worktree(format!("{slot}/shop")));
    for (tree, owner) in [(&pooled, "far"), (&former, "near"), (&unpinned, "idle")] {
        let admin = tree.folder(tree.git(["rev-parse", "--absolute-git-dir"]));
        admin.write("codex-thread.json", json!({"ownerThreadId": owner}).to_string());
    }
    let codex = home.folder(".codex");
    codex.write(
        "config.toml",
        format!("desktop.git-worktree-root = '{}'", home.folder("pool").display()),
    );
    let database = rusqlite::Connection::open(codex.join("state_5.sqlite")).unwrap();
    let schema = "CREATE TABLE threads (id, cwd, is_pinned);
        CREATE TABLE thread_attachments (thread_id, attachment_type, identity_key, payload)";
    database.execute_batch(schema).unwrap();
    for (id, folder, is_pinned) in
        [("far", &elsewhere, 1), ("near", &home.repository, 1), ("idle", &home.repository, 0)]
    {
        let values = (id, folder.to_str(), is_pinned);
        database.execute("INSERT INTO threads VALUES (?, ?, ?)", values).unwrap();
    }
    for (id, tree) in [("far", &attached), ("idle", &unpinned)] {
        let payload = json!({"root": **tree, "sourceCwd": *home.ordinary}).to_string();
        let insert = "INSERT INTO thread_attachments VALUES (?, 'worktree', 'key', ?)";
        database.execute(insert, (id, payload)).unwrap();
    }
    home.age(40);
    for tree in [&pooled, &former, &attached] {
        home.assert_tree_held(tree, "pinned", &[]);
    }
    assert!(!unpinned.exists());

    database.execute("DELETE FROM threads WHERE id = 'near'", []).unwrap();
    home.assert_tree_held(&pooled, "pinned", &[]);
    assert!(!former.has("target"));
}

#[test]
fn claude_codes_other_retention_settings_are_honoured() {
    for (file, setting, oldest_goes) in [
        ("settings.json", json!({"desktopSessionCleanupPeriodDays": 365}), true),
        ("settings.json", json!({"desktopSessionCleanupPeriodDays": 0}), false),
        ("remote-settings.json", json!({"desktopSessionCleanupPeriodDays": 365}), true),
        ("remote-settings.json", json!({"cleanupPeriodDays": 365}), true),
    ] {
        let home = Home::new();
        let claude = home.folder(".claude").write(file, setting.to_string());
        let [young, old] = [200, 400].map(|days| {
            let transcript = format!("projects/shop/{}.jsonl", uuid(days));
            claude.write(&transcript, "{}").date(&transcript, SystemTime::now() - DAY * days);
            transcript
        });
        home.apply(&["--history"]).assert_reason(claude.join(&young), "within-limits");
        assert_eq!((claude.has(young), claude.has(old)), (true, !oldest_goes), "{setting}");
    }
}

#[test]
fn a_tree_beside_a_checkout_is_copilots_if_it_was_made_for_one_of_its_conversations() {
    let home = Home::new();
    let [made, by_hand, visited] = ["shop.worktrees/fix", "shop.worktrees/mine", "visited"]
        .map(|path| home.repository.finished_worktree(format!("code/{path}")));
    for (number, tree) in [(1, &made), (2, &visited)] {
        let record = format!("id: {number}\ncwd: {}\n", tree.display());
        home.folder(".copilot/session-state").folder(uuid(number)).write("workspace.yaml", record);
    }
    home.age(40);
    let receipt = home.apply(&[]);
    assert!(!made.exists());
    for tree in [&by_hand, &visited] {
        receipt.assert_reason(tree, "hand-made");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn the_real_copilots_worktree_is_its_own() {
    let (home, agent) = (Home::new(), crate::live::Agent::Copilot);
    agent.settle_in(&home);
    crate::live::converse(&home, &home.repository, &agent.command("--worktree fix/one"), "true");
    let tree = home.home().join("code/shop.worktrees/fix-one");
    home.apply(&["--older-than", "0"]).assert_outcome(&tree, "removed", "");
}
