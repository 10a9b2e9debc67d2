// Polynomials with int64 coefficients: the analyzer's canonical form. A factor is any int64
// expression that is not itself a sum or a product.

#ifndef LIMBER_COMPILER_IR_ARITH_POLYNOMIAL_H_
#define LIMBER_COMPILER_IR_ARITH_POLYNOMIAL_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "compiler/ir/arith/expr.h"

namespace limber::compiler {

class Polynomial {
 public:
  // Thrown when a coefficient overflows or the terms grow too many. The analyzer then gives up.
  struct TooLarge {};

  // Highest degree first, then by name, so that the order survives printing and parsing.
  struct Order {
    bool operator()(const Exprs& a, const Exprs& b) const;
  };
  // From sorted factors to a coefficient that is never 0.
  using Terms = std::map<Exprs, int64_t, Order>;

  Polynomial(int64_t constant = 0) { AddTerm({}, constant); }  // NOLINT
  explicit Polynomial(const Expr& expr);

  const Terms& terms() const { return terms_; }
  std::optional<int64_t> AsConstant() const;
  Exprs Factors() const;  // Each once.
  Expr ToExpr() const;

  // (slope, rest) such that this is slope * factor + rest, unless `factor` is squared somewhere.
  std::optional<std::pair<Polynomial, Polynomial>> Along(const Expr& factor) const;
  // (quotient, remainder), in which no term of the remainder is a multiple of the divisor's first.
  std::pair<Polynomial, Polynomial> DivideBy(const Polynomial& divisor) const;

  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator-(Polynomial a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);

 private:
  void AddTerm(const Exprs& factors, int64_t coefficient);

  Terms terms_;
};

// A total order on expressions that doesn't depend on addresses.
bool ComesBefore(const Expr& a, const Expr& b);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_ARITH_POLYNOMIAL_H_
