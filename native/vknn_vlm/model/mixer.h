// The half of a layer in which tokens see each other. It is all that differs between layer kinds.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "model/loader.h"
#include "model/scratch.h"
#include "model/state.h"

namespace vknn {

// A tree of continuations goes through one pass as segments of one sequence, in depth-first order.
// A KV cache needs nothing for that, since each branch overwrites the one before. A recurrent layer
// keeps its state where the first branch starts, and returns to it for each later one.
enum class Branch : uint8_t { only, first, later };

// Consecutive rows of a batch that belong to one sequence.
struct Segment {
    int rows;
    int slot;  // of its first row; `state` holds that many earlier tokens
    StackState* state;
    // Rising lengths that the sequence is likely to come back to. A recurrent layer takes a
    // snapshot of its state as it passes each.
    std::vector<int> snapshots = {};
    Branch branch = Branch::only;
    int draft_rows = 0;  // its last ones, which may have to be taken back
};

// The input of one forward pass.
struct Batch {
    Rows x;       // the residual stream, updated in place
    Rows angles;  // for RoPE, one row for each of x; empty for none
    std::vector<Segment> segments;
    // How many of the last rows the final layer computes; generating needs only one. They must
    // include a row of every segment.
    int outputs;
    std::function<void(int)> after_layer = nullptr;  // gets each layer's index, for DeepStack
};

struct StackOptions {
    int rows;  // of a usual batch, for which memory is reserved
    bool causal;
    CacheType cache;
};

// What the constructor of a mixer gets.
struct LayerSetup {
    Backend& backend;
    const StackConfig& config;
    StackOptions options;
    int index;
    WeightLoader load;
    Scratch& scratch;
};

class TokenMixer {
public:
    virtual ~TokenMixer() = default;

    // For a sequence of up to `capacity` tokens.
    virtual std::unique_ptr<LayerState> make_state(int capacity) const = 0;

    // Takes all of batch.x into the segments' states, and adds its result for the rows `out` to
    // them. `out` is the end of batch.x. A segment at slot 0 starts afresh, whatever its state
    // held.
    virtual void forward(const Batch& batch, Rows out) const = 0;
};

}  // namespace vknn
