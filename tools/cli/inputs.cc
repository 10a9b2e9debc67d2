// Parses input values and matches them with parameters.
#include "tools/cli/inputs.h"

#include <algorithm>
#include <filesystem>
#include <random>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "limber/elements.h"
#include "tools/common/failure.h"
#include "tools/common/numpy_files.h"

namespace limber::tools::cli {
namespace {

using TypeKind = ValueType::Kind;

std::vector<int64_t> ParseSizes(absl::string_view text) {
  std::vector<int64_t> sizes;
  if (text.empty()) return sizes;
  for (absl::string_view part : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(part, &sizes.emplace_back())) Fail("'%s' is not a 64-bit size", part);
  }
  return sizes;
}

Value RandomTensor(DType dtype, Dimensions shape, std::mt19937_64& random) {
  Value tensor = OrFail(Value::NewTensor(dtype, shape));
  std::normal_distribution<double> normal;
  for (int64_t i = 0, count = tensor.element_count(); i < count; ++i) {
    SetReal(tensor, i, IsFloat(dtype) ? normal(random) : static_cast<double>(random() & 1));
  }
  return tensor;
}

// They lie along the last axis that has no fixed size of 1.
Value Texts(absl::string_view list, const ValueType& type) {
  std::vector<std::string> texts = absl::StrSplit(list, ',');
  std::vector<int64_t> shape(type.dimensions ? type.dimensions->size() : 1, 1);
  size_t axis = shape.size();
  while (axis > 1 && type.dimensions && (*type.dimensions)[axis - 1].size == 1) --axis;
  if (axis > 0) shape[axis - 1] = std::ssize(texts);
  return OrFail(Value::NewStrings(shape, std::move(texts)));
}

std::optional<Value> ParseScalar(absl::string_view text, std::optional<DType> dtype) {
  if (text == "true" || text == "false") return Value::Bool(text == "true");
  int64_t integer = 0;
  uint64_t wide = 0;
  double real = 0;
  const bool wants_real = dtype && IsFloat(*dtype);
  if (!wants_real && absl::SimpleAtoi(text, &integer)) {
    if (integer < 0 && dtype == DType::kUInt64) Fail("%s is not a uint64", text);
    return Value::Int(integer);
  }
  if (dtype == DType::kUInt64 && absl::SimpleAtoi(text, &wide)) {
    return Value::Int(static_cast<int64_t>(wide));
  }
  if (absl::SimpleAtod(text, &real)) return Value::Float(real);
  return std::nullopt;
}

// A scalar given for a tensor of rank 0 becomes one, if it is exactly of that dtype's kind.
Value FitScalar(const Value& scalar, const ValueType& type) {
  if (type.kind != TypeKind::kTensor || !type.dimensions || !type.dimensions->empty())
    return scalar;
  Value tensor = OrFail(Value::NewTensor(type.dtype.value_or(scalar.dtype()), {}));
  if (IsFloat(tensor.dtype()) != IsFloat(scalar.dtype())) return scalar;
  if (IsFloat(scalar.dtype())) {
    SetReal(tensor, 0, scalar.real());
    return tensor;
  }
  SetInteger(tensor, 0, scalar.integer());
  if (IntegerAt(tensor, 0) != scalar.integer()) {
    Fail("%d does not fit in %s", scalar.integer(), Name(tensor.dtype()));
  }
  return tensor;
}

// An archive holds only arrays, so there a shape is a vector and a scalar has rank 0.
Value FitArray(const Value& array, const ValueType& type) {
  if (array.is_strings()) return array;
  if (type.kind == TypeKind::kScalar && array.element_count() == 1) {
    return IsFloat(array.dtype()) ? Value::Float(RealAt(array, 0))
                                  : Value::Int(IntegerAt(array, 0));
  }
  if (type.kind == TypeKind::kShape && array.rank() == 1 && IsInteger(array.dtype())) {
    std::vector<int64_t> sizes(array.element_count());
    for (int64_t i = 0; i < std::ssize(sizes); ++i) sizes[i] = IntegerAt(array, i);
    return OrFail(Value::NewShape(sizes));
  }
  return array;
}

const ValueType& WhenPresent(const ValueType& type) {
  return type.kind == TypeKind::kOptional ? type.items[0] : type;
}

class Binder {
 public:
  explicit Binder(const Signature& signature) : signature_(signature) {
    for (const Parameter& parameter : signature.parameters) {
      AddLeaves(parameter.name, parameter.name, parameter.type);
    }
    for (const Parameter& parameter : signature.optional_parameters) {
      leaves_.push_back({parameter.name, parameter.name, &parameter.type, /*is_optional=*/true});
    }
  }

  // Returns false if `text` has no name.
  bool BindNamed(const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos) return false;
    const std::string name = text.substr(0, equals);
    std::error_code missing;
    if (!IsName(name) && std::filesystem::exists(text, missing)) return false;
    Leaf* leaf = Vacant(name);
    if (leaf == nullptr) Fail("input %s is given more than once", name);
    Parse(text.substr(equals + 1), *leaf);
    return true;
  }

  // NumPy calls the arrays that were saved without names arr_0, arr_1 and so on.
  void BindArray(const NamedArray& array) {
    const bool positional = array.name.starts_with("arr_") && !IsName(array.name);
    Leaf* leaf = positional ? &Next() : Vacant(array.name);
    if (leaf != nullptr) leaf->value = FitArray(array.tensor, *leaf->type);
  }

