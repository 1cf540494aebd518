#include "model/stack.h"

#include <algorithm>
#include <map>
#include <string>

#include "model/attention.h"
#include "model/gated_delta.h"

namespace vknn {
namespace {

std::unique_ptr<TokenMixer> make_mixer(LayerKind kind, const LayerSetup& setup) {
    switch (kind) {
        case LayerKind::attention: return make_attention(setup);
        case LayerKind::gated_delta: return make_gated_delta(setup);
    }
    return nullptr;
}

}  // namespace

// Each norm is fused into the linear layer that follows it, and each residual into the one before.
Rows Stack::forward(const Batch& batch, const CancelCheck& check_cancel) {
    const Rows outputs = batch.x.last(batch.outputs);
    for (const Layer& layer : layers_) {
        check_cancel();
        const Rows x = &layer == &layers_.back() ? outputs : batch.x;
        const int chunk = std::min(x.count, max_mlp_rows_);

        if (config_.parallel) backend_.linear(x, *layer.mlp_in, config_.activation, hidden(chunk));
        layer.mixer->forward(batch, x);
        for (int begin = 0; begin < x.count; begin += chunk) {
            const Rows part = x.slice(begin, std::min(begin + chunk, x.count));
            const Rows inner = hidden(part.count);
            if (!config_.parallel) backend_.linear(part, *layer.mlp_in, config_.activation, inner);
            backend_.linear(inner, *layer.mlp_out, Epilogue::add, part);
        }
        if (batch.after_layer) batch.after_layer(static_cast<int>(&layer - layers_.data()));
    }
    return outputs;
}

Stack::Stack(Backend& backend, const ModelFile& file, const StackConfig& config,
             StackOptions options)
    : backend_(backend), config_(config), scratch_(backend, options.rows) {
    const StackConfig& c = config_;
    // A tower's widest buffer, which a CPU needs only a part of at a time. A GPU wants all rows.
    if (!options.causal && !c.parallel && !backend.copies_weights()) max_mlp_rows_ = 192;
    const int mlp_in_rows = c.activation == Epilogue::swiglu ? 2 * c.mlp_width : c.mlp_width;
    for (const LayerKind kind : c.layers) {
        const int index = static_cast<int>(layers_.size());
        const WeightLoader load = WeightLoader(backend, file, c).under(std::to_string(index));
        layers_.push_back({
            make_mixer(kind, {backend, c, options, index, load, scratch_}),
            load.linear("mlp_in", mlp_in_rows, c.width,
                        load.norm(c.parallel ? "attention_norm" : "mlp_norm")),
            load.linear("mlp_out", c.width, c.mlp_width),
        });
    }
    // Only now, when the tensors' shapes have confirmed the width that the metadata claims.
    if (c.parallel) parallel_hidden_.emplace(backend, options.rows, c.mlp_width);
    hidden(std::min(options.rows, max_mlp_rows_));
}

Rows Stack::hidden(int count) {
    return parallel_hidden_ ? parallel_hidden_->first(count) : spare_rows(count, config_.mlp_width);
}

StackState Stack::make_state(int capacity) const {
    std::vector<std::shared_ptr<LayerState>> states;
    states.reserve(layers_.size());
    for (const Layer& layer : layers_) states.push_back(layer.mixer->make_state(capacity));
    return StackState(std::move(states));
}

StackState Stack::make_single_pass_state(int capacity) const {
    std::map<LayerKind, std::shared_ptr<LayerState>> by_kind;
    std::vector<std::shared_ptr<LayerState>> states;
    for (size_t i = 0; i < layers_.size(); ++i) {
        std::shared_ptr<LayerState>& shared = by_kind[config_.layers[i]];
        if (!shared) shared = layers_[i].mixer->make_state(capacity);
        states.push_back(shared);
    }
    return StackState(std::move(states));
}

}  // namespace vknn
