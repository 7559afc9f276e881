#include "new_secret.h"

#include "rotation.h"
#include "tenantguard/base/file.h"
#include "tenantguard/base/text.h"
#include "tenantguard/manifest/manifest.h"
#include "tenantguard/secret/soundness.h"
#include "tenantguard/secret/uses.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static int read_manifest(const char *file, cJSON **objects, Error *err)
{
	bool is_pipe = text_equal(file, "-");
	AUTO_FD fd = is_pipe ? -1 : open(file, O_RDONLY | O_CLOEXEC);
	SCOPED(Buffer) text = {0};

	if (!is_pipe && fd < 0)
		return fail_errno(err, "cannot open %s", file);
	if (file_read_stream(is_pipe ? STDIN_FILENO : fd, file, MANIFEST_MAX_SIZE, &text, err) < 0)
		return -1;
	if (manifest_parse(text.data ?: "", text.size, objects, err) < 0)
		return fail_within(err, "%s", is_pipe ? "standard input" : file);
	return 0;
}

/* Of two, kubectl leaves the last. */
static cJSON *find_secret(const cJSON *objects, const char *namespace, const char *name)
{
	cJSON *found = NULL;

	JSON_EACH (object, objects) {
		const char *within = json_text(object, "metadata.namespace");

		if (object_is_secret(object) && json_text_is(object, "metadata.name", name) &&
		    (!*within || text_equal(within, namespace)))
			found = (cJSON *)object;
	}
	return found;
}

/* Both are sorted by name. */
static void find_changed_keys(const SecretFiles *earlier, const SecretFiles *present, StringList *keys)
{
	for (size_t i = 0, j = 0; i < earlier->count || j < present->count;) {
		const SecretFile *old = i < earlier->count ? &earlier->files[i] : NULL;
		const SecretFile *new = j < present->count ? &present->files[j] : NULL;
		int order = !old ? 1 : !new ? -1 : strcmp(old->name, new->name);

		if (order || old->content.size != new->content.size ||
		    (old->content.size &&
		     memcmp(old->content.data, new->content.data, old->content.size) != 0))
			string_list_add(keys, order > 0 ? new->name : old->name);
		i += order <= 0;
		j += order >= 0;
	}
}

static int compare(const cJSON *live, const cJSON *proposed, Change *change, Error *err)
{
	SCOPED(SecretFiles) earlier = {0};
	SCOPED(SecretFiles) present = {0};

	change->earlier_store = secret_store_new();
	change->store = secret_store_new();
	if (live && (secret_files_from_object(live, &earlier, err) < 0 ||
	             secret_store_put(change->earlier_store, live, err) < 0 ||
	             secret_store_put(change->store, live, err) < 0))
		return -1;
	if (secret_files_from_object(proposed, &present, err) < 0 ||
	    secret_store_put(change->store, proposed, err) < 0)
		return -1;
	secret_files_sort(&earlier);
	secret_files_sort(&present);
	find_changed_keys(&earlier, &present, &change->keys);
	tls_material_read(&earlier, 1, &(SecretRules){0}, &change->earlier_tls);
	tls_material_read(&present, 1, &(SecretRules){0}, &change->tls);
	change->is_immutable = json_bool(live, "immutable", false) && change->keys.count;
	return 0;
}

static int read_keys(Survey *survey, const char *secret, Change *change, Error *err)
{
	SCOPED(SecretDates) dates = {0};
	AUTO(cJSON) object = NULL;

	if (read_secret_dates(survey, &(Question){.secret = secret}, &dates, &object, err) < 0)
		return -1;
	if (dates.absent)
		return fail(err, ENOENT, "there is no Secret '%s' in namespace %s", secret,
		            survey->namespace);
	TABLE_EACH(const KeyDate, key, &dates.keys)
	{
		string_list_add(&change->keys, key->entry.key);
	}
	if (!change->keys.count)
		string_list_add(&change->keys, "");
	string_list_sort(&change->keys);
	change->is_immutable = dates.immutable;
	return 0;
}

int change_read(Survey *survey, const char *secret, const char *file, Change *change, Error *err)
{
	AUTO(cJSON) live = NULL;

	if (!file)
		return read_keys(survey, secret, change, err);
	if (read_manifest(file, &change->objects, err) < 0)
		return -1;
	cJSON *proposed = find_secret(change->objects, survey->namespace, secret);
	if (!proposed)
		return fail(err, ENOENT, "%s has no Secret '%s' for namespace %s",
		            text_equal(file, "-") ? "standard input" : file, secret, survey->namespace);
	json_put_text(proposed, "metadata.namespace", survey->namespace);
	change->meta = object_meta_read(proposed);

	int presence = survey_get(survey, KUBE_SECRETS, survey->namespace, secret, &live, err);
	if (presence == OBJECT_HIDDEN)
		return fail(err, EACCES,
		            "RBAC does not let you get the Secret '%s', to compare the new one with it",
		            secret);
	return presence < 0 ? -1 : compare(live, proposed, change, err);
}

void change_clear(Change *change)
{
	string_list_clear(&change->keys);
	cJSON_Delete(change->objects);
	secret_store_free(change->earlier_store);
	secret_store_free(change->store);
	tls_material_clear(&change->earlier_tls);
	tls_material_clear(&change->tls);
	*change = (Change){0};
}

const TlsFile *change_tls_file(const TlsMaterial *material, const char *key)
{
	for (size_t i = 0; i < material->file_count; i++)
		if (text_equal(strrchr(material->files[i].subject, '/') + 1, key))
			return &material->files[i];
	return NULL;
}

static void check_with(const Change *change, SecretStore *store, const WorkloadView *view, time_t now,
                       Findings *findings)
{
	const UsageCheck check = {.store = store, .rules.now = now};

	if (view)
		check_secret_usage(view, &check, findings);
	else
		check_stored_secret(&check, &change->meta, NULL, findings);
}

static void check_certificates(const Change *change, const WorkloadView *view, Findings *findings)
{
	const PodSpec *spec = !view ? NULL : view->pod_count ? view->pods[0]->spec : view->workload->template;

	for (size_t i = 0; i < change->tls.file_count; i++) {
		const TlsFile *file = &change->tls.files[i];
		const char *key = strrchr(file->subject, '/') + 1;
		const TlsFile *earlier = change_tls_file(&change->earlier_tls, key);

		if (earlier && (!spec || pod_spec_takes(spec, change->meta.name, key)))
			check_regression(file->subject, earlier->leaf, file->leaf, findings);
	}
}

void change_add_faults(const Change *change, const WorkloadView *view, time_t now, Findings *faults)
{
	SCOPED(Findings) earlier = {0};
	SCOPED(Findings) found = {0};

	if (!change->store)
		return;
	check_with(change, change->earlier_store, view, now, &earlier);
	check_with(change, change->store, view, now, &found);
	check_certificates(change, view, &found);
	if (view)
		silence_workload(view, now, &found);

	AUTO(char) subject = secret_subject(change->meta.namespace, change->meta.name, NULL);
	ARRAY_EACH (const Finding, finding, found.items, found.count)
		if (path_below(subject, finding->subject) && !finding->silenced &&
		    finding->severity != SEVERITY_INFO && finding_spoils_change(finding, &earlier))
			findings_add_copy(faults, finding, NULL, NULL);
}
