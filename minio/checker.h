/* The sidecar's checking child: the agent, with the Tenant's TLS Secrets and the generated file added. */
#pragma once

#include "writer.h"

/* A ChildSpec's `run`, with a Sidecar. */
int checker_run(void *arg, Loop *loop, Error *err);
