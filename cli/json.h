/* Writes one JSON document to standard output. A key is NULL in a list and at the top. */
#ifndef RAFTER_CLI_JSON_H
#define RAFTER_CLI_JSON_H

#include <rafter/rafter.h>

#include <stdbool.h>

/* Start it at zero. */
struct json {
    int depth;
    bool needs_comma;
};

void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* NULL is written as null. */
void json_text(struct json *json, const char *key, const char *text);
void json_integer(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);

/* A quantity that is positive if it is known. Any other is written as null. */
void json_quantity(struct json *json, const char *key, double value);
void json_measurement(struct json *json, const char *key, rafter_measurement measured);

#endif
