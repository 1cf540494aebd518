#include "base/files.h"

#include <array>
#include <cstdint>

#include "base/error.h"
#include "base/system.h"

namespace vknn {
namespace {

bool write_file(const std::string& path, std::string_view bytes) {
    const File file = create_file(path);
    return file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
           std::fflush(file.get()) == 0;
}

}  // namespace

std::string read_all(std::FILE* file, size_t limit) {
    std::string bytes;
    std::array<char, 1 << 14> part = {};
    while (file && bytes.size() < limit && !std::feof(file) && !std::ferror(file))
        bytes.append(part.data(), std::fread(part.data(), 1, part.size(), file));
    return bytes;
}

std::string checksum(std::string_view bytes) {
    uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
    for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
    std::string digits;
    for (int shift = 60; shift >= 0; shift -= 4) digits += "0123456789abcdef"[(hash >> shift) & 15];
    return digits;
}

void write_cache_file(const std::string& path, std::string_view content) {
    const std::string partial = concat(path, ".", process_id());
    if (write_file(partial, concat(checksum(content), "\n", content))) replace_file(partial, path);
    remove_file(partial);
}

std::optional<std::string> read_cache_file(const std::string& path) {
    const std::string bytes = read_all(open_file(path).get());
    const size_t newline = bytes.find('\n');
    if (newline == std::string::npos) return std::nullopt;
    std::string content = bytes.substr(newline + 1);
    if (checksum(content) != bytes.substr(0, newline)) return std::nullopt;
    return content;
}

}  // namespace vknn
