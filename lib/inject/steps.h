/* The steps of an injection, in the order in which injection.c takes them. */
#pragma once

#include "amounts.h"
#include "plan.h"

/* admissible.c: fails for a pod that is malformed or too large. */
int check_pod_spec(const cJSON *spec, Error *err);
/* platform.c: fails for a pod that may be scheduled where the image cannot run. */
int check_platform(const Plan *plan, Error *err);
/* resources.c: both stay NULL where the containers must have none. `out_init` may be NULL. */
int fit_resources(const Plan *plan, cJSON **out_init, cJSON **out_sidecar, Error *err);
/* room.c */
int check_room(const Sizing *pod, Error *err);

/* annotations.c */
void add_default_annotations(Plan *plan);
void read_option_annotations(Plan *plan);
/* Appends the variables for the options that the command has. */
void add_option_variables(const Plan *plan, const char *command, cJSON *container);

/* ports.c: the ports to probe, and the options that depend on the pod's network and processes. */
void plan_ports(Plan *plan);
void plan_reload(Plan *plan);

/* foreign_uses.c */
/* For each use of the model, whether it shows the guard a value that the application lacks. For the caller to
 * free. */
bool *find_foreign_uses(const Plan *plan);
bool shares_processes(const Plan *plan);
/* Whether turning shareProcessNamespace on would let the application read such a value. */
bool sharing_would_expose(const Plan *plan);

/* login.c */
void plan_login(Plan *plan);
void add_login_variables(const Plan *plan, cJSON *agent);

/* sources.c: brings the pod's Secrets, CAs and claims into our containers' sight. */
void plan_sources(Plan *plan);

/* excuses.c */
/* For the file at our `path`, which the application takes as a variable. */
void excuse_variable(Plan *plan, const SecretUse *use, const char *path);
/* For the files whose modes the application never checks, or that its start-up script copies first. */
void excuse_modes(Plan *plan);
/* For the form of a key that an init container copies: that is where charts convert it. */
void excuse_conversions(Plan *plan);

/* operator_sidecar.c: the way for a pod that has an operator's two containers. NULL for other pods. */
const Operator *operator_with_sidecar(const cJSON *pod);
int plan_operator_sidecar(Plan *plan, Error *err);
