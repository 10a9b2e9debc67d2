// Tensors in and out of Python. nanobind speaks DLPack and the buffer protocol.
#include "python/native/tensor.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <new>
#include <string_view>
#include <utility>

#include "limber/device.h"
#include "limber/dlpack.h"
#include "limber/elements.h"
#include "python/native/gil.h"

namespace limber::python {
namespace {

using AnyArray = nb::ndarray<nb::ro>;

nb::handle tensor_type;

// Owns another library's array for as long as Values point into it. Any thread may drop it.
struct ForeignMemory : Object {
  explicit ForeignMemory(AnyArray array) : array(std::move(array)) {}
  AnyArray array;
};

Value Import(AnyArray array, absl::StatusOr<Value> (*convert)(const DLTensor&)) {
  const nb::dlpack::dtype dtype = array.dtype();
  Value value = ValueOrRaise(convert({
      .data = array.data_handle(),
      .device = {static_cast<DLDeviceType>(array.device_type()), array.device_id()},
      .ndim = static_cast<int>(array.ndim()),
      .dtype = {dtype.code, dtype.bits, dtype.lanes},
      .shape = const_cast<int64_t*>(array.shape_ptr()),
      .strides = const_cast<int64_t*>(array.stride_ptr()),
      .byte_offset = array.byte_offset(),
  }));
  if (value.has_owner()) return value;
  return Value::Tensor(value.dtype(), value.shape(), value.data(),
                       new ForeignMemory(std::move(array)))
      .On(value.device());
}

bool IsOnCuda(nb::handle object) {
  // NumPy's arrays are the common case, in which asking would show in the cost of a call.
  static const PyTypeObject* ndarray = nullptr;
  if (ndarray == nullptr && std::string_view(nb::inst_name(object).c_str()) == "numpy.ndarray")
    ndarray = Py_TYPE(object.ptr());
  if (Py_TYPE(object.ptr()) == ndarray) return false;
  const nb::object locate = nb::getattr(object, "__dlpack_device__", nb::none());
  return !locate.is_none() && nb::int_(locate()[0]).equal(nb::int_(+kDLCUDA));
}

// The array's library may still be writing it. Given a stream, it makes that stream wait for the
// writes. Limber's own stream always waits for CUDA's legacy default stream.
nb::object CapsuleOfCudaArray(nb::handle object) {
  using nb::literals::operator""_a;
  constexpr int kLegacyDefaultStream = 1;
  const nb::object produce = object.attr("__dlpack__");
  try {
    return produce("stream"_a = kLegacyDefaultStream, "max_version"_a = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    // DLPack has a consumer ask again if the producer is too old to know of versions.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return produce("stream"_a = kLegacyDefaultStream);
}

// `access` is nb::ro, or nothing for a writable array.
template <typename... Access>
std::optional<AnyArray> TryArray(nb::handle object) {
  // nanobind passes no stream.
  const nb::object source = IsOnCuda(object) ? CapsuleOfCudaArray(object) : nb::borrow(object);
  nb::ndarray<Access...> array;
  if (!nb::try_cast(source, array, /*convert=*/false) || !array.is_valid()) return std::nullopt;
  return AnyArray(array);
}

template <typename... Traits>
nb::object Export(nb::handle owner, const Value& value) {
  size_t shape[kMaxRank];
  std::ranges::copy(value.shape(), shape);
  const DLTensor described = AsDLTensor(value);
  const auto [code, bits, lanes] = described.dtype;
  return nb::ndarray<Traits...>(described.data, value.rank(), shape, owner, nullptr,
                                {code, bits, lanes}, described.device.device_type, 0, '\0',
                                described.byte_offset)
      .cast();
}

template <typename Framework>
nb::object View(nb::pointer_and_handle<Tensor> tensor) {
  return tensor.p->is_writable ? Export<Framework>(tensor.h, tensor.p->value)
                               : Export<Framework, nb::ro>(tensor.h, tensor.p->value);
}

nb::object Moved(nb::pointer_and_handle<Tensor> tensor, int device) {
  if (tensor.p->value.device() == device) return nb::borrow(tensor.h);
  const Value& value = tensor.p->value;
  return NewTensorObject(ValueOrRaise(RunWithoutGil([&] { return MoveTo(device, value); })), true);
}

nb::object ToNumPy(nb::pointer_and_handle<Tensor> tensor) {
  if (tensor.p->value.dtype() == DType::kBFloat16) {
    throw nb::type_error("NumPy has no bfloat16; pass the tensor to another library by DLPack");
  }
  const nb::object near = Moved(tensor, kHost);
  return View<nb::numpy>({nb::inst_ptr<Tensor>(near), near});
}

nb::object ToCapsule(nb::pointer_and_handle<Tensor> tensor, nb::handle stream,
                     nb::handle max_version, nb::handle dl_device, nb::handle copy) {
  using nb::literals::operator""_a;
  nb::object source = nb::borrow(tensor.h);
  if (copy.is(Py_True)) {
    source = NewTensorObject(ValueOrRaise(tensor.p->value.Borrowed().Owned()), true);
  }
  // A tensor that Python holds is finished, so there is nothing for `stream` to wait for.
  return View<nb::array_api>({nb::inst_ptr<Tensor>(source), source})
      .attr("__dlpack__")("max_version"_a = max_version, "dl_device"_a = dl_device);
}

// A tensor that Python holds must be finished, since ToCapsule hands it on to any stream. Reading
// an element waits for the writes that a CUDA array's library has queued.
Value Finished(Value tensor) {
  if (tensor.device() != kCuda || tensor.element_count() == 0) return tensor;
  ValueOrRaise(RunWithoutGil([&] { return MoveTo(kHost, tensor.View(tensor.dtype(), {}, 0)); }));
  return tensor;
}

nb::object FromArray(nb::handle object) {
  if (AsTensor(object) != nullptr) return nb::borrow(object);
  if (std::optional<AnyArray> array = TryArray<>(object)) {
    return NewTensorObject(Finished(Import(*std::move(array), FromDLPack)), true);
  }
  if (std::optional<Value> value = ImportArray(object)) {
    return NewTensorObject(Finished(*std::move(value)), false);
  }
  nb::raise_type_error("expected an array, but got %s", nb::inst_name(object).c_str());
}

nb::tuple ShapeOf(const Tensor& tensor) {
  nb::list sizes;
  for (const int64_t size : tensor.value.shape()) sizes.append(size);
  return nb::tuple(sizes);
}

}  // namespace

const Tensor* AsTensor(nb::handle object) {
  return object.type().is(tensor_type) && nb::inst_ready(object) ? nb::inst_ptr<Tensor>(object)
                                                                 : nullptr;
}

nb::object NewTensorObject(Value&& value, bool is_writable) {
  nb::object object = nb::inst_alloc(tensor_type);
  if (!object.is_valid()) throw nb::python_error();
  new (nb::inst_ptr<Tensor>(object)) Tensor{std::move(value), is_writable};
  nb::inst_mark_ready(object);
  return object;
}

std::optional<Value> ImportArray(nb::handle object) {
  if (const Tensor* tensor = AsTensor(object)) return tensor->value;
  std::optional<AnyArray> array = TryArray<nb::ro>(object);
  // DLPack counts strides in elements, so it cannot describe a field of a NumPy record array.
  if (!array && nb::hasattr(object, "strides") && nb::hasattr(object, "copy")) {
    array = TryArray<nb::ro>(object.attr("copy")());
  }
  if (array) return Import(*std::move(array), FromDLPack);
  // nanobind drops the reason why an array refused to be exported, so ask again.
  if (nb::hasattr(object, "__dlpack__")) object.attr("__dlpack__")();
  return std::nullopt;
}

Value ImportOutput(nb::handle object) {
  if (const Tensor* tensor = AsTensor(object)) {
    if (tensor->is_writable) return tensor->value;
  } else if (std::optional<AnyArray> array = TryArray<>(object)) {
    return Import(*std::move(array), OutputFromDLPack);
  }
  nb::raise_type_error("out takes writable arrays, and this %s is not one",
                       nb::inst_name(object).c_str());
}

void BindTensor(nb::module_& module) {
  using nb::literals::operator""_a;
  tensor_type =
      nb::class_<Tensor>(module, "Tensor", nb::is_final(), nb::pooled())
          .def_prop_ro("shape", ShapeOf)
          .def_prop_ro("dtype", [](const Tensor& self) { return Text(Name(self.value.dtype())); })
          .def_prop_ro("ndim", [](const Tensor& self) { return self.value.rank(); })
          .def_prop_ro("device",
                       [](const Tensor& self) { return Text(DeviceName(self.value.device())); })
          .def(
              "to",
              [](nb::pointer_and_handle<Tensor> self, const char* device) {
                return Moved(self, ValueOrRaise(DeviceNamed(device)));
              },
              "device"_a)
          .def("numpy", ToNumPy)
          .def(
              "__array__",
              [](nb::pointer_and_handle<Tensor> self, nb::handle dtype, nb::handle copy) {
                const nb::object array = nb::module_::import_("numpy").attr("array");
                return array(ToNumPy(self), dtype, "copy"_a = copy);
              },
              "dtype"_a = nb::none(), "copy"_a = nb::none())
          .def("__dlpack__", ToCapsule, nb::kw_only(), "stream"_a = nb::none(),
               "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
          .def("__dlpack_device__",
               [](const Tensor& self) {
                 return nb::make_tuple(static_cast<int>(AsDLTensor(self.value).device.device_type),
                                       0);
               })
          .def("__repr__", [](const Tensor& self) {
            return Text("<" + Describe(self.value) + ">\n" + FormatElements(self.value));
          });
  module.def("from_dlpack", FromArray, "array"_a.none());
}

}  // namespace limber::python
