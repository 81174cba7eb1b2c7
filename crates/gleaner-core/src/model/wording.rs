//! The one place that makes a [`Hold`]: for each [`Reason`] its kind, what was found, and what
//! would end it.
//!
//! Names and paths come from outside, so each goes through `quote` or `inert`.

use std::path::{Path, PathBuf};

use gleaner_fs::Manner;

use super::paths::without_dots;
use super::reason::{
    Alike, Doing, Owner, Pointer, Protection, Reason, Repository, Unmanaged, Unsaved, Unshelvable,
    Whose,
};
use super::text::{count, inert, quote};
use super::units::{format_age, format_size};
use super::{Hold, HoldKind};

/// `hold!(Kind, "what was {found}", "what ends it")`, both as in `format!`.
macro_rules! hold {
    ($kind:ident, $detail:literal, $release:literal $(, $name:ident = $value:expr)* $(,)?) => {{
        $(let $name = $value;)*
        Hold { kind: HoldKind::$kind, detail: format!($detail), release: format!($release), until: None }
    }};
}

impl Reason {
    #[rustfmt::skip]
    #[expect(clippy::too_many_lines, reason = "it is a table, with one row for each reason")]
    pub(crate) fn hold(&self) -> Hold {
        match self {
            Self::Session(owner, doing) => session(owner, doing),
            Self::HookedSession { id, pid } => hold!(Running, "session {id} (pid {pid}) is running",
                "quit that agent, or: gleaner session end {id}", id = quote(id)),
            Self::AgentSession { title, pid } =>
                hold!(Running, "{title} (pid {pid}) has a session in it", "end that session", title = inert(title)),
            Self::CortexSession { pid, names_its_graph: true } =>
                hold!(InUse, "a Cortex session (pid {pid}) uses it", "end that session"),
            Self::CortexSession { pid, names_its_graph: false } => hold!(InUse,
                "a Cortex session (pid {pid}) does not say which graph it uses", "end that session"),
            Self::Recording => hold!(InUse, "agent-code is still recording it", "end that session"),
            Self::OutOfSight { reason, file } => Hold {
                kind: reason.hold().kind,
                ..hold!(Unknown, "{seen}, for all that can be seen from here",
                    "run gleaner beside that process, or if it has ended, delete {file}",
                    seen = reason.hold().detail, file = quote(file))
            },
            Self::Process { pid, program, manner, part } => process(*pid, program, *manner, part.as_ref()),
            Self::FileLock(file) => hold!(InUse, "a process holds a lock on {file}",
                "let that process finish", file = it_or(file.as_ref())),
            Self::GitLock { tree, note } => hold!(Locked, "git has it locked{colon}{note}",
                "git -C {tree} worktree unlock .",
                colon = if note.is_empty() { "" } else { ": " }, note = inert(note), tree = quote(tree)),
            Self::Immutable(file) => hold!(Locked, "{file} is locked against deletion", "{unlock} {file}",
                unlock = gleaner_fs::UNLOCK_COMMAND, file = quote(file)),
            Self::CheckedOut { how, worktree } => hold!(CheckedOut, "it {how} {tree}",
                "switch away from it there, or gleaner remove that worktree", tree = quote(worktree)),

            Self::Pin(pin) => hold!(Pinned, "you pinned {pin}", "gleaner unpin {pin}", pin = quote(pin)),
            Self::BranchPin { repository, branch } => hold!(Pinned, "you pinned it",
                "gleaner unpin {path} --branch {name}", path = quote(repository), name = quote(branch)),
            Self::KeepPattern { pattern, part } => hold!(Pinned, "the keep pattern \"{pattern}\" covers {part}",
                "take that pattern out of the config", pattern = inert(pattern), part = it_or(part.as_ref())),
            Self::Shelf(folder) => hold!(Protected, "gleaner's shelf is at {folder}",
                "move the shelf, and set XDG_DATA_HOME to match", folder = quote(folder)),
            Self::PermanentCodexWorktree =>
                hold!(Pinned, "it is a permanent worktree of Codex", "remove its project in Codex"),
            Self::ToolSetting { name, value } => hold!(WithinLimits, "{name} is {value}, which keeps it",
                "change that setting", value = inert(value)),
            Self::RuleOff(key) => hold!(WithinLimits, "{key} is off", "give {key} a time in the config"),
            Self::BaseBranch =>
                hold!(Protected, "it is a base branch, or protected in the config", "gleaner never deletes it"),
            Self::Protected(protection) =>
                hold!(Protected, "{why}", "gleaner never removes it", why = protected(protection)),
            Self::NoWorkplace(Repository::Served) =>
                hold!(Protected, "its repository is served to others, and is no workplace", "delete it yourself"),
            Self::NoWorkplace(Repository::Mirror) =>
                hold!(Protected, "its repository is a mirror, or has one", "delete it yourself"),
            Self::NoWorkplace(Repository::Jujutsu) =>
                hold!(Protected, "Jujutsu manages its repository", "delete it yourself"),
            Self::NoWorkplace(Repository::AnotherUsers) =>
                hold!(Unknown, "its repository belongs to another user", "run gleaner as that user"),

            Self::HandMade(tree) => hold!(HandMade, "no agent made this worktree, so it loses only its outputs",
                "if you are done with it: gleaner remove {tree}", tree = quote(tree)),
            Self::Unmanaged(sort) => unmanaged(sort),
            Self::Unclaimed { whose, files, alike } => unclaimed(whose, *files, alike.as_ref()),

            Self::Active { idle, wait: None } => hold!(Recent, "active {idle} ago", "wait", idle = format_age(*idle)),
            Self::Active { idle, wait: Some(wait) } => hold!(Recent, "active {idle} ago",
                "wait until it has been idle for {wait}, or pass --older-than",
                idle = format_age(*idle), wait = format_age(*wait)),
            Self::DatedInTheFuture =>
                hold!(Recent, "something in it is dated in the future", "correct that date, or the clock"),

            Self::ProjectChanged(file) => hold!(Recent, "{file} has just changed", "run again", file = quote(file)),
            Self::PointedAt { by, target } => pointed_at(by, target),
            Self::Current(source) => hold!(Protected, "{source} says that it is in use",
                "it goes once another has taken its place", source = quote(source)),
            Self::Leased { pid, file } => hold!(InUse, "process {pid} uses it, as {file} says",
                "end that process", file = quote(file)),
            Self::StoodOn(branch) => hold!(Linked, "{branch} is built on it, and has not landed",
                "land {branch}, or rebase it onto the default branch", branch = quote(branch)),
            Self::IsLink(target) => hold!(Linked, "it is a link to {target}",
                "nothing is ever deleted through a link", target = quote(target)),
            Self::RepositoryOfHeld(tree) => hold!(Linked, "it is the repository of {tree}, which is held",
                "release that worktree", tree = quote(tree)),
            Self::OutputOfHeld(tree) => hold!(Linked, "{tree} is built in it, and is held",
                "see gleaner why {tree}", tree = quote(tree)),
            Self::IsMountPoint => hold!(ImageBacked, "it is a mount point", "unmount it"),
            Self::HasImage(image) => hold!(ImageBacked, "it holds the disk image {image}",
                "move or delete the image", image = quote(image)),
            Self::DeclaredImage { session, image } => hold!(ImageBacked, "session {id} declares the disk image {image}",
                "delete the image", id = quote(session), image = quote(image)),
            Self::HasSharedCache(cache) => hold!(Linked, "{cache} is the cache that a package manager uses for all projects",
                "point its variable at another folder", cache = quote(cache)),
            Self::HasMount(point) => hold!(Mount, "{point} is a mount", "unmount it", point = quote(point)),

            Self::Tracked(file) =>
                hold!(Tracked, "git tracks {file}", "move the tracked files out of it", file = quote(file)),
            Self::Precious(file) =>
                hold!(Precious, "no rebuild brings back {file}", "move that somewhere safe", file = quote(file)),
            Self::LeftOutOf(file) => hold!(Precious, "no build reaches its project, which {file} does not list",
                "list the project there, or delete the folder yourself", file = quote(file)),
            Self::OriginGone(origin) => hold!(Precious, "it cannot be installed again without {origin}, which is gone or lies in an output",
                "put that file where it lasts, or take its package out of the project", origin = quote(origin)),
            Self::LargeStrays { largest, bytes, limit } => hold!(Precious,
                "it has {size} that its tool did not make, such as {file}, and the shelf takes {limit}",
                "move that out of it, or raise trees.shelve_limit",
                size = format_size(*bytes), file = quote(largest), limit = format_size(*limit)),
            Self::Nested { repository, work } => hold!(NestedRepo, "{path} is a repository{work}",
                "move or delete that repository", path = quote(repository),
                work = work.as_ref().map(|work| format!(", and {work}")).unwrap_or_default()),
            Self::Unsaved { file, how, others } => unsaved(file, how, *others),
            Self::Paused { operation, submodule } => hold!(Unlanded, "{operation} is under way{place}",
                "finish or abort it",
                place = submodule.as_ref().map(|name| format!(" in the submodule {}", quote(name))).unwrap_or_default()),
            Self::SubmoduleCommits(name) => hold!(Unlanded,
                "the submodule {name} has commits or worktrees that exist only here", "push them", name = quote(name)),
            Self::LooseCommits(1) => hold!(Unlanded, "1 commit exists only here", "push it, or put it on a branch"),
            Self::LooseCommits(commits) => hold!(Unlanded, "{commits} exist only here",
                "push them, or put them on a branch", commits = count(*commits, "commit")),
            Self::Unpushed(commits) => hold!(Unlanded, "it is a clone with {commits} that no remote has",
                "push its branches, and then delete it yourself", commits = count(*commits, "unpushed commit")),
            Self::Unshelvable(why) => unshelvable(why),
            Self::NotLanded(detail) => hold!(Unlanded, "{detail}", "merge it, or delete it yourself"),

            Self::WithinLimits => hold!(WithinLimits, "no rule asks for it", "tighten its limits"),
            Self::Newest => hold!(Newest, "it is among its bucket's newest", "lower keep_newest"),
            Self::Conversation =>
                hold!(History, "it is a conversation", "pass --history, or set history = true on its store"),
            Self::NoProjectMarker =>
                hold!(Unowned, "no marker says which project it is for", "delete it yourself if you do not need it"),
            Self::VolumeAway(project) => hold!(Unmounted, "{project} is on a volume that may be away",
                "mount that volume", project = quote(project)),
            Self::ProjectInGit { project, revision } => hold!(Linked, "{project} is not checked out, but {name} has it",
                "it goes once no local branch or stash has that project", project = quote(project), name = quote(revision)),
            Self::ProjectJustGone(project) => hold!(Recent, "{project} went missing less than an hour ago",
                "wait, or run gleaner apply", project = quote(project)),
            Self::GoalReached(goal) =>
                hold!(WithinLimits, "{goal} is freed without it", "raise --free", goal = format_size(*goal)),
            Self::AtticFull { need, room, cap } => hold!(AtticFull,
                "its backup takes {need}, and the attic has {room} left under its cap of {cap}", "{wait}raise attic.cap",
                wait = if need > cap { "" } else { "wait until older runs have left the attic, or " },
                need = format_size(*need), room = format_size(*room), cap = format_size(*cap)),
            Self::CannotShareBlocks => hold!(Unsupported, "not on this filesystem", "it takes btrfs, or XFS with reflinks"),

            Self::SharedCache { tool, command } => hold!(SharedCache, "all projects share this cache of {tool}",
                "pass --caches, which runs: {command}", tool = inert(tool)),
            Self::NoPruneCommand { tool, advice } => hold!(Unsupported,
                "it is a cache of {tool}, which has no command that gleaner can safely run", "{advice}",
                tool = inert(tool), advice = inert(advice.as_deref().unwrap_or("delete it yourself if you do not need it"))),
            Self::PrunerMissing { tool, program } => hold!(Unsupported,
                "it is a cache of {tool}, and {program} is not installed, or not on the PATH",
                "put {program} on the PATH, or delete the cache yourself", tool = inert(tool), program = quote(program)),
            Self::BesideCache { tool, file } => hold!(Precious, "{tool} did not write {file}, and might delete it",
                "move that out of the cache", tool = inert(tool), file = quote(file)),
            Self::InstalledInCache { tool, part } => hold!(Linked, "projects may run from {part}, which {tool} would delete",
                "prune it yourself, and then install in those projects again", tool = inert(tool), part = quote(part)),
            Self::CacheNamedInPart(cache) => hold!(WithinLimits, "only a part of the cache was named, and its tool prunes all of it",
                "name {cache} instead", cache = quote(cache)),

            Self::ToolRuns { pid, program } =>
                hold!(InUse, "{program} (pid {pid}) is running", "let it finish", program = inert(program)),
            Self::Unread(error) =>
                hold!(Unknown, "{error}", "{hint}", hint = error.hint().unwrap_or("fix that, and run again")),
            Self::NotExamined => hold!(Unknown, "no proof was looked for", "run again"),
            Self::BrokenWorktree { tree, error } => hold!(Unknown, "{error}",
                "in its repository, run git worktree repair {tree}", tree = quote(tree)),
            Self::DamagedLease { pid, file, why } =>
                hold!(Unknown, "{why}", "end process {pid}, or delete {file}", file = quote(file)),
            Self::UnreadSetting { name, why } => hold!(Unknown, "{name} is not known: {why}", "fix that, and run again"),
            Self::NoCurrentVersion(source) => hold!(Unknown, "{source} does not say which version is in use",
                "delete the versions that you do not use yourself", source = quote(source)),
            Self::BehindLink(path) =>
                hold!(Unknown, "{path} would lie behind a link", "fix that, and run again", path = quote(path)),
            Self::AnotherUsers =>
                hold!(Unknown, "it belongs to another user, whose processes cannot be seen", "run gleaner as that user"),
            Self::AnotherUsersFolder(folder) => hold!(Unknown, "{folder} belongs to another user",
                "make it yours with chown", folder = quote(folder)),
        }
    }

