// Keeps libfaketime out of two places in the server where it does harm. clock.py preloads this ahead of libfaketime.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

int __select(int count, fd_set* reads, fd_set* writes, fd_set* errors, struct timeval* timeout);

// libfaketime gives the real time while its select() runs. PostgreSQL 15 starts background workers from a signal
// handler that interrupts select(), so they would have the real time for good.
int select(int count, fd_set* reads, fd_set* writes, fd_set* errors, struct timeval* timeout) {
  return __select(count, reads, writes, errors, timeout);
}

static int64_t microseconds(struct timeval time) { return time.tv_sec * INT64_C(1000000) + time.tv_usec; }

// The kernel blocks SIGALRM while its handler runs. Wherever the server itself blocks SIGALRM, it blocks SIGINT too.
static bool in_timer_handler(void) {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  return sigismember(&blocked, SIGALRM) && !sigismember(&blocked, SIGINT);
}

// The server reads the clock in its handler of SIGALRM. libfaketime would call fopen() there, and so corrupt the heap
// if the signal has interrupted malloc(). The handler therefore gets the real time plus the offset of the previous
// call.
int gettimeofday(struct timeval* now, void* zone) {
  static int (*fake_time)(struct timeval*, void*);
  static volatile int64_t offset;
  struct timeval real;
  syscall(SYS_gettimeofday, &real, NULL);
  if (in_timer_handler()) {
    const int64_t moved = microseconds(real) + offset;
    *now = (struct timeval){.tv_sec = moved / 1000000, .tv_usec = moved % 1000000};
    return 0;
  }
  if (fake_time == NULL) fake_time = dlsym(RTLD_NEXT, "gettimeofday");
  const int result = fake_time(now, zone);
  offset = microseconds(*now) - microseconds(real);
  return result;
}
