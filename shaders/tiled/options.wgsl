// Which kernels a dispatch of main.wgsl holds.

// The convolution or its input's gradient; see matmul.wgsl.
const MATMUL = false;
// The weights' gradient; see weights.wgsl.
const WEIGHTS = false;
// Cooperative matrices do the multiplications; see matrices.wgsl.
const MATRICES = false;
