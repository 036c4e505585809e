#include "core/simd.hpp"

#include <algorithm>
#include <array>

// Highway includes this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lgm::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<double>;
using Pack = hn::Vec<Tag>;
constexpr double kLargestExponent = 706;  // Where Highway's exponentials end.

/// `result` where x is at most `limit`; infinity above it, and NaN for NaN.
HWY_INLINE Pack within(Pack x, double limit, Pack result) {
  return hn::IfThenElse(hn::Le(x, hn::Set(Tag(), limit)), result, hn::Add(x, hn::Set(Tag(), kInfinity)));
}

HWY_INLINE Pack exp_of(Pack x) { return within(x, kLargestExponent, hn::Exp(Tag(), x)); }
HWY_INLINE Pack expm1_of(Pack x) { return within(x, kLargestExponent, hn::Expm1(Tag(), x)); }
HWY_INLINE Pack log_of(Pack x) { return within(x, std::numeric_limits<double>::max(), hn::Log(Tag(), x)); }
HWY_INLINE Pack log1p_of(Pack x) { return within(x, std::numeric_limits<double>::max(), hn::Log1p(Tag(), x)); }

template <Pack (*kFunction)(Pack)>
HWY_INLINE void apply(double* x, std::size_t count) {
  const std::size_t lanes = hn::Lanes(Tag());
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(kFunction(hn::LoadU(Tag(), x + i)), Tag(), x + i);
  if (i == count) return;
  std::array<double, hn::MaxLanes(Tag())> tail{};
  std::copy(x + i, x + count, tail.begin());
  hn::StoreU(kFunction(hn::LoadU(Tag(), tail.data())), Tag(), tail.data());
  std::copy_n(tail.begin(), count - i, x + i);
}

void apply_exp(double* x, std::size_t count) { apply<exp_of>(x, count); }
void apply_expm1(double* x, std::size_t count) { apply<expm1_of>(x, count); }
void apply_log(double* x, std::size_t count) { apply<log_of>(x, count); }
void apply_log1p(double* x, std::size_t count) { apply<log1p_of>(x, count); }

}  // namespace lgm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lgm::simd {

HWY_EXPORT(apply_exp);
HWY_EXPORT(apply_expm1);
HWY_EXPORT(apply_log);
HWY_EXPORT(apply_log1p);

void exp(Span x) { HWY_DYNAMIC_DISPATCH(apply_exp)(x.data(), x.size()); }
void expm1(Span x) { HWY_DYNAMIC_DISPATCH(apply_expm1)(x.data(), x.size()); }
void log(Span x) { HWY_DYNAMIC_DISPATCH(apply_log)(x.data(), x.size()); }
void log1p(Span x) { HWY_DYNAMIC_DISPATCH(apply_log1p)(x.data(), x.size()); }

Width widest() {
  const auto targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) != 0) return Width::avx512;
  return (targets & HWY_AVX2) != 0 ? Width::avx2 : Width::baseline;
}

}  // namespace lgm::simd
#endif
