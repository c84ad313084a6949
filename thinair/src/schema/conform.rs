//! Checks a value against its shape, and turns the portable form back into the natural one.
//!
//! Another spelling is taken only where it can mean one thing: `"12"` for a number, `14.0` for an
//! integer, `in_progress` for `InProgress`. Everything else is a violation, with its path.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Map, Number, Value};

use super::node::Content;
use super::{
    Count, ENTRIES, Kind, List, Node, NumberRules, OTHER_ENTRIES, Openings, Record, Shape,
    TextRules,
};

/// Bounds the work on unions of unions, where one value is tried many times.
const MAX_VISITS: usize = 1_000_000;

pub(crate) struct Conformed {
    pub(crate) value: Value,
    pub(crate) decisions: Vec<Decision>,
}

/// A place in a reply where the model could have written something else.
#[derive(Clone, Debug)]
pub(crate) struct Decision {
    /// A JSON pointer to the part of the value that it settled.
    pub(crate) path: String,
    pub(crate) span: Range<usize>,
    pub(crate) openings: Openings,
    /// Whether it is inside a field that must be found in the documents.
    pub(crate) quoted: bool,
}

struct Violation {
    path: String,
    reason: String,
}

type Checked<T = Value> = Result<T, Violation>;

impl Shape {
    pub(crate) fn conform(&self, node: &Node) -> Result<Conformed, String> {
        let mut walk =
            Walk { path: String::new(), decisions: Vec::new(), respell: true, visits: 0 };
        match walk.visit(self, node) {
            Ok(value) => Ok(Conformed { value, decisions: walk.decisions }),
            Err(Violation { path, reason }) if path.is_empty() => Err(format!("it {reason}")),
            Err(Violation { path, reason }) => Err(format!("{} {reason}", Value::from(&path[1..]))),
        }
    }

    pub(crate) fn conform_value(&self, value: &Value) -> Result<Value, String> {
        if self.is_any() {
            return Ok(value.clone());
        }
        Ok(self.conform(&value.into())?.value)
    }
}

struct Walk {
    path: String,
    decisions: Vec<Decision>,
    respell: bool,
    visits: usize,
}

impl Walk {
    fn fail<T>(&self, reason: impl Into<String>) -> Checked<T> {
        Err(Violation { path: self.path.clone(), reason: reason.into() })
    }

    fn expected<T>(&self, shape: &Shape) -> Checked<T> {
        self.fail(format!("must be {}", shape.outline()))
    }

    fn decide(&mut self, span: Range<usize>, openings: impl FnOnce() -> Openings) {
        if !span.is_empty() {
            self.decisions.push(Decision {
                path: self.path.clone(),
                span,
                openings: openings(),
                quoted: false,
            });
        }
    }

    fn within<T>(
        &mut self,
        segment: &dyn std::fmt::Display,
        visit: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        let length = self.path.len();
        self.path += &super::pointer(&segment.to_string());
        let result = visit(self);
        self.path.truncate(length);
        result
    }

    fn visit(&mut self, shape: &Shape, node: &Node) -> Checked {
        self.visits += 1;
        if self.visits > MAX_VISITS {
            return self.fail("is too large to check");
        }
        let shape = &shape.resolved();
        match (&*shape.kind, &node.content) {
            (Kind::Union(variants), _) => self.union(shape, variants, node),
            (_, Content::Scalar(value)) => {
                self.decide(node.span.clone(), || Openings::of(shape));
                self.scalar(shape, value)
            }
            (Kind::Const(value), _) if *value == node.to_value() => Ok(value.clone()),
            (Kind::Any { .. }, Content::List(items)) => {
                self.items(shape, items, node).map(Value::from)
            }
            (Kind::Any { .. }, Content::Object(entries)) => {
                let map =
                    Record { rest: Some([Shape::text(), shape.clone()]), ..Record::default() };
                let wrapped = node.only(ENTRIES).and_then(pairs);
                self.record(&map, wrapped.unwrap_or_else(|| by_reference(entries)))
            }
            (Kind::List(list), Content::List(items)) => self.list(list, items, node),
            (Kind::Tuple(shapes), Content::List(items)) => {
                self.tuple(shape, shapes, items.iter().map(Some))
            }
            (Kind::Tuple(shapes), Content::Object(entries)) => self.tuple(
                shape,
                shapes,
                (0..entries.len()).map(|index| node.get(&index.to_string())),
            ),
            (Kind::Record(record), Content::Object(entries)) => {
                let mut entries = by_reference(entries);
                if let Some(others) =
                    node.get(OTHER_ENTRIES).filter(|_| record.rest.is_some()).and_then(pairs)
                {
                    entries.retain(|(key, _)| key.as_str() != Some(OTHER_ENTRIES));
                    entries.extend(others);
                }
                self.record(record, entries)
            }
            (Kind::Record(record), Content::List(_)) if record.rest.is_some() => {
                match pairs(node) {
                    Some(entries) => self.record(record, entries),
                    None => self.expected(shape),
                }
            }
            _ => self.expected(shape),
        }
    }

