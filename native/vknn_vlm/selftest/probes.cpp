#include "selftest/probes.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <memory>
#include <optional>

#include "backend/random_matrix.h"
#include "base/error.h"
#include "selftest/delta_step.h"
#include "selftest/timing.h"

namespace vknn::selftest {
namespace {

// docs/gpu.md has the measured errors, and the room that each of these leaves for real hardware.
constexpr float kTolerance = 1e-3F;  // fp32, and int8, whose inputs need no rounding
constexpr float kFp16Tolerance = 2e-2F;
constexpr float kAttentionTolerance = 5e-3F;  // a GPU may round the f16 KV cache towards zero

constexpr int kGemmRows = 37;  // more than one tile, and not a whole number of them

using Floats = std::vector<float>;

struct LinearShape {
    int inputs;
    int outputs;
    WeightType type;
    int group;  // 0 for one scale a row
    NormKind norm;
    Epilogue epilogue;

    bool has_norm() const { return epilogue != Epilogue::add; }
    int out_width() const { return epilogue == Epilogue::swiglu ? outputs / 2 : outputs; }
    bool is_per_row_q8() const { return type == WeightType::q8 && group == 0; }
};

// QKV, the attention output, and the two of the MLP.
std::vector<LinearShape> linears_of(const LayerSizes& s) {
    const int qkv = (s.heads + 2 * s.kv_heads) * s.head_size;
    const int hidden = s.activation == Epilogue::swiglu ? 2 * s.mlp_width : s.mlp_width;
    return {{s.width, qkv, s.weights, s.group, s.norm, Epilogue::store},
            {s.heads * s.head_size, s.width, s.weights, s.group, s.norm, Epilogue::add},
            {s.width, hidden, s.weights, s.group, s.norm, s.activation},
            {s.mlp_width, s.width, s.weights, s.group, s.norm, Epilogue::add}};
}

// After the norm and its gain, each row is a scale times integers from -127 to 127. Quantising it
// to int8 then loses nothing, so the int8 kernels can be held to the fp32 tolerance. The second
// half of a row is the first negated, which fixes the mean that LayerNorm subtracts.
Floats inputs_exact_in_int8(const LinearShape& shape, int rows, const Floats& gain) {
    Random random(shape.inputs);
    const size_t half = shape.inputs / 2;
    const float mean = shape.has_norm() && shape.norm == NormKind::layer ? 0.5F : 0;
    Floats values(2 * half * rows);
    for (float* row = values.data(); row != values.data() + values.size(); row += 2 * half) {
        const float step = (1 + random.uniform(0.5F)) / 127;
        for (size_t i = 0; i < half; ++i) {
            const auto level = static_cast<float>(i == 0 ? 127 : random.between(-127, 127));
            const float value = level * step / (shape.has_norm() ? gain[i] : 1);
            row[i] = mean + value;
            row[half + i] = mean - value;
        }
    }
    return values;
}

// Its second half repeats the first, to suit inputs_exact_in_int8.
Floats random_gain(int width) {
    Random random(1);
    Floats gain(width);
    for (int i = 0; i < width / 2; ++i) gain[i] = gain[width / 2 + i] = 1 + random.uniform(0.5F);
    return gain;
}

class LinearStep {
public:
    LinearStep(Backend& backend, const LinearShape& s, int rows)
        : backend_(backend),
          epilogue_(s.epilogue),
          matrix_(Random(s.outputs), s.outputs, s.inputs, s.type,
                  s.group > 0 ? s.group : round_up(s.inputs, kMinGroup)),
          gain_(random_gain(s.inputs)),
          bias_(Random(3).floats(1, s.outputs, 1)),
          initial_(Random(4).floats(rows, s.out_width(), 1)),
          in_(backend, rows, s.inputs),
          out_(backend, rows, s.out_width()) {
        if (s.is_per_row_q8()) matrix_.add_sums();
        const Norm norm = s.has_norm() ? Norm{s.norm, 1e-5F, gain_.data()} : Norm();
        weights_ = backend.make_weights({matrix_.matrix(), bias_.data(), norm});
        backend.write(inputs_exact_in_int8(s, rows, gain_).data(), in_.all());
        reset_output();
    }

    // So that a run that writes nothing cannot pass on the result of the one before.
    void reset_output() const { backend_.write(initial_.data(), out_.all()); }

