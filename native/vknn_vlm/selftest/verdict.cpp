#include "selftest/verdict.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/files.h"

namespace vknn::selftest {
namespace {

// The file's first line. An empty line precedes each verdict. A file in any other format is
// ignored, which only costs a new self-test. So raise the number when the way of timing changes.
constexpr std::string_view kFormat = "verdicts 2";
constexpr size_t kMaxVerdicts = 64;

}  // namespace

std::string Verdict::text() const {
    std::string lines;
    for (const auto& [key, value] : fields) lines += concat(key, " ", value, "\n");
    return lines;
}

std::string Verdict::get(const std::string& key) const {
    const auto found = fields.find(key);
    return found == fields.end() ? "" : found->second;
}

vulkan::KernelSet Verdict::kernels() const {
    if (get("kernels").empty()) return {};
    return vulkan::kernel_set_named(get("kernels"), get("row"));
}

std::optional<Verdict> VerdictStore::find(const Fields& wanted) const {
    for (const Verdict& verdict : load()) {
        const Fields& has = verdict.fields;
        if (std::includes(has.begin(), has.end(), wanted.begin(), wanted.end())) return verdict;
    }
    return std::nullopt;
}

// The newest first.
std::vector<Verdict> VerdictStore::load() const {
    std::istringstream lines(read_cache_file(path_).value_or(""));
    std::string line;
    if (!std::getline(lines, line) || line != kFormat) return {};
    std::vector<Verdict> verdicts;
    while (std::getline(lines, line)) {
        if (line.empty() || verdicts.empty()) verdicts.emplace_back();
        if (const size_t space = line.find(' '); space != std::string::npos) {
            verdicts.back().fields[line.substr(0, space)] = line.substr(space + 1);
        }
    }
    return verdicts;
}

void VerdictStore::save(const Verdict& newest, std::vector<Verdict> older) const {
    if (path_.empty() || !newest.get("interrupted").empty()) return;
    older.resize(std::min(older.size(), kMaxVerdicts - 1));
    std::string text = concat(kFormat, "\n\n", newest.text());
    for (const Verdict& verdict : older) text += "\n" + verdict.text();
    write_cache_file(path_, text);
}

}  // namespace vknn::selftest
