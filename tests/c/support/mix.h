/* A call of each operation, that one thread can run and check over and over.
 *
 * Making a mix holds its results to the references. After that nufft's must meet its tolerance, and
 * the others must be the same bytes. */
#ifndef RAFTER_TESTS_MIX_H
#define RAFTER_TESTS_MIX_H

#include "neighbours.h"

struct mix;

/* All of the corpus's rows have been added. Mixes may share it. number varies the calls. */
struct mix *mix_make(const struct corpus *corpus, int number);
void mix_free(struct mix *mix);

/* Wipes the outputs, runs the calls and compares. It fails no test, so any thread may call it, and
 * gives NULL or what was wrong. */
const char *mix_run(struct mix *mix, const rafter_queue *queue);

#endif
