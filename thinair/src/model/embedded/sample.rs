//! Chooses the next token from the logits that the grammar allows.

use llguidance::toktrie::SimpleVob;

use super::Result;
use super::vocabulary::Vocabulary;
use crate::model::Token;

const ALTERNATIVES: usize = 20;

pub(super) fn sample(
    logits: &[f32],
    allowed: &SimpleVob,
    temperature: f64,
    vocabulary: &Vocabulary,
) -> Result<(u32, Token)> {
    let mut candidates = Vec::with_capacity(allowed.num_set());
    allowed
        .iter_set_entries(|id| candidates.extend(logits.get(id).map(|&logit| (id as u32, logit))));
    let everything = log_sum_exp(logits.iter().copied());
    let total = log_sum_exp(candidates.iter().map(|&(_, logit)| logit));
    if !total.is_finite() || !everything.is_finite() {
        return Err("the model's output is not a number: its weights may be damaged".into());
    }

    // Adding Gumbel noise and taking the best is sampling, and at temperature zero it is greedy.
    let noise =
        || if temperature > 0.0 { -temperature * (-fastrand::f64().ln()).ln() } else { 0.0 };
    let noisy = candidates.iter().map(|&(id, logit)| (id, logit, f64::from(logit) + noise()));
    let (chosen, logit, _) =
        noisy.max_by(|a, b| a.2.total_cmp(&b.2)).ok_or("the grammar allows no token")?;

    let likelier = |a: &(u32, f32), b: &(u32, f32)| b.1.total_cmp(&a.1);
    candidates.retain(|&(id, _)| id != chosen);
    if candidates.len() > ALTERNATIVES {
        candidates.select_nth_unstable_by(ALTERNATIVES, likelier);
        candidates.truncate(ALTERNATIVES);
    }
    candidates.sort_by(likelier);
    let probability = |logit: f32| (f64::from(logit) - total).exp();
    let token = Token {
        bytes: vocabulary.bytes(chosen),
        probability: probability(logit),
        alternatives: candidates
            .iter()
            .map(|&(id, logit)| (vocabulary.bytes(id), probability(logit)))
            .collect(),
        allowed: (total - everything).exp().min(1.0),
    };
    Ok((chosen, token))
}

fn log_sum_exp(logits: impl Iterator<Item = f32> + Clone) -> f64 {
    let largest = logits.clone().fold(f32::NEG_INFINITY, f32::max);
    f64::from(largest) + logits.map(|logit| f64::from((logit - largest).exp())).sum::<f64>().ln()
}
