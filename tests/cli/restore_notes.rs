//! What is noted of an output, how it is stored, and what is said when a rebuild does not match it.

use gleaner_testkit::Folder;

use crate::restore::{calls, restore, with_tools};
use crate::support::{Home, Ran};

/// Gives the ordinary tree a package with a version, which the stand-in for npm does not install.
fn with_package(home: &Home) -> Folder {
    home.ordinary.write("node_modules/@shop/pad/package.json", r#"{"version": "1.2.3"}"#).age(5)
}

fn npm_installs(home: &Home, version: &str) {
    let script = format!(
        r#"mkdir -p node_modules/@shop/pad; echo '{{"version": "{version}"}}' > node_modules/@shop/pad/package.json"#
    );
    home.folder("../tools").script("npm", &script);
}

fn edit_ledger(home: &Home, statements: &str) {
    let ledger = rusqlite::Connection::open(home.state_folder().join("ledger.sqlite")).unwrap();
    ledger.execute_batch(statements).unwrap();
}

fn missing(home: &Home) -> usize {
    let report = home.run(&["why", "--json", "~/.codex"]).json();
    report["reclaimed"].as_array().map_or(0, Vec::len)
}

#[test]
fn a_difference_is_named_until_it_is_mended_and_survives_another_collection() {
    let home = Home::new();
    let tree = with_package(&home);
    home.apply(&[]);
    restore(&home, &tree).complains(1, "@shop/pad 1.2.3 is missing");
    assert_eq!(missing(&home), 0, "hooks and sessions hear no more of it");
    npm_installs(&home, "2.0.0");
    let json = Ran::of(with_tools(&home, &["restore", "--json"]).arg(&tree)).exits(1).json();
    assert_eq!(json["outputs"][0]["outcome"], "differs");
    assert_eq!(json["outputs"][0]["detail"], "@shop/pad was 1.2.3 and is 2.0.0");

    home.run(&["apply", "--yes", "--older-than", "0", "--only", "output"]).exits(0);
    assert!(!tree.has("node_modules"));
    restore(&home, &tree).complains(1, "was 1.2.3 and is 2.0.0");
    npm_installs(&home, "1.2.3");
    assert!(restore(&home, &tree).exits(0).stdout.contains("rebuilt"));
    assert!(restore(&home, &tree).exits(0).stdout.starts_with("Nothing to restore"));
}

#[test]
fn a_difference_can_be_accepted_or_mended_by_hand() {
    for by_hand in [false, true] {
        let home = Home::new();
        let tree = with_package(&home);
        home.apply(&[]);
        restore(&home, &tree).complains(1, "gleaner restore --forget /");
        calls(&home);
        if by_hand {
            with_package(&home);
        }
        let before = tree.snapshot();
        let arguments: &[_] = if by_hand { &["restore"] } else { &["restore", "--forget"] };
        Ran::of(with_tools(&home, arguments).arg(tree.join("node_modules"))).exits(0);
        assert!(restore(&home, &tree).exits(0).stdout.starts_with("Nothing to restore"));
        before.assert_same(&tree.snapshot());
        assert!(calls(&home).is_empty());
    }
}

#[test]
fn a_lockfile_that_has_changed_takes_the_place_of_the_notes() {
    let home = Home::new();
    let locked = r#"{"lockfileVersion": 3, "packages": {"node_modules/@shop/pad": {}}}"#;
    let tree = with_package(&home).write("package-lock.json", locked).age(5);
    home.apply(&[]);
    tree.write("package-lock.json", "{}");
    npm_installs(&home, "2.0.0");
    assert!(restore(&home, &tree).exits(0).stdout.contains("has changed since"));
}

#[test]
fn a_command_that_makes_nothing_has_not_rebuilt_unless_there_was_only_a_cache() {
    let home = Home::new();
    let cached =
        home.tree("cached").remove("node_modules").write("node_modules/.vite/x", "").age(5);
    home.apply(&[]);
    home.folder("../tools").script("npm", "mkdir -p node_modules");
    restore(&home, &home.ordinary).complains(1, "npm ci succeeded without making it");
    assert!(restore(&home, &cached).exits(0).stdout.contains("not needed"));
}

#[test]
fn the_outputs_of_a_tree_that_goes_whole_are_noted_too() {
    let home = Home::new();
    let tree = with_package(&home);
    home.age(40);
    home.apply(&["--only", "tree"]);
    home.run(&["undo", "--yes"]).exits(0);
    restore(&home, &tree).complains(1, "@shop/pad 1.2.3 is missing");
}

#[test]
fn the_users_own_rebuild_runs_as_written() {
    let home = Home::new();
    home.write_config("outputs.rule.node_modules.rebuild = ['npm', 'mine', '{python}']");
    let tree = home.ordinary.write("node_modules/.modules.yaml", "devDependencies: false").age(5);
    home.apply(&[]);
    restore(&home, &tree).exits(0);
    assert_eq!(calls(&home), ["shop: npm mine {python}", "shop: cargo build"]);
}

#[test]
fn what_is_noted_stays_text_and_is_never_an_option_or_a_program() {
    let home = Home::new();
    let tree = home.ordinary.write("uv.lock", "").script("bin/python3.77", "touch ~/sprung");
    tree.write("pyproject.toml", "[project.optional-dependencies]\n'x --index=y' = ['good']");
    tree.write(".venv/pyvenv.cfg", format!("home = {}/bin\nversion = 3.77.0", tree.display()));
    let packages = tree.folder(".venv/lib/python3.77/site-packages");
    for name in ["good-1.0", "--index=evil-1.0", "a;b-1.0", "odd-$(x)", "local-1.0", "spaced-1.0"] {
        packages.write(format!("{name}.dist-info/METADATA"), "");
    }
    packages.write("local-1.0.dist-info/direct_url.json", r#"{"url": "file:///{path}/$(x)"}"#);
    packages.write("spaced-1.0.dist-info/direct_url.json", r#"{"url": "file:///a --index=y"}"#);
    tree.write("target/--config=x/.cargo-lock", "").write("target/--config=x/.fingerprint/a", "");
    tree.age(5);
    home.apply(&[]);
    home.folder("../tools")
        .script("uv", "mkdir -p .venv/bin; printf '[%s]' \"$@\" >> ~/calls; echo >> ~/calls");
    restore(&home, &tree).complains(1, "is missing");
    let calls = calls(&home).join("\n").replace(tree.to_str().unwrap(), "");
    assert_eq!(
        calls.lines().collect::<Vec<_>>(),
        [
            "[venv][--allow-existing][--python=python3.77][.venv]",
            "[sync][--frozen][--python=python3.77]",
            "[pip][install][--python=/.venv][--no-deps][good==1.0][local @ file:///{path}/$(x)]",
            "shop: npm ci",
            "shop: cargo build",
        ]
    );
    assert!(!home.folder("").has("sprung"));
}

#[test]
fn stored_values_that_this_release_does_not_know_stop_nothing() {
    let home = Home::new();
    let tree = with_package(&home);
    home.apply(&[]);
    edit_ledger(
        &home,
        r#"UPDATE notes SET notes = x'0102';
           UPDATE reclaimed SET marks = '{"new": 1}', attempt = '{"state": "paused"}', attempted = 1"#,
    );
    let later = home.tree("later");
    home.apply(&[]);
    assert!(!later.has("target"));
    restore(&home, &tree).exits(0);
    assert_eq!(calls(&home), ["shop: npm ci", "shop: cargo build"]);
}

/// Leaves the ledger as the first release would have written it.
pub fn as_released(home: &Home) {
    edit_ledger(
        home,
        "DROP TRIGGER notes_go_with_their_record; DROP TABLE notes; DROP TABLE run_parts;
         ALTER TABLE reclaimed DROP COLUMN attempt; ALTER TABLE sessions DROP COLUMN more_trees;
         PRAGMA user_version = 1",
    );
}

#[test]
fn a_folder_that_the_release_left_half_made_may_be_the_users() {
    let home = Home::new();
    home.apply(&[]);
    as_released(&home);
    edit_ledger(&home, "UPDATE reclaimed SET attempted = 1");
    home.ordinary.write("node_modules/patched/index.js", "");
    restore(&home, &home.ordinary).complains(1, "node_modules is left alone");
    assert_eq!(calls(&home), ["shop: cargo build"]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn on_a_full_disk_with_a_ledger_of_the_release_outputs_go_and_their_notes_follow() {
    let (_mounted, home) = crate::filesystems::home_on("ext4", 60);
    let tree = with_package(&home);
    home.run_on(&["pin"], home.repository.join("src")).exits(0);
    as_released(&home);
    tree.fill("target/debug/large", 4 << 20).age(5);
    crate::filesystems::fill_up(&home.folder("full"));
    home.apply(&[]);
    restore(&home, &tree).complains(1, "@shop/pad 1.2.3 is missing");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn outputs_that_wait_for_a_second_round_keep_their_records() {
    // The ledger has room, so the records are written before the first round.
    let home = Home::new();
    let disk = home.folder(".codex/worktrees/disk");
    let _mounted = gleaner_testkit::Mounted::image("ext4", 30, &home.root().join("image"), &disk);
    let tree = home.tree("disk");
    for number in 0..300 {
        let package = tree.folder(format!("packages/{number}")).write("package.json", "{}");
        package.write("node_modules/a/package.json", "{}");
    }
    home.age(5);
    crate::filesystems::fill_up(&disk.folder("shop/full"));
    tree.age(5);
    home.apply(&[]);
    assert_eq!(tree.shell("find . -name node_modules"), "");
    assert_eq!(missing(&home), 304);
}
