/* Decides which files are credentials, and which check each gets. */
#include "../checks.h"

#include "credential.h"
#include "env_line.h"
#include "forms.h"
#include "own_credential.h"
#include "tenantguard/base/text.h"

#include <string.h>

#define MAX_CREDENTIAL_SIZE 8192
#define MAX_GARBLED_SIZE 64
#define MAX_PAIRS 4

/* For the profile's credential pairs: a file that was seen for each half. */
typedef struct {
	const SecretFile *user[MAX_PAIRS];
	const SecretFile *password[MAX_PAIRS];
} Halves;

/* The operator's rules hold for its own file, under any profile. */
static const Profile *env_profile(const SecretFiles *secret, const SecretFile *file, const Profile *profile)
{
	bool named = !secret->origin || text_equal(name_base(file->name), "config.env");
	const Profile *minio = profile_for_image("minio");
	Span content = span_of(&file->content);

	if (profile->minio_env)
		return named ? profile : profile_generic();
	/* MinIO's variables without `export` are also at home in the env file of Docker or systemd. */
	bool mentioned =
		span_has(content, "export MINIO_") ||
		(text_equal(name_base(file->name), "config.env") && span_has(content, "MINIO_ROOT_"));
	return named && mentioned ? minio : profile;
}

/* Lists, documents and binary keys may be named like a credential too. */
static bool is_one_value(const SecretFile *file)
{
	Span content = span_of(&file->content);
	Span value = span_trim(content);

	if (content.size > MAX_CREDENTIAL_SIZE || !span_is_text(content) || span_has(value, "\n"))
		return false;
	if (span_starts(value, "{\"") || span_has(value, PEM_BEGIN))
		return false;
	/* A table of users with one line, such as htpasswd makes. */
	bool table = !file->in_environment &&
	             (name_has_word(file->name, "passwd passwords") || !name_credential(file->name));
	return !(table && span_has(value, ":"));
}

typedef enum {
	FOR_NO_KEYSTORE,
	OPENS_ITS_KEYSTORE,
	FAILS_ITS_KEYSTORE,
} KeystoreUse;

static KeystoreUse keystore_use(const Inventories *all, const SecretFile *file)
{
	KeystoreUse use = FOR_NO_KEYSTORE;

	ARRAY_EACH (const Inventory, inventory, all->items, all->count) {
		for (size_t i = 0; i < inventory->count; i++) {
			const Material *store = &inventory->materials[i];

			if (store->password == file && store->lacks_password)
				return FAILS_ITS_KEYSTORE;
			if (store->password == file || store->key_password == file)
				use = OPENS_ITS_KEYSTORE;
		}
	}
	return use;
}

/* Returns the least size that the profile wants of this file. */
static size_t note_half(const Profile *profile, const SecretFile *file, Halves *halves)
{
	AUTO(char) name = name_without(file->name, "txt");
	const char *bare = name + (text_starts_with(name, profile->name) ? strlen(profile->name) : 0);

	for (size_t i = 0; profile->credentials && i < MAX_PAIRS && profile->credentials[i].user; i++) {
		const CredentialPair *pair = &profile->credentials[i];

		if (text_equal(bare, pair->user)) {
			halves->user[i] = file;
			return pair->min_user;
		}
		if (text_equal(bare, pair->password)) {
			halves->password[i] = file;
			return pair->min_password;
		}
	}
	return 0;
}

static void check_halves(const SecretFiles *secret, const Profile *profile, const Halves *halves,
                         Findings *findings)
{
	for (size_t i = 0; i < MAX_PAIRS && secret->origin; i++) {
		const SecretFile *present = halves->user[i] ? halves->user[i] : halves->password[i];

		/* Of keys that are taken one by one, the other half may be a plain variable. */
		if (!present || present->variables.count || (halves->user[i] && halves->password[i]))
			continue;
		AUTO(char) subject = secret_files_subject(secret, present->name);
		const char *absent =
			halves->user[i] ? profile->credentials[i].password : profile->credentials[i].user;
		/* The other half may come from another Secret, or from a plain variable. */
		finding_set_fix(
			findings_add(findings, CODE_CREDENTIAL_MISSING, SEVERITY_WARNING, subject,
		                     "%s needs its other half too, but no file beside it is named like '%s'",
		                     profile->program, absent),
			"Add the key %s to the Secret, or correct its spelling.", absent);
	}
}

static bool holds_variables(const Inventory *inventory, const SecretFile *file)
{
	SCOPED(Buffer) narrow = {0};
	Span text = span_of(&file->content);
	bool alone = !inventory->secret->origin && !name_credential(file->name);

	for (size_t i = 0; alone && i < inventory->count; i++)
		alone = inventory->materials[i].file != file;

	if (span_is_utf16(text)) {
		span_narrow(text, &narrow);
		text = span_of(&narrow);
	}
	return !file->error && (is_env_file(file->name, text) || (alone && starts_like_env_file(text)));
}

static bool is_utf16_value(Span content)
{
	return span_starts(content, "\xff\xfe") && content.size > 3 && !content.at[3] &&
	       !content.at[content.size - 1];
}

