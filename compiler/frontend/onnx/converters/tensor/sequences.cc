// ONNX's sequences and optionals.
//
// A sequence whose length is known is a tuple, and costs nothing: its items are used directly. Any
// other is worked on by builtins. An optional is its value, or else none.

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/frontend/common/loops.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler::onnx {
namespace {

// A split into more parts than this is done by a loop, even if their number is known.
constexpr int64_t kMostListedParts = 64;

// An optional that must hold a value, without the option.
Atom Unwrapped(NodeView& node, const Atom& value) {
  const Outline outline = node.outlines().Of(value);
  if (!outline.is_optional) return value;
  Builder& builder = node.builder();
  const Atom count =
      CallBuiltin(builder, builtin_name::kCountGiven, {value}, Type::Scalar(DType::kInt64));
  builder.Require(Equal(builder.WithSymbols(count).scalar(), 1), "the optional value is absent");
  return node.outlines().Cast(value, outline.Present());
}

class Sequence {
 public:
  Sequence(NodeView& node, const Atom& value)
      : node_(node), value_(Unwrapped(node, value)), outline_(node.outlines().Of(value_)) {
    if (!outline_.is_sequence) Fail("expected a sequence, but got a tensor");
  }
  // `item` is the outline of the items if there are none.
  static Atom Of(NodeView& node, const Atoms& items, Outline item) {
    item.shapes.clear();
    for (const Atom& each : items) item.Widen(node.outlines().Of(each), node.builder().analyzer());
    if (item.is_sequence || item.is_optional) Fail("a sequence can hold only tensors");
    return node.outlines().Set(node.Call("alias", {Atom::Tuple(items)}), item.Sequence());
  }

  Outline item() const { return outline_.Item(); }

  std::optional<Atoms> Listed() const {
    const Binding* binding = builder().FindBinding(value_);
    if (binding == nullptr || !binding->Is("alias") ||
        !binding->arguments[0].Is(Atom::Kind::kTuple))
      return std::nullopt;
    return binding->arguments[0].fields();
  }

  Expr Length() const {
    const std::optional<Atoms> items = Listed();
    return items ? Expr(items->size())
                 : SizeFromBuiltin(builder(), builtin_name::kSequenceLength, value_);
  }

  Atom At(const Expr& position) const {
    if (const auto place = Place(position)) return place->first[place->second];
    Outline outline = item();
    if (outline.shapes.empty()) outline.shapes[1] = {std::nullopt};  // So far it has no items.
    return node_.outlines().Cast(
        CallBuiltin(builder(), builtin_name::kSequenceAt, {value_, Atom::Scalar(position)}),
        outline);
  }

  Atom With(const Atom& tensor, const std::optional<Expr>& position = std::nullopt) const {
    Outline wider = item();
    wider.Widen(node_.outlines().Of(tensor), builder().analyzer());
    if (auto place = Listed() ? Place(position ? *position : Length(), 1) : std::nullopt) {
      place->first.insert(place->first.begin() + place->second, tensor);
      return Of(node_, place->first, wider);
    }
    Atoms arguments = {value_, tensor};
    if (position) arguments.push_back(Atom::Scalar(*position));
    return node_.outlines().Set(CallBuiltin(builder(), builtin_name::kSequenceInsert, arguments),
                                wider.Sequence());
  }

  Atom Without(const Expr& position) const {
    if (auto place = Place(position)) {
      place->first.erase(place->first.begin() + place->second);
      return Of(node_, place->first, item());
    }
    return node_.outlines().Set(
        CallBuiltin(builder(), builtin_name::kSequenceErase, {value_, Atom::Scalar(position)}),
        outline_);
  }

 private:
  Builder& builder() const { return node_.builder(); }

  // The items and the position among them, if both are known. It may be `beyond` the last.
  std::optional<std::pair<Atoms, int64_t>> Place(const Expr& position, int64_t beyond = 0) const {
    const std::optional<Atoms> items = Listed();
    const std::optional<int64_t> known = position.AsInteger();
    if (!items || !known) return std::nullopt;
    const int64_t size = std::ssize(*items);
    if (*known < -size || *known >= size + beyond) return std::nullopt;  // The builtin then fails.
    return std::pair(*items, *known < 0 ? *known + size : *known);
  }

  NodeView& node_;
  Atom value_;
  Outline outline_;
};

Sequence SequenceInput(NodeView& node, int position = 0) { return {node, node.Input(position)}; }

// A sequence for each value that `step` gives, with what it gives for each number below `count`.
Atoms Collect(NodeView& node, const Expr& count, absl::FunctionRef<Atoms(const Expr&)> step) {
  Builder& builder = node.builder();
  Atoms empty;
  const Expr any = builder.NewSymbol("item");
  builder.BuildBlock({builder.NewVariable("item", Type::ScalarWithValue(any))}, [&] {
    empty = step(any);
    return Atom();
  });
  for (Atom& sequence : empty) sequence = Sequence::Of(node, {}, node.outlines().Of(sequence));
  return BuildLoop(node.outlines(), {count}, empty,
                   [&](const Expr& number, Atoms sequences) {
                     const Atoms items = step(number);
                     for (size_t i = 0; i < items.size(); ++i)
                       sequences[i] = Sequence(node, sequences[i]).With(items[i]);
                     return LoopValues{sequences};
                   })
      .carried;
}

Atom SequenceEmpty(NodeView& node) {
  return Sequence::Of(node, {}, OutlineFromCode(node.Int("dtype", 1)));
}

Atom SequenceConstruct(NodeView& node) {
  return Sequence::Of(node, node.AllInputs(), node.outlines().Of(node.Input(0)));
}

Atom SequenceInsert(NodeView& node) {
  return SequenceInput(node).With(
      node.Input(1), node.HasInput(2) ? std::optional(node.InputInteger(2)) : std::nullopt);
}

Atom SequenceAt(NodeView& node) { return SequenceInput(node).At(node.InputInteger(1)); }

Atom SequenceErase(NodeView& node) {
  return SequenceInput(node).Without(node.HasInput(1) ? node.InputInteger(1) : -1);
}

Atom SequenceLength(NodeView& node) {
  return ScalarTensor(node.builder(), SequenceInput(node).Length(), DType::kInt64);
}

Atom SequenceMap(NodeView& node) {
  const Expr length = SequenceInput(node).Length();
  const Atoms inputs = node.AllInputs();
  const auto is_sequence = [&](const Atom& input) { return node.outlines().Of(input).is_sequence; };
  for (const Atom& input : inputs) {
    if (is_sequence(input))
      node.builder().RequireEqual(Sequence(node, input).Length(), length,
                                  "the sequences must be equally long");
  }
  return Atom::Tuple(Collect(node, length, [&](const Expr& number) {
    Atoms items;
    for (const Atom& input : inputs)
      items.push_back(is_sequence(input) ? Sequence(node, input).At(number) : input);
    return node.ImportGraph("body", items);
  }));
}

Atom SplitToSequence(NodeView& node) {
  Builder& builder = node.builder();
  const Tensor x = TensorInput(node, 0);
  const Outline outline = node.outlines().Of(x);
  const int axis = NormalizeAxis(node.Int("axis", 0), x.rank());
  const bool drops_axis = !node.Flag("keepdims", true) && !node.HasInput(1);
  const bool lists_sizes = node.HasInput(1) && node.Input(1).rank() > 0;
  const Expr length = node.HasInput(1) && !lists_sizes ? node.InputInteger(1) : 1;
  builder.Require(Less(0, length), "the parts cannot have the size {0}", length);
  const Expr count = lists_sizes ? InputOfRank(node, 1, 1).size(0)
                                 : builder.analyzer().Simplify(CeilDivide(x.size(axis), length));
  const auto part = [&](const Expr& begin, const Expr& size) {
    return node.outlines().Set(drops_axis ? x.At(axis, begin) : x.Part(axis, begin, size), outline);
  };
  const auto even_part = [&](const Expr& number) {
    return part(number * length, Min(length, x.size(axis) - number * length));
  };
  const auto require_total = [&](const Expr& total) {
    builder.Require(Equal(total, x.size(axis)),
                    "the parts add up to {0}, but the axis has size {1}", total, x.size(axis));
  };
  if (count.AsInteger().value_or(INT64_MAX) <= kMostListedParts) {
    Atoms parts;
    Expr begin = 0;
    for (const Expr& size : lists_sizes ? node.InputSizes(1) : Exprs())
      parts.push_back(part(std::exchange(begin, Simplify(begin + size)), size));
    if (lists_sizes) require_total(begin);
    while (std::ssize(parts) < count->integer) parts.push_back(even_part(parts.size()));
    return Sequence::Of(node, parts, outline);
  }
  if (!lists_sizes)
    return Collect(node, count, [&](const Expr& number) { return Atoms{even_part(number)}; })[0];
  const Tensor sizes = TensorInput(node, 1).As(DType::kInt64);
  const Tensor begins = sizes.Apply("cumsum", {Atom::Scalar(0)}) - sizes;
  require_total(sizes.Sum(0).AsSize());
  return Collect(node, count, [&](const Expr& number) {
    return Atoms{part(begins.At(0, number).AsSize(), sizes.At(0, number).AsSize())};
  })[0];
}

Atom ConcatFromSequence(NodeView& node) {
  Builder& builder = node.builder();
  const Sequence sequence = SequenceInput(node);
  const bool stacks = node.Flag("new_axis", false);
  const Atom first = sequence.At(0);
  const int axis = NormalizeAxis(node.Int("axis"), first.rank() + (stacks ? 1 : 0));
  const auto part = [&](const Atom& item) {
    return stacks ? Tensor(builder, item).Expanded(axis) : Tensor(builder, item);
  };
  if (const std::optional<Atoms> items = sequence.Listed()) {
    std::vector<Tensor> parts;
    std::ranges::transform(*items, std::back_inserter(parts), part);
    return node.outlines().Set(Joined(axis, parts), node.outlines().Of(first));
  }
  // The parts become rows of a growing buffer, which checks that their other sizes agree.
  const auto rows = [&](const Atom& item) { return MoveAxis(builder, part(item), axis, 0); };
  const Atom head = rows(first);
  const Atom buffer = CallBuiltin(builder, builtin_name::kCacheCreate,
                                  {head, Atom::Shape(head.shape()), Atom::Scalar(0)});
  BuildLoop(node.outlines(), {sequence.Length()}, {}, [&](const Expr& number, const Atoms&) {
    const Atom next = rows(sequence.At(number));
    for (int i = 1; i < head.rank(); ++i)
      builder.RequireEqual(next.shape()[i], head.shape()[i],
                           "the items must agree in their other sizes");
    CallBuiltin(builder, builtin_name::kCacheAppend, {buffer, next});
    return LoopValues{};
  });
  Exprs shape = head.shape();
  shape[0] = builder.NewSymbol("joined");
  const Atom all = builder.MatchCast(CallBuiltin(builder, builtin_name::kCacheView, {buffer}),
                                     Type::Tensor(head.dtype(), shape));
  return node.outlines().Set(MoveAxis(builder, all, 0, axis), node.outlines().Of(first));
}

Atom Optional(NodeView& node) {
  std::optional<Outline> outline = node.FindType("type");
  if (node.HasInput(0)) outline = node.outlines().Of(node.Input(0));
  if (!outline) Fail("it needs an input or a type");
  if (!node.HasInput(0)) outline->shapes.clear();
  outline->is_optional = true;
  return node.outlines().Cast(
      node.HasInput(0) ? node.Input(0) : CallBuiltin(node.builder(), builtin_name::kNullValue, {}),
      *outline);
}

Atom OptionalHasElement(NodeView& node) {
  Builder& builder = node.builder();
  if (!node.HasInput(0) || !node.outlines().Of(node.Input(0)).is_optional)
    return Atom::Constant(Boolean(node.HasInput(0)));
  const Atom count =
      CallBuiltin(builder, builtin_name::kCountGiven, {node.Input(0)}, Type::Scalar(DType::kInt64));
  return ScalarTensor(builder, Equal(builder.WithSymbols(count).scalar(), 1), DType::kBool);
}

}  // namespace

Converters SequenceConverters() {
  constexpr Takes kAny = Takes::kAnything;
  return {
      {"SequenceEmpty", SequenceEmpty},
      {"SequenceConstruct", SequenceConstruct, kAny},
      {"SequenceInsert", SequenceInsert, kAny},
      {"SequenceAt", SequenceAt, kAny},
      {"SequenceErase", SequenceErase, kAny},
      {"SequenceLength", SequenceLength, kAny},
      {"SequenceMap", SequenceMap, kAny},
      {"SplitToSequence", SplitToSequence, Takes::kText},
      {"ConcatFromSequence", ConcatFromSequence, Takes::kSequence},
      {"Optional", Optional, kAny},
      {"OptionalHasElement", OptionalHasElement, kAny},
      {"OptionalGetElement", [](NodeView& node) { return Unwrapped(node, node.Input(0)); }, kAny},
  };
}

}  // namespace limber::compiler::onnx
