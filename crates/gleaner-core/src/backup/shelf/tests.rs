//! The store by itself, on real files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{MoreMetadata, as_name, bytes_of, permissions, symlink};
use gleaner_testkit::{Sandbox, Snapshot, succeed};

use super::contents::{Label, ShelfContents, Sort};
use super::draft::Draft;
use super::{FILES, RECORD, ShelfRecord, archive};
use crate::model::{Environment, ItemError};

fn environment(sandbox: &Sandbox) -> Environment {
    let moment = || SystemTime::UNIX_EPOCH + Duration::from_hours(500_000);
    Environment::new(sandbox.variables(), sandbox.home().into(), moment).unwrap()
}

fn odd_files(root: &Path) -> Vec<PathBuf> {
    // APFS refuses a name that is not UTF-8.
    let odd = if cfg!(target_os = "linux") { b"\xff\n" } else { b"\x7f\n" };
    let long = [&odd[..], &[b'x'; 200]].concat();
    let names = [&b"plain"[..], b"-a b\n\x1b", &long, &[b'y'; 100], b"locked/in/file", b"ancient"];
    let mut members = Vec::from(names.map(|name| PathBuf::from(as_name(name))));
    for name in &members {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), bytes_of(name)).unwrap();
    }
    let before_1970 = SystemTime::UNIX_EPOCH - Duration::from_millis(1_500);
    File::open(root.join("ancient")).unwrap().set_modified(before_1970).unwrap();
    fs::create_dir(root.join("empty")).unwrap();
    fs::hard_link(root.join(&members[2]), root.join("twin")).unwrap();
    symlink("a//b/./", root.join("untidy")).unwrap();
    symlink("../".repeat(60), root.join("far")).unwrap();
    fs::set_permissions(root.join("plain"), permissions(0o751)).unwrap();
    fs::set_permissions(root.join("locked"), permissions(0o500)).unwrap();
    members.extend(["empty", "twin", "untidy", "far"].map(PathBuf::from));
    members
}

fn shelve(env: &Environment, root: &Path, members: &[PathBuf]) -> (ShelfRecord, ShelfContents) {
    let draft = Draft::begin(env, root).unwrap();
    draft.add_archive(FILES, root, members).unwrap();
    let (identity, summary) = (String::new(), "odd files".to_owned());
    let sort = Sort::Strays { tree: root.into(), rule: String::new() };
    draft
        .finish(
            Label { path: root.into(), identity, run: None, summary, leftovers: false, sort },
            "",
        )
        .unwrap()
}

#[test]
fn odd_files_come_back_the_same_with_gleaner_and_with_tar() {
    let sandbox = Sandbox::new();
    let (env, root) = (environment(&sandbox), sandbox.folder("from"));
    let (record, contents) = shelve(&env, &root, &odd_files(&root));
    for private in [env.shelf_folder(), record.folder.clone(), record.folder.join(FILES)] {
        assert_eq!(private.metadata().unwrap().mode() & 0o77, 0);
    }

    let (own, by_tar) = (sandbox.folder("own"), sandbox.folder("by-tar"));
    assert_eq!(record.put_back_files(&contents, &own, sandbox.home()), Ok(Vec::new()));
    succeed(
        sandbox.command("tar").arg("-xpf").arg(record.folder.join(FILES)).current_dir(&*by_tar),
    );
    for copy in [&*own, &*by_tar] {
        Snapshot::of(&root).timeless().assert_same(&Snapshot::of(copy).timeless());
        assert_eq!(copy.join("twin").metadata().unwrap().links(), 2);
        assert_eq!(copy.join("untidy").read_link().unwrap().as_os_str(), "a//b/./");
        for name in ["plain", "ancient", "locked/in"] {
            let date = |top: &Path| top.join(name).metadata().unwrap().modified().unwrap();
            assert_eq!(date(copy), date(&root), "{name}");
        }
    }
}

#[test]
fn nothing_is_overwritten_or_written_through_a_link() {
    let sandbox = Sandbox::new();
    let (env, root) = (environment(&sandbox), sandbox.folder("from"));
    let (record, contents) = shelve(&env, &root, &odd_files(&root));
    let (to, elsewhere) =
        (sandbox.folder("to").write("plain", "mine"), sandbox.folder("elsewhere"));
    symlink(&*elsewhere, to.join("locked")).unwrap();
    for _ in 0..2 {
        let blocked = record.put_back_files(&contents, &to, sandbox.home()).unwrap();
        assert_eq!(blocked, [to.join("locked"), to.join("plain")]);
    }
    assert_eq!(fs::read(to.join("plain")).unwrap(), b"mine");
    assert!(to.join("twin").exists() && elsewhere.read_dir().unwrap().next().is_none());
}

#[test]
fn a_change_on_either_side_is_noticed() {
    let sandbox = Sandbox::new();
    let (env, root) = (environment(&sandbox), sandbox.folder("from"));
    let members = odd_files(&root);
    let (record, contents) = shelve(&env, &root, &members);
    let (tar, plain) = (record.part(&contents, FILES).unwrap(), root.join("plain"));
    let date = plain.metadata().unwrap().modified().unwrap();
    fs::write(&plain, "PLAIN").unwrap();
    File::open(&plain).unwrap().set_modified(date).unwrap();
    assert_eq!(archive::compare(&tar, &root, &members), Err(ItemError::ReadsBackOtherwise(plain)));

    File::options().write(true).open(&tar).unwrap().set_len(100).unwrap();
    assert_eq!(record.part(&contents, FILES), Err(ItemError::DamagedShelf(tar)));
}

#[test]
fn a_draft_leaves_nothing_and_a_later_version_is_listed_but_not_read() {
    let sandbox = Sandbox::new();
    let (env, root) = (environment(&sandbox), sandbox.folder("from").write("a", "a"));
    let draft = Draft::begin(&env, &root).unwrap();
    assert!(draft.add_archive(FILES, &root, &["missing".into()]).is_err());
    assert!(ShelfRecord::all(&env).unwrap().is_empty());
    drop(draft);
    assert!(env.shelf_folder().read_dir().unwrap().next().is_none());

    let [later, other] = [(); 2].map(|()| shelve(&env, &root, &["a".into()]).0);
    fs::write(later.folder.join(RECORD), r#"{"version": 3}"#).unwrap();
    assert!(matches!(later.contents(), Err(ItemError::LaterShelf { version: 3, .. })));
    assert_eq!(ShelfRecord::readable(&env).unwrap().len(), 1);
    other.delete().unwrap();
    assert_eq!(ShelfRecord::all(&env).unwrap()[0].name, later.name);
    assert_eq!(env.shelf_folder().read_dir().unwrap().count(), 1);
}
