// The ends of the network: L2 normalisation, softmax and the losses with their gradients.
// A thread does one sample, which is a short vector. Overwrites y and `losses`.

// import common/grid.wgsl

struct Params {
    vec4s: i32,
    // The numbers of a row that count; the rest is padding.
    classes: i32,
    // 1 / the samples in the whole batch
    scale: f32,
    @align(16) grid: Grid,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage> x: array<vec4f>;
@group(0) @binding(2) var<storage> other: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> y: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> losses: array<vec4f>;

fn inverse_length(start: i32) -> f32 {
    var squares = 0.0;
    for (var i = start; i < start + p.vec4s; i++) {
        squares += dot(x[i], x[i]);
    }
    return 1.0 / max(sqrt(squares), 1e-12);
}

// y = x / |x|
@compute @workgroup_size(WORKGROUP)
fn normalize_rows(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let row = place(group_id, local_id).row;
    if row >= p.grid.rows {
        return;
    }
    let start = row * p.vec4s;
    let inverse = inverse_length(start);
    for (var i = start; i < start + p.vec4s; i++) {
        y[i] = x[i] * inverse;
    }
}

// y = (g - u * (g . u)) / |x|, where u = x / |x| and g is `other`
@compute @workgroup_size(WORKGROUP)
fn normalize_gradient(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let row = place(group_id, local_id).row;
    if row >= p.grid.rows {
        return;
    }
    let start = row * p.vec4s;
    let inverse = inverse_length(start);
    var along = 0.0;
    for (var i = start; i < start + p.vec4s; i++) {
        along += dot(other[i], x[i] * inverse);
    }
    for (var i = start; i < start + p.vec4s; i++) {
        y[i] = (other[i] - x[i] * inverse * along) * inverse;
    }
}

// loss = |x - other[partner]|², y = its gradient
@compute @workgroup_size(WORKGROUP)
fn crossed_mse(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let row = place(group_id, local_id).row;
    if row >= p.grid.rows {
        return;
    }
    var loss = 0.0;
    for (var c = 0; c < p.vec4s; c++) {
        let difference = x[row * p.vec4s + c] - other[(row ^ 1) * p.vec4s + c];
        loss += dot(difference, difference);
        y[row * p.vec4s + c] = 2.0 * p.scale * difference;
    }
    losses[row] = vec4f(loss, 1.0, 0.0, 0.0);
}

// loss = the mean of (x - other)², y = its gradient
@compute @workgroup_size(WORKGROUP)
fn mse(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let row = place(group_id, local_id).row;
    if row >= p.grid.rows {
        return;
    }
    let start = row * p.vec4s;
    var loss = 0.0;
    for (var c = 0; c < p.vec4s; c++) {
        let difference = of_classes(c, x[start + c] - other[start + c], 0.0);
        loss += dot(difference, difference);
        y[start + c] = 2.0 * p.scale / f32(p.classes) * difference;
    }
    losses[row] = vec4f(loss / f32(p.classes), 1.0, 0.0, 0.0);
}

// `values` where they are of classes, `padding` after the last class.
fn of_classes(vec4_index: i32, values: vec4f, padding: f32) -> vec4f {
    return select(vec4f(padding), values, 4 * vec4_index + vec4i(0, 1, 2, 3) < vec4i(p.classes));
}

// The largest logit, and the log of the sum of exp(logit - largest).
fn log_partition(start: i32) -> vec2f {
    var largest = x[start].x;
    for (var c = 0; c < p.vec4s; c++) {
        let v = of_classes(c, x[start + c], largest);
        largest = max(largest, max(max(v.x, v.y), max(v.z, v.w)));
    }
    var sum = 0.0;
    for (var c = 0; c < p.vec4s; c++) {
        sum += dot(of_classes(c, exp(x[start + c] - largest), 0.0), vec4f(1.0));
    }
    return vec2f(largest, log(sum));
}

@compute @workgroup_size(WORKGROUP)
fn softmax(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let row = place(group_id, local_id).row;
    if row >= p.grid.rows {
        return;
    }
    let start = row * p.vec4s;
    let whole = log_partition(start);
    for (var c = 0; c < p.vec4s; c++) {
        y[start + c] = of_classes(c, exp(x[start + c] - whole.x - whole.y), 0.0);
    }
}

// loss = -other . log(softmax(x)), y = its gradient. Each row of `other` sums to 1.
@compute @workgroup_size(WORKGROUP)
fn cross_entropy(@builtin(workgroup_id) group_id: vec3u, @builtin(local_invocation_index) local_id: u32) {
    let row = place(group_id, local_id).row;
    if row >= p.grid.rows {
        return;
    }
    let start = row * p.vec4s;
    let whole = log_partition(start);
    var loss = 0.0;
    for (var c = 0; c < p.vec4s; c++) {
        let logs = x[start + c] - whole.x - whole.y;
        loss -= dot(of_classes(c, other[start + c] * logs, 0.0), vec4f(1.0));
        y[start + c] = of_classes(c, (exp(logs) - other[start + c]) * p.scale, 0.0);
    }
    losses[row] = vec4f(loss, 1.0, 0.0, 0.0);
}
