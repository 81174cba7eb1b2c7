//! Build folders made, collected and restored with the real Cargo and CMake.

use crate::workshop::Workshop;

fn cargo_workshop() -> Workshop {
    let shop = Workshop::new();
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    let rest = "[workspace]\nmembers = ['tool']\n[profile.lean]\ninherits = 'release'\n";
    shop.tree.write("Cargo.toml", package("shop") + rest).write("tool/Cargo.toml", package("tool"));
    for file in ["src/main.rs", "tool/src/main.rs", "examples/demo.rs"] {
        shop.tree.write(file, "fn main() {}");
    }
    shop
}

#[test]
#[ignore = "builds with Cargo"]
fn cargo_builds_the_profiles_targets_members_and_examples_that_were_built_and_no_others() {
    let shop = cargo_workshop();
    shop.shell(
        "cargo build --profile lean --workspace; cargo build --profile lean --example demo
         cargo build --release --target $(rustc --print host-tuple)",
    );
    let programs =
        "find target -type f -perm -u+x ! -path '*/deps/*' ! -name 'demo-*' | sort; ls target";
    let before = shop.shell(programs);
    assert!(before.contains("lean/tool") && before.contains("lean/examples/demo"), "{before}");
    shop.collect(&["target"]);
    shop.tree.write(".cargo/config.toml", "build.target-dir = 'configured'");
    shop.restore_after("export CARGO_TARGET_DIR=~/elsewhere").exits(0);
    assert_eq!(shop.shell(programs), before);
    assert!(!shop.home.folder("").has("elsewhere") && !shop.tree.has("configured"));
}

#[test]
#[ignore = "builds with Cargo"]
fn a_program_that_cargo_no_longer_builds_is_named() {
    let shop = cargo_workshop();
    shop.tree.write("src/bin/old.rs", "fn main() {}");
    shop.shell("cargo build; rm src/bin/old.rs");
    shop.collect(&["target"]);
    shop.restore().complains(1, "is not as it was: debug/old is missing\n");
    assert!(shop.tree.has("target/debug/shop"));
}

const LISTS: &str = r#"cmake_minimum_required(VERSION 3.20)
project(shop C)
option(LOUD "" OFF)
add_executable(shop main.c)
target_compile_definitions(shop PRIVATE LOUD=$<BOOL:${LOUD}>)
file(WRITE ${CMAKE_BINARY_DIR}/said "${GREETING} ${FROM_TOOLCHAIN} ${CMAKE_BUILD_TYPE}")
"#;

#[test]
#[ignore = "needs CMake"]
fn cmake_is_configured_as_it_was_or_the_setting_is_named() {
    let shop = Workshop::new();
    shop.tree.write("CMakeLists.txt", LISTS).write("cross.cmake", "set(FROM_TOOLCHAIN yes)");
    shop.tree.write("main.c", "int main() { return LOUD + FLAG == 3 ? 0 : 1; }");
    shop.shell(
        "cmake -B build -G Ninja --toolchain cross.cmake -DLOUD=ON -DCMAKE_BUILD_TYPE=Release \
             -DCMAKE_C_FLAGS=-DFLAG=2 '-DGREETING=a  $(b) --c'",
    );
    shop.collect(&["build"]);
    shop.restore_after("export CMAKE_GENERATOR='Unix Makefiles' CFLAGS=-DFLAG=0").exits(0);
    assert_eq!(
        shop.shell("build/shop; ls build/build.ninja; cat build/said"),
        "build/build.ninja\na  $(b) --c yes Release"
    );

    shop.collect(&["build"]);
    shop.tree.remove("cross.cmake");
    shop.restore().complains(1, "CMAKE_TOOLCHAIN_FILE");
}

#[test]
#[ignore = "needs CMake"]
fn a_build_folder_that_was_copied_with_its_project_is_not_rebuilt_into_the_original() {
    let shop = Workshop::new();
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(shop NONE)
                 file(WRITE ${CMAKE_SOURCE_DIR}/config.h made)";
    shop.tree.write("first/CMakeLists.txt", lists);
    shop.shell("cmake -S first -B first/build -G Ninja; cp -a first copy; rm -r first/build");
    shop.collect(&["copy/build"]);
    shop.tree.write("first/config.h", "mine");
    shop.restore().complains(1, "was configured for");
    assert_eq!(shop.tree.read("first/config.h"), "mine");
}

#[test]
#[ignore = "builds with Cargo"]
fn an_editors_check_does_not_pass_for_the_build_that_went() {
    let shop = cargo_workshop();
    shop.shell("cargo build --release");
    shop.collect(&["target"]);
    shop.shell("cargo check");
    shop.restore().complains(1, "release/shop is missing");
    shop.collect(&["target"]);
    shop.restore().exits(0);
    assert!(shop.tree.has("target/release/shop"));
}

#[test]
#[ignore = "builds with Cargo"]
fn cargo_does_not_rewrite_its_lockfile() {
    for has_notes in [true, false] {
        let shop = cargo_workshop();
        shop.shell("cargo build");
        shop.collect(&["target"]);
        if !has_notes {
            crate::restore_notes::as_released(&shop.home);
        }
        let lockfile = shop.tree.read("Cargo.lock");
        shop.shell("echo \"version = '0.2.0'\" >> tool/Cargo.toml");
        shop.restore().complains(1, "cargo build --locked failed");
        assert_eq!(shop.tree.read("Cargo.lock"), lockfile);
    }
}

#[test]
#[ignore = "needs CMake"]
fn cmake_builds_the_configurations_that_were_built() {
    let shop = Workshop::new();
    shop.tree.write("CMakeLists.txt", LISTS).write("main.c", "int main() {}");
    shop.shell("cmake -B build -G 'Ninja Multi-Config'; cmake --build build --config Release");
    shop.collect(&["build"]);
    shop.restore().exits(0);
    assert!(shop.tree.has("build/Release/shop") && !shop.tree.has("build/Debug/shop"));
}
