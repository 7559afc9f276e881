#include "application.h"
#include "steps.h"
#include "volumes.h"

#include "tenantguard/base/text.h"

#include <errno.h>

/* An agent that has a token but can never find the controller would be reported as silent. */
static void connect_to_controller(Plan *plan)
{
	const char *policy = json_text(plan->spec, "dnsPolicy");

	if (text_equal(policy, "Default") || (json_bool(plan->spec, "hostNetwork", false) &&
	                                      (!*policy || text_equal(policy, "ClusterFirst")))) {
		plan_warn(plan, "findings go only to the agent's log: with this dnsPolicy it cannot find the "
		                "controller");
		return;
	}
	plan_add_controller_volume(plan);
	add_mount(plan->mounts, CONTROLLER_VOLUME, GUARD_CONNECTION_DIR, true);
}

static cJSON *add_container(Plan *plan, const char *list, const char *name, const char *command,
                            const cJSON *resources)
{
	cJSON *container = json_push_object(array_member(plan->spec, list));

	json_put_text(container, "name", name);
	json_put_text(container, "image", plan->settings->image);
	json_put_text(container, "imagePullPolicy", "IfNotPresent");
	cJSON_AddItemToArray(array_member(container, "args"), cJSON_CreateString(command));
	add_option_variables(plan, command, container);
	if (resources)
		json_put(container, "resources", cJSON_Duplicate(resources, true));
	json_put(container, "securityContext", guard_security_context(plan));
	json_put(container, "volumeMounts", cJSON_Duplicate(plan->mounts, true));
	return container;
}

/*
 * The kubelet starts one init container a second. A native sidecar makes the same checks, so the pod waits
 * for another only where it keeps data, or where something must be done before the application starts.
 */
static bool needs_init_container(const Plan *plan)
{
	static const char *const options[] = {"writable", "stage", "enforce", "fix-modes"};
	bool needed = plan->settings->ordinary_sidecar || plan->context->kind == &kind_stateful_set;

	for (size_t i = 0; i < COUNT_OF(options); i++)
		needed |= json_member(plan->options, options[i]) != NULL;
	return needed;
}

static int plan_containers(Plan *plan, Error *err)
{
	static const char *const names[] = {INIT_CONTAINER, AGENT_CONTAINER};
	bool native = !plan->settings->ordinary_sidecar;
	AUTO(cJSON) init_resources = NULL;
	AUTO(cJSON) resources = NULL;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (find_container(plan->spec, names[i]))
			return fail(err, EEXIST, "it has a container of its own named %s", names[i]);
	choose_application(plan);
	read_option_annotations(plan);
	choose_profile(plan);
	describe_application_user(plan);
	plan_ports(plan);
	plan_reload(plan);
	plan_login(plan);
	plan_sources(plan);
	connect_to_controller(plan);

	bool with_init = needs_init_container(plan);
	if (fit_resources(plan, with_init ? &init_resources : NULL, &resources, err) < 0)
		return -1;
	if (with_init)
		add_container(plan, "initContainers", INIT_CONTAINER, plan->commands[0], init_resources);
	/* No probes: a sidecar's readiness counts toward the pod's. */
	cJSON *agent = add_container(plan, native ? "initContainers" : "containers", AGENT_CONTAINER,
	                             plan->commands[1], resources);
	add_login_variables(plan, agent);
	if (native)
		json_put_text(agent, "restartPolicy", "Always");
	return 0;
}

static int add_volumes(Plan *plan, Error *err)
{
	JSON_EACH (volume, plan->volumes) {
		const char *name = json_text(volume, "name");

		if (json_find(json_get(plan->spec, "volumes"), "name", name) ||
		    volume_kind(plan, name) == VOLUME_CLAIM)
			return fail(err, EEXIST, "it has a volume of its own named %s", name);
		cJSON_AddItemToArray(array_member(plan->spec, "volumes"), cJSON_Duplicate(volume, true));
	}
	return 0;
}

