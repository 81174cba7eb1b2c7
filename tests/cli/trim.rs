//! Dead files and build caches in outputs that are in use.

use gleaner_testkit::{Background, Folder};

use crate::cargo_project::{BUILDS, Project, units};
use crate::support::{HOUR, Home, MB, assert_within};

const APPLY: &[&str] = &["apply", "--yes"];

fn bytes_in(folder: &Folder) -> u64 {
    folder.shell("du -sk . | cut -f1").parse::<u64>().unwrap() * 1024
}

fn is_trimmed_down_to_a_fresh_build(mut project: Project) {
    let target = project.tree.folder("target");
    let all = [&BUILDS[..], &["build --features loud"]].concat();
    let old = project.use_an_old_toolchain();
    project.cargo("build");
    project.variables.pop();
    let build_all = || all.iter().for_each(|build| drop(project.cargo(build)));
    build_all();
    let of_one_state = ["shop", "leaf", "middle", "steady"].map(|it| units(&target, it));
    project.cargo("update leaf");
    project.cargo("build");
    project.release("0.2.0");
    project.cargo("test --no-run");
    project.release("0.3.0");
    build_all();
    let before = target.snapshot();
    project.gleaner(APPLY);
    before.assert_same(&target.snapshot());

    project.work_on();
    let _shell = project.tree.occupy("");
    let (plan, size) = (project.gleaner(&["scan"]), bytes_in(&target));
    let dead = plan.items().iter().find(|item| item["reason"] == "dead").unwrap();
    project.gleaner(APPLY);
    assert_within(size - bytes_in(&target), dead["bytes"].as_u64().unwrap(), 3);
    project.assert_fresh(&all);
    assert_eq!(units(&target, "steady"), of_one_state[3], "its compiler is still installed");

    old.remove("bin");
    project.gleaner(APPLY);
    project.assert_fresh(&all);
    let left = (
        ["shop", "leaf", "middle", "steady", "macros"].map(|it| units(&target, it)),
        bytes_in(&target),
    );
    project.tree.remove("target");
    build_all();
    assert_eq!(left.0, ["shop", "leaf", "middle", "steady", "macros"].map(|it| units(&target, it)));
    assert_within(left.1, bytes_in(&target), 3);
}

#[test]
#[ignore = "slow, and needs clippy"]
fn after_upgrades_and_a_new_toolchain_only_the_live_units_are_left_and_nothing_is_rebuilt() {
    is_trimmed_down_to_a_fresh_build(Project::new());
}

#[test]
#[ignore = "slow, and needs clippy"]
fn the_same_in_the_newer_layout() {
    let mut project = Project::new();
    project.variables = vec![
        ("RUSTC_BOOTSTRAP", "1".into()),
        ("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true".into()),
    ];
    project.cargo("check");
    assert!(project.tree.has("target/debug/build/leaf"));
    is_trimmed_down_to_a_fresh_build(project);
}

/// It has built two versions of `leaf`, which are three units each.
fn upgraded() -> (Project, Folder) {
    let project = Project::new();
    for step in ["build", "update leaf", "build"] {
        project.cargo(step);
    }
    project.work_on();
    let target = project.tree.folder("target");
    assert_eq!(units(&target, "leaf"), 6);
    (project, target)
}

#[test]
fn nothing_goes_from_a_tree_that_is_held_for_more_than_being_in_use() {
    let (project, target) = upgraded();
    let (home, tree) = (&project.home, &project.tree);
    let assert_stays = |why: &str| {
        project.gleaner(APPLY);
        assert_eq!(units(&target, "leaf"), 6, "{why}");
    };
    home.run_on(&["pin"], tree).exits(0);
    assert_stays("pinned");
    home.run_on(&["unpin"], tree).exits(0);
    for config in [
        "keep = ['~/**/*.rlib']",
        "outputs.dead_after = 'off'",
        "outputs.dead_after = '3d'",
        "outputs.after = 'off'",
    ] {
        home.write_config(config);
        assert_stays(config);
    }
    home.write_config("");
    tree.git(["worktree", "lock", "."]);
    assert_stays("locked");
    tree.git(["worktree", "unlock", "."]);
    home.run_on(&["session", "start", "--id", "own", "--tree"], tree).exits(0);
    assert_stays("running");
    home.run(&["session", "pause", "own"]).exits(0);
    assert_stays("resumable");
    home.run(&["session", "end", "own"]).exits(0);
    home.repository.symlink("shop", target.join("debug/shop"));
    assert_stays("linked");
    home.repository.remove("shop");
    home.repository
        .write("Cargo.lock", "")
        .write(".cargo/config.toml", format!("build.target-dir = '{}'", target.display()));
    assert_stays("another tree builds there");
    home.repository.remove(".cargo");
    let building = std::fs::File::open(target.join("debug/.cargo-lock")).unwrap();
    building.lock().unwrap();
    assert_stays("a build is under way");
    drop(building);

    // An agent's hook holds the tree, but not its dead files. A pass finds them too.
    home.put_off_passes();
    crate::hooks::hook(home, "start", crate::hooks::claude("agent", tree));
    home.run(&["watch", "--once"]).exits(0);
    assert_eq!(units(&target, "leaf"), 3);
    project.assert_fresh(&["build"]);
}

