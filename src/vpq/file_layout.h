/* Version 1 of the .vpq format, as docs/vpq-format.md specifies it. None of this may change. */
#ifndef RAFTER_VPQ_FILE_LAYOUT_H
#define RAFTER_VPQ_FILE_LAYOUT_H

#include "core/arith.h"
#include "vpq/model.h"

#define FILE_MAGIC "\x89VPQ\r\n\x1a\n"

enum {
    FILE_VERSION = 1,
    FILE_ALIGNMENT = 64,
    FILE_MAX_SECTIONS = 256,
    SECTION_OPTIONAL = 1, /* A flag: a reader that does not know the section may skip it. */
};

struct file_header {
    char magic[8];
    uint32_t version, sections;
    uint64_t file_bytes;
    uint32_t table_checksum; /* With the padding after the table. */
    uint32_t checksum;       /* Of the members before it. */
};

struct file_entry {
    char name[8]; /* Padded with zeros, and not ended by one if it is that long. */
    uint64_t offset, bytes;
    uint32_t flags;
    uint32_t checksum; /* With the padding after the section. */
};

/* The contents of SECTION_SHAPE. */
struct file_shape {
    uint32_t dim, pq_dim, pq_bits, n_centers, metric, shared;
    uint64_t rows;
};

_Static_assert(sizeof(struct file_header) == 32 && sizeof(struct file_entry) == 32 &&
                   sizeof(struct file_shape) == 32,
               "no member is padded");

/* In the order that they are written. A file has all of them, or all but the last. */
enum section {
    SECTION_SHAPE,
    SECTION_CENTERS,
    SECTION_CODEBOOKS,
    SECTION_CODES,
    SECTION_IDS,
    KNOWN_SECTIONS,
};

static inline const char *section_name(enum section section)
{
    static const char names[KNOWN_SECTIONS][9] = {"shape", "centers", "codebook", "codes", "ids"};
    return names[section];
}

/* Within the limits on a model and its rows, none of these reaches 2^45. */
static inline int64_t section_bytes(enum section section, const struct vpq_model *model,
                                    int64_t rows)
{
    const int64_t bytes[KNOWN_SECTIONS] = {
        [SECTION_SHAPE] = sizeof(struct file_shape),
        [SECTION_CENTERS] = 4 * model->n_centers * model->dim,
        [SECTION_CODEBOOKS] = 4 * vpq_codebook_values(model),
        [SECTION_CODES] = 4 * rows * vpq_row_words(model->pq_dim, model->pq_bits),
        [SECTION_IDS] = 8 * rows,
    };
    return bytes[section];
}

static inline int64_t table_bytes(const struct file_header *header)
{
    return header->sections * (int64_t)sizeof(struct file_entry);
}

static inline int64_t first_section_offset(const struct file_header *header)
{
    return round_up((int64_t)sizeof *header + table_bytes(header), FILE_ALIGNMENT);
}

/* The zeros after a part that ends at this offset. */
static inline int64_t padding_after(int64_t end)
{
    return round_up(end, FILE_ALIGNMENT) - end;
}

#endif
