// Operators that make tensors from shapes and scalars, and the triangular masks.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

Operator Filled(std::string name, std::string summary, int value) {
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .parameters = {{"shape", Kind::kShape}, {"dtype", Kind::kDType}},
      .infer =
          [](Builder& builder, const Atoms& arguments) {
            return Type::Tensor(arguments[1].dtype(), RequireSizes(builder, arguments[0].shape()));
          },
      .pattern = Pattern::kMovement,
      .element = [value](const Element& element) { return Integer(*element.type.dtype, value); },
  };
}

Type InferFull(Builder& builder, const Atoms& arguments) {
  const Atom& value = arguments[1];
  if (value.rank() != 0) Fail("fill_value must have rank 0, but is ", ToString(value.shape()));
  return Type::Tensor(DTypeOr(arguments[2], value.dtype()),
                      RequireSizes(builder, arguments[0].shape()));
}

// `maker` with a tensor in place of its shape, which also gives the default for its dtype.
Operator Like(const Operator& maker) {
  std::vector<Parameter> parameters = maker.parameters;
  parameters.front() = TensorParameter("x");
  parameters.back() = OptionalParameter("dtype", Kind::kDType);
  return {.name = maker.name + "_like",
          .summary = "As " + maker.name + ", with the shape of x and by default its dtype.",
          .parameters = std::move(parameters),
          .compose = [name = maker.name](Builder& builder, Atoms arguments) {
            arguments.back() = Atom::OfDType(DTypeOr(arguments.back(), arguments[0].dtype()));
            arguments[0] = Atom::Shape(arguments[0].shape());
            return builder.Call(name, std::move(arguments));
          }};
}

// The arguments of arange, all int64 or all float64.
struct Progression {
  explicit Progression(const Atoms& arguments)
      : start(arguments[1].IsNone() ? Expr(0) : arguments[0].scalar()),
        end(arguments[arguments[1].IsNone() ? 0 : 1].scalar()),
        step(arguments[2].scalar()),
        is_real(IsFloat(start->dtype) || IsFloat(end->dtype) || IsFloat(step->dtype)) {
    for (Expr* value : {&start, &end, &step}) {
      *value = is_real ? RealLiteral(*value) : IndexValue(*value);
    }
  }

  static Expr RealLiteral(const Expr& value) {
    if (value.Is(ExprKind::kReal)) return Real(DType::kFloat64, value->real);
    if (value.Is(ExprKind::kInteger)) return Integer(DType::kFloat64, value->integer);
    Fail("a range with a float in it needs literal bounds, but got ", ToString(value));
  }

  Expr start;
  Expr end;
  Expr step;
  bool is_real;
};

Expr CountSteps(Builder& builder, const Progression& range) {
  if (range.is_real) {
    const double count = std::ceil((range.end->real - range.start->real) / range.step->real);
    if (!std::isfinite(count) || count >= 0x1p63) {
      Fail("the range from ", range.start->real, " to ", range.end->real, " in steps of ",
           range.step->real, " has no usable length");
    }
    return static_cast<int64_t>(std::max(count, 0.0));
  }
  builder.Require(NotEqual(range.step, 0), "the step of a range cannot be 0");
  const Expr distance =
      Select(Less(0, range.step), range.end - range.start, range.start - range.end);
  const Expr stride = builder.analyzer().Simplify(Max(Max(range.step, -range.step), 1));
  return builder.analyzer().Simplify(CeilDivide(Max(distance, 0), stride));
}

Type InferArange(Builder& builder, const Atoms& arguments) {
  const Progression range(arguments);
  return Type::Tensor(DTypeOr(arguments[3], range.is_real ? DType::kFloat32 : DType::kInt64),
                      {CountSteps(builder, range)});
}

Expr ArangeElement(const Element& element) {
  const Progression range(element.arguments);
  return Cast(*element.type.dtype,
              range.start + Cast(range.step->dtype, element.index[0]) * range.step);
}

Type InferTriangle(Builder&, const Atoms& arguments) {
  const Atom& x = arguments[0];
  if (x.rank() < 2) Fail("expected a matrix or a batch of them, but got ", ToString(x.shape()));
  IndexValue(arguments[1].scalar());
  return x.type();
}

Operator Triangle(std::string name, std::string summary, bool is_lower) {
  const auto compute = [is_lower](const Element& element) {
    const Exprs& index = element.index;
    const Expr diagonal = index.back() - index[index.size() - 2];
    const Expr k = IndexValue(element.arguments[1].scalar());
    return Select(is_lower ? LessEqual(diagonal, k) : LessEqual(k, diagonal),
                  element.read(element.arguments[0], index), Integer(*element.type.dtype, 0));
  };
  return {.name = std::move(name),
          .summary = std::move(summary),
          .parameters = {TensorParameter("x"), {"k", Kind::kScalar, Atom::Scalar(0)}},
          .infer = InferTriangle,
          .pattern = Pattern::kElementwise,
          .element = compute};
}

