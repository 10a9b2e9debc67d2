// Statements and control flow in C.

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/substitute.h"
#include "compiler/codegen/device/arithmetic.h"
#include "compiler/codegen/device/emitter.h"
#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

using absl::StrCat;

// A schedule's private sums stay in registers only if the loops over them are unrolled.
constexpr int64_t kMostUnrolled = 32;

bool HasBarrier(const Body& body) {
  bool found = false;
  VisitStmts(body, [&](const Stmt& stmt) { found = found || stmt.As<Barrier>() != nullptr; });
  return found;
}

}  // namespace

std::string AsIdentifier(const std::string& text) {
  constexpr size_t kLongest = 48;
  std::string name = text.substr(0, kLongest);
  std::ranges::replace_if(name, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  return name;
}

SourceEmitter::SourceEmitter(const Launch& launch, CheckTable& checks)
    : launch_(launch), has_barrier_(HasBarrier(launch.body)), checks_(checks) {
  analyzer_.Assume(launch.given);
  variables_[launch.group] = Define(DType::kInt64, "GROUP", "group");
  variables_[launch.thread] = Define(DType::kInt64, "THREAD", "thread");
  Emit(launch.body);
}

std::string SourceEmitter::Function(const std::string& name) const {
  std::string head =
      StrCat("\nENTRY(", launch_.threads, ") ", name, "(ADDRESS(report), i64 launch");
  std::string start = "  GLOBAL Report* report = (GLOBAL Report*)POINTER(report);\n";
  // After a failure, memory holds anything, and a loop that it bounds might never end. A schedule
  // with barriers has no such loop, and none of its threads may leave early.
  if (!has_barrier_) start += "  if (report->launch != 0) return;\n";
  for (const KernelParameter& parameter : captured_) {
    if (const Buffer* buffer = std::get_if<Buffer>(&parameter)) {
      absl::StrAppend(&head, ", ADDRESS(", buffers_.at(*buffer), ")");
      absl::SubstituteAndAppend(&start, "  GLOBAL $0* $1 = (GLOBAL $0*)POINTER($1);\n",
                                c::MemoryType((*buffer)->dtype), buffers_.at(*buffer));
    } else {
      const Expr& scalar = std::get<Expr>(parameter);
      const std::string bits = variables_.at(scalar) + "_bits";
      absl::StrAppend(&head, ", u64 ", bits);
      absl::SubstituteAndAppend(&start, "  $0 $1 = $2;\n", c::RegisterType(scalar->dtype),
                                variables_.at(scalar), c::FromBits(scalar->dtype, bits));
    }
  }
  return StrCat(head, ") {\n", start, may_have_failed_ ? "  bool failed = false;\n" : "", text_,
                "}\n");
}

void SourceEmitter::Emit(const Body& body) {
  const bool has_barrier = HasBarrier(body);
  for (const Stmt& stmt : body) {
    // A store may change what a load gives, so no value is kept from one statement to the next.
    computed_.clear();
    computed_order_.clear();
    location_ = stmt.location;
    if (has_barrier && stmt.As<Allocate>() == nullptr && !HasBarrier({stmt})) {
      EmitSkippably(stmt);
    } else {
      Emit(stmt);
    }
  }
  computed_.clear();
  computed_order_.clear();
}

void SourceEmitter::Emit(const Stmt& stmt) {
  if (const auto* store = stmt.As<Store>()) {
    EmitStore(*store);
  } else if (const auto* let = stmt.As<Let>()) {
    variables_[let->variable] = Emit(let->value);
  } else if (const auto* loop = stmt.As<For>()) {
    if (has_barrier_ && loop->extent.AsInteger().value_or(kMostUnrolled + 1) <= kMostUnrolled) {
      Line("#pragma unroll");
    }
    EmitLoop(loop->variable, "0", Emit(loop->extent), [&] { Emit(loop->body); });
  } else if (const auto* branch = stmt.As<If>()) {
    Block(StrCat("if (", Emit(branch->condition), ")"), [&] { Emit(branch->then_body); });
    if (!branch->else_body.empty()) Block("else", [&] { Emit(branch->else_body); });
  } else if (const auto* allocate = stmt.As<Allocate>()) {
    const Buffer& buffer = allocate->buffer;
    const int64_t size = Simplify(Product(buffer->shape)).AsInteger().value();
    Line(StrCat(allocate->is_shared ? "SHARED " : "", c::MemoryType(buffer->dtype), " ",
                buffers_[buffer] = NewName(buffer->name), "[", std::max<int64_t>(size, 1), "];"));
  } else if (const auto* check = stmt.As<Assert>()) {
    const std::array values = {Emit(check->condition), Emit(check->first), Emit(check->second)};
    FailIf("!" + values[0], checks_.Add(check->message, location_), values[1], values[2]);
  } else if (stmt.As<Barrier>() != nullptr) {
    Line("BARRIER();");
  } else {
    FailAt(location_, "a statement for the CPU stands inside a launch");
  }
}

// A statement needs a guard only if it may use what an earlier one failed to define.
void SourceEmitter::EmitSkippably(const Stmt& stmt) {
  const Let* let = stmt.As<Let>();
  const std::string name =
      let == nullptr ? "" : Define(let->variable->dtype, "0", let->variable->text);
  const size_t start = text_.size();
  skip_label_ = NewName("skip");
  Block(may_have_failed_ ? "if (!failed)" : "", [&] {
    if (let == nullptr) return Emit(stmt);
    Line(StrCat(name, " = ", Emit(let->value), ";"));
    variables_[let->variable] = name;
  });
  if (text_.find(skip_label_ + ";", start) != std::string::npos) Line(skip_label_ + ":;");
  skip_label_.clear();
}

void SourceEmitter::EmitStore(const Store& store) {
  const std::string value = c::ToMemory(store.target->dtype, Emit(store.value));
  Line(StrCat(Element(store.target), " = ", value, ";"));
}

void SourceEmitter::EmitLoop(const Expr& variable, const std::string& begin, const std::string& end,
                             absl::FunctionRef<void()> inside) {
  const std::string counter = NewName(variable->text);
  const auto outer = variables_.extract(variable);
  variables_[variable] = counter;
  Block(absl::Substitute("for (i64 $0 = $1; $0 < $2; ++$0)", counter, begin, end), inside);
  if (outer) variables_[variable] = outer.mapped();
}

void SourceEmitter::FailIf(const std::string& condition, int64_t check, const std::string& first,
                           const std::string& second) {
  const std::string stop = skip_label_.empty() ? "return" : "failed = true; goto " + skip_label_;
  may_have_failed_ |= !skip_label_.empty();
  Line(absl::Substitute("if ($0) { fail(report, launch, $1, $2, $3); $4; }", condition, check,
                        first, second, stop));
}

void SourceEmitter::Block(const std::string& head, absl::FunctionRef<void()> inside) {
  Line(head + (head.empty() ? "{" : " {"));
  const size_t outer = computed_order_.size();
  ++depth_;
  inside();
  --depth_;
  for (; computed_order_.size() > outer; computed_order_.pop_back()) {
    computed_.erase(computed_order_.back());
  }
  Line("}");
}

void SourceEmitter::Line(const std::string& text) {
  absl::StrAppend(&text_, std::string(2 * static_cast<size_t>(depth_), ' '), text, "\n");
}

// It starts with a letter of ours and ends in a number, as no keyword or macro does.
std::string SourceEmitter::NewName(const std::string& hint) {
  return hint.empty() ? StrCat("v", ++names_) : StrCat("v_", AsIdentifier(hint), "_", ++names_);
}

std::string SourceEmitter::Define(DType dtype, const std::string& value, const std::string& hint) {
  std::string name = NewName(hint);
  Line(StrCat(c::RegisterType(dtype), " ", name, " = ", value, ";"));
  return name;
}

}  // namespace limber::compiler
