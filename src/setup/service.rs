//! Writes, starts and stops the service that runs `gleaner watch`: a systemd user unit, or on macOS
//! a launchd agent. A service file that setup did not write is never changed.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use gleaner_core::internal::StateDir;
use gleaner_core::{Environment, Gleaner, Result, internal};
use gleaner_fs::symlink;
use serde_json::Value;

use super::change::{Change, EditError};
use super::launchd::{LABEL, Launchd, program_in_property_list, property_list};

const UNIT: &str = "gleaner.service";
/// Tells gleaner's own file from one of the same name that the user wrote.
pub(super) const SIGNATURE: &str = "Written by gleaner setup, which will write it again.";

/// The keys whose variables the service is given. Those of `references` differ from one shell to the next.
const LOCATED: [&str; 9] =
    ["home", "folders", "places", "root", "roots", "temp", "keep", "current", "variable"];

/// Beside those that the settings name, these say where gleaner and git find things. No token is among them.
const VARIABLES: [&str; 9] = [
    "HOME",
    "PATH",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "CODEX_SQLITE_HOME",
    "GIT_CONFIG_GLOBAL",
];

/// These say how a forge is reached, and where `gh` and `glab` keep their logins. A proxy's address
/// can hold a password, so the service's file is for its owner alone, and no value is ever printed.
const NETWORK_VARIABLES: [&str; 9] = [
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
    "GH_CONFIG_DIR",
    "GLAB_CONFIG_DIR",
];
/// These name the authorities that a forge's certificate is checked against.
const CERTIFICATE_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];

type Variables = BTreeMap<String, String>;

pub(super) struct Service<'a> {
    env: &'a Environment,
    is_launchd: bool,
}

impl<'a> Service<'a> {
    pub(super) fn new(env: &'a Environment) -> Self {
        Self { env, is_launchd: cfg!(target_os = "macos") }
    }

    pub(super) fn file(&self) -> PathBuf {
        if self.is_launchd {
            return self.env.home().join(format!("Library/LaunchAgents/{LABEL}.plist"));
        }
        let config = self.env.folder_variable("XDG_CONFIG_HOME");
        config.map_or(self.env.home().join(".config"), Into::into).join("systemd/user").join(UNIT)
    }

    /// What `systemctl enable` would make. Made here, it also works where no manager is running yet.
    pub(super) fn link(&self) -> Option<PathBuf> {
        (!self.is_launchd).then(|| self.file().with_file_name("default.target.wants").join(UNIT))
    }

    /// A service does not inherit a shell's variables, and without them it would miss the user's pins
    /// and the agents' sessions.
    pub(super) fn text(&self, gleaner: &Gleaner, command_words: &[String]) -> Result<String> {
        let settings = internal::settings(gleaner)?.settings;
        let is_located = |key: &str| {
            let name = key.rsplit('.').next().unwrap_or(key);
            LOCATED.contains(&name) || (key.starts_with("cache.") && name == "at")
        };
        let located = settings.iter().filter(|setting| is_located(&setting.key));
        let locations = located.flat_map(|setting| strings_in(&setting.value));
        let named = locations.filter_map(|location| location.strip_prefix('$')?.split('/').next());
        let value =
            |name: &str| Some((name.to_owned(), self.env.variable(name)?.to_str()?.to_owned()));
        let mut variables: Variables = named.chain(VARIABLES).filter_map(value).collect();
        variables.extend(self.network_variables());
        let words = [command_words, &["watch".to_owned()]].concat();
        Ok(if self.is_launchd {
            property_list(&words, &variables, &StateDir::of(self.env).watcher_log())
        } else {
            unit(&words, &variables)
        })
    }

    /// A value that is not UTF-8 is carried in damaged form. The watcher then warns of it, where
    /// without it the watcher would go around the proxy.
    fn network_variables(&self) -> impl Iterator<Item = (String, String)> {
        let as_set = NETWORK_VARIABLES.map(|name| Some((name, self.env.variable(name)?.into())));
        // The service runs in another folder, where a relative path would lead nowhere.
        let absolute = CERTIFICATE_VARIABLES.map(|name| {
            let paths = std::env::split_paths(self.env.variable(name)?);
            let paths = paths.filter_map(|path| self.env.absolute(&path).ok());
            Some((name, std::env::join_paths(paths).ok()?))
        });
        let set = as_set.into_iter().chain(absolute).flatten();
        set.map(|(name, value)| (name.to_owned(), value.to_string_lossy().into_owned()))
    }

    pub(super) fn change(&self, text: Option<String>) -> Change {
        let edit = |before: Option<&str>| match before {
            Some(before) if !before.contains(SIGNATURE) => Err(EditError::NotWrittenBySetup),
            Some(before) if let Some(text) = &text => {
                super::keeps_its_config(before, text).map(|()| Some(text.clone()))
            }
            _ => Ok(text),
        };
        let detail = "runs gleaner watch while you are logged in".into();
        Change::new("watcher", self.file(), detail, edit).private()
    }

