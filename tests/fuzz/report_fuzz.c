/* Whatever a pod sends, the GuardReport holds only its own codes in its own name, and reads back the same. */
#include "controller/claims.h"
#include "controller/guard_report.h"
#include "controller/token.h"

static cJSON *publish(const Findings *claims, const cJSON *published)
{
	SCOPED(Verdict) verdict = {.pods = cJSON_Parse("[{\"metadata\":{\"name\":\"db-0\",\"uid\":\"u\"}}]")};

	verdict_add_claims(&verdict, claims, "shop/db", json_first(verdict.pods));
	findings_sort(&verdict.findings);
	return guard_report_content(&verdict, published, published ? 2 : 1);
}

static void check_claims(const Claims *claims)
{
	SCOPED(Findings) kept = {0};
	SCOPED(Findings) read_back = {0};

	claims_unpack(claims, &kept);
	AUTO(cJSON) first = publish(&kept, NULL);
	JSON_EACH (entry, json_get(first, "findings")) {
		if (!json_text_is(entry, "pod", "db-0") || !json_text_is(entry, "source", "pod") ||
		    json_get(entry, "silenced"))
			abort();
	}
	claims_read(first, "u", &read_back);
	AUTO(cJSON) second = publish(&read_back, first);
	if (kept.count > CLAIMS_MAX_FINDINGS || guard_report_digest(first) != guard_report_digest(second))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(char) text = xmemdup(data, size);
	AUTO(cJSON) report = NULL;
	SCOPED(TokenSubject) subject = {0};
	Table pool = {0};
	Claims *claims;
	Error err;

	token_peek(text, &subject, &err);
	if (json_parse(text, size, &report, &err) == 0 && claims_accept(&pool, report, &claims, &err) == 0)
		check_claims(claims);
	table_clear(&pool, NULL);
	return 0;
}
