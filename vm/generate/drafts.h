// Guesses the next tokens of a text from its own earlier part.

#ifndef LIMBER_VM_GENERATE_DRAFTS_H_
#define LIMBER_VM_GENERATE_DRAFTS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "limber/engine.h"

namespace limber::vm {

// Up to `most` tokens that followed an earlier occurrence of the text's end. The longer the match,
// the more are guessed, since a wrong guess costs time.
std::vector<Token> Draft(std::span<const Token> text, int64_t most);

}  // namespace limber::vm

#endif  // LIMBER_VM_GENERATE_DRAFTS_H_
