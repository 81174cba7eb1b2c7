//! Dotted keys, which lead to values in a JSON or TOML document.

use std::path::Path;

use serde_json::Value;

/// Names joined by dots, such as `projects.*.servers`. The empty key leads to the whole document.
#[derive(Clone, Copy)]
pub(crate) struct DottedKey<'k>(pub(crate) &'k str);

impl<'k> DottedKey<'k> {
    pub(crate) fn names(self) -> impl Iterator<Item = &'k str> {
        self.0.split('.').filter(|name| !name.is_empty())
    }

    /// Whether it leads to the value that has the names of `path` above it. `*` is any one name.
    pub(crate) fn matches(self, path: &[String]) -> bool {
        self.names().count() == path.len()
            && self.names().zip(path).all(|(wanted, name)| wanted == "*" || wanted == name)
    }

    /// The one value that it leads to, which is null if it is not set. Here `*` is a name like any other.
    /// The error is the first name that would have to be in something else than a table.
    pub(crate) fn get(self, document: &Value) -> Result<&Value, &'k str> {
        self.names().try_fold(document, |value, name| match value {
            Value::Object(_) | Value::Null => Ok(&value[name]),
            _ => Err(name),
        })
    }

    /// Every string at or below it. Such strings keep what they name, and tools change the shape of their
    /// files, so this is lenient: a list stands for each element, and `*` for each member or for no level.
    ///
    /// Each string comes with the nearest name above it that is an absolute path, since tools file their
    /// settings for a project under that project's path.
    pub(crate) fn strings(self, document: &Value) -> Vec<(Option<&Path>, &str)> {
        let mut found = Vec::new();
        gather(document, &self.names().collect::<Vec<_>>(), None, &mut found);
        found
    }
}

fn gather<'v>(
    value: &'v Value,
    names: &[&str],
    project: Option<&'v Path>,
    found: &mut Vec<(Option<&'v Path>, &'v str)>,
) {
    let (wanted, rest) = names.split_first().map_or(("*", names), |(first, rest)| (first, rest));
    match value {
        Value::String(text) if names.iter().all(|name| *name == "*") => found.push((project, text)),
        Value::Array(list) => list.iter().for_each(|each| gather(each, names, project, found)),
        Value::Object(members) => {
            for (name, member) in members.iter().filter(|(name, _)| ["*", name].contains(&wanted)) {
                let own = Some(Path::new(name)).filter(|path| path.is_absolute());
                gather(member, rest, own.or(project), found);
            }
            if wanted == "*" && !rest.is_empty() {
                gather(value, rest, project, found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn strings_are_found_in_each_shape_that_a_file_may_have() {
        let key = DottedKey("plugins.*.path");
        for plugins in [
            json!({"a": {"path": "x", "seen": "no"}}),
            json!([{"path": "x"}]),
            json!({"a": [{"path": ["x"]}]}),
            json!({"path": "x"}),
            json!({"a": {"path": {"linux": "x"}}, "b": {"c": {"path": "too deep"}}}),
        ] {
            let document = json!({"plugins": plugins, "path": "no"});
            assert_eq!(key.strings(&document), [(None, "x")], "{document}");
        }
        let document = json!({"plugins": {"/code": {"path": "x"}}});
        assert_eq!(key.strings(&document), [(Some(Path::new("/code")), "x")]);
    }

    #[test]
    fn one_value_is_found_only_in_tables() {
        let document = json!({"a": {"b": 1}, "list": [{"b": 2}]});
        assert_eq!(DottedKey("a.b").get(&document), Ok(&json!(1)));
        assert_eq!(DottedKey("*.b").get(&document), Ok(&Value::Null));
        assert_eq!(DottedKey("list.b").get(&document), Err("b"));
    }
}
