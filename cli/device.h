/* Opening a device, and reporting what it is. */
#ifndef RAFTER_CLI_DEVICE_H
#define RAFTER_CLI_DEVICE_H

#include "cli.h"
#include "json.h"

#define MIB 1048576.0

struct device {
    int number;
    char id[16]; /* "cpu" or "cuda:N" */
    rafter_device_info info;
    char no_gpu[512]; /* If the CPU stands in for a GPU, the reason. */
    rafter_queue *queue;
};

/* Fills in all but the queue. */
rafter_status device_describe(int number, struct device *device);

/* A NULL name opens the best device. The caller destroys the queue. */
int device_open(const char *name, struct device *device);

/* The same, but a NULL name passes over GPUs below this compute capability. */
int device_open_capable(const char *name, int capability, struct device *device);

void print_device(const struct device *device);
void json_device(struct json *json, const char *key, const struct device *device);

#endif
