// Pools over the last 1, 2 or 3 axes of an image, which may lack its batch axis.

#include "compiler/frontend/common/footprint.h"
#include "compiler/frontend/torch/converters/converter.h"
#include "compiler/ops/common/window.h"

namespace limber::compiler::torch {
namespace {

class Pool {
 public:
  Pool(NodeView& node, int count)
      : node_(node),
        count_(count),
        image_(node.Input(0).rank() == count + 1 ? node.Input(0).Expanded(0) : node.Input(0)),
        sizes_(image_.shape().begin() + 2, image_.shape().end()) {}

  Atom Greatest() {
    const Tensor greatest = Slide("nn.max_pool");
    return WithIndices(greatest, [&] { return Cover(greatest); });
  }

  Atom Mean() {
    const Tensor mean = Slide("nn.avg_pool");
    if (!node_.Has("divisor_override")) return node_.Shaped(mean);
    const Footprint footprint = Cover(mean);
    const Tensor total =
        Where(footprint.is_inside, footprint.Read(image_), 0).Apply("sum", {Taps()});
    return node_.Shaped(total / node_.Size("divisor_override"));
  }

  Atom AdaptiveMean() {
    const Exprs places = Wanted();
    if (Product(places).IsLiteral(1)) return node_.Shaped(image_.Along("mean", Taps()));
    return node_.Shaped(image_.Apply(Name("nn.adaptive_avg_pool"), {Atom::Scalars(places)}));
  }

  // A window that is shorter than the longest repeats its last tap.
  Atom AdaptiveGreatest() {
    Builder& builder = node_.builder();
    const Exprs places = Wanted();
    std::vector<Tensor> positions;
    for (int axis = 0; axis < count_; ++axis) {
      const Expr& size = sizes_[axis];
      const Expr parts = Max(places[axis], 1);
      const Tensor place = Positions(builder, places[axis], count_ + axis, 2 * count_);
      const Tensor tap = Positions(builder, CeilDivide(size, parts) + 1, axis, 2 * count_);
      positions.push_back((place * size / parts + tap).AtMost(((place + 1) * size - 1) / parts));
    }
    const Footprint footprint = Footprint::Of(positions, sizes_);
    return WithIndices(footprint.Read(image_).Apply("max", {Taps()}), [&] { return footprint; });
  }

 private:
  std::string Name(const char* stem) const { return absl::StrCat(stem, count_, "d"); }
  Atom Taps() const { return AxisRange(2, 2 + count_); }

  Exprs Wanted() {
    node_.Ignore({"output_size"});
    const Exprs shape = node_.shape();
    return {shape.end() - count_, shape.end()};
  }

  Atom Strides() {
    return node_.Sizes("stride").empty() ? node_.Get("kernel_size") : node_.Get("stride");
  }
  Atom Dilation() { return node_.Has("dilation") ? node_.Get("dilation") : Atom::Integers({1}); }

  Tensor Slide(const char* stem) {
    return image_.Apply(Name(stem),
                        {node_.Get("kernel_size"), Strides(), node_.Get("padding"), Dilation(),
                         node_.Get("ceil_mode"), Atom::Bool(node_.Flag("count_include_pad"))});
  }

  Footprint Cover(const Tensor& result) {
    Builder& builder = node_.builder();
    const std::vector<int64_t> taps = PerAxis(node_.Get("kernel_size"), count_, 1, "kernel_size");
    std::vector<Tensor> positions;
    for (int axis = 0; const Window& window : MakeWindows({taps.begin(), taps.end()}, Strides(),
                                                          node_.Get("padding"), Dilation())) {
      const Tensor place = Positions(builder, result.size(2 + axis), count_ + axis, 2 * count_);
      const Tensor tap = Positions(builder, window.taps, axis++, 2 * count_);
      positions.push_back(place * window.stride + tap * window.dilation - window.before);
    }
    return Footprint::Of(positions, sizes_);
  }

  Atom WithIndices(const Tensor& greatest, absl::FunctionRef<Footprint()> cover) {
    if (!node_.IsUsed(1)) return node_.Shaped(greatest);
    return Atom::Tuple({node_.Shaped(greatest), node_.Shaped(cover().Locate(image_, greatest))});
  }

  NodeView& node_;
  int count_;
  Tensor image_;
  Exprs sizes_;
};

}  // namespace

Converters PoolingConverters() {
  Converters converters;
  for (const int count : {1, 2, 3}) {
    const auto add = [&](std::initializer_list<const char*> stems, Atom (Pool::*pool)(),
                         const char* suffix = "") {
      for (const char* stem : stems) {
        converters.push_back({{absl::StrCat(stem, count, "d", suffix)},
                              [=](NodeView& node) { return (Pool(node, count).*pool)(); }});
      }
    };
    add({"max_pool"}, &Pool::Greatest);
    add({"max_pool"}, &Pool::Greatest, "_with_indices");
    add({"avg_pool"}, &Pool::Mean);
    add({"adaptive_avg_pool", "_adaptive_avg_pool"}, &Pool::AdaptiveMean);
    add({"adaptive_max_pool"}, &Pool::AdaptiveGreatest);
  }
  return converters;
}

}  // namespace limber::compiler::torch
