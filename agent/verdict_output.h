/* The agent's verdict as log lines and as metrics. */
#pragma once

#include "tenantguard/findings.h"

/* A line for each entry that `after` has gained, and for each finding that it has lost. */
void verdict_log_changes(const Findings *before, const Findings *after, const Log *log);
/* The series that the controller would give for this pod. `facts` may be NULL. */
char *verdict_metrics(const Findings *findings, const cJSON *facts);
