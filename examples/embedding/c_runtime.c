/* A task runtime in C, with its own device, streams and progress loop. sluice starts no threads.
 *
 * The device is a stand-in that does one piece of queued work on each turn of the loop. To use a card, pass
 * sluice_cuda_device() to sluice_add_device(), and launch on your own cudaStream_t. */
#include <sluice/sluice.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "c_device.h"

enum { tiles = 16, cells = 1024, rounds = 8, streams = 2 };

struct Task {
  struct Runtime* runtime;
  int index;
};

struct Runtime {
  sluice_context* context;
  sluice_place place;
  struct Device* device;
  sluice_data* data[tiles];
  struct Task tasks[rounds * tiles];
  int ended;
  bool needs_polling;
};

static void fail(const sluice_error* error) {
  fprintf(stderr, "%s\n", sluice_error_message(error));
  abort();
}

static void check(sluice_code code) {
  if (code != SLUICE_OK) fail(sluice_last_error());
}

static void add_kernel(void* to, const void* from) {
  for (int cell = 0; cell < cells; ++cell) ((unsigned*)to)[cell] += ((const unsigned*)from)[cell];
}

static void on_done(const sluice_error* error, void* user) {
  if (error) fail(error);
  ++((struct Task*)user)->runtime->ended;
}

static void request(struct Task* task);

static void on_grant(sluice_grant* grant, const sluice_error* error, void* user) {
  if (error) fail(error);
  struct Task* task = user;
  void* stream = device_stream(task->runtime->device, task->index % streams);
  check(sluice_grant_order(grant, stream));
  device_launch(stream, add_kernel, sluice_grant_data(grant, 1), sluice_grant_data(grant, 0));
  check(sluice_grant_release(grant, stream, on_done, task));

  /* The successor need not wait for on_done: its stream is ordered behind this work. */
  if (task->index + 1 < rounds * tiles) request(task + 1);
}

/* Each task adds a tile's left neighbour to it, so each depends on the one before. */
static void request(struct Task* task) {
  struct Runtime* runtime = task->runtime;
  const sluice_flow flows[] = {{.data = runtime->data[(task->index + tiles - 1) % tiles], .use = SLUICE_READ},
                               {.data = runtime->data[task->index % tiles], .use = SLUICE_UPDATE}};
  const sluice_request_options options = {.struct_size = sizeof options, .name = "add"};
  check(sluice_acquire(runtime->context, runtime->place, flows, 2, &options, on_grant, task, NULL));
}

static void on_work(void* user) { ((struct Runtime*)user)->needs_polling = true; }

static void progress_until(struct Runtime* runtime, int ended) {
  while (runtime->ended < ended) {
    device_step(runtime->device);
    if (!runtime->needs_polling) continue;
    runtime->needs_polling = false; /* First, because the hook may run inside the poll. */
    if (sluice_poll(runtime->context)) runtime->needs_polling = true;
  }
}

static void print(const char* text, void* user) { fputs(text, user); }

static long count_threads(void) {
  long count = 0;
  char line[256];
  FILE* status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status)) {
    if (strncmp(line, "Threads:", 8) == 0) count = strtol(line + 8, NULL, 10);
  }
  if (status) fclose(status);
  return count;
}

int main(void) {
  static unsigned matrix[tiles][cells];
  static unsigned expected[tiles][cells];
  static struct Runtime runtime;

  const sluice_context_options options = {
      .struct_size = sizeof options, .poll = true, .on_work = on_work, .user = &runtime};
  check(sluice_context_create(&options, &runtime.context));
  sluice_backend* backend = NULL;
  check(device_create(&runtime.device, &backend));
  const sluice_device_options room = {.struct_size = sizeof room, .capacity_bytes = 4 * sizeof matrix[0]};
  check(sluice_add_device(runtime.context, backend, &room, &runtime.place));

  for (int tile = 0; tile < tiles; ++tile) {
    for (int cell = 0; cell < cells; ++cell) {
      matrix[tile][cell] = expected[tile][cell] = (unsigned)(tile + cell);
    }
    check(sluice_wrap(runtime.context, SLUICE_HOST, matrix[tile], sizeof matrix[tile], NULL,
                      &runtime.data[tile]));
  }
  for (int index = 0; index < rounds * tiles; ++index) {
    runtime.tasks[index] = (struct Task){&runtime, index};
    add_kernel(expected[index % tiles], expected[(index + tiles - 1) % tiles]);
  }

  request(&runtime.tasks[0]);
  progress_until(&runtime, rounds * tiles);
  for (int tile = 0; tile < tiles; ++tile) {
    check(
        sluice_retire(runtime.context, runtime.data[tile], SLUICE_KEEP, on_done, &runtime.tasks[tile], NULL));
    sluice_data_destroy(runtime.data[tile]);
  }
  progress_until(&runtime, (rounds + 1) * tiles);

  const bool right = memcmp(matrix, expected, sizeof matrix) == 0;
  check(sluice_report(runtime.context, SLUICE_COUNTERS_TABLE, print, stdout));
  printf("with %ld thread, the result is %s\n", count_threads(), right ? "right" : "WRONG");
  sluice_context_destroy(runtime.context);
  return right ? 0 : 1;
}
