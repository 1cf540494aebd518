#include "base/mapping.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <new>

#include "base/error.h"
#include "base/files.h"

namespace vknn {

Mapping Mapping::of_file(const std::string& path, Writes writes) {
    const File file = open_file(path);
    struct stat info = {};
    if (!file || fstat(fileno(file.get()), &info) != 0) {
        throw Error(Fault::model, "it cannot be opened: ", std::strerror(errno));
    }
    if (!S_ISREG(info.st_mode)) throw Error(Fault::model, "it is not a regular file");
    if (info.st_size == 0) throw Error(Fault::model, "it is empty");
    const auto size = static_cast<size_t>(info.st_size);
    const int sharing = writes == Writes::seen ? MAP_SHARED : MAP_PRIVATE;
    void* data = mmap(nullptr, size, PROT_READ, sharing, fileno(file.get()), 0);
    if (data == MAP_FAILED) {
        throw Error(Fault::model, "it cannot be mapped: ", std::strerror(errno));
    }
#ifdef MADV_HUGEPAGE
    // Where the file system can, what it reads from the disk then takes few TLB entries.
    if (writes == Writes::unexpected) madvise(data, size, MADV_HUGEPAGE);
#endif
    return {data, size};
}

Mapping Mapping::zeroed(size_t size) {
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
    return {data, size};
}

void Mapping::release() const { madvise(data_, size_, MADV_DONTNEED); }

Mapping::~Mapping() { munmap(data_, size_); }

}  // namespace vknn
