//! Real mounts, for the tests that run as root.

use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Folder, succeed};

const FORGETFUL: &str = "loop,commit=3600,noauto_da_alloc,noinit_itable";

/// A mount that is undone when this is dropped.
pub struct Mounted {
    point: PathBuf,
    /// Keeps the sandbox until then.
    within: Folder,
}

impl Mounted {
    pub fn bind(source: &Path, within: &Folder, point: &str) -> Self {
        Self::mount(&["--bind"], source, within, point)
    }

    pub fn tmpfs(at: &Folder, size: &str) -> Self {
        Self::mount(&["-t", "tmpfs", "-o", &format!("size={size}")], Path::new("tmpfs"), at, "")
    }

    /// A new filesystem of `kind` in the sparse file `image`.
    pub fn image(kind: &str, megabytes: u64, image: &Path, at: &Folder) -> Self {
        std::fs::File::create(image).unwrap().set_len(megabytes << 20).unwrap();
        succeed(at.command(format!("mkfs.{kind}")).arg("-q").arg(image));
        Self::mount(&["-o", "loop"], image, at, "")
    }

    /// An exFAT filesystem, which keeps the case of a name and finds it in any.
    pub fn case_blind(image: &Path, at: &Folder) -> Self {
        std::fs::File::create(image).unwrap().set_len(64 << 20).unwrap();
        succeed(at.command("mkfs.exfat").arg(image));
        Self::mount(&["-t", "exfat-fuse", "-o", "loop"], image, at, "")
    }

    /// A filesystem that reports no sizes at all.
    pub fn ramfs(at: &Folder) -> Self {
        Self::mount(&["-t", "ramfs"], Path::new("ramfs"), at, "")
    }

    /// An ext4 filesystem that writes nothing to its image until it is asked to.
    pub fn forgetful(image: &Path, at: &Folder) -> Self {
        std::fs::File::create(image).unwrap().set_len(64 << 20).unwrap();
        succeed(at.command("mkfs.ext4").args(["-q", "-I", "256"]).arg(image));
        Self::mount(&["-o", FORGETFUL], image, at, "")
    }

    /// Mounts in its place a copy of its `image`, which has only what had reached the disk.
    #[must_use]
    pub fn cut_power(self, image: &Path) -> Self {
        let (copy, at) = (image.with_added_extension("cut"), self.within.clone());
        succeed(at.command("cp").current_dir("/").arg("--sparse=always").args([image, &copy]));
        drop(self);
        Self::mount(&["-o", FORGETFUL], &copy, &at, "")
    }

    /// Gives each of `paths` on this ext4 `image` the birth that it would have on macOS, where setting
    /// a file's date back takes its birth along.
    #[must_use]
    pub fn with_births_as_on_macos(
        self,
        image: &Path,
        paths: impl Iterator<Item = PathBuf>,
    ) -> Self {
        let mut script = String::new();
        for file in paths.map(|path| path.symlink_metadata().unwrap()) {
            if file.modified().unwrap() < file.created().unwrap() {
                let (inode, seconds, rest) = (file.ino(), file.mtime(), file.mtime_nsec() << 2);
                writeln!(
                    script,
                    "sif <{inode}> crtime @{seconds}\nsif <{inode}> crtime_extra {rest}"
                )
                .unwrap();
            }
        }
        let (commands, copy) = (image.with_extension("debugfs"), image.with_extension("macos"));
        std::fs::write(&commands, script).unwrap();
        // On a copy, since another test's mount namespace may keep the filesystem alive.
        let at = self.within.clone();
        succeed(at.command("mount").args(["-o", "remount,ro"]).arg(&self.point));
        succeed(at.command("cp").arg("--sparse=always").args([image, &copy]));
        succeed(at.command("debugfs").args(["-w", "-f"]).args([&commands, &copy]));
        drop(self);
        Self::mount(&["-o", "loop"], &copy, &at, "")
    }

    fn mount(options: &[&str], source: &Path, within: &Folder, point: &str) -> Self {
        let point = within.join(point);
        succeed(within.command("mount").current_dir("/").args(options).arg(source).arg(&point));
        Self { point, within: within.clone() }
    }

    /// The bytes in use, once all is written.
    pub fn used(&self) -> u64 {
        self.sync();
        let stat = rustix::fs::statvfs(&self.point).unwrap();
        (stat.f_blocks - stat.f_bfree) * stat.f_frsize
    }

    pub fn sync(&self) {
        succeed(self.within.command("sync").arg("--file-system").arg(&self.point));
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ =
            self.within.command("umount").current_dir("/").arg("--lazy").arg(&self.point).status();
    }
}
