//! Caches that the real package managers have filled, and then prune. Each time the tool's own
//! settings name another cache, which must stay as it is.

use gleaner_testkit::Folder;

use crate::real_python::WHEELS;
use crate::support::{HOUR, Json};
use crate::workshop::Workshop;

/// With the packages `used` and `dropped`, each of a megabyte.
fn with_tarballs() -> Workshop {
    let shop = Workshop::new();
    for (name, size) in [("used", 1_000_000), ("dropped", 1_000_001)] {
        let package = shop.packages.folder(name).write("index.js", "").fill("data", size);
        package.write("package.json", format!(r#"{{"name": "{name}", "version": "1.0.0"}}"#));
        shop.shell(&format!("cd $PACKAGES; npm pack --cache ~/../packing ./{name}"));
    }
    shop.tree.write("package.json", "{}");
    shop
}

/// Prunes `cache` from a shell that has run `setup`, which may point the tool at `~/decoy`.
#[track_caller]
fn prune(shop: &Workshop, cache: &str, setup: &str) -> (Folder, Json) {
    let cache = shop.home.folder(cache);
    shop.shell(&format!("cp -a {} ~/decoy", cache.display()));
    let before = shop.home.folder("decoy").snapshot();
    let arguments = format!("apply --caches --only cache --yes --json {}", cache.display());
    let receipt = shop.run_after(setup, &arguments).exits(0).json();
    before.assert_same(&shop.home.folder("decoy").snapshot());
    (cache, receipt)
}

#[track_caller]
fn assert_pruned((cache, receipt): &(Folder, Json), at_least: u64) {
    receipt.assert_outcome(cache, "pruned", "");
    assert!(receipt.item(cache)["bytes"].as_u64().unwrap() >= at_least, "{}", receipt.item(cache));
}

#[test]
#[ignore = "needs the tools that .ci/run installs"]
fn npm() {
    let shop = with_tarballs();
    // That leaves content which no entry of the index names.
    shop.shell("npm cache add $PACKAGES/dropped-1.0.0.tgz; rm -r ~/.npm/_cacache/index-v5");
    shop.shell("npm install $PACKAGES/used-1.0.0.tgz");
    let pruned = prune(&shop, ".npm", "echo cache=~/decoy | tee .npmrc > ~/.npmrc");
    assert_pruned(&pruned, 900_000);
    assert!(shop.shell("npm cache ls --cache ~/.npm").contains("used-1.0.0.tgz"));
}

#[test]
#[ignore = "needs the tools that .ci/run installs"]
fn pnpm() {
    let shop = with_tarballs();
    shop.shell(
        "pnpm add --package-import-method hardlink $PACKAGES/used-1.0.0.tgz
         mkdir ~/gone; cd ~/gone; echo {} > package.json; pnpm add $PACKAGES/dropped-1.0.0.tgz; rm -r ~/gone",
    );
    let metadata = shop.home.folder(".cache/pnpm").write("metadata-v1.3/registry/used.json", "{}");
    let setup =
        "echo store-dir=~/decoy | tee .npmrc > ~/.npmrc; export npm_config_store_dir=~/decoy";
    let pruned = prune(&shop, ".local/share/pnpm/store", setup);
    assert_pruned(&pruned, 1_000_000);
    assert_eq!(shop.shell("node -e 'require(\"used\")'; stat -c %h node_modules/used/data"), "2");
    assert!(metadata.has("metadata-v1.3"));

    shop.home.folder("").remove("decoy");
    let store = pruned.0.fill("v10/files/00/unused", 1);
    assert_pruned(&prune(&shop, ".cache/pnpm", "export npm_config_cache_dir=~/decoy"), 1);
    assert!(!metadata.has("metadata-v1.3") && store.has("v10/files/00/unused"));
}

#[test]
#[ignore = "needs the tools that .ci/run installs"]
fn yarn() {
    let shop = with_tarballs();
    shop.shell("yarn add --offline --cache-folder ~/.cache/yarn file:$PACKAGES/used-1.0.0.tgz");
    let setup = r#"echo "--cache-folder \"$HOME/decoy\"" | tee .yarnrc > ~/.yarnrc; export YARN_CACHE_FOLDER=~/decoy"#;
    assert_pruned(&prune(&shop, ".cache/yarn", setup), 1_000_000);
    shop.shell("node -e 'require(\"used\")'");

    // A later Yarn must not take the command for one about its own cache.
    let shop = shop.with_tools("GLEANER_TEST_YARN_BERRY");
    let berry = shop.home.folder("").remove("decoy").folder(".yarn/berry").write("cache/a.zip", "");
    let (cache, receipt) = prune(&shop, ".cache/yarn", "");
    receipt.assert_outcome(&cache, "skipped", "not installed");
    assert!(berry.has("cache/a.zip"));
}

#[test]
#[ignore = "needs the tools that .ci/run installs"]
fn uv() {
    let shop = Workshop::new();
    shop.tree.write("wheels.py", WHEELS);
    shop.shell(
        "python3 wheels.py used-1.0 dropped-1.0; uv venv; uv pip install --link-mode hardlink used
         uv run --isolated --no-project --with dropped python -c 'import dropped'",
    );
    assert!(shop.home.folder(".cache/uv/environments-v2").read_dir().unwrap().count() > 0);
    let setup =
        r#"echo "cache-dir = '$HOME/decoy'" > uv.toml; export UV_CACHE_DIR=~/decoy UV_NO_CACHE=1"#;
    assert_pruned(&prune(&shop, ".cache/uv", setup), 10_000);
    shop.shell(".venv/bin/python -c 'import used'");
}

#[test]
#[ignore = "needs the tools that .ci/run installs"]
fn pip() {
    let shop = Workshop::new();
    let backend = "def build_wheel(folder, config_settings=None, metadata_directory=None):
    return wheel(folder, 'used', '1.0', {'used.py': '#' * 100000})";
    shop.packages.folder("used-1.0").write("wheels.py", format!("{WHEELS}{backend}")).write(
        "pyproject.toml",
        "[build-system]\nrequires = []\nbuild-backend = 'wheels'\nbackend-path = ['.']",
    );
    shop.shell("(cd $PACKAGES; tar czf used-1.0.tar.gz used-1.0); pip install --target site used");
    shop.home.folder(".cache/pip").write("notes.txt", "mine");
    let pruned = prune(&shop, ".cache/pip", "export PIP_CACHE_DIR=~/decoy PIP_NO_CACHE_DIR=1");
    assert_pruned(&pruned, 100_000);
    assert!(pruned.0.has("notes.txt") && shop.tree.has("site/used.py"));
}

#[test]
#[ignore = "needs the tools that .ci/run installs"]
fn where_room_is_short_pnpm_prunes_what_the_outputs_have_left_once_a_day() {
    let shop = with_tarballs();
    let install = || {
        shop.shell("pnpm add --package-import-method hardlink $PACKAGES/used-1.0.0.tgz");
        shop.tree.idle_for(2 * HOUR);
    };
    let is_in_the_store = || !shop.shell("find ~/.local/share/pnpm -size +900k").is_empty();
    for is_pruned in [true, false] {
        install();
        assert!(is_in_the_store());
        let receipt = shop.run_after("cd", "apply --yes --free 1GB").exits(0).stdout;
        assert_eq!(
            (shop.tree.has("node_modules"), is_in_the_store()),
            (false, !is_pruned),
            "{receipt}"
        );
    }
}

#[test]
#[ignore = "needs the tools that .ci/run installs"]
fn what_the_prune_of_uv_leaves_is_offered_with_its_own_command() {
    let shop = Workshop::new();
    let large = "wheel(os.environ['PACKAGES'], 'large', '1.0', {'large.py': '#' * 3000000})";
    shop.tree.write("wheels.py", WHEELS);
    shop.shell(&format!(
        "python3 -c \"import os; from wheels import wheel; {large}\"
         uv venv; uv pip install --link-mode hardlink large"
    ));
    let offer = || {
        let plan = shop.run_after("", "--json").exits(0).json();
        plan["offers"]
            .as_array()?
            .iter()
            .find(|it| it["command"].as_str().unwrap().starts_with("uv "))
            .cloned()
    };
    assert_eq!(offer(), None);
    shop.tree.remove(".venv");
    let offer = offer().unwrap();
    assert!(offer["bytes"].as_u64() > Some(3_000_000));
    shop.shell(offer["command"].as_str().unwrap());
    assert_eq!(shop.shell("find ~/.cache -size +900k"), "");
}
