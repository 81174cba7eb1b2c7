//! Makes the C library answer as a system would that gleaner has never met.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::support::Home;

/// A path that ends in `$MISSING` leads to `$INSTEAD`, one that ends in `$SILENT` never answers, and with
/// `$NO_LOCKS`, locking a file succeeds and does nothing.
const SOURCE: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
char *getenv(const char *);
size_t strlen(const char *);
int strcmp(const char *, const char *), strncmp(const char *, const char *, size_t), pause(void);

static int ends_in(const char *path, const char *variable) {
    const char *end = getenv(variable);
    return end && strlen(path) >= strlen(end) && !strcmp(path + strlen(path) - strlen(end), end);
}
static const char *shown(const char *path) {
    while (ends_in(path, "SILENT")) pause();
    return ends_in(path, "MISSING") && strncmp(path, "/proc/self", 10) ? getenv("INSTEAD") : path;
}
#define NEXT(name) ((long (*)()) dlsym(RTLD_NEXT, name))
long readlink(const char *path, char *to, size_t size) { return NEXT("readlink")(shown(path), to, size); }
long open64(const char *path, int flags, int mode) { return NEXT("open64")(shown(path), flags, mode); }
long opendir(const char *path) { return NEXT("opendir")(shown(path)); }
long flock(int file, int how) { return getenv("NO_LOCKS") ? 0 : NEXT("flock")(file, how); }
"#;

/// Each ability of the self-check that can be taken away like that: its check, and how.
pub const BLINDNESSES: [(&str, &[(&str, &str)]); 6] = [
    ("process-folder", &[("MISSING", "/cwd"), ("INSTEAD", "/none")]),
    ("process-file", &[("MISSING", "/fd"), ("INSTEAD", "/proc/self/ns")]),
    ("process-mapping", &[("MISSING", "/maps"), ("INSTEAD", "/dev/null")]),
    ("process-script", &[("MISSING", "/cmdline"), ("INSTEAD", "/dev/null")]),
    ("process-life", &[("MISSING", "/stat"), ("INSTEAD", "/dev/null")]),
    ("locks", &[("NO_LOCKS", "1")]),
];

impl Home {
    pub fn gleaner_with_shim(&self, variables: &[(&str, &str)]) -> Command {
        let top = self.folder("..");
        if !top.has("shim.so") {
            top.write("shim.c", SOURCE)
                .shell("cc -std=gnu11 -w -shared -fPIC -o shim.so shim.c -ldl");
        }
        let mut command = self.gleaner();
        command.env("LD_PRELOAD", top.join("shim.so")).envs(variables.iter().copied());
        command
    }
}
