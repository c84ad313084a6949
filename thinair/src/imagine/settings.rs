//! What the program chose for one thing. None of it is in a prompt.

use std::sync::Arc;

use super::{Limits, Meter};
use crate::confidence::Calibration;
use crate::model::Model;
use crate::story::{Call, Run};

pub(crate) type Hook = dyn Fn(&Call, &[Run]) -> bool + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) model: Option<Arc<dyn Model>>,
    pub(crate) min_confidence: f64,
    pub(crate) limits: Limits,
    pub(crate) meter: Option<Meter>,
    pub(crate) confirm: Option<Arc<Hook>>,
    pub(crate) calibration: Option<Arc<Calibration>>,
}
