//! Where the keys that take a pattern, a location or a dotted key differ, and where they must not.

use gleaner_testkit::Folder;

use crate::support::{Home, Ran};

#[test]
fn keep_matches_hidden_names_links_and_any_depth() {
    let home = Home::new();
    home.write_config(
        "keep = ['~/hidden/*', '~/through/*/a', '~/deep/**/b', '~/.codex/{worktrees/d,x/y}',
                 '~/.codex/worktrees/[e]', '~/.codex/worktrees/000?/SHOP', '~/through/*/0000']",
    );
    let [hidden, through, deep, choice, brackets] =
        ["h", "t/a", "u/v/b", "d", "[e]"].map(|name| home.tree(name));
    let worktrees = home.folder(".codex/worktrees");
    home.folder("hidden").symlink(".link", &hidden);
    home.folder("through").symlink("link", worktrees.join("t"));
    home.folder("deep").symlink("link", worktrees.join("u"));
    let receipt = home.apply(&[]);
    for tree in [hidden, through, deep, choice, brackets] {
        receipt.assert_reason(&tree, "pinned");
    }
}

/// A finished tree, and the line that names a file in it.
fn named_tree(home: &Home, name: &str) -> (Folder, String) {
    let tree = home.tree(name);
    let line = format!("{}/target/debug/shop", tree.display());
    (tree, line)
}

#[test]
fn references_match_hidden_names_and_follow_links_and_escapes() {
    let home = Home::new();
    home.write_config(r"references = ['~/a/*', '~/b/*/job', '~/c\ d/job', '~/a/../e/job']");
    home.folder("b").symlink("link", home.folder("elsewhere"));
    let trees = ["a/.job", "elsewhere/job", "c d/job", "e/job"].map(|file| {
        let (tree, line) = named_tree(&home, &file.replace('/', "-"));
        home.folder("").write(file, line);
        tree
    });
    let receipt = home.apply(&[]);
    for tree in trees {
        receipt.assert_reason(tree, "linked");
    }
}

#[test]
fn a_script_sources_a_hidden_file_only_if_it_spells_the_dot() {
    let home = Home::new();
    let (tree, line) = named_tree(&home, "sourced");
    let history = format!("cd {}/src", home.ordinary.display());
    home.folder("dots").write(".aliases", line).write(".history", history);
    home.folder("").write(".zshrc", "source ~/dots/*\nsource ~/dots/?history\n. ~/dots/[.]aliases");
    home.apply(&[]).assert_reason(tree, "linked");
}

#[test]
fn a_place_takes_no_hidden_folder_and_nothing_behind_a_link() {
    let home = Home::new();
    home.write_config("roots = []\ntrees.places = ['~/before/*/*', '~/dotted/.*']");
    home.folder("").symlink("before", home.folder("real"));
    home.folder("real").symlink("link", home.folder("mine"));
    let copy = |path: &&str| home.folder(path).with_projects().with_outputs().age(5);
    let going = ["real/a/b", "dotted/.a"].each_ref().map(copy);
    let staying = ["real/a/.b", "real/.a/b", "mine/b", "real/node_modules/b"].each_ref().map(copy);
    home.apply(&[]);
    assert!(going.iter().all(|tree| !tree.has("target")));
    assert!(staying.iter().all(|tree| tree.has("target")));
}

#[test]
fn entries_are_neither_hidden_nor_behind_a_link_and_match_their_case() {
    let home = Home::new();
    home.write_config(
        r"[store.app]
          root = '~/app'
          bucket.a = { ttl = '1d', entries = ['deep/**/*.log', 'link/*', '.old*', '{.a,b}', 'C', 'd\e'] }",
    );
    let going = ["deep/a.log", "deep/x/y/a.log", ".old", "b"];
    let staying = ["deep/.a.log", "deep/.x/a.log", "mine/a.log", ".a", "c", "de"];
    let root = home.folder("app").symlink("link", "mine").symlink("deep/link", "../mine");
    going.iter().chain(&staying).for_each(|file| drop(root.write(file, "x")));
    home.assert_takes(&root.age(5), &going, &staying);
}

