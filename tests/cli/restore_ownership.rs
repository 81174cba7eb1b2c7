//! A rebuild touches only what a rebuild made. The stand-in tools here wipe as the real ones do.

use std::os::unix::process::CommandExt;

use gleaner_testkit::{Background, Folder};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::restore::{calls, restore, with_tools};
use crate::support::{Home, Ran, eventually};

const WIPES: &str = r#"echo "npm $*" >> ~/calls
if [ $1 = run ]; then rm -rf dist out; mkdir -p dist/made out/made; touch dist/a.js.map out/a.js.map; exit; fi
rm -rf node_modules packages/*/node_modules; mkdir -p node_modules/made
for member in packages/*/; do [ ! -d $member ] || mkdir -p $member/node_modules/made; done"#;

const HALF: &str = "mkdir -p node_modules/half; echo one > node_modules/half/index.js";

fn npm(home: &Home, script: &str) {
    home.folder("../tools").script("npm", script);
}

/// The ordinary tree with two build folders, and a workspace member that has packages of its own.
fn fuller(home: &Home, scripts: &str) -> Folder {
    let package =
        format!(r#"{{"workspaces": ["packages/*"], "scripts": {{{scripts} "build": "x"}}}}"#);
    let tree = home.ordinary.write("package.json", package);
    tree.write(".gitignore", "node_modules\ntarget\ndist\nout\n");
    tree.write("dist/a.js.map", "").write("out/a.js.map", "");
    tree.write("packages/ui/package.json", "{}")
        .write("packages/ui/node_modules/a/package.json", "{}");
    npm(home, WIPES);
    tree.age(5)
}

/// Files are dated in steps of some milliseconds. Returns once the next step has begun.
fn let_the_clock_move(home: &Home) {
    let date =
        || home.folder("").write("tick", "x").join("tick").metadata().unwrap().modified().unwrap();
    let before = date();
    eventually("the clock moves", || date() > before);
}

/// Kills a restore, alone or with its commands, while `script` waits. That goes on once it is released.
fn kill_during(home: &Home, script: &str, with_its_commands: bool) {
    npm(home, script);
    let mut command = with_tools(home, &["restore"]);
    let mut running = Background::spawn(
        command.arg(&home.ordinary).process_group(0).stdout(std::process::Stdio::null()),
    );
    eventually("the install begins", || home.folder("").has("begun"));
    if with_its_commands {
        kill_process_group(Pid::from_child(running.child()), Signal::KILL).unwrap();
    }
    drop(running);
    home.folder("").write("released", "");
    let witnessed = || home.state_folder().shell("ls rebuilds").contains(".ended");
    eventually("the witness writes", witnessed);
    let_the_clock_move(home);
    npm(home, WIPES);
}

const WAITS: &str = "touch ~/begun; until [ -e ~/released ]; do sleep 0.05; done";

#[test]
fn any_change_to_a_half_made_folder_makes_it_the_users() {
    for change in [
        "mkdir node_modules/patched; echo mine > node_modules/patched/index.js",
        "echo two > node_modules/half/index.js",
        "echo mine > node_modules/.patch",
        "rm -r node_modules; mkdir node_modules; echo mine > node_modules/.hidden",
        "mv package-lock.json node_modules/half/old; cp node_modules/half/old package-lock.json",
    ] {
        for is_killed in [false, true] {
            let home = Home::new();
            home.apply(&[]);
            if is_killed {
                kill_during(&home, &format!("{HALF}; {WAITS}"), true);
            } else {
                npm(&home, &format!("{HALF}; exit 1"));
                restore(&home, &home.ordinary).exits(1);
                let_the_clock_move(&home);
                npm(&home, WIPES);
            }
            home.ordinary.shell(change);
            let before = home.ordinary.folder("node_modules").snapshot();
            restore(&home, &home.ordinary).complains(1, "node_modules is left alone");
            before.assert_same(&home.ordinary.folder("node_modules").snapshot());
            assert_eq!(calls(&home), ["shop: cargo build"], "{change}");

            home.ordinary.rename("node_modules", "mine");
            restore(&home, &home.ordinary).exits(0);
            assert_eq!(calls(&home), ["npm ci"]);
        }
    }
}

#[test]
fn an_untouched_folder_is_tried_again_whoever_was_killed() {
    for with_its_commands in [true, false] {
        let home = Home::new();
        home.apply(&[]);
        kill_during(&home, &format!("{HALF}; {WAITS}; mkdir node_modules/late"), with_its_commands);
        assert_eq!(home.ordinary.has("node_modules/late"), !with_its_commands);
        restore(&home, &home.ordinary).exits(0);
        assert_eq!(calls(&home), ["npm ci", "shop: cargo build"]);
        home.run(&["apply", "--yes"]).exits(0);
        assert_eq!(home.state_folder().shell("ls rebuilds"), "");
    }
}

#[test]
fn after_a_kill_that_nothing_witnessed_the_folder_stays() {
    let home = Home::new();
    home.apply(&[]);
    kill_during(&home, &format!("{HALF}; {WAITS}"), true);
    home.state_folder().remove("rebuilds");
    restore(&home, &home.ordinary).complains(1, "node_modules is left alone");
    assert!(home.ordinary.has("node_modules/half") && home.ordinary.has("target/made"));
}

#[test]
fn a_folder_whose_rebuild_was_never_reached_is_the_users_and_so_is_safe_from_its_siblings() {
    for mine in ["dist/by-hand.js", "dist/.notes", "out/by-hand.txt"] {
        let home = Home::new();
        let tree = fuller(&home, "");
        home.apply(&[]);
        npm(&home, "exit 1");
        restore(&home, &tree).exits(1);
        tree.write(mine, "mine");
        npm(&home, WIPES);
        let (folder, _) = mine.split_once('/').unwrap();
        let shown = restore(&home, &tree).exits(1).stdout;
        assert!(shown.contains(&format!("could wipe {folder},")), "{shown}");
        assert_eq!(tree.read(mine), "mine");
        assert_eq!(calls(&home), ["npm ci", "shop: cargo build"]);

        tree.rename(folder, "mine");
        restore(&home, &tree).exits(0);
        assert!(tree.has("dist/made") && tree.has("out/made"));
    }
}

#[test]
fn a_build_does_not_run_over_a_sibling_that_was_held() {
    let home = Home::new();
    let tree = fuller(&home, "").write("dist/.env", "KEY=1").age(5);
    home.apply(&[]);
    restore(&home, &tree).complains(1, "could wipe dist");
    assert!(tree.has("dist/.env") && tree.has("node_modules/made"));
}

#[test]
fn a_sibling_that_is_no_build_folder_or_that_git_has_stops_nothing() {
    let home = Home::new();
    let tree = fuller(&home, "").remove("out").write("out/results.csv", "");
    tree.write("build/webpack.js.map", "").commit("Add").age(5);
    home.repository.age(5);
    npm(&home, &WIPES.replace(" out;", ";").replace(" out/made", "").replace(" out/a.js.map", ""));
    home.apply(&[]);
    tree.write("build/webpack.js.map", "edited");
    restore(&home, &tree).complains(1, "could wipe build");
    tree.git(["checkout", "build"]);
    restore(&home, &tree).exits(0);
    assert!(tree.has("dist/made") && tree.has("out/results.csv"));
}

#[test]
fn an_install_does_not_run_over_a_members_folder_or_a_build_that_its_scripts_make() {
    for (scripts, mine) in [
        ("", "packages/ui/node_modules/patched/index.js"),
        ("", "packages/ui/node_modules/.patch"),
        ("", "packages/new/node_modules/patched/index.js"),
        (r#""prepare": "npm run build","#, "dist/by-hand.js"),
    ] {
        let home = Home::new();
        let tree = fuller(&home, scripts);
        home.apply(&[]);
        tree.write("packages/new/package.json", "{}").write(mine, "mine");
        let shown = restore(&home, &tree).exits(1).stdout;
        assert!(shown.contains("could wipe") && tree.has(mine), "{shown}");
        tree.remove(mine.trim_end_matches("/index.js"));
        restore(&home, &tree).exits(0);
        assert!(tree.has("packages/ui/node_modules/made"));
    }
}

#[test]
fn an_install_in_a_member_does_not_run_over_the_roots_folder() {
    let home = Home::new();
    let tree = fuller(&home, "").remove("package-lock.json").age(5);
    home.apply(&[]);
    tree.write("node_modules/patched/index.js", "mine");
    restore(&home, &tree).complains(1, "could wipe node_modules,");
    assert!(calls(&home).is_empty());
}

#[test]
fn a_members_folder_that_could_have_gone_too_stops_an_install_only_once_it_has_changed() {
    for is_changed in [false, true] {
        let home = Home::new();
        let tree = fuller(&home, "");
        home.run_on(&["apply", "--yes"], tree.join("node_modules")).exits(0);
        assert!(!tree.has("node_modules") && tree.has("packages/ui/node_modules/a"));
        if is_changed {
            let_the_clock_move(&home);
            tree.write("packages/ui/node_modules/a/package.json", "mine");
        }
        restore(&home, &tree).exits(is_changed.into());
        assert_eq!(tree.has("packages/ui/node_modules/a"), is_changed);
    }
}

#[test]
fn no_variable_of_the_callers_sends_a_rebuild_elsewhere() {
    let home = Home::new();
    home.apply(&[]);
    npm(&home, "env > ~/seen; mkdir -p node_modules/made");
    let active = home.folder("active").write("pyvenv.cfg", "").script("bin/npm", "exit 9");
    let unannounced = home.folder("direnv").write("pyvenv.cfg", "").script("bin/npm", "exit 9");
    let mut command = with_tools(&home, &["restore"]);
    let folders = [active.join("bin"), unannounced.join("bin"), home.root().join("tools")];
    let path = std::env::join_paths(folders.into_iter().chain(["/usr/bin".into(), "/bin".into()]));
    command.env("PATH", path.unwrap()).env("npm_config_registry", "mirror");
    for name in "VIRTUAL_ENV CONDA_PREFIX UV_PROJECT_ENVIRONMENT PIP_TARGET PIP_PREFIX PYTHONHOME \
                 CARGO_TARGET_DIR NODE_ENV npm_config_prefix NPM_CONFIG_GLOBAL npm_config_omit"
        .split_whitespace()
    {
        command.env(name, &active);
    }
    Ran::of(command.arg(&home.ordinary)).exits(0);
    let seen = home.folder("").read("seen");
    assert!(seen.contains("registry=mirror") && !seen.contains("/active"), "{seen}");
}
