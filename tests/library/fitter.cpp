// Uses `fit` and `select` on two ranks, mostly with no run file. It prints lines of "name: text".
#include <fstream>
#include <iostream>
#include <lgm/lgm.hpp>

namespace {

int rank_in_world() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

template <class Value>
void print(const std::string& name, const Value& value) {
  if (rank_in_world() == 1) std::cout << name << ": " << value << std::endl;
}

void fit_table() {
  std::vector<double> x;
  std::vector<double> y;
  std::ifstream file("rows" + std::to_string(rank_in_world()) + ".txt");
  for (double first = 0, second = 0; file >> first >> second;) {
    x.push_back(first);
    y.push_back(second);
  }
  const lgm::Table rows{{"x", x}, {"y", y}};
  const lgm::Settings settings{{"target", "y"}, {"likelihood", "logistic"}};

  const lgm::FitResult result = lgm::fit(MPI_COMM_WORLD, rows, settings);
  const lgm::Estimate slope = result.model.parameters().coefficients.at(1);
  print("slope", slope.mean);
  print("upper", slope.upper_95);
  print("certificate", result.model.certify(MPI_COMM_WORLD, rows).risk.value.value_or(-1));

  lgm::FitControl control;
  control.on_iteration = [](const lgm::IterationReport& report) { return report.iteration < 1; };
  const lgm::FitResult cancelled = lgm::fit(MPI_COMM_WORLD, rows, settings, control);
  print("cancelled", cancelled.outcome.status + " after " + std::to_string(cancelled.outcome.iterations));
  print("usable", cancelled.model.predict(rows).columns.at("mean").size());

  const lgm::Settings curved{{"formula", "y ~ s(x)"}, {"likelihood", "logistic"}};
  print("curve", lgm::fit(MPI_COMM_WORLD, rows, curved).model.predict(rows).columns.at("latent_sd").at(0));
  print("saved curve",
        lgm::fit(MPI_COMM_WORLD, rows, curved, {"curve.run"}).model.predict(rows).columns.at("latent_sd").at(0));

  const lgm::FitResult best = lgm::select(MPI_COMM_WORLD, rows, {{"target", "y"}, {"prior-sd", "0.001,1"}});
  print("noise", best.model.parameters().hyperparameters.at("noise_variance"));
  for (const lgm::CandidateScore& candidate : best.candidates) {
    if (candidate.is_chosen) print("chosen", candidate.settings.at("prior-sd"));
  }

  try {
    lgm::fit(MPI_COMM_WORLD, rows, {{"target", "y"}, {"tolerance", "-1"}});
  } catch (const lgm::BadSetting& error) {
    print("setting", error.setting);
  }
}

void use_mixed_model() {
  std::vector<double> y;
  std::vector<std::string> group;
  std::vector<std::chrono::sys_seconds> when;
  std::ifstream file("mixed" + std::to_string(rank_in_world()) + ".txt");
  for (std::int64_t seconds = 0; file >> seconds;) {
    when.emplace_back(std::chrono::seconds(seconds));
    file >> group.emplace_back() >> y.emplace_back();
  }
  const lgm::Table rows{{"when", when}, {"g", group}, {"y", y}};
  const lgm::Predictor model = lgm::fit(MPI_COMM_WORLD, rows, {{"formula", "y ~ hour(when) + (1 | g)"}}).model;
  const lgm::Predictor smaller = lgm::fit(MPI_COMM_WORLD, rows, {{"formula", "y ~ (1 | g)"}}).model;
  print("F", model.anova(MPI_COMM_WORLD, rows).tests.at(0).statistic);
  print("ratio", model.anova(MPI_COMM_WORLD, rows, {}, {smaller}).tests.at(0).statistic);
  print("loo", model.leave_one_out(MPI_COMM_WORLD, rows).scores.at("risk_loo"));
  print("effect", std::get<double>(model.effects({{"of", "g"}}).rows.at(1).at(1)));
  print("draw", model.predict_with(rows, {{"draws", "4"}, {"seed", "3"}}).matrices.at("target_draws").at(2).at(3));
}

void fit_topics() {
  std::vector<std::int64_t> ends;
  std::vector<std::int32_t> words;
  std::vector<std::int32_t> counts;
  std::ifstream file("documents" + std::to_string(rank_in_world()) + ".ldac");
  for (int entries = 0; file >> entries; ends.push_back(std::ssize(words))) {
    for (char colon = 0; entries > 0; --entries) file >> words.emplace_back() >> colon >> counts.emplace_back();
  }
  const lgm::BagsOfWords documents(ends, words, counts);
  const lgm::FitResult result = lgm::fit(MPI_COMM_WORLD, documents, {{"model", "ctm"}, {"topics", "3"}});
  print("topic objective", result.outcome.objective);
  print("word probability", result.model.parameters().topics.at(2).word_probabilities.at(0));
  print("perplexity", result.model.evaluate(MPI_COMM_WORLD, documents).scores.at("perplexity"));
  print("documents", result.model.predict(documents).columns.begin()->second.size());
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  std::cout.precision(17);
  fit_table();
  use_mixed_model();
  fit_topics();
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
