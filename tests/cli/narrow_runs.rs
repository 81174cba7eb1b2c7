//! The runs that a program makes for itself: `watch --once PATH`, and `store boot` with its options.

use gleaner_testkit::Folder;

use crate::support::Home;

#[test]
fn a_pass_with_paths_collects_only_there_and_leaves_the_full_pass_due() {
    let home = Home::new();
    let own = home.tree("own");
    home.run(&["watch", "--once", "absent"]).complains(2, "No such file");
    assert!(home.run(&["log", "--json"]).json().get("last_pass_failure").is_none());
    home.run(&["watch", "~/code"]).complains(2, "--once");

    home.run(&["watch", "--once", "home/.codex/worktrees/own"]).exits(0);
    assert!(!own.has("target") && home.ordinary.has("target"));
    assert!(
        !home.state_folder().has("last-pass") && !home.state_folder().has("last-thorough-pass")
    );
    home.run(&["watch", "--once"]).exits(0);
    assert!(!home.ordinary.has("target") && home.state_folder().has("last-pass"));
}

fn store(home: &Home) -> Folder {
    home.write_config(
        "[store.app]\nroot = '~/app'\n[store.app.bucket.all]\nentries = '*.json'\nttl = '9d'",
    );
    home.folder("app").write("old.json", "{}").age(20).write("new\nline.json", "{}")
}

#[test]
fn a_dry_boot_lists_what_a_real_one_leaves() {
    let home = Home::new();
    let app = store(&home);
    let dry = home.run(&["store", "boot", "app", "--dry-run"]).complains(0, "Would remove 1 entry");
    assert_eq!(dry.stdout.lines().count(), 1);
    assert!(app.has("old.json"));
    let real = home.run(&["store", "boot", "app", "--survivors", "--timeout", "1h"]).exits(0);
    assert_eq!((real.stdout, real.stderr), (dry.stdout, String::new()));
    assert!(!app.has("old.json"));
    let exact = home.run(&["store", "boot", "app", "-0"]).exits(0).stdout;
    assert_eq!(exact, format!("{}/new\nline.json\0", app.display()));
    home.run(&["--json", "store", "boot", "app", "-0"]).complains(2, "--null");
}

#[test]
fn a_boot_with_a_timeout_lists_the_store_while_another_collector_has_the_lock() {
    let home = Home::new();
    let app = store(&home);
    let lock = gleaner_fs::Lock::acquire(
        &home.state_folder().write("collector.lock", "").join("collector.lock"),
    );
    let boot =
        || home.run(&["store", "boot", "app", "--json", "--timeout", "500ms"]).exits(0).json();
    let late = boot();
    assert_eq!(
        (&late["timed_out"], late["survivors"].as_array().unwrap().len()),
        (&true.into(), 2)
    );
    late.assert_outcome(app.join("old.json"), "skipped", "time ran out");
    assert!(app.has("old.json"));

    app.remove("old.json");
    assert_eq!(boot()["timed_out"], false, "with nothing to remove, it needs no lock");
    drop(lock.unwrap());
}
