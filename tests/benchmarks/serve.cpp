// Times single predictions through the library, for after_the_fit.py: serve RUN.h5 THREADS LEVELS. It prints JSON.
#include <chrono>
#include <iostream>
#include <lgm/lgm.hpp>
#include <random>
#include <thread>

namespace {

double predict_one(const lgm::Predictor& model, std::mt19937& random, unsigned levels) {
  const std::vector<std::string> user{"user-" + std::to_string(random() % levels)};
  const std::vector<std::string> item{"item-" + std::to_string(random() % 1000)};
  const std::vector<double> x{0.5};
  return model.predict({{"user", user}, {"item", item}, {"x", x}}).columns.at("mean")[0];
}

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) try {
  constexpr int kCalls = 20'000;
  MPI_Init(&argc, &argv);
  const std::vector<std::string> words(argv, argv + argc);
  const int threads = std::stoi(words.at(2));
  const auto levels = static_cast<unsigned>(std::stoul(words.at(3)));
  std::optional<lgm::Predictor> model;
  const double ready = seconds_of([&] {
    std::mt19937 random(levels);
    predict_one(model.emplace(MPI_COMM_WORLD, words.at(1)), random, levels);
  });
  const double serving = seconds_of([&] {
    std::vector<std::jthread> callers(threads);
    for (unsigned seed = 0; std::jthread & caller : callers) {
      caller = std::jthread([&, random = std::mt19937(seed++)]() mutable {
        for (int call = 0; call < kCalls; ++call) predict_one(model.value(), random, levels);
      });
    }
  });
  std::cout << R"({"ready": )" << ready << R"(, "call": )" << serving / kCalls / threads << "}\n";
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
