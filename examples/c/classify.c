// Loads a module, with the runtime alone, and calls it into a buffer of its own:
//
//   limber compile examples/classifier.py -o classifier.lmb && classify classifier.lmb
#include <limber/limber.h>
#include <stdio.h>

#include "check.h"

static LimberValue floats(float* data, int rank, int64_t* shape) {
  const DLTensor tensor = {data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, shape};
  return (LimberValue){.kind = LIMBER_TENSOR, .tensor = tensor};
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: classify MODULE\n", stderr);
    return 2;
  }
  LimberModule* module;
  LimberFunction* classify;
  LimberMachine* machine;
  check(limber_module_load(argv[1], NULL, &module));
  check(limber_module_find(module, "main", &classify));
  check(limber_machine_new(&(LimberMachineOptions){.threads = 1}, &machine));

  int64_t shape[] = {2, 2};
  float rows[] = {1, 1, 0, 1};
  float weights[] = {1, 0, 0, 1};
  float bias[] = {0, 0};
  float result[4];
  const LimberValue arguments[] = {floats(rows, 2, shape), floats(weights, 2, shape),
                                   floats(bias, 1, shape)};
  const DLTensor output = floats(result, 2, shape).tensor;
  const LimberCallOptions options = {.outputs = &output, .output_count = 1, .timeout_seconds = 10};
  check(limber_call(machine, classify, arguments, 3, &options, NULL));
  printf("%.4f %.4f\n%.4f %.4f\n", result[0], result[1], result[2], result[3]);

  limber_machine_free(machine);
  limber_function_free(classify);
  limber_module_free(module);
  return 0;
}