    /// The same for a reason that the shelf would overcome, in the tree at this path.
    pub(crate) fn hold_until_shelved(&self, tree: &Path) -> Hold {
        let hold = self.hold();
        Hold {
            release: format!("{}; or to shelve it: gleaner remove {}", hold.release, quote(tree)),
            ..hold
        }
    }
}

#[rustfmt::skip]
fn unshelvable(why: &Unshelvable) -> Hold {
    match why {
        Unshelvable::TooLarge { need, limit } => hold!(Unsaved,
            "what only it has takes {need}, and the shelf takes {limit} from one tree",
            "move its large files away, or raise trees.shelve_limit",
            need = format_size(*need), limit = format_size(*limit)),
        Unshelvable::NoRepository => hold!(Unlanded,
            "no repository here shares this clone's history, so the shelf would have to keep all of it",
            "delete it yourself, if git status shows nothing that you need"),
        Unshelvable::HasWorktrees(git_dir) => hold!(Linked, "{git} has worktrees of its own",
            "remove them, and then run: git --git-dir {git} worktree prune", git = quote(git_dir)),
        Unshelvable::Borrows(git_dir) => hold!(Linked, "{git} borrows objects that the shelf cannot keep",
            "run git repack -a there, and delete its objects/info/alternates", git = quote(git_dir)),
        Unshelvable::Lends(git_dir) => hold!(Linked, "{git} borrows its objects",
            "run git repack -a there, and delete its objects/info/alternates", git = quote(git_dir)),
        Unshelvable::GitFolderApart => hold!(Linked, "its git folder lies outside it", "delete it yourself"),
    }
}

