// Converts between Values and DLPack's tensors.
#include "limber/dlpack.h"

#include <cstring>
#include <new>
#include <utility>

#include "vm/base/errors.h"
#include "vm/device/device.h"

namespace limber {
namespace {

constexpr uint8_t kBoolCode = 6;  // Older headers have no name for it.

DLDataType ToDLDataType(DType dtype) {
  uint8_t code = IsFloat(dtype) ? kDLFloat : IsSigned(dtype) ? kDLInt : kDLUInt;
  if (dtype == DType::kBool) code = kBoolCode;
  if (dtype == DType::kBFloat16) code = kDLBfloat;
  return {code, static_cast<uint8_t>(8 * ByteSize(dtype)), 1};
}

// Where the tensor lies, and its address there.
absl::StatusOr<std::pair<int, const void*>> Locate(const DLTensor& tensor) {
  const auto [type, index] = tensor.device;
  if (type == kDLCPU || type == kDLCUDAHost) {
    return std::pair<int, const void*>(kHost, static_cast<char*>(tensor.data) + tensor.byte_offset);
  }
  if ((type != kDLOpenCL && type != kDLCUDA) || index != 0) {
    return Invalid(
        "the tensor is on device %d of DLPack type %d, and not on the host or on device 0 of CUDA "
        "or OpenCL",
        index, static_cast<int>(type));
  }
  const int device = type == kDLCUDA ? kCuda : kOpenCl;
  LIMBER_ASSIGN_OR_RETURN(vm::Device * found, vm::FindDevice(device));
  LIMBER_ASSIGN_OR_RETURN(const vm::DeviceAddress address,
                          found->Import({tensor.data, tensor.byte_offset}));
  return std::pair(device, std::bit_cast<const void*>(address));
}

// The tensor as it would be if it were dense.
absl::StatusOr<Value> Borrow(const DLTensor& tensor) {
  LIMBER_ASSIGN_OR_RETURN(const auto place, Locate(tensor));
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank) {
    return Invalid("rank %d is outside the limits of 0 and %d", tensor.ndim, kMaxRank);
  }
  const auto [code, bits, lanes] = tensor.dtype;
  for (int i = kDTypeCount - 1; i >= 0; --i) {
    const auto dtype = static_cast<DType>(i);
    const DLDataType known = ToDLDataType(dtype);
    if (known.code != code || known.bits != bits || lanes != 1) continue;
    LIMBER_ASSIGN_OR_RETURN(
        Value dense,
        Value::BorrowTensor(dtype, {tensor.shape, static_cast<size_t>(tensor.ndim)}, place.second));
    return std::move(dense).On(place.first);
  }
  return Invalid("Limber has no dtype for DLPack's code %d with %d bits and %d lanes", code, bits,
                 lanes);
}

// The number of leading axes outside the tensor's dense tail.
int StridedAxes(const DLTensor& tensor) {
  if (tensor.strides == nullptr) return 0;
  int64_t dense = 1;
  int axes = tensor.ndim;
  for (; axes > 0 && (tensor.shape[axes - 1] == 1 || tensor.strides[axes - 1] == dense); --axes) {
    dense *= tensor.shape[axes - 1];
  }
  return axes;
}

bool CanBorrow(const DLTensor& tensor, const Value& dense) {
  return dense.element_count() == 0 ||
         (StridedAxes(tensor) == 0 &&
          std::bit_cast<uintptr_t>(dense.data()) % ByteSize(dense.dtype()) == 0);
}

// Copies runs of `run` bytes, one for each index of the axes from `axis` to `axes`.
void Gather(const DLTensor& tensor, int axis, int axes, int64_t run, const char* from, char*& to) {
  if (axis == axes) {
    std::memcpy(std::exchange(to, to + run), from, run);
    return;
  }
  const int64_t stride = tensor.strides[axis] * (tensor.dtype.bits / 8);
  for (int64_t i = 0; i < tensor.shape[axis]; ++i) {
    Gather(tensor, axis + 1, axes, run, from + i * stride, to);
  }
}

struct Exported {
  Value value;
  DLManagedTensor managed;
};

}  // namespace

absl::StatusOr<Value> FromDLPack(const DLTensor& tensor) {
  absl::StatusOr<Value> dense = Borrow(tensor);
  if (!dense.ok() || CanBorrow(tensor, *dense)) return dense;
  if (dense->device() != kHost) return Invalid("a tensor on a GPU must be dense and row-major");
  LIMBER_ASSIGN_OR_RETURN(Value copy, Value::NewTensor(dense->dtype(), dense->shape()));
  const int axes = StridedAxes(tensor);
  int64_t run = ByteSize(copy.dtype());
  for (const int64_t size : copy.shape().subspan(axes)) run *= size;
  char* next = static_cast<char*>(copy.data());
  Gather(tensor, 0, axes, run, static_cast<const char*>(dense->data()), next);
  return copy;
}

absl::StatusOr<Value> OutputFromDLPack(const DLTensor& tensor) {
  absl::StatusOr<Value> dense = Borrow(tensor);
  if (!dense.ok() || CanBorrow(tensor, *dense)) return dense;
  return Invalid("an output must be dense, row-major and aligned for its dtype");
}

DLTensor AsDLTensor(const Value& tensor) {
  constexpr DLDeviceType kTypes[] = {/*kHost=*/kDLCPU, /*kOpenCl=*/kDLOpenCL, /*kCuda=*/kDLCUDA};
  vm::NativeAddress address = {tensor.data()};
  if (tensor.device() != kHost) {
    const absl::StatusOr<vm::Device*> device = vm::FindDevice(tensor.device());
    address = device.ok() ? (*device)->Export(vm::AddressOf(tensor)) : vm::NativeAddress();
  }
  return {.data = address.handle,
          .device = {kTypes[tensor.device()], 0},
          .ndim = tensor.rank(),
          .dtype = ToDLDataType(tensor.dtype()),
          .shape = const_cast<int64_t*>(tensor.shape().data()),
          .byte_offset = address.offset};
}

absl::StatusOr<DLManagedTensor*> ToDLPack(const Value& tensor) {
  if (!tensor.is_tensor()) return Invalid("expected a tensor, but got %s", Describe(tensor));
  LIMBER_ASSIGN_OR_RETURN(Value owned, tensor.Owned());
  auto* exported = new Exported{std::move(owned)};
  exported->managed = {
      .dl_tensor = AsDLTensor(exported->value),
      .manager_ctx = exported,
      .deleter = [](DLManagedTensor* self) { delete static_cast<Exported*>(self->manager_ctx); }};
  return &exported->managed;
}

}  // namespace limber
