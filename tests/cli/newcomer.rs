//! The command line forgives, and says what is so in a few lines.

use crate::support::Home;

#[test]
fn other_tools_words_and_typos_lead_to_the_command_but_a_folder_of_that_name_is_scanned() {
    let home = Home::new();
    for (line, meant) in [
        ("clean", "apply"),
        ("prune --yes", "apply"),
        ("gc", "apply"),
        ("status", "scan"),
        ("aply", "apply"),
        ("restroe ~/code", "restore"),
    ] {
        home.run(&line.split(' ').collect::<Vec<_>>())
            .complains(2, &format!("try gleaner {meant}."));
    }
    assert_eq!(home.run(&["--json", "gc"]).exits(2).json()["error"]["kind"], "usage");
    home.run(&["xyzzy"]).complains(2, "cannot open xyzzy");
    home.folder("../clean");
    home.run(&["clean"]).exits(0);
}

#[test]
fn the_help_leads_with_the_everyday_commands() {
    let help = Home::new().run(&["--help"]).exits(0).stdout;
    let starts = [
        "Everyday",
        "  apply",
        "  restore",
        "More",
        "  undo",
        "Commands for harnesses",
        "  session",
        "  man",
        "Options",
    ];
    let places =
        starts.map(|start| help.lines().position(|line| line.starts_with(start)).expect(start));
    assert!(places.is_sorted(), "{help}");
}

#[test]
fn a_file_as_path_reaches_the_output_that_it_lies_in_and_never_its_tree() {
    let home = Home::new();
    let tree = home.tree("a").with_outputs().age(40);
    let apply =
        |file: &str| home.run_on(&["apply", "--yes", "--json"], tree.join(file)).exits(0).json();
    apply("src/main.rs");
    assert!(tree.has("target") && tree.has("node_modules"));
    assert!(
        apply("target/CACHEDIR.TAG").get("warnings").is_none_or(|it| it == &serde_json::json!([]))
    );
    assert!(!tree.has("target") && tree.has("node_modules"));
}

#[test]
fn why_answers_about_a_file_in_a_main_checkout_and_folds_rows_of_one_sort() {
    let home = Home::new();
    let tree = home.claudes_tree("a");
    for number in 0..12 {
        tree.write(format!("p{number}/a.py"), "").write(format!("p{number}/__pycache__/a.pyc"), "");
    }
    home.repository.git(["branch", "codex/landed"]);
    home.age(5);
    let said = home.run_on(&["why"], home.repository.join("Cargo.toml")).exits(0).stdout;
    assert!(
        said.contains("Cargo.toml is kept")
            && said.contains("main checkout")
            && !said.contains("branch"),
        "{said}"
    );
    let said = home.run_on(&["why"], &tree).exits(0).stdout;
    assert!(said.contains("__pycache__ and 11 more of that name"), "{said}");
}

#[test]
fn a_long_error_is_cut_unless_all_is_asked_for() {
    let (home, path) = (Home::new(), "a/".repeat(900));
    let short = home.run(&["scan", &path]).complains(2, "-v shows all").stderr;
    assert!(short.len() < 600 && short.contains("No such file"), "{short}");
    home.run(&["-v", "scan", &path]).complains(2, &path);
}

#[test]
fn a_pass_with_nothing_to_do_prints_a_document() {
    let home = Home::new();
    home.apply(&[]);
    let report = home.run(&["watch", "--once", "--json"]).exits(0).json();
    assert!(report.items().is_empty() && report["action"] == "unattended");
}

#[test]
fn an_id_is_not_handed_out_again_while_its_branch_has_not_landed() {
    let home = Home::new();
    let tree = home.repository.worktree("code/task", Some("aos/a1"));
    let start =
        || home.run_on(&["session", "start", "--id", "a1", "--branch", "aos/a1", "--tree"], &tree);
    start().exits(0);
    tree.write("work", "work").commit("Work");
    home.run(&["session", "end", "a1"]).exits(0);
    start().complains(1, "unlanded work on aos/a1");
    home.repository.git(["merge", "aos/a1"]);
    start().exits(0);
}

#[test]
fn a_plan_has_a_subtotal_for_each_session() {
    let home = Home::new();
    let [one, two] = ["one", "two"].map(|name| home.tree(name).with_outputs());
    home.run_on(&["session", "start", "--id", "a1", "--tree"], &one).exits(0);
    home.run_on(&["session", "add", "a1", "--tree"], &two).exits(0);
    home.run(&["session", "end", "a1"]).exits(0);
    let now = ["--older-than", "0", "--only", "output"];
    let plan = home.scan(&now);
    let own = plan.items().iter().filter(|it| it["session"] == "a1");
    let bytes: u64 = own.map(|it| it["bytes"].as_u64().unwrap()).sum();
    assert_eq!(
        plan["by_session"],
        serde_json::json!([{"session": "a1", "trees": 2, "bytes": bytes}])
    );
    let screen = home.run(&now).stdout;
    assert!(
        screen.lines().any(|it| it.contains("session a1") && it.ends_with("B in 2 trees")),
        "{screen}"
    );
}