fn it_or(part: Option<&PathBuf>) -> String {
    part.map_or("it".to_owned(), quote)
}

fn unmanaged(sort: &Unmanaged) -> Hold {
    match sort {
        Unmanaged::MainCheckout => {
            hold!(Unmanaged, "it is a main checkout", "gleaner never removes one")
        }
        Unmanaged::Clone => hold!(
            Unmanaged,
            "it is a clone, with a repository of its own",
            "delete it yourself, if git status shows nothing that you need"
        ),
        Unmanaged::PlainFolder => hold!(
            Unmanaged,
            "it is no working copy, so nothing says which of its files exist elsewhere",
            "delete it yourself if you do not need it"
        ),
        Unmanaged::IndexedBy(agent) => hold!(
            Unmanaged,
            "{agent} keeps its own records of this worktree, or in it",
            "remove it in {agent}",
            agent = inert(agent)
        ),
        Unmanaged::Stranded(common_dir) => hold!(
            Unmanaged,
            "git's record of it in {git} is gone, so its files may exist nowhere else",
            "delete it yourself; or if you moved its repository, run git worktree repair there",
            git = quote(common_dir)
        ),
        Unmanaged::Orphan { tree, common_dir } => hold!(
            Unmanaged,
            "git no longer knows this folder as a worktree",
            "see what differs, and then delete it yourself: git --no-optional-locks --git-dir {git} --work-tree {tree} status",
            git = quote(common_dir),
            tree = quote(tree)
        ),
    }
}

