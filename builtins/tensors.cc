// Builtins that make storage, tensors and views, and convert between tensors and shapes.
#include <algorithm>
#include <vector>

#include "builtins/families.h"
#include "vm/base/elements.h"
#include "vm/base/memory.h"
#include "vm/values/owning.h"

namespace limber::builtins {
namespace {

[[gnu::cold, gnu::noinline]] Value BadSize(CallContext& context, DType dtype, Dimensions shape) {
  return context.Fail(vm::SizeError(dtype, shape));
}

[[gnu::cold, gnu::noinline]] Value BadReshape(CallContext& context, const Value& tensor,
                                              const Value& shape) {
  if (vm::CheckedByteSize(tensor.dtype(), shape.shape()) < 0) {
    return BadSize(context, tensor.dtype(), shape.shape());
  }
  return Fail(context, "cannot reshape %s, with %d elements, to %s, with %d",
              ShapeText(tensor.shape()), tensor.element_count(), ShapeText(shape.shape()),
              shape.element_count());
}

}  // namespace

Value NewTensor(CallContext& context, DType dtype, Dimensions shape) {
  const int64_t bytes = vm::CheckedByteSize(dtype, shape);
  if (bytes < 0) return BadSize(context, dtype, shape);
  const Value storage = context.NewStorage(bytes);
  return storage.is(Kind::kStorage) ? storage.View(dtype, shape, 0) : Value();
}

Value Writable(CallContext& context, const Value& value, bool always, int device) {
  if (value.is(Kind::kTuple)) {
    std::vector<Value> items;
    for (const Value& item : value.items()) {
      items.push_back(
          Writable(context, value.has_owner() ? item : item.Borrowed(), always, device));
      if (items.back().kind() != item.kind()) return {};
    }
    return ValueOrFail(context, Value::NewTuple(items));
  }
  if (!value.has_elements()) return value;
  if (!always && context.MayWrite(value)) return value;
  const int64_t bytes = value.byte_size();
  Value copy = device == kHost ? context.NewStorage(bytes) : context.DeviceStorage(bytes, -1);
  if (!copy.is(Kind::kStorage) || !context.Copy(copy, value)) return {};
  return value.is_tensor() ? copy.View(value.dtype(), value.shape(), 0) : copy;
}

// (shape, device, dtype, scope, [result]). Device 0 is the module's, and -1 the host. Scope "frame"
// lasts until the calling function returns.
Value AllocStorage(CallContext& context, const Arguments& arguments) {
  const Dimensions shape = arguments[0].shape();
  const int64_t device = arguments[1].integer();
  const DType dtype = arguments[2].dtype();
  const std::string_view scope = arguments[3].string();
  if (device != 0 && device != -1) return Fail(context, "there is no device %d", device);
  const int64_t bytes = vm::CheckedByteSize(dtype, shape);
  if (bytes < 0) return BadSize(context, dtype, shape);
  const bool is_on_host = context.device() == kHost || device != 0;
  if (scope == "global") {
    const int64_t result = arguments.size() > 4 ? arguments[4].integer() : -1;
    return is_on_host ? context.ResultStorage(bytes, result) : context.DeviceStorage(bytes, result);
  }
  if (scope != "frame")
    return Fail(context, "storage scope '%s' is neither 'global' nor 'frame'", scope);
  return is_on_host ? context.FrameStorage(bytes) : context.DeviceStorage(bytes, -1);
}

// (storage, byte offset, shape, dtype, [scope])
Value AllocTensor(CallContext& context, const Arguments& arguments) {
  const Value& storage = arguments[0];
  const int64_t offset = arguments[1].integer();
  const Dimensions shape = arguments[2].shape();
  const DType dtype = arguments[3].dtype();
  const int64_t bytes = vm::CheckedByteSize(dtype, shape);
  if (bytes < 0) return BadSize(context, dtype, shape);
  const int64_t available = storage.shape()[0];
  if (offset < 0 || bytes > available - offset) {
    return Fail(context, "a tensor of %d bytes at offset %d does not fit in storage of %d bytes",
                bytes, offset, available);
  }
  if ((offset & (ByteSize(dtype) - 1)) != 0) {
    return Fail(context, "offset %d is not aligned for %s", offset, Name(dtype));
  }
  return storage.View(dtype, shape, offset);
}

// (tensor or storage)
Value Clear(CallContext& context, const Arguments& arguments) {
  const Value& memory = arguments[0];
  const int64_t bytes = memory.byte_size();
  if (bytes == 0) return {};
  if (!context.MayWrite(memory)) return Fail(context, "an input or a constant cannot be cleared");
  const bool is_on_host = memory.device() == kHost;
  const Value zeros = is_on_host ? memory : context.NewStorage(bytes);
  if (!zeros.has_elements()) return {};
  std::fill_n(static_cast<char*>(zeros.data()), bytes, 0);
  if (!is_on_host) context.Copy(memory, zeros);
  return {};
}

// (tensor, shape)
Value Reshape(CallContext& context, const Arguments& arguments) {
  const Value& tensor = arguments[0];
  const Value& shape = arguments[1];
  if (vm::CheckedByteSize(tensor.dtype(), shape.shape()) != tensor.byte_size()) {
    return BadReshape(context, tensor, shape);
  }
  return tensor.Reshaped(shape.shape());
}

// (tensor, shape, dtype, byte offset). With none for its shape or dtype, the view has the tensor's.
Value CreateView(CallContext& context, const Arguments& arguments) {
  const Value& tensor = arguments[0];
  const Dimensions shape = arguments[arguments[1].is(Kind::kNone) ? 0 : 1].shape();
  const DType dtype = arguments[arguments[2].is(Kind::kNone) ? 0 : 2].dtype();
  const int64_t offset = arguments[3].integer();
  const int64_t bytes = vm::CheckedByteSize(dtype, shape);
  if (bytes < 0) return BadSize(context, dtype, shape);
  if (offset < 0 || bytes > tensor.byte_size() - offset) {
    return Fail(context, "a view of %d bytes at offset %d does not fit in a tensor of %d bytes",
                bytes, offset, tensor.byte_size());
  }
  Value view = tensor.View(dtype, shape, offset);
  if (std::bit_cast<uintptr_t>(view.data()) % ByteSize(dtype) != 0) {
    return Fail(context, "a view at offset %d is not aligned for %s", offset, Name(dtype));
  }
  return view;
}

// (tensor). A tensor's offset is always part of its address.
Value EnsureZeroOffset(CallContext& context, const Arguments& arguments) { return arguments[0]; }

// (value, always)
Value EnsureWritable(CallContext& context, const Arguments& arguments) {
  return Writable(context, arguments[0], arguments[1].integer() != 0, context.device());
}

// (tensor)
Value EnsureUnshared(CallContext& context, const Arguments& arguments) {
  const Value& tensor = arguments[0];
  return vm::IsSoleAllocation(tensor.owner()) ? tensor : Writable(context, tensor, /*always=*/true);
}

// (tensor)
Value ShapeOf(CallContext& context, const Arguments& arguments) {
  return Value::Shape(arguments[0].shape());
}

// (tensor)
Value TensorToShape(CallContext& context, const Arguments& arguments) {
  const Value& tensor = arguments[0];
  if (tensor.rank() != 1 || !IsInteger(tensor.dtype()) || tensor.shape()[0] > kMaxRank) {
    return Fail(context, "a shape needs a vector of at most %d integers, but got %s", kMaxRank,
                Describe(tensor));
  }
  const int64_t rank = tensor.shape()[0];
  int64_t sizes[kMaxRank];
  for (int i = 0; i < rank; ++i) {
    sizes[i] = LoadInteger(tensor.dtype(), tensor.data(), i);
    if (sizes[i] < 0) return Fail(context, "dimension %d has the negative size %d", i, sizes[i]);
  }
  return Value::Shape({sizes, static_cast<size_t>(rank)});
}

// (tensor)
Value TensorItem(CallContext& context, const Arguments& arguments) {
  const Value& tensor = arguments[0];
  if (tensor.element_count() != 1)
    return Fail(context, "a number needs a tensor of one element, but got %s", Describe(tensor));
  if (IsFloat(tensor.dtype())) return Value::Float(LoadReal(tensor.dtype(), tensor.data(), 0));
  const int64_t integer = LoadInteger(tensor.dtype(), tensor.data(), 0);
  return tensor.dtype() == DType::kBool ? Value::Bool(integer != 0) : Value::Int(integer);
}

// (shape)
Value ShapeToTensor(CallContext& context, const Arguments& arguments) {
  const Value& shape = arguments[0];
  Value tensor = NewTensor(context, DType::kInt64, {shape.rank()});
  if (tensor.is_tensor()) std::ranges::copy(shape.shape(), static_cast<int64_t*>(tensor.data()));
  return tensor;
}

}  // namespace limber::builtins
