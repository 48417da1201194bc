/* Quantisers and their rows in files. docs/vpq-format.md specifies both formats. */
#ifndef RAFTER_VPQ_FILE_H
#define RAFTER_VPQ_FILE_H

#include "vpq/rows.h"

rafter_status vpq_file_write(const char *path, const struct vpq_model *model,
                             const struct vpq_rows *rows);

/* Gives a finished model and its rows, or else leaves nothing to free. */
rafter_status vpq_file_read(const char *path, struct vpq_model *model, struct vpq_rows *rows);

rafter_status vpq_faiss_write(const char *path, const struct vpq_model *model,
                              const struct vpq_rows *rows);

#endif
