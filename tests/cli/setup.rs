//! `gleaner setup`. A script stands in for the service manager, and records what it is asked.

use std::os::unix::fs::PermissionsExt;

use gleaner_testkit::AllOfSome;
use serde_json::{Value, json};

use crate::support::{Home, PROGRAM, Ran};

const SERVICE: &str = if cfg!(target_os = "macos") {
    "Library/LaunchAgents/gleaner.watch.plist"
} else {
    ".config/systemd/user/gleaner.service"
};

fn setup_command(home: &Home, options: &[&str]) -> std::process::Command {
    let bin = home.folder("../bin");
    let record = "echo \"$*\" >> ~/../asked";
    let job = "case $1 in bootout) : > ~/../job;; bootstrap) echo > ~/../job;; print) test -s ~/../job;; esac";
    bin.script("systemctl", record).script("launchctl", &format!("{record}\n{job}"));
    bin.shell("ln -sf \"$(command -v git)\" git");
    let mut command = home.gleaner();
    command.arg("setup").args(options).env("PATH", &*bin);
    command
}

fn setup(home: &Home, options: &[&str]) -> Ran {
    Ran::of(&mut setup_command(home, options))
}

fn read(home: &Home, file: &str) -> Value {
    serde_json::from_str(home.folder("").read(file).trim_start_matches('\u{feff}')).unwrap()
}

