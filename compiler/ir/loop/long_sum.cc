// Carrying is Knuth's two-sum, which finds the rounding error of an addition exactly.

#include "compiler/ir/loop/long_sum.h"

namespace limber::compiler {

LongSum Carried(const LongSum& sum) {
  const Expr high = sum.high + sum.low;
  const Expr taken = high - sum.high;
  const Expr error = (sum.high - (high - taken)) + (sum.low - taken);
  // Beside an infinity the error is NaN, which must not spread to the sum.
  return {high, Select(Equal(error, error), error, 0)};
}

Body Carry(const LongSum& elements) {
  const LongSum before = {Variable("high", elements.high->dtype),
                          Variable("low", elements.low->dtype)};
  const LongSum after = Carried(before);
  return {{Let{before.high, elements.high}},
          {Let{before.low, elements.low}},
          {Store{elements.high, after.high}},
          {Store{elements.low, after.low}}};
}

Expr EndsBlock(const Expr& step, int64_t length) {
  return Equal(FloorModulo(step, length), length - 1);
}

}  // namespace limber::compiler
