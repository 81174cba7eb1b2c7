//! A conversation is resumed after its tree has gone: the hook, and the signposts that trees leave.
//! The agents' files here are as the real ones in `live_agents` write them.

use gleaner_testkit::Folder;
use serde_json::{Value, json};

use crate::hooks::hook;
use crate::one_way_back::{QUICK_REBUILDS, expire_the_attic};
use crate::support::Home;

const ID: &str = "11111111-1111-4111-8111-111111111111";

fn resume(home: &Home, input: &Value) -> Value {
    home.put_off_passes();
    serde_json::from_str(&hook(home, "start", input).stdout).unwrap_or_default()
}

fn from(folder: &Folder) -> Value {
    json!({"session_id": ID, "cwd": folder.to_str(), "source": "resume"})
}

fn told(notice: &Value) -> &str {
    notice["hookSpecificOutput"]["additionalContext"].as_str().unwrap()
}

fn claudes_tree(home: &Home) -> Folder {
    let tree = home.repository.finished_worktree("code/shop/.claude/worktrees/one");
    let lines = [
        json!({"type": "assistant", "cwd": tree.join("src")}),
        json!({"type": "system", "cwd": home.repository.to_str()}),
    ];
    home.folder(".claude/projects/one")
        .write(format!("{ID}.jsonl"), format!("{}\n{}\n{{\"ty", lines[0], lines[1]));
    tree
}

pub fn codex_has_threads_in(home: &Home, trees: &[&Folder]) {
    let database =
        rusqlite::Connection::open(home.folder(".codex").join("state_5.sqlite")).unwrap();
    database.execute_batch("DROP TABLE IF EXISTS threads; CREATE TABLE threads (id, cwd)").unwrap();
    for tree in trees {
        database.execute("INSERT INTO threads VALUES ('thread', ?)", [tree.to_str()]).unwrap();
    }
}

fn note(tree: &Folder) -> Option<String> {
    let file = tree.with_file_name("removed-by-gleaner").join(tree.file_name()?);
    std::fs::read_to_string(file.with_added_extension("txt")).ok()
}

fn let_all_go(home: &Home) {
    home.age(40);
    home.apply(&["--shelve", "--all-trees"]);
}

#[test]
fn a_resume_from_the_main_checkout_leases_the_conversations_tree() {
    let home = Home::new();
    let tree = claudes_tree(&home);
    home.apply(&[]);
    assert!(
        told(&resume(&home, &from(&home.repository)))
            .contains(&format!("restore {}", tree.display()))
    );
    home.apply(&["--older-than", "0"]).assert_reason(&tree, "running");
    hook(&home, "end", from(&tree));
    home.apply(&["--older-than", "0"]);
    assert!(!tree.exists());
}

#[test]
fn the_hook_brings_back_the_tree_alone_and_runs_none_of_its_code() {
    let home = Home::new();
    home.write_config(QUICK_REBUILDS);
    let tree = claudes_tree(&home);
    tree.git(["switch", "-qc", "worktree-one"]);
    let_all_go(&home);
    assert!(!tree.exists() && note(&tree).is_none());
    for name in ["post-checkout", "reference-transaction"] {
        home.repository.script(&format!(".git/hooks/{name}"), "touch ~/ran");
    }
    let mut new = from(&home.repository);
    new["source"] = "startup".into();
    assert!(resume(&home, &new).is_null() && !tree.exists());

    let notice = resume(&home, &from(&home.repository));
    assert!(notice["systemMessage"].as_str().unwrap().contains("brought it back"), "{notice}");
    assert!(told(&notice).contains("EnterWorktree") && told(&notice).contains("rebuild them"));
    assert_eq!(tree.git(["branch", "--show-current"]), "worktree-one");
    assert!(!tree.has("target") && !home.home().join("ran").exists() && !home.ordinary.exists());
}

#[test]
fn the_hook_names_the_command_if_a_collector_is_at_work_and_says_when_there_is_none() {
    let home = Home::new();
    let tree = claudes_tree(&home);
    let_all_go(&home);
    let lock = std::fs::File::create(home.state_folder().join("collector.lock")).unwrap();
    lock.lock().unwrap();
    let notice = resume(&home, &from(&home.repository));
    for text in [told(&notice), notice["systemMessage"].as_str().unwrap()] {
        assert!(text.contains(&format!("gleaner restore {}", tree.display())), "{text}");
    }
    drop(lock);
    assert!(!tree.exists());
    expire_the_attic(&home);
    assert!(told(&resume(&home, &from(&home.repository))).contains("no longer has a copy"));
}

#[test]
fn copilots_tree_comes_back_from_the_shelf() {
    let home = Home::new();
    let tree =
        home.repository.finished_worktree("code/shop.worktrees/one").write("NOTES.md", "Mine");
    let workspace = format!("id: {ID}\ncwd: {}\n", tree.display());
    home.folder(".copilot/session-state").write(format!("{ID}/workspace.yaml"), workspace);
    let_all_go(&home);
    assert!(!tree.exists());
    let notice = resume(
        &home,
        &json!({"sessionId": ID, "cwd": home.repository.to_str(), "source": "resume"}),
    );
    assert!(notice["additionalContext"].as_str().unwrap().contains("move there"), "{notice}");
    assert_eq!(tree.read("NOTES.md"), "Mine");
}

