//! A tree for the real package managers and build tools, which `.ci/run` installs. They are told to
//! stay offline, and all their packages are made here.

use std::ffi::OsString;
use std::process::Command;

use gleaner_testkit::{Folder, succeed};

use crate::support::{Home, Ran};

const OFFLINE: &[(&str, &str)] = &[
    // Otherwise Yarn 1, as root, ignores HOME and fills a cache of the machine's.
    ("FAKEROOTKEY", "1"),
    ("npm_config_offline", "true"),
    ("npm_config_audit", "false"),
    ("npm_config_update_notifier", "false"),
    ("YARN_ENABLE_NETWORK", "0"),
    ("YARN_ENABLE_TELEMETRY", "0"),
    ("UV_OFFLINE", "1"),
    ("UV_NO_INDEX", "1"),
    ("PIP_NO_INDEX", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("CARGO_NET_OFFLINE", "true"),
    ("GOPROXY", "off"),
    ("GOTOOLCHAIN", "local"),
    ("DO_NOT_TRACK", "1"),
    ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
    ("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "true"),
    ("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false"),
    ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
    // No server may outlive a test.
    ("GRADLE_OPTS", "-Dorg.gradle.daemon=false"),
    ("MSBUILDDISABLENODEREUSE", "1"),
    ("UseSharedCompilation", "false"),
];

pub struct Workshop {
    pub home: Home,
    pub tree: Folder,
    /// Where the packages lie, as `$PACKAGES`.
    pub packages: Folder,
    path: OsString,
}

impl Workshop {
    pub fn new() -> Self {
        let home = Home::new();
        let tree = home.repository.worktree(".codex/worktrees/real/shop", None);
        tree.git(["rm", "-rq", "."]);
        tree.write(".gitignore", "node_modules\ndist\nbuild\ntarget\n*venv\n*.tsbuildinfo\n")
            .commit("Empty");
        let (_, path) = home.rust_variables().remove(0);
        Self { packages: home.folder("../packages"), tree, path, home }
            .with_tools("GLEANER_TEST_BUILDERS")
    }

    /// Puts the folders that `variable` names first on the `PATH`.
    pub fn with_tools(mut self, variable: &str) -> Self {
        let folders = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
        self.path = [folders, self.path].join(":".as_ref());
        self
    }

    fn equip(&self, mut command: Command) -> Command {
        command.envs(OFFLINE.iter().copied()).env("PATH", &self.path).current_dir(&self.tree);
        // Java reads neither HOME nor TMPDIR.
        let (home, temp) = (self.home.home(), self.home.temp());
        let java = format!("-Duser.home={} -Djava.io.tmpdir={}", home.display(), temp.display());
        command.env("JAVA_TOOL_OPTIONS", java + " -XX:-UsePerfData");
        for name in ["PACKAGES", "UV_FIND_LINKS", "PIP_FIND_LINKS"] {
            command.env(name, &self.packages);
        }
        command
    }

    pub fn shell(&self, script: &str) -> String {
        succeed(self.equip(self.home.command("sh")).args(["-ec", script]))
    }

    /// Runs gleaner with the tools on its `PATH`, from a shell that has first run `setup`.
    pub fn run_after(&self, setup: &str, arguments: &str) -> Ran {
        let script = format!("{setup}\nexec \"$0\" {arguments}");
        Ran::of(self.equip(self.home.command("sh")).args(["-ec", &script, crate::support::PROGRAM]))
    }

    /// Collects every output, and checks that `outputs` were among them.
    #[track_caller]
    pub fn collect(&self, outputs: &[&str]) {
        let receipt = self.home.apply(&["--older-than", "0", "--only", "output"]);
        for output in outputs {
            receipt.assert_outcome(self.tree.join(output), "removed", "");
        }
    }

    /// Restores the tree from a shell that has first run `setup`.
    pub fn restore_after(&self, setup: &str) -> Ran {
        self.run_after(setup, "restore")
    }

    pub fn restore(&self) -> Ran {
        self.restore_after("")
    }
}