/* Plain text under `data` decodes to a few binary bytes. Binary keys and passphrases are normal. */
static bool is_garbled_password(const SecretFile *file, CredentialKind kind)
{
	Span content = span_of(&file->content);

	return kind != CREDENTIAL_OTHER && content.size <= MAX_GARBLED_SIZE && !span_is_text(content) &&
	       !name_has_word(file->name, "passphrase");
}

static void check_plain_value(const Value *value, const Inventories *all, size_t min_size)
{
	const SecretFile *file = value->file;
	const Profile *profile = value->rules->profile;
	AUTO(char) subject = secret_files_subject(value->secret, file->name);
	Credential credential = {subject,  "the value",      value->content,
	                         min_size, profile->program, .was_filled = file->was_filled};

	if (!file->in_environment && password_property(value->content, &credential.value))
		credential.label = "the value after the '='";
	if (!credential_trim(credential.value).size) {
		KeystoreUse use = keystore_use(all, file);

		if (use == OPENS_ITS_KEYSTORE && !credential.value.size)
			return;
		credential.required =
			use == FAILS_ITS_KEYSTORE || (file_is_own_credential(value->secret, file, profile) &&
		                                      !empty_file_is_meant(file, value->siblings, profile));
	}
	check_credential(&credential, value->findings);
}

static void check_shared_key(const Value *value)
{
	const Profile *profile = value->rules->profile;
	AUTO(char) subject = secret_files_subject(value->secret, value->file->name);

	/* Its reader drops white space. */
	if (!check_key_file_characters(value))
		check_credential(&(Credential){subject, "the key", span_trim(value->content),
		                               profile->min_shared_key, .program = profile->program},
		                 value->findings);
}

/* Nothing trims a variable, so a newline after a host name or a URL becomes part of it. */
static void check_other_variable(const Value *value)
{
	Span word = span_trim(value->content);

	if (!span_ends(value->content, "\n") || !word.size || strchr("{[", *word.at) ||
	    span_has(word, "\n") || span_has(word, " ") || span_has(word, "\\n"))
		return;
	value_report(value, CODE_CREDENTIAL_WHITESPACE, SEVERITY_WARNING,
	             "the value ends with a newline, which becomes part of the variable", NULL);
}

static void check_value(const Value *value, const Inventories *all, size_t min_size)
{
	const SecretFile *file = value->file;
	CredentialKind kind = file_credential(file);

	if (kind && is_utf16_value(value->content)) {
		value_report(value, CODE_CREDENTIAL_WHITESPACE, SEVERITY_ERROR,
		             "the value is saved as UTF-16, with a zero byte after each character",
		             "Store it again with --from-literal.");
		return;
	}
	if (check_variable_value(value))
		return;
	if (is_named_for_ssh(file->name)) {
		/* Its passphrase may be in any of the pod's other Secrets. */
		check_ssh_key(value, value->siblings->has_password || all->count > 1);
		return;
	}
	/* Whatever it looks like, a password that opens its keystore or key is right. */
	if (!(kind && keystore_use(all, file) == OPENS_ITS_KEYSTORE) && check_wrapping(value))
		return;
	check_token(value);
	if (check_url(value))
		return;
	if (kind && is_one_value(file))
		check_plain_value(value, all, min_size);
	else if (kind && is_garbled_password(file, kind))
		value_report(
			value, CODE_CREDENTIAL_MALFORMED, SEVERITY_WARNING, "the value is not text",
			"Store text. A Secret's data takes base64, so plain text belongs under stringData.");
	else if (file->in_environment)
		check_other_variable(value);
}

static void check_file(const Inventory *inventory, const Inventories *all, const Value *value, Halves *halves)
{
	const SecretFiles *secret = inventory->secret;
	const SecretFile *file = value->file;
	const Profile *profile = value->rules->profile;

	if (holds_variables(inventory, file)) {
		AUTO(char) subject = secret_files_subject(secret, file->name);

		if (!check_wrapping(value))
			check_env_file(subject, value->content.at, value->content.size,
			               env_profile(secret, file, profile), value->findings);
		return;
	}
	if (!file->error && check_pull_secret(value))
		return;
	if (secret->origin && name_is_leftover(file->name) && !file->variables.count)
		return;
	size_t min_size = note_half(profile, file, halves);

	if (file->error)
		return;
	if (is_shared_key(file, profile))
		check_shared_key(value);
	else
		check_value(value, all, min_size);
}

void check_credentials(const Inventory *inventory, const Inventories *all, const SecretRules *rules,
                       Findings *findings)
{
	const SecretFiles *secret = inventory->secret;
	Halves halves = {0};
	Siblings siblings = {0};

	for (size_t at = 0; at < secret->count; at++) {
		const SecretFile *file = &secret->files[at];

		for (size_t i = 0; !file->error && i <= file->variables.count; i++)
			siblings_add(&siblings, i ? file->variables.items[i - 1] : file->name,
			             span_of(&file->content));
	}
	for (size_t i = 0; i < secret->count; i++) {
		const SecretFile *file = &secret->files[i];

		check_file(inventory, all,
		           &(Value){secret, file, span_of(&file->content), rules, findings, &siblings},
		           &halves);
	}
	check_halves(secret, rules->profile, &halves, findings);
}
