#include "hurry.h"

#include "tenantguard/heal/plan.h"

#include <errno.h>

#define ANNOTATION_REFRESH "tenantguard.dev/refresh"

static void on_answer(void *arg, KubeResponse *response)
{
	HurryRequest *request = arg;
	Context *context = request->context;

	request->call = NULL;
	context_request_ended(context);
	if (response->error && response->error->code != ENOENT)
		context_warn(context, "cannot hurry a kubelet: %s", response->error->text);
}

static void annotate(HurryRequest *request, Context *context, const Pod *pod)
{
	AUTO(char) path = kube_path(KUBE_PODS, pod->origin->key.namespace, pod->name);
	AUTO(cJSON) patch = cJSON_CreateObject();
	AUTO(char) mark = xasprintf("%llx", (unsigned long long)digest_random_seed());

	cJSON_AddStringToObject(json_put(patch, "metadata.annotations", cJSON_CreateObject()),
	                        ANNOTATION_REFRESH, mark);
	request->context = context;
	request->call = context_send(
		context,
		&(KubeRequest){
			.method = "PATCH", .path = path, .body = patch, .content_type = KUBE_MERGE_PATCH},
		on_answer, request);
}

static time_t latest_change(const Standing *standing)
{
	time_t latest = 0;

	ARRAY_EACH (const SecretStanding, secret, standing->secrets, standing->secret_count)
		for (size_t i = 0; i < secret->change_count; i++)
			latest = secret->changes[i].at > latest ? secret->changes[i].at : latest;
	return latest;
}

static HurryRequest *free_request(Hurries *hurries)
{
	for (size_t i = 0; i < HURRIED_AT_ONCE; i++)
		if (!hurries->requests[i].call)
			return &hurries->requests[i];
	return NULL;
}

void hurries_cancel(Hurries *hurries)
{
	for (size_t i = 0; i < HURRIED_AT_ONCE; i++)
		kube_cancel(STEAL(hurries->requests[i].call));
}

void hurry_pods(Hurries *hurries, Context *context, const WorkloadState *state, const WorkloadView *view,
                const Standing *standing, time_t watched_change)
{
	const HealPolicy *policy = &context->settings->heal;

	if (!(standing->changed_at || watched_change) || !remedy_is_enabled(policy, REMEDY_SURGE) ||
	    policy->paused || heal_mode_of(view, view->workload) != HEAL_MODE_ON)
		return;
	for (size_t i = 0; i < view->pod_count && free_request(hurries); i++) {
		const Pod *pod = view->pods[i];
		PodState *known = workload_state_pod(state, pod->name);
		time_t change =
			standing_of(standing, i).state == STANDING_UNSEEN ? latest_change(standing) : 0;

		change = watched_change > change ? watched_change : change;
		if (change <= known->hurried_for || change < pod->created ||
		    pod_agent_state(pod) != AGENT_RUNNING)
			continue;
		known->hurried_for = (uint32_t)change;
		annotate(free_request(hurries), context, pod);
	}
}
