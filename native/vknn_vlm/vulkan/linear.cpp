#include "vulkan/linear.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace vknn::vulkan {
namespace {

constexpr int kMaxGroups = 65535;
constexpr int kTileRows = 8;  // ROWS in linear.glsl

// Below this many rows, most of a tile of `linear` would be idle, and `linear_row` is used.
constexpr int kFewRows = 4;

// Whole panels of a matrix that fit one binding: their values, scales and bias, then the norm's
// gain and bias.
struct Shard {
    BlockRef block;
    int first_panel;
    int panels;
    int scales_at;  // in uvec4, as are the next two
    int bias_at;
    int affine_at;
};

struct GpuWeights : Weights {
    Linear layer = {};
    std::vector<Shard> shards;
};

int code_of(const Norm& norm) { return norm.gain ? 1 + static_cast<int>(norm.kind) : 0; }

std::vector<float> affine_of(const Norm& norm, size_t width) {
    std::vector<float> affine(norm.gain ? 2 * width : 0);
    if (norm.gain) std::copy_n(norm.gain, width, affine.data());
    if (norm.bias) std::copy_n(norm.bias, width, &affine[width]);
    return affine;
}

// The quartets for each workgroup of `linear_row`. More of them need less adding up afterwards, but
// a large GPU wants some dozens of workgroups.
int row_quartets(int panels, const Tuning& tuning) {
    if (tuning.wide_row || panels >= 512) return kWorkgroup;
    return panels >= 128 ? 16 : 4;
}

bool has_one_scale(const Matrix& m) {
    return m.type == WeightType::f16 || m.group == round_up(m.cols, kMinGroup);
}

struct Kernel {
    Shader shader;
    int bits;  // of each input that it takes
};

Kernel many_rows(const Matrix& m, const Tuning& tuning) {
    if (m.type != WeightType::q8 || !has_one_scale(m) || tuning.arithmetic == Arithmetic::fp32) {
        return {Shader::linear, 32};
    }
    return tuning.arithmetic == Arithmetic::fp16 ? Kernel{Shader::linear_fp16, 16}
                                                 : Kernel{Shader::linear_int8, 8};
}

}  // namespace

std::unique_ptr<Weights> LinearOps::make_weights(const Linear& layer) {
    const Matrix& matrix = layer.matrix;
    const int panels = panel_count(matrix);
    std::vector<float> bias(round_up(matrix.rows, kPanel));
    if (layer.bias) std::copy_n(layer.bias, matrix.rows, bias.begin());
    const std::vector<float> affine = affine_of(layer.norm, matrix.cols);
    const size_t affine_bytes = affine.size() * sizeof(float);

    // Bytes a panel.
    const size_t values = bytes_per_panel(matrix);
    const size_t scales = scales_per_panel(matrix) * sizeof(Half);
    const size_t biases = kPanel * sizeof(float);
    const size_t all = values + scales + biases;
    const auto most = static_cast<int>(
        std::clamp<size_t>((gpu_.settings.max_binding - affine_bytes) / all, 1, kMaxGroups));

    auto weights = std::make_unique<GpuWeights>();
    weights->layer = layer;
    for (int first = 0; first < panels; first += most) {
        const int count = std::min(most, panels - first);
        const BlockRef block = gpu_.allocate(count * all + affine_bytes);
        size_t end = 0;
        const auto append = [&](const void* part, size_t panel_bytes) {
            const size_t start = std::exchange(end, end + count * panel_bytes);
            gpu_.queue.write(static_cast<const char*>(part) + first * panel_bytes, block, start,
                             end - start);
            return static_cast<int>(start / 16);
        };
        append(matrix.values, values);
        const int scales_at = append(matrix.scales, scales);
        const int bias_at = append(bias.data(), biases);
        gpu_.queue.write(affine.data(), block, end, affine_bytes);
        weights->shards.push_back(
            {block, first, count, scales_at, bias_at, static_cast<int>(end / 16)});
    }
    return weights;
}

void LinearOps::norm(Rows in, const Norm& norm, Rows out) {
    const std::vector<float> affine = affine_of(norm, in.width);
    const size_t bytes = affine.size() * sizeof(float);
    gpu_.queue.write(affine.data(), gpu_.at_least(affine_, bytes), 0, bytes);
    gpu_.queue.dispatch({Shader::norm,
                         {in.width, code_of(norm), 32, in.width / 4},
                         {block_of(in), affine_, block_of(out)},
                         {in_vec4(in), 0, in_vec4(out), bit_cast<int32_t>(norm.epsilon)},
                         1,
                         in.count,
                         static_cast<double>(in.size())});
}

void LinearOps::linear(Rows in, const Weights& handle, Epilogue epilogue, Rows out) {
    const auto& weights = static_cast<const GpuWeights&>(handle);
    const Matrix& m = weights.layer.matrix;
    const Norm& norm = weights.layer.norm;
    const Tuning& tuning = gpu_.settings.tuning;
    const auto epsilon = bit_cast<int32_t>(norm.epsilon);
    // linear_row takes the factor of an RMS norm out of the sum, which a bias does not allow.
    const bool few = in.count < kFewRows && !(norm.kind == NormKind::rms && norm.bias);

    const auto [shader, bits] = few ? Kernel{Shader::linear_row, 32} : many_rows(m, tuning);

    BlockRef input = block_of(in);
    int input_at = in_vec4(in);
    if (bits < 32 || (norm.gain && !few)) {
        const int stride = bits < 32 ? m.padded_cols * bits / 128 + 1 : m.cols / 4;
        const Shard& shard = weights.shards.front();
        gpu_.queue.dispatch(
            {Shader::norm,
             {m.cols, code_of(norm), bits, stride},
             {input, shard.block, gpu_.at_least(prepared_, size_t{16} * stride * in.count)},
             {input_at, shard.affine_at, 0, epsilon},
             1,
             in.count,
             static_cast<double>(in.size())});
        input = prepared_;
        input_at = 0;
    }

    const int tile_quartets = tuning.wide ? kWorkgroup : 16;
    for (const Shard& shard : weights.shards) {
        const int across = few ? row_quartets(shard.panels, tuning) : tile_quartets;
        const double products = static_cast<double>(in.size()) * shard.panels * kPanel;
        gpu_.queue.dispatch(
            {shader,
             {few ? m.cols : 0, bits_of(m.type), has_one_scale(m) ? 0 : m.group,
              static_cast<int>(epilogue), across, few ? code_of(norm) : 0},
             {input, shard.block, block_of(out)},
             {input_at, in_floats(out), in.count, m.cols, out.width, shard.first_panel,
              shard.panels, shard.scales_at, shard.bias_at, shard.affine_at, epsilon},
             ceil_div(shard.panels * 4, across),
             few ? in.count : ceil_div(in.count, kWorkgroup / across * kTileRows),
             in.count > 1 ? products : 0});
    }
}

}  // namespace vknn::vulkan