Type InferOneHot(Builder& builder, const Atoms& arguments) {
  RequireIndices(arguments[0]);
  RequireSameDType(arguments[1], arguments[2]);
  Exprs shape = arguments[0].shape();
  const int axis = NormalizeAxis(arguments[4].integer(), arguments[0].rank() + 1);
  shape.insert(shape.begin() + axis, IndexValue(arguments[3].scalar()));
  return Type::Tensor(arguments[1].dtype(), RequireSizes(builder, shape));
}

Expr OneHotElement(const Element& element) {
  const Atoms& arguments = element.arguments;
  const int axis = NormalizeAxis(arguments[4].integer(), arguments[0].rank() + 1);
  Exprs index = element.index;
  index.erase(index.begin() + axis);
  return Select(Equal(Cast(DType::kInt64, element.read(arguments[0], index)), element.index[axis]),
                arguments[1].scalar(), arguments[2].scalar());
}

Type InferEye(Builder& builder, const Atoms& arguments) {
  const Expr rows = IndexValue(arguments[0].scalar());
  const Expr columns = arguments[1].IsNone() ? rows : IndexValue(arguments[1].scalar());
  IndexValue(arguments[2].scalar());
  return Type::Tensor(arguments[3].dtype(), RequireSizes(builder, {rows, columns}));
}

Expr EyeElement(const Element& element) {
  const Expr k = IndexValue(element.arguments[2].scalar());
  return Cast(*element.type.dtype, Equal(element.index[1] - element.index[0], k));
}

Type InferShapeToTensor(Builder&, const Atoms& arguments) {
  const Type& type = arguments[0].type();
  if (!type.Is(Type::Kind::kShape)) Fail("expected a shape, but got ", ToString(type));
  return type.rank < 0 ? Type::TensorOfRank(DType::kInt64, 1)
                       : Type::Tensor(DType::kInt64, {type.rank});
}

}  // namespace

Operators CreationOperators() {
  const Operator zeros = Filled("zeros", "A tensor of zeros.", 0);
  const Operator ones = Filled("ones", "A tensor of ones.", 1);
  const Operator full = {
      .name = "full",
      .summary = "A tensor with one value throughout.",
      .parameters = {{"shape", Kind::kShape},
                     TensorParameter("fill_value"),
                     OptionalParameter("dtype", Kind::kDType)},
      .infer = InferFull,
      .pattern = Pattern::kElementwise,
      .element =
          [](const Element& element) {
            return Cast(*element.type.dtype, element.read(element.arguments[1], {}));
          },
  };
  return {
      zeros,
      ones,
      full,
      Like(zeros),
      Like(ones),
      Like(full),
      {.name = "arange",
       .summary = "Evenly spaced values from start up to end, or from 0 if only one is given.",
       .parameters = {{"start", Kind::kScalar},
                      OptionalParameter("end", Kind::kScalar),
                      {"step", Kind::kScalar, Atom::Scalar(1)},
                      OptionalParameter("dtype", Kind::kDType)},
       .infer = InferArange,
       .pattern = Pattern::kMovement,
       .element = ArangeElement},
      {.name = "one_hot",
       .summary = "A new axis of size depth, with on_value at each index and off_value elsewhere.",
       .parameters = {TensorParameter("indices"),
                      {"on_value", Kind::kScalar},
                      {"off_value", Kind::kScalar},
                      {"depth", Kind::kScalar},
                      AxisParameter(-1)},
       .infer = InferOneHot,
       .pattern = Pattern::kElementwise,
       .element = OneHotElement},
      {.name = "eye",
       .summary = "An n by m matrix with ones on the k-th diagonal. By default it is square.",
       .parameters = {{"n", Kind::kScalar},
                      OptionalParameter("m", Kind::kScalar),
                      {"k", Kind::kScalar, Atom::Scalar(0)},
                      {"dtype", Kind::kDType, Atom::OfDType(DType::kFloat32)}},
       .infer = InferEye,
       .pattern = Pattern::kMovement,
       .element = EyeElement},
      Triangle("tril", "Zeroes what is above the k-th diagonal.", true),
      Triangle("triu", "Zeroes what is below the k-th diagonal.", false),
      {.name = "shape_to_tensor",
       .summary = "The values of a shape, as an int64 vector.",
       .parameters = {{"expr", Kind::kValue}},
       .infer = InferShapeToTensor,
       .pattern = Pattern::kMovement,
       .element =
           [](const Element& element) {
             return SelectAt(element.arguments[0].shape(), element.index[0]);
           }},
      {.name = "scalar_to_tensor",
       .summary = "A scalar, perhaps symbolic, as a tensor of rank 0.",
       .parameters = {{"value", Kind::kScalar}, {"dtype", Kind::kDType}},
       .infer = [](Builder&,
                   const Atoms& arguments) { return Type::Tensor(arguments[1].dtype(), {}); },
       .pattern = Pattern::kMovement,
       .element =
           [](const Element& element) {
             return Cast(*element.type.dtype, element.arguments[0].scalar());
           }},
  };
}

}  // namespace limber::compiler
