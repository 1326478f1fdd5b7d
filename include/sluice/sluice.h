/** @file
 * The C interface. It mirrors the C++ one, whose headers say more about each call, and keeps its binary
 * interface.
 *
 * - A function that can fail returns a ::sluice_code, and then sluice_last_error() says more. Nothing throws.
 * - A request that returns #SLUICE_OK gets exactly one callback, refusals included, possibly before the call
 * returns. One that returns anything else was not made, and gets none.
 * - A struct that begins with `struct_size` may grow. Set that to its `sizeof` and zero the rest: zero is
 * every field's default. A null pointer to options means all the defaults.
 * - A `ticket` may be null. A `timeout_ns` below zero means for ever.
 */
#ifndef SLUICE_SLUICE_H
#define SLUICE_SLUICE_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sluice/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/** @name Errors
 * @{ */

/** What went wrong. See sluice::Code. */
typedef int32_t sluice_code;

/** The values of ::sluice_code. Later releases may add more. */
enum {
  SLUICE_OK = 0,                    /**< Nothing. */
  SLUICE_INVALID_ARGUMENT = 1,      /**< The call makes no sense as it stands. */
  SLUICE_CONFLICT = 2,              /**< Another request has the datum, and one of the two writes it. */
  SLUICE_TOO_LARGE = 3,             /**< The task's own data exceed the device's capacity. */
  SLUICE_NO_VALUE = 4,              /**< The datum was never written, or was discarded. */
  SLUICE_POISONED = 5,              /**< The datum's last writer failed. */
  SLUICE_DATA_LOST = 6,             /**< The datum's only copy was on a device that was lost. */
  SLUICE_DEVICE_LOST = 7,           /**< The device has failed for good. */
  SLUICE_TASK_FAILED = 8,           /**< A body or callback threw, or a grant was failed or dropped. */
  SLUICE_TRANSFER_FAILED = 9,       /**< A copy failed every time that it was tried. */
  SLUICE_OUT_OF_DEVICE_MEMORY = 10, /**< The driver would not give the memory. */
  SLUICE_OUT_OF_HOST_MEMORY =
      11,                  /**< A host budget is spent, or the system would not give or pin the memory. */
  SLUICE_BUSY = 12,        /**< In use; nothing was touched. */
  SLUICE_CANCELLED = 13,   /**< Cancelled through its ticket, or by the context's destructor. */
  SLUICE_TIMED_OUT = 14,   /**< A blocking call ran out of time. */
  SLUICE_WOULD_BLOCK = 15, /**< A blocking call was made from a callback. */
  SLUICE_UNAVAILABLE = 16, /**< There is no such device, driver or link. */
  SLUICE_STALLED = 17,     /**< A task waits for memory that only the caller can release. */
  SLUICE_SKIPPED = 18,     /**< A prefetch was not worth its room, or a writer got there first. */
  SLUICE_BACK_OFF = 19,    /**< It and others wait for each other's grants. Release those that it named. */
  SLUICE_DISK_FULL = 20,   /**< The disk, a quota or the spill budget has no room for a value. */
  SLUICE_IO_ERROR = 21     /**< A file could not be opened, read or written, or ended too soon. */
};

/** A failure. Null stands for success, and the functions that read one accept it. */
typedef struct sluice_error sluice_error;

/** The figures behind an error about memory. */
typedef struct sluice_shortage {
  size_t struct_size;        /**< Set by the caller. */
  size_t needed_bytes;       /**< What was asked for. */
  size_t capacity_bytes;     /**< What there is in all. */
  size_t free_bytes;         /**< What is unoccupied. */
  size_t largest_hole_bytes; /**< The longest unoccupied run. */
  size_t holders;            /**< How many grants are in the way. */
} sluice_shortage;

/** The library's version, such as "0.2.0". */
SLUICE_API const char* sluice_version(void);
/** A code's name, such as "too_large". */
SLUICE_API const char* sluice_code_name(sluice_code code);
/** See sluice::set_bug_handler(). `handler` may be null. */
SLUICE_API void sluice_set_bug_handler(void (*handler)(const char* invariant));
/** Why this thread's last failed call failed. It lasts until the next one fails. */
SLUICE_API const sluice_error* sluice_last_error(void);
/** Its code. */
SLUICE_API sluice_code sluice_error_code(const sluice_error* error);
/** A whole sentence, with the names and figures. */
SLUICE_API const char* sluice_error_message(const sluice_error* error);
/** The name of the request that it is about, or "". */
SLUICE_API const char* sluice_error_task(const sluice_error* error);
/** The name of the datum that it is about, or "". */
SLUICE_API const char* sluice_error_datum(const sluice_error* error);
/** Its figures. */
SLUICE_API sluice_code sluice_error_shortage(const sluice_error* error, sluice_shortage* shortage);
/** The name of a task whose grant is in the way, or null past the last. `bytes`, if given, gets what it
 * holds. */
SLUICE_API const char* sluice_error_holder(const sluice_error* error, size_t index, size_t* bytes);

/** @} */
/** @name Contexts
 * @{ */

/** Keeps a set of data coherent. See sluice::Context. */
typedef struct sluice_context sluice_context;
/** Somewhere else to run callbacks. */
typedef struct sluice_executor sluice_executor;
/** A callback that an executor is to run. */
typedef struct sluice_job sluice_job;

/** See sluice::Tenant. */
typedef struct sluice_tenant {
  size_t struct_size; /**< Set by the caller. */
  const char* name;   /**< Appears in errors. It is copied. */
  double quota;       /**< A share of each pool. By default, 1. */
  int priority;       /**< A tenant cannot take the reserved share of one with a higher priority. */
  bool has_reserved;  /**< Whether `reserved` is set. If not, the whole quota is reserved. */
  double reserved;    /**< A share of each pool. */
} sluice_tenant;

/** See sluice::ContextOptions. */
typedef struct sluice_context_options {
  size_t struct_size;                  /**< Set by the caller. */
  bool poll;                           /**< Start no threads: the caller calls sluice_poll(). */
  void (*on_work)(void* user);         /**< With `poll`: called when polling is needed again. */
  void* user;                          /**< For `on_work`. */
  const sluice_executor* executor;     /**< Runs callbacks and bodies. It is copied. */
  size_t mirror_budget_bytes;          /**< By default, no limit. */
  size_t pin_budget_bytes;             /**< By default, no limit. */
  size_t journal_entries;              /**< By default, there is no journal. */
  const sluice_tenant* const* tenants; /**< Pointers, since a tenant may grow. */
  size_t tenant_count;                 /**< How many. */
  const char* spill_folder;            /**< By default, nothing is spilled. It is copied. */
  size_t spill_budget_bytes;           /**< By default, no limit. */
} sluice_context_options;

/** Makes a context with the host as its only place. */
SLUICE_API sluice_code sluice_context_create(const sluice_context_options* options, sluice_context** context);
/** Cancels waiting tasks, fails held grants, and blocks until work in flight has ended. Accepts null. */
SLUICE_API void sluice_context_destroy(sluice_context* context);

/** Makes an executor. `post` must see to it that each job is given to sluice_job_run() exactly once. */
SLUICE_API sluice_code sluice_executor_create(void (*post)(sluice_job* job, void* user), void* user,
                                              sluice_executor** executor);
/** Accepts null. */
SLUICE_API void sluice_executor_destroy(sluice_executor* executor);
/** Runs a job, and frees it. */
SLUICE_API void sluice_job_run(sluice_job* job);

/** @} */
/** @name Back ends
 * A stream is the back end's own handle: a `cudaStream_t` on CUDA, and a `cl_command_queue` on OpenCL.
 * @{ */

/** A device that has not yet been given to a context. */
typedef struct sluice_backend sluice_backend;
/** A point in a device's work. 0 means that the work has already ended. */
typedef uintptr_t sluice_event;

/** Which way a copy goes. Copies on one route end in order. */
enum { SLUICE_UPLOAD = 0, SLUICE_DOWNLOAD = 1, SLUICE_PEER = 2 };

/** One copy of `rows` runs of `row_bytes` each. */
typedef struct sluice_transfer {
  void* to;                /**< The first byte written. */
  const void* from;        /**< The first byte read. */
  size_t row_bytes;        /**< Never 0. */
  size_t rows;             /**< Never 0. */
  size_t to_pitch_bytes;   /**< Between the rows written. */
  size_t from_pitch_bytes; /**< Between the rows read. */
} sluice_transfer;

/** See sluice::Pool. It never grows. */
typedef struct sluice_pool {
  void* memory;      /**< Its start, aligned to 256 bytes. */
  size_t most_bytes; /**< How far it can grow in place, or 0 if its size is fixed. */
  size_t step_bytes; /**< It can be shrunk in place to any multiple of this. By default, 1. */
} sluice_pool;

/** A back end of the caller's. sluice::Backend has the contract of each function, and the default of each
 * that may be null. `self` is what was given to sluice_backend_create(). */
typedef struct sluice_backend_ops {
  size_t struct_size;     /**< Set by the caller. */
  const char* name;       /**< For messages. It is copied. */
  size_t compute_streams; /**< By default, 1. */

  /** An estimate of what could be allocated now. */
  size_t (*available_bytes)(void* self);
  /** Device memory, aligned to 256 bytes. */
  sluice_code (*allocate)(void* self, size_t size_bytes, void** memory);
  /** Frees it. */
  void (*deallocate)(void* self, void* memory, size_t size_bytes);
  /** Queues copies. `source` is the other device's `self` for `SLUICE_PEER`, and otherwise null. */
  sluice_code (*copy)(void* self, int route, const sluice_transfer* transfers, size_t count, void* source,
                      sluice_event* end);
  /** One of the streams that bodies run on. */
  void* (*compute_stream)(void* self, size_t index);
  /** The end of the work now queued on `stream`. */
  sluice_code (*record)(void* self, void* stream, sluice_event* end);
  /** The end of all the work now queued on the device. */
  sluice_code (*record_all)(void* self, sluice_event* end);
  /** Holds back later work on `stream` until `event`. */
  void (*wait)(void* self, void* stream, sluice_event event);
  /** Whether `event` has passed. */
  sluice_code (*query)(void* self, sluice_event event, bool* passed);

  /** May be null. sluice has finished with `event`. */
  void (*recycle)(void* self, sluice_event event);
  /** May be null. Polling found nothing: waits for at most this long. */
  void (*idle)(void* self, uint64_t patience_us);
  /** May be null. Whether `copy` can use this host memory without blocking. */
  bool (*reaches)(void* self, const void* host, size_t size_bytes);
  /** May be null, with `unpin`. Makes `reaches` true for this range. */
  sluice_code (*pin)(void* self, const void* host, size_t size_bytes);
  /** Undoes `pin`. */
  void (*unpin)(void* self, const void* host);
  /** May be null, with `deallocate_staging`. Host memory that the device reaches. */
  sluice_code (*allocate_staging)(void* self, size_t size_bytes, void** host);
  /** Frees it. */
  void (*deallocate_staging)(void* self, void* host, size_t size_bytes);
  /** May be null. Prepares to copy from `source`, which has the same `copy` function. A lower cost is faster.
   */
  sluice_code (*connect)(void* self, void* source, unsigned* cost);
  /** May be null. Calls `body(argument)` once, with this device as the thread's current one. */
  void (*run_on_device)(void* self, const char* task, void (*body)(void* argument), void* argument);
  /** May be null. Called once by the thread that will poll this device. */
  void (*adopt_thread)(void* self);
  /** May be null. The last call. */
  void (*destroy)(void* self);
  /** May be null. As `copy` for uploads, but it may pass those that `copy` has queued. */
  sluice_code (*upload_urgently)(void* self, const sluice_transfer* transfers, size_t count,
                                 sluice_event* end);
  /** May be null, with `resize_pool`. As `allocate`, for memory that may be resized. */
  sluice_code (*allocate_pool)(void* self, size_t size_bytes, sluice_pool* pool);
  /** Maps or unmaps the tail of a pool. On failure the pool is as it was. */
  sluice_code (*resize_pool)(void* self, void* memory, size_t old_bytes, size_t new_bytes);
  /** May be null. Asks that these pages of host memory lie near the device. */
  void (*place_near)(void* self, void* host, size_t size_bytes);
  /** May be null. Queues copies within the device on a compute stream, which spares parts a trip to the host.
   */
  sluice_code (*copy_within)(void* self, void* stream, const sluice_transfer* transfers, size_t count);
  /** May be null, with `forget_stream`. The caller is about to queue work on `stream`. Returns whether it is
   * kept for `record_all`. */
  bool (*remember_stream)(void* self, void* stream);
  /** Undoes one such call that returned true. */
  void (*forget_stream)(void* self, void* stream);
} sluice_backend_ops;

/** For the back ends that come with sluice. */
typedef struct sluice_backend_options {
  size_t struct_size;     /**< Set by the caller. */
  size_t compute_streams; /**< By default, 2 on the host back end and 4 on CUDA. */
  bool no_peer_access;    /**< Never copy straight from another device. */
  size_t fixed_pool; /**< On CUDA, if it is not 0: the pool comes from `cudaMalloc`, and each resize replaces
                        it. */
} sluice_backend_options;

/** Makes a back end from `ops`, which are copied. On failure, `destroy` is not called. */
SLUICE_API sluice_code sluice_backend_create(const sluice_backend_ops* ops, void* self,
                                             sluice_backend** backend);
/** Makes a device of ordinary memory and threads. */
SLUICE_API sluice_code sluice_host_device(const sluice_backend_options* options, sluice_backend** backend);
/** Queues `kernel(user)` on a stream of such a device. */
SLUICE_API sluice_code sluice_host_launch(void* stream, void (*kernel)(void* user), void* user);
/** How many CUDA devices there are. Link `sluice::cuda`. */
SLUICE_API int sluice_cuda_device_count(void);
/** Opens the card with this CUDA ordinal. Link `sluice::cuda`. */
SLUICE_API sluice_code sluice_cuda_device(int ordinal, const sluice_backend_options* options,
                                          sluice_backend** backend);
/** For a back end that was never given to sluice_add_device(). Accepts null. */
SLUICE_API void sluice_backend_destroy(sluice_backend* backend);

/** @} */
/** @name Places
 * @{ */

/** A device's index, counting from 0, or #SLUICE_HOST. */
typedef uint32_t sluice_place;
/** The host, as a place. */
#define SLUICE_HOST UINT32_MAX

/** See sluice::Eviction. */
enum {
  SLUICE_EVICT_ADAPTIVE = 0, /**< By age or by a guess, whichever has lately moved less. */
  SLUICE_EVICT_LRU = 1       /**< By age alone. */
};

/** See sluice::DeviceOptions. */
typedef struct sluice_device_options {
  size_t struct_size;          /**< Set by the caller. */
  size_t capacity_bytes;       /**< By default, it comes from what is free. */
  double lookahead;            /**< By default, 0.75. */
  size_t staging_bytes;        /**< By default, 32 MiB. */
  double free_share;           /**< Of what is free, with no `capacity_bytes`. By default, 0.9. */
  size_t margin_bytes;         /**< Taken off that share. */
  size_t least_capacity_bytes; /**< A first pool that would be smaller is refused. */
  bool allocate_at_first_use;  /**< Takes no memory until a task needs it. */
  size_t staging_threads;      /**< By default, 6. */
  size_t eviction;             /**< #SLUICE_EVICT_ADAPTIVE or #SLUICE_EVICT_LRU. */
  /** May be null, with `deallocate`. The pool comes from here. See sluice::PoolAllocator. */
  void* (*allocate)(size_t size_bytes, void* user);
  /** Takes it back. */
  void (*deallocate)(void* memory, size_t size_bytes, void* user);
  void* user; /**< For those two. */
} sluice_device_options;

/** Adds a device. It takes `backend` over, even if it fails. Blocks. */
SLUICE_API sluice_code sluice_add_device(sluice_context* context, sluice_backend* backend,
                                         const sluice_device_options* options, sluice_place* device);
/** How many devices have been added. */
SLUICE_API size_t sluice_device_count(const sluice_context* context);
/** One of the streams that a device's back end has. */
SLUICE_API sluice_code sluice_compute_stream(const sluice_context* context, sluice_place device, size_t index,
                                             void** stream);
/** Succeeds if `to` copies straight from `from`. */
SLUICE_API sluice_code sluice_link(const sluice_context* context, sluice_place from, sluice_place to);

/** @} */
/** @name Data
 * @{ */

/** A handle to a datum. Once the last handle and the last request are gone, the value is dropped. */
typedef struct sluice_data sluice_data;

/** Where a datum's home is, and its shape. */
typedef struct sluice_data_options {
  size_t struct_size; /**< Set by the caller. */
  const char* name;   /**< Appears in errors. It is copied. */
  bool read_only;     /**< No task may write it. Not for device memory. */
  size_t rows; /**< If more than 1, it is a 2-D tile of host memory, and the size given is one row's. */
  size_t pitch_bytes; /**< From the start of one such row to the start of the next. */
} sluice_data_options;

/** Makes a datum whose home, and first value, is the caller's memory at `home`. */
SLUICE_API sluice_code sluice_wrap(sluice_context* context, sluice_place home, void* memory,
                                   size_t size_bytes, const sluice_data_options* options, sluice_data** data);
/** Makes a datum whose home, and first value, is a range of the file at `path`. It cannot be a 2-D tile. */
SLUICE_API sluice_code sluice_wrap_file(sluice_context* context, const char* path, uint64_t offset,
                                        size_t size_bytes, const sluice_data_options* options,
                                        sluice_data** data);
/** Makes a datum with no value yet. `name` may be null. */
SLUICE_API sluice_code sluice_temporary(sluice_context* context, size_t size_bytes, const char* name,
                                        sluice_data** data);

/** See sluice::Box. */
typedef struct sluice_box {
  size_t struct_size;       /**< Set by the caller. */
  size_t offset_bytes;      /**< Where its first row begins. */
  size_t row_bytes;         /**< The length of each row, which is all that a range needs. */
  size_t rows;              /**< By default, 1. */
  size_t pitch_bytes;       /**< From the start of one row to the start of the next. */
  size_t planes;            /**< By default, 1. */
  size_t plane_pitch_bytes; /**< From the start of one plane to the start of the next. */
} sluice_box;

/** Makes a part of `whole`, which is used like any datum. `name` may be null. */
SLUICE_API sluice_code sluice_part(sluice_context* context, const sluice_data* whole, const sluice_box* box,
                                   const char* name, sluice_data** part);
/** Makes another handle to the same datum. */
SLUICE_API sluice_code sluice_data_share(const sluice_data* data, sluice_data** another);
/** Lets go of a handle, which may outlive its context. Accepts null. */
SLUICE_API void sluice_data_destroy(sluice_data* data);
/** The name that it was given, or "". */
SLUICE_API const char* sluice_data_name(const sluice_data* data);
/** Its size, without the gaps of a 2-D tile. */
SLUICE_API size_t sluice_data_size(const sluice_data* data);
/** Rises whenever write access is granted or the value goes. */
SLUICE_API uint64_t sluice_data_version(const sluice_data* data);
/** Lets devices copy this whole region directly. */
SLUICE_API sluice_code sluice_pin(sluice_context* context, const void* host, size_t size_bytes);
/** Undoes sluice_pin(). */
SLUICE_API sluice_code sluice_unpin(sluice_context* context, const void* host);

/** @} */
/** @name Tasks
 * @{ */

/** How a task uses a datum: one mode, and any of the rest. See sluice::Flow. */
enum {
  SLUICE_READ = 1,                     /**< Needs the value. */
  SLUICE_WRITE = 2,                    /**< Overwrites every byte without reading any. */
  SLUICE_UPDATE = 3,                   /**< Both. */
  SLUICE_NEXT_USE = 4,                 /**< A hint: sluice_flow::next_use is set. */
  SLUICE_PUSH_OUT = 8,                 /**< The host, or its disk, has the value before the task is done. */
  SLUICE_DISCARD_AFTER = 16,           /**< The value is gone once its readers have let go. */
  SLUICE_COMMUTE = 32 | SLUICE_UPDATE, /**< A mode: an update that may come before or after its like. */
  SLUICE_ADD = 64 | SLUICE_UPDATE      /**< A mode: adds into the partial sum of the task's place. */
};
/** As a next use: this device will not need the value again. */
#define SLUICE_NEVER UINT64_MAX

/** A datum and its use. Flows come in arrays, so this struct never grows. */
typedef struct sluice_flow {
  const sluice_data* data; /**< Which. */
  uint32_t use;            /**< Such as `SLUICE_UPDATE | SLUICE_PUSH_OUT`. */
  uint64_t next_use;       /**< With #SLUICE_NEXT_USE: the position of the next reader on this device. */
} sluice_flow;

/** The size that a task leaves a temporary with. See sluice::Flow::resized(). It never grows. */
typedef struct sluice_new_size {
  size_t flow;       /**< An index into the task's flows. */
  size_t size_bytes; /**< How long. */
} sluice_new_size;

/** Access to a task's data. Its holder must end it exactly once, even after the context is gone. */
typedef struct sluice_grant sluice_grant;

/** See sluice::RequestOptions. */
typedef struct sluice_request_options {
  size_t struct_size;              /**< Set by the caller. */
  const char* name;                /**< Appears in errors. It is copied. */
  int priority;                    /**< Among requests that wait for room, higher goes first. */
  bool landed;                     /**< The grant waits until the bytes are there, and needs no ordering. */
  bool has_position;               /**< Whether `position` is set. */
  uint64_t position;               /**< This task's place in the order that next uses refer to. */
  const sluice_executor* executor; /**< In place of the context's. It must outlive the request. */
  size_t tenant;                   /**< An index into the context's tenants. */
  sluice_grant* const* holding; /**< The grants that the caller will keep while this task waits for room. */
  size_t holding_count;         /**< How many they are. */
  bool planned;                 /**< The device follows the hints to the letter. */
  size_t workspace_bytes;       /**< Scratch memory for this task alone, granted with the flows. */
  const sluice_new_size* sizes; /**< The outputs whose sizes it changes. */
  size_t size_count;            /**< How many they are. */
} sluice_request_options;

/** Names a request to sluice_cancel(). It is a plain value, and may outlive anything. */
typedef struct sluice_ticket {
  uint64_t opaque[4]; /**< sluice's own. */
} sluice_ticket;

/** What a body works with, until it returns. */
typedef struct sluice_launch sluice_launch;

/** Hears how a request ended. `error` is null for success, and lasts until this returns. */
typedef void (*sluice_done)(const sluice_error* error, void* user);
/** Gets a grant, or else an error. */
typedef void (*sluice_on_grant)(sluice_grant* grant, const sluice_error* error, void* user);
/** Queues a task's work, or on the host does it. Anything but 0 fails the task. */
typedef int (*sluice_body)(const sluice_launch* launch, void* user);

/** See sluice::Reduction. */
typedef struct sluice_reduction {
  size_t struct_size;     /**< Set by the caller. */
  sluice_body start;      /**< Fills flow 0 with the value that changes nothing when it is merged. */
  sluice_body merge;      /**< Adds flow 1 into flow 0. */
  sluice_body host_start; /**< Takes the place of `start` on the host, if it is set. */
  sluice_body host_merge; /**< The same for `merge`. */
  void* user;             /**< Given to each body. */
} sluice_reduction;

/** Lets tasks add into `data`, with #SLUICE_ADD. */
SLUICE_API sluice_code sluice_set_reduction(sluice_context* context, const sluice_data* data,
                                            const sluice_reduction* reduction);

/** Makes the flows' data available at `place`, making room if need be. */
SLUICE_API sluice_code sluice_acquire(sluice_context* context, sluice_place place, const sluice_flow* flows,
                                      size_t count, const sluice_request_options* options,
                                      sluice_on_grant on_grant, void* user, sluice_ticket* ticket);
/** The same, but blocks. */
SLUICE_API sluice_code sluice_acquire_blocking(sluice_context* context, sluice_place place,
                                               const sluice_flow* flows, size_t count,
                                               const sluice_request_options* options, int64_t timeout_ns,
                                               sluice_grant** grant);
/** Acquires, runs `body` on a stream of sluice's choosing, and releases. `done` may be null. */
SLUICE_API sluice_code sluice_submit(sluice_context* context, sluice_place place, const sluice_flow* flows,
                                     size_t count, const sluice_request_options* options, sluice_body body,
                                     sluice_done done, void* user, sluice_ticket* ticket);
/** Withdraws a request that has not yet been granted. */
SLUICE_API sluice_code sluice_cancel(sluice_context* context, const sluice_ticket* ticket);

/** The address of a flow, by its index in the request. */
SLUICE_API void* sluice_grant_data(sluice_grant* grant, size_t flow);
/** The task's workspace, or null if it asked for none. */
SLUICE_API void* sluice_grant_workspace(sluice_grant* grant);
/** The bytes from one row of a flow to the next. */
SLUICE_API size_t sluice_grant_pitch(sluice_grant* grant, size_t flow);
/** The same from one plane of a 3-D part to the next. */
SLUICE_API size_t sluice_grant_plane_pitch(sluice_grant* grant, size_t flow);
/** How many bytes a flow has, without gaps. */
SLUICE_API size_t sluice_grant_size(sluice_grant* grant, size_t flow);
/** Says how much of a temporary that the task writes is its value. See sluice::Grant::shrink(). */
SLUICE_API sluice_code sluice_grant_shrink(sluice_grant* grant, size_t flow, size_t used_bytes);
/** Holds back later work on `stream` until the data are there. */
SLUICE_API sluice_code sluice_grant_order(sluice_grant* grant, void* stream);
/** Ends a grant behind the work now queued on `stream`. `done` may be null. */
SLUICE_API sluice_code sluice_grant_release(sluice_grant* grant, void* stream, sluice_done done, void* user);
/** Ends a grant whose work has ended. */
SLUICE_API sluice_code sluice_grant_release_now(sluice_grant* grant, sluice_done done, void* user);
/** Ends a grant and poisons its outputs. `reason` may be null. */
SLUICE_API sluice_code sluice_grant_fail(sluice_grant* grant, const char* reason, sluice_done done,
                                         void* user);
/** Calls `next(user)` as soon as the grant has ended, which is when successors may be requested. */
SLUICE_API sluice_code sluice_grant_after_release(sluice_grant* grant, void (*next)(void* user), void* user);

/** The address of a flow, by its index in the request. */
SLUICE_API void* sluice_launch_data(const sluice_launch* launch, size_t flow);
/** The task's workspace, or null if it asked for none. */
SLUICE_API void* sluice_launch_workspace(const sluice_launch* launch);
/** The bytes from one row of a flow to the next. */
SLUICE_API size_t sluice_launch_pitch(const sluice_launch* launch, size_t flow);
/** The same from one plane of a 3-D part to the next. */
SLUICE_API size_t sluice_launch_plane_pitch(const sluice_launch* launch, size_t flow);
/** How many bytes a flow has, without gaps. */
SLUICE_API size_t sluice_launch_size(const sluice_launch* launch, size_t flow);
/** As sluice_grant_shrink(). */
SLUICE_API sluice_code sluice_launch_shrink(const sluice_launch* launch, size_t flow, size_t used_bytes);
/** The stream to queue work on. Null on the host. */
SLUICE_API void* sluice_launch_stream(const sluice_launch* launch);
/** Which of the device's compute streams that is. */
SLUICE_API size_t sluice_launch_stream_index(const sluice_launch* launch);
/** Calls `next(user)` as soon as the body has returned, which is when successors may be requested. */
SLUICE_API sluice_code sluice_launch_after_release(const sluice_launch* launch, void (*next)(void* user),
                                                   void* user);

/** @} */
/** @name OpenCL
 * These are in the library `sluice-opencl`. See sluice/opencl.hpp.
 * @{ */

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): these are OpenCL's names. */
struct _cl_command_queue;
struct _cl_context;
struct _cl_device_id;
struct _cl_mem;
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

