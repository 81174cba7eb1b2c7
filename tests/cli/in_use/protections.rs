//! Pins, `keep` patterns and sessions hold whichever way they are reached.

use gleaner_testkit::Folder;
use serde_json::json;

use crate::support::{Home, Ran};

#[test]
fn a_keep_pattern_keeps_what_the_links_that_it_matches_lead_to() {
    for (pattern, link, target) in [
        ("~/demos/*", "demos/friday", "shop"),
        ("~/demos/**", "demos/friday", "shop"),
        ("~/.demos/fri*", ".demos/friday", ""),
        ("~/.demos/*/sh?p", ".demos/friday", ""),
        ("~/.demos/*/current", ".demos/friday/current", "shop"),
    ] {
        let home = Home::new();
        let tree = home.tree("demo");
        home.folder("").symlink(link, tree.with_file_name(target));
        home.age(40);
        home.write_config(&format!("keep = [{pattern:?}]"));
        home.assert_tree_held(&tree, "pinned", &[]);
    }
}

#[test]
fn a_shortcut_holds_its_tree_only_where_a_keep_pattern_covers_it() {
    let home = Home::new();
    let tree = home.tree("demo");
    home.folder("").symlink("demos/2026/friday", &tree).symlink("shortcut", &home.ordinary);
    home.write_config("keep = ['~/**/friday']");
    home.assert_tree_held(&tree, "linked", &[]);
}

#[test]
fn a_damaged_list_of_references_holds_every_tree_until_it_is_deleted() {
    let home = Home::new();
    let tree = home.tree("demo");
    let state = home.folder(".local/state/gleaner").write("references.json", "[{");
    home.run(&["apply", "--yes", "--json"]).json().assert_reason(tree.join("target"), "unknown");
    assert!(tree.has("target"));
    state.remove("references.json");
    home.apply(&[]);
    assert!(!tree.has("target"));
}

/// Runs gleaner from a shell that has `variable` set.
fn in_shell(home: &Home, variable: &str, value: &Folder, arguments: &[&str]) -> Ran {
    Ran::of(home.gleaner().env(variable, value).args(arguments)).exits(0)
}

#[test]
fn pins_and_sessions_hold_with_and_without_the_variable_that_moves_the_state() {
    let home = Home::new();
    let [there, here, running] = ["there", "here", "running"].map(|name| home.tree(name));
    let state = home.folder("state");
    let moved = |arguments: &[&str]| in_shell(&home, "XDG_STATE_HOME", &state, arguments);
    moved(&["pin", there.to_str().unwrap()]);
    moved(&["session", "start", "--tree", running.to_str().unwrap()]);
    home.run_on(&["pin"], &here).exits(0);

    home.assert_tree_held(&there, "pinned", &[]).assert_reason(&running, "running");
    moved(&["apply", "--yes"]);
    assert!(here.has("target") && running.has("target"));

    assert!(home.run(&["pin"]).stdout.contains("there"));
    home.run_on(&["unpin"], &there).exits(0);
    state.write("gleaner/ledger.sqlite", "damaged");
    home.scan(&[]).assert_reason(there.join("target"), "unknown");
    state.remove("gleaner");
    home.apply(&[]);
    assert!(!there.has("target"));
}

#[test]
fn a_pass_without_the_shells_variables_knows_its_keep_patterns_and_its_agents() {
    let home = Home::new();
    let [kept, of_a_thread] = ["kept", "thread"].map(|name| home.tree(name));
    let config = format!("keep = ['{}']\noutputs.after = '1s'", kept.display());
    let config = home.folder("config").write("gleaner/config.toml", config);
    in_shell(&home, "XDG_CONFIG_HOME", &config, &["scan"]);
    let codex = home.folder("work-codex");
    codex.write(".codex-global-state.json", json!({"pinned-thread-ids": ["a"]}).to_string());
    let database = rusqlite::Connection::open(codex.join("state_5.sqlite")).unwrap();
    database.execute_batch("CREATE TABLE threads (id, cwd)").unwrap();
    database.execute("INSERT INTO threads VALUES ('a', ?)", [of_a_thread.to_str()]).unwrap();
    in_shell(&home, "CODEX_HOME", &codex, &["scan"]);
    let yesterdays = home.tree("yesterday").age(1);

    home.assert_tree_held(&kept, "pinned", &[]).assert_reason(&of_a_thread, "pinned");
    assert!(of_a_thread.has("target") && yesterdays.has("target"));
}
