//! Real mounts. These need root, and btrfs-progs and xfsprogs.
#![cfg(target_os = "linux")]

use gleaner_testkit::{Background, Folder, Mounted, NOBODY, Sandbox, succeed};

use crate::support::{Home, PROGRAM, Ran, assert_within};

/// A home that has a filesystem of its own, on which nothing else writes.
pub fn home_on(kind: &str, megabytes: u64) -> (Mounted, Home) {
    let sandbox = Sandbox::new();
    let mounted =
        Mounted::image(kind, megabytes, &sandbox.root().join("disk.image"), &sandbox.folder(""));
    (mounted, Home::within(sandbox))
}

fn forecast_matches_what_is_freed(kind: &str) {
    let (mounted, home) = home_on(kind, 1_000);
    let store = home.folder("store").fill("linked", 30 << 20).fill("cloned", 30 << 20);
    let tree = &home.ordinary;
    for file in 0..3_000 {
        tree.fill(
            format!("node_modules/{}/{file}.js", file % 300),
            [90, 1_500, 5_000, 30_000][file % 4],
        );
    }
    tree.hard_link("node_modules/.cache/linked", store.join("linked"));
    tree.fill("target/debug/own", 10 << 20).hard_link("target/debug/twin", "target/debug/own");
    tree.shell("truncate -s 5G target/debug/sparse; cp --reflink=auto ~/store/cloned target/debug/whole; cp --reflink=auto ~/store/cloned target/debug/part");
    tree.shell("sync -f .; dd if=target/debug/own of=target/debug/part bs=1M count=8 conv=notrunc status=none");
    home.age(5);
    mounted.sync();

    let plan = home.scan(&[]);
    let receipt = home.apply(&[]);
    assert_eq!(plan.total("reclaimable_bytes"), receipt.total("reclaimable_bytes"));
    assert_eq!(plan.total("shared_bytes") >> 20, if kind == "ext4" { 30 } else { 30 + 30 + 22 });
    println!(
        "{kind}: forecast {}, freed {}",
        plan.total("reclaimable_bytes"),
        receipt.total("freed_bytes")
    );
    assert_within(receipt.total("freed_bytes"), plan.total("reclaimable_bytes"), 2);
}

#[test]
#[ignore = "needs root"]
fn the_forecast_holds_on_ext4() {
    forecast_matches_what_is_freed("ext4");
}

#[test]
#[ignore = "needs root"]
fn the_forecast_holds_on_btrfs() {
    forecast_matches_what_is_freed("btrfs");
}

#[test]
#[ignore = "needs root"]
fn the_forecast_holds_on_xfs() {
    forecast_matches_what_is_freed("xfs");
}

#[test]
#[ignore = "needs root and strace"]
fn slow_unlinks_bring_more_threads_except_on_btrfs() {
    let [ext4, btrfs] = ["ext4", "btrfs"].map(|kind| {
        let (_mounted, home) = home_on(kind, 300);
        home.ordinary.shell("cd node_modules; mkdir $(seq 100); touch $(seq -f %g/slow.js 100)");
        home.age(5);
        let slowed = ["-fe", "unlinkat", "-e", "inject=unlinkat:delay_enter=50ms", "-o", "trace"];
        succeed(home.command("strace").args(slowed).args([PROGRAM, "apply", "--yes"]));
        let threads = home.folder("..").shell("grep slow.js trace | cut -d' ' -f1 | sort -u");
        threads.lines().count()
    });
    assert!(ext4 > 10 && (1..=5).contains(&btrfs), "{ext4} on ext4, {btrfs} on btrfs");
}

#[test]
#[ignore = "needs root"]
fn a_mount_in_an_output_holds_it_even_from_the_same_filesystem() {
    for point in ["target/data", "target/debug/shop", "target"] {
        let home = Home::new();
        let data = home.folder("../data").write("CACHEDIR.TAG", "mine");
        let tree = home.tree("mounted");
        tree.folder("target/data");
        home.age(5);
        let source =
            if point.ends_with("shop") { data.join("CACHEDIR.TAG") } else { data.to_path_buf() };
        let _mounted = Mounted::bind(&source, &tree, point);
        home.assert_output_held(&tree, "target", "mount");
        assert_eq!(data.read("CACHEDIR.TAG"), "mine");
    }
}

