// The limits are what Limber's own best kernels reach, here and now.
#include "tools/cli/roof.h"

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
    def product(x: R.Tensor((768, 768), "float32"), weight: R.Tensor((768, 768), "float32")):
        R.func_attr({"num_input": 1})
        return R.matmul(x, weight)

    @R.function
    def read(x: R.Tensor((16384, 4096), "float32")):
        return R.sum(x, axis=1)
)";

Value Blank(Dimensions shape) {
  Value tensor = OrFail(Value::NewTensor(DType::kFloat32, shape));
  std::memset(tensor.data(), 0, tensor.byte_size());
  return tensor;
}

Group SlowestKernel(const Module& module, const char* name, Dimensions shape, int threads) {
  const Value input = OrFail(MoveTo(module.device(), Blank(shape)));
  return GroupByKernel(OrFail(ProfileCall(OrFail(module.Find(name)), {input}, {.threads = threads},
                                          kRoofSeconds)))
      .at(0);
}

}  // namespace

Roof MeasureRoof(int device, int threads) {
  const Module module = OrFail(CompileScript(
      kRoofScript, {.target = device == kHost ? "native" : std::string(DeviceName(device)),
                    .weights = {{{"weight", Blank({768, 768})}}}}));
  const Group product = SlowestKernel(module, "product", {768, 768}, threads);
  const Group read = SlowestKernel(module, "read", {16384, 4096}, threads);
  return {product.float_operations.value_or(0) / product.time,
          read.bytes_moved.value_or(0) / read.time};
}

}  // namespace limber::tools::cli
