// Run on four ranks. The last stays out, and the first of the others has no rows. It prints lines of "name: text".
#include <cmath>
#include <fstream>
#include <iostream>
#include <lgm/lgm.hpp>

namespace {

struct Rows {
  std::vector<double> x;
  std::vector<std::string> group;
  std::vector<double> y;

  [[nodiscard]] lgm::Table table() const { return {{"x", x}, {"group", group}, {"y", y}}; }
};

Rows read_rows(int first, int end) {
  std::ifstream file("rows.txt");
  std::string group;
  std::getline(file, group);
  Rows rows;
  double x = 0;
  double y = 0;
  for (int row = 0; row < end && file >> x >> group >> y; ++row) {
    if (row < first) continue;
    rows.x.push_back(x);
    rows.group.push_back(group);
    rows.y.push_back(y);
  }
  return rows;
}

void use_library(MPI_Comm ranks, int rank) {
  const auto print = [&](const std::string& name, const auto& value) {
    if (rank == 2) std::cout << name << ": " << value << std::endl;
  };
  const auto print_refusal = [&](const std::string& name, const auto& call) {
    try {
      call();
    } catch (const lgm::BadInput& error) {
      print(name, error.what());
    }
  };
  const std::vector<int> starts{0, 0, 4500, 5000};
  Rows rows = read_rows(starts[rank], starts[rank + 1]);
  const lgm::Settings settings{{"target", "y"}, {"likelihood", "student-t"}, {"max-iterations", "2"}, {"threads", "2"}};
  print("first", lgm::fit(ranks, rows.table(), settings, {"library.h5"}).outcome.status);
  print_refusal("again", [&] { lgm::fit(ranks, rows.table(), settings, {"library.h5"}); });
  const Rows divided_anew = read_rows(2000 * rank, 2000 * (rank + 1));
  const lgm::Outcome outcome = lgm::resume(ranks, divided_anew.table(), "library.h5", {{"max-iterations", "500"}});
  print("second", outcome.status);
  print("objective", outcome.objective);

  const lgm::Predictor model(ranks, "library.h5");
  print("risk_bayes", model.evaluate(ranks, rows.table()).scores.at("risk_bayes"));
  const Rows unseen{{1}, {"new"}, {0}};
  const lgm::Prediction found = model.predict(unseen.table(), {0.9});
  print("q0.9", found.columns.at("q0.9").at(0));
  print("warning", found.warnings.at(0));
  print("none", model.predict(Rows().table()).columns.at("mean").size());

  print("init", lgm::fit(ranks, rows.table(), {{"init", "trial.h5"}}, {"warm.h5"}).outcome.warnings.at(0));
  print("trial", lgm::Predictor(ranks, "trial.h5").predict(rows.table()).warnings.at(0));

  print_refusal("level", [&] { return model.predict(unseen.table(), {2}); });
  print_refusal("column", [&] { return model.predict({{"x", rows.x}}); });
  print_refusal("setting", [&] { lgm::fit(ranks, rows.table(), {{"data", "rows.txt"}}, {"other.h5"}); });
  print_refusal("topics", [&] { lgm::fit(ranks, rows.table(), {{"model", "ctm"}}, {"other.h5"}); });
  if (rank == 1) rows.x[4200] = NAN;
  print_refusal("missing", [&] { lgm::fit(ranks, rows.table(), settings, {"other.h5"}); });
  if (rank == 1) rows.x.pop_back();
  print_refusal("lengths", [&] { lgm::fit(ranks, rows.table(), settings, {"other.h5"}); });
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm ranks = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank < 3 ? 0 : MPI_UNDEFINED, rank, &ranks);
  std::cout.precision(17);
  if (rank < 3) use_library(ranks, rank);
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
