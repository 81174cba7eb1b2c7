//! What a file has beside its bytes, mode and date: its group and its extended attributes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use rustix::fs::{
    XattrFlags, lgetxattr, lgetxattr_query, llistxattr, llistxattr_query, lremovexattr, lsetxattr,
};
use rustix::io::Errno;

/// How the names begin of the attributes that the system gives to every new file by itself.
const SYSTEMS_OWN: [&str; 10] = [
    "btrfs.",
    "com.apple.macl",
    "com.apple.provenance",
    "com.apple.rootless",
    "security.SMACK",
    "security.evm",
    "security.ima",
    "security.selinux",
    "system.nfs4_",
    "trusted.SGI_",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Extras {
    pub group: u32,
    /// On Linux, access control lists are among these.
    pub attributes: BTreeMap<OsString, Vec<u8>>,
}

/// What `call` writes into a buffer of `length` bytes.
fn read_sized(
    length: usize,
    call: impl FnOnce(&mut [u8]) -> rustix::io::Result<usize>,
) -> rustix::io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let length = if length == 0 { 0 } else { call(&mut bytes)? };
    bytes.truncate(length);
    Ok(bytes)
}

/// False if this user or this filesystem cannot do that.
fn unless_refused(result: io::Result<()>) -> io::Result<bool> {
    // A user namespace gives `INVAL` for a group that it does not map.
    let refusals = [Errno::PERM, Errno::ACCESS, Errno::NOTSUP, Errno::OPNOTSUPP, Errno::INVAL];
    match result {
        Err(error) if Errno::from_io_error(&error).is_some_and(|its| refusals.contains(&its)) => {
            Ok(false)
        }
        other => other.map(|()| true),
    }
}

impl Extras {
    /// A link is not followed.
    pub fn of(path: &Path) -> io::Result<Self> {
        let group = path.symlink_metadata()?.gid();
        let names = match llistxattr_query(path) {
            Err(error) if [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOSYS].contains(&error) => {
                Vec::new()
            }
            length => read_sized(length?, |buffer| llistxattr(path, buffer))?,
        };
        let is_wanted = |name: &&[u8]| {
            !name.is_empty() && !SYSTEMS_OWN.iter().any(|own| name.starts_with(own.as_bytes()))
        };
        let with_value = |name: &OsStr| {
            let length = lgetxattr_query(path, name)?;
            Ok((name.to_owned(), read_sized(length, |buffer| lgetxattr(path, name, buffer))?))
        };
        let names = names.split(|&byte| byte == 0).filter(is_wanted).map(OsStr::from_bytes);
        Ok(Self { group, attributes: names.map(with_value).collect::<io::Result<_>>()? })
    }

    /// Makes them those of `path`, and says whether it could. Where it could not, the group of `path`
    /// is left with no more rights than everybody has, since those were meant for somebody else.
    pub fn give_to(&self, path: &Path) -> io::Result<bool> {
        let now = Self::of(path)?;
        if now == *self {
            return Ok(true);
        }
        let metadata = path.symlink_metadata()?;
        let set_mode = |bits| {
            let set = || fs::set_permissions(path, Permissions::from_mode(bits));
            if metadata.is_symlink() { Ok(true) } else { unless_refused(set()) }
        };
        let mode = metadata.mode() & 0o7777;
        // Only who may write to a file may set its attributes.
        set_mode(mode | 0o200)?;
        let mut is_exact =
            now.group == self.group || unless_refused(lchown(path, None, Some(self.group)))?;
        for name in now.attributes.keys().filter(|name| !self.attributes.contains_key(*name)) {
            is_exact &= unless_refused(lremovexattr(path, name).map_err(Into::into))?;
        }
        // An access control list may take the right to write away again, so `system.` comes after `user.`.
        for (name, value) in self.attributes.iter().rev() {
            let set = lsetxattr(path, name, value, XattrFlags::empty());
            is_exact &= unless_refused(set.map_err(Into::into))?;
        }
        let narrowed = mode & !0o2070 | mode & (mode << 3) & 0o070;
        set_mode(if is_exact { mode } else { narrowed }).map(|_| is_exact)
    }
}
