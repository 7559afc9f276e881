#include "minio/domain.h"
#include "minio/tenant.h"
#include "tenantguard/base/file.h"
#include "tenantguard/base/text.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#define CREDENTIALS "export MINIO_ROOT_USER=user\nexport MINIO_ROOT_PASSWORD=password\n"
#define CLAIM \
	"'volumeClaimTemplate':{'spec':{'accessModes':['x'],'resources':{'requests':{'storage':'1Gi'}}}}"
#define POOL(servers, volumes) "{'name':'p','servers':" #servers ",'volumesPerServer':" #volumes "," CLAIM "}"
#define SOUND "'configuration':{'name':'c'},'pools':[" POOL(4, 1) "]"

/* Single quotes stand for double ones. */
static cJSON *tenant_with(const char *spec)
{
	AUTO(char) text = xasprintf("{'metadata':{'name':'t','namespace':'ns'},'spec':{%s}}", spec);

	for (char *quote; (quote = strchr(text, '\''));)
		*quote = '"';
	cJSON *tenant = cJSON_Parse(text);
	cr_assert(tenant, "%s", text);
	return tenant;
}

static Buffer buffer_of(const char *text)
{
	Buffer buffer = {0};

	buffer_add_text(&buffer, text);
	return buffer;
}

static Buffer recorded_bytes(const cJSON *recording, const char *field)
{
	AUTO(char) encoded_field = xasprintf("%sBase64", field);
	const char *encoded = json_text(recording, encoded_field);
	Buffer bytes = buffer_of(json_text(recording, field));
	Error err;

	cr_assert_eq(base64_decode(encoded, strlen(encoded), &bytes, &err), 0);
	return bytes;
}

static void expect_recording(const cJSON *recording, const cJSON *tenant)
{
	SCOPED(Buffer) source = recorded_bytes(recording, "secret");
	SCOPED(Buffer) expected = recorded_bytes(recording, "file");
	SCOPED(Buffer) file = {0};
	Error err;
	int result = minio_config_render(tenant, &source, json_text(recording, "clusterDomain"), &file, &err);

	cr_expect_eq(result, expected.size ? 0 : -1, "%s", json_text(recording, "name"));
	cr_expect(file.size == expected.size &&
	                  !memcmp(buffer_text(&file), buffer_text(&expected), file.size),
	          "%s gave\n%s", json_text(recording, "name"), buffer_text(&file));
}

Test(minio_config, gives_every_recorded_file)
{
	SCOPED(Buffer) text = {0};
	AUTO(cJSON) recordings = NULL;
	Error err;

	cr_assert_eq(file_read(AT_FDCWD, "tests/data/minio/cases.json", MINIO_CONFIG_MAX, &text, &err), 0);
	cr_assert_eq(json_parse(text.data, text.size, &recordings, &err), 0);
	cr_assert_eq(cJSON_GetArraySize(recordings), 36);
	JSON_EACH (recording, recordings) {
		AUTO(cJSON) trimmed = tenant_trim(json_get(recording, "tenant"));

		expect_recording(recording, json_get(recording, "tenant"));
		expect_recording(recording, trimmed);
	}
}

Test(minio_config, names_pools_by_position_and_keeps_nul_bytes)
{
	static const char line[] = "export A=\"x\0y\"\n";
	AUTO(cJSON) tenant =
		tenant_with("'pools':[" POOL(1, 1) ",{'servers':4,'volumesPerServer':2}],'subPath':'d'");
	SCOPED(Buffer) source = buffer_of(CREDENTIALS);
	SCOPED(Buffer) file = {0};
	Error err;

	buffer_add(&source, line, sizeof(line) - 1);
	cr_assert_eq(minio_config_render(tenant, &source, "corp", &file, &err), 0);
	cr_assert_eq(memcmp(file.data, line, sizeof(line) - 1), 0);
	cr_expect(strstr(file.data + sizeof(line) - 1,
	                 "\"https://t-p-0.t-hl.ns.svc.corp/export/d "
	                 "https://t-ss-1-{0...3}.t-hl.ns.svc.corp/export{0...1}/d\""));
}

Test(minio_config, refuses_a_file_past_the_limit)
{
	AUTO(cJSON) tenant = tenant_with("");
	AUTO(char) path = xcalloc(1, 1 << 20);
	cJSON *pools = json_put(tenant, "spec.pools", cJSON_CreateArray());
	SCOPED(Buffer) source = buffer_of(CREDENTIALS);
	SCOPED(Buffer) file = {0};
	Error err;

	json_put_text(tenant, "spec.mountPath", memset(path, 'x', (1 << 20) - 1));
	for (int i = 0; i < 10000; i++)
		json_push_object(pools);
	cr_assert_eq(minio_config_render(tenant, &source, "", &file, &err), -1);
	cr_expect_eq(err.code, EFBIG);
}

