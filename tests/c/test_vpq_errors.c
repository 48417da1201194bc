/* Bad arguments to vpq. */
#include "support/neighbours.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 6, DIM = 8, ROW_BYTES = 8, K = 3, POOL_BYTES = 1 << 15, PART_BYTES = 1024 };

/* Good arguments for every call, of which a test spoils one. The arrays are parts of one pool. */
struct calls {
    struct corpus corpus;
    struct array pool;
    rafter_array x, codes, out, row_ids, scores, ids, originals, centers, books;
    struct row_source source;
    rafter_row_reader reader;
    rafter_vpq_train_args train;
    rafter_vpq_create_args create;
    rafter_vpq_encode_args encode;
    rafter_vpq_decode_args decode;
    rafter_vpq_add_args add;
    rafter_vpq_search_args search;
    rafter_vpq_read_args read;
    rafter_vpq *made;
};

static void prepare(struct calls *c)
{
    *c = (struct calls){.corpus = corpus_make((struct vpq_case){SHAPE(ROWS, DIM, 4, 2)})};
    corpus_add(&c->corpus, ROWS, AS_CODES);
    c->pool = output_make(&c->corpus.q.spec, RAFTER_UINT8, 1, POOL_BYTES);
    const struct {
        rafter_array *view;
        rafter_dtype dtype;
        int64_t rank, shape[3];
    } parts[] = {
        {&c->x, RAFTER_INT8, 2, {ROWS, DIM}},
        {&c->codes, RAFTER_UINT8, 2, {ROWS, ROW_BYTES}},
        {&c->out, RAFTER_FLOAT32, 2, {ROWS, DIM}},
        {&c->row_ids, RAFTER_INT64, 1, {ROWS}},
        {&c->scores, RAFTER_FLOAT32, 2, {ROWS, K}},
        {&c->ids, RAFTER_INT64, 2, {ROWS, K}},
        {&c->originals, RAFTER_INT8, 2, {ROWS, DIM}},
        {&c->centers, RAFTER_FLOAT32, 2, {2, DIM}},
        {&c->books, RAFTER_FLOAT32, 3, {4, 256, 2}},
    };
    for (int64_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i].view = rafter_array_view((char *)c->pool.view.data + i * PART_BYTES, test_device,
                                           parts[i].dtype, parts[i].rank, parts[i].shape);
    c->source = (struct row_source){c->corpus.values, ROWS, DIM, .bad_row = -1};
    c->reader = reader_of(&c->source);
    c->train = (rafter_vpq_train_args){sizeof c->train, .x = &c->x};
    c->create = (rafter_vpq_create_args){sizeof c->create, &c->centers, .codebooks = &c->books};
    c->encode = (rafter_vpq_encode_args){sizeof c->encode, &c->x, .codes = &c->codes};
    c->decode = (rafter_vpq_decode_args){sizeof c->decode, &c->codes, &c->out};
    c->add = (rafter_vpq_add_args){sizeof c->add, &c->x, .ids = &c->row_ids};
    c->search = (rafter_vpq_search_args){sizeof c->search, &c->x, &c->scores, &c->ids,
                                         .refine = &c->originals};
    c->read = (rafter_vpq_read_args){sizeof c->read, &c->centers, &c->books, &c->codes,
                                     .ids = &c->row_ids};
}

static void finish_untouched(struct calls *c)
{
    assert_null(c->made);
    check_stored(&c->corpus);
    char *found = array_download(&c->pool);
    assert_memory_equal(found, c->pool.host, c->pool.bytes);
    free(found);
    array_free(&c->pool);
    corpus_free(&c->corpus);
}

#define FAILS(change, call, status, text)                                                          \
    do {                                                                                           \
        struct calls c;                                                                            \
        prepare(&c);                                                                               \
        change;                                                                                    \
        assert_fails(call, status, text);                                                          \
        finish_untouched(&c);                                                                      \
    } while (0)

