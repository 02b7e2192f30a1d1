// The load options. The kernel's parameters `p` hold a `Load` as `load`.
//   A view is activation(norm(x)) * hard_sigmoid(gate), recomputed wherever it is read.
//   A gradient is dy, taken back through the batch norm of z if there is one.

// import common/activation.wgsl
// import common/norm.wgsl

const X_NORM = false;
const X_ACTIVATION = 0;
const X_GATE = false;
const DY_NORM = false;
// The norm is frozen, so it only scales the gradient, and z is not read.
const DY_FROZEN = false;

// How tensors are stored: as V, or in f16.
alias X = V;
alias DY = V;
alias Z = V;

// Where the tensors' entries start in `norms`.
struct Load {
    x_norm: i32,
    dy_norm: i32,
}

@group(0) @binding(1) var<storage> x: array<X>;
@group(0) @binding(2) var<storage> gate: array<V>;
@group(0) @binding(3) var<storage> dy: array<DY>;
@group(0) @binding(4) var<storage> z: array<Z>;
@group(0) @binding(5) var<storage> norms: array<V>;
@group(0) @binding(6) var<storage> weights: array<V>;

struct Affine {
    scale: V,
    shift: V,
}

fn norm_affine(start: i32, vec4_index: i32) -> Affine {
    return Affine(norms[norm_at(start, vec4_index, SCALE)], norms[norm_at(start, vec4_index, SHIFT)]);
}

fn x_affine(vec4_index: i32) -> Affine {
    if X_NORM {
        return norm_affine(p.load.x_norm, vec4_index);
    } else {
        return Affine();
    }
}

fn ungated(raw: V, affine: Affine) -> V {
    if X_NORM && X_ACTIVATION == RELU {
        // Exact, passes NaN, and takes one instruction less than `activate` for every value.
        let half = fma(raw, 0.5 * affine.scale, 0.5 * affine.shift);
        return half + abs(half);
    } else {
        var value = raw;
        if X_NORM {
            value = fma(raw, affine.scale, affine.shift);
        }
        if X_ACTIVATION != IDENTITY {
            value = activate(X_ACTIVATION, value);
        }
        return value;
    }
}

fn x_gate(index: i32) -> V {
    if X_GATE {
        return hard_sigmoid(gate[index]);
    } else {
        return V(1.0);
    }
}

// Fetching is apart from the arithmetic, so that a kernel can have many loads in flight.
struct RawView {
    x: X,
    gate: V,
}

fn fetch_view(row: i32, pixels: i32, vec4s: i32, vec4_index: i32) -> RawView {
    if X_GATE {
        return RawView(x[row * vec4s + vec4_index], gate[quotient(row, pixels) * vec4s + vec4_index]);
    } else {
        return RawView(x[row * vec4s + vec4_index], V());
    }
}

fn view(raw: RawView, affine: Affine) -> V {
    if X_GATE {
        return ungated(V(raw.x), affine) * hard_sigmoid(raw.gate);
    } else {
        return ungated(V(raw.x), affine);
    }
}

struct NormSlope {
    scale: V,
    mean: V,
    tilt: V,
    offset: V,
}

fn dy_slope(vec4_index: i32) -> NormSlope {
    if DY_NORM {
        let at = norm_at(p.load.dy_norm, vec4_index, SCALE);
        if DY_FROZEN {
            return NormSlope(norms[at], V(), V(), V());
        } else {
            return NormSlope(norms[at], norms[at + MEAN * QUAD], norms[at + TILT * QUAD], norms[at + OFFSET * QUAD]);
        }
    } else {
        return NormSlope();
    }
}

struct RawGradient {
    dy: DY,
    z: Z,
}

fn fetch_gradient(index: i32) -> RawGradient {
    if DY_NORM && !DY_FROZEN {
        return RawGradient(dy[index], z[index]);
    } else {
        return RawGradient(dy[index], Z());
    }
}

fn gradient(raw: RawGradient, norm: NormSlope) -> V {
    var value = V(raw.dy);
    if DY_FROZEN {
        value *= norm.scale;
    }
    if DY_NORM && !DY_FROZEN {
        value = fma(value, norm.scale, fma(V(raw.z) - norm.mean, norm.tilt, norm.offset));
    }
    return value;
}
