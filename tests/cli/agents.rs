//! The agents' own signs of life, laid out as the agents write them.

use std::fs::File;

use gleaner_testkit::Folder;
use serde_json::{Value, json};

use crate::support::Home;

const NO_SUCH_PID: u32 = 4_000_000;

fn locked(path: impl AsRef<std::path::Path>) -> File {
    let file = File::open(path).unwrap();
    file.lock().unwrap();
    file
}

fn reason(home: &Home, tree: &Folder) -> Value {
    home.scan(&[]).item(tree.join("node_modules"))["reason"].clone()
}

fn codeaf_session(home: &Home, id: &str, below: &str, meta: &str, tasks: &str) -> (Folder, Folder) {
    let session = home
        .folder(format!(".codeaf/v3/projects/shop/{id}"))
        .write("meta.json", meta)
        .write("work/draft.md", id);
    session
        .folder(below)
        .write("transcript.jsonl", "{}\n")
        .write("tasks.json", tasks)
        .write("artifacts/report.md", id);
    let tree = home
        .repository
        .worktree(session.join("trees/task"), Some(&format!("task/{id}")))
        .with_outputs();
    (session, tree.write("REPORT.md", id).commit("Report"))
}

#[test]
fn a_codeaf_store_gives_up_the_outputs_of_its_terminal_sessions_only() {
    let done = r#"{"nodes": [{"state": "done"}, {"state": "failed"}]}"#;
    let cases = [
        ("", "{}", done, "regenerable"),
        (".cell", r#"{"lastUserAt": "2020-01-01T00:00:00Z", "trees": []}"#, done, "regenerable"),
        ("", r#"{"trees": null}"#, r#"{"version": 1, "tasks": []}"#, "regenerable"),
        ("", "{}", done, "running"),
        (".cell", "{}", done, "running"),
        ("", r#"{"trees": [{"path": "trees/task"}]}"#, done, "resumable"),
        (".cell", "{}", r#"[{"state": "done"}, {"state": "interrupted"}]"#, "resumable"),
        (
            "",
            "{}",
            r#"{"graph": {"a": {"state": "done", "children": [{"state": "unverified"}]}}}"#,
            "resumable",
        ),
        ("", "{}", r#"{"nodes": [{"state": "dreaming"}]}"#, "resumable"),
        ("", r#"{"lastUserAt": "2999-01-01T00:00:00Z"}"#, done, "recent"),
        ("", "{}", r#"{"nodes": [{"status": "running"}]}"#, "unknown"),
        ("", "{}", r#"{"nodes": [{"state": "done"}, {"status": "running"}]}"#, "unknown"),
        ("", "{}", r#"{"nodes": [{"sta"#, "unknown"),
        ("", "", done, "unknown"),
    ];
    let home = Home::new();
    let mut locks = Vec::new();
    let mut made = Vec::new();
    for (number, (below, meta, tasks, reason)) in cases.into_iter().enumerate() {
        let (session, tree) = codeaf_session(&home, &format!("{number:016x}"), below, meta, tasks);
        locks.extend(
            (reason == "running").then(|| locked(session.join(below).join("transcript.jsonl"))),
        );
        made.push((tree, reason));
    }
    home.age(60);
    let store = home.folder(".codeaf");
    let going = made.iter().filter(|(_, reason)| *reason == "regenerable");
    let going: Vec<_> = going
        .flat_map(|(tree, _)| {
            ["node_modules", "target"].map(|name| tree.strip_prefix(&store).unwrap().join(name))
        })
        .collect();
    let before = store.snapshot().without(&going);
    let receipt = home.apply(&[]);
    before.assert_same(&store.snapshot());
    for (number, (tree, reason)) in made.iter().enumerate() {
        receipt.assert_reason(tree.join("node_modules"), reason);
        assert_eq!(
            home.repository.git(["show", &format!("task/{number:016x}:REPORT.md")]),
            format!("{number:016x}")
        );
    }
}

#[test]
fn a_codeaf_task_holds_the_tree_that_it_names_but_never_makes_one() {
    let home = Home::new();
    let named = home.folder(".codeaf/trees/shared").with_projects().with_outputs();
    let own = home.folder("documents/project").with_projects().with_outputs();
    codeaf_session(
        &home,
        "a",
        "",
        "{}",
        &json!([{"state": "queued", "worktree": *named}]).to_string(),
    );
    codeaf_session(&home, "b", "", "{}", &json!([{"state": "done", "worktree": *own}]).to_string());
    home.age(5);
    home.assert_tree_held(&named, "resumable", &[]);
    assert!(own.has("node_modules"));
}

#[test]
fn agentic_os_leases_hold_their_worktrees() {
    let home = Home::new();
    let tree = home.repository.worktree("../shadow/1/shop", Some("aos/claude/1")).with_outputs();
    home.age(5);
    // As `ps` prints it, in a zone that it does not name.
    let nine_hours_east =
        jiff::Timestamp::now().checked_add(jiff::SignedDuration::from_hours(9)).unwrap();
    let own_start = nine_hours_east.strftime("%a %b %e %H:%M:%S %Y").to_string();
    let hours_ago = |hours| {
        jiff::Timestamp::now().checked_sub(jiff::SignedDuration::from_hours(hours)).unwrap()
    };
    for (fields, expected) in [
        (json!({"process_start": own_start}), "running"),
        (json!({"process_start": "jeu. 24 déc. 2020"}), "running"),
        (json!({"process_start": "Mon Jan  1 00:00:00 2001"}), "resumable"),
        (json!({"pid": NO_SUCH_PID, "dead_since": hours_ago(23)}), "resumable"),
        (json!({"pid": NO_SUCH_PID, "dead_since": hours_ago(25)}), "recent"),
        (json!({"pid": NO_SUCH_PID, "dead_since": hours_ago(100)}), "regenerable"),
        (json!({"released": hours_ago(100)}), "regenerable"),
        (json!({"released": hours_ago(100), "format": "agentic-os.native-lease.v2"}), "unknown"),
    ] {
        let mut lease = json!({
            "format": "agentic-os.native-lease.v1", "id": "1", "harness": "claude", "pid": std::process::id(),
            "artifacts": [{"repository": *home.repository, "worktree": *tree, "branch": "aos/claude/1"}],
        });
        lease.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        home.folder(".cache/agentic-os/native-shadow/leases").write("1.json", lease.to_string());
        assert_eq!(reason(&home, &tree), expected, "{fields}");
    }
    home.assert_tree_held(&tree, "unknown", &[]);
}

#[test]
fn claude_codes_session_files_and_jobs_hold_their_folders() {
    let home = Home::new();
    let tree = home.repository.finished_worktree("code/shop/.claude/worktrees/fix");
    let (pid, inside) = (std::process::id(), tree.join("src"));
    let mut cases = vec![
        ("sessions/1.json", json!({"pid": pid, "cwd": inside}), "running"),
        ("sessions/1.json", json!({"pid": pid, "cwd": *home.repository}), "regenerable"),
        ("sessions/1.json", json!({"pid": NO_SUCH_PID, "cwd": inside}), "regenerable"),
        ("sessions/1.json", json!({"pid": pid, "cwd": inside, "procStart": "1"}), "regenerable"),
        (
            "sessions/1.json",
            json!({"pid": NO_SUCH_PID, "cwd": inside, "pidDomain": "linux:pid:[1]"}),
            "running",
        ),
        ("sessions/1.json", json!({"process": pid}), "unknown"),
        ("jobs/a/state.json", json!({"state": "blocked", "cwd": inside}), "resumable"),
        ("jobs/a/state.json", json!({"state": "done", "cwd": inside}), "regenerable"),
        ("jobs/a/state.json", json!({"state": "musing", "cwd": inside}), "unknown"),
    ];
    if cfg!(target_os = "linux") {
        let ticks = home.folder("").shell(&format!("cut -d' ' -f22 /proc/{pid}/stat"));
        cases.push((
            "sessions/1.json",
            json!({"pid": pid, "cwd": inside, "procStart": ticks}),
            "running",
        ));
    }
    for (file, record, expected) in cases {
        let claude = home.folder(".claude").write(file, record.to_string());
        assert_eq!(
            [reason(&home, &tree), reason(&home, &home.ordinary)],
            [expected, "regenerable"],
            "{record}"
        );
        claude.remove(file);
    }
}

#[test]
fn claude_codes_pinned_active_and_recurring_jobs_hold_their_trees() {
    let home = Home::new();
    let cases = [
        ("pinned", json!({"state": "stopped"}), "pinned"),
        ("active", json!({"tempo": "active"}), "resumable"),
        ("retried", json!({"state": "failed", "tempo": "active"}), "resumable"),
        ("cron", json!({"inFlight": {"tasks": 1, "kinds": ["session_cron"]}}), "resumable"),
        ("routine", json!({"routine": "nightly"}), "resumable"),
        ("waking", json!({"selfWake": true}), "resumable"),
        ("loop", json!({"intent": " /loop 5m check the build"}), "resumable"),
        ("musing", json!({"state": "musing"}), "unknown"),
        ("stopped-loop", json!({"state": "stopped", "intent": "/loop 5m"}), "regenerable"),
        ("done", json!({"inFlight": {"tasks": 0, "kinds": []}, "routine": null}), "regenerable"),
    ];
    let jobs = home.folder(".claude/jobs");
    let tree =
        |name| home.repository.finished_worktree(format!("code/shop/.claude/worktrees/{name}"));
    let of_no_job = tree("alone");
    let trees = cases.map(|(id, fields, reason)| {
        let tree = tree(id);
        let mut job =
            json!({"state": "done", "tempo": "idle", "cwd": *home.repository, "worktreePath": *tree});
        job.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        jobs.folder(id).write("state.json", job.to_string());
        (tree, reason)
    });

    jobs.write("pins.json", r#"["pinned", "#);
    let plan = home.scan(&[]);
    plan.assert_reason(trees[9].0.join("target"), "unknown");
    plan.assert_reason(of_no_job.join("target"), "regenerable");

    jobs.write("pins.json", r#"["pinned", "deleted"]"#);
    let receipt = home.apply(&[]);
    for (tree, reason) in &trees {
        receipt.assert_reason(tree.join("target"), reason);
        assert_eq!(tree.has("target"), *reason != "regenerable");
    }
}

#[test]
fn a_damaged_record_holds_its_agents_trees_until_its_name_or_age_shows_it_dead() {
    let home = Home::new();
    let tree = home.repository.finished_worktree("code/shop/.claude/worktrees/fix");
    let leased = home.repository.worktree("../shadow/shop", Some("aos/claude/1")).with_outputs();
    let graphs = home.folder(".cache/cortex/code-graphs");
    crate::stores::cache(&graphs, "graph", "cortex-root.json", &home.repository);
    home.write_config("store.cortex.bucket.graphs.ttl = '1d'");
    let recording = home.folder(".config/agent-code/session-recordings/2026-01-02T03-04-05-678Z-a");
    home.age(5);
    let [tree, leased, graph] = [tree.join("target"), leased.join("target"), graphs.join("graph")];
    let (own, before_any_boot) = (std::process::id(), 9_000);
    for (file, days, item, is_held) in [
        (&*format!(".claude/sessions/{own}.json"), before_any_boot, &*tree, true),
        (".claude/sessions/4000000.json", 0, &tree, false),
        (".claude/jobs/a/state.json", 5, &tree, true),
        (".claude/jobs/a/state.json", before_any_boot, &tree, false),
        (&format!(".cache/cortex/session-registry/{own}.json"), 0, &graph, true),
        (".cache/cortex/session-registry/4000000.json", 0, &graph, false),
        (".cache/agentic-os/native-shadow/leases/1.json", 5, &leased, true),
        (".cache/agentic-os/native-shadow/leases/1.json", before_any_boot, &leased, false),
        (".config/agent-code/agent-code.process-lock.json", 0, &recording, true),
        (".config/agent-code/agent-code.process-lock.json", before_any_boot, &recording, false),
    ] {
        let written = std::time::SystemTime::now() - gleaner_testkit::DAY * days;
        let top = home.folder("").write(file, "{\"pi").date(file, written);
        let plan = home.scan(&[]);
        let verdict = plan.item(item);
        let outcome = (verdict["reason"] == "unknown", verdict["verdict"] == "keep");
        assert_eq!(outcome, (is_held, is_held), "{file}, {days} days old: {verdict}");
        plan.assert_reason(home.ordinary.join("target"), "regenerable");
        top.remove(file);
    }
}

#[test]
fn codexs_permanent_worktrees_stay_and_its_other_projects_hold_nothing() {
    let home = Home::new();
    let [saved, project, in_database, visited] =
        ["saved", "project", "database", "visited"].map(|name| home.tree(name));
    let moved = home.repository.finished_worktree("code/a1b2/shop");
    let opened = home.repository.finished_worktree(".cursor/worktrees/shop/opened");
    let checkout = home.repository("code/other").with_outputs();
    let codex = home.folder(".codex");
    let state = json!({
        "electron-saved-workspace-roots": [*saved, *moved, *opened, *checkout, home.home(), *codex],
        "local-projects": {"0c603c13": {"name": "shop", "rootPaths": [project.join("src")]}},
        "thread-workspace-root-hints": {"thread": *visited},
    });
    let config = format!(
        "desktop.git-worktree-root = '{}'\nprojects.'{}'.trust_level = 'trusted'",
        home.folder("code").display(),
        visited.display()
    );
    codex.write(".codex-global-state.json", state.to_string()).write("config.toml", config);
    let database = rusqlite::Connection::open(codex.join("state_5.sqlite")).unwrap();
    let schema = "CREATE TABLE threads (id, cwd); CREATE TABLE project_roots (project_id, path)";
    database.execute_batch(schema).unwrap();
    database.execute("INSERT INTO project_roots VALUES ('a', ?)", [in_database.to_str()]).unwrap();
    database.execute("INSERT INTO threads VALUES ('thread', ?)", [visited.to_str()]).unwrap();
    home.age(40);

    let receipt = home.apply(&["--checkouts"]);
    for tree in [&saved, &project, &in_database, &moved] {
        receipt.assert_reason(tree.join("target"), "pinned");
        assert!(tree.has("target"));
    }
    assert_eq!([visited.has("src"), opened.exists(), checkout.has("target")], [false; 3]);
}

#[test]
fn claude_codes_own_lock_ends_with_its_process_and_no_other_does() {
    let home = Home::new();
    let pid = std::process::id();
    for (lock, expected) in [
        (format!("claude agent agent-a1 (pid {NO_SUCH_PID})"), "regenerable"),
        (format!("claude session fix (pid {pid} start Mon Jan  1 00:00:00 2001)"), "regenerable"),
        (format!("claude session fix (pid {pid})"), "locked"),
        (format!("claude session fix (pid {pid} start soon)"), "locked"),
        (format!("mine, see the log (pid {NO_SUCH_PID})"), "locked"),
        ("claude session fix (pid 0)".to_owned(), "locked"),
    ] {
        home.ordinary.git(["worktree", "lock", "--reason", &lock, "."]);
        assert_eq!(reason(&home, &home.ordinary), expected, "{lock}");
        home.ordinary.git(["worktree", "unlock", "."]);
    }
}

#[test]
fn codexs_pins_and_writers_hold_their_trees_and_its_files_stay_untouched() {
    let home = Home::new();
    let [flag, section, app, writer, owned] =
        ["flag", "section", "app", "writer", "owned"].map(|name| home.tree(name));
    let codex = home.folder(".codex");
    let database = rusqlite::Connection::open(codex.join("state_5.sqlite")).unwrap();
    let schema =
        "PRAGMA journal_mode = WAL; CREATE TABLE threads (id, cwd, is_pinned, thread_section_id)";
    database.execute_batch(schema).unwrap();
    let pinned_section = Some("01984de2-8f74-7c91-a3b2-5c5e937cf318");
    for (id, tree, is_pinned, in_section) in [
        ("flag", &flag, 1, None),
        ("section", &section, 0, pinned_section),
        ("app", &app, 0, None),
        ("writer", &writer, 0, None),
        ("idle", &home.ordinary, 0, Some("another")),
    ] {
        database
            .execute(
                "INSERT INTO threads VALUES (?, ?, ?, ?)",
                (id, tree.to_str(), is_pinned, in_section),
            )
            .unwrap();
    }
    codex
        .write(".codex-global-state.json", r#"{"pinned-thread-ids": ["app", "owner", "deleted"]}"#);
    home.repository
        .write(".git/worktrees/shop5/codex-thread.json", r#"{"ownerThreadId": "owner"}"#);
    codex.write("thread-writer-locks/writer.lock", "").write("thread-writer-locks/idle.lock", "");
    let _writing = locked(codex.join("thread-writer-locks/writer.lock"));

    let check = || {
        // By another process, since closing a file here would drop this one's locks on it.
        let files = || codex.shell("ls -lA state*; cksum state*");
        let before = files();
        let reasons = [&flag, &section, &app, &owned, &writer, &home.ordinary]
            .map(|tree| reason(&home, tree));
        assert_eq!(reasons, ["pinned", "pinned", "pinned", "pinned", "running", "regenerable"]);
        assert_eq!(files(), before);
    };
    check();
    codex.shell("mkdir crashed; cp state* crashed");
    drop(database);
    check();
    codex.shell("cp crashed/* .");
    check();
    codex.remove("state_5.sqlite-shm");
    check();
}

#[test]
fn codex_state_that_is_not_understood_holds_its_trees_only() {
    for file in [
        "state_9.sqlite",
        ".codex-global-state.json",
        "config.toml",
        "thread-writer-locks/stranger.lock",
    ] {
        let home = Home::new();
        let other = home.repository.finished_worktree(".cursor/worktrees/shop/a");
        let _lock = locked(home.folder(".codex").fill(file, 5_000).join(file));
        assert_eq!(
            [reason(&home, &home.ordinary), reason(&home, &other)],
            ["unknown", "regenerable"],
            "{file}"
        );
    }
}

#[test]
fn a_paused_claude_squad_instance_is_resumable() {
    let home = Home::new();
    let tree = home.repository.finished_worktree(".claude-squad/worktrees/me/fix_1");
    let instance = |status| {
        json!({"instances": [{"title": "fix", "status": status, "worktree":
        {"repo_path": *home.repository, "worktree_path": *tree, "branch_name": "me/fix"}}]})
    };
    for (state, expected) in [
        (instance(3), "resumable"),
        (instance(1), "regenerable"),
        (instance(9), "unknown"),
        (json!({"instances": null}), "regenerable"),
        (json!({"sessions": []}), "unknown"),
    ] {
        home.folder(".claude-squad").write("state.json", state.to_string());
        assert_eq!(reason(&home, &tree), expected, "{state}");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace, outside a container"]
fn probing_takes_none_of_an_agents_locks() {
    let home = Home::new();
    codeaf_session(&home, "a", "", "{}", "[]");
    home.folder(".codex").write("thread-writer-locks/a.lock", "");
    let trace = home.folder("..").shell(&format!(
        "strace -fy -e flock -o trace {} >/dev/null; cat trace",
        crate::support::PROGRAM
    ));
    assert!(
        trace.contains(".cargo-lock") && !trace.contains("transcript") && !trace.contains("a.lock"),
        "{trace}"
    );
}
