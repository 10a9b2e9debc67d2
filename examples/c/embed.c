// Runs a sentence encoder such as MiniLM with the small runtime, and prints the first token's
// vector:
//
//   limber compile model.onnx -o encoder.lmb && embed encoder.lmb 101 7592 2088 102
#include <limber/limber.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

enum { kMostTokens = 512 };

static LimberValue integers(int64_t* data, int64_t* shape) {
  const DLTensor tensor = {data, {kDLCPU, 0}, 2, {kDLInt, 64, 1}, shape};
  return (LimberValue){.kind = LIMBER_TENSOR, .tensor = tensor};
}

int main(int argc, char** argv) {
  int64_t shape[] = {1, argc - 2};
  if (shape[1] < 1 || shape[1] > kMostTokens) {
    fputs("usage: embed MODULE TOKEN...\n", stderr);
    return 2;
  }
  int64_t tokens[kMostTokens];
  int64_t mask[kMostTokens];
  int64_t types[kMostTokens] = {0};
  for (int i = 0; i < shape[1]; ++i) {
    tokens[i] = strtol(argv[i + 2], NULL, 10);
    mask[i] = 1;
  }

  LimberModule* module;
  LimberFunction* encode;
  LimberMachine* machine;
  LimberResult* result;
  check(limber_module_load(argv[1], NULL, &module));
  check(limber_module_find(module, "main", &encode));
  check(limber_machine_new(NULL, &machine));
  const LimberValue arguments[] = {integers(tokens, shape), integers(mask, shape),
                                   integers(types, shape)};
  check(limber_call(machine, encode, arguments, 3, NULL, &result));

  const DLTensor hidden = limber_result_value(result)->tensor;
  for (int i = 0; i < hidden.shape[2]; ++i) printf("%.8g\n", ((const float*)hidden.data)[i]);

  limber_result_free(result);
  limber_machine_free(machine);
  limber_function_free(encode);
  limber_module_free(module);
  return 0;
}
