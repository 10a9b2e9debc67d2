// Walks back from a tensor through its conversions, and repeats each rearrangement on the codes.

#include "compiler/passes/common/encoding.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "compiler/ir/graph/effects.h"
#include "compiler/ops/common/support.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

bool IsWeight(const Builder& builder, const Atom& value, AtomSet& seen) {
  if (!seen.insert(value).second) return true;
  const Binding* binding = value.IsVariable() ? builder.FindBinding(value) : nullptr;
  if (binding == nullptr) return value.IsConstant();
  bool is_weight =
      IsDecoding(*binding) || binding->Is("strided_slice") || binding->Is("winograd.transform");
  VisitUses(*binding, [&](const Atom& leaf) {
    is_weight =
        is_weight && (!(leaf.IsVariable() || leaf.IsConstant()) || IsWeight(builder, leaf, seen));
  });
  return is_weight;
}

// Whether `to` is wider than `from`, and holds each of its values.
bool Widens(DType from, DType to) {
  if (from == DType::kBool || ByteSize(from) >= ByteSize(to)) return false;
  return IsFloat(to) || (IsInteger(from) && (IsSigned(to) || IsUnsigned(from)));
}

// A scale or a zero point, in the form that an Encoding has.
std::optional<Tensor> ReadParameter(Builder& builder, const Atom& given, int rank) {
  if (given.IsNone()) return std::nullopt;
  const Tensor values(builder, given);
  if (const std::optional<double> value = UniformValue(values); value && values.rank() > 0)
    return Tensor(builder, Number(values, *value));
  if (Simplify(Product(values.shape())).IsLiteral(1)) return values.Reshaped({});
  Exprs shape = values.shape();
  shape.insert(shape.begin(), rank - values.rank(), 1);
  return values.Reshaped(shape);
}

// Whether `dtype` holds every difference of a code and a zero point, without wrapping.
bool HoldsSteps(DType dtype, const Encoding& codes, const std::optional<Tensor>& zero) {
  if (IsFloat(dtype)) return true;
  if (!zero) return Widens(codes.codes.dtype(), dtype);
  const double value = UniformValue(*zero).value_or(-1);
  const bool are_small = codes.bits > 0 && value >= 0 && value < (1 << codes.bits);
  return IsSigned(dtype) &&
         (are_small || (Widens(codes.codes.dtype(), dtype) && Widens(zero->dtype(), dtype)));
}

std::optional<Encoding> Decoded(Encoding inner, const Binding& decode) {
  const int rank = inner.codes.rank();
  Builder& builder = inner.codes.builder();
  std::optional<Tensor> zero = ReadParameter(builder, decode.arguments[2], rank);
  if (zero && UniformValue(*zero) == 0) zero.reset();
  if (inner.scale || (inner.zero_point && inner.zero_point->rank() > 0)) return std::nullopt;
  if (!HoldsSteps(decode.variable.dtype(), inner, zero)) return std::nullopt;
  // Signed codes of a few bits are stored unsigned, with a zero point of their own.
  if (zero && inner.zero_point) {
    if (ByteSize(zero->dtype()) > 1 || ByteSize(inner.zero_point->dtype()) > 1) return std::nullopt;
    zero = zero->As(DType::kInt16) + inner.zero_point->As(DType::kInt16);
  }
  if (zero) inner.zero_point = zero;
  inner.scale = ReadParameter(builder, decode.arguments[1], rank);
  inner.offset = ReadParameter(builder, decode.arguments[5], rank);
  if (!decode.arguments[3].IsNone()) inner.blocks = decode.arguments[3].integers();
  inner.dtype = decode.variable.dtype();
  return inner;
}

// Applies `change` to each parameter that has more than one value.
void MapParameters(Encoding& encoding, absl::FunctionRef<Tensor(const Tensor&)> change) {
  for (std::optional<Tensor>* values : {&encoding.scale, &encoding.zero_point, &encoding.offset}) {
    if (*values && (*values)->rank() > 0) *values = change(**values);
  }
}

Encoding Permuted(Encoding encoding, const Atom& axes) {
  std::vector<int> order = NormalizeAxes(axes, encoding.codes.rank());
  if (axes.IsNone()) std::ranges::reverse(order);
  const std::vector<int64_t> blocks = encoding.blocks;
  for (size_t axis = 0; axis < order.size(); ++axis) encoding.blocks[axis] = blocks[order[axis]];
  encoding.codes = encoding.codes.Apply("permute_dims", {axes});
  MapParameters(encoding,
                [&](const Tensor& values) { return values.Apply("permute_dims", {axes}); });
  return encoding;
}

