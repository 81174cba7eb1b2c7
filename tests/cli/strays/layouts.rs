//! What each built-in rule takes for a stray, in folders laid out as their tools document them.

use std::time::{Duration, SystemTime};

use gleaner_testkit::DAY;

use super::shelved;
use crate::support::Home;

const BUILDS: &str = r#"{"scripts": {"build": "tsc"}}"#;

/// The file beside the output, the output, what its tool made, and the strays.
const ROWS: &[(&str, &str, &str, &str)] = &[
    (
        "package.json",
        "node_modules",
        ".package-lock.json a/package.json a/README.md a/node_modules/b/x.txt .bin/a .cache/x/y.json .prisma/client/index.js .vite/deps/a.js",
        "notes.md .mine/a mine/plan.md .bin/run.sh",
    ),
    (
        "package.json",
        "dist",
        "index.js index.js.map index.html assets/logo-a1B2c3D4.png data.json",
        "NOTES.md notes.txt deep/bench.py",
    ),
    ("package.json", ".next", "BUILD_ID build-manifest.json server/app/page.json", "notes.md"),
    (
        "package.json",
        "coverage",
        "lcov.info coverage-final.json lcov-report/favicon.png src/a.js.html",
        "gaps.md",
    ),
    (
        "Cargo.toml",
        "target",
        ".rustc_info.json debug/.fingerprint/a-1/bin-my-tool debug/my-tool debug/my-tool.d debug/build/a-1/out/x.txt doc/a/index.html criterion/a/new/sample.json rust-analyzer/flycheck0/stdout tmp/a/b.md wasm32-wasip1/CACHEDIR.TAG wasm32-wasip1/release/a.wasm",
        "findings.md doc/design-overview.md tmp/repro.rs scratch/a debug/my-tool.old debug/baseline debug/deps/why.md debug/old/my-tool criterion/summary.md wasm32-wasip1/x",
    ),
    (
        "pyproject.toml",
        ".venv",
        "pyvenv.cfg bin/activate lib/python3.12/site-packages/a/x.so",
        "lib/notes.md tmp/notes.md log/run.log",
    ),
    ("a.py", "__pycache__", "a.cpython-312.pyc", "b.txt"),
    ("pyproject.toml", ".pytest_cache", "CACHEDIR.TAG README.md v/cache/lastfailed", "flaky.md"),
    (
        "pyproject.toml",
        ".tox",
        "py312/pyvenv.cfg py312/log/1-run.log .tmp/a",
        "plan.md py312/notes.md",
    ),
    ("setup.py", "build", "lib/a/__init__.py bdist.linux-x86_64/a", "bench.bin"),
    (
        "build.gradle",
        "build",
        "libs/a.jar reports/tests/a.json plugin/a.class",
        "heap.hprof plugin/notes.md",
    ),
    ("build.gradle", ".gradle", "vcs-1/gc.properties file-system.probe", "notes.txt"),
    (
        "pom.xml",
        "target",
        "maven-status/a.lst a.jar surefire-reports/a.txt classes/a.yml",
        "findings.md",
    ),
    (
        "a.csproj",
        "obj",
        "project.assets.json Debug/net9.0/a.csproj.FileListAbsolute.txt Debug/net9.0/a.dll",
        "Debug/net9.0/results.csv",
    ),
    (
        "Package.swift",
        ".build",
        "workspace-state.json debug.yaml arm64-apple-macosx/debug/description.json",
        "notes.md",
    ),
    ("Podfile", "Pods", "Manifest.lock A/README.md A/a.m", "notes.md"),
    ("a.xcodeproj/a", "DerivedData", "Build/Intermediates.noindex/a.json info.plist", "notes.md"),
    ("pubspec.yaml", ".dart_tool", "package_config.json flutter_build/a.json", "notes.md"),
    ("pubspec.yaml", "build", ".last_build_id web/version.json", "sizes.csv"),
    ("mix.exs", "deps", "a/.hex a/README.md", "notes.md"),
    ("mix.exs", "_build", "dev/lib/a/ebin/a.app dev/lib/a/priv/a.json", "dev/notes.md"),
    (
        "CMakeLists.txt",
        "build",
        "CMakeCache.txt CMakeFiles/log.txt sub/cmake_install.cmake sub/liba.a",
        "sub/notes.md",
    ),
    ("build.zig", ".zig-cache", "h/a.txt o/a/b.json", "notes.md"),
];

