//! A home on a disk of its own, whose free space a test can set.

use gleaner_testkit::{Mounted, Sandbox};

use crate::support::{Home, MB};

pub struct SmallDisk {
    home: Home,
    _disk: Mounted,
}

impl std::ops::Deref for SmallDisk {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}

impl SmallDisk {
    /// It has 200 MB, so by default 20 MB are to be free.
    pub fn new() -> Self {
        Self::of(200)
    }

    pub fn of(megabytes: usize) -> Self {
        let sandbox = Sandbox::new();
        let root = sandbox.folder("..");
        let disk = Mounted::tmpfs(&root, &(megabytes * MB).to_string());
        root.folder("home").folder("../tmp");
        Self { home: Home::within(sandbox.with_the_default_keep_free()), _disk: disk }
    }

    pub fn available(&self) -> usize {
        let stat = rustix::fs::statvfs(self.root()).unwrap();
        (stat.f_bavail * stat.f_frsize).try_into().unwrap()
    }

    /// Fills it with what is not gleaner's, up to so many megabytes.
    pub fn leave_free(&self, megabytes: usize) {
        let pictures = self.folder("Pictures").write("all.raw", "");
        pictures.write("all.raw", vec![0; self.available() - megabytes * MB]);
    }
}
