#include "c_device.h"

#include <stdlib.h>
#include <string.h>

/* A stream for each route, and then the compute streams. */
enum { routes = 3, compute_streams = 2, all_streams = routes + compute_streams };

/* A barrier, a kernel, or else a copy. */
struct Work {
  struct Work* next;
  sluice_event awaited;
  void (*kernel)(void* to, const void* from);
  sluice_transfer transfer;
};

struct Stream {
  size_t index;
  struct Work* first;
  struct Work* last;
  uintptr_t queued;
  uintptr_t ended;
};

struct Device {
  struct Stream streams[all_streams];
};

/* An event is a stream and a count of its work, so it needs no storage. */
static sluice_event end_of(const struct Stream* stream) {
  return stream->first ? stream->queued * all_streams + stream->index : 0;
}

static bool has_passed(const struct Device* device, sluice_event event) {
  return device->streams[event % all_streams].ended >= event / all_streams;
}

static void push(struct Stream* stream, struct Work work) {
  struct Work* stored = malloc(sizeof work);
  if (!stored) abort();
  *stored = work;
  *(stream->first ? &stream->last->next : &stream->first) = stored;
  stream->last = stored;
  ++stream->queued;
}

static void run(const struct Work* work) {
  const sluice_transfer* copy = &work->transfer;
  if (work->kernel) work->kernel(copy->to, copy->from);
  for (size_t row = 0; row < copy->rows; ++row) {
    memcpy((char*)copy->to + row * copy->to_pitch_bytes,
           (const char*)copy->from + row * copy->from_pitch_bytes, copy->row_bytes);
  }
}

void device_step(struct Device* device) {
  for (struct Stream* stream = device->streams; stream != device->streams + all_streams; ++stream) {
    struct Work* work = stream->first;
    if (!work || !has_passed(device, work->awaited)) continue;
    run(work);
    stream->first = work->next;
    ++stream->ended;
    free(work);
  }
}

void* device_stream(struct Device* device, int index) { return &device->streams[routes + index]; }

void device_launch(void* stream, void (*kernel)(void*, const void*), void* to, const void* from) {
  push(stream, (struct Work){.kernel = kernel, .transfer = {.to = to, .from = from}});
}

/* What sluice calls. */

static size_t available_bytes(void* self) {
  (void)self;
  return (size_t)1 << 30U;
}

static sluice_code allocate(void* self, size_t size_bytes, void** memory) {
  (void)self;
  *memory = aligned_alloc(256, size_bytes);
  return *memory ? SLUICE_OK : SLUICE_OUT_OF_DEVICE_MEMORY;
}

static void deallocate(void* self, void* memory, size_t size_bytes) {
  (void)self, (void)size_bytes;
  free(memory);
}

static sluice_code copy(void* self, int route, const sluice_transfer* transfers, size_t count, void* source,
                        sluice_event* end) {
  (void)source;
  struct Stream* stream = &((struct Device*)self)->streams[route];
  for (size_t index = 0; index < count; ++index) push(stream, (struct Work){.transfer = transfers[index]});
  *end = end_of(stream);
  return SLUICE_OK;
}

static void* compute_stream(void* self, size_t index) { return device_stream(self, (int)index); }

static sluice_code record(void* self, void* stream, sluice_event* end) {
  (void)self;
  *end = end_of(stream);
  return SLUICE_OK;
}

static sluice_code record_all(void* self, sluice_event* end) {
  struct Device* device = self;
  for (int index = 0; index < all_streams; ++index) {
    while (device->streams[index].first) device_step(device);
  }
  *end = 0;
  return SLUICE_OK;
}

static void hold_back(void* self, void* stream, sluice_event event) {
  (void)self;
  push(stream, (struct Work){.awaited = event});
}

static sluice_code query(void* self, sluice_event event, bool* passed) {
  *passed = has_passed(self, event);
  return SLUICE_OK;
}

/* A blocking call, and the context's destructor, poll without the runtime's loop. */
static void idle(void* self, uint64_t patience_us) {
  if (patience_us > 0) device_step(self);
}

sluice_code device_create(struct Device** device, sluice_backend** backend) {
  const sluice_backend_ops ops = {.struct_size = sizeof ops,
                                  .name = "a device in C",
                                  .compute_streams = compute_streams,
                                  .available_bytes = available_bytes,
                                  .allocate = allocate,
                                  .deallocate = deallocate,
                                  .copy = copy,
                                  .compute_stream = compute_stream,
                                  .record = record,
                                  .record_all = record_all,
                                  .wait = hold_back,
                                  .query = query,
                                  .idle = idle,
                                  .destroy = free};
  *device = calloc(1, sizeof **device);
  if (!*device) abort();
  for (size_t index = 0; index < all_streams; ++index) (*device)->streams[index].index = index;
  const sluice_code code = sluice_backend_create(&ops, *device, backend);
  if (code != SLUICE_OK) free(*device);
  return code;
}