#[test]
#[ignore = "needs root"]
fn a_tree_that_is_a_mount_point_is_image_backed() {
    let home = Home::new();
    let tree = home.folder(".cursor/worktrees/shop/vm");
    let _mounted = Mounted::tmpfs(&tree, "10m");
    home.assert_tree_held(&tree.with_projects().with_outputs().age(5), "image-backed", &[]);
}

#[test]
#[ignore = "needs root"]
fn a_container_that_mounts_a_tree_or_works_in_it_by_another_name_holds_it() {
    for (source, enter) in [("busy/shop", "/"), ("", "app/busy/shop/src")] {
        let home = Home::new();
        let tree = home.tree("busy");
        home.folder("../app");
        let script = format!(
            "mount --bind home/.codex/worktrees/{source} app && cd {enter} && echo ready && read line"
        );
        let _container =
            Background::start(home.command("unshare").args(["--mount", "sh", "-c", &script]));
        home.assert_tree_held(&tree, "in-use", &[]);
    }
}

#[test]
#[ignore = "needs root"]
fn with_no_process_table_nothing_goes() {
    let home = Home::new();
    let script = "mount -t tmpfs none /proc && exec \"$0\" apply --yes --json";
    let receipt = Ran::of(home.command("unshare").args(["--mount", "sh", "-c", script, PROGRAM]))
        .exits(0)
        .json();
    receipt.assert_reason(home.ordinary.join("target"), "unknown");
    assert!(home.ordinary.has("target"));
    home.apply(&[]);
}

#[test]
#[ignore = "needs root"]
fn cargos_lock_is_seen_from_another_pid_namespace() {
    let home = Home::new();
    let tree = home.tree("building");
    let lock = std::fs::File::open(tree.join("target/debug/.cargo-lock")).unwrap();
    lock.lock().unwrap();
    let plan = Ran::of(home.command("unshare").args([
        "--pid",
        "--fork",
        "--mount-proc",
        PROGRAM,
        "--json",
    ]))
    .json();
    plan.assert_reason(tree.join("target"), "in-use");
    plan.assert_reason(home.ordinary.join("target"), "regenerable");
}

#[test]
#[ignore = "needs root"]
fn other_users_files_are_unknown_but_their_processes_block_nothing() {
    let home = Home::new();
    let (theirs, mixed) = (home.tree("theirs"), home.tree("mixed"));
    let _roots_process = home.folder("").occupy("");
    home.drop_privileges();
    std::os::unix::fs::chown(&theirs, Some(NOBODY - 1), None).unwrap();
    std::os::unix::fs::chown(mixed.join("target/debug"), Some(0), None).unwrap();
    home.assert_output_held(&mixed, "target", "unknown").assert_reason(&theirs, "unknown");
}

pub fn fill_up(folder: &Folder) {
    folder.shell(
        "for size in 1M 4k 512; do dd if=/dev/zero of=filler-$size bs=$size 2>/dev/null || true; sync -f .; done
         while mkdir filler-$((n += 1)) 2>/dev/null; do :; done",
    );
}

#[test]
#[ignore = "needs root"]
fn a_disk_with_no_free_byte_is_cleaned_on_the_first_run_and_on_later_ones() {
    for has_ledger in [false, true] {
        let (_mounted, home) = home_on("ext4", 40);
        home.ordinary.fill("target/debug/big", 4 << 20).age(5);
        let pinned = home.tree("pinned");
        if has_ledger {
            home.run_on(&["pin"], &pinned).exits(0);
        }
        fill_up(&home.folder("full"));
        let receipt = home.apply(&[]);
        assert_eq!(pinned.has("target"), has_ledger);
        home.run(&["log", receipt["run"].as_str().unwrap()]).exits(0);
    }
}

#[test]
#[ignore = "needs root"]
fn a_tree_on_another_filesystem_than_its_repository_is_buried_beside_itself() {
    let home = Home::new();
    let place = home.folder(".cursor/worktrees");
    let _mounted = Mounted::tmpfs(&place, "10m");
    let tree = home.repository.finished_worktree(".cursor/worktrees/shop/a");
    assert_eq!(home.apply(&[])["disks"].as_array().unwrap().len(), 2);
    assert!(!tree.has("target"));
    assert_eq!(place.shell("ls -A shop"), "a");
}
