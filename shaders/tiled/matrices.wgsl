// Multiplies a stage on the device's matrix units: f16 operands, f32 sums.
// The result is DOWN x ACROSS fragments of SIDE x SIDE, dealt out to the subgroups, and a stage is
// STEPS fragments deep. An operand is staged as lines of vec4s; a TRANSPOSED one's are its columns.

// import tiled/main.wgsl
// import common/subgroups.wgsl

const SIDE = 16;
alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;

// The largest that the device may choose. With smaller ones, the surplus subgroups repeat the last
// fragment.
const SUBGROUP_SIZE = 32;
const DOWN = 1;
const ACROSS = 1;
const STEPS = 1;
const LEFT_TRANSPOSED = WEIGHTS;
const RIGHT_TRANSPOSED = BACKWARD;

const QUADS = SIDE / 4;
const DEALT = WORKGROUP / SUBGROUP_SIZE;
const FRAGMENTS = (DOWN * ACROSS + DEALT - 1) / DEALT;
// Lines start at multiples of 16 bytes, and are padded to spread over the banks.
const LEFT_PITCH = select(STEPS, DOWN, LEFT_TRANSPOSED) * QUADS + 2;
const RIGHT_PITCH = select(ACROSS, STEPS, RIGHT_TRANSPOSED) * QUADS + 2;
const RIGHT_AT = select(DOWN, STEPS, LEFT_TRANSPOSED) * SIDE * LEFT_PITCH;
const RESULT_PITCH = ACROSS * QUADS + 1;
const_assert WORKGROUP_MEMORY >= DOWN * SIDE * RESULT_PITCH;

var<workgroup> operands: array<vec4<f16>, RIGHT_AT + select(STEPS, ACROSS, RIGHT_TRANSPOSED) * SIDE * RIGHT_PITCH>;
var<private> fragments: array<Sums, FRAGMENTS>;

fn put_left(line: i32, at: i32, value: vec4f) {
    operands[line * LEFT_PITCH + at] = vec4<f16>(clamp(value, vec4f(-65504.0), vec4f(65504.0)));
}

fn put_right(line: i32, at: i32, value: vec4f) {
    operands[RIGHT_AT + line * RIGHT_PITCH + at] = vec4<f16>(clamp(value, vec4f(-65504.0), vec4f(65504.0)));
}

// The row and column of a subgroup's fragment. A subgroup with none left repeats the last.
fn fragment_at(turn: i32) -> vec2i {
    let index = min(subgroup * FRAGMENTS + turn, DOWN * ACROSS - 1);
    return vec2i(quotient(index, ACROSS), remainder(index, ACROSS));
}

fn clear_fragments() {
    for (var f = 0; f < FRAGMENTS; f++) {
        fragments[f] = Sums();
    }
}

fn multiply_fragments() {
    for (var step = 0; step < STEPS; step++) {
        for (var f = 0; f < FRAGMENTS; f++) {
            let at = fragment_at(f);
            var left: Left;
            var right: Right;
            if LEFT_TRANSPOSED {
                left = coopLoad<Left>(&operands[step * SIDE * LEFT_PITCH + at.x * QUADS], u32(LEFT_PITCH));
            } else {
                left = coopLoadT<Left>(&operands[at.x * SIDE * LEFT_PITCH + step * QUADS], u32(LEFT_PITCH));
            }
            if RIGHT_TRANSPOSED {
                right = coopLoad<Right>(&operands[RIGHT_AT + at.y * SIDE * RIGHT_PITCH + step * QUADS], u32(RIGHT_PITCH));
            } else {
                right = coopLoadT<Right>(&operands[RIGHT_AT + step * SIDE * RIGHT_PITCH + at.y * QUADS], u32(RIGHT_PITCH));
            }
            fragments[f] = coopMultiplyAdd(left, right, fragments[f]);
        }
    }
}

// Leaves the result in workgroup memory, a row every RESULT_PITCH.
fn store_fragments() {
    for (var f = 0; f < FRAGMENTS; f++) {
        let at = fragment_at(f);
        coopStoreT(fragments[f], &workgroup_memory[at.x * SIDE * RESULT_PITCH + at.y * QUADS], u32(RESULT_PITCH));
    }
    workgroupBarrier();
}