#[test]
fn a_users_file_and_an_open_one_keep_their_units() {
    let (project, target) = upgraded();
    let oldest = |pattern: &str| target.shell(&format!("ls -dtr debug/{pattern} | head -1"));
    let (notes, library) =
        (oldest("build/leaf-*/out") + "/notes.md", oldest("deps/libleaf-*.rlib"));
    let (edited, cache) =
        (oldest("deps/libmiddle-*.rlib"), oldest("incremental/shop-*") + "/idea.txt");
    target.write(notes.replace("notes.md", "repro.o"), "mine");
    target.write(&notes, "mine").write(&edited, "mine").write(&cache, "mine");
    let _reader = target.occupy(&format!("exec 3< {library}"));
    let before = units(&target, "shop");
    project.gleaner(APPLY);
    assert!(
        [&notes, &edited, &cache].map(|it| target.read(it)) == ["mine"; 3] && target.has(&library)
    );
    assert!(units(&target, "shop") < before);
}

#[test]
fn no_compiler_counts_as_gone_while_the_toolchains_cannot_be_listed() {
    let mut project = Project::new();
    project.use_an_old_toolchain();
    project.cargo("check");
    project.variables.clear();
    project.home.folder("..").let_pass(48 * 60);
    project.cargo("check");
    project.work_on();
    let (rustup, target) = (project.home.folder(".rustup"), project.tree.folder("target"));
    project.variables.push(("RUSTUP_HOME", rustup.display().to_string()));
    rustup.rename("toolchains", "aside").symlink("toolchains", "toolchains");
    project.gleaner(APPLY);
    assert_eq!(units(&target, "leaf"), 6);
    rustup.remove("toolchains");
    project.gleaner(APPLY);
    assert_eq!(units(&target, "leaf"), 3);
}

#[test]
fn nothing_is_dead_in_a_target_that_another_tree_has_built_in() {
    let (mut project, target) = upgraded();
    let other = project.home.folder("code/other");
    project
        .tree
        .shell(&format!("tar -c --exclude target --exclude .git . | tar -xC {}", other.display()));
    project.variables.push(("CARGO_TARGET_DIR", target.display().to_string()));
    for step in ["update leaf --precise 1.0.0", "check"] {
        gleaner_testkit::succeed(&mut project.command(&other, step));
    }
    project.variables.clear();
    project.work_on();
    let before = target.snapshot();
    project.gleaner(APPLY);
    before.assert_same(&target.snapshot());
}

#[test]
fn other_trees_and_main_checkouts_are_trimmed_by_a_flag_or_when_room_is_short() {
    let (project, target) = upgraded();
    let (home, code) = (&project.home, project.home.folder("code"));
    home.repository.git(["worktree", "add", "--detach", "../mine"]);
    for copy in ["mine", "shop"] {
        project.tree.shell(&format!("cp -a Cargo.* src target {}", code.join(copy).display()));
    }
    // The lists that name the tree in which they were first built.
    code.shell("rm */target/debug/*.d");
    let left = || ["mine/target", "shop/target"].map(|it| units(&code.folder(it), "leaf"));
    project.gleaner(APPLY);
    assert_eq!((units(&target, "leaf"), left()), (3, [6, 6]));
    let plan = project.gleaner(&["scan"]);
    assert!(
        plan["offers"].as_array().unwrap().iter().any(|it| it["command"] == "gleaner apply --trim")
    );
    project.gleaner(&["apply", "--yes", "--trim", "home/code/mine"]);
    assert_eq!(left(), [3, 6]);
    project.gleaner(&["apply", "--yes", "--free", "1MB"]);
    assert_eq!(left(), [3, 3]);
    assert!(code.has("shop/target/debug/incremental"));
}

