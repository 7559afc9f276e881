#include "metrics_access.h"

#include "token.h"

#define ACCESS_REVIEW_PATH "/apis/authorization.k8s.io/v1/subjectaccessreviews"
#define TRUST_SECONDS 60
#define MAX_TRUSTED 16
#define MAX_SCRAPES 8
#define ADDRESS_SLOTS 256

/* Of each address, so that one pod cannot use up the reviews of the real scraper. */
static const RateLimit review_limit = {.burst = 10, .interval = SECONDS(2)};

/* One that waits for the API server. */
typedef struct {
	MetricsAccess *access;
	HttpExchange *exchange;
	void (*allowed)(void *arg, HttpExchange *exchange);
	void *arg;
	KubeCall *call; /* NULL for a free place */
} Scrape;

struct MetricsAccess {
	Context *context;
	Scrape scrapes[MAX_SCRAPES];
	TrustedToken trusted[MAX_TRUSTED];
	size_t trusted_count;
	RateLimiter reviews[ADDRESS_SLOTS];
};

static void refuse_stranger(HttpExchange *exchange)
{
	exchange_add_header(exchange, "WWW-Authenticate", "Bearer");
	exchange_reply_line(exchange, 401, "a bearer token that the API server accepts is required");
}

static bool was_answered(Scrape *scrape, const KubeResponse *response)
{
	scrape->call = NULL;
	if (!response->error)
		return true;
	context_warn(scrape->access->context, "cannot review a scrape of the metrics: %s",
	             response->error->text);
	exchange_reply_line(scrape->exchange, 503, "the token cannot be reviewed now");
	return false;
}

static void send_review(Scrape *scrape, const char *path, const cJSON *review, KubeDone *done)
{
	const KubeRequest request = {.method = "POST", .path = path, .body = review, .no_retry = true};

	scrape->call = kube_send(scrape->access->context->kube, &request, done, scrape);
}

static void on_authorized(void *arg, KubeResponse *response)
{
	Scrape *scrape = arg;
	MetricsAccess *access = scrape->access;

	if (!was_answered(scrape, response))
		return;
	if (!json_bool(response->body, "status.allowed", false)) {
		exchange_reply_line(scrape->exchange, 403,
		                    "this account may not get the nonResourceURL /metrics");
		return;
	}
	token_trust(&access->trusted[access->trusted_count++ % MAX_TRUSTED], token_of(scrape->exchange),
	            time(NULL) + TRUST_SECONDS);
	scrape->allowed(scrape->arg, scrape->exchange);
}

static void on_authenticated(void *arg, KubeResponse *response)
{
	static const char *const identity[] = {"uid", "groups", "extra", NULL};
	Scrape *scrape = arg;
	const cJSON *user = json_get(response->body, "status.user");

	if (!was_answered(scrape, response))
		return;
	if (!json_bool(response->body, "status.authenticated", false) || !cJSON_IsObject(user)) {
		refuse_stranger(scrape->exchange);
		return;
	}
	AUTO(cJSON) review = cJSON_CreateObject();
	json_put_text(review, "apiVersion", "authorization.k8s.io/v1");
	json_put_text(review, "kind", "SubjectAccessReview");
	json_put(review, "spec", json_pick(user, identity));
	json_put_text(review, "spec.user", json_text(user, "username"));
	json_put_text(review, "spec.nonResourceAttributes.verb", "get");
	json_put_text(review, "spec.nonResourceAttributes.path", "/metrics");
	send_review(scrape, ACCESS_REVIEW_PATH, review, on_authorized);
}

static bool is_trusted(const MetricsAccess *access, const char *token)
{
	for (size_t i = 0; i < MAX_TRUSTED; i++)
		if (token_is_trusted(&access->trusted[i], token))
			return true;
	return false;
}

static Scrape *take_place(MetricsAccess *access, const char *peer)
{
	RateLimiter *limiter = &access->reviews[digest_text(access->context->seed, peer) % ADDRESS_SLOTS];

	ARRAY_EACH (Scrape, scrape, access->scrapes, MAX_SCRAPES)
		if (!scrape->call)
			return rate_limiter_take(limiter, review_limit) ? scrape : NULL;
	return NULL;
}

void metrics_access_check(MetricsAccess *access, HttpExchange *exchange,
                          void (*allowed)(void *arg, HttpExchange *exchange), void *arg)
{
	const char *token = token_of(exchange);

	if (!token) {
		refuse_stranger(exchange);
		return;
	}
	if (is_trusted(access, token)) {
		allowed(arg, exchange);
		return;
	}
	Scrape *scrape = take_place(access, exchange_peer(exchange));
	if (!scrape) {
		exchange_reply_line(exchange, 429, "too many tokens are waiting for review");
		return;
	}
	AUTO(cJSON) review = token_review_request(token, NULL);
	*scrape = (Scrape){.access = access, .exchange = exchange, .allowed = allowed, .arg = arg};
	send_review(scrape, TOKEN_REVIEW_PATH, review, on_authenticated);
}

MetricsAccess *metrics_access_new(Context *context)
{
	MetricsAccess *access = xcalloc(1, sizeof(*access));

	access->context = context;
	return access;
}

void metrics_access_free(MetricsAccess *access)
{
	for (size_t i = 0; access && i < MAX_SCRAPES; i++)
		kube_cancel(access->scrapes[i].call);
	free(access);
}
