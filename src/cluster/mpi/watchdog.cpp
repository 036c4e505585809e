#include "cluster/mpi/watchdog.hpp"

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <csignal>
#include <fstream>
#include <list>
#include <mutex>
#include <thread>

namespace lgm {
namespace {

// A heartbeat carries a Stop::Urgency, or one of these two values if it is the sender's last.
constexpr int kGoodbye = -1;
constexpr int kJobIsLost = -2;
constexpr double kBeatSeconds = 0.25;

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow a request from one call to the next.
/// The heartbeats to and from one neighbouring rank. No call blocks, since the other side may be frozen.
class Neighbour {
 public:
  Neighbour(MPI_Comm ranks, int other) : rank(other), ranks_(ranks) {
    std::array<char, MPI_MAX_PROCESSOR_NAME> own{};
    int length = 0;
    MPI_Get_processor_name(own.data(), &length);
    MPI_Sendrecv_replace(own.data(), own.size(), MPI_CHAR, rank, 1, rank, 1, ranks_, MPI_STATUS_IGNORE);
    host = own.data();
    MPI_Irecv(&heard_, 1, MPI_INT, rank, 0, ranks_, &receiving_);
  }

  void listen(Stop& stop) {
    while (!has_left_ && is_done(receiving_)) {
      silence = 0;
      has_left_ = heard_ < 0;
      if (has_left_) return;
      stop.ask(static_cast<Stop::Urgency>(heard_));
      MPI_Irecv(&heard_, 1, MPI_INT, rank, 0, ranks_, &receiving_);
    }
  }

  void tell(int beat) {
    if (!is_done(sending_) || said_ < 0 || (beat == said_ && since_said_.seconds() < kBeatSeconds)) return;
    said_ = beat;
    since_said_ = {};
    MPI_Isend(&said_, 1, MPI_INT, rank, 0, ranks_, &sending_);
  }

  [[nodiscard]] bool has_left() const { return has_left_; }
  [[nodiscard]] bool has_given_up() const { return has_left_ && heard_ == kJobIsLost; }
  [[nodiscard]] bool has_parted() { return has_left_ && said_ == kGoodbye && is_done(sending_); }

  int rank;
  std::string host;
  double silence = 0;

 private:
  static bool is_done(MPI_Request& request) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  MPI_Comm ranks_;
  MPI_Request receiving_ = MPI_REQUEST_NULL;
  MPI_Request sending_ = MPI_REQUEST_NULL;
  int heard_ = Stop::kNone;
  int said_ = Stop::kNone;
  bool has_left_ = false;
  Stopwatch since_said_;
};
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

bool spans_hosts(MPI_Comm ranks, int size) {
  MPI_Comm host = MPI_COMM_NULL;
  int on_host = 0;
  MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &on_host);
  MPI_Comm_free(&host);
  return on_host < size;
}

/// Open MPI's mpirun would wait a quarter of an hour for a lost host to confirm the end of its ranks. A first SIGTERM
/// has it end those that it can reach, and a second has it leave.
void dismiss_mpirun() {
  const pid_t parent = getppid();
  std::string name;
  std::ifstream("/proc/" + std::to_string(parent) + "/comm") >> name;
  if (!name.starts_with("mpirun") && !name.starts_with("mpiexec") && name != "orterun" && name != "prterun") return;
  std::signal(SIGTERM, SIG_IGN);
  for (int count = 0; count < 2 && getppid() == parent; ++count) {
    std::this_thread::sleep_for(std::chrono::milliseconds(400));  // For the messages of other ranks to arrive.
    kill(parent, SIGTERM);
  }
}

}  // namespace

class Watchdog::Thread {
 public:
  Thread(Stop& stop, double timeout, Alarm alarm) : stop_(stop), timeout_(timeout), alarm_(std::move(alarm)) {
    int rank = 0;
    int size = 1;
    MPI_Comm_dup(MPI_COMM_WORLD, &ranks_);
    MPI_Comm_rank(ranks_, &rank);
    MPI_Comm_size(ranks_, &size);
    dismisses_launcher_ = spans_hosts(ranks_, size) && rank == 0;
    if (rank > 0) neighbours_.emplace_back(ranks_, (rank - 1) / 2);
    for (const int child : {2 * rank + 1, 2 * rank + 2}) {
      if (child < size) neighbours_.emplace_back(ranks_, child);
    }
    thread_ = std::thread([this] { watch(); });
  }

  ~Thread() {
    {
      const std::scoped_lock lock(mutex_);
      is_leaving_ = true;
    }
    wake_.notify_one();
    thread_.join();
    MPI_Comm_free(&ranks_);
  }
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

 private:
  void watch() {
    using std::chrono::milliseconds;
    std::unique_lock lock(mutex_);
    while (!std::ranges::all_of(neighbours_, &Neighbour::has_parted)) {
      const Stopwatch tick;
      wake_.wait_for(lock, is_leaving_ ? milliseconds(1) : milliseconds(50));
      // A long tick means that this rank was suspended itself, as by Ctrl-Z or the scheduler.
      const double passed = std::min(tick.seconds(), kBeatSeconds);
      for (Neighbour& neighbour : neighbours_) {
        neighbour.silence += passed;
        neighbour.listen(stop_);
        neighbour.tell(is_leaving_ ? kGoodbye : stop_.urgency());
        const bool is_silent = neighbour.silence > timeout_ && !neighbour.has_left();
        if (is_silent) alarm_(neighbour.rank, neighbour.host);
        if (is_silent || neighbour.has_given_up()) end_job();
      }
    }
  }

  /// Tells the neighbours that the job is lost, and exits. MPI_Abort, or the launcher, could wait for the lost host.
  [[noreturn]] void end_job() {
    for (int round = 0; round < 3; ++round) {
      for (Neighbour& neighbour : neighbours_) neighbour.tell(kJobIsLost);
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    if (dismisses_launcher_) dismiss_mpirun();
    std::_Exit(EXIT_FAILURE);
  }

  Stop& stop_;
  double timeout_;
  Alarm alarm_;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  std::list<Neighbour> neighbours_;  ///< A list, since pending requests point into its elements.
  std::mutex mutex_;
  std::condition_variable wake_;
  bool is_leaving_ = false;
  bool dismisses_launcher_ = false;
  std::thread thread_;
};

bool Watchdog::is_possible() {
  int provided = 0;
  MPI_Query_thread(&provided);
  return provided == MPI_THREAD_MULTIPLE;
}

Watchdog::Watchdog(Stop& stop, double timeout, Alarm alarm)
    : thread_(std::make_unique<Thread>(stop, timeout, std::move(alarm))) {}

Watchdog::~Watchdog() = default;

}  // namespace lgm
