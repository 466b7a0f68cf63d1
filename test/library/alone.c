/* Two libraries in a program that has nothing else of graphjit. test_library.py makes them. */

#define _GNU_SOURCE
#include "counter.h"
#include "kinds.h"

#include "expect.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *count(void *instance) {
  int64_t total;
  for (int i = 0; i < 1000; ++i)
    EXPECT(counter_add(instance, 1, &total) == GJ_OK);
  return NULL;
}

static int64_t total_of(gj_instance *instance) {
  int64_t total = -1;
  EXPECT(counter_read(instance, "total", &total, sizeof total) == GJ_OK);
  return total;
}

/* Stops once it sees what the running call has published. */
static int has_published(void *instance) {
  int64_t total = 0;
  EXPECT(counter_write(instance, "total", &total, sizeof total) == GJ_VALUE_ERROR);
  return total_of(instance) > 0;
}

static void keep_line(void *kept, const char *line, int64_t length) {
  memcpy(kept, line, (size_t)length);
}

static void test_variables(gj_instance *first, gj_instance *second) {
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i)
    EXPECT(pthread_create(&threads[i], NULL, count, i < 2 ? first : second) == 0);
  for (int i = 0; i < 3; ++i)
    pthread_join(threads[i], NULL);
  EXPECT(total_of(first) == 2007 && total_of(second) == 1007);

  int64_t total = 0;
  REFUSED(counter, counter_add(second, -5000, &total), GJ_CHECK_FAILED, "test_library.py:");
  EXPECT(total_of(second) == -3993);
  REFUSED(counter, counter_read(first, "total", &total, 4), GJ_VALUE_ERROR, "has 8 bytes, not 4");
  REFUSED(counter, counter_read(first, "sum", &total, 8), GJ_VALUE_ERROR, "it has `total`");

  EXPECT(counter_write(first, "total", &total, sizeof total) == GJ_OK);
  counter_on_poll(first, has_published, first);
  REFUSED(counter, counter_spin(first), GJ_CANCELLED, "cancelled");
  EXPECT(total_of(first) > 0);
}

static int waits_for_two(void *barrier) {
  pthread_barrier_wait(barrier);
  pthread_barrier_wait(barrier);
  return 1;
}

static void *spin(void *instance) {
  EXPECT(counter_spin(instance) == GJ_CANCELLED);
  return NULL;
}

/* The child does not wait for the turn that another thread had. */
static void test_fork(gj_instance *instance) {
  pthread_t thread;
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, 2);
  counter_on_poll(instance, waits_for_two, &barrier);
  EXPECT(pthread_create(&thread, NULL, spin, instance) == 0);
  pthread_barrier_wait(&barrier);
  if (fork() == 0) {
    alarm(60);
    int64_t before = total_of(instance), total = 0;
    _exit(counter_add(instance, 1, &total) != GJ_OK || total != before + 1);
  }
  int status = -1;
  EXPECT(wait(&status) > 0 && status == 0);
  pthread_barrier_wait(&barrier);
  pthread_join(thread, NULL);
}

static void test_parameters(gj_instance *kinds) {
  /* More of each class than there are registers for. */
  double sum = 0;
  char line[32] = "";
  kinds_on_print(kinds, keep_line, line);
  EXPECT(kinds_scalars(kinds, true, -2, 200, -300, 0x4000, 7, -8, 9, 0.5f, 1, 2, 3, 4, 5, 6, 7,
                       8.25, &sum) == GJ_OK);
  EXPECT(sum == -54.25 && strcmp(line, "sum -54.25\n") == 0);

  int32_t x[] = {3, -1, 4, -1, 5}, y[] = {1, 1, 1, 1, 1}, *kept = x;
  int64_t shape[1];
  EXPECT(kinds_positive(kinds, 5, x, y, &kept, shape) == GJ_OK);
  EXPECT(shape[0] == 3 && kept[0] == 4 && kept[1] == 5 && kept[2] == 6);
  kinds_free(kept);
  EXPECT(kinds_positive(kinds, 0, NULL, NULL, &kept, NULL) == GJ_OK);
  kinds_free(kept);
  REFUSED(kinds, kinds_positive(kinds, -1, x, y, &kept, shape), GJ_VALUE_ERROR, "not int32[-1]");
  EXPECT(kept == NULL);
  REFUSED(kinds, kinds_positive(kinds, 5, NULL, y, &kept, shape), GJ_VALUE_ERROR, "`x` is null");
  REFUSED(kinds, kinds_positive(kinds, INT64_MAX, x, y, &kept, shape), GJ_VALUE_ERROR, "overflows");

  int64_t five = 5, four = 4;
  gj_tensor inputs[] = {{x, &five, 1, GJ_INT32}, {y, &four, 1, GJ_INT32}};
  gj_tensor result = {NULL, shape, 1, GJ_INT32};
  REFUSED(kinds, kinds_call(kinds, "positive", inputs, 2, &result, 1), GJ_VALUE_ERROR,
          "the size `n` is 5 at first, but 4 in `y`");
  inputs[1].shape = &five;
  EXPECT(kinds_call(kinds, "positive", inputs, 2, &result, 1) == GJ_OK && shape[0] == 3);
  kinds_free(result.data);
  inputs[1].dtype = GJ_FLOAT32;
  REFUSED(kinds, kinds_call(kinds, "positive", inputs, 2, &result, 1), GJ_VALUE_ERROR,
          "`y` is int32[n], not float32[5]");

  float values[1000], other[1000];
  for (int i = 0; i < 1000; ++i)
    values[i] = (float)i;
  EXPECT(kinds_flip(kinds, values, values, other) == GJ_OK);
  for (int i = 0; i < 1000; ++i)
    EXPECT(values[i] == 999 - i && other[i] == 2 * i);
  REFUSED(kinds, kinds_flip(kinds, values, other, other), GJ_VALUE_ERROR, "overlap");
}

int main(void) {
  gj_instance *first, *second, *kinds;
  EXPECT(!counter_create(&first, NULL) && !counter_create(&second, NULL));
  EXPECT(!kinds_create(&kinds, NULL));
  test_variables(first, second);
  test_fork(first);
  test_parameters(kinds);
  REFUSED(counter, counter_spin(kinds), GJ_VALUE_ERROR, "one of kinds, not of counter");
  REFUSED(counter, counter_spin(NULL), GJ_VALUE_ERROR, "the instance is null");
  counter_destroy(first);
  counter_destroy(second);
  kinds_destroy(kinds);
  puts("done");
  return 0;
}
