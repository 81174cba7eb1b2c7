//! The library leaves rayon's global pool to its host. This test needs a process of its own.

use gleaner_core::{Environment, Gleaner, Request, internal};
use gleaner_testkit::Sandbox;

#[test]
#[expect(clippy::disallowed_methods, reason = "the fixtures are dated by the real clock")]
fn no_call_starts_the_global_pool() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("code/shop");
    let tree = shop.finished_worktree(".codex/worktrees/a1b2/shop");
    shop.git(["branch", "codex/landed"]);
    let log = sandbox.folder(".copilot/logs").write("process-1-2.log", "").age(100);
    let env =
        Environment::new(sandbox.variables(), sandbox.home().into(), std::time::SystemTime::now);
    let gleaner = Gleaner::open(env.unwrap(), None).unwrap();
    let mut request = Request::default();
    request.older_than = Some(std::time::Duration::ZERO);

    gleaner.scan(&request, &()).unwrap();
    gleaner.review(&request, &()).unwrap().only(&[0]);
    gleaner.why(&tree, &request, &()).unwrap();
    internal::why_branch(&gleaner, &shop, "codex/landed", &request, &()).unwrap();
    gleaner.plan_compaction(&request, &()).unwrap().run(&()).unwrap();
    gleaner.open_cache("cortex", Some(&shop), &()).unwrap().finish(true).unwrap();
    gleaner.boot_store("cortex", None, &()).unwrap();
    gleaner.apply(&request, None, &()).unwrap();
    assert!(!tree.exists() && !log.has("process-1-2.log"));
    gleaner.undo(None, &()).unwrap();
    internal::forget_reclaimed(&gleaner, Some(&tree)).unwrap();

    rayon::ThreadPoolBuilder::new().build_global().expect("nothing has started it yet");
}
