// The pre-norm transformer layers that both the vision tower and the decoder consist of.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/mixer.h"

namespace vknn {

class Stack {
public:
    Stack(Backend& backend, const ModelFile& file, const StackConfig& config, StackOptions options);

    // For a sequence of up to `capacity` tokens.
    StackState make_state(int capacity) const;

    // For a sequence that goes through in one forward pass. Nothing has to outlast a layer then, so
    // the layers of a kind share their memory.
    StackState make_single_pass_state(int capacity) const;

    // Runs every layer, and returns the batch's output rows. Calls `check_cancel` before each.
    Rows forward(const Batch& batch, const CancelCheck& check_cancel);

    // Memory that only a forward pass needs. The next call, of this or of `forward`, overwrites it.
    Rows spare_rows(int count, int width) { return scratch_.borrow(count, width); }

private:
    struct Layer {
        std::unique_ptr<TokenMixer> mixer;
        std::unique_ptr<Weights> mlp_in, mlp_out;
    };

    Rows hidden(int count);  // the MLP's

    Backend& backend_;
    StackConfig config_;
    int max_mlp_rows_ = INT32_MAX;
    Scratch scratch_;
    std::optional<ScratchTensor> parallel_hidden_;  // which has to outlast the mixer
    std::vector<Layer> layers_;
};

}  // namespace vknn
