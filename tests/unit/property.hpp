// Property-based tests, seeded so that every run is the same.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/types.hpp"

namespace lgm {

/// Ends included.
inline Index between(Index least, Index most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

inline double uniform(double least, double most) {
  return least + (most - least) * static_cast<double>(between(0, 1'000'000)) / 1e6;
}

inline void for_all(const std::function<void()>& property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 200;
  const auto result = rc::detail::checkTestable([&] { property(); }, rc::detail::TestMetadata(), parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

}  // namespace lgm
