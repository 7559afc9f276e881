/* The input is tried as each option, each server's greeting, lines of /proc, and {"facts"}. */
#include "agent/in_effect.h"
#include "agent/reload_request.h"
#include "agent/use_report.h"
#include "tenantguard/pod/stage.h"
#include "tenantguard/sys/listeners.h"

static void change_key(Mount *mount, Volume *volume, const char *value, const PodSettings *settings)
{
	SCOPED(FolderContents) earlier = STEAL(mount->contents);

	secret_files_add(&mount->contents.secret, "key", value, 1);
	volume_note_contents(volume, &earlier, settings);
	volume_note_check(volume, SECONDS(50));
}

static void judge_staleness(const cJSON *document)
{
	AgentSettings settings = {.pod.file_variables = {(char *[]){"MINIO_ROOT_PASSWORD_FILE=/s/key"}, 1}};
	Mount mounts[] = {{"/s", "volume/s", .route = ROUTE_FILE}, {"/c", "volume/c", .route = ROUTE_COPY}};
	SCOPED(PodSelf) self = pod_self_from_json(json_get(document, "facts"));
	SCOPED(Findings) findings = {0};
	SCOPED(PodUses) states = {0};
	Volumes volumes = {0};
	Ports ports = {.items = &(Port){0}, .volumes = &volumes};
	Table starts = {0};
	const Profile *profile;
	Error err;

	profile_find("rabbitmq", &profile, &err);
	ARRAY_EACH (Mount, mount, mounts, COUNT_OF(mounts)) {
		Volume *volume = ARRAY_PUSH(volumes.items, volumes.count);

		*volume = (Volume){.mount = mount, .checked = true};
		change_key(mount, volume, "a", &settings.pod);
		change_key(mount, volume, "b", &settings.pod);
	}
	starts_note(&starts, &self);
	SCOPED(Uses) uses = uses_find(&(UsesInput){&self, &starts, &volumes, &settings, profile}, &findings);
	uses_judge(&uses,
	           &(Evidence){&ports, profile, &(Findings){0}, &(Findings){0}, .now = FOR_EVER,
	                       .described_at = FOR_EVER},
	           &findings);
	uses_add_findings(&(UseReport){&uses, &ports, &(Reloader){0}, profile, 0}, &findings);
	uses_add_states(&uses, &states);
	for (size_t i = 0; i < COUNT_OF(mounts); i++)
		folder_contents_clear(&mounts[i].contents);
	volumes_clear(&volumes);
	table_clear(&starts, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(char) text = xmemdup(data, size);
	AUTO(cJSON) input = NULL;
	Error err;

	served_check_address(text, &err);
	stage_check_option(text, &err);
	reload_check_signal(text, &err);
	reload_check_url(text, &err);
	process_status_parse(text);
	FILE *table = must_allocate(fmemopen(text, size + 1, "r"));
	listener_in_table(table, 5432);
	fclose(table);
	for (Opening opening = 0; size && opening < OPENING_COUNT; opening++)
		if (handshake_of(opening)->read_greeting)
			handshake_of(opening)->read_greeting(&(Buffer){.data = text, .size = size});
	if (json_parse(text, size, &input, &err) == 0)
		judge_staleness(input);
	return 0;
}
