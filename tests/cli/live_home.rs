//! Measures what gleaner sees and frees in a home where the four real agents have worked.
#![cfg(target_os = "linux")]

use std::path::Path;

use gleaner_testkit::{Folder, succeed};

use crate::live::Agent;
use crate::support::{Home, assert_within};

const INSTALL: &str = "npm ci --offline --no-audit --no-fund; cargo build --offline -q";
const COMMIT: &str = "echo // > fix.js; git add fix.js; git commit -qm Fix";

/// What each agent does in its two untidy trees, after the install. It leaves two more as they are.
const UNTIDY: [(Agent, [&str; 2]); 4] = [
    (Agent::Claude, ["echo Plans > NOTES.md", "echo Started > dev.log"]),
    (Agent::Codex, [COMMIT, "cp target/debug/shop server"]),
    (Agent::Gemini, ["npm version --no-git-tag-version patch", "echo // >> src/main.rs"]),
    (Agent::Copilot, ["echo Plans > NOTES.md", COMMIT]),
];

fn du<'a>(home: &Home, folders: impl IntoIterator<Item = &'a Path>) -> u64 {
    let present: Vec<_> = folders.into_iter().filter(|folder| folder.exists()).collect();
    let listed = succeed(home.command("du").args(["-scB1", "/dev/null"]).args(present));
    listed.lines().last().unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

/// The sum of all items. A shared cache gives its size apart from what pruning it would free.
fn seen(home: &Home) -> u64 {
    let size = |item: &serde_json::Value| item["cache_bytes"].as_u64().or(item["bytes"].as_u64());
    home.scan(&[]).items().iter().filter_map(size).sum()
}

/// Makes the project depend on TypeScript and Yarn. There is no registry, so they are packed from where
/// `.ci/run` has installed them, and committed.
fn add_dependencies(home: &Home) {
    let builders = std::env::var_os("GLEANER_TEST_BUILDERS").expect("GLEANER_TEST_BUILDERS is set");
    let installed = std::env::split_paths(&builders).next().unwrap().join("..");
    let script = "export npm_config_cache=~/../npm npm_config_offline=true npm_config_audit=false
        mkdir vendor; npm pack --silent --ignore-scripts --pack-destination vendor $0/typescript $0/yarn
        npm install --silent --package-lock-only ./vendor/*.tgz
        printf 'server\\n*.log\\n' >> .gitignore; cargo generate-lockfile --offline -q";
    let mut shell = home.repository.command("sh");
    succeed(shell.envs(home.rust_variables()).args(["-ec", script]).arg(installed));
    home.repository.commit("Add dependencies");
}

#[test]
#[ignore = "needs root and the agents that .ci/run installs, and takes too long for CI"]
fn nearly_all_that_real_agents_leave_is_seen_and_idle_trees_are_freed() {
    let home = Home::new();
    home.repository.git(["worktree", "remove", "--force", home.ordinary.to_str().unwrap()]);
    add_dependencies(&home);
    let temp = home.temp();
    let all = || du(&home, [home.home(), &temp]);
    let (before, seen_before) = (all(), seen(&home));

    let mut trees: Vec<Folder> = Vec::new();
    for (agent, untidy) in UNTIDY {
        agent.settle_in(&home);
        for task in ["", ""].into_iter().chain(untidy) {
            let options = agent.in_a_worktree(&format!("task-{}", trees.len()));
            trees.push(agent.work(
                &home,
                &home.repository,
                &options,
                &format!("{INSTALL}; {task}"),
            ));
        }
    }
    let by_hand = home.repository.worktree("code/shop-review", Some("review"));
    trees.push(Agent::Claude.work(&home, &by_hand, "", INSTALL));
    assert!(
        trees
            .iter()
            .all(|tree| tree.join(".git").is_file() && tree.has("node_modules/typescript/lib"))
    );
    home.age(40);

    let in_trees = || du(&home, trees.iter().map(|tree| &**tree));
    let (full, in_full_trees) = (all(), in_trees());
    let (added, seen) = (full - before, seen(&home) - seen_before);
    let share = |part: u64, whole: u64| {
        format!("{part} bytes, {}.{:02}%", part * 100 / whole, part * 10_000 / whole % 100)
    };
    println!("{} trees; du: {added} bytes added, {in_full_trees} of them in trees", trees.len());
    println!("the items: {}", share(seen, added));

    // What the attic and the shelf take is not freed.
    let mut freed_in_trees = 0;
    for options in [&[][..], &["--shelve", "--all-trees"]] {
        home.run(&[&["apply", "--yes"], options].concat()).exits(0);
        let own = [".local/state/gleaner", ".local/share/gleaner"].map(|its| home.home().join(its));
        freed_in_trees = in_full_trees - in_trees() - du(&home, own.iter().map(|its| &**its));
        let left = trees.iter().filter(|tree| tree.has(".git")).count();
        println!("apply {options:?} leaves {left} trees, and has freed:");
        println!("  of all that was added: {}", share(full - all(), added));
        println!("  of what was in trees: {}", share(freed_in_trees, in_full_trees));
    }
    assert_within(seen, added, 1);
    assert!(freed_in_trees * 100 >= in_full_trees * 95);
    assert!(trees.iter().all(|tree| !tree.has(".git")));
    home.run_on(&["restore", "--no-rebuild"], &trees[2]).exits(0);
    assert_eq!(trees[2].read("NOTES.md"), "Plans\n");
}
