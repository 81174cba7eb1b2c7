//! A real Cargo workspace in an agent's tree, with a registry of its own and two toolchains.

use std::path::PathBuf;

use gleaner_testkit::Folder;

use crate::support::{Home, Json, Ran};

/// The commands that must each have nothing to do after a trim.
pub const BUILDS: [&str; 5] = ["build", "check", "test --no-run", "clippy", "build --release"];

pub struct Project {
    pub home: Home,
    pub tree: Folder,
    /// For Cargo and for gleaner.
    pub variables: Vec<(&'static str, String)>,
}

const BUILD_SCRIPT: &str = r#"fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    let file = std::env::var("OUT_DIR").unwrap() + "/made.rs";
    std::fs::write(file, "pub const MADE: u8 = 1;").unwrap();
}"#;
const MADE: &str = r#"include!(concat!(env!("OUT_DIR"), "/made.rs"));"#;
const MACRO: &str =
    "#[proc_macro] pub fn same(it: proc_macro::TokenStream) -> proc_macro::TokenStream { it }";

fn manifest(name: &str, version: &str, more: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '{version}'\nedition = '2021'\n{more}")
}

impl Project {
    /// It has a build script, a proc macro, a feature, and dependencies that have those too.
    pub fn new() -> Self {
        let home = Home::new();
        let registry = home.folder("../registry");
        let config = format!(
            "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nlocal-registry = '{}'\n",
            registry.display()
        );
        home.folder(".cargo").write("config.toml", config);
        for (name, version) in
            [("leaf", "1.0.0"), ("leaf", "1.0.1"), ("middle", "1.0.0"), ("steady", "1.0.0")]
        {
            let (needs, dependencies) = if name == "middle" {
                (
                    "leaf = '1'",
                    r#"{"name":"leaf","req":"1","features":[],"optional":false,"default_features":true}"#,
                )
            } else {
                ("", "")
            };
            let top = format!("{name}-{version}");
            let package = home.folder("../packages").folder(&top);
            package.write(
                "Cargo.toml",
                manifest(
                    name,
                    version,
                    &format!("[features]\nextra = []\n[dependencies]\n{needs}"),
                ),
            );
            package.write("build.rs", BUILD_SCRIPT).write("src/lib.rs", MADE);
            registry.shell(&format!("tar -czf {top}.crate -C ../packages {top}"));
            let sum = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(
                std::fs::read(registry.join(format!("{top}.crate"))).unwrap(),
            ));
            let index = format!("index/{}/{}/{name}", &name[..2], &name[2..4]);
            let earlier = if registry.has(&index) { registry.read(&index) } else { String::new() };
            let line = format!(
                r#"{{"name":"{name}","vers":"{version}","deps":[{dependencies}],"cksum":"{sum}","features":{{"extra":[]}}}}"#
            );
            registry.write(index, format!("{earlier}{line}\n"));
        }
        let tree = home.repository.worktree(".codex/worktrees/work/shop", None);
        tree.write("build.rs", BUILD_SCRIPT)
            .write("src/lib.rs", format!("{MADE} #[test] fn runs() {{}}"));
        tree.write(
            "src/main.rs",
            "fn main() { println!(\"{}\", shop::MADE + macros::same!(middle::MADE)); }",
        );
        tree.write("macros/Cargo.toml", manifest("macros", "0.1.0", "[lib]\nproc-macro = true"));
        tree.write("macros/src/lib.rs", MACRO);
        let project = Self { home, tree, variables: Vec::new() };
        project.release("0.1.0");
        project.cargo("generate-lockfile");
        project.cargo("update leaf --precise 1.0.0");
        project
    }

    pub fn release(&self, version: &str) {
        let more = "[workspace]\n[features]\nloud = ['steady/extra']\n\
            [dependencies]\nmiddle = '1'\nsteady = '1'\nmacros.path = 'macros'";
        self.tree.write("Cargo.toml", manifest("shop", version, more));
    }

    /// Makes a compiler that Cargo takes for another release, and lets it use that.
    pub fn use_an_old_toolchain(&mut self) -> Folder {
        let (real, toolchain) = (Self::rustc(), self.home.folder(".rustup/toolchains/old"));
        let script = format!(
            "[ \"$1\" = -vV ] || exec {0} \"$@\"; {0} -vV | sed 's/^commit-hash: .*/commit-hash: 0/'",
            real.display()
        );
        toolchain.folder("bin").script("rustc", &script);
        self.variables.push(("RUSTC", toolchain.join("bin/rustc").display().to_string()));
        toolchain
    }

    fn rustc() -> PathBuf {
        PathBuf::from(std::env::var_os("CARGO").unwrap()).with_file_name("rustc")
    }

    pub fn command(&self, folder: &Folder, arguments: &str) -> std::process::Command {
        let mut command = folder.command("cargo");
        command
            .envs(self.home.rust_variables())
            .envs(self.variables.clone())
            .args(arguments.split(' '));
        command
    }

    /// Returns what it said.
    pub fn cargo(&self, arguments: &str) -> String {
        Ran::of(&mut self.command(&self.tree, arguments)).exits(0).stderr
    }

    #[track_caller]
    pub fn assert_fresh(&self, builds: &[&str]) {
        for build in builds {
            let said = self.cargo(build);
            assert!(!said.contains("Compiling") && !said.contains("Checking"), "{build}: {said}");
        }
    }

    /// Lets two days pass, with somebody still at work in the tree.
    pub fn work_on(&self) {
        self.home.folder("..").let_pass(48 * 60);
        self.tree.write(".gitignore", self.tree.read(".gitignore"));
    }

    pub fn gleaner(&self, arguments: &[&str]) -> Json {
        let mut command = self.home.gleaner();
        command.envs(self.home.rust_variables()).envs(self.variables.clone());
        Ran::of(command.args(arguments).arg("--json")).exits(0).json()
    }
}

/// How many units of this package a target has.
pub fn units(target: &Folder, package: &str) -> usize {
    let of_both_layouts = format!(
        "ls -d */.fingerprint/{package}-* */build/{package}/*/fingerprint/*.json 2>/dev/null || :"
    );
    target.shell(&of_both_layouts).lines().count()
}
