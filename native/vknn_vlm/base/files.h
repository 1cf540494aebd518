// Files by their UTF-8 paths, which the standard library does not understand on Windows.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace vknn {

// A path as the system's own calls take it.
#ifdef _WIN32
using PathChar = wchar_t;
#else
using PathChar = char;
#endif
std::basic_string<PathChar> native_path(const std::string& path);

struct FileCloser {
    void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

// Both are binary, and null on failure.
File open_file(const std::string& path);
File create_file(const std::string& path);

// The rest of a file, as far as it can be read, and little more than `limit` bytes of it.
std::string read_all(std::FILE* file, size_t limit = SIZE_MAX);

inline bool file_exists(const std::string& path) { return open_file(path) != nullptr; }
void remove_file(const std::string& path);

// Renames `from`, in place of any file at `to`. Returns why that failed, if it did.
std::optional<std::string> replace_file(const std::string& from, const std::string& to);

// Cache files are small, and kept between runs. Each can be made again, so failures are ignored.

// 16 hexadecimal digits.
std::string checksum(std::string_view bytes);

// Writes a checksum and then the content, and puts the file in place atomically.
void write_cache_file(const std::string& path, std::string_view content);

// What write_cache_file wrote. Empty if the file is missing or damaged.
std::optional<std::string> read_cache_file(const std::string& path);

}  // namespace vknn
