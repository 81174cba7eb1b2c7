//! Outputs that lie outside the trees that they are built from.

use gleaner_testkit::{Folder, succeed};

use crate::cargo_project::{Project, units};
use crate::store_profiles::uuid;
use crate::support::{HOUR, Home};

const APPLY: &[&str] = &["apply", "--yes"];

#[test]
fn a_build_dir_for_each_workspace_follows_its_tree() {
    let project = Project::new();
    let (home, cargo) = (&project.home, project.home.folder(".cargo"));
    let setting = "build.build-dir = '{cargo-cache-home}/build/{workspace-path-hash}'\n";
    cargo.write("config.toml", setting.to_owned() + &cargo.read("config.toml"));
    let gone = home.repository.worktree(".codex/worktrees/gone/shop", None);
    let build = |tree: &Folder| {
        succeed(&mut project.command(tree, "check"));
        cargo.folder(cargo.shell("ls -dt build/*/* | head -1"))
    };
    let nested = home.repository.folder("services/api");
    nested.write("Cargo.toml", "[package]\nname = 'api'\n[workspace]").write("src/lib.rs", "");
    let [of_checkout, of_nested, of_gone, own] =
        [&home.repository, &nested, &gone, &project.tree].map(build);
    home.repository.git(["worktree", "remove", "--force", gone.to_str().unwrap()]);
    project.cargo("update leaf");
    project.cargo("check");
    home.folder("..").let_pass(96 * HOUR);

    let shell = project.tree.occupy("");
    let receipt = project.gleaner(APPLY);
    receipt.assert_reason(&own, "linked");
    assert!(of_gone.exists() && of_checkout.exists());
    assert_eq!(units(&own, "leaf"), 3);
    project.assert_fresh(&["check"]);

    drop(shell);
    home.folder("..").let_pass(96 * HOUR);
    project.gleaner(APPLY);
    assert!(!own.exists() && of_checkout.exists() && of_nested.exists());
    project.gleaner(&["apply", "--yes", "--checkouts", "--older-than", "1d"]);
    assert!(!of_checkout.exists() && !of_gone.exists());
}

#[test]
fn a_target_dir_for_all_projects_counts_as_a_main_checkouts_and_has_no_dead_files() {
    let mut project = Project::new();
    let shared = project.home.folder("").join(".cache/all/my/targets");
    project.variables.push(("CARGO_TARGET_DIR", shared.display().to_string()));
    for step in ["check", "update leaf", "check"] {
        project.cargo(step);
    }
    project.home.folder("..").let_pass(96 * HOUR);
    project.gleaner(&["apply", "--yes", "--trim"]);
    assert_eq!(units(&project.home.folder(&shared), "leaf"), 6);
    project.gleaner(&["apply", "--yes", "--checkouts", "--older-than", "1d"]);
    assert!(!shared.exists());
}

#[test]
fn a_marked_output_goes_from_a_tools_folder_but_not_from_installed_software_or_a_backup() {
    let home = Home::new();
    let scratch = |id| {
        let user = gleaner_fs::current_user();
        format!("../tmp/claude-{user}/-code-shop/{}/scratchpad", uuid(id))
    };
    let going = [
        ".codex/.tmp/t190",
        ".cache/review-target",
        &(scratch(1) + "/target"),
        "scratch/of-gone-tree",
    ];
    let staying = [
        ".claude/skills/lint/bin",
        ".cache/of-a-project",
        ".claude/plugins/own/target",
        "backup/target",
        &(scratch(2) + "/target"),
    ];
    let [going, staying] = [&going[..], &staying]
        .map(|all| all.iter().map(|it| home.folder(it).as_cargo_target()).collect::<Vec<_>>());
    home.folder(".claude/plugins/own").write("Cargo.toml", "");
    let source =
        home.folder(".claude/skills/lint").write("SKILL.md", "").write("../../../src/a.rs", "");
    staying[1].write(
        "debug/shop.d",
        format!("shop: {}\n", source.join("../../../src/a.rs").canonicalize().unwrap().display()),
    );
    going[3].write("debug/shop.d", format!("shop: {}/gone/src/main.rs\n", home.home().display()));
    let notes = home.folder(scratch(1)).write("notes.md", "mine");
    home.age(5);
    home.temp().age(5);
    home.run_on(&["session", "start", "--id", &uuid(2), "--tree"], &home.repository).exits(0);
    home.apply(&[]);
    let wrong: Vec<_> = going
        .iter()
        .filter(|it| it.exists())
        .chain(staying.iter().filter(|it| !it.has("debug")))
        .map(|it| it.display())
        .collect();
    assert!(wrong.is_empty() && notes.has("notes.md"), "{wrong:?}");
}

#[test]
fn the_compilers_caches_are_shown_and_never_touched() {
    let home = Home::new();
    let caches = ["sccache", "ccache", "mbx"]
        .map(|name| home.folder(".cache").folder(name).fill("a/b/object", 2_000_000).age(400));
    let receipt = home.apply(&["--caches", "--free", "1GB"]);
    for cache in caches {
        receipt.assert_reason(&cache, "unsupported");
        assert!(cache.has("a/b/object"));
    }
}

#[test]
fn an_output_stays_unless_it_is_known_that_its_project_is_gone() {
    let home = Home::new();
    let target = |name: &str| {
        let list = format!("shop: {}/{name}/app/src/main.rs\n", home.home().display());
        home.folder(format!("scratch/{name}")).as_cargo_target().write("debug/shop.d", list)
    };
    let [gone, closed, away] = ["gone", "closed", "away"].map(target);
    let unread = home.folder(".codex/.tmp/t1").as_cargo_target().write("debug/shop.d", "");
    home.folder("closed").write("app/src/main.rs", "");
    home.folder("").symlink("away", "/media/none");
    home.age(5);
    home.drop_privileges();
    home.folder("").chmod("closed", 0o000).chmod(unread.join("debug/shop.d"), 0o000);

    for (file, text) in [("config.toml", "[build"), ("config", "build.target-dir = 'scratch/gone'")]
    {
        let cargo = home.folder(".cargo").write(file, text);
        home.repository.write("Cargo.lock", "");
        let ran = home.run(&["apply", "--yes"]).exits(0);
        assert!(gone.has("debug"), "{file}");
        assert_eq!(ran.stderr.contains("cannot understand"), file == "config.toml");
        cargo.remove(file);
    }
    home.run(&["apply", "--yes"]).exits(0);
    assert_eq!([gone, closed, away, unread].map(|it| it.has("debug")), [false, true, true, true]);
    home.folder("").chmod("closed", 0o700);
}
