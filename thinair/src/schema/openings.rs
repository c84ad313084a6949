//! What a model could legally have written at one place in a reply.

use super::{Kind, Shape};

#[derive(Clone, Debug, Default)]
pub(crate) struct Openings {
    /// Legal as they stand: `true`, `"red"`.
    pub(crate) literals: Vec<String>,
    /// The first characters of values that may go on in any way.
    pub(crate) free: String,
}

const NUMBER: &str = "-0123456789";

impl Openings {
    pub(crate) fn among(literals: &[&str]) -> Self {
        Self {
            literals: literals.iter().map(|&literal| literal.to_owned()).collect(),
            free: String::new(),
        }
    }

    pub(crate) fn any_text() -> Self {
        Self { literals: Vec::new(), free: ('!'..='~').collect() }
    }

    pub(super) fn of(shape: &Shape) -> Self {
        let mut openings = Self::default();
        openings.add(shape);
        openings
    }

    pub(super) fn add(&mut self, shape: &Shape) {
        match &*shape.resolved().kind {
            Kind::Any { .. } => {
                self.literals.extend(["true", "false", "null"].map(String::from));
                self.free.extend([NUMBER, "\"[{"]);
            }
            Kind::Bool => self.literals.extend(["true", "false"].map(String::from)),
            Kind::Const(value) => self.literals.push(value.to_string()),
            Kind::Number(_) => self.free += NUMBER,
            Kind::Text(_) => self.free.push('"'),
            Kind::List(_) => self.free.push('['),
            Kind::Tuple(_) | Kind::Record(_) => self.free += "{[",
            Kind::Union(variants) => variants.iter().for_each(|variant| self.add(variant)),
            Kind::Recursive(_) | Kind::Back(_) => {}
        }
    }
}
