//! Files with a flag that forbids deleting them.

use gleaner_testkit::Folder;

use crate::support::Home;

/// Takes the flags off again, or the sandbox could not be deleted.
struct Flagged(Folder);

impl Drop for Flagged {
    fn drop(&mut self) {
        let clear =
            if cfg!(target_os = "macos") { "chflags -R nouchg,nouappnd" } else { "chattr -Rf -ia" };
        self.0.shell(&format!("{clear} . || true"));
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs root")]
fn what_has_an_immutable_file_stays_whole_until_that_is_unlocked_as_the_report_says() {
    let [immutable, append_only] = if cfg!(target_os = "macos") {
        ["chflags uchg", "chflags uappnd"]
    } else {
        ["chattr +i", "chattr +a"]
    };
    let home = Home::new();
    let _flagged = Flagged(home.folder(""));
    home.write_config("[store.app]\nroot = '~/app'\nbucket.logs = { entries = '*', ttl = '1d' }\n[store.other]\nroot = '~/other'\nbucket.logs = { entries = '*', ttl = '1d' }");
    let logs =
        home.folder("app").write("file", "log").write("folder/inner", "log").write("plain", "log");
    let (built, sources) = (home.tree("built"), home.tree("sources"));
    let (other, closed) = (home.folder("other").write("log", "log"), home.tree("closed"));
    home.age(20);
    other.shell(&format!("{immutable} ."));
    closed.shell(&format!("{immutable} ."));
    built.shell(&format!("{immutable} node_modules/left-pad/index.js"));
    sources.shell(&format!("{immutable} package.json"));
    logs.shell(&format!("{immutable} file; {append_only} folder"));

    let receipt = home.assert_output_held(&built, "node_modules", "locked");
    assert!(!logs.has("plain") && sources.has("package.json"));
    let held = [
        built.join("node_modules"),
        sources.to_path_buf(),
        logs.join("file"),
        logs.join("folder"),
        other.join("log"),
        closed.join("target"),
    ];
    for path in &held {
        receipt.assert_reason(path, "locked");
        let release = receipt.item(path)["hold_details"][0]["release"].as_str().unwrap();
        home.folder("").shell(release.trim_start_matches("sudo "));
    }
    home.apply(&[]);
    assert!(held.iter().all(|path| !path.exists()));
}
