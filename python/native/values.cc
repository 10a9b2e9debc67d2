// The table of which Python object is which Value, in both directions.
#include "python/native/values.h"

#include <utility>
#include <vector>

#include "limber/elements.h"
#include "python/native/function.h"
#include "python/native/tensor.h"

namespace limber::python {
namespace {

using Kind = Value::Kind;

nb::handle shape_type;  // limber.Shape, which lives as long as the process.

bool Is(const ValueType* type, ValueType::Kind kind) {
  return type != nullptr && type->kind == kind;
}

int64_t ToInteger(nb::handle object) {
  const int64_t integer = PyLong_AsLongLong(object.ptr());
  if (integer == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return integer;
}

Value ToShape(const nb::tuple& items) {
  std::vector<int64_t> sizes;
  for (nb::handle item : items) sizes.push_back(ToInteger(item));
  return ValueOrRaise(Value::NewShape(sizes));
}

Value ToTuple(const nb::tuple& items, const ValueType* type, int depth) {
  if (depth >= kMaxNesting) throw nb::value_error("the tuples nest too deeply");
  std::vector<Value> values;
  for (nb::handle item : items) {
    const size_t index = Is(type, ValueType::Kind::kSequence) ? 0 : values.size();
    const bool is_known = type != nullptr && index < type->items.size();
    values.push_back(ToValue(item, is_known ? &type->items[index] : nullptr, depth + 1));
  }
  return ValueOrRaise(Value::NewTuple(values));
}

// From anything that NumPy takes for an array of str or bytes.
Value ToStrings(nb::handle object) {
  const nb::object array = nb::module_::import_("numpy").attr("asarray")(object, "O");
  std::vector<std::string> strings;
  for (nb::handle item : array.attr("ravel")().attr("tolist")()) {
    if (!PyUnicode_Check(item.ptr()) && !PyBytes_Check(item.ptr()))
      nb::raise_type_error("expected strings, but got a %s", nb::inst_name(item).c_str());
    const auto bytes =
        nb::borrow<nb::bytes>(PyBytes_Check(item.ptr()) ? nb::borrow(item) : item.attr("encode")());
    strings.emplace_back(bytes.c_str(), bytes.size());
  }
  return ValueOrRaise(
      Value::NewStrings(ToShape(nb::tuple(array.attr("shape"))).shape(), std::move(strings)));
}

nb::list SizesOf(const Value& value) {
  nb::list sizes;
  for (const int64_t size : value.shape()) sizes.append(size);
  return sizes;
}

nb::object ToObjectArray(const Value& strings) {
  nb::list texts;
  for (const std::string& text : strings.strings()) texts.append(Text(text));
  return nb::module_::import_("numpy").attr("array")(texts, "O").attr("reshape")(SizesOf(strings));
}

// A number takes its parameter's dtype, unless that would drop a fraction or wrap it.
Value Fit(const Value& number, const ValueType* type) {
  if (type == nullptr || !type->dtype) return number;
  const DType dtype = *type->dtype;
  const bool is_real = number.is(Kind::kFloat);
  if (type->kind == ValueType::Kind::kScalar) {
    return IsFloat(dtype) && !is_real ? Value::Float(static_cast<double>(number.integer()))
                                      : number;
  }
  if (is_real && !IsFloat(dtype)) return number;
  Value tensor = ValueOrRaise(Value::NewTensor(dtype, {}));
  if (IsFloat(dtype)) {
    SetReal(tensor, 0, is_real ? number.real() : static_cast<double>(number.integer()));
    return tensor;
  }
  SetInteger(tensor, 0, number.integer());
  if (IntegerAt(tensor, 0) != number.integer() || (IsUnsigned(dtype) && number.integer() < 0)) {
    PyErr_Format(PyExc_OverflowError, "%lld does not fit in %U",
                 static_cast<long long>(number.integer()), Text(Name(dtype)).ptr());
    throw nb::python_error();
  }
  return tensor;
}

// A NumPy scalar, or any other array of rank 0, as a number.
Value OnlyElement(const Value& tensor) {
  if (IsFloat(tensor.dtype())) return Value::Float(RealAt(tensor, 0));
  const int64_t integer = IntegerAt(tensor, 0);
  return tensor.dtype() == DType::kBool ? Value::Bool(integer != 0) : Value::Int(integer);
}

}  // namespace

Value ToValue(nb::handle object, const ValueType* type, int depth) {
  PyObject* pointer = object.ptr();
  if (Is(type, ValueType::Kind::kOptional)) return ToValue(object, &type->items[0], depth);
  const bool wants_scalar = Is(type, ValueType::Kind::kScalar);
  if (const Tensor* tensor = AsTensor(object); tensor != nullptr && !wants_scalar) {
    return tensor->value;
  }
  if (object.is_none()) return {};
  if (Is(type, ValueType::Kind::kStrings)) return ToStrings(object);
  if (PyBool_Check(pointer)) return Fit(Value::Bool(pointer == Py_True), type);
  if (PyLong_Check(pointer)) return Fit(Value::Int(ToInteger(object)), type);
  if (PyFloat_CheckExact(pointer)) return Fit(Value::Float(PyFloat_AsDouble(pointer)), type);
  if (PyUnicode_Check(pointer)) {
    Py_ssize_t length = 0;
    const char* text = PyUnicode_AsUTF8AndSize(pointer, &length);
    if (text == nullptr) throw nb::python_error();
    return Value::String({text, static_cast<size_t>(length)});
  }
  if (PyTuple_Check(pointer) || PyList_Check(pointer)) {
    // A copy, since converting an item can run code that changes a list.
    const nb::tuple items(object);
    const bool is_shape = Is(type, ValueType::Kind::kShape) || object.type().is(shape_type);
    return is_shape ? ToShape(items) : ToTuple(items, type, depth);
  }
  if (nb::isinstance<Function>(object)) return nb::cast<const Function&>(object).value;
  if (nb::isinstance<Opaque>(object)) return nb::cast<const Opaque&>(object).value;
  std::optional<Value> array = ImportArray(object);
  if (!array) nb::raise_type_error("cannot pass a %s to Limber", nb::inst_name(pointer).c_str());
  return wants_scalar && array->rank() == 0 ? Fit(OnlyElement(*array), type) : *std::move(array);
}

nb::object ToPython(Value value, const std::shared_ptr<Machines>& machines) {
  const bool was_borrowed = value.borrows();
  if (was_borrowed) value = ValueOrRaise(value.Owned());
  switch (value.kind()) {
    case Kind::kTensor:
      return NewTensorObject(std::move(value), !was_borrowed);
    case Kind::kStorage:
      return NewTensorObject(value.View(DType::kUInt8, value.shape(), 0), !was_borrowed);
    case Kind::kNone:
      break;
    case Kind::kBool:
      return nb::bool_(value.integer() != 0);
    case Kind::kInt:
      return nb::int_(value.integer());
    case Kind::kFloat:
      return nb::float_(value.real());
    case Kind::kDType:
      return Text(Name(value.dtype()));
    case Kind::kString:
      return Text(value.string());
    case Kind::kShape:
      return shape_type(SizesOf(value));
    case Kind::kStrings:
      return ToObjectArray(value);
    case Kind::kTuple: {
      nb::list items;
      for (const Value& item : value.items()) items.append(ToPython(item, machines));
      return nb::tuple(items);
    }
    case Kind::kFunction:
      return nb::cast(Function{std::move(value), nullptr, machines});
    case Kind::kObject:
      return nb::cast(Opaque{std::move(value)});
  }
  return nb::none();
}

void BindValues(nb::module_& module) {
  shape_type = nb::object(nb::module_::import_("limber._shape").attr("Shape")).release();
  nb::class_<Opaque>(module, "Object", nb::is_final()).def("__repr__", [](const Opaque& self) {
    return Text("<limber " + Describe(self.value) + ">");
  });
}

}  // namespace limber::python
