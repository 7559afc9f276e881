/*
 * Plays random histories of one Secret and its pods, whose true values are known: slow kubelets and pulls,
 * wrong clocks, restarts, silent agents, lost nodes, a stopped controller, writes that change nothing, and
 * writes that leave no date or take one back, while the API server forgets its history.
 */
#include "scene.h"
#include "tenantguard/rotation/confirmed.h"
#include "tenantguard/rotation/progress.h"

#include <criterion/criterion.h>

#define SEEDS 150
#define PODS 3
#define EVENTS 12
#define GRACE 120
#define LONGEST_DELIVERY 90
#define HEARTBEAT 60
#define HISTORY 300

typedef struct {
	Pod *pod;
	int serial, mounted, held; /* `held` is -1 until its container starts */
	time_t created, starts_at, started, skew, next_sync, changed, heard_at;
	bool by_file, reloads, guarded, mute, lost, deleting;
	PodUses uses;
	bool is_heard;
} ModelPod;

typedef struct {
	cJSON *object;
	time_t ended; /* by the next version, or 0 */
} Version;

typedef struct {
	unsigned seed, random;
	Version versions[EVENTS + 1];
	int version_count, keys; /* a removal takes the last key */
	time_t dated, labelled;  /* by the manager of the keys, and by another */
	time_t away_until;       /* nobody runs the command */
	SecretDates dates;
	SecretPast past;
	bool is_dated;
	time_t now, written, offset, asked, due;
	int value, serials;
	bool stopped, has_news;
	ModelPod pods[PODS];
	Rotations *rotations;
	cJSON *report;
} Model;

static struct {
	int done, with_old_pods, by_asking, by_restart, after_removal;
} totals;

static int roll(Model *model, int sides)
{
	model->random = model->random * 1664525U + 1013904223U;
	return (int)((model->random >> 16) % (unsigned)sides);
}

static void render(Model *model, ModelPod *pod)
{
	const char *mount = "{'name':'db','mountPath':'/db'}";
	AUTO(cJSON) object = scene_json(
		"{'apiVersion':'v1','kind':'Pod','metadata':{'name':'web-%d','namespace':'ns','uid':'%d',"
		"'creationTimestamp':'%s','ownerReferences':[{'apiVersion':'apps/v1','kind':'StatefulSet',"
		"'name':'web','controller':true}]},'spec':{'nodeName':'node','volumes':[{'name':'db','secret'"
		":"
		"{'secretName':'db'}},{'name':'tenantguard','projected':{'sources':[{'serviceAccountToken':"
		"{'audience':'tenantguard'}}]}}],'containers':[{'name':'app','image':'app','%s':[%s]}]},"
		"'status':{'phase':'%s','startTime':'%s','conditions':[{'type':'Ready','status':'%s'}],"
		"'containerStatuses':[{'name':'app','state':{'%s':{'startedAt':'%s'}}}]}}",
		pod->serial, pod->serial, timestamp_text(pod->created).text,
		pod->by_file ? "volumeMounts" : "envFrom",
		pod->by_file ? mount : "{'secretRef':{'name':'db'}}", pod->started ? "Running" : "Pending",
		timestamp_text(pod->created + pod->skew).text, pod->started && !pod->lost ? "True" : "False",
		pod->started ? "running" : "waiting", timestamp_text(pod->started + pod->skew).text);

	if (pod->guarded)
		scene_patch(object,
		            "{'spec':{'initContainers':[{'name':'tenantguard','image':'tenantguard:1','args':"
		            "['agent'],"
		            "'restartPolicy':'Always','volumeMounts':[%s,{'name':'tenantguard',"
		            "'mountPath':'/var/run/tenantguard'}]}]}}",
		            mount);
	if (pod->deleting)
		json_put_text(object, "metadata.deletionTimestamp", timestamp_text(model->now).text);
	pod_free(pod->pod);
	pod->pod = pod_decode(NULL, object);
	model->has_news = true;
}

static void clear_pod(ModelPod *pod)
{
	pod_free(pod->pod);
	pod_uses_clear(&pod->uses);
}

static void replace(Model *model, ModelPod *pod)
{
	clear_pod(pod);
	*pod = (ModelPod){
		.serial = model->serials++, .mounted = model->value, .held = -1, .created = model->now};
	pod->starts_at = model->now + roll(model, 2) * roll(model, 200);
	pod->next_sync = model->now + 1 + roll(model, LONGEST_DELIVERY);
	pod->skew = (time_t)(roll(model, 3) - 1) * 3600;
	pod->by_file = roll(model, 3);
	pod->reloads = pod->by_file && roll(model, 4);
	pod->guarded = roll(model, 6);
	render(model, pod);
}

/* A report takes a moment, which makes its change look later. */
static void report(Model *model, ModelPod *pod)
{
	if (!pod->guarded || pod->mute || model->stopped)
		return;
	pod_uses_clear(&pod->uses);
	if (pod->changed)
		pod_uses_add(&pod->uses,
		             &(UseState){.secret = "db",
		                         .key = "password",
		                         .status = pod->started && pod->held < pod->mounted ? USE_STALE
		                                                                            : USE_CURRENT,
		                         .changed = SECONDS(pod->changed + model->offset + pod->serial % 3)});
	pod->heard_at = model->now;
	pod->is_heard = model->has_news = true;
}