#[test]
fn evidence_may_be_hidden_but_does_not_lie_behind_a_link() {
    let home = Home::new();
    home.write_config("outputs.rule.mine = { folder = 'made-*', inside = '*/mark' }");
    let tree = home.tree("a").write("made-a/.hidden/mark", "").write("src/mark", "");
    tree.symlink("made-b/link", "../src").write("made-c/x/mark/file", "").age(5);
    home.assert_takes(&tree, &["made-a"], &["made-b", "made-c"]);
}

#[test]
fn a_manifest_keeps_what_it_names_in_a_table_a_list_or_by_itself() {
    let home = Home::new();
    home.write_config(
        "[store.app]
         root = '~/app'
         bucket.a = { entries = 'v/*', ttl = '1d', current = [{ file = 'm.json', key = 'p.*.*.at' }] }",
    );
    let manifest = r#"{"p": {"a": {"x": {"at": "v/1"}}, "b": [{"at": "v/2"}], "c": {"at": "v/3"},
                             "d": {"was": "v/4"}}}"#;
    let root = home.folder("app").write("m.json", manifest);
    (1..=4).for_each(|number| drop(root.write(format!("v/{number}"), "x")));
    home.assert_takes(&root.age(5), &["v/4"], &["v/1", "v/2", "v/3"]);
}

