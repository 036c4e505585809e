#include "core/child_process.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <new>

#include "core/stop.hpp"

namespace lgm {

std::vector<Index> indices_from_child(Index count, const std::function<void(std::span<Index>)>& fill) {
  // The last entry says that the child has finished, since a host that ignores SIGCHLD loses the exit status.
  const std::size_t bytes = (count + 1) * sizeof(Index);
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<void> mapping(memory, [bytes](void* start) { ::munmap(start, bytes); });
  const std::span<Index> shared(static_cast<Index*>(memory), count + 1);

  // The child blocks every signal, because the parent answers those that reach the whole process group.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      fill(shared.first(count));
      shared.back() = 1;
    } catch (...) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (child < 0) throw std::bad_alloc();

  while (::waitpid(child, nullptr, WNOHANG) == 0) {
    if (InterruptibleScope::is_overdue(InterruptibleScope::current())) {
      ::kill(child, SIGKILL);
      ::waitpid(child, nullptr, 0);
      throw Interrupted();
    }
    ::poll(nullptr, 0, 1);
  }
  if (shared.back() == 0) throw std::bad_alloc();
  return {shared.begin(), shared.end() - 1};
}

}  // namespace lgm
