#include "injection_options.h"
#include "tenantguard/base/file.h"
#include "tenantguard/base/text.h"
#include "tenantguard/manifest/manifest.h"

#include <errno.h>
#include <unistd.h>

typedef enum {
	SIDECAR_NATIVE,
	SIDECAR_ORDINARY
} SidecarChoice;

typedef enum {
	KINDS_STATEFULSETS,
	KINDS_ALL
} KindsChoice;

typedef struct {
	InjectionSettings injection;
	KindsChoice kinds;
	SidecarChoice sidecar;
} InjectSettings;

static const char *const sidecar_choices[] = {
	[SIDECAR_NATIVE] = "native", [SIDECAR_ORDINARY] = "ordinary", NULL};

static const char *const kinds_choices[] = {[KINDS_STATEFULSETS] = "statefulsets", [KINDS_ALL] = "all", NULL};

static const Option options[] = {
	{"kinds", OPTION_CHOICE, offsetof(InjectSettings, kinds), "KINDS",
         "What to guard; all adds the Deployments and DaemonSets that use a Secret or a claim.",
         "statefulsets", .choices = kinds_choices},
	{"sidecar", OPTION_CHOICE, offsetof(InjectSettings, sidecar), "KIND",
         "The kind of sidecar; native needs Kubernetes 1.29.", "native", .choices = sidecar_choices},
	{0},
};

typedef struct {
	const char *name;
	Buffer bytes;
} Input;

typedef struct {
	const InjectionSettings *settings;
	const Log *log;
	InjectLabel label; /* what --kinds stands for */
	Input *inputs;
	size_t input_count;
	Table bounds;        /* of Bounds */
	size_t wanted;       /* workloads that were to be guarded */
	StringList left_out; /* by --kinds */
	bool sized_blindly;  /* a workload got the guard with no LimitRange in sight */
} Job;

/* The LimitRanges, quotas or autoscalers of all the inputs, by "KIND NAMESPACE WORKLOAD". */
typedef struct {
	TableEntry entry;
	cJSON *objects;
} Bounds;

#define ANY_NAMESPACE "*"

static void release_bounds(void *record)
{
	cJSON_Delete(((Bounds *)record)->objects);
}

static void job_clear(Job *job)
{
	for (size_t i = 0; i < job->input_count; i++)
		buffer_clear(&job->inputs[i].bytes);
	free(job->inputs);
	table_clear(&job->bounds, release_bounds);
	string_list_clear(&job->left_out);
}
DEFINE_SCOPED(Job, job_clear)

static void add_bound(Job *job, const cJSON *object)
{
	const char *const places[] = {json_text(object, "metadata.namespace"), ANY_NAMESPACE};

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		AUTO(char) key = xasprintf("%s %s %s", json_text(object, "kind"), places[i],
		                           json_text(object, "spec.scaleTargetRef.name"));
		Bounds *bounds = table_find_or_add(&job->bounds, key, sizeof(Bounds));

		bounds->objects = bounds->objects ?: cJSON_CreateArray();
		cJSON_AddItemToArray(bounds->objects, cJSON_Duplicate(object, true));
	}
}

static int read_input(Job *job, const char *path, Error *err)
{
	Input *input = ARRAY_PUSH(job->inputs, job->input_count);
	bool standard = text_equal(path, "-");
	AUTO(cJSON) objects = NULL;

	input->name = standard ? "standard input" : path;
	/* Not file_read(), which would refuse a pipe such as <(helm template ...). */
	AUTO_FD fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return fail_errno(err, "%s", input->name);
	if (file_read_stream(fd, input->name, MANIFEST_MAX_SIZE, &input->bytes, err) < 0)
		return -1;
	if (manifest_parse(input->bytes.data, input->bytes.size, &objects, err) < 0)
		return fail_within(err, "%s", input->name);
	JSON_EACH (object, objects) {
		if (json_text_is(object, "kind", "LimitRange") ||
		    json_text_is(object, "kind", "ResourceQuota") ||
		    json_text_is(object, "kind", "HorizontalPodAutoscaler"))
			add_bound(job, object);
	}
	return 0;
}

/* A manifest without a namespace may be meant for any. */
static cJSON *bounds_for(const Job *job, const cJSON *workload, const char *kind, const char *target)
{
	const char *namespace = json_text(workload, "metadata.namespace");
	cJSON *found = cJSON_CreateArray();

	for (size_t i = 0; i < (*namespace ? 2 : 1); i++) {
		AUTO(char) key = xasprintf("%s %s %s", kind,
		                           i            ? ""
		                           : *namespace ? namespace
		                                        : ANY_NAMESPACE,
		                           target);
		const Bounds *bounds = table_find(&job->bounds, key);

		JSON_EACH (bound, bounds ? bounds->objects : NULL) {
			cJSON_AddItemReferenceToArray(found, (cJSON *)bound);
		}
	}
	return found;
}

static void note_left_out(Job *job, const WorkloadKind *kind, const cJSON *workload)
{
	AUTO(PodSpec) spec = pod_spec_decode(NULL, json_get(workload, kind->template_path), NULL);
	AUTO(char) name = xasprintf("%s/%s", kind->word, json_text(workload, "metadata.name"));

	if (!spec->agent && guard_is_wanted(kind, spec, INJECT_ALL))
		string_list_add(&job->left_out, name);
}

