//! Strays in what the real npm, pnpm, Yarn and tsc make.

use gleaner_testkit::AllOfSome;

use super::shelved;
use crate::workshop::Workshop;

/// A project with a plain package, one that builds itself, and one to be added later.
fn project(shop: &Workshop) {
    let script =
        r#", "scripts": {"postinstall": "mkdir -p build; echo 1 > build/a.o; echo 2 > made.js"}"#;
    for (name, rest) in
        [("pad", r#", "bin": {"pad": "cli.js"}"#), ("native", script), ("later", "")]
    {
        let package = format!(r#"{{"name": "{name}", "version": "1.0.0"{rest}}}"#);
        let source = shop.packages.folder("package").write("package.json", package);
        source.write("index.js", format!("exports.name = '{name}'\n")).write("README.md", name);
        source.write("cli.js", "#!/usr/bin/env node\r\n").write(".gitignore", name);
        shop.packages.shell(&format!("tar czf {name}.tgz package"));
    }
    let file = |name: &str| format!("\"{name}\": \"file:{}/{name}.tgz\"", shop.packages.display());
    let root = format!(
        r#"{{"name": "shop", "dependencies": {{{}, {}}}, "pnpm": {{"onlyBuiltDependencies": ["native"]}}}}"#,
        file("pad"),
        file("native")
    );
    shop.tree
        .write("package.json", root)
        .write(".yarnrc.yml", "nodeLinker: node-modules\nenableScripts: true\n");
}

/// What tools write while a project is run.
const RUN: &str = "node -e 'require(\"pad\")'; sleep 1.2; cd node_modules
mkdir -p .cache/babel .vite/deps .prisma/client pad/.cache native/build/Release
touch .cache/babel/a.json .vite/deps/a.js .prisma/client/index.js pad/.cache/a native/build/Release/a.node; cd ..";

fn assert_tells_strays(shop: &Workshop, install: &str, add: &str) {
    project(shop);
    let add = format!("{add} later@file:$PACKAGES/later.tgz");
    shop.assert_nothing_is_shelved(&format!("{install}; {RUN}; {add}"), &["node_modules"]);

    shop.shell(&format!(
        "{install}; sleep 1.2; cd node_modules; echo why > why.md; mkdir mine; echo a > mine/a.js
         sed -i s/pad/patched/ pad/index.js; echo b > later/debug.js; echo '// mine' >> native/index.js"
    ));
    let strays = ["why.md", "mine/a.js", "pad/index.js", "later/debug.js", "native/index.js"];
    let strays = strays.map(|file| format!("node_modules/{file}"));
    shop.assert_strays_come_back(&["node_modules"], &strays.each_ref().map(String::as_str));
}

#[test]
#[ignore = "needs npm"]
fn npm() {
    assert_tells_strays(&Workshop::new(), "npm install", "npm install");
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm() {
    assert_tells_strays(&Workshop::new(), "pnpm install", "pnpm add");
}

#[test]
#[ignore = "needs Yarn"]
fn yarn_classic() {
    assert_tells_strays(&Workshop::new(), "yarn install --offline", "yarn add --offline");
}

#[test]
#[ignore = "needs Yarn"]
fn yarn_berry() {
    let shop = Workshop::new().with_tools("GLEANER_TEST_YARN_BERRY");
    assert_tells_strays(&shop, "touch yarn.lock; yarn install", "yarn add");
}

#[test]
#[ignore = "needs npm and pnpm"]
fn an_edit_is_found_after_a_later_install_and_after_the_dates_were_reset() {
    let later =
        "sleep 1.2; echo '// mine' >> node_modules/pad/index.js; npm install $PACKAGES/later.tgz";
    let reset =
        "echo '// mine' >> node_modules/pad/index.js; find . -exec touch -h -d '5 days ago' {} +";
    for (install, edit) in [("npm install", later), ("npm install", reset), ("pnpm install", reset)]
    {
        let shop = Workshop::new();
        project(&shop);
        shop.shell(&format!("{install}; {edit}"));
        shop.collect(&["node_modules"]);
        let found = shelved(&shop.home);
        assert!(
            found.len() == 1 && found[0].ends_with("pad/index.js"),
            "{install}; {edit}: {found:?}"
        );
    }
}

#[test]
#[ignore = "needs npm"]
fn what_the_projects_patch_makes_is_no_stray_and_a_further_edit_is() {
    let shop = Workshop::new();
    project(&shop);
    shop.shell(
        "npm install; git add -f node_modules/pad; echo '// patched' >> node_modules/pad/index.js
         mkdir patches; git diff node_modules/pad > patches/pad+1.0.0.patch; git rm -rqf --cached node_modules
         npm pkg set 'scripts.postinstall=git apply patches/*.patch'",
    );
    shop.assert_nothing_is_shelved("npm ci", &["node_modules"]);
    shop.shell("npm ci; echo '// mine' >> node_modules/pad/index.js");
    shop.assert_strays_come_back(&["node_modules"], &["node_modules/pad/index.js"]);
}

#[test]
#[ignore = "needs npm and tsc"]
fn tsc() {
    let shop = Workshop::new();
    let options = r#"{"compilerOptions": {"outDir": "dist", "declaration": true, "sourceMap": true, "incremental": true,
        "resolveJsonModule": true, "module": "commonjs", "lib": ["es5"], "skipLibCheck": true}, "include": ["src"]}"#;
    shop.tree.write("package.json", r#"{"scripts": {"build": "tsc && cp README.md dist"}}"#);
    shop.tree
        .write("tsconfig.json", options)
        .write("README.md", "Shop")
        .write("src/data.json", "{\"a\":1}");
    shop.tree.write("src/a.ts", "export { a } from './data.json'").write("src/b.ts", "export {}");
    let build = "npm run build; sleep 1.2; echo 'export const b = 1' > src/b.ts; npm run build; node dist/a.js";
    shop.assert_nothing_is_shelved(build, &["dist"]);
    shop.shell("npm run build; echo a > dist/NOTES.md; sleep 1.2; echo {} > dist/timings.json");
    shop.assert_strays_come_back(&["dist"], &["dist/NOTES.md", "dist/timings.json"]);
}

#[test]
#[ignore = "needs npm, pnpm and Yarn"]
fn a_later_install_does_not_hide_an_edit_to_a_package_with_an_install_script() {
    for (install, add) in [
        ("npm install", "npm install"),
        ("pnpm install", "pnpm add"),
        ("yarn --offline", "yarn add --offline"),
    ] {
        let shop = Workshop::new();
        project(&shop);
        shop.shell(&format!(
            "{install}; sleep 1.2; echo '// mine' >> node_modules/native/index.js
             sleep 1.2; {add} later@file:$PACKAGES/later.tgz"
        ));
        // Yarn copies the package again.
        let is_left = shop.tree.read("node_modules/native/index.js").contains("mine");
        shop.collect(&["node_modules"]);
        let found = shelved(&shop.home);
        assert!(is_left || install.starts_with("yarn"));
        assert_eq!(found.len(), usize::from(is_left), "{install}: {found:?}");
        assert!(found.iter().all(|name| name.ends_with("native/index.js")), "{install}: {found:?}");
    }
}

#[test]
#[ignore = "needs npm, pnpm and Yarn"]
fn a_package_whose_tarball_is_gone_is_saved_and_comes_back() {
    let needed = r"cd $PACKAGES; npm pkg set --prefix package name=outer dependencies.later=file:$PACKAGES/later.tgz
        tar czf outer.tgz package; cd -";
    // Where the lockfile has the tarball, the whole install would fail, so all of `node_modules` stays.
    for (install, is_locked) in [
        ("npm install --no-save $PACKAGES/later.tgz", false),
        ("npm install $PACKAGES/outer.tgz", true),
        ("pnpm add $PACKAGES/outer.tgz --shamefully-hoist", true),
        ("yarn add --offline outer@file:$PACKAGES/outer.tgz", true),
    ] {
        let shop = Workshop::new();
        project(&shop);
        shop.shell(&format!(
            "{needed}; {install}; rm $PACKAGES/later.tgz; rm -rf ~/.npm ~/.cache ~/.local/share/pnpm"
        ));
        let receipt = shop.home.apply(&["--older-than", "0", "--only", "output"]);
        let reason = if is_locked { "precious" } else { "regenerable" };
        receipt.assert_reason(shop.tree.join("node_modules"), reason);
        let found = shelved(&shop.home);
        let is_shelved = found.iter().all_of_some(|name| name.contains("later"));
        assert!(if is_locked { found.is_empty() } else { is_shelved }, "{install}: {found:?}");
        shop.restore().exits(0);
        assert_eq!(shop.shell("node -p 'require(\"later\").name'"), "later", "{install}");
    }
}

#[test]
#[ignore = "needs npm, pnpm and Yarn"]
fn a_fork_in_the_place_of_a_package_is_saved() {
    let over = "rm node_modules/pad/*.*; cp -pR ~/fork/. node_modules/pad/";
    let later = format!("{over}; npm install $PACKAGES/later.tgz");
    for (install, replace) in [
        ("npm install", over),
        ("npm install", &later),
        ("npm install", "rm -r node_modules/pad; mv ~/fork node_modules/pad"),
        (
            "npm install",
            "mkdir node_modules/native/node_modules; cp -R ~/fork node_modules/native/node_modules",
        ),
        ("yarn --offline", "cp -p ~/fork/* node_modules/pad"),
        ("pnpm install", over),
        ("yarn --offline", over),
        ("yarn --offline", "cp -R ~/fork/. node_modules/pad"),
    ] {
        let shop = Workshop::new();
        project(&shop);
        shop.shell(&format!(
            "tar -xf $PACKAGES/pad.tgz -C ~; mv ~/package ~/fork; echo mine > ~/fork/index.js
             find ~/fork -exec touch -t 202601010000 {{}} +; {install}; sleep 2.2; {replace}"
        ));
        shop.collect(&["node_modules"]);
        let is_saved = super::unpacked(&shop.home).iter().any(|(_, content)| content == b"mine\n");
        assert!(is_saved, "{install}; {replace}");
    }
}

#[test]
#[ignore = "needs pnpm"]
fn deleting_the_store_makes_no_strays_of_its_links() {
    for linker in ["isolated", "hoisted"] {
        let shop = Workshop::new();
        project(&shop);
        shop.shell(&format!(
            "pnpm install --config.node-linker={linker} --package-import-method hardlink
             sleep 2.2; rm -r $(pnpm store path)"
        ));
        shop.collect(&["node_modules"]);
        assert_eq!(shelved(&shop.home), [""; 0], "{linker}");
    }
}
