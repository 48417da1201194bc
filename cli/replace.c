/* The library hides its copy. */
#include "../src/core/replace.c" /* NOLINT(bugprone-suspicious-include) */
