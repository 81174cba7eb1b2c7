//! Strays in what the real uv, pip, Cargo and CMake make.

use crate::workshop::Workshop;

/// Writes a wheel with a command for each name.
pub const WHEELS: &str = r#"
import base64, hashlib, os, sys, zipfile
for name in sys.argv[1:]:
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}/__init__.py": "LIMIT = 10\ndef main(): pass\n", f"{name}/a, b.txt": "data",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    digest = lambda text: base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
    rows = [f'"{path}",sha256={digest(text)},{len(text)}\n' for path, text in files.items()]
    files[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    with zipfile.ZipFile(os.path.join(os.environ["PACKAGES"], f"{name}-1.0-py3-none-any.whl"), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
"#;

fn assert_tells_strays_in_a_venv(create: &str, install: &str) {
    let shop = Workshop::new();
    shop.packages.write("wheels.py", WHEELS);
    shop.shell("python3 $PACKAGES/wheels.py base later; echo base > requirements.txt");
    let build =
        format!("{create} .venv; {install} base; .venv/bin/base; {install} later; .venv/bin/later");
    shop.assert_nothing_is_shelved(&build, &[".venv"]);

    let site = ".venv/lib/python3.12/site-packages";
    shop.shell(&format!(
        "{build}; sed -i s/10/99/ {site}/base/__init__.py; echo a > {site}/sitecustomize.py; echo b > .venv/bin/deploy
         find . -exec touch -h -d '5 days ago' {{}} +; echo 'export MODE=test' >> .venv/bin/activate"
    ));
    let [edited, added] = ["base/__init__.py", "sitecustomize.py"].map(|it| format!("{site}/{it}"));
    shop.assert_strays_come_back(
        &[".venv"],
        &[&edited, &added, ".venv/bin/deploy", ".venv/bin/activate"],
    );
}

#[test]
#[ignore = "needs uv"]
fn uv() {
    assert_tells_strays_in_a_venv("uv venv --python 3.12", "uv pip install");
}

#[test]
#[ignore = "needs pip"]
fn pip() {
    assert_tells_strays_in_a_venv("python3 -m venv", ".venv/bin/pip install");
}

#[test]
#[ignore = "builds with Cargo"]
fn cargo() {
    let shop = Workshop::new();
    shop.tree.write("Cargo.toml", "[package]\nname = 'my-shop'\nedition = '2021'\n[workspace]\n");
    for file in ["src/main.rs", "examples/demo.rs", "tests/it.rs", "build.rs"] {
        shop.tree.write(file, "fn main() {}");
    }
    shop.tree.write("src/lib.rs", "//! A shop.");
    let build = "cargo test; cargo run --example demo; cargo doc; cargo check --target-dir target/rust-analyzer
        cargo run --release --timings --target $(rustc --print host-tuple); cargo package --allow-dirty --no-verify";
    shop.assert_nothing_is_shelved(build, &["target"]);
    shop.shell("cargo build; echo a > target/findings.md; echo b > target/debug/baseline; mkdir target/x; echo c > target/x/y");
    shop.assert_strays_come_back(
        &["target"],
        &["target/findings.md", "target/debug/baseline", "target/x/y"],
    );
}

const LISTS: &str = "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\nenable_testing()\nadd_subdirectory(app)
configure_file(config.h.in config.h)\nfile(WRITE ${CMAKE_BINARY_DIR}/said yes)\nfile(COPY README.md DESTINATION .)";
const APP: &str = "add_custom_command(OUTPUT table.c COMMAND touch table.c)\nadd_library(part SHARED table.c)
add_executable(app main.c)\nset_target_properties(app PROPERTIES OUTPUT_NAME till)\nadd_test(NAME runs COMMAND app)";

#[test]
#[ignore = "needs CMake"]
fn cmake() {
    for generator in ["Ninja", "Unix Makefiles"] {
        let shop = Workshop::new();
        shop.tree
            .write("CMakeLists.txt", LISTS)
            .write("app/CMakeLists.txt", APP)
            .write("README.md", "Shop");
        shop.tree.write("app/main.c", "int main() {}").write("config.h.in", "#define A");
        let build =
            format!("cmake -B build -G '{generator}'; cmake --build build; ctest --test-dir build");
        shop.assert_nothing_is_shelved(&build, &["build"]);
        shop.shell(&format!(
            "{build}; echo a > build/findings.md; echo b > build/app/main.c; echo c > build/app/old"
        ));
        shop.assert_strays_come_back(
            &["build"],
            &["build/findings.md", "build/app/main.c", "build/app/old"],
        );
    }
}
