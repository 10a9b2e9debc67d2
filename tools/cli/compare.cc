// limber compare: runs two things on the same inputs, and says where they part.
//
// The verdict is about the code that really runs. But that stores few of its values, so where it
// fails, builds that keep every value are compared too.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/cli/commands.h"
#include "tools/cli/comparison.h"
#include "tools/cli/inputs.h"
#include "tools/cli/model.h"
#include "tools/common/failure.h"
#include "tools/common/text.h"

namespace limber::tools::cli {
namespace {

constexpr size_t kMostRanked = 5;

// What the model is compared with. The options that choose how to compile are not its own.
Options BaselineOptions(const Options& options) {
  Options other = options;
  other.compile = {.dimensions = options.compile.dimensions,
                   .reference = options.compile.reference,
                   .cache_dtype = options.compile.cache_dtype};
  other.source_option = options.compile.reference ? "--reference" : "";
  if (!options.other_model.empty()) {
    other.model = options.other_model;
    return other;
  }
  RequireSource(options, "comparing with the reference");
  if (options.compile.quantize.empty()) {
    other.compile.debug = true;
    other.compile.disabled_passes = {"schedule", "schedule-bodies"};
  }
  return other;
}

// Two exports may take their inputs in another order, or in other dtypes.
std::vector<Value> ArgumentsFor(const Signature& signature, const Call& call) {
  std::map<std::string, Value> by_name;
  for (size_t i = 0; i < call.arguments.size(); ++i)
    by_name.emplace(call.function.signature().ParameterAt(i).name, call.arguments[i]);
  const bool share_names = std::ranges::all_of(
      signature.parameters,
      [&](const Parameter& parameter) { return by_name.contains(parameter.name); });
  std::vector<Value> arguments;
  for (size_t i = 0; i < signature.most_arguments(); ++i) {
    const auto& [name, type] = signature.ParameterAt(i);
    const bool is_by_position = !share_names && i < signature.parameters.size();
    if (is_by_position && i >= call.arguments.size())
      Fail("no input for parameter %s of %s", name, ToString(signature));
    const Value& given = is_by_position ? call.arguments[i] : by_name[name];
    arguments.push_back(given.is_tensor() && type.dtype ? Converted(given, *type.dtype) : given);
  }
  return arguments;
}

class Comparer {
 public:
  explicit Comparer(const Options& options) : options_(options) {
    options_.compile.reference = false;
    if (options_.source_option == "--reference") options_.source_option.clear();
    if (options.expected_file.empty()) other_ = BaselineOptions(options);
    if (!other_ && (expected_ = ReadNpz(options.expected_file)).empty())
      Fail("%s: it holds no arrays", options.expected_file);
  }

  bool CanLookCloser() const {
    return !IsModule(options_.model) || (other_ && !IsModule(other_->model));
  }

  Comparison Run(bool keeps_every_value) {
    Call call = Open(options_, keeps_every_value);
    call.arguments = ReadInputs(call.function.signature(), options_);
    if (!other_) {
      baseline_ = Baseline::Of(expected_, call);
    } else if (!baseline_ || (!other_->compile.debug && !IsModule(other_->model))) {
      Call other = Open(*other_, keeps_every_value);
      other.arguments = ArgumentsFor(other.function.signature(), call);
      if (options_.other_model.empty()) other.label += ", as the baseline";
      baseline_ = Baseline();  // It may be large, so the old one goes first.
      baseline_ = Baseline::Of(other);
    }
    return {call, *baseline_, {options_.relative_tolerance, options_.absolute_tolerance}};
  }

  const Baseline& baseline() const { return baseline_.value(); }

 private:
  static Call Open(Options options, bool keeps_every_value) {
    options.compile.debug |= keeps_every_value;
    MachineOptions machine = options.machine();
    machine.print = [](std::string_view) {};
    machine.random_seed = 0;
    return {options.model, OpenFunction(options), {}, machine};
  }

