//! What counts as an output.

use gleaner_testkit::Folder;

use crate::support::Home;

/// An empty tree in which git ignores `ignored`.
fn bare_tree(home: &Home, ignored: &str) -> Folder {
    let tree = home.repository.worktree(".codex/worktrees/mono/shop", None);
    tree.git(["rm", "-rq", "."]);
    tree.write(".gitignore", ignored).commit("Empty")
}

/// The files beside a folder, the folder, a file that its tool makes in it, and the rebuild.
const ECOSYSTEMS: [(&str, &str, &str, &str); 31] = [
    ("package.json package-lock.json", "node_modules", ".package-lock.json", "npm ci"),
    (
        "package.json pnpm-lock.yaml",
        "node_modules",
        ".modules.yaml",
        "pnpm install --frozen-lockfile",
    ),
    ("package.json yarn.lock", "node_modules", ".yarn-integrity", "yarn install --frozen-lockfile"),
    ("package.json bun.lock", "node_modules", "@a/b/package.json", "bun install --frozen-lockfile"),
    ("package.json", ".next", "BUILD_ID", "npm run --if-present build"),
    ("package.json", "dist", "x.js", "npm run --if-present build"),
    ("package.json", "out", "_next/x", "npm run --if-present build"),
    ("package.json", ".turbo", "turbo-build.log", ""),
    ("package.json", "coverage", "lcov.info", ""),
    ("Cargo.toml", "target", "release/.cargo-lock", "cargo build && cargo build --release"),
    ("pyproject.toml uv.lock", ".venv", "pyvenv.cfg", "uv sync --frozen"),
    (
        "requirements.txt",
        "venv",
        "pyvenv.cfg",
        "python3 -m venv venv && venv/bin/python -m pip install --requirement=requirements.txt",
    ),
    ("a.py", "__pycache__", "a.pyc", ""),
    ("pyproject.toml", ".mypy_cache", "CACHEDIR.TAG", ""),
    ("tox.ini", ".tox", "py312/pyvenv.cfg", ""),
    ("pyproject.toml", "dist", "shop-1.0-py3-none-any.whl", ""),
    ("build.gradle.kts gradlew", "build", "libs/x.jar", "./gradlew assemble"),
    ("settings.gradle", ".gradle", "8.5/fileHashes/x", ""),
    ("pom.xml", "target", "classes/x", "mvn package -DskipTests"),
    ("App.csproj", "obj", "project.assets.json", "dotnet build"),
    ("App.csproj", "bin", "Debug/net8.0/App.dll", "dotnet build"),
    ("Package.swift", ".build", "workspace-state.json", "swift build"),
    ("Podfile", "Pods", "Manifest.lock", "pod install"),
    ("App.xcodeproj/project.pbxproj", "DerivedData", "ModuleCache.noindex/x", ""),
    ("pubspec.yaml", ".dart_tool", "package_config.json", "dart pub get"),
    ("pubspec.yaml", "build", ".last_build_id", ""),
    ("mix.exs", "deps", "plug/.hex", "mix deps.get"),
    ("mix.exs", "_build", "dev/lib/plug/ebin/x", "mix compile"),
    ("CMakeLists.txt", "build", "CMakeCache.txt", "cmake -S . -B build && cmake --build build"),
    ("build.zig", ".zig-cache", "h/timestamp", "zig build"),
    ("build.zig", "zig-out", "bin/app", "zig build"),
];

const BUILDS: &str = r#"{"scripts": {"build": "tsc"}}"#;
const IGNORED: &str = "dist/\nbuild/\nout/\nobj/\nbin/\ndeps/\ntarget/\ncoverage/\nnode_modules/\n";