#[test]
fn a_setting_below_what_is_no_table_keeps_everything() {
    let home = Home::new();
    home.write_config(
        "[store.app]
         root = '~/app'
         bucket.a = { entries = '*.log', ttl = '1d' }
         setting.a = { file = 's.json', key = 'keep.days', raises = 'grace', unit = '1d' }",
    );
    let root = home.folder("app").write("a.log", "x").write("s.json", r#"{"keep": [{"days": 1}]}"#);
    home.assert_takes(&root.age(5), &[], &["a.log"]);
    home.assert_takes(&root.write("s.json", r#"{"keep": {"days": 1}}"#), &["a.log"], &[]);
}

#[test]
fn odd_paths_still_load() {
    let home = Home::new();
    home.write_config(
        r"references = ['${HOME}/a', '$a-b', '~/a ', '{checkout}']
          [agent.a]
          home = '$A/a[ '
          places = ['{a,b}/*', '$/*', '~a/*', '~/a ', '../*']
          repository_places = ['/a/*', '~/a']
          references = ['{a,b}/c', '{cache}']
          [store.a]
          root = '{data}/a]{'
          bucket.a = { entries = '*', current = [{ link = '' }, { link = '~/[' }, { file = '$', key = '' }] }",
    );
    home.apply(&[]);
}

// Locations

/// Each way to start a location, and the folder below the home that it then stands for.
const STARTS: [(&str, &str); 9] = [
    ("~/here", "here"),
    ("@/here", "here"),
    ("$HERE", "here"),
    ("{temp}", "../tmp"),
    ("{cache}", ".cache"),
    ("{cache}", "Library/Caches"),
    ("{config}", ".config"),
    ("{data}", ".local/share"),
    ("{state}", ".local/state"),
];

/// For each start, lets `prepare` fill a folder that `LOCATION` in `config` names. Checks that the scan
/// has what `prepare` returns, with `field` at `value`.
#[track_caller]
fn with_each_start(
    config: &str,
    (field, value): (&str, &str),
    prepare: impl Fn(&Home, &Folder) -> std::path::PathBuf,
) {
    let home = Home::new();
    for (number, (start, folder)) in STARTS.iter().enumerate() {
        let location = format!("{}/it{number}", start.replace('@', home.home().to_str().unwrap()));
        home.write_config(&config.replace("LOCATION", &location));
        let item = prepare(&home, &home.folder(folder).folder(format!("it{number}")));
        let mut scan = home.gleaner();
        scan.env("HERE", home.home().join("here")).args(["scan", "--json", "--all", "--checkouts"]);
        let report = Ran::of(&mut scan).exits(0).json();
        assert_eq!(report.item(item)[field], value, "{location} in {config}");
    }
}

const GOES: (&str, &str) = ("verdict", "reclaim");

fn copy_in(_: &Home, folder: &Folder) -> std::path::PathBuf {
    folder.folder("copy").with_projects().with_outputs().age(5).join("target")
}

#[test]
fn each_location_works_for_places() {
    let only = "roots = []\n";
    with_each_start(&format!("{only}trees.places = ['LOCATION/*']"), GOES, copy_in);
    with_each_start(&format!("{only}agent.a.places = ['LOCATION/*']"), GOES, copy_in);
    with_each_start("roots = []\nagent.a = { home = 'LOCATION', places = ['*'] }", GOES, copy_in);
}

#[test]
fn each_location_works_for_roots_and_temp() {
    with_each_start("roots = ['LOCATION']", ("kind", "output"), |home, folder| {
        home.repository(folder.join("clone")).with_outputs().join("target")
    });
    with_each_start("roots = []\ntemp = ['LOCATION']", GOES, |_, folder| {
        folder.folder("made").as_cargo_target().age(5).to_path_buf()
    });
}

#[test]
fn each_location_works_for_keep_and_references() {
    let tree = |home: &Home, folder: &Folder| {
        named_tree(home, folder.file_name().unwrap().to_str().unwrap())
    };
    with_each_start("keep = ['LOCATION/*']", ("reason", "pinned"), |home, folder| {
        let (tree, _) = tree(home, folder);
        folder.symlink("link", &tree);
        tree.to_path_buf()
    });
    for config in [
        "references = ['LOCATION/*.txt']",
        "agent.a.references = [{ at = 'LOCATION/*.txt' }]",
        "references = [{ via = 'LOCATION/via', at = '*.txt' }]",
    ] {
        with_each_start(config, ("reason", "linked"), |home, folder| {
            let (tree, line) = tree(home, folder);
            folder.write("job.txt", line).write("via", folder.to_str().unwrap());
            tree.to_path_buf()
        });
    }
}

#[test]
fn each_location_works_for_stores_and_caches() {
    let bucket = "bucket.a = { entries = '*.log', ttl = '1d' }";
    let log = |_: &Home, folder: &Folder| folder.write("a.log", "x").age(5).join("a.log");
    with_each_start(&format!("[store.a]\nroot = 'LOCATION'\n{bucket}"), GOES, log);
    with_each_start(&format!("[store.a]\nroots = ['LOCATION']\n{bucket}"), GOES, log);
    let current = "[store.a]\nroot = '~/app'
                   bucket.a = { entries = '*', ttl = '1d', current = [{ link = 'LOCATION/now' }] }";
    with_each_start(current, ("reason", "protected"), |home, folder| {
        let version = home.folder("app").write("1", "x").age(5).join("1");
        folder.symlink("now", &version);
        version
    });
    let filled = |_: &Home, folder: &Folder| folder.fill("a", 2 << 20).to_path_buf();
    with_each_start("cache.a.at = 'LOCATION'", ("kind", "cache"), filled);
    with_each_start("agent.a.folders = ['LOCATION']", ("kind", "other"), |home, folder| {
        filled(home, folder).join("a")
    });
}

#[test]
fn a_protection_whose_variable_is_not_set_keeps_what_it_might() {
    let home = Home::new();
    let root = home.folder("app").write("1", "x").age(5);
    let store = "[store.a]\nroot = '~/app'
                 bucket.a = { entries = '*', ttl = '1d', current = [{ link = '$UNSET/now' }] }";
    home.write_config(&format!("keep = ['$UNSET/demo']\n{store}"));
    let report = home.run(&["scan", "--json"]).json();
    report.assert_reason(home.ordinary.join("target"), "unknown");
    assert!(report.item(&home.ordinary)["detail"].as_str().unwrap().contains("$UNSET/demo"));
    home.write_config(store);
    home.assert_takes(&root, &[], &["1"]);
}

#[test]
fn keep_holds_where_its_variable_led_in_another_view() {
    let home = Home::new();
    home.write_config("keep = ['$CODEX_HOME/mine/*']");
    let tree = home.repository.finished_worktree(".claude-worktrees/mine/a");
    let elsewhere = home.home().join(".claude-worktrees");
    Ran::of(home.gleaner().env("CODEX_HOME", elsewhere).arg("config")).exits(0);
    home.apply(&[]).assert_reason(tree, "pinned");
}
