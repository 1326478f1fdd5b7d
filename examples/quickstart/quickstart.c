#include <sluice/sluice.h>
#include <stdio.h>
#include <stdlib.h>

static void check(sluice_code code) {
  if (code == SLUICE_OK) return;
  fprintf(stderr, "%s\n", sluice_error_message(sluice_last_error()));
  abort();
}

static void kernel(void* cells) { ++*(int*)cells; }

static int body(const sluice_launch* on, void* user) {
  (void)user;
  return sluice_host_launch(sluice_launch_stream(on), kernel, sluice_launch_data(on, 0));
}

int main(void) {
  static int tiles[8][1024]; /* Eight tiles of 4 KiB, and a device with room for two. */
  const sluice_device_options room = {.struct_size = sizeof room, .capacity_bytes = 2 * sizeof tiles[0]};
  sluice_context* context = NULL;
  sluice_backend* backend = NULL;
  sluice_place device = 0;
  check(sluice_context_create(NULL, &context));
  check(sluice_host_device(NULL, &backend));
  check(sluice_add_device(context, backend, &room, &device));

  sluice_data* data[8];
  for (int i = 0; i < 8; ++i) {
    check(sluice_wrap(context, SLUICE_HOST, tiles[i], sizeof tiles[i], NULL, &data[i]));
  }

  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 8; ++i) {
      const sluice_flow flow = {.data = data[i], .use = SLUICE_UPDATE};
      check(sluice_submit(context, device, &flow, 1, NULL, body, NULL, NULL, NULL));
    }
    check(sluice_wait_idle(context, -1));
  }

  for (int i = 0; i < 8; ++i) {
    check(sluice_retire_blocking(context, data[i], SLUICE_KEEP, -1));
    sluice_data_destroy(data[i]);
  }
  printf("the last tile was updated %d times\n", tiles[7][0]);
  sluice_context_destroy(context);
  return 0;
}
