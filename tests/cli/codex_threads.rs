//! `gleaner compact` on Codex's conversations.
#![cfg(target_os = "linux")]

use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gleaner_testkit::{Folder, Mounted, succeed};
use serde_json::Value;

use crate::store_profiles::uuid;
use crate::support::{Home, Json, PROGRAM, assert_within};

fn text_of(id: &str, lines: u64) -> String {
    let mut text = format!(
        "{{\"timestamp\":\"\",\"type\":\"session_meta\",\"payload\":{{\"id\":\"{id}\"}}}}\n"
    );
    for line in 0..lines {
        let number = line.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        writeln!(
            text,
            r#"{{"type":"event_msg","payload":{{"message":"the answer is {number}"}}}}"#
        )
        .unwrap();
    }
    text
}

fn thread(codex: &Folder, id: &str, lines: u64) -> PathBuf {
    let path = codex.join(format!("sessions/2026/01/02/rollout-2026-01-02T03-04-05-{id}.jsonl"));
    codex.write(&path, text_of(id, lines));
    path
}

fn packed(path: &Path) -> PathBuf {
    path.with_added_extension("zst")
}

fn unpacked(path: &Path) -> String {
    String::from_utf8(zstd::decode_all(std::fs::File::open(packed(path)).unwrap()).unwrap())
        .unwrap()
}

fn compact(home: &Home) -> Json {
    home.run(&["compact", "--yes", "--json"]).exits(0).json()
}

#[test]
fn old_conversations_are_compressed_with_their_mode_and_date_and_nothing_else_is() {
    let home = Home::new();
    let codex = home.folder(".codex");
    let large = thread(&codex, &uuid(0), 90_000);
    let [archived, pinned, open, linked, rivalled, foreign] =
        [1, 2, 3, 4, 5, 6].map(|number| thread(&codex, &uuid(number), 900));
    let moved = codex.join("archived_sessions").join(archived.file_name().unwrap());
    codex.rename(&archived, &moved).chmod(&large, 0o640).hard_link("../copy", &linked);
    codex.write(packed(&rivalled), zstd::encode_all(&b"other"[..], 0).unwrap());
    codex.write(&foreign, "not a thread\n".repeat(9_000)).age(6);
    assert_eq!(compact(&home).total("reclaimable_bytes"), 0);
    codex.age(8);
    home.run_on(&["pin"], &pinned).exits(0);
    let _reader = home.folder("").occupy(&format!("exec 3<{}", open.display()));
    rustix::fs::setxattr(&large, "user.tag", b"x", rustix::fs::XattrFlags::empty()).unwrap();
    let (before, snapshot) = (large.metadata().unwrap(), codex.snapshot());

    let plan = home.run(&["compact", "--dry-run", "--json"]).exits(0).json();
    plan.assert_reason(&large, "compressible");
    snapshot.assert_same(&codex.snapshot());
    let receipt = compact(&home);
    receipt.assert_outcome(&large, "compacted", "compressed");
    let bytes = |report: &Json| report.item(&large)["bytes"].as_u64().unwrap();
    assert_within(bytes(&receipt), bytes(&plan), 5);
    assert!(!large.exists() && unpacked(&large) == text_of(&uuid(0), 90_000));
    assert!(!moved.exists() && unpacked(&moved) == text_of(&uuid(1), 900));
    let after = packed(&large).metadata().unwrap();
    assert_eq!(
        (after.mode(), after.modified().unwrap()),
        (before.mode(), before.modified().unwrap())
    );
    assert_eq!(rustix::fs::getxattr(packed(&large), "user.tag", &mut [0; 1][..]), Ok(1));
    let frame = std::fs::read(packed(&large)).unwrap();
    assert_eq!(zstd::zstd_safe::get_frame_content_size(&frame).ok(), Some(Some(before.len())));
    for kept in [pinned, open, linked, foreign] {
        assert!(kept.exists() && !packed(&kept).exists(), "{}", kept.display());
    }
    receipt.assert_outcome(&rivalled, "skipped", "other content");
    assert!(rivalled.exists() && unpacked(&rivalled) == "other");
}

