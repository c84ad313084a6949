//! JSON Schema to [`Shape`]. A rule that could not be enforced is an error, never skipped.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use regex_lite::Regex;
use serde_json::{Map, Number, Value, json};

use super::{Count, Field, Kind, List, MAX_DEPTH, NumberRules, Record, Shape, TextRules};

type Keywords = Map<String, Value>;
type Result<T> = std::result::Result<T, String>;

/// The most parts that a schema may have, once its references are written out.
const MAX_PARTS: usize = 20_000;

const UNSUPPORTED: [&str; 9] = [
    "not",
    "if",
    "contains",
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
    "additionalItems",
    "$dynamicRef",
    "$recursiveRef",
];

const BOUNDS: [&str; 5] =
    ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"];

const DATE: &str = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])";
const TIME: &str = "([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,9})?";
const ZONE: &str = "(Z|[+-][0-9]{2}:[0-9]{2})";

/// A `format`, the words for it, and the pieces of its pattern.
const FORMATS: [(&str, &str, &[&str]); 6] = [
    ("date", "YYYY-MM-DD", &[DATE]),
    ("date-time", "YYYY-MM-DDThh:mm:ssZ", &[DATE, "T", TIME, ZONE]),
    ("partial-date-time", "YYYY-MM-DDThh:mm:ss", &[DATE, "T", TIME]),
    ("time", "hh:mm:ssZ", &[TIME, ZONE]),
    ("partial-time", "hh:mm:ss", &[TIME]),
    ("uuid", "a UUID", &["[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"]),
];

impl Shape {
    pub(crate) fn compile(schema: &Value) -> Result<Self> {
        let mut compiler = Compiler {
            root: schema,
            open: Vec::new(),
            targets: HashMap::new(),
            containers: 0,
            depth: 0,
            parts: 0,
        };
        compiler.reference("#")
    }
}

struct Compiler<'a> {
    root: &'a Value,
    /// The references being compiled, each with the number of containers around its start.
    open: Vec<(String, usize)>,
    targets: HashMap<String, Arc<OnceLock<Shape>>>,
    containers: usize,
    depth: usize,
    parts: usize,
}

