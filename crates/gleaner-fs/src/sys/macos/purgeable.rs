//! The free space that Finder shows, which counts local snapshots and whatever else macOS would purge.

use std::ffi::{OsStr, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};

use core_foundation::base::{Boolean, CFType, CFTypeRef, TCFType};
use core_foundation::number::CFNumber;
use core_foundation::string::CFStringRef;
use core_foundation::url::{CFURL, CFURLRef};

use crate::Dir;

// From CFURL.h. The crate has neither.
#[link(name = "CoreFoundation", kind = "framework")]
unsafe extern "C" {
    static kCFURLVolumeAvailableCapacityForImportantUsageKey: CFStringRef;
    fn CFURLCopyResourcePropertyForKey(
        url: CFURLRef,
        key: CFStringRef,
        value: *mut CFTypeRef,
        error: *mut c_void,
    ) -> Boolean;
}

/// It is 0 on a volume that has no such figure.
pub(crate) fn available_with_purgeable(dir: &Dir) -> io::Result<u64> {
    let path = rustix::fs::getpath(dir)?;
    let url = CFURL::from_path(OsStr::from_bytes(path.as_bytes()), true)
        .ok_or(io::ErrorKind::InvalidInput)?;
    let mut value = null();
    // SAFETY: the URL and the key are valid, `value` has room for a reference, and no error is asked for.
    let has_answered = unsafe {
        CFURLCopyResourcePropertyForKey(
            url.as_concrete_TypeRef(),
            kCFURLVolumeAvailableCapacityForImportantUsageKey,
            &raw mut value,
            null_mut(),
        )
    };
    if has_answered == 0 {
        return Err(io::Error::other("macOS does not say how much it could purge"));
    }
    // SAFETY: a function with Copy in its name hands over one reference.
    let value = (!value.is_null()).then(|| unsafe { CFType::wrap_under_create_rule(value) });
    let bytes = value.and_then(|value| value.downcast::<CFNumber>()?.to_i64());
    Ok(bytes.unwrap_or(0).try_into().unwrap_or(0))
}