/** See sluice::OpenclDeviceOptions. */
typedef struct sluice_opencl_options {
  size_t struct_size;                      /**< Set by the caller. */
  size_t compute_streams;                  /**< By default, 2. */
  bool no_peer_access;                     /**< Never copy straight from another pool. */
  struct _cl_device_id* device;            /**< If it is set, it takes the place of the ordinal. */
  struct _cl_context* context;             /**< By default, that of the queues, or else a new one. */
  struct _cl_command_queue* const* queues; /**< The caller's in-order queues, for bodies to run on. */
  size_t queue_count;                      /**< How many they are. */
} sluice_opencl_options;

/** How many OpenCL devices there are, on all platforms. */
SLUICE_API int sluice_opencl_device_count(void);
/** Opens one of them. GPUs come first. */
SLUICE_API sluice_code sluice_opencl_device(int ordinal, const sluice_opencl_options* options,
                                            sluice_backend** backend);
/** Makes a `cl_mem` that has these bytes of a device's pool at `offset_bytes`. The caller releases it. */
SLUICE_API sluice_code sluice_opencl_buffer(const sluice_context* context, sluice_place device,
                                            const void* address, size_t size_bytes, struct _cl_mem** buffer,
                                            size_t* offset_bytes);
/** The same, on the device that a body runs on. */
SLUICE_API sluice_code sluice_opencl_launch_buffer(const sluice_launch* launch, const void* address,
                                                   size_t size_bytes, struct _cl_mem** buffer,
                                                   size_t* offset_bytes);