static void add_pull_secrets(Plan *plan)
{
	const StringList *names = &plan->settings->pull_secrets;

	if (names->count && !plan->context->is_pod && !json_first(json_get(plan->spec, "imagePullSecrets")))
		plan_warn(plan,
		          "it now names a pull secret, so it no longer gets those of its service account");
	for (size_t i = 0; i < names->count; i++)
		if (!json_find(json_get(plan->spec, "imagePullSecrets"), "name", names->items[i]))
			json_put_text(json_push_object(array_member(plan->spec, "imagePullSecrets")), "name",
			              names->items[i]);
}

/* The template does not show these images, so the checks compare the pod with this record. */
static int record_images(Plan *plan, Error *err)
{
	static const char *const container_lists[] = {"initContainers", "containers"};
	const cJSON *original_spec = json_get(plan->original, "spec");
	AUTO(cJSON) images = cJSON_CreateObject();

	for (size_t i = 0; i < COUNT_OF(container_lists); i++) {
		JSON_EACH (container, json_get(plan->spec, container_lists[i])) {
			const char *name = json_text(container, "name");
			const char *image = json_text(container, "image");

			if (!json_text_is(find_container(original_spec, name), "image", image))
				cJSON_AddStringToObject(images, name, image);
		}
	}
	AUTO(char) text = json_print(images);
	if (images->child && !pod_annotate(plan->pod, ANNOTATION_IMAGES, text))
		return fail(err, EFBIG, "its annotations have no room for ours");
	return 0;
}

static int carry_out(Plan *plan, Error *err)
{
	if (plan->context->obstacle)
		return fail(err, EAGAIN, "%s", plan->context->obstacle);
	if (check_pod_spec(plan->spec, err) < 0)
		return -1;
	if (plan->model->oversized)
		return fail(err, EFBIG, "its spec is too large to decode");
	if (check_platform(plan, err) < 0)
		return -1;
	if ((plan->host ? plan_operator_sidecar : plan_containers)(plan, err) < 0)
		return -1;
	if (add_volumes(plan, err) < 0)
		return -1;
	add_pull_secrets(plan);
	return plan->context->is_pod ? record_images(plan, err) : 0;
}

/* Gives the pod the copy's members, and says whether they differ. */
static bool take_copy(cJSON *pod, cJSON *copy)
{
	AUTO(char) before = json_print(pod);
	AUTO(char) after = json_print(copy);
	cJSON *members = pod->child;

	pod->child = copy->child;
	copy->child = members;
	return !text_equal(before, after);
}

InjectionResult inject_guard(cJSON *pod, const InjectionSettings *settings, const PodContext *context,
                             StringList *warnings)
{
	if (!cJSON_IsObject(pod))
		return INJECTION_NOT_WANTED;
	AUTO(cJSON) copy = cJSON_Duplicate(pod, true);
	AUTO(cJSON) parts = cJSON_CreateObject();
	const Operator *host = operator_with_sidecar(pod);
	Plan plan = {
		.settings = settings,
		.context = context,
		.warnings = warnings,
		.commands = {host ? host->sidecar->commands[0] : "init",
	                     host ? host->sidecar->commands[1] : "agent"},
		.host = host,
		.original = pod,
		.pod = copy,
		.spec = WRITABLE(json_get(copy, "spec")),
		.options = cJSON_AddObjectToObject(parts, "options"),
		.lists = cJSON_AddObjectToObject(parts, "lists"),
		.mounts = cJSON_AddArrayToObject(parts, "mounts"),
		.volumes = cJSON_AddArrayToObject(parts, "volumes"),
	};
	Error err;

	add_default_annotations(&plan);
	AUTO(PodSpec) model = pod_spec_decode(NULL, copy, context->claim_templates);
	plan.model = model;
	if (!guard_is_wanted(context->kind, model, context->label)) {
		string_list_clear(warnings);
		return INJECTION_NOT_WANTED;
	}
	if (model->agent && !host) {
		string_list_clear(warnings);
		if (!context->is_pod && !text_equal(model->agent->image, settings->image))
			plan_warn(&plan, "left as it is: it has the guard already, from %s",
			          model->agent->image);
		return INJECTION_UNCHANGED;
	}
	if (carry_out(&plan, &err) < 0) {
		string_list_clear(warnings);
		plan_warn(&plan, "not guarded: %s", err.text);
		return INJECTION_UNCHANGED;
	}
	return take_copy(pod, copy) ? INJECTION_CHANGED : INJECTION_UNCHANGED;
}
