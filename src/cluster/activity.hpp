#pragma once

#include <array>

namespace lgm {

enum class Activity { compute, waiting, communication, step, input, checkpoints };
inline constexpr std::array kActivityNames{"compute", "waiting", "communication", "step", "input", "checkpoints"};
/// Seconds by activity.
using Times = std::array<double, kActivityNames.size()>;

}  // namespace lgm
