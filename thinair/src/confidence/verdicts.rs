//! Confidence in a choice whose options were then each put to the model as a yes-or-no question.

use serde_json::Value;

use super::Field;

/// One option of a choice.
pub(crate) struct Verdict {
    pub(crate) option: Value,
    /// Its probability when the options were offered together.
    pub(crate) offered: f64,
    /// The probability of a yes when it was asked about alone.
    pub(crate) yes: f64,
}

/// The option that got the clearest yes, and its rating in place of `first`.
pub(crate) fn from_verdicts(first: &Field, mut verdicts: Vec<Verdict>) -> Option<(Value, Field)> {
    let odds = |verdict: &Verdict| {
        let yes = verdict.yes.clamp(1e-6, 1.0 - 1e-6);
        yes / (1.0 - yes)
    };
    let both = |verdict: &Verdict| verdict.offered * odds(verdict);
    verdicts.sort_by(|a, b| b.yes.total_cmp(&a.yes));
    let (winner, rivals) = verdicts.split_first()?;

    let alone = odds(winner) / (odds(winner) + odds(rivals.first()?));
    // The first choice may back the winner up. It is the weaker witness, so it cannot refute it.
    let share = alone.max(both(winner) / verdicts.iter().map(both).sum::<f64>());
    let rivals_odds: f64 = rivals.iter().map(odds).sum();
    let runners_up = rivals
        .iter()
        .map(|rival| (rival.option.clone(), (1.0 - share) * odds(rival) / rivals_odds))
        .collect();
    // What the first rating lacks beyond its runners-up is doubt that any option fits.
    let fits = (first.confidence / first.share()).min(1.0);
    Some((winner.option.clone(), Field { runners_up, ..Field::new(&first.path, share * fits) }))
}
