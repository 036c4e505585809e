#include "predict/joint.hpp"

#include "cluster/memory.hpp"
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "model/terms/linear_predictor.hpp"
#include "predict/forecast.hpp"

namespace lgm {

JointPredictor::JointPredictor(const Model& model, const Point& point, const Schema& schema, Wanted wanted,
                               Columns anchors, const Shard& all)
    : schema_(model.schema()),
      wanted_(wanted),
      observation_(model.observation(point)),
      form_(model.latent().linear_form(model.latent_point(point), {wanted.groups})),
      all_(wanted.covariance ? all.stream.fetch(0, all.blocks.rows) : Columns()) {
  if (wanted.covariance && model.spec().is_categorical())
    refuse_option("latent-covariance", "is that of one latent function, and a softmax has several. Use --draws.");
  if (wanted.draws > 0) {
    const Index each_draw =
        3 * model.latent().size() + (form_.functions + 1) * (anchors.rows + 4 * wanted.rows_at_once);
    memory_budget().require(8.0 * static_cast<double>(wanted.draws * each_draw), "drawing from q",
                            "Ask for fewer --draws.");
    for (const std::string& prefix : function_prefixes(observation_, schema_, form_.functions))
      matrices_.push_back({prefix + "latent_draws", "draw", wanted.draws});
    matrices_.push_back({"target_draws", "draw", wanted.draws});
    for (Index k = 0; const auto& block : form_.blocks)
      weights_.push_back(block->draws(normals(Purpose::weight_draws, k++)));
    if (anchors.rows > 0) fill_gaps(schema, anchors);
    for (Index r = 0; anchors.rows > 0 && r < std::ssize(form_.residuals); ++r)
      anchored_.push_back(anchored(r, anchors));
  }
  if (wanted.covariance) matrices_.push_back({"latent_covariance", "row2", all_.rows});
  if (all_.rows > 0) gaps_of_all_ = fill_gaps(schema, all_);
  if (form_.unseen) prepare_unseen(schema, all);
}

void JointPredictor::prepare_unseen(const Schema& schema, const Shard& all) {
  constexpr Index kRowsAtATime = 4096;
  constexpr Index kMostNormalsAtATime = 1 << 22;
  constexpr double kFirstOwnGroup = 0x1p51;  // Beyond the code of any name.
  Columns open{0, std::vector<std::vector<double>>(schema.columns.size())};
  for (Index first = 0; first < all.blocks.rows; first += kRowsAtATime) {
    Columns rows = all.stream.fetch(first, std::min(kRowsAtATime, all.blocks.rows - first));
    rows.ids.clear();
    // Under --groups new, a row that names no group has one of its own.
    for (Index c = 0; c < schema.width(); ++c) {
      for (Index i = 0; schema.columns[c].random && schema.columns[c].is_optional && i < rows.rows; ++i) {
        if (std::isnan(rows.dense[c][i])) rows.dense[c][i] = kFirstOwnGroup + static_cast<double>(first + i);
      }
    }
    const Gaps gaps = fill_gaps(schema, rows);
    const std::vector<Design> found = form_.designs(Rows(rows));
    for (Index i = 0; i < rows.rows; ++i) {
      if (gaps.input[i] || std::ranges::none_of(found, [i](const Design& each) { return each.unseen(i, 0) > 0; }))
        continue;
      open.append(rows, i, 1);
      unseen_rows_.push_back(first + i);
    }
    memory_budget().require(
        8.0 * static_cast<double>(open.rows * (form_.functions * wanted_.draws + 3 * schema.width())),
        "drawing the rows of new groups, times and sites jointly",
        "Ask for fewer --draws, or for fewer series at once.");
  }
  for (Index k = 0; open.rows > 0 && k < form_.functions; ++k) {
    const JointNormal joint = form_.unseen(Rows(open), k, false);
    if (wanted_.covariance && k == 0) unseen_covariance_ = joint.covariance();
    Matrix& draws = unseen_draws_.emplace_back(wanted_.draws, open.rows);
    const Random random(wanted_.seed, Purpose::unseen_draws);
    const Index step = std::max<Index>(kMostNormalsAtATime / std::max(joint.normals, open.rows), 1);
    for (Index first = 0; first < draws.rows(); first += step) {
      const Index count = std::min(step, draws.rows() - first);
      draws.middleRows(first, count) = joint.colored(Matrix::NullaryExpr(
          count, joint.normals, [&](Index draw, Index j) { return random.normal(j, (k << 32) + first + draw); }));
    }
  }
}

Index JointPredictor::place_of_unseen(Index row) const {
  const auto found = std::ranges::lower_bound(unseen_rows_, row);
  return found != unseen_rows_.end() && *found == row ? found - unseen_rows_.begin() : -1;
}

Index JointPredictor::width() const {
  Index sum = 0;
  for (const PredictedMatrix& each : matrices_) sum += each.size;
  return sum;
}

Normals JointPredictor::normals(Purpose purpose, Index stream) const {
  return [random = Random(wanted_.seed, purpose), draws = wanted_.draws, stream](Index first, Index count) -> Matrix {
    return Matrix::NullaryExpr(draws, count,
                               [&](Index draw, Index j) { return random.normal(first + j, (stream << 32) + draw); });
  };
}

JointPredictor::Anchored JointPredictor::anchored(Index number, const Columns& anchors) const {
  const ResidualProcess& process = form_.residuals[number].second;
  Anchored out{process.inputs(Rows(anchors))};
  out.features = process.features(out.inputs);
  const Matrix covariance = process.covariance(out.inputs, out.inputs);
  // What the jitter takes from the joint part of a row's variance goes to its independent part.
  double jitter = 1e-9 * covariance.diagonal().cwiseAbs().maxCoeff() +
                  1e-14 * process.kernel->total_variance(entries(process.parameters));
  for (; out.inverse.size() == 0; jitter *= 100) {
    if (!std::isfinite(jitter)) throw std::runtime_error("the kernel is not finite at these rows.");
    if (auto lower = cholesky(covariance + jitter * Matrix::Identity(anchors.rows, anchors.rows)))
      out.inverse = invert_lower(std::move(*lower));
  }
  for (Index k = 0; k < form_.functions; ++k)
    out.normals.push_back(normals(Purpose::anchor_draws, number * form_.functions + k)(0, anchors.rows));
  return out;
}

std::vector<Matrix> JointPredictor::latent_draws(const Rows& rows, const std::vector<Design>& found) const {
  const bool is_independent = weights_.size() > 1;
  std::vector<Matrix> latent(form_.functions);
  for (Index k = 0; k < form_.functions; ++k)
    latent[k] = found[is_independent ? 0 : k].times(weights_[is_independent ? k : 0]);
  latent[0].array() += form_.constant;
  Matrix rest = Matrix::Zero(rows.count(), form_.functions);
  for (std::size_t r = 0; r < anchored_.size(); ++r) {
    const auto& [function, process] = form_.residuals[r];
    const Anchored& anchors = anchored_[r];
    const Matrix x = process.inputs(rows);
    const Matrix features = process.features(x);
    const Matrix gram = process.gram(x, anchors.inputs);
    Matrix loadings = gram.leftCols(anchors.inputs.rows()) - outer_product(features, anchors.features);
    multiply_triangular(Side::right, anchors.inverse, Triangle::lower, Op::transposed, loadings);
    for (Index k = 0; k < form_.functions; ++k) {
      if (!is_independent && k != function) continue;
      rest.col(k) +=
          (gram.rightCols<1>() - features.rowwise().squaredNorm() - loadings.rowwise().squaredNorm()).cwiseMax(0);
      multiply(loadings, Op::plain, anchors.normals[k], Op::transposed, latent[k], 1);
    }
  }
  for (Index k = 0; k < form_.functions; ++k) {
    for (Index i = 0; i < rows.count(); ++i) {
      if (const Index place = place_of_unseen(rows.global_number(i)); place >= 0)
        latent[k].row(i) += unseen_draws_[k].col(place);
    }
    const Vector sds =
        (form_.unseen ? Vector(rest.col(k)) : rest.col(k) + found[is_independent ? 0 : k].unseen).cwiseSqrt();
    if (!sds.isZero(0))
      latent[k] +=
          sds.asDiagonal() * normals(Purpose::row_draws, k + 1)(rows.global_number(0), rows.count()).transpose();
  }
  return latent;
}

void JointPredictor::write_draws(const Rows& rows, const std::vector<Matrix>& latent, Matrix& out) const {
  const Random random(wanted_.seed, Purpose::row_draws);
  const Index draws = wanted_.draws;
  Forecaster forecaster(observation_, schema_);
  Matrix f(rows.count(), form_.functions);
  for (Index draw = 0; draw < draws; ++draw) {
    for (Index k = 0; k < f.cols(); ++k) f.col(k) = latent[k].col(draw);
    forecaster.each_row_at(rows, f, [&](Index i, const Forecast& forecast) {
      for (Index k = 0; k < f.cols(); ++k)
        out(i, k * draws + draw) = forecast.distribution ? forecast.functions[k].mean : f(i, k);
      double level = random.uniform(rows.global_number(i), draw);
      Index drawn = 0;
      for (; drawn + 1 < forecast.probabilities.size() && level > forecast.probabilities[drawn]; ++drawn)
        level -= forecast.probabilities[drawn];
      out(i, f.cols() * draws + draw) = forecast.probabilities.size() > 0
                                            ? static_cast<double>(drawn)
                                            : observation_.warp().inverse(forecast.distribution().quantile(level));
    });
  }
}

Matrix JointPredictor::covariance(const Rows& rows, const Design& found) const {
  const Posterior& q = *form_.blocks[0];
  Matrix out = form_.design(Rows(all_), 0).times(q.solve(found.as_matrix(q.mean.size()))).transpose();
  for (const auto& [function, process] : form_.residuals) {
    if (function == 0) out += process.covariance(process.inputs(rows), process.inputs(Rows(all_)));
  }
  if (!form_.unseen) out.middleCols(rows.global_number(0), rows.count()).diagonal() += found.unseen;
  for (Index i = 0; i < rows.count(); ++i) {
    if (const Index place = place_of_unseen(rows.global_number(i)); place >= 0)
      out(i, unseen_rows_) += unseen_covariance_.row(place);
  }
  for (Index j = 0; j < all_.rows; ++j) {
    if (gaps_of_all_.input[j]) out.col(j).setConstant(kNaN);
  }
  return square(observation_.warp().latent(0, 1).sd) * out;
}

Matrix JointPredictor::predict(const Rows& rows, const std::function<bool(Index)>& lacks_input) const {
  const std::vector<Design> found = form_.designs(rows);
  Matrix out(rows.count(), width());
  if (wanted_.draws > 0) write_draws(rows, latent_draws(rows, found), out);
  if (wanted_.covariance) out.rightCols(all_.rows) = covariance(rows, found[0]);
  for (Index i = 0; i < rows.count(); ++i) {
    if (lacks_input(i)) out.row(i).setConstant(kNaN);
  }
  return out;
}

}  // namespace lgm
