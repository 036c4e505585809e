#pragma once

#include "core/random.hpp"
#include "data/shard.hpp"
#include "model/linear_form.hpp"
#include "model/model.hpp"
#include "model/terms/linear_predictor.hpp"
#include "predict/gaps.hpp"

namespace lgm {

/// A matrix among the predictions. Each row of the data has `size` values of it, along `dimension`.
struct PredictedMatrix {
  std::string name;
  std::string dimension;
  Index size;
};

/// Draws and covariances that are joint over the rows. A row's values depend only on the seed, the anchors and its
/// number, so blocks of rows can be predicted anywhere and in any order.
///
/// A GP's residual process is drawn exactly at the anchors. Any other row gets its mean given those, and the rest of
/// its variance independently. What no weight of a GLM carries is drawn at all the rows that have any, beforehand.
class JointPredictor {
 public:
  static constexpr Index kMostAnchors = 2000;
  static constexpr Index kMostCovarianceRows = 5000;

  struct Wanted {
    Index draws = 0;
    std::uint64_t seed = 0;
    bool covariance = false;
    Groups groups = Groups::fitted;
    Index rows_at_once = 0;  ///< How many rows have their draws in memory together.
  };

  /// `model` must outlast it. `anchors` are some of the rows, and `all` streams all of them.
  /// They were read by `schema`.
  JointPredictor(const Model& model, const Point& point, const Schema& schema, Wanted wanted, Columns anchors,
                 const Shard& all);

  [[nodiscard]] const std::vector<PredictedMatrix>& matrices() const { return matrices_; }
  [[nodiscard]] Index width() const;
  /// The matrices side by side. `lacks_input` says of each row whether it has no prediction.
  [[nodiscard]] Matrix predict(const Rows& rows, const std::function<bool(Index)>& lacks_input) const;

 private:
  struct Anchored {
    Matrix inputs;
    Matrix features;
    Matrix inverse;               ///< That of the lower factor of the residual's covariance at the anchors.
    std::vector<Matrix> normals;  ///< For each function, with a row for each draw.
  };

  /// Finds the rows that have an effect without a weight, and their draws or covariance.
  void prepare_unseen(const Schema& schema, const Shard& all);
  /// The place of a row among those, or -1.
  [[nodiscard]] Index place_of_unseen(Index row) const;
  [[nodiscard]] Normals normals(Purpose purpose, Index stream) const;
  [[nodiscard]] Anchored anchored(Index number, const Columns& anchors) const;
  /// For each function, with a column for each draw.
  [[nodiscard]] std::vector<Matrix> latent_draws(const Rows& rows, const std::vector<Design>& found) const;
  void write_draws(const Rows& rows, const std::vector<Matrix>& latent, Matrix& out) const;
  [[nodiscard]] Matrix covariance(const Rows& rows, const Design& found) const;

  const Schema& schema_;
  Wanted wanted_;
  Observation observation_;
  LinearForm form_;
  std::vector<PredictedMatrix> matrices_;
  std::vector<Matrix> weights_;  ///< The draws of each block.
  std::vector<Anchored> anchored_;
  Columns all_;
  Gaps gaps_of_all_;
  std::vector<Index> unseen_rows_;
  std::vector<Matrix> unseen_draws_;  ///< For each function, with a column for each of those rows.
  Matrix unseen_covariance_;
};

}  // namespace lgm
