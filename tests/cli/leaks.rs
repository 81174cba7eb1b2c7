//! What tools leave for ever, and a proof lets go: identical copies, old snapshots, and abandoned logs.

use gleaner_testkit::Folder;

use crate::store_profiles::uuid;
use crate::support::{HOUR, Home, MB};

const SHORT: &[&str] = &["--free", "1GB"];

/// No test can set back the moment at which a file was put somewhere.
fn without_a_wait() -> Home {
    let home = Home::new();
    home.write_config("outputs.copies_after = '1ms'");
    home
}

fn count_in(folder: &Folder, start: &str) -> usize {
    folder.shell("ls").lines().filter(|name| name.starts_with(start)).count()
}

#[test]
fn identical_copies_that_are_closed_go_when_room_is_short_and_one_stays() {
    let home = Home::new();
    let temp = home.temp();
    for number in 10..40 {
        temp.fill(format!("cody-agent{number}47{number}"), 2 * MB);
    }
    temp.shell("printf x | dd of=cody-agent114711 conv=notrunc bs=1 seek=900000 status=none");
    temp.idle_for(3 * HOUR)
        .fill("cody-agent994799", 2 * MB)
        .idle_for(3 * HOUR)
        .fill("cody-agent984798", 2 * MB);
    let _process = temp.occupy("exec 3< cody-agent104710");
    home.run_on(&["pin"], temp.join("cody-agent124712")).exits(0);
    home.repository.symlink("agent", temp.join("cody-agent134713"));
    // They were put there just now, whatever their dates say.
    home.apply(SHORT);
    home.write_config("outputs.copies_after = '1ms'");
    home.apply(&[]);
    assert_eq!(count_in(&temp, "cody"), 32);
    assert!(home.run(SHORT).stdout.contains("leaked copies (27)"));
    let receipt = home.apply(SHORT);
    assert_eq!(temp.shell("echo $(ls | grep cody | cut -c11-12)"), "10 11 12 13 98");
    receipt.assert_outcome(
        temp.join("cody-agent204720"),
        "removed",
        "cody-agent984798, which stays",
    );
}

#[test]
fn few_small_versioned_or_cloned_copies_are_no_leak_and_neither_are_those_elsewhere() {
    let home = without_a_wait();
    let (tool, own) = (home.folder(".codex/unpacked"), home.folder("Documents"));
    for (place, number) in [0, 11_111, 22_222, 33_333, 44_444, 55_555].into_iter().enumerate() {
        tool.fill(format!("run-{number}/lib/core"), 2 * MB).fill(format!("small-{number}"), MB / 2);
        tool.fill(format!("v1.{number}/core"), 2 * MB)
            .fill(format!("few-{}", place % 4 * 11_111), 2 * MB);
        tool.fill(format!("clone-{number}/core"), 2 * MB)
            .write(format!("clone-{number}/sub/.git/HEAD"), "");
        own.fill(format!("scan-{number}"), 2 * MB);
    }
    tool.write("run-0/lib/notes", "mine").idle_for(3 * HOUR);
    own.idle_for(3 * HOUR);
    home.apply(SHORT);
    assert_eq!(
        ["run", "small", "v1", "few", "clone"].map(|it| count_in(&tool, it)),
        [2, 6, 6, 4, 6]
    );
    assert!(tool.has("run-0/lib/notes") && count_in(&own, "scan") == 6);
}

#[test]
fn a_large_copy_that_differs_between_the_samples_stays() {
    let home = without_a_wait();
    let temp = home.temp().fill("blob-0", 20 * MB);
    temp.shell("for n in 11111 22222 33333 44444 55555; do cp blob-0 blob-$n; done; printf mine | dd of=blob-22222 conv=notrunc bs=1 seek=20000 status=none");
    temp.idle_for(3 * HOUR).shell("touch blob-55555");
    home.apply(SHORT).assert_outcome(temp.join("blob-22222"), "skipped", "");
    assert_eq!(temp.shell("echo blob*"), "blob-22222 blob-55555");
}