#[test]
fn each_of_very_many_conversations_has_its_own_outcome() {
    let home = Home::new();
    let codex = home.folder(".codex");
    let all: Vec<_> = (0..620).map(|number| thread(&codex, &uuid(number), 200)).collect();
    codex.write(packed(&all[7]), zstd::encode_all(&b"other"[..], 0).unwrap()).age(8);
    home.run_on(&["pin"], &all[510]).exits(0);
    compact(&home).assert_outcome(&all[7], "skipped", "");
    for (number, path) in (0..).zip(&all) {
        assert_eq!(path.exists(), [7, 510].contains(&number));
        let text = if path.exists() { codex.read(path) } else { unpacked(path) };
        assert!(text == text_of(&uuid(number), 200));
    }
    assert_eq!(all[0].parent().unwrap().read_dir().unwrap().count(), 621);
}

#[test]
#[ignore = "needs root"]
fn on_a_nearly_full_disk_each_makes_room_for_the_next() {
    let home = crate::small_disk::SmallDisk::of(60);
    let codex = home.folder(".codex");
    let all: Vec<_> = (0..150).map(|number| thread(&codex, &uuid(number), 2_000)).collect();
    codex.age(8);
    home.leave_free(1);
    compact(&home);
    assert!(all.iter().all(|path| !path.exists() && packed(path).exists()));
}

#[test]
fn a_conversation_that_a_link_leads_to_keeps_its_name() {
    let home = Home::new();
    let codex = home.folder(".codex");
    let [noted, archived, other] = [1, 2, 3].map(|number| thread(&codex, &uuid(number), 900));
    let links = ["notes/decision.jsonl", ".codex/archived_sessions/rollout-copy.jsonl"];
    let top = home.folder("").symlink(links[0], &noted).symlink(links[1], &archived);
    top.symlink("notes/all", other.parent().unwrap()).age(8);
    compact(&home).assert_reason(&noted, "linked");
    assert!(links.iter().all(|link| top.join(link).exists()) && packed(&other).exists());
}

#[test]
fn a_folder_that_cannot_be_read_may_have_a_link_to_any_conversation() {
    let home = Home::new();
    let codex = home.folder(".codex");
    let path = thread(&codex, &uuid(1), 900);
    codex.symlink("archived_sessions/closed/copy.jsonl", &path).age(8);
    home.drop_privileges();
    codex.chmod("archived_sessions/closed", 0);
    compact(&home).assert_reason(&path, "unknown");
    codex.chmod("archived_sessions/closed", 0o700).remove("archived_sessions/closed");
    compact(&home).assert_outcome(&path, "compacted", "");
}

#[test]
fn codexs_own_locks_and_setting_are_obeyed() {
    let home = Home::new();
    let codex = home.folder(".codex");
    let path = thread(&codex, &uuid(1), 900);
    codex.age(8).write("config.toml", "[features]\nlocal_thread_store_compression = false");
    compact(&home).assert_reason(&path, "within-limits");
    codex.remove("config.toml");
    let writer = format!("thread-writer-locks/{}.lock", uuid(1));
    for lock in [".tmp/rollout-maintenance.lock", "thread-writer-locks/.coordination.lock", &writer]
    {
        let _held = gleaner_fs::Lock::acquire(&codex.write(lock, "").join(lock)).unwrap();
        assert_ne!(compact(&home).item(&path)["outcome"], "compacted", "{lock}");
        assert!(path.exists() && path.parent().unwrap().read_dir().unwrap().count() == 1);
    }
    compact(&home).assert_outcome(&path, "compacted", "");
}