impl<'a> Compiler<'a> {
    fn target(&self, reference: &str) -> Result<&'a Value> {
        let target = reference.strip_prefix('#').and_then(|pointer| {
            let pointer = percent_encoding::percent_decode_str(pointer).decode_utf8_lossy();
            self.root.pointer(&pointer)
        });
        target.ok_or_else(|| format!("the reference `{reference}` leads nowhere in the schema"))
    }

    fn reference(&mut self, reference: &str) -> Result<Shape> {
        if let Some((_, containers)) = self.open.iter().find(|(open, _)| open == reference) {
            if *containers == self.containers {
                return Err(format!("`{reference}` is defined as itself"));
            }
            let definition = self.targets.entry(reference.to_owned()).or_default();
            return Ok(Kind::Back(Arc::downgrade(definition)).into());
        }
        self.open.push((reference.to_owned(), self.containers));
        let shape = self.shape(self.target(reference)?)?;
        self.open.pop();
        Ok(match self.targets.remove(reference) {
            Some(definition) => {
                let doc = definition.get_or_init(|| shape).doc.clone();
                Shape { doc, ..Kind::Recursive(definition).into() }
            }
            None => shape,
        })
    }

    fn shape(&mut self, schema: &Value) -> Result<Shape> {
        self.parts += 1;
        if self.parts > MAX_PARTS || self.depth > MAX_DEPTH {
            return Err(format!(
                "the schema has more than {MAX_PARTS} parts or {MAX_DEPTH} levels"
            ));
        }
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(true) => &Keywords::new(),
            other => return Err(format!("`{other}` is not a schema that any value fits")),
        };
        if let Some(keyword) = UNSUPPORTED.iter().find(|&&keyword| keywords.contains_key(keyword)) {
            return Err(format!("thinair cannot enforce the keyword `{keyword}`"));
        }
        self.depth += 1;
        let shape = self.combined(keywords)?;
        self.depth -= 1;
        let doc = keywords.get("description").and_then(Value::as_str);
        Ok(Shape { doc: doc.map(Arc::from).or(shape.doc), kind: shape.kind })
    }

    fn inner(&mut self, schema: &Value) -> Result<Shape> {
        self.containers += 1;
        let shape = self.shape(schema);
        self.containers -= 1;
        shape
    }

    /// Shares a schema's own keywords out among its alternatives, so that only unions remain.
    fn combined(&mut self, keywords: &Keywords) -> Result<Shape> {
        let without = |keyword: &str| {
            let mut rest = keywords.clone();
            rest.retain(|name, _| name != keyword && name != "description" && name != "$defs");
            rest
        };
        if let Some(reference) = keywords.get("$ref").and_then(Value::as_str) {
            let constrains = |name: &String| {
                !name.starts_with('$')
                    && ![
                        "description",
                        "title",
                        "default",
                        "examples",
                        "definitions",
                        "deprecated",
                        "x-quoted",
                    ]
                    .contains(&&**name)
            };
            if !keywords.keys().any(constrains) {
                return self.reference(reference);
            }
            return self.shape(&merge(without("$ref"), self.target(reference)?)?);
        }
        if let Some(parts) = keywords.get("allOf").and_then(Value::as_array) {
            let Some((first, others)) = parts.split_first() else {
                return self.shape(&without("allOf").into());
            };
            let mut rest = without("allOf");
            rest.insert("allOf".into(), others.into());
            return self.shape(&merge(rest, first)?);
        }
        for keyword in ["oneOf", "anyOf"] {
            if let Some(variants) = keywords.get(keyword).and_then(Value::as_array) {
                return self.union(variants.iter().map(|variant| merge(without(keyword), variant)));
            }
        }
        let typed = |name: &Value| {
            let mut keywords = without("type");
            keywords.insert("type".into(), name.clone());
            Ok(keywords.into())
        };
        match (keywords.get("const"), keywords.get("enum"), keywords.get("type")) {
            (Some(value), ..) => Ok(Shape::constant(value.clone())),
            (_, Some(Value::Array(values)), _) => {
                self.union(values.iter().map(|value| Ok(json!({"const": value}))))
            }
            (.., Some(Value::Array(names))) => self.union(names.iter().map(typed)),
            (.., Some(name)) => {
                self.typed(name.as_str().unwrap_or_default(), keywords).map(Shape::from)
            }
            (.., None) => {
                let has = |names: &[&str]| names.iter().any(|&name| keywords.contains_key(name));
                let implied = [
                    (
                        "object",
                        &["properties", "required", "additionalProperties", "patternProperties"][..],
                    ),
                    ("array", &["items", "prefixItems", "minItems", "maxItems"]),
                    ("string", &["pattern", "minLength", "maxLength"]),
                    ("number", &BOUNDS),
                ];
                let name = implied.into_iter().find(|(_, names)| has(names));
                name.map_or(Ok(Kind::Any { depth: 2, nullable: true }), |(name, _)| {
                    self.typed(name, keywords)
                })
                .map(Shape::from)
            }
        }
    }

    fn union(&mut self, variants: impl Iterator<Item = Result<Value>>) -> Result<Shape> {
        let variants = variants.map(|variant| self.shape(&variant?)).collect::<Result<Vec<_>>>()?;
        if variants.is_empty() {
            return Err("the schema offers no value to choose from".into());
        }
        Ok(Shape::union(variants))
    }

    fn typed(&mut self, name: &str, keywords: &Keywords) -> Result<Kind> {
        Ok(match name {
            "null" => Kind::Const(Value::Null),
            "boolean" => Kind::Bool,
            "integer" | "number" => Kind::Number(number(name == "integer", keywords)),
            "string" => Kind::Text(text(keywords)?),
            "array" => self.array(keywords)?,
            "object" => Kind::Record(self.record(keywords)?),
            _ => return Err(format!("`{name}` is not a JSON Schema type")),
        })
    }

    fn array(&mut self, keywords: &Keywords) -> Result<Kind> {
        let items = keywords.get("items");
        if let Some(items) = keywords.get("prefixItems").or(items).and_then(Value::as_array) {
            return Ok(Kind::Tuple(
                items.iter().map(|item| self.inner(item)).collect::<Result<_>>()?,
            ));
        }
        Ok(Kind::List(List {
            item: self.inner(items.unwrap_or(&Value::Bool(true)))?,
            length: count(keywords, "Items"),
            unique: keywords.get("uniqueItems") == Some(&Value::Bool(true)),
        }))
    }

    fn record(&mut self, keywords: &Keywords) -> Result<Record> {
        let properties = keywords.get("properties").and_then(Value::as_object);
        let required =
            keywords.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let listed = properties.into_iter().flatten().map(|(name, schema)| (name.as_str(), schema));
        let is_unlisted =
            |name: &&str| properties.is_none_or(|properties| !properties.contains_key(*name));
        let unlisted = required.iter().filter_map(Value::as_str).filter(is_unlisted);
        let fields =
            listed.chain(unlisted.map(|name| (name, &Value::Bool(true)))).map(|(name, schema)| {
                Ok(Field {
                    name: name.to_owned(),
                    shape: self.inner(schema)?,
                    required: required.iter().any(|listed| listed == name),
                    quoted: schema["x-quoted"] == true,
                })
            });
        let fields = fields.collect::<Result<Vec<_>>>()?;

        let patterns = keywords.get("patternProperties").and_then(Value::as_object);
        let others = keywords.get("additionalProperties").or(keywords.get("unevaluatedProperties"));
        let any_key = json!({"type": "string"});
        let key = keywords.get("propertyNames").unwrap_or(&any_key).clone();
        let rest = match (&patterns.into_iter().flatten().collect::<Vec<_>>()[..], others) {
            ([(pattern, value)], _) => Some((json!({"pattern": pattern}), *value)),
            ([_, _, ..], _) => {
                return Err("thinair cannot enforce several `patternProperties`".into());
            }
            (_, Some(Value::Bool(false))) => None,
            (_, Some(value)) => Some((key, value)),
            // A key that nobody asked for is more likely a misspelt field than a gift.
            (_, None) => properties.is_none().then_some((key, &Value::Bool(true))),
        };
        let rest = rest.map(|(key, value)| Result::Ok([self.inner(&key)?, self.inner(value)?]));
        let title = keywords.get("title").and_then(Value::as_str).map(String::from);
        Ok(Record { title, fields, rest: rest.transpose()?, length: count(keywords, "Properties") })
    }
}

