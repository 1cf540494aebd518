// The CPU backend: cuts each operation into tasks for the thread pool.
#include "cpu/backend.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "base/mapping.h"
#include "base/stopwatch.h"
#include "cpu/contest.h"
#include "cpu/host_backend.h"
#include "cpu/kv_cache.h"
#include "cpu/recurrence.h"
#include "cpu/thread_pool.h"

namespace vknn::cpu {
namespace {

struct MappedWeights : Weights {
    Linear layer = {};
    std::vector<float> bias;  // padded
};

struct alignas(64) CacheLine {
    char bytes[64];
};

class CpuBackend : public HostBackend {
public:
    CpuBackend(const Kernels& kernels, int threads, Precision precision)
        : kernels_(kernels), precision_(precision), pool_(threads) {}

    std::string device() const override {
        return concat(kernels_.name, ", ", pool_.threads(), " threads");
    }

    std::unique_ptr<Weights> make_weights(const Linear& layer) override {
        auto weights = std::make_unique<MappedWeights>();
        weights->layer = layer;
        if (layer.bias) {
            weights->bias.resize(round_up(layer.matrix.rows, kPanel));
            weights->layer.bias = weights->bias.data();
            std::copy_n(layer.bias, layer.matrix.rows, weights->bias.begin());
        }
        return weights;
    }

    std::unique_ptr<KvCache> make_cache(const AttentionShape& shape) override {
        return cpu::make_cache(shape);
    }

    void norm(Rows in, const Norm& norm, Rows out) override {
        pool_.run_in_batches(in.count, kRowsAtOnce, [&](int row) {
            kernels_.norm(norm, in.width, at(in, row), at(out, row));
        });
    }

    void head_norm(Rows x, Rows gains, float epsilon) override {
        pool_.run_in_batches(x.count, kRowsAtOnce, [&](int row) {
            float* head = at(x, row);
            for (int i = 0; i < gains.count; ++i, head += gains.width) {
                kernels_.norm({NormKind::rms, epsilon, at(gains, i)}, gains.width, head, head);
            }
        });
    }

    void linear(Rows in, const Weights& weights, Epilogue epilogue, Rows out) override {
        const Linear& layer = static_cast<const MappedWeights&>(weights).layer;
        if (in.count <= kMaxStreamedRows) {
            return gemv(prepare(kernels_.linear, in, layer, epilogue, out), in.count);
        }
        const auto run = [&](const LinearKernels& kernels) {
            gemm(kernels, prepare(kernels, in, layer, epilogue, out), in.count);
        };
        if (!kernels_.matrix_unit || in.count <= kRowsAtOnce || !quantises(layer.matrix)) {
            return run(kernels_.linear);
        }
        // Cores share a matrix unit, so only a timing with all threads tells whether it is quicker.
        const Matrix& m = layer.matrix;
        Contest& contest = contests_[{m.type, m.rows, m.cols, ceil_div(in.count, kTaskRows)}];
        const Stopwatch clock;
        run(contest.is_first_next() ? *kernels_.matrix_unit : kernels_.linear);
        contest.add(clock.ms() / in.count);
    }

    void linear_panels(Rows in, const Weights& weights, const std::vector<int>& panels,
                       Rows out) override {
        constexpr int kPanelsAtOnce = 8;
        const Linear& layer = static_cast<const MappedWeights&>(weights).layer;
        const LinearJob job = prepare(kernels_.linear, in, layer, Epilogue::store, out);
        pool_.run_in_batches(static_cast<int>(panels.size()), kPanelsAtOnce, [&](int i) {
            kernels_.linear.multiply(job, {0, 1, static_cast<size_t>(panels[i]), 1, 1});
        });
    }

    void attention(Rows qkv, Rows angles, KvCache& cache, int slot, Rows out) override {
        const float* table = angles.width > 0 ? at(angles) : nullptr;
        const AttentionArgs args = {at(qkv), qkv.count, table,    angles.width,
                                    slot,    at(out),   out.count};
        static_cast<HostCache&>(cache).attend(args, kernels_, pool_);
    }

    void causal_conv(Rows x, Rows taps, Rows history) override {
        const size_t stride = x.width;
        run_causal_conv({at(x), at(taps), at(history), stride, x.count, x.width}, kernels_, pool_);
    }

    void delta_rule(const DeltaShape& shape, const DeltaOperands& operands) override {
        const auto& [qkv, gates, decay, memory, out] = operands;
        run_delta_rule(shape, {at(qkv), at(gates), at(decay), at(memory), at(out), qkv.count},
                       kernels_, pool_);
    }

    int argmax(Rows row) override { return kernels_.argmax(at(row), row.width); }

    Peaks measure_peaks() override {
        constexpr size_t kBytes = size_t{256} << 20;  // far more than any cache holds
        const Mapping memory = Mapping::zeroed(kBytes);
        std::memset(memory.data(), 1, kBytes);
        const size_t share = kBytes / pool_.threads() / 4096 * 4096;
        return {best_rate([&](int thread) {
                    kernels_.read_peak(memory.bytes().data() + thread * share, share);
                    return static_cast<double>(share);
                }),
                best_rate([&](int /*thread*/) { return kernels_.arithmetic_peak(false); }),
                best_rate([&](int /*thread*/) { return kernels_.arithmetic_peak(true); })};
    }

private:
    static constexpr int kRowsAtOnce = 16;
    // Up to this many rows, a linear layer waits for its weights more than for its arithmetic.
    static constexpr int kMaxStreamedRows = 8;

