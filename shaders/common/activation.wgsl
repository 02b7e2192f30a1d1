// Activations and their slopes. `kind` is always a constant, so the branches compile away.

// import common/thread.wgsl

const IDENTITY = 0;
const RELU = 1;
const HARD_SWISH = 2;
const HARD_SIGMOID = 3;

fn hard_sigmoid(z: V) -> V {
    return clamp(z * (1.0 / 6.0) + 0.5, V(0.0), V(1.0));
}

fn activate(kind: i32, z: V) -> V {
    var result = z;
    if kind == RELU {
        // The bits of negative numbers, from -0 to -infinity. NaN must pass: max would swallow it,
        // and fast math (Metal, GL) turns any comparison of floats into max.
        result = select(z, V(0.0), bitcast<V_BITS>(z) <= V_BITS(-0x800000));
    } else if kind == HARD_SWISH {
        result = z * hard_sigmoid(z);
    } else if kind == HARD_SIGMOID {
        result = hard_sigmoid(z);
    }
    return result;
}

// At the corners these follow PyTorch since 2.7: hard-swish has slope 0 at -3 and 1 at 3.
fn slope(kind: i32, z: V) -> V {
    var result = V(1.0);
    if kind == RELU {
        result = select(V(0.0), result, z > V(0.0));
    } else if kind == HARD_SWISH {
        result = select(z * (1.0 / 3.0) + 0.5, result, z >= V(3.0));
        result = select(result, V(0.0), z <= V(-3.0));
    } else if kind == HARD_SIGMOID {
        result = select(V(0.0), V(1.0 / 6.0), abs(z) < V(3.0));
    }
    return result;
}
