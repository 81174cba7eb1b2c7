//! JSON Schemas, made from the types that read the config and write the reports.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};

use crate::config::Config;
use crate::model::{Error, Report};

/// The schema of the config file. That overrides the built-in settings, so no key is required in it.
pub fn config() -> serde_json::Value {
    let mut schema = SchemaSettings::default().into_generator().into_root_schema_for::<Config>();
    let mut make_optional = RecursiveTransform(|schema: &mut Schema| {
        // A list replaces the built-in one whole, so the tables in a list need all their keys.
        let is_in_a_list = ["key", "same_as", "file"]
            .iter()
            .any(|key| schema.pointer(&format!("/properties/{key}")).is_some());
        if !is_in_a_list {
            schema.remove("required");
        }
    });
    schemars::transform::Transform::transform(&mut make_optional, &mut schema);
    schema.to_value()
}

/// The schema of a plan or a receipt, as `--json` prints it.
pub fn report() -> serde_json::Value {
    of_fallible::<Report>()
}

/// The schema of a value as it is serialized.
pub fn of<T: JsonSchema>() -> serde_json::Value {
    SchemaSettings::default()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// The same for a result beside which an `error` is printed if a part of the command failed.
pub fn of_fallible<T: JsonSchema>() -> serde_json::Value {
    let mut generator = SchemaSettings::default().for_serialize().into_generator();
    let error = generator.subschema_for::<Error>();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    schema["properties"]["error"] = error.to_value();
    schema
}
