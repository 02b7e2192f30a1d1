// The load options. The kernel's parameters `p` hold a `Load` as `load`.
//   A view is activation(norm(x)) * hard_sigmoid(gate), recomputed wherever it is read.
//   A gradient is dy, taken back through the batch norm of z if there is one.

// import common/activation.wgsl
// import common/norm.wgsl
// import common/pairs.wgsl

const X_NORM = false;
const X_ACTIVATION = 0;
const X_GATE = false;
const DY_NORM = false;
// The norm is frozen, so it only scales the gradient, and z is not read.
const DY_FROZEN = false;

// How tensors are stored: as V, in f16, or in pairs. UNPACK makes a V of each, and PACK undoes
// that for pairs.
alias STORED = V;
alias X = STORED;
alias DY = STORED;
alias Z = STORED;
alias UNPACK = V;
alias PACK = V;

// Where the tensors' entries start in `norms`.
struct Load {
    x_norm: i32,
    dy_norm: i32,
}

@group(0) @binding(1) var<storage> x: array<X>;
@group(0) @binding(2) var<storage> gate: array<STORED>;
@group(0) @binding(3) var<storage> dy: array<DY>;
@group(0) @binding(4) var<storage> z: array<Z>;
@group(0) @binding(5) var<storage> norms: array<STORED>;
@group(0) @binding(6) var<storage> weights: array<STORED>;

fn weight(at: i32) -> V {
    return UNPACK(weights[at]);
}

fn norm_field(at: i32) -> V {
    return UNPACK(norms[at]);
}

struct Affine {
    scale: V,
    shift: V,
}

fn norm_affine(start: i32, vec4_index: i32) -> Affine {
    return Affine(norm_field(norm_at(start, vec4_index, SCALE)), norm_field(norm_at(start, vec4_index, SHIFT)));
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
        return hard_sigmoid(UNPACK(gate[index]));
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
        return RawView(x[row * vec4s + vec4_index], UNPACK(gate[quotient(row, pixels) * vec4s + vec4_index]));
    } else {
        return RawView(x[row * vec4s + vec4_index], V());
    }
}

fn view(raw: RawView, affine: Affine) -> V {
    if X_GATE {
        return ungated(UNPACK(raw.x), affine) * hard_sigmoid(raw.gate);
    } else {
        return ungated(UNPACK(raw.x), affine);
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
            return NormSlope(norm_field(at), V(), V(), V());
        } else {
            return NormSlope(norm_field(at), norm_field(at + MEAN * QUAD), norm_field(at + TILT * QUAD), norm_field(at + OFFSET * QUAD));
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
    var value = UNPACK(raw.dy);
    if DY_FROZEN {
        value *= norm.scale;
    }
    if DY_NORM && !DY_FROZEN {
        value = fma(value, norm.scale, fma(UNPACK(raw.z) - norm.mean, norm.tilt, norm.offset));
    }
    return value;
}
