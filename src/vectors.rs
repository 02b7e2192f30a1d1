//! Arithmetic on vectors of features or counts.

/// In lanes, which the compiler sums at once.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let lanes = a.iter().zip(b).fold([0.0; 16], |sums: [f32; 16], (a, b)| {
        std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane])
    });
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

pub fn add(sum: &mut [f32], factor: f32, vector: &[f32]) {
    sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += factor * value);
}

pub fn minus(a: &[f32], b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// Scaled to length 1, unless it is all zeros.
pub fn unit(mut vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|value| *value /= length);
    vector
}

/// The place of the largest of these logits or probabilities.
pub fn likeliest(row: &[f32]) -> usize {
    (0..row.len()).max_by(|&a, &b| row[a].total_cmp(&row[b])).expect("a model has classes")
}

/// The cosine between two recordings' features.
pub fn similarity(a: &[f32], b: &[f32]) -> f32 {
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(f32::MIN_POSITIVE)
}

/// Each feature's mean and standard deviation, over one row or more. No deviation is below `least`,
/// so each can be divided by.
pub fn moments(rows: &[Vec<f32>], least: f32) -> (Vec<f32>, Vec<f32>) {
    let count = rows.len() as f64;
    let of_feature = |at: usize| {
        let values = || rows.iter().map(|row| f64::from(row[at]));
        let mean = values().sum::<f64>() / count;
        let variance = values().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        (mean as f32, (variance.sqrt() as f32).max(least))
    };
    (0..rows[0].len()).map(of_feature).unzip()
}
