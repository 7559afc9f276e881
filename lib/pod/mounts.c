#include "tenantguard/pod/mounts.h"

#include "tenantguard/base/clock.h"
#include "tenantguard/base/text.h"
#include "tenantguard/login/login.h"
#include "tenantguard/pod/secret_folder.h"
#include "tenantguard/pod/stage.h"
#include "tenantguard/sys/child.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

Moment moment_now(void)
{
	return (Moment){monotonic_now(), time(NULL)};
}

static int64_t in_nanoseconds(struct timespec time)
{
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

Millis monotonic_time_of(int64_t date_in_nanoseconds)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	int64_t age = in_nanoseconds(now) - date_in_nanoseconds;
	return monotonic_now() - (age > 0 ? age / 1000000 : 0);
}

static void keep_latest_change(const char *path, int64_t *latest)
{
	struct stat status;

	if (stat(path, &status) == 0 && in_nanoseconds(status.st_ctim) > *latest)
		*latest = in_nanoseconds(status.st_ctim);
}

/* Asked only of a folder that has just answered: later it may hang. */
static int64_t last_change(const SecretFiles *secret)
{
	AUTO(char) link = secret_files_subject(secret, "..data");
	struct stat status;
	int64_t latest = 0;

	/* The kubelet makes this link last, and only for new contents. The files' own times also follow
	 * fsGroup. */
	if (secret->atomic && !secret->folders.count && lstat(link, &status) == 0)
		return in_nanoseconds(status.st_mtim);
	if (!secret->count)
		keep_latest_change(secret->origin, &latest);
	for (size_t i = 0; i < secret->count; i++) {
		AUTO(char) path = secret_files_subject(secret, secret->files[i].name);

		keep_latest_change(path, &latest);
	}
	return latest;
}

/* A ConfigMap also holds configuration, which may quote a certificate or be named like a credential. */
static bool holds_certificates(const SecretFile *file)
{
	static const char *const endings[] = {".crt", ".pem", ".cer", ".jks", ".p12"};

	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (text_ends_with(file->name, endings[i]))
			return file->content.size;
	return text_starts_with(buffer_text(&file->content), "-----BEGIN CERTIFICATE");
}

static void keep_only_certificates(SecretFiles *secret)
{
	SCOPED(SecretFiles) dropped = {0};
	size_t kept = 0;

	for (size_t i = 0; i < secret->count; i++) {
		if (holds_certificates(&secret->files[i]))
			secret->files[kept++] = secret->files[i];
		else
			*ARRAY_PUSH(dropped.files, dropped.count) = secret->files[i];
	}
	secret->count = kept;
}

bool mount_has_nothing_to_check(const Mount *mount)
{
	const SecretFiles *secret = &mount->contents.secret;

	for (size_t i = 0; i < secret->count; i++)
		if (!mount->only_certificates || holds_certificates(&secret->files[i]))
			return false;
	return !mount->contents.failed && (mount->only_certificates || mount->may_be_absent);
}

static size_t bytes_held(const SecretFiles *secret)
{
	size_t total = secret->count * sizeof(SecretFile);

	for (size_t i = 0; i < secret->count; i++)
		total += secret->files[i].content.size;
	return total;
}

/* What is left over is for reading the next version of a folder, and for the checks. */
static bool fits_in_memory(const Mounts *mounts, const Mount *mount, const SecretFiles *secret)
{
	size_t total = bytes_held(secret);

	ARRAY_EACH (const Mount, other, mounts->items, mounts->count)
		total += other == mount ? 0 : bytes_held(&other->contents.secret);
	return total <= SECRET_MAX_FILE_SIZE || total <= child_memory_allowance() / 8 * 5;
}

FolderContents mounts_read(const Mounts *mounts, const Mount *mount, JobRunner *runner)
{
	FolderContents contents = {.failed = true};
	SCOPED(SecretFiles) secret = {0};

	if (secret_folder_read(runner, mount->path, &secret, &contents.error) < 0)
		return mount->may_be_absent && contents.error.code == ENOENT ? (FolderContents){0} : contents;
	bool sets_lockout = false;
	for (size_t i = 0; i < secret.count; i++)
		sets_lockout |= text_sets_lockout(buffer_text(&secret.files[i].content));
	if (mount->only_certificates && !mount->follows_all)
		keep_only_certificates(&secret);
	if (!fits_in_memory(mounts, mount, &secret)) {
		error_set(&contents.error, EFBIG, "%s: the guard's memory limit has no room for this folder",
		          mount->path);
		return contents;
	}
	int64_t stamp = last_change(&secret);
	return (FolderContents){.secret = STEAL(secret),
	                        .written = monotonic_time_of(stamp),
	                        .stamp = stamp,
	                        .sets_lockout = sets_lockout};
}

static bool ownership_equal(const Ownership *a, const Ownership *b)
{
	return a->mode == b->mode && a->uid == b->uid && a->gid == b->gid;
}

static bool file_equal(const SecretFile *a, const SecretFile *b)
{
	return text_equal(a->name, b->name) && a->error == b->error &&
	       ownership_equal(&a->ownership, &b->ownership) && a->content.size == b->content.size &&
	       memcmp(buffer_text(&a->content), buffer_text(&b->content), a->content.size) == 0;
}

bool folder_contents_hang(const FolderContents *contents)
{
	return contents->failed && (contents->error.code == ETIMEDOUT || contents->error.code == EHOSTDOWN);
}

