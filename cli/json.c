#include "json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static void begin_value(struct json *json, const char *key)
{
    if (json->depth > 0)
        printf("%s\n%*s", json->needs_comma ? "," : "", 2 * json->depth, "");
    if (key)
        printf("\"%s\": ", key);
    json->needs_comma = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putchar(bracket);
    json->depth++;
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    json->depth--;
    if (json->needs_comma)
        printf("\n%*s", 2 * json->depth, "");
    printf("%c%s", bracket, json->depth == 0 ? "\n" : "");
    json->needs_comma = true;
}

void json_text(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (!text) {
        fputs("null", stdout);
        return;
    }
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < ' ')
            printf("\\u%04x", *at);
        else
            printf(*at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    putchar('"');
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    printf("%" PRId64, value);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", stdout);
}

void json_quantity(struct json *json, const char *key, double value)
{
    begin_value(json, key);
    if (value > 0 && isfinite(value))
        printf("%.7g", value);
    else
        fputs("null", stdout);
}

void json_measurement(struct json *json, const char *key, rafter_measurement measured)
{
    if (measured.median == 0) {
        json_text(json, key, NULL);
        return;
    }
    json_open(json, key, '{');
    json_quantity(json, "median", measured.median);
    json_quantity(json, "min", measured.min);
    json_quantity(json, "max", measured.max);
    json_close(json, '}');
}