fn unclaimed(whose: &Whose, files: usize, alike: Option<&Alike>) -> Hold {
    let alike = alike.map(|Alike { example, number, bytes }| {
        format!("; {number} with names like {} take {}", quote(example), format_size(*bytes))
    });
    hold!(
        Unclaimed,
        "{files}{place} that no rule covers{alike}{more}",
        "delete it yourself if you do not need it",
        files = count(files, "file"),
        place = match whose {
            Whose::Tool(tool) => format!(" of {}", inert(tool)),
            Whose::Temp => " in the temp folder".into(),
            Whose::Unknown { .. } => String::new(),
        },
        more = if *whose == (Whose::Unknown { is_partial: true }) {
            "; there was no time to size the rest"
        } else {
            ""
        },
        alike = alike.unwrap_or_default()
    )
}

fn session(owner: &Owner, doing: &Doing) -> Hold {
    let who = match owner {
        Owner::Gleaner(id) => format!("session {}", quote(id)),
        Owner::AgentCode(id) => format!("the agent-code session {}", inert(id)),
        Owner::AgenticOs(id) => format!("the agentic-os session {}", inert(id)),
        Owner::ClaudeJob(id) => format!("the background session {} of Claude Code", inert(id)),
        Owner::ClaudeSquad(name) => format!("the claude-squad instance {}", inert(name)),
        Owner::CodeAf(id) => format!("the CodeAF session {}", inert(id)),
        Owner::Codex(id) => format!("the Codex thread {}", inert(id)),
    };
    let (kind, what) = match doing {
        Doing::Running => (HoldKind::Running, "is running".into()),
        Doing::Paused => (HoldKind::Resumable, "is paused".into()),
        Doing::Crashed => (HoldKind::Resumable, "stopped without ending".into()),
        Doing::Pinned => (HoldKind::Pinned, "is pinned".into()),
        Doing::Unfinished => (HoldKind::Resumable, "is unfinished".into()),
        Doing::AtWorkAgain => (HoldKind::Resumable, "is at work again".into()),
        Doing::Recurring => (HoldKind::Resumable, "will run again".into()),
        Doing::OpenTask(state) => {
            (HoldKind::Resumable, format!("has a task that is {}", inert(state)))
        }
        Doing::UnlandedChanges => (HoldKind::Resumable, "has changes that have not landed".into()),
        Doing::Unrecognized(state) => {
            (HoldKind::Unknown, format!("has the status {}", inert(state)))
        }
    };
    let release = match (owner, doing) {
        (Owner::Gleaner(id), _) => &format!("gleaner session end {}", quote(id)),
        (_, Doing::Unrecognized(_)) => "delete that session, or upgrade gleaner",
        (Owner::Codex(_), Doing::Pinned) => "unpin it in Codex",
        (Owner::Codex(_), _) => "close that thread",
        (_, Doing::Running) => "end that session",
        (Owner::AgentCode(_), _) => "close that session in agent-code",
        (Owner::AgenticOs(_), _) => "release it in agentic-os, or wait",
        (Owner::ClaudeJob(_), Doing::Pinned) => "unpin it in Claude Code",
        (Owner::ClaudeJob(_), _) => "finish or delete that session",
        (Owner::ClaudeSquad(_), _) => "kill it in claude-squad",
        (Owner::CodeAf(_), _) => "finish it in CodeAF",
    };
    Hold { kind, detail: format!("{who} {what}"), release: release.into(), until: None }
}

