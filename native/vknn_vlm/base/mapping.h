#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace vknn {

// Page-aligned memory that costs nothing until it is touched.
class Mapping {
public:
    // Whether what another process writes to the file later must show in the mapping. That needs a
    // shared mapping, which some FUSE file systems refuse.
    enum class Writes : uint8_t { unexpected, seen };

    static Mapping of_file(const std::string& path,
                           Writes writes = Writes::unexpected);                  // read-only
    static Mapping of_descriptor(int descriptor, int64_t offset, int64_t size);  // read-only
    static Mapping zeroed(size_t size);

    Mapping(Mapping&& other) noexcept
        : data_(std::exchange(other.data_, nullptr)),
          size_(other.size_),
          skipped_(other.skipped_) {}
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping();

    void* data() const { return data_; }
    std::string_view bytes() const {
        return {static_cast<const char*>(data_) + skipped_, size_ - skipped_};
    }

    // For a file: drops the pages that have been read.
    void release() const;
    // For a file: little of this part will be read, so it is not to be mapped in huge pages.
    void expect_sparse_reads(const void* from, size_t size) const;

private:
    Mapping(void* data, size_t size, size_t skipped = 0)
        : data_(data), size_(size), skipped_(skipped) {}

    void* data_;
    size_t size_;
    size_t skipped_;  // a part of a file is mapped from the start of its first page
};

}  // namespace vknn
