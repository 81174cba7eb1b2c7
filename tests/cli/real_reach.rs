//! The real tools go further than the folder that they are started in, and must find no file of the
//! user's there.

use gleaner_testkit::Folder;

use crate::workshop::Workshop;

const BUILD: &str = r#""build": "rm -rf dist && mkdir dist && touch dist/a.js.map""#;

fn package(shop: &Workshop, folder: &str, scripts: &str) -> Folder {
    shop.tree.folder(folder).write("package.json", format!(r#"{{"scripts": {{{scripts}}}}}"#))
}

#[test]
#[ignore = "needs npm"]
fn a_build_waits_until_its_package_and_its_script_are_back_in_their_place() {
    for (leave, why, come_back) in [
        ("mv web/package.json ~", "are not in", "mv ~/package.json web"),
        ("mv web/package.json ~; echo {} > web/package.json", "script", "mv ~/package.json web"),
        ("mv web ~; ln -s ~/web web", "through a link", "rm web; mv ~/web ."),
    ] {
        let shop = Workshop::new();
        package(&shop, "", BUILD).write("dist/results.csv", "mine");
        package(&shop, "web", BUILD).write("dist/a.js.map", "");
        shop.collect(&["web/dist"]);
        shop.shell(leave);
        shop.restore().complains(1, why);
        assert!(shop.tree.has("dist/results.csv") && !shop.tree.has("web/dist"));
        shop.shell(come_back);
        shop.restore().exits(0);
        assert!(shop.tree.has("web/dist/a.js.map"));
    }
}

/// A package in `folder` that has installed one other, and has a lockfile.
fn installed(shop: &Workshop, folder: &str, scripts: &str) -> Folder {
    shop.packages.write("package/package.json", r#"{"name": "pad", "version": "1.0.0"}"#);
    shop.packages.shell("tar czf pad.tgz package");
    let made = package(shop, folder, scripts);
    shop.shell(&format!("cd ./{folder}; npm install --ignore-scripts $PACKAGES/pad.tgz"));
    made
}

/// `mine` must stop the restore, which must succeed once its folder is gone.
#[track_caller]
fn assert_spared(shop: &Workshop, folder: &str, mine: &str) {
    let file = format!("{folder}/{mine}");
    shop.tree.write(&file, "mine");
    let shown = shop.restore().exits(1).stdout;
    assert!(shown.contains(&format!("could wipe {folder}")) && shop.tree.has(&file), "{shown}");
    shop.tree.remove(folder);
    shop.restore().exits(0);
}

#[test]
#[ignore = "needs npm"]
fn a_script_is_taken_to_reach_every_package_below_its_own() {
    let own = "mkdir -p dist && touch dist/a.js.map";
    for (scripts, output, folder) in [
        (
            r#""postinstall": "cd client && npm ci""#.to_owned(),
            "node_modules",
            "client/node_modules",
        ),
        (
            format!(r#""prepare": "npm run dist", {}"#, BUILD.replace("build", "dist")),
            "node_modules",
            "dist",
        ),
        (
            format!(r#""build": "(cd client && yarn --offline) && {own}""#),
            "dist",
            "client/node_modules",
        ),
        (format!(r#""build": "npm --prefix client run build && {own}""#), "dist", "client/dist"),
        (
            format!(r#""prebuild": "cd client && npm ci", "build": "{own}""#),
            "dist",
            "client/node_modules",
        ),
    ] {
        let shop = Workshop::new();
        installed(&shop, "client", BUILD).remove("node_modules");
        installed(&shop, "", &scripts);
        if output == "dist" {
            shop.tree.remove("node_modules").write("dist/a.js.map", "");
        }
        shop.collect(&[output]);
        assert_spared(&shop, folder, "mine.js");
    }
}

#[test]
#[ignore = "needs npm"]
fn a_script_that_climbs_reaches_the_whole_tree_and_a_harmless_one_nothing() {
    let shop = Workshop::new();
    installed(&shop, "", r#""prepare": "husky || true""#);
    package(&shop, "ui", BUILD);
    let climbs = BUILD.replace("rm -rf", "npm --prefix ../ui run build && rm -rf");
    package(&shop, "web", &climbs).write("dist/a.js.map", "");
    shop.collect(&["node_modules", "web/dist"]);
    shop.tree.write("ui/dist/mine.js", "mine");
    shop.restore().complains(1, "could wipe ui/dist");
    assert!(shop.tree.has("node_modules/pad") && shop.tree.has("ui/dist/mine.js"));
}

#[test]
#[ignore = "needs npm"]
fn a_member_behind_a_link_is_within_an_installs_reach() {
    let shop = Workshop::new();
    installed(&shop, "", "");
    shop.tree.write("vendor/lib/package.json", r#"{"name": "lib", "version": "1.0.0"}"#);
    shop.shell(
        "mkdir packages; ln -s ../vendor/lib packages/lib
         npm pkg set 'workspaces[]=packages/*'; npm install",
    );
    shop.collect(&["node_modules"]);
    assert_spared(&shop, "vendor/lib/node_modules", "x/mine.js");
}

#[test]
#[ignore = "needs npm"]
fn a_precious_or_pinned_file_among_caches_stops_an_install() {
    for (mine, hold) in [("terraform.tfstate", ""), ("notes", "pin"), ("notes", "keep")] {
        let shop = Workshop::new();
        installed(&shop, "", "");
        shop.collect(&["node_modules"]);
        let file = shop.tree.folder("node_modules/.tmp").write(mine, "mine").join(mine);
        match hold {
            "pin" => drop(shop.home.run_on(&["pin"], &file).exits(0)),
            "keep" => shop.home.write_config("keep = ['~/**/notes']"),
            _ => {}
        }
        shop.restore().complains(1, "could wipe node_modules");
        assert!(file.exists());
    }
}

#[test]
#[ignore = "needs npm"]
fn a_precious_file_that_was_written_during_a_failed_build_stops_the_next() {
    let shop = Workshop::new();
    package(&shop, "", r#""build": "sh build.sh""#).write("dist/a.js.map", "");
    shop.collect(&["dist"]);
    shop.tree.write("build.sh", "mkdir dist; echo mine > dist/results.csv; exit 1");
    shop.restore().exits(1);
    shop.tree.write("build.sh", "rm -rf dist; mkdir dist; touch dist/a.js.map");
    shop.restore().complains(1, "could wipe dist/results.csv");
    shop.tree.remove("dist");
    shop.restore().exits(0);
}

#[test]
#[ignore = "needs npm"]
fn an_edit_that_git_is_told_to_pass_over_stops_a_build() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let shop = Workshop::new();
        package(&shop, "", &BUILD.replace("rm -rf", "rm -rf out")).write("out/a.js.map", "");
        shop.tree.commit("Add").write("dist/a.js.map", "");
        shop.collect(&["dist"]);
        shop.tree.git(["update-index", flag, "out/a.js.map"]);
        assert_spared(&shop, "out", "a.js.map");
    }
}

#[test]
#[ignore = "needs npm"]
fn a_build_reaches_a_folder_that_it_only_clears_and_a_hidden_package() {
    for (first, folder) in
        [("rm -rf build", "build"), ("npm --prefix .site run build", ".site/dist")]
    {
        let shop = Workshop::new();
        package(&shop, ".site", BUILD);
        let script = BUILD.replace("rm -rf", &format!("{first} && rm -rf"));
        package(&shop, "", &script).write("dist/a.js.map", "");
        shop.collect(&["dist"]);
        assert_spared(&shop, folder, "mine.js");
    }
}

#[test]
#[ignore = "needs npm"]
fn a_vendored_build_stops_only_a_script_that_may_touch_it() {
    for (first, code) in [
        ("cp vendor/chart/dist/a.js.map .", 0),
        ("rm -rf */*/dist", 1),
        ("(cd vendor/chart; rm -rf dist)", 1),
    ] {
        let shop = Workshop::new();
        package(&shop, "vendor/chart", "").write("dist/a.js.map", "{}");
        let script = BUILD.replace("rm -rf", &format!("{first} && rm -rf"));
        package(&shop, "", &script).write("dist/a.js.map", "");
        shop.collect(&["dist"]);
        shop.restore().exits(code);
        assert!(shop.tree.has("vendor/chart/dist/a.js.map"));
    }
}
