#include "uses.h"

#include "tenantguard/base/text.h"
#include "tenantguard/secret/application.h"
#include "tenantguard/secret/uses.h"

#include <string.h>

bool starts_note(Table *starts, const PodSelf *self)
{
	bool is_new = false;

	for (size_t i = 0; i < self->spec.container_count; i++) {
		time_t date = self->statuses[i].running_since ?: self->statuses[i].last_started;
		Starts *known =
			date > 0 && date < INT32_MAX * 4LL
				? table_find_or_add(starts, self->spec.containers[i].name, sizeof(*known))
				: NULL;

		if (!known || known->date == date)
			continue;
		known->latest = monotonic_time_of(date * 1000000000LL);
		known->first = known->date ? known->first : known->latest;
		known->date = date;
		is_new = true;
	}
	return is_new;
}

bool use_is_bundle(const Use *use)
{
	const TlsFile *tls = &present_version(use->file)->tls;

	return tls->trusts.count && !tls->leaf;
}

static bool has_tls(const WatchedFile *file)
{
	for (size_t i = 0; i < file->count; i++)
		if (file->versions[i].tls.subject)
			return true;
	return false;
}

void use_add_variables(const UsesInput *input, const Use *use, StringList *names)
{
	const PodSpec *spec = &input->self->spec;

	if (*use->path != '/')
		string_list_add(names, use->path);
	for (size_t i = 0; i < spec->file_variable_count; i++)
		if (text_equal(spec->file_variables[i].container->name, use->state.container) &&
		    text_equal(spec->file_variables[i].path, use->path))
			string_list_add(names, spec->file_variables[i].variable);
	if (use->is_applications && use->volume->mount)
		mount_variables_of(use->volume->mount, use->file->entry.key,
		                   &input->settings->pod.file_variables, names);
}

static bool lists_any(const char *const *list, const StringList *names)
{
	for (size_t i = 0; i < names->count; i++)
		if (profile_lists_name(list, names->items[i]))
			return true;
	return false;
}

static void apply_profile(const UsesInput *input, const Profile *profile, Use *use)
{
	static const char *const passwords[] = {"*password", "*passwd", "*pass", "*secret", "*token", NULL};
	SCOPED(StringList) names = {0};

	use_add_variables(input, use, &names);
	bool is_named = names.count;
	if (!is_named)
		string_list_add(&names, use->key);
	use->state.traits |= (has_tls(use->file) ? USE_IS_CERTIFICATE : 0) |
	                     (lists_any(profile->first_start_passwords, &names) ? USE_IS_FIRST_START : 0) |
	                     (lists_any(profile->shared_secrets, &names) ? USE_IS_SHARED : 0);
	/* Variables also point to configuration, of which a profile says nothing. */
	bool is_password =
		use->state.traits & (USE_IS_FIRST_START | USE_IS_SHARED) ||
		(is_named && (lists_any(passwords, &names) || lists_any(profile->own_credentials, &names)));
	use->is_read_once = use_is_bundle(use) ? profile->reads_cas_once
	                                       : is_password && profile->reads_password_files_once;
	use->is_required |= is_named && use->state.route == ROUTE_FILE;
}

/* Takes the use's texts. A NULL container stands for an application of which nothing is known. */
static void add_use(const UsesInput *input, const Container *container, Use use, Uses *uses)
{
	const ContainerStatus *status = container ? pod_self_status(input->self, container) : NULL;
	const PodSpec *spec = &input->self->spec;

	use.state.key = use.key;
	use.state.path = use.path;
	use.state.container = container ? container->name : "";
	use.starts = container ? table_find(input->starts, container->name) : NULL;
	use.is_running = !status || status->running_since;
	use.is_applications = container == application_container_of(spec);
	use.has_ports |= use.is_applications;
	use.opens_alone &= container && !container->has_exec_probe;
	/* An init container that writes the Secret itself must not make its own pod stale. */
	if (status && use.state.route == ROUTE_COPY && status->last_finished > status->last_started)
		use.delay += SECONDS(status->last_finished - status->last_started);
	apply_profile(input,
	              use.is_applications || use.state.route == ROUTE_COPY
	                      ? input->profile
	                      : container_profile(spec, container),
	              &use);
	*ARRAY_PUSH(uses->items, uses->count) = use;
}

