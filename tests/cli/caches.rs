//! `gleaner cache run`.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use gleaner_testkit::{Background, Folder};

use crate::support::{Home, PROGRAM, Ran, eventually};

const REPORT: &str = r#"if [ -n "${GLEANER_CHANGED_FILES+set}" ]; then echo changed: $(cat "$GLEANER_CHANGED_FILES"); else echo fresh; fi"#;

fn home() -> Home {
    let home = Home::new();
    home.write_config(
        "[store.index]\nroot = '~/index'\ngrace = 'off'\n[store.index.bucket.graphs]\nentries = 'graphs/*'\nttl = '10d'\n\
         owner = [{ file = 'root.json', key = 'project_root' }, { file = 'meta.json', key = 'root' }]",
    );
    home
}

fn command(project: &Folder, script: &str) -> std::process::Command {
    let mut command = project.command(PROGRAM);
    command
        .args(["cache", "run", "index", "--", "sh", "-ec", script])
        .env("GLEANER_CHANGED_FILES", "inherited");
    command
}

fn run(project: &Folder, script: &str) -> String {
    Ran::of(&mut command(project, script)).exits(0).stdout.trim().to_owned()
}

fn entry(home: &Home, project: &Folder) -> Folder {
    home.folder(PathBuf::from(run(project, "echo \"$GLEANER_CACHE_DIR\"")))
}

#[test]
fn the_marker_comes_first_and_each_run_learns_what_has_changed() {
    let home = home();
    let project = &home.repository;
    let first = run(&project.folder("src"), &format!("cat $GLEANER_CACHE_DIR/root.json; {REPORT}"));
    assert_eq!(first, format!("{{\"project_root\":\"{}\"}}fresh", project.display()));
    assert_eq!(run(project, REPORT), "changed:");

    project.write("new.rs", "").write(".env", "ignored").remove("Cargo.toml");
    project.shell("touch package.json; cp -p src/main.rs ~/was; echo 'fn niam() {}' > src/main.rs; touch -r ~/was src/main.rs");
    assert_eq!(run(project, REPORT), "changed: Cargo.toml new.rs src/main.rs");
    project.commit("Committing changes no file");
    assert_eq!(run(project, &format!("{REPORT}; echo 1 > new.rs; : > new.rs")), "changed:");
    assert_eq!(run(project, REPORT), "changed: new.rs");
    project.write("line\nbreak", "");
    assert_eq!(run(project, REPORT), "fresh");
}

#[test]
fn a_failed_command_leaves_its_paths_on_the_list_and_seeds_nothing() {
    let home = home();
    let project = &home.repository;
    Ran::of(&mut command(project, "exit 7")).exits(7);
    assert_eq!(run(project, &format!("{REPORT}; touch $GLEANER_CACHE_DIR/graph")), "fresh");
    project.write("half.rs", "");
    Ran::of(&mut command(project, "kill -9 $$")).exits(137);
    assert_eq!(
        run(&home.ordinary, &format!("{REPORT}; ls $GLEANER_CACHE_DIR")),
        "fresh\nroot.json"
    );
    project.remove("half.rs").write("other.rs", "");
    assert_eq!(run(project, REPORT), "changed: half.rs other.rs");
}

#[test]
fn a_worktree_starts_from_a_clone_of_its_parents_entry_and_takes_it_along_when_it_goes() {
    let home = home();
    home.repository.write("only-in-main.rs", "");
    let build = r#"cd $GLEANER_CACHE_DIR; echo nodes > graph; touch -t 202001010000 graph; ln -s $PWD/graph latest; ln -s ../${PWD##*/}/graph around
                   echo "{\"root\": \"$GLEANER_PROJECT_ROOT\", \"version\": 3.00}" > meta.json"#;
    run(&home.repository, build);
    let tree = home.tree("work").write("src/main.rs", "// edited");
    assert_eq!(run(&tree, REPORT), "changed: only-in-main.rs src/main.rs");

    let (parent, own) = (entry(&home, &home.repository), entry(&home, &tree));
    let [original, clone] = [&parent, &own].map(|entry| entry.join("graph").metadata().unwrap());
    assert!(original.ino() != clone.ino() && original.mtime() == clone.mtime());
    assert_eq!(
        own.read("meta.json"),
        format!("{{\"root\":\"{}\",\"version\":3.00}}", tree.display())
    );
    own.write("around", "early").write("latest", "updated");
    assert_eq!([parent.read("graph"), own.read("graph")], ["nodes\n", "updated"]);

    tree.git(["checkout", "."]);
    home.apply(&["--older-than", "0"]).assert_reason(&own, "orphaned");
    assert!(!own.exists() && parent.has("graph"));
}