fn process(pid: u32, program: &str, manner: Manner, part: Option<&PathBuf>) -> Hold {
    let (who, what) = (format!("{} (pid {pid})", inert(program)), it_or(part));
    match manner {
        Manner::WorkingFolder => {
            hold!(InUse, "{who} is working in {what}", "end that process, or move it out")
        }
        Manner::Program => hold!(InUse, "{who} runs from {what}", "end that process"),
        Manner::OpenFile | Manner::Mapping => {
            hold!(InUse, "{who} has {what} open", "end that process")
        }
        Manner::Mount => hold!(
            InUse,
            "{who} sees {what} through a bind mount",
            "stop that container, or unmount it"
        ),
    }
}

fn pointed_at(by: &Pointer, target: &Path) -> Hold {
    let (who, place) = match by {
        Pointer::Link(link) => {
            return hold!(Linked, "{link} links into it", "remove that link", link = quote(link));
        }
        Pointer::Container(name) => {
            let (name, path) = (inert(name), quote(target));
            return hold!(Linked, "the container {name} has {path} mounted", "stop that container");
        }
        Pointer::File(file) => (quote(file), "that file"),
        Pointer::Variable(name) => (format!("${}", inert(name)), "that variable"),
        Pointer::Command(line) => (line.clone(), "what it lists"),
    };
    hold!(
        Linked,
        "{who} names {path}",
        "take that path out of {place}",
        path = quote(without_dots(target))
    )
}

