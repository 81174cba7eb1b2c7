//! JSON Schemas for the types that are read or written by hand.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::units::{SizeLimit, TimeLimit};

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
