//! Environments and caches that lie outside the projects that run from them.

use std::path::Path;
use std::time::SystemTime;

use gleaner_testkit::Folder;

use crate::project_caches::hash;
use crate::support::Home;
use crate::workshop::Workshop;

/// As Pipenv makes it.
fn environment_of(home: &Home, project: &Path) -> Folder {
    let name = format!(".local/share/virtualenvs/app-{}", hash(&project.join("Pipfile")));
    let environment = home.folder(name).write(".project", project.to_str().unwrap());
    environment.folder("src");
    environment.write("pyvenv.cfg", "").write(".pipenv-redirect", "1:2:3")
}

#[test]
fn a_project_that_another_branch_or_a_stash_has_is_not_gone() {
    let home = Home::new();
    home.play(
        "mkdir dropped; echo > dropped/Pipfile; save; git rm -rq dropped; save
         git switch -q -c feature; mkdir -p services/api; echo > services/api/Pipfile; save; back
         mkdir draft; echo > draft/Pipfile; git stash -q -u",
    );
    let [on_a_branch, stashed, dropped] = ["services/api", "draft", "dropped"]
        .map(|project| environment_of(&home, &home.repository.join(project)));
    home.age(5);
    let receipt = home.apply(&[]);
    receipt.assert_reason(&on_a_branch, "linked");
    assert!(on_a_branch.exists() && stashed.exists() && !dropped.exists(), "{:#}", receipt.0);

    home.play("git branch -q -D feature; git stash clear");
    home.apply(&[]);
    assert!(!on_a_branch.exists() && !stashed.exists());
}

#[test]
fn a_pass_leaves_the_environment_of_a_project_that_went_a_moment_ago() {
    let home = Home::new();
    let [recloned, deleted] =
        ["work/app", "archive/app"].map(|project| environment_of(&home, &home.folder(project)));
    home.folder("archive").write("other", "").remove("app");
    home.folder("work").write("other", "");
    home.age(5);
    home.folder("work").remove("app");
    home.run(&["watch", "--once"]).exits(0);
    assert!(recloned.exists() && !deleted.exists());

    home.folder("work").date("", SystemTime::now() - std::time::Duration::from_hours(2));
    home.run(&["watch", "--once"]).exits(0);
    assert!(!recloned.exists());
}

#[test]
fn a_file_called_venv_holds_the_environment_that_it_names() {
    let home = Home::new();
    let [plain, deep, by_name, worked_in, orphan] = ["a", "b", "c", "d", "e"]
        .map(|old| environment_of(&home, &home.home().join("code").join(old)));
    let path = |environment: &Folder| format!("{}\n", environment.display());
    home.folder("my projects/renamed").write(".venv", path(&plain));
    home.tree("busy").write("services/python/api/.venv", path(&deep));
    home.repository.write(".venv", by_name.file_name().unwrap().as_encoded_bytes());
    worked_in.write("src/patched/setup.py", "");
    home.age(5);
    let receipt = home.apply(&[]);
    for environment in [&plain, &deep, &by_name] {
        receipt.assert_reason(environment, "linked");
    }
    assert!(worked_in.has("src/patched") && !orphan.exists());
}

#[test]
#[ignore = "needs the tools that .ci/run installs"]
fn the_real_pipenvs_environment_goes_with_its_project_and_outlives_a_renaming() {
    let shop = Workshop::new();
    // Without a Pipfile it starts a pyproject.toml, and names the environment after that.
    shop.shell(
        "cd; mkdir gone modern renamed; : > gone/Pipfile; : > renamed/Pipfile
         for name in gone modern renamed; do (cd $name; pipenv install); done
         rm -r gone modern; mv renamed app",
    );
    shop.home.age(5);
    shop.home.apply(&[]);
    let left = shop.home.folder(".local/share/virtualenvs").shell("echo *");
    assert!(left.starts_with("renamed-") && !left.contains(' '), "{left}");
    assert!(
        shop.shell("cd ~/app; pipenv run python -c 'import sys; print(sys.prefix)'")
            .ends_with(&left)
    );
}

#[test]
#[ignore = "needs the tools that .ci/run installs"]
fn a_project_that_runs_from_the_real_yarns_cache_holds_it() {
    let shop = Workshop::new();
    let package = shop.packages.folder("used").write("index.js", "console.log('runs')");
    package.write("package.json", r#"{"name": "used", "version": "1.0.0"}"#);
    let project = shop.home.folder("my projects/app");
    project.write("package.json", r#"{"installConfig": {"pnp": true}}"#);
    shop.shell(
        "cd $PACKAGES; npm pack --cache ~/../packing ./used
         cd ~/my*/app; yarn add --offline file:$PACKAGES/used-1.0.0.tgz",
    );
    let cache = shop.home.folder(".cache/yarn");
    let prune = || shop.run_after("", "apply --caches --yes --json").exits(0).json();
    prune().assert_reason(&cache, "linked");
    assert_eq!(project.shell("node -r ./.pnp.js -e 'require(\"used\")'"), "runs");
    assert!(!shop.home.ordinary.has("target"));

    project.remove(".pnp.js");
    prune().assert_outcome(&cache, "pruned", "");
}
