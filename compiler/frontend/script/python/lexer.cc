// Python's lexical rules, without f-strings and imaginary numbers.

#include "compiler/frontend/script/python/lexer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"

namespace limber::compiler::script {
namespace {

constexpr size_t kMaxScriptBytes = size_t{1} << 30;
constexpr int kTabWidth = 8;

// Each comes before those that it starts with.
constexpr std::string_view kSigns[] = {
    "...", "**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=", "==",
    "!=",  "->",  ":=",  "+=",  "-=",  "*=", "/=", "%=", "&=", "|=", "^=", "(",
    ")",   "[",   "]",   "{",   "}",   ",",  ":",  ";",  ".",  "@",  "=",  "+",
    "-",   "*",   "/",   "%",   "&",   "|",  "^",  "~",  "<",  ">"};
constexpr std::string_view kOpeners = "([{";
constexpr std::string_view kClosers = ")]}";

bool IsNamePart(unsigned char c) {
  return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
}

class Lexer {
 public:
  explicit Lexer(std::string_view text)
      : source_(absl::StrReplaceAll({text.data(), text.size()}, {{"\r\n", "\n"}, {"\r", "\n"}})) {}

  std::vector<Token> Run() && {
    while (!AtEnd()) ReadLine();
    if (!brackets_.empty()) {
      FailAt(brackets_.back().location(), "this '", brackets_.back().text, "' is never closed");
    }
    for (; indents_.size() > 1; indents_.pop_back()) tokens_.push_back(Start(Token::Kind::kDedent));
    tokens_.push_back(Start(Token::Kind::kEnd));
    return std::move(tokens_);
  }

 private:
  bool AtEnd() const { return position_ >= source_.size(); }
  char Peek(size_t ahead = 0) const {
    return position_ + ahead < source_.size() ? source_[position_ + ahead] : '\n';
  }
  bool LookingAt(std::string_view text) const {
    return std::string_view(source_).substr(position_).starts_with(text);
  }
  Token Start(Token::Kind kind) const { return {kind, "", line_, column_}; }

  char Advance() {
    const char c = source_[position_++];
    if (c == '\n') {
      ++line_;
      column_ = 1;
    } else if ((c & 0xc0) != 0x80) {  // The later bytes of a UTF-8 character take no column.
      ++column_;
    }
    return c;
  }
  void Skip(size_t count) {
    for (; count > 0 && !AtEnd(); --count) Advance();
  }
  static bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\f'; }

  // One logical line, which brackets and backslashes may extend over several.
  void ReadLine() {
    int indent = 0;
    while (IsBlank(Peek())) indent += Advance() == '\t' ? kTabWidth - indent % kTabWidth : 1;
    const bool has_code = Peek() != '\n' && Peek() != '#';
    if (has_code) Indent(indent);
    while (!AtEnd() && (Peek() != '\n' || !brackets_.empty())) ReadToken();
    if (has_code) tokens_.push_back(Start(Token::Kind::kNewline));
    Skip(1);
  }

  // The first line sets the margin, so a module cut from an indented file reads as it is.
  void Indent(int indent) {
    if (indents_.empty() || indent > indents_.back()) {
      if (!indents_.empty()) tokens_.push_back(Start(Token::Kind::kIndent));
      indents_.push_back(indent);
    }
    for (; indents_.size() > 1 && indent < indents_.back(); indents_.pop_back()) {
      tokens_.push_back(Start(Token::Kind::kDedent));
    }
    if (indent != indents_.back()) {
      FailAt({line_, column_}, "this line's indentation matches no enclosing block");
    }
  }

  void ReadToken() {
    const char c = Peek();
    if (IsBlank(c) || c == '\n') {
      Advance();
    } else if (c == '\\' && Peek(1) == '\n') {
      Skip(2);
    } else if (c == '#') {
      while (Peek() != '\n') Advance();
    } else if (c == '"' || c == '\'') {
      ReadString(Start(Token::Kind::kString), /*is_raw=*/false);
    } else if (absl::ascii_isdigit(c) || (c == '.' && absl::ascii_isdigit(Peek(1)))) {
      StartsNumberedName() ? ReadName() : ReadNumber();
    } else if (IsNamePart(c)) {
      ReadName();
    } else {
      ReadSign();
    }
  }

  // TVM prints a parameter called `0.weight` as `0_weight`, though Python has no such names.
  bool StartsNumberedName() const {
    size_t length = 1;
    while (absl::ascii_isdigit(Peek(length)) || Peek(length) == '_') ++length;
    return Peek() != '.' && Peek(length - 1) == '_' && IsNamePart(Peek(length));
  }

