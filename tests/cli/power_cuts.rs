//! The power is cut at every step. The home lies on a loop image; the program is stopped at a fail point,
//! and a copy of the image, which lacks whatever was only in memory, is mounted in its place.
#![cfg(target_os = "linux")]

use gleaner_testkit::{Mounted, Sandbox};

use crate::fail_points::{APPLY, Scene, fail_points, is_anyone_in, kill_at};
use crate::support::{Home, eventually};

const UNDO: [&str; 2] = ["undo", "--yes"];

fn home_on_an_image() -> (Mounted, Home) {
    let sandbox = Sandbox::new();
    (Mounted::forgetful(&sandbox.root().join("image"), &sandbox.folder("")), Home::within(sandbox))
}

#[derive(Clone, Copy, Debug)]
enum Loss {
    /// All that the program did not wait for.
    Everything,
    /// Only the content of files: some other program's `fsync` has just written all the names.
    Content,
}

/// The fail points, each with one kind of loss; and then the moment just after the run, with both.
fn moments(home: &Home, arguments: &[&str]) -> Vec<(Option<(String, usize)>, Loss)> {
    const LOSSES: [Loss; 2] = [Loss::Content, Loss::Everything];
    let points = fail_points(home, arguments, false).into_iter().map(Some);
    points.zip(LOSSES.into_iter().cycle()).chain(LOSSES.map(|loss| (None, loss))).collect()
}

fn run_until(home: &Home, arguments: &[&str], point: Option<&(String, usize)>) {
    match point {
        Some(point) => kill_at(home, arguments, point),
        None => drop(home.run(arguments).exits(0)),
    }
}

fn cut_power(mounted: Mounted, home: &Home, loss: Loss) -> Mounted {
    println!("the power is cut, with the loss of {loss:?}");
    if let Loss::Content = loss {
        home.state_folder().shell("echo > other; sync other");
    }
    mounted.cut_power(&home.root().join("image"))
}

fn cut_throughout(arguments: &[&str], before: impl Fn(&Home)) {
    let prepared = || {
        let (mounted, home) = home_on_an_image();
        let scene = Scene::within(home);
        before(&scene.home);
        mounted.sync();
        (mounted, scene)
    };
    let (_mounted, first) = prepared();
    for (number, (point, loss)) in moments(&first.home, arguments).into_iter().enumerate() {
        let (mounted, scene) = prepared();
        run_until(&scene.home, arguments, point.as_ref());
        scene.wait_for_git();
        let _mounted = cut_power(mounted, &scene.home, loss);
        scene.home.repository.git(["fsck", "--full"]);
        match point {
            // An undo that has said that it is done must not need a second one.
            None if arguments == UNDO => scene.assert_all_is_as_it_was(),
            None => scene.assert_recovers_from_killed_apply(true),
            Some(_) => {
                // Git itself asks for this after a power cut in the middle of its work.
                scene.home.repository.shell("find .git -name '*.lock' ! -name config.lock -delete");
                scene.assert_recovers_from_killed_apply(arguments == UNDO || number % 4 < 2);
            }
        }
    }
}

#[test]
#[ignore = "needs root and strace"]
fn throughout_apply() {
    cut_throughout(&APPLY, |_| {});
}

#[test]
#[ignore = "needs root and strace"]
fn throughout_undo() {
    cut_throughout(&UNDO, |home| {
        home.run(&APPLY).exits(0);
        home.forget_unreachable();
    });
}

#[test]
#[ignore = "needs root and strace"]
fn throughout_restore() {
    const RESTORE: [&str; 2] = ["restore", "~/.codex/worktrees/0000/shop"];
    let reclaimed = || {
        let (mounted, home) = home_on_an_image();
        home.write_config(
            "[outputs.rule.node_modules]\nrebuild = ['sh', '-c', 'mkdir -p node_modules/a; echo built > node_modules/a/index.js']\n\
             [outputs.rule.cargo]\nrebuild = ['sh', '-c', 'mkdir -p target/debug; cd target/debug; : > .cargo-lock; echo built > shop']",
        );
        home.ordinary.write("notes.txt", "mine").remove("node_modules/left-pad").age(5);
        home.apply(&[]);
        mounted.sync();
        (mounted, home)
    };
    let (_mounted, first) = reclaimed();
    for (point, loss) in moments(&first, &RESTORE) {
        let (mounted, home) = reclaimed();
        run_until(&home, &RESTORE, point.as_ref());
        eventually("the rebuild ends", || !is_anyone_in(&home.ordinary));
        let _mounted = cut_power(mounted, &home, loss);
        // Nothing shows who made a half-made folder, so it is named, and rebuilt once it is gone.
        let again = home.run(&[&RESTORE[..], &["--json"]].concat()).json();
        for output in again["outputs"].as_array().unwrap() {
            assert!(point.is_some(), "a finished restore is on the disk: {output}");
            if output["outcome"] == "left-alone" {
                home.ordinary.remove(output["path"].as_str().unwrap());
            }
        }
        home.run(&RESTORE).exits(0);
        let files = home.ordinary.shell("cat node_modules/a/index.js target/debug/shop notes.txt");
        assert_eq!(files, "built\nbuilt\nmine");
        home.repository.git(["fsck", "--full"]);
    }
}

#[test]
#[ignore = "needs root"]
fn after_an_undo_of_many_conversations() {
    use crate::spared_work::{EVERY_FILE, many_conversations};
    let (mounted, home) = home_on_an_image();
    let before = many_conversations(&home, 150).shell(EVERY_FILE);
    home.run(&["apply", "--yes", "--history", "--only", "entry"]).exits(0);
    mounted.sync();
    home.run(&UNDO).exits(0);
    let _mounted = cut_power(mounted, &home, Loss::Everything);
    assert_eq!(home.folder(".claude").shell(EVERY_FILE), before);
}
