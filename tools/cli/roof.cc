// The limits are what Limber's own best kernels reach, here and now.
#include "tools/cli/roof.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "limber/compiler.h"
#include "limber/device.h"
#include "tools/cli/profile_groups.h"
#include "tools/common/failure.h"

namespace limber::tools::cli {
namespace {

constexpr double kRoofSeconds = 0.25;
constexpr char kRoofScript[] = R"(
@I.ir_module
class Roof:
    @R.function
    def product(x: R.Tensor((768, 768), "float32")):
        return R.matmul(x, R.ones((768, 768), "float32"))

    @R.function
    def read(x: R.Tensor((16384, 4096), "float32")):
        return R.sum(x, axis=1)
)";

Group SlowestKernel(const Module& module, const char* name, int threads) {
  const EntryPoint function = OrFail(module.Find(name));
  std::vector<int64_t> shape;
  for (const Dimension& dimension :
       function.signature().parameters[0].type.dimensions.value_or(std::vector<Dimension>()))
    shape.push_back(dimension.size.value_or(1));
  const Value input = OrFail(Value::NewTensor(DType::kFloat32, shape));
  std::memset(input.data(), 0, input.byte_size());
  const Value moved = OrFail(MoveTo(module.device(), input));
  return GroupByKernel(OrFail(ProfileCall(function, {moved}, {.threads = threads}, kRoofSeconds)))
      .at(0);
}

}  // namespace

Roof MeasureRoof(int device, int threads) {
  const Module module = OrFail(CompileScript(
      kRoofScript, {.target = device == kHost ? "native" : std::string(DeviceName(device))}));
  const Group product = SlowestKernel(module, "product", threads);
  const Group read = SlowestKernel(module, "read", threads);
  return {product.float_operations.value_or(0) / product.time,
          read.bytes_moved.value_or(0) / read.time};
}

}  // namespace limber::tools::cli