static bool is_watched(const UsesInput *input, const SecretUse *use)
{
	const PodSpec *spec = &input->self->spec;

	if (!*use->volume || *use->sub_path ||
	    (spec->agent ? use->container != spec->agent : !use->container->ours))
		return false;
	ARRAY_EACH (const Volume, volume, input->volumes->items, input->volumes->count)
		if (volume->mount && (path_below(volume->mount->path, use->mount_path) ||
		                      path_below(use->mount_path, volume->mount->path)))
			return true;
	return false;
}

/* The agent's mount that shows a key of the use ("" for any): the same volume, or else the first that has it.
 */
static const SecretUse *shown_by(const UsesInput *input, const SecretUse *use, const char *key)
{
	const PodSpec *spec = &input->self->spec;
	const SecretUse *found = NULL;

	ARRAY_EACH (const SecretUse, ours, spec->uses, spec->use_count)
		if (text_equal(ours->secret, use->secret) && is_watched(input, ours) &&
		    use_takes_key(ours, key) && (!found || text_equal(ours->volume, use->volume)))
			found = ours;
	return found;
}

static bool shares_volume(const PodSpec *spec, const SecretUse *use)
{
	ARRAY_EACH (const SecretUse, other, spec->uses, spec->use_count)
		if (text_equal(other->volume, use->volume) && other->container != use->container &&
		    !other->container->ours && !container_runs_once(other->container))
			return true;
	return false;
}

static size_t count_sources(const PodSpec *spec, const SecretUse *ours)
{
	size_t count = 0;

	ARRAY_EACH (const SecretUse, use, spec->uses, spec->use_count)
		count += use->container == ours->container && text_equal(use->volume, ours->volume);
	return count;
}

/* A token or a ConfigMap in the same volume changes too, and is no reason for a restart. */
static bool is_surely_secret(const PodSpec *spec, const SecretUse *ours, const SecretUse *use,
                             const WatchedFile *file)
{
	bool has_foreign_files = count_sources(spec, ours) < ours->source_count;

	return !has_foreign_files || (file->count > 1 && (!ours->ambiguous || *use->key || *use->sub_path));
}

static bool application_takes(const PodSpec *spec, SecretKey source)
{
	ARRAY_EACH (const SecretUse, use, spec->uses, spec->use_count)
		if (use->container == application_container_of(spec) &&
		    text_equal(use->secret, source.use->secret) && use_takes_key(use, source.key))
			return true;
	return false;
}

static void add_uses_of_key(const UsesInput *input, const Volume *volume, const WatchedFile *file,
                            SecretKey source, Uses *uses)
{
	const PodSpec *spec = &input->self->spec;

	ARRAY_EACH (const SecretUse, use, spec->uses, spec->use_count) {
		if (!text_equal(use->secret, source.use->secret) ||
		    !container_is_followed(spec, use->container) ||
		    shown_by(input, use, source.key) != source.use)
			continue;
		char *place = use_place_of(use, source.key);
		if (!place)
			continue;
		bool same_volume = text_equal(use->volume, source.use->volume);
		bool sees_opens = same_volume && use->route == ROUTE_FILE &&
		                  use->staged == (volume->mount->stage_to != NULL);
		add_use(input, use->container,
		        (Use){.state = {.secret = use->secret, .route = use->route},
		              .key = xstrdup(source.key),
		              .path = place,
		              .subject =
		                      xasprintf("%s%s", use_is_of_secret(use) ? "secret/" : "", use->secret),
		              .volume = volume,
		              .file = file,
		              /* The kubelet takes a variable from the Secret itself, which the mount trails.
		               */
		              .delay = same_volume && use->route == ROUTE_SUB_PATH
		                               ? 0
		                               : input->settings->guard.grace,
		              .is_followed = is_surely_secret(spec, source.use, use, file),
		              .is_required =
		                      !use->optional && (*use->key || *use->sub_path || use->item_count ||
		                                         !volume->mount->contents.secret.count),
		              .has_ports = !container_runs_once(use->container) &&
		                           !application_takes(spec, source),
		              .sees_opens = sees_opens,
		              .opens_alone = sees_opens && !shares_volume(spec, use)},
		        uses);
	}
}

