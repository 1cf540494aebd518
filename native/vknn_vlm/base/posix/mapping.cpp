#include "base/mapping.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <new>

#include "base/error.h"
#include "base/files.h"

namespace vknn {

namespace {

int64_t size_of(int descriptor) {
    struct stat info = {};
    if (fstat(descriptor, &info) != 0)
        throw Error(Fault::model, "it cannot be opened: ", std::strerror(errno));
    if (!S_ISREG(info.st_mode)) throw Error(Fault::model, "it is not a regular file");
    if (info.st_size == 0) throw Error(Fault::model, "it is empty");
    return info.st_size;
}

void* map(int descriptor, int64_t offset, size_t size, Mapping::Writes writes) {
    const int sharing = writes == Mapping::Writes::seen ? MAP_SHARED : MAP_PRIVATE;
    void* data = mmap(nullptr, size, PROT_READ, sharing, descriptor, offset);
    if (data == MAP_FAILED) {
        throw Error(Fault::model, "it cannot be mapped: ", std::strerror(errno));
    }
#ifdef MADV_HUGEPAGE
    // Where the file system can, what it reads from the disk then takes few TLB entries.
    if (writes == Mapping::Writes::unexpected) madvise(data, size, MADV_HUGEPAGE);
#endif
    return data;
}

}  // namespace

Mapping Mapping::of_file(const std::string& path, Writes writes) {
    const File file = open_file(path);
    if (!file) throw Error(Fault::model, "it cannot be opened: ", std::strerror(errno));
    const auto size = static_cast<size_t>(size_of(fileno(file.get())));
    return {map(fileno(file.get()), 0, size, writes), size};
}

Mapping Mapping::of_descriptor(int descriptor, int64_t offset, int64_t size) {
    if (const int64_t whole = size_of(descriptor);
        offset < 0 || size <= 0 || size > whole - offset) {
        throw Error(Fault::model, size, " bytes at ", offset, " are not within its file of ", whole,
                    "; check the offset and the size");
    }
    const int64_t skipped = offset % sysconf(_SC_PAGESIZE);
    const auto mapped = static_cast<size_t>(skipped + size);
    return {map(descriptor, offset - skipped, mapped, Writes::unexpected), mapped,
            static_cast<size_t>(skipped)};
}

Mapping Mapping::zeroed(size_t size) {
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
    return {data, size};
}

void Mapping::release() const { madvise(data_, size_, MADV_DONTNEED); }

void Mapping::expect_sparse_reads([[maybe_unused]] const void* from,
                                  [[maybe_unused]] size_t size) const {
#ifdef MADV_NOHUGEPAGE
    const size_t offset = static_cast<const char*>(from) - static_cast<char*>(data_);
    const size_t skipped = offset % sysconf(_SC_PAGESIZE);
    madvise(static_cast<char*>(data_) + offset - skipped, skipped + size, MADV_NOHUGEPAGE);
#endif
}

Mapping::~Mapping() {
    if (data_) munmap(data_, size_);
}

}  // namespace vknn