  void BindPositional(const std::string& text) { Parse(text, Next()); }

  std::vector<Value> Finish() {
    std::vector<Value> arguments;
    arguments.reserve(signature_.most_arguments());
    auto next = leaves_.cbegin();
    for (const Parameter& parameter : signature_.parameters) {
      arguments.push_back(Assemble(parameter.type, next));
    }
    for (; next != leaves_.cend(); ++next) arguments.push_back(next->value.value_or(Value()));
    return arguments;
  }

 private:
  struct Leaf {
    std::string parameter;
    std::string name;
    const ValueType* type;
    bool is_optional = false;  // It is given only by name.
    std::optional<Value> value;
    std::vector<Leaf> items = {};  // Of a sequence, which has as many as are given.
  };

  void AddLeaves(const std::string& parameter, const std::string& name, const ValueType& type) {
    const bool may_be_empty = type.kind == TypeKind::kOptional || type.kind == TypeKind::kSequence;
    if (type.kind != TypeKind::kTuple)
      return leaves_.push_back({parameter, name, &WhenPresent(type), may_be_empty});
    for (size_t i = 0; i < type.items.size(); ++i) {
      AddLeaves(parameter, absl::StrCat(name, ".", i), type.items[i]);
    }
  }

  Value Assemble(const ValueType& type, std::vector<Leaf>::const_iterator& next) const {
    if (type.kind != TypeKind::kTuple) {
      const Leaf& leaf = *next++;
      if (!leaf.value && !leaf.is_optional)
        Fail("no input for parameter %s of %s", leaf.name, ToString(signature_));
      if (leaf.items.empty() && type.kind != TypeKind::kSequence)
        return leaf.value.value_or(Value());
      std::vector<Value> items;
      for (const Leaf& item : leaf.items) items.push_back(item.value.value());
      return OrFail(Value::NewTuple(items));
    }
    std::vector<Value> items;
    items.reserve(type.items.size());
    for (const ValueType& item : type.items) items.push_back(Assemble(item, next));
    return OrFail(Value::NewTuple(items));
  }

  static bool Answers(const Leaf& leaf, const std::string& name) {
    if (leaf.type->kind == TypeKind::kSequence)
      return name == absl::StrCat(leaf.name, ".", leaf.items.size());
    return leaf.name == name || leaf.parameter == name;
  }

  bool IsName(const std::string& name) const {
    return std::ranges::any_of(leaves_, [&](const Leaf& leaf) { return Answers(leaf, name); });
  }

  // The first leaf called `name` that has no value yet, if there is one.
  Leaf* Vacant(const std::string& name) {
    if (!IsName(name)) Fail("there is no parameter '%s' in %s", name, ToString(signature_));
    for (Leaf& leaf : leaves_) {
      if (leaf.value || !Answers(leaf, name)) continue;
      return leaf.type->kind == TypeKind::kSequence
                 ? &leaf.items.emplace_back(Leaf{name, name, &leaf.type->items[0]})
                 : &leaf;
    }
    return nullptr;
  }

  Leaf& Next() {
    for (Leaf& leaf : leaves_) {
      if (!leaf.value && !leaf.is_optional) return leaf;
    }
    Fail("too many inputs: %s takes %d", ToString(signature_),
         std::ranges::count(leaves_, false, &Leaf::is_optional));
  }

  void Parse(const std::string& text, Leaf& leaf) {
    leaf.value = About("input " + leaf.name, [&] { return ParseValue(text, *leaf.type); });
  }

  Value ParseValue(const std::string& text, const ValueType& type) {
    absl::string_view rest = text;
    if (absl::ConsumePrefix(&rest, "text:")) return Texts(rest, type);
    if (absl::ConsumePrefix(&rest, "shape:")) return OrFail(Value::NewShape(ParseSizes(rest)));
    if (absl::ConsumePrefix(&rest, "random:")) {
      return RandomTensor(type.dtype.value_or(DType::kFloat32), ParseSizes(rest), random_);
    }
    if (const std::optional<Value> scalar = ParseScalar(text, type.dtype)) {
      return FitScalar(*scalar, type);
    }
    std::error_code missing;
    if (text.ends_with(".npy") || std::filesystem::exists(text, missing)) return ReadNpy(text);
    Fail("'%s' is not FILE.npy, shape:SIZES, random:SIZES, text:WORDS or a scalar", text);
  }

  const Signature& signature_;
  std::vector<Leaf> leaves_;
  std::mt19937_64 random_;  // Unseeded, so that every run gets the same inputs.
};

}  // namespace

std::vector<Value> ReadInputs(const Signature& signature, const Options& options) {
  Binder binder(signature);
  std::vector<std::string> positional;
  for (const std::string& text : options.inputs) {
    if (!binder.BindNamed(text)) positional.push_back(text);
  }
  if (!options.inputs_file.empty()) {
    for (const NamedArray& array : ReadNpz(options.inputs_file)) {
      About(options.inputs_file, [&] { binder.BindArray(array); });
    }
  }
  for (const std::string& text : positional) binder.BindPositional(text);
  for (size_t i = 0; options.replay && i < options.replay->inputs.size(); ++i)
    About(options.replay_file, [&] { binder.BindArray(options.replay->inputs[i]); });
  return binder.Finish();
}

}  // namespace limber::tools::cli
