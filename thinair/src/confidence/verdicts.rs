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
    verdicts.sort_by(|a, b| b.yes.total_cmp(&a.yes));
    let (winner, rivals) = verdicts.split_first()?;
    let lead = winner.odds() / (winner.odds() + rivals.first()?.odds());
    // Two ways of asking that agree are surer than either.
    let both = |verdict: &Verdict| verdict.offered * verdict.odds();
    let share = lead.max(both(winner) / verdicts.iter().map(both).sum::<f64>());

    let rest = (1.0 - share) / rivals.iter().map(Verdict::odds).sum::<f64>();
    let runners_up = rivals.iter().map(|rival| (rival.option.clone(), rest * rival.odds()));
    // What the first rating lacks beyond its runners-up is doubt that any option fits.
    let fits = (first.confidence / first.share()).min(1.0);
    let field = Field { runners_up: runners_up.collect(), ..Field::new(&first.path, share * fits) };
    Some((winner.option.clone(), field))
}

impl Verdict {
    fn odds(&self) -> f64 {
        let yes = self.yes.clamp(1e-6, 1.0 - 1e-6);
        yes / (1.0 - yes)
    }
}
