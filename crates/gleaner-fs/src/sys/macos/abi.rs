//! What the `libc` crate lacks of Darwin's headers. Nothing else here describes C by hand.
//!
//! `.ci/macos` reads this file, and has a C compiler compare each constant, each function and each
//! `as_in_c!` line with the headers. So keep each of them on one line.

use std::ffi::c_int;
use std::mem::offset_of;

pub(super) const PROC_PIDFDVNODEPATHINFO: c_int = 2;
pub(super) const EF_MAY_SHARE_BLOCKS: u64 = 0x1;
pub(super) const FWRITE: u32 = 0x2;
pub(super) const SF_NOUNLINK: u32 = 0x0010_0000;
pub(super) const IOPOL_TYPE_VFS_MATERIALIZE_DATALESS_FILES: c_int = 3;
pub(super) const IOPOL_SCOPE_PROCESS: c_int = 0;
pub(super) const IOPOL_MATERIALIZE_DATALESS_FILES_OFF: c_int = 1;
pub(super) const SYNC_VOLUME_WAIT: c_int = 0x02;

/// Like `PROC_PIDREGIONPATHINFO`, but it skips plain memory and counts no pages. Apple's own
/// `proc_listpidspath` uses it. Only xnu's `proc_info_private.h` has it, so no header checks this one;
/// the self-check does, by looking for a mapped file.
pub(super) const PROC_PIDREGIONPATHINFO2: c_int = 22;

unsafe extern "C" {
    pub(super) safe fn setiopolicy_np(kind: c_int, scope: c_int, policy: c_int) -> c_int;
    pub(super) safe fn fsync_volume_np(descriptor: c_int, flags: c_int) -> c_int;
}

/// Rust checks the number against its expression, and the C compiler against the other.
macro_rules! as_in_c {
    ($number:literal, $rust:expr, $c:literal) => {
        const _: () = assert!($rust == $number);
    };
}

/// `struct vnode_fdinfowithpath`
#[repr(C)]
pub(super) struct OpenFile {
    pub(super) open_flags: u32,
    file_info: [u32; 5],
    pub(super) vnode: libc::vnode_info_path,
}

as_in_c!(1200, size_of::<OpenFile>(), "sizeof(struct vnode_fdinfowithpath)");
as_in_c!(0, offset_of!(OpenFile, open_flags), "offsetof(struct proc_fileinfo, fi_openflags)");
as_in_c!(24, offset_of!(OpenFile, vnode), "offsetof(struct vnode_fdinfowithpath, pvip)");

/// `struct kinfo_proc`, with names for the fields that are read.
#[repr(C)]
pub(super) struct Kinfo {
    pub(super) started: libc::timeval,
    before_state: [u8; 20],
    pub(super) state: u8,
    before_user: [u8; 383],
    pub(super) user: libc::uid_t,
    rest: [u8; 224],
}

as_in_c!(648, size_of::<Kinfo>(), "sizeof(struct kinfo_proc)");
as_in_c!(0, offset_of!(Kinfo, started), "offsetof(struct kinfo_proc, kp_proc.p_starttime)");
as_in_c!(36, offset_of!(Kinfo, state), "offsetof(struct kinfo_proc, kp_proc.p_stat)");
as_in_c!(420, offset_of!(Kinfo, user), "offsetof(struct kinfo_proc, kp_eproc.e_ucred.cr_uid)");

/// What `getattrlist(2)` writes for the private size and the extended flags: its length, and then
/// the attributes in the order of their bits, each aligned to four bytes.
#[repr(C, packed(4))]
#[derive(Default)]
pub(super) struct Sharing {
    length: u32,
    pub(super) private_size: libc::off_t,
    pub(super) flags: u64,
}

as_in_c!(4, offset_of!(Sharing, private_size), "sizeof(uint32_t)");
as_in_c!(12, offset_of!(Sharing, flags), "sizeof(uint32_t) + sizeof(off_t)");
as_in_c!(20, size_of::<Sharing>(), "sizeof(uint32_t) + sizeof(off_t) + sizeof(uint64_t)");
const _: () = assert!(libc::ATTR_CMNEXT_PRIVATESIZE < libc::ATTR_CMNEXT_EXT_FLAGS);
