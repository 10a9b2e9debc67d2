// Triton's `classification` extension, which gives an output's best classes in place of its scores.
#ifndef LIMBER_TOOLS_SERVER_PROTOCOL_CLASSIFICATION_H_
#define LIMBER_TOOLS_SERVER_PROTOCOL_CLASSIFICATION_H_

#include <cstdint>
#include <span>
#include <string>

#include "limber/value.h"

namespace limber::server {

// Strings of the form "score:index", or "score:index:label", with the highest score first. The
// whole tensor is one list of scores, unless it `has_rows` along its first axis.
Value Classify(const Value& scores, int64_t count, bool has_rows,
               std::span<const std::string> labels);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_PROTOCOL_CLASSIFICATION_H_