    // Applies the layer's norm to the inputs, and quantises them.
    LinearJob prepare(const LinearKernels& kernels, Rows in, const Linear& layer, Epilogue epilogue,
                      Rows out) {
        const Matrix& matrix = layer.matrix;
        const Norm& norm = layer.norm;
        float* inputs = norm.gain ? at_least<float>(normed_, in.size()) : at(in);
        const LinearJob job = {matrix,  layer.bias, epilogue, inputs, scratch_for(matrix, in.count),
                               at(out), out.width};
        if (norm.gain || job.quantised.block != 0) {
            pool_.run_in_batches(in.count, kRowsAtOnce, [&](size_t row) {
                // A normed row is not needed once it is quantised, so a task reuses one row.
                const size_t scratch_row =
                    norm.gain && job.quantised.block != 0 ? row / kRowsAtOnce : row;
                float* input = inputs + scratch_row * in.width;
                if (norm.gain) kernels_.norm(norm, in.width, at(in, row), input);
                if (job.quantised.block != 0) kernels.quantise(job, input, row);
            });
        }
        return job;
    }

    // Consecutive tasks use the same input rows, so that those stay in cache.
    void gemm(const LinearKernels& kernels, const LinearJob& job, int rows) {
        const int panels = panel_count(job.weights);
        const int columns = ceil_div(panels, kTaskPanels);
        pool_.run(ceil_div(rows, kTaskRows) * columns, [&](int task) {
            const int row = task / columns * kTaskRows;
            const int panel = task % columns * kTaskPanels;
            kernels.multiply(
                job, {static_cast<size_t>(row), std::min(kTaskRows, rows - row),
                      static_cast<size_t>(panel), std::min(kTaskPanels, panels - panel), 1});
        });
    }

    // GEMV is bound by reading the weights, which is fastest with several long streams for each
    // thread: on a Zen 3, 36 GB/s against 24 with one stream, and 30 with short ones. So a thread
    // takes a large share of the panels, and reads the four quarters of it side by side.
    void gemv(const LinearJob& job, int rows) {
        constexpr size_t kShareBytes = size_t{512} << 10;
        const size_t panels = panel_count(job.weights);
        const size_t threads = pool_.threads();
        const size_t panel_bytes = bytes_per_panel(job.weights);
        const size_t rounds = ceil_div(panel_bytes * panels, threads * kShareBytes);
        const size_t share = ceil_div(panels, threads * rounds);
        pool_.prefetcher().begin({bit_cast<uintptr_t>(job.weights.values), share * panel_bytes,
                                  ceil_div<size_t>(share, kTaskPanels) * panel_bytes});
        pool_.run(static_cast<int>(ceil_div(panels, share)), [&](int task) {
            const size_t first = task * share;
            const size_t count = std::min(share, panels - first);
            const size_t spacing = ceil_div<size_t>(count, kTaskPanels);
            for (size_t i = 0; i < spacing; ++i) {
                kernels_.linear.multiply(
                    job,
                    {0, rows, first + i, static_cast<int>(ceil_div(count - i, spacing)), spacing});
            }
        });
    }

    bool quantises(const Matrix& matrix) const {
        return matrix.type != WeightType::f16 && precision_ != Precision::high;
    }

    // How many activations share a scale is all that precision changes in a linear layer.
    Quantised scratch_for(const Matrix& matrix, int rows) {
        if (!quantises(matrix)) return {};
        const int block = precision_ == Precision::low ? matrix.group : kMinGroup;
        // Two threads then never quantise into the same cache line.
        const int padded =
            rows > kRowsAtOnce ? round_up(rows, kRowsAtOnce) | kRowsAtOnce : round_up(rows, 2);
        const size_t size = static_cast<size_t>(padded) * matrix.padded_cols;
        return {at_least<int8_t>(values_, size),
                at_least<float>(scales_, size / block),
                at_least<int32_t>(starts_, size / block),
                matrix.padded_cols,
                block,
                padded};
    }

    template <class T>
    static T* at_least(std::vector<CacheLine>& scratch, size_t size) {
        const size_t lines = ceil_div(size * sizeof(T), sizeof(CacheLine));
        if (scratch.size() < lines) scratch.resize(lines);
        return reinterpret_cast<T*>(scratch.data());
    }

    // Runs `work`, which returns an amount, on every thread. Returns the best total per second.
    template <class Work>
    double best_rate(const Work& work) {
        double best = 0;
        std::vector<double> done(pool_.threads());
        for (int attempt = 0; attempt < 10; ++attempt) {
            const Stopwatch clock;
            pool_.run(pool_.threads(), [&](int thread) { done[thread] = work(thread); });
            best = std::max(best, done[0] * pool_.threads() / clock.ms() * 1000);
        }
        return best;
    }

    const Kernels& kernels_;
    Precision precision_;
    ThreadPool pool_;
    std::vector<CacheLine> normed_, values_, scales_, starts_;
    // By the weights' type, rows and columns, and the rows of tasks.
    std::map<std::tuple<WeightType, int, int, int>, Contest> contests_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Kernels& kernels, int threads, Precision precision) {
    return std::make_unique<CpuBackend>(kernels, threads, precision);
}

}  // namespace vknn::cpu
