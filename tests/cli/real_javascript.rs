//! Workspaces installed, built, collected and restored with the real npm, pnpm, Yarn and tsc.

use crate::restore_notes::as_released;
use crate::workshop::Workshop;

/// A workspace whose root needs `pad` 1 and, for development, `lint`, and whose member needs `pad` 2.
fn workspace(shop: &Workshop) {
    for (name, version) in
        [("pad", "1.0.0"), ("pad", "2.0.0"), ("lint", "1.0.0"), ("hand", "1.0.0")]
    {
        let package = format!(r#"{{"name": "{name}", "version": "{version}"}}"#);
        let source = shop.packages.folder("package").write("package.json", package);
        source.write("index.js", format!("module.exports = '{version}'"));
        shop.packages.shell(&format!("tar czf {name}-{version}.tgz package"));
    }
    let file = |name: &str| format!("\"file:{}/{name}.tgz\"", shop.packages.display());
    let root = format!(
        r#"{{"name": "shop", "private": true, "workspaces": ["packages/*"],
            "dependencies": {{"pad": {}}}, "devDependencies": {{"lint": {}}}}}"#,
        file("pad-1.0.0"),
        file("lint-1.0.0")
    );
    let member = format!(
        r#"{{"name": "ui", "version": "1.0.0", "dependencies": {{"pad": {}}}}}"#,
        file("pad-2.0.0")
    );
    shop.tree.write("package.json", root).write("packages/ui/package.json", member);
    shop.tree.write("pnpm-workspace.yaml", "packages:\n  - packages/*\n");
    shop.tree.write(".yarnrc.yml", "nodeLinker: node-modules\n");
}

/// Installs with everything and then without the development packages. Each must come back as it was,
/// in a shell that asks for the opposite.
fn assert_both_installs_come_back(shop: &Workshop, everything: &str, without_dev: &str) {
    workspace(shop);
    for (install, mode, has_dev) in
        [(everything, "production", true), (without_dev, "development", false)]
    {
        shop.shell(&format!("rm -rf node_modules packages/ui/node_modules; {install}"));
        shop.tree.commit("Install");
        shop.collect(&["node_modules", "packages/ui/node_modules"]);
        let shell =
            format!("export NODE_ENV={mode} npm_config_global=true npm_config_prefix=~/global");
        let shown = shop.restore_after(&shell).exits(0).stdout;
        assert_eq!(
            shown.lines().filter(|line| line.starts_with("  rebuilt")).count(),
            2,
            "{shown}"
        );
        let versions =
            shop.shell("node -p 'require(\"pad\")'; cd packages/ui; node -p 'require(\"pad\")'");
        assert_eq!(versions, "1.0.0\n2.0.0");
        assert_eq!(shop.tree.has("node_modules/lint"), has_dev);
        assert!(!shop.home.folder("").has("global"));
        assert_eq!(shop.tree.git(["status", "--short", "--", ":!.yarn"]), "");
    }
}

