// Checked access to a vlmhost model file, as docs/model-file.md describes it.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backend/matrix.h"
#include "base/mapping.h"
#include "model/gguf.h"

namespace vknn {

// Every accessor throws unless the file has exactly what is asked for.
class ModelFile {
public:
    // `bytes` must outlive this object and all that is loaded from it.
    explicit ModelFile(std::string_view bytes);
    explicit ModelFile(const Mapping& mapping) : ModelFile(mapping.bytes()) { mapping_ = &mapping; }

    // Drops the file's pages from this process. They are mapped in again when they are next read.
    void release() const {
        if (mapping_) mapping_->release();
    }

    void expect_sparse_reads(const Matrix& matrix) const {
        if (mapping_)
            mapping_->expect_sparse_reads(matrix.values,
                                          bytes_per_panel(matrix) * panel_count(matrix));
    }

    bool has_value(const std::string& key) const { return gguf_.metadata.count(key) != 0; }
    int integer(const std::string& key, int low, int high, int multiple_of = 1) const;
    int integer_or_zero(const std::string& key, int high, int multiple_of = 1) const {
        return has_value(key) ? integer(key, 0, high, multiple_of) : 0;
    }
    std::vector<int> integers(const std::string& key, int low, int high) const;
    float positive(const std::string& key) const;
    std::string_view text(const std::string& key) const;
    // The index of the key's value among `names`.
    int choice(const std::string& key, const std::vector<std::string_view>& names) const;

    bool has_tensor(const std::string& name) const { return gguf_.tensors.count(name) != 0; }
    const float* floats(const std::string& name, const std::vector<int64_t>& shape) const;
    std::string_view bytes(const std::string& name) const;
    // The values and the number of rows of a table that is so wide. One that is absent has none.
    std::pair<const int32_t*, size_t> integer_rows(const std::string& name, int64_t width) const;
    // A matrix is NAME.weight or NAME.nibbles, with NAME.scales if it is quantised.
    bool has_matrix(const std::string& name) const {
        return has_tensor(name + ".weight") || has_tensor(name + ".nibbles");
    }
    int64_t panels(const std::string& name) const;  // of a quantised matrix
    Matrix matrix(const std::string& name, int rows, int cols) const;

private:
    template <class T>
    const T& value(const std::string& key) const;
    const TensorView& tensor(const std::string& name) const;
    const void* data(const std::string& name, TensorType type,
                     const std::vector<int64_t>& shape) const;

    Gguf gguf_;
    const Mapping* mapping_ = nullptr;
};

}  // namespace vknn