static bool edit_workload(Job *job, const WorkloadKind *kind, cJSON *workload)
{
	const char *name = json_text(workload, "metadata.name");
	AUTO(cJSON) ranges = bounds_for(job, workload, "LimitRange", "");
	AUTO(cJSON) quotas = bounds_for(job, workload, "ResourceQuota", "");
	AUTO(cJSON) autoscalers = bounds_for(job, workload, "HorizontalPodAutoscaler", name);
	SCOPED(StringList) warnings = {0};
	const PodContext context = {.kind = kind,
	                            .label = job->label,
	                            .claim_templates = json_get(workload, "spec.volumeClaimTemplates"),
	                            .limit_ranges = ranges,
	                            .quotas = quotas,
	                            .autoscaler = injection_find_autoscaler(autoscalers, kind->name, name),
	                            .wanted_pods = injection_wanted_pods(kind, workload)};
	InjectionResult result = inject_guard((cJSON *)json_get(workload, kind->template_path), job->settings,
	                                      &context, &warnings);

	job->wanted += result != INJECTION_NOT_WANTED || kind == &kind_stateful_set;
	job->sized_blindly |= result == INJECTION_CHANGED && !ranges->child;
	for (size_t i = 0; i < warnings.count; i++)
		log_warning(job->log, "%s/%s: %s", kind->word, name, warnings.items[i]);
	return result == INJECTION_CHANGED;
}

static bool edit_object(void *arg, const char *kind_name, const char *api_version, cJSON *object)
{
	Job *job = arg;
	/* An item of a typed list has neither field itself. */
	AUTO(cJSON) type = cJSON_CreateObject();

	json_put_text(type, "kind", kind_name);
	json_put_text(type, "apiVersion", api_version);
	const WorkloadKind *kind = workload_kind_of_object(type);
	if (!kind || !kind->long_running || !kind->template_path ||
	    !text_equal(api_version, kind->api_version))
		return false;
	if (job->label == INJECT_ALL || kind == &kind_stateful_set)
		return edit_workload(job, kind, object);
	note_left_out(job, kind, object);
	return false;
}

static void log_summary(const Job *job)
{
	for (size_t i = 0; i < job->left_out.count; i++)
		log_warning(job->log,
		            "%s: not guarded: it uses a Secret or a claim, but its kind needs --kinds all",
		            job->left_out.items[i]);
	if (!job->wanted)
		log_warning(job->log, "there is %s; for the pods that an operator makes, use the webhook",
		            job->label == INJECT_ALL ? "no workload with a Secret or a claim to guard"
		                                     : "no StatefulSet to guard");
	if (job->sized_blindly)
		log_info(job->log,
		         "the guard was sized with no LimitRange in sight; if the namespace has one, "
		         "or a quota, pass it with the manifests");
}

static int run(void *arg, const Invocation *invocation, Error *err)
{
	InjectSettings *settings = arg;
	const StringList *paths = &invocation->operands;
	SCOPED(Job) job = {&settings->injection, &invocation->log,
	                   .label = settings->kinds == KINDS_ALL ? INJECT_ALL : INJECT_TRUE};
	SCOPED(Buffer) output = {0};

	settings->injection.ordinary_sidecar = settings->sidecar == SIDECAR_ORDINARY;
	if (!paths->count && isatty(STDIN_FILENO))
		return fail(err, EINVAL, "give a file, or pipe manifests in");
	if (injection_settings_complete(&settings->injection, job.log, err) < 0)
		return -1;
	for (size_t i = 0; i < (paths->count ?: 1); i++)
		if (read_input(&job, paths->count ? paths->items[i] : "-", err) < 0)
			return -1;
	ARRAY_EACH (const Input, input, job.inputs, job.input_count) {
		SCOPED(Buffer) edited = {0};

		if (manifest_edit(input->bytes.data, input->bytes.size, edit_object, &job, &edited, err) < 0)
			return fail_within(err, "%s", input->name);
		if (job.input_count > 1)
			manifest_append(&output, edited.data, edited.size);
		else
			output = STEAL(edited);
	}
	log_summary(&job);
	/* Only now, so that a failure never sends half of a manifest down a pipe. */
	return file_write_stream(STDOUT_FILENO, "standard output", output.data, output.size, err);
}

const Command inject_command = {
	.name = "inject",
	.operands = "[FILE...]",
	.max_operands = SIZE_MAX,
	.summary = "Add the guard to the workloads in manifests",
	.description = "Reads JSON or YAML from the files or standard input, and writes it with the init "
		       "container and the sidecar added to each StatefulSet, or with --kinds all to each "
		       "workload that uses a Secret or a claim. All else stays as it was, comments too. "
		       "What to guard is found in the pod template, whose annotations " ANNOTATION_PREFIX
		       "OPTION set the options of init and agent.",
	.examples = "tenantguard inject --image registry.example/tenantguard:" TENANTGUARD_VERSION
		    " db.yaml | kubectl apply -f -\n"
		    "# As a filter, with the image from the environment\n"
		    "export OPERATOR_SIDECAR_IMAGE=registry.example/tenantguard:" TENANTGUARD_VERSION "\n"
		    "helm template db ./chart | tenantguard inject --kinds all >guarded.yaml\n",
	.groups = {{injection_options, offsetof(InjectSettings, injection)}, {options, 0}},
	.settings_size = sizeof(InjectSettings),
	.run = run,
};
