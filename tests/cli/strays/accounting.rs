//! What accounts for a file and what does not, case by case.

use std::time::{Duration, SystemTime};

use gleaner_testkit::{AllOfSome, DAY, Folder};

use super::real_tools::WHEELS;
use super::{shelved, unpacked};
use crate::restore::restore;
use crate::support::Home;
use crate::workshop::Workshop;

const BUILD: &str = "mkdir -p dist; for it in index a b; do echo built > dist/$it.js; echo {} > dist/$it.js.map; done";

/// A tree whose `dist` was built fifteen days ago.
fn site(home: &Home, name: &str) -> Folder {
    home.folder("../tools").script("npm", &format!("[ $1 != run ] || {{ {BUILD}; }}"));
    let tree = home.repository.worktree(format!(".codex/worktrees/{name}/shop"), Some(name));
    tree.write(".gitignore", "dist\ntarget\nnode_modules\n")
        .write("package.json", r#"{"scripts": {"build": "tsc"}}"#);
    for name in ["index", "a", "b"] {
        tree.write(format!("src/{name}.ts"), name);
    }
    tree.commit("Site").shell(BUILD);
    home.repository.age(15);
    tree.age(15)
}

fn write_later(tree: &Folder, files: &[&str]) {
    for file in files {
        tree.write(file, "mine");
        for path in std::path::Path::new(file).ancestors() {
            tree.date(path, SystemTime::now() - DAY * 5);
        }
    }
}

const NOW: &[&str] = &["--older-than", "0", "--only", "output"];

#[test]
fn an_edit_to_a_built_file_is_saved_and_laid_over_the_same_build_only() {
    let home = Home::new();
    let tree = site(&home, "edited");
    write_later(&tree, &["dist/index.js", "dist/run.js"]);
    // What has been put back must be found again, and the new build must not be taken for the edit.
    for _ in 1..=2 {
        home.apply(NOW);
        assert_eq!(shelved(&home), ["index.js", "run.js"]);
        restore(&home, &tree).exits(0);
        assert_eq!([tree.read("dist/index.js"), tree.read("dist/a.js")], ["mine", "built\n"]);
    }
    home.apply(NOW);
    tree.write("src/index.ts", "newer");
    restore(&home, &tree).complains(1, "the shelf keeps index.js");
    assert_eq!([tree.read("dist/index.js"), tree.read("dist/run.js")], ["built\n", "mine"]);
}

#[test]
fn where_the_edits_outnumber_the_build_or_came_before_it_they_are_still_saved() {
    let edits: [&[&str]; 3] = [
        &["dist/index.js", "dist/a.js", "dist/a.js.map", "dist/b.js"],
        &[
            "dist/1.js",
            "dist/2.js",
            "dist/3.js",
            "dist/4.js",
            "dist/5.js",
            "dist/6.js",
            "dist/7.js",
        ],
        &["dist/old/index.js"],
    ];
    for files in edits {
        let home = Home::new();
        let tree = site(&home, "many");
        write_later(&tree, files);
        if files.len() == 1 {
            tree.date(files[0], SystemTime::now() - DAY * 20);
        }
        home.apply(&[]).assert_outcome(tree.join("dist"), "removed", "");
        let mine = unpacked(&home).into_iter().filter(|(_, content)| content == b"mine");
        assert_eq!(mine.count(), files.len(), "{files:?}");
    }
}

#[test]
fn a_bundle_and_its_map_are_a_later_build_only_if_a_source_has_changed() {
    let both = &["bundle.js", "bundle.js.map"][..];
    for (changed, expected) in [(None, both), (Some("src/b.ts"), both), (Some("src/a.ts"), &[])] {
        let home = Home::new();
        let tree = site(&home, "bundled");
        write_later(&tree, &["dist/bundle.js", "dist/bundle.js.map"]);
        tree.write("dist/bundle.js.map", r#"{"sources": ["webpack://shop/./src/a.ts"]}"#);
        tree.date("dist/bundle.js.map", SystemTime::now() - DAY * 5);
        if let Some(source) = changed {
            tree.date(source, SystemTime::now() - DAY * 6);
        }
        home.apply(&[]).assert_outcome(tree.join("dist"), "removed", "");
        assert_eq!(shelved(&home), expected);
    }
}

/// Gives each of `files` new content, so many seconds after the build.
fn edit(tree: &Folder, seconds: u64, files: &[&str]) {
    let built = tree.join(".gitignore").metadata().unwrap().modified().unwrap();
    for file in files {
        tree.write(file, "mine").date(file, built + Duration::from_secs(seconds));
    }
}

#[test]
fn edits_that_look_a_little_like_a_build_are_saved() {
    let api = ["dist/api/1.js", "dist/api/2.js", "dist/api/3.js", "dist/api/4.js", "dist/api/5.js"];
    let backup = api.map(|file| file.replace("api", "api.bak"));
    let probes = api.map(|file| file.replace("api", "mine").replace(".js", ".debug.js"));
    let cases: [&[(u64, &[&str])]; 7] = [
        &[(70, &api), (70, &["dist/repro.js"])],
        &[(70, &backup.each_ref().map(String::as_str))],
        &[
            (67, &["test/index.test.ts", "docs/index.md", "src/api/a.ts"]),
            (70, &["dist/index.js", "dist/a.js"]),
        ],
        // A source explains its own script, and no other.
        &[(67, &["src/api/1.ts"]), (70, &["dist/repro.js", "dist/b.js", "dist/api/2.js"])],
        &[(67, &["src/api/index.ts"]), (70, &["dist/index.js"])],
        &[(70, &probes.each_ref().map(String::as_str))],
        &[
            (50, &["dist/api/1.js"]),
            (100, &["dist/api/2.js"]),
            (145, &["dist/api/3.js", "dist/repro.js"]),
        ],
    ];
    for steps in cases {
        let home = Home::new();
        let tree = site(&home, "alike");
        for number in 1..=5 {
            tree.write(format!("src/api/{number}.ts"), "").write(api[number - 1], "built");
        }
        tree.age(15);
        let mut expected = Vec::new();
        for (seconds, files) in steps {
            edit(&tree, *seconds, files);
            expected.extend(
                files.iter().filter_map(|it| it.strip_prefix("dist/")).filter(|_| *seconds > 60),
            );
        }
        if steps[0].1 == ["src/api/1.ts"] {
            edit(&tree, 70, &["dist/api/1.js"]);
        }
        expected.sort_unstable();
        home.apply(NOW).assert_outcome(tree.join("dist"), "removed", "");
        assert_eq!(shelved(&home), expected);
    }
}

#[test]
fn scripts_beside_a_lone_bundle_are_saved_whatever_they_are_called() {
    let five = ["dist/1.js", "dist/2.js", "dist/3.js", "dist/4.js", "dist/5.js"];
    for files in [&["dist/a.js"][..], &["dist/repro-20270102.js"], &five] {
        let home = Home::new();
        let tree = site(&home, "lone").remove("dist").write("dist/bundle.js", "built").age(15);
        edit(&tree, 60, &["README.md"]);
        edit(&tree, 70, files);
        home.apply(NOW).assert_outcome(tree.join("dist"), "removed", "");
        let mine = unpacked(&home).into_iter().filter(|(_, content)| content == b"mine");
        assert_eq!(mine.count(), files.len(), "{files:?}");
    }
}

#[test]
fn one_of_two_folders_may_be_built_again_by_itself() {
    let home = Home::new();
    let tree = site(&home, "dual").remove("dist");
    let scripts = |folder| (1..=6).map(move |number| format!("dist/{folder}/{number}.js"));
    for (number, script) in (1..=6).cycle().zip(scripts("esm").chain(scripts("cjs"))) {
        tree.write(format!("src/{number}.ts"), "").write(script, "built");
    }
    edit(&tree.age(15), 600, &["src/1.ts"]);
    scripts("cjs").for_each(|script| edit(&tree, 3600, &[&script]));
    home.apply(NOW).assert_outcome(tree.join("dist"), "removed", "");
    assert_eq!(shelved(&home), [""; 0]);
}

#[test]
fn buns_cache_speaks_for_a_package_that_was_replaced() {
    let home = Home::new();
    let tree = home
        .tree("bun")
        .remove("node_modules")
        .remove("package-lock.json")
        .write("bun.lock", "pad ms");
    for name in ["pad", "ms"] {
        let cached = home.folder(format!(".bun/install/cache/{name}@1.0.0@@@1"));
        for folder in [cached, tree.folder(format!("node_modules/{name}"))] {
            folder.write("package.json", format!(r#"{{"name": "{name}", "version": "1.0.0"}}"#));
            folder.write("index.js", "published");
        }
    }
    tree.write("node_modules/ms/index.js", "a fork").age(5);
    home.apply(&[]).assert_outcome(tree.join("node_modules"), "removed", "");
    assert_eq!(shelved(&home), ["ms/index.js"]);
}

#[test]
fn the_only_built_file_is_an_edit_unless_the_project_has_changed() {
    for (changed, expected) in [(&[][..], &["index.js"][..]), (&["src/a.ts"], &[])] {
        let home = Home::new();
        let tree = site(&home, "single").remove("dist").write("dist/index.js", "built").age(15);
        edit(&tree, 600, changed);
        edit(&tree, 3600, &["dist/index.js"]);
        home.apply(NOW).assert_outcome(tree.join("dist"), "removed", "");
        assert_eq!(shelved(&home), expected);
    }
}

#[test]
fn what_was_put_back_is_a_stray_still_after_an_edit_or_a_move_of_its_tree() {
    for script in [
        "echo more >> dist/run.js",
        "cp dist/run.js a; mv a dist/run.js",
        "git worktree move . ../moved",
    ] {
        let home = Home::new();
        let tree = site(&home, "back");
        write_later(&tree, &["dist/run.js"]);
        home.apply(NOW);
        restore(&home, &tree).exits(0);
        tree.shell(script);
        home.apply(NOW);
        assert_eq!(shelved(&home), ["run.js"], "{script}");
    }
}

#[test]
fn a_damaged_list_of_what_was_put_back_keeps_the_output() {
    let home = Home::new();
    let tree = site(&home, "back");
    write_later(&tree, &["dist/run.js"]);
    home.apply(NOW);
    restore(&home, &tree).exits(0);
    let lists = home.folder(".local/state/gleaner/returned-strays");
    lists.shell("for list in *; do echo [ > $list; done");
    let ran = home.run(&[&["apply", "--yes", "--json"], NOW].concat()).exits(1);
    assert!(ran.stdout.contains("returned-strays") && tree.has("dist/run.js"));
}

#[test]
fn a_file_from_days_after_the_build_is_saved_under_any_name_in_any_folder() {
    let home = Home::new();
    let tree = home.tree("late").write(".gitignore", "target\nnode_modules\n");
    tree.write("api/pom.xml", "<project/>").write("api/src/main/java/A.java", "class A {}");
    for file in
        ["maven-status/compile/inputFiles.lst", "classes/A.class", "api-1.0.jar", "site/index.html"]
    {
        tree.write(format!("api/target/{file}"), "built");
    }
    tree.write("node_modules/.prisma/client/index.js", "generated")
        .write("target/tmp/a/state", "tested");
    tree.write("target/debug/.fingerprint/shop-1/bin-shop", "0123456789abcdef");
    tree.write("target/debug/.fingerprint/shop-1/bin-shop.json", "{}").age(15);
    let mine = [
        "api/target/classes/patched.properties",
        "api/target/repro/Repro.class",
        "api/target/repro/Repro.java",
        "api/target/repro/report.html",
        "api/target/site/run.js",
        "node_modules/.backup-20261001/a.js",
        "node_modules/.bin/deploy",
        "node_modules/.prisma/client/dev.db",
        "node_modules/left-pad/node_modules/loose.js",
        "target/debug/deps/libmine.rlib",
        "target/doc/shop/mine.html",
        "target/metadata/notes.md",
        "target/pgo/production.profdata",
        "target/tmp/investigation/findings.md",
    ];
    write_later(&tree, &mine);
    home.apply(&[]);
    let below_its_output =
        |file: &str| file.trim_start_matches("api/").split_once('/').unwrap().1.to_owned();
    let mut expected = mine.map(below_its_output);
    expected.sort();
    assert_eq!(shelved(&home), expected);
}

#[test]
fn a_twin_lifts_precious_and_a_date_does_not() {
    let home = Home::new();
    let [copied, changed, generated] = ["copied", "changed", "generated"].map(|name| {
        site(&home, name).write("public/countries.csv", "Peru").write("dist/countries.csv", "Peru")
    });
    changed.write("dist/countries.csv", "Chad");
    generated.write("dist/signing.key", "made by the build");
    home.age(5);
    let receipt = home.apply(&[]);
    receipt.assert_outcome(copied.join("dist"), "removed", "");
    receipt.assert_reason(changed.join("dist"), "precious");
    receipt.assert_reason(generated.join("dist"), "precious");
    assert_eq!(shelved(&home), [""; 0]);
}

#[test]
fn a_builds_large_product_goes_unless_the_dates_tell_nothing() {
    for dates in ["as written", "all the same", "copied", "written later"] {
        let home = Home::new();
        home.write_config("trees.shelve_limit = '5MB'");
        let tree = site(&home, "large");
        tree.fill("dist/app.snapshot", 33 << 20)
            .write("dist/linux-unpacked/LICENSE.electron.txt", "");
        tree.fill("dist/shop-1.0.0.AppImage", 6 << 20).write("dist/latest-linux.yml", "");
        // However slow this machine is, these were written with no pause.
        let start = SystemTime::now() - DAY;
        tree.folder("dist")
            .date_all(start)
            .date("app.snapshot", start + Duration::from_millis(500));
        match dates {
            "all the same" => drop(tree.age(5)),
            "copied" => drop(tree.date("package.json", start + Duration::from_millis(600))),
            "written later" => {
                tree.age(15).date("dist/app.snapshot", SystemTime::now() - DAY * 5);
            }
            _ => {}
        }
        let outcome = if dates == "as written" { "removed" } else { "skipped" };
        home.apply(NOW).assert_outcome(tree.join("dist"), outcome, "");
        assert_eq!(shelved(&home), [""; 0], "{dates}");
        if tree.has("dist") {
            tree.remove("dist/app.snapshot");
            home.apply(NOW).assert_outcome(tree.join("dist"), "removed", "");
            assert_eq!(shelved(&home), [""; 0], "{dates}");
        }
    }
}

#[test]
#[ignore = "needs uv"]
fn a_record_lifts_precious_unless_the_file_was_edited() {
    let shop = Workshop::new();
    let readme = r#"f"{name}-1.0.data/data/README.md": "Read me", f"{name}/__init__.py""#;
    shop.packages.write("wheels.py", WHEELS.replace(r#"f"{name}/__init__.py""#, readme));
    let install =
        "uv venv --python 3.12; uv pip install --link-mode copy base; test -f .venv/README.md";
    shop.shell(&format!(
        "python3 $PACKAGES/wheels.py base; echo base > requirements.txt; {install}"
    ));
    shop.collect(&[".venv"]);
    assert_eq!(shelved(&shop.home), [""; 0]);
    shop.shell(&format!("{install}; echo mine >> .venv/README.md"));
    shop.home.apply(NOW).assert_reason(shop.tree.join(".venv"), "precious");
}

#[test]
#[ignore = "needs uv and pip"]
fn a_package_whose_wheel_is_gone_is_saved_and_comes_back() {
    for install in
        ["uv venv --python 3.12; uv pip install", "python3 -m venv .venv; .venv/bin/pip install"]
    {
        let shop = Workshop::new();
        shop.packages.write("wheels.py", WHEELS);
        shop.shell(&format!(
            "python3 $PACKAGES/wheels.py base only; echo base > requirements.txt
             {install} $PACKAGES/base-*.whl $PACKAGES/only-*.whl; rm $PACKAGES/only-*.whl"
        ));
        shop.collect(&[".venv"]);
        let found = shelved(&shop.home);
        assert!(found.iter().all_of_some(|name| name.contains("only")), "{found:?}");
        shop.restore().exits(0);
        shop.shell(".venv/bin/only; .venv/bin/base");
    }
}

#[test]
#[ignore = "needs Poetry"]
fn an_environment_outside_its_tree_stays_for_a_patched_module() {
    let shop = Workshop::new();
    (super::projects::POETRY.prepare)(&shop);
    let project = shop
        .tree
        .read("pyproject.toml")
        .replace("package-mode = false", "name = 'shop'\nversion = '1'");
    shop.tree.write("pyproject.toml", project).write("shop/__init__.py", "");
    shop.tree.write("poetry.toml", shop.tree.read("poetry.toml").replace("in-project = true", ""));
    shop.shell("poetry lock; rm -r ~/.cache/pypoetry/virtualenvs");
    shop.tree.commit("Poetry");
    let [patched, plain] = ["patched", "plain"].map(|name| {
        let tree = shop.tree.worktree(format!(".codex/worktrees/{name}/shop"), Some(name));
        let path = shop
            .shell(&format!("cd {}; poetry install -q; poetry env info --path", tree.display()));
        (shop.home.folder(path), tree)
    });
    let module = "lib/python3.12/site-packages/cart/__init__.py";
    patched.0.write(module, "LIMIT = 99");
    shop.home.age(40);
    let receipt = shop.home.apply(&[]);
    assert!(!patched.1.exists() && !plain.1.exists() && !plain.0.exists(), "{:#}", receipt.0);
    receipt.assert_reason(&patched.0, "precious");
    assert_eq!(patched.0.read(module), "LIMIT = 99");

    patched.0.remove(module).age(40);
    shop.home.apply(&[]).assert_outcome(&patched.0, "removed", "");
}

#[test]
fn a_record_that_lists_nothing_does_not_leave_its_package_to_the_dates() {
    const SITE: &str = "lib/python3.12/site-packages";
    for (damage, is_shelved) in [
        ("rm RECORD", false),
        (": > RECORD", true),
        (": > RECORD; rm top_level.txt", true),
        ("rm RECORD; ln -s RECORD RECORD", true),
    ] {
        let home = Home::new();
        let tree = home.tree("a").write("requirements.txt", "base").commit("Python");
        let venv = tree.folder(".venv").write("pyvenv.cfg", "").write(".gitignore", "*");
        let site = venv.folder(SITE).write("base/__init__.py", "LIMIT = 99");
        let info = site.folder("base-1.0.dist-info").write("INSTALLER", "pip");
        info.write("RECORD", "").write("top_level.txt", "base").shell(damage);
        home.age(5);
        home.apply(&[]);
        let found = shelved(&home);
        assert!(!tree.has(".venv"), "{damage}");
        assert_eq!(found.contains(&format!("{SITE}/base/__init__.py")), is_shelved, "{damage}");
    }
}

/// Where dates are whole seconds, one second apart may be nearly two.
#[test]
fn a_handwritten_name_a_full_second_before_the_stamp_is_a_stray() {
    let home = Home::new();
    home.write_config(
        "outputs.rule.mine = { folder = 'made', inside = 'stamp', layouts = ['mine'] }
         outputs.layout.mine = { dated = '*', stamps = '/stamp' }",
    );
    let tree = home.tree("a");
    let made = tree.folder("made").write("stamp", "").write("near.md", "a").write("far.md", "b");
    tree.age(5);
    let stamped = made.join("stamp").metadata().unwrap().modified().unwrap();
    for (file, milliseconds) in [("near.md", 999), ("far.md", 1000)] {
        made.date(file, stamped - std::time::Duration::from_millis(milliseconds));
    }
    home.apply(&[]);
    assert!(!tree.has("made"));
    assert_eq!(shelved(&home), ["far.md"]);
}
