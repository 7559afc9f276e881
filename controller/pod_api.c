/* What pods call. The token alone says which pod that is; nothing in a request can name another. */
#include "state.h"

static cJSON *facts_of(const Set *set, Pod *pod)
{
	AUTO(cJSON) object = stored_get(&pod->object, POD_SPEC_HOLDER);
	AUTO(cJSON) parent = stored_get(&set->object, SET_SPEC_HOLDER);
	bool owned =
		parent && json_text_is(owner_reference(object), "uid", json_text(parent, "metadata.uid"));
	cJSON *facts = pod_facts(object, owned ? parent : NULL);

	pod->facts = digest_json(0, facts) | 1;
	return facts;
}

static void answer_self(Set *set, Pod *pod, HttpExchange *exchange)
{
	AUTO(cJSON) facts = facts_of(set, pod);

	set->scope->controller->pod_requests[OUTCOME_ACCEPTED]++;
	exchange_reply_json(exchange, 200, facts);
}

static void take_report(Set *set, Pod *pod, HttpExchange *exchange)
{
	Controller *controller = set->scope->controller;
	AUTO(cJSON) report = NULL;
	Claims *claims;
	Error err;

	if (exchange_json(exchange, &report, &err) < 0 ||
	    claims_accept(&controller->claims, report, &claims, &err) < 0) {
		controller->pod_requests[OUTCOME_REFUSED]++;
		exchange_reply_line(exchange, 400, "%s", err.text);
		return;
	}
	controller->pod_requests[OUTCOME_ACCEPTED]++;
	agent_reported(set, pod, claims);
	if (!pod->facts)
		cJSON_Delete(facts_of(set, pod));

	AUTO(char) answer = xasprintf("{\"heartbeatSeconds\":%lld,\"self\":\"%016llx\"}",
	                              (long long)(controller->settings->heartbeat / 1000),
	                              (unsigned long long)pod->facts);
	exchange_reply(exchange, 200, "application/json", answer);
}

static void on_self(void *controller, HttpExchange *exchange)
{
	authenticate(controller, exchange, answer_self);
}

static void on_report(void *controller, HttpExchange *exchange)
{
	authenticate(controller, exchange, take_report);
}

const HttpRoute pod_routes[] = {
	{"POST", "/v1/report", on_report},
	{"GET", "/v1/self", on_self},
	{0},
};
