#pragma once

#include "model/latent.hpp"
#include "model/pass.hpp"

namespace lgm {

/// A latent function and an observation model. Its theta is the observation's parameters, then the latent's.
class Model {
 public:
  Model(Options options, Schema schema, const Record& structure);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  /// The global rows that `set_up` wants to see.
  static std::vector<Index> rows_to_sample(const Options& options, Index rows);
  /// How many `set_up` will give it, at little cost. It is 0 if only a file of inducing inputs can tell.
  static Index count_weights(const Options& options, const Schema& schema, const Rows& sample);
  static Setup set_up(const Options& options, const Schema& schema, const Rows& sample);

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] const Latent& latent() const { return *latent_; }
  [[nodiscard]] Observation observation(const Point& point) const;
  /// The point as the latent function sees it.
  [[nodiscard]] Point latent_point(Point point) const;

  [[nodiscard]] Freedom freedom(const Vector& theta, Objective objective) const;
  /// As Latent's, with those of the observation model.
  [[nodiscard]] Index numbers_from_data(const Vector& theta) const;
  [[nodiscard]] Point moved(const Point& point, const Vector& theta) const;

  [[nodiscard]] Record derived(const Vector& theta) const;
  [[nodiscard]] Pass begin(const Request& request) const;

  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(const Point& point) const;
  [[nodiscard]] std::optional<Coefficients> coefficients(const Point& point) const;

 private:
  [[nodiscard]] Vector latent_part(const Vector& theta) const;

  Options options_;
  Schema schema_;
  Index observation_size_;
  std::unique_ptr<Latent> latent_;
};

}  // namespace lgm
