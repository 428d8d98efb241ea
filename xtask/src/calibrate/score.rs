//! Predictions beside measurements, and the statistics of their errors.

use std::collections::BTreeMap;

use tt_examples::Result;
use tt_runtime::Report;

use crate::calibrate::parameters::Parameters;
use crate::calibrate::rows::Row;
use crate::calibrate::workloads::{self, Extras, Query};

/// A row that is modeled.
pub struct Comparison {
    measured: f64,
    predicted: f64,
    pub report: Report,
    /// Parameters that its workload does not know.
    ignored: Vec<String>,
}

impl Comparison {
    pub fn of(row: &Row, extras: Extras<'_>) -> Result<Self> {
        let workload = workloads::find(&row.workload)?;
        let measured = row.value.parse().ok().filter(|value: &f64| value.is_finite() && *value > 0.0);
        let measured = measured.ok_or_else(|| format!("the value `{}` is not a number such as 1234.5", row.value))?;
        let parameters = Parameters::parse(&row.arch, &row.parameters)?;
        let prediction = workload(&parameters, Query { metric: &row.metric.to_lowercase(), extras })?;
        let predicted = prediction.in_unit(&row.unit)?;
        Ok(Self { measured, predicted, report: prediction.report, ignored: parameters.unused() })
    }

    /// In percent of the measurement.
    pub fn error(&self) -> f64 {
        100.0 * (self.predicted / self.measured - 1.0)
    }
}

/// The size of error that `share` of the errors are within, interpolated between the nearest two. There must be one.
pub fn percentile(errors: &[f64], share: f64) -> f64 {
    let mut sizes: Vec<_> = errors.iter().map(|error| error.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    let place = share * (sizes.len() - 1) as f64;
    let below = sizes[place.floor() as usize];
    let above = sizes[place.ceil() as usize];
    below + (above - below) * place.fract()
}

pub fn print(rows: &[Row], outcomes: &[std::result::Result<Comparison, String>], explain: bool) -> Result {
    let mut by_workload = BTreeMap::<_, Vec<_>>::new();
    let mut held_out = Vec::new();
    println!("{:>12} {:>12} {:6} {:>7}   row", "measured", "predicted", "unit", "error");
    for (row, outcome) in rows.iter().zip(outcomes) {
        let Ok(comparison @ Comparison { measured, predicted, report, ignored }) = outcome else { continue };
        let note = if ignored.is_empty() { String::new() } else { format!(" (ignored: {})", ignored.join(", ")) };
        let mark = if row.is_held_out { '*' } else { ' ' };
        held_out.extend(row.is_held_out.then(|| comparison.error()));
        println!("{measured:12.1} {predicted:12.1} {:6} {:+6.1}% {mark} {row}{note}", row.unit, comparison.error());
        if explain {
            println!("{report}\n");
        }
        by_workload.entry(row.workload.to_lowercase()).or_default().push(comparison.error());
    }
    for (row, outcome) in rows.iter().zip(outcomes) {
        if let Err(reason) = outcome {
            println!("not modeled: {row}: {}", reason.lines().next().unwrap_or(""));
        }
    }
    let errors: Vec<_> = by_workload.values().flatten().copied().collect();
    if errors.is_empty() {
        return Err(format!("0 of {} rows modeled", rows.len()).into());
    }
    println!("\n{:24} {:>4} {:>7} {:>7}", "workload", "rows", "median", "worst");
    for (workload, errors) in &by_workload {
        let [median, worst] = [0.5, 1.0].map(|share| percentile(errors, share));
        println!("{workload:24} {:4} {median:6.1}% {worst:6.1}%", errors.len());
    }
    println!();
    if !held_out.is_empty() {
        println!("every fourth row (*): {} modeled, {}", held_out.len(), statistics(&held_out));
    }
    println!("{} of {} rows modeled, {}", errors.len(), rows.len(), statistics(&errors));
    Ok(())
}

fn statistics(errors: &[f64]) -> String {
    let [median, ninetieth] = [0.5, 0.9].map(|share| percentile(errors, share));
    format!("median error {median:.1}%, 90th percentile {ninetieth:.1}%")
}
