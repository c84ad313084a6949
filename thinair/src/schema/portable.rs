//! The JSON Schema that models are sent, in the subset that every strict server accepts.
//!
//! Objects are closed and all their fields required, and the only combinator is `anyOf`. So an
//! optional field is nullable, a map is a list of pairs, and a tuple is an object with numbered
//! keys. A rule that the subset cannot express is left to the prompt and to the check.

use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value, json};

use super::{ENTRIES, Kind, List, NumberRules, OTHER_ENTRIES, Record, Shape};

impl Shape {
    pub(crate) fn portable(&self) -> Value {
        let mut writer = Writer { definitions: Vec::new() };
        let mut schema = writer.schema(self);
        if !writer.definitions.is_empty() {
            let named = writer.definitions.into_iter().enumerate();
            schema["$defs"] =
                named.map(|(index, (_, schema))| (format!("part{index}"), schema)).collect();
        }
        schema
    }

    /// The shape that stands in for this one, if the subset has no way to say it.
    pub(super) fn stand_in(&self) -> Option<Self> {
        match &*self.kind {
            Kind::Tuple(items) => {
                let names: Vec<_> = (0..items.len()).map(|index| index.to_string()).collect();
                Some(Self::record(names.iter().map(String::as_str).zip(items.iter().cloned())))
            }
            Kind::Record(record)
                if record.rest.is_some() || record.fields.iter().any(|field| !field.required) =>
            {
                let fields = record.fields.iter().map(|field| {
                    (
                        &*field.name,
                        if field.required { field.shape.clone() } else { field.shape.or_null() },
                    )
                });
                Some(match record.pairs() {
                    Some(pairs) if record.fields.is_empty() => pairs,
                    pairs => Self::record(fields.chain(pairs.map(|pairs| (OTHER_ENTRIES, pairs)))),
                })
            }
            _ => None,
        }
    }
}

struct Writer {
    definitions: Vec<(Arc<OnceLock<Shape>>, Value)>,
}

impl Writer {
    fn schema(&mut self, shape: &Shape) -> Value {
        if let Some(stand_in) = shape.stand_in() {
            return self.schema(&stand_in);
        }
        match &*shape.kind {
            Kind::Any { depth, nullable: true } => self.schema(&any(*depth).or_null()),
            Kind::Any { depth, .. } => self.schema(&any(*depth)),
            Kind::Bool => json!({"type": "boolean"}),
            Kind::Const(_) => self.union(std::slice::from_ref(shape)),
            Kind::Union(variants) => self.union(variants),
            Kind::Number(rules) => number(rules),
            Kind::Text(rules) => {
                match rules.pattern.as_ref().and_then(|pattern| plain_pattern(pattern.as_str())) {
                    Some(pattern) => json!({"type": "string", "pattern": pattern}),
                    None => json!({"type": "string"}),
                }
            }
            Kind::List(list) => {
                let mut schema = json!({"type": "array", "items": self.schema(&list.item)});
                // A grammar spells out each repetition.
                for (keyword, count) in [
                    ("minItems", Some(list.length.min).filter(|&min| min > 0)),
                    ("maxItems", list.length.max),
                ] {
                    if let Some(count @ ..=100) = count {
                        schema[keyword] = count.into();
                    }
                }
                schema
            }
            Kind::Record(Record { fields, .. }) => {
                let properties: Map<_, _> = fields
                    .iter()
                    .map(|field| (field.name.clone(), self.schema(&field.shape)))
                    .collect();
                let required: Vec<_> = properties.keys().collect();
                json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
            }
            Kind::Recursive(definition) => self.reference(definition),
            Kind::Back(definition) => {
                definition.upgrade().map_or(Value::Null, |definition| self.reference(&definition))
            }
            Kind::Tuple(_) => unreachable!("a tuple has a stand-in"),
        }
    }

    fn reference(&mut self, definition: &Arc<OnceLock<Shape>>) -> Value {
        let known = self.definitions.iter().position(|(known, _)| Arc::ptr_eq(known, definition));
        let index = known.unwrap_or_else(|| {
            let index = self.definitions.len();
            self.definitions.push((Arc::clone(definition), Value::Null));
            self.definitions[index].1 =
                definition.get().map_or(Value::Null, |shape| self.schema(shape));
            index
        });
        json!({"$ref": format!("#/$defs/part{index}")})
    }

    /// Constants of one type share an `enum`, since not every server knows `const`.
    fn union(&mut self, variants: &[Shape]) -> Value {
        let mut options: Vec<Value> = Vec::new();
        for variant in variants {
            let Kind::Const(value) = &*variant.kind else {
                options.push(self.schema(variant));
                continue;
            };
            let name = match value {
                Value::Null => "null",
                Value::Bool(_) => "boolean",
                Value::Number(number) if number.is_f64() => "number",
                Value::Number(_) => "integer",
                Value::String(_) => "string",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
            };
            let same_type = options.iter_mut().filter(|option| option["type"] == name);
            match same_type.filter_map(|option| option.get_mut("enum")?.as_array_mut()).next() {
                Some(values) => values.push(value.clone()),
                None if value.is_null() => options.push(json!({"type": name})),
                None => options.push(json!({"type": name, "enum": [value]})),
            }
        }
        match <[Value; 1]>::try_from(options) {
            Ok([only]) => only,
            Err(options) => json!({"anyOf": options}),
        }
    }
}

fn any(depth: u8) -> Shape {
    let mut variants =
        vec![Shape::text(), Kind::Number(NumberRules::default()).into(), Kind::Bool.into()];
    if let Some(depth) = depth.checked_sub(1) {
        let inner = any(depth).or_null();
        let map = Record { rest: Some([Shape::text(), inner.clone()]), ..Record::default() };
        variants.extend([
            List::of(inner, 0, None),
            Shape::record([(ENTRIES, Kind::Record(map).into())]),
        ]);
    }
    Shape::union(variants)
}

fn number(rules: &NumberRules) -> Value {
    let mut schema = json!({"type": if rules.whole { "integer" } else { "number" }});
    // The Rust type's range is left to the check: held to a `u8`, a grammar would end 300 at 30.
    for (keyword, bound) in &rules.bounds {
        // Grammars are built with floats, which cannot hold a 64-bit bound, and few know multiples.
        let is_small = bound.as_f64().is_some_and(|bound| bound.abs() < 1e15);
        if is_small && *keyword != "multipleOf" {
            schema[*keyword] = bound.clone().into();
        }
    }
    schema
}

/// The pattern, if grammars will read it as we do: anchored, and unable to match a closing quote.
fn plain_pattern(pattern: &str) -> Option<String> {
    let body = pattern.strip_prefix('^')?.strip_suffix('$')?;
    let (mut plain, mut in_class, mut groups) = (String::new(), false, 0);
    let mut rest = body.chars();
    while let Some(c) = rest.next() {
        match (c, in_class) {
            ('\\', _) => {
                let class = match rest.next()? {
                    'd' => "0-9",
                    '.' => ".",
                    '+' => "+",
                    _ => return None,
                };
                plain += &if in_class { class.to_owned() } else { format!("[{class}]") };
                continue;
            }
            ('"' | '^' | '$', _) | ('.', false) | ('[', true) => return None,
            ('|', false) if groups == 0 => return None,
            ('(', false) if rest.as_str().starts_with('?') => return None,
            ('(', false) => groups += 1,
            (')', false) => groups -= 1,
            ('[' | ']', _) => in_class = c == '[',
            _ => {}
        }
        plain.push(c);
    }
    Some(format!("^{plain}$"))
}
