/* A device with no threads, written in C against sluice_backend_ops. Its streams are queues that the caller
 * steps. */
#ifndef C_DEVICE_H
#define C_DEVICE_H

#include <sluice/sluice.h>

struct Device;

/* The back end owns the device. */
sluice_code device_create(struct Device** device, sluice_backend** backend);
/* One of its two compute streams. */
void* device_stream(struct Device* device, int index);
void device_launch(void* stream, void (*kernel)(void* to, const void* from), void* to, const void* from);
/* Does the oldest piece of work on each stream that is not held back. */
void device_step(struct Device* device);

#endif
