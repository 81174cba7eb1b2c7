//! The calls that ask the kernel about processes. What their answers mean is in `sys::census`.

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::path::PathBuf;

use super::{abi, from_c};
use crate::sys::census::{Kernel, MappedRegion};

/// This machine's.
pub(super) struct Libproc;

fn length_of<T>(count: usize) -> c_int {
    c_int::try_from(size_of::<T>() * count).unwrap_or(0)
}

/// Libproc returns 0 both for a failure and for an empty list, and only `errno` tells which.
fn checked(call: impl FnOnce() -> c_int) -> io::Result<usize> {
    // SAFETY: this is the calling thread's `errno`.
    unsafe { *libc::__error() = 0 };
    let (result, error) = (call(), io::Error::last_os_error());
    match usize::try_from(result) {
        Ok(0) if error.raw_os_error() != Some(0) => Err(error),
        result => result.map_err(|_| error),
    }
}

/// Runs a libproc call that fills one `T`, which must be a C struct of plain integers.
fn ask<T>(call: impl FnOnce(*mut c_void, c_int) -> c_int) -> io::Result<T> {
    let mut answer = MaybeUninit::<T>::zeroed();
    if checked(|| call(answer.as_mut_ptr().cast(), length_of::<T>(1)))? != size_of::<T>() {
        return Err(io::ErrorKind::InvalidData.into());
    }
    // SAFETY: any bytes are a valid `T`.
    Ok(unsafe { answer.assume_init() })
}

fn info<T>(pid: u32, flavor: c_int, argument: u64) -> io::Result<T> {
    // SAFETY: the kernel writes at most `length` bytes.
    ask(|buffer, length| unsafe {
        libc::proc_pidinfo(pid.cast_signed(), flavor, argument, buffer, length)
    })
}

/// Fills `buffer`, and returns how much of it. For an empty one, returns how much is needed.
fn sysctl<T>(name: &mut [c_int], buffer: &mut [MaybeUninit<T>]) -> io::Result<usize> {
    let mut length = size_of_val(buffer);
    let into = if length == 0 { std::ptr::null_mut() } else { buffer.as_mut_ptr().cast() };
    let members = u32::try_from(name.len()).map_err(io::Error::other)?;
    // SAFETY: `name` has so many members, and `into` is null or has room for `length` bytes.
    let status = unsafe {
        libc::sysctl(name.as_mut_ptr(), members, into, &raw mut length, std::ptr::null_mut(), 0)
    };
    if status == 0 { Ok(length) } else { Err(io::Error::last_os_error()) }
}

/// Unlike `PROC_PIDTBSDINFO`, this answers for another user's process too.
pub(super) fn kinfo(pid: u32) -> io::Result<abi::Kinfo> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid.cast_signed()];
    let mut answer = MaybeUninit::<abi::Kinfo>::zeroed();
    if sysctl(&mut name, std::slice::from_mut(&mut answer))? != size_of::<abi::Kinfo>() {
        return Err(io::Error::from_raw_os_error(libc::ESRCH));
    }
    // SAFETY: any bytes are a valid `Kinfo`.
    Ok(unsafe { answer.assume_init() })
}

/// So does this.
pub(super) fn short_info(pid: u32) -> io::Result<libc::proc_bsdshortinfo> {
    info(pid, libc::PROC_PIDT_SHORTBSDINFO, 0)
}

pub(super) fn open_file(pid: u32, descriptor: i32) -> io::Result<abi::OpenFile> {
    let flavor = abi::PROC_PIDFDVNODEPATHINFO;
    // SAFETY: the kernel writes at most `length` bytes.
    ask(|buffer, length| unsafe {
        libc::proc_pidfdinfo(pid.cast_signed(), descriptor, flavor, buffer, length)
    })
}

pub(super) fn path_of(vnode: &libc::vnode_info_path) -> PathBuf {
    from_c(vnode.vip_path.as_flattened()).into()
}

impl Kernel for Libproc {
    fn pids(&self) -> io::Result<Vec<u32>> {
        // PIDs end at 99,999.
        let mut pids = vec![0_u32; 100_000];
        let room = length_of::<u32>(pids.len());
        // SAFETY: the kernel writes at most `room` bytes.
        let count = checked(|| unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), room) })?;
        pids.truncate(count);
        Ok(pids)
    }

    fn name(&self, pid: u32) -> io::Result<String> {
        Ok(from_c(&short_info(pid)?.pbsi_comm).to_string_lossy().into_owned())
    }

    fn owner(&self, pid: u32) -> io::Result<u32> {
        short_info(pid).map(|it| it.pbsi_uid).or_else(|_| kinfo(pid).map(|it| it.user))
    }

    fn parent(&self, pid: u32) -> io::Result<u32> {
        Ok(short_info(pid)?.pbsi_ppid)
    }

    fn program(&self, pid: u32) -> io::Result<PathBuf> {
        let mut path = [0; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
        let room = libc::PROC_PIDPATHINFO_MAXSIZE.cast_unsigned();
        // SAFETY: the kernel writes at most `room` bytes.
        checked(|| unsafe {
            libc::proc_pidpath(pid.cast_signed(), path.as_mut_ptr().cast(), room)
        })?;
        Ok(from_c(&path).into())
    }

    fn descriptors(&self, pid: u32) -> io::Result<Vec<i32>> {
        let list = |buffer: *mut libc::proc_fdinfo, room| {
            // SAFETY: `buffer` is null, which asks for the size, or has `room` bytes.
            let bytes = checked(|| unsafe {
                libc::proc_pidinfo(pid.cast_signed(), libc::PROC_PIDLISTFDS, 0, buffer.cast(), room)
            });
            bytes.map(|bytes| bytes / size_of::<libc::proc_fdinfo>())
        };
        let slots = list(std::ptr::null_mut(), 0)? + 64;
        let mut files = vec![libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; slots];
        let written = list(files.as_mut_ptr(), length_of::<libc::proc_fdinfo>(slots))?;
        files.truncate(written);
        files.retain(|file| file.proc_fdtype == libc::PROX_FDTYPE_VNODE.cast_unsigned());
        Ok(files.iter().map(|file| file.proc_fd).collect())
    }

    fn open_file(&self, pid: u32, descriptor: i32) -> io::Result<PathBuf> {
        Ok(path_of(&open_file(pid, descriptor)?.vnode))
    }

    fn folders(&self, pid: u32) -> io::Result<[PathBuf; 2]> {
        let folders: libc::proc_vnodepathinfo = info(pid, libc::PROC_PIDVNODEPATHINFO, 0)?;
        Ok([&folders.pvi_cdir, &folders.pvi_rdir].map(path_of))
    }

    fn region_from(&self, pid: u32, address: u64) -> io::Result<MappedRegion> {
        let libc::proc_regionwithpathinfo { prp_prinfo: extent, prp_vip: vnode, .. } =
            info(pid, abi::PROC_PIDREGIONPATHINFO2, address)?;
        Ok(MappedRegion {
            end: extent.pri_address.saturating_add(extent.pri_size),
            file: path_of(&vnode),
        })
    }

    fn command_line(&self, pid: u32) -> io::Result<Vec<u8>> {
        let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.cast_signed()];
        let mut bytes = Vec::<u8>::with_capacity(sysctl::<u8>(&mut name, &mut [])?.max(1));
        let length = sysctl(&mut name, bytes.spare_capacity_mut())?;
        // SAFETY: the kernel has written so many bytes.
        unsafe { bytes.set_len(length.min(bytes.capacity())) };
        Ok(bytes)
    }
}
