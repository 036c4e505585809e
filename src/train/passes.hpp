#pragma once

#include <optional>

#include "model/pass.hpp"
#include "train/service.hpp"
#include "train/train.hpp"

namespace lgm {

struct PassRows {
  Shard training;
  std::optional<Shard> test;
  std::optional<Shard> for_prior;  ///< Those that --certifiable splits off.
};

/// Evaluations of one q that all the rows share.
class Passes final : public Service {
 public:
  using Begin = std::function<Pass(const Request&)>;
  using Derive = std::function<Record(const Vector& theta)>;
  Passes(Cluster& cluster, Begin begin, std::uint64_t seed, const PassRows& rows, const LegSettings& leg,
         Derive derive = {});

  /// For the root, inside `drive`.
  [[nodiscard]] Evaluator evaluator();
  [[nodiscard]] const PassRows& rows() const { return rows_; }
  /// An estimate of one pass over all the training rows, from the latest one with gradients.
  [[nodiscard]] double seconds_per_pass() const { return seconds_per_pass_; }

 private:
  void serve(std::string_view request) override { take_part(Request::unpack(request)); }
  Evaluation take_part(const Request& request);

  Begin begin_;
  Derive derive_;
  Vector announced_theta_;
  std::uint64_t seed_;
  const PassRows& rows_;
  const LegSettings& leg_;
  double seconds_per_pass_ = 0;
};

}  // namespace lgm
