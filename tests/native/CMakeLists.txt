cmake_minimum_required(VERSION 3.22)
project(vknn_tests CXX)

option(VKNN_EMULATE_AVX512 "Also test the AVX-512 kernels through SIMDe" ON)
option(VKNN_FUZZ "Build the libFuzzer harnesses instead of the tests; needs clang" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Werror)
set(runner ${CMAKE_CURRENT_SOURCE_DIR}/../../native/vknn_vlm)
add_subdirectory(${runner} runner)

if(VKNN_FUZZ)
  foreach(name fuzz_command fuzz_model fuzz_picture fuzz_prompting)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE vknn -fsanitize=fuzzer)
  endforeach()
  return()
endif()

add_executable(vknn_tests
  ${runner}/cpu/reference.cpp
  harness.cpp
  test_argmax.cpp
  test_attention.cpp
  test_base.cpp
  test_batching.cpp
  test_causal_conv.cpp
  test_cores.cpp
  test_delta_rule.cpp
  test_engine.cpp
  test_images.cpp
  test_int8_cache.cpp
  test_linear.cpp
  test_norm.cpp
  test_protocol.cpp
  test_recurrent_state.cpp
  test_repeatable.cpp
  test_sampler.cpp
  test_scoring.cpp
  test_speculation.cpp)
target_link_libraries(vknn_tests PRIVATE vknn)
target_compile_definitions(vknn_tests PRIVATE VKNN_STORED="${CMAKE_CURRENT_SOURCE_DIR}/../stored")

# A copy of the header, because a cross-compiler must not see the rest of its folder.
find_file(DOCTEST_HEADER doctest/doctest.h PATHS /usr/include REQUIRED NO_CMAKE_FIND_ROOT_PATH)
configure_file(${DOCTEST_HEADER} doctest/doctest.h COPYONLY)
target_include_directories(vknn_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(system_tests test_system.cpp)
target_link_libraries(system_tests PRIVATE vknn)
target_include_directories(system_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(VKNN_VULKAN)
  target_sources(vknn_tests PRIVATE test_vulkan.cpp)
  target_compile_definitions(vknn_tests PRIVATE VKNN_VULKAN)
  add_library(driver_shim MODULE driver_shim.cpp)
  set_target_properties(driver_shim PROPERTIES OUTPUT_NAME vulkan SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY shim)
  target_link_libraries(driver_shim PRIVATE ${CMAKE_DL_LIBS})
endif()

if(VKNN_EMULATE_AVX512)
  add_library(emulated_avx512 OBJECT ${runner}/cpu/avx512.cpp)
  target_include_directories(emulated_avx512 SYSTEM PRIVATE emulated)
  target_include_directories(emulated_avx512 PRIVATE ${runner})
  target_compile_definitions(emulated_avx512 PRIVATE kAvx512Kernels=kEmulatedAvx512Kernels VKNN_UNROLL=)
  target_compile_options(emulated_avx512 PRIVATE -Wno-psabi -O1)
  target_link_libraries(vknn_tests PRIVATE emulated_avx512)
  target_compile_definitions(vknn_tests PRIVATE VKNN_EMULATE_AVX512)
endif()
