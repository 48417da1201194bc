/* The CRC-32 of zlib, gzip and PNG. */
#ifndef RAFTER_VPQ_CHECKSUM_H
#define RAFTER_VPQ_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Extends the checksum of the bytes so far, which starts as 0. */
uint32_t vpq_checksum(uint32_t so_far, const void *data, size_t bytes);

#endif
