// What the importer of a model gives the pipeline.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_IMPORTED_MODEL_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_IMPORTED_MODEL_H_

#include "compiler/ir/graph/nodes.h"
#include "limber/signature.h"

namespace limber::compiler {

struct ImportedModel {
  // One function, `main`, whose parameters are the model's inputs. Several outputs make a tuple.
  Program program;
  // What callers see of `main`: the model's labels, its defaults and its outputs' names.
  Signature signature;
};

// Much of an export is shape arithmetic or spare results that nothing uses. Dropping those keeps
// them out of the printed program, and out of one that is run unoptimised.
void DropUnusedTensors(Block& body);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_IMPORTED_MODEL_H_
