// What code that was compiled for glibc 2.36 expects, and 2.28 lacks.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

char __libc_single_threaded = 0;

pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }

// Only LLVM's statistics use it.
struct mallinfo2 mallinfo2(void) { return (struct mallinfo2){0}; }

static int64_t nanoseconds(struct timespec time) { return time.tv_nsec + time.tv_sec * 1000000000; }

// The same deadline on the wall clock. A wait may end early, so none lasts long, which
// keeps a distant deadline from overflowing.
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const struct timespec* deadline) {
  struct timespec now;
  struct timespec wall;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  const int is_distant = deadline->tv_sec > now.tv_sec + 1;
  const int64_t left = is_distant ? 1000000000 : nanoseconds(*deadline) - nanoseconds(now);
  const int64_t end = nanoseconds(wall) + (left > 0 ? left : 0);
  const struct timespec until = {end / 1000000000, end % 1000000000};
  const int status = pthread_cond_timedwait(condition, mutex, &until);
  return is_distant ? 0 : status;
}
