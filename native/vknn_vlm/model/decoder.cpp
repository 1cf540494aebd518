#include "model/decoder.h"

#include <algorithm>
#include <functional>

#include "model/cache_type.h"

namespace vknn {
namespace {

// A key in 8 bits has one scale. QK-norm's gains, or a bias, can make a few of its channels so
// large that the others would round to nothing.
CacheType decoder_cache_type(const ModelFile& file, const StackConfig& config, WeightType weights,
                             Precision precision) {
    const CacheType type = cache_type(precision, weights);
    const bool has_outliers = config.qk_norm || file.has_tensor("decoder.0.qkv.bias");
    return type == CacheType::q8 && has_outliers ? CacheType::f16 : type;
}

}  // namespace

Decoder::Decoder(Backend& backend, const ModelFile& file, Precision precision, int max_rows)
    : backend_(backend),
      config_(read_decoder_config(file)),
      embedding_(file.matrix("decoder.embedding", config_.vocabulary, config_.stack.width)),
      rope_(backend, file, "decoder", config_.rotary_width, max_rows),
      stack_(backend, file, config_.stack,
             {max_rows, /*causal=*/true,
              decoder_cache_type(file, config_.stack, embedding_.type, precision)}),
      x_(backend, max_rows, config_.stack.width),
      head_(backend, file, config_) {
    if (file.has_matrix("decoder.output")) file.expect_sparse_reads(embedding_);
}

Rows Decoder::forward(const Input& input, int outputs, const CancelCheck& check_cancel) {
    const Rows x = x_.first(static_cast<int>(input.positions.size()));
    backend_.begin_pass(input.positions.size() == input.segments.size());
    backend_.write(input.embeddings.data(), x);
    // On the host: a few additions in a picture's prefill are not worth an operation.
    const auto add_deepstack = [&](size_t layer) {
        if (layer >= input.deepstack.size()) return;
        std::vector<float> sums = fetch(backend_, x);
        std::transform(sums.begin(), sums.end(), input.deepstack[layer].begin(), sums.begin(),
                       std::plus<>());
        backend_.write(sums.data(), x);
    };
    return stack_.forward(
        {x, rope_.angles(input.positions), input.segments, outputs, add_deepstack}, check_cancel);
}

}  // namespace vknn