// For a reshape that cuts or merges the last axis, if the parameters vary along no other. They are
// repeated along as few axes as make a whole number of axes in both shapes.
std::optional<Encoding> Regrouped(Encoding encoding, const Exprs& shape) {
  const Exprs old = encoding.codes.shape();
  const int rank = encoding.codes.rank();
  for (int axis = 0; axis < rank; ++axis) {
    if (encoding.VariesAlong(axis) && (axis < rank - 1 || encoding.blocks[axis] > 1))
      return std::nullopt;
  }
  const auto last_of = [](Exprs sizes, size_t count) {
    std::fill(sizes.begin(), sizes.end() - static_cast<ptrdiff_t>(count), 1);
    return sizes;
  };
  for (size_t from = 1; from < old.size(); ++from) {
    for (size_t to = 1; to < shape.size(); ++to) {
      if (Simplify(Product(last_of(old, from))) != Simplify(Product(last_of(shape, to)))) continue;
      MapParameters(encoding, [&](const Tensor& values) {
        return values.Apply("broadcast_to", {Atom::Shape(last_of(old, from))})
            .Reshaped(last_of(shape, to));
      });
      encoding.codes = encoding.codes.Reshaped(shape);
      encoding.blocks.assign(shape.size(), 1);
      return encoding;
    }
  }
  return std::nullopt;
}

std::optional<Encoding> Reshaped(Encoding encoding, const Exprs& shape) {
  const Exprs old = encoding.codes.shape();
  const Analyzer& analyzer = encoding.codes.builder().analyzer();
  std::vector<std::pair<int, int>> moves;
  std::vector<int64_t> blocks(shape.size(), 1);
  for (int from = 0; from < std::ssize(old); ++from) {
    if (!encoding.VariesAlong(from)) continue;
    const auto is_same = [&](int to) {
      return analyzer.CanProveEqual(shape[to], old[from]) &&
             analyzer.CanProveEqual(Product({shape.begin(), shape.begin() + to}),
                                    Product({old.begin(), old.begin() + from}));
    };
    int to = moves.empty() ? 0 : moves.back().second + 1;
    while (to < std::ssize(shape) && !is_same(to)) ++to;
    if (to == std::ssize(shape)) return Regrouped(encoding, shape);
    moves.emplace_back(from, to);
    blocks[to] = encoding.blocks[from];
  }
  MapParameters(encoding, [&](const Tensor& values) {
    Exprs sizes(shape.size(), Expr(1));
    for (const auto& [from, to] : moves) sizes[to] = values.shape()[from];
    return values.Reshaped(sizes);
  });
  encoding.codes = encoding.codes.Reshaped(shape);
  encoding.blocks = blocks;
  return encoding;
}

// A slice, or padding with zeros. Only a slice of one axis may cut through the parameters.
std::optional<Encoding> Resized(Encoding encoding, const Binding& binding) {
  const Atoms rest(binding.arguments.begin() + 1, binding.arguments.end());
  const bool is_pad = binding.Is("nn.pad");
  const int rank = encoding.codes.rank();
  const auto resized = [&](const Tensor& codes) { return codes.Apply(binding.op->name, rest); };
  const std::vector<int> cut = is_pad ? std::vector<int>() : NormalizeAxes(rest[0], rank);
  if (cut.size() == 1 && encoding.blocks[cut[0]] == 1) {
    MapParameters(encoding, [&](const Tensor& values) {
      return values.size(cut[0]).IsLiteral(1) ? values : resized(values);
    });
    encoding.codes = resized(encoding.codes);
    return encoding;
  }
  for (int axis = 0; axis < rank; ++axis) {
    const bool changes = is_pad ? !rest[0].scalars()[2 * axis].IsLiteral(0) ||
                                      !rest[0].scalars()[2 * axis + 1].IsLiteral(0)
                                : HasAxis(cut, axis);
    if (changes && encoding.VariesAlong(axis)) return std::nullopt;
  }
  if (is_pad && Cast(DType::kFloat64, rest[2].scalar()) != Real(DType::kFloat64, 0))
    return std::nullopt;
  if (is_pad && (!encoding.format.empty() || encoding.offset)) return std::nullopt;
  if (!is_pad || !encoding.zero_point) {
    encoding.codes = resized(encoding.codes);
    return encoding;
  }
  // The code for 0 is the zero point. Integers wrap, so the others come back as they were.
  const Tensor& zero = *encoding.zero_point;
  const bool has_blocks = std::ranges::count(encoding.blocks, 1) < rank;
  if (zero.dtype() != encoding.codes.dtype() || !IsInteger(zero.dtype()) || has_blocks)
    return std::nullopt;
  encoding.codes = resized(encoding.codes - zero) + zero;
  encoding.bits = 0;
  return encoding;
}

}  // namespace

bool IsWeight(const Builder& builder, const Atom& value) {
  AtomSet seen;
  return IsWeight(builder, value, seen);
}

