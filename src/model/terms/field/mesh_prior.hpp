// Finite elements for the field's equation (Lindgren, Rue and Lindstrom 2011). With the lumped mass C, the stiffness G
// in the metric of H, and K_r = kappa_r^2 C + G,
//
//   Q = tau K_1 C^-1 K_2 = tau (kappa^4 C + 2 c kappa^2 G + G C^-1 G).
//
// Lengths are in units of the finest cells.
#pragma once

#include "model/terms/field/mesh.hpp"
#include "model/terms/prior.hpp"

namespace lgm {

struct MeshOperators {
  Mesh::Elements elements;
  Index parts;    ///< How many of the stiffness matrices G has. Only a field with axes needs the third.
  double aspect;  ///< The cells of a raster need not be square.
  Matrix points;  ///< Those of the nodes.
};

/// It has no theta yet. No prediction needs the operators, so they are made when they are first used.
Prior mesh_prior(Index nodes, std::function<MeshOperators()> make_operators);

/// Those of such a prior: C, the parts of G, and the products of each two parts.
inline Index count_mesh_penalties(Index parts) { return 1 + parts + triangle_size(parts); }

}  // namespace lgm
