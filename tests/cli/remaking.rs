//! A folder that is known by its name goes only if something can make it again.

use gleaner_testkit::Folder;

use crate::hooks::{claude, hook};
use crate::support::Home;

fn tree(home: &Home) -> Folder {
    home.tree("remade").write(".gitignore", "node_modules\ntarget\ndist\nbuild\nbin\nobj\n")
}

fn with_files(folder: &Folder, files: &str) -> Folder {
    files.split_whitespace().for_each(|file| drop(folder.write(file, "content")));
    folder.clone()
}

/// What a package's `package.json` has, its files, and whether its `dist` goes.
const PACKAGES: [(&str, &str, &str, bool); 12] = [
    ("vendor/chart", r#""main": "dist/a.js""#, "README.md dist/a.js dist/a.d.ts", false),
    ("vendor/unbuilt", "", "src/a.ts dist/a.js dist/a.js.map", false),
    ("vendor/mapped", r#""scripts": {"build": "tsc"}"#, "tsconfig.json dist/a.js.map", false),
    (
        "vendor/published",
        r#""scripts": {"build": "rollup -c"}, "files": ["dist", "auto"]"#,
        "LICENSE rollup.config.js auto/a.js dist/a.js",
        false,
    ),
    (
        "vendor/exported",
        r#""scripts": {"build": "tsc"}, "exports": {".": {"import": "./dist/a.js"}}"#,
        "dist/a.js",
        false,
    ),
    ("packages/sourceless", "", "dist/a.js dist/a.d.ts", false),
    ("turbo/packages/unbuilt", "", "src/a.ts dist/a.js dist/a.d.ts", false),
    ("packages/member", "", "src/a.ts dist/a.js dist/a.d.ts", true),
    ("own", r#""scripts": {"build": "tsc"}, "files": ["dist", "src"]"#, "src/a.ts dist/a.js", true),
    ("flat", r#""scripts": {"build": "tsc"}, "main": "dist/a.js""#, "a.ts dist/a.js.map", true),
    ("compiled", r#""scripts": {"compile": "tsc"}"#, "src/a.ts dist/a.js", true),
    ("beside", r#""scripts": {"build": "tsc -p ../own"}, "main": "dist/a.js""#, "dist/a.js", true),
];

#[test]
fn a_build_with_no_sources_or_no_script_is_no_output_and_keeps_its_tree() {
    let home = Home::new();
    let tree = tree(&home);
    for (root, build) in [("", "tsc -b"), ("turbo", "turbo run build && pnpm -r build")] {
        let package =
            format!(r#"{{"workspaces": ["packages/*"], "scripts": {{"build": "{build}"}}}}"#);
        tree.folder(root).write("package.json", package);
    }
    for (folder, keys, files, _) in PACKAGES {
        with_files(&tree.folder(folder), files).write("package.json", format!("{{{keys}}}"));
    }
    tree.commit("Add packages");
    home.age(40);
    let receipt = home.apply(&[]);
    receipt.assert_reason(&tree, "unsaved");
    for (folder, .., goes) in PACKAGES {
        let dist = tree.join(folder).join("dist");
        assert_eq!((receipt.find(&dist).is_some(), !dist.exists()), (goes, goes), "{folder}");
    }
    assert_eq!(
        receipt.item(tree.join("compiled/dist"))["rebuild"][0],
        "npm run --if-present compile"
    );
}

#[test]
fn what_other_tools_compiled_stays_once_its_sources_are_gone() {
    let home = Home::new();
    let tree = tree(&home);
    let maven = "target/maven-status/maven-compiler-plugin/compile/default-compile/inputFiles.lst";
    let cases = [
        ("pom.xml", maven, "src/main/java/A.java"),
        ("build.gradle", "build/tmp/compileJava/previous-compilation-data.bin", "src/A.java"),
        ("A.csproj", "bin/Release/net8.0/A.deps.json bin/Release/net8.0/A.dll", "A.cs"),
        ("CMakeLists.txt", "build/CMakeCache.txt build/CMakeFiles/a.dir/a.c.o", "a.c"),
        ("setup.py", "build/lib/a/__init__.py build/lib/a/core.py", "a/core.py"),
    ];
    for (project, built, source) in cases {
        with_files(
            &tree.folder(format!("bare/{project}")),
            &format!("{project} README.md {built}"),
        );
        with_files(
            &tree.folder(format!("whole/{project}")),
            &format!("{project} {source} {built}"),
        );
    }
    for (folder, wheel) in [("bare/wheels", "torch"), ("whole/wheels", "my_shop")] {
        with_files(&tree.folder(folder), &format!("dist/{wheel}-1.0-py3-none-any.whl"))
            .write("pyproject.toml", "[project]\nname = 'my-shop'");
    }
    home.age(5);
    let before = tree.folder("bare").snapshot();
    assert_eq!(home.apply(&[]).going_under(&tree.join("whole")).len(), cases.len() + 1);
    before.assert_same(&tree.folder("bare").snapshot());
}

/// The tree's wrapper says where it was started, and builds what `projects` lists for that folder.
fn wrapper(tree: &Folder, name: &str, product: &str) {
    let build = format!("for it in $(cat projects); do mkdir -p $it/{product}; done");
    tree.script(name, &format!("echo \"${{PWD#{}}}/\" >> ~/started; {build}", tree.display()));
}

fn restored_from(home: &Home, tree: &Folder) -> String {
    home.age(5);
    home.apply(&[]);
    for output in ["node_modules", "target"] {
        home.run_on(&["restore", "--forget"], tree.join(output)).exits(0);
    }
    home.run_on(&["restore"], tree).exits(0);
    home.folder("").shell("sort started | xargs")
}

#[test]
fn a_maven_project_is_built_from_the_highest_pom_that_leads_to_it() {
    let home = Home::new();
    let tree = tree(&home);
    wrapper(&tree, "mvnw", "target/classes");
    let pom = "<modules><module>api</module> <module> libs/deep/pom.xml </module>
        <!-- <module>retired</module> --></modules>
        <profiles><profile><id>extra</id><modules><module>extra</module></modules></profile></profiles>";
    tree.write("pom.xml", pom).write("projects", "api libs/deep/core");
    tree.write("libs/deep/pom.xml", "<modules><module>core</module></modules>");
    let projects = ["api", "libs/deep/core", "retired", "extra", "api/example"];
    for project in projects {
        with_files(&tree.folder(project), "pom.xml target/classes/A.class").write("projects", ".");
    }
    assert_eq!(restored_from(&home, &tree), "/ /api/example/ /extra/ /retired/");
    assert!(projects.iter().all(|project| tree.folder(project).has("target/classes")));
}

#[test]
fn a_gradle_project_is_built_where_its_settings_are_or_kept() {
    let home = Home::new();
    let tree = tree(&home);
    wrapper(&tree, "gradlew", "build/classes/java/main");
    tree.write("settings.gradle", "include 'app', ':libs:core'\n// include 'retired'");
    tree.write("projects", "app libs/core buildSrc").write("own/settings.gradle.kts", "");
    for project in ["app", "libs/core", "buildSrc", "own", "retired", "samples/app"] {
        with_files(&tree.folder(project), "build.gradle build/classes/java/main/A.class")
            .write("projects", ".");
    }
    tree.write("build/reports/problems/problems-report.html", "");
    assert_eq!(restored_from(&home, &tree), "/ /own/");
    home.age(5);
    let report = home.scan(&[]);
    for project in ["retired", "samples/app"] {
        report.assert_reason(tree.join(project).join("build"), "precious");
        assert!(tree.folder(project).has("build/classes/java/main/A.class"));
    }
}

#[test]
fn a_jar_that_the_rebuild_leaves_out_is_named_and_a_new_version_is_no_difference() {
    let home = Home::new();
    let tree = tree(&home);
    let app = with_files(
        &tree.folder("app"),
        "build.gradle build/libs/app-1.0.jar build/libs/app-1.0-all.jar",
    );
    app.script("gradlew", "mkdir -p build/libs; touch build/libs/app-1.1-SNAPSHOT.jar");
    home.age(5);
    home.apply(&[]);
    home.run_on(&["restore"], app.join("build"))
        .complains(1, "was: libs/app-1.0-all.jar is missing\n");
}

#[test]
fn a_crate_that_cargo_refuses_to_build_keeps_its_target() {
    let home = Home::new();
    let tree = tree(&home).remove("src");
    tree.write("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nexclude = ['excluded']");
    let crates = [
        ("crates/member", "[dependencies]\nneeded.path = '../../needed'"),
        ("needed", ""),
        ("excluded", ""),
        ("own", "[workspace]"),
        ("forgotten", ""),
    ];
    for (folder, rest) in crates {
        let name = folder.trim_start_matches("crates/");
        let manifest = format!("[package]\nname = '{name}'\nedition = '2021'\n{rest}");
        tree.folder(folder).write("Cargo.toml", manifest).write("src/lib.rs", "");
        tree.folder(folder).folder("target").as_cargo_target();
    }
    let builds = crates.map(|(folder, _)| {
        let mut cargo = tree.folder(folder).command("cargo");
        cargo.envs(home.rust_variables()).args(["generate-lockfile", "--offline"]);
        cargo.output().unwrap().status.success()
    });
    assert_eq!(builds, [true, true, true, true, false]);
    home.age(5);
    home.apply(&[]).assert_reason(tree.join("forgotten/target"), "precious");
    assert_eq!(crates.map(|(folder, _)| !tree.folder(folder).has("target")), builds);
}

#[test]
fn a_package_that_no_workspace_lists_is_installed_in_its_own_folder() {
    let home = Home::new();
    let tree = tree(&home).write("package.json", r#"{"workspaces": ["packages/*"]}"#);
    for package in ["packages/member", "apart"] {
        tree.folder(package).write("package.json", "{}").write("node_modules/a/package.json", "{}");
    }
    home.age(5);
    let receipt = home.apply(&[]);
    let rebuild =
        |package: &str| &receipt.item(tree.join(package).join("node_modules"))["rebuild"][0];
    assert_eq!(rebuild("packages/member"), "npm ci");
    assert_eq!(rebuild("apart"), "npm install --no-package-lock");
}

#[test]
fn a_tree_that_would_run_with_the_main_checkouts_packages_is_told_so() {
    let home = Home::new();
    home.repository.with_outputs().write(".venv/pyvenv.cfg", "");
    let tree = home.repository.finished_worktree("code/shop/.claude/worktrees/inside");
    tree.write("requirements.txt", "").write(".venv/pyvenv.cfg", "");
    home.age(5);
    home.put_off_passes();
    let said_of = |tree: &Folder| {
        let why = home.run_on(&["why"], tree).exits(0).stdout;
        let json = home.run_on(&["why", "--json"], tree).exits(0).json()["reclaimed"].to_string();
        [why, json, hook(&home, "start", claude("one", tree)).stdout]
    };
    let warnings = |text: &str| {
        let of = |words: &str, folder: &str| {
            let paths = ["~/code/shop".into(), home.repository.display().to_string()];
            paths
                .iter()
                .map(|it| text.matches(&format!("{words} {it}/{folder},")).count())
                .sum::<usize>()
        };
        [of("Node loads packages from", "node_modules"), of("uv pip reads and changes", ".venv")]
    };

    let receipt = home.run(&["apply", "--yes"]).exits(0).stdout;
    assert!(!home.ordinary.has("node_modules"));
    for text in [receipt].iter().chain(&said_of(&tree)) {
        assert_eq!(warnings(text), [1, 1], "{text}");
    }
    tree.with_outputs();
    home.repository.remove(".venv");
    for text in said_of(&tree).iter().chain(&said_of(&home.ordinary)) {
        assert!(!text.contains("not this tree's"), "{text}");
    }
}
