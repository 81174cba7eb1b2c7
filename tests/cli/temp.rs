//! The temp folders, which are shared with other users and programs.

use gleaner_testkit::{AllOfSome, Folder, NOBODY, Sandbox, succeed};
use serde_json::json;

use crate::store_profiles::uuid;
use crate::support::{Home, Ran};

fn library(number: u32) -> String {
    format!(".3ef6d7a5b9c1e2f{number}-00000000.so")
}

fn clone_in_temp(home: &Home, name: &str) -> Folder {
    home.temp().git([
        "clone".as_ref(),
        "--quiet".as_ref(),
        home.repository.as_os_str(),
        name.as_ref(),
    ]);
    home.temp().folder(name).with_outputs()
}

#[test]
fn unpacked_libraries_go_unless_they_are_open_recent_or_only_look_alike() {
    let home = Home::new();
    let (temp, [old, open, recent, link]) = (home.temp(), [0, 1, 2, 3].map(library));
    for file in [&old, &open, "libmine.so", ".mine-00000000.so", "../elsewhere.so"] {
        temp.write(file, "ELF");
    }
    temp.symlink(&link, "../elsewhere.so").write(format!("{}/notes", library(4)), "mine");
    home.age(5);
    temp.write(&recent, "ELF");
    let _user = temp.occupy(&format!("exec 3<{open}"));
    let staying =
        [&open, &recent, &link, &library(4), "libmine.so", ".mine-00000000.so", "../elsewhere.so"];
    home.assert_takes(&temp, &[&old], &staying).assert_reason(temp.join(&open), "in-use");
}

#[test]
fn the_task_output_of_ended_sessions_goes() {
    let home = Home::new();
    let root = home.temp().folder(format!("claude-{}", rustix::process::geteuid().as_raw()));
    let busy =
        home.repository.to_str().unwrap().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    let [ended, running] = [1, 2].map(|session| format!("{busy}/{}", uuid(session)));
    let going = [&format!("{ended}/tasks/b1.output"), "-code-other/tasks/b2.output"];
    let staying = [
        &format!("{running}/tasks/b3.output"),
        &format!("{busy}/tasks/b4.output"),
        &format!("{ended}/scratchpad/results.output"),
        &format!("{ended}/tasks/notes.md"),
        "../../home/transcript.jsonl",
    ];
    going.iter().chain(&staying).for_each(|file| drop(root.write(file, "text")));
    root.symlink(format!("{ended}/tasks/a5.output"), home.home().join("transcript.jsonl"));
    let session = json!({"pid": std::process::id(), "cwd": *home.repository, "sessionId": uuid(2)});
    home.folder(".claude/sessions").write("1.json", session.to_string());
    home.age(5);
    home.assert_takes(&root, &going, &staying).assert_reason(root.join(staying[0]), "running");
}

#[test]
fn clones_copies_and_review_worktrees_lose_their_outputs_and_nothing_else() {
    let home = Home::new();
    let clone = clone_in_temp(&home, "review-412").write("fix.js", "").commit("Fix");
    clone.git(["branch", "claude/merged", "origin/main"]);
    let copy = home.temp().folder("run/copy").with_projects().with_outputs();
    let review = home.repository.worktree("../tmp/pr-4208-review", None).with_outputs();
    review.write("src/main.rs", "// edited");
    // No installer made this one, and the temp folder is no project.
    home.temp().folder("fixture").with_projects().write("node_modules/fake/package.json", "{}");
    home.temp().write("package.json", "{}").write("node_modules/.package-lock.json", "{}");
    home.temp().symlink("shortcut", review.join("src")).folder(".git");
    let of_claude = format!("claude-{}/target", rustix::process::geteuid().as_raw());
    home.temp().folder(&of_claude).as_cargo_target();
    home.age(5);
    let fresh = clone_in_temp(&home, "review-413");

    let going = [
        &of_claude,
        "review-412/node_modules",
        "review-412/target",
        "run/copy/node_modules",
        "run/copy/target",
        "pr-4208-review/node_modules",
        "pr-4208-review/target",
    ];
    let staying = [
        "review-412/fix.js",
        "run/copy/src",
        "fixture/node_modules",
        "node_modules",
        "review-413/target",
    ];
    let receipt = home.assert_takes(&home.temp(), &going, &staying);
    assert!(receipt.item(&clone)["detail"].as_str().unwrap().contains("1 unpushed commit"));
    for (tree, reason) in [(&copy, "unmanaged"), (&review, "hand-made"), (&fresh, "recent")] {
        receipt.assert_reason(tree, reason);
    }
    assert_eq!(review.read("src/main.rs"), "// edited");
    assert!(clone.git(["branch"]).contains("claude/merged"));
}