#[test]
fn no_rule_takes_a_folder_for_its_name_and_its_neighbour_alone() {
    let home = Home::new();
    let tree = bare_tree(&home, IGNORED);
    for (number, (beside, folder, ..)) in ECOSYSTEMS.iter().enumerate() {
        let project = tree.folder(number.to_string());
        project.folder(folder).write("results.txt", "mine").write("debug/plot.png", "mine");
        beside.split(' ').for_each(|file| drop(project.write(file, r#"{"build": "tsc"}"#)));
    }
    home.age(15);
    let before = tree.snapshot();
    assert_eq!(home.apply(&[]).going_under(&tree), [""; 0]);
    before.assert_same(&tree.snapshot());
}

#[test]
fn every_ecosystem_is_found_at_any_depth_with_its_rebuild() {
    let cases = ECOSYSTEMS;
    let home = Home::new();
    let tree = bare_tree(&home, IGNORED);
    for (number, (beside, folder, inside, _)) in cases.iter().enumerate() {
        let project =
            tree.folder(format!("apps/{number}/deep")).write(format!("{folder}/{inside}"), "built");
        beside.split(' ').for_each(|file| drop(project.write(file, "")));
        if *folder == "dist" && *beside == "package.json" {
            project.write("package.json", BUILDS);
        }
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
        tree.folder(project).write("package.json", BUILDS).write("dist/bundle.js", "");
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
        .write("build/node_modules/x/package.json", "");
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
        folder
            .write("package.json", "{}")
            .write("node_modules/.package-lock.json", "")
            .write("dist/x.js", "")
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
        "echo // >> src/main.rs; git stash -q; git tag wip stash; git stash drop -q",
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
    tree.write("g/package.json", builds)
        .write("g/out/analyse.js", "")
        .write("g/out/index.html", "");
    tree.write("h/package.json", builds).write("h/dist/app.js", "").write("h/dist/runs.csv", "");
    tree.write("i/package.json", builds).write("i/dist/app.js", "");
    tree.write("j/package.json", builds).write("j/out/app.js", "");
    tree.write("j/tsconfig.json", r#"{"compilerOptions": {"outDir": "./out"}}"#);
    tree.write("k/package.json", builds).write("k/dist/src/lib/a/x.js", "");
    tree.write("l/package.json", builds).write("l/dist/apps/team/web/browser/main.js", "");
    home.age(5);
    assert_eq!(home.apply(&[]).going_under(&tree), ["i/dist", "j/out", "k/dist", "l/dist"]);
}

#[test]
fn a_node_modules_that_no_installer_marked_goes_only_if_git_ignores_it() {
    let home = Home::new();
    let tree = bare_tree(&home, "/packages/*/node_modules\n");
    for project in ["fixture", "fuller", "installed", "packages/a", "packages/b", "packages/c"] {
        tree.folder(project).write("package.json", "{}");
    }
    tree.write("fixture/node_modules/fake/index.js", "");
    tree.write("fuller/node_modules/fake/package.json", "").write("fuller/node_modules/.bin/x", "");
    tree.write("installed/node_modules/.yarn-integrity", "");
    tree.write("packages/a/node_modules/dep/package.json", "");
    tree.symlink("packages/b/node_modules/@shop/a", "../../../a");
    tree.write("packages/c/node_modules/patched/index.js", "");
    home.age(5);
    assert_eq!(
        home.apply(&[]).going_under(&tree),
        ["installed/node_modules", "packages/a/node_modules", "packages/b/node_modules"]
    );
}

#[test]
fn state_and_work_hold_an_output_at_any_depth_but_a_packages_own_samples_do_not() {
    let home = Home::new();
    let android = |tree: Folder| tree.write("build.gradle", "").write(".gitignore", IGNORED);
    let held = [
        "target/infra/terraform.tfstate",
        "target/debug/build/a/out/terraform.tfstate",
        "target/infra/prod/site.tfstate",
        "target/certs/ca/root.key",
        "target/debug/run/.env",
        "target/db/data/PG_VERSION",
        "node_modules/infra/terraform.tfstate",
        "node_modules/.pnpm_patches/left-pad@1.0.0/index.js",
        "build/outputs/mapping/release/mapping.txt",
    ];
    let samples = [
        "target/debug/build/openssl-1a/out/test/server.pem",
        "target/llvm-cov-target/x86_64-unknown-linux-gnu/debug/build/o/out/k.pem",
        "node_modules/left-pad/test/.env",
        "node_modules/.pnpm/a@1/node_modules/a/test.key",
        "node_modules/.pnpm_patches/state.json",
        "build/resources/test/client.jks",
    ];
    let make = |(number, file): (usize, &&str)| {
        let tree = android(home.tree(&number.to_string())).write("build/libs/app.jar", "");
        tree.write(file, "").join(file.split('/').next().unwrap())
    };
    let outputs: Vec<_> = held.iter().chain(&samples).enumerate().map(make).collect();
    home.age(5);
    let receipt = home.apply(&[]);
    for (number, output) in outputs.iter().enumerate() {
        receipt.assert_reason(output, if number < held.len() { "precious" } else { "regenerable" });
        assert_eq!(output.exists(), number < held.len());
    }
}

#[test]
fn what_tells_a_tool_that_its_output_exists_goes_with_it_unless_it_is_kept() {
    let home = Home::new();
    let tree = bare_tree(&home, IGNORED);
    for project in ["plain", "tracked", "pinned", "held"] {
        tree.folder(project).write("package.json", BUILDS).write("tsconfig.tsbuildinfo", "{}");
        tree.folder(project).write("dist/index.js", "");
    }
    tree.write("plain/.cache/app.tsbuildinfo", "").write("held/dist/.env", "");
    tree.git(["add", "tracked/tsconfig.tsbuildinfo"]);
    let nested = tree.folder("tracked/.inner").write("a.tsbuildinfo", "");
    nested.shell("git init -q; git add .; git commit -qm Stamp");
    home.run_on(&["pin"], tree.join("pinned/tsconfig.tsbuildinfo")).exits(0);
    home.age(5);
    assert_eq!(home.apply(&[]).going_under(&tree), ["pinned/dist", "plain/dist", "tracked/dist"]);
    assert_eq!(
        tree.shell("find . -name '*.tsbuildinfo' | cut -d/ -f2 | sort | xargs"),
        "held pinned tracked tracked"
    );
}

#[test]
fn a_suffix_is_no_disk_image_but_the_content_is() {
    let home = Home::new();
    let others = ["photo.raw", "firmware.img", "counter.vhd"];
    let plain = others.map(|name| home.tree(name).fill(name, 3 << 20));
    let images = [
        "dd if=/dev/zero of=blank.raw bs=1 count=0 seek=8388608",
        r"dd if=/dev/zero of=mbr.img bs=510 count=1; printf '\125\252' >> mbr.img",
        r"dd if=/dev/zero of=ext.raw bs=1080 count=1; printf '\123\357' >> ext.raw",
    ];
    let held = images.iter().enumerate().map(|(number, script)| {
        let tree = home.tree(&number.to_string());
        tree.shell(script);
        tree
    });
    let held: Vec<_> = held.collect();
    home.age(5);
    let receipt = home.apply(&[]);
    for tree in &held {
        receipt.assert_reason(tree, "image-backed");
    }
    assert!(plain.iter().zip(others).all(|(tree, name)| !tree.has("target") && tree.has(name)));
}

#[test]
fn a_folder_that_a_project_only_names_is_not_one_that_it_builds() {
    let home = Home::new();
    let tree = bare_tree(&home, IGNORED);
    let cases = [
        ("run", r#""build": "node build/release.js""#, "build/release.js"),
        ("typed", r#""build": "node dist/release.js""#, "dist/release.js dist/release.d.ts"),
        ("unbuilt", r#""ship": "node dist/release.js""#, "dist/release.js"),
        (
            "results",
            r#""build": "tsc --outDir dist", "eval": "node eval.js --results out/""#,
            "out/index.html",
        ),
        ("scriptless", "", "dist/index.html dist/notes.md"),
        ("part", r#""build": "esbuild --outfile=build/js/a.js""#, "build/js/a.js build/icon.psd"),
        ("hooks", r#""prepare": "husky", "ship": "node dist/release.js""#, "dist/release.js"),
        ("tidy", r#""build": "rimraf lib && node build/make.js""#, "build/make.js build/env.d.ts"),
        ("checks", r#""build": "tsc --noEmit""#, "dist/index.html dist/notes.md"),
        ("mode", r#""build": "node build/make.js --mode clean""#, "build/make.js build/env.d.ts"),
        ("report", r#""build": "tsc", "eval": "node eval.js --output out""#, "out/index.html"),
        ("deep", r#""build": "tsc --outDir out""#, "out/a.js out/run1/results.csv"),
        ("built", r#""build": "tsc --outDir build && node build/a.js""#, "build/a.js"),
        (
            "site",
            r#""build": "vite build", "start": "node dist/a.js""#,
            "dist/a.js dist/data/a.csv",
        ),
    ];
    for (name, scripts, files) in cases {
        let project =
            tree.folder(name).write("package.json", format!(r#"{{"scripts": {{{scripts}}}}}"#));
        files.split(' ').for_each(|file| drop(project.write(file, "")));
    }
    let named = "[project]\nname = 'My-Shop'";
    tree.write("data/pyproject.toml", named).write("data/dist/customer-data-2025.03.tar.gz", "");
    tree.write("sdist/pyproject.toml", named).write("sdist/dist/my_shop-1.0.tar.gz", "");
    tree.write("setup/setup.py", "setup(name='shop')").write("setup/dist/shop-1.0.tar.gz", "");
    home.age(5);
    assert_eq!(
        home.apply(&[]).going_under(&tree),
        ["built/build", "sdist/dist", "setup/dist", "site/dist"]
    );
}