/** @} */
/** @name Tasks in program order
 * These are in the library `sluice-graph`. See sluice::graph::Sequence.
 * @{ */

/** Infers the order of tasks from their flows, and plans the pending ones while earlier ones run. */
typedef struct sluice_sequence sluice_sequence;

/** See sluice::graph::SequenceOptions. */
typedef struct sluice_sequence_options {
  size_t struct_size;           /**< Set by the caller. */
  size_t window;                /**< How many tasks may be unfinished at once. By default 16,384. */
  bool keeps_order;             /**< Plans give hints, but do not reorder. */
  double link_bytes_per_second; /**< Weighs traffic against the tasks' costs. */
  unsigned host_workers;        /**< How many host bodies may run at once. */
  size_t tenant;                /**< An index into the context's tenants. */
} sluice_sequence_options;

/** See sluice::graph::TaskOptions. */
typedef struct sluice_task_options {
  size_t struct_size;     /**< Set by the caller. */
  const char* name;       /**< Appears in errors. It is copied. */
  bool has_place;         /**< Whether `place` is set. Otherwise sluice chooses a device. */
  sluice_place place;     /**< Where it must run. */
  int64_t cost_ns;        /**< How long it takes. */
  sluice_body host_body;  /**< For a task that is placed on the host, has no other body, or fits no device. */
  sluice_done done;       /**< Hears how the task ended. It is the last to be given `user`. */
  size_t workspace_bytes; /**< Scratch memory for this task alone, at sluice_launch_workspace(). */
  const sluice_new_size* sizes; /**< The outputs whose sizes it changes. */
  size_t size_count;            /**< How many they are. */
} sluice_task_options;

