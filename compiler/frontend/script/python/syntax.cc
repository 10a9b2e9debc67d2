// A recursive-descent parser, with precedence climbing for the operators.

#include "compiler/frontend/script/python/syntax.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/frontend/script/python/lexer.h"
#include "compiler/ir/arith/precedence.h"

namespace limber::compiler::script {
namespace {

using Kind = Node::Kind;
using precedence::Precedence;
using enum Precedence;

constexpr std::pair<std::string_view, Precedence> kInfixOperators[] = {
    {"or", kLogicalOr}, {"and", kLogicalAnd}, {"<", kComparison},  {"<=", kComparison},
    {">", kComparison}, {">=", kComparison},  {"==", kComparison}, {"!=", kComparison},
    {"|", kBitOr},      {"^", kBitXor},       {"&", kBitAnd},      {"<<", kShift},
    {">>", kShift},     {"+", kSum},          {"-", kSum},         {"*", kTerm},
    {"/", kTerm},       {"//", kTerm},        {"%", kTerm},        {"@", kTerm},
    {"**", kPower}};

constexpr std::string_view kKeywords[] = {"and",  "as",  "assert", "class",  "def",    "elif",
                                          "else", "for", "from",   "if",     "import", "in",
                                          "not",  "or",  "pass",   "return", "with"};
constexpr std::string_view kUnsupportedKeywords[] = {
    "async", "await",  "break",    "continue", "del", "except", "finally", "global",
    "is",    "lambda", "nonlocal", "raise",    "try", "while",  "yield"};

template <typename Words>
bool IsAmong(const Words& words, std::string_view word) {
  return std::ranges::find(words, word) != std::end(words);
}

void Adopt(Node& parent, Node child) {
  parent.depth = std::max(parent.depth, child.depth + 1);
  if (parent.depth > kMaxSyntaxDepth) {
    FailAt(parent.location(), "this expression is nested more than ", kMaxSyntaxDepth, " deep");
  }
  parent.children.push_back(std::move(child));
}

// Makes `node` the first child of a new node, which takes its place.
void Wrap(Node& node, Kind kind, std::string text = "") {
  Node parent = {kind, node.line, node.column, 1, std::move(text)};
  Adopt(parent, std::move(node));
  node = std::move(parent);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(Tokenize(text)) {}

  Statements WholeFile() {
    Statements statements;
    while (!At(Token::Kind::kEnd)) ParseLine(statements);
    return statements;
  }

  Node WholeExpression() {
    Node node = ParseExpression();
    if (!Accept(Token::Kind::kNewline) || !At(Token::Kind::kEnd)) FailExpecting("the end");
    return node;
  }

 private:
  const Token& Peek() const { return tokens_[position_]; }
  bool At(Token::Kind kind) const { return Peek().kind == kind; }
  bool At(std::string_view word) const { return !At(Token::Kind::kString) && Peek().text == word; }
  bool AtNameBefore(std::string_view sign) const {
    return At(Token::Kind::kName) && tokens_[position_ + 1].kind == Token::Kind::kSign &&
           tokens_[position_ + 1].text == sign;
  }
  bool AtEndOfStatement() const {
    return At(Token::Kind::kNewline) || At(";") || At(Token::Kind::kEnd);
  }

  template <typename Wanted>
  bool Accept(const Wanted& wanted) {
    const bool found = At(wanted);
    position_ += found;
    return found;
  }

  void Expect(const std::string& word) {
    if (!Accept(word)) FailExpecting("'" + word + "'");
  }

  [[noreturn]] void FailExpecting(const std::string& wanted) const {
    const Token& token = Peek();
    if (At(Token::Kind::kName) && IsAmong(kUnsupportedKeywords, token.text)) {
      FailAt(token.location(), "'", token.text, "' is not part of the script language");
    }
    std::string found = "'" + token.text + "'";
    if (token.text.empty())
      found = At(Token::Kind::kNewline) ? "the line's end" : "the block's end";
    if (At(Token::Kind::kString)) found = "a string";
    if (At(Token::Kind::kIndent)) found = "an indented line";
    FailAt(token.location(), "expected ", wanted, ", but found ", found);
  }

  Node Start(Kind kind) const { return {kind, Peek().line, Peek().column}; }

  // A node with the place and the text of the next token.
  Node Take(Kind kind) {
    Node node = Start(kind);
    node.text = std::move(tokens_[position_++].text);
    return node;
  }

  Node ParseName() {
    if (!At(Token::Kind::kName) || IsAmong(kKeywords, Peek().text) ||
        IsAmong(kUnsupportedKeywords, Peek().text)) {
      FailExpecting("a name");
    }
    return Take(Kind::kName);
  }

  // Items separated by commas, up to and including `closer`.
  void ParseItems(const std::string& closer, absl::FunctionRef<void()> parse_item) {
    while (!Accept(closer)) {
      parse_item();
      if (!At(closer) && !Accept(",")) FailExpecting("',' or '" + closer + "'");
    }
  }

  // One item, or the tuple of several that have commas but no brackets of their own.
  Node ParseBareTuple(absl::FunctionRef<Node()> parse_item) {
    Node node = parse_item();
    if (At(",")) Wrap(node, Kind::kSequence);
    while (Accept(",") && !AtEndOfStatement() && !At(")") && !At("]") && !At("=") && !At("in")) {
      Adopt(node, parse_item());
    }
    return node;
  }

  Node ParseExpressions() {
    return ParseBareTuple([this] { return ParseExpression(); });
  }

  Node ParseExpression() { return ParseNested(kLoosest); }

  // Every recursion among expressions passes through here.
  Node ParseNested(Precedence loosest) {
    if (++nesting_ > kMaxBracketDepth) {
      FailAt(Peek().location(), "this expression is nested more than ", kMaxBracketDepth, " deep");
    }
    Node node = loosest == kLoosest ? ParseConditional() : ParseOperators(loosest);
    --nesting_;
    return node;
  }

  Node ParseConditional() {
    if (AtNameBefore(":=")) {
      Node named = Take(Kind::kNamed);
      Expect(":=");
      Adopt(named, ParseExpression());
      return named;
    }
    Node node = ParseOperators(kLogicalOr);
    if (Accept("if")) {
      Wrap(node, Kind::kConditional);
      Adopt(node, ParseNested(kLogicalOr));
      Expect("else");
      Adopt(node, ParseExpression());
    }
    return node;
  }

  Precedence NextOperator() const {
    for (const auto& [sign, precedence] : kInfixOperators) {
      if (At(sign)) return precedence;
    }
    return kLoosest;
  }

  Node ParsePrefixed(Precedence operand) {
    Node node = Take(Kind::kUnary);
    Adopt(node, ParseNested(operand));
    return node;
  }

  Node ParseOperators(Precedence loosest) {
    const bool has_prefix = At("-") || At("+") || At("~") || (At("not") && loosest <= kLogicalNot);
    Node node = has_prefix ? ParsePrefixed(At("not") ? kLogicalNot : kUnary) : ParsePostfixes();
    for (Precedence next = NextOperator(); next >= loosest; next = NextOperator()) {
      if (next == kComparison) {
        Wrap(node, Kind::kComparison);
        while (NextOperator() == kComparison) Adopt(node, ParsePrefixed(kBitOr));
        continue;
      }
      Node binary = Take(Kind::kBinary);
      Adopt(binary, std::move(node));
      Adopt(binary, ParseNested(next == kPower ? kUnary : static_cast<Precedence>(next + 1)));
      node = std::move(binary);
    }
    return node;
  }

  Node ParsePostfixes() {
    Node node = ParsePrimary();
    while (true) {
      if (Accept(".")) {
        if (!At(Token::Kind::kName)) FailExpecting("a name");
        Wrap(node, Kind::kAttribute, tokens_[position_++].text);
      } else if (Accept("(")) {
        Wrap(node, Kind::kCall);
        ParseItems(")", [&] { Adopt(node, ParseArgument()); });
      } else if (Accept("[")) {
        Wrap(node, Kind::kSubscript);
        Adopt(node, ParseBareTuple([this] { return ParseIndex(); }));
        Expect("]");
      } else {
        return node;
      }
    }
  }

  Node ParseArgument() {
    if (AtNameBefore("=")) {
      Node keyword = Take(Kind::kKeyword);
      Expect("=");
      Adopt(keyword, ParseExpression());
      return keyword;
    }
    Node node = ParseExpression();
    if (Accept("for")) {
      Wrap(node, Kind::kGenerator, ParseName().text);
      Expect("in");
      Adopt(node, ParseNested(kLogicalOr));
    }
    return node;
  }

  Node ParseIndex() {
    Node node = At(":") ? Start(Kind::kSlice) : ParseExpression();
    while (Accept(":")) {
      node = {Kind::kSlice, node.line, node.column};
      if (!At(":") && !At(",") && !At("]")) ParseExpression();
    }
    return node;
  }

  Node ParsePrimary() {
    if (At(Token::Kind::kName)) return ParseName();
    if (At("...")) return Take(Kind::kName);
    if (At(Token::Kind::kNumber)) return Take(Kind::kNumber);
    Node node = Start(Kind::kSequence);
    if (At(Token::Kind::kString)) {
      node = Take(Kind::kString);
      while (At(Token::Kind::kString)) node.text += tokens_[position_++].text;
    } else if (Accept("(")) {
      if (!At(")")) node = ParseExpressions();
      Expect(")");
    } else if (Accept("[")) {
      ParseItems("]", [&] { Adopt(node, ParseExpression()); });
    } else if (Accept("{")) {
      node.kind = Kind::kDictionary;
      ParseItems("}", [&] {
        Adopt(node, ParseExpression());
        Expect(":");
        Adopt(node, ParseExpression());
      });
    } else {
      FailExpecting("an expression");
    }
    return node;
  }

  void ParseLine(Statements& statements) {
    if (At("@") || At("def") || At("class")) {
      statements.push_back(ParseDefinition());
    } else if (At("if")) {
      statements.push_back(ParseIf());
    } else if (At("for") || At("with")) {
      statements.push_back(At("for") ? ParseFor() : ParseWith());
    } else {
      ParseSimpleStatements(statements);
    }
  }

  void ParseSimpleStatements(Statements& statements) {
    do {
      if (At("import") || At("from")) {
        while (!AtEndOfStatement()) ++position_;
      } else if (!Accept("pass")) {
        Statement statement = ParseSimpleStatement();
        const bool is_docstring =
            statement.Is(Statement::Kind::kExpression) && statement.value.Is(Kind::kString);
        if (!is_docstring) statements.push_back(std::move(statement));
      }
    } while (Accept(";") && !At(Token::Kind::kNewline));
    if (!Accept(Token::Kind::kNewline)) FailExpecting("the line's end");
  }

  Statement ParseSimpleStatement() {
    Statement statement = {Statement::Kind::kExpression, Peek().location()};
    if (Accept("return")) {
      statement.kind = Statement::Kind::kReturn;
      statement.value = AtEndOfStatement() ? Start(Kind::kSequence) : ParseExpressions();
    } else if (Accept("assert")) {
      statement.kind = Statement::Kind::kAssert;
      statement.value = ParseExpression();
      if (Accept(",")) statement.annotation = ParseExpression();
    } else {
      statement.value = ParseExpressions();
      if (At(":") || (At(Token::Kind::kSign) && Peek().text.ends_with('='))) {
        ParseAssignment(statement);
      }
    }
    return statement;
  }

  // What has been read as the statement's value turns out to be its target.
  void ParseAssignment(Statement& statement) {
    statement.kind = Statement::Kind::kAssign;
    statement.target = statement.value;
    if (At("=") || At(":")) {
      if (Accept(":")) statement.annotation = ParseExpression();
      Expect("=");
      statement.value = ParseExpressions();
    } else {
      if (At(":=")) FailExpecting("'='");
      const std::string& sign = tokens_[position_++].text;
      Wrap(statement.value, Kind::kBinary, sign.substr(0, sign.size() - 1));
      Adopt(statement.value, ParseExpressions());
    }
    if (At("=")) FailAt(statement.location, "assignments cannot be chained; write one to a line");
  }

  void EnterBlock() {
    if (++block_depth_ > kMaxBlockDepth) {
      FailAt(Peek().location(), "blocks are nested more than ", kMaxBlockDepth, " deep");
    }
  }

  Statements ParseBlock() {
    Expect(":");
    EnterBlock();
    Statements statements;
    if (Accept(Token::Kind::kNewline)) {
      if (!Accept(Token::Kind::kIndent)) FailExpecting("an indented block");
      while (!Accept(Token::Kind::kDedent)) ParseLine(statements);
    } else {
      ParseSimpleStatements(statements);
    }
    --block_depth_;
    return statements;
  }

  // A statement that starts with the next token, which is its keyword.
  Statement Begin(Statement::Kind kind) { return {kind, tokens_[position_++].location()}; }

  Statement ParseIf() {
    Statement statement = Begin(Statement::Kind::kIf);
    statement.value = ParseExpression();
    statement.body = ParseBlock();
    if (At("elif")) {
      EnterBlock();
      statement.else_body.push_back(ParseIf());
      --block_depth_;
    } else if (Accept("else")) {
      statement.else_body = ParseBlock();
    }
    return statement;
  }

  Statement ParseFor() {
    Statement statement = Begin(Statement::Kind::kFor);
    statement.target = ParseBareTuple([this] { return ParseName(); });
    Expect("in");
    statement.value = ParseExpression();
    statement.body = ParseBlock();
    return statement;
  }

  Statement ParseWith() {
    Statement statement = Begin(Statement::Kind::kWith);
    statement.value = ParseExpression();
    if (At("as") || At(",")) FailAt(Peek().location(), "'with' takes one item, and no 'as'");
    statement.body = ParseBlock();
    return statement;
  }

  std::vector<Annotated> ParseParameters(const std::string& closer) {
    std::vector<Annotated> parameters;
    ParseItems(closer, [&] {
      Annotated& parameter = parameters.emplace_back();
      parameter.name = ParseName();
      if (Accept(":")) parameter.annotation = ParseExpression();
      if (At("=")) FailAt(Peek().location(), "a parameter cannot have a default");
    });
    return parameters;
  }

  Statement ParseDefinition() {
    Statement statement = {Statement::Kind::kFunction, Peek().location()};
    while (Accept("@")) {
      statement.decorators.push_back(ParseExpression());
      if (!Accept(Token::Kind::kNewline)) FailExpecting("the line's end");
    }
    if (Accept("class")) {
      statement.kind = Statement::Kind::kClass;
      statement.target = ParseName();
      if (Accept("(")) Expect(")");
    } else {
      Expect("def");
      statement.target = ParseName();
      if (Accept("[")) statement.type_parameters = ParseParameters("]");
      Expect("(");
      statement.parameters = ParseParameters(")");
      if (Accept("->")) statement.annotation = ParseExpression();
    }
    statement.body = ParseBlock();
    return statement;
  }

  std::vector<Token> tokens_;
  size_t position_ = 0;
  int nesting_ = 0;
  int block_depth_ = 0;
};

}  // namespace

Statements ParseStatements(std::string_view text) { return Parser(text).WholeFile(); }

Node ParseExpression(std::string_view text) { return Parser(text).WholeExpression(); }

void VisitNodes(const Node& node, absl::FunctionRef<void(const Node&)> visit) {
  visit(node);
  for (const Node& child : node.children) VisitNodes(child, visit);
}

void VisitNodes(const Statements& statements, absl::FunctionRef<void(const Node&)> visit) {
  for (const Statement& statement : statements) {
    VisitNodes(statement.value, visit);
    VisitNodes(statement.body, visit);
    VisitNodes(statement.else_body, visit);
  }
}

}  // namespace limber::compiler::script
