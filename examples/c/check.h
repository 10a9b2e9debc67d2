// Ends the program if a call of Limber's has failed.
#ifndef LIMBER_EXAMPLES_C_CHECK_H_
#define LIMBER_EXAMPLES_C_CHECK_H_

#include <limber/limber.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(LimberError* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", limber_error_message(error));
  limber_error_free(error);
  exit(1);
}

#endif  // LIMBER_EXAMPLES_C_CHECK_H_
