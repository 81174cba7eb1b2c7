//! JSON Schemas, made from the types that read the config and write the reports.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::Report;
use crate::config::{BranchPatterns, Config, Locations, Patterns, PlacePattern, UserPath};
use crate::units::{SizeLimit, TimeLimit};

/// Of the config file. That lies over the built-in settings, so a table needs none of its keys.
pub fn config() -> serde_json::Value {
    let mut schema = SchemaSettings::default().into_generator().into_root_schema_for::<Config>();
    let mut make_optional = RecursiveTransform(|schema: &mut Schema| {
        // A list replaces the built-in one whole, so these are never filled in.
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

/// Of a plan or a receipt, as `--json` prints it.
pub fn report() -> serde_json::Value {
    SchemaSettings::default()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<Report>()
        .to_value()
}

/// Gives types that are read by hand the schema of what they are read from.
macro_rules! same_schema {
    ($($own:ty),+ => $other:ty) => {$(
        impl schemars::JsonSchema for $own {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                <$other>::schema_name()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                generator.subschema_for::<$other>()
            }
        }
    )+};
}
pub(crate) use same_schema;

same_schema!(UserPath, PlacePattern<UserPath>, PlacePattern<String> => String);
same_schema!(Locations, Patterns, BranchPatterns => OneOrMany);
same_schema!(SizeLimit, TimeLimit => Limit);

macro_rules! named_schema {
    ($name:ident, $schema:tt) => {
        pub(crate) struct $name;

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

named_schema!(OneOrMany, {"type": ["string", "array"], "items": {"type": "string"}});
named_schema!(Moment, {"type": "string", "format": "date-time"});
named_schema!(Limit, {
    "description": "A time such as \"3d\", or a size such as \"10GiB\" or \"3%\". 0 and \"off\" switch the rule off.",
    "anyOf": [{"type": "string"}, {"const": 0}]
});
