//! A repository after a fleet of sessions: 276 branches, of which 240 were squash-merged (a third of
//! those edited again on main), 25 never landed and 11 are live.

use std::fmt::Write;

use crate::{Folder, Sandbox};

pub struct Fleet {
    pub repository: Folder,
    pub unlanded: Vec<String>,
    pub live: Vec<String>,
}

pub fn populate(sandbox: &Sandbox) -> Fleet {
    let mut stream = String::new();
    let mut mark = 0;
    let mut commit = |branch: &str, parent: usize, file: &str, text: &str| {
        mark += 1;
        let from = if parent == 0 { String::new() } else { format!("from :{parent}\n") };
        let who = format!("committer Test <test@example.invalid> {} +0000", 1_700_000_000 + mark);
        let _ = write!(
            stream,
            "commit refs/heads/{branch}\nmark :{mark}\n{who}\ndata 4\nWork\n{from}M 644 inline {file}\ndata {}\n{text}\n",
            text.len()
        );
        mark
    };
    let names: Vec<_> = (0..276).map(|number| format!("aos/claude/{number:03}")).collect();
    let mut main = commit("main", 0, "README.md", "A fleet works here.\n");
    let mut settings = String::new();
    for (number, branch) in names.iter().enumerate() {
        let (file, text) = (
            format!("src/{}/{number}.rs", number % 12),
            format!("fn first() {{}}\nfn task_{number}() {{}}\n"),
        );
        let first = commit(branch, main, &file, "fn first() {}\n");
        commit(branch, first, &file, &text);
        // The live ones have landed too, so that only their leases keep them.
        if !(240..265).contains(&number) {
            main = commit("main", main, &file, &text);
        }
        if number < 240 && number % 3 == 0 {
            main = commit("main", main, &file, &format!("fn rewritten_{number}() {{}}\n"));
        }
        let _ = write!(
            settings,
            "[branch \"{branch}\"]\n\tremote = origin\n\tmerge = refs/heads/{branch}\n"
        );
    }
    sandbox.folder("..").write("fleet.stream", stream).write("fleet.settings", settings);
    let repository = sandbox.folder("code/fleet");
    repository.shell(
        "git init -q -b main; git fast-import --quiet < ~/../fleet.stream; git reset -q --hard
         git init -q --bare -b main ~/../fleet.git; git remote add origin ~/../fleet.git
         git push -q -u origin main; git remote set-head origin main; cat ~/../fleet.settings >> .git/config",
    );
    Fleet { repository, unlanded: names[240..265].to_vec(), live: names[265..].to_vec() }
}