  Options options_;
  std::optional<Options> other_;
  std::vector<NamedArray> expected_;
  std::optional<Baseline> baseline_;
};

// The worst of the values in one layer.
struct Layer {
  std::string name;
  int values = 0;
  double largest = 0;
  double relative = 0;
  double own_error = 0;
};

std::vector<Layer> LayersOf(const Comparison& comparison) {
  std::vector<Layer> layers;
  std::map<std::string, size_t> positions;
  for (const auto& [name, location, difference, own_error] : comparison.values) {
    const auto [position, is_new] = positions.try_emplace(LayerOf(location), layers.size());
    Layer& layer = is_new ? layers.emplace_back(Layer{position->first}) : layers[position->second];
    ++layer.values;
    layer.largest = std::max(layer.largest, difference.largest);
    layer.relative = std::max(layer.relative, difference.relative);
    layer.own_error = std::max(layer.own_error, own_error);
  }
  return layers;
}

std::string ErrorText(double error) { return error == 0 ? "0" : absl::StrFormat("%.1e", error); }

std::string LayerTable(const Comparison& comparison) {
  std::vector<Layer> layers = LayersOf(comparison);
  if (layers.empty()) return "No value inside the model could be paired by its name.\n\n";
  Rows rows = {{"layer", "values", "largest error", "relative error", "own error"}};
  for (const auto& [name, values, largest, relative, own_error] : layers)
    rows.push_back({name, absl::StrCat(values), ErrorText(largest), ErrorText(relative),
                    ErrorText(own_error)});
  std::string text = TableText(rows, "lrrrr") + "\n";
  if (comparison.passes()) return text;
  std::ranges::sort(layers, std::greater(), &Layer::own_error);
  rows.clear();
  for (size_t i = 0; i < std::min(layers.size(), kMostRanked) && layers[i].own_error > 0; ++i)
    rows.push_back(
        {absl::StrCat("  ", i + 1, "."), layers[i].name, ErrorText(layers[i].own_error)});
  return rows.empty() ? text
                      : text + "These layers add the most error of their own:\n" +
                            TableText(rows, "llr") + "\n";
}

std::string FirstParting(const Comparison& comparison) {
  for (const auto& [name, location, difference, own_error] : comparison.values) {
    if (difference.complaint.empty()) continue;
    return absl::StrFormat("They first part at %s%s.\n%s: %s.\n\n", LineText(location),
                           location.operation.empty() ? "" : " (" + location.operation + ")", name,
                           difference.complaint);
  }
  return "";
}

}  // namespace

void CompareCommand(const Options& options) {
  Comparer comparer(options);
  const Comparison real = comparer.Run(/*keeps_every_value=*/false);
  std::optional<Comparison> closer;
  if ((!real.passes() || !comparer.baseline().unmatched.empty()) && comparer.CanLookCloser()) {
    try {
      closer = comparer.Run(/*keeps_every_value=*/true);
    } catch (const Failure& failure) {  // Such a build also runs the code that nothing uses.
      absl::PrintF("A build that keeps every value fails: %s\n\n", Printable(failure.what()));
    }
  }
  if (const std::vector<std::string>& names = comparer.baseline().unmatched; !names.empty())
    Fail("%s: the model has no result or stored value called %s", options.expected_file,
         absl::StrJoin(names, ", "));
  const bool passes = real.passes() && (!closer || closer->passes());
  // If only optimised code differs, only its own values can show where.
  const Comparison& shown = closer && (!closer->passes() || real.passes()) ? *closer : real;

  std::string text = LayerTable(shown) + (passes ? "" : FirstParting(shown));
  if (comparer.baseline().is_cut_short)
    text += "Later values were left out, since the baseline's would take over 4 GiB.\n";
  for (const auto& [name, location, difference, own_error] : real.results) {
    absl::StrAppendFormat(&text, "%s: %s.\n", name,
                          difference.complaint.empty()
                              ? "agrees, with a largest error of " + ErrorText(difference.largest)
                              : difference.complaint);
  }
  absl::PrintF("%s", Printable(text));
  std::fflush(stdout);
  if (!passes)
    Fail("they differ beyond --rtol %g and --atol %g", options.relative_tolerance,
         options.absolute_tolerance);
}

}  // namespace limber::tools::cli
