/* A library that gets its pipelines, queues and strings from the runtime library. */

#include "reader.h"

#include "expect.h"

#include <graphjit/runtime.h>
#include <pthread.h>

static gj_instance *reader;

static gj_status squares(void *user, int64_t index, gj_tensor *parts) {
  *(int64_t *)user = index * index;
  parts[0].data = user;
  return index < 4 ? GJ_OK : GJ_END_OF_DATA;
}

static int64_t sum_of(const gj_handle *dataset) {
  int64_t sum = -1;
  const gj_handle *iterator = gj_iterator(dataset);
  EXPECT(iterator && reader_total(reader, iterator, &sum) == GJ_OK);
  gj_release(iterator);
  return sum;
}

static void test_datasets(const char *lines, const char *table) {
  int64_t square;
  gj_tensor integer = {NULL, NULL, 0, GJ_INT64};
  EXPECT(sum_of(gj_repeat(gj_generate(squares, &square, &integer, 1), 2, 0)) == 28);
  EXPECT(sum_of(gj_prefetch(gj_shuffle(gj_shard(gj_skip(gj_range(10), 2), 2, 1), 3, 0), 2)) == 24);
  EXPECT(sum_of(gj_take(gj_filter(gj_cache(gj_range(100)), reader, "is_odd"), 3)) == 9);
  EXPECT(sum_of(gj_skip_errors(gj_map(gj_text_lines(lines), reader, "score"))) == 2 * 'a' + 'b');
  EXPECT(sum_of(gj_csv(table)) == 12);

  EXPECT(!gj_iterator(gj_batch(gj_map(gj_range(3), reader, "absent"), 2, 0)));
  EXPECT(strstr(gj_error(), "gj_map: reader has no entry `absent`"));
  EXPECT(!gj_zip(gj_range(1), gj_tfrecords("absent-*")) && strstr(gj_error(), "no file matches"));

  gj_tensor parts[2];
  const gj_handle *element;
  const gj_handle *pairs = gj_iterator(gj_padded_batch(gj_zip(gj_range(3), gj_files(lines)), 2, 0));
  const gj_handle *start = gj_iterator_state(pairs);
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT(gj_next(pairs, parts, 2, &element) == GJ_OK && parts[1].shape[0] == 1);
    EXPECT((*(const gj_handle **)parts[1].data)->length == (int64_t)strlen(lines));
    gj_release(element);
    REFUSED(gj, gj_next(pairs, parts, 2, &element), GJ_END_OF_DATA, "no more elements");
    EXPECT(gj_iterator_restore(pairs, start->text, start->length) == GJ_OK);
  }
  int64_t sum;
  const gj_handle *numbers = gj_range(3);
  REFUSED(reader, reader_total(reader, pairs, &sum), GJ_VALUE_ERROR, "has 2 tensors");
  REFUSED(reader, reader_total(reader, numbers, &sum), GJ_VALUE_ERROR, "is not an iterator");
  gj_release(numbers);
  gj_release(start);
  gj_release(pairs);
}

static void *produce(void *unused) {
  REFUSED(reader, reader_produce(reader, 100), GJ_CHECK_FAILED, "too many");
  return unused;
}

static void test_queue(void) {
  int64_t value = 1000, sum;
  gj_tensor integer = {&value, NULL, 0, GJ_INT64};
  REFUSED(reader, reader_consume(reader, 1, &sum), GJ_VALUE_ERROR, "bound to the slot `queue`");
  const gj_handle *queue = gj_queue(&integer, 1, 2);
  EXPECT(reader_bind(reader, "queue", queue) == GJ_OK && gj_queue_put(queue, &integer, 1) == GJ_OK);
  gj_release(queue);

  pthread_t thread;
  EXPECT(pthread_create(&thread, NULL, produce, NULL) == 0);
  EXPECT(reader_consume(reader, 11, &sum) == GJ_OK && sum == 1045);
  REFUSED(reader, reader_consume(reader, 100, &sum), GJ_CHECK_FAILED, "too many");
  pthread_join(thread, NULL);
}

static void test_closed_queue(void) {
  int64_t value = 7;
  gj_tensor integer = {&value, NULL, 0, GJ_INT64}, part;
  const gj_handle *queue = gj_queue(&integer, 1, 2), *element;
  EXPECT(gj_queue_put(queue, &integer, 1) == GJ_OK && gj_queue_close(queue) == GJ_OK);
  EXPECT(gj_next(queue, &part, 1, &element) == GJ_OK && *(int64_t *)part.data == 7);
  gj_release(element);
  EXPECT(gj_next(queue, &part, 1, &element) == GJ_END_OF_DATA);
  gj_release(queue);
}

int main(int argc, char **argv) {
  REFUSED(reader, reader_create(&reader, NULL), GJ_UNSUPPORTED, "needs the runtime library");
  EXPECT(argc == 3 && !reader && reader_create(&reader, gj_runtime_library()) == GJ_OK);
  test_datasets(argv[1], argv[2]);
  test_queue();
  test_closed_queue();

  const gj_handle *word = gj_string("no", 2), *answer;
  EXPECT(reader_opposite(reader, word, &answer) == GJ_OK);
  gj_release(word);
  reader_destroy(reader);
  EXPECT(answer->length == 3 && memcmp(answer->text, "yes", 3) == 0);
  gj_release(answer);
  puts("done");
  return 0;
}
