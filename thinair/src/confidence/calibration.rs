//! Fits confidences to a user's own labelled examples.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::MOST_CONFIDENT;

const FORMAT: u32 = 1;
const FEWEST_EXAMPLES: usize = 30;
/// The chance that a bar's guarantee does not hold.
const RISK: f64 = 0.05;

/// A mapping from one model's confidences to how often it was right on your examples.
///
/// ```
/// use thinair::Calibration;
///
/// // The confidence of each answer of an uncalibrated thing, and whether the answer was right.
/// let examples: Vec<(f64, bool)> = (0..200).map(|n| (f64::from(n) / 200.0, n > 60)).collect();
///
/// let calibration = Calibration::fit("qwen3:8b", examples)?;
/// let bar = calibration.bar(0.05)?; // for `Thing::require`, on things `with_calibration`
/// assert_eq!(Calibration::from_json(&calibration.to_json())?, calibration);
/// # Ok::<(), thinair::CalibrationError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    thinair_calibration: u32,
    model: String,
    slope: f64,
    intercept: f64,
    /// Surest first. They are kept so that a bar can be found for any error rate later.
    examples: Vec<(f64, bool)>,
}

/// Why a [`Calibration`] could not be fitted or read, or cannot give a bar.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CalibrationError(String);

impl Calibration {
    /// Fits the examples. `model` is the [`name`](crate::model::Model::name) of the model that
    /// answered them, and the calibration can be used with no other.
    pub fn fit(
        model: impl Into<String>,
        examples: impl IntoIterator<Item = (f64, bool)>,
    ) -> Result<Self, CalibrationError> {
        let mut examples: Vec<_> = examples.into_iter().collect();
        examples.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (slope, intercept) = logistic_fit(&examples);
        Self { thinair_calibration: FORMAT, model: model.into(), slope, intercept, examples }
            .checked()
    }

    /// The calibrated form of an uncalibrated confidence.
    pub fn apply(&self, confidence: f64) -> f64 {
        // Scaled and not clamped, so that different confidences stay different.
        MOST_CONFIDENT * sigmoid(self.slope * logit(confidence) + self.intercept)
    }

    /// The lowest bar, in calibrated confidence, above which at most `error_rate` of answers are
    /// wrong. That holds with 95% confidence, for answers that are drawn as the examples were.
    pub fn bar(&self, error_rate: f64) -> Result<f64, CalibrationError> {
        if !(error_rate > 0.0 && error_rate < 1.0) {
            return Err(CalibrationError(format!(
                "an error rate is between 0 and 1, and {error_rate} is not"
            )));
        }
        // Trying every bar and keeping the best would find one by luck. So ten are tried, fixed
        // by the confidences alone, and each must pass an exact test at a tenth of the risk.
        let tenths = (1..=10)
            .rev()
            .map(|tenth| self.examples[(self.examples.len() * tenth).div_ceil(10) - 1].0);
        let mut bars = tenths.map(|confidence| self.apply(confidence));
        let is_safe = |&bar: &f64| {
            let passing =
                self.examples.iter().filter(|(confidence, _)| self.apply(*confidence) >= bar);
            let (count, wrong) =
                (passing.clone().count(), passing.filter(|(_, right)| !right).count());
            binomial_cdf(wrong, count, error_rate) <= RISK / 10.0
        };
        bars.find(is_safe).ok_or_else(|| {
            let needed = ((RISK / 10.0).ln() / (1.0 - error_rate).ln()).ceil();
            CalibrationError(format!(
                "these {} examples support no bar with an error rate of {error_rate}: that takes \
                 at least {needed} right answers among the surest, and more for each wrong one",
                self.examples.len(),
            ))
        })
    }

    /// The name of the model that it was fitted to.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// A versioned document, which every later release can read.
    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: &str) -> Result<Self, CalibrationError> {
        let damaged = |error: serde_json::Error| {
            CalibrationError(format!("this is not a whole calibration: {error}"))
        };
        let document: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(damaged)?;
        match document["thinair_calibration"].as_u64() {
            Some(newer) if newer > FORMAT.into() => Err(CalibrationError(format!(
                "the calibration has format {newer}, and this thinair reads up to {FORMAT}: upgrade it"
            ))),
            _ => Self::deserialize(document).map_err(damaged)?.checked(),
        }
    }

    fn checked(self) -> Result<Self, CalibrationError> {
        let count = self.examples.len();
        let fault =
            if let Some((odd, _)) = self.examples.iter().find(|(p, _)| !(0.0..=1.0).contains(p)) {
                format!("{odd} is not a confidence")
            } else if count < FEWEST_EXAMPLES {
                format!(
                    "a calibration takes at least {FEWEST_EXAMPLES} examples, and there are {count}"
                )
            } else if self.slope < 0.0 || !self.examples.is_sorted_by(|a, b| a.0 >= b.0) {
                "the calibration is damaged: its order is wrong".to_owned()
            } else {
                return Ok(self);
            };
        Err(CalibrationError(fault))
    }
}

fn logit(p: f64) -> f64 {
    let p = p.clamp(1e-4, MOST_CONFIDENT);
    (p / (1.0 - p)).ln()
}

fn sigmoid(x: f64) -> f64 {
    (1.0 + (-x).exp()).recip()
}

/// Platt scaling, by coordinate descent on a bound of the curvature, which cannot overshoot. His
/// softened labels keep it finite when the examples separate perfectly.
fn logistic_fit(examples: &[(f64, bool)]) -> (f64, f64) {
    let count = examples.len() as f64;
    let right = examples.iter().filter(|(_, right)| *right).count() as f64;
    let label = |is_right| {
        if is_right { (right + 1.0) / (right + 2.0) } else { (count - right + 2.0).recip() }
    };
    let mean = examples.iter().map(|&(p, _)| logit(p)).sum::<f64>() / count;
    let points: Vec<_> =
        examples.iter().map(|&(p, is_right)| (logit(p) - mean, label(is_right))).collect();
    let spread = points.iter().map(|(x, _)| x * x).sum::<f64>().max(1e-9);
    let (mut slope, mut centre) = (0.0_f64, 0.0);
    for _ in 0..1000 {
        let errors = points.iter().map(|&(x, y)| (x, y - sigmoid(slope * x + centre)));
        let (tilt, shift) =
            errors.fold((0.0, 0.0), |(tilt, shift), (x, error)| (tilt + x * error, shift + error));
        // A surer answer is never rated lower than a less sure one.
        slope = (slope + 4.0 * tilt / spread).max(0.0);
        centre += 4.0 * shift / count;
    }
    (slope, centre - slope * mean)
}

/// The chance of at most `wrong` errors in `count` answers, if errors come at `rate`.
fn binomial_cdf(wrong: usize, count: usize, rate: f64) -> f64 {
    let mut log_term = count as f64 * (1.0 - rate).ln();
    let terms = (0..=wrong).map(|k| {
        let term = log_term.exp();
        log_term += ((count - k) as f64 / (k + 1) as f64 * rate / (1.0 - rate)).ln();
        term
    });
    terms.sum()
}

impl fmt::Display for CalibrationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for CalibrationError {}
