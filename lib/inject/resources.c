/*
 * The guard's requests and limits. Other resources than these two are left to a LimitRange's defaults: a
 * limit of our own on ephemeral-storage would be taken for the whole pod's, and have it evicted.
 */
#include "steps.h"

#include <errno.h>

/* With less, the checks' child process has too little to read a large Secret. */
#define LEAST_MEMORY MEBIBYTES(32)
#define LEAST_CPU 1.0
/*
 * An autoscaler divides a pod's use by all its requests. With a tenth more of them, a saturated pod reads
 * 90%, which is still past a target of 80% and its tolerance.
 */
#define SIDECAR_SHARE 0.1
#define LEAST_CPU_SHARE 10.0

typedef struct {
	const char *name;
	const char *limit;
	const char *request;
	double least_limit;
	double least_share;
	double step; /* a request that a ratio decides is rounded up to this */
} Resource;

/* The resources that decide the QoS class. */
static const Resource counted[] = {
	{"cpu", DEFAULT_CPU_LIMIT, DEFAULT_CPU_REQUEST, LEAST_CPU, LEAST_CPU_SHARE, 1},
	{"memory", DEFAULT_MEMORY_LIMIT, DEFAULT_MEMORY_REQUEST, LEAST_MEMORY, LEAST_MEMORY, MEBIBYTES(1)},
};

static int check_quantity(const char *text, double least, Error *err)
{
	AUTO(char) minimum = quantity_text(least);

	if (quantity_parse(text) < least)
		return fail(err, EINVAL, "'%s' is not a quantity of at least %s", text, minimum);
	return 0;
}

int injection_check_cpu(const char *quantity, Error *err)
{
	return check_quantity(quantity, LEAST_CPU, err);
}

int injection_check_memory(const char *quantity, Error *err)
{
	return check_quantity(quantity, LEAST_MEMORY, err);
}

int injection_check_request(const char *quantity, Error *err)
{
	return check_quantity(quantity, 1, err);
}

/* The request nearest to `least` that a container with this limit may have. */
static double request_under(const Sizing *pod, const Resource *resource, double least, double limit)
{
	JSON_EACH (range, pod->limits) {
		double ratio = amount_in(range, "maxLimitRequestRatio", resource->name) / 1000;

		least = larger(least, amount_in(range, "min", resource->name));
		if (ratio < 1)
			continue;
		/* One step more than the quotient, since the API server compares rounded ratios. */
		double steps = smaller(limit / ratio / resource->step, INT32_MAX);
		least = larger(least, steps < INT32_MAX ? ((int32_t)steps + 1) * resource->step : limit);
	}
	return smaller(least, limit);
}

static bool has_pod_ratio(const Plan *plan, const char *resource)
{
	AUTO(cJSON) pod_limits = limits_of_type(plan, "Pod");

	JSON_EACH (limit, pod_limits) {
		if (amount_in(limit, "maxLimitRequestRatio", resource) >= 0)
			return true;
	}
	return false;
}

static void put_amounts(cJSON *resources, const char *name, double request, double limit)
{
	AUTO(char) request_text = quantity_text(request);
	AUTO(char) limit_text = quantity_text(limit);

	cJSON_AddStringToObject(WRITABLE(json_get(resources, "requests")), name, request_text);
	cJSON_AddStringToObject(WRITABLE(json_get(resources, "limits")), name, limit_text);
}

static int fit_one(const Sizing *pod, const Resource *resource, const ResourceSetting *setting, cJSON *init,
                   cJSON *sidecar, Error *err)
{
	double wanted = quantity_parse(setting->request ?: resource->request);
	double limit = setting->limit ? quantity_parse(setting->limit)
	                              : larger(quantity_parse(resource->limit), wanted);
	double least = resource->least_limit;

	JSON_EACH (range, pod->limits)
		least = larger(least, amount_in(range, "min", resource->name));
	limit = larger(limit, least);
	JSON_EACH (range, pod->limits) {
		double most = amount_in(range, "max", resource->name);

		limit = most >= 0 ? smaller(most, limit) : limit;
	}
	if (limit < least)
		return fail(err, EINVAL, "a LimitRange allows a container too little %s for the guard",
		            resource->name);
	/* An equal request keeps the pod Guaranteed, and cannot raise its ratio of limits to requests. */
	bool equal = is_guaranteed(pod) || has_pod_ratio(pod->plan, resource->name);
	double share = larger(running_total(pod, "requests", resource->name) * SIDECAR_SHARE,
	                      larger(larger(resource->least_share, least), wanted));
	double request = equal ? limit : request_under(pod, resource, wanted, limit);

	put_amounts(init, resource->name, request, limit);
	/* Autoscalers do not count the init container, and the pod waits for it, so it keeps the whole limit.
	 */
	while (!setting->limit && request > share && limit - resource->step >= least) {
		limit -= resource->step;
		request = equal ? limit : request_under(pod, resource, wanted, limit);
	}
	put_amounts(sidecar, resource->name, request, limit);
	return 0;
}

static cJSON *new_resources(void)
{
	cJSON *resources = cJSON_CreateObject();

	cJSON_AddObjectToObject(resources, "requests");
	cJSON_AddObjectToObject(resources, "limits");
	return resources;
}

int fit_resources(const Plan *plan, cJSON **out_init, cJSON **out_sidecar, Error *err)
{
	const ResourceSetting *const settings[] = {&plan->settings->cpu, &plan->settings->memory};
	AUTO(cJSON) limits = limits_of_type(plan, "Container");
	AUTO(cJSON) init = new_resources();
	AUTO(cJSON) sidecar = new_resources();

	/* Requests of ours could pass the pod's own, which is invalid. With none we share its budget. */
	if (json_first(json_get(plan->spec, "resources.requests")) ||
	    json_first(json_get(plan->spec, "resources.limits")))
		return limits->child
		               ? fail(err, EINVAL,
		                      "a LimitRange's defaults could take it past its pod-level resources")
		               : 0;

	for (size_t i = 0; i < COUNT_OF(counted); i++)
		if (fit_one(&(Sizing){.plan = plan, .limits = limits}, &counted[i], settings[i], init,
		            sidecar, err) < 0)
			return -1;
	if (check_room(&(Sizing){plan, limits, out_init ? init : NULL, sidecar}, err) < 0)
		return -1;
	if (out_init)
		*out_init = STEAL(init);
	*out_sidecar = STEAL(sidecar);
	return 0;
}
