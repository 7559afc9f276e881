#include "tenant.h"

typedef struct {
	const char *type;
	const char *certificate;
	const char *private_key;
	const char *ca;
} KeyNames;

static KeyNames key_names(const cJSON *reference)
{
	static const KeyNames known[] = {
		{"kubernetes.io/tls", "tls.crt", "tls.key", NULL},
		{"cert-manager.io/v1", "tls.crt", "tls.key", "ca.crt"},
		{"cert-manager.io/v1alpha2", "tls.crt", "tls.key", "ca.crt"},
	};

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (json_text_is(reference, "type", known[i].type))
			return known[i];
	return (KeyNames){"", "public.crt", "private.key", NULL};
}

static void add(MinioTlsSecrets *secrets, const char *name, MinioTlsUse use, KeyNames keys, bool autocert)
{
	MinioTlsSecret secret = {.use = use, .autocert = autocert, .ca_key = keys.ca};

	if (!*name)
		return;
	secret.name = xstrdup(name);
	if (use != MINIO_TLS_CA) {
		secret.certificate_key = keys.certificate;
		secret.private_key = keys.private_key;
	} else if (!keys.ca) {
		secret.ca_key = keys.certificate;
	}
	*ARRAY_PUSH(secrets->items, secrets->count) = secret;
}

static void add_named(MinioTlsSecrets *secrets, const cJSON *references, MinioTlsUse use)
{
	JSON_EACH (reference, references)
		add(secrets, json_text(reference, "name"), use, key_names(reference), false);
}

static void add_issued(MinioTlsSecrets *secrets, const cJSON *tenant, const char *suffix, MinioTlsUse use)
{
	AUTO(char) name = xasprintf("%s%s", json_text(tenant, "metadata.name"), suffix);

	add(secrets, name, use, key_names(NULL), true);
}

/* No `ca.crt` is mounted for KES: MinIO trusts the server's own certificate file. */
static void add_kes(MinioTlsSecrets *secrets, const cJSON *tenant)
{
	const cJSON *client = json_get(tenant, "spec.externalClientCertSecret");
	const cJSON *server = json_get(tenant, "spec.kes.externalCertSecret");
	/* For this one type the operator consults the server's reference in place of the client's. */
	const char *crossed = "cert-manager.io/v1";
	KeyNames client_keys = key_names(json_text_is(server, "type", crossed)   ? server
	                                 : json_text_is(client, "type", crossed) ? NULL
	                                                                         : client);
	KeyNames server_keys = key_names(server);

	client_keys.ca = NULL;
	server_keys.ca = NULL;
	if (cJSON_IsObject(client))
		add(secrets, json_text(client, "name"), MINIO_TLS_CLIENT, client_keys, false);
	else
		add_issued(secrets, tenant, "-client-tls", MINIO_TLS_CLIENT);
	if (cJSON_IsObject(server))
		add(secrets, json_text(server, "name"), MINIO_TLS_CA, server_keys, false);
	else
		add_issued(secrets, tenant, "-kes-tls", MINIO_TLS_CA);
}

MinioTlsSecrets minio_tls_secrets(const cJSON *tenant)
{
	MinioTlsSecrets secrets = {0};

	add_named(&secrets, json_get(tenant, "spec.externalCertSecret"), MINIO_TLS_SERVER);
	if (json_bool(tenant, "spec.requestAutoCert", true))
		add_issued(&secrets, tenant, "-tls", MINIO_TLS_SERVER);
	add_named(&secrets, json_get(tenant, "spec.externalClientCertSecrets"), MINIO_TLS_CLIENT);
	add_named(&secrets, json_get(tenant, "spec.externalCaCertSecret"), MINIO_TLS_CA);
	if (cJSON_IsObject(json_get(tenant, "spec.kes")))
		add_kes(&secrets, tenant);
	return secrets;
}

void minio_tls_secrets_clear(MinioTlsSecrets *secrets)
{
	for (size_t i = 0; i < secrets->count; i++)
		free(secrets->items[i].name);
	free(secrets->items);
	*secrets = (MinioTlsSecrets){0};
}

void tenant_tls_secret_names(const cJSON *tenant, StringList *names)
{
	SCOPED(MinioTlsSecrets) secrets = minio_tls_secrets(tenant);

	for (size_t i = 0; i < secrets.count; i++)
		string_list_add_once(names, secrets.items[i].name);
}
