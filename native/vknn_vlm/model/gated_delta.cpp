#include "model/gated_delta.h"

#include <cmath>
#include <map>
#include <vector>

#include "model/recurrent_state.h"

namespace vknn {
namespace {

constexpr float kL2Epsilon = 1e-6F;
constexpr int kHistoryRows = kConvTaps - 1;

// Queries and keys get a length of 1, and queries are then divided by the root of their size. That
// is RMSNorm with these gains.
std::vector<float> l2_gains(const DeltaShape& shape) {
    const auto size = static_cast<float>(shape.key_size);
    std::vector<float> gains(shape.key_width(), 1 / size);
    gains.insert(gains.end(), shape.key_width(), 1 / std::sqrt(size));
    return gains;
}

class GatedDelta : public TokenMixer {
public:
    explicit GatedDelta(const LayerSetup& setup)
        : GatedDelta(setup, setup.load, setup.load.norm("attention_norm"), setup.config.width) {}

    std::unique_ptr<LayerState> make_state(int /*capacity*/) const override {
        return std::make_unique<RecurrentState>(
            backend_, kHistoryRows * shape_.qkv_width() + shape_.key_size * shape_.out_width());
    }

    void forward(const Batch& batch, Rows out) const override {
        const Rows x = batch.x;
        backend_.linear(x, *qkv_weights_, Epilogue::store, qkv_.first(x.count));
        backend_.linear(x, *gate_weights_, Epilogue::store, gates_.first(x.count));
        const Rows result = mixed_.first(x.count).last(out.count);
        int row = 0;
        std::map<int, std::vector<float>> forks;  // by slot
        for (const Segment& segment : batch.segments) {
            auto& state = static_cast<RecurrentState&>(segment.state->layer(index_));
            if (segment.branch == Branch::first) forks[segment.slot] = state.values();
            if (segment.branch == Branch::later)
                state.set_values(forks.at(segment.slot), segment.slot);
            mix_segment(segment, state, row);
            row += segment.rows;
        }
        backend_.head_norm(result.reshaped(shape_.value_size), out_gain_.all(), epsilon_);
        backend_.linear(out, *z_weights_, Epilogue::silu_gate, result);
        backend_.linear(result, *out_weights_, Epilogue::add, out);
    }

private:
    GatedDelta(const LayerSetup& setup, const WeightLoader& load, const Norm& norm, int width)
        : backend_(setup.backend),
          index_(setup.index),
          epsilon_(setup.config.norm_epsilon),
          shape_(setup.config.delta),
          qkv_weights_(load.linear("delta_qkv", shape_.qkv_width(), width, norm)),
          gate_weights_(load.linear("delta_gates", 2 * shape_.value_heads, width, norm)),
          z_weights_(load.linear("delta_z", shape_.out_width(), width, norm)),
          out_weights_(load.linear("delta_out", width, shape_.out_width())),
          taps_(backend_, load.floats("delta_conv", {kConvTaps, shape_.qkv_width()}),
                shape_.qkv_width()),
          qk_gains_(backend_, l2_gains(shape_), shape_.key_size),
          decay_(backend_, load.floats("delta_decay", {shape_.value_heads}), shape_.value_heads),
          out_gain_(backend_, load.floats("delta_norm.weight", {shape_.value_size}),
                    shape_.value_size),
          qkv_(setup.scratch.get("qkv", shape_.qkv_width())),
          gates_(setup.scratch.get("gates", 2 * shape_.value_heads)),
          mixed_(setup.scratch.get("attended", shape_.out_width())) {}

    // Only the recurrence stops for a snapshot. The GEMMs around it take the batch whole.
    void mix_segment(const Segment& segment, RecurrentState& state, int first_row) const {
        const int end = segment.slot + segment.rows;
        int length = segment.slot;
        const auto advance_to = [&](int new_length) {
            const int row = first_row + length - segment.slot;
            state.advance(length, new_length,
                          [&](Rows values) { mix(row, row + new_length - length, values); });
            length = new_length;
        };
        for (const int stop : segment.snapshots) {
            if (stop < length || stop >= end) continue;
            if (stop > length) advance_to(stop);
            state.take_snapshot();
        }
        if (segment.draft_rows > 0) {
            if (end - segment.draft_rows > length) advance_to(end - segment.draft_rows);
            state.take_draft_snapshot();
        }
        advance_to(end);
    }

    // `state` is the convolution's history, and then the memory.
    void mix(int begin, int end, Rows state) const {
        const Rows history = {state.buffer, kHistoryRows, shape_.qkv_width(), state.offset};
        const Rows memory = {state.buffer, shape_.key_size, shape_.out_width(),
                             state.offset + history.size()};
        const auto part = [&](ScratchTensor& tensor) {
            return tensor.first(end).slice(begin, end);
        };
        const Rows qkv = part(qkv_);
        backend_.causal_conv(qkv, taps_.all(), history);
        backend_.head_norm(qkv, qk_gains_.all(), kL2Epsilon / static_cast<float>(shape_.key_size));
        backend_.delta_rule(shape_, {qkv, part(gates_), decay_.all(), memory, part(mixed_)});
    }

    Backend& backend_;
    int index_;
    float epsilon_;
    DeltaShape shape_;
    std::unique_ptr<Weights> qkv_weights_, gate_weights_, z_weights_, out_weights_;
    Tensor taps_, qk_gains_, decay_, out_gain_;
    ScratchTensor& qkv_;
    ScratchTensor& gates_;
    ScratchTensor& mixed_;
};

}  // namespace

std::unique_ptr<TokenMixer> make_gated_delta(const LayerSetup& setup) {
    return std::make_unique<GatedDelta>(setup);
}

}  // namespace vknn
