/* Calls of vpq's encode and decode, and the plain references that they are held to. */
#ifndef RAFTER_TESTS_CODES_H
#define RAFTER_TESTS_CODES_H

#include "quantisers.h"

/* An encoded row's fields, read and written a bit at a time. */
int64_t label_of(const uint8_t *row);
int64_t code_of(const struct quantiser *q, const uint8_t *row, int64_t subspace);
void set_label(uint8_t *row, int64_t label);
void set_code(const struct quantiser *q, uint8_t *row, int64_t subspace, int64_t code);

/* Valid rows. The caller frees these, and every other array that is returned here. */
uint8_t *draw_codes(const struct quantiser *q, int64_t rows);

/* A row as the quantiser sees it: of length 1 for cosine. */
void load_vector(const struct quantiser *q, const float *values, double *vector);

rafter_status enqueue_encode(const struct quantiser *q, const rafter_array *x,
                             const rafter_array *codes);
rafter_status enqueue_decode(const struct quantiser *q, const rafter_array *codes,
                             const rafter_array *out);

/* These use the types, layouts and places of q->spec. */
uint8_t *encode_view(const struct quantiser *q, const rafter_array *x);
uint8_t *encode_rows(const struct quantiser *q, const float *values, int64_t rows);
float *decode_rows(const struct quantiser *q, const uint8_t *codes, int64_t rows);

/* Holds every label and code to an exhaustive search in double precision, and gives the mean
 * squared error of a row. A row that is not finite need only be valid. */
double check_codes(const struct quantiser *q, const float *values, const uint8_t *codes,
                   int64_t rows);

/* Compares every value exactly. A row whose label names no centre must be zeros. */
void check_decoded(const struct quantiser *q, const uint8_t *codes, const float *found,
                   int64_t rows);

/* Complains unless two runs gave the same bytes. */
void check_same_rows(const char *what, const void *found, const void *expected, int64_t rows,
                     int64_t row_bytes);

/* These make, run, check and free. */
void check_encode(struct vpq_case spec);
void check_decode(struct vpq_case spec);

/* Any shape, type, layout and place, of modest size. */
struct vpq_case random_vpq_case(void);

/* Frees the other. */
void check_same_quantiser(const char *what, const struct quantiser *q, struct quantiser other);

#endif