#[test]
fn the_config_replaces_the_temp_folders() {
    let home = Home::new();
    let (usual, named) = (home.temp(), home.folder("../scratch"));
    for folder in [&usual, &named] {
        folder.write(library(0), "ELF").folder("build").as_cargo_target();
    }
    home.age(5);
    home.write_config("temp = []");
    assert!(
        home.scan(&[])
            .items()
            .iter()
            .all_of_some(|item| item["path"].as_str().unwrap().contains("/home/"))
    );
    home.write_config(&format!("temp = [{:?}]", named.to_str().unwrap()));
    let going = ["scratch/build", &format!("scratch/{}", library(0))];
    home.assert_takes(&home.folder(".."), &going, &["tmp/build", &format!("tmp/{}", library(0))]);
}

#[test]
fn a_workplace_is_no_temp_folder_whatever_the_variable_says() {
    let home = Home::new();
    let nested = Sandbox::repository(&home, "code/shop/vendor/library").with_outputs();
    let listed = Sandbox::repository(&home, "../tmp/work/app").with_outputs();
    home.repository.with_outputs();
    home.age(5);
    home.write_config(&format!("roots = ['~', {:?}]", listed.parent().unwrap().to_str().unwrap()));
    for temp in [home.home(), home.root(), &home.repository, &home.folder("code"), &home.temp()] {
        Ran::of(home.gleaner().env("TMPDIR", temp).args(["apply", "--yes"])).exits(0);
        assert!([&home.repository, &nested, &listed].iter().all(|it| it.has("target")), "{temp:?}");
    }
    assert!(!home.ordinary.has("target"));
}

#[test]
#[ignore = "needs root"]
fn only_the_users_own_files_go_or_are_counted() {
    let home = Home::new();
    let temp = home.temp().chmod("", 0o1777);
    temp.write(library(0), "ELF").write(library(1), "ELF").fill("theirs/large", 5_000_000);
    temp.fill("theirs/mine", 2_000_000);
    for name in ["own", "foreign", "mixed"] {
        temp.folder(name).as_cargo_target();
    }
    clone_in_temp(&home, "clone");
    let grave =
        format!(".gleaner-grave-{}", gleaner_fs::stat(&temp.folder("grave")).unwrap().identity());
    temp.write("grave/file", "").rename("grave", &grave);
    let theirs =
        [&library(1), "foreign", "mixed/debug/.cargo-lock", "clone", "theirs/large", &grave];
    succeed(temp.command("chown").args(["-R", &NOBODY.to_string()]).args(theirs));
    succeed(temp.command("chown").args([&NOBODY.to_string(), "theirs"]));
    home.age(5);
    let staying = [&theirs[..], &["mixed/debug/deps", "clone/target", "foreign/debug"]].concat();
    let receipt = home.assert_takes(&temp, &[&library(0), "own"], &staying);
    receipt.assert_reason(temp.join("mixed"), "unknown");
    let others = receipt.items().iter().filter(|item| item["kind"] == "other");
    let bytes: u64 = others.map(|item| item["bytes"].as_u64().unwrap()).sum();
    assert!((2_000_000..2_200_000).contains(&bytes), "{bytes}");
}
