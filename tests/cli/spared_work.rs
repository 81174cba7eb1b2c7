//! What a command leaves unread, and that its answer is the same for that.

use std::time::Duration;

use gleaner_testkit::Folder;

use crate::store_profiles::uuid;
use crate::support::{HOUR, Home};

impl Home {
    fn calls_of_git(&self, arguments: &[&str]) -> usize {
        let trace = self.run(&[arguments, &["-v"]].concat()).exits(0).stderr;
        trace.matches("git call=").count()
    }
}

/// Its `src/main.rs` has an edit that git has looked at, and that a filter hides from it.
fn with_a_hidden_edit(home: &Home, name: &str) -> Folder {
    home.repository.write(".git/info/attributes", "src/main.rs filter=hide\n");
    home.repository.git(["config", "filter.hide.clean", "sed /secret/d"]);
    let tree = home.claudes_tree(name);
    tree.write("src/main.rs", tree.read("src/main.rs") + "// secret\n")
}

fn let_git_look(tree: &Folder) {
    assert_eq!(tree.shell("git add src; git status --short --untracked-files=no"), "");
}

#[test]
fn many_repositories_take_few_gits_and_an_idle_pass_takes_none() {
    let home = Home::new();
    home.apply(&[]);
    for number in 0..40 {
        let repository = home.repository(format!("code/{number}"));
        repository
            .worktree(repository.join(".claude/worktrees/a"), Some("worktree-a"))
            .with_outputs();
    }
    assert!(home.calls_of_git(&["scan"]) < 40);
    home.run(&["watch", "--once"]).exits(0);
    assert_eq!(home.calls_of_git(&["watch", "--once"]), 0);
}

#[test]
fn a_pass_goes_by_the_last_search_until_something_is_to_go() {
    let home = Home::new();
    home.folder("pictures").logs("", 5_000, 1);
    let skips_the_search =
        || home.run(&["watch", "--once", "-v"]).exits(0).stderr.contains("what=repositories under");
    assert_eq!([skips_the_search(), skips_the_search()], [false, true]);

    let [free, linked] = ["free", "linked"].map(|name| home.tree(name).age(5));
    home.repository("code/new").symlink("built", linked.join("target"));
    assert!(skips_the_search() && !free.has("target") && linked.has("target"));

    let unknown = home.repository("code/newer").finished_worktree("code/newer/.claude/worktrees/a");
    home.folder("code/new").remove("built");
    linked.remove("target").remove("node_modules");
    assert!(skips_the_search() && unknown.has("target"));
    home.state_folder().remove("last-thorough-pass");
    assert!(!skips_the_search() && !unknown.has("target"));
}

#[test]
fn an_edit_that_git_overlooks_is_unread_only_while_the_tree_stays_anyway() {
    let home = Home::new();
    let tree = with_a_hidden_edit(&home, "work").write("notes.md", "mine").age(40);
    let_git_look(&tree);
    let detail = || {
        let plan = home.scan(&["--older-than", "0"]);
        plan.assert_reason(&*tree, "unsaved");
        plan.item(&*tree)["detail"].to_string()
    };
    assert!(detail().contains("notes.md") && !detail().contains("other"), "{}", detail());
    tree.write("package.json", "{ }");
    assert!(detail().contains("1 other"), "{}", detail());
    tree.shell("git checkout -q package.json; mv notes.md ..");
    assert!(detail().contains("src/main.rs"), "{}", detail());

    tree.write("notes.md", "mine");
    home.run_on(&["remove", "--yes"], &tree).exits(0);
    assert!(!tree.has("src"));
    home.run_on(&["restore", "--no-rebuild"], &tree).exits(0);
    assert!(tree.read("src/main.rs").ends_with("// secret\n") && tree.has("notes.md"));
}

#[test]
fn a_tree_is_not_finished_until_every_file_has_been_read() {
    let home = Home::new();
    let (plain, hidden) = (home.claudes_tree("plain"), with_a_hidden_edit(&home, "hidden"));
    for tree in [&plain, &hidden, &home.repository] {
        tree.write(".gitignore", tree.read(".gitignore") + "more\n");
    }
    home.repository.commit("Take the change over");
    home.folder("..").let_pass(2 * HOUR);
    hidden.shell("git add src");
    home.apply(&[]);
    assert!(!plain.has("target") && hidden.has("target"));
}

#[test]
fn a_large_file_is_told_from_its_blob_by_its_length_or_else_by_its_bytes() {
    let home = Home::new();
    let text = "a line of text\n".repeat(1_200_000);
    home.repository.write("large.txt", &text).commit("Add a large file");
    let [same, grown, edited, crlf] = ["same", "grown", "edited", "crlf"].map(|it| home.tree(it));
    grown.write("large.txt", text.clone() + "more");
    edited.write("large.txt", text.replacen('a', "A", 1));
    crlf.write("large.txt", text.replace('\n', "\r\n"));
    let plan = home.scan(&["--older-than", "0"]);
    for (tree, reason) in
        [(same, "reproducible"), (grown, "unsaved"), (edited, "unsaved"), (crlf, "reproducible")]
    {
        plan.assert_reason(&*tree, reason);
    }
}