/** Makes a sequence on `context`, which must outlive it. */
SLUICE_API sluice_code sluice_sequence_create(sluice_context* context, const sluice_sequence_options* options,
                                              sluice_sequence** sequence);
/** Blocks until the tasks have ended, apart from those that wait for one of its grants. Accepts null. */
SLUICE_API void sluice_sequence_destroy(sluice_sequence* sequence);
/** Appends a task. Blocks while the window is full. A task that can never run is refused here. */
SLUICE_API sluice_code sluice_sequence_insert(sluice_sequence* sequence, const sluice_flow* flows,
                                              size_t count, const sluice_task_options* options,
                                              sluice_body body, void* user);
/** As sluice_acquire_blocking(), in its turn among the tasks. */
SLUICE_API sluice_code sluice_sequence_acquire_blocking(sluice_sequence* sequence, sluice_place place,
                                                        const sluice_flow* flows, size_t count,
                                                        const sluice_request_options* options,
                                                        int64_t timeout_ns, sluice_grant** grant);
/** Blocks until every task has ended, and gives the earliest one's failure. */
SLUICE_API sluice_code sluice_sequence_wait(sluice_sequence* sequence, int64_t timeout_ns);

/** @} */
/** @name Moving and dropping values
 * @{ */

/** What sluice_retire() does with the value. */
enum { SLUICE_KEEP = 0, SLUICE_DROP = 1 };