static const Container *first_init_container(const PodSpec *spec)
{
	for (size_t i = 0; i < spec->container_count; i++)
		if (container_runs_once(&spec->containers[i]) && !spec->containers[i].ours)
			return &spec->containers[i];
	return NULL;
}

static size_t count_programs(const PodSpec *spec)
{
	size_t count = 0;

	for (size_t i = 0; i < spec->container_count; i++)
		count += !container_runs_once(&spec->containers[i]) &&
		         container_is_followed(spec, &spec->containers[i]);
	return count;
}

/* Where the description names no user, the option that gave the folder says how the application takes it. */
static void add_use_by_option(const UsesInput *input, const Volume *volume, const WatchedFile *file,
                              bool is_followed, Uses *uses)
{
	const PodSpec *spec = &input->self->spec;
	const Mount *mount = volume->mount;
	const Container *copier = mount->route == ROUTE_COPY ? first_init_container(spec) : NULL;
	const Container *container = copier ?: application_container_of(spec);

	add_use(input, container,
	        (Use){.state = {.secret = mount->volume_name, .route = mount->route},
	              .key = xstrdup(file->entry.key),
	              .path = volume_subject(volume, file),
	              .subject = xstrdup(mount->path),
	              .volume = volume,
	              .file = file,
	              .delay = input->settings->guard.grace,
	              .is_followed = is_followed && container &&
	                             (!mount->only_certificates || mount->follows_all) &&
	                             (copier || mount->route != ROUTE_COPY),
	              .has_ports = true,
	              .sees_opens = mount->route == ROUTE_FILE,
	              .opens_alone = mount->route == ROUTE_FILE && count_programs(spec) == 1},
	        uses);
}

static bool lies_in_known_volume(const PodSpec *spec, const char *path)
{
	ARRAY_EACH (const SecretUse, use, spec->uses, spec->use_count)
		if (*use->volume && use->container->ours && path_below(use->mount_path, path))
			return true;
	return false;
}

static const Container *agent_container(const PodSpec *spec)
{
	for (size_t i = 0; !spec->agent && i < spec->container_count; i++)
		if (spec->containers[i].ours && !container_runs_once(&spec->containers[i]))
			return &spec->containers[i];
	return spec->agent;
}

/* Nothing says from which of a volume's whole Secrets a file comes, so the users of each must hear of it. */
static bool may_be_source(const SecretUse *ours, const SecretUse *first)
{
	return ours == first || (ours->ambiguous && first->ambiguous && ours->container == first->container &&
	                         text_equal(ours->mount_path, first->mount_path));
}

static void add_uses_of_file(const UsesInput *input, const Volume *volume, const WatchedFile *file,
                             Uses *uses)
{
	const PodSpec *spec = &input->self->spec;
	const Container *agent = agent_container(spec);
	AUTO(char) path = volume_subject(volume, file);
	SecretKey source = agent ? secret_key_at(spec, agent, path) : (SecretKey){0};
	bool is_unknown = !source.use && !lies_in_known_volume(spec, path);
	size_t before = uses->count;

	ARRAY_EACH (const SecretUse, ours, spec->uses, spec->use_count)
		if (source.use && may_be_source(ours, source.use))
			add_uses_of_key(input, volume, file, (SecretKey){ours, source.key}, uses);
	if (is_unknown || (uses->count == before && has_tls(file)))
		add_use_by_option(input, volume, file, is_unknown, uses);
}