    fn scalar(&self, shape: &Shape, value: &Value) -> Checked {
        let quoted = value.as_str().filter(|_| self.respell);
        match (&*shape.kind, value) {
            (Kind::Any { .. }, _) | (Kind::Bool, Value::Bool(_)) => Ok(value.clone()),
            (Kind::Const(own), _) if is_same_constant(own, value) => Ok(own.clone()),
            (Kind::Const(own), _) if quoted.is_some_and(|text| is_spelling_of(own, text)) => {
                Ok(own.clone())
            }
            (Kind::Text(rules), Value::String(text)) => self.text(rules, text),
            (Kind::Number(rules), Value::Number(number)) => self.number(rules, number),
            (Kind::Number(rules), _) => {
                match quoted.filter(|text| !could_be_thousands(text)).map(str::parse) {
                    Some(Ok(number)) => self.number(rules, &number),
                    _ => self.expected(shape),
                }
            }
            (Kind::Bool, _) => match quoted.map(|text| text.to_ascii_lowercase().parse::<bool>()) {
                Some(Ok(flag)) => Ok(flag.into()),
                _ => self.expected(shape),
            },
            _ => self.expected(shape),
        }
    }

    fn number(&self, rules: &NumberRules, number: &Number) -> Checked {
        /// Past this a float no longer tells one integer from the next.
        const EXACT: f64 = (1u64 << 53) as f64;

        let float = number.as_f64().unwrap_or(f64::NAN);
        let number = match (rules.whole, number.is_f64()) {
            (true, true) if float.fract() == 0.0 && float.abs() < EXACT => {
                Number::from(float as i64)
            }
            (true, true) => return self.fail("must be a whole number of at most 64 bits"),
            _ => number.clone(),
        };
        for (keyword, bound) in rules.bounds.iter().chain(&rules.range) {
            let order = compare(&number, bound);
            let holds = match *keyword {
                "minimum" => order.is_ge(),
                "exclusiveMinimum" => order.is_gt(),
                "maximum" => order.is_le(),
                "exclusiveMaximum" => order.is_lt(),
                _ => is_multiple(&number, bound),
            };
            if !holds {
                return self.fail(format!("must be {}", super::describe::bound(keyword, bound)));
            }
        }
        Ok(number.into())
    }

    fn text(&self, rules: &TextRules, text: &str) -> Checked {
        self.count(rules.length, text.chars().count(), "characters")?;
        match (&rules.pattern, &rules.format) {
            (Some(pattern), Some(format)) if !pattern.is_match(text) => {
                self.fail(format!("must be written as {format}"))
            }
            (Some(pattern), _) if !pattern.is_match(text) => {
                self.fail(format!("must match {pattern}"))
            }
            _ => Ok(text.into()),
        }
    }

    fn count(&self, allowed: Count, count: usize, unit: &str) -> Checked<()> {
        match allowed.describe(unit) {
            Some(rule)
                if !(allowed.min..=allowed.max.unwrap_or(u64::MAX)).contains(&(count as u64)) =>
            {
                self.fail(format!("must have {rule}, not {count}"))
            }
            _ => Ok(()),
        }
    }