fn protected(protection: &Protection) -> String {
    match protection {
        Protection::AmongNewest(newest) => format!("it is among the newest {newest}"),
        Protection::Pattern(None) => "a protect pattern matches it".into(),
        Protection::Pattern(Some(file)) => {
            format!("a protect or skip pattern matches {}", quote(file))
        }
        Protection::SavedByHand => "it was saved by hand".into(),
        Protection::MaybeSavedByHand => {
            "a damaged line of its tool's ledger may say that it was saved by hand".into()
        }
        Protection::Undated(file) => {
            format!("its tool's own cap takes nothing that lacks {}", quote(file))
        }
        Protection::Overlap => "another entry or bucket names it, or a part of it".into(),
        Protection::OwnState => "it is gleaner's own state".into(),
        Protection::Stated(why) => why.clone(),
    }
}

fn unsaved(file: &Path, how: &Unsaved, others: usize) -> Hold {
    let how = match how {
        Unsaved::Changed => "is changed",
        Unsaved::ChangedOrFiltered(name) => &format!(
            "is changed, unless the filter {} explains that (trees.filters lets it run)",
            quote(name)
        ),
        Unsaved::Deleted => "is deleted",
        Unsaved::Ignored => "is ignored, and the main checkout has no identical copy",
        Unsaved::NowAFolder => "is now a folder",
        Unsaved::OtherCommit => "is at another commit than the recorded one",
        Unsaved::Staged => "is staged",
        Unsaved::Untracked => "is untracked",
    };
    let more = match others {
        0 => "",
        1 => ", and 1 other file is unsaved",
        _ => &format!(", and {} are unsaved", count(others, "other file")),
    };
    hold!(
        Unsaved,
        "{file} {how}{more}",
        "commit, move or delete what is unsaved",
        file = quote(file)
    )
}
