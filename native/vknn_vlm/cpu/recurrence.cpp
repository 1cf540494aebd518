#include "cpu/recurrence.h"

#include <algorithm>
#include <cmath>

namespace vknn::cpu {
namespace {

constexpr int kConvColumns = 512;  // of a task; their taps and history take 14 KiB

// C libraries differ in the last bit of a float's exp and log1p. Rounded from a double they agree,
// so every system gives the same ids.
float sigmoid(double x) { return static_cast<float>(1 / (1 + std::exp(-x))); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

// A tiny alpha becomes zero, because products with it would be subnormal, and slow.
float alpha_of(float a, float decay) {
    const double exponent = -decay * softplus(a);
    return exponent < -60 ? 0 : static_cast<float>(std::exp(exponent));
}

}  // namespace

void run_causal_conv(const ConvJob& whole, const Kernels& kernels, ThreadPool& pool) {
    pool.run(ceil_div(whole.columns, kConvColumns), [&](int task) {
        const int first = task * kConvColumns;
        kernels.causal_conv({whole.x + first, whole.taps + first, whole.history + first,
                             whole.stride, whole.rows,
                             std::min(kConvColumns, whole.columns - first)});
    });
}

void run_delta_rule(const DeltaShape& shape, const DeltaArgs& args, const Kernels& kernels,
                    ThreadPool& pool) {
    const size_t heads = shape.value_heads;
    const size_t key_width = shape.key_width();
    pool.run_in_batches(args.rows, kPanel, [&](size_t row) {
        float* betas = args.gates + row * 2 * heads;
        float* alphas = betas + heads;
        for (size_t head = 0; head < heads; ++head) {
            betas[head] = sigmoid(betas[head]);
            alphas[head] = alpha_of(alphas[head], args.decay[head]);
        }
    });
    pool.run(shape.value_heads, [&](size_t head) {
        const float* queries = args.qkv + head / shape.group() * shape.key_size;
        const size_t column = head * shape.value_size;
        kernels.delta_rule(
            {queries, queries + key_width, args.qkv + 2 * key_width + column,
             static_cast<size_t>(shape.qkv_width()), args.gates + head, args.gates + heads + head,
             2 * heads, args.out + column, static_cast<size_t>(shape.out_width()),
             args.memory + column * shape.key_size, shape.key_size, shape.value_size, args.rows});
    });
}

}  // namespace vknn::cpu