    fn items(&mut self, item: &Shape, nodes: &[Node], list: &Node) -> Checked<Vec<Value>> {
        let mut values = Vec::with_capacity(nodes.len());
        for (index, node) in nodes.iter().enumerate() {
            values.push(self.within(&index, |walk| walk.visit(item, node))?);
            // After each item the model chose between another and the end.
            let next = nodes.get(index + 1).map_or(list.span.end, |next| next.span.start);
            self.decide(node.span.end..next, || Openings::among(&[",", "]"]));
        }
        if nodes.is_empty() {
            self.decide(list.span.start + 1..list.span.end, || {
                let mut openings = Openings::among(&["]"]);
                openings.add(item);
                openings
            });
        }
        Ok(values)
    }

    fn list(&mut self, list: &List, nodes: &[Node], node: &Node) -> Checked {
        self.count(list.length, nodes.len(), "items")?;
        let items = self.items(&list.item, nodes, node)?;
        let mut seen = HashSet::new();
        if let Some(twice) = items.iter().find(|&item| list.unique && !seen.insert(item)) {
            return self.fail(format!("must not list {twice} twice"));
        }
        Ok(items.into())
    }

    fn tuple<'a>(
        &mut self,
        tuple: &Shape,
        shapes: &[Shape],
        nodes: impl Iterator<Item = Option<&'a Node>>,
    ) -> Checked {
        let Some(nodes) =
            nodes.collect::<Option<Vec<_>>>().filter(|nodes| nodes.len() == shapes.len())
        else {
            return self.expected(tuple);
        };
        let items = shapes.iter().zip(nodes).enumerate();
        items
            .map(|(index, (shape, node))| self.within(&index, |walk| walk.visit(shape, node)))
            .collect()
    }

    fn record(&mut self, record: &Record, mut entries: Vec<(&Node, &Node)>) -> Checked {
        let mut object = Map::new();
        for field in &record.fields {
            let before = self.decisions.len();
            let place = entries.iter().position(|(key, _)| key.as_str() == Some(&field.name));
            let value = self.within(&field.name, |walk| {
                match place.map(|place| entries.remove(place).1) {
                    None if field.required => walk.fail("is missing"),
                    None => Ok(Value::Null),
                    Some(node) if field.required => walk.visit(&field.shape, node),
                    // The portable form has no optional fields, so null stands for one left out.
                    Some(node) => walk.visit(&field.shape.or_null(), node),
                }
            })?;
            self.decisions[before..]
                .iter_mut()
                .for_each(|decision| decision.quoted |= field.quoted);
            if !value.is_null() || field.required || (place.is_some() && field.shape.accepts_null())
            {
                object.insert(field.name.clone(), value);
            }
        }
        for (key, node) in entries {
            let name = match key.to_value() {
                Value::String(name) => name,
                other => other.to_string(),
            };
            let value = self.within(&name, |walk| match &record.rest {
                None => walk.fail("is not one of the fields"),
                Some(_)
                    if object.contains_key(&name)
                        || record.fields.iter().any(|field| field.name == name) =>
                {
                    walk.fail("is given twice")
                }
                Some([key_shape, shape]) => {
                    walk.visit(key_shape, &Node::scalar(name.as_str().into(), key.span.clone()))?;
                    walk.visit(shape, node)
                }
            })?;
            object.insert(name, value);
        }
        self.count(record.length, object.len(), "entries")?;
        Ok(object.into())
    }

    fn union(&mut self, union: &Shape, variants: &[Shape], node: &Node) -> Checked {
        let (before, may_respell) = (self.decisions.len(), self.respell);
        let mut fits = Vec::new();
        let mut closest: Option<(usize, Violation)> = None;
        // As written first, where the first variant that fits wins, as it does in serde.
        for respell in [false, true].into_iter().take(1 + usize::from(may_respell)) {
            self.respell = respell;
            for variant in variants {
                let visits = self.visits;
                let result = self.visit(variant, node);
                let decisions = self.decisions.split_off(before);
                match result {
                    Ok(value) => fits.push((value, decisions)),
                    Err(violation)
                        if violation.path.len() > self.path.len()
                            || matches!(*variant.kind, Kind::Number(_) | Kind::Text(_))
                                && variants.len() == 2 =>
                    {
                        let progress = self.visits - visits;
                        closest = closest
                            .filter(|(best, _)| *best > progress)
                            .or(Some((progress, violation)));
                    }
                    Err(_) => {}
                }
                if !respell && !fits.is_empty() {
                    break;
                }
            }
            if !fits.is_empty() {
                break;
            }
        }
        self.respell = may_respell;
        match <[_; 1]>::try_from(fits) {
            Ok([(value, decisions)]) => {
                self.choose_variant(union, variants, node, decisions);
                Ok(value)
            }
            Err(fits) => match closest {
                Some((_, violation)) if fits.is_empty() => Err(violation),
                _ => self.expected(union),
            },
        }
    }

    /// Adds to a variant's decisions the ones that chose it over the others.
    fn choose_variant(
        &mut self,
        union: &Shape,
        variants: &[Shape],
        node: &Node,
        mut decisions: Vec<Decision>,
    ) {
        if let Content::Scalar(_) = node.content {
            return self.decide(node.span.clone(), || Openings::of(union));
        }
        self.decide(node.span.start..node.span.end.min(node.span.start + 1), || {
            Openings::of(union)
        });
        if let Content::Object(entries) = &node.content
            && let Some((key, value)) = entries.first()
        {
            let records: Vec<_> = variants.iter().map(Shape::resolved).collect();
            let firsts = || records.iter().filter_map(|record| record.fields().first());
            let keys = firsts().map(|field| Value::from(&*field.name).to_string());
            self.decide(key.span.clone(), || Openings {
                literals: keys.collect(),
                free: String::new(),
            });
            if let Some(tag) = decisions.iter_mut().find(|decision| decision.span == value.span) {
                firsts()
                    .filter(|field| key.as_str() == Some(&field.name))
                    .for_each(|field| tag.openings.add(&field.shape));
            }
        }
        self.decisions.extend(decisions);
    }
}

