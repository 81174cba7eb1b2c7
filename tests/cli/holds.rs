//! Each hold on a tree or an output.

use std::fs::File;
use std::time::SystemTime;

use gleaner_testkit::{Background, DAY, succeed};

use crate::support::{Home, Ran};

#[test]
fn a_quiet_process_in_an_old_tree_is_in_use() {
    let home = Home::new();
    let tree = home.tree("busy");
    let process = tree.folder("src").occupy("");
    let receipt = home.assert_tree_held(&tree, "in-use", &["--older-than", "0"]);
    assert!(
        receipt.item(&tree)["detail"].as_str().unwrap().contains(&format!("pid {}", process.pid()))
    );
    drop(process);
    home.scan(&[]).assert_reason(tree.join("target"), "regenerable");
}

#[test]
fn an_open_file_is_in_use() {
    let home = Home::new();
    let tree = home.tree("busy");
    let _reader =
        home.folder("").occupy("exec 3< .codex/worktrees/busy/shop/node_modules/left-pad/index.js");
    home.assert_tree_held(&tree, "in-use", &[]);
}

#[test]
fn a_program_that_runs_from_an_output_is_in_use() {
    let home = Home::new();
    let tree = home.tree("busy");
    // Not a copy of `/bin/sh`, which on macOS only starts another shell.
    let source = r#"#include <unistd.h>
        int main(void) { char byte; return write(1, "\n", 1) + read(0, &byte, 1); }"#;
    home.folder("..").write("server.c", source);
    tree.shell("cc -o target/debug/server ~/../server.c");
    tree.age(5);
    let _server = Background::start(&mut home.command(tree.join("target/debug/server")));
    home.assert_tree_held(&tree, "in-use", &[]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_mapped_library_is_in_use() {
    let home = Home::new();
    let tree = home.tree("busy");
    tree.shell("echo 'int answer;' | cc -shared -x c -o node_modules/addon.node -");
    tree.age(5);
    let mut shell = home.command("sh");
    let _host = Background::start(
        shell
            .env("LD_PRELOAD", tree.join("node_modules/addon.node"))
            .args(["-c", "echo ready; read line"]),
    );
    home.assert_tree_held(&tree, "in-use", &[]);
}

#[test]
fn a_process_in_a_tree_with_a_longer_name_holds_only_that() {
    let home = Home::new();
    let longer = home.repository.finished_worktree(".codex/worktrees/0000/shop-2");
    let _process = longer.occupy("");
    home.assert_tree_held(&longer, "in-use", &[]);
}

#[test]
fn cargos_lock_is_in_use_even_when_its_holder_cannot_be_seen() {
    let home = Home::new();
    let tree = home.tree("building");
    // Opened by another name, so that no process shows a path in the tree.
    home.folder("").hard_link("lock", tree.join("target/debug/.cargo-lock"));
    let lock = File::open(home.home().join("lock")).unwrap();
    lock.lock().unwrap();
    home.assert_tree_held(&tree, "in-use", &[]);
    lock.unlock().unwrap();
    home.scan(&[]).assert_reason(tree.join("target"), "regenerable");
}

#[test]
fn a_locked_worktree_is_held_until_it_is_unlocked_as_the_report_says() {
    let home = Home::new();
    let tree = home.tree("it's locked");
    tree.git(["worktree", "lock", "--reason", "on a USB stick", "."]);
    let receipt = home.assert_tree_held(&tree, "locked", &["--older-than", "0"]);
    home.folder("").shell(receipt.item(&tree)["hold_details"][0]["release"].as_str().unwrap());
    home.scan(&[]).assert_reason(tree.join("target"), "regenerable");
}

#[test]
fn a_pin_holds_a_tree_until_it_is_taken_back() {
    let home = Home::new();
    let tree = home.tree("pinned");
    home.folder("").symlink("shortcut", &tree);
    home.run(&["pin", "home/shortcut/"]).exits(0);
    home.assert_tree_held(&tree, "pinned", &["--older-than", "0"]);
    home.run_on(&["unpin"], tree.join("src")).complains(2, "a folder above it has");
    home.run_on(&["unpin"], &tree).exits(0);
    home.scan(&[]).assert_reason(tree.join("target"), "regenerable");
}

#[test]
fn a_pin_above_a_tree_holds_it() {
    let home = Home::new();
    let tree = home.tree("pinned");
    home.run_on(&["pin"], tree.parent().unwrap()).exits(0);
    home.assert_tree_held(&tree, "pinned", &[]);
}

#[test]
fn a_pin_inside_an_output_holds_that_output() {
    let home = Home::new();
    let tree = home.tree("pinned");
    home.run_on(&["pin"], tree.join("target/debug/shop")).exits(0);
    home.assert_output_held(&tree, "target", "pinned");
}

#[test]
fn keep_patterns_hold_what_they_match() {
    for pattern in [
        "~/.codex/worktrees/[kept]/shop/**",
        "~/.codex/worktrees/[kept]",
        "~/.codex/*/*kept*/",
        "~/alias/*kept*/shop",
    ] {
        let home = Home::new();
        let tree = home.tree("[kept]");
        home.folder("").symlink("alias", ".codex/worktrees");
        home.write_config(&format!("keep = [\"{pattern}\"]"));
        home.assert_tree_held(&tree, "pinned", &[]);
    }
}

#[test]
fn a_keep_pattern_for_a_file_in_an_output_holds_that_output() {
    for pattern in ["~/**/*.gguf", "~/.codex/worktrees/model/shop/target/models/a.gguf"] {
        let home = Home::new();
        let tree = home.tree("model").write("target/models/a.gguf", "weights").age(5);
        home.write_config(&format!("keep = [\"{pattern}\"]"));
        home.assert_output_held(&tree, "target", "pinned");
    }
}

#[test]
fn one_deep_file_edited_today_makes_a_tree_recent() {
    for file in ["src/main.rs", "node_modules/left-pad/index.js"] {
        let home = Home::new();
        let tree = home.tree("edited").date(file, SystemTime::now());
        home.assert_tree_held(&tree, "recent", &[]);
        home.scan(&["--older-than", "0"]).assert_reason(tree.join("target"), "regenerable");
    }
}

#[test]
fn a_date_in_the_future_is_recent_unless_there_is_no_wait() {
    let home = Home::new();
    let tree = home.tree("future").date("src/main.rs", SystemTime::now() + DAY);
    home.assert_tree_held(&tree, "recent", &[]);
    home.apply(&["--older-than", "0"]);
    assert!(!tree.exists());
}

#[test]
fn a_commit_is_activity_even_if_it_touches_no_file_and_lies_about_its_date() {
    let home = Home::new();
    let tree = home.tree("committed");
    let mut git = tree.command("git");
    succeed(git.env("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z").args([
        "commit",
        "--allow-empty",
        "-m",
        "Done",
    ]));
    home.assert_tree_held(&tree, "recent", &[]);
}

#[test]
fn housekeeping_and_links_are_no_activity() {
    let home = Home::new();
    let tree = home.folder(".codex/worktrees/old/shop");
    let then = format!(
        "@{} +0000",
        (SystemTime::now() - DAY * 5).duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs()
    );
    succeed(
        home.repository
            .command("git")
            .env("GIT_COMMITTER_DATE", then)
            .args(["worktree", "add", "--detach"])
            .arg(&tree),
    );
    home.folder("notes").write("today.txt", "");
    tree.with_outputs().symlink("notes", home.home().join("notes"));
    home.repository.age(5);
    tree.age(5);

    tree.git(["status"]);
    home.repository.git(["gc", "--quiet"]);
    home.folder("backup").hard_link("main.rs", tree.join("src/main.rs"));
    home.scan(&[]).assert_reason(tree.join("target"), "regenerable");
}

#[test]
fn a_working_trees_link_holds_the_idle_tree_that_it_points_into() {
    let home = Home::new();
    let idle = home.tree("idle");
    let working = home.repository.worktree("code/working", None);
    working.symlink("node_modules", "../../.codex/worktrees/idle/shop/node_modules");
    home.assert_tree_held(&idle, "linked", &[]);
}

#[test]
fn a_link_from_deep_in_another_main_checkout_holds_even_when_the_tree_is_named() {
    let home = Home::new();
    let idle = home.tree("idle");
    home.folder("").symlink("hop", idle.join("target"));
    home.repository("code/other")
        .symlink("node_modules/@scope/tool/bin", home.home().join("hop/debug"));
    home.run_on(&["apply", "--yes", "--json"], &idle)
        .exits(0)
        .json()
        .assert_reason(&idle, "linked");
    home.assert_tree_held(&idle, "linked", &[]);
}

#[test]
fn links_within_a_tree_or_out_to_its_main_checkout_hold_nothing_there() {
    let home = Home::new();
    home.ordinary.symlink("bin/shop", "../target/debug/shop").symlink("node_modules/self", "..");
    home.ordinary.symlink(".env", home.repository.join(".env")).age(5);
    home.repository.symlink("up", home.home());
    home.apply(&[]);
}

#[test]
fn a_tree_that_is_a_link_is_never_followed() {
    let home = Home::new();
    let elsewhere = home.folder("../disk/project").with_projects().with_outputs().age(5);
    let place = home.folder(".cursor/worktrees/shop").symlink("linked", &elsewhere);
    let before = elsewhere.snapshot();
    home.apply(&[]).assert_reason(place.join("linked"), "linked");
    before.assert_same(&elsewhere.snapshot());
    home.run_on(&["why", "--json"], place.join("linked"))
        .json()
        .assert_reason(place.join("linked"), "linked");
}

#[test]
fn a_clone_is_held_while_its_worktree_elsewhere_is() {
    let home = Home::new();
    let clone = home.repository(".cursor/worktrees/shop/fork").with_outputs();
    let worktree = clone.finished_worktree("../elsewhere");
    home.run_on(&["pin"], &worktree).exits(0);
    home.assert_tree_held(&clone, "linked", &[]);
    home.run_on(&["unpin"], &worktree).exits(0);
    home.scan(&[]).assert_reason(clone.join("target"), "regenerable");
}

#[test]
fn an_untracked_or_ignored_disk_image_holds_its_tree() {
    for image in ["vm/disk.qcow2", "vm/.env/root.img", "Dev.sparsebundle/token"] {
        let home = Home::new();
        let tree = home.tree("vm").write(image, "QFI").age(5);
        home.assert_tree_held(&tree, "image-backed", &[]);
    }
}

#[test]
fn an_image_that_is_tracked_or_built_holds_nothing() {
    let home = Home::new();
    home.ordinary
        .write("fixtures/tiny.qcow2", "QFI")
        .commit("Add a fixture")
        .write("target/os.img", "");
    home.age(5);
    home.apply(&[]);
}

#[test]
fn a_committed_file_in_an_output_is_tracked() {
    let home = Home::new();
    let tree = home.tree("patched").write("node_modules/patched/index.js", "mine");
    tree.git(["add", "--force", "node_modules/patched/index.js"]);
    home.age(5);
    home.assert_output_held(&tree, "node_modules", "tracked");
}

#[test]
fn the_repository_that_owns_a_path_is_asked() {
    let home = Home::new();
    let tree = home.tree("outer");
    let inner =
        home.repository(tree.join("vendor/lib")).write("node_modules/a/package.json", "mine");
    inner.git(["add", "--force", "node_modules"]);
    inner.commit("Patch").write("target/CACHEDIR.TAG", "");
    home.age(5);
    home.assert_output_held(&tree, "vendor/lib/node_modules", "tracked");
    assert!(!inner.has("target"));
}

#[test]
fn a_repository_around_a_plain_copy_is_asked_too() {
    let home = Home::new();
    let copy = home.repository.folder(".claude/worktrees/copy").with_projects().with_outputs();
    copy.git(["add", "--force", "node_modules"]);
    home.age(5);
    home.assert_output_held(&copy, "node_modules", "tracked");
}

#[test]
fn inherited_git_variables_do_not_blind_it() {
    let home = Home::new();
    let tree = home.tree("patched");
    tree.git(["add", "--force", "node_modules"]);
    let other = home.repository("code/other");
    home.age(5);
    let mut gleaner = home.gleaner();
    gleaner
        .env("GIT_DIR", other.join(".git"))
        .env("GIT_INDEX_FILE", other.join(".git/index"))
        .env("GIT_LITERAL_PATHSPECS", "1");
    let plan = Ran::of(gleaner.arg("--json")).exits(0).json();
    plan.assert_reason(tree.join("node_modules"), "tracked");
    plan.assert_reason(tree.join("target"), "regenerable");
}

#[test]
fn a_file_that_no_rebuild_restores_is_precious() {
    for (output, file) in
        [("target", "deploy/x-keypair.json"), ("node_modules", ".env"), ("target", "signing.p12")]
    {
        let home = Home::new();
        let tree = home.tree("keys").write(format!("{output}/{file}"), "secret").age(5);
        home.assert_output_held(&tree, output, "precious");
    }
}

#[test]
fn a_packages_test_key_is_not_precious() {
    let home = Home::new();
    home.ordinary
        .write("node_modules/tls/test/server.key", "")
        .write("node_modules/dotenv/.env", "")
        .age(5);
    home.apply(&[]);
}

#[test]
fn a_repository_in_an_output_is_nested() {
    for make in [
        "git init -q node_modules/a/src",
        "git init -q --bare node_modules/a.git",
        "git worktree add -q --detach node_modules/wt",
        "git init -q node_modules",
        "mkdir -p node_modules/a/.hg",
    ] {
        let home = Home::new();
        let tree = home.tree("nest");
        tree.shell(make);
        home.age(5);
        home.assert_output_held(&tree, "node_modules", "nested-repo");
    }
}

#[test]
fn a_tree_that_git_cannot_answer_for_is_unknown() {
    let home = Home::new();
    let gone = home.tree("gone").remove(".git");
    let other = home.repository("code/other");
    let renamed = other.finished_worktree(".codex/worktrees/renamed/other");
    home.folder("code").rename("other", "moved");
    home.age(5);
    home.run_on(&["apply", "--yes", "--json"], &gone).json().assert_reason(&gone, "unknown");
    for tree in [gone, renamed] {
        let receipt = home.assert_tree_held(&tree, "unknown", &[]);
        assert!(
            receipt.item(&tree)["hold_details"][0]["release"]
                .as_str()
                .unwrap()
                .contains("worktree repair")
        );
    }
}

#[test]
fn a_missing_or_damaged_index_is_unknown() {
    let home = Home::new();
    let (missing, damaged) = (home.tree("missing"), home.tree("damaged"));
    home.repository
        .remove(".git/worktrees/shop1/index")
        .write(".git/worktrees/shop2/index", "rubbish, and more of it");
    let receipt = home.apply(&[]);
    for tree in [missing, damaged] {
        receipt.assert_reason(tree.join("target"), "unknown");
        assert!(tree.has("target") && tree.has("node_modules"));
    }
}

#[test]
fn without_git_only_plain_copies_lose_outputs() {
    let home = Home::new();
    let copy = home.folder(".cursor/worktrees/shop/copy").with_projects().with_outputs().age(5);
    let receipt = Ran::of(
        home.gleaner().env("PATH", home.root().join("tmp")).args(["apply", "--yes", "--json"]),
    )
    .json();
    receipt.assert_reason(home.ordinary.join("target"), "unknown");
    assert!(
        receipt.item(home.ordinary.join("target"))["detail"]
            .as_str()
            .unwrap()
            .contains("git is not installed")
    );
    assert!(home.ordinary.has("target") && !copy.has("target"));
}

#[test]
fn an_unreadable_folder_leaves_the_age_unknown() {
    let home = Home::new();
    let tree = home.tree("secret").write("private/today.txt", "").age(5).chmod("private", 0);
    home.drop_privileges();
    home.apply(&[]).assert_reason(tree.join("target"), "unknown");
    assert!(tree.has("target"));
}

#[test]
fn a_ledger_that_cannot_be_read_holds_everything() {
    for damage in ["empty", "rubbish", "newer"] {
        let home = Home::new();
        home.run_on(&["pin"], home.tree("pinned")).exits(0);
        let state = home.folder(".local/state/gleaner");
        match damage {
            "empty" => drop(state.write("ledger.sqlite", "")),
            "rubbish" => drop(state.fill("ledger.sqlite", 9_000)),
            _ => rusqlite::Connection::open(state.join("ledger.sqlite"))
                .unwrap()
                .pragma_update(None, "user_version", 99)
                .unwrap(),
        }
        home.scan(&[]).assert_reason(home.ordinary.join("target"), "unknown");
        home.run(&["apply", "--yes"])
            .complains(1, if damage == "newer" { "upgrade gleaner" } else { "move it away" });
        assert!(home.ordinary.has("target"));
    }
}

#[test]
fn a_script_or_a_linked_interpreter_in_a_tree_is_in_use() {
    for by_script in [true, false] {
        let home = Home::new();
        let tree = home.tree("busy").symlink(".venv/bin/python", "/bin/sh");
        // Like node, it does not keep its script open.
        tree.write("server.sh", "exec 10<&- 255<&-; echo ready; read line").age(5);
        let mut command =
            home.command(if by_script { "bash".into() } else { tree.join(".venv/bin/python") });
        if by_script {
            command.arg(tree.join("server.sh"))
        } else {
            command.args(["-c", "echo ready; read line"])
        };
        let _server = Background::start(&mut command);
        home.assert_tree_held(&tree, "in-use", &[]);
    }
}

#[test]
fn a_pin_follows_a_tree_that_is_moved() {
    let home = Home::new();
    let tree = home.tree("pinned");
    home.run_on(&["pin"], &tree).exits(0);
    tree.git(["worktree", "move", ".", "../moved"]);
    home.age(5);
    home.assert_tree_held(&home.folder(".codex/worktrees/pinned/moved"), "pinned", &[]);
}

#[test]
fn a_link_from_the_path_or_a_plain_folder_holds_but_a_dangling_one_does_not() {
    for folder in [".local/bin", "code/plain", "code/calendar.app"] {
        let home = Home::new();
        let tree = home.tree("installed");
        let folder = home.folder(folder).symlink("shop", tree.join("target/debug/shop"));
        folder.symlink("old", home.ordinary.join("target/release/gone"));
        let path = format!(
            "{}:{}",
            home.home().join(".local/bin").display(),
            std::env::var("PATH").unwrap()
        );
        let plan = Ran::of(home.gleaner().env("PATH", path).arg("--json")).json();
        plan.assert_reason(tree.join("target"), "linked");
        plan.assert_reason(home.ordinary.join("target"), "regenerable");
    }
}

#[test]
fn an_outer_repository_may_track_what_an_inner_one_does_not() {
    let home = Home::new();
    let tree = home
        .tree("outer")
        .write("sub/package.json", "{}")
        .write("sub/node_modules/.package-lock.json", "");
    tree.shell("git add --force sub; git init -q sub");
    home.age(5);
    home.assert_output_held(&tree, "sub/node_modules", "tracked");
}

#[test]
fn a_submodules_outputs_go() {
    let home = Home::new();
    home.repository("../library");
    home.ordinary.shell("git -c protocol.file.allow=always submodule add -q ~/../library library");
    let library = home.ordinary.commit("Add the library").folder("library").with_outputs();
    home.age(5);
    assert_eq!(home.apply(&[]).going_under(&library), ["node_modules", "target"]);
}

#[test]
fn a_tree_of_another_version_control_system_is_unknown() {
    let home = Home::new();
    let tree = home
        .folder(".cursor/worktrees/shop/hg")
        .with_projects()
        .with_outputs()
        .write(".hg/requires", "")
        .age(5);
    home.assert_tree_held(&tree, "unknown", &[]);
}

#[test]
fn the_users_precious_patterns_add_to_the_built_in_ones() {
    let home = Home::new();
    let tree = home.tree("keys").write("target/deploy/x-keypair.json", "").age(5);
    home.ordinary
        .write("target/debug/.fingerprint/solana-keypair-1a/lib-solana_keypair.json", "")
        .age(5);
    home.write_config("outputs.rule.cargo.precious = [\"*.ckpt\"]");
    home.assert_output_held(&tree, "target", "precious");
    home.write_config("outputs.rule.cargo.precious = []");
    home.scan(&[]).assert_reason(tree.join("target"), "regenerable");
}

#[test]
fn a_clone_whose_worktrees_cannot_be_listed_is_unknown() {
    let home = Home::new();
    let clone = home.repository(".cursor/worktrees/shop/fork").with_outputs();
    let _process = clone.finished_worktree("../elsewhere").occupy("");
    clone.remove(".git/worktrees/elsewhere/gitdir").folder(".git/worktrees/elsewhere/gitdir");
    home.assert_tree_held(&clone, "unknown", &[]);
}