#[test]
fn each_rule_shelves_its_strays_and_nothing_that_its_tool_made() {
    let home = Home::new();
    let tree = home.tree("rows");
    let outputs: Vec<_> = ROWS.iter().map(|row| row.1).collect();
    tree.write(".gitignore", outputs.join("\n"));
    for (number, (beside, output, made, strays)) in ROWS.iter().enumerate() {
        for (name, files) in [("plain", (*made).to_owned()), ("mixed", format!("{made} {strays}"))]
        {
            let project =
                tree.folder(format!("{name}/{number}")).write(beside, BUILDS).write("src/a", "");
            for file in files.split(' ') {
                project.write(format!("{output}/{file}"), file);
            }
        }
    }
    tree.age(5);
    let receipt = home.apply(&[]);
    let mut expected = Vec::new();
    for (number, (_, output, _, strays)) in ROWS.iter().enumerate() {
        let [plain, mixed] =
            ["plain", "mixed"].map(|it| tree.join(format!("{it}/{number}/{output}")));
        receipt.assert_outcome(&plain, "removed", "");
        receipt.assert_outcome(&mixed, "removed", "");
        assert!(receipt.item(&plain)["strays"].is_null(), "{:#}", receipt.item(&plain));
        let item = receipt.item(&mixed);
        assert_eq!(item["strays"][0]["files"], strays.split(' ').count(), "{item:#}");
        expected.extend(strays.split(' '));
    }
    expected.sort_unstable();
    assert_eq!(shelved(&home), expected);
}

#[test]
fn a_copy_from_the_project_is_the_builds_and_a_file_from_after_the_build_is_not() {
    let home = Home::new();
    let tree = home.tree("site").write(".gitignore", "node_modules\ntarget\ndist\n");
    tree.write("package.json", BUILDS);
    for file in ["index.js", "index.js.map", "page.json", "result.json", "shot.png", "twin.md"] {
        tree.write(format!("dist/{file}"), file);
    }
    tree.write("public/guide.md", "one")
        .write("dist/guide.md", "one")
        .write("target/twin.md", "twin.md");
    tree.write("public/changed.md", "one").write("dist/changed.md", "two").age(6);
    tree.date("dist/result.json", SystemTime::now() - DAY * 5);
    home.apply(&[]);
    assert_eq!(shelved(&home), ["changed.md", "result.json", "twin.md", "twin.md"]);
}

#[test]
fn dates_that_were_set_in_any_order_make_no_strays() {
    let (start, mut random) = (SystemTime::now() - DAY * 9, fastrand::Rng::with_seed(3));
    for order in ["stamp first", "stamp amid", "shuffled"] {
        let home = Home::new();
        let tree = home.tree("dated").remove("node_modules");
        let mut files: Vec<_> =
            (0..60).map(|it| format!("node_modules/p{}/{}.js", it / 3, it % 3)).collect();
        for file in files.iter_mut().step_by(3) {
            *file = file.replace("0.js", "package.json");
        }
        let place = if order == "stamp first" { 0 } else { 30 };
        files.insert(place, "node_modules/.package-lock.json".into());
        for file in &files {
            tree.write(file, "{}");
        }
        tree.write("node_modules/mine.md", "mine").age(9);
        if order == "shuffled" {
            random.shuffle(&mut files);
        }
        for (step, file) in (0..).zip(&files) {
            tree.date(file, start + Duration::from_millis(30) * step);
        }
        home.apply(&[]);
        assert_eq!(shelved(&home), ["mine.md"], "{order}");
    }
}

#[test]
fn a_rule_of_the_users_has_strays_only_with_a_layout() {
    let home = Home::new();
    let rule =
        |name: &str| format!("[outputs.rule.{name}]\nfolder = '{name}'\nbeside = 'package.json'\n");
    let config = rule("bare") + &rule("known") + "layouts = ['gen']\n";
    home.write_config(&config);
    home.run(&["scan"]).complains(2, "there is no table outputs.layout.gen");
    home.write_config(&(config + "[outputs.layout.gen]\nmade = '*.gen'\n[outputs.layout.cargo-target]\nmade = '/site/'"));
    let tree =
        home.tree("own").write("bare/a.md", "").write("known/a.gen", "").write("known/b", "");
    tree.write("target/site/a.md", "").age(5);
    home.apply(&[]);
    assert!(!tree.has("bare") && !tree.has("known") && !tree.has("target"));
    assert_eq!(shelved(&home), ["b"]);
}

#[test]
fn a_later_build_does_not_hide_what_was_put_there_before_it() {
    let home = Home::new();
    let tree = home.tree("a").write(".gitignore", "dist\n").write("package.json", BUILDS);
    tree.write("dist/index.js.map", "").write("dist/index.js", "").write("dist/data.json", "built");
    tree.write("dist/results.json", "mine")
        .age(5)
        .date("dist/results.json", SystemTime::now() - DAY * 6);
    home.apply(&[]);
    let found = shelved(&home);
    assert!(found.len() == 1 && found[0].ends_with("results.json"), "{found:?}");
}
