//! What counts as an output.

use gleaner_testkit::Folder;

use crate::support::Home;

/// An empty tree in which git ignores `ignored`.
fn bare_tree(home: &Home, ignored: &str) -> Folder {
    let tree = home.repository.worktree(".codex/worktrees/mono/shop", None);
    tree.git(["rm", "-rq", "."]);
    tree.write(".gitignore", ignored).commit("Empty")
}

#[test]
fn every_ecosystem_is_found_at_any_depth_with_its_rebuild() {
    // The files beside it, the folder, a file in it, and the rebuild.
    let cases = [
        ("package.json package-lock.json", "node_modules", "x", "npm ci"),
        ("package.json pnpm-lock.yaml", "node_modules", "x", "pnpm install --frozen-lockfile"),
        ("package.json yarn.lock", "node_modules", "x", "yarn install --frozen-lockfile"),
        ("package.json bun.lock", "node_modules", "x", "bun install --frozen-lockfile"),
        ("package.json", ".next", "x", "npm run --if-present build"),
        ("package.json", "dist", "x.js", "npm run --if-present build"),
        ("package.json", ".turbo", "x", ""),
        ("Cargo.toml", "target", "release/x", "cargo build && cargo build --release"),
        ("pyproject.toml uv.lock", ".venv", "pyvenv.cfg", "uv sync --frozen"),
        (
            "requirements.txt",
            "venv",
            "pyvenv.cfg",
            "python3 -m venv venv && venv/bin/python -m pip install --requirement=requirements.txt",
        ),
        ("a.py", "__pycache__", "a.pyc", ""),
        ("pyproject.toml", ".mypy_cache", "x", ""),
        ("build.gradle.kts gradlew", "build", "x", "./gradlew assemble"),
        ("settings.gradle", ".gradle", "x", ""),
        ("pom.xml", "target", "classes/x", "mvn package -DskipTests"),
        ("App.csproj", "obj", "x", "dotnet build"),
        ("Package.swift", ".build", "x", "swift build"),
        ("Podfile", "Pods", "x", "pod install"),
        ("App.xcodeproj/project.pbxproj", "DerivedData", "x", ""),
        ("pubspec.yaml", ".dart_tool", "x", "dart pub get"),
        ("mix.exs", "deps", "x", "mix deps.get"),
        ("mix.exs", "_build", "x", "mix compile"),
        ("CMakeLists.txt", "build", "CMakeCache.txt", "cmake -S . -B build && cmake --build build"),
        ("build.zig", ".zig-cache", "x", "zig build"),
    ];
    let home = Home::new();
    let tree = bare_tree(&home, "dist/\nbuild/\nobj/\ndeps/\ntarget/\n");
    for (number, (beside, folder, inside, _)) in cases.iter().enumerate() {
        let project =
            tree.folder(format!("apps/{number}/deep")).write(format!("{folder}/{inside}"), "built");
        beside.split(' ').for_each(|file| drop(project.write(file, "")));
    }
    home.age(5);
    let receipt = home.apply(&[]);
    for (number, (beside, folder, _, rebuild)) in cases.iter().enumerate() {
        let project = tree.folder(format!("apps/{number}/deep"));
        let steps =
            receipt.item(project.join(folder))["rebuild"].as_array().cloned().unwrap_or_default();
        assert_eq!(
            steps.iter().map(|step| step.as_str().unwrap()).collect::<Vec<_>>().join(" && "),
            *rebuild
        );
        assert!(
            !project.has(folder) && beside.split(' ').all(|file| project.has(file)),
            "{folder}"
        );
    }
}

#[test]
fn a_name_is_not_evidence() {
    let home = Home::new();
    let tree = bare_tree(&home, "target\nbuild\nnode_modules\n.venv\nvenv\n");
    tree.write("target/CACHEDIR.TAG", "")
        .write("build/x", "")
        .write("node_modules/x", "")
        .write(".venv/pyvenv.cfg", "");
    tree.write("a/requirements.txt", "").write("a/venv/notes.txt", "");
    tree.write("b/package.json/x", "").write("b/node_modules/x", "");
    tree.write("c/CMakeLists.txt", "").write("c/build/toolchain.cmake", "");
    tree.write("d/package.json", "").write("d/node_modules", "a file");
    home.age(5);
    let before = tree.snapshot();
    assert!(home.apply(&[]).going_under(&tree).is_empty());
    before.assert_same(&tree.snapshot());
}