Test(minio_config, compares_by_name)
{
	static const char *const cases[][3] = {
		{"export A=\"1\"\n", "export A=\"1\"\n", ""},
		{"export A=\"1\"\nexport B=\"1\"\n", "export B=\"2\"\nexport C=\"1\"\n", "A B C"},
		{"export A=\"\"\n", "", "A"},
		{"", "export A=\"1\"\nexport A=\"2\"\n", "A"},
		{"export A=\"x\nc2VjcmV0==\"\n", "export A=\"x\n", "(a line with no plain name)"},
		{"export A=\"x\nsecond\"\n", "export A=\"x\nother\"\n", "(a line with no plain name)"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		SCOPED(Buffer) one = buffer_of(cases[i][0]);
		SCOPED(Buffer) other = buffer_of(cases[i][1]);
		SCOPED(StringList) names = {0};

		minio_config_compare(&one, &other, &names);
		AUTO(char) joined = string_list_join(&names, " ");
		cr_expect_str_eq(joined, cases[i][2], "case %zu gave %s", i, joined);
	}
}

Test(minio_config, reads_the_host_of_a_domain)
{
	static const char *const cases[][2] = {
		{"https://a.example:9000/x?y#z", "a.example"},
		{"https://user:pass@a.example", "a.example"},
		{"https://a.example.", "a.example."},
		{"https://[::1]:9000", "["},
		{"https://caf%C3%A9.example", "caf\xc3\xa9.example"},
		{"httpd.example", ""},
		{"httpd.example:9000", ""},
		{"https://a..example", NULL},
		{"https://a.example:port", NULL},
		{"https://a example", NULL},
		{"https://%41.example", NULL},
		{"https://a.example/%zz", NULL},
		{"https://u{@a.example", NULL},
		{"https://[::1", NULL},
		{"http_x:1", NULL},
		{"https://aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.example", NULL},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(char) host = minio_domain_host(cases[i][0]);

		cr_expect(cases[i][1] ? text_equal(host, cases[i][1]) : !host, "%s gave %s", cases[i][0],
		          host);
	}
}

Test(minio_config, lists_tls_secrets_with_their_keys)
{
	static const char *const cases[][2] = {
		{"", "t-tls* server public.crt private.key -;"},
		{"'requestAutoCert':false", ""},
		{"'externalCertSecret':[{'name':'a','type':'kubernetes.io/"
	         "tls'},{'name':'b','type':'cert-manager.io/v1'}]",
	         "a server tls.crt tls.key -;b server tls.crt tls.key ca.crt;t-tls* server public.crt "
	         "private.key -;"},
		{"'requestAutoCert':false,'externalClientCertSecrets':[{'name':'a','type':'cert-manager.io/"
	         "v1alpha2'}],"
	         "'externalCaCertSecret':[{'name':'b'},{'name':'c','type':'kubernetes.io/tls'},"
	         "{'name':'d','type':'cert-manager.io/v1'}]",
	         "a client tls.crt tls.key ca.crt;b ca - - public.crt;c ca - - tls.crt;d ca - - ca.crt;"},
		{"'requestAutoCert':false,'kes':{}",
	         "t-client-tls* client public.crt private.key -;t-kes-tls* ca - - public.crt;"},
		{"'requestAutoCert':false,'externalClientCertSecret':{'name':'a'},"
	         "'kes':{'externalCertSecret':{'name':'b','type':'cert-manager.io/v1'}}",
	         "a client tls.crt tls.key -;b ca - - tls.crt;"},
		{"'requestAutoCert':false,'externalClientCertSecret':{'name':'unused without KES'}", ""},
	};
	static const char *const uses[] = {"server", "client", "ca"};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(cJSON) whole = tenant_with(cases[i][0]);
		AUTO(cJSON) tenant = tenant_trim(whole);
		SCOPED(MinioTlsSecrets) secrets = minio_tls_secrets(tenant);
		SCOPED(Buffer) text = {0};

		ARRAY_EACH (const MinioTlsSecret, s, secrets.items, secrets.count)
			buffer_printf(&text, "%s%s %s %s %s %s;", s->name, s->autocert ? "*" : "",
			              uses[s->use], s->certificate_key ? s->certificate_key : "-",
			              s->private_key ? s->private_key : "-", s->ca_key ? s->ca_key : "-");
		cr_expect_str_eq(buffer_text(&text), cases[i][1], "case %zu gave %s", i, buffer_text(&text));
	}
}

Test(minio_config, validates_a_tenant)
{
	static const char *const cases[][2] = {
		{SOUND, NULL},
		{"'configuration':{'name':'c'},'pools':[" POOL(1, 1) "," POOL(2, 2) "]", NULL},
		{SOUND ",'features':{'domains':{'minio':['a.example','b.example']}}", NULL},
		{"'configuration':{'name':'c'}", "pools"},
		{"'pools':[" POOL(4, 1) "]", "configuration"},
		{"'configuration':{'name':'c'},'pools':[" POOL(0, 1) "]", "positive"},
		{"'configuration':{'name':'c'},'pools':[" POOL(3, 1) "]", "at least 4"},
		{"'configuration':{'name':'c'},'pools':[{'servers':4,'volumesPerServer':1}]", "storage"},
		{SOUND ",'kes':{'gcpWorkloadIdentityPool':'x'}", "GCP"},
		{SOUND ",'features':{'domains':{'minio':['a..example']}}", "malformed"},
		{SOUND ",'features':{'domains':{'minio':['a.example','b.a.example']}}", "overlap"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(cJSON) tenant = tenant_with(cases[i][0]);
		Error err = {0};

		cr_expect_eq(tenant_validate(tenant, &err), cases[i][1] ? -1 : 0, "case %zu: %s", i,
		             err.text);
		cr_expect(!cases[i][1] || strstr(err.text, cases[i][1]), "case %zu: %s", i, err.text);
	}
}
