//! The mean and the standard deviation of each feature.

/// `rows` must not be empty. No deviation is below `least`, so each can be divided by.
pub(super) fn moments(rows: &[Vec<f32>], least: f32) -> (Vec<f32>, Vec<f32>) {
    let count = rows.len() as f64;
    let of_feature = |at: usize| {
        let values = || rows.iter().map(|row| f64::from(row[at]));
        let mean = values().sum::<f64>() / count;
        let variance = values().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        (mean as f32, (variance.sqrt() as f32).max(least))
    };
    (0..rows[0].len()).map(of_feature).unzip()
}