#define NOT_MADE(name, change, text)                                                               \
    FAILS(change, rafter_vpq_##name(test_queue, &c.name, &c.made), RAFTER_ERROR_ARGUMENT, text)
#define REFUSED(name, change, text)                                                                \
    FAILS(change, rafter_vpq_##name(test_queue, c.corpus.q.vpq, &c.name), RAFTER_ERROR_ARGUMENT,   \
          text)

/* In C a pq_bits of 0 asks for the default. */
SWEEP(a_bad_code_width_is_refused_with_the_range)
{
    NOT_MADE(train, c.train.pq_bits = 56, "pq_bits is 56, but it must be from 4 to 8");
    NOT_MADE(train, c.train.pq_bits = 3, "pq_bits is 3, but it must be from 4 to 8");
    NOT_MADE(train, c.train.pq_bits = 9, "pq_bits is 9, but it must be from 4 to 8");
    NOT_MADE(train, c.train.pq_bits = -1, "pq_bits is -1, but it must be from 4 to 8");
    NOT_MADE(create, c.books.shape[1] = 1, "with pq_bits from 4 to 8");
    NOT_MADE(create, c.books.shape[1] = 0, "with pq_bits from 4 to 8");
    NOT_MADE(create, c.books.shape[1] = 100, "with 100 codewords, but there must be 2^pq_bits");
    NOT_MADE(create, c.books.shape[1] = 512, "with pq_bits from 4 to 8");
}

SWEEP(train_names_a_bad_argument)
{
    NOT_MADE(train, c.train.pq_dim = 9, "pq_dim is 9, but it must be from 1 to 8");
    NOT_MADE(train, c.train.pq_dim = INT64_MIN, "but it must be from 1 to 8");
    NOT_MADE(train, c.train.n_centers = -1, "n_centers is -1");
    NOT_MADE(train, c.train.n_centers = (1 << 20) + 1, "it must be from 1 to 1048576");
    NOT_MADE(train, c.train.iterations = -1, "iterations is -1");
    NOT_MADE(train, c.train.metric = (rafter_metric)3, "metric is 3");
    NOT_MADE(train, c.x.shape[0] = 0, "x has no rows");
    NOT_MADE(train, c.x.shape[1] = 0, "is 0, but it must be from 1 to 8192");
    NOT_MADE(train, c.x.shape[1] = 8193, "is 8193, but it must be from 1 to 8192");
    NOT_MADE(train, c.x.dtype = RAFTER_FLOAT64, "x is float64, but it must be float32, float16");
    NOT_MADE(train, c.train.x = NULL, "x and reader are both NULL");
    NOT_MADE(train, c.train.reader = &c.reader, "x and reader are both set");
    NOT_MADE(train, (c.train.x = NULL, c.train.reader = &c.reader, c.reader.read = NULL),
             "read is NULL");
    NOT_MADE(train, (c.train.x = NULL, c.train.reader = &c.reader, c.reader.rows = -1),
             "has -1 rows");
    NOT_MADE(train, (c.train.x = NULL, c.train.reader = &c.reader, c.reader.dim = -1), "is -1");
    NOT_MADE(train, c.train.struct_size = 0, "struct_size");
}

SWEEP(create_names_a_bad_argument)
{
    NOT_MADE(create, c.create.centers = NULL, "centers is NULL");
    NOT_MADE(create, c.create.codebooks = NULL, "codebooks is NULL");
    NOT_MADE(create, c.centers.dtype = RAFTER_FLOAT16,
             "centers is float16, but it must be float32");
    NOT_MADE(create, c.centers.shape[0] = 0, "n_centers is 0");
    NOT_MADE(create, c.books.rank = 1, "codebooks has shape [4], but it must have 3 axes");
    NOT_MADE(create, c.books.shape[2] = 1, "but it must have shape [4, 256, 2]");
    NOT_MADE(create, c.create.pq_dim = 2, "but it must have shape [2, 256, 4]");
    NOT_MADE(create, c.create.struct_size = 8, "struct_size");
}

static void view_on_host(struct calls *c)
{
    c->centers.data = c->corpus.q.centers;
    c->books.data = c->corpus.q.codebooks;
    c->centers.device = c->books.device = RAFTER_CPU;
}

SWEEP(a_quantiser_must_be_finite)
{
    FAILS((view_on_host(&c), c.corpus.q.centers[DIM + 2] = NAN),
          rafter_vpq_create(test_queue, &c.create, &c.made), RAFTER_ERROR_VALUE, "centers");
    FAILS((view_on_host(&c), c.corpus.q.codebooks[2047] = INFINITY),
          rafter_vpq_create(test_queue, &c.create, &c.made), RAFTER_ERROR_VALUE, "codebooks");
}

SWEEP(encode_and_decode_name_a_bad_argument_and_write_nothing)
{
    REFUSED(encode, c.encode.x = NULL, "x is NULL");
    REFUSED(encode, c.encode.codes = NULL, "codes is NULL");
    REFUSED(encode, c.x.shape[1] = 7, "x has shape [6, 7], but it must have shape [6, 8]");
    REFUSED(encode, c.x.rank = 1, "x has shape [6], but it must have 2 axes");
    REFUSED(encode, c.x.dtype = RAFTER_INT16, "x is int16");
    REFUSED(encode, c.x.data = NULL, "its data is NULL");
    REFUSED(encode, c.x.device = 5, "x is on cuda:5, but the call runs on");
    REFUSED(encode, c.x.strides[0] = INT64_MIN, "spans more than 2^48 bytes");
    REFUSED(encode, c.codes.shape[0] = 5, "codes has shape [5, 8], but it must have shape [6, 8]");
    REFUSED(encode, c.codes.dtype = RAFTER_INT8, "codes is int8, but it must be uint8");
    REFUSED(encode, c.codes.strides[0] = 12, "an output must be contiguous");
    REFUSED(encode, c.codes.data = (char *)c.codes.data + 2, "a multiple of 4 bytes");
    REFUSED(encode, c.codes.data = c.x.data, "codes shares memory with x");
    REFUSED(encode, (c.encode.scratch = c.x.data, c.encode.scratch_bytes = 1),
            "scratch shares memory with x");
    REFUSED(encode, c.encode.struct_size = 8, "struct_size");
    REFUSED(decode, c.decode.out = NULL, "out is NULL");
    REFUSED(decode, c.codes.shape[1] = 4, "codes has shape [6, 4], but it must have shape [6, 8]");
    REFUSED(decode, c.out.shape[0] = 7, "out has shape [7, 8], but it must have shape [6, 8]");
    REFUSED(decode, c.out.dtype = RAFTER_FLOAT16, "out is float16, but it must be float32");
    REFUSED(decode, c.out.data = (char *)c.out.data + 1, "a multiple of 4 bytes");
    REFUSED(decode, c.codes.data = c.out.data, "out shares memory with codes");
}

SWEEP(add_and_read_name_a_bad_argument_and_change_nothing)
{
    REFUSED(add, c.add.x = NULL, "x and codes are both NULL");
    REFUSED(add, c.add.codes = &c.codes, "x and codes are both set");
    REFUSED(add, c.x.shape[1] = 9, "x has shape [6, 9]");
    REFUSED(add, c.row_ids.shape[0] = 5, "ids has shape [5], but it must have shape [6]");
    REFUSED(add, c.row_ids.dtype = RAFTER_INT32, "ids is int32, but it must be int64");
    REFUSED(add, (c.add.ids = NULL, c.x.strides[0] = 0, c.x.shape[0] = ((int64_t)1 << 31) - ROWS),
            "fewer than 2^31");
    REFUSED(read, c.read.first = 1, "within the 6 that were added");
    REFUSED(read, c.read.first = -1, "first is -1");
    REFUSED(read, c.read.first = INT64_MAX, "within the 6 that were added");
    REFUSED(read, c.row_ids.shape[0] = 5, "ids has shape [5]");
    REFUSED(read, c.books.shape[0] = 3, "but it must have shape [4, 256, 2]");
    REFUSED(read, c.centers.data = c.books.data, "shares memory with");
}

SWEEP(search_names_a_bad_argument_and_writes_nothing)
{
    REFUSED(search, c.x.shape[1] = 7, "queries has shape [6, 7], but it must have shape [6, 8]");
    REFUSED(search, c.search.ids = NULL, "ids is NULL");
    REFUSED(search, c.scores.shape[1] = 0, "k is 0");
    REFUSED(search, c.scores.strides[0] = c.scores.shape[1] = 1025, "it must be from 1 to 1024");
    REFUSED(search, c.ids.shape[1] = 2, "ids has shape [6, 2], but it must have shape [6, 3]");
    REFUSED(search, c.ids.data = (char *)c.ids.data + 4, "a multiple of 8 bytes");
    REFUSED(search, c.scores.data = c.ids.data, "shares memory with");
    REFUSED(search, c.originals.data = c.ids.data, "ids shares memory with refine");
    REFUSED(search, c.search.n_probes = -1, "n_probes is -1");
    REFUSED(search, c.search.n_candidates = K - 1, "n_candidates is 2");
    REFUSED(search, c.search.n_candidates = 2049, "n_candidates is 2049");
    REFUSED(search, c.originals.shape[0] = 5, "refine has 5 rows, but it must have the 6");
    REFUSED(search, c.originals.shape[1] = 7, "refine has shape [6, 7]");
    REFUSED(search, (c.search.refine = NULL, c.search.n_candidates = K), "refine is not given");
    REFUSED(search, c.search.refine_reader = &c.reader, "refine and refine_reader are both set");
    REFUSED(search, (c.search.refine = NULL, c.search.refine_reader = &c.reader, c.reader.dim = 9),
            "refine has rows of 9 values");
}

SWEEP(missing_pointers_are_refused)
{
    struct calls c;
    prepare(&c);
    rafter_vpq *vpq = c.corpus.q.vpq;
    assert_refused(rafter_vpq_train(NULL, &c.train, &c.made), "queue is NULL");
    assert_refused(rafter_vpq_train(test_queue, NULL, &c.made), "args is NULL");
    assert_refused(rafter_vpq_train(test_queue, &c.train, NULL), "vpq is NULL");
    assert_refused(rafter_vpq_create(NULL, &c.create, &c.made), "queue is NULL");
    assert_refused(rafter_vpq_create(test_queue, NULL, &c.made), "args is NULL");
    assert_refused(rafter_vpq_encode(NULL, vpq, &c.encode), "queue is NULL");
    assert_refused(rafter_vpq_encode(test_queue, NULL, &c.encode), "vpq is NULL");
    assert_refused(rafter_vpq_encode(test_queue, vpq, NULL), "args is NULL");
    assert_refused(rafter_vpq_encode_scratch(test_queue, vpq, &c.encode, NULL), "bytes is NULL");
    assert_refused(rafter_vpq_decode(test_queue, NULL, &c.decode), "vpq is NULL");
    assert_refused(rafter_vpq_add(test_queue, NULL, &c.add), "vpq is NULL");
    assert_refused(rafter_vpq_search(test_queue, vpq, NULL), "args is NULL");
    assert_refused(rafter_vpq_read(NULL, vpq, &c.read), "queue is NULL");
    assert_refused(rafter_vpq_describe(vpq, NULL), "info is NULL");
    assert_refused(rafter_vpq_describe(vpq, &(rafter_vpq_info){0}), "struct_size");
    rafter_vpq_destroy(NULL);
    finish_untouched(&c);
}

SWEEP(a_queue_of_another_device_is_refused)
{
    if (test_device == RAFTER_CPU)
        skip();
    rafter_queue *cpu = NULL;
    assert_ok(rafter_queue_create(RAFTER_CPU, NULL, &cpu));
    FAILS((void)0, rafter_vpq_encode(cpu, c.corpus.q.vpq, &c.encode), RAFTER_ERROR_ARGUMENT,
          "the quantiser is on cuda:0");
    rafter_queue_destroy(cpu);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_code_width_is_refused_with_the_range),
        cmocka_unit_test(train_names_a_bad_argument),
        cmocka_unit_test(create_names_a_bad_argument),
        cmocka_unit_test(a_quantiser_must_be_finite),
        cmocka_unit_test(encode_and_decode_name_a_bad_argument_and_write_nothing),
        cmocka_unit_test(add_and_read_name_a_bad_argument_and_change_nothing),
        cmocka_unit_test(search_names_a_bad_argument_and_writes_nothing),
        cmocka_unit_test(missing_pointers_are_refused),
        cmocka_unit_test(a_queue_of_another_device_is_refused),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
