//! A thing as the Rust that it now is.

use std::collections::HashSet;
use std::fmt::{self, Write};

use serde_json::Value;

use super::{Members, Thing};
use crate::members::Table;
use crate::story::{Attribute, Json, Owner, Story};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self Self static struct super trait true try type typeof unsafe unsized use virtual where while yield _";

impl<T: Members> Thing<T> {
    /// The thing as Rust, for reading: its docs, its `pub` members as they were written, and each
    /// attribute with its value and whether that is written or imagined. It always parses.
    pub fn source(&self) -> String {
        let mut source = Source { text: String::new(), taken: HashSet::new() };
        let _ = source.write(&self.current_story(), self.table());
        source.text
    }
}

struct Source {
    text: String,
    taken: HashSet<String>,
}

impl Source {
    fn write(&mut self, story: &Story, table: Table) -> fmt::Result {
        let Table { of_struct, of_impl, added } = table;
        let name = if of_struct.name.is_empty() {
            "Thing".to_owned()
        } else {
            self.identifier(of_struct.name)
        };
        self.doc("", of_struct.doc)?;
        self.doc("", &story.description)?;
        for document in &story.documents {
            writeln!(self.text, "// document: {}", Json(document.as_str()))?;
        }
        writeln!(self.text, "pub struct {name}{} {{", of_struct.generics)?;
        for field in of_struct.fields {
            self.doc("    ", field.doc)?;
            self.attribute(field.name, field.ty, story.attribute(field.name))?;
        }
        for (name, attribute) in story.attributes().filter(|(name, _)| !table.is_field(name)) {
            self.attribute(name, type_of(&attribute.shown.value), Some(attribute))?;
        }
        writeln!(self.text, "}}")?;

        let header =
            if of_impl.header.is_empty() { &format!("impl {name}") } else { of_impl.header };
        write!(self.text, "\n{header} {{")?;
        let empty = self.text.len();
        let constants = of_impl.constants.iter().map(|constant| (constant.doc, constant.source));
        let methods = of_impl
            .methods
            .iter()
            .filter(|method| method.is_public)
            .map(|method| (method.doc, method.source));
        for (doc, source) in constants.chain(methods) {
            self.member(doc, source)?;
        }
        for method in table
            .methods()
            .skip_while(|method| added.iter().all(|added| added.name() != method.name()))
        {
            let name = self.identifier(method.name());
            self.member(
                method.doc(),
                &format!(
                    "pub fn {name}(&mut self, arguments: Value) -> Value; // written, at run time"
                ),
            )?;
        }
        for (name, definition) in
            story.definitions().filter(|(name, _)| table.method(name).is_none())
        {
            let owner = if definition.is_written() {
                "defined".to_owned()
            } else {
                format!("imagined, p = {:.2}", definition.confidence)
            };
            let name = self.identifier(name);
            self.member(&definition.meaning, &format!("pub fn {name}(&mut self); // {owner}"))?;
        }
        if self.text.len() == empty {
            self.text.truncate(empty - header.len() - "\n {".len());
            return Ok(());
        }
        writeln!(self.text, "}}")
    }

    fn member(&mut self, doc: &str, source: &str) -> fmt::Result {
        self.text.push('\n');
        self.doc("    ", doc)?;
        writeln!(self.text, "    {source}")
    }

    fn doc(&mut self, indent: &str, doc: &str) -> fmt::Result {
        doc.trim_end().lines().try_for_each(|line| {
            let line = line.strip_prefix(' ').unwrap_or(line).replace(char::is_control, " ");
            writeln!(self.text, "{indent}{}", format!("/// {line}").trim_end())
        })
    }

    fn attribute(&mut self, name: &str, ty: &str, attribute: Option<&Attribute>) -> fmt::Result {
        let identifier = self.identifier(name);
        write!(self.text, "    pub {identifier}: {ty},")?;
        if let Some(Attribute { shown, owner, .. }) = attribute {
            write!(self.text, " // = {}, ", Json(&shown.value))?;
            match owner {
                Owner::Field | Owner::Code if shown.confidence == 1.0 => {
                    write!(self.text, "written")
                }
                _ => write!(self.text, "imagined, p = {:.2}", shown.confidence),
            }?;
        }
        if identifier.trim_start_matches("r#") != name {
            write!(self.text, ", named {}", Json(name))?;
        }
        writeln!(self.text)
    }

    /// A name that Rust accepts, and that has not been used yet.
    fn identifier(&mut self, name: &str) -> String {
        let mut identifier = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !identifier.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            identifier.insert(0, '_');
        }
        if KEYWORDS.split(' ').any(|keyword| keyword == identifier) {
            identifier.push('_');
        }
        if !self.taken.insert(identifier.clone()) {
            identifier = format!("{identifier}_{}", self.text.len());
        }
        identifier
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "Option<Value>",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_i64() => "i64",
        Value::Number(number) if number.is_u64() => "u64",
        Value::Number(_) => "f64",
        Value::String(_) => "String",
        Value::Array(items) if items.iter().all(Value::is_string) => "Vec<String>",
        Value::Array(_) => "Vec<Value>",
        Value::Object(_) => "Value",
    }
}
