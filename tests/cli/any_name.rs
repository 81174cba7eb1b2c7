//! Outputs that are known by their tool's marks, whatever they are called.

use gleaner_testkit::{Folder, succeed};

use crate::support::Home;

fn as_uv_cache(folder: &Folder) -> Folder {
    folder
        .write("CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55")
        .write(".gitignore", "*")
        .write("sdists-v9/.git", "")
        .fill("archive-v0/Xk3/requests/cacert.pem", 50_000)
}

#[test]
fn a_real_cargo_target_in_the_temp_folder_goes_under_any_name() {
    let home = Home::new();
    // Cargo tags only the one that it has to make.
    let (made, given) = (home.temp().join("t190-target"), home.temp().folder("tmp.Xk3Zq9"));
    for target in [&*made, &given] {
        let mut cargo = home.repository.command("cargo");
        succeed(
            cargo
                .envs(home.rust_variables())
                .args(["build", "--offline", "--target-dir"])
                .arg(target),
        );
    }
    home.age(5);
    let receipt = home.assert_takes(&home.temp(), &["t190-target", "tmp.Xk3Zq9"], &[]);
    assert_eq!(receipt.item(&made)["kind"], "output");
    assert_eq!(home.temp().shell("ls -A"), "");
}

#[test]
fn only_what_the_marks_cover_goes() {
    let home = Home::new();
    let temp = home.temp();
    let target = |name: &str| temp.folder(name).as_cargo_target();
    target("noted")
        .write("findings.md", "mine")
        .write("doc/plan.md", "mine")
        .write("tmp/results", "mine");
    target("working").write("tmp/results", "mine");
    target("tested").folder("tmp");
    target("wallet").write("deploy/app-keypair.json", "[1]");
    let building = target("building");
    temp.write("named-target/debug/notes", "mine")
        .write("tagged/CACHEDIR.TAG", "")
        .write("tagged/debug/a", "");
    temp.write("hollow/.rustc_info.json", "{}").write("hollow/tmp/results", "mine");
    target("../elsewhere");
    temp.symlink("linked", "../elsewhere");
    home.age(5);
    target("today");
    let lock = std::fs::File::open(building.join("debug/.cargo-lock")).unwrap();
    lock.lock().unwrap();
    let staying = [
        "noted/findings.md",
        "noted/doc/plan.md",
        "noted/tmp/results",
        "working/tmp/results",
        "wallet/debug",
        "wallet/deploy/app-keypair.json",
        "building/debug",
        "named-target/debug/notes",
        "tagged/debug/a",
        "hollow/tmp/results",
        "linked/debug",
        "today/debug",
    ];
    let receipt = home.assert_takes(&temp, &["noted/debug", "working/debug", "tested"], &staying);
    receipt.assert_reason(temp.join("wallet"), "precious");
    receipt.assert_reason(&building, "in-use");
}

#[test]
fn caches_under_other_names_go_from_a_tree_and_do_not_keep_it() {
    let home = Home::new();
    let (tree, clean) = (home.tree("a"), home.tree("b"));
    for tree in [&tree, &clean] {
        as_uv_cache(&tree.folder(".uv-cache"));
        tree.folder("target-worktree").as_cargo_target();
        tree.write(".npm/_cacache/content-v2/a", "").write(".npm/_cacache/index-v5/a", "");
        tree.write(".gocache/README", "")
            .write(".gocache/trim.txt", "")
            .write(".gocache/00/a", "")
            .folder(".gocache/ff");
    }
    as_uv_cache(&tree.folder("work")).write("report.md", "mine").write("plots-v2/a.png", "mine");
    as_uv_cache(&tree.folder("cloned")).folder("sdists-v9/app").git(["init", "--quiet"]);
    tree.write("target-audience/debug/personas.md", "mine").folder("fixture").as_cargo_target();
    tree.git(["add", "fixture"]);
    home.age(20);
    let staying = [
        "work/report.md",
        "work/plots-v2/a.png",
        "target-audience/debug/personas.md",
        "fixture/debug/deps",
        "cloned",
    ];
    let receipt =
        home.assert_takes(&tree, &[".uv-cache", "target-worktree", ".npm", ".gocache"], &staying);
    assert!(receipt.find(tree.join("fixture")).is_none() && !clean.exists());
}

#[test]
fn a_target_or_a_cache_that_something_links_to_stays() {
    let home = Home::new();
    for name in ["shared", "spare"] {
        home.temp().folder(name).as_cargo_target();
    }
    let package = as_uv_cache(&home.temp().folder("uv")).join("archive-v0/Xk3/requests/cacert.pem");
    home.folder(".virtualenvs/a/lib/python3.12/site-packages")
        .symlink("a-1.dist-info/METADATA", package);
    let shared = home.temp().folder("packages").with_projects().with_outputs();
    home.temp().folder("app").with_projects().symlink("node_modules", shared.join("node_modules"));
    home.repository.symlink("target", home.temp().join("shared"));
    home.age(5);
    home.assert_takes(&home.temp(), &["spare"], &["shared/debug", "uv", "packages/node_modules"])
        .assert_reason(home.temp().join("shared"), "linked");
}
