// Buffers for intermediate results.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "backend/backend.h"

namespace vknn {

// Grows to the most rows that it is asked for. Growing discards its values, and ends earlier views.
class ScratchTensor {
public:
    ScratchTensor(Backend& backend, int count, int width)
        : backend_(backend), width_(width), tensor_(std::in_place, backend, count, width) {}

    size_t size() const { return tensor_ ? tensor_->all().size() : 0; }
    Rows first(int count) { return shaped(count, width_); }
    Rows shaped(int count, int width) {
        if (!tensor_ || size() < static_cast<size_t>(count) * width)
            tensor_.emplace(backend_, count, width);
        return {tensor_->all().buffer, count, width, 0};
    }

private:
    Backend& backend_;
    int width_;
    std::optional<Tensor> tensor_;  // so that the old one is freed before the new one is made
};

// Layers run one after the other, so they share their buffers by name.
class Scratch {
public:
    Scratch(Backend& backend, int rows) : backend_(backend), rows_(rows) {}

    ScratchTensor& get(const std::string& name, int width) {
        return tensors_.try_emplace({name, width}, backend_, rows_, width).first->second;
    }

    // Rows in the largest buffer, for use while no mixer runs. They last until the next call.
    Rows borrow(int count, int width) {
        const auto is_smaller = [](const auto& a, const auto& b) {
            return a.second.size() < b.second.size();
        };
        return std::max_element(tensors_.begin(), tensors_.end(), is_smaller)
            ->second.shaped(count, width);
    }

private:
    Backend& backend_;
    int rows_;
    std::map<std::pair<std::string, int>, ScratchTensor> tensors_;
};

}  // namespace vknn
