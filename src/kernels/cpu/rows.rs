//! Element-wise work on rows of channels, in whole vectors whatever the count of channels.

use super::floats::Floats;
use super::simd::*;

const LANES: usize = 16;

/// The floats after which rows and vectors start together again.
pub fn period(channels: usize) -> usize {
    channels * (LANES >> channels.trailing_zeros().min(LANES.ilog2()))
}

/// A number for each channel, repeated for a [`period`].
pub fn repeated(values: &[f32]) -> Floats {
    let mut all = Floats::zeros(period(values.len()));
    all.chunks_mut(values.len()).for_each(|row| row.copy_from_slice(values));
    all
}

/// Sets `output` to `formula`, in which the name of each slice stands for a vector of it. The slices
/// of the first list run beside `output`, and those of the second are [`repeated`].
macro_rules! map_rows {
    ($simd:ident, [$($input:ident),*], [$($factor:ident),*], $output:expr, $formula:expr) => {
        $crate::kernels::cpu::rows::map(
            $simd,
            [$(&$input[..]),*],
            [$(&$factor[..]),*],
            $output,
            #[inline(always)]
            |[$($input),*], [$($factor),*]| $formula,
        )
    };
}

pub(super) use map_rows;

#[inline(always)]
pub fn map<S: Simd, const N: usize, const M: usize>(
    simd: S,
    inputs: [&[f32]; N],
    factors: [&[f32]; M],
    output: &mut [f32],
    formula: impl Fn([S::X16; N], [S::X16; M]) -> S::X16,
) {
    let (len, period) = (output.len(), factors.first().map_or(LANES, |it| it.len()));
    assert!(inputs.iter().all(|it| it.len() >= len) && factors.iter().all(|it| it.len() == period));
    assert!(period >= LANES && period.is_multiple_of(LANES));
    let (whole, mut c) = (len - len % LANES, 0);
    // SAFETY, of all below: the assertions cover every index.
    for at in lanes::<S, S::X16>(whole) {
        unsafe {
            put_unchecked(
                formula(get_each(simd, inputs, at), get_each(simd, factors, c)),
                output,
                at,
            )
        };
        c = if c + LANES == period { 0 } else { c + LANES };
    }
    if whole < len {
        let (mut ends, mut padded) = ([S::X16::splat(simd, 0.0); N], [0.0; LANES]);
        for (end, input) in ends.iter_mut().zip(inputs) {
            padded[..len - whole].copy_from_slice(&input[whole..len]);
            *end = get(simd, &padded, 0);
        }
        put(formula(ends, unsafe { get_each(simd, factors, c) }), &mut padded, 0);
        output[whole..].copy_from_slice(&padded[..len - whole]);
    }
}
