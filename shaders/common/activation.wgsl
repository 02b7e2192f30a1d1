// Activations and their slopes. `kind` is always a constant, so the branches compile away.

const IDENTITY = 0;
const RELU = 1;
const HARD_SWISH = 2;
const HARD_SIGMOID = 3;

fn hard_sigmoid(z: vec4f) -> vec4f {
    return clamp(z * (1.0 / 6.0) + 0.5, vec4f(0.0), vec4f(1.0));
}

fn activate(kind: i32, z: vec4f) -> vec4f {
    var result = z;
    if kind == RELU {
        // Not max, which would swallow a NaN.
        result = select(z, vec4f(0.0), z < vec4f(0.0));
    } else if kind == HARD_SWISH {
        result = z * hard_sigmoid(z);
    } else if kind == HARD_SIGMOID {
        result = hard_sigmoid(z);
    }
    return result;
}

// At the corners these follow PyTorch since 2.7: hard-swish has slope 0 at -3 and 1 at 3.
fn slope(kind: i32, z: vec4f) -> vec4f {
    var result = vec4f(1.0);
    if kind == RELU {
        result = select(vec4f(0.0), result, z > vec4f(0.0));
    } else if kind == HARD_SWISH {
        result = select(z * (1.0 / 3.0) + 0.5, result, z >= vec4f(3.0));
        result = select(result, vec4f(0.0), z <= vec4f(-3.0));
    } else if kind == HARD_SIGMOID {
        result = select(vec4f(0.0), vec4f(1.0 / 6.0), abs(z) < vec4f(3.0));
    }
    return result;
}