/* Its files are named secret/[NAMESPACE/]NAME/KEY. */
static void add_use_of_extension(const UsesInput *input, const Volume *volume, const WatchedFile *file,
                                 Uses *uses)
{
	SCOPED(StringList) parts = {0};

	string_list_split(&parts, file->entry.key, "/");
	if (parts.count < 2)
		return;
	char *secret = xstrdup(parts.items[parts.count - 2]);
	add_use(input, application_container_of(&input->self->spec),
	        (Use){.state.secret = secret,
	              .key = xstrdup(parts.items[parts.count - 1]),
	              .path = xstrdup(file->entry.key),
	              .subject = secret,
	              .volume = volume,
	              .file = file},
	        uses);
}

static void list_unwatched(const UsesInput *input, Findings *findings)
{
	const PodSpec *spec = &input->self->spec;

	ARRAY_EACH (const SecretUse, use, spec->uses, spec->use_count) {
		bool is_fixed =
			use->route != ROUTE_FILE && use->route != ROUTE_INIT_ONLY && use->route != ROUTE_COPY;
		bool is_volume = text_starts_with(use->secret, VOLUME_PREFIX);

		if (!(is_fixed || is_volume) || !container_is_followed(spec, use->container) ||
		    !pod_self_status(input->self, use->container)->running_since ||
		    shown_by(input, use, use->key))
			continue;
		AUTO(char) subject = xasprintf("%s%s", use_is_of_secret(use) ? "secret/" : "", use->secret);
		if (is_volume)
			findings_add_unchecked(findings, subject, "the guard cannot see its files at %s",
			                       use->mount_path);
		else
			findings_add_unchecked(findings, subject,
			                       "container %s reads keys at its start that are in no --secret "
			                       "folder of the agent",
			                       use->container->name);
	}
}

/* The kubelet's volume of a Secret that does not exist, and that every container has said it can do without.
 */
static bool is_rightly_empty(const PodSpec *spec, const Volume *volume)
{
	const SecretFiles *secret = volume->mount ? &volume->mount->contents.secret : NULL;
	bool is_used = false;

	if (!secret || !secret->atomic || secret->count || volume->has_changed)
		return false;
	ARRAY_EACH (const SecretUse, ours, spec->uses, spec->use_count) {
		if (!ours->container->ours || !text_equal(ours->mount_path, volume->mount->path))
			continue;
		ARRAY_EACH (const SecretUse, use, spec->uses, spec->use_count) {
			if (use->container->ours || !text_equal(use->secret, ours->secret))
				continue;
			if (!use->optional)
				return false;
			is_used = true;
		}
	}
	return is_used;
}

static Millis earliest_start(const Table *starts)
{
	Millis earliest = FOR_EVER;

	TABLE_EACH(Starts, container, starts)
	earliest = container->first < earliest ? container->first : earliest;
	return earliest;
}

static int compare_uses(const void *first, const void *second)
{
	const UseState *a = &((const Use *)first)->state;
	const UseState *b = &((const Use *)second)->state;

	return strcmp(a->secret, b->secret) ?: strcmp(a->container, b->container) ?: strcmp(a->key, b->key) ?: strcmp(a->path, b->path);
}

Uses uses_find(const UsesInput *input, Findings *findings)
{
	Millis earliest = earliest_start(input->starts);
	Uses uses = {0};

	ARRAY_EACH (const Volume, volume, input->volumes->items, input->volumes->count) {
		TABLE_EACH(WatchedFile, file, &volume->files)
		{
			if (!volume->mount)
				add_use_of_extension(input, volume, file, &uses);
			else if (input->wants_all || file->count > 1 || has_tls(file) ||
			         file->versions->since > earliest)
				add_uses_of_file(input, volume, file, &uses);
		}
		if (is_rightly_empty(&input->self->spec, volume))
			findings_remove_unchecked(findings, volume->mount->path);
		if (volume->overflowed)
			findings_add_unchecked(findings, volume->mount->path,
			                       "more of its files have changed than are followed");
	}
	list_unwatched(input, findings);
	if (uses.count)
		qsort(uses.items, uses.count, sizeof(Use), compare_uses);
	return uses;
}

void uses_clear(Uses *uses)
{
	ARRAY_EACH (Use, use, uses->items, uses->count) {
		free(use->key);
		free(use->path);
		free(use->subject);
		free(use->fault_subject);
	}
	free(uses->items);
	*uses = (Uses){0};
}
