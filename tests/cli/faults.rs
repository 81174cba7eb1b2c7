//! A machine that misbehaves: the disk, other programs, and files that are not what they should be.

use std::sync::atomic::{AtomicBool, Ordering};

use gleaner_testkit::{Background, Folder, is_long_run, succeed};

use crate::odd_files::nest;
use crate::store_profiles::uuid;
use crate::support::{Home, PROGRAM, Ran, eventually};

#[test]
fn ctrl_c_does_not_wait_for_another_collector() {
    let home = Home::new();
    let lock = std::fs::File::create(home.state_folder().join("collector.lock")).unwrap();
    lock.lock().unwrap();
    let mut waiting =
        Background::start(home.command("sh").args(["-c", "exec \"$0\" apply --yes 2>&1", PROGRAM]));
    succeed(home.command("kill").args(["-INT", &waiting.pid().to_string()]));
    eventually("gleaner stops", || waiting.child().try_wait().unwrap().is_some());
}

#[test]
fn ten_thousand_nested_folders_go_from_an_output_or_an_entry_and_hold_a_tree() {
    let home = Home::new();
    let (deep, log) = (home.tree("deep"), home.folder(".claude/session-env").folder(uuid(1)));
    home.age(40);
    for top in [home.ordinary.folder("node_modules"), deep.folder("src"), log.clone()] {
        nest(&top, 10_000, "last.js");
    }
    let mut limited = home.command("sh");
    let receipt =
        Ran::of(limited.args(["-c", "ulimit -n 64 && exec \"$0\" apply --yes --json", PROGRAM]))
            .exits(0)
            .json();
    receipt.assert_reason(&deep, "unknown");
    assert!(
        !home.ordinary.exists() && !log.exists() && deep.has("src/deeper") && !deep.has("target")
    );
}

#[test]
fn with_too_few_descriptors_for_anything_nothing_held_goes() {
    let home = Home::new();
    let held = [
        home.tree("pinned"),
        home.tree("used"),
        home.tree("keys").write("target/a-keypair.json", ""),
    ];
    home.age(20);
    home.run_on(&["pin"], &held[0]).exits(0);
    let _process = held[1].occupy("");
    for limit in (5..=24).step_by(if is_long_run() { 1 } else { 3 }).chain([32]) {
        let ran = Ran::of(home.command("sh").args([
            "-c",
            &format!("ulimit -n {limit} && exec \"$0\" apply --yes"),
            PROGRAM,
        ]));
        assert!(matches!(ran.code, Some(0 | 1)), "{limit}: {}", ran.stderr);
        assert!(held.iter().all(|tree| tree.has("target")), "{limit}");
    }
    assert!(!home.ordinary.exists());
}

#[test]
fn folders_that_turn_into_links_and_files_that_vanish_mid_run_lead_nowhere_else() {
    for _ in 0..if is_long_run() { 50 } else { 3 } {
        let home = Home::new();
        let (outside, modules) = (home.folder("outside"), home.ordinary.folder("node_modules"));
        for package in 0..150 {
            outside.write(format!("lib/{package}.js"), "");
            modules
                .write(format!("{package}/lib/{package}.js"), "")
                .write(format!("{package}.js"), "");
        }
        let (before, is_done) = (outside.snapshot(), AtomicBool::new(false));
        let meddle = || {
            // Wherever the folder is by now: in its tree, or buried.
            let graves = || {
                home.repository.join(".git").read_dir().unwrap().flatten().map(|entry| entry.path())
            };
            for package in (0..150).cycle().take_while(|_| !is_done.load(Ordering::Relaxed)) {
                let buried =
                    graves().filter(|path| path.to_string_lossy().contains(".gleaner-grave-"));
                for top in buried.chain((package % 50 == 0).then(|| modules.to_path_buf())) {
                    let _ = std::fs::remove_file(top.join(format!("{package}.js")));
                    let folder = top.join(package.to_string());
                    if !folder.is_symlink()
                        && std::fs::rename(&folder, top.join(format!("was-{package}"))).is_ok()
                    {
                        let _ = std::os::unix::fs::symlink(&outside, folder);
                    }
                }
            }
        };
        let apply = ["apply", "--yes", "--older-than", "0", "--only", "output"];
        std::thread::scope(|scope| {
            scope.spawn(meddle);
            let ran = home.run(&apply);
            is_done.store(true, Ordering::Relaxed);
            assert!(matches!(ran.code, Some(0 | 1)), "{}", ran.stderr);
        });
        home.run(&apply).exits(0);
        assert!(!modules.exists());
        before.assert_same(&outside.snapshot());
    }
}

