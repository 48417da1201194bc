/* What every operation shares: errors, devices, queues, memory and array views.
 *
 * Every function may be called from any thread. None prints, exits or aborts. One that makes an
 * object stores NULL if it fails.
 *
 * A struct whose first member is struct_size can gain members in later releases. Set struct_size
 * to its sizeof, and zero the members that you do not use: zero always means the default. Such
 * a struct ends with no padding, which is why some of its flags are 64 bits wide. */
#ifndef RAFTER_CORE_H
#define RAFTER_CORE_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define RAFTER_API __attribute__((visibility("default")))
#else
#define RAFTER_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version, as "major.minor.patch". */
RAFTER_API const char *rafter_version(void);

/* Errors */

/* Later releases may add values. Any but RAFTER_OK is a failure. */
typedef enum rafter_status {
    RAFTER_OK = 0,
    RAFTER_ERROR_ARGUMENT = 1,    /* The call was refused, and wrote nothing. */
    RAFTER_ERROR_INDEX = 2,       /* An index or a label is out of range. */
    RAFTER_ERROR_MEMORY = 3,      /* Host or device memory ran out. */
    RAFTER_ERROR_UNAVAILABLE = 4, /* A device or a library is missing, or too old. */
    RAFTER_ERROR_DEVICE = 5,      /* The driver failed, or the device gave a wrong result. */
    RAFTER_ERROR_VALUE = 6,       /* The data holds a NaN or an infinity. */
    RAFTER_ERROR_FILE = 7,        /* A file cannot be read or written; errno says why. */
    RAFTER_ERROR_FORMAT = 8       /* A file is damaged, or is not of a kind that can be read. */
} rafter_status;

/* The message of this thread's latest failure. It is valid until the thread's next failure. */
RAFTER_API const char *rafter_last_error(void);

/* Devices. A device is an int: RAFTER_CPU, or a GPU's CUDA ordinal, from 0. */

enum { RAFTER_CPU = -1 };

typedef struct rafter_device_info {
    size_t struct_size;
    char name[256];               /* The model, as its maker names it. */
    char path[32];                /* The code that runs on it, such as "avx2" or "hopper". */
    int64_t memory_bytes;         /* In all, used or free. */
    int64_t cache_bytes;          /* Of the last level; 0 if unknown. */
    double theoretical_bandwidth; /* Bytes a second, from clock and bus width; 0 if unknown. */
    int32_t processors;           /* The CPU threads that Rafter uses, or multiprocessors. */
    int32_t compute_capability;   /* 90 for 9.0; 0 for the CPU. */
} rafter_device_info;

/* Counts the GPUs. If there are none, it stores 0 and fails with the reason. */
RAFTER_API rafter_status rafter_gpu_count(int *count);

/* Finds the device called "cpu", "cuda" or "cuda:N", and checks that it is usable.
 * NULL finds the first usable GPU, or else the CPU. */
RAFTER_API rafter_status rafter_device_find(const char *name, int *device);

/* Describes a device, or fails with the reason why it is not usable. */
RAFTER_API rafter_status rafter_device_describe(int device, rafter_device_info *info);

/* Queues. A call on a CPU queue is done when it returns. A call on a GPU queue only enqueues its
 * work on the queue's stream, unless its header says that it waits. So a fault that only a kernel
 * can see is reported later, once: by rafter_queue_wait, by rafter_queue_check, or by the queue's
 * next operation, which then does nothing else. The queue stays usable, and several threads may use
 * it at once. */

typedef struct rafter_queue rafter_queue;

/* stream is a CUstream or cudaStream_t of the device's primary context, and stays the caller's.
 * It is NULL for the legacy default stream, and for the CPU. */
RAFTER_API rafter_status rafter_queue_create(int device, void *stream, rafter_queue **queue);

/* Waits for the queue's work and frees it. Destroy a queue before its stream, and after the last
 * launch of any CUDA graph that captured calls on it. NULL is ignored. */
RAFTER_API void rafter_queue_destroy(rafter_queue *queue);

/* Waits until the queue's work is done, and reports any fault in it. */
RAFTER_API rafter_status rafter_queue_wait(const rafter_queue *queue);

/* Reports a fault in the work done so far, without waiting. */
RAFTER_API rafter_status rafter_queue_check(const rafter_queue *queue);

/* Memory, for programs that do not use CUDA themselves. Operations accept any allocator's. */

/* Allocates on the queue's device. Zero bytes give NULL. */
RAFTER_API rafter_status rafter_alloc(const rafter_queue *queue, size_t bytes, void **data);

/* Frees what rafter_alloc gave, once the queue's work is done. NULL is ignored. */
RAFTER_API void rafter_free(const rafter_queue *queue, void *data);

/* Copies after the queue's earlier work, and waits as rafter_queue_wait does. Each side is on the
 * host or on the queue's device, and they must not overlap. */
RAFTER_API rafter_status rafter_copy(const rafter_queue *queue, void *to, const void *from,
                                     size_t bytes);

/* Scratch. A call with the arguments scratch and scratch_bytes can work in the caller's memory, and
 * has a query for the size, whose name ends in _scratch. The memory is on the queue's device, at
 * any alignment, and apart from every other argument. It must stay valid until the work is done. If
 * scratch is NULL the call finds its own: on the heap, or on a GPU in the stream's pool. */

/* Array views */

typedef enum rafter_dtype {
    RAFTER_BOOL = 1,
    RAFTER_INT8 = 2,
    RAFTER_INT16 = 3,
    RAFTER_INT32 = 4,
    RAFTER_INT64 = 5,
    RAFTER_UINT8 = 6,
    RAFTER_UINT16 = 7,
    RAFTER_UINT32 = 8,
    RAFTER_UINT64 = 9,
    RAFTER_FLOAT16 = 10,
    RAFTER_BFLOAT16 = 11,
    RAFTER_FLOAT32 = 12,
    RAFTER_FLOAT64 = 13,
    RAFTER_COMPLEX64 = 14,
    RAFTER_COMPLEX128 = 15
} rafter_dtype;

/* "float32" and so on. NULL if dtype is not a type; the types are numbered from 1, with no gap. */
RAFTER_API const char *rafter_dtype_name(rafter_dtype dtype);

/* The bytes in one element. 0 if dtype is not a type. */
RAFTER_API size_t rafter_dtype_size(rafter_dtype dtype);

enum { RAFTER_MAX_RANK = 8 };

/* A view of memory that the caller owns. An operation has read the view by the time it returns,
 * but the memory must stay valid until the work is done. Any alignment and any strides will do,
 * unless the operation's header asks for more. */
typedef struct rafter_array {
    void *data; /* Element [0, 0, ...]. May be NULL if there are no elements. */
    int32_t device;
    rafter_dtype dtype;
    int64_t rank;
    int64_t shape[RAFTER_MAX_RANK];
    int64_t strides[RAFTER_MAX_RANK]; /* In elements. May be negative, or 0 in an input. */
} rafter_array;

/* A contiguous, row-major view. It checks nothing: an operation refuses a bad one. */
RAFTER_API rafter_array rafter_array_view(void *data, int device, rafter_dtype dtype, int64_t rank,
                                          const int64_t *shape);

#ifdef __cplusplus
}
#endif

#endif
