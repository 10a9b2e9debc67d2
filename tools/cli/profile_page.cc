// The charts are SVG, and a mark's details are its tooltip. Every name goes through Escaped.
#include "tools/cli/profile_page.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "limber/output_file.h"
#include "tools/cli/deferred_signals.h"
#include "tools/cli/profile_groups.h"
#include "tools/common/failure.h"
#include "tools/common/text.h"

namespace limber::tools::cli {
namespace {

constexpr size_t kMostLayersShown = 30;

constexpr char kHead[] = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em; }
h1, td:first-child { overflow-wrap: anywhere; }
table { border-collapse: collapse; width: 100%; }
td, th { padding: 1px 8px; text-align: right; white-space: nowrap; }
td:first-child, th:first-child { text-align: left; white-space: normal; width: 45%; }
td:last-child { width: 25%; }
tr:hover { background: #8882; }
.bar { background: #3b7dd8; height: 0.9em; }
svg { width: 100%; font-size: 12px; }
text { fill: currentColor; }
.grid { stroke: #8884; }
.roof { stroke: currentColor; stroke-width: 2; fill: none; }
.mark { fill: #3b7dd8; fill-opacity: 0.6; stroke: #3b7dd8; stroke-width: 0.5; }
.mark:hover { fill: #e8822a; fill-opacity: 1; }
</style>
)";

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// A chart's area, with its grid and labels. Coordinates are those of the data.
class Chart {
 public:
  struct Axis {
    std::string title;
    double lowest;
    double highest;
    std::map<double, std::string> ticks;
  };

  Chart(const char* id, Axis across, Axis up) : across_(std::move(across)), up_(std::move(up)) {
    absl::StrAppendFormat(&text_, R"(<svg id="%s" viewBox="0 0 %g %g" role="img">)", id,
                          kRight + 30, kBottom + 50);
    for (const auto& [x, label] : across_.ticks) {
      absl::StrAppendFormat(&text_, R"(<path class="grid" d="M%g %gV%g"/>)", X(x), kTop, kBottom);
      Label(X(x), kBottom + 16, "middle", label);
    }
    for (const auto& [y, label] : up_.ticks) {
      absl::StrAppendFormat(&text_, R"(<path class="grid" d="M%g %gH%g"/>)", kLeft, Y(y), kRight);
      Label(kLeft - 6, Y(y) + 4, "end", label);
    }
    Label((kLeft + kRight) / 2, kBottom + 40, "middle", across_.title);
    Label(kLeft, kTop - 12, "middle", up_.title);
  }

  double X(double x) const { return std::lerp(kLeft, kRight, Share(across_, x)); }
  double Y(double y) const { return std::lerp(kBottom, kTop, Share(up_, y)); }

  void Label(double x, double y, const char* anchor, const std::string& label) {
    absl::StrAppendFormat(&text_, R"(<text x="%g" y="%g" text-anchor="%s">%s</text>)", x, y, anchor,
                          Escaped(label));
  }
  void Add(const std::string& element) { text_ += element; }
  void Mark(const char* shape, const std::string& geometry, const std::string& tooltip) {
    absl::StrAppendFormat(&text_, "<%s class=\"mark\" %s><title>%s</title></%s>\n", shape, geometry,
                          Escaped(tooltip), shape);
  }
  std::string Finish() const { return text_ + "</svg>\n"; }

 private:
  static constexpr double kLeft = 80, kRight = 870, kTop = 30, kBottom = 420;

  static double Share(const Axis& axis, double value) {
    return (value - axis.lowest) / (axis.highest - axis.lowest);
  }

  Axis across_;
  Axis up_;
  std::string text_;
};

std::string GroupRows(const char* subject, std::span<const Group> groups, double total,
                      double longest) {
  std::string table =
      absl::StrCat("<table><tr><th>", subject, "<th>time<th>share<th>GOP/s<th>GB/s<th>\n");
  for (const Group& group : groups) {
    absl::StrAppendFormat(
        &table,
        "<tr><td>%s<td>%s<td>%s<td>%s<td>%s<td><div class=\"bar\" style=\"width: %.2f%%\"></div>\n",
        Escaped(group.name), TimeText(group.time), Share(group.time, total),
        Rate(group.float_operations, group.time), Rate(group.bytes_moved, group.time),
        longest > 0 ? 100 * group.time / longest : 0);
  }
  return table + "</table>\n";
}

std::string GroupTable(const char* subject, const std::vector<Group>& groups, double total) {
  if (groups.empty()) return "";
  const size_t shown = std::min(groups.size(), kMostLayersShown);
  std::string text = GroupRows(subject, std::span(groups).first(shown), total, groups[0].time);
  if (shown == groups.size()) return text;
  return absl::StrCat(text, "<details><summary>", groups.size() - shown, " more</summary>",
                      GroupRows(subject, std::span(groups).subspan(shown), total, groups[0].time),
                      "</details>\n");
}

// Its coordinates are logarithms, and it spans whole powers of ten.
Chart::Axis LogAxis(std::string title, const std::vector<double>& logarithms) {
  const auto [lowest, highest] = std::ranges::minmax(logarithms);
  Chart::Axis axis = {std::move(title), std::floor(lowest - 0.1), std::ceil(highest + 0.1)};
  for (int power = static_cast<int>(axis.lowest); power <= axis.highest; ++power)
    axis.ticks[power] = absl::StrFormat("%g", std::pow(10, power));
  return axis;
}

std::string Roofline(std::vector<Group> kernels, double total, const Roof& roof) {
  std::erase_if(kernels, [](const Group& kernel) {
    return !(kernel.float_operations > 0 && kernel.bytes_moved > 0 && kernel.time > 0);
  });
  const double top = std::log10(roof.operations);
  const double ridge = top - std::log10(roof.bytes);
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Group& kernel : kernels) {
    const double operations = kernel.float_operations.value_or(1);
    xs.push_back(std::log10(operations / kernel.bytes_moved.value_or(1)));
    ys.push_back(std::log10(operations / kernel.time));
  }
  xs.insert(xs.end(), {ridge - 1, ridge + 0.5});
  const Chart::Axis across = LogAxis("operations for each byte moved", xs);
  const double foot = top - (ridge - across.lowest);
  ys.insert(ys.end(), {foot, top});
  Chart chart("roofline", across, LogAxis("GOP/s", ys));
  chart.Add(absl::StrFormat(R"(<path class="roof" d="M%g %gL%g %gH%g"/>)", chart.X(across.lowest),
                            chart.Y(foot), chart.X(ridge), chart.Y(top), chart.X(across.highest)));
  for (size_t i = 0; const Group& kernel : kernels) {
    chart.Mark("circle",
               absl::StrFormat(R"(cx="%g" cy="%g" r="%g")", chart.X(xs[i]), chart.Y(ys[i]),
                               3 + 22 * std::sqrt(kernel.time / total)),
               absl::StrFormat("%s\n%s\n%s, %s GOP/s, %s GB/s", kernel.name, kernel.detail,
                               TimeText(kernel.time), Rate(kernel.float_operations, kernel.time),
                               Rate(kernel.bytes_moved, kernel.time)));
    ++i;
  }
  return absl::StrFormat(
      "<p>Each circle is a kernel, and a larger one takes more of the time. The roof was measured "
      "on this machine: "
      "%.0f GOP/s in a float32 matrix product, and %.0f GB/s from main memory. A kernel can pass "
      "it with narrower "
      "numbers, or with data in the cache. One that does no arithmetic, or whose work depends on "
      "its data, is only in "
      "the table.\n%s",
      roof.operations, roof.bytes, chart.Finish());
}

std::string MemoryPlan(const Profile& profile) {
  if (profile.temporaries.empty()) return "<p>The call has no planned temporaries.\n";
  constexpr int kTicks = 4;
  int64_t highest = 0;
  for (const Profile::Temporary& temporary : profile.temporaries)
    highest = std::max(highest, temporary.offset + temporary.bytes);
  const auto count = std::ssize(profile.events);
  Chart::Axis across = {"instructions run", 0, static_cast<double>(count)};
  Chart::Axis up = {"offset", 0, static_cast<double>(highest)};
  for (int tick = 0; tick <= kTicks; ++tick) {
    const int64_t instruction = count * tick / kTicks;
    const int64_t offset = highest * tick / kTicks;
    across.ticks[static_cast<double>(instruction)] = absl::StrCat(instruction);
    up.ticks[static_cast<double>(offset)] = BytesText(offset);
  }
  Chart chart("memory", across, up);
  for (const auto& [name, description, offset, bytes, written, last_read] : profile.temporaries) {
    const double top = chart.Y(static_cast<double>(offset + bytes));
    const Site& site = profile.sites[profile.events[written].site];
    chart.Mark("rect",
               absl::StrFormat(R"(x="%g" y="%g" width="%g" height="%g")", chart.X(written), top,
                               chart.X(last_read + 1) - chart.X(written),
                               chart.Y(static_cast<double>(offset)) - top),
               absl::StrFormat("%s\n%s, %s at offset %d\nfrom %s at %s",
                               name.empty() ? "a temporary" : name, description, BytesText(bytes),
                               offset, site.name, LineText(site.location)));
  }
  return "<p>Each box is a tensor in the VM's arena, from the kernel that writes it to the last "
         "that reads it.\n" +
         chart.Finish();
}

}  // namespace

void WritePage(const std::string& path, const std::string& model, const Profile& profile,
               const Roof& roof) {
  const double total = TotalTime(profile);
  const auto layer = [](const Site& site) {
    return site.location.source.empty() ? site.function : LayerOf(site.location);
  };
  const std::vector<Group> kernels = GroupByKernel(profile);
  const std::string page = absl::StrCat(
      kHead,
      absl::StrFormat("<title>Profile of %1$s</title>\n<h1>Profile of %1$s</h1>\n", Escaped(model)),
      absl::StrFormat("<p>A call takes %s, and at most %s of memory beside its weights and inputs. "
                      "Point at a mark to see what it is.\n",
                      TimeText(profile.measured_time), BytesText(profile.peak_bytes)),
      "<h2>Time by layer</h2>\n", GroupTable("layer", GroupBy(profile, layer, layer), total),
      "<h2>Kernels</h2>\n", Roofline(kernels, total, roof), GroupTable("kernel", kernels, total),
      "<h2>Memory plan</h2>\n", MemoryPlan(profile));
  const DeferredSignals deferred;
  OrFail(ReplaceFile(path, {page}));
}

}  // namespace limber::tools::cli
