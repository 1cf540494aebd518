#include "cpu/dispatch.h"

#ifdef VKNN_X86
#include <cpuid.h>
#endif

#include <cstdint>
#include <cstdlib>
#include <string>

#include "base/error.h"
#include "base/parse.h"
#include "base/system.h"

namespace vknn::cpu {
namespace {

constexpr uint32_t kOsxsave = 1U << 27;

bool has_all(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

#ifdef VKNN_X86
// Not __builtin_cpu_supports, which needs a table from libgcc that Zig does not link.
X86Features read_x86_features() {
    X86Features features;
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned edx = 0;
    __get_cpuid(1, &eax, &ebx, &features.leaf1_ecx, &edx);
    __get_cpuid_count(7, 0, &eax, &features.leaf7_ebx, &features.leaf7_ecx, &edx);
    // xgetbv is an illegal instruction unless the operating system has enabled it.
    if ((features.leaf1_ecx & kOsxsave) != 0) {
        asm volatile("xgetbv" : "=a"(features.xcr0), "=d"(edx) : "c"(0));
    }
    return features;
}
#endif

#ifdef VKNN_ARM
Kernels with_sme2(Kernels kernels) {
    kernels.name = "sme2";
    kernels.matrix_unit = kSme2Kernels;
    return kernels;
}
#endif

}  // namespace

bool X86Features::runs_avx2() const {
    constexpr uint32_t kFmaAvxF16c = 1U << 12 | 1U << 28 | 1U << 29;
    constexpr uint32_t kAvx2 = 1U << 5;
    constexpr uint32_t kXmmYmmState = 0x06;
    return has_all(leaf1_ecx, kOsxsave | kFmaAvxF16c) && has_all(leaf7_ebx, kAvx2) &&
           has_all(xcr0, kXmmYmmState);
}

bool X86Features::runs_avx512_vnni() const {
    constexpr uint32_t kFDqBwVl = 1U << 16 | 1U << 17 | 1U << 30 | 1U << 31;
    constexpr uint32_t kVnni = 1U << 11;
    constexpr uint32_t kOpmaskZmmState = 0xE0;
    return runs_avx2() && has_all(leaf7_ebx, kFDqBwVl) && has_all(leaf7_ecx, kVnni) &&
           has_all(xcr0, kOpmaskZmmState);
}

std::vector<const Kernels*> supported_kernels() {
    std::vector<const Kernels*> sets;
#ifdef VKNN_X86
    const X86Features features = read_x86_features();
    if (features.runs_avx512_vnni()) sets.push_back(&kAvx512Kernels);
    if (features.runs_avx2()) sets.push_back(&kAvx2Kernels);
#elif defined(VKNN_ARM)
    if (has_dotprod() && has_i8mm()) {
        static const Kernels sme2 = with_sme2(kI8mmKernels);
        if (sme2.matrix_unit && has_sme2()) sets.push_back(&sme2);
        sets.push_back(&kI8mmKernels);
    }
    if (has_dotprod()) sets.push_back(&kDotprodKernels);
    sets.push_back(&kNeonKernels);
#endif
    sets.push_back(&kPortableKernels);
    return sets;
}

const Kernels& choose_kernels() {
    const char* variable = std::getenv("VKNN_ISA");
    const std::string wanted = variable ? variable : "";
    std::string names;
    for (const Kernels* kernels : supported_kernels()) {
        if (wanted.empty() || wanted == kernels->name) return *kernels;
        names += concat(" ", kernels->name);
    }
    throw Error(Fault::usage, "VKNN_ISA is ", excerpt(wanted), ", but this CPU runs only:", names);
}

}  // namespace vknn::cpu
