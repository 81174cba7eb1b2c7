//! Projects for the real build tools, each with the commands of an ordinary day's work.

use std::fmt::Write;

use super::real_tools::WHEELS;
use crate::workshop::Workshop;

pub struct Project {
    pub output: &'static str,
    /// Writes the sources.
    pub prepare: fn(&Workshop),
    pub build: &'static str,
    /// Each changes the project and builds again, or runs its tests or its development server.
    pub later: &'static [&'static str],
    /// Parts of the paths that are the tool's alone: its caches, and the files that date its work.
    pub private: &'static [&'static str],
}

const MODULES: [&str; 8] = ["cart", "price", "stock", "user", "order", "tax", "mail", "search"];

pub const CARGO: Project = Project {
    output: "target",
    prepare: |shop| {
        let package = "[package]\nname = 'my-shop'\nedition = '2021'\n[dependencies]\npart = { path = 'part' }\n[workspace]\n";
        shop.tree
            .write("Cargo.toml", package)
            .write("part/Cargo.toml", "[package]\nname = 'part'\n");
        let script = r#"fn main() { std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made.rs", "").unwrap() }"#;
        let test = r#"#[test] fn writes() { std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/state"), "1").unwrap() }"#;
        shop.tree.write("build.rs", script).write("tests/it.rs", test);
        shop.tree.write("src/main.rs", "fn main() {}\n").write("part/src/lib.rs", "//! A part.\n");
    },
    build: "cargo build; cargo doc",
    later: &[
        "echo 'pub fn a() {}' >> part/src/lib.rs; cargo build",
        "cargo test",
        "echo '// b' >> src/main.rs; cargo check; cargo run",
    ],
    private: &[
        "/incremental/",
        "/.fingerprint/",
        "/.cargo-",
        "/.rustc_info.json",
        "/.rustdoc_fingerprint.json",
        "/CACHEDIR.TAG",
        "/doc/.lock",
        "/static.files/",
    ],
};