#[test]
fn codexs_placeholder_is_no_tree_keeps_no_cache_and_stops_no_way_back() {
    let home = Home::new();
    home.write_config(QUICK_REBUILDS);
    let [hooked, shelved, by_git, undone] = ["a", "b", "c", "d"].map(|name| home.tree(name));
    shelved.write("NOTES.md", "Mine");
    codex_has_threads_in(&home, &[&hooked, &shelved, &by_git, &undone]);
    let_all_go(&home);
    assert!(!home.ordinary.parent().unwrap().exists());
    assert_eq!(hooked.shell("ls -A"), "");
    assert!(note(&hooked).unwrap().contains(&format!("gleaner restore {}", hooked.display())));

    let cache = home.folder(".cache/bazel/_bazel_me").folder("0".repeat(32));
    cache.write("DO_NOT_BUILD_HERE", hooked.to_str().unwrap());
    home.age(20);
    let receipt = home.apply(&[]);
    assert!(!cache.exists() && hooked.exists());
    assert!(receipt.items().iter().all(|item| item["kind"] != "tree"), "{}", receipt["items"]);
    let why = home.run_on(&["why", "--json"], &hooked).exits(0).json();
    assert_eq!(why["gone"][0]["way_back"], "attic");

    assert!(told(&resume(&home, &from(&hooked))).contains("brought it back"));
    assert!(hooked.has("src/main.rs"));
    // The shell that stood in the placeholder now stands in the tree.
    let script =
        format!("{} restore > /dev/null; cat NOTES.md target/debug/shop", crate::support::PROGRAM);
    assert_eq!(shelved.shell(&script), "Minebuilt");
    home.repository.git(["worktree", "add", "-q", "--detach", by_git.to_str().unwrap()]);
    home.run(&["undo", "1", "--yes"]).exits(0);
    assert!(undone.has("src/main.rs"));
    home.run(&["apply", "--yes"]).exits(0);
    for tree in [&hooked, &shelved, &by_git, &undone] {
        assert_eq!(tree.shell("ls -A .."), "shop");
    }
}

#[test]
fn a_signpost_goes_with_its_conversation_or_its_way_back_and_takes_nothing_of_the_users() {
    let home = Home::new();
    let [deleted, expired, used] = ["a", "b", "c"].map(|name| home.tree(name));
    codex_has_threads_in(&home, &[&deleted, &expired, &used]);
    let_all_go(&home);
    codex_has_threads_in(&home, &[&expired, &used]);
    home.apply(&[]);
    assert!(!deleted.parent().unwrap().exists() && expired.exists());

    used.write("mine", "new").shell("echo Mine >> ../removed-by-gleaner/shop.txt");
    home.run_on(&["restore"], &used).complains(1, "something is at that path");
    expire_the_attic(&home);
    assert!(!expired.parent().unwrap().exists());
    assert!(used.has("mine") && note(&used).unwrap().ends_with("Mine\n"));
    assert_eq!(home.state_folder().shell("ls -A signposts"), "");
}

#[test]
fn gemini_and_cursor_get_only_a_note_that_git_does_not_see() {
    let home = Home::new();
    let [gemini, silent] = ["one", "two"].map(|name| {
        home.repository.finished_worktree(format!("code/shop/.gemini/worktrees/{name}"))
    });
    let projects = home.folder(".gemini/tmp").write("one/chats/session-1.jsonl", "{}");
    projects.write("one/.project_root", gemini.to_str().unwrap());
    projects.write("two/.project_root", silent.to_str().unwrap()).folder("two/chats");
    let [cursor, unvisited] = ["a", "b"]
        .map(|name| home.repository.finished_worktree(format!(".cursor/worktrees/shop/{name}")));
    let slug = cursor.to_str().unwrap()[1..].replace("/.", "/").replace('/', "-");
    home.folder(".cursor/projects").write(format!("{slug}/agent-transcripts/{ID}.txt"), "Hello");
    let_all_go(&home);
    for (tree, has_note) in
        [(&gemini, true), (&silent, false), (&cursor, true), (&unvisited, false)]
    {
        assert!(!tree.exists() && note(tree).is_some() == has_note, "{}", tree.display());
    }
    assert_eq!(home.repository.git(["status", "--porcelain"]), "");
    assert!(home.scan(&[]).items().iter().all(|item| item["kind"] != "tree"));
    home.run_on(&["restore", "--no-rebuild"], &gemini).exits(0);
    assert_eq!(gemini.shell("ls -A .."), "one");
}

#[test]
fn a_hand_made_tree_leaves_a_note_for_its_conversation_in_pi() {
    for (variable, sessions) in [(None, ".pi/agent/sessions"), (Some("own"), "own/sessions")] {
        let home = Home::new();
        let [visited, empty] =
            ["a", "b"].map(|name| home.repository.worktree(format!("code/{name}"), None));
        let [own, _] = [&visited, &empty].map(|tree| {
            home.folder(sessions).folder(format!("-{}--", tree.to_str().unwrap().replace('/', "-")))
        });
        own.write(format!("2026-01-01T00-00-00-000Z_{ID}.jsonl"), "{}");
        home.age(40);
        let mut apply = home.gleaner();
        apply.envs(variable.map(|its| ("PI_CODING_AGENT_DIR", home.home().join(its))));
        crate::support::Ran::of(apply.args(["apply", "--yes", "--all-trees"])).exits(0);
        assert!(!visited.exists() && !empty.exists() && note(&empty).is_none());
        assert!(note(&visited).unwrap().contains("a conversation for it in pi"));
    }
}
