// The fuzz targets. Each takes any bytes, and returns what went wrong, or nothing. Refusing the
// bytes with an error is right.

#ifndef LIMBER_TESTS_FUZZ_TARGETS_H_
#define LIMBER_TESTS_FUZZ_TARGETS_H_

#include <optional>
#include <string>
#include <string_view>

namespace limber::fuzz {

using Fault = std::optional<std::string>;

// A script that parses and verifies must print as text that parses back to the same text.
Fault FuzzScript(std::string_view bytes);

// An ONNX file that is imported must verify, and print.
Fault FuzzOnnx(std::string_view bytes);

// A checkpoint that is imported must verify. A folder is its config.json, a zero byte, and its
// weights.
Fault FuzzGguf(std::string_view bytes);
Fault FuzzSafetensors(std::string_view bytes);

// An array that is read must be written as a file that reads back the same.
Fault FuzzNpy(std::string_view bytes);

// `bytes` is a module's metadata, as it is once its checksum has passed. If it verifies, it must
// disassemble, and survive being written and read. Nothing is linked or run.
Fault FuzzModule(std::string_view bytes);

// `bytes` is an inference request's body, which is also tried as compressed data. If it has a zero
// byte, its JSON ends there. Tensors that are read must be written and read back the same.
Fault FuzzRequest(std::string_view bytes);

}  // namespace limber::fuzz

#endif  // LIMBER_TESTS_FUZZ_TARGETS_H_
