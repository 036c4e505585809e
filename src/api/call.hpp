// What all the functions of the library share.
#pragma once

#include "lgm/lgm.hpp"
#include "services/fitted_model.hpp"
#include "services/hosted_call.hpp"

namespace lgm {

struct Predictor::Contents {
  std::unique_ptr<services::FittedModel> model;
};

namespace api {

/// Keeps the warnings, and passes iterations on to the caller's function.
class Collector final : public Observer {
 public:
  explicit Collector(Stop& stop) : stop_(stop) {}
  void on_iteration(const Iteration& iteration, const std::string& stage, const Outlook& outlook) override;
  void on_warning(const std::string& message) override { warnings.push_back(message); }

  std::function<bool(const IterationReport&)> report;
  Strings warnings;

 private:
  Stop& stop_;
};

using Work = std::function<void(services::Context&, Collector&)>;
/// A hosted call, whose failures become the exceptions of the library.
void call(MPI_Comm ranks, const Work& work);
/// The same on this rank alone, without MPI.
void call_alone(const Work& work, services::Turn turn = services::Turn::own);

/// The library takes a service's options, but for those that concern files.
Arguments arguments_of(const Settings& settings, const std::vector<OptionGroup>& groups);

DataView view_of(const DataSet& data);

/// A message with each --option written as the setting "option".
std::string in_own_words(const std::string& message);
Strings in_own_words(Strings messages);

}  // namespace api
}  // namespace lgm
