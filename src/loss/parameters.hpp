// What the options and the columns make of a likelihood.
#pragma once

#include "core/point.hpp"
#include "data/schema.hpp"
#include "loss/nested.hpp"

namespace lgm {

/// A named quantity in the data's own units.
struct Hyperparameter {
  std::string name;
  double value;
};

/// One entry of theta, with its start and its bounds in the units that the likelihood sees.
struct ObservationParameter : LikelihoodParameter {
  bool is_by_row = false;  ///< Whether each row gives the whole of it, so that this entry only converts the units.
  bool is_fixed = false;
  double usual = 0;  ///< Its unbounded start, had it not been by row.
};

/// The likelihood's own parameters, and those of its classes. `noise_floor` is a share of the target's variance.
std::vector<ObservationParameter> likelihood_parameters(const Spec& spec, const Schema& schema, double noise_floor = 0);

/// The latent functions that --formula-scale and --formula-zero add.
std::vector<ParameterFunction> parameter_functions(const Spec& spec);
Index function_count(const Spec& spec, const Schema& schema);

/// The rough variance of what a real-valued likelihood sees; 1 for any other. It sets the scale of starts and bounds.
double variance_of_z(const Spec& spec, const Schema& schema);

/// The target's column as far as the options decide it, for choose_columns.
Column target_column(const Spec& spec);

/// As in "low|high", for the cut between the classes j and j + 1.
std::string cut_name(const Column& target, Index j);

UsedClasses used_classes(const Column& target);

/// A precision weight multiplies a row's first parameter by the weight to this power.
double power_of_precision(const LikelihoodKind& kind);
/// What the mean precision weight adds to the logarithm of that parameter.
double typical_precision_shift(const Spec& spec, const Schema& schema);

}  // namespace lgm