#[test]
fn a_thread_that_goes_on_after_the_plan_stays_plain() {
    let home = Home::new();
    let codex = home.folder(".codex");
    let [resumed, idle] = [1, 2].map(|number| thread(&codex, &uuid(number), 900));
    codex.age(8);
    let env = gleaner_core::Environment::new(
        home.variables(),
        home.home().into(),
        std::time::SystemTime::now,
    );
    let gleaner = gleaner_core::Gleaner::open(env.unwrap(), None).unwrap();
    let compaction = gleaner.plan_compaction(&gleaner_core::Request::default(), &()).unwrap();
    codex.write(&resumed, text_of(&uuid(1), 901));
    assert!(!compaction.run(&()).unwrap().has_failures());
    assert!(codex.read(&resumed) == text_of(&uuid(1), 901) && !packed(&resumed).exists());
    assert!(!idle.exists() && packed(&idle).exists());
}

#[test]
#[ignore = "needs strace"]
fn killed_at_any_step_the_conversation_is_whole_and_the_next_run_finishes() {
    // The copy is flushed, named, its folder flushed, and only then the original deleted. The
    // self-check comes first, with three renames and six deletions of its own.
    for (call, number, is_named) in
        [("fsync", 1, false), ("renameat2", 4, false), ("fsync", 2, true), ("unlinkat", 7, true)]
    {
        let home = Home::new();
        let codex = home.folder(".codex");
        let path = thread(&codex, &uuid(1), 900);
        codex.age(8);
        let inject = format!("inject={call}:signal=KILL:when={number}");
        let options = ["-o", "/dev/null", "-e", &inject, PROGRAM, "compact", "--yes"];
        assert!(!home.command("strace").args(options).output().unwrap().status.success());
        assert!(codex.read(&path) == text_of(&uuid(1), 900));
        assert_eq!(packed(&path).exists(), is_named, "{call} {number}");
        compact(&home).assert_outcome(&path, "compacted", "");
        assert!(unpacked(&path) == text_of(&uuid(1), 900));
        assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);
    }
}

#[test]
#[ignore = "needs root"]
fn neither_a_full_disk_nor_a_power_cut_loses_a_conversation() {
    let home = Home::new();
    let (codex, image) = (home.folder(".codex/sessions"), home.root().join("image"));
    let disk = Mounted::forgetful(&image, &codex);
    let path = thread(&home.folder(".codex"), &uuid(1), 90_000);
    codex.age(8).shell("cat /dev/zero > filler 2> /dev/null || sync --file-system .");
    let receipt = home.run(&["compact", "--yes", "--json"]).exits(1).json();
    receipt.assert_outcome(&path, "failed", "No space");
    assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);

    codex.remove("filler");
    disk.sync();
    let receipt = compact(&home);
    assert_within(receipt.total("freed_bytes"), receipt.total("reclaimable_bytes"), 2);
    // Any other program's flush commits the deletion too.
    codex.write("other", "").shell("sync other");
    let _disk = disk.cut_power(&image);
    assert!(!path.exists() && unpacked(&path) == text_of(&uuid(1), 90_000));
}

/// The real Codex, in a network namespace that has only a stand-in for its model.
struct Codex(Home);

impl Codex {
    fn new() -> Self {
        let home = Home::new();
        let provider =
            "name = 'stand-in'\nbase_url = 'http://127.0.0.1:8099/v1'\nwire_api = 'responses'";
        let config = format!("model_provider = 'local'\n[model_providers.local]\n{provider}");
        home.folder(".codex").write("config.toml", config);
        let top = home.folder("..").write("model.js", include_str!("stand_in_model.js"));
        top.write("client.js", include_str!("codex_client.js"));
        Self(home)
    }

