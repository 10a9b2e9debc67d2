// Random programs must mean the same however they are compiled and run. LIMBER_SEEDS=FIRST..LAST
// chooses the programs, and LIMBER_PRINT=1 prints them.

#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <iostream>

#include "absl/strings/str_format.h"
#include "compiler/pipeline.h"
#include "limber/compiler.h"
#include "tests/generated/comparison.h"
#include "tests/generated/program.h"
#include "tests/generated/shortcuts.h"
#include "tests/generated/variables.h"
#include "vm/base/errors.h"

namespace limber::generated {
namespace {

absl::Status Differ(const std::string& what) { return absl::InternalError(what); }

absl::Status CheckRun(const Program& program, int run, const Module& module,
                      const Value& expected) {
  LIMBER_ASSIGN_OR_RETURN(const Value serial, Call(module, program.arguments[run], 1));
  LIMBER_RETURN_IF_ERROR(CompareResults(program, run, serial, expected));
  for (const int threads : {2, 5}) {
    LIMBER_ASSIGN_OR_RETURN(const Value parallel, Call(module, program.arguments[run], threads));
    for (size_t i = 0; i < program.results.size(); ++i) {
      const Value& a = serial.items()[i];
      if (a.byte_size() > 0 && std::memcmp(a.data(), parallel.items()[i].data(), a.byte_size())) {
        return Differ(
            absl::StrFormat("%s changes with %d threads", program.results[i].name, threads));
      }
    }
  }
  return absl::OkStatus();
}

// One optimisation off, and mostly another target.
CompileOptions Variation(int seed) {
  std::vector<std::string> optimisations;
  for (const compiler::PassInfo& pass : compiler::ListPasses()) {
    if (pass.is_optimisation) optimisations.push_back(pass.name);
  }
  const size_t count = optimisations.size();
  constexpr const char* kTargets[] = {"native", "aarch64+dotprod+i8mm", "x86-64-v3"};
  return {.target = kTargets[(seed + seed / count) % std::size(kTargets)],
          .disabled_passes = {optimisations[seed % count]}};
}

absl::Status CheckResults(const Program& program, const CompileOptions& variation) {
  LIMBER_ASSIGN_OR_RETURN(const Module reference, CompileScript(program.text, {.reference = true}));
  LIMBER_ASSIGN_OR_RETURN(const Module optimised, CompileScript(program.text));
  LIMBER_ASSIGN_OR_RETURN(const Module varied, CompileScript(program.text, variation));
  for (int run = 0; run < kRuns; ++run) {
    const Module& oracle = program.work[run] <= kMostReferenceWork ? reference : varied;
    LIMBER_ASSIGN_OR_RETURN(const Value expected, Call(oracle, program.arguments[run], 1));
    for (const Module* module : {&optimised, &varied}) {
      const absl::Status status = CheckRun(program, run, *module, expected);
      if (status.ok()) continue;
      return About(
          absl::StrFormat("%s, with n, m, k = %s", module == &varied ? "varied" : "optimised",
                          ShapeText(program.arguments[run][0].shape())),
          status);
    }
  }
  return absl::OkStatus();
}

// The second run is large enough to tell tensors apart, and small enough to look at often.
absl::Status CheckVariables(const Program& program) {
  constexpr int kRun = 1;
  LIMBER_ASSIGN_OR_RETURN(const Module plain, CompileScript(program.text, {.debug = true}));
  LIMBER_ASSIGN_OR_RETURN(const Module optimised, CompileScript(program.text));
  LIMBER_ASSIGN_OR_RETURN(const Value expected, Call(optimised, program.arguments[kRun], 1));
  LIMBER_RETURN_IF_ERROR(CheckRun(program, kRun, plain, expected));
  for (const Module& module : {plain, optimised})
    LIMBER_RETURN_IF_ERROR(CompareWithStepping(module, program.arguments[kRun]));
  return CompareVariables(plain, optimised, program.arguments[kRun]);
}

absl::Status CheckPrinting(const std::string& source) {
  std::vector<std::string> passes;
  std::string previous;
  for (const compiler::PassInfo& pass : compiler::ListPasses()) {
    if (pass.name == "schedule") continue;
    passes.push_back(pass.name);
    LIMBER_ASSIGN_OR_RETURN(std::string text, compiler::Transform({"source", source}, passes, {}));
    if (text == previous) continue;
    LIMBER_ASSIGN_OR_RETURN(const std::string again,
                            compiler::Transform({pass.name, text}, {}, {}));
    if (again != text) {
      return Differ(absl::StrFormat("after %s,\n%s\nparses back as\n%s", pass.name, text, again));
    }
    previous = std::move(text);
  }
  return absl::OkStatus();
}

class AgreementTest : public testing::TestWithParam<int> {};

TEST_P(AgreementTest, KeepsItsMeaning) {
  const Program program = Generate(GetParam());
  if (std::getenv("LIMBER_PRINT") != nullptr) std::cout << program.text << std::flush;
  const CompileOptions variation = Variation(GetParam());
  absl::Status status = CheckResults(program, variation);
  if (status.ok()) status = CheckVariables(program);
  if (status.ok()) status = CheckPrinting(program.text);
  EXPECT_TRUE(status.ok()) << status.message() << "\nThe variation is --target " << variation.target
                           << " --disable " << variation.disabled_passes[0] << "\n"
                           << program.text;
}

class DeviceAgreementTest : public testing::TestWithParam<int> {};

// Every other program is also compiled with one optimisation off.
TEST_P(DeviceAgreementTest, KeepsItsMeaning) {
  const Program program = Generate(GetParam());
  CompileOptions options = GetParam() % 2 == 0 ? CompileOptions() : Variation(GetParam() / 2);
  options.target = "opencl";
  const absl::StatusOr<Module> module = CompileScript(program.text, options);
  const absl::Status status =
      module.ok() ? CompareWithReference(program, *module) : module.status();
  EXPECT_TRUE(status.ok()) << status.message() << "\nWith "
                           << testing::PrintToString(options.disabled_passes) << " off:\n"
                           << program.text;
}

auto Seeds(int last) {
  int first = 0;
  const char* chosen = std::getenv("LIMBER_SEEDS");
  if (chosen != nullptr && std::sscanf(chosen, "%d..%d", &first, &last) != 2) {
    std::cerr << "LIMBER_SEEDS must have the form FIRST..LAST\n";
    std::exit(2);
  }
  return testing::Range(first, last + 1);
}

INSTANTIATE_TEST_SUITE_P(Generated, AgreementTest, Seeds(99), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(OpenCl, DeviceAgreementTest, Seeds(3), testing::PrintToStringParamName());

}  // namespace
}  // namespace limber::generated
