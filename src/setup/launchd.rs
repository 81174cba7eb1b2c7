//! Describes, starts and stops a launchd agent.
//!
//! `launchctl bootout` returns while the job is still ending. Until it has gone, `print` finds it, and
//! for some seconds more `bootstrap` fails. `print` also finds a job that has exited.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Output;
use std::time::{Duration, Instant};

use gleaner_core::Environment;
use plist::{Dictionary, Value};

use super::service::SIGNATURE;

pub(super) const LABEL: &str = "gleaner.watch";

/// What `launchctl` exits with while the label is still taken: `EIO` and `EALREADY` of macOS.
const NOT_YET: [i32; 2] = [5, 37];

/// The job's file. Launchd drops what a job says, unless it is given a `log`.
pub(super) fn property_list(
    words: &[String],
    variables: &BTreeMap<String, String>,
    log: &Path,
) -> String {
    let job = Dictionary::from_iter([
        ("Label", Value::from(LABEL)),
        ("RunAtLoad", true.into()),
        ("KeepAlive", Dictionary::from_iter([("SuccessfulExit", false)]).into()),
        ("ThrottleInterval", 300.into()),
        ("StandardErrorPath", log.to_string_lossy().into_owned().into()),
        ("ProgramArguments", Value::Array(words.iter().cloned().map(Value::from).collect())),
        ("EnvironmentVariables", variables.clone().into_iter().collect::<Dictionary>().into()),
    ]);
    let mut xml = Vec::new();
    Value::from(job).to_writer_xml(&mut xml).expect("strings and numbers can be written");
    String::from_utf8_lossy(&xml).replacen("<plist", &format!("<!-- {SIGNATURE} -->\n<plist"), 1)
        + "\n"
}

pub(super) fn program_in_property_list(text: &str) -> Option<String> {
    let job = Value::from_reader_xml(text.as_bytes()).ok()?;
    Some(job.as_dictionary()?.get("ProgramArguments")?.as_array()?.first()?.as_string()?.into())
}

pub(super) struct Launchd<'a> {
    env: &'a Environment,
    domain: String,
    /// For any one step.
    longest_wait: Duration,
}

impl<'a> Launchd<'a> {
    pub(super) fn new(env: &'a Environment) -> Self {
        // Launchd kills a job that has not ended 20 seconds after it was asked to.
        let longest_wait = Duration::from_secs(30);
        Self { env, domain: format!("gui/{}", gleaner_fs::current_user()), longest_wait }
    }

    /// Says whether the job runs. If its `file` `is_new`, the one that runs now is replaced.
    pub(super) fn start(&self, file: &Path, is_new: bool) -> bool {
        if is_new && !self.stop() {
            return false;
        }
        let load = || {
            let code =
                self.ask(&["bootstrap", &self.domain, &file.to_string_lossy()])?.status.code();
            code.is_none_or(|code| !NOT_YET.contains(&code)).then_some(code == Some(0))
        };
        let is_loaded = self.describe().is_some() || self.poll(load) == Some(true);
        is_loaded && (self.is_running() || self.about_the_job("kickstart").is_some())
    }

    /// Says whether the job is gone.
    pub(super) fn stop(&self) -> bool {
        // It fails for a job that is not loaded, which is as good.
        self.ask(&["bootout", &self.target()]).is_some()
            && self.poll(|| self.describe().is_none().then_some(())).is_some()
    }

    pub(super) fn is_running(&self) -> bool {
        let is_alive = |line: &str| line.trim() == "state = running";
        self.describe().is_some_and(|text| text.lines().any(is_alive))
    }

    /// `None` if the job is not loaded.
    fn describe(&self) -> Option<String> {
        self.about_the_job("print")
    }

    fn target(&self) -> String {
        format!("{}/{LABEL}", self.domain)
    }

    fn about_the_job(&self, verb: &str) -> Option<String> {
        let output = self.ask(&[verb, &self.target()]).filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// `None` if it could not be run, or did not end in time.
    fn ask(&self, arguments: &[&str]) -> Option<Output> {
        let mut command = self.env.command("launchctl".as_ref(), self.env.home()).ok()?;
        let limit = self.longest_wait.max(Duration::from_secs(30));
        gleaner_fs::Program::new(command.args(arguments)).without_stderr().run(limit).ok()
    }

    fn poll<T>(&self, attempt: impl Fn() -> Option<T>) -> Option<T> {
        let began = Instant::now();
        loop {
            match attempt() {
                None if began.elapsed() < self.longest_wait => {
                    std::thread::sleep(Duration::from_millis(100));
                }
                outcome => return outcome,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use gleaner_testkit::{Folder, Sandbox};

    use super::*;

    /// The file `job` has the job's state. It takes three questions to end, and then its label stays
    /// taken for two more. A job that was just loaded does not run by itself.
    const LAUNCHCTL: &str = r#"
        echo "$1" >>asked
        read -r state left <job
        case $1:$state in
            bootout:none) exit 3 ;;
            bootout:*) echo "ending 3" >job ;;
            print:none | print:taken) exit 113 ;;
            print:ending)
                if [ "$left" = 1 ]; then echo "taken 2"; else echo "ending $((left - 1))"; fi >job
                echo "	state = SIGTERMed" ;;
            print:*) echo "	state = $state" ;;
            bootstrap:none) echo waiting >job ;;
            bootstrap:taken)
                if [ "$left" = 1 ]; then echo none; else echo "taken 1"; fi >job
                exit 5 ;;
            kickstart:waiting) echo running >job ;;
            *) exit 5 ;;
        esac"#;

    fn mac(sandbox: &Sandbox, state: &str) -> (Environment, Folder) {
        let bin = sandbox.folder("../bin").script("launchctl", LAUNCHCTL);
        let variables =
            sandbox.variables().into_iter().chain([("PATH".into(), bin.as_os_str().into())]);
        let env = Environment::new(variables, "/".into(), || std::time::UNIX_EPOCH).unwrap();
        (env, sandbox.folder("").write("job", format!("{state}\n")))
    }

    #[test]
    fn the_watcher_ends_up_running_whatever_state_its_job_was_in() {
        for (state, is_new, loads) in
            [("running", true, 3), ("none", true, 1), ("waiting", false, 0), ("running", false, 0)]
        {
            let sandbox = Sandbox::new();
            let (env, home) = mac(&sandbox, state);
            assert!(Launchd::new(&env).start("/plist".as_ref(), is_new), "{state}");
            assert_eq!(home.read("job").trim(), "running");
            assert_eq!(home.read("asked").matches("bootstrap").count(), loads, "{state}");
        }
    }

    #[test]
    fn a_job_that_has_not_ended_is_neither_stopped_nor_replaced() {
        let sandbox = Sandbox::new();
        let (env, home) = mac(&sandbox, "running");
        let hasty = Launchd { longest_wait: Duration::ZERO, ..Launchd::new(&env) };
        assert!(!hasty.stop() && !hasty.start("/plist".as_ref(), true));
        assert!(Launchd::new(&env).stop());
        assert_eq!(home.read("job").trim(), "taken 2");
    }
}
