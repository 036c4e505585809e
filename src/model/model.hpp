#pragma once

#include "core/layout.hpp"
#include "model/latent.hpp"
#include "model/pass.hpp"

namespace lgm {

/// A latent function and an observation model. Its theta is the observation's parameters, then the latent's.
class Model {
 public:
  Model(Spec spec, Schema schema, const Record& structure);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  /// Makes the latent function anew, as a GP does when it gains inducing inputs. No pass may be under way.
  void restructure(const Record& structure);

  [[nodiscard]] const Spec& spec() const { return spec_; }
  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] const Latent& latent() const { return *latent_; }
  [[nodiscard]] Observation observation(const Point& point) const;
  /// How many entries of theta are the observation's.
  [[nodiscard]] Index observation_size() const { return observation_part_.size; }
  /// The point as the latent function sees it.
  [[nodiscard]] Point latent_point(Point point) const;
  /// The same posterior as a dense q of whitened weights, if it is sparse.
  [[nodiscard]] Point dense_point(const Point& point) const;

  [[nodiscard]] ParameterBounds bounds(const Vector& theta, Objective objective) const;
  /// The penalty and the revivals are as in Latent. No revival moves a fixed entry, or leaves the bounds.
  double theta_penalty(const Vector& theta, Vector& gradient) const;
  [[nodiscard]] std::vector<Vector> revivals(const Vector& theta) const;
  /// Latent::numbers_from_data, plus the count for the observation model.
  [[nodiscard]] Index numbers_from_data(const Vector& theta) const;
  [[nodiscard]] Point transport(Point point, const Vector& theta) const;

  /// Prepares one pass: the task that sums a block's losses and gradients, and the function that finishes the totals.
  [[nodiscard]] Pass begin(const Request& request) const;

  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(const Point& point) const;
  /// Latent::warnings, and those on the bounds of the likelihood's parameters.
  [[nodiscard]] Strings warnings(const Point& point) const;

 private:
  [[nodiscard]] Vector latent_part(const Vector& theta) const;

  Spec spec_;
  Schema schema_;
  Part observation_part_;  ///< The rest of theta is the latent function's.
  std::unique_ptr<Latent> latent_;
};

}  // namespace lgm
