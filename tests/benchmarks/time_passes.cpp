// Times whole passes at the point of a run file, for speed.py. It runs alone or under mpirun.
//   time_passes RUN.h5 DATA OBJECTIVE q|all|step PRECISION THREADS [gemm]
// With `step` it gives the root's seconds in one minibatch step instead.
#include <malloc.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "cluster/mpi/mpi_session.hpp"
#include "core/blas_session.hpp"
#include "core/linalg.hpp"
#include "core/threads.hpp"
#include "data/load.hpp"
#include "optimize/minibatch_state.hpp"
#include "train/latent_objective.hpp"

namespace lgm {
namespace {

/// The median of at least 5 calls, and of at least 2 seconds of them.
double seconds_of(const std::function<void()>& work) {
  std::vector<double> times;
  for (const Stopwatch all; times.size() < 5 || all.seconds() < 2;) {
    const Stopwatch one;
    work();
    times.push_back(one.seconds());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

template <class Real>
double gemm_flops() {
  constexpr Index kOrder = 1024;
  const MatrixOf<Real> a = MatrixOf<Real>::Random(kOrder, kOrder);
  MatrixOf<Real> product = a;
  return 2 * std::pow(kOrder, 3) / seconds_of([&] { multiply(a, Op::plain, a, Op::plain, product); });
}

struct SilentObserver final : Observer {
  void on_warning(const std::string& /*message*/) override {}
};

/// The first step is left out, since it also makes the optimiser's matrices.
double seconds_of_roots_step(Cluster& cluster, LatentObjective& function, const Problem& problem, Point point) {
  constexpr Index kSteps = 3;
  const Matrix identity = Matrix::Identity(point.size(), point.size());
  MinibatchState state = MinibatchState::from(std::move(point), {.curvature = Curvature::from_dense(identity)}, 1);
  const auto spent = [&] { return cluster.ledger().seconds()[static_cast<std::size_t>(Activity::step)]; };
  double before = 0;
  for (Index k = 0; k <= kSteps; ++k) {
    if (k == 1) before = spent();
    state.step(problem, {1, k}, false, 0.01, function);
  }
  return (spent() - before) / kSteps;
}

void time_passes(Cluster& cluster, const Strings& words) {
  StoredModel stored = cluster.from_root([&] { return read_run(words.at(0)).model; });
  stored.spec.solver.precision = named<Precision>(words.at(4));
  stored.spec.fix.clear();
  Model model(stored.spec, stored.schema, stored.structure);
  const Shards shards{load(cluster, {{words.at(1)}}, stored.schema, Use::scoring).shard};
  const auto objective = named<Objective>(words.at(2));
  const Query query{.loss = {objective},
                    .output = words.at(3) == "all" ? Output::all_gradients : Output::q_gradient,
                    .with_mean_curvature = is_predictive(objective)};
  SilentObserver observer;
  LatentObjective function(cluster, shards, model, std::stoi(words.at(5)), observer);
  function.drive([&] {
    const SharedThreads threads(std::stoi(words.at(5)));
    if (words.at(3) == "step") {
      const double seconds = seconds_of_roots_step(cluster, function, {.loss = {objective}}, stored.point);
      std::cout << nlohmann::json{{"seconds", seconds}} << std::endl;
      return;
    }
    bool is_single = false;
    nlohmann::json result{
        {"seconds", seconds_of([&] { is_single = function.evaluate(query, stored.point).rounding > 0; })}};
    result["is_single"] = is_single;
    if (words.size() > 6) result["gemm_flops"] = is_single ? gemm_flops<float>() : gemm_flops<double>();
    std::cout << result << std::endl;
  });
}

}  // namespace
}  // namespace lgm

int main(int argc, char** argv) try {
  const lgm::BlasSession blas;
  mallopt(M_MMAP_THRESHOLD, 32 << 20);  // As the program does.
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  const lgm::MpiSession session;
  lgm::Stop stop;
  lgm::Cluster cluster(stop, lgm::MpiSession::world());
  cluster.run([&] { lgm::time_passes(cluster, {argv + 1, argv + argc}); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
