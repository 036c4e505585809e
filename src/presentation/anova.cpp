#include "presentation/anova.hpp"

#include "core/unicode.hpp"
#include "presentation/text.hpp"

namespace lgm::presentation {
namespace {

std::string test_figure(double value, int digits) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}g}", value, digits);
}

void write_tests(Text& out, const std::vector<TermTest>& all, const std::string& kind, const std::string& title,
                 bool is_wald) {
  std::size_t width = title.size();
  for (const TermTest& test : all) width = std::max(width, test.term.size());
  const auto write = [&](const std::string& term, const Strings& cells) {
    out.add("{:<{}} {:>12} {:>8}{} {:>10}\n", term, width, cells[0], cells[1],
            is_wald ? fmt::format(" {:>14}", cells[2]) : "", cells[3]);
  };
  for (bool is_first = true; const TermTest& test : all) {
    if (test.kind != kind) continue;
    if (is_first && !out.content.empty()) out.add("\n");
    if (std::exchange(is_first, false)) write(title, {is_wald ? "F" : "chi-squared", "df", "denominator df", "p"});
    write(printable(test.term), {test_figure(test.statistic, 5), test_figure(test.df, 4),
                                 test_figure(test.denominator_df, 5), test_figure(test.p, 3)});
  }
}

}  // namespace

nlohmann::ordered_json anova_as_json(const services::Anova& anova) {
  nlohmann::ordered_json json{{"terms", nlohmann::ordered_json::array()},
                              {"runs", nlohmann::ordered_json::array()},
                              {"warnings", anova.warnings}};
  for (const auto& [term, kind, statistic, df, denominator_df, p] : anova.terms)
    json["terms"].push_back({{"term", term},
                             {"kind", kind},
                             {"statistic", statistic},
                             {"df", df},
                             {"denominator_df", denominator_df},
                             {"p", p}});
  for (const auto& [path, found] : anova.runs)
    json["runs"].push_back({{"run", path},
                            {"parameters", found.parameters},
                            {"observations", found.observations},
                            {"log_likelihood", found.log_likelihood},
                            {"aic", found.aic()},
                            {"bic", found.bic()}});
  return json;
}

std::string anova_as_text(const services::Anova& anova) {
  Text out;
  std::size_t width = 3;
  for (const auto& each : anova.runs) width = std::max(width, each.first.size());
  if (!anova.runs.empty())
    out.add("{:<{}} {:>10} {:>14} {:>12} {:>12}\n", "run", width, "parameters", "log likelihood", "AIC", "BIC");
  for (const auto& [path, found] : anova.runs)
    out.add("{:<{}} {:>10} {:>14.3f} {:>12.2f} {:>12.2f}\n", printable(path), width, found.parameters,
            found.log_likelihood, found.aic(), found.bic());
  write_tests(out, anova.terms, "fixed", "fixed term", true);
  write_tests(out, anova.terms, "smooth", "smooth", true);
  write_tests(out, anova.terms, "random", "variance", false);
  write_tests(out, anova.terms, "run", "likelihood ratio", false);
  return out.content.empty() ? "There is no such term to test.\n" : out.content;
}

}  // namespace lgm::presentation
