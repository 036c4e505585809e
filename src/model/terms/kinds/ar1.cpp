// ar1(t | g): each group has a stationary autoregression, in which times d apart have the correlation rho^d. At uneven
// times that is the Ornstein-Uhlenbeck process. With r for the correlation across the link between i and j,
//
//   sd^2 Q = I + the sum over the links of (r^2 (e_i e_i' + e_j e_j') - r (e_i e_j' + e_j e_i')) / (1 - r^2).
//
// Theta is the log of the marginal sd, and then the atanh of rho if every gap is a whole number of steps, so that rho
// may be negative. Otherwise it is the log of the time in which the correlation falls to 1 / e.
#include <map>

#include "model/terms/chains.hpp"

namespace lgm {
namespace {

class Autoregression {
 public:
  explicit Autoregression(const TermSource& source)
      : chains(std::make_shared<const Chains>(source)),
        is_signed(chains->is_regular && chains->gap <= 1),
        label_(source.call.label),
        links_(chains->size(), -1) {
    std::map<double, std::int32_t> numbers;
    double latest = kNaN;
    std::int32_t number = 0;
    for (std::size_t group = 1; group < chains->starts.size(); ++group) {
      for (Index j = chains->starts[group - 1] + 1; j < chains->starts[group]; ++j) {
        const double gap = chains->position(j) - chains->position(j - 1);
        if (std::exchange(latest, gap) != gap) {
          const auto [entry, is_new] =
              numbers.try_emplace(chains->is_regular ? std::round(gap) : gap, std::ssize(numbers));
          if (is_new) gaps_.emplace_back(entry->first, 0);
          number = entry->second;
        }
        ++gaps_[links_[j] = number].second;
      }
    }
  }

  /// I, and then two for each distinct gap.
  [[nodiscard]] std::vector<PenaltyEntry> penalties_in(Part rows) const {
    std::vector<PenaltyEntry> all;
    all.reserve(4 * rows.size);
    for (Index j = rows.first; j < rows.end(); ++j) all.push_back(PenaltyEntry::at(j, j, 0, 1));
    for (Index j = rows.first; j < std::min(rows.end() + 1, chains->size()); ++j) {
      const Index gap = links_[j];
      if (gap < 0) continue;
      if (rows.has(j - 1)) all.push_back(PenaltyEntry::at(j - 1, j - 1, 1 + 2 * gap, 1));
      if (!rows.has(j)) continue;
      all.push_back(PenaltyEntry::at(j, j, 1 + 2 * gap, 1));
      all.push_back(PenaltyEntry::at(j, j - 1, 2 + 2 * gap, -1));
    }
    return all;
  }

  [[nodiscard]] PriorScales scales(ConstSpan theta) const {
    PriorScales out{Vector::Ones(1 + 2 * std::ssize(gaps_)), -2 * theta[0] * static_cast<double>(chains->size())};
    for (Index k = 1; const auto& [gap, count] : gaps_) {
      const auto [r, rest] = across(theta, gap);
      out.of_penalties[k++] = r * r / rest;
      out.of_penalties[k++] = r / rest;
      out.log_determinant -= static_cast<double>(count) * std::log(rest);
    }
    out.of_penalties *= std::exp(-2 * theta[0]);
    return out;
  }

  /// The correlation is that across one unit of time, or across the median gap if that is shorter.
  [[nodiscard]] std::vector<Component> components(ConstSpan theta, double unit) const {
    return {{"sd[" + label_ + "]", unit * std::exp(theta[0])},
            {"cor[" + label_ + "]", across(theta, std::min(1.0, 1 / chains->gap)).correlation,
             is_signed ? Component::Kind::correlation : Component::Kind::share}};
  }

  [[nodiscard]] std::string describe(ConstSpan theta) const {
    return fmt::format("{}, with the correlation {:.3g} across their median gap of {}", chains->describe_size(),
                       across(theta, 1).correlation, chains->describe_gap());
  }

  [[nodiscard]] Chains::Law::Mean mean(ConstSpan theta, const Chains::Place& at) const {
    const Link a = link(theta, at.before, at.position);
    const Link b = link(theta, at.after, at.position);
    const double rest = a.rest + square(a.correlation) * b.rest;
    return {{{at.before, a.correlation * b.rest / rest}, {at.after, b.correlation * a.rest / rest}}};
  }

  [[nodiscard]] double covariance(ConstSpan theta, const Chains::Place& at, double later) const {
    const Link a = link(theta, at.before, at.position);
    const double rest = a.rest + square(a.correlation) * link(theta, at.after, at.position).rest;
    const double origin = at.before < 0 && at.after < 0 ? 0 : chains->position(std::max(at.before, at.after));
    const double between = on_step(theta, later - origin) - on_step(theta, at.position - origin);
    return std::exp(2 * theta[0]) * across(theta, between).correlation * a.rest * link(theta, at.after, later).rest /
           rest;
  }

  std::shared_ptr<const Chains> chains;
  bool is_signed;

 private:
  struct Link {
    double correlation;
    double rest;  ///< 1 less its square.
  };

  /// A negative correlation has a meaning only across whole steps, so any other time counts as the nearest.
  [[nodiscard]] double on_step(ConstSpan theta, double distance) const {
    return is_signed && theta[1] < 0 ? std::floor(distance + 0.5) : distance;
  }

  [[nodiscard]] Link across(ConstSpan theta, double distance) const {
    if (distance == 0) return {1, 0};
    const double size = std::abs(theta[1]);
    const double log_step =
        is_signed ? std::log(-std::expm1(-2 * size)) - std::log1p(std::exp(-2 * size)) : -std::exp(-theta[1]);
    const double sign = is_signed && theta[1] < 0 && std::fmod(distance, 2) == 1 ? -1 : 1;
    return {sign * std::exp(distance * log_step), -std::expm1(2 * distance * log_step)};
  }

  [[nodiscard]] Link link(ConstSpan theta, Index weight, double position) const {
    return weight < 0 ? Link{0, 1} : across(theta, std::abs(on_step(theta, position - chains->position(weight))));
  }

  std::string label_;
  std::vector<std::pair<double, Index>> gaps_;  ///< Each with its number of links.
  std::vector<std::int32_t> links_;  ///< The number of the gap before each weight, or -1 for the first of a chain.
};

Term make_ar1(const TermSource& source) {
  const auto process = std::make_shared<const Autoregression>(source);
  Prior prior{.block = process->chains->size(),
              .penalties = std::bind_front(&Autoregression::penalties_in, process, Part{0, process->chains->size()}),
              .penalties_in = std::bind_front(&Autoregression::penalties_in, process),
              .scales = std::bind_front(&Autoregression::scales, process),
              .components = std::bind_front(&Autoregression::components, process)};
  prior.add_log_sds(1, source.log_unit);
  process->is_signed ? prior.add_correlations(1, 0.5) : prior.add_theta(1, 0.5, -5, 13);
  Term term = Chains::term(
      process->chains, std::move(prior),
      {std::bind_front(&Autoregression::mean, process), std::bind_front(&Autoregression::covariance, process)});
  term.describe = std::bind_front(&Autoregression::describe, process);
  return term;
}

}  // namespace

TermDefinition ar1_definition() {
  return {[](const TermSource& source, const Survey& survey, const Observation&) {
            return Chains::survey(source, survey, 1e-4);
          },
          make_ar1};
}

}  // namespace lgm
