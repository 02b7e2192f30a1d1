// A software driver loads and stores each number of each thread by itself. With PAIRED, two f32
// travel as one u64, which halves that work.

const PAIRED = false;
alias PAIR = u32;

fn unpack_pairs(pairs: vec2<PAIR>) -> vec4f {
    var bits = vec4u();
    if PAIRED {
        bits = vec4u(vec4(pairs, pairs >> vec2u(32)).xzyw);
    }
    return bitcast<vec4f>(bits);
}

fn pack_pairs(value: vec4f) -> vec2<PAIR> {
    var pairs = vec2<PAIR>();
    if PAIRED {
        let bits = vec4<PAIR>(bitcast<vec4u>(value));
        pairs = bits.xz | (bits.yw << vec2u(32));
    }
    return pairs;
}
