#include "tenantguard/pod/tls_summary.h"

#include "tenantguard/base/text.h"

#include <string.h>

static void add_leaf(Leaves *leaves, const Leaf *leaf)
{
	X509_up_ref(leaf->certificate);
	*ARRAY_PUSH(leaves->items, leaves->count) =
		(Leaf){.subject = xstrdup(leaf->subject),
	               .certificate = leaf->certificate,
	               .issuers = leaf->issuers ? must_allocate(X509_chain_up_ref(leaf->issuers)) : NULL};
}

static void add_all(StringList *into, const StringList *from)
{
	for (size_t i = 0; i < from->count; i++)
		string_list_add(into, from->items[i]);
}

TlsFile tls_file_copy(const TlsFile *file)
{
	TlsFile copy = {xstrdup(file->subject),
	                .leaf = file->leaf && X509_up_ref(file->leaf) ? file->leaf : NULL};

	add_all(&copy.issuers, &file->issuers);
	add_all(&copy.trusts, &file->trusts);
	return copy;
}

TlsSummary tls_summary_of(const TlsMaterial *own, const TlsMaterial *all, size_t count)
{
	TlsSummary summary = {.leaves.incomplete = own->leaves.incomplete};

	tls_material_authorities(own, &summary.authorities);
	for (size_t i = 0; i < own->leaves.count; i++)
		add_leaf(&summary.leaves, &own->leaves.items[i]);
	for (size_t i = 0; i < own->file_count; i++) {
		TlsFile *file = ARRAY_PUSH(summary.files, summary.file_count);
		Leaf alone = {.certificate = own->files[i].leaf};

		*file = tls_file_copy(&own->files[i]);
		/* Without key identifiers, only the signatures lead to the CA. */
		for (size_t j = 0; file->leaf && j < count; j++)
			tls_material_anchors(&all[j], leaves_find(&own->leaves, file->leaf) ?: &alone,
			                     &file->issuers);
	}
	return summary;
}

void tls_summary_add(TlsSummary *into, const TlsSummary *from)
{
	into->leaves.incomplete |= from->leaves.incomplete;
	for (size_t i = 0; i < from->leaves.count; i++)
		add_leaf(&into->leaves, &from->leaves.items[i]);
	for (size_t i = 0; i < from->file_count; i++)
		*ARRAY_PUSH(into->files, into->file_count) = tls_file_copy(&from->files[i]);
	add_all(&into->authorities, &from->authorities);
}

static cJSON *certificate_to_json(X509 *certificate)
{
	unsigned char *der = NULL;
	int size = i2d_X509(certificate, &der);
	AUTO(char) text = base64_encode(must_allocate(der), (size_t)size);

	OPENSSL_free(der);
	return cJSON_CreateString(text);
}

static X509 *certificate_from_json(const cJSON *value)
{
	const char *text = json_text(value, "");
	SCOPED(Buffer) der = {0};
	Error err;

	if (base64_decode(text, strlen(text), &der, &err) < 0)
		return NULL;
	const unsigned char *next = (const unsigned char *)buffer_text(&der);
	return d2i_X509(NULL, &next, (long)der.size);
}

static void put_list(cJSON *object, const char *name, const StringList *list)
{
	cJSON *array = cJSON_AddArrayToObject(object, name);

	for (size_t i = 0; i < list->count; i++)
		cJSON_AddItemToArray(array, cJSON_CreateString(list->items[i]));
}

cJSON *tls_summary_to_json(const TlsSummary *summary)
{
	cJSON *document = cJSON_CreateObject();
	cJSON *leaves = cJSON_AddArrayToObject(document, "leaves");

	for (size_t i = 0; i < summary->leaves.count; i++) {
		const Leaf *leaf = &summary->leaves.items[i];
		cJSON *entry = json_push_object(leaves);
		cJSON *issuers = cJSON_AddArrayToObject(entry, "issuers");

		json_put_text(entry, "subject", leaf->subject);
		json_put(entry, "certificate", certificate_to_json(leaf->certificate));
		for (int j = 0; j < sk_X509_num(leaf->issuers); j++)
			cJSON_AddItemToArray(issuers, certificate_to_json(sk_X509_value(leaf->issuers, j)));
	}
	cJSON_AddBoolToObject(document, "incomplete", summary->leaves.incomplete);
	put_list(document, "authorities", &summary->authorities);
	cJSON *files = cJSON_AddArrayToObject(document, "files");
	ARRAY_EACH (const TlsFile, file, summary->files, summary->file_count) {
		cJSON *entry = json_push_object(files);

		json_put_text(entry, "subject", file->subject);
		if (file->leaf)
			json_put(entry, "leaf", certificate_to_json(file->leaf));
		put_list(entry, "issuers", &file->issuers);
		put_list(entry, "trusts", &file->trusts);
	}
	return document;
}

static void read_leaf(const cJSON *entry, Leaves *leaves)
{
	X509 *certificate = certificate_from_json(json_get(entry, "certificate"));

	if (!certificate) {
		leaves->incomplete = true;
		return;
	}
	Leaf *leaf = ARRAY_PUSH(leaves->items, leaves->count);
	*leaf = (Leaf){.subject = xstrdup(json_text(entry, "subject")),
	               .certificate = certificate,
	               .issuers = must_allocate(sk_X509_new_null())};
	JSON_EACH (value, json_get(entry, "issuers")) {
		X509 *issuer = certificate_from_json(value);

		if (issuer && !sk_X509_push(leaf->issuers, issuer))
			X509_free(issuer);
	}
}

static void read_list(const cJSON *object, const char *name, StringList *list)
{
	JSON_EACH (value, json_get(object, name))
		string_list_add(list, json_text(value, ""));
}

TlsSummary tls_summary_from_json(const cJSON *document)
{
	TlsSummary summary = {.leaves.incomplete = json_bool(document, "incomplete", false)};

	JSON_EACH (entry, json_get(document, "leaves"))
		read_leaf(entry, &summary.leaves);
	read_list(document, "authorities", &summary.authorities);
	JSON_EACH (entry, json_get(document, "files")) {
		TlsFile *file = ARRAY_PUSH(summary.files, summary.file_count);

		file->subject = xstrdup(json_text(entry, "subject"));
		file->leaf = json_get(entry, "leaf") ? certificate_from_json(json_get(entry, "leaf")) : NULL;
		read_list(entry, "issuers", &file->issuers);
		read_list(entry, "trusts", &file->trusts);
	}
	return summary;
}

void tls_summary_clear(TlsSummary *summary)
{
	leaves_clear(&summary->leaves);
	string_list_clear(&summary->authorities);
	while (summary->file_count)
		tls_file_clear(&summary->files[--summary->file_count]);
	free(STEAL(summary->files));
}
