/* Writing an index as Faiss stores one: each object is a four-letter tag and then its members,
 * unaligned, and a vector is a 64-bit count and then its items.
 *
 * Faiss packs codes from the lowest bit too, so a row's code is its bytes after the label. */
#include "core/alloc.h"
#include "core/arith.h"
#include "vpq/file.h"
#include "vpq/file_io.h"

#include <stdlib.h>
#include <string.h>

enum {
    FAISS_INNER_PRODUCT = 0,
    FAISS_L2 = 1,
    FAISS_UNUSED_MEMBER = 1 << 20, /* What Faiss itself puts in two that it no longer reads. */
    FAISS_NO_DIRECT_MAP = 0,
    PREFETCH_ROWS = 16, /* A list's rows are scattered, so each would wait for memory. */
};

struct index {
    const struct vpq_model *model;
    const struct vpq_rows *rows;
    int64_t padded_dim, code_bytes;
    uint32_t *members; /* [rows->count]: the rows' positions, list after list. */
    uint32_t *starts;  /* [n_centers + 1]: where each list begins in members. */
};

static void put_tag(struct output *output, const char *tag)
{
    output_bytes(output, tag, 4);
}

static void put8(struct output *output, uint8_t value)
{
    output_bytes(output, &value, sizeof value);
}

static void put32(struct output *output, int64_t value)
{
    output_bytes(output, &(int32_t){(int32_t)value}, sizeof(int32_t));
}

static void put64(struct output *output, int64_t value)
{
    output_bytes(output, &value, sizeof value);
}

static void put_floats(struct output *output, const float *values, int64_t count)
{
    output_bytes(output, values, count * (int64_t)sizeof *values);
}

/* What every kind of index starts with. */
static void put_base(struct output *output, const char *tag, int64_t dim, int64_t rows,
                     rafter_metric metric)
{
    put_tag(output, tag);
    put32(output, dim);
    put64(output, rows);
    put64(output, FAISS_UNUSED_MEMBER);
    put64(output, FAISS_UNUSED_MEMBER);
    put8(output, true); /* is_trained */
    put32(output, metric == RAFTER_METRIC_L2 ? FAISS_L2 : FAISS_INNER_PRODUCT);
}

/* What every kind of transform ends with. */
static void end_transform(struct output *output, int64_t dim_in, int64_t dim_out)
{
    put32(output, dim_in);
    put32(output, dim_out);
    put8(output, true); /* is_trained */
}

static void put_normalisation(struct output *output, int64_t dim)
{
    put_tag(output, "VNrm");
    put_floats(output, &(float){2}, 1); /* The L2 norm. */
    end_transform(output, dim, dim);
}

static void put_padding(struct output *output, int64_t dim, int64_t padded_dim)
{
    put_tag(output, "RmDT");
    put64(output, padded_dim);
    for (int64_t i = 0; i < padded_dim; i++)
        put32(output, i < dim ? i : -1); /* Where each value comes from; -1 gives zero. */
    end_transform(output, dim, padded_dim);
}

/* An IndexPreTransform up to the index inside it, if one is needed. */
static void put_transforms(struct output *output, const struct index *index)
{
    const struct vpq_model *model = index->model;
    const bool normalises = model->metric == RAFTER_METRIC_COSINE;
    const bool pads = index->padded_dim > model->dim;
    if (!normalises && !pads)
        return;
    put_base(output, "IxPT", model->dim, index->rows->count, model->metric);
    put32(output, normalises + pads);
    if (normalises)
        put_normalisation(output, model->dim);
    if (pads)
        put_padding(output, model->dim, index->padded_dim);
}

/* An IndexFlat. */
static void put_centers(struct output *output, const struct index *index)
{
    const struct vpq_model *model = index->model;
    put_base(output, model->metric == RAFTER_METRIC_L2 ? "IxF2" : "IxFI", index->padded_dim,
             model->n_centers, model->metric);
    put64(output, model->n_centers * index->padded_dim);
    for (int64_t center = 0; center < model->n_centers; center++) {
        put_floats(output, model->centers + center * model->dim, model->dim);
        for (int64_t i = model->dim; i < index->padded_dim; i++)
            put_floats(output, &(float){0}, 1);
    }
}

