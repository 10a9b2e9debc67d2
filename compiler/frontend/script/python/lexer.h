// Splits Python source into tokens, with indentation and the ends of statements made explicit.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_PYTHON_LEXER_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_PYTHON_LEXER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/error.h"

namespace limber::compiler::script {

struct Token {
  enum class Kind : uint8_t { kName, kNumber, kString, kSign, kNewline, kIndent, kDedent, kEnd };

  Kind kind;
  std::string text;  // For a string, its value.
  int line;
  int column;

  Location location() const { return {line, column}; }
};

// The last token is kEnd.
std::vector<Token> Tokenize(std::string_view text);

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_PYTHON_LEXER_H_
