//! Help, completions, man pages and schemas.

use serde_json::Value;

use crate::store_profiles::uuid;
use crate::support::{Home, Ran};

/// Every command, as the words that name it.
pub fn commands(home: &Home, words: &[&str]) -> Vec<Vec<String>> {
    let help = home.run(&[words, &["--help"]].concat()).exits(0).stdout;
    let (mut names, mut is_a_list) = (Vec::new(), false);
    for line in help.lines().filter(|line| !line.starts_with("   ")) {
        match line.strip_prefix("  ") {
            Some(row) if is_a_list => names.extend(row.split(' ').next()),
            Some(_) => {}
            None => is_a_list = line.ends_with(':') && line.to_lowercase().contains("commands"),
        }
    }
    let below = names
        .into_iter()
        .filter(|&name| name != "help")
        .flat_map(|name| commands(home, &[words, &[name]].concat()));
    [words.iter().map(ToString::to_string).collect()].into_iter().chain(below).collect()
}

#[test]
fn every_command_has_an_example_a_man_page_and_a_place_in_the_manual() {
    let home = Home::new();
    home.run(&["man", "pages"]).exits(0);
    let table =
        include_str!("../../docs/commands.md").lines().filter(|it| it.starts_with("| `gleaner"));
    let usages = table.map(|row| row.split(" | ").next().unwrap());
    let listed: Vec<_> =
        usages.flat_map(|it| it.split(|mark: char| !mark.is_alphabetic())).collect();
    let all = commands(&home, &[]);
    assert!(all.len() > 25);
    for words in all {
        let help = Ran::of(home.gleaner().args(&words).arg("--help")).stdout;
        let example =
            help.split_once("\nExample").unwrap_or_else(|| panic!("{words:?} has no example")).1;
        assert!(example.contains(&format!("gleaner {}", words.join(" "))), "{words:?}");
        let page =
            ["gleaner".to_owned()].iter().chain(&words).cloned().collect::<Vec<_>>().join("-");
        assert!(home.folder("../pages").has(format!("{page}.1")), "{page}");
        assert!(words.first().is_none_or(|name| listed.contains(&name.as_str())), "{words:?}");
    }
}

#[test]
fn bash_completes_commands_and_options_without_a_home() {
    let home = Home::new();
    let script =
        Ran::of(home.gleaner().args(["completions", "bash"]).env_remove("HOME")).exits(0).stdout;
    let complete = "COMP_WORDS=(gleaner apply --old); COMP_CWORD=2; _gleaner gleaner --old apply; echo $COMPREPLY";
    assert_eq!(
        home.folder("..").write("test.sh", script + complete).shell("bash test.sh"),
        "--older-than"
    );
}

pub fn validator(home: &Home, of: &str) -> impl Fn(&Value) -> Result<(), String> + use<> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:schema", home.run(&["schema", of]).exits(0).json().0).unwrap();
    let schema = compiler.compile("urn:schema", &mut schemas).unwrap();
    move |value| schemas.validate(value, schema).map_err(|error| format!("{error:#}"))
}

#[test]
fn the_config_schema_takes_the_manuals_examples_and_every_built_in_setting_but_no_slip() {
    let home = Home::new();
    let validate = validator(&home, "config");
    let check = |text: &str| validate(&toml::from_str(text).unwrap());
    for text in crate::config::examples().iter().chain([&home.run(&["config"]).exits(0).stdout]) {
        check(text).unwrap();
    }
    for slip in [
        "root = []",
        "outputs.after = true",
        "store.a.bucket.b.owner = [{ key = 'x' }]",
        "forge.x.kind = 'svn'",
    ] {
        assert!(check(slip).is_err(), "{slip}");
    }
}

#[test]
fn the_report_schema_takes_real_plans_and_receipts() {
    let home = Home::new();
    home.repository.worktree(".cursor/worktrees/shop/search", Some("cursor/search")).with_outputs();
    home.repository.git(["branch", "codex/landed"]);
    home.folder(".claude/projects/shop")
        .write(uuid(1) + ".jsonl", "{}")
        .write(uuid(1) + "/subagents/2.jsonl", "{}");
    home.age(100);
    let validate = validator(&home, "report");
    home.run_on(&["session", "start", "--tree"], home.folder(".cursor/worktrees/shop/search"))
        .exits(0);
    let why = |path| home.run(&["why", "--json", path]).exits(0).json();
    let compact = home.run(&["compact", "--dry-run", "--json"]).json();
    let reports = [
        compact,
        home.scan(&["--free", "1TB"]),
        home.apply(&["--history"]),
        why("~/.cursor"),
        why("~/.codex"),
    ];
    for mut report in reports {
        validate(&report).unwrap();
        report.0["mode"] = "maybe".into();
        assert!(validate(&report).is_err());
    }
}

/// A row for each key below `schema`. A name that the user chooses is written as `NAME`.
fn key_rows(root: &Value, schema: &Value, path: &str, rows: &mut Vec<String>) {
    let is_a_variant = schema.get("$ref").is_none();
    let follow = |it: &'_ Value| match it["$ref"].as_str() {
        Some(reference) => root.pointer(&reference[1..]).unwrap().clone(),
        None => it.clone(),
    };
    let schema = follow(schema);
    let variants = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|it| schema[it].as_array());
    for inner in variants.flatten().chain(schema.get("items")) {
        key_rows(root, inner, path, rows);
    }
    if let Some(named) = schema.get("additionalProperties").filter(|it| it.is_object()) {
        key_rows(root, named, &format!("{path}NAME."), rows);
    }
    for (key, own) in schema["properties"].as_object().into_iter().flatten() {
        // The keys of one variant are described together.
        let sources =
            [own.clone(), follow(own), if is_a_variant { schema.clone() } else { Value::Null }];
        let text = sources
            .iter()
            .find_map(|it| it["description"].as_str())
            .unwrap_or_default()
            .replace('|', "\\|");
        let row = format!(
            "| `{path}{key}` | {} |",
            text.split_whitespace().collect::<Vec<_>>().join(" ")
        );
        if !rows.contains(&row) {
            rows.push(row);
            key_rows(root, own, &format!("{path}{key}."), rows);
        }
    }
}

#[test]
fn the_reference_of_config_keys_is_what_the_schema_says() {
    let (schema, mut rows) = (gleaner_core::internal::schemas::config(), Vec::new());
    key_rows(&schema, &schema, "", &mut rows);
    let page = format!(
        "# Config keys\n\nThis page is generated from `gleaner schema config`, so do not edit it. `gleaner config` shows the value that\n\
         each key has on your machine, and [Configuration](configuration.md) has examples. `NAME` stands for a name that you choose.\n\n\
         | Key | Meaning |\n|---|---|\n{}\n",
        rows.join("\n")
    );
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/config-keys.md");
    if std::env::var_os("GLEANER_TEST_BLESS").is_some() {
        std::fs::write(file, &page).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == page, "GLEANER_TEST_BLESS=1 rewrites {file}");
    let bare: Vec<_> = rows.iter().filter(|row| row.ends_with("|  |")).collect();
    assert!(rows.len() > 150 && bare.is_empty(), "these keys are not described: {bare:#?}");
}