    /// Returns what to tell the user, if it could not be started.
    pub(super) fn start(&self, is_new: bool) -> Option<String> {
        if let Some(link) = self.link().filter(|link| !link.is_symlink()) {
            let made =
                std::fs::create_dir_all(link.parent()?).and_then(|()| symlink(self.file(), &link));
            if let Err(error) = made {
                return Some(format!("The watcher could not be enabled: {error}."));
            }
        }
        let is_running = if self.is_launchd {
            Launchd::new(self.env).start(&self.file(), is_new)
        } else {
            self.systemctl(&["--user", "daemon-reload"])
                && self.systemctl(&["--user", if is_new { "restart" } else { "start" }, UNIT])
        };
        let advice = "It starts at your next login; where there is no service manager, run gleaner watch yourself.";
        (!is_running).then(|| format!("The watcher could not be started now. {advice}"))
    }

    /// Returns what to tell the user, if it may still be running.
    pub(super) fn stop(&self) -> Option<String> {
        let is_stopped = if self.is_launchd {
            Launchd::new(self.env).stop()
        } else {
            self.systemctl(&["--user", "stop", UNIT])
        };
        let link = self.link().filter(|link| link.is_symlink());
        if let Some(Err(error)) = link.map(|link| gleaner_fs::remove_own_file(&link)) {
            return Some(format!("The link that enables the watcher stays: {error}."));
        }
        let advice = "If one is running, end it yourself.";
        (!is_stopped).then(|| format!("The service manager did not stop the watcher. {advice}"))
    }

    pub(super) fn is_running(&self) -> bool {
        if self.is_launchd {
            Launchd::new(self.env).is_running()
        } else {
            self.systemctl(&["--user", "is-active", UNIT])
        }
    }

    /// The program that the service runs, if `text` is as setup writes it.
    pub(super) fn program_in(&self, text: &str) -> Option<String> {
        let read = if self.is_launchd { program_in_property_list } else { program_in_unit };
        text.contains(SIGNATURE).then(|| read(text))?
    }

    fn systemctl(&self, arguments: &[&str]) -> bool {
        /// Longer than the 90 seconds that systemd gives a service to start or stop.
        const TIMEOUT: Duration = Duration::from_mins(2);
        self.env.command("systemctl".as_ref(), self.env.home()).is_ok_and(|mut command| {
            let ran = gleaner_fs::Program::new(command.args(arguments)).run(TIMEOUT);
            ran.is_ok_and(|output| output.status.success())
        })
    }
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(list) => list.iter().flat_map(strings_in).collect(),
        Value::Object(table) => table.values().flat_map(strings_in).collect(),
        _ => Vec::from_iter(value.as_str()),
    }
}

/// Quoted as `systemd.syntax(7)` has it. `%` begins a specifier anywhere, and `$` a variable in arguments.
fn unit(words: &[String], variables: &Variables) -> String {
    let quoted = |text: &str| {
        let text = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        format!("\"{}\"", text.replace('%', "%%"))
    };
    let arguments = words[1..].iter().map(|word| quoted(&word.replace('$', "$$")));
    let command = [quoted(&words[0])].into_iter().chain(arguments).collect::<Vec<_>>().join(" ");
    let mut text = format!(
        "# {SIGNATURE}\n[Unit]\nDescription=Collects what coding agents leave on the disk\n\n\
         [Service]\nExecStart={command}\nRestart=on-failure\nRestartSec=300\nKillMode=mixed\n"
    );
    for (name, value) in variables {
        let _ = writeln!(text, "Environment={}", quoted(&format!("{name}={value}")));
    }
    text + "\n[Install]\nWantedBy=default.target\n"
}

fn program_in_unit(text: &str) -> Option<String> {
    let command = text.lines().find_map(|line| line.strip_prefix("ExecStart="))?;
    Some(shlex::split(command)?.first()?.replace("%%", "%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_stay_text_in_both_formats() {
        let words = ["/a b/$x/gleaner", "--config", "/50%/$y\"<&.toml", "watch"].map(String::from);
        let variables = [("PATH".to_owned(), "/a b:/%h\nUser=root".to_owned())].into();
        let unit = unit(&words, &variables);
        assert!(
            unit.contains(r#"ExecStart="/a b/$x/gleaner" "--config" "/50%%/$$y\"<&.toml" "watch""#),
            "{unit}"
        );
        assert!(unit.contains(r#"Environment="PATH=/a b:/%%h\nUser=root""#), "{unit}");
        assert_eq!(program_in_unit(&unit).as_ref(), Some(&words[0]));

        let text = property_list(&words, &variables, "/a&b/watcher.log".as_ref());
        assert_eq!(program_in_property_list(&text).as_ref(), Some(&words[0]));
        assert!(text.contains(SIGNATURE));
        let job =
            plist::Value::from_reader_xml(text.as_bytes()).unwrap().into_dictionary().unwrap();
        assert_eq!(job["ProgramArguments"], words.map(plist::Value::from).to_vec().into());
        assert_eq!(job["StandardErrorPath"].as_string(), Some("/a&b/watcher.log"));
    }
}