#[test]
fn a_fifo_or_an_oversized_file_is_refused_in_every_place() {
    for make in ["mkfifo", "dd if=/dev/null bs=1 seek=9000000000 2>/dev/null of="] {
        let home = Home::new();
        let put = |folder: &Folder, name: &str| {
            drop(folder.shell(&format!("{make}{}{name}", if make == "mkfifo" { " " } else { "" })));
        };
        let cause = if make == "mkfifo" { "not a regular file" } else { "larger than the limit" };
        let cache = home.folder(".cache/cortex/code-graphs/app");
        let bundles = home.folder(".config/agent-code/debug-bundles");
        let bundle = bundles.folder("2026-01-01T00-00-00-000-a").write("log", "");
        home.age(5);
        put(&cache, "cortex-root.json");
        put(&bundles, "saved-debug-bundles.jsonl");
        put(&home.folder(".."), "odd");
        cache.date("", std::time::UNIX_EPOCH).date("cortex-root.json", std::time::UNIX_EPOCH);

        // A plan has no limit, but is given up at its first wrong byte.
        let of_a_plan = if make == "mkfifo" { cause } else { "at line 1 column 1" };
        home.run(&["apply", "--yes", "--plan", "odd"]).complains(2, of_a_plan);
        home.run(&["apply", "--yes", "--config", "odd"]).complains(2, cause);
        let state = home.state_folder();
        put(&state.folder("hooks/running"), "1-1-a-b");
        assert!(home.scan(&[])["warnings"].to_string().contains(cause));
        state.remove("hooks");
        put(&state, "ledger.sqlite");
        home.run(&["apply", "--yes"]).complains(1, "damaged");
        state.remove("ledger.sqlite");
        put(&state, "last-pass");
        let receipt = home.apply(&[]);
        receipt.assert_reason(&cache, "unowned");
        assert!(receipt.item(&bundle)["hold_details"].to_string().contains(cause));
        home.run(&["watch", "--once"]).exits(0);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn with_no_free_byte_more_items_go_than_any_folder_has_room_to_bury() {
    let (_mounted, home) = crate::filesystems::home_on("ext4", 60);
    home.write_config("[store.app]\nroot = '~/app'\nbucket.logs = { entries = 'logs/*.log', companions = '{stem}.d', ttl = '1d' }");
    let logs = home.folder("app/logs");
    for number in 0..300 {
        logs.write(format!("{number}.log"), "log").write(format!("{}.d/more", number / 2), "log");
        home.ordinary
            .write(format!("packages/{number}/package.json"), "{}")
            .write(format!("packages/{number}/node_modules/.package-lock.json"), "1");
    }
    home.age(5);
    for (kind, filler) in [("entry", "full"), ("output", "fuller")] {
        crate::filesystems::fill_up(&home.folder(filler));
        let receipt = home.run(&["apply", "--yes", "--json", "--only", kind]).exits(0).json();
        assert!(receipt.items().iter().filter(|item| item["outcome"] == "removed").count() >= 300);
        home.run(&["log", receipt["run"].as_str().unwrap()]).exits(0);
    }
    assert_eq!(logs.shell("ls -A .. ."), ".:\n\n..:\nlogs");
    assert_eq!(
        home.run(&["why", "--json", "~/.codex"]).json()["reclaimed"].as_array().unwrap().len(),
        302
    );
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn history_that_leaves_a_full_disk_is_all_in_the_attic() {
    let home = Home::new();
    let disk = home.folder("disk");
    let _mounted = gleaner_testkit::Mounted::image("ext4", 20, &home.root().join("image"), &disk);
    home.write_config("[store.app]\nroot = '~/disk/app'\nbucket.talks = { entries = 'talks/*', ttl = '1d', class = 'history' }");
    let talks = disk.folder("app/talks");
    for number in 0..200 {
        talks.write(number.to_string(), format!("talk {number}"));
    }
    let before = talks.age(5).snapshot().timeless();
    crate::filesystems::fill_up(&disk.folder("full"));
    home.apply(&["--history"]);
    assert_eq!(talks.shell("ls -A; rm ~/disk/full/filler-1M"), "");
    home.run(&["undo", "--yes"]).exits(0);
    before.assert_same(&talks.snapshot().timeless());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn a_first_run_on_a_full_disk_takes_the_lock_once_there_is_room() {
    let (_mounted, home) = crate::filesystems::home_on("ext4", 40);
    home.repository.git(["branch", "codex/a"]);
    home.ordinary.fill("target/debug/big", 4 << 20).age(5);
    let probe = "case $* in *update-ref*) flock -n ~/.local/state/gleaner/collector.lock true || touch ~/locked;; esac";
    let mut gleaner = crate::git_faults::with_git(&home, probe);
    crate::filesystems::fill_up(&home.folder("full"));
    Ran::of(gleaner.args(["apply", "--yes", "--older-than", "0"])).exits(0);
    assert!(home.folder("").has("locked"));
}