static void live(Model *model, ModelPod *pod)
{
	bool has_news = model->now >= pod->heard_at + HEARTBEAT;

	if (!pod->lost && model->now >= pod->next_sync) {
		pod->next_sync = model->now + 1 + roll(model, LONGEST_DELIVERY);
		has_news |= pod->mounted != model->value;
		pod->changed = pod->mounted != model->value ? model->now : pod->changed;
		pod->mounted = model->value;
		pod->held = pod->reloads && pod->started ? pod->mounted : pod->held;
	}
	if (!pod->lost && pod->starts_at && model->now >= pod->starts_at) {
		pod->held = pod->by_file ? pod->mounted : model->value;
		pod->started = model->now;
		pod->starts_at = 0;
		has_news = true;
		render(model, pod);
	}
	if (has_news)
		report(model, pod);
}

static PodWord word_of(void *arg, const Pod *wanted)
{
	const Model *model = arg;

	ARRAY_EACH (const ModelPod, pod, model->pods, PODS)
		if (pod->pod == wanted && pod->is_heard)
			return (PodWord){&pod->uses, NULL, pod->heard_at + model->offset};
	return (PodWord){0};
}

static void visit_none(void *arg, const char *namespace, WorkloadVisitor *visitor, void *context)
{
	(void)arg, (void)namespace, (void)visitor, (void)context;
}

static void wake_none(void *arg, const char *key)
{
	(void)arg, (void)key;
}

static void start_controller(Model *model)
{
	rotations_free(model->rotations);
	model->rotations = rotations_new(&(RotationSources){word_of, visit_none, NULL, wake_none, model});
	model->stopped = false;
	model->has_news = true;
	for (size_t i = 0; i < PODS; i++)
		model->pods[i].is_heard = false;
}

static void reconcile(Model *model, const Pod **pods)
{
	AUTO(Workload) workload = workload_from_pod(pods[0]);
	const WorkloadView view = {.workload = workload, .pods = pods, .pod_count = PODS};
	const HealContext context = {.rules = &(WorkloadRules){.grace = SECONDS(GRACE)},
	                             .now = model->now + model->offset,
	                             .records = &(HealRecords){0}};
	SCOPED(Standing) standing = {0};
	SCOPED(Findings) findings = {0};
	PodWord words[PODS];

	for (size_t i = 0; i < PODS; i++)
		words[i] = word_of(model, pods[i]);
	rotations_assess(model->rotations, &view, &context, NULL, true, &standing);
	json_put(model->report, "rotation", standing_to_json(&standing, &view));
	json_put(model->report, "confirmed",
	         confirmed_to_json(&(Hearing){&view, words, model->asked, GRACE, context.now}, &findings)
	                 ?: cJSON_CreateNull());
	model->due = findings.recheck_at ? findings.recheck_at - model->offset : 0;
	model->has_news = false;
}

static void write_secret(Model *model)
{
	cJSON *object = scene_json("{'metadata':{'uid':'1','resourceVersion':'%d','creationTimestamp':'%s',"
	                           "'managedFields':[{'time':'%s','fieldsV1':{'f:data':{}}},{'time':'%s'}]}}",
	                           model->version_count + 2, timestamp_text(SCENE_LONG_AGO).text,
	                           timestamp_text(model->dated).text, timestamp_text(model->labelled).text);
	cJSON *data =
		(cJSON *)json_get(json_first(json_get(object, "metadata.managedFields")), "fieldsV1.f:data");

	for (int i = 0; i < model->keys; i++)
		cJSON_AddObjectToObject(data, (char[]){'f', ':', (char)('a' + i), 0});
	if (model->version_count)
		model->versions[model->version_count - 1].ended = model->now;
	model->versions[model->version_count++].object = object;
	model->is_dated = false;
}

static cJSON *secret_at(void *arg, int64_t version)
{
	const Model *model = arg;

	if (version < 2 || model->now > model->versions[version - 2].ended + HISTORY)
		return NULL;
	return cJSON_Duplicate(model->versions[version - 2].object, true);
}

static void date_secret(Model *model)
{
	const cJSON *object = model->versions[model->version_count - 1].object;

	secret_dates_clear(&model->dates);
	model->dates.name = "db";
	secret_dates_read(&model->dates, object, 0);
	secret_dates_look_back(&model->dates, object, model->now, &model->past, secret_at, model);
	model->is_dated = true;
}

