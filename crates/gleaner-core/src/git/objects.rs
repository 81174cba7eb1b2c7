//! Reads any number of objects through one `git cat-file`.

use std::collections::HashMap;
use std::io;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::rc::Rc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use super::Git;
use super::content::{Mode, Stored};
use crate::model::fault::GitFailure;
use crate::model::{Answer, Fault, trace};

type Listing = HashMap<Vec<u8>, (Option<Mode>, String)>;

/// Starts git when it is first asked.
pub(crate) struct Objects<'a> {
    git: Git<'a>,
    process: Option<(Child, Receiver<Option<Vec<u8>>>)>,
    trees: HashMap<String, Rc<Listing>>,
}

impl<'a> Objects<'a> {
    pub(crate) fn new(git: Git<'a>) -> Self {
        Self { git, process: None, trees: HashMap::new() }
    }

    fn fault(&self, cause: GitFailure) -> Fault {
        Fault::Git { verb: "cat-file".into(), place: self.git.folder.into(), cause }
    }

    fn start(&self) -> Answer<(Child, Receiver<Option<Vec<u8>>>)> {
        let failure = |error: io::Error| self.fault(GitFailure::Failed(error.to_string()));
        let mut command = self.git.command()?;
        command
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let began = std::time::Instant::now();
        let mut child = command.spawn().map_err(failure)?;
        trace::git(&["cat-file", "--batch"], self.git.folder, began);
        let mut output = BufReader::new(child.stdout.take().expect("piped above"));
        let (sender, receiver) = sync_channel(0);
        // A thread of its own, so that waiting for an answer can time out.
        let relay =
            move || while read_reply(&mut output).is_ok_and(|reply| sender.send(reply).is_ok()) {};
        std::thread::Builder::new().spawn(relay).map_err(failure)?;
        Ok((child, receiver))
    }

    pub(crate) fn read(&mut self, id: &str) -> Answer<Vec<u8>> {
        let (child, replies) = match &mut self.process {
            Some(process) => process,
            None => self.process.insert(self.start()?),
        };
        let asked =
            child.stdin.as_mut().expect("piped above").write_all(format!("{id}\n").as_bytes());
        let (began, patience) = (Instant::now(), &self.git.env.git_timeout);
        let reply = asked.ok().and_then(|()| {
            loop {
                match replies.recv_timeout(Duration::from_millis(50)) {
                    Err(RecvTimeoutError::Timeout) if !patience.give_up_after(began.elapsed()) => {}
                    reply => break reply.ok(),
                }
            }
        });
        let Some(reply) = reply else {
            self.process.take().into_iter().for_each(|(child, _)| gleaner_fs::abandon(child));
            return Err(self.fault(GitFailure::NoAnswer(None)));
        };
        reply.ok_or_else(|| Fault::MissingObject(id.into()))
    }

    /// The file at `path` in `commit`.
    pub(crate) fn file_in(&mut self, commit: &str, path: &Path) -> Answer<Option<Stored>> {
        let mut found = (None, format!("{commit}^{{tree}}"));
        for name in path {
            let (None, tree) = &found else { return Ok(None) };
            let Some(entry) = self.tree(tree, commit.len() / 2)?.get(name.as_bytes()).cloned()
            else {
                return Ok(None);
            };
            found = entry;
        }
        Ok(found.0.map(|mode| Stored { mode, id: found.1 }))
    }

    /// A tree is a row of `<mode> <name> NUL <raw id>`.
    fn tree(&mut self, id: &str, id_bytes: usize) -> Answer<Rc<Listing>> {
        if let Some(known) = self.trees.get(id) {
            return Ok(Rc::clone(known));
        }
        let bytes = self.read(id)?;
        let mut listing = Listing::new();
        let mut rest = bytes.as_slice();
        while !rest.is_empty() {
            let mut next = || {
                let (space, end) = (
                    rest.iter().position(|&byte| byte == b' ')?,
                    rest.iter().position(|&byte| byte == 0)?,
                );
                let (raw_id, after) = rest.get(end + 1..)?.split_at_checked(id_bytes)?;
                listing.insert(
                    rest.get(space + 1..end)?.to_vec(),
                    (Mode::parse(&rest[..space]), hex::encode(raw_id)),
                );
                Some(after)
            };
            rest = next().ok_or_else(|| Fault::DamagedTree(id.into()))?;
        }
        Ok(Rc::clone(self.trees.entry(id.to_owned()).or_insert(Rc::new(listing))))
    }
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        if let Some((child, _)) = &mut self.process {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// `<id> <type> <size> LF <content> LF`, or `<name> missing LF`.
fn read_reply(output: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut header = String::new();
    if output.read_line(&mut header)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let Some(size) = header.split_whitespace().nth(2).and_then(|size| size.parse().ok()) else {
        return Ok(None);
    };
    let mut content = Vec::new();
    output.take(size).read_to_end(&mut content)?;
    output.read_exact(&mut [0])?;
    Ok(Some(content))
}