bool folder_contents_equal(const FolderContents *a, const FolderContents *b)
{
	if (a->failed || b->failed)
		return a->failed && b->failed && text_equal(a->error.text, b->error.text);
	if (a->secret.count != b->secret.count || a->secret.atomic != b->secret.atomic ||
	    a->sets_lockout != b->sets_lockout || a->secret.read_only != b->secret.read_only ||
	    !ownership_equal(&a->secret.ownership, &b->secret.ownership))
		return false;
	/* Only the date shows that a file has changed which we may not read. */
	for (size_t i = 0; i < a->secret.count; i++)
		if (!file_equal(&a->secret.files[i], &b->secret.files[i]) ||
		    (a->secret.files[i].error && a->stamp != b->stamp))
			return false;
	return true;
}

void folder_contents_clear(FolderContents *contents)
{
	secret_files_clear(&contents->secret);
	contents->failed = false;
}

static bool covers(const Mounts *mounts, const char *path)
{
	for (size_t i = 0; i < mounts->count; i++)
		if (text_equal(mounts->items[i].path, path) || text_equal(mounts->items[i].stage_to, path))
			return true;
	return false;
}

static void add_folders(Mounts *mounts, const StringList *paths, Mount kind)
{
	for (size_t i = 0; i < paths->count; i++) {
		AUTO(char) path = xstrdup(paths->items[i]);

		for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
			path[--length] = '\0';
		if (covers(mounts, path))
			continue;
		kind.path = STEAL(path);
		*ARRAY_PUSH(mounts->items, mounts->count) = kind;
	}
}

Mounts mounts_new(const GuardSettings *guard, const PodSettings *pod)
{
	Mounts mounts = {.settings = pod};

	for (size_t i = 0; i < pod->stages.count; i++) {
		Mount mount = {0};
		Error checked_as_option;

		if (stage_split_option(pod->stages.items[i], &mount.path, &mount.stage_to,
		                       &checked_as_option) == 0)
			*ARRAY_PUSH(mounts.items, mounts.count) = mount;
	}
	add_folders(&mounts, &pod->copied_secrets, (Mount){.route = ROUTE_COPY});
	add_folders(&mounts, &pod->env_secrets, (Mount){.route = ROUTE_VARIABLE});
	add_folders(&mounts, &pod->init_secrets, (Mount){.route = ROUTE_INIT_ONLY});
	add_folders(&mounts, &guard->secrets, (Mount){.route = ROUTE_FILE});
	add_folders(&mounts, &pod->late_secrets, (Mount){.route = ROUTE_FILE, .may_be_absent = true});
	add_folders(&mounts, &pod->config_maps,
	            (Mount){.route = ROUTE_FILE, .only_certificates = true, .follows_all = true});
	add_folders(&mounts, &pod->ca_bundles, (Mount){.route = ROUTE_FILE, .only_certificates = true});
	ARRAY_EACH (Mount, mount, mounts.items, mounts.count) {
		const char *slash = strrchr(mount->path, '/');

		mount->volume_name = xasprintf("volume/%s", slash ? slash + 1 : mount->path);
		mount->contents.failed = true;
		error_set(&mount->contents.error, ETIMEDOUT, "%s: there has been no time to read it",
		          mount->path);
	}
	return mounts;
}

void mounts_clear(Mounts *mounts)
{
	for (size_t i = 0; i < mounts->count; i++) {
		free(mounts->items[i].path);
		free(mounts->items[i].volume_name);
		free(mounts->items[i].stage_to);
		folder_contents_clear(&mounts->items[i].contents);
	}
	free(mounts->items);
	*mounts = (Mounts){0};
}

static const char *name_within(const char *folder, const char *path)
{
	if (!folder || !text_starts_with(path, folder) || path[strlen(folder)] != '/')
		return NULL;
	return path + strlen(folder) + 1;
}

const char *mount_file_name(const Mount *mount, const char *path)
{
	return name_within(mount->path, path) ?: name_within(mount->stage_to, path);
}

void mount_variables_of(const Mount *mount, const char *name, const StringList *options,
                        StringList *variables)
{
	for (size_t i = 0; i < options->count; i++) {
		const char *option = options->items[i];
		size_t length = strcspn(option, "=");

		if (option[length] && text_equal(mount_file_name(mount, option + length + 1), name)) {
			AUTO(char) variable = xmemdup(option, length);

			string_list_add_once(variables, variable);
		}
	}
}

static void mark_variables(const Mount *mount, const StringList *options, KeyUse use, SecretFiles *secret)
{
	for (size_t i = 0; i < options->count; i++) {
		AUTO(char) variable = xstrndup(options->items[i], strcspn(options->items[i], "="));
		const char *name = mount_file_name(mount, options->items[i] + strlen(variable) + 1);

		if (name)
			secret_files_use(secret, name, variable, use);
	}
}

void mounts_mark_uses(const Mounts *mounts, const Mount *mount, SecretFiles *secret)
{
	if (mount->only_certificates)
		keep_only_certificates(secret);
	/* The application never opens the source of a staged copy either. */
	secret->content_only = mount->stage_to || mount->route != ROUTE_FILE || mount->only_certificates;
	mark_variables(mount, &mounts->settings->variables, USE_AS_VALUE, secret);
	for (size_t i = 0; mount->route == ROUTE_VARIABLE && i < secret->count; i++) {
		const SecretFile *file = &secret->files[i];

		/* No option names the keys that come through envFrom. */
		if (!file->in_environment)
			secret_files_use(secret, file->name, file->name, USE_AS_VALUE);
	}
	mark_variables(mount, &mounts->settings->file_variables, USE_AS_PATH, secret);
}
