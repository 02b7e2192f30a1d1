// The load options.
//   A view is activation(norm(x)) * hard_sigmoid(gate), recomputed wherever it is read.
//   A gradient is dy, taken back through the batch norm of z if there is one.

const X_NORM = false;
const X_ACTIVATION = 0;
const X_GATE = false;
const DY_NORM = false;

// Where the tensors' entries start in `norms`.
struct Load {
    x_norm: i32,
    dy_norm: i32,
}

@group(0) @binding(1) var<storage> x: array<vec4f>;
@group(0) @binding(2) var<storage> gate: array<vec4f>;
@group(0) @binding(3) var<storage> dy: array<vec4f>;
@group(0) @binding(4) var<storage> z: array<vec4f>;
@group(0) @binding(5) var<storage> norms: array<Norm>;
@group(0) @binding(6) var<storage> weights: array<vec4f>;

struct Affine {
    scale: vec4f,
    shift: vec4f,
}

fn x_affine(column: i32) -> Affine {
    if X_NORM {
        return Affine(norms[p.load.x_norm + column].scale, norms[p.load.x_norm + column].shift);
    } else {
        return Affine(vec4f(1.0), vec4f(0.0));
    }
}

fn ungated(raw: vec4f, affine: Affine) -> vec4f {
    var value = raw;
    if X_NORM {
        value = raw * affine.scale + affine.shift;
    }
    if X_ACTIVATION != IDENTITY {
        value = activate(X_ACTIVATION, value);
    }
    return value;
}

fn x_gate(index: i32) -> vec4f {
    if X_GATE {
        return hard_sigmoid(gate[index]);
    } else {
        return vec4f(1.0);
    }
}

struct NormSlope {
    scale: vec4f,
    mean: vec4f,
    tilt: vec4f,
    offset: vec4f,
}

fn dy_slope(column: i32) -> NormSlope {
    if DY_NORM {
        let at = p.load.dy_norm + column;
        return NormSlope(norms[at].scale, norms[at].mean, norms[at].tilt, norms[at].offset);
    } else {
        return NormSlope();
    }
}

fn load_dy(index: i32, norm: NormSlope) -> vec4f {
    if DY_NORM {
        return dy[index] * norm.scale + (z[index] - norm.mean) * norm.tilt + norm.offset;
    } else {
        return dy[index];
    }
}