#[test]
fn opencodes_snapshots_expire_by_its_own_rule_and_todays_stay_whole() {
    let home = Home::new();
    let (store, project) =
        (home.folder(".local/share/opencode/snapshot/9f3c/0a1b"), home.folder("project"));
    let git = |command: &str| {
        project.shell(&format!("export GIT_DIR={} GIT_WORK_TREE=$PWD; {command}", store.display()))
    };
    let snapshot = || git("git add .; git write-tree");
    git("git init -q");
    project.write("same", "same").write("then", "comes back").fill("large", 2 * MB);
    let old = snapshot();
    project.remove("large");
    snapshot();
    store.age(8);
    project.write("new", "new");
    let morning = snapshot();
    project.remove("then");
    let today = snapshot();

    home.run_on(&["pin"], &store).exits(0);
    home.apply(&[]);
    git(&format!("git archive {old} > /dev/null"));
    home.run_on(&["unpin"], &store).exits(0);
    // Its config names the project, which may be gone.
    home.folder("").rename("project", "away");
    let receipt = home.apply(&[]);
    home.folder("").rename("away", "project");
    assert!(
        receipt
            .items()
            .iter()
            .any(|it| it["kind"] == "scrap" && it["bytes"].as_u64() > Some(2_000_000))
    );
    git(&format!(
        "! git cat-file -e {old}; git archive {morning} > /dev/null; git archive {today} > /dev/null"
    ));
    assert!(store.shell("du -sk . | cut -f1").parse::<u32>().unwrap() < 1_000);
}

#[test]
fn agent_codes_ghost_logs_expire_once_its_workspace_has_dropped_their_session() {
    let home = Home::new();
    let name = |number| format!("ghost-logs/{}.ghost.jsonl", uuid(number));
    let roots =
        [".config/agent-code", "Library/Application Support/Agent Code"].map(|it| home.folder(it));
    for root in &roots {
        root.write(name(1), "{}").write(name(2), "{}").age(3).write(name(3), "{}");
    }
    let left = || roots.each_ref().map(|root| [1, 2, 3].map(|it| root.has(name(it))));
    roots[0].write("workspace.json", "{\"workspace\": {\"sess");
    home.apply(&[]);
    assert_eq!(left(), [[true; 3]; 2]);
    roots[0].write(
        "workspace.json",
        serde_json::json!({"workspace": {"sessions": {uuid(2): {}}}}).to_string(),
    );
    home.apply(&[]).assert_reason(roots[0].join(name(2)), "resumable");
    assert_eq!(left(), [[false, true, true]; 2]);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root"]
fn on_a_short_disk_identical_blocks_are_shared_before_anything_is_deleted() {
    let (_mounted, home) = crate::filesystems::home_on("xfs", 1_000);
    let trees = ["idle", "used", "third", "leased"]
        .map(|name| home.claudes_tree(name).fill("node_modules/big", 20 * MB).idle_for(2 * HOUR));
    let _process = trees[1].occupy("");
    home.run_on(&["session", "start", "--tree"], &trees[3]).exits(0);
    home.apply(&[]);
    let before = home.repository.snapshot();
    let plan = home.scan(&["--free", "30MB"]);
    let receipt = home.apply(&["--free", "30MB"]);
    crate::support::assert_within(receipt.total("freed_bytes"), plan.total("reclaimable_bytes"), 3);
    assert_eq!(receipt.total("reclaimable_bytes") / 1_000_000, 40);
    before.assert_same(&home.repository.snapshot());
}

#[test]
fn copies_that_a_person_has_named_and_copies_of_documents_are_no_leak() {
    let home = without_a_wait();
    let temp = home.temp();
    let fonts = ["DejaVu", "OpenSans", "JetBrains", "FiraCode", "NotoSerif", "CutiveMono"];
    for (number, font) in (1..).zip(fonts) {
        for name in [
            format!("template-202{number}.bin"),
            format!("backup-20{number}5-0{number}-1{number}.gz"),
            format!("dump-20{number}50{number}1{number}.gz"),
            format!("frame_000{number}.raw"),
            format!("save-2{number}0{number}1{number}"),
            format!("exp_{}{number}", font.to_lowercase()),
            format!("{font}.ttf"),
            format!("{}/spec.pdf", number.to_string().repeat(8)),
            format!("tmp{}", format!("{number}Xq").repeat(2) + &number.to_string()),
        ] {
            temp.fill(name, 2 * MB);
        }
    }
    temp.idle_for(3 * HOUR);
    home.apply(SHORT);
    assert_eq!((count_in(&temp, "tmp"), count_in(&temp, "")), (1, 8 * 6 + 1));
}
