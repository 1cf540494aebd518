// The few functions of JNI that we call, so that building needs no JDK. Their places in the JVM's
// table are fixed by the JNI specification.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace vknn::jni {

using Object = void*;  // a reference, also to an array or a class
using Method = void*;

// What a native method gets as its first argument.
class Env {
public:
    // A Java array's elements. Null gives none.
    template <class T>
    std::vector<T> read(Object array) {
        std::vector<T> values(array ? call<int32_t>(kGetArrayLength, array) : 0);
        if (!values.empty())
            call<void>(kGetRegion + kind<T>(), array, 0, size_of(values), values.data());
        return values;
    }

    template <class Values>
    void write(Object array, const Values& values) {
        using T = typename Values::value_type;
        call<void>(kSetRegion + kind<T>(), array, 0, size_of(values), values.data());
    }

    // Null, with an exception pending, if memory has run out.
    Object new_bytes(std::string_view bytes) {
        Object array = call<Object>(kNewByteArray, size_of(bytes));
        if (array) write(array, bytes);
        return array;
    }

    Method method_of(Object object, const char* name, const char* signature) {
        return call<Method>(kGetMethodId, call<Object>(kGetObjectClass, object), name, signature);
    }

    // False too if it threw.
    bool call_boolean(Object object, Method method, Object argument) {
        const uint8_t result = call<uint8_t>(kCallBooleanMethodA, object, method, &argument);
        return !has_exception() && result != 0;
    }

    bool has_exception() { return call<uint8_t>(kExceptionCheck) != 0; }
    void release(Object reference) { call<void>(kDeleteLocalRef, reference); }

private:
    static constexpr int kDeleteLocalRef = 23;
    static constexpr int kGetObjectClass = 31;
    static constexpr int kGetMethodId = 33;
    static constexpr int kCallBooleanMethodA = 39;
    static constexpr int kGetArrayLength = 171;
    static constexpr int kNewByteArray = 176;
    static constexpr int kGetRegion = 199;  // for boolean, and then the other kinds of array
    static constexpr int kSetRegion = 207;
    static constexpr int kExceptionCheck = 228;

    // Of byte, long and double.
    template <class T>
    static constexpr int kind() {
        return sizeof(T) == 1 ? 1 : std::is_integral_v<T> ? 5 : 7;
    }

    template <class Values>
    static int32_t size_of(const Values& values) {
        return static_cast<int32_t>(values.size());
    }

    template <class Result, class... Arguments>
    Result call(int index, Arguments... arguments) {
        return reinterpret_cast<Result (*)(Env*, Arguments...)>(table_[index])(this, arguments...);
    }

    void (*const* table_)() = nullptr;
};

}  // namespace vknn::jni
