//! Links, permissions, odd names and great depth inside what is removed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use gleaner_testkit::Folder;
use rustix::fs::{Mode, OFlags};

use crate::support::{Home, PROGRAM, Ran};

#[test]
fn no_link_is_followed() {
    let home = Home::new();
    let outside = home.folder("../outside").with_outputs();
    let tree = home.tree("links").remove("target").symlink("target", outside.join("target"));
    tree.symlink("node_modules/folder", outside.join("node_modules"))
        .symlink("node_modules/loop", "loop");
    tree.symlink("node_modules/file", outside.join("target/debug/shop"))
        .symlink("node_modules/nowhere", "/absent");
    tree.symlink("packages", outside.with_projects()).shell("mkfifo node_modules/pipe");
    home.age(5);
    let before = outside.snapshot();
    assert_eq!(home.apply(&[]).going_under(&tree), ["node_modules"]);
    assert!(tree.has("target") && !tree.has("node_modules"));
    before.assert_same(&outside.snapshot());
}

#[test]
fn read_only_folders_go_and_no_files_mode_changes() {
    let home = Home::new();
    let store = home.folder("store").write("package.js", "shared").chmod("package.js", 0o444);
    home.ordinary
        .hard_link("node_modules/sealed/inner/package.js", store.join("package.js"))
        .age(5);
    for folder in ["node_modules/sealed/inner", "node_modules/sealed", "node_modules"] {
        home.ordinary.chmod(folder, 0o555);
    }
    home.drop_privileges();
    home.apply(&[]).assert_outcome(home.ordinary.join("node_modules"), "removed", "");
    assert_eq!(store.join("package.js").metadata().unwrap().permissions().mode() & 0o777, 0o444);
}

#[test]
fn odd_names_are_handled_and_printed_as_inert_text() {
    let mut names: Vec<&[u8]> = vec![
        b"new\nline",
        b"\x1b[2Jclear\x07",
        b"-rf",
        b":(top)",
        b"a*[b] $(c) 'd'",
        "\u{9b}é".as_bytes(),
    ];
    if cfg!(target_os = "linux") {
        names.extend([&b"latin\xe9"[..], b"latin\xe8"]);
    }
    let home = Home::new();
    let mut made = Vec::new();
    for name in names.into_iter().map(OsStr::from_bytes) {
        let tree =
            home.repository.worktree(home.home().join(".cursor/worktrees/shop").join(name), None);
        let project = tree
            .write(".gitignore", "dist\n")
            .folder(name)
            .write("package.json", r#"{"scripts": {"build": "tsc"}}"#);
        project.folder("dist").write(name, "").write("index.js", "");
        let patched = project.folder("node_modules").write(name, "");
        patched.git(["add", "--force", "."]);
        made.push(project);
    }
    home.age(5);
    let is_inert =
        |text: &str| !text.chars().any(|character| character.is_control() && character != '\n');
    let screen = home.run(&["--all"]).exits(0).stdout;
    assert!(
        is_inert(&screen) && screen.contains(r"new\nline") && screen.contains(r"\x1b[2Jclear"),
        "{screen}"
    );
    let plan = home.run(&["--json"]).exits(0).stdout;
    assert!(is_inert(&plan));
    home.folder("..").write("plan.json", plan);
    assert!(is_inert(
        &home.run(&["apply", "--yes", "--all", "--plan", "plan.json"]).exits(0).stdout
    ));
    assert!(is_inert(&home.run(&["log", "1"]).exits(0).stdout));
    for project in made {
        assert!(!project.has("dist") && project.has("node_modules"), "{}", project.display());
    }
}

#[test]
fn a_command_that_is_offered_can_be_pasted() {
    let home = Home::new();
    let tree = home.tree("it's a\n$(tree)");
    let pinned = home.run_on(&["pin"], &tree).exits(0).stdout;
    let paste = |screen: &str| {
        let line =
            format!("gleaner() {{ \"$0\" \"$@\" $YES; }}; {}", screen.lines().last().unwrap());
        let mut shell = home.command("bash");
        Ran::of(
            shell
                .args(["-c", &line, PROGRAM])
                .env("YES", if line.contains("apply") { "--yes" } else { "" }),
        )
        .exits(0);
    };
    paste(&pinned);
    paste(&home.run_on(&["--older-than", "4 days"], &tree).stdout);
    assert!(!tree.has("target") && home.ordinary.has("target"));
}

/// Nests `levels` folders in `top`, each with a sibling, and ages them. Returns nothing that could
/// name the deepest: no path is that long.
pub fn nest(top: &Folder, levels: usize, last_file: &str) {
    let old = rustix::fs::Timespec { tv_sec: 1_000_000_000, tv_nsec: 0 };
    let times = rustix::fs::Timestamps { last_access: old, last_modification: old };
    let open = |at: &std::os::fd::OwnedFd, name, flags| {
        rustix::fs::openat(at, name, flags | OFlags::CLOEXEC, Mode::RWXU).unwrap()
    };
    let mut folder =
        rustix::fs::open(&**top, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    for _ in 0..levels {
        for name in ["deeper", "sibling"] {
            rustix::fs::mkdirat(&folder, name, Mode::RWXU).unwrap();
            rustix::fs::utimensat(&folder, name, &times, rustix::fs::AtFlags::empty()).unwrap();
        }
        rustix::fs::futimens(&folder, &times).unwrap();
        folder = open(&folder, "deeper", OFlags::DIRECTORY);
    }
    rustix::fs::futimens(open(&folder, last_file, OFlags::CREATE | OFlags::WRONLY), &times)
        .unwrap();
    rustix::fs::futimens(&folder, &times).unwrap();
}

#[test]
fn paths_beyond_path_max_are_read_and_removed_with_few_descriptors() {
    let home = Home::new();
    let keys = home.tree("keys");
    nest(&home.ordinary.folder("node_modules"), 2_000, "index.js");
    nest(&keys.folder("target"), 700, "x-keypair.json");
    let mut limited = home.command("sh");
    limited.args(["-c", "ulimit -n 40 && exec \"$0\" apply --yes --json", PROGRAM]);
    let receipt = Ran::of(&mut limited).exits(0).json();
    receipt.assert_outcome(home.ordinary.join("node_modules"), "removed", "");
    receipt.assert_reason(keys.join("target"), "precious");
    assert!(!home.ordinary.has("node_modules"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_beyond_path_max_is_seen() {
    let home = Home::new();
    let tree = home.tree("deep");
    nest(&tree.folder("node_modules"), 700, "index.js");
    let mut shell = tree.folder("node_modules").command("bash");
    let descend = format!(
        "for step in 1 2 3 4 5 6 7; do cd -P {} || exit; done 2>/dev/null; echo ready; read line",
        "deeper/".repeat(100)
    );
    let _process = gleaner_testkit::Background::start(shell.args(["-c", &descend]));
    home.apply(&[]).assert_reason(tree.join("target"), "in-use");
}
