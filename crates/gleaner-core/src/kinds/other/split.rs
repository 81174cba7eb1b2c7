//! Chooses which files and folders are named as items. This reads nothing.
//!
//! What stands out is named, and the rest counts toward the nearest named folder above it. Many siblings
//! with names of one form do not stand out, however large each is: the leak is the folder that has them.

use std::collections::HashMap;
use std::ffi::OsStr;

use crate::model::reason::Alike;

/// Nothing smaller is named by itself.
pub(super) const LARGE: u64 = 1_000_000;
/// Whatever is this large is worth naming, beside however much else.
const HUGE: u64 = 1_000_000_000;
/// Directly in a root, so many siblings of one form are still named one by one.
const FEW: usize = 5;
/// So many identical copies are no accident.
pub(crate) const MANY: usize = 5;

pub(super) struct Part<'a> {
    /// It comes before this one.
    pub(super) parent: Option<usize>,
    pub(super) name: &'a OsStr,
    pub(super) is_file: bool,
    /// Without the parts below it.
    pub(super) bytes: u64,
}

/// Each part's size with all below it, and its children.
fn sum_up(parts: &[Part]) -> (Vec<u64>, Vec<Vec<usize>>) {
    let mut totals: Vec<_> = parts.iter().map(|part| part.bytes).collect();
    let mut children = vec![Vec::new(); parts.len()];
    for (index, part) in parts.iter().enumerate().rev() {
        if let Some(parent) = part.parent {
            totals[parent] += totals[index];
            children[parent].push(index);
        }
    }
    (totals, children)
}

/// The large siblings that could be leaked copies: many, with generated names of one form.
pub(super) fn families(parts: &[Part]) -> Vec<Vec<usize>> {
    let is_a_version =
        |name: &[u8]| name.windows(3).any(|it| matches!(it, [b'0'..=b'9', b'.', b'0'..=b'9']));
    let mut families = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (index, (part, total)) in parts.iter().zip(sum_up(parts).0).enumerate() {
        if total > LARGE && part.parent.is_some() && !is_a_version(part.name.as_encoded_bytes()) {
            // A copy may lie in a few blocks more than its original.
            families
                .entry((part.parent, form_of(part.name), (total + LARGE / 2) / LARGE))
                .or_default()
                .push(index);
        }
    }
    families.retain(|(_, form, _), family| family.len() >= MANY && form.contains('#'));
    families.into_values().collect()
}

/// For each part that is named, the siblings of one form that take most of it. Every root is named.
pub(super) fn choose(parts: &[Part]) -> HashMap<usize, Option<Alike>> {
    let (totals, children) = sum_up(parts);
    let mut chooser = Chooser { parts, totals, children, named: HashMap::new() };
    for root in (0..parts.len()).filter(|&index| parts[index].parent.is_none()) {
        chooser.split(root, (chooser.totals[root] / 50).clamp(LARGE, HUGE));
    }
    chooser.named
}

struct Chooser<'a> {
    parts: &'a [Part<'a>],
    totals: Vec<u64>,
    children: Vec<Vec<usize>>,
    named: HashMap<usize, Option<Alike>>,
}

impl Chooser<'_> {
    /// Names what takes at least `least` at or below `part`, and returns the bytes that are left over.
    fn split(&mut self, part: usize, least: u64) -> u64 {
        let (total, is_root) = (self.totals[part], self.parts[part].parent.is_none());
        let mut families: HashMap<String, Vec<usize>> = HashMap::new();
        for child in std::mem::take(&mut self.children[part]) {
            families.entry(form_of(self.parts[child].name)).or_default().push(child);
        }
        let mut left = total;
        for family in families.values_mut() {
            let peers = family.iter().filter(|&&child| self.totals[child] >= least).count();
            family.retain(|&child| {
                let size = self.totals[child];
                let is_notable = size >= HUGE || (size * 5 >= total && !self.parts[child].is_file);
                let stands_out = size >= least
                    && (size * 2 > total
                        || if is_root { peers <= FEW } else { peers == 1 && is_notable });
                if stands_out {
                    left -= size - self.split(child, least);
                }
                !stands_out
            });
        }
        if left < least && !is_root {
            return left;
        }
        let alike = families.values().filter(|family| family.len() > 1).map(|family| {
            let names = family.iter().map(|&child| self.parts[child].name);
            let bytes = family.iter().map(|&child| self.totals[child]).sum();
            Alike { example: names.min().unwrap_or_default().into(), number: family.len(), bytes }
        });
        let telling = alike.filter(|alike| alike.bytes >= LARGE && alike.bytes * 2 > left);
        self.named.insert(part, telling.max_by_key(|alike| alike.bytes));
        0
    }
}

/// A name without what a program would vary in it: each word with a digit, or with a capital after its start.
fn form_of(name: &OsStr) -> String {
    let is_varied = |word: &str| {
        word.char_indices()
            .any(|(at, it)| it.is_ascii_digit() || (at > 0 && it.is_ascii_uppercase()))
    };
    let name = name.to_string_lossy();
    let words = name.split(|character: char| !character.is_alphanumeric());
    words.map(|word| if is_varied(word) { "#" } else { word }).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The named paths, for files given with their sizes in megabytes.
    fn named(files: &[(String, u64)]) -> Vec<String> {
        let mut paths = vec![""];
        let mut parts = vec![Part { parent: None, name: "".as_ref(), is_file: false, bytes: 0 }];
        for (file, megabytes) in files {
            let mut parent = 0;
            for end in file.match_indices('/').map(|(at, _)| at).chain([file.len()]) {
                let (path, is_file) = (&file[..end], end == file.len());
                parent = paths.iter().position(|known| *known == path).unwrap_or_else(|| {
                    let (name, bytes) =
                        (path.rsplit('/').next().unwrap().as_ref(), megabytes * LARGE);
                    parts.push(Part {
                        parent: Some(parent),
                        name,
                        is_file,
                        bytes: if is_file { bytes } else { 4096 },
                    });
                    paths.push(path);
                    paths.len() - 1
                });
            }
        }
        let describe = |(part, alike): (usize, Option<Alike>)| {
            alike.map_or(paths[part].to_owned(), |alike| {
                format!("{} ({})", paths[part], alike.number)
            })
        };
        let mut named: Vec<_> = choose(&parts).into_iter().map(describe).collect();
        named.sort();
        named
    }

    fn many(number: usize, pattern: &str, megabytes: u64) -> Vec<(String, u64)> {
        (0..number).map(|n| (pattern.replace('#', &n.to_string()), megabytes)).collect()
    }

    #[test]
    fn a_leak_is_named_by_the_folder_that_has_it_however_large_its_parts() {
        let small = vec![("config/a".to_owned(), 0)];
        let staging = [many(500, "tmp/staging/upgrade-#/pack", 1_100), small].concat();
        assert_eq!(named(&staging), ["", "tmp/staging (500)"]);
        assert_eq!(named(&many(3, "logs/#.log", 9)), ["", "logs (3)"]);
        assert_eq!(named(&many(900, ".#-0.so", 4)), [" (900)"]);
    }

    #[test]
    fn what_is_large_is_named_beside_something_far_larger() {
        let files =
            [many(1, "a/b/disk.img", 500_000), many(1, "a/c/db", 2_000), many(1, "d/e", 30)];
        assert_eq!(named(&files.concat()), ["", "a/b/disk.img", "a/c/db"]);
        assert_eq!(named(&many(2, "review-#/x", 40)), ["", "review-0/x", "review-1/x"]);
    }
}