#[test]
fn why_says_of_an_entry_and_of_a_branch_what_a_scan_says() {
    let home = Home::new();
    let project = |name: &str, number| {
        let file = format!("{}.jsonl", uuid(number));
        home.folder(".claude/projects").folder(name).write(&file, "{}").join(file)
    };
    // Two of them claim one companion.
    let files = [project("-a", 1), project("-b", 1), project("-c", 2)];
    home.folder(".claude/file-history").write(format!("{}/1", uuid(1)), "");
    let [_landed, open] = ["landed", "open"].map(|name| home.landed_tree(name));
    open.write("notes.md", "mine");
    home.age(100);
    let verdict = |item: &serde_json::Value| (item["reason"].clone(), item["bytes"].clone());
    let plan = home.scan(&["--history", "--all"]);
    for file in &files {
        let why = home.run_on(&["why", "--json", "--history"], file).exits(0).json();
        assert_eq!(verdict(why.item(file)), verdict(plan.item(file)));
    }
    assert_ne!(plan.item(&files[0])["reason"], plan.item(&files[2])["reason"]);
    let branches: Vec<_> = plan.items().iter().filter(|it| it["kind"] == "branch").collect();
    assert_eq!(branches.len(), 2);
    for branch in branches {
        let name = branch["branch"].as_str().unwrap();
        let why =
            home.run_on(&["why", "--json", "--branch", name], &home.repository).exits(0).json();
        assert_eq!(why.items().iter().map(verdict).collect::<Vec<_>>(), [verdict(branch)]);
    }
}

#[test]
fn a_link_in_a_folder_that_had_nothing_is_seen_by_the_last_look() {
    let home = Home::new();
    let [tree, free] = ["linked", "free"].map(|name| home.tree(name).age(40));
    let deep = home.folder("notes/2026/may").write("a.txt", "");
    // Only a folder that has been still for a moment is passed over.
    std::thread::sleep(Duration::from_millis(2_100));
    // The first git of a survey starts after its search.
    let (git, link) = (home.folder("").shell("command -v git"), deep.join("source"));
    let script =
        format!("ln -sn {}/src {} 2>/dev/null; exec {git} \"$@\"", tree.display(), link.display());
    let programs = home.folder("../programs").script("git", &script);
    let mut command = home.gleaner();
    command
        .env("PATH", format!("{}:/usr/bin:/bin", programs.display()))
        .args(["apply", "--yes", "--json"]);
    let receipt = crate::support::Ran::of(&mut command).exits(0).json();
    receipt.assert_outcome(tree.join("target"), "skipped", "linked");
    assert!(tree.has("target") && !free.has("target"));
}

#[test]
fn nothing_goes_from_a_repository_that_git_refuses_though_its_files_can_be_read() {
    let home = Home::new();
    let damaged = |name: &str, damage: &str| {
        let repository = home.repository(format!("code/{name}"));
        let tree = repository
            .worktree(repository.join(".claude/worktrees/a"), Some("worktree-a"))
            .with_outputs();
        repository.shell(damage);
        tree
    };
    let of_a_ref = damaged("ref", &format!("echo {} >.git/refs/heads/topic", "12".repeat(20)));
    let of_a_setting = damaged("setting", "git config core.bare maybe");
    let sound: Vec<_> = (0..8).map(|number| damaged(&number.to_string(), "true")).collect();
    home.age(40);
    let ran = home.run(&["apply", "--yes"]).exits(0);
    assert!(of_a_ref.has("src") && !of_a_ref.has("target") && of_a_setting.has("target"));
    assert!(ran.stderr.contains("missing object") && sound.iter().all(|it| !it.has("src")));
}

#[test]
fn what_a_filter_hides_in_a_large_file_counts_against_the_shelf() {
    let home = Home::new();
    home.write_config("[trees]\nshelve_limit = '10MB'");
    let tree = with_a_hidden_edit(&home, "work").write("notes.md", "mine");
    tree.write(
        "src/main.rs",
        tree.read("src/main.rs") + &"// a long and secret line\n".repeat(700_000),
    );
    let_git_look(&tree);
    assert_eq!(home.scan(&["--shelve", "--older-than", "0"]).item(&*tree)["verdict"], "keep");
}

/// Old conversations, of which every tenth has a folder beside it and one in `file-history`.
pub fn many_conversations(home: &Home, count: usize) -> Folder {
    let claude = home.folder(".claude");
    for number in 0..count {
        let id = uuid(number.try_into().unwrap());
        claude
            .write(format!("projects/-p{}/{id}.jsonl", number % 3), format!("{{\"n\": {number}}}"));
        if number % 10 == 0 {
            claude.write(format!("projects/-p{}/{id}/subagents/a.jsonl", number % 3), "{}");
            claude.write(format!("file-history/{id}/1"), &id);
        }
    }
    claude.age(100)
}