fn by_reference(entries: &[(Node, Node)]) -> Vec<(&Node, &Node)> {
    entries.iter().map(|(key, value)| (key, value)).collect()
}

/// The entries of a map that was written as `[{"key": .., "value": ..}]`.
fn pairs(node: &Node) -> Option<Vec<(&Node, &Node)>> {
    fn pair(node: &Node) -> Option<(&Node, &Node)> {
        let is_pair = matches!(&node.content, Content::Object(entries) if entries.len() == 2);
        let key = node.get("key").filter(|key| {
            is_pair && matches!(key.content, Content::Scalar(Value::String(_) | Value::Number(_)))
        });
        key.zip(node.get("value"))
    }
    let Content::List(items) = &node.content else { return None };
    items.iter().map(pair).collect()
}

fn is_same_constant(own: &Value, given: &Value) -> bool {
    match (own, given) {
        (Value::Number(own), Value::Number(given)) => compare(own, given).is_eq(),
        _ => own == given,
    }
}

fn is_spelling_of(constant: &Value, text: &str) -> bool {
    // A leading dash or a trailing one is a sign or a grade, not a space.
    let letters = |text: &str| {
        let is_space = |at: usize, c: char| {
            matches!(c, '_' | ' ')
                || c == '-' && at > 0 && text[at + 1..].starts_with(char::is_alphabetic)
        };
        text.char_indices()
            .filter(|&(at, c)| !is_space(at, c))
            .flat_map(|(_, c)| c.to_lowercase())
            .collect::<String>()
    };
    letters(text) == constant.as_str().map_or_else(|| constant.to_string(), letters)
}

/// `4.250` is four and a quarter in some countries, and over four thousand in others.
fn could_be_thousands(text: &str) -> bool {
    let digits = text.trim_start_matches('-').split_once('.');
    digits.is_some_and(|(whole, rest)| whole != "0" && whole.len() <= 3 && rest.len() == 3)
}

fn compare(a: &Number, b: &Number) -> Ordering {
    let float = |number: &Number| number.as_f64().unwrap_or(f64::NAN) + 0.0;
    a.as_i128().zip(b.as_i128()).map_or_else(|| float(a).total_cmp(&float(b)), |(a, b)| a.cmp(&b))
}

fn is_multiple(number: &Number, step: &Number) -> bool {
    if let Some((number, step)) = number.as_i128().zip(step.as_i128()) {
        return number.checked_rem(step) == Some(0);
    }
    let steps = number.as_f64().zip(step.as_f64()).map_or(f64::NAN, |(number, step)| number / step);
    (steps - steps.round()).abs() <= 4.0 * f64::EPSILON * steps.abs()
}
