//! Reads any number of objects through one `git cat-file`.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::rc::Rc;

use gleaner_fs::{Dialogue, bytes_of};

use super::Git;
use super::content::{Mode, Stored};
use super::history::range;
use crate::model::item_error::GitFailure;
use crate::model::{ItemError, ItemResult, trace};

type TreeEntries = HashMap<Vec<u8>, (Option<Mode>, String)>;

/// So many ids are sent ahead. They fit into the smallest pipe, so sending never waits for git, which
/// may itself be waiting for its answers to be read.
const AHEAD: usize = 60;

/// Starts git when it is first asked.
pub(crate) struct Objects<'a> {
    git: Git<'a>,
    process: Option<BufReader<Dialogue<'a>>>,
    /// The objects that will be read next, of which the first `sent` have been asked for.
    expected: VecDeque<String>,
    sent: usize,
    trees: HashMap<String, Rc<TreeEntries>>,
}

impl<'a> Objects<'a> {
    pub(crate) fn new(git: Git<'a>) -> Self {
        Self { git, process: None, expected: VecDeque::new(), sent: 0, trees: HashMap::new() }
    }

    fn error(&self, cause: GitFailure) -> ItemError {
        ItemError::Git { verb: "cat-file".into(), place: self.git.folder.into(), cause }
    }

    fn start(&self) -> ItemResult<BufReader<Dialogue<'a>>> {
        const ARGUMENTS: [&str; 2] = ["cat-file", "--batch"];
        let (timeout, began) = (&self.git.env.git_timeout, std::time::Instant::now());
        let gives_up = |silence| timeout.give_up_after(silence);
        let dialogue = Dialogue::start(self.git.command()?.args(ARGUMENTS), gives_up)
            .map_err(|error| self.error(GitFailure::Failed(error.to_string())))?;
        trace::git(&ARGUMENTS, self.git.folder, began);
        Ok(BufReader::with_capacity(64 << 10, dialogue))
    }

    /// Says which objects will be read next, so that git can work ahead. Reading others is only slower.
    pub(crate) fn expect<'i>(&mut self, ids: impl IntoIterator<Item = &'i str>) {
        self.expected.truncate(self.sent);
        self.expected.extend(ids.into_iter().map(Into::into));
    }

    pub(crate) fn read(&mut self, id: &str) -> ItemResult<Vec<u8>> {
        if !self.expected.iter().take(self.sent + 1).any(|next| next == id) {
            self.expect([id]);
        }
        if self.process.is_none() {
            self.process = Some(self.start()?);
        }
        loop {
            match self.next_answer() {
                Ok((its, found)) if its == id => return found.ok_or(ItemError::MissingObject(its)),
                Ok(_) => {}
                Err(_) => break,
            }
        }
        (self.process, self.expected, self.sent) = (None, VecDeque::new(), 0);
        Err(self.error(GitFailure::NoAnswer(None)))
    }

    pub(crate) fn length_of(&self, id: &str) -> Option<u64> {
        self.git.call(["cat-file", "-s", id]).lines::<Vec<_>>().ok()?.first()?.parse().ok()
    }

    fn next_answer(&mut self) -> io::Result<(String, Option<Vec<u8>>)> {
        let answers = self.process.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        let more = self.sent..self.expected.len().min(AHEAD);
        if self.sent <= AHEAD / 2 && !more.is_empty() {
            let lines = range(self.expected.range(more.clone()), [""; 0]);
            answers.get_mut().send(&lines)?;
            self.sent = more.end;
        }
        let id = self.expected.pop_front().ok_or(io::ErrorKind::InvalidInput)?;
        self.sent -= 1;
        Ok((id, read_reply(answers)?))
    }

    /// The file at `path` in `commit`.
    pub(crate) fn file_in(&mut self, commit: &str, path: &Path) -> ItemResult<Option<Stored>> {
        let mut found = (None, format!("{commit}^{{tree}}"));
        for name in path {
            let (None, tree) = &found else { return Ok(None) };
            let Some(entry) = self.tree(tree, commit.len() / 2)?.get(bytes_of(name)).cloned()
            else {
                return Ok(None);
            };
            found = entry;
        }
        Ok(found.0.map(|mode| Stored { mode, id: found.1 }))
    }

    /// A tree is a row of `<mode> <name> NUL <raw id>`.
    fn tree(&mut self, id: &str, id_bytes: usize) -> ItemResult<Rc<TreeEntries>> {
        if let Some(known) = self.trees.get(id) {
            return Ok(Rc::clone(known));
        }
        let bytes = self.read(id)?;
        let mut entries = TreeEntries::new();
        let mut rest = bytes.as_slice();
        while !rest.is_empty() {
            let mut next = || {
                let (space, end) = (memchr::memchr(b' ', rest)?, memchr::memchr(0, rest)?);
                let (raw_id, after) = rest.get(end + 1..)?.split_at_checked(id_bytes)?;
                let entry = (Mode::parse(&rest[..space]), hex::encode(raw_id));
                entries.insert(rest.get(space + 1..end)?.to_vec(), entry);
                Some(after)
            };
            rest = next().ok_or_else(|| ItemError::DamagedTree(id.into()))?;
        }
        Ok(Rc::clone(self.trees.entry(id.to_owned()).or_insert(Rc::new(entries))))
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

impl Git<'_> {
    /// The loose objects that [`Self::prune`] would delete.
    pub(crate) fn unreachable_objects(
        self,
        before: std::time::SystemTime,
    ) -> ItemResult<Vec<String>> {
        let lines: Vec<String> = self.call(["prune", "--dry-run", &expiry(before)]).lines()?;
        let ids = lines.iter().filter_map(|line| line.split(' ').next());
        Ok(ids
            .filter(|id| id.len() >= 40 && id.bytes().all(|it| it.is_ascii_hexdigit()))
            .map(Into::into)
            .collect())
    }

    /// Deletes the loose objects from `before` that no ref, no index and no later object needs.
    pub(crate) fn prune(self, before: std::time::SystemTime) -> ItemResult<()> {
        self.call(["prune", &expiry(before)]).writing().output().map(drop)
    }
}

fn expiry(moment: std::time::SystemTime) -> String {
    format!("--expire={} +0000", gleaner_fs::unix_time(moment).0)
}
