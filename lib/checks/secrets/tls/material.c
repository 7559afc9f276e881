/* What the mounted files say an application should be serving and trusting. */
#include "../checks.h"

#include "tenantguard/base/text.h"
#include "trust_path.h"

#include <openssl/err.h>

/* The MinIO Operator lists a copy of each certificate among the CAs; its renewal brings no new CA. */
static bool is_own_chain(const Inventory *inventory, const Material *material)
{
	for (size_t i = 0; i < inventory->pair_count; i++) {
		const Pair *pair = &inventory->pairs[i];

		if (certificate_equal(pair->leaf, &material->pem.certificates[0]) &&
		    !x509_is_self_issued(pair->leaf->decoded) && !x509_is_ca(pair->leaf->decoded))
			return true;
	}
	return false;
}

static TlsFile *file_of(TlsMaterial *out, const Material *material)
{
	for (size_t i = 0; i < out->file_count; i++)
		if (text_equal(out->files[i].subject, material->subject))
			return &out->files[i];
	TlsFile *file = ARRAY_PUSH(out->files, out->file_count);
	file->subject = xstrdup(material->subject);
	return file;
}

/* Charts mount the tls.crt of a CA's own Secret, without its key, as their bundle. */
static bool is_presented(const Inventory *inventory, const Material *material)
{
	ARRAY_EACH (const Pair, pair, inventory->pairs, inventory->pair_count)
		if (pair->chain == material && (pair->key || !pair_is_authority(pair)))
			return true;
	return false;
}

static void add_authorities(const Inventory *inventory, TlsMaterial *out)
{
	for (size_t i = 0; i < inventory->count; i++) {
		const Material *material = &inventory->materials[i];
		const Pem *pem = &material->pem;

		if (!pem->certificate_count)
			continue;
		X509 *first = pem->certificates[0].decoded;
		if (!material->authority &&
		    (is_presented(inventory, material) || !first || !x509_is_ca(first)))
			continue;
		TlsFile *file = file_of(out, material);
		for (size_t j = is_own_chain(inventory, material); j < pem->certificate_count; j++) {
			certificate_init(ARRAY_PUSH(out->authorities, out->authority_count),
			                 span_of(&pem->certificates[j].der));
			*ARRAY_PUSH(file->trusts.items, file->trusts.count) =
				certificate_identifier(&pem->certificates[j]);
		}
	}
}

static bool is_broken(const Pair *pair)
{
	return pair->match == MATCH_NO || pair->chain->fault || pair->key->fault ||
	       (pair->chain->wrong_password && !pair->chain->password_is_guess) ||
	       (pair->key->wrong_key_password && !pair->key->key_password_is_guess) ||
	       (!pair->chain->store && pair->leaf != pair->chain->pem.certificates);
}

/* A keystore that we cannot open is taken for a copy of the pair beside it, as cert-manager makes one. */
static bool hides_a_leaf(const Inventory *inventory, const Material *material)
{
	if (material->authority || material->paired || material->key_paired || material->never_set)
		return false;
	if (material->store != STORE_UNCHECKED || material->wrong_password)
		return material->fault || material->file->error ||
		       (material->store && material->store != STORE_OPEN);
	for (size_t i = 0; i < inventory->pair_count; i++)
		if (inventory->pairs[i].key && same_folder(inventory->pairs[i].chain->file, material->file))
			return false;
	return true;
}

static STACK_OF(X509) * issuers_of(const Pair *pair)
{
	STACK_OF(X509) *issuers = must_allocate(sk_X509_new_null());
	const Pem *pem = &pair->chain->pem;

	for (size_t i = 0; i < pem->certificate_count && i < MAX_CHAIN; i++) {
		Certificate *certificate = &pem->certificates[i];
		X509 *x509 = certificate == pair->leaf ? NULL : certificate_x509(certificate);

		if (x509)
			X509_add_cert(issuers, x509, X509_ADD_FLAG_UP_REF);
	}
	return issuers;
}

static void add_leaves(const Inventory *inventory, Leaves *leaves)
{
	for (size_t i = 0; i < inventory->pair_count; i++) {
		const Pair *pair = &inventory->pairs[i];

		if (!pair->key || pair->copy || pair_is_authority(pair) || pair_is_client(pair))
			continue;
		if (is_broken(pair))
			leaves->incomplete = true;
		else if (X509_up_ref(pair->leaf->decoded))
			*ARRAY_PUSH(leaves->items, leaves->count) =
				(Leaf){xstrdup(pair->chain->subject), pair->leaf->decoded, issuers_of(pair)};
	}
	for (size_t i = 0; i < inventory->count; i++)
		leaves->incomplete |= hides_a_leaf(inventory, &inventory->materials[i]);
	leaves->incomplete |= inventory->overflowed;
}

