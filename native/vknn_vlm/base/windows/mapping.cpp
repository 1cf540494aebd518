#include "base/mapping.h"

#include <new>

#include "base/error.h"
#include "base/files.h"
#include "base/windows/win32.h"

namespace vknn {
namespace {

// Others may go on writing the file, as the converter does while we calibrate it.
win32::Handle open_shared(const std::string& path) {
    const std::wstring name = native_path(path);
    HANDLE file = CreateFileW(name.c_str(), GENERIC_READ,
                              FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);  // folders too
    if (file == INVALID_HANDLE_VALUE) {
        throw Error(Fault::model, "it cannot be opened: ", win32::last_error());
    }
    return win32::Handle(file);
}

}  // namespace

// A view of a local file is the system's cache of it, so later writes are always seen.
Mapping Mapping::of_file(const std::string& path, Writes /*writes*/) {
    const win32::Handle file = open_shared(path);
    BY_HANDLE_FILE_INFORMATION info = {};
    if (GetFileType(file.get()) != FILE_TYPE_DISK ||
        !GetFileInformationByHandle(file.get(), &info) ||
        (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
        throw Error(Fault::model, "it is not a regular file");
    }
    const size_t size = size_t{info.nFileSizeHigh} << 32 | info.nFileSizeLow;
    if (size == 0) throw Error(Fault::model, "it is empty");
    const win32::Handle section(
        CreateFileMappingW(file.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
    void* data = section ? MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, size) : nullptr;
    if (!data) throw Error(Fault::model, "it cannot be mapped: ", win32::last_error());
    return {data, size};
}

// A descriptor means something only to the C library that made it.
Mapping Mapping::of_descriptor(int /*descriptor*/, int64_t /*offset*/, int64_t /*size*/) {
    throw Error(Fault::request,
                "a model cannot be opened by its descriptor on Windows; use its path");
}

// A view too, so that both kinds are freed alike. It counts against the limit of memory and page
// file together at once, but takes memory only as it is touched.
Mapping Mapping::zeroed(size_t size) {
    const win32::Handle section(CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE,
                                                   size >> 32, static_cast<DWORD>(size), nullptr));
    void* data = section ? MapViewOfFile(section.get(), FILE_MAP_WRITE, 0, 0, size) : nullptr;
    if (!data) throw std::bad_alloc();
    return {data, size};
}

// Unlocking pages that are not locked takes them out of the working set.
void Mapping::release() const { VirtualUnlock(data_, size_); }

void Mapping::expect_sparse_reads(const void* /*from*/, size_t /*size*/) const {}

Mapping::~Mapping() {
    if (data_) UnmapViewOfFile(data_);
}

}  // namespace vknn
