// Vector maths that picks its instruction set at run time, so that one binary suits old and new nodes alike.
#pragma once

#include <type_traits>

#include "core/types.hpp"

namespace lgm::simd {

// Element by element, in place, to about 1 ulp. Overflow gives infinity and NaN stays NaN.
void exp(Span x);
void expm1(Span x);
void log(Span x);    ///< Needs x > 0.
void log1p(Span x);  ///< Needs x > -1.

enum class Width { baseline, avx2, avx512 };
Width widest();
inline const Width kWidest = widest();

namespace detail {

#ifdef __x86_64__
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void run_avx2(Body body) {
  body();
}
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma,avx512f,avx512dq,avx512vl")]] void run_avx512(Body body) {
  body();
}
#endif

}  // namespace detail

/// Runs plain arithmetic, compiled once for each instruction set. `body` must not use Eigen's expressions.
template <class Body>
void dispatch(Body body) {
#ifdef __x86_64__
  if (kWidest == Width::avx2) return detail::run_avx2(body);
  if (kWidest == Width::avx512) return detail::run_avx512(body);
#endif
  body();
}

/// The same for a body that takes the bytes of a register as a constant. The CPU must have that width. Clang's
/// `flatten` goes one call deep, so the body and all that it calls need `always_inline`.
template <class Body>
void dispatch_by_bytes([[maybe_unused]] Width width, Body body) {
#ifdef __x86_64__
  if (width == Width::avx2) return detail::run_avx2([body] { body(std::integral_constant<int, 32>()); });
  if (width == Width::avx512) return detail::run_avx512([body] { body(std::integral_constant<int, 64>()); });
#endif
  body(std::integral_constant<int, 16>());
}

/// body(0) ... body(count - 1), in vector registers. The calls must be independent of each other.
template <class Body>
void each(Index count, Body body) {
  dispatch([count, body] {
#pragma omp simd
    for (Index i = 0; i < count; ++i) body(i);
  });
}

/// term(0) + ... + term(count - 1), in an order that depends only on the count and the CPU type.
template <class Term>
auto sum(Index count, Term term) {
  using Real = decltype(term(0));
  Real result = 0;
  dispatch([count, term, &result] {
    Real total = 0;
#pragma omp simd reduction(+ : total)
    for (Index i = 0; i < count; ++i) total += term(i);
    result = total;
  });
  return result;
}

/// If Real is float, this thread flushes subnormal numbers to zero during the object's lifetime. Subnormals are slow,
/// and float's narrow range reaches them easily.
template <class Real>
class SubnormalsOff {
#ifdef __x86_64__
 public:
  SubnormalsOff() { __builtin_ia32_ldmxcsr(before_ | (std::is_same_v<Real, float> ? kFlushAndZero : 0)); }
  ~SubnormalsOff() { __builtin_ia32_ldmxcsr(before_); }
  SubnormalsOff(const SubnormalsOff&) = delete;
  SubnormalsOff& operator=(const SubnormalsOff&) = delete;

 private:
  static constexpr unsigned kFlushAndZero = 0x8040;
  unsigned before_ = __builtin_ia32_stmxcsr();
#endif
};

}  // namespace lgm::simd