/// One schema that asks for what both do.
fn merge(mut base: Keywords, other: &Value) -> Result<Value> {
    if other == false {
        return Err("`false` is not a schema that any value fits".into());
    }
    for (keyword, value) in other.as_object().into_iter().flatten() {
        match (keyword.as_str(), base.get_mut(keyword), value) {
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                for (name, schema) in more {
                    let both = known.get(name).map(|own| json!({"allOf": [own, schema]}));
                    known.insert(name.clone(), both.unwrap_or_else(|| schema.clone()));
                }
            }
            ("required" | "allOf", Some(Value::Array(known)), Value::Array(more)) => {
                known.extend_from_slice(more)
            }
            // Two flattened enums: each variant of the one is combined with all of the other.
            ("oneOf" | "anyOf", Some(Value::Array(variants)), _) => {
                for variant in variants {
                    *variant = json!({"allOf": [variant, {keyword: value}]});
                }
            }
            ("type", Some(known), _)
                if known.as_array().is_some_and(|names| names.contains(value)) =>
            {
                *known = value.clone()
            }
            (_, None, _) | ("description" | "title", ..) => {
                drop(base.insert(keyword.clone(), value.clone()))
            }
            (_, Some(known), _) if known == value => {}
            _ => return Err(format!("thinair cannot combine two different `{keyword}` keywords")),
        }
    }
    Ok(base.into())
}

fn count(keywords: &Keywords, of: &str) -> Count {
    let bound = |side| keywords.get(&format!("{side}{of}")).and_then(Value::as_u64);
    Count { min: bound("min").unwrap_or(0), max: bound("max") }
}

fn number(whole: bool, keywords: &Keywords) -> NumberRules {
    let format = keywords.get("format").and_then(Value::as_str).unwrap_or_default();
    let bits =
        |prefix| format.strip_prefix(prefix).map(|bits| bits.parse().unwrap_or(64).clamp(1, 64));
    let ends: [Option<Number>; 2] = match (bits("uint"), bits("int"), format) {
        (Some(bits), ..) => [Some(0.into()), Some((u64::MAX >> (64 - bits)).into())],
        (_, Some(bits), _) => [i64::MIN, i64::MAX].map(|end| Some((end >> (64 - bits)).into())),
        (.., "float") => [f32::MIN, f32::MAX].map(|end| Number::from_f64(end.into())),
        _ => [None, None],
    };
    let range: Vec<_> = ["minimum", "maximum"]
        .into_iter()
        .zip(ends)
        .filter_map(|(keyword, end)| Some((keyword, end?)))
        .collect();
    let stated = BOUNDS
        .into_iter()
        .filter_map(|keyword| Some((keyword, keywords.get(keyword)?.as_number()?.clone())));
    NumberRules { whole, bounds: stated.filter(|bound| !range.contains(bound)).collect(), range }
}

fn text(keywords: &Keywords) -> Result<TextRules> {
    let format = keywords.get("format").and_then(Value::as_str);
    let known = FORMATS.iter().find(|(name, ..)| Some(*name) == format);
    let pattern = keywords.get("pattern").and_then(Value::as_str).map(String::from);
    let pattern = pattern.or_else(|| Some(format!("^{}$", known?.2.concat())));
    let compile = |pattern: String| {
        Regex::new(&pattern)
            .map_err(|error| format!("thinair cannot enforce the pattern `{pattern}`: {error}"))
    };
    Ok(TextRules {
        length: count(keywords, "Length"),
        pattern: pattern.map(compile).transpose()?,
        format: known.map(|(_, words, _)| *words).or(format).map(String::from),
    })
}
