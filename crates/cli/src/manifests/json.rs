//! A JSON value that rejects duplicate keys, as YAML does. Keeping only the last one would silently
//! drop a constraint.

use std::fmt;

use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};

pub struct StrictValue(pub Value);

impl<'de> Deserialize<'de> for StrictValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StrictValueVisitor).map(Self)
    }
}

struct StrictValueVisitor;

macro_rules! visit_scalars {
    ($($visit:ident($scalar:ty)),*) => {$(
        fn $visit<E: de::Error>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> de::Visitor<'de> for StrictValueVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    visit_scalars!(visit_bool(bool), visit_str(&str));
    visit_scalars!(visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let next_item = || items.next_element().transpose();
        std::iter::from_fn(next_item).map(|item| item.map(|StrictValue(value)| value)).collect()
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            if object.contains_key(&key) {
                return Err(de::Error::custom(format!("duplicate key `{key}`")));
            }
            object.insert(key, fields.next_value::<StrictValue>()?.0);
        }
        Ok(object.into())
    }
}
