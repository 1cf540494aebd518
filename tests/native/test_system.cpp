// The system calls of base/. This is a program of its own, which is also the child that it tests,
// so that it runs the same on every system.
#define DOCTEST_CONFIG_IMPLEMENT
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS
#include <doctest/doctest.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/child.h"
#include "base/error.h"
#include "base/files.h"
#include "base/library.h"
#include "base/mapping.h"
#include "base/streams.h"
#include "base/system.h"

namespace vknn::test {
namespace {

using Result = Child::Result;

constexpr int kPatience = 120;  // seconds
constexpr size_t kAll = std::string::npos;

std::string program;

// Does what the third word says.
int act_as_child(const std::vector<std::string>& words) {
    const std::string& role = words[2];
    const Output output;
    std::puts("noise, which must not reach the parent");
    std::fflush(stdout);
    if (role == "words") {
        for (size_t i = 3; i < words.size(); ++i) output.write(words[i] + "|");
    } else if (role == "variable") {
        const char* value = std::getenv(words[3].c_str());
        output.write(value ? value : "unset");
    } else if (role == "echo") {
        std::string bytes(std::stoul(words[3]), '\0');
        if (Input().bytes(bytes.data(), bytes.size())) output.write(bytes);
    } else if (role == "crash") {
        __builtin_trap();
    } else if (role == "sleep") {
        std::this_thread::sleep_for(std::chrono::seconds(2 * kPatience));
    }
    return 7;
}

std::string output_of(Child&& child) {
    std::string bytes;
    CHECK(child.read(bytes, kAll, kPatience) == Result::closed);
    return bytes;
}

std::string every_byte(size_t size) {
    std::string bytes(size, '\0');
    for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i % 257);
    return bytes + "\r\n\x1A\n";  // what a text stream would change
}

}  // namespace

TEST_CASE("a child gets its arguments as they are") {
    CHECK(output_of(Child({program, "--child", "words", "", "a b", "\"", R"(C:\a b\)", R"(\\"x)",
                           "*", "%PATH%", "é猫😀"})) == R"(|a b|"|C:\a b\|\\"x|*|%PATH%|é猫😀|)");
}

TEST_CASE("a child gets our variables, and those given in their place") {
    const std::vector<std::string> command = {program, "--child", "variable", "INHERITED"};
    CHECK(output_of(Child(command, {"INHERIT=no"})) == "yes");
    CHECK(output_of(Child(command, {"INHERITED=no"})) == "no");
}

TEST_CASE("more bytes than a pipe holds go to a child and back") {
    const std::string sent = every_byte(9 << 20);
    Child child({program, "--child", "echo", std::to_string(sent.size())});
    REQUIRE(child.write(sent, kPatience) == Result::done);
    std::string received;
    CHECK(child.read(received, 5, kPatience) == Result::done);
    CHECK(received.size() == 5);
    CHECK(child.read(received, sent.size(), kPatience) == Result::done);
    CHECK((received == sent));
}

TEST_CASE("a child's ending is named") {
    const auto ending_of = [](const std::vector<std::string>& command) {
        Child child(command);
        CHECK(child.write(every_byte(9 << 20), kPatience) == Result::closed);
        return child.ending();
    };
    CHECK(ending_of({program, "--child", "exit"}).text() == "exited with status 7");
    const Ending crash = ending_of({program, "--child", "crash"});
    CHECK(crash.text().rfind("crashed with ", 0) == 0);
    CHECK(!crash.is_from_outside());
    const Ending absent = ending_of({program + "-absent"});
    CHECK(absent.text() == "could not be started");
    CHECK(absent.is_from_outside());
}

TEST_CASE("no wait for a silent child is endless") {
    Child child({program, "--child", "sleep"});
    std::string bytes;
    CHECK(child.read(bytes, 1, 0) == Result::timed_out);
    CHECK(child.write(every_byte(9 << 20), 0) == Result::timed_out);
    CHECK_THROWS_AS(
        child.read(bytes, 1, kPatience, [] { throw Error(Fault::request, "cancelled"); }), Error);
}

TEST_CASE("a cache file is replaced whole, whatever its name") {
    for (const std::string& path : {std::string("é 猫😀"), std::string(240, 'x')}) {
        CHECK(!read_cache_file(path));
        write_cache_file(path, "first");
        write_cache_file(path, every_byte(40'000));
        CHECK((read_cache_file(path) == every_byte(40'000)));
        CHECK(Mapping::of_file(path).bytes().substr(0, 16) == checksum(every_byte(40'000)));
        std::fputs("0123456789abcdef\ndamaged", create_file(path).get());
        CHECK(!read_cache_file(path));
        remove_file(path);
        CHECK(!file_exists(path));
    }
}

TEST_CASE("a mapping shows what is written later, also after a release") {
    {
        const File file = create_file("growing");
        std::fputs("before", file.get());
        std::rewind(file.get());
        const Mapping mapping = Mapping::of_file("growing", Mapping::Writes::seen);
        CHECK(mapping.bytes() == "before");
        std::fputs("after!", file.get());
        std::fflush(file.get());
        CHECK(mapping.bytes() == "after!");
        mapping.release();
        CHECK(mapping.bytes() == "after!");
    }
    remove_file("growing");
}

TEST_CASE("what cannot be mapped or loaded says why") {
    CHECK_THROWS_WITH(Mapping::of_file("."), "it is not a regular file");
    CHECK_THROWS_WITH(Mapping::of_file("absent"), doctest::Contains("it cannot be opened: "));
    std::string problem;
    CHECK(load_symbol("absent-library", "entry", problem) == nullptr);
    CHECK(problem.find("absent-library") != std::string::npos);
}

TEST_CASE("zeroed memory can pass 4 GiB, and counts once it is touched") {
    const Mapping memory = Mapping::zeroed(size_t{5} << 30);
    CHECK(memory.bytes().back() == 0);
    std::memset(memory.data(), 1, 100 << 20);
    CHECK(peak_memory_bytes() >= 100 << 20);
    CHECK(peak_memory_bytes() < 1 << 30);
}

}  // namespace vknn::test

int main(int argc, char** argv) {
    const std::vector<std::string> words = vknn::start_up(argc, argv);
    if (words.size() > 2 && words[1] == "--child") return vknn::test::act_as_child(words);
    vknn::test::program = words[0];
    return doctest::Context(argc, argv).run();
}
