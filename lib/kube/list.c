#include "connection.h"

typedef struct {
	KubeKeep *keep;
	void *arg;
	cJSON *items;
	bool done;
	int result;
	Error *err;
} Listing;

static void on_started(void *arg)
{
	Listing *listing = arg;

	cJSON_Delete(listing->items);
	listing->items = cJSON_CreateArray();
}

static void on_object(void *arg, const cJSON *object)
{
	Listing *listing = arg;
	cJSON *kept = listing->keep ? listing->keep(listing->arg, object) : cJSON_Duplicate(object, true);

	if (kept)
		cJSON_AddItemToArray(listing->items, kept);
}

static void on_ended(void *arg)
{
	((Listing *)arg)->done = true;
}

static void on_failed(void *arg, const Error *error)
{
	Listing *listing = arg;

	listing->done = true;
	listing->result = -1;
	*listing->err = *error;
}

int kube_list(Kube *kube, const KubeQuery *query, KubeKeep *keep, void *arg, cJSON *into, Error *err)
{
	static const KubeHandler handler = {.list_started = on_started,
	                                    .changed = on_object,
	                                    .list_ended = on_ended,
	                                    .failed = on_failed};
	Listing listing = {.keep = keep, .arg = arg, .err = err};
	AUTO(KubeWatch) watch = kube_list_start(kube, query, &handler, &listing);
	int waited = kube_wait(kube, &listing.done, err);
	AUTO(cJSON) items = listing.items;

	if (waited < 0 || listing.result < 0)
		return -1;
	while (items->child)
		cJSON_AddItemToArray(into, cJSON_DetachItemViaPointer(items, items->child));
	return 0;
}
