#version 450
// One row, as in decoding, with its norm. The invocations that share a quartet take turns with the
// columns, 8 at a time, and then add up. An RMS norm is a mere factor, which is applied last.
#include "linear.glsl"
#include "reduce.glsl"

layout(constant_id = 5) const uint NORM = NO_NORM;

const uint LAYERS = WORKGROUP / ACROSS;

shared vec4 partial[WORKGROUP];

float mean = 0, scale = 1, squares = 0;

vec4 raw(uint quad) { return uintBitsToFloat(x[x_at + GROUP_Y * QUADS + quad]) - mean; }

vec4 input_quad(uint quad) {
    const vec4 v = raw(quad);
    if (NORM == NO_NORM) return v;
    const vec4 gained = v * uintBitsToFloat(w[affine_at + quad]);
    if (NORM == LAYER_NORM) return gained * scale + uintBitsToFloat(w[affine_at + QUADS + quad]);
    squares += dot(v, v);
    return gained;
}

void measure_row() {
    vec4 sums = vec4(0);
    for (uint i = gl_LocalInvocationID.x; i < QUADS; i += WORKGROUP) sums += raw(i);
    mean = reduce(sums, false) / float(COLS);
    sums = vec4(0);
    for (uint i = gl_LocalInvocationID.x; i < QUADS; i += WORKGROUP) sums += raw(i) * raw(i);
    scale = inversesqrt(reduce(sums, false) / float(COLS) + epsilon);
}

void main() {
    const uint lane = gl_LocalInvocationID.x;
    const uint quartet = own_quartet();
    const uint safe = min(quartet, panels * 4 - 1);
    if (NORM == LAYER_NORM) measure_row();

    vec4 sums = vec4(0), scales = vec4(0);
    [[dont_unroll]] for (uint quad = 2 * own_layer(); quad < QUADS; quad += 2 * LAYERS) {
        const uvec4 words = BITS == 4 ? load_words(safe, quad) : uvec4(0);
        vec4 part =
            (BITS == 4 ? unpack_words(words, 0) : load_weights(safe, quad)) * input_quad(quad);
        if (QUADS % 2 == 0 || quad + 1 < QUADS) {
            part += (BITS == 4 ? unpack_words(words, 1) : load_weights(safe, quad + 1)) *
                    input_quad(quad + 1);
        }
        if (LAYERS > 1 || quad % GROUP_QUADS == 0) scales = load_scales(safe, quad / GROUP_QUADS);
        sums += part * scales;
    }

    if (LAYERS > 1) {
        sync();
        partial[lane] = sums;
        parts[lane] = squares;
        sync();
        for (uint other = lane + ACROSS; lane < ACROSS && other < WORKGROUP; other += ACROSS) {
            sums += partial[other];
            squares += parts[other];
        }
    }
    if (NORM == RMS_NORM) sums *= inversesqrt(squares / float(COLS) + epsilon);
    if (lane < ACROSS && quartet == safe) finish(GROUP_Y, quartet, sums);
}