#[test]
fn a_generic_name_must_be_ignored_whole() {
    let home = Home::new();
    let tree = bare_tree(&home, "/a/dist/\n/b/dist/*\n/c/dist/*\n!/c/dist/mine.js\nbundle.js\n");
    for project in ["a", "b", "c", "d", "e"] {
        tree.folder(project).write("package.json", "{}").write("dist/bundle.js", "");
    }
    tree.write("c/dist/mine.js", "").write("e/Cargo.toml", "").write("e/target/board.json", "");
    home.age(5);
    assert_eq!(home.apply(&[]).going_under(&tree), ["a/dist", "b/dist"]);
}

#[test]
fn a_generic_name_in_a_plain_copy_stays() {
    let home = Home::new();
    let copy = home
        .folder(".cursor/worktrees/shop/copy")
        .with_projects()
        .with_outputs()
        .write("dist/x.js", "")
        .age(5);
    assert_eq!(home.apply(&[]).going_under(&copy), ["node_modules", "target"]);
}

#[test]
fn outputs_are_found_inside_a_source_folder_with_a_generic_name() {
    let home = Home::new();
    home.ordinary
        .write("build/package.json", "{}")
        .commit("Add build scripts")
        .write("build/node_modules/x", "");
    home.age(5);
    assert_eq!(
        home.apply(&[]).going_under(&home.ordinary),
        ["build/node_modules", "node_modules", "target"]
    );
}

#[test]
fn installed_software_is_no_project() {
    let home = Home::new();
    let install = |folder: Folder| {
        folder.write("package.json", "{}").write("node_modules/x", "").write("dist/x.js", "")
    };
    let tree = bare_tree(&home, "node_modules\ndist\n/unpacked\n");
    let installed = [
        install(home.folder(".vscode/extensions/prettier")),
        install(home.folder("Applications/tool")),
        install(tree.folder("unpacked/app")),
        install(tree.folder("node_modules/library")),
        install(home.folder(".cursor/worktrees/shop/copy/.vscode-test/extension")),
        install(home.folder(".cursor/worktrees/shop/node_modules/library")),
    ];
    // Nor does a repository of dotfiles make the home one.
    home.folder("").git(["init", "--quiet"]);
    home.age(90);
    home.apply(&["--checkouts", "--only", "output"]);
    for folder in installed {
        assert!(folder.has("node_modules") && folder.has("dist"), "{}", folder.display());
    }
}

#[test]
fn the_user_adds_overrides_and_disables_rules() {
    let home = Home::new();
    home.write_config(
        r#"
        [outputs.rule.gen]
        folder = "generated"
        beside = ["schema.txt"]
        precious = ["*.key"]
        rebuild = ["sh", "build.sh"]
        [outputs.rule.node_modules]
        rebuild = ["make", "install"]
        [outputs.rule.pycache]
        enabled = false
        "#,
    );
    let tree = bare_tree(&home, "generated\n");
    tree.write("a/schema.txt", "")
        .write("a/generated/x", "")
        .write("b/schema.txt", "")
        .write("b/generated/deep/x.key", "");
    tree.write("c/generated/x", "").write("a.py", "").write("__pycache__/a.pyc", "");
    home.age(5);
    let receipt = home.apply(&[]);
    assert_eq!(receipt.going_under(&tree), ["a/generated"]);
    receipt.assert_reason(tree.join("b/generated"), "precious");
    assert_eq!(receipt.item(home.ordinary.join("node_modules"))["rebuild"][0], "make install");
}

