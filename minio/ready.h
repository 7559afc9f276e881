/* The listeners of PID 1: /ready, and the port for notices. Nothing here waits for anything but MinIO. */
#pragma once

#include "writer.h"

typedef struct Ready Ready;

int ready_start(Loop *loop, const Sidecar *sidecar, Ready **out, Error *err);
void ready_free(Ready *ready);
DEFINE_AUTO(Ready, ready_free)
