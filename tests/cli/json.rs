//! What another program reads: one JSON document for each command, in a published schema.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::generated::{commands, validator};
use crate::support::{Home, Ran};

/// Runs commands with `--json`, and remembers which commands and schemas it has seen.
struct Client<'a> {
    home: &'a Home,
    lines: Vec<String>,
    schemas: BTreeSet<String>,
}

impl<'a> Client<'a> {
    fn new(home: &'a Home) -> Self {
        Self { home, lines: Vec::new(), schemas: BTreeSet::new() }
    }

    #[track_caller]
    fn call(&mut self, line: &str, status: i32, schema: &str) -> Value {
        let ran = Ran::of(self.home.gleaner().arg("--json").args(line.split(' ')));
        let document = ran.exits(status).json().0;
        let validate = validator(self.home, schema);
        validate(&document).unwrap_or_else(|error| panic!("{line}: {error}"));
        assert!(validate(&serde_json::json!({})).is_err(), "{schema} takes anything");
        assert_eq!(document.get("error").is_some(), status != 0, "{line}");
        if status != 0 {
            validator(self.home, "error")(&document).unwrap();
        }
        self.lines.push(line.to_owned());
        self.schemas.insert(schema.to_owned());
        document
    }
}

#[test]
fn every_command_prints_what_its_schema_describes() {
    let home = Home::new();
    home.write_config(
        "[store.app]\nroot = '~/app'\n[store.app.bucket.all]\nentries = '*.json'\nttl = '9d'",
    );
    home.folder("app").write("old.json", "{}").age(20).write("new.json", "{}");
    home.folder(".claude").write("settings.json", "{}");
    home.repository.git(["branch", "codex/landed"]);
    home.tree("own").write("notes.txt", "only here").age(100);
    home.repository.worktree("code/mine", None);
    let mut client = Client::new(&home);
    let tree = "~/.codex/worktrees/0000/shop";
    for (line, schema) in [
        ("scan", "report"),
        ("why ~/code/shop", "report"),
        ("compact --dry-run", "report"),
        ("config", "settings"),
        ("doctor", "doctor"),
        ("schema", "schema"),
        ("completions bash", "text"),
        ("man", "text"),
        ("pin ~/code/shop --branch main", "pin"),
        ("pin", "pin-list"),
        ("unpin ~/code/shop --branch main", "unpin"),
        ("store boot app --dry-run --survivors", "survivors"),
        ("store boot app --timeout 0", "boot"),
        ("store boot app", "boot"),
        ("setup --dry-run", "setup"),
        ("setup --yes --no-watch", "setup"),
        ("session start --id a --tree ~/code/shop --check true", "session"),
        ("session add a --tree ~/later --branch fix", "session"),
        ("session heartbeat a", "session"),
        ("session pause a", "session"),
        ("session resume a", "restore"),
        ("session list", "session-list"),
        ("session end a", "session"),
        ("watch --once", "report"),
        (&format!("restore --forget {tree}"), "restore"),
        ("apply --yes --older-than 0 --only branch", "report"),
        ("undo --yes", "undo"),
        ("apply --yes --shelve --older-than 0", "report"),
        ("remove --yes ~/code/mine", "report"),
        ("log", "log"),
        ("log 1", "report"),
    ] {
        client.call(line, 0, schema);
    }
    let shelf = client.call("shelf", 0, "shelf");
    let name = shelf["entries"][0]["name"].as_str().unwrap();
    client.call(&format!("shelf drop --yes {name}"), 0, "shelf-drop");

    let names = home.run(&["schema"]).exits(0).stdout;
    let unseen: Vec<_> = names.lines().filter(|name| !client.schemas.contains(*name)).collect();
    assert_eq!(unseen, ["config", "error"]);
    let mut unseen: Vec<_> = commands(&home, &[]).iter().map(|words| words.join(" ")).collect();
    unseen.retain(|command| !client.lines.iter().any(|line| line.starts_with(command)));
    // Their stdout is a screen, another program's, or an agent's own format.
    assert_eq!(unseen, ["ui", "session run", "cache", "cache run", "hook"]);
}

#[test]
fn a_failure_is_one_document_with_a_kind_and_stderr_is_as_without_json() {
    let home = Home::new();
    home.folder("..").write("home/typo.toml", "kep = []");
    let mut client = Client::new(&home);
    client.call("session start --id a --check false --tree ~/code/shop", 0, "session");
    for (line, status, kind, cause) in [
        ("scan --older-than soon", 2, "usage", "soon"),
        ("apply --yess", 2, "usage", "--yess"),
        ("session end", 2, "usage", "<ID>"),
        ("schema nothing", 2, "usage", "nothing"),
        ("compact", 2, "usage", "no terminal"),
        ("ui", 2, "usage", "no JSON"),
        ("scan --config ~/typo.toml", 2, "config", "line 1"),
        ("watch --once --config ~/typo.toml", 2, "config", "line 1"),
        ("session end b", 2, "not-found", "no session b"),
        ("store boot nothing", 2, "not-found", "no store"),
        ("session start --id a", 1, "conflict", "still running"),
        ("session run -- /no/such/program", 1, "failed", "/no/such/program"),
    ] {
        let error = &client.call(line, status, "error")["error"];
        assert_eq!(error["kind"], kind, "{line}");
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
        let words: Vec<_> = line.split(' ').collect();
        home.run(&[&["--json"], &words[..]].concat()).complains(status, cause);
    }
    assert_eq!(
        home.run(&["session", "run", "--wrong", "--", "tool", "--json"]).exits(2).stdout,
        ""
    );
    assert!(home.run(&["--json", "--help"]).exits(0).stdout.starts_with("Frees"));

    let resumed = client.call("session resume a", 1, "restore");
    assert_eq!(resumed["error"]["kind"], "incomplete");
    assert_eq!(resumed["check"]["passed"], false);
    home.folder(".claude").write("settings.json", "[]");
    assert_eq!(client.call("setup --yes --no-watch", 1, "setup")["error"]["kind"], "incomplete");
}