    Rows run(int rows) const {
        backend_.linear(in_.first(rows), *weights_, epilogue_, out_.first(rows));
        return out_.first(rows);
    }

private:
    Backend& backend_;
    Epilogue epilogue_;
    RandomMatrix matrix_;
    Floats gain_, bias_, initial_;
    Tensor in_, out_;
    std::unique_ptr<Weights> weights_;
};

class AttentionStep {
public:
    AttentionStep(Backend& backend, const AttentionShape& shape, int rotary_width)
        : backend_(backend),
          cache_(backend.make_cache(shape)),
          values_(Random(2).floats(shape.capacity, shape.qkv_width(), 2)),
          qkv_(backend, shape.capacity, shape.qkv_width()),
          out_(backend, shape.capacity, shape.out_width()) {
        if (rotary_width == 0) return;
        angles_ = std::make_unique<Tensor>(backend, shape.capacity, rotary_width);
        backend.write(Random(5).floats(shape.capacity, rotary_width, 1).data(), angles_->all());
    }

    Rows run(int position, int rows) const {
        backend_.write(values_.data(), qkv_.first(rows));
        backend_.attention(qkv_.first(rows), angles_ ? angles_->first(rows) : Rows(), *cache_,
                           position, out_.first(rows));
        return out_.first(rows);
    }

private:
    Backend& backend_;
    std::unique_ptr<KvCache> cache_;
    Floats values_;
    Tensor qkv_, out_;
    std::unique_ptr<Tensor> angles_;
};

AttentionShape attention_of(const LayerSizes& s, int positions, bool causal) {
    return {s.heads, s.kv_heads, s.head_size, positions, causal, CacheType::f16};
}

// The decoder's own, and one of each weight type, since a model may mix them.
std::vector<LinearShape> decoder_linears(const Workload& workload) {
    std::vector<LinearShape> shapes = linears_of(workload.decoder);
    for (const WeightType type : {WeightType::f16, WeightType::q8, WeightType::q4}) {
        shapes.push_back({576, 300, type, kMinGroup, NormKind::rms, Epilogue::swiglu});
    }
    if (workload.delta.value_heads > 0) {
        for (const Epilogue gate : {Epilogue::sigmoid_gate, Epilogue::silu_gate}) {
            shapes.push_back({576, 300, WeightType::q8, kMinGroup, NormKind::rms, gate});
        }
    }
    return shapes;
}

Probe linear_probe(const LinearShape& shape, int rows, float tolerance) {
    const bool decoding = rows < kGemmRows;
    return {concat(decoding ? "GEMV" : "GEMM", " from ", shape.inputs, " to ", shape.outputs,
                   " with ", bits_of(shape.type), "-bit weights"),
            [=](Backend& backend) -> Probe::Run {
                const auto step = std::make_shared<LinearStep>(backend, shape, rows);
                return [=, &backend] {
                    step->reset_output();
                    backend.begin_pass(decoding);
                    const Rows out = step->run(rows);
                    backend.begin_pass(/*is_decoding=*/false);
                    return fetch(backend, out);
                };
            },
            tolerance};
}

Probe attention_probe(const AttentionShape& shape, int rotary_width, bool decoding) {
    return {concat("attention with heads of ", shape.head_size, decoding ? ", decoding" : ""),
            [=](Backend& backend) -> Probe::Run {
                const auto step = std::make_shared<AttentionStep>(backend, shape, rotary_width);
                if (decoding) step->run(0, shape.capacity);
                return [=, &backend] {
                    return fetch(backend, decoding ? step->run(shape.capacity - 1, 1)
                                                   : step->run(0, shape.capacity));
                };
            },
            kAttentionTolerance};
}

Probe head_norm_probe(const LayerSizes& s) {
    return {"QK-norm",
            [=](Backend& backend) -> Probe::Run {
                const int heads = s.heads + s.kv_heads;
                const int width = (heads + s.kv_heads) * s.head_size;
                return [=, &backend] {
                    const Tensor x(backend, Random(7).floats(kGemmRows, width, 2), width);
                    const Tensor gains(backend, Random(8).floats(heads, s.head_size, 2),
                                       s.head_size);
                    backend.head_norm(x.all(), gains.all(), 1e-6F);
                    return fetch(backend, x.all());
                };
            },
            kTolerance};
}

Probe delta_probe(const DeltaShape& shape) {
    return {"the gated delta rule",
            [=](Backend& backend) -> Probe::Run {
                const auto step = std::make_shared<DeltaStep>(backend, shape, kGemmRows);
                return [=, &backend] {
                    step->reset();
                    step->run(kGemmRows);
                    return fetch(backend, step->run(kGemmRows));  // with the state of the first
                };
            },
            kTolerance};
}

Probe::Run prepare_argmax(Backend& backend) {
    constexpr int kVocabulary = 49280;
    const auto row = std::make_shared<Tensor>(backend, 1, kVocabulary);
    backend.write(Random(6).floats(1, kVocabulary, 1).data(), row->all());
    return [=, &backend] {
        // In two small parts, so that the relative tolerance cannot hide an index that is one off.
        const int index = backend.argmax(row->all());
        return Floats{static_cast<float>(index / 256), static_cast<float>(index % 256)};
    };
}

}  // namespace

std::vector<Probe> gemm_probes(const Workload& workload, vulkan::Arithmetic arithmetic) {
    std::vector<LinearShape> shapes = linears_of(workload.vision);
    if (workload.vision_rotary_width > 0) {  // such a tower's connector
        shapes.push_back({768, 100, WeightType::q8, 0, NormKind::layer, Epilogue::gelu_erf});
    }
    // Columns that are not a multiple of 32, so that the matrix is padded.
    shapes.push_back({4304, 100, WeightType::q8, 0, NormKind::layer, Epilogue::add});
    for (const LinearShape& shape : decoder_linears(workload)) shapes.push_back(shape);

    std::vector<Probe> probes;
    for (const LinearShape& shape : shapes) {
        const bool fp16 = arithmetic == vulkan::Arithmetic::fp16 && shape.is_per_row_q8();
        probes.push_back(linear_probe(shape, kGemmRows, fp16 ? kFp16Tolerance : kTolerance));
    }
    return probes;
}

std::vector<Probe> gemv_probes(const Workload& workload) {
    std::vector<LinearShape> shapes = decoder_linears(workload);
    // Enough outputs to get the pipeline that the vocabulary's projection gets.
    shapes.push_back({workload.decoder.width, 8208, WeightType::q8, kMinGroup,
                      workload.decoder.norm, Epilogue::store});

    std::vector<Probe> probes;
    for (const LinearShape& shape : shapes) probes.push_back(linear_probe(shape, 1, kTolerance));
    probes.push_back(linear_probe(shapes.front(), 7, kTolerance));  // sequences that share a step
    return probes;
}

std::vector<Probe> other_probes(const Workload& workload) {
    const AttentionShape decoder = attention_of(workload.decoder, 150, /*causal=*/true);
    // A tile has 256 keys, so 301 also exercise the online softmax.
    std::vector<Probe> probes = {
        attention_probe(attention_of(workload.vision, 301, /*causal=*/false),
                        workload.vision_rotary_width, /*decoding=*/false),
        attention_probe(decoder, workload.rotary_width, /*decoding=*/false),
        attention_probe(decoder, workload.rotary_width, /*decoding=*/true),
        {"argmax", prepare_argmax, kTolerance}};
    if (workload.qk_norm) probes.push_back(head_norm_probe(workload.decoder));
    if (workload.delta.value_heads > 0) probes.push_back(delta_probe(workload.delta));
    return probes;
}

// A quarter of one layer: a quarter of the rows in GEMM, and of the heads in attention.
double time_vision_ms(const Workload& workload, Backend& backend) {
    const LayerSizes& layer = workload.vision;
    const int rows = ceil_div(workload.patches, 4);
    std::list<LinearStep> steps;
    for (const LinearShape& shape : linears_of(layer)) steps.emplace_back(backend, shape, rows);
    AttentionShape shape = attention_of(layer, workload.patches, /*causal=*/false);
    shape.heads = shape.kv_heads = ceil_div(layer.heads, 4);
    if (layer.weights != WeightType::f16) shape.type = CacheType::q8;
    const AttentionStep attention(backend, shape, 0);
    return steady_ms([&] {
        for (const LinearStep& step : steps) step.run(rows);
        attention.run(0, workload.patches);
        backend.finish();
    });
}

// Prefill and decoding of the same number of tokens, through layers whose weights exceed any cache.
double time_decoder_ms(const Workload& workload, Backend& backend) {
    constexpr int kTokens = 8;
    constexpr int kPositions = 100;
    constexpr double kWeights = 42e6;  // twelve layers of the smallest model
    const std::vector<LinearShape> shapes = linears_of(workload.decoder);
    double per_layer = 0;
    for (const LinearShape& shape : shapes) per_layer += 1.0 * shape.inputs * shape.outputs;
    const auto layers = static_cast<int>(std::min(std::ceil(kWeights / per_layer), 12.0));

    std::list<LinearStep> steps;
    for (int layer = 0; layer < layers; ++layer) {
        for (const LinearShape& shape : shapes) steps.emplace_back(backend, shape, kTokens);
    }
    const AttentionStep attention(backend,
                                  attention_of(workload.decoder, kPositions, /*causal=*/true),
                                  workload.rotary_width);
    attention.run(0, kPositions);
    std::optional<DeltaStep> delta;
    if (workload.delta.value_heads > 0) delta.emplace(backend, workload.delta, kTokens);
    return steady_ms([&] {
        for (const LinearStep& step : steps) step.run(kTokens);
        for (int layer = 0; delta && layer < layers; ++layer) delta->run(kTokens);
        for (int token = 0; token < kTokens; ++token) {
            for (const LinearStep& step : steps) step.run(1);
            for (int layer = 0; layer < layers; ++layer)
                delta ? delta->run(1) : attention.run(kPositions - 1, 1);
            backend.finish();
        }
    });
}

}  // namespace vknn::selftest
