#include "presentation/time_summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

namespace lgm::presentation {
namespace {

Leg total_of(const std::vector<Leg>& legs) {
  Leg total;
  for (const Leg& leg : legs) {
    for (std::size_t k = 0; k < total.times.size(); ++k) total.times.at(k) += leg.times.at(k);
    total.seconds += leg.seconds;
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
  }
  return text;
}

}  // namespace lgm::presentation