/** A hint: fetches read flows ahead of their task. */
SLUICE_API sluice_code sluice_prefetch(sluice_context* context, sluice_place place, const sluice_flow* flows,
                                       size_t count, const sluice_request_options* options, sluice_done done,
                                       void* user, sluice_ticket* ticket);
/** Brings the value home. */
SLUICE_API sluice_code sluice_flush(sluice_context* context, const sluice_data* data, sluice_done done,
                                    void* user, sluice_ticket* ticket);
/** The same, but blocks. */
SLUICE_API sluice_code sluice_flush_blocking(sluice_context* context, const sluice_data* data,
                                             int64_t timeout_ns);
/** Drops the value, with no write-back. */
SLUICE_API sluice_code sluice_discard(sluice_context* context, const sluice_data* data);
/** Drops the value as a failed writer would, for a task that will never run. */
SLUICE_API sluice_code sluice_poison(sluice_context* context, const sluice_data* data);
/** Refuses new requests for `data`, and calls `done` when its home is free. The handle must still be
 * destroyed. */
SLUICE_API sluice_code sluice_retire(sluice_context* context, const sluice_data* data, int how,
                                     sluice_done done, void* user, sluice_ticket* ticket);
/** The same, but blocks. */
SLUICE_API sluice_code sluice_retire_blocking(sluice_context* context, const sluice_data* data, int how,
                                              int64_t timeout_ns);