static bool is_done(Model *model)
{
	const Inquiry inquiry = {.secret = &model->dates, .now = model->now, .grace = GRACE};
	const Pod *pods[PODS];

	for (size_t i = 0; i < PODS; i++)
		pods[i] = model->pods[i].pod;
	if (!model->stopped && (model->has_news || (model->due && model->now >= model->due)))
		reconcile(model, pods);
	if (model->now < model->away_until)
		return false;
	if (!model->is_dated)
		date_secret(model);
	/* The offset is measured to about a second. */
	Progress progress = progress_of(
		&inquiry, &(Consumer){pods,
	                              PODS,
	                              0,
	                              model->report,
	                              {model->stopped, true, model->offset + roll(model, 3) - 1}});
	if (progress.ask > model->asked) {
		model->asked = progress.ask;
		model->has_news = true;
	}
	return !progress.doubt;
}

static void check_all_clear(const Model *model)
{
	ARRAY_EACH (const ModelPod, pod, model->pods, PODS) {
		bool is_old = pod->created <= model->written;
		int value = pod->started ? pod->held : pod->by_file ? pod->mounted : model->value;

		if (value != model->value)
			cr_assert_fail("seed %u, second %ld: pod %d has the old value", model->seed,
			               (long)(model->now - SCENE_NOW), pod->serial);
		totals.with_old_pods += is_old && pod->changed > model->written;
		totals.by_asking += is_old && pod->guarded && pod->changed < model->written &&
		                    pod->started < model->written;
		totals.by_restart += is_old && !pod->guarded;
	}
	totals.after_removal += model->written > model->dated;
	totals.done++;
}

static bool run(Model *model, int seconds)
{
	bool done = false;

	for (int i = 0; i <= seconds; i++) {
		model->now += i > 0;
		for (size_t j = 0; j < PODS; j++)
			live(model, &model->pods[j]);
		done = is_done(model);
		if (done)
			check_all_clear(model);
	}
	return done;
}

/* The node of a pod that has yet to start is not lost: the API server would then not know what runs there. */
static void cause_event(Model *model)
{
	ModelPod *pod = &model->pods[roll(model, PODS)];
	int event = roll(model, 19);
	bool removes = event == 14 || event == 15;

	model->value += event < 4 || removes;
	model->keys -= removes;
	model->written = event < 6 || removes ? model->now : model->written;
	model->dated = event < 6 ? model->now : model->dated;
	model->labelled = event == 16 ? model->now : model->labelled;
	model->dated = event == 17 ? SCENE_LONG_AGO : model->dated;
	if (event == 18)
		model->away_until = model->now + roll(model, 3 * HISTORY);
	if (event < 6 || removes || event == 16 || event == 17)
		write_secret(model);
	if (event == 6 || event == 7)
		replace(model, pod);
	else if ((event == 8 || event == 9) && pod->started)
		pod->starts_at = model->now;
	else if (event == 10)
		pod->mute = !pod->mute;
	else if (event == 11 && model->stopped)
		start_controller(model);
	else if (event == 11)
		model->stopped = true;
	pod->lost |= event == 12 && pod->started;
	pod->deleting |= event == 13;
	render(model, pod);
}

static void play(Model *model, unsigned seed)
{
	*model = (Model){
		.seed = seed, .random = seed * 2654435761U, .now = SCENE_NOW, .written = SCENE_LONG_AGO};
	model->offset = (time_t)(roll(model, 3) - 1) * 1000;
	model->report = cJSON_CreateObject();
	model->dated = model->labelled = SCENE_LONG_AGO;
	model->keys = EVENTS + 1;
	write_secret(model);
	start_controller(model);
	for (size_t i = 0; i < PODS; i++)
		replace(model, &model->pods[i]);
	for (int i = 0; i < EVENTS; i++) {
		run(model, roll(model, roll(model, 2) ? 8 : 400));
		cause_event(model);
	}
	/* Nothing more goes wrong, and a person replaces only the pods that no agent can vouch for. */
	start_controller(model);
	model->away_until = 0;
	run(model, 2 * GRACE);
	ARRAY_EACH (ModelPod, pod, model->pods, PODS) {
		pod->mute = false;
		if (pod->lost || pod->deleting || !pod->guarded || pod->held != model->value)
			replace(model, pod);
	}
	cr_assert(run(model, 2 * HEARTBEAT), "seed %u waits for ever", seed);
	for (size_t i = 0; i < PODS; i++)
		clear_pod(&model->pods[i]);
	rotations_free(model->rotations);
	cJSON_Delete(model->report);
	secret_dates_clear(&model->dates);
	for (int i = 0; i < model->version_count; i++)
		cJSON_Delete(model->versions[i].object);
}

Test(progress_property, never_done_early_and_done_in_the_end)
{
	static Model model;

	for (unsigned seed = 1; seed <= SEEDS; seed++)
		play(&model, seed);
	/* Each kind of evidence must have been put to the test. */
	cr_expect(totals.with_old_pods >= 1000 && totals.by_asking >= 1000 && totals.by_restart >= 100,
	          "of %d all-clears, %d by a sighting, %d by asking, %d by a restart", totals.done,
	          totals.with_old_pods, totals.by_asking, totals.by_restart);
	cr_expect(totals.after_removal >= 1000, "%d after an undated write", totals.after_removal);
}
