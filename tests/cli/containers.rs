//! Records that name a process, read from a PID namespace other than that process's own.
#![cfg(target_os = "linux")]

use gleaner_testkit::{Background, Folder};
use serde_json::json;

use crate::stores::cache;
use crate::support::{Home, Json, PROGRAM, Ran};

const NO_SUCH_PID: u32 = 4_000_000;
const NEW_NAMESPACE: [&str; 4] = ["--pid", "--fork", "--mount-proc", "--kill-child"];
const RECORDING: &str = "session-recordings/2026-01-02T03-04-05-678Z-g00000001-a";

/// Runs a shell script, in which `$0` is gleaner, in a new PID namespace that shares the home.
fn inside(home: &Home, script: &str) -> Json {
    let mut unshare = home.command("unshare");
    Ran::of(unshare.args(NEW_NAMESPACE).args(["sh", "-ec", script, PROGRAM])).exits(0).json()
}

const GRAPHS_EXPIRE: &str = "store.cortex.bucket.graphs.ttl = '1d'";

fn agentic_os_tree(home: &Home, id: &str, fields: &serde_json::Value) -> Folder {
    let tree = home.tree(id);
    let mut lease = json!({"format": "agentic-os.native-lease.v1", "id": id, "artifacts": [{"worktree": *tree}]});
    lease.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    home.folder(".cache/agentic-os/native-shadow/leases")
        .write(format!("{id}.json"), lease.to_string());
    tree
}