  void ReadName() {
    Token token = Start(Token::Kind::kName);
    while (IsNamePart(Peek())) token.text += Advance();
    if (Peek() == '"' || Peek() == '\'') {
      const std::string prefix = absl::AsciiStrToLower(token.text);
      if (prefix == "f") FailAt(token.location(), "f-strings are not evaluated");
      if (prefix == "r") {
        ReadString({Token::Kind::kString, "", token.line, token.column}, /*is_raw=*/true);
        return;
      }
    }
    tokens_.push_back(std::move(token));
  }

  // Takes whatever looks like part of a number. Evaluation refuses what is not one.
  void ReadNumber() {
    Token token = Start(Token::Kind::kNumber);
    const auto after_exponent = [&] {
      return token.text.ends_with('e') && !token.text.starts_with("0x");
    };
    while (IsNamePart(Peek()) || Peek() == '.' ||
           ((Peek() == '+' || Peek() == '-') && after_exponent())) {
      const char c = absl::ascii_tolower(Advance());
      if (c != '_') token.text += c;
    }
    tokens_.push_back(std::move(token));
  }

  void ReadString(Token token, bool is_raw) {
    const std::string quote(Peek(1) == Peek() && Peek(2) == Peek() ? 3 : 1, Peek());
    Skip(quote.size());
    std::string body;
    while (!LookingAt(quote)) {
      if (AtEnd() || (Peek() == '\n' && quote.size() == 1)) {
        FailAt(token.location(), "this string is never closed");
      }
      if (Peek() != '\\') {
        body += Advance();
      } else if (is_raw) {
        body += {'\\', Peek(1)};
        Skip(2);
      } else {
        body += ReadEscape();
      }
    }
    Skip(quote.size());
    token.text = std::move(body);
    tokens_.push_back(std::move(token));
  }

  // As in Python, a backslash that starts no escape stands for itself.
  std::string ReadEscape() {
    const Location location = {line_, column_};
    const char letter = Peek(1);
    size_t length = 2;
    const auto is_octal = [](char c) { return c >= '0' && c <= '7'; };
    if (is_octal(letter)) {
      while (length < 4 && is_octal(Peek(length))) ++length;
    } else if (letter == 'x' || letter == 'u' || letter == 'U') {
      length = letter == 'x' ? 4 : (letter == 'u' ? 6 : 10);
    } else if (std::string_view("abfnrtv\\'\"").find(letter) == std::string_view::npos) {
      Skip(letter == '\n' ? 2 : 1);
      return letter == '\n' ? "" : "\\";
    }
    std::string escape = source_.substr(position_, length);
    if (letter == 'x') escape.replace(0, 2, "\\u00");  // It names a character, not a byte.
    std::string value;
    if (!absl::CUnescape(escape, &value)) FailAt(location, "this escape is malformed");
    Skip(length);
    return value;
  }

  void ReadSign() {
    Token token = Start(Token::Kind::kSign);
    const auto* sign = std::ranges::find_if(kSigns, [&](auto text) { return LookingAt(text); });
    if (sign == std::end(kSigns)) {
      FailAt(token.location(), "unexpected character '", absl::CHexEscape(std::string(1, Peek())),
             "'");
    }
    token.text = *sign;
    Skip(sign->size());
    if (kOpeners.find(*sign) != std::string_view::npos) brackets_.push_back(token);
    if (const size_t pair = kClosers.find(*sign); pair != std::string_view::npos) {
      if (brackets_.empty()) FailAt(token.location(), "this '", token.text, "' closes nothing");
      if (brackets_.back().text[0] != kOpeners[pair]) {
        FailAt(token.location(), "this '", token.text, "' does not close the '",
               brackets_.back().text, "' on line ", brackets_.back().line);
      }
      brackets_.pop_back();
    }
    tokens_.push_back(std::move(token));
  }

  const std::string source_;
  size_t position_ = 0;
  int line_ = 1;
  int column_ = 1;
  std::vector<int> indents_;
  std::vector<Token> brackets_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> Tokenize(std::string_view text) {
  if (text.size() > kMaxScriptBytes) FailAt({1, 1}, "a script may have at most 1 GiB");
  if (text.find('\0') != std::string_view::npos) {
    FailAt({1, 1}, "this is not a script: it has a zero byte, which UTF-8 text does not");
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return Lexer(text).Run();
}

}  // namespace limber::compiler::script