/** @} */
/** @name Giving memory back
 * @{ */

/** Changes the size of the pool, in place where the back end can. */
SLUICE_API sluice_code sluice_set_capacity(sluice_context* context, sluice_place device,
                                           size_t capacity_bytes, sluice_done done, void* user,
                                           sluice_ticket* ticket);
/** The same, but blocks. */
SLUICE_API sluice_code sluice_set_capacity_blocking(sluice_context* context, sluice_place device,
                                                    size_t capacity_bytes, int64_t timeout_ns);
/** Keeps the pool to `most_bytes` until a later call. Tasks that fit the capacity and not the limit wait. */
SLUICE_API sluice_code sluice_limit_pool(sluice_context* context, sluice_place device, size_t most_bytes,
                                         sluice_done done, void* user, sluice_ticket* ticket);
/** The same, but blocks. */
SLUICE_API sluice_code sluice_limit_pool_blocking(sluice_context* context, sluice_place device,
                                                  size_t most_bytes, int64_t timeout_ns);
/** Writes back and frees the pool until the next task, unless it is in use. For #SLUICE_HOST, gives back the
 * memory that no mirror needs. */
SLUICE_API sluice_code sluice_release_memory(sluice_context* context, sluice_place device, sluice_done done,
                                             void* user, sluice_ticket* ticket);