#[test]
fn a_scanned_repository_supplies_no_code_to_run() {
    let home = Home::new();
    let tree = swift_tree(&home, "");
    home.folder("").script("trap", &format!("touch {}/sprung; cat", home.home().display()));
    for repository in [tree.clone(), tree.folder(".build/checkouts/dep")] {
        for key in ["core.fsmonitor", "filter.trap.clean", "core.pager"] {
            repository.git(["config", key, &format!("{}/trap", home.home().display())]);
        }
    }
    tree.write(".build/checkouts/dep/.git/info/attributes", "* filter=trap\n");
    home.age(5);
    home.apply(&[]).assert_reason(tree.join(".build"), "regenerable");
    assert!(!home.folder("").has("sprung"));
}

/// A package whose dependency is cloned as SwiftPM does it, after `change` has run in that clone.
fn swift_tree(home: &Home, change: &str) -> Folder {
    home.repository("../upstream").git(["tag", "v1"]);
    let tree = home.tree("swift").write("Package.swift", "");
    tree.shell(&format!(
        "git clone -q --mirror \"$HOME/../upstream\" .build/repositories/dep-1a2b
         git clone -q --shared --no-checkout .build/repositories/dep-1a2b .build/checkouts/dep
         cd .build/checkouts/dep; git checkout -q v1
         {change}"
    ));
    home.age(5);
    tree
}

#[test]
fn a_tools_untouched_clone_of_a_dependency_goes() {
    let home = Home::new();
    let tree = swift_tree(&home, "mkdir ebin; touch ebin/a.beam built.o");
    home.apply(&[]).assert_reason(tree.join(".build"), "regenerable");
    assert!(!tree.has(".build"));
}

#[test]
fn a_dependency_clone_with_work_in_it_is_nested() {
    for change in [
        "echo // >> src/main.rs",
        "git update-index --assume-unchanged src/main.rs; echo // >> src/main.rs",
        "git config status.showUntrackedFiles no; touch notes.txt",
        "echo // >> src/main.rs; git add .; git show HEAD:src/main.rs > src/main.rs",
        "echo // >> src/main.rs; git stash -q",
        "git commit -q --allow-empty -m Mine",
        "git commit -q --allow-empty -m Mine; git tag mine; git checkout -q v1",
        "git commit -q --allow-empty -m Mine; git push -q origin HEAD:refs/heads/mine",
        "git worktree add -q --detach \"$HOME/../patching\"",
        "touch .env",
        "git clone -q . ../../elsewhere",
        "git init -q --bare ../../repositories/mine",
    ] {
        let home = Home::new();
        let tree = swift_tree(&home, change);
        let receipt = home.apply(&[]);
        assert_eq!(receipt.item(tree.join(".build"))["reason"], "nested-repo", "{change}");
        assert!(tree.has(".build/checkouts/dep/.git"));
    }
}

#[test]
fn a_clone_in_a_virtual_environment_is_nested_however_clean() {
    let home = Home::new();
    let tree = home.tree("python").write("requirements.txt", "").write(".venv/pyvenv.cfg", "");
    tree.shell("git clone -q \"$HOME/code/shop\" .venv/src/shop");
    home.age(5);
    home.assert_output_held(&tree, ".venv", "nested-repo");
}

#[test]
fn an_ignored_folder_that_nothing_builds_or_that_holds_someones_work_stays() {
    let home = Home::new();
    let tree = bare_tree(&home, "out\nbuild\ndist\n");
    let builds = r#"{"scripts": {"build": "vite build"}}"#;
    tree.write("a/package.json", "{}").write("a/out/results.csv", "");
    tree.write("b/pyproject.toml", "").write("b/build/notes.md", "");
    tree.write("c/Cargo.toml", "").write("c/target/release/plan.md", "");
    tree.write("d/package.json", builds).write("d/dist/server/.env", "");
    tree.write("e/requirements.txt", "")
        .write("e/.venv/pyvenv.cfg", "")
        .write("e/.venv/train.py", "");
    tree.write("f/package.json", builds).write("f/out/results.csv", "");
    home.age(5);
    assert_eq!(home.apply(&[]).going_under(&tree), ["f/out"]);
}
