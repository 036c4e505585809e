#include "model/terms/hyperprior.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "core/error.hpp"
#include "data/text/fields.hpp"

namespace lgm {
namespace {

struct HyperpriorFamily {
  const char* form;  ///< Its name and parameters. All but a "mean" are positive.
  double (*log_density)(double x, double first, double second);
  double least = 0;
  double most = kInfinity;
};

constexpr std::array<HyperpriorFamily, 8> kHyperpriorFamilies{{
    {"half-cauchy(scale)", [](double x, double scale, double) { return -std::log1p(square(x / scale)); }},
    {"half-normal(scale)", [](double x, double scale, double) { return -square(x / scale) / 2; }},
    {"half-t(dof, scale)",
     [](double x, double dof, double scale) { return -(dof + 1) / 2 * std::log1p(square(x / scale) / dof); }},
    {"exponential(rate)", [](double x, double rate, double) { return -rate * x; }},
    {"gamma(shape, rate)", [](double x, double shape, double rate) { return (shape - 1) * std::log(x) - rate * x; }},
    {"lognormal(mean, sd)",
     [](double x, double mean, double sd) { return -std::log(x) - square((std::log(x) - mean) / sd) / 2; }},
    {"normal(mean, sd)", [](double x, double mean, double sd) { return -square((x - mean) / sd) / 2; }, -kInfinity},
    {"beta(a, b)", [](double x, double a, double b) { return (a - 1) * std::log(x) + (b - 1) * std::log1p(-x); }, 0, 1},
}};

/// The name and the arguments of a call, or nothing.
Strings words_of_call(std::string call) {
  Strings words;
  boost::erase_all(call, " ");
  if (call.ends_with(')')) boost::split(words, call.substr(0, call.size() - 1), boost::is_any_of("(,"));
  return words;
}

}  // namespace

Hyperprior Hyperprior::parse(const std::string& text) {
  const std::size_t tilde = text.rfind('~');
  const Strings given = tilde == std::string::npos ? Strings() : words_of_call(text.substr(tilde + 1));
  Strings forms;
  for (const HyperpriorFamily& family : kHyperpriorFamilies) {
    const Strings wanted = words_of_call(forms.emplace_back(family.form));
    if (given.size() != wanted.size() || given[0] != wanted[0]) continue;
    std::array<double, 2> numbers{};
    for (std::size_t k = 1; k < given.size(); ++k) {
      const double number = numbers.at(k - 1) = parse_number(given[k]).value_or(kNaN);
      if (!std::isfinite(number) || (number <= 0 && wanted[k] != "mean"))
        refuse_option("hyperprior", "has {}, but the {} of {} needs a number{}.", quoted_field(text), wanted[k],
                      given[0], wanted[k] == "mean" ? "" : " > 0");
    }
    return {boost::trim_copy(text.substr(0, tilde)),
            [numbers, of = family.log_density](double x) { return of(x, numbers[0], numbers[1]); }, family.least,
            family.most};
  }
  refuse_option("hyperprior", "has {}, but needs a component's name, a ~, and one of {}.", quoted_field(text),
                fmt::join(forms, ", "));
}

}  // namespace lgm