/// For each kind of record, one that names `pid`: what it holds, and for which reason. All is 40 days old.
fn records_naming(home: &Home, pid: u32) -> [(Folder, &'static str); 5] {
    let leased = agentic_os_tree(home, "leased", &json!({"pid": pid}));
    let (entered, locked) = (home.tree("entered"), home.tree("locked"));
    home.folder(".claude/sessions")
        .write(format!("{pid}.json"), json!({"pid": pid, "cwd": *entered}).to_string());
    locked.git(["worktree", "lock", "--reason", &format!("claude agent a (pid {pid})"), "."]);

    let (graphs, project) =
        (home.folder(".cache/cortex/code-graphs"), home.repository.to_path_buf());
    home.write_config(GRAPHS_EXPIRE);
    cache(&graphs, "graph", "cortex-root.json", &project);
    home.folder(".cache/cortex/session-registry").write(
        format!("{pid}.json"),
        json!({"claude_pid": pid, "project_root": project}).to_string(),
    );
    let recorder = home.folder(".config/agent-code");
    recorder.write("agent-code.process-lock.json", json!({"pid": pid}).to_string());
    let recording = recorder.folder(RECORDING).write("meta.json", "{}");
    home.age(40);
    [
        (leased, "running"),
        (entered, "running"),
        (locked, "locked"),
        (graphs.folder("graph"), "in-use"),
        (recording, "in-use"),
    ]
}

#[test]
#[ignore = "needs root"]
fn a_process_outside_is_alive_and_is_not_noted_as_dead() {
    let home = Home::new();
    let agent = home.folder("..").occupy("");
    let pid = agent.pid().to_string();
    let (registered, hooked, damaged) = (home.tree("a"), home.tree("b"), home.tree("c"));
    let mut held = records_naming(&home, agent.pid()).to_vec();
    home.start(&registered, &["--pid", &pid]);
    home.put_off_passes();
    for tree in [&damaged, &hooked] {
        home.state_folder()
            .shell("for lease in hooks/running/*; do [ ! -f $lease ] || : > $lease; done");
        let input = json!({"cwd": **tree});
        home.folder("..").shell(&format!("echo '{input}' | {PROGRAM} hook start --pid {pid}"));
    }
    held.extend([(registered, "running"), (hooked, "running")]);
    home.write_config(&format!("{GRAPHS_EXPIRE}\nsessions.abandon_after = '1ms'"));

    let apply = "\"$0\" apply --yes --json --older-than 0";
    for receipt in [inside(&home, apply), inside(&home, apply), home.apply(&["--older-than", "0"])]
    {
        for (item, reason) in &held {
            receipt.assert_reason(item, reason);
        }
        assert!(receipt.find(&home.ordinary).is_none_or(|item| item["outcome"] == "removed"));
    }
    assert!(damaged.has("target") && !home.ordinary.exists());

    drop(agent);
    home.apply(&["--older-than", "0"]);
    home.apply(&["--older-than", "0"]);
    assert!(held.iter().all(|(item, _)| !item.exists()) && !damaged.exists());
}

#[test]
#[ignore = "needs root"]
fn a_process_inside_is_found_from_outside_by_the_number_that_it_has_there() {
    let home = Home::new();
    let pid = 32_000;
    // This gives the next process that number.
    let script =
        format!("echo {} > /proc/sys/kernel/ns_last_pid; sh -c 'echo $$; read line'; :", pid - 1);
    let held = records_naming(&home, pid);
    let _container =
        Background::start(home.command("unshare").args(NEW_NAMESPACE).args(["sh", "-ec", &script]));
    let receipt = home.apply(&[]);
    for (item, reason) in &held {
        receipt.assert_reason(item, reason);
    }
}

#[test]
#[ignore = "needs root"]
fn in_a_container_that_shares_the_home_what_is_proved_dead_holds_nothing() {
    let home = Home::new();
    let long_ago = json!({"pid": NO_SUCH_PID, "process_start": "Mon Jan  1 00:00:00 2001"});
    let rebooted = agentic_os_tree(&home, "rebooted", &long_ago);
    let noted = json!({"pid": NO_SUCH_PID, "dead_since": "2020-01-01T00:00:00Z"});
    let noted = agentic_os_tree(&home, "noted", &noted);
    let unproved = agentic_os_tree(&home, "unproved", &json!({"pid": NO_SUCH_PID}));
    let of_this_namespace = home.tree("own");
    let session =
        json!({"pid": NO_SUCH_PID, "cwd": *of_this_namespace, "pidDomain": "linux:a:HERE"});
    home.folder(".claude/sessions").write("4000000.json", session.to_string());
    home.age(100);
    let receipt = inside(
        &home,
        "sed -i s/HERE/$(readlink /proc/self/ns/pid)/ ~/.claude/sessions/*; \"$0\" apply --yes --json",
    );
    assert_eq!([rebooted, noted, of_this_namespace].map(|tree| tree.exists()), [false; 3]);
    receipt.assert_reason(&unproved, "running");
    assert!(receipt.item(&unproved)["hold_details"].to_string().contains("unproved.json"));
}

#[test]
#[ignore = "needs root"]
fn a_container_with_a_home_of_its_own_sees_every_writer_but_a_sandbox_in_it_does_not() {
    let home = Home::new();
    let held = records_naming(&home, NO_SUCH_PID);
    let layers = tempfile::tempdir().unwrap();
    // As a container runtime does it: a layered root, into which the home is copied.
    let scan_in_a_container = |wrapper: &str| {
        let script = format!(
            r#"sandbox=$PWD; cd {layers}; mount -t tmpfs none .; cd {layers}; mkdir lower upper work root
               mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none root
               for folder in /bin /dev /etc /lib /lib64 /usr; do
                   [ ! -e $folder ] || {{ mkdir root$folder; mount --rbind $folder root$folder; }}
               done
               mkdir -p root/proc root$sandbox; mount -t proc none root/proc
               cp -a $sandbox/. root$sandbox; touch root/gleaner; mount --bind "$0" root/gleaner
               chroot root {wrapper} /gleaner scan --json --older-than 0"#,
            layers = layers.path().display()
        );
        inside(&home, &script)
    };
    let plan = scan_in_a_container("");
    let sandboxed = scan_in_a_container("unshare --pid --fork --mount-proc");
    for (item, reason) in &held {
        assert_eq!(plan.item(item)["verdict"], "reclaim", "{}", plan.item(item));
        sandboxed.assert_reason(item, reason);
    }
    sandboxed.assert_reason(&home.ordinary, "reproducible");
}