/* A ProductQuantizer, which has no tag. */
static void put_codebooks(struct output *output, const struct index *index)
{
    const struct vpq_model *model = index->model;
    const int64_t book_values = vpq_codewords(model) * model->pq_len;
    put64(output, index->padded_dim);
    put64(output, model->pq_dim);
    put64(output, model->pq_bits);
    put64(output, model->pq_dim * book_values);
    for (int64_t j = 0; j < model->pq_dim; j++)
        put_floats(output, model->books + j * model->book_stride, book_values);
}

static const uint32_t *member_code(const struct index *index, int64_t member)
{
    return index->rows->codes + index->members[member] * index->rows->words + 1;
}

static void put_list(struct output *output, const struct index *index, int64_t first, int64_t end)
{
    const int64_t *ids = index->rows->ids;
    for (int64_t i = first; i < end; i++) {
        __builtin_prefetch(member_code(index, min64(i + PREFETCH_ROWS, end - 1)));
        output_bytes(output, member_code(index, i), index->code_bytes);
    }
    for (int64_t i = first; i < end; i++)
        put64(output, ids ? ids[index->members[i]] : index->members[i]);
}

/* An ArrayInvertedLists. */
static void put_lists(struct output *output, const struct index *index)
{
    const int64_t lists = index->model->n_centers;
    put_tag(output, "ilar");
    put64(output, lists);
    put64(output, index->code_bytes);
    put_tag(output, "full"); /* Every list's size follows, the empty ones' too. */
    put64(output, lists);
    for (int64_t list = 0; list < lists; list++)
        put64(output, index->starts[list + 1] - index->starts[list]);
    for (int64_t list = 0; list < lists; list++)
        put_list(output, index, index->starts[list], index->starts[list + 1]);
}

static void put_index(struct output *output, const void *context)
{
    const struct index *index = context;
    const struct vpq_model *model = index->model;
    put_transforms(output, index);
    put_base(output, "IwPQ", index->padded_dim, index->rows->count, model->metric);
    put64(output, model->n_centers);
    put64(output, min64(VPQ_DEFAULT_PROBES, model->n_centers));
    put_centers(output, index);
    put8(output, FAISS_NO_DIRECT_MAP);
    put64(output, 0);   /* That map's vector. */
    put8(output, true); /* by_residual */
    put64(output, index->code_bytes);
    put_codebooks(output, index);
    put_lists(output, index);
}

/* A counting sort. Lists fill from their ends, which leaves each start where it belongs. */
static void sort_into_lists(const struct index *index)
{
    const struct vpq_rows *rows = index->rows;
    const int64_t lists = index->model->n_centers;
    uint32_t *starts = index->starts;
    memset(starts, 0, (size_t)(lists + 1) * sizeof *starts);
    for (int64_t row = 0; row < rows->count; row++)
        starts[rows->codes[row * rows->words]]++;
    for (int64_t list = 0; list < lists; list++)
        starts[list + 1] += starts[list];
    for (int64_t row = rows->count - 1; row >= 0; row--)
        index->members[--starts[rows->codes[row * rows->words]]] = (uint32_t)row;
}

rafter_status vpq_faiss_write(const char *path, const struct vpq_model *model,
                              const struct vpq_rows *rows)
{
    uint32_t *memory = host_alloc((size_t)(rows->count + model->n_centers + 1), sizeof *memory);
    if (!memory)
        return file_name_failure(RAFTER_ERROR_MEMORY, "write", path);
    const struct index index = {
        .model = model,
        .rows = rows,
        .padded_dim = model->pq_dim * model->pq_len,
        .code_bytes = ceil_div(model->pq_dim * model->pq_bits, 8),
        .members = memory,
        .starts = memory + rows->count,
    };
    sort_into_lists(&index);
    const rafter_status status = file_replace(path, put_index, &index);
    free(memory);
    return status;
}
