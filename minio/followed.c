#include "followed.h"

#include "place.h"
#include "tenant.h"

static void announce(const Followed *followed)
{
	timer_start(followed->news, 0);
}

static void on_list_started(void *arg)
{
	((Followed *)arg)->in_list = false;
}

static void on_changed(void *arg, const cJSON *object)
{
	Followed *followed = arg;
	AUTO(cJSON) trimmed = followed->trim(object);

	followed->in_list = true;
	if (followed->object && cJSON_Compare(followed->object, trimmed, true))
		return;
	cJSON_Delete(followed->object);
	followed->object = STEAL(trimmed);
	followed->known = true;
	announce(followed);
}

static void on_deleted(void *arg, const cJSON *object)
{
	Followed *followed = arg;

	(void)object;
	if (followed->known && !followed->object)
		return;
	cJSON_Delete(STEAL(followed->object));
	followed->known = true;
	followed->absent_since = time(NULL);
	announce(followed);
}

static void on_list_ended(void *arg)
{
	if (!((Followed *)arg)->in_list)
		on_deleted(arg, NULL);
}

static void on_failed(void *arg, const Error *error)
{
	Followed *followed = arg;

	if (followed->failure)
		return;
	followed->failure = xstrdup(error->text);
	announce(followed);
}

static void on_recovered(void *arg)
{
	Followed *followed = arg;

	free(STEAL(followed->failure));
	announce(followed);
}

static Followed *follow(Kube *kube, const KubeQuery *query, cJSON *(*trim)(const cJSON *), Timer *news)
{
	static const KubeHandler handler = {.list_started = on_list_started,
	                                    .changed = on_changed,
	                                    .deleted = on_deleted,
	                                    .list_ended = on_list_ended,
	                                    .failed = on_failed,
	                                    .recovered = on_recovered};
	Followed *followed = xmalloc(sizeof(*followed));

	*followed = (Followed){.name = xstrdup(query->name), .news = news, .trim = trim};
	followed->watch = kube_watch(kube, query, &handler, followed);
	return followed;
}

Followed *follow_tenant(Kube *kube, const char *namespace, const char *name, Timer *news)
{
	return follow(kube, &(KubeQuery){.resource = KUBE_TENANTS, .namespace = namespace, .name = name},
	              tenant_trim, news);
}

static cJSON *trim_secret(const cJSON *secret)
{
	return json_pick(secret, (const char *const[]){"metadata.name", "data", NULL});
}

Followed *follow_secret(Kube *kube, const char *namespace, const char *name, Timer *news)
{
	return follow(kube, &(KubeQuery){.resource = KUBE_SECRETS, .namespace = namespace, .name = name},
	              trim_secret, news);
}

void followed_free(Followed *followed)
{
	if (!followed)
		return;
	kube_watch_free(followed->watch);
	cJSON_Delete(followed->object);
	free(followed->name);
	free(followed->failure);
	free(followed);
}