#[test]
fn an_entry_is_in_use_for_the_commands_life_and_that_counts_as_its_last_use() {
    let home = home();
    let own = entry(&home, &home.repository);
    let mut running =
        Background::start(&mut command(&home.repository, "cd /; echo ready; read line"));
    let input = running.child().stdin.take();
    // Even if gleaner itself is killed.
    drop(running);
    own.age(20);
    home.apply(&[]).assert_reason(&own, "in-use");
    assert_eq!(run(&home.ordinary, REPORT), "fresh");
    drop(input);
    eventually("the command ends", || home.scan(&[]).item(&own)["reason"] == "expired");
    run(&home.repository, ":");
    home.scan(&[]).assert_reason(&own, "within-limits");
}

#[test]
fn no_change_is_missed_in_an_ignored_project_during_a_run_or_after_a_wipe() {
    let home = home();
    let ignored = home.repository.folder("node_modules/vendored");
    let run_ignored = || {
        Ran::of(
            ignored
                .command(PROGRAM)
                .args(["cache", "run", "index", "--root", ".", "--", "sh", "-c", REPORT]),
        )
        .stdout
    };
    run_ignored();
    ignored.write("a.js", "");
    assert_eq!(run_ignored(), "changed: a.js\n");

    let project = &home.repository;
    run(project, "touch fleeting $GLEANER_CACHE_DIR/graph");
    assert_eq!(run(&project.remove("fleeting"), REPORT), "changed: fleeting");
    Ran::of(&mut command(project, "rm $GLEANER_CACHE_DIR/*; exit 1")).exits(1);
    assert_eq!(run(project, REPORT), "fresh");
}

#[test]
fn two_runs_for_one_project_take_turns() {
    let home = home();
    let script = "mkdir $GLEANER_CACHE_DIR/busy; sleep 0.1; rmdir $GLEANER_CACHE_DIR/busy";
    let runs = [(); 4].map(|()| {
        command(&home.repository, script).stderr(std::process::Stdio::null()).spawn().unwrap()
    });
    assert!(runs.into_iter().all(|mut run| run.wait().unwrap().success()));
    assert_eq!(home.folder("index").shell("ls -A . graphs | grep -c -e shop- -e gleaner"), "1");
}

#[test]
fn an_entry_is_found_by_its_marker_and_a_plain_folder_is_a_project_too() {
    let home = home();
    let project = home.folder("plain").write("a/b.txt", "1");
    let own = entry(&home, &project);
    home.folder("index/graphs").rename(&own, "renamed");
    home.folder(&own)
        .write("root.json", format!("{{\"project_root\": \"{}\"}}", home.repository.display()));
    project.write("a/b.txt", "2");
    let script = format!("basename $GLEANER_CACHE_DIR; {REPORT}");
    let ran =
        home.run(&["cache", "run", "index", "--root", "home/plain", "--", "sh", "-c", &script]);
    assert_eq!(ran.exits(0).stdout, "renamed\nchanged: a/b.txt\n");

    home.run(&["cache", "run", "nothing", "--", "true"]).complains(2, "there is no store");
    home.run(&["cache", "run", "codex", "--", "true"]).complains(2, "owner");
    home.run(&["cache", "run", "index", "--root", "missing", "--", "true"]).complains(2, "missing");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn on_btrfs_a_gigabyte_is_seeded_with_almost_no_new_space() {
    let (mounted, home) = crate::filesystems::home_on("btrfs", 2_000);
    let index = |project: &Folder, script: &str| {
        Ran::of(
            project.command(PROGRAM).args(["cache", "run", "cortex", "--", "sh", "-ec", script]),
        )
        .exits(0)
        .stdout
    };
    index(&home.repository, "head -c 1000000000 /dev/zero > $GLEANER_CACHE_DIR/graph");
    let before = mounted.used();
    assert_eq!(index(&home.ordinary, "wc -c < $GLEANER_CACHE_DIR/graph").trim(), "1000000000");
    let grown = mounted.used().saturating_sub(before);
    println!("seeding 1 GB took {grown} bytes");
    assert!(grown < 1_000_000, "{grown}");
}

#[test]
fn a_record_is_read_in_any_order_and_a_file_that_was_there_only_for_a_run_is_listed() {
    let home = home();
    let project = home.repository.write("a/1", "").write("a.rs", "").write("z", "");
    let record = entry(&home, &project).join(".gleaner/indexed.json");
    let mut stored: serde_json::Value =
        serde_json::from_slice(&std::fs::read(&record).unwrap()).unwrap();
    stored["files"].as_array_mut().unwrap().reverse();
    std::fs::write(&record, stored.to_string()).unwrap();
    project.write("a/1", "edited");
    assert_eq!(run(&project, &format!("{REPORT}; touch a/2; rm a.rs z")), "changed: a/1");
    project.remove("a/2").write("a.rs", "").write("z", "");
    assert_eq!(run(&project, REPORT), "changed: a/2 a.rs z");
    assert_eq!(run(&project, REPORT), "changed:");
}