/// Packages with a command, a dependency or an install script, of which the first six are installed.
fn with_packages(shop: &Workshop) {
    let place = |name: &str| format!("\"{name}\": \"file:{}/{name}.tgz\"", shop.packages.display());
    for (number, name) in MODULES.iter().enumerate() {
        let rest = match number {
            0 => r#", "bin": {"cart": "lib/0.js"}"#.to_owned(),
            1 => r#", "scripts": {"postinstall": "mkdir -p bin; echo 1 > bin/fetched"}"#.to_owned(),
            2 => format!(r#", "dependencies": {{{}}}"#, place("user")),
            _ => String::new(),
        };
        let package = format!(r#"{{"name": "{name}", "version": "1.0.0"{rest}}}"#);
        let source = shop.packages.folder("package").write("package.json", package);
        for file in ["index.js", "README.md", "lib/0.js", "lib/1.js", "lib/deep/2.js", "build/3.js"]
        {
            source.write(file, format!("// {name} {file}\n").repeat(100));
        }
        shop.packages.shell(&format!("tar czf {name}.tgz package"));
    }
    let wanted = MODULES[..6].iter().map(|name| place(name)).collect::<Vec<_>>().join(", ");
    shop.tree.write(
        "package.json",
        format!(
            r#"{{"dependencies": {{{wanted}}}, "pnpm": {{"onlyBuiltDependencies": ["price"]}}}}"#
        ),
    );
}

const RUN_NODE: &str =
    "node -e 'require(\"cart\")'; mkdir -p node_modules/.cache/a; echo 1 > node_modules/.cache/a/b";
const NODE_PRIVATE: &[&str] = &[
    "/.cache/",
    "/.package-lock.json",
    "/.modules.yaml",
    "/.pnpm-workspace-state",
    "/lock.yaml",
    "/.yarn-integrity",
];

pub const NPM: Project = Project {
    output: "node_modules",
    prepare: with_packages,
    build: "npm install",
    later: &["npm install $PACKAGES/mail.tgz", RUN_NODE, "npm install $PACKAGES/search.tgz"],
    private: NODE_PRIVATE,
};

pub const PNPM: Project = Project {
    build: "pnpm install",
    later: &["pnpm add $PACKAGES/mail.tgz", RUN_NODE, "pnpm add $PACKAGES/search.tgz"],
    ..NPM
};

fn with_modules(shop: &Workshop, build: &str) {
    let mut main = String::new();
    for name in MODULES {
        shop.tree.write(format!("src/{name}.ts"), format!("export const {name} = '{name}'\n"));
        writeln!(main, "import('./{name}').then((it) => it.{name})").unwrap();
    }
    shop.tree.write("src/main.ts", main);
    shop.tree.write("package.json", format!(r#"{{"scripts": {{"build": "{build}"}}}}"#));
}

fn for_tsc(shop: &Workshop, options: &str) {
    with_modules(shop, "tsc");
    let options = format!(
        r#""outDir": "dist", "lib": ["es2015"], "skipLibCheck": true, "types": []{options}"#
    );
    shop.tree.write(
        "tsconfig.json",
        format!(r#"{{"compilerOptions": {{{options}}}, "include": ["src"]}}"#),
    );
}

pub const TSC: Project = Project {
    output: "dist",
    prepare: |shop| {
        for_tsc(shop, r#", "incremental": true, "declaration": true, "sourceMap": true"#);
    },
    build: "tsc",
    later: &[
        "echo 'export const a = 1' >> src/cart.ts; tsc",
        "node dist/main.js",
        "echo 'export const b = 1' >> src/tax.ts; tsc",
    ],
    private: &[".tsbuildinfo"],
};

/// It leaves nothing but the scripts, and writes only those that change.
pub const BARE_TSC: Project =
    Project { prepare: |shop| for_tsc(shop, r#", "incremental": true"#), ..TSC };

pub const VITE: Project = Project {
    output: "dist",
    prepare: |shop| {
        with_modules(shop, "vite build");
        let page = r#"<link rel="stylesheet" href="/src/a.css"><script type="module" src="/src/main.ts"></script>"#;
        shop.tree.write("index.html", page).write("src/a.css", "a { top: 0 }");
        shop.tree.write("public/countries.csv", "Peru").write("public/docs/help.md", "Help");
    },
    build: "vite build",
    later: &[
        "echo 'console.log(1)' >> src/cart.ts; vite build",
        r#"node --input-type=module -e '
            const { createServer } = await import(process.argv[1] + "/../vite/dist/node/index.js")
            const server = await (await createServer({ server: { host: "127.0.0.1", port: 0 } })).listen()
            if (!(await fetch(server.resolvedUrls.local[0] + "src/main.ts")).ok) process.exit(1)
            await server.close()' "$(dirname "$(command -v vite)")""#,
    ],
    private: &[],
};

fn with_wheels(shop: &Workshop) {
    shop.packages.write("wheels.py", WHEELS);
    shop.shell(&format!("python3 $PACKAGES/wheels.py {}", MODULES.join(" ")));
}

pub const UV: Project = Project {
    output: ".venv",
    prepare: |shop| {
        with_wheels(shop);
        shop.tree.write("requirements.txt", MODULES[..6].join("\n"));
    },
    build: "uv venv --python 3.12; uv pip install -r requirements.txt",
    later: &[
        "uv pip install mail",
        ".venv/bin/python -c 'import cart, price'",
        "uv pip install search",
    ],
    private: &["/__pycache__/", "/.lock"],
};

pub const POETRY: Project = Project {
    prepare: |shop| {
        with_wheels(shop);
        let mut project =
            "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '>=3.9'\n"
                .to_owned();
        for name in &MODULES[..6] {
            let wheel = shop.packages.join(format!("{name}-1.0-py3-none-any.whl"));
            writeln!(project, "{name} = {{ path = '{}' }}", wheel.display()).unwrap();
        }
        let settings =
            "[virtualenvs]\nin-project = true\noptions.no-pip = true\n[keyring]\nenabled = false";
        shop.tree.write("pyproject.toml", project).write("poetry.toml", settings);
    },
    build: "poetry install",
    later: &[
        "poetry add $PACKAGES/mail-1.0-py3-none-any.whl",
        ".venv/bin/python -c 'import cart, price'",
    ],
    ..UV
};

pub const NINJA: Project = Project {
    output: "build",
    prepare: |shop| {
        let lists = format!(
            "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\nenable_testing()\nconfigure_file(config.h.in config.h)
             add_library(part STATIC {}.c)\nadd_executable(till main.c)\ntarget_link_libraries(till part)
             add_test(NAME runs COMMAND till)",
            MODULES.join(".c ")
        );
        shop.tree.write("CMakeLists.txt", lists).write("config.h.in", "#define A\n");
        for name in MODULES.iter().chain(&["main"]) {
            shop.tree.write(format!("{name}.c"), format!("int {name}() {{ return 0; }}\n"));
        }
    },
    build: "cmake -B build -G Ninja; cmake --build build",
    later: &[
        "echo 'int a;' >> cart.c; cmake --build build",
        "cmake --build build; ctest --test-dir build",
        "echo 'int b;' >> tax.c; cmake --build build",
    ],
    private: &[
        "/.ninja_",
        ".c.o$",
        "/link.d",
        "/cmake.check_cache",
        "/CMakeDetermineCompilerABI_",
        "/Testing/Temporary/",
        "/compiler_depend.",
        "/depend.",
        "/.cmake/",
    ],
};

pub const MAKE: Project = Project { build: "cmake -B build; cmake --build build", ..NINJA };
