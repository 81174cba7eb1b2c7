//! The files that other programs add to the config, in `config.d` and with `--with`.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Home, Ran, eventually};

const STORE: &str = "[store.app]\nroot = '~/app'\n[store.app.bucket.all]\nentries = '*.log'\nttl = '9d'\nkeep_newest = 0\n";

impl Home {
    fn add_config(&self, name: &str, text: &str) {
        self.folder(".config/gleaner/config.d").write(name, text);
    }
}

#[test]
fn places_and_protections_from_every_file_add_up() {
    let home = Home::new();
    let kept = ["user", "folder", "before", "after"].map(|name| home.tree(name));
    let keep = |name| format!("keep = ['~/.codex/worktrees/{name}']\n");
    let jobs =
        ["one/a", "two/a"].map(|path| home.folder(path).with_projects().with_outputs().age(40));
    let app = home.folder("app").write("a.log", "").write("b.log", "").age(20);
    home.write_config(&(keep("user") + "trees.places = ['~/one/*']"));
    home.add_config("a.toml", &(keep("folder") + STORE));
    home.add_config("b.toml", "keep = []\nstore.app.bucket.all.protect = 'b.*'");
    home.add_config("copy.toml", STORE);
    home.add_config(".#a.toml", "an editor's lock");
    home.add_config("a.toml.bak", "an editor's copy");
    home.folder("")
        .write("x.toml", keep("before") + "trees.places = ['~/two/*']")
        .write("y.toml", keep("after"));

    let receipt = home.run(&["--with", "~/x.toml", "apply", "--with=~/y.toml", "--yes", "--json"]);
    let receipt = receipt.exits(0).json();
    for tree in &kept {
        receipt.assert_reason(tree.join("target"), "pinned");
    }
    assert!(jobs.iter().all(|job| !job.has("target")) && !home.ordinary.has("target"));
    assert!(!app.has("a.log") && app.has("b.log"));

    let shown = home.run(&["config", "--with", "~/y.toml"]).exits(0).stdout;
    let line = |key: &str| shown.lines().find(|line| line.starts_with(key)).unwrap();
    let sources = "# ~/.config/gleaner/config.toml, line 1 + ~/.config/gleaner/config.d/a.toml, line 1 + ~/y.toml, line 1";
    assert!(line("keep =").ends_with(sources), "{}", line("keep ="));
    assert!(line("store.app.bucket.all.ttl").ends_with("config.d/a.toml, line 6"));
}

#[test]
fn the_users_word_on_an_added_store_wins() {
    let home = Home::new();
    let app = home.folder("app").write("old.log", "").age(100);
    app.write("young.log", "")
        .date("young.log", std::time::SystemTime::now() - std::time::Duration::from_hours(20 * 24));
    home.add_config("app.toml", STORE);
    home.write_config(&STORE.replace("9d", "200d"));
    home.assert_takes(&app, &[], &["old.log", "young.log"]);
    home.write_config("store.app.bucket.all.ttl = '50d'");
    home.assert_takes(&app, &["old.log"], &["young.log"]);
}

#[test]
fn whatever_else_an_added_file_says_is_refused_by_file_line_and_key_and_nothing_runs() {
    let home = Home::new();
    home.write_config(&format!("{STORE}[agent.mine]\nplaces = ['~/mine/*']"));
    for (key, value) in [
        ("outputs.after", "'1s'"),
        ("trees.shelve", "true"),
        ("trees.disposable", "['*']"),
        ("keep_free", "'99%'"),
        ("temp", "['~/code']"),
        ("sessions.abandon_after", "'1s'"),
        ("branches.include", "['**']"),
        ("forge.mine.kind", "'github'"),
        ("store.app.history", "true"),
        ("store.app.bucket.more.entries", "'*'"),
        ("store.codex.root", "'~/code'"),
        ("agent.mine.remove_trees", "true"),
        ("agent.codex.places", "['~/code/*']"),
        ("outputs.rule.cargo.inside", "[]"),
        ("outputs.rule.new.generic", "false"),
        ("outputs.rule.new.copied", "'*'"),
        ("kep", "['~/a']"),
        ("keep", "['relative']"),
        ("keep", "true"),
        ("store.new.root", "3"),
    ] {
        home.add_config("bad.toml", &format!("# a harness\n{key} = {value}\n"));
        home.run(&["apply", "--yes"])
            .complains(2, "bad.toml, line 2: ")
            .complains(2, &format!("(in {key})"));
    }
    home.add_config(
        "bad.toml",
        "[outputs.rule.new]\nfolder = 'out'\nbeside = 'a'\nlayouts = ['none']",
    );
    home.run(&["apply", "--yes"]).complains(2, "bad.toml, line 4: there is no table");
    home.add_config("bad.toml", "\n\nkeep = [");
    home.run(&["watch", "--once"]).complains(2, "bad.toml, line 3: ");
    let folder =
        home.folder(".config/gleaner/config.d").remove("bad.toml").symlink("gone.toml", "nowhere");
    home.run(&["apply", "--yes"]).complains(2, "gone.toml");
    folder.remove("gone.toml");
    home.run(&["apply", "--yes", "--with", "absent.toml"]).complains(2, "absent.toml");
    assert!(home.ordinary.has("target"));
    home.apply(&[]);
}

