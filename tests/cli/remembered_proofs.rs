//! What a run remembers of unlanded branches must give the verdicts that a fresh look gives.

use std::collections::BTreeMap;
use std::fmt::Write;

use gleaner_testkit::Folder;

use crate::support::Home;

const FILES: usize = 12;
const BRANCHES: usize = 24;

/// Each edit is to a line of its own, far from the others.
fn text(edits: &BTreeMap<usize, String>) -> String {
    let line = |line| edits.get(&line).cloned().unwrap_or(format!("line {line}"));
    (0..120).map(line).collect::<Vec<_>>().join("\n") + "\n"
}

/// Commits for `git fast-import`.
#[derive(Default)]
struct Import {
    stream: String,
    mark: usize,
}

impl Import {
    /// Returns the commit's mark. The first has the parent 0.
    fn commit(&mut self, branch: &str, parent: usize, file: usize, text: &str) -> usize {
        self.mark += 1;
        let Self { stream, mark } = self;
        let from = if parent == 0 { String::new() } else { format!("from :{parent}\n") };
        let who = format!("committer Test <test@example.invalid> {} +0000", 1_700_000_000 + *mark);
        let file = format!("M 644 inline {file}.txt\ndata {}\n{text}", text.len());
        writeln!(stream, "commit refs/heads/{branch}\nmark :{mark}\n{who}\ndata 0\n{from}{file}")
            .unwrap();
        *mark
    }

    fn into_repository(self, home: &Home) -> Folder {
        let repository = home.folder("code/long").write("../stream", self.stream);
        repository
            .shell("git init -qb main; git fast-import --quiet < ../stream; git reset -q --hard");
        repository
    }
}

/// A base of 600 commits that keep changing the same few files, with branches of two commits each.
fn long_history(home: &Home, random: &mut fastrand::Rng) -> Folder {
    let mut import = Import::default();
    let (mut files, mut main) = (vec![BTreeMap::new(); FILES], 0);
    for step in 0..600 {
        let file = if step < FILES { step } else { random.usize(..FILES) };
        files[file].insert(0, format!("step {step}"));
        main = import.commit("main", main, file, &text(&files[file]));
        if step % 24 == 20 && step / 24 < BRANCHES {
            let (number, mut tip) = (step / 24, main);
            for file in [number % FILES, (number + 5) % FILES] {
                let mut edits = files[file].clone();
                edits.insert(5 + 4 * number, format!("work of {number}"));
                tip = import.commit(&format!("claude/{number}"), tip, file, &text(&edits));
            }
        }
    }
    import.into_repository(home)
}

/// Each branch's reason and words, and the calls of git that it took.
fn verdicts(home: &Home, repository: &Folder) -> (BTreeMap<String, String>, usize) {
    let options = ["scan", "--json", "-v", "--only", "branch", "--older-than", "0"];
    let ran = home.run_on(&options, &**repository).exits(0);
    let full_proofs = ran.stderr.matches("merge-base").count();
    let verdict = |item: &serde_json::Value| {
        let detail = item["detail"].as_str().unwrap().rsplit("; ").next().unwrap();
        (item["branch"].as_str().unwrap().to_owned(), format!("{} {detail}", item["reason"]))
    };
    (ran.json().items().iter().map(verdict).collect(), full_proofs)
}

#[test]
fn a_remembered_answer_follows_the_base_wherever_it_goes() {
    let home = Home::new();
    let repository = long_history(&home, &mut fastrand::Rng::with_seed(1));
    let (first, full_proofs) = verdicts(&home, &repository);
    assert_eq!(first.values().filter(|it| it.contains("2 commits have not")).count(), BRANCHES);
    assert_eq!(full_proofs, 1);
    assert_eq!(verdicts(&home, &repository), (first.clone(), 0));
    repository.shell("for file in *.txt; do sed '1s/.*/moved on/' $file > new; mv new $file; done; git commit -qam More");
    assert_eq!(verdicts(&home, &repository), (first, 0));

    repository.shell("git merge -q --squash claude/1; git commit -qm Squash");
    let (squashed, full_proofs) = verdicts(&home, &repository);
    assert!(squashed["claude/1"].contains("content-landed") && full_proofs == 0);
    repository.shell("git branch -D claude/1");

    let state = home.state_folder();
    for (change, branch, expected) in [
        ("git merge -q --squash claude/3; git commit -qm Squash", 3, "content-landed"),
        ("git merge -q --no-edit claude/4", 4, "merged"),
        ("git merge -q --no-edit claude/5~", 5, "1 commit has not"),
        ("git cherry-pick claude/5", 5, "content-landed"),
        ("git cherry-pick claude/6~", 6, "2 commits have not"),
        ("git revert --no-edit HEAD", 6, "2 commits have not"),
        ("git cherry-pick claude/6", 6, "content-landed"),
        (
            "git cherry-pick claude/7~ claude/7; git revert --no-edit HEAD HEAD~",
            7,
            "content-landed",
        ),
        ("git reset -q --hard main~300", 3, "2 commits have not"),
        ("git merge -q --ff-only claude/20", 20, "merged"),
    ] {
        repository.shell(change);
        let remembered = verdicts(&home, &repository).0;
        assert!(
            remembered[&format!("claude/{branch}")].contains(expected),
            "{change}: {remembered:#?}"
        );
        state.rename("memory", "aside");
        assert_eq!(remembered, verdicts(&home, &repository).0, "{change}");
        state.shell("rm -rf memory; mv aside memory");
    }
    state.shell("for file in memory/*; do echo torn > $file; done");
    assert_eq!(verdicts(&home, &repository).1, 1);
}

#[test]
fn branches_that_are_shared_out_among_threads_each_get_their_own_verdict() {
    let (home, mut import, mut main) = (Home::new(), Import::default(), 0);
    let has_landed = |number: usize| number.is_multiple_of(3);
    for number in 0..900 {
        main = import.commit("main", main, number, "a\nb\nc\nd\n");
        import.commit(&format!("claude/{number}"), main, number, "a\nb\nc\nwork\n");
        let last = if has_landed(number) { "work" } else { "other work" };
        main = import.commit("main", main, number, &format!("A\nb\nc\n{last}\n"));
    }
    let repository = import.into_repository(&home);
    let (first, _) = verdicts(&home, &repository);
    for number in 0..900 {
        let verdict = &first[&format!("claude/{number}")];
        assert_eq!(verdict.contains("content-landed"), has_landed(number), "{number}: {verdict}");
    }
    assert_eq!(verdicts(&home, &repository).0, first);
}
