// What turns one of PyTorch's operators into Limber's, and the view of the node that it is given.

#ifndef LIMBER_COMPILER_FRONTEND_TORCH_CONVERTERS_CONVERTER_H_
#define LIMBER_COMPILER_FRONTEND_TORCH_CONVERTERS_CONVERTER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/frontend/torch/scope.h"
#include "compiler/ops/common/tensor.h"

namespace limber::compiler::torch {

// An argument's position or name in the operator's schema.
struct Key {
  Key(int position) : position(position) {}  // NOLINT
  Key(const char* name) : name(name) {}      // NOLINT

  int position = -1;
  std::string_view name;
};

// Remembers which arguments were read. The importer refuses a node if any other differs from its
// default, so one converter can safely serve all the overloads of an operator.
class NodeView {
 public:
  using GraphImport = std::function<Atoms(const Graph&, const Atoms& inputs)>;

  NodeView(const Node& node, const Scope& scope, GraphImport import)
      : node_(node), scope_(scope), import_(std::move(import)), is_read_(node.arguments.size()) {}

  Builder& builder() const { return scope_.builder(); }

  // None if this overload has no such argument.
  Atom Get(Key key);
  bool Has(Key key) { return !Get(key).IsNone(); }
  bool IsDefault(Key key) const { return Find(key) < 0 || node_.arguments[Find(key)].is_default; }
  // For an argument that has no bearing on the result, or that the result's type already shows.
  void Ignore(std::initializer_list<Key> keys);
  // A tensor, or a number as a tensor of rank 0.
  Tensor Input(Key key) { return AsTensor(Get(key)); }
  Tensor Input(Key key, DType dtype) { return AsTensor(Get(key), dtype); }
  Tensor AsTensor(const Atom& value, std::optional<DType> dtype = std::nullopt) const;
  // The same, but with one axis if it has none. PyTorch lets axis 0 name that one.
  Tensor Ranked(Key key);
  std::vector<Tensor> Inputs(Key key);
  // The dtype in which PyTorch compares or combines two arguments.
  DType CommonDType(Key first, Key second);

  Expr Size(Key key) { return Get(key).scalar(); }
  Exprs Sizes(Key key);
  int64_t Int(Key key) { return Get(key).integer(); }
  bool Flag(Key key) { return Has(key) && Get(key).boolean(); }
  double Real(Key key, double fallback) { return Has(key) ? Get(key).real() : fallback; }
  std::string Text(Key key) { return Has(key) ? Get(key).text() : ""; }
  // An axis of the first argument, counted from 0, and a list of them.
  int Axis(Key key = "dim");
  std::vector<int64_t> Axes(Key key = "dim");
  // Emits the graph that an argument holds, and returns its outputs.
  Atoms Call(Key key, const Atoms& inputs);

  bool IsComplex(Key key) const;
  bool has_complex() const;  // Among the arguments or the results.

  // What PyTorch has declared of a result. The importer converts each to its dtype afterwards.
  const Declaration& result(int which = 0) const { return node_.results.at(which); }
  DType dtype(int which = 0) const { return result(which).dtype; }
  Exprs shape(int which = 0) const;
  Tensor Shaped(const Tensor& x, int which = 0) const { return x.Reshaped(shape(which)); }
  int result_count() const { return static_cast<int>(node_.results.size()); }
  bool IsUsed(int which) const { return which < result_count() && result(which).is_used; }

  std::vector<std::string> Unread() const;

 private:
  int Find(Key key) const;
  int FirstRank();

  const Node& node_;
  const Scope& scope_;
  GraphImport import_;
  std::vector<bool> is_read_;
};

// Returns the node's result, or a tuple of them.
using Convert = std::function<Atom(NodeView&)>;

struct Converter {
  // "add" stands for every overload, and "max.dim" for one.
  std::vector<std::string> names;
  Convert convert;
  // It also serves complex tensors, whose last axis it leaves alone. Other operators on those need
  // an entry named "complex add".
  bool moves_complex = false;
};
using Converters = std::vector<Converter>;

const std::map<std::string, Converter>& AllConverters();
// `operation` has its overload. Fails if there is no converter.
const Converter& FindConverter(const std::string& operation, bool is_complex);

// The families, one to a file. table.cc lists them.
Converters ComplexConverters();
Converters ControlConverters();
Converters CreationConverters();
Converters ElementwiseConverters();
Converters ImageConverters();
Converters IndexingConverters();
Converters LayerConverters();
Converters MatrixConverters();
Converters PoolingConverters();
Converters RecurrentConverters();
Converters ReductionConverters();
Converters SearchingConverters();
Converters ShapeConverters();

// The only element of `x`, as a number that is read when the program runs.
Expr ItemOf(const Tensor& x);
// A check whose message is `prefix`, the condition and the values of the symbols in it.
void RequireShowing(Builder& builder, const Expr& condition, const std::string& prefix);
Tensor Broadcast(const Tensor& x, const Exprs& shape);
Tensor Moved(const Tensor& x, int from, int to);
// The positions of the elements that are not 0, with a row for each axis.
Tensor NonZero(const Tensor& x);

}  // namespace limber::compiler::torch

#endif  // LIMBER_COMPILER_FRONTEND_TORCH_CONVERTERS_CONVERTER_H_