bool IsDecoding(const Binding& binding) {
  constexpr const char* kNames[] = {"astype", "permute_dims", "packed.columns", "quantized.decode",
                                    "quantized.from_bits"};
  return binding.op->pattern == Pattern::kView || UnpackedBits(binding) > 0 ||
         std::ranges::any_of(kNames, [&](const char* name) { return binding.Is(name); });
}

int UnpackedBits(const Binding& binding) {
  if (binding.Is("quantized.split_bytes")) return static_cast<int>(binding.arguments[1].integer());
  if (!binding.Is("quantized.read_blocks") || binding.variable.dtype() != DType::kUInt8) return 0;
  const std::vector<int64_t> fields = binding.arguments[2].integers();
  int64_t bits = 0;
  for (size_t i = 1; i < fields.size(); i += 3) bits += fields[i];
  return static_cast<int>(bits % 8);
}

std::optional<double> UniformValue(const Tensor& tensor) {
  const Atom& atom = tensor;
  if (!atom.IsConstant() || atom.tensor().element_count() == 0) return std::nullopt;
  const Value& value = atom.tensor();
  const auto* bytes = static_cast<const char*>(value.data());
  const int size = ByteSize(value.dtype());
  if (size > 4 || std::memcmp(bytes, bytes + size, value.byte_size() - size) != 0)
    return std::nullopt;
  return LoadReal(value.dtype(), bytes, 0);
}

bool Encoding::HasIntegerBytes() const {
  return format.empty() && !offset && IsInteger(codes.dtype()) && ByteSize(codes.dtype()) == 1 &&
         (!zero_point || IsInteger(zero_point->dtype()));
}

bool Encoding::VariesAlong(int axis) const {
  const auto varies = [&](const std::optional<Tensor>& values) {
    return values && values->rank() > 0 && !values->size(axis).IsLiteral(1);
  };
  return varies(scale) || varies(zero_point) || varies(offset);
}

Encoding Encoding::WithCodes(DType bytes) const {
  if (codes.dtype() == bytes || bits > 0) return *this;
  const double shift = IsSigned(bytes) ? -128 : 128;
  Encoding shifted = *this;
  shifted.codes = codes.As(bytes) ^ shift;
  shifted.zero_point = zero_point ? zero_point->As(DType::kInt16) + shift
                                  : Tensor(codes.builder(), Number(shifted.codes, shift));
  return shifted;
}

EncodingFinder::EncodingFinder(const Program& program, const Function& function)
    : overwritten_(OverwrittenVariables(program, function)) {}

Encoding EncodingFinder::Find(const Tensor& x) const {
  const Atom& atom = x;
  if (const Binding* binding = atom.IsVariable() ? x.builder().FindBinding(atom) : nullptr) {
    bool is_steady = !overwritten_.contains(atom);
    VisitUses(*binding, [&](const Atom& leaf) { is_steady &= !overwritten_.contains(leaf); });
    // A copy, since emitting moves the bindings.
    if (std::optional<Encoding> found = is_steady ? Through(Binding(*binding), x) : std::nullopt)
      return *found;
  }
  return {{.codes = x, .blocks = std::vector<int64_t>(x.rank(), 1)}, 0, "", x.dtype()};
}

std::optional<Encoding> EncodingFinder::Through(const Binding& binding, const Tensor& x) const {
  const bool resizes = binding.Is("strided_slice") || binding.Is("nn.pad");
  if (!(IsDecoding(binding) || resizes) || binding.Is("packed.columns") ||
      !binding.arguments[0].type().dimensions)
    return std::nullopt;
  const Tensor operand(x.builder(), binding.arguments[0]);
  if (const int bits = UnpackedBits(binding); bits > 0) {
    return Encoding{{.codes = x, .blocks = std::vector<int64_t>(x.rank(), 1)}, bits, "", x.dtype()};
  }
  Encoding inner = Find(operand);
  if (binding.Is("astype"))
    return Widens(operand.dtype(), x.dtype()) ? std::optional(inner) : std::nullopt;
  if (binding.Is("quantized.decode")) return Decoded(inner, binding);
  if (binding.Is("quantized.from_bits")) {
    if (inner.scale || inner.zero_point || !inner.format.empty()) return std::nullopt;
    inner.format = binding.arguments[1].text();
    inner.dtype = x.dtype();
    return inner;
  }
  const bool is_own = inner.IsPlain() && inner.codes.dtype() == x.dtype();
  if (is_own || operand.dtype() != x.dtype()) return std::nullopt;
  if (binding.Is("permute_dims")) return Permuted(inner, binding.arguments[1]);
  return resizes ? Resized(inner, binding) : Reshaped(inner, x.shape());
}

}  // namespace limber::compiler
