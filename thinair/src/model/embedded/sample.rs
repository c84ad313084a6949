//! Chooses the next token from the logits that the grammar allows.

use llguidance::toktrie::SimpleVob;

use super::Result;
use super::vocabulary::Vocabulary;
use crate::model::Token;

const ALLOWED_ALTERNATIVES: usize = 20;
/// What the grammar ruled out shows whether the model would rather have said something else.
const BARRED_ALTERNATIVES: usize = 8;

pub(super) fn sample(
    logits: &[f32],
    mask: &SimpleVob,
    temperature: f64,
    vocabulary: &Vocabulary,
) -> Result<(u32, Token)> {
    let total = log_sum_exp(logits.iter().copied());
    if !total.is_finite() {
        return Err("the model's output is not a number: its weights may be damaged".into());
    }
    let (mut allowed, barred): (Vec<_>, Vec<_>) =
        (0..).zip(logits.iter().copied()).partition(|&(id, _)| mask.is_allowed(id));

    // Adding Gumbel noise and taking the best is sampling, and at temperature zero it is greedy.
    let noise =
        || if temperature > 0.0 { -temperature * (-fastrand::f64().ln()).ln() } else { 0.0 };
    let noisy = allowed.iter().map(|&(id, logit)| (id, logit, f64::from(logit) + noise()));
    let (chosen, logit, _) =
        noisy.max_by(|a, b| a.2.total_cmp(&b.2)).ok_or("the grammar allows no token")?;

    allowed.retain(|&(id, _)| id != chosen);
    let others = [likeliest(allowed, ALLOWED_ALTERNATIVES), likeliest(barred, BARRED_ALTERNATIVES)];
    let probability = |logit: f32| (f64::from(logit) - total).exp();
    let alternatives = likeliest(others.concat(), usize::MAX)
        .into_iter()
        .map(|(id, logit)| (vocabulary.bytes(id), probability(logit)))
        .collect();
    Ok((chosen, Token { alternatives, ..Token::new(vocabulary.bytes(chosen), probability(logit)) }))
}

fn likeliest(mut tokens: Vec<(u32, f32)>, count: usize) -> Vec<(u32, f32)> {
    let likelier = |a: &(u32, f32), b: &(u32, f32)| b.1.total_cmp(&a.1);
    if tokens.len() > count {
        tokens.select_nth_unstable_by(count, likelier);
        tokens.truncate(count);
    }
    tokens.sort_by(likelier);
    tokens
}

fn log_sum_exp(logits: impl Iterator<Item = f32> + Clone) -> f64 {
    let largest = logits.clone().fold(f32::NEG_INFINITY, f32::max);
    f64::from(largest) + logits.map(|logit| f64::from((logit - largest).exp())).sum::<f64>().ln()
}
