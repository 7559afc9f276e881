/* From an AdmissionReview to its answer. No I/O. */
#pragma once

#include "tenantguard/injection.h"

typedef struct {
	const InjectionSettings *settings;
	const char *own_namespace;
	const char *obstacle; /* why no pod of this namespace can be changed now, or NULL */
	const cJSON *limit_ranges;
	const cJSON *quotas;
} ReviewContext;

/* The answer allows the pod whatever it holds. Fails only on what is no AdmissionReview. */
int review_answer(const cJSON *review, const ReviewContext *context, cJSON **out, Error *err);