#[test]
fn an_added_profile_takes_no_tree_that_another_has_and_an_added_protect_makes_no_base() {
    let home = Home::new();
    let [users, own] =
        ["users", "own"].map(|name| home.repository.worktree(format!("jobs/{name}/a"), None));
    home.repository.git(["switch", "-qc", "codex/open"]);
    home.repository.write("open.txt", "work").commit("Open work");
    home.repository.git(["switch", "-q", "main"]);
    home.repository.git(["update-ref", "refs/remotes/origin/staging", "codex/open"]);
    home.age(100);
    let arguments = ["--older-than", "0", "--only", "branch"];
    let verdict = || home.scan(&arguments).branch("codex/open")["verdict"].clone();
    let before = verdict();
    home.write_config("trees.places = ['~/jobs/users/*']");
    home.add_config(
        "a.toml",
        "branches.protect = ['staging']\n[agent.a]\nplaces = ['~/jobs/*/*']\nremove_trees = true",
    );
    assert_eq!(verdict(), before);
    home.apply(&[]);
    assert!(users.has(".git") && !own.has(".git"));
}

#[test]
fn with_is_carried_into_printed_commands_setup_and_the_pass_that_a_hook_launches() {
    let home = Home::new();
    let kept = home.tree("kept");
    let app = home.folder("app").write("a.log", "").age(20);
    home.folder("").write("a.toml", STORE).write("b c.toml", "keep = ['~/.codex/worktrees/kept']");
    let plan = home.run(&["--with", "~/a.toml"]).exits(0).stdout;
    let option = format!("gleaner apply --with={}\n", home.home().join("a.toml").display());
    assert!(plan.contains(&option), "{plan}");

    let claude = home.folder(".claude").write("settings.json", "{}");
    for file in ["~/b c.toml", "~/a.toml"] {
        home.run(&["setup", "--yes", "--no-watch", "--with", file]).exits(0);
    }
    let settings: serde_json::Value = serde_json::from_str(&claude.read("settings.json")).unwrap();
    let [group] = &settings["hooks"]["SessionStart"].as_array().unwrap()[..] else {
        panic!("{settings}")
    };
    let mut shell = home.command("sh");
    shell.args(["-c", group["hooks"][0]["command"].as_str().unwrap()]).stdin(Stdio::piped());
    let mut hook = shell.spawn().unwrap();
    let input = serde_json::json!({"session_id": "a", "cwd": home.repository.to_str()});
    hook.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
    assert!(hook.wait().unwrap().success());
    eventually("the pass", || {
        home.run(&["log", "--json"]).json()["runs"][0]["totals"]["freed_bytes"].is_number()
    });
    assert!(kept.has("target") && !home.ordinary.has("target") && !app.has("a.log"));

    Ran::of(home.gleaner().args(["setup", "--remove", "--yes", "--no-watch"])).exits(0);
    assert!(!claude.read("settings.json").contains("gleaner"));
}

#[test]
fn an_added_rule_or_profile_takes_nothing_that_the_others_keep() {
    let home = Home::new();
    let tree = home.repository.worktree(".codex/worktrees/own/shop", None);
    tree.write(".gitignore", "").write("node_modules/fix/index.js", "mine");
    tree.write("acme.json", "").write(".acme-out/built", "").age(40);
    home.add_origin();
    home.play(
        "git branch release/2; git push -q origin release/2; git remote set-head origin release/2",
    );
    home.age(40);
    home.add_config(
        "acme.toml",
        "agent.acme.branches = ['release/*']
         outputs.rule.acme = { folder = ['node_modules', '.acme-out'], beside = 'package.json' }",
    );
    home.apply(&[]).assert_branch("release/2", "protected");
    assert!(tree.has("node_modules/fix/index.js") && !tree.has(".acme-out"));
}