#[test]
#[ignore = "needs npm"]
fn npm_installs_what_was_installed() {
    assert_both_installs_come_back(&Workshop::new(), "npm install", "npm ci --omit=dev");
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm_installs_what_was_installed() {
    assert_both_installs_come_back(&Workshop::new(), "pnpm install", "pnpm install --prod");
}

#[test]
#[ignore = "needs Yarn"]
fn yarn_classic_installs_what_was_installed() {
    assert_both_installs_come_back(
        &Workshop::new(),
        "yarn --offline",
        "yarn --offline --production",
    );
}

#[test]
#[ignore = "needs Yarn"]
fn yarn_berry_installs_what_was_installed() {
    let shop = Workshop::new().with_tools("GLEANER_TEST_YARN_BERRY");
    assert_both_installs_come_back(
        &shop,
        "yarn install",
        "yarn workspaces focus --all --production",
    );
}

#[test]
#[ignore = "needs npm"]
fn npm_names_a_package_that_its_lockfile_lacks_and_spares_a_members_patch() {
    let shop = Workshop::new();
    workspace(&shop);
    shop.shell("npm install; npm install --no-save $PACKAGES/hand-1.0.0.tgz");
    shop.collect(&["node_modules"]);
    shop.tree.write("packages/ui/node_modules/patched/index.js", "mine");
    assert!(shop.restore().exits(1).stdout.contains("could wipe packages/ui/node_modules"));
    shop.tree.rename("packages/ui/node_modules", "mine");
    shop.restore().complains(1, "is not as it was: hand 1.0.0 is missing\n");
}

#[test]
#[ignore = "needs Bun"]
fn bun_installs_what_was_installed() {
    for linker in ["isolated", "hoisted"] {
        let install = format!("bun install --linker {linker}");
        assert_both_installs_come_back(
            &Workshop::new(),
            &install,
            &format!("{install} --production"),
        );
    }
}

/// In a workspace whose root and two members each need a package, and another for development, every
/// one of `installs` must come back with the same packages in the same places.
fn assert_parts_come_back(shop: &Workshop, everything: &str, installs: &[&str]) {
    for (folder, name) in [("", "shop"), ("packages/ui", "ui"), ("packages/web", "web")] {
        let [needed, dev, optional] = ["needed", "dev", "optional"].map(|kind| {
            let package = format!(r#"{{"name": "{name}-{kind}", "version": "1.0.0"}}"#);
            shop.packages.write("package/package.json", package);
            shop.packages.shell(&format!("tar czf {name}-{kind}.tgz package"));
            format!(r#"{{"{name}-{kind}": "file:{}/{name}-{kind}.tgz"}}"#, shop.packages.display())
        });
        let members = if folder.is_empty() { r#""workspaces": ["packages/*"],"# } else { "" };
        let package = format!(
            r#"{{"name": "{name}", "version": "1.0.0", "private": true, {members}
                "dependencies": {needed}, "devDependencies": {dev}, "optionalDependencies": {optional}}}"#
        );
        shop.tree.folder(folder).write("package.json", package);
    }
    shop.tree.write("pnpm-workspace.yaml", "packages:\n  - packages/*\n");
    shop.tree.write(".yarnrc.yml", "nodeLinker: node-modules\n");
    shop.shell(everything);
    let packages = || shop.shell("find . -path '*/node_modules/[a-z]*' ! -type f | sort");
    for install in installs {
        shop.shell(&format!("rm -rf node_modules packages/*/node_modules; {install}"));
        let before = packages();
        shop.collect(&["node_modules"]);
        let shown = shop.restore().exits(0).stdout;
        assert_eq!(packages(), before, "{install}, then {shown}");
    }
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm_installs_only_the_projects_that_were_installed() {
    let installs = [
        "pnpm install --filter ui",
        "pnpm install --filter . --prod",
        "pnpm install --no-optional",
    ];
    assert_parts_come_back(&Workshop::new(), "pnpm install", &installs);
}

#[test]
#[ignore = "needs Bun"]
fn bun_installs_only_the_projects_that_were_installed() {
    let installs = [
        "bun install",
        "bun install --filter ui",
        "bun install --filter ./ --filter web --production",
        "bun install --filter ui --linker hoisted",
    ];
    assert_parts_come_back(&Workshop::new(), "bun install", &installs);
}

#[test]
#[ignore = "needs npm"]
fn npm_installs_only_the_projects_that_were_installed() {
    let installs = [
        "npm ci -w ui",
        "npm ci -w web --include-workspace-root --omit=dev",
        "npm ci --workspaces=false",
    ];
    assert_parts_come_back(&Workshop::new(), "npm install", &installs);
}

#[test]
#[ignore = "needs Yarn"]
fn yarn_berry_installs_only_the_projects_that_were_installed() {
    let berry = Workshop::new().with_tools("GLEANER_TEST_YARN_BERRY");
    assert_parts_come_back(&berry, "yarn install", &["yarn workspaces focus ui"]);
}

#[test]
#[ignore = "needs npm"]
fn an_install_stays_while_its_lockfile_needs_a_tarball_that_is_gone() {
    let shop = Workshop::new();
    workspace(&shop);
    shop.shell("npm install; mv $PACKAGES/pad-2.0.0.tgz ~");
    let receipt = shop.home.apply(&["--older-than", "0", "--only", "output"]);
    for folder in ["node_modules", "packages/ui/node_modules"] {
        receipt.assert_reason(shop.tree.join(folder), "precious");
    }
    shop.shell("mv ~/pad-2.0.0.tgz $PACKAGES");
    shop.collect(&["node_modules", "packages/ui/node_modules"]);

    let packed = shop.tree.folder("packed").write("package.json", format!("{{{BUILDS}}}"));
    packed.write("src/a.ts", "").write("dist/a.js", "");
    shop.shell("cp $PACKAGES/hand-1.0.0.tgz packed/dist; npm install ./packed/dist/hand-1.0.0.tgz");
    let report = shop.home.scan(&["--older-than", "0"]);
    report.assert_reason(shop.tree.join("node_modules"), "precious");
}

#[test]
#[ignore = "needs Yarn"]
fn a_package_with_no_build_script_is_built_by_the_one_that_compiles() {
    let shop = Workshop::new();
    typescript(&shop, "", r#"{"scripts": {"compile": "tsc"}}"#, "export const a = 1");
    shop.tree.write("yarn.lock", "");
    shop.shell("tsc");
    shop.collect(&["dist"]);
    assert!(shop.restore().exits(0).stdout.contains("yarn run compile"));
    assert!(shop.tree.has("dist/index.js"));
}

/// A composite project, whose stamp lies beside `dist`.
fn typescript(shop: &Workshop, folder: &str, package: &str, source: &str) {
    let options = r#""composite": true, "outDir": "dist", "rootDir": "src", "lib": ["es5"], "types": [], "skipLibCheck": true"#;
    let project =
        shop.tree.folder(folder).write("package.json", package).write("src/index.ts", source);
    project.write(
        "tsconfig.json",
        format!(r#"{{"compilerOptions": {{{options}}}, "include": ["src"]}}"#),
    );
}

const BUILDS: &str = r#""scripts": {"build": "tsc"}"#;

#[test]
#[ignore = "needs tsc"]
fn tsc_writes_its_files_again_whatever_became_of_its_stamp() {
    let shop = Workshop::new();
    typescript(&shop, "", &format!("{{{BUILDS}}}"), "export const a = 1");
    shop.shell("tsc");
    let stamp = shop.tree.read("tsconfig.tsbuildinfo");
    for stamp_stayed in [false, true] {
        shop.collect(&["dist"]);
        assert!(!shop.tree.has("tsconfig.tsbuildinfo"));
        if stamp_stayed {
            as_released(&shop.home);
            shop.tree.write("tsconfig.tsbuildinfo", &stamp);
        }
        shop.restore().exits(0);
        assert!(shop.tree.has("dist/index.js"));
    }
    shop.tree.git(["add", "--force", "tsconfig.tsbuildinfo"]);
    shop.collect(&["dist"]);
    shop.restore().complains(1, "without making it; tsconfig.tsbuildinfo tells");
    assert_eq!(shop.tree.read("tsconfig.tsbuildinfo"), stamp);
}

/// `apps/web` imports what `packages/ui` builds, and so comes first by path and last by need.
fn monorepo(root: &str, web: &str, ui: &str) -> Workshop {
    let shop = Workshop::new();
    shop.tree
        .write("package.json", format!(r#"{{"workspaces": ["apps/*", "packages/*"] {root}}}"#));
    let imports = "import { a } from '../../../packages/ui/dist'; export const b = a + 1";
    typescript(&shop, "apps/web", &format!(r#"{{"name": "web" {web}}}"#), imports);
    typescript(&shop, "packages/ui", &format!(r#"{{"name": "ui" {ui}}}"#), "export const a = 1");
    shop.shell("tsc -p packages/ui; tsc -p apps/web");
    shop.collect(&["apps/web/dist", "packages/ui/dist"]);
    shop
}

#[test]
#[ignore = "needs tsc"]
fn a_monorepo_is_built_in_the_order_of_its_dependencies_or_from_its_root() {
    let builds = format!(", {BUILDS}");
    let declares = format!(r#"{builds}, "dependencies": {{"ui": "*"}}"#);
    let from_root = r#", "scripts": {"build": "tsc -b packages/ui apps/web"}"#;
    for (root, web, ui, commands) in
        [("", &*declares, &*builds, 2), ("", &builds, &builds, 3), (from_root, "", "", 1)]
    {
        let shop = monorepo(root, web, ui);
        let shown = shop.restore().exits(0).stdout;
        assert_eq!(shown.matches(" $ npm run").count(), commands, "{shown}");
        assert_eq!(shop.shell("node -p 'require(\"./apps/web/dist\").b'"), "2");
    }
}

#[test]
#[ignore = "needs npm"]
fn npm_names_a_fork_and_a_package_that_was_installed_by_hand_whatever_became_of_the_lockfile() {
    for change in ["true", "npm version 1.0.1 --no-git-tag-version"] {
        let shop = Workshop::new();
        workspace(&shop);
        shop.packages.write("package/package.json", r#"{"name": "lint", "version": "1.0.0"}"#);
        shop.packages.write("package/index.js", "// mine").shell("tar czf fork.tgz package");
        shop.shell(
            "npm install; npm install --no-save $PACKAGES/hand-1.0.0.tgz $PACKAGES/fork.tgz",
        );
        shop.collect(&["node_modules"]);
        shop.shell(change);
        let said =
            shop.restore().complains(1, "as it was: hand 1.0.0 is missing; lint 1.0.0 was from");
        assert!(said.stderr.contains("fork.tgz and is from"), "{}", said.stderr);
    }
}

#[test]
#[ignore = "needs npm"]
fn a_partial_build_is_named_and_a_new_hash_is_no_difference() {
    let shop = Workshop::new();
    let build = "mkdir dist && cd dist && touch a.js main-Bx_9aQ2c.js 77.js";
    shop.tree.write("package.json", format!(r#"{{"scripts": {{"build": "{build}"}}}}"#));
    shop.shell("mkdir dist; cd dist; touch a.js a.esm.js b.js main-Dk3-zzPq.js 412.js");
    shop.collect(&["dist"]);
    shop.restore().complains(1, "is not as it was: a.esm.js is missing; b.js is missing\n");
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm_does_not_install_the_workspace_around_a_package_that_is_no_member() {
    for mode in ["", "--prod"] {
        let shop = Workshop::new();
        workspace(&shop);
        shop.tree.write("docs/package.json", shop.tree.read("packages/ui/package.json"));
        shop.shell(&format!("pnpm install; rm -r node_modules packages/ui/node_modules; cd docs; pnpm install --ignore-workspace {mode}"));
        shop.collect(&["docs/node_modules"]);
        shop.restore().exits(0);
        assert!(shop.tree.has("docs/node_modules/pad") && !shop.tree.has("node_modules"));
    }
}