#[test]
fn it_installs_for_the_agents_it_finds_twice_alike_and_takes_all_back() {
    let home = Home::new();
    let top = home.folder("");
    let claude = "\u{feff}{\r\n\t\"z\": 1.10,\r\n\t\"big\": 12345678901234567890123,\r\n\t\"hooks\": {\r\n\t\t\"SessionStart\": [\r\n\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"echo gleaner hook start\"}]}\r\n\t\t],\r\n\t\t\"SessionEnd\": []\r\n\t}\r\n}";
    top.write("dotfiles/claude.json", claude)
        .chmod("dotfiles/claude.json", 0o640)
        .symlink(".claude/settings.json", "../dotfiles/claude.json");
    top.write(".gemini/settings.json", "{\n  // mine\n  \"theme\": \"dark\"\n}\n")
        .folder(".cursor");
    home.folder("../bin").script("copilot", "");
    home.state_folder();
    let snapshot = || top.snapshot().timeless().without(&[".local/state/gleaner"]);
    let before = snapshot();

    let refused = setup(&home, &[]).complains(2, "--yes");
    assert!(
        refused.stdout.contains("The first pass would") && refused.stdout.contains("node_modules"),
        "{}",
        refused.stdout
    );
    before.assert_same(&snapshot());

    assert!(setup(&home, &["--yes"]).exits(0).stdout.contains("/hooks"));
    let [start, end] = ["start", "end"].map(|event| format!("{PROGRAM} hook {event}"));
    assert_eq!(
        read(&home, ".claude/settings.json")["hooks"]["SessionStart"][1]["hooks"][0]["command"],
        start
    );
    assert_eq!(
        read(&home, ".codex/hooks.json")["hooks"]["SessionEnd"],
        json!([{"hooks": [{"type": "command", "command": end, "timeout": 3}]}])
    );
    assert_eq!(
        read(&home, ".cursor/hooks.json"),
        json!({"version": 1, "hooks": {"sessionStart": [{"command": start, "timeout": 3}], "sessionEnd": [{"command": end, "timeout": 3}]}})
    );
    assert_eq!(
        read(&home, ".copilot/hooks/gleaner.json")["hooks"]["sessionStart"][0]["bash"],
        start
    );
    assert!(
        ["// mine", "3000"].iter().all(|text| top.read(".gemini/settings.json").contains(text))
    );
    assert!(top.join(".claude/settings.json").is_symlink() && top.read(SERVICE).contains(PROGRAM));
    assert_eq!(
        top.join("dotfiles/claude.json").metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert!(home.folder("..").read("asked").contains("gleaner."));
    assert!(home.ordinary.has("target"));

    let installed = top.snapshot();
    let again = setup(&home, &["--yes", "--json"]).exits(0).json();
    assert!(
        again["changes"]
            .as_array()
            .unwrap()
            .iter()
            .all_of_some(|change| change["effect"] == "unchanged")
    );
    installed.assert_same(&top.snapshot());

    setup(&home, &["--remove", "--yes"]).exits(0);
    assert_eq!(top.read("dotfiles/claude.json"), claude);
    before.assert_same(&snapshot());
}

#[test]
fn a_file_that_it_cannot_use_is_left_alone_and_the_others_are_done() {
    let home = Home::new();
    let top = home.folder("");
    let odd = [
        (".claude/settings.json", "{\"a\": 1,}"),
        (".gemini/settings.json", "{\"hooks\": {\"SessionEnd\": {}}}"),
        (".cursor/hooks.json", "[]"),
        (SERVICE, "my own service"),
    ];
    for (file, text) in odd {
        top.write(file, text);
    }
    top.folder(".copilot/hooks").shell("mkfifo gleaner.json");
    let ran = setup(&home, &["--yes"]).exits(1);
    assert!(
        ran.stdout.contains("cannot parse it") && top.has(".codex/hooks.json"),
        "{}",
        ran.stdout
    );
    setup(&home, &["--remove", "--yes"]).exits(1);
    assert!(
        odd.iter().all(|(file, text)| top.read(file) == *text) && !top.has(".codex/hooks.json")
    );
    assert!(!home.folder("..").has("asked"));
}

#[test]
fn a_moved_gleaner_replaces_its_hooks_and_what_the_user_added_since_stays() {
    let home = Home::new();
    let top = home.folder("");
    let own = json!({"type": "command", "command": "notify-send hello"});
    let old =
        json!({"type": "command", "command": "'/old place/gleaner' hook start", "timeout": 9});
    top.write(
        ".claude/settings.json",
        json!({"hooks": {"SessionStart": [{"matcher": "startup", "hooks": [own, old]}]}})
            .to_string(),
    );
    setup(&home, &["--yes", "--no-watch"]).exits(0);
    let moved =
        json!({"type": "command", "command": format!("{PROGRAM} hook start"), "timeout": 9});
    assert_eq!(
        read(&home, ".claude/settings.json")["hooks"]["SessionStart"],
        json!([{"matcher": "startup", "hooks": [own, moved]}])
    );
    assert!(!top.has(SERVICE));

    let mut codex = read(&home, ".codex/hooks.json");
    codex["hooks"]["Stop"] = json!([{"hooks": [own]}]);
    top.write(".codex/hooks.json", codex.to_string());
    setup(&home, &["--remove", "--yes"]).exits(0);
    assert_eq!(read(&home, ".codex/hooks.json"), json!({"hooks": {"Stop": [{"hooks": [own]}]}}));
    assert_eq!(
        read(&home, ".claude/settings.json"),
        json!({"hooks": {"SessionStart": [{"matcher": "startup", "hooks": [own]}]}})
    );
}

#[test]
fn the_service_and_the_hooks_get_this_config_and_these_places_but_no_token() {
    let home = Home::new();
    let (top, claude) = (home.folder("").write("my config.toml", ""), home.folder("elsewhere"));
    let mut command = setup_command(&home, &["--yes", "--config", "home/my config.toml"]);
    Ran::of(
        command
            .env("CLAUDE_CONFIG_DIR", &claude)
            .env("XDG_STATE_HOME", top.join("state"))
            .env("AGENT_CODE_DEBUG_TTL_HOURS", "500")
            .env("GITHUB_TOKEN", "secret"),
    )
    .exits(0);
    let service = top.read(SERVICE);
    assert!(
        ["CLAUDE_CONFIG_DIR", "XDG_STATE_HOME", "AGENT_CODE_DEBUG_TTL_HOURS=500", "my config.toml"]
            .iter()
            .all(|text| service.contains(text)),
        "{service}"
    );
    assert!(!service.contains("secret"));
    assert!(
        claude
            .read("settings.json")
            .contains(&format!("--config '{}/my config.toml' hook start", top.display()))
    );
    setup(&home, &["--remove", "--yes"]).exits(0);
    assert!(!top.read(".codex/hooks.json").contains("gleaner"));
}

#[test]
fn a_hook_finds_the_users_pins_without_the_shells_variables() {
    let home = Home::new();
    let (state, pinned) = (home.folder("moved state"), home.tree("pinned"));
    Ran::of(home.gleaner().arg("pin").arg(&pinned).env("XDG_STATE_HOME", &state)).exits(0);
    Ran::of(setup_command(&home, &["--yes"]).env("XDG_STATE_HOME", &state)).exits(0);
    home.folder("").shell(
        read(&home, ".codex/hooks.json")["hooks"]["SessionStart"][0]["hooks"][0]["command"]
            .as_str()
            .unwrap(),
    );
    crate::support::eventually("the pass ends", || state.has("gleaner/last-thorough-pass"));
    assert!(pinned.has("target") && !home.ordinary.has("target"));
}

#[test]
fn no_command_of_the_users_and_no_config_is_dropped_and_remove_finds_every_file() {
    let home = Home::new();
    let (top, claude) = (home.folder("").write("own.toml", ""), home.folder("elsewhere"));
    let own = json!({"hooks": {"SessionStart": [{"hooks": [{"command": "gleaner --config /x pin . && tool hook start"}]}]}});
    top.write(".codex/hooks.json", own.to_string());
    Ran::of(
        setup_command(&home, &["--yes", "--config", "~/own.toml"])
            .env("CLAUDE_CONFIG_DIR", &claude),
    )
    .exits(0);
    assert!(setup(&home, &["--yes"]).exits(1).stdout.contains("it names a config"));
    assert!(
        top.read(".codex/hooks.json").contains("own.toml")
            && top.read(SERVICE).contains("own.toml")
    );
    setup(&home, &["--remove", "--yes"]).exits(0);
    assert!(read(&home, ".codex/hooks.json") == own && !claude.has("settings.json"));
}

#[test]
fn the_service_gets_the_proxy_and_the_authority_and_only_its_owner_can_read_them() {
    let home = Home::new();
    let top = home.folder("");
    let mode = || top.join(SERVICE).metadata().unwrap().permissions().mode() & 0o777;
    let variables = [
        ("HTTPS_PROXY", "http://me:secret@127.0.0.1:1"),
        ("all_proxy", "socks5h://127.0.0.1:2"),
        ("no_proxy", ".inside.test"),
        ("SSL_CERT_FILE", "own.pem"),
        ("SSL_CERT_DIR", "/one:/two"),
    ];
    let install = |options: &[&str]| {
        let ran = Ran::of(setup_command(&home, options).envs(variables)).exits(0);
        assert!(!ran.stdout.contains("secret") && !ran.stderr.contains("secret"));
        assert_eq!(mode(), 0o600);
        ran.stdout
    };
    assert!(install(&["--yes"]).contains("node_modules"));
    let service = top.read(SERVICE);
    assert!(
        variables.iter().all(|(name, value)| service.contains(name) && service.contains(value))
    );
    assert!(service.contains(home.root().join("own.pem").to_str().unwrap()), "{service}");

    // A file that others can read is closed to them, whether or not its text changes.
    top.chmod(SERVICE, 0o644);
    install(&["--yes", "--json"]);
    setup(&home, &["--yes"]).exits(0);
    assert!(!top.chmod(SERVICE, 0o644).read(SERVICE).contains("secret"));
    install(&["--yes"]);
    assert_eq!(top.read(SERVICE), service);
}

#[test]
fn a_hook_to_which_the_user_added_v_is_still_removed() {
    let home = Home::new();
    let claude = home.folder(".claude");
    setup(&home, &["--yes", "--no-watch"]).exits(0);
    let verbose = claude.read("settings.json").replace("hook start", "hook start -v");
    assert!(verbose.contains(" -v"));
    claude.write("settings.json", verbose);
    setup(&home, &["--remove", "--yes", "--no-watch"]).exits(0);
    assert!(!claude.has("settings.json"));
}

#[test]
fn the_start_hook_of_an_earlier_release_gets_time_to_bring_a_tree_back() {
    let home = Home::new();
    let hooks = |start: u32| {
        let hook = |action, timeout| json!([{"hooks": [{"type": "command", "command": format!("{PROGRAM} hook {action}"), "timeout": timeout}]}]);
        json!({"hooks": {"SessionStart": hook("start", start), "SessionEnd": hook("end", 3)}})
    };
    home.folder(".claude").write("settings.json", hooks(3).to_string());
    setup(&home, &["--yes", "--no-watch"]).exits(0);
    assert_eq!(read(&home, ".claude/settings.json"), hooks(30));
}
