//! Tells the user, in time, of a disk that a pass has left short.
//!
//! Each warning is a file. Its name has the disk and the free space, and its date says when it was given, since a
//! full disk has room for no more. Its text is for the start hook.

use std::path::{Path, PathBuf};
use std::time::Duration;

use gleaner_fs::{Program, Volume};
use serde::{Deserialize, Serialize};

use super::Gleaner;
use crate::disk::filesystems::filesystem_of;
use crate::model::paths::entries_in;
use crate::model::text::{ExactPath, inert, quote};
use crate::model::units::format_size;
use crate::model::{Environment, Error, LowDisk, Observer, Report, Request, Result};
use crate::state::StateDir;
use crate::state::date_file::{DateFile, name_for};
use crate::state::json::read_json;

const QUIET_FOR: Duration = Duration::from_hours(24);
const TIME_LIMIT: Duration = Duration::from_secs(10);
const TITLE: &str = "The disk is nearly full";

#[derive(Serialize, Deserialize)]
struct Warning {
    /// A folder on the disk, and what `keep_free` asks there.
    folder: ExactPath,
    wanted_bytes: u64,
    text: String,
}

fn available_at(folder: &Path) -> Option<u64> {
    Some(Volume::at(folder).ok()?.space_with_purgeable().ok()?.available)
}

impl Gleaner {
    /// For each disk that is still short: once a day, and whenever its free space has halved again.
    pub(super) fn warn_of(&self, disks: &[LowDisk], observer: &dyn Observer) -> Result<()> {
        let (env, folder) = (&self.env, StateDir::of(&self.env).warnings());
        for LowDisk { mount, wanted_bytes, .. } in
            disks.iter().filter(|_| self.context().config.notify != "off")
        {
            let Some(available) = available_at(mount).filter(|now| now < wanted_bytes) else {
                continue;
            };
            let prefix = name_for(mount) + "-";
            let earlier = entries_in(&folder).filter_map(|it| {
                let then: u64 = it.file_name().to_str()?.strip_prefix(&prefix)?.parse().ok()?;
                Some((DateFile(it.path()), then))
            });
            let earlier: Vec<_> = earlier.collect();
            let stands = |(file, then): &(DateFile, u64)| {
                !file.is_older_than(env, QUIET_FOR) && (available > then / 2 || *then == 0)
            };
            if earlier.iter().any(stands) {
                continue;
            }
            // A pass has read too little to name a cause.
            let plan =
                self.scan(&Request { brief: true, summed: true, ..Request::default() }, observer)?;
            let text = describe(&plan, mount, available, wanted_bytes - available);
            let file = DateFile(folder.join(format!("{prefix}{available}")));
            for (file, _) in earlier {
                let _ = gleaner_fs::remove_own_file(&file.0);
            }
            let warning =
                Warning { folder: mount.as_path().into(), wanted_bytes: *wanted_bytes, text };
            let _ = gleaner_fs::create_private_folder(&folder).and_then(|()| {
                Ok(serde_json::to_writer(std::fs::File::create(&file.0)?, &warning)?)
            });
            file.set(env);
            notify(env, &self.context().config.notify, &warning.text)?;
        }
        Ok(())
    }
}

/// The last warning of each disk that is short now.
pub(super) fn standing(env: &Environment) -> Vec<String> {
    let files = entries_in(&StateDir::of(env).warnings()).map(|it| it.path());
    let warnings = files.filter_map(|file| read_json::<Warning>(&file, 1 << 20).ok());
    let is_short = |it: &Warning| available_at(&it.folder).is_some_and(|now| now < it.wanted_bytes);
    warnings.filter(is_short).map(|it| format!("{TITLE}. {}", it.text)).collect()
}

/// One line, with the cause and the command.
fn describe(plan: &Report, mount: &Path, available: u64, missing: u64) -> String {
    let mounts = gleaner_fs::MountTable::read().ok();
    let is_there =
        |path: &Path| filesystem_of(mounts.as_ref(), path) == filesystem_of(mounts.as_ref(), mount);
    let of_items = plan.items.iter().map(|it| (it.bytes, false, &it.path, String::new()));
    let of_processes = plan.open_files.iter().map(|it| {
        let what = if it.deleted { "is deleted, but still open in" } else { "is being written by" };
        (it.bytes, true, &it.path, format!(", which {what} pid {} ({})", it.pid, it.command))
    });
    let largest =
        of_items.chain(of_processes).filter(|(bytes, _, path, _)| *bytes > 0 && is_there(path));
    let cause = largest.max_by_key(|(bytes, is_open, ..)| bytes + u64::from(*is_open) * bytes / 2);
    let cause = cause.map(|(bytes, _, path, by): (_, _, &PathBuf, _)| {
        format!(" The most that gleaner sees is {} in {}{by}.", format_size(bytes), quote(path))
    });
    let offers = plan.offers.iter().map(|it| (it.bytes, &*it.command));
    let step = match offers.chain([(plan.totals.forecast(), "gleaner apply")]).max_by_key(|it| it.0)
    {
        Some((bytes, command)) if bytes > missing / 10 => {
            format!("To free up to {}, run: {command}", format_size(bytes))
        }
        _ => "To see what holds the space, run: gleaner".into(),
    };
    format!(
        "{} is free on {}.{} {step}",
        format_size(available),
        inert(mount),
        cause.unwrap_or_default()
    )
}

/// The text is never part of a script.
fn notify(env: &Environment, how: &str, text: &str) -> Result<()> {
    const SCRIPT: [&str; 3] = [
        "on run texts",
        "display notification (item 2 of texts) with title (item 1 of texts)",
        "end run",
    ];
    // A server reads markup in the text, and notify-send reads backslashes.
    let escaped =
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', "\\\\");
    let (program, arguments) = match how {
        "desktop" if cfg!(target_os = "macos") => (
            "osascript",
            SCRIPT.into_iter().flat_map(|line| ["-e", line]).chain([TITLE, text]).collect(),
        ),
        "desktop" => (
            "notify-send",
            vec!["--app-name=gleaner", "--icon=drive-harddisk", "--", TITLE, &escaped],
        ),
        command => ("sh", vec!["-c", command]),
    };
    let failure = |why: &dyn std::fmt::Display| {
        Error::failed(format!("the warning of a full disk was not shown: {why}"))
    };
    let mut command =
        env.command(program.as_ref(), Path::new("/")).map_err(|error| failure(&error))?;
    command.args(arguments).env("GLEANER_MESSAGE", format!("{TITLE}. {text}"));
    let output = Program::new(&mut command)
        .in_own_group()
        .run(TIME_LIMIT)
        .map_err(|error| failure(&error))?;
    let complaint = inert(String::from_utf8_lossy(&output.stderr).trim());
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| failure(&format!("{program} failed: {complaint}")))
}
