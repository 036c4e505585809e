#include <numeric>
#include <set>

#include "core/decay.hpp"
#include "core/exact_sum.hpp"
#include "core/linalg.hpp"
#include "core/random.hpp"
#include "data/csv_writer.hpp"
#include "data/text/fields.hpp"
#include "property.hpp"
#include "train/data/row_sets.hpp"

namespace lgm {
namespace {

double of_any_size() { return uniform(-1, 1) * std::exp(uniform(-150, 150)); }

TEST(ExactSum, OrderAndGroupingChangeNoBit) {
  for_all([] {
    std::vector<double> terms(between(1, 60));
    std::ranges::generate(terms, of_any_size);
    ExactSum in_order;
    for (const double term : terms) in_order.add(term);
    std::vector<ExactSum> groups(between(1, 7));
    for (auto term = terms.rbegin(); term != terms.rend(); ++term)
      groups[between(0, std::ssize(groups) - 1)].add(*term);
    ExactSum merged;
    for (const ExactSum& group : groups) merged.merge(group);
    RC_ASSERT(merged.value() == in_order.value());
    const auto plain = static_cast<double>(std::accumulate(terms.begin(), terms.end(), 0.0L));
    RC_ASSERT(std::abs(in_order.value() - plain) <= 1e-15 * as_vector(terms).cwiseAbs().sum());
  });
}

TEST(ExactSum, VectorLoopsGiveTheBitsOfSingleSums) {
  for_all([] {
    std::vector<ExactSum> together(between(1, 40));
    std::vector<ExactSum> alone = together;
    std::vector<double> terms(together.size());
    for (int round = 0; round < 4; ++round) {
      std::ranges::generate(terms, of_any_size);
      std::vector<ExactSum> part(terms.size());
      add_each(part, terms);
      merge_each(together, part);
      for (std::size_t i = 0; i < terms.size(); ++i) alone[i].add(terms[i]);
    }
    for (std::size_t i = 0; i < terms.size(); ++i) RC_ASSERT(values_of(together)[i] == alone[i].value());
  });
}

TEST(Decay, IsTheExponentialToAFewUlp) {
  for_all([] {
    const double x = uniform(-1, 1) * (between(0, 1) == 0 ? 1 : 700);
    RC_ASSERT(std::abs(decay(x) / std::exp(-x) - 1) < 7e-16);
    const auto single = static_cast<float>(x / 9);
    RC_ASSERT(std::abs(decay(single) / std::exp(-double{single}) - 1) < 3e-7);
  });
}

TEST(Triangles, InversesAndPartialProductsAgreeWithWholeOnes) {
  for_all([] {
    const Index order = between(1, 150);
    const Matrix any = Matrix::Random(order, order);
    const Matrix upper = any.triangularView<Eigen::Upper>();
    const Matrix lower = upper.transpose() / order + 2 * Matrix::Identity(order, order);
    RC_ASSERT(product(lower, invert_lower(lower)).isIdentity(1e-13));
    RC_ASSERT(outer_square(upper).isApprox(outer_product(upper, upper)));
    const auto error = [&](Op op, Triangle wanted, Matrix b) -> Matrix {
      const Matrix whole = op == Op::plain ? product(lower, b) : inner_product(lower, b);
      multiply_into_triangle(lower, op, wanted, b);
      return b - whole;
    };
    RC_ASSERT(Matrix(error(Op::plain, Triangle::upper, any).triangularView<Eigen::Upper>()).isZero());
    RC_ASSERT(Matrix(error(Op::transposed, Triangle::lower, any).triangularView<Eigen::Lower>()).isZero());
    RC_ASSERT(error(Op::transposed, Triangle::upper, upper).isZero());
  });
}

TEST(Requests, SendOnlyTheTriangleOfARoot) {
  const Matrix root = Matrix::Random(100, 100).triangularView<Eigen::Upper>();
  const std::string bytes = pack(Request{{}, {CovarianceForm::full, Vector::Ones(100), root}});
  EXPECT_LT(bytes.size(), 0.55 * sizeof(double) * root.size());
  EXPECT_EQ(unpack<Request>(bytes).point.cov_factor, root);
}

TEST(ExactSum, KeepsWhatCancellationLoses) {
  ExactSum sum;
  for (const double term : {1e17, 3.0, -1e17}) sum.add(term);
  EXPECT_EQ(sum.value(), 3);
  sum.add(kInfinity);
  EXPECT_TRUE(std::isnan(sum.value()));
}

TEST(Random, PermutedIsAPermutation) {
  for_all([] {
    const Index count = between(1, 300);
    const Random random(between(0, 99), Purpose::shuffle);
    std::set<Index> seen;
    for (Index i = 0; i < count; ++i) seen.insert(random.permuted(i, count));
    RC_ASSERT(std::ssize(seen) == count && *seen.begin() == 0 && *seen.rbegin() == count - 1);
  });
}

TEST(Blocks, EveryBlockHasOneOwner) {
  for_all([] {
    const Blocks blocks = Blocks::for_rows(between(1, 100'000));
    const auto ranks = static_cast<int>(between(1, 300));
    const Index block = between(0, blocks.count() - 1);
    const int owner = blocks.owner(block, ranks);
    RC_ASSERT(blocks.first_block(owner, ranks) <= block && block < blocks.first_block(owner + 1, ranks));
  });
}

TEST(RowSets, FittingAndValidationSplitTheRowsAndBatchesKeepToTheirSet) {
  for_all([] {
    const Blocks blocks = Blocks::for_rows(between(320, 400'000));
    const Selection validation = select_blocks(blocks, RowSet::validation, {}, 0);
    const Selection fitting = select_blocks(blocks, RowSet::fitting, {}, 0);
    std::set<Index> all(fitting.blocks.begin(), fitting.blocks.end());
    for (const Index block : select_blocks(blocks, RowSet::fitting, {between(1, 5000), between(0, 999)}, 0).blocks) {
      RC_ASSERT(all.contains(block));
    }
    all.insert(validation.blocks.begin(), validation.blocks.end());
    RC_ASSERT(std::ssize(all) == blocks.count() && validation.rows > 0 &&
              validation.rows + fitting.rows == blocks.rows);
  });
}

TEST(Random, IsPhiloxAsNumPyHasIt) {
  EXPECT_EQ(Random(0, Purpose::shuffle).bits(1), 0x2f4ba6408e4d89bU);
  EXPECT_EQ(Random(12345, Purpose::batches).bits(77, 5), 0x8b67c7402184cc94U);
}

TEST(Csv, NumbersReadBackToTheSameBits) {
  for_all([] {
    const double value = of_any_size();
    std::string line = csv_lines(Matrix::Constant(1, 1, value));
    line.pop_back();
    RC_ASSERT(parse_number(line) == std::optional(value));
  });
}

TEST(Spectrum, IsTheSameWithoutTheLongWorkspace) {
  const Matrix a = outer_square(Matrix::Random(40, 40));
  const Spectrum found = symmetric_spectrum(a, 0);
  EXPECT_TRUE(found.values.isApprox(symmetric_spectrum(a).values, 1e-12));
  EXPECT_TRUE(found.with_values(found.values).isApprox(a, 1e-12));
}

}  // namespace
}  // namespace lgm
