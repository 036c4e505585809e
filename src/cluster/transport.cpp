#include "cluster/transport.hpp"

#include <algorithm>
#include <stdexcept>

namespace lgm {
namespace {

class SerialTransport final : public Transport {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  int ranks_on_this_machine() override { return 1; }

  // The values of the only rank are the result already.
  void barrier() override {}
  void broadcast(std::span<char> /*bytes*/, int /*from*/) override {}
  void reduce(Reduction /*how*/, void* /*values*/, Index /*count*/, bool /*is_for_root*/) override {}

  Strings gather_all(const std::string& bytes, const std::vector<Index>& /*sizes*/, const Ready& when_ready) override {
    when_ready();
    return {bytes};
  }

  void send_to_root(const std::string& /*bytes*/) override { throw std::logic_error("there is no other rank"); }
  void receive(std::string& /*bytes*/, int /*from*/) override { throw std::logic_error("there is no other rank"); }
  void exchange_counts(Traffic& traffic) override { traffic.received = traffic.sent; }

  void exchange(const Traffic& traffic, Index bytes_each, const void* sent, void* received,
                const Ready& when_ready) override {
    when_ready();
    std::copy_n(static_cast<const char*>(sent), traffic.sent[0] * bytes_each, static_cast<char*>(received));
  }
};

}  // namespace

std::unique_ptr<Transport> serial_transport() { return std::make_unique<SerialTransport>(); }

}  // namespace lgm