#[test]
fn a_build_that_starts_during_a_trim_succeeds() {
    let (project, target) = upgraded();
    let mut trim =
        Background::spawn(project.home.gleaner().args(APPLY).stdout(std::process::Stdio::null()));
    while trim.child().try_wait().unwrap().is_none() {
        project.assert_fresh(&["build"]);
    }
    project.gleaner(APPLY);
    assert_eq!(units(&target, "leaf"), 3);
    project.assert_fresh(&["build"]);
}

#[test]
fn a_layout_that_is_not_known_is_left_alone() {
    let (project, target) = upgraded();
    target
        .shell("for file in debug/.fingerprint/*/*.json; do echo '{\"version\": 2}' > $file; done");
    project.work_on();
    let before = target.snapshot();
    project.gleaner(APPLY);
    before.assert_same(&target.snapshot());
}

#[test]
fn build_caches_go_when_room_is_short_if_they_are_idle_and_no_process_is_in_the_tree() {
    const CACHES: [&str; 4] = [
        "target/debug/incremental",
        "node_modules/.cache/webpack",
        ".next/cache/swc",
        ".turbo/cache",
    ];
    let home = Home::new();
    let own = [
        "target/backups/incremental/0001.tar.gz",
        "target/criterion/incremental/before/estimates.json",
        "node_modules/.cache/mine/repro.js",
        ".next/cache/repro.ts",
        "coverage/cache/baseline.json",
    ];
    let [idle, warm, entered, with_notes] = ["idle", "warm", "entered", "notes"].map(|name| {
        let tree = home
            .claudes_tree(name)
            .write(".next/BUILD_ID", "1")
            .write(".gitignore", "node_modules\ntarget\n.next\n.turbo\ncoverage\n")
            .write("coverage/lcov.info", "");
        for cache in CACHES {
            tree.fill(format!("{cache}/0a.tar.zst"), MB);
        }
        for file in own {
            tree.write(file, "mine");
        }
        tree.write("node_modules/.cache/webpack/mine/notes.md", "mine");
        if name != "notes" {
            tree.remove("node_modules/.cache/webpack/mine");
        }
        tree.idle_for(if name == "warm" { 50 } else { 2 * HOUR })
            .write("src/main.rs", "fn main() { }")
    });
    let _shell = entered.occupy("");
    let left = |tree: &Folder| CACHES.iter().filter(|cache| tree.has(cache)).count();
    home.apply(&[]);
    assert_eq!(left(&idle), 4);
    let receipt = home.apply(&["--free", "1GB"]);
    assert_eq!([&idle, &warm, &entered, &with_notes].map(left), [0, 4, 4, 1]);
    assert!(
        idle.has("target/debug/shop")
            && with_notes.has("node_modules/.cache/webpack/mine/notes.md")
    );
    assert!(own.iter().all(|file| idle.has(file)));
    assert_eq!(receipt.item(idle.join(".next/cache/swc"))["kind"], "scrap");
}

#[test]
fn files_written_just_after_a_build_are_saved_unless_the_tool_gives_such_names() {
    let project = Project::new();
    let tree = project.tree.remove("src/main.rs").write(".gitignore", "target\ndist\n");
    tree.write("package.json", r#"{"scripts": {"build": "tsc --outDir dist"}}"#);
    project.cargo("build");
    tree.write("dist/index.js", "built").write("dist/index.js.map", "built");
    project.home.folder("..").let_pass(1);
    let own = [
        "target/debug/results",
        "target/release/baseline",
        "target/package/notes.md",
        "target/tests/repro.rs",
        "target/tarpaulin/notes.md",
        "target/sqlx/ideas.md",
        "dist/shot.png",
        "dist/results.json",
    ];
    let soon = std::time::SystemTime::now() - std::time::Duration::from_secs(30);
    for file in own.iter().chain(&["dist/repro.js"]) {
        tree.write(file, file).date(file, soon);
    }
    let old = [
        "target/package/old/plan.md",
        "target/package/shop-1/plan.md",
        "target/sqlx/old/schema.sql",
    ];
    for file in old {
        tree.write(file, file).date(file, soon - gleaner_testkit::DAY);
    }
    tree.write("target/package/shop-1/Cargo.toml.orig", "");
    project.gleaner(&["apply", "--yes", "--only", "output", "--older-than", "0"]);
    assert!(!tree.has("target") && !tree.has("dist"));
    let shelved = crate::strays::shelved(&project.home);
    assert!(
        own.iter().chain(&old).all(|file| shelved.iter().any(|it| file.ends_with(it))),
        "{shelved:?}"
    );
}
