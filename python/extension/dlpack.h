/* The parts of the DLPack 1.x ABI that a reader of arrays needs. */
#ifndef RAFTER_PYTHON_DLPACK_H
#define RAFTER_PYTHON_DLPACK_H

#include <stdint.h>

enum { DL_MAJOR_VERSION = 1 };
enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_COMPLEX = 5, DL_BOOL = 6 };

/* A capsule named "dltensor" starts with this. */
struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* NULL if contiguous. */
    uint64_t byte_offset;
};

/* In the capsule that an array type keeps as __dlpack_c_exchange_api__. */
struct dl_exchange_api {
    uint32_t major, minor;
    const void *older_api;
    const void *allocate, *managed_from_object, *managed_to_object;
    int (*view_object)(void *object, struct dl_tensor *tensor); /* May be NULL. */
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
};

#endif
