//! Summaries that a few wild values do not move.

/// The value below which this share lies, between the two nearest. 0 if there are no values.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let place = share * last as f64;
    let (lower, &mut above, _) = values.select_nth_unstable_by(place.ceil() as usize, f64::total_cmp);
    let below = lower.iter().copied().max_by(f64::total_cmp).filter(|_| place.fract() > 0.0).unwrap_or(above);
    below + (above - below) * place.fract()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// The higher of the middle two, if there are two.
pub(crate) fn high_median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// The standard deviation, as the median distance from the median shows it.
pub fn spread(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let middle = median(values.clone());
    1.4826 * median(values.map(|value| (value - middle).abs()))
}
