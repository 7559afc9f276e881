#include "feed.h"

#include <errno.h>

static void set_state(Feed *feed, FeedState state)
{
	if (feed->state == state)
		return;
	feed->state = state;
	feed->sink->state_changed(feed);
}

static void on_list_started(void *arg)
{
	Feed *feed = arg;

	feed->round++;
	if (feed->state == FEED_CURRENT)
		set_state(feed, FEED_LISTING);
}

static void on_changed(void *arg, const cJSON *object)
{
	Feed *feed = arg;

	feed->sink->put(feed, object);
}

static void on_deleted(void *arg, const cJSON *object)
{
	Feed *feed = arg;

	feed->sink->drop(feed, object);
}

static void on_recovered(void *arg)
{
	Feed *feed = arg;
	AUTO(char) failure = STEAL(feed->failure);

	if (failure)
		log_info(feed->feeds->log, "watching %s again", feed->name);
	set_state(feed, FEED_CURRENT);
}

static void on_list_ended(void *arg)
{
	Feed *feed = arg;

	feed->sink->sweep(feed);
	feed->ever_listed = true;
	on_recovered(feed);
}

static void on_failed(void *arg, const Error *error)
{
	Feed *feed = arg;
	Millis now = monotonic_now();
	bool refused = error->code == EACCES || error->code == ENOENT;

	if (!feed->failure) {
		log_warning(feed->feeds->log, "cannot watch %s, and will keep trying: %s", feed->name,
		            error->text);
		feed->failing_since = now;
	}
	/* A refusal says more than the broken connection that may have come before it. */
	if (!feed->failure || (refused && feed->state != FEED_UNREADABLE)) {
		free(feed->failure);
		feed->failure = xstrdup(error->text);
	}
	set_state(feed,
	          now - feed->failing_since > feed->feeds->patience ? FEED_UNREADABLE : FEED_INTERRUPTED);
}

void feed_start(Feed *feed, Feeds *feeds, const KubeQuery *query, const FeedSink *sink, void *arg)
{
	static const KubeHandler handler = {.list_started = on_list_started,
	                                    .changed = on_changed,
	                                    .deleted = on_deleted,
	                                    .list_ended = on_list_ended,
	                                    .failed = on_failed,
	                                    .recovered = on_recovered};

	*feed = (Feed){.feeds = feeds,
	               .next = feeds->first,
	               .sink = sink,
	               .arg = arg,
	               .name = xasprintf("%s%s%s%s%s", query->resource.plural, query->name ? "/" : "",
	                                 query->name ?: "", query->namespace ? " in namespace " : "",
	                                 query->namespace ?: ""),
	               .watch = kube_watch(feeds->kube, query, &handler, feed)};
	feeds->first = feed;
}

void feed_stop(Feed *feed)
{
	if (!feed->feeds)
		return;
	Feed **link = &feed->feeds->first;
	while (*link != feed)
		link = &(*link)->next;
	*link = feed->next;
	kube_watch_free(feed->watch);
	free(feed->name);
	free(feed->failure);
	*feed = (Feed){0};
}

bool feed_is_awaited(const Feed *feed)
{
	return feed->state == FEED_LISTING || feed->state == FEED_INTERRUPTED;
}

void feeds_renew_patience(Feeds *feeds)
{
	for (Feed *feed = feeds->first; feed; feed = feed->next) {
		feed->failing_since = monotonic_now();
		if (feed->state == FEED_UNREADABLE)
			feed->state = FEED_INTERRUPTED;
	}
}

size_t feeds_count_failing(const Feeds *feeds)
{
	size_t count = 0;

	for (const Feed *feed = feeds->first; feed; feed = feed->next)
		count += feed->failure != NULL;
	return count;
}
