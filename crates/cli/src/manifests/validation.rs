//! Schema validation, as the API server does it. Deserialization ignores unknown fields, so without
//! this a misspelled constraint would be silently dropped.

use berth_api::Quantity;
use berth_simulator::{FieldError, text::suggest_spelling};
use serde::Deserialize;
use serde_json::{Map, Value};

pub type Validation = Result<(), FieldError>;
type FieldSchemas = &'static [(&'static str, Schema)];

#[derive(Clone, Copy)]
pub enum Schema {
    Any,
    Str,
    Bool,
    /// An integer between these bounds, inclusive.
    Integer(i64, i64),
    NonNegativeQuantity,
    OneOf(&'static [&'static str]),
    ListOf(&'static Schema),
    MapOf(&'static Schema),
    /// An object that allows no other fields.
    Closed(FieldSchemas),
    /// An object that allows other fields, unless they look like misspellings of these.
    Open(FieldSchemas),
    Required(&'static Schema),
    /// An invalid field that is commonly misplaced. It belongs under the field with this name.
    BelongsUnder(&'static str),
}

impl Schema {
    pub fn validate(self, value: &mut Value) -> Validation {
        let reject = |message: String| Err(FieldError::new(message));
        match (self, value) {
            (Self::Any, _) | (Self::Str, Value::String(_)) | (Self::Bool, Value::Bool(_)) => Ok(()),
            (Self::Required(schema), value) => schema.validate(value),
            (Self::BelongsUnder(parent), _) => reject(format!("belongs under {parent}")),
            (Self::Integer(min, max), value @ Value::Number(_)) => {
                // YAML's `3.0` reaches the API server as 3.
                let integral = value.as_f64().filter(|number| number.fract() == 0.0);
                match value.as_i64().or(integral.map(|number| number as i64)) {
                    Some(number) if number < min => reject(format!("must be at least {min}")),
                    Some(number) if number <= max => {
                        *value = number.into();
                        Ok(())
                    }
                    _ => reject(format!("{value} is not an integer from {min} to {max}")),
                }
            }
            (Self::NonNegativeQuantity, value @ (Value::String(_) | Value::Number(_))) => {
                match Quantity::deserialize(&*value) {
                    Ok(quantity) if quantity >= Quantity::default() => Ok(()),
                    Ok(_) => reject("must not be negative".into()),
                    Err(error) => reject(error.to_string()),
                }
            }
            (Self::OneOf(allowed), Value::String(text)) if allowed.contains(&&**text) => Ok(()),
            (Self::ListOf(schema), Value::Array(items)) => (items.iter_mut().enumerate())
                .try_for_each(|(index, item)| schema.validate(item).map_err(|e| e.within(index))),
            (Self::MapOf(schema), Value::Object(entries)) => (entries.iter_mut())
                .try_for_each(|(key, value)| schema.validate(value).map_err(|e| e.within(&**key))),
            (Self::Closed(fields) | Self::Open(fields), Value::Object(object)) => {
                self.validate_fields(fields, object)
            }
            (_, value) => reject(self.describe_mismatch(value)),
        }
    }

    fn describe_mismatch(self, value: &Value) -> String {
        let expected = match self {
            Self::Bool => "true or false",
            Self::Integer(..) => "an integer",
            Self::NonNegativeQuantity => "a quantity such as 250m, 2 or 1.5Gi",
            Self::OneOf(allowed) => &allowed.join(" or "),
            Self::ListOf(_) => "a list",
            Self::Str => "a string",
            _ => "an object",
        };
        let found = match value {
            Value::Array(_) => "a list".into(),
            Value::Object(_) => "an object".into(),
            Value::String(text) => format!("{:?}", &text[..text.floor_char_boundary(64)]),
            Value::Number(_) | Value::Bool(_) if let Self::Str = self => {
                format!("{value}; quote it")
            }
            scalar => scalar.to_string(),
        };
        format!("expected {expected}, found {found}")
    }

    fn validate_fields(self, fields: FieldSchemas, object: &mut Map<String, Value>) -> Validation {
        let valid_fields =
            fields.iter().filter(|field| !matches!(field.1, Schema::BelongsUnder(_)));
        let valid_names = valid_fields.map(|(name, _)| *name);
        for (key, value) in object.iter_mut() {
            let result = match fields.iter().find(|(name, _)| name == key) {
                // The API server treats null as absent.
                Some(_) if value.is_null() => Ok(()),
                Some((_, schema)) => schema.validate(value),
                None => match suggest_spelling(key, valid_names.clone()) {
                    hint if !hint.is_empty() => {
                        Err(FieldError::new(format!("unknown field{hint}")))
                    }
                    _ if let Self::Closed(_) = self => {
                        let expected = valid_names.clone().collect::<Vec<_>>().join(", ");
                        Err(FieldError::new(format!("unknown field; expected {expected}")))
                    }
                    _ => Ok(()),
                },
            };
            result.map_err(|error| error.within(&**key))?;
        }
        let missing = fields.iter().find(|(name, schema)| {
            matches!(schema, Schema::Required(_)) && object.get(*name).is_none_or(Value::is_null)
        });
        missing.map_or(Ok(()), |(name, _)| Err(FieldError::new(format!("{name} is required"))))
    }
}

/// Removes the fields that are null, as the API server does.
pub fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        Value::Object(fields) => fields.retain(|_, value| {
            remove_nulls(value);
            !value.is_null()
        }),
        _ => {}
    }
}