pub const EVERY_FILE: &str = "find . -type f -exec cksum {} + | sort";

#[test]
fn many_conversations_come_back_together_and_one_that_cannot_keeps_no_other() {
    let home = Home::new();
    let claude = many_conversations(&home, 620);
    let before = claude.shell(EVERY_FILE);
    home.run(&["apply", "--yes", "--history", "--only", "entry"]).exits(0);
    assert_eq!(claude.shell(EVERY_FILE), "");

    let (taken, blocked) =
        (format!("projects/-p1/{}.jsonl", uuid(1)), format!("file-history/{}/1", uuid(10)));
    claude.write(&taken, "newer").write(&blocked, "newer");
    let damaged = home.state_folder().shell("ls $PWD/attic/*/packed/600/0");
    let whole = std::fs::read(&damaged).unwrap();
    std::fs::write(&damaged, &whole[..whole.len() / 2]).unwrap();
    let undone = home.run(&["undo", "--yes", "--json"]).json();
    let with = |outcome: &str| undone.items().iter().filter(|it| it["outcome"] == outcome).count();
    assert_eq!(["restored", "skipped", "failed"].map(with), [618, 1, 1]);
    assert_eq!([claude.read(&taken), claude.read(&blocked)], ["newer", "newer"]);

    std::fs::write(&damaged, whole).unwrap();
    claude.remove(&taken).remove(blocked).remove(format!("projects/-p1/{}.jsonl", uuid(10)));
    home.run_on(&["restore"], claude.join(&taken)).exits(0);
    home.run(&["undo", "--yes", "1"]).exits(0);
    assert_eq!(claude.shell(EVERY_FILE), before);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn many_trees_are_flushed_at_once_before_their_record_is_written() {
    let home = Home::new();
    let trees: Vec<_> = (0..30).map(|number| home.tree(&number.to_string()).age(40)).collect();
    home.age(40);
    let script = format!(
        "strace -f -o ../calls -e trace=fsync,syncfs,linkat,rename,renameat,renameat2 {} apply --yes >/dev/null; cat ../calls",
        crate::support::PROGRAM
    );
    let calls = home.folder("").shell(&script);
    assert!(trees.iter().all(|tree| !tree.has("src")));
    let saving = &calls[calls.find("linkat(").unwrap()..];
    let saving = &saving[..saving.find("/record.json").unwrap()];
    assert!(saving.rfind("syncfs(") > saving.rfind("linkat("), "{saving}");
    assert!(saving.matches("fsync(").count() < trees.len(), "{saving}");
    home.run(&["undo", "--yes"]).exits(0);
    assert!(trees.iter().all(|tree| tree.git(["status", "--short"]).is_empty()));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn a_conversation_that_does_not_fit_leaves_the_room_to_the_others() {
    let sandbox = gleaner_testkit::Sandbox::new();
    let _mounted = gleaner_testkit::Mounted::tmpfs(&sandbox.folder(""), "40m");
    let home = Home::within(sandbox);
    let claude = many_conversations(&home, 40);
    for number in 0..200 {
        claude.write(format!("projects/-p0/{}/{number}", uuid(0)), "text".repeat(16_000));
    }
    claude.age(100);
    home.run(&["apply", "--yes", "--history", "--only", "entry"]).exits(0);
    home.folder("").shell("head -c 3M /dev/zero >room; cat /dev/zero >filler || rm room");
    let undone = home.run(&["undo", "--yes", "--json"]).json();
    let restored = undone.items().iter().filter(|it| it["outcome"] == "restored");
    assert_eq!(restored.count(), 39);
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_whose_first_thread_has_exited_is_not_taken_for_one_of_the_kernels() {
    const SOURCE: &str = "#include <pthread.h>\n#include <stdio.h>\n#include <unistd.h>\n\
        void *stay(void *first) { pthread_join(*(pthread_t *)first, 0); puts(\"alone\"); fflush(stdout); pause(); return 0; }\n\
        int main(void) { static pthread_t first, second; first = pthread_self(); pthread_create(&second, 0, stay, &first); pthread_exit(0); }";
    let home = Home::new();
    let tree = home.tree("work");
    let programs = home.folder("../programs").write("stay.c", SOURCE);
    programs.shell("cc -pthread -o stay stay.c");
    let process = gleaner_testkit::Background::start(&mut tree.command(programs.join("stay")));
    let link = format!("/proc/{}/exe", process.pid());
    crate::support::eventually("the first thread exits", || std::fs::read_link(&link).is_err());
    home.assert_tree_held(&tree, "in-use", &[]);
}
