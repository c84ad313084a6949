//! Several attributes in one request. Each is settled by itself, with its own confidence.

use serde_json::{Map, Value};

use super::consult::{Form, consult};
use super::lookup::{Place, deliver, look_up};
use super::read::{Reading, settle};
use super::reconsider::{Attributes, reconsider};
use super::session::Session;
use super::{Found, Host, Mode, Query, Scope, Wanted, answer, check_name, prompt};
use crate::confidence::{Field, Rating};
use crate::model::Source;
use crate::schema::{self, Kind, Node, Record, Shape, pointer};
use crate::story::Call;
use crate::{Error, Result};

/// The thing as a value of the wanted type: for a struct, one attribute for each field.
pub(crate) async fn gather(
    host: &mut impl Host,
    query: &Query,
    wanted: Wanted,
    mode: Mode,
) -> Result<Found> {
    let (name, wanted) = (&*query.name, wanted.narrowed(query.shape.clone()));
    let fields = match &*wanted.shape.resolved().kind {
        Kind::Record(Record { fields, rest: None, .. }) => fields.clone(),
        _ => return Box::pin(answer(host, query, wanted, 1.0, mode)).await,
    };
    host.refresh()?;
    let scope = Scope::current().raised_to(host.mind().settings.min_confidence);
    let mut session = Session::open(host.mind(), name, &scope, 1.0, mode)?;
    let result = Box::pin(each(host, &mut session, name, &fields, &wanted)).await;
    deliver(name, session.close(result)?, 1.0, &scope)
}

async fn each(
    host: &mut impl Host,
    session: &mut Session,
    name: &str,
    fields: &[schema::Field],
    wanted: &Wanted,
) -> Result<Found> {
    let (mut found, mut open) = (Vec::new(), Vec::new());
    for field in fields {
        check_name(&field.name)?;
        let own = Wanted::shaped(if field.required {
            field.shape.clone()
        } else {
            field.shape.or_null()
        });
        let query = Query::read(field.name.clone());
        match look_up(host.mind(), &query, &query.to_call(), &own, session.bar)? {
            Place::Settled(settled) => found.push((field, settled)),
            // A field's name is not a call from code, and `&self` does not rule out a payment.
            Place::Written(method) if !method.marks().read_only => {
                return Err(Error::member(
                    &field.name,
                    "is a written method: mark it `read_only` to have it fill a field",
                ));
            }
            Place::Written(method) => found.push((
                field,
                super::lookup::run_written(host, session, &method, &query, &own).await?,
            )),
            Place::Declared(_) | Place::Unwritten => {
                let shape = Shape { doc: field.shape.doc.clone(), ..own.asked_of(&field.name) };
                open.push(schema::Field { shape, required: true, ..field.clone() });
            }
        }
    }
    if !open.is_empty() {
        let shape: Shape = Kind::Record(Record { fields: open, ..Record::default() }).into();
        let fit = |node: &Node| {
            let conformed = shape.conform(node)?;
            let value_of = |field: &schema::Field| {
                found
                    .iter()
                    .find(|(own, _)| own.name == field.name)
                    .map_or(&conformed.value[&field.name], |(_, found)| &found.value)
            };
            (wanted.check)(&object(fields.iter().map(|field| (field, value_of(field)))))
                .map(|()| conformed)
        };
        let mind = host.mind();
        let wording = prompt::attributes(&mind.story, &shape);
        let form = Form {
            name,
            wording,
            shape: shape.clone(),
            fit: &fit,
            is_yes_or_no: false,
            may_act: false,
        };
        let mut rated = consult(mind, session, &form).await?;
        let attributes = Attributes { path: "", record: &shape, before: "" };
        reconsider(mind, session, &form, attributes, &mut rated).await?;
        for field in fields.iter().filter(|field| rated.value.get(&field.name).is_some()) {
            let (confidence, rating) = session.confidence_of(&rated.rating, &pointer(&field.name));
            let reading = Reading { value: rated.value[&field.name].clone(), confidence, rating };
            found.push((field, settle(mind, session, Call::new(&field.name), reading)));
        }
        found.sort_by_key(|(own, _)| fields.iter().position(|field| field.name == own.name));
    }
    let value = object(found.iter().map(|(field, found)| (*field, &found.value)));
    (wanted.check)(&value).map_err(|fault| {
        Error::member(name, format!("cannot be made of what is settled: {fault}"))
    })?;
    Ok(combine(value, &found))
}

fn object<'a>(fields: impl Iterator<Item = (&'a schema::Field, &'a Value)>) -> Value {
    let given = fields.filter(|(field, value)| !value.is_null() || field.shape.accepts_null());
    given.map(|(field, value)| (field.name.clone(), value.clone())).collect::<Map<_, _>>().into()
}

fn combine(value: Value, parts: &[(&schema::Field, Found)]) -> Found {
    let mut fields = Vec::new();
    for (field, found) in parts {
        let (path, own) = (pointer(&field.name), found.details.fields());
        fields.extend(
            own.iter()
                .map(|inner| Field { path: format!("{path}{}", inner.path), ..inner.clone() }),
        );
        fields.extend(own.is_empty().then(|| Field::new(&path, found.confidence)));
    }
    let mut sources = parts.iter().map(|(_, found)| found.details.source());
    let source = sources.rfind(|source| *source != Source::Written).unwrap_or_default();
    let confidence = source.combine(parts.iter().map(|(_, found)| found.confidence));
    let mut whole = Found::new(value, confidence);
    whole.details.rating = Rating { source, fields: fields.into() };
    whole
}
