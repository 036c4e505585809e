#include "presentation/time_summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "cluster/critical_path.hpp"

namespace lgm::presentation {
namespace {

Leg total_of(const std::vector<Leg>& legs) {
  Leg total{.critical_path = 0};
  for (const Leg& leg : legs) {
    for (std::size_t k = 0; k < total.times.size(); ++k) total.times.at(k) += leg.times.at(k);
    total.seconds += leg.seconds;
    total.critical_path += leg.critical_path;
    total.ranks = std::max(total.ranks, leg.ranks);
    total.mean_compute += leg.mean_compute;
    total.most_compute += leg.most_compute;
  }
  return total;
}

double imbalance_of(const Leg& leg) { return leg.mean_compute > 0 ? leg.most_compute / leg.mean_compute - 1 : 0; }

}  // namespace

nlohmann::ordered_json times_as_json(const Run& run) {
  const Leg total = total_of(run.legs);
  nlohmann::ordered_json json{{"total", total.seconds}};
  for (std::size_t k = 0; k < total.times.size(); ++k) json[kActivityNames.at(k)] = total.times.at(k);
  json.update({{"imbalance", imbalance_of(total)},
               {"busiest_rank", static_cast<Index>(run.legs.back().busiest_rank)},
               {"critical_path", total.critical_path},
               {"legs", run.legs.size()}});
  return json;
}

std::string describe_times(const Run& run) {
  const Leg total = total_of(run.legs);
  Strings parts;
  for (std::size_t k = 0; k < total.times.size(); ++k)
    parts.push_back(fmt::format("{} {:.0f}%", kActivityNames.at(k), 100 * total.times.at(k) / total.seconds));
  std::string text =
      fmt::format("time        {:.1f} s{}: {}\n", total.seconds,
                  run.legs.size() > 1 ? fmt::format(" in {} legs", run.legs.size()) : "", fmt::join(parts, ", "));
  if (total.ranks > 1) {
    text += fmt::format("imbalance   the busiest rank (lately {}) computed {:.1f}% longer than the mean\n",
                        run.legs.back().busiest_rank, 100 * imbalance_of(total));
    if (!std::isnan(total.critical_path))
      text +=
          fmt::format("            the critical path, with a core for each rank, is {:.1f} s\n", total.critical_path);
  }
  return text;
}

std::string describe_critical_path(const Times& times) {
  Strings parts;
  for (std::size_t k = 0; k < times.size(); ++k) {
    if (k != static_cast<std::size_t>(Activity::waiting))
      parts.push_back(fmt::format("{} {:.3f}", kActivityNames.at(k), times.at(k)));
  }
  return fmt::format("the critical path is {:.3f} s: {}.\nA message counts as {:g} microseconds, at {:g} GB/s.",
                     std::reduce(times.begin(), times.end()), fmt::join(parts, ", "), Network::kLatency * 1e6,
                     Network::kBandwidth / 1e9);
}

}  // namespace lgm::presentation