/* The CA that a certificate names as its issuer; and itself, unless it is a leaf that another has signed. */
static void add_issuers(Certificate *certificate, bool is_leaf, StringList *issuers)
{
	X509 *x509 = certificate_x509(certificate);
	const ASN1_OCTET_STRING *key = x509 ? X509_get0_authority_key_id(x509) : NULL;
	const unsigned char *name;
	size_t size;

	if (x509 && (!is_leaf || x509_is_self_issued(x509)))
		*ARRAY_PUSH(issuers->items, issuers->count) = certificate_identifier(certificate);
	if (key && X509_NAME_get0_der(X509_get_issuer_name(x509), &name, &size))
		*ARRAY_PUSH(issuers->items, issuers->count) = authority_number(
			(Span){(const char *)name, size},
			(Span){(const char *)ASN1_STRING_get0_data(key), (size_t)ASN1_STRING_length(key)});
}

static void add_pair_files(const Pair *pair, TlsMaterial *out)
{
	const Pem *pem = &pair->chain->pem;

	file_of(out, pair->key);
	TlsFile *file = file_of(out, pair->chain);
	if (!file->leaf && X509_up_ref(pair->leaf->decoded))
		file->leaf = pair->leaf->decoded;
	for (size_t i = 0; i < pem->certificate_count && i < MAX_CHAIN; i++)
		add_issuers(&pem->certificates[i], &pem->certificates[i] == pair->leaf, &file->issuers);
}

void tls_material_add(TlsMaterial *out, const Inventory *inventory)
{
	for (size_t i = 0; i < inventory->pair_count; i++)
		if (inventory->pairs[i].key && !pair_is_authority(&inventory->pairs[i]))
			add_pair_files(&inventory->pairs[i], out);
	add_leaves(inventory, &out->leaves);
	add_authorities(inventory, out);
}

void tls_material_read(const SecretFiles *secrets, size_t count, const SecretRules *rules, TlsMaterial *out)
{
	for (size_t i = 0, size; i < count; i += size) {
		SCOPED(Inventories) all = {0};

		size = secrets_in_group(&secrets[i], count - i);
		inventories_take(&secrets[i], size, rules, &all);
		for (size_t j = 0; j < all.count; j++)
			tls_material_add(out, &all.items[j]);
	}
}

void tls_material_authorities(const TlsMaterial *material, StringList *identifiers)
{
	for (size_t i = 0; i < material->authority_count; i++) {
		AUTO(char) identifier = certificate_identifier(&material->authorities[i]);

		string_list_add_once(identifiers, identifier);
	}
}

static bool may_have_issued(Certificate *authority, const Leaf *leaf)
{
	for (int i = 0; i < sk_X509_num(leaf->issuers); i++)
		if (certificate_is_named(authority, X509_get_issuer_name(sk_X509_value(leaf->issuers, i))))
			return true;
	return certificate_is_named(authority, X509_get_issuer_name(leaf->certificate));
}

void tls_material_anchors(const TlsMaterial *material, const Leaf *leaf, StringList *identifiers)
{
	for (size_t i = 0; i < material->authority_count; i++) {
		Certificate *authority = &material->authorities[i];

		if (!may_have_issued(authority, leaf) ||
		    !trust_reaches(leaf->certificate, leaf->issuers, authority))
			continue;
		AUTO(char) identifier = certificate_identifier(authority);
		string_list_add_once(identifiers, identifier);
	}
	ERR_clear_error();
}

void tls_file_clear(TlsFile *file)
{
	free(file->subject);
	X509_free(file->leaf);
	string_list_clear(&file->issuers);
	string_list_clear(&file->trusts);
	*file = (TlsFile){0};
}

void tls_material_clear(TlsMaterial *material)
{
	for (size_t i = 0; i < material->file_count; i++)
		tls_file_clear(&material->files[i]);
	free(material->files);
	leaves_clear(&material->leaves);
	for (size_t i = 0; i < material->authority_count; i++)
		certificate_clear(&material->authorities[i]);
	free(material->authorities);
	*material = (TlsMaterial){0};
}

void secret_files_leaves(const SecretFiles *secret, Leaves *leaves)
{
	SCOPED(TlsMaterial) material = {.leaves = *leaves};

	tls_material_read(secret, 1, &(SecretRules){0}, &material);
	*leaves = STEAL(material.leaves);
}

const Leaf *leaves_find(const Leaves *leaves, const X509 *certificate)
{
	for (size_t i = 0; i < leaves->count; i++)
		if (X509_cmp(certificate, leaves->items[i].certificate) == 0)
			return &leaves->items[i];
	return NULL;
}

void leaves_clear(Leaves *leaves)
{
	for (size_t i = 0; i < leaves->count; i++) {
		free(leaves->items[i].subject);
		X509_free(leaves->items[i].certificate);
		sk_X509_pop_free(leaves->items[i].issuers, X509_free);
	}
	free(leaves->items);
	*leaves = (Leaves){0};
}