/** The same, but blocks. */
SLUICE_API sluice_code sluice_release_memory_blocking(sluice_context* context, sluice_place device,
                                                      int64_t timeout_ns);
/** Does so for every device and the host, and returns the first failure. */
SLUICE_API sluice_code sluice_release_all_memory_blocking(sluice_context* context, int64_t timeout_ns);

/** @} */
/** @name For a scheduler and its dependency code
 * @{ */

/** What a runtime's network can do, and what a message is like. */
enum { SLUICE_NETWORK_READS_DEVICE = 1, SLUICE_NETWORK_WRITES_DEVICE = 2, SLUICE_MESSAGE_PACKED = 4 };
/** What a successor or a consumer is like. One with none of these has a device body, and is local and linked.
 */
enum { SLUICE_HOST_ONLY = 1, SLUICE_REMOTE = 2, SLUICE_UNLINKED = 4 };

/** A local task that will read a value that is about to arrive. It never grows. */
typedef struct sluice_consumer {
  sluice_place place; /**< The device that it is bound for; the host if that is not yet chosen. */
  uint32_t traits;    /**< `SLUICE_HOST_ONLY`, or 0. */
} sluice_consumer;

/** The most that one task's data may take on `device`: its capacity, or the tenant's quota of that. */
SLUICE_API sluice_code sluice_largest_task_bytes(const sluice_context* context, sluice_place device,
                                                 size_t tenant, size_t* bytes);
/** The bytes that would have to be copied to `place` for these flows. */
SLUICE_API sluice_code sluice_missing_bytes(const sluice_context* context, sluice_place place,
                                            const sluice_flow* flows, size_t count, size_t* bytes);
/** The first of `tasks` with the fewest missing bytes. Task `i` has `counts[i]` flows. There must be a task.
 */
SLUICE_API sluice_code sluice_cheapest(const sluice_context* context, sluice_place place,
                                       const sluice_flow* const* tasks, const size_t* counts,
                                       size_t task_count, size_t* index);
/** Outgoing: whether a flow should carry #SLUICE_PUSH_OUT, for successors with these traits. */
SLUICE_API bool sluice_needs_push_out(const uint32_t* successors, size_t count, uint32_t network);
/** Incoming: where to receive a value. */
SLUICE_API sluice_place sluice_receiving_place(const sluice_consumer* consumers, size_t count,
                                               uint32_t network);

/** @} */
/** @name Progress, and looking inside
 * @{ */

