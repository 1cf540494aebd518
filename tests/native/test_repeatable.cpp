// A row's results must not depend on the rows that are computed with it, bit for bit.
#include <utility>

#include "cpu/contest.h"
#include "harness.h"

namespace vknn::test {
namespace {

constexpr int kRows = 290;  // into the third tile of keys

Floats attend(Backend& backend, const AttentionShape& shape, int chunk) {
    const int width = shape.qkv_width();
    const Floats qkv = Random(1).floats(kRows, width, 2);
    const auto cache = backend.make_cache(shape);
    return in_chunks(kRows, chunk, [&](int first, int count) {
        const Guarded in(backend, count, width, slice(qkv, width, first, count));
        const Guarded out(backend, count, shape.out_width());
        const Guarded no_angles(backend, count, 0);
        backend.attention(in.rows(), no_angles.rows(), *cache, first, out.rows());
        return out.take();
    });
}

Floats multiply(Backend& backend, const Matrix& matrix, Epilogue epilogue, int chunk,
                Norm norm = {}) {
    constexpr int kInputRows = 53;
    const int width = epilogue == Epilogue::swiglu ? matrix.rows / 2 : matrix.rows;
    const Floats inputs = Random(2).floats(kInputRows, matrix.cols, 2);
    const auto weights = backend.make_weights({matrix, nullptr, norm});
    return in_chunks(kInputRows, chunk, [&](int first, int count) {
        const Guarded in(backend, count, matrix.cols, slice(inputs, matrix.cols, first, count));
        const Guarded out(backend, count, width, Floats(static_cast<size_t>(count) * width, 0.3F));
        backend.linear(in.rows(), *weights, epilogue, out.rows());
        return out.take();
    });
}

// Chunks of a few rows are decoding, which only the CPU promises to match.
void check_chunks(const Backend& backend, int rows, const std::function<Floats(int)>& run) {
    const Floats whole = run(rows);
    CHECK((run(37) == whole));
    if (backend.min_invariant_rows() > 1) return;
    for (const int chunk : {1, 7}) CHECK((run(chunk) == whole));
}

}  // namespace

TEST_CASE("attention gives the same bits however its rows are cut into chunks") {
    for (const int window : {0, 140}) {
        const CacheType type = window == 0 ? CacheType::f16 : CacheType::f32;
        const AttentionShape shape = {2, 1, 24, kRows, true, type, window};
        for_each_backend(Precision::low, [&](Backend& backend) {
            check_chunks(backend, kRows, [&](int chunk) { return attend(backend, shape, chunk); });
        });
    }
}

TEST_CASE("a linear layer gives the same bits however its rows are cut into chunks") {
    for (const WeightType type : {WeightType::f16, WeightType::q8, WeightType::q4}) {
        const RandomMatrix weights(Random(3), 88, 100, type, kMinGroup);
        for (const Precision precision : {Precision::low, Precision::high}) {
            const Epilogue epilogue =
                precision == Precision::low ? Epilogue::swiglu : Epilogue::add;
            for_each_backend(precision, [&](Backend& backend) {
                check_chunks(backend, 53, [&](int chunk) {
                    return multiply(backend, weights.matrix(), epilogue, chunk);
                });
            });
        }
    }
}

// The decoder's blocks are quantised a vector of blocks at a time, and longer ones have other
// kernels.
TEST_CASE("a linear layer gives the same bits for every number of sequences that decode together") {
    for (const auto& [type, group] : {std::pair{WeightType::f16, kMinGroup},
                                      {WeightType::q8, kMinGroup},
                                      {WeightType::q8, 288},
                                      {WeightType::q8, 1152},
                                      {WeightType::q4, kMinGroup}}) {
        const RandomMatrix weights(Random(4), 72, 1148, type, group);
        for_each_backend(Precision::low, [&](Backend& backend) {
            if (backend.min_invariant_rows() > 1) return;
            const Floats whole = multiply(backend, weights.matrix(), Epilogue::store, 53);
            for (int rows = 1; rows <= 8; ++rows) {
                CHECK((multiply(backend, weights.matrix(), Epilogue::store, rows) == whole));
            }
        });
    }
}

TEST_CASE("a contest ends with the quicker way, whatever delayed some of its runs") {
    for (const bool is_first_quicker : {false, true}) {
        cpu::Contest contest;
        int slower_runs = 0;
        for (int run = 0; run < 100; ++run) {
            const bool is_quicker = contest.is_first_next() == is_first_quicker;
            slower_runs += is_quicker ? 0 : 1;
            contest.add(is_quicker ? (run < 4 || run > 50 ? 9 : 1) : 2);
        }
        CHECK(slower_runs == 6);
    }
}

TEST_CASE("Vulkan's GEMV gives a row the same bits beside the rows of other sequences") {
    const Floats gain = Random(5).floats(1, 100, 1);
    int turn = 0;  // each kernel set takes one kind of weights, since pipelines are slow to compile
    for_each_kernel_set([&](Backend& backend, const vulkan::KernelSet& kernels) {
        if (kernels.arithmetic != vulkan::Arithmetic::fp32) return;  // the same GEMV
        const auto type = static_cast<WeightType>(++turn % 3);
        const RandomMatrix weights(Random(3), 88, 100, type, kMinGroup);
        const Norm norm = {NormKind::rms, 1e-5F, turn == 4 ? nullptr : gain.data()};
        const auto run = [&](Backend& on, int rows) {
            return multiply(on, weights.matrix(), Epilogue::swiglu, rows, norm);
        };
        backend.begin_pass(/*is_decoding=*/true);
        const Floats alone = run(backend, 1);
        CHECK(worst_error(alone, run(reference(), 1)) < 5e-5);
        for (const int rows : {3, 8, 11}) CHECK((run(backend, rows) == alone));
    });
}

}  // namespace vknn::test
