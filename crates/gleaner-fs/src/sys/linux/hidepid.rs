//! Whether `/proc` is mounted so that it hides other users' processes, as `proc(5)` describes.
//!
//! Their folders and files can never be read. Their mounts usually can, and that is how a tree is
//! seen in a container that root has started.

use rustix::process::{getegid, getgroups};

pub(super) fn hides_others() -> bool {
    let mountinfo = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    let groups = getgroups().unwrap_or_default().into_iter().chain([getegid()]);
    let groups: Vec<_> = groups.map(rustix::process::Gid::as_raw).collect();
    crate::current_user() != 0 && hides_from(&String::from_utf8_lossy(&mountinfo), &groups)
}

fn hides_from(mountinfo: &str, groups: &[u32]) -> bool {
    let topmost = mountinfo.lines().rfind(|line| line.split(' ').nth(4) == Some("/proc"));
    let options = topmost.and_then(|line| line.rsplit(' ').next()).unwrap_or_default();
    let value = |key: &str| options.split(',').find_map(|option| option.strip_prefix(key));
    let exempt = value("gid=").map_or(Some(0), |group| group.parse().ok());
    match value("hidepid=") {
        None | Some("0" | "off") => false,
        Some("4" | "ptraceable") => true,
        Some(_) => !exempt.is_some_and(|group| groups.contains(&group)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_named_group_sees_past_hidepid() {
        for (options, hides) in [
            ("rw", false),
            ("rw,hidepid=invisible", true),
            ("rw,hidepid=1", true),
            ("rw,gid=26,hidepid=invisible", false),
            ("rw,gid=27,hidepid=noaccess", true),
            ("rw,gid=26,hidepid=ptraceable", true),
        ] {
            let covered = "20 1 0:4 / /proc rw - proc proc rw,hidepid=2";
            let mountinfo = format!("{covered}\n21 20 0:5 / /proc rw - proc proc {options}\n");
            assert_eq!(super::hides_from(&mountinfo, &[1000, 26]), hides, "{options}");
        }
    }
}
