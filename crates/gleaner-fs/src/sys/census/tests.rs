use libc::{EBADF, EINVAL, EIO, ENOMEM, EPERM, ESRCH};

use super::*;

const ME: u32 = 501;
const NODE: u32 = 700;

/// A Mac with launchd, which is root's, and one process of `owner`'s.
struct Mac {
    owner: u32,
    pids: Vec<u32>,
    arguments: Vec<PathBuf>,
    variable: String,
    /// Each question that fails: for which process, and with what.
    failures: Vec<(&'static str, u32, i32)>,
}

impl Mac {
    fn failing(failures: &[(&'static str, u32, i32)]) -> Self {
        let pids = vec![NODE, LAUNCHD, 0];
        let variable = "HOME=/".into();
        Self { owner: ME, pids, arguments: Vec::new(), variable, failures: failures.into() }
    }

    fn answer<T>(&self, question: &str, pid: u32, answer: T) -> io::Result<T> {
        let listed = self.failures.iter().find(|its| (its.0, its.1) == (question, pid));
        let is_public = ["pids", "name", "owner"].contains(&question);
        match listed {
            Some((.., number)) => Err(io::Error::from_raw_os_error(*number)),
            None if pid != NODE && !is_public => Err(io::Error::from_raw_os_error(EPERM)),
            None => Ok(answer),
        }
    }

    fn table(&self) -> Result<ProcessTable, NoProcessTable> {
        take(self, ME, None)
    }
}

impl Kernel for Mac {
    fn pids(&self) -> io::Result<Vec<u32>> {
        self.answer("pids", 0, self.pids.clone())
    }

    fn name(&self, pid: u32) -> io::Result<String> {
        self.answer("name", pid, "node".into())
    }

    fn owner(&self, pid: u32) -> io::Result<u32> {
        self.answer("owner", pid, if pid == NODE { self.owner } else { 0 })
    }

    fn parent(&self, pid: u32) -> io::Result<u32> {
        self.answer("parent", pid, LAUNCHD)
    }

    fn program(&self, pid: u32) -> io::Result<PathBuf> {
        Ok(if pid == NODE { "/opt/homebrew/bin/node" } else { "/sbin/launchd" }.into())
    }

    fn descriptors(&self, pid: u32) -> io::Result<Vec<i32>> {
        self.answer("descriptors", pid, vec![3, 4])
    }

    fn open_file(&self, pid: u32, descriptor: i32) -> io::Result<PathBuf> {
        match descriptor {
            3 => self.answer("open_file", pid, "/Users/me/first/log".into()),
            _ => Ok("/System/Volumes/Data/Users/me/second/log".into()),
        }
    }

    fn folders(&self, pid: u32) -> io::Result<[PathBuf; 2]> {
        self.answer("folders", pid, ["/Users/me/entered".into(), PathBuf::new()])
    }

    fn region_from(&self, pid: u32, address: u64) -> io::Result<MappedRegion> {
        let (end, file) = match address {
            0 => (0x4000, ""),
            0x4000 => (0x8000, "/Users/me/mapped/addon.node"),
            _ => return Err(io::Error::from_raw_os_error(EINVAL)),
        };
        self.answer("region_from", pid, MappedRegion { end, file: file.into() })
    }

    fn command_line(&self, pid: u32) -> io::Result<Vec<u8>> {
        let count = u32::try_from(self.arguments.len()).unwrap().to_ne_bytes();
        let words = self.arguments.iter().flat_map(|word| [word.as_os_str().as_bytes(), b"\0"]);
        let line = [&count[..], b"/opt/homebrew/bin/node\0\0\0\0"].into_iter().chain(words);
        self.answer(
            "command_line",
            pid,
            line.flatten().chain(self.variable.as_bytes()).copied().collect(),
        )
    }
}

fn manner(table: &ProcessTable, folder: impl AsRef<Path>) -> Option<Manner> {
    table.use_within(folder.as_ref()).map(|(_, used)| used.manner)
}

#[test]
fn a_process_is_seen_by_all_that_it_uses_and_in_either_spelling() {
    let table = Mac::failing(&[]).table().unwrap();
    for (folder, expected) in [
        ("/Users/me/entered", Some(Manner::WorkingFolder)),
        ("/Users/Me/Entered", Some(Manner::WorkingFolder)),
        ("/Users/me/first", Some(Manner::OpenFile)),
        ("/Users/me/second", Some(Manner::OpenFile)),
        ("/Users/me/mapped", Some(Manner::Mapping)),
        ("/sbin", Some(Manner::Program)),
        ("/Users/me/idle", None),
    ] {
        assert_eq!(manner(&table, folder), expected, "{folder}");
    }
    assert_eq!(table.unreadable_users, [0].into());
}

#[test]
fn a_script_that_was_started_from_elsewhere_is_seen() {
    let tree = tempfile::tempdir().unwrap();
    let tree = crate::real_path(tree.path()).unwrap();
    std::fs::write(tree.join("server.js"), "").unwrap();
    let mac = Mac { arguments: vec!["node".into(), tree.join("server.js")], ..Mac::failing(&[]) };
    assert_eq!(manner(&mac.table().unwrap(), &tree), Some(Manner::Program));
    assert_eq!(arguments(&mac.command_line(NODE).unwrap()).collect::<Vec<_>>(), mac.arguments);
    assert_eq!(arguments(b"\x01").count(), 0);
}

#[test]
fn the_variables_speak_only_for_a_process_with_a_title() {
    let tree = tempfile::tempdir().unwrap();
    let tree = crate::real_path(tree.path()).unwrap();
    // The kernel still counts two arguments, of which the second is empty.
    for (arguments, expected) in [(["shop", ""], Some(Manner::Program)), (["node", "-i"], None)] {
        let mac = Mac {
            arguments: arguments.map(Into::into).into(),
            variable: format!("\0\0\0PWD={}", tree.display()),
            ..Mac::failing(&[])
        };
        assert_eq!(manner(&mac.table().unwrap(), &tree), expected);
    }
}

#[test]
fn a_refusal_that_only_a_sandbox_explains_leaves_no_table() {
    for failures in [
        &[("name", LAUNCHD, EPERM)][..],
        &[("pids", 0, EPERM)],
        &[("name", NODE, EPERM)],
        &[("name", NODE, EPERM), ("owner", NODE, EPERM)],
        &[("descriptors", NODE, EPERM)],
        &[("region_from", NODE, EPERM)],
        &[("command_line", NODE, EPERM)],
    ] {
        assert!(
            matches!(Mac::failing(failures).table(), Err(NoProcessTable::Sandboxed)),
            "{failures:?}"
        );
    }
    let shortened = Mac { pids: vec![NODE], ..Mac::failing(&[]) };
    assert!(matches!(shortened.table(), Err(NoProcessTable::Sandboxed)));
    for question in ["descriptors", "folders", "open_file"] {
        let starved = Mac::failing(&[(question, NODE, ENOMEM)]);
        assert!(matches!(starved.table(), Err(NoProcessTable::Unreadable(_))), "{question}");
    }
}

#[test]
fn a_process_that_has_ended_or_is_another_users_is_passed_over() {
    for failures in
        [&[("name", NODE, ESRCH)][..], &[("descriptors", NODE, EPERM), ("owner", NODE, ESRCH)]]
    {
        assert_eq!(manner(&Mac::failing(failures).table().unwrap(), "/Users"), None);
    }
    let guarded = Mac { owner: 502, ..Mac::failing(&[("name", NODE, EPERM)]) };
    assert_eq!(guarded.table().unwrap().unreadable_users, [0, 502].into());
}

#[test]
fn one_thing_that_cannot_be_named_hides_no_other() {
    let failures =
        [("folders", NODE, EPERM), ("open_file", NODE, EBADF), ("command_line", NODE, EIO)];
    let table = Mac::failing(&failures).table().unwrap();
    assert_eq!(manner(&table, "/Users/me/second"), Some(Manner::OpenFile));
    assert_eq!(manner(&table, "/Users/me/mapped"), Some(Manner::Mapping));
}
