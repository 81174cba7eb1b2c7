//! The config file.

use crate::support::{Home, Ran};

#[test]
fn a_bad_config_names_its_line_and_cause_and_nothing_runs() {
    let home = Home::new();
    for (text, line, cause) in [
        ("# mine\nrots = []", 2, "unknown field `rots`"),
        ("[outputs]\n\naftr = \"3d\"", 3, "unknown field `aftr`"),
        ("[outputs]\nkeep = [\"~/a\"]", 2, "unknown field `keep`"),
        ("[outputs]\nafter = 3", 2, "has no unit"),
        ("[outputs]\nafter = \"soon\"", 2, "is not a time"),
        ("[outputs]\nafter = 3d", 2, "quoted"),
        ("roots = [\"\"]", 1, "empty"),
        ("roots = [\n  \"~/code\",\n  \"code\",\n]", 3, "relative"),
        ("keep = [\"demo/**\"]", 1, "relative"),
        ("keep = [\"~/a[\"]", 1, "unclosed"),
        ("keep = [\"~/demo \"]", 1, "ends in a space"),
        ("keep = \"~/demo\"", 1, "expected a sequence"),
        ("[trees]\nplaces = [\"~/**\"]", 2, "every folder"),
        ("\n[outputs.rule.mine]\nfolder = \"out\"", 2, "a name alone is no proof"),
        ("[outputs.rule.mine]\nbeside = [\"a\"]", 1, "missing field `folder`"),
        ("[outputs.rule.mine]\nbeside = [\"a\"]\nfolder = \"..\"", 3, "names nothing"),
        ("[outputs.rule.cargo]\nbeside = []\ninside = []", 1, "a name alone is no proof"),
        ("[outputs.rule.cargo]\nrebuild = \"cargo build\"", 2, "expected a sequence"),
        ("[agent.codex]\nhome = \"codex\"", 2, "relative"),
    ] {
        home.write_config(text);
        home.run(&["apply", "--yes"])
            .complains(2, &format!("config.toml, line {line}: "))
            .complains(2, cause);
    }
    assert!(home.ordinary.has("target"));
}

#[test]
fn a_config_that_cannot_be_read_is_not_taken_for_none() {
    let home = Home::new();
    home.run(&["apply", "--yes", "--config", "absent.toml"]).complains(2, "No such file");
    let folder = home.folder(".config/gleaner").symlink("config.toml", "on-another-disk.toml");
    home.run(&["apply", "--yes"]).complains(2, "cannot read the config");
    folder.write("on-another-disk.toml", b"\xff\xfek\0e\0");
    home.run(&["apply", "--yes"]).complains(2, "UTF-8");
    assert!(home.ordinary.has("target"));
}

#[test]
fn a_config_reads_the_same_however_it_was_saved() {
    let home = Home::new();
    for text in [
        "[outputs]\nafter = \"6d\"\n",
        "\u{feff}[outputs]\r\nafter = '6 days'\r\n",
        "outputs.after = \"1 Week\"",
    ] {
        home.write_config(text);
        home.scan(&[]).assert_reason(home.ordinary.join("target"), "recent");
    }
    home.apply(&["--older-than", "4 days"]);
}

#[test]
fn zero_switches_a_rule_off_and_never_means_at_once() {
    let home = Home::new();
    for off in ["0", "\"0\"", "\"off\"", "\"0 days\""] {
        home.write_config(&format!("outputs.after = {off}"));
        home.run(&["apply", "--yes", "--json"])
            .exits(0)
            .json()
            .assert_reason(home.ordinary.join("target"), "within-limits");
    }
    home.write_config("");
    home.apply(&["--older-than", "0"]);
}

#[test]
fn config_shows_each_setting_with_its_source() {
    let home = Home::new();
    home.folder("../xdg/gleaner").write("config.toml", "\n[outputs]\nafter = \"9d\"\n");
    let config = |arguments: &[&str]| {
        Ran::of(home.gleaner().env("XDG_CONFIG_HOME", home.root().join("xdg")).args(arguments))
            .exits(0)
    };
    let screen = home.redacted(&config(&["config"]).stdout);
    assert!(
        screen.contains("outputs.after = \"9d\" # [root]/xdg/gleaner/config.toml, line 3\n"),
        "{screen}"
    );
    assert!(screen.contains("outputs.checkouts_after = \"30d\" # built-in\n"), "{screen}");
    let json = config(&["config", "--json"]).json();
    let setting = json["settings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|setting| setting["key"] == "outputs.after");
    assert_eq!(
        setting.unwrap(),
        &serde_json::json!({"key": "outputs.after", "value": "9d", "source": "file", "line": 3})
    );
}

#[test]
fn what_config_prints_is_itself_a_config() {
    let home = Home::new();
    let printed = home.run(&["config"]).exits(0).stdout;
    assert!(printed.contains("shelve_after"), "{printed}");
    home.write_config(&printed);
    home.apply(&[]);
}

pub fn examples() -> Vec<String> {
    let pages = ["/docs", "/docs/design"].into_iter().flat_map(|folder| {
        std::fs::read_dir(env!("CARGO_MANIFEST_DIR").to_owned() + folder).unwrap()
    });
    let files = pages.map(|page| page.unwrap().path()).filter(|path| path.is_file());
    let text: String = files.map(|page| std::fs::read_to_string(page).unwrap()).collect();
    let examples: Vec<_> = text
        .split("```toml\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect();
    assert!(examples.len() >= 4);
    examples
}

#[test]
fn the_manuals_examples_load() {
    let home = Home::new();
    for example in examples() {
        home.write_config(&example);
        home.run(&["config"]).exits(0);
    }
}