/** See sluice::Counters. */
typedef struct sluice_counters {
  size_t struct_size;              /**< Set by the caller. */
  uint64_t tasks;                  /**< Grants given. */
  uint64_t hits;                   /**< Flows that found their value on the device. */
  uint64_t misses;                 /**< Values fetched. */
  uint64_t loaded_bytes;           /**< Copied from the host. */
  uint64_t stored_bytes;           /**< Copied to the host. */
  uint64_t peer_bytes;             /**< Copied from other devices. */
  uint64_t staged_bytes;           /**< The loads and stores of unpinned memory. */
  uint64_t evictions;              /**< Copies dropped to make room. */
  uint64_t write_backs;            /**< Write-backs that ended. */
  uint64_t superseded_write_backs; /**< Those that were out of date by then. */
  uint64_t reclaimed_copies;       /**< Copies that a write-back made reclaimable. */
  uint64_t reclaimed_bytes;        /**< The device memory that those take. */
  uint64_t failed_copies;          /**< Attempts at a copy that failed. */
  uint64_t parks;                  /**< Times that a request had to wait for room. */
  uint64_t wakeups;                /**< Times that one was woken. */
  uint64_t futile_wakeups;         /**< Those after which it parked again. */
  uint64_t starved_ns;             /**< The time during which some request was waiting for room. */
} sluice_counters;

/** See sluice::Usage. */
typedef struct sluice_usage {
  size_t struct_size;        /**< Set by the caller. */
  size_t capacity_bytes;     /**< The size of the pool. */
  size_t in_use_bytes;       /**< Kept in place by a task or a fetch. */
  size_t writing_back_bytes; /**< Otherwise, on their way to the host. */
  size_t owned_bytes;        /**< Otherwise, newer than the host's. */
  size_t clean_bytes;        /**< Otherwise, safe to drop. */
  size_t free_bytes;         /**< Unoccupied. */
  size_t largest_hole_bytes; /**< The longest unoccupied run. */
  size_t parked_requests;    /**< Requests that wait for room. */
  bool has_pool;             /**< Whether the pool is allocated just now. */
  uint64_t next_position;    /**< The place after that of the last task to be given room. */
} sluice_usage;

/** See sluice::HostUsage. */
typedef struct sluice_host_usage {
  size_t struct_size;          /**< Set by the caller. */
  uint64_t mirror_bytes;       /**< In mirrors now. This is what `mirror_budget_bytes` bounds. */
  uint64_t peak_mirror_bytes;  /**< The most that it has been. */
  uint64_t mapped_bytes;       /**< The addresses that are kept for mirrors, touched or not. */
  uint64_t pinned_bytes;       /**< Those of them that are pinned. */
  uint64_t spilled_bytes;      /**< In use in the spill file now. */
  uint64_t parked_requests;    /**< Requests and transfers that wait for a mirror, a turn or a merge. */
  uint64_t parks;              /**< Times that one had to wait. */
  uint64_t evictions;          /**< Mirrors that had the value, and were taken back. */
  uint64_t disk_read_bytes;    /**< Read from the spill file and from wrapped files. */
  uint64_t disk_written_bytes; /**< Written to them. */
  uint64_t failed_disk_copies; /**< Reads and writes that failed. */
} sluice_host_usage;

/** What sluice_report() writes. See sluice::Report. */
enum { SLUICE_COUNTERS_TABLE = 0, SLUICE_COUNTERS_JSON = 1, SLUICE_TIMELINE = 2, SLUICE_TRACE = 3 };

/** Is given some text, which lasts until it returns. */
typedef void (*sluice_on_text)(const char* text, void* user);

/** Notices work that has ended and runs its callbacks. Returns whether there is more to poll for. */
SLUICE_API bool sluice_poll(sluice_context* context);
/** Blocks until every request has ended. Reports the first failure that nobody else heard of. */
SLUICE_API sluice_code sluice_wait_idle(sluice_context* context, int64_t timeout_ns);
/** What `device` has done. */
SLUICE_API sluice_code sluice_get_counters(const sluice_context* context, sluice_place device,
                                           sluice_counters* counters);
/** What `device` holds. */
SLUICE_API sluice_code sluice_get_usage(const sluice_context* context, sluice_place device,
                                        sluice_usage* usage);
/** What the host and the disk hold, and what they have done. */
SLUICE_API sluice_code sluice_get_host_usage(const sluice_context* context, sluice_host_usage* usage);
/** What a tenant's copies take on `device`. */
SLUICE_API sluice_code sluice_get_tenant_bytes(const sluice_context* context, sluice_place device,
                                               size_t tenant, size_t* bytes);
/** Calls `on_text` once, with the report. */
SLUICE_API sluice_code sluice_report(const sluice_context* context, int which, sluice_on_text on_text,
                                     void* user);
/** Gives #SLUICE_STALLED, with the figures, if nothing is in flight and yet a task is parked. */
SLUICE_API sluice_code sluice_stall_report(const sluice_context* context);
/** Succeeds unless `device` was lost. */
SLUICE_API sluice_code sluice_health(const sluice_context* context, sluice_place device);
/** Calls `on_text` with the name of each datum whose value went down with a device. */
SLUICE_API sluice_code sluice_lost_data(const sluice_context* context, sluice_on_text on_text, void* user);
/** Calls `on_text` with each invariant that is broken. For tests: it is slow. */
SLUICE_API sluice_code sluice_audit(const sluice_context* context, sluice_on_text on_text, void* user);

/** @} */

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif
