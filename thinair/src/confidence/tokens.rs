//! Confidence from token probabilities.
//!
//! At each token of a value, what the model might have written instead is sorted into what says
//! the same, what says something else that is legal, and what is not legal. The token's share is
//! the first over the first two, and a value's confidence is the product of its tokens' shares.

use std::ops::Range;

use serde_json::Value;

use super::{Field, is_prose};
use crate::model::{Reply, Token};
use crate::schema::{Decision, Openings};

/// A field for each path that was decided. `None` if the tokens do not spell the reply.
pub(crate) fn from_tokens(reply: &Reply, decisions: &[Decision]) -> Option<Vec<Field>> {
    let offset = reply.spelling()?;
    let mut spelt = Spelt { bytes: Vec::new(), tokens: Vec::with_capacity(reply.tokens.len()) };
    for token in &reply.tokens {
        let is_probability = |p: f64| (0.0..=1.0).contains(&p);
        if !is_probability(token.probability)
            || !token.alternatives.iter().all(|(_, p)| is_probability(*p))
        {
            return None;
        }
        let start = spelt.bytes.len();
        spelt.bytes.extend(&token.bytes);
        spelt.tokens.push((start..spelt.bytes.len(), token));
    }
    let mut fields = indexmap::IndexMap::<&str, Field>::new();
    for decision in decisions {
        let written = reply.text.get(decision.span.clone())?;
        let start = offset + decision.span.start + (written.len() - written.trim_start().len());
        let rated = spelt.rate(start..start + written.trim().len(), &decision.openings);
        let field = fields.entry(&decision.path).or_insert_with(|| Field::new(&decision.path, 1.0));
        field.confidence *= rated.confidence;
        field.runners_up.extend(rated.runners_up);
    }
    Some(fields.into_values().collect())
}

struct Spelt<'a> {
    bytes: Vec<u8>,
    tokens: Vec<(Range<usize>, &'a Token)>,
}

enum Verdict {
    Same,
    /// It says something else, which may be any of these literals.
    Other(Vec<usize>),
    /// It leaves the choice open.
    Undecided,
    Illegal,
}

impl Spelt<'_> {
    fn rate(&self, span: Range<usize>, openings: &Openings) -> Field {
        let chosen = &self.bytes[span.clone()];
        let mut rivals = vec![0.0; openings.literals.len()];
        let (mut share, mut legal, mut count) = (1.0, 1.0_f64, 0.0_f64);
        for (at, token) in self.deciding(&span) {
            let lead = &self.bytes[at.start.min(span.start)..span.start];
            let so_far = &self.bytes[span.start..at.start.max(span.start)];
            let (mut same, mut other, mut undecided) = (token.probability, 0.0, 0.0);
            let mut named = Vec::new();
            for (bytes, p) in &token.alternatives {
                match judge(lead, so_far, bytes, chosen, openings) {
                    Verdict::Same => same += p,
                    Verdict::Other(literals) => {
                        other += p;
                        named.extend(
                            literals.iter().map(|&literal| (literal, p / literals.len() as f64)),
                        );
                    }
                    Verdict::Undecided => undecided += p,
                    Verdict::Illegal => {}
                }
            }
            // Among a few options, whatever is not listed is less likely than all that is.
            let listed = token.alternatives.iter().map(|(_, p)| *p);
            let unlisted = (1.0 - token.probability - listed.clone().sum::<f64>()).max(0.0);
            let is_closed = openings.free.is_empty();
            other += if is_closed { listed.fold(unlisted, f64::min) } else { unlisted };

            let total = (same + other).max(f64::MIN_POSITIVE);
            named.into_iter().for_each(|(literal, p)| rivals[literal] += share * p / total);
            share *= same / total;
            count += 1.0;
            if !is_closed || (other > 0.0 && openings.literals.len() > 1) {
                legal = legal.min(total + undecided);
            }
        }
        let is_prose =
            str::from_utf8(chosen).is_ok_and(|text| openings.free.contains('"') && is_prose(text));
        let confidence =
            if is_prose { share.powf(count.max(1.0).recip()) } else { share * willingness(legal) };
        Field { runners_up: runners_up(openings, &rivals), ..Field::new("", confidence) }
    }

    /// The tokens of a value, a space before it, and the token that ends a number.
    fn deciding(&self, span: &Range<usize>) -> &[(Range<usize>, &Token)] {
        let mut first = self.tokens.partition_point(|(at, _)| at.end <= span.start);
        if first > 0 && self.tokens[first - 1].1.bytes == b" " {
            first -= 1;
        }
        let could_go_on = self.bytes[span.clone()].last().is_some_and(u8::is_ascii_digit);
        let end =
            self.tokens.partition_point(|(at, _)| at.start < span.end + usize::from(could_go_on));
        &self.tokens[first..end.max(first)]
    }
}

/// A model that wanted nothing that is legal is not sure of what it was left with.
fn willingness(legal_mass: f64) -> f64 {
    (2.0 * legal_mass).clamp(0.0, 1.0).sqrt()
}

/// `lead` is what the token holds before the value, and `so_far` the value before the token.
fn judge(
    lead: &[u8],
    so_far: &[u8],
    alternative: &[u8],
    chosen: &[u8],
    openings: &Openings,
) -> Verdict {
    let text = match so_far {
        [] => alternative
            .trim_ascii_start()
            .strip_prefix(lead.trim_ascii())
            .map(<[u8]>::trim_ascii_start),
        _ => Some(alternative),
    };
    let Some(text) = text.filter(|text| !text.is_empty() || !so_far.is_empty()) else {
        return Verdict::Undecided;
    };
    let candidate = [so_far, text].concat();
    let literals = openings.literals.iter().map(String::as_bytes).enumerate();
    let others = literals.filter(|(_, literal)| {
        !literal.eq_ignore_ascii_case(chosen) && could_be(&candidate, literal)
    });
    let others: Vec<_> = others.map(|(index, _)| index).collect();
    let is_free = openings.free.as_bytes().contains(&candidate[0]);
    let is_cut_short = is_free && candidate.len() < chosen.len() && candidate != b"\"";
    match (could_be(&candidate, chosen) && !is_cut_short, others.is_empty()) {
        (true, true) => Verdict::Same,
        (true, false) => Verdict::Undecided,
        (false, true) if !is_free => Verdict::Illegal,
        (false, _) => Verdict::Other(others),
    }
}

/// Whether text that starts like this could turn out to be the literal.
fn could_be(start: &[u8], literal: &[u8]) -> bool {
    let shared = start.len().min(literal.len());
    let runs_on = match (literal.last(), start.get(literal.len())) {
        (Some(last), Some(next)) if last.is_ascii_alphanumeric() => {
            next.is_ascii_alphanumeric() || (last.is_ascii_digit() && *next == b'.')
        }
        _ => false,
    };
    start[..shared].eq_ignore_ascii_case(&literal[..shared]) && !runs_on
}

fn runners_up(openings: &Openings, probabilities: &[f64]) -> Vec<(Value, f64)> {
    let value = |literal: &str| match literal {
        "yes" | "no" => Some(Value::Bool(literal == "yes")),
        _ => serde_json::from_str(literal).ok(),
    };
    let likely = openings.literals.iter().zip(probabilities).filter(|(_, p)| **p > 0.0);
    let mut values: Vec<_> =
        likely.filter_map(|(literal, &p)| Some((value(literal)?, p))).collect();
    values.sort_by(|a, b| b.1.total_cmp(&a.1));
    values
}
