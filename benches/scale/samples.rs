//! Repeated measurements of one thing.

use std::fmt;

#[derive(Clone, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    /// Uses the nearest rank, so the result is always a value that was measured.
    pub fn percentile(&self, percent: usize) -> f64 {
        let sorted = self.sorted();
        sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn max(&self) -> f64 {
        self.percentile(100)
    }

    /// The narrowest pair of samples that has the true median between them with a confidence of 90%,
    /// whatever the distribution. Fewer than five samples cannot reach that, and give their range.
    pub fn median_interval(&self) -> [f64; 2] {
        let sorted = self.sorted();
        let count = sorted.len();
        // How many samples fall below the median is binomial.
        let mut chance = 0.5_f64.powi(count as i32);
        let mut tail = chance;
        let mut dropped = 0;
        loop {
            chance *= (count - dropped) as f64 / (dropped + 1) as f64;
            tail += chance;
            if tail > 0.05 {
                return [sorted[dropped], sorted[count - 1 - dropped]];
            }
            dropped += 1;
        }
    }

    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

/// Shows the median, followed by the range in parentheses.
impl fmt::Display for Samples {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, min, max] =
            [50, 0, 100].map(|percent| format_figure(self.percentile(percent)));
        if min == max {
            write!(out, "{median}")
        } else {
            write!(out, "{median} ({min}–{max})")
        }
    }
}

/// Formats a number with about three significant digits.
pub fn format_figure(value: f64) -> String {
    let decimals = match value {
        _ if value.fract() == 0.0 => 0,
        ..0.1 => 3,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}