    /// What the client prints, and what Codex has sent to the model meanwhile.
    fn ask(&self, arguments: &[&str]) -> (Value, String) {
        let top = self.0.folder("..").write("requests", "");
        let script = "ip link set lo up; rm -f ready; mkfifo ready; node model.js 8099 requests true > ready &
            read line < ready; PATH=$0/.bin:$PATH; cd ~/code/shop; node ~/../client.js \"$@\"";
        let mut command = top.command("timeout");
        command.args(["120", "unshare", "--net", "--pid", "--mount-proc", "--kill-child"]);
        command.args(["sh", "-ec", script]).arg(crate::live::installed()).args(arguments);
        (serde_json::from_str(&succeed(&mut command)).unwrap(), top.read("requests"))
    }

    /// Says `text` in a thread, checks that the model was reminded of `earlier`, and returns the thread.
    #[track_caller]
    fn say(&self, action: &str, subject: &str, text: &str, earlier: &[&str]) -> String {
        let (id, sent) = self.ask(&[action, subject, text]);
        assert!(earlier.iter().chain([&text]).all(|text| sent.contains(text)), "{action}: {sent}");
        id.as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn compress_all(&self) {
        let sessions = self.0.folder(".codex/sessions").age(8);
        compact(&self.0);
        assert_eq!(sessions.shell("find . -type f ! -name '*.jsonl.zst'"), "");
    }
}

fn codex_lists_resumes_and_forks_what_gleaner_has_compressed(history_mode: &str) -> Codex {
    let codex = Codex::new();
    // Long enough that compressing saves a block.
    let [one, two, three] = ["alpha-", "bravo-", "charlie-"].map(|word| word.repeat(2_000));
    let parent = codex.say("start", history_mode, &one, &[]);
    codex.compress_all();
    assert_eq!(codex.ask(&["list"]).0, serde_json::json!([parent]));
    assert_eq!(codex.say("resume", &parent, &two, &[&one]), parent);

    codex.compress_all();
    let fork = codex.say("fork", &parent, &three, &[&one, &two]);
    codex.compress_all();
    assert_eq!(codex.ask(&["list"]).0, serde_json::json!([parent, fork]));
    codex.say("resume", &fork, "delta", &[&one, &two, &three]);
    codex.compress_all();
    codex.say("fork", &fork, "echo", &[&one, &two, &three, "delta"]);
    codex
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn live_with_forks_that_copy_their_parent() {
    codex_lists_resumes_and_forks_what_gleaner_has_compressed("legacy");
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn live_with_forks_that_point_into_their_parent() {
    let codex = codex_lists_resumes_and_forks_what_gleaner_has_compressed("paginated");
    let newest =
        codex.0.folder(".codex/sessions").shell("cat $(find . -name '*.jsonl' | sort | tail -1)");
    assert!(newest.contains("history_base") && !newest.contains("bravo-bravo-"), "{newest}");
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn live_with_pictures_that_are_repeated_far_apart() {
    let codex = Codex::new();
    let id = codex.say("start", "legacy", "alpha", &[]);
    let sessions = codex.0.folder(".codex/sessions").fill("picture", 6_000_000);
    sessions.shell(
        r#"for copy in $(seq 9); do
            printf '{"timestamp":"2026-01-02T03:04:05Z","type":"event_msg","payload":{"type":"agent_message","message":"'
            base64 < picture | tr -d '\n'; echo '"}}'
        done >> "$(find . -name '*.jsonl')"; rm picture"#,
    );
    codex.say("resume", &id, "bravo", &["alpha"]);
    sessions.age(8);
    let offers = codex.0.scan(&[])["offers"].clone();
    assert!(offers[0]["command"].as_str().unwrap().starts_with("gleaner compact "), "{offers}");
    let forecast =
        codex.0.run(&["compact", "--dry-run", "--json"]).json().total("reclaimable_bytes");
    codex.compress_all();
    let left: u64 = sessions.shell("cat $(find . -name '*.zst') | wc -c").trim().parse().unwrap();
    assert!(left < 7_000_000, "{left} of 72 MB");
    assert_within(forecast + left, 72_000_000, 1);
    codex.say("resume", &id, "charlie", &["alpha", "bravo"]);
}
